-- The trace of `lucl profile` as results: a bench for each kernel and build, with the median and the total of its
-- launches. In version 1 a name stands for all its builds, and has no ranges.
local benches = require "lucl.results.benches"
local errors = require "lucl.errors"

local VERSIONS = { true, true }

---@param value any
---@return boolean
local function is_time(value)
  return type(value) == "number" and value >= 0
end

---@param times any A kernel's, or those of one of its ranges
---@param check fun(condition: any)
---@return table? bench Unless no launch was timed
local function read_times(times, check)
  check(not times.ci or type(times.ci) == "table" and is_time(times.ci[1]) and is_time(times.ci[2]))
  if not times.median then return nil end
  check(is_time(times.median) and is_time(times.min) and is_time(times.total) and is_time(times.steady or 0))
  check(math.type(times.count) and (math.tointeger(times.count) or 0) > 0)
  local bench = { median = times.median, ci = times.ci, min = times.min, total = times.total, steady = times.steady }
  bench.launches, bench.samples = math.tointeger(times.count), not times.ci and { times.median } or nil
  return bench
end

---Each range's median and the bounds of its interval, by its sizes as text.
---@param ranges any
---@param check fun(condition: any)
---@return table<string, table>
local function read_ranges(ranges, check)
  local function sizes(list)
    local ok, shown = pcall(table.concat, list, "×")
    check(ok)
    return (shown:gsub("%.0", ""))
  end
  local by_sizes = {}
  check(type(ranges) == "table")
  for _, range in ipairs(ranges) do
    check(type(range) == "table")
    local bench = read_times(range, check)
    if bench and bench.ci then
      local key = sizes(range.global_size) .. (range.local_size and " in groups of " .. sizes(range.local_size) or "")
      by_sizes[key] = { median = bench.median, low = bench.ci[1], high = bench.ci[2], launches = bench.launches }
    end
  end
  return by_sizes
end

---@param other table The trace's otherData
---@param path string
---@return lucl.Results
return function(other, path)
  local profile, list = other.profile, {}
  if type(profile) ~= "table" then errors.raise("%s is a trace with no summary: only lucl profile writes one", path) end
  if not VERSIONS[profile.version] then
    errors.raise("%s is a profile of a version that this lucl does not know", path)
  end
  -- Each bench carries this, so that it is kept when the benches are saved again.
  local program = { incomplete = profile.incomplete and true or nil, untimed = 0 }
  for _, field in ipairs { "exit_code", "transfers", "uploads", "failed_launches" } do
    program[field] = profile[field]
    if not is_time(profile[field] or 0) then errors.raise("%s is damaged: see its profile's %s", path, field) end
  end
  for i, kernel in ipairs(type(profile.by_kernel) == "table" and profile.by_kernel or {}) do
    local function check(condition)
      if not condition then errors.raise("%s is damaged: see kernel %d of its profile", path, i) end
    end
    check(type(kernel) == "table" and type(kernel.name) == "string")
    check(type(kernel.device) == "table" and type(kernel.device.name) == "string")
    check(type(kernel.key or "") == "string" and type(kernel.options or "") == "string")
    local bench, build = read_times(kernel, check), is_time(kernel.build or 1) and math.tointeger(kernel.build or 1)
    check(build)
    if bench then
      bench.name = build > 1 and ("%s #%d"):format(kernel.name, build) or kernel.name
      bench.device = { name = kernel.device.name, platform = kernel.device.platform, driver = kernel.device.driver }
      bench.kernel, bench.program, bench.ranges = kernel.name, program, read_ranges(kernel.ranges or {}, check)
      bench.build = kernel.build and { number = build, key = kernel.key, options = kernel.options }
      bench.bandwidth = is_time(kernel.bandwidth) and kernel.bandwidth or nil
      bench.throughput = is_time(kernel.throughput) and kernel.throughput or nil
      table.insert(list, bench)
    else
      program.untimed = program.untimed + 1
    end
  end
  if not list[1] then errors.raise("%s is a profile in which no kernel was timed", path) end
  return benches.results(list)
end
