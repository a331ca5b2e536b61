-- Kernel Tuner's cache files, whose times are in milliseconds.
local errors = require "lucl.errors"
local foreign = require "lucl.results.readers.foreign"
local tables = require "lucl.tables"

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
    foreign.set_samples(row, entry.times, 1e-3)
  end
  return row
end

---@param document table
---@param path string
---@return table fields
return function(document, path)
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
  return { rows = rows, name = foreign.string(document.kernel_name), devices = { device and { name = device } } }
end
