--- Reads the columns that only lucl's own CSV has.

---@param sheet lucl.Sheet
---@param row integer
---@param result lucl.Row
---@param devices lucl.DeviceKind[]
return function(sheet, row, result, devices)
  local low, high = sheet:number(row, "cilowms", 1e-3), sheet:number(row, "cihighms", 1e-3)
  result.ci, result.min = low and high and { low, high }, sheet:number(row, "minms", 1e-3)
  result.samples = math.tointeger(sheet:number(row, "samples") or 0.5)
  result.bytes, result.flops = sheet:number(row, "bytes"), sheet:number(row, "flops")
  result.elapsed = sheet:number(row, "elapseds")
  local named = sheet.named
  local before_metrics = named.flopspers or named.bytespers or named.samples or #sheet.grid.header
  for column = before_metrics + 1, (named.elapseds or 0) - 1 do
    local cell = sheet.grid.rows[row][column] or ""
    result.metrics = result.metrics or {}
    if cell ~= "" then result.metrics[sheet:text(sheet.grid.header[column])] = sheet:value(cell) end
  end
  -- The finals chose the winner and its ties, which the times alone would not always give.
  local verdict = (sheet:field(row, "verdict") or ""):lower()
  result.finalist = verdict == "best" or nil
  if verdict ~= "best" and result.status == "ok" then result.tied = verdict == "tie" end
  for kind in (sheet:field(row, "warnings") or ""):gmatch "%S+" do
    result.warnings = result.warnings or {}
    table.insert(result.warnings, { kind = kind, message = kind })
  end
  local name, driver = sheet:field(row, "device"), sheet:field(row, "driver")
  if not name then return end
  local kind = ("%q %q"):format(name, driver)
  result.device = sheet.device_indices[kind] or #devices + 1
  devices[result.device], sheet.device_indices[kind] = { name = name, driver = driver }, result.device
end
