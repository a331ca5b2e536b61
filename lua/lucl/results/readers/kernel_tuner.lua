-- Kernel Tuner's cache files, whose times are means, in milliseconds.
local errors = require "lucl.errors"
local foreign = require "lucl.results.readers.foreign"
local tables = require "lucl.tables"

-- What Kernel Tuner records of itself, beside the user's metrics.
local BOOKKEEPING =
  tables.set { "time", "compile_time", "verification_time", "benchmark_time", "strategy_time", "framework_time" }

---@param entry table
---@param params lucl.Point
---@return lucl.Row? row none for a configuration that a restriction rules out
local function row_of(entry, params)
  local time = foreign.time(entry.time)
  local failure = foreign.string(entry.__error__) or not time and foreign.string(entry.time)
  if failure == "InvalidConfig" then return nil end
  local build_time = foreign.time(entry.compile_time)
  ---@type lucl.Row
  local row = { params = params, status = "ok", build_time = build_time and build_time * 1e-3 }
  if failure or not time then
    row.status, row.message =
      failure == "CompilationFailedConfig" and "build" or "launch", failure or "no time recorded"
  else
    row.median = time * 1e-3
    row.mean = row.median
    foreign.set_samples(row, entry.times, 1e-3)
    for name, value in pairs(entry) do
      local is_metric = type(value) == "number" and params[name] == nil and not BOOKKEEPING[name]
      if is_metric then foreign.add_metric(row, name, value) end
    end
  end
  return row
end

---@param document table
---@param path string
---@param hints lucl.ReadOptions
---@return table fields
return function(document, path, hints)
  local names = foreign.table(document.tune_params_keys)
  if names[1] == nil then errors.raise("%s has a cache, but no tune_params_keys", path) end
  for key in pairs(document.cache) do
    if type(key) ~= "string" then errors.raise("%s: the cache's entries have no names", path) end
  end
  local rows = {}
  for _, key in ipairs(tables.sorted_keys(document.cache)) do
    local entry, params, place = foreign.table(document.cache[key]), {}, ("%s, entry %s"):format(path, key)
    for _, name in ipairs(names) do
      params[name] = foreign.value(entry[name], name, place)
    end
    rows[#rows + 1] = row_of(entry, params)
  end
  local device = foreign.string(document.device_name)
  local fields = { rows = rows, name = foreign.string(document.kernel_name), notes = {} }
  fields.devices = { device and { name = device } }
  local objective = foreign.string(document.objective) or foreign.string(foreign.table(document.objective)[1])
  foreign.set_objective(fields, objective ~= "time" and objective or nil, hints, path)
  return fields
end
