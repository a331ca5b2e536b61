-- Reads the columns that only lucl's own CSV has. They stand in two runs, before the metrics and after them.
local CsvTable = require "lucl.results.readers.csv_table"
local device_kinds = require "lucl.results.device"
local json = require "lucl.json"
local schema = require "lucl.results.schema"
local tables = require "lucl.tables"

local own_csv = {}

-- By `CsvTable.key`.
-- stylua: ignore
local BEFORE_METRICS = tables.set {
  "status", "rank", "verdict", "cilowms", "cihighms", "minms", "samples", "meanms", "netms", "overheadms", "wallms",
  "ratio", "ratiolow", "ratiohigh", "energyj", "energylowj", "energyhighj", "powerw", "bytes", "bytespers", "flops",
  "flopspers", "items", "itemspers",
}
-- stylua: ignore
local AFTER_METRICS = tables.set {
  "elapseds", "warnings", "message", "kernel", "device", "driver", "devicenumber", "axes", "objective", "defines",
  "options", "steps", "about", "format", "clockhz", "memoryclockhz", "temperaturec", "powerdraww", "powerlimitw",
  "busy",
}

-- Columns that follow the metrics, so that an earlier file's metric of such a name stays one.
own_csv.EXTRAS = {
  { title = "wall_low_ms", field = "wall_ci", part = 1, scale = 1e3 },
  { title = "wall_high_ms", field = "wall_ci", part = 2, scale = 1e3 },
  { title = "error_absolute", field = "error", part = "absolute" },
  { title = "error_relative", field = "error", part = "relative" },
  { title = "error_ulps", field = "error", part = "ulps" },
  { title = "registers", field = "registers" },
  { title = "spills_bytes", field = "spills" },
  { title = "local_memory_bytes", field = "local_memory" },
}

local ROUNDED_FROM = 1e11 -- a spreadsheet saves only six digits of a larger number

-- The fields of a sweep that the column `about` may hold.
-- stylua: ignore
local ABOUT = {
  "axes", "values", "devices", "ruled_out", "shard", "started", "stopped", "unfinished", "set_aside", "unchecked",
  "exact_axes", "multiples", "damaged",
}

-- Each field of a row that is one number: its column, and that column's unit.
-- stylua: ignore
local NUMBERS = {
  min = { "minms", 1e-3 }, mean = { "meanms", 1e-3 }, net = { "netms", 1e-3 }, overhead = { "overheadms", 1e-3 },
  energy = { "energyj" }, power = { "powerw" }, bytes = { "bytes" }, flops = { "flops" }, items = { "items" },
  elapsed = { "elapseds" }, wall = { "wallms", 1e-3 }, registers = { "registers" }, spills = { "spillsbytes" },
  local_memory = { "localmemorybytes" },
}

---Whether a metric of this name could be taken for one of lucl's columns.
---@param name string
---@return boolean
function own_csv.is_own_column(name)
  local key = CsvTable.key(name)
  return BEFORE_METRICS[key] or AFTER_METRICS[key] or false
end

---@param reader lucl.CsvReader
---@param row integer
---@param key string
---@return table?
local function read_json(reader, row, key)
  local spelled = reader:field(row, key)
  local value = spelled and json.decode(spelled)
  if spelled and type(value) ~= "table" then reader.csv:fail(row, "the column %s is not valid JSON", key) end
  return value
end

---Tells the metrics' columns from lucl's, and points `reader.named` at lucl's alone.
---@param reader lucl.CsvReader
---@param names table<string, string>? The metric of each title, where the file says
---@return table<integer, string> metrics By column
local function find_metrics(reader, names)
  local header, named, metrics = reader.csv.header, {}, {}
  local last = reader.named.elapseds or reader.csv.time -- where the metrics end
  for column = reader.csv.time + 1, #header do
    local title = reader:text(header[column])
    local key = CsvTable.key(title)
    local name = title ---@type string?
    if names then
      name = names[title]
    elseif BEFORE_METRICS[key] and not named[key] and not next(metrics) then
      name = nil
    end
    if column < last and type(name) == "string" then
      metrics[column] = name
    else
      named[key] = column
    end
  end
  reader.named = named
  return metrics
end

