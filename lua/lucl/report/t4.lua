-- Results in T4, the Open Autotuning Results Schema 1.0.0.
local floats = require "lucl.results.floats"
local json = require "lucl.json"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local schema = require "lucl.results.schema"

local t4 = {}

local OBJECTIVE_NAMES = { median = "time", mean = "time_mean", wall = "time_wall" }

local INVALIDITY = {
  ok = "correct",
  build = "compile",
  launch = "runtime",
  crash = "runtime",
  wrong = "correctness",
  overrun = "correctness",
  timeout = "timeout",
}

---@param seconds number?
---@return number?
local function milliseconds(seconds)
  return seconds and tonumber(("%.12g"):format(seconds * 1e3))
end

---@param sweep lucl.Results
---@param row lucl.Row
---@return {name: string, value: any, unit: string}[]
local function measurements(sweep, row)
  local list, taken = {}, { time_ci_low = true, time_ci_high = true }
  local function add(name, value, unit)
    -- The schema has no booleans, and JSON no infinities.
    if value ~= nil and (type(value) ~= "number" or value - value ~= 0) then value = tostring(value) end
    if value == nil then return end
    table.insert(list, { name = name, value = value, unit = unit })
    taken[name] = true
  end
  if row.status ~= "ok" then return list end
  add("time", milliseconds(row.median), "ms")
  add("time_ci_low", milliseconds(row.ci and row.ci[1]), "ms")
  add("time_ci_high", milliseconds(row.ci and row.ci[2]), "ms")
  add("time_mean", milliseconds(row.mean), "ms")
  add("time_wall", milliseconds(row.wall), "ms")
  for _, name in ipairs { "bandwidth", "throughput", "item_rate", "energy", "power" } do
    add(name, row[name], phrases.UNITS[name])
  end
  for _, name in ipairs(sweep.metrics) do
    local title = name
    while taken[title] do
      title = title .. "_"
    end
    add(title, row.metrics and row.metrics[name], "")
  end
  return list
end

---What T4 has no place for.
---@param value table A row or a sweep
---@param names string[]
---@return table
local function pick(value, names)
  local picked = { floats = floats.find(value) }
  for _, name in ipairs(names) do
    picked[name] = value[name]
  end
  return picked
end

---@param sweep lucl.Results
---@return string
function t4.render(sweep)
  local objective_names = { OBJECTIVE_NAMES[objectives.measure(sweep)] or sweep.objective.name }
  local function result(row, position)
    local times = json.object { compilation_time = milliseconds(row.build_time) }
    for i, sample in ipairs(sweep.benches and sweep.benches[position].samples or {}) do
      times.runtimes = times.runtimes or {}
      times.runtimes[i] = milliseconds(sample)
    end
    return {
      configuration = json.members(row.params),
      objectives = objective_names,
      times = times,
      invalidity = INVALIDITY[row.status],
      correctness = row.status == "ok" and 1 or 0,
      measurements = measurements(sweep, row),
      message = row.message,
      device = sweep.devices[2] and row.device,
      lucl = pick(row, schema.BEYOND_T4),
    }
  end
  local metadata = { timeunit = "milliseconds", kernel = sweep.name, axes = sweep.axes, devices = sweep.devices }
  metadata.lucl = pick(sweep, schema.SWEEP)
  metadata.lucl.version = sweep.version
  return json.document {
    { "schema_version", "1.0.0" },
    { "metadata", metadata },
    { "results", sweep.rows, each = result },
  }
end

return t4
