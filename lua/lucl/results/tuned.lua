-- cl.tuned: the parameters that won a sweep, for a device and a problem size.
local device_kinds = require "lucl.results.device"
local errors = require "lucl.errors"
local options = require "lucl.options"
local readers = require "lucl.results.readers"
local results = require "lucl.results"

---Ways to recognise a recorded device, the surest first.
---@param device any
---@return (fun(recorded: lucl.DeviceKind): any)[] tests
---@return string wanted
local function tests_for(device)
  if type(device) == "string" then
    local part = device:lower()
    -- stylua: ignore
    return {
      function(recorded) return recorded.name:lower() == part end,
      function(recorded) return recorded.type == part end,
      function(recorded)
        local whole = table.concat({ recorded.name, recorded.platform or "", recorded.driver or "" }, " ")
        return whole:lower():find(part, 1, true)
      end,
    }, ("'%s'"):format(device)
  end
  errors.expect(device, "device", "cl.tuned's second argument")
  local present = device_kinds.describe(device)
  -- stylua: ignore
  return {
    function(recorded) return device_kinds.key(recorded) == device_kinds.key(present) end,
    function(recorded) return recorded.name == present.name and recorded.platform == present.platform end,
    function(recorded) return recorded.name == present.name end,
  }, present.name
end

---@param devices lucl.DeviceKind[]
---@param device any
---@param what string
---@return integer index
local function find_device(devices, device, what)
  local names = {}
  for i, recorded in ipairs(devices) do
    names[i] = recorded.name .. (recorded.driver and (" (driver %s)"):format(recorded.driver) or "")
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

---Sizes are near by ratio, not by difference: 1500 is nearer to 2048 than to 1024.
---@param wanted any
---@param measured any
---@return number
local function distance(wanted, measured)
  if wanted == measured then return 0 end
  if type(wanted) ~= "number" or type(measured) ~= "number" then return math.huge end
  return wanted > 0 and measured > 0 and math.abs(math.log(wanted / measured)) or math.abs(wanted - measured)
end

---Of groups equally near, the last one that has a winner.
---@param sweep lucl.Results
---@param device integer
---@param axes lucl.Point
---@return lucl.Group?
local function find_group(sweep, device, axes)
  local nearest, least = nil, math.huge
  for _, group in ipairs(sweep.groups) do
    local sum = group.device == device and 0 or math.huge
    for name, value in pairs(axes) do
      sum = sum + distance(value, group.axes[name]) ^ 2
    end
    if sum < least or nearest and sum == least and group.best then
      nearest, least = group, sum
    end
  end
  return nearest
end

---@param source string|lucl.Results A journal, a JSON report, or results
---@param device lucl.Device|string|nil A device, or part of a recorded one's name. Not needed where there is one
---@param axes lucl.Point? The problem's size; the last axis point by default
---@return lucl.Point params The winner's, without the axes: ready to be `defines`
---@return lucl.Row row
return function(source, device, axes)
  local sweep, what = source, "the sweep"
  if errors.result_type(source) ~= "results" then
    errors.expect(source, "string", "cl.tuned's journal")
    sweep, what = readers.open(source --[[@as string]]), source --[[@as string]]
  end
  ---@cast sweep lucl.Results
  if sweep.benches then errors.raise("%s holds a bench, which has no parameters", what) end
  if axes ~= nil then errors.expect(axes, "table", "cl.tuned's axes") end
  for name in pairs(axes or {}) do
    if not (sweep.values[name] and (sweep.groups[1] or { axes = axes }).axes[name] ~= nil) then
      local known = sweep.axes[1] and "its axes are " .. table.concat(sweep.axes, ", ") or "it has none"
      errors.raise(
        "%s has no axis '%s'%s: %s",
        what,
        tostring(name),
        options.suggest(tostring(name), sweep.axes),
        known
      )
    end
  end
  local group = find_group(sweep, find_device(sweep.devices, device, what), axes or {})
  if not (group and group.best) then
    local point = results.label(group and group.axes or axes or {})
    local why = group and "no configuration worked" or "nothing was measured"
    errors.raise("%s has no winner: %s%s", what, why, point ~= "" and " at " .. point or "")
  end
  ---@cast group {best: lucl.Row}
  local params = {}
  for _, name in ipairs(sweep.params) do
    params[name] = group.best.params[name]
  end
  return params, group.best
end
