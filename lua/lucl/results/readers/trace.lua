-- The trace of `lucl profile` as results: a bench for each kernel, with the median and the total of its launches.
local benches = require "lucl.results.benches"
local errors = require "lucl.errors"

---@param value any
---@return boolean
local function is_time(value)
  return type(value) == "number" and value >= 0
end

---@param other table The trace's otherData
---@param path string
---@return lucl.Results
return function(other, path)
  local profile, list = other.profile, {}
  if type(profile) ~= "table" then errors.raise("%s is a trace with no summary: only lucl profile writes one", path) end
  if profile.version ~= 1 then errors.raise("%s is a profile of a version that this lucl does not know", path) end
  -- Each bench carries this, so that it is kept when the benches are saved again.
  local program = { incomplete = profile.incomplete and true or nil, untimed = 0 }
  for _, field in ipairs { "exit_code", "transfers", "failed_launches" } do
    program[field] = profile[field]
    if not is_time(profile[field] or 0) then errors.raise("%s is damaged: see its profile's %s", path, field) end
  end
  for i, kernel in ipairs(type(profile.by_kernel) == "table" and profile.by_kernel or {}) do
    local function check(condition)
      if not condition then errors.raise("%s is damaged: see kernel %d of its profile", path, i) end
    end
    check(type(kernel) == "table" and type(kernel.name) == "string")
    check(type(kernel.device) == "table" and type(kernel.device.name) == "string")
    check(not kernel.ci or type(kernel.ci) == "table" and is_time(kernel.ci[1]) and is_time(kernel.ci[2]))
    if kernel.median then
      check(is_time(kernel.median) and is_time(kernel.min) and is_time(kernel.total) and is_time(kernel.steady or 0))
      check(math.type(kernel.count) and (math.tointeger(kernel.count) or 0) > 0)
      local device = { name = kernel.device.name, platform = kernel.device.platform, driver = kernel.device.driver }
      local bench = { name = kernel.name, device = device, median = kernel.median, ci = kernel.ci, min = kernel.min }
      if not kernel.ci then bench.samples = { kernel.median } end -- a single launch
      bench.launches, bench.total, bench.program = math.tointeger(kernel.count), kernel.total, program
      bench.steady = kernel.steady
      table.insert(list, bench)
    else
      program.untimed = program.untimed + 1
    end
  end
  if not list[1] then errors.raise("%s is a profile in which no kernel was timed", path) end
  return benches.results(list)
end
