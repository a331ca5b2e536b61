-- Results in T4, the Open Autotuning Results Schema 1.0.0.
local json = require "lucl.json"
local phrases = require "lucl.report.phrases"

local t4 = {}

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
  local list = {}
  local function add(name, value, unit)
    -- The schema has no booleans, and JSON no infinities.
    if value ~= nil and (type(value) ~= "number" or value - value ~= 0) then value = tostring(value) end
    if value then list[#list + 1] = { name = name, value = value, unit = unit } end
  end
  if row.status ~= "ok" then return list end
  add("time", milliseconds(row.median), "ms")
  add("time_ci_low", milliseconds(row.ci and row.ci[1]), "ms")
  add("time_ci_high", milliseconds(row.ci and row.ci[2]), "ms")
  add("bandwidth", row.bandwidth, phrases.RATES.bandwidth)
  add("throughput", row.throughput, phrases.RATES.throughput)
  for _, name in ipairs(sweep.metrics) do
    add(name, row.metrics and row.metrics[name], "")
  end
  return list
end

---@param sweep lucl.Results
---@return string
function t4.render(sweep)
  local objectives = { sweep.objective.name == "median" and "time" or sweep.objective.name }
  local function result(row, position)
    local times = json.object { compilation_time = milliseconds(row.build_time) }
    for i, sample in ipairs(sweep.benches and sweep.benches[position].samples or {}) do
      times.runtimes = times.runtimes or {}
      times.runtimes[i] = milliseconds(sample)
    end
    return {
      configuration = json.object(row.params),
      objectives = objectives,
      times = times,
      invalidity = INVALIDITY[row.status],
      correctness = row.status == "ok" and 1 or 0,
      measurements = measurements(sweep, row),
      message = row.message,
      device = sweep.devices[2] and row.device,
    }
  end
  local metadata = { timeunit = "milliseconds", kernel = sweep.name, axes = sweep.axes, devices = sweep.devices }
  return json.document {
    { "schema_version", "1.0.0" },
    { "metadata", metadata },
    { "results", sweep.rows, each = result },
  }
end

return t4
