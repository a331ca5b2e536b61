-- The winner of a sweep for a device and a problem size.
local core = require "lucl.core"
local device_kinds = require "lucl.results.device"
local errors = require "lucl.errors"
local options = require "lucl.options"
local readers = require "lucl.results.readers"
local results = require "lucl.results"
local tables = require "lucl.tables"

local tuned = {}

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
function tuned.find_device(devices, device, what)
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
  errors.raise("%s holds no results for %s, only for %s", what, wanted, known)
  return 0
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
function tuned.groups(sweep, device)
  local groups = {}
  for _, group in ipairs(sweep.groups) do
    if group.device == device then table.insert(groups, group) end
  end
  for _, axes in ipairs(sweep.ruled_out or {}) do
    table.insert(groups, { axes = axes, device = device, rows = {}, ties = {} })
  end
  return groups
end

---Of groups equally near, the last one that has a winner.
---@param sweep lucl.Results
---@param groups lucl.Group[]
---@param axes lucl.Point
---@return lucl.Group?
function tuned.nearest(sweep, groups, axes)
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
function tuned.check_axes(sweep, axes, what)
  errors.expect(axes, "table", "cl.tuned's axes")
  local is_axis = tables.set(sweep.axes)
  for name, value in pairs(axes) do
    if not is_axis[name] then
      local known = sweep.axes[1] and "its axes are " .. table.concat(sweep.axes, ", ") or "it has none"
      errors.raise(
        "%s has no axis '%s'%s: %s",
        what,
        tostring(name),
        options.suggest(tostring(name), sweep.axes),
        known
      )
    end
    if type(value) == "number" and value - value ~= 0 then errors.raise("the size %s must be finite", name) end
  end
end

---@param sweep lucl.Results
---@param device lucl.Device|string|nil
---@param axes lucl.Point?
---@param what string The file's name
---@return lucl.Row
function tuned.winner(sweep, device, axes, what)
  if sweep.benches then errors.raise("%s holds a bench, which has no parameters", what) end
  if axes == nil then axes = {} end
  tuned.check_axes(sweep, axes, what)
  local groups = tuned.groups(sweep, core.in_c_locale(tuned.find_device, sweep.devices, device, what))
  local group = tuned.nearest(sweep, groups, axes)
  if group and group.best then return group.best end
  local why = "nothing was measured"
  if group then why = group.rows[1] and "no configuration worked" or "`where` ruled out every configuration" end
  local point = results.label(group and group.axes or axes)
  return errors.raise("%s has no winner: %s%s", what, why, point ~= "" and " at " .. point or "")
end

---`cl.tuned`
---@param source string|lucl.Results A journal, a JSON report, or results
---@param device lucl.Device|string|nil A device, or part of a recorded one's name. Not needed where there is one
---@param axes lucl.Point? The problem's size; the last axis point by default
---@return lucl.Point params The winner's, without the axes
---@return lucl.Row row
function tuned.params(source, device, axes)
  local sweep, what = source, "the sweep"
  if errors.result_type(source) ~= "results" then
    errors.expect(source, "string", "cl.tuned's journal")
    what = source --[[@as string]]
    sweep = readers.open(what)
  end
  ---@cast sweep lucl.Results
  results.warn_of_doubts(sweep, what)
  local winner = tuned.winner(sweep, device, axes, what)
  local params = {}
  for _, name in ipairs(sweep.params) do
    params[name] = winner.params[name]
  end
  return params, winner
end

return setmetatable(tuned, {
  __call = function(_, ...)
    return tuned.params(...)
  end,
})
