-- The winner of a sweep for a device and a problem size, and what it was compiled with. `cl.tuned`, and every report
-- that ships a winner, choose it here.
local UNDEFINED = require "lucl.source.undefined"
local core = require "lucl.core"
local device_kinds = require "lucl.results.device"
local errors = require "lucl.errors"
local migrate = require "lucl.results.migrate"
local options = require "lucl.options"
local readers = require "lucl.results.readers"
local results = require "lucl.results"
local tables = require "lucl.tables"

local winner = {}

---@class lucl.TunedOptions
---@field nearest boolean? Take the nearest size's winner even where it may not hold at the size asked for
---@field step integer? The step of a pipeline whose defines and options are wanted

local RULES = { nearest = "boolean", step = "count" }

---Ways to recognise a recorded device, the surest first.
---@param device any
---@return (fun(recorded: lucl.DeviceKind): any)[] tests
---@return string wanted
local function tests_for(device)
  if type(device) == "string" then
    local part = device:lower()
    -- stylua: ignore
    return {
      function(recorded) return device_kinds.title(recorded):lower() == part end,
      function(recorded) return recorded.type == part end,
      function(recorded)
        local words = { device_kinds.title(recorded), recorded.platform or "", recorded.driver or "" }
        return table.concat(words, " "):lower():find(part, 1, true)
      end,
    }, ("'%s'"):format(device)
  end
  errors.expect(device, "device", "cl.tuned's second argument")
  local present = device_kinds.describe(device)
  local title = device_kinds.title(present)
  local apart = device_kinds.set_apart(present, device.max_compute_units)
  -- stylua: ignore
  return {
    function(recorded) return device_kinds.key(recorded) == device_kinds.key(apart) end,
    function(recorded) return device_kinds.key(recorded) == device_kinds.key(present) end,
    function(recorded) return device_kinds.title(recorded) == title and recorded.platform == present.platform end,
    function(recorded) return device_kinds.title(recorded) == title end,
    function(recorded) return device_kinds.title(recorded) == present.name end,
  }, title
end

---@param devices lucl.DeviceKind[]
---@param device any
---@param what string
---@return integer index
function winner.find_device(devices, device, what)
  local names = {}
  for i, recorded in ipairs(devices) do
    names[i] = device_kinds.title(recorded) .. (recorded.driver and (" (driver %s)"):format(recorded.driver) or "")
  end
  local known = table.concat(names, "; ")
  if device == nil and devices[2] then errors.raise("%s holds several devices, so name one: %s", what, known) end
  if device == nil or not devices[1] then return 1 end
  local tests, wanted = tests_for(device)
  for _, test in ipairs(tests) do
    local found
    for index, recorded in ipairs(devices) do
      if test(recorded) then
        if found and type(device) == "string" then
          errors.raise("%s matches several devices of %s: %s", wanted, what, known)
        end
        found = found or index
      end
    end
    if found then return found end
  end
  return errors.raise("%s holds no results for %s, only for %s", what, wanted, known)
end

---Where a number lies along an axis. Sizes are near by ratio, not by difference: 1500 is nearer to 2048 than to 1024.
---No ratio reaches 0, so between 0 and the smallest size it is the difference that counts.
---@param values lucl.Value[]
---@return fun(value: number): number
local function scale_of(values)
  local smallest = math.huge
  for _, value in ipairs(values) do
    if type(value) == "number" and value ~= 0 then smallest = math.min(smallest, math.abs(value + 0.0)) end
  end
  if smallest == math.huge then smallest = 1 end
  return function(value)
    local ratio = value / smallest
    if math.abs(ratio) <= 1 then return ratio end
    return (ratio < 0 and -1 or 1) * (1 + math.log(math.abs(ratio)))
  end
end

---A device's groups, and one with no rows for each axis point at which `where` left nothing.
---@param sweep lucl.Results
---@param device integer
---@return lucl.Group[]
function winner.groups(sweep, device)
  local groups = {}
  for _, group in ipairs(results.every_group(sweep)) do
    group.device = group.device or device
    if group.device == device then table.insert(groups, group) end
  end
  return groups
end

---Of groups equally near, the last one that has a winner.
---@param sweep lucl.Results
---@param groups lucl.Group[]
---@param axes lucl.Point
---@return lucl.Group?
function winner.nearest(sweep, groups, axes)
  local scales = {}
  for name in pairs(axes) do
    scales[name] = scale_of(sweep.values[name])
  end
  local nearest, least = nil, math.huge
  for _, group in ipairs(groups) do
    local sum = 0
    for name, wanted in pairs(axes) do
      local measured, scale = group.axes[name], scales[name]
      if type(wanted) == "number" and type(measured) == "number" then
        sum = sum + (scale(wanted) - scale(measured)) ^ 2
      elseif wanted ~= measured then
        sum = math.huge
      end
    end
    -- Rounding must not decide between two sizes that are equally near.
    if sum < least * (1 - 1e-12) or nearest and sum <= least * (1 + 1e-12) and group.best then
      nearest, least = group, sum
    end
  end
  return nearest
end

