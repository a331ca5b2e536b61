-- T4, the open format for tuning results, as lucl, Kernel Tuner and KTT write it.
local errors = require "lucl.errors"
local foreign = require "lucl.results.readers.foreign"
local saved = require "lucl.results.saved"
local schema = require "lucl.results.schema"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"

-- stylua: ignore
local UNITS = {
  s = 1, second = 1,
  ms = 1e-3, millisecond = 1e-3, milisecond = 1e-3,
  us = 1e-6, ["\u{B5}s"] = 1e-6, ["\u{3BC}s"] = 1e-6, microsecond = 1e-6,
  ns = 1e-9, nanosecond = 1e-9,
}
local TIME_NAMES = { time = true, totalduration = true }
local BOUNDS = { time_ci_low = 1, time_ci_high = 2 } -- lucl writes the median's interval as two measurements
local STATUSES = { compile = "build", runtime = "launch", correctness = "wrong", timeout = "timeout" }

---@param name any
---@return number? seconds
local function unit_of(name)
  return UNITS[tostring(name):lower():gsub("seconds$", "second")]
end

---The measurement that is the kernel's time: by its name, else an objective with a unit of time.
---@param result table
---@return table?
local function timing_of(result)
  local objective
  for _, measurement in ipairs(foreign.table(result.measurements)) do
    local name = foreign.table(measurement).name
    if TIME_NAMES[tostring(name):lower()] then return measurement end
    if name and name == foreign.table(result.objectives)[1] and unit_of(measurement.unit) then
      objective = measurement
    end
  end
  return objective
end

---@param result table
---@param file_unit any
---@param place string
---@return lucl.Row
local function row_of(result, file_unit, place)
  if type(result.configuration) ~= "table" then errors.raise("%s has no configuration", place) end
  local params, times, timing = {}, foreign.table(result.times), timing_of(result) or {}
  for name, value in pairs(result.configuration) do
    params[name] = foreign.value(value, name, place)
  end
  local unit_name = timing.unit ~= "" and timing.unit or file_unit or "ms"
  local unit = unit_of(unit_name)
  if not unit then errors.raise("%s: '%s' is not a unit of time", place, unit_name) end
  ---@cast unit number
  local times_unit = unit_of(file_unit) or unit
  local build_time = foreign.time(times.compilation_time or times.compilation)
  ---@type lucl.Row
  local row = { params = params, status = "ok", build_time = build_time and build_time * times_unit }

  local samples = {}
  for _, sample in ipairs(timing.value == nil and foreign.table(times.runtimes) or foreign.table(timing.value)) do
    samples[#samples + 1] = foreign.time(sample)
  end
  local time = foreign.time(timing.value) or samples[1] and statistics.median(samples)
  local failure = STATUSES[result.invalidity] or result.correctness == 0 and "wrong"
  if failure or not time then
    row.status = failure or "launch"
    row.message = foreign.string(result.message)
      or foreign.string(timing.value)
      or not failure and "no time recorded"
      or nil
  else
    row.median = time * unit
    foreign.set_samples(row, times.runtimes, times_unit)
    local bounds = {}
    for _, measurement in ipairs(foreign.table(result.measurements)) do
      measurement = foreign.table(measurement)
      if BOUNDS[measurement.name] then
        bounds[BOUNDS[measurement.name]] = foreign.time(measurement.value)
      elseif measurement ~= timing then
        foreign.add_metric(row, measurement.name, measurement.value)
      end
    end
    row.ci = bounds[1] and bounds[2] and { bounds[1] * unit, bounds[2] * unit }
  end
  return row
end

---Puts back what lucl wrote beside the standard's fields.
---@param row lucl.Row
---@param result table
local function restore(row, result)
  for _, name in ipairs(schema.BEYOND_T4) do
    row[name] = result.lucl[name]
  end
  row.floats = result.lucl.floats
  row.message = foreign.string(result.message)
  if row.status == "ok" and not row.median and (timing_of(result) or {}).value == 0 then row.median = 0.0 end
end

---@param document table
---@param path string
---@param hints lucl.ReadOptions
---@return table fields
return function(document, path, hints)
  local metadata = foreign.table(document.metadata)
  local rows, axes, devices = {}, {}, {}
  local version = tostring(document.schema_version or "1")
  if version:match "^%d*" ~= "1" then
    errors.raise("%s is T4 of version %s, and lucl reads version 1", path, version)
  end
  for _, name in ipairs(foreign.table(metadata.axes)) do
    axes[#axes + 1] = foreign.string(name)
  end
  for position, device in ipairs(foreign.table(metadata.devices)) do
    device = foreign.table(device)
    devices[position] = { name = "?" }
    for _, field in ipairs { "name", "platform", "driver", "type" } do
      devices[position][field] = foreign.string(device[field]) or devices[position][field]
    end
  end
  local own, objective = foreign.table(metadata.lucl), nil
  for position = 1, #document.results do
    local result, place = foreign.table(document.results[position]), ("%s, result %d"):format(path, position)
    if result.invalidity ~= "constraints" then
      local row = row_of(result, metadata.timeunit, place)
      row.device = devices[result.device] and math.tointeger(result.device)
      if own.version == saved.VERSION and type(result.lucl) == "table" then restore(row, result) end
      table.insert(rows, row)
      local name = foreign.string(foreign.table(result.objectives)[1])
      local is_time = not name or TIME_NAMES[name:lower()] or name == (timing_of(result) or {}).name
      if row.median and not is_time then objective = objective or name end
    end
  end
  local fields = { rows = rows, name = foreign.string(metadata.kernel), axes = axes, devices = devices, notes = {} }
  if own.version == saved.VERSION then return saved.check_sweep(tables.copy(fields, own), path) end
  foreign.set_objective(fields, objective, hints, path)
  return fields
end