---Reads what every row repeats.
---@param reader lucl.CsvReader
---@param fields table
---@return table<integer, string> metrics By column
---@return table<string, any> kinds Of the whole numbers of a parameter or axis, where the file says
function own_csv.read_sweep(reader, fields)
  local about = (reader.named.about or 0) > (reader.named.elapseds or 0) and read_json(reader, 1, "about") or {}
  local metrics = find_metrics(reader, type(about.metrics) == "table" and about.metrics or nil)
  fields.name = reader:field(1, "kernel")
  for name in (reader:field(1, "axes") or ""):gmatch "%S+" do
    table.insert(fields.axes, name)
  end
  local objective = reader:field(1, "objective")
  if objective then
    local goal, name = objective:match "^(%a+) (.*)$"
    if goal ~= "minimize" and goal ~= "maximize" then reader.csv:fail(1, "'%s' is not an objective", objective) end
    fields.objective = { name = name, goal = goal }
  end
  for _, name in ipairs(ABOUT) do
    fields[name] = about[name] or fields[name]
  end
  local flaw = schema.find_flaw("sweep", fields)
  if flaw then reader.csv:fail(1, "'%s' is not valid in the column about", flaw) end
  fields.metrics = {}
  for i, column in ipairs(tables.sorted_keys(metrics)) do
    fields.metrics[i] = metrics[column]
  end
  return metrics, type(about.whole) == "table" and about.whole or {}
end

---Undoes what another program did to the spelling of a column's whole numbers.
---@param values table<string, lucl.Value> By cell
---@param kind any What they were when lucl wrote them, if the file says
---@return boolean doubtful They are floats, and may have been integers
function own_csv.restore_whole(values, kind)
  local seen = {}
  for cell, value in pairs(values) do
    local whole = math.type(value) and math.tointeger(value)
    if whole then
      if kind == "float" and math.type(value) == "integer" then values[cell] = whole + 0.0 end
      if kind == "integer" and math.abs(whole + 0.0) < ROUNDED_FROM then values[cell] = whole end
      seen[math.type(values[cell])] = true
    end
  end
  return seen.float == true and kind ~= "float" and (kind == "integer" or not seen.integer)
end

---@param reader lucl.CsvReader
---@param row integer
---@param result lucl.Row
---@param fields table
---@param metrics table<integer, string>
function own_csv.read_row(reader, row, result, fields, metrics)
  local function interval(low_key, high_key, unit)
    local low, high = reader:number(row, low_key, unit), reader:number(row, high_key, unit)
    return low and high and { low, high }
  end
  for field, column in pairs(NUMBERS) do
    result[field] = reader:number(row, column[1], column[2])
  end
  result.ci = interval("cilowms", "cihighms", 1e-3)
  result.energy_ci = interval("energylowj", "energyhighj")
  result.wall_ci = interval("walllowms", "wallhighms", 1e-3)
  if reader:field(row, "errorabsolute") then
    local function size(part)
      return reader:number(row, "error" .. part) or math.huge
    end
    result.error = { absolute = size "absolute", relative = size "relative", ulps = size "ulps" }
  end
  result.samples = math.tointeger(reader:number(row, "samples") or 0.5)
  result.defines = read_json(reader, row, "defines")
  result.options = reader:field(row, "options")
  result.steps = read_json(reader, row, "steps")
  local flaw = schema.find_flaw("revision", { key = "", defines = result.defines, steps = result.steps })
  if flaw then reader.csv:fail(row, "the column %s is not valid", flaw) end
  for column, name in pairs(metrics) do
    local cell = reader.csv.rows[row][column] or ""
    result.metrics = result.metrics or {}
    if cell ~= "" then result.metrics[name] = reader:value(cell) end
  end
  -- The finals chose the winner and its ties, which the times alone would not always give.
  local verdict = (reader:field(row, "verdict") or ""):lower()
  result.finalist = verdict == "best" or nil
  if verdict ~= "best" and result.status == "ok" then result.tied = verdict == "tie" end
  for kind in (reader:field(row, "warnings") or ""):gmatch "%S+" do
    result.warnings = result.warnings or {}
    table.insert(result.warnings, { kind = kind, message = kind })
  end
  local number, name = math.tointeger(reader:number(row, "devicenumber") or 0), reader:field(row, "device")
  if fields.devices[number] then
    result.device = number
  elseif name then
    result.device = device_kinds.enlist(fields.devices, { name = name, driver = reader:field(row, "driver") })
  end
end

return own_csv
