-- NVIDIA's GPUs, through NVML.
local core = require "lucl.core"
local meters = require "lucl.sensors.meters"

-- NVML's reasons for a low clock that count as throttling. Being idle, and a clock that somebody set, do not.
local POWER = 0x4 | 0x80
local HEAT = 0x20 | 0x40
local POWER_OR_HEAT = 0x8

---@class lucl.NvidiaSensors: lucl.SensorSource
---@field card lucl.NvmlCard
---@field max_clock? number
local Nvidia = { instant = true }
Nvidia.__index = Nvidia

---@param uuid string? as OpenCL gives it, in 32 hexadecimal digits
---@param address string? on the PCI bus
---@return lucl.SensorSource?
function Nvidia.open(uuid, address)
  local parts = { (uuid or ""):lower():match "^(........)(....)(....)(....)(............)$" }
  local card = core.nvml_card(parts[1] and "GPU-" .. table.concat(parts, "-"), address)
  if not card then return nil end
  local self = setmetatable({ card = card }, Nvidia)
  self.max_clock = self:get("max_clock", 1e6)
  return self
end

---@param query string
---@param unit number
---@return number?
function Nvidia:get(query, unit)
  local value = self.card:get(query)
  return value and value * unit
end

---@return number?
function Nvidia:power()
  return self:get("instant_power", 1e-3) or self:get("power", 1e-3)
end

---@return lucl.SensorPoll
function Nvidia:poll()
  local poll = { clock = self:get("clock", 1e6), memory_clock = self:get("memory_clock", 1e6), power = self:power() }
  local reasons = self.card:get "throttle_reasons"
  if not reasons then return poll end
  poll.cause = false
  -- A card at its highest clock has not been slowed, whatever limit it has touched.
  if poll.clock and self.max_clock and poll.clock >= self.max_clock then return poll end
  if reasons & HEAT ~= 0 then
    poll.cause = "heat"
  elseif reasons & POWER ~= 0 then
    poll.cause = "the power limit"
  elseif reasons & POWER_OR_HEAT ~= 0 then
    poll.cause = "power or heat"
  end
  return poll
end

---@return fun(): lucl.SensorTotals
function Nvidia:start()
  return function()
    return {
      temperature = self:get("temperature", 1),
      power_limit = self:get("power_limit", 1e-3),
      busy = self:get("busy", 0.01),
      max_clock = self.max_clock,
    }
  end
end

---@return integer?
function Nvidia:processes()
  local computing = self.card:get "compute_processes"
  return computing and computing + (self.card:get "graphics_processes" or 0)
end

---@return lucl.EnergyMeter?
function Nvidia:meter()
  return self.card:get "energy" and self.card:follow_energy() or meters.integrating(self)
end

return Nvidia
