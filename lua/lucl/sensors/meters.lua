-- Energy meters that the host reads between runs: over counters in files, or over a power sensor.
local core = require "lucl.core"
local system = require "lucl.sensors.system"

local meters = {}

---Closing it ends the metering.
---@class lucl.EnergyMeter
---@field next fun(self: lucl.EnergyMeter): number?, number? the time of a step not yet given, and the joules until then

---@class lucl.EnergyCounter
---@field path string of a file that counts microjoules
---@field range? number joules at which it wraps

---@param next fun(): number?, number?
---@return lucl.EnergyMeter
local function meter_of(next)
  return setmetatable({ next = next }, { __close = function() end })
end

---@param counters lucl.EnergyCounter[] added up
---@return lucl.EnergyMeter
function meters.counting(counters)
  local previous = {}
  local total = 0
  local function advance()
    local before = total
    for i, counter in ipairs(counters) do
      local joules = system.number(counter.path, 1e-6)
      if joules and previous[i] then
        local used = joules - previous[i]
        if used < 0 then used = math.max(used + (counter.range or 0), 0) end
        total = total + used
      end
      previous[i] = joules or previous[i]
    end
    if total > before then return core.now(), total end
  end
  advance()
  return meter_of(advance)
end

local LEAST_STEP = 0.005 -- seconds

---@param source {power: fun(self: any): number?}
---@return lucl.EnergyMeter? meter nil if the source does not tell its power
function meters.integrating(source)
  if not source:power() then return nil end
  local time = core.now()
  local total = 0
  return meter_of(function()
    local now = core.now()
    local power = now - time >= LEAST_STEP and source:power()
    if not power then return nil end
    total = total + power * (now - time)
    time = now
    return time, total
  end)
end

---The mean power since the last call, from energy counters.
---@param counters lucl.EnergyCounter[]
---@return fun(): number?
function meters.mean_power(counters)
  local meter = meters.counting(counters)
  local began = core.now()
  return function()
    local time, joules = meter:next()
    return time and joules / (time - began)
  end
end

return meters