---@param sweep lucl.Results
---@param axes lucl.Point
---@param what string
function winner.check_axes(sweep, axes, what)
  errors.expect(axes, "table", "cl.tuned's axes")
  local is_axis = tables.set(sweep.axes)
  for name, value in pairs(axes) do
    if not is_axis[name] then
      local known = sweep.axes[1] and "its axes are " .. table.concat(sweep.axes, ", ") or "it has none"
      local hint = options.suggest(tostring(name), sweep.axes)
      errors.raise("%s has no axis '%s'%s: %s", what, name, hint, known)
    end
    if type(value) == "number" and value - value ~= 0 then errors.raise("the size %s must be finite", name) end
  end
end

---Whether a winner is known to hold only at its own value of an axis: a constraint or what is compiled depends
---on the axis, or the same configuration failed at another value.
---@param sweep lucl.Results
---@param best lucl.Row
---@param axis string
---@return boolean
function winner.is_exact(sweep, best, axis)
  if tables.set(sweep.exact_axes)[axis] then return true end
  local others = tables.copy(best.params)
  others[axis] = nil
  for _, row in ipairs(sweep.rows) do
    local failed = row.status ~= "ok" and row.status ~= "timeout"
    if failed and row.device == best.device and results.matches(row.params, others) then return true end
  end
  return false
end

---@param sweep lucl.Results
---@param best lucl.Row
---@param axes lucl.Point
---@param what string
local function refuse_other_size(sweep, best, axes, what)
  for _, name in ipairs(sweep.axes) do
    local size, multiple = axes[name], (sweep.multiples or {})[name]
    local is_rounded = multiple and type(size) == "number" and size % multiple ~= 0
    if size ~= nil and size ~= best.params[name] and (is_rounded or winner.is_exact(sweep, best, name)) then
      local message = "%s did not measure %s, and the winner of %s need not be valid there: %s. Sweep that size too, "
        .. "or ask for the nearest with { nearest = true } (--nearest)"
      local why = "which configurations are valid, or what is compiled, %s on " .. name:gsub("%%", "%%%%")
      local asked, measured = results.label(axes, { name }), results.label(best.params, { name })
      errors.raise(message, what, asked, measured, why:format(sweep.release and "depends" or "may depend"))
    end
  end
end

---The row to ship. Raises unless the results show that it is right at this size.
---@param sweep lucl.Results
---@param what string The file's name
---@param request {device: lucl.Device|string|nil, axes: lucl.Point?, nearest: boolean?}
---@return lucl.Row
function winner.choose(sweep, what, request)
  if sweep.benches then errors.raise("%s holds a bench, which has no parameters", what) end
  local axes = request.axes == nil and {} or request.axes --[[@as lucl.Point]]
  winner.check_axes(sweep, axes, what)
  if sweep.unchecked then errors.raise("%s has no winner to ship: %s", what, sweep.unchecked) end
  results.warn_of_doubts(sweep, what)
  local groups = winner.groups(sweep, core.in_c_locale(winner.find_device, sweep.devices, request.device, what))
  local group = winner.nearest(sweep, groups, axes)
  local best = group and group.best
  if not best then
    local why = "nothing was measured"
    if group then why = group.rows[1] and "no configuration worked" or "`where` ruled out every configuration" end
    local point = results.label(group and group.axes or axes)
    return errors.raise("%s has no winner: %s%s", what, why, point ~= "" and " at " .. point or "")
  end
  if not request.nearest then refuse_other_size(sweep, best, axes, what) end
  migrate.check_winner(sweep, best, what)
  return best
end

---All that a row was compiled with.
---@param sweep lucl.Results
---@param row lucl.Row
---@param step integer? Of a pipeline. It is needed only where the steps were compiled differently
---@return table<string, lucl.Value> defines The parameters, with what the sweep's `defines` added or replaced
---@return string? options The compiler's other options
function winner.compiled(sweep, row, step)
  local compiled = row
  if row.steps then
    local message = "the steps of this pipeline have different defines or options, so name one from 1 to %d, as in "
      .. "{ step = 1 } (--step 1)"
    compiled = row.steps[step] or errors.raise(message, #row.steps)
  end
  local defines = {}
  for _, name in ipairs(sweep.params) do
    defines[name] = row.params[name]
  end
  for name, value in pairs(tables.copy(defines, compiled.defines or {})) do
    defines[name] = value
    if value == UNDEFINED then defines[name] = nil end
  end
  return defines, compiled.options
end

---`cl.tuned`
---@param source string|lucl.Results A journal, a JSON report, or results
---@param device lucl.Device|string|nil A device, or part of a recorded one's name. Not needed where there is one
---@param axes lucl.Point? The problem's size; the last axis point by default
---@param settings lucl.TunedOptions?
---@return table defines With the compiler's other options, if any, at [1]
---@return lucl.Row row
function winner.params(source, device, axes, settings)
  settings = options.check(settings, RULES, "cl.tuned")
  local sweep, what = source, "the sweep"
  if errors.result_type(source) ~= "results" then
    errors.expect(source, "string", "cl.tuned's journal")
    what = source --[[@as string]]
    sweep = readers.open(what)
  end
  ---@cast sweep lucl.Results
  local best = winner.choose(sweep, what, { device = device, axes = axes, nearest = settings.nearest })
  local defines, build_options = winner.compiled(sweep, best, settings.step)
  return tables.copy(defines, { build_options }), best
end

return winner
