-- What the JSON formats of other tuners have in common.
local errors = require "lucl.errors"
local json = require "lucl.json"
local options = require "lucl.options"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"

local foreign = {}

---@param value any
---@return table
function foreign.table(value)
  return type(value) == "table" and value or {}
end

---@param value any
---@return string?
function foreign.string(value)
  return type(value) == "string" and value or nil
end

---Old Kernel Tuner files give a failure the time 1e20.
---@param value any
---@return number?
function foreign.time(value)
  value = tonumber(value)
  return value and value > 0 and value < 1e20 and value or nil
end

---A parameter's value. A list, which Python allows, becomes its text.
---@param value any
---@param name any
---@param place string the file and the entry
---@return lucl.Value
function foreign.value(value, name, place)
  if type(name) ~= "string" then errors.raise("%s: the parameters have no names", place) end
  if type(value) == "table" and (value[1] ~= nil or next(value) == nil) then return json.encode(value) end
  if value == nil or type(value) == "table" or value == math.huge or value == -math.huge then
    errors.raise("%s: %s has no usable value", place, name)
  end
  return value
end

---Sets the least of a row's samples, and their count. Where its time is their mean, that is kept as `mean`.
---@param row lucl.Row
---@param samples any
---@param unit number seconds
function foreign.set_samples(row, samples, unit)
  local times, sum = {}, 0
  for _, sample in ipairs(foreign.table(samples)) do
    local time = foreign.time(sample)
    if time then
      table.insert(times, time * unit)
      sum = sum + time * unit
      row.min = math.min(row.min or math.huge, time * unit)
    end
  end
  if not times[1] then return end
  row.samples = #times
  local median = statistics.median(times)
  if row.mean or math.abs(row.median - sum / #times) + 1e-9 * median < math.abs(row.median - median) then
    row.mean, row.median = row.median, median
  end
end

-- Which way is better, for the objectives whose direction Kernel Tuner or lucl takes for granted.
local LOWER = tables.set { "energy", "cost", "loss" }
-- stylua: ignore
local HIGHER = tables.set {
  "fitness", "GFLOP/s", "TFLOP/s", "GB/s", "TB/s", "GFLOPS/W", "TFLOPS/W", "GFLOP/J", "TFLOP/J",
  "bandwidth", "throughput",
}

---Sets what the rows are ranked by: the user's choice, else the file's objective, else the recorded time.
---@param fields table With rows and notes
---@param name string? The file's objective, unless that is the time
---@param hints lucl.ReadOptions
---@param path string
function foreign.set_objective(fields, name, hints, path)
  local has_times, has_means, metrics = false, false, {}
  for _, row in ipairs(fields.rows) do
    has_times = has_times or row.median ~= nil
    has_means = has_means or row.mean ~= nil
    for metric in pairs(row.metrics or {}) do
      metrics[metric] = true
    end
  end
  if has_means then
    for _, row in ipairs(fields.rows) do
      row.mean = row.mean or row.median
    end
    fields.objective = { name = "mean", goal = "minimize" }
    table.insert(fields.notes, "The recorded times are means. A median is shown only where the file has the samples.")
  end
  local chosen = hints.maximize or hints.minimize
  if hints.minimize == "time" or not (chosen or name and has_times) then return end
  if chosen and not metrics[chosen] then
    errors.raise("%s has no metric '%s'%s", path, chosen, options.suggest(chosen, tables.sorted_keys(metrics)))
  elseif chosen then
    fields.objective = { name = chosen, goal = hints.maximize and "maximize" or "minimize" }
  elseif not metrics[name] then
    local message = '%s has no values of its objective, %s: to rank by time, give minimize = "time" (--minimize time)'
    errors.raise(message, path, name)
  elseif LOWER[name] or HIGHER[name] then
    fields.objective = { name = name, goal = HIGHER[name] and "maximize" or "minimize" }
  else
    local message = "%s does not say which way its objective, %s, is better: name it with maximize or minimize "
      .. '(--maximize, --minimize), or give minimize = "time"'
    errors.raise(message, path, name)
  end
end

---Keeps a number or a text as one of a row's metrics.
---@param row lucl.Row
---@param name any
---@param value any
function foreign.add_metric(row, name, value)
  if type(name) ~= "string" or type(value) ~= "number" and type(value) ~= "string" then return end
  row.metrics = row.metrics or {}
  row.metrics[name] = value
end

return foreign
