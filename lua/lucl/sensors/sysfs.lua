-- AMD's and Intel's GPUs, through the sysfs and hwmon files of the kernel's amdgpu, i915 and xe drivers.
local meters = require "lucl.sensors.meters"
local system = require "lucl.sensors.system"

local AT_LIMIT = 0.98 -- of the power cap
local NEAR_CRITICAL = 2 -- °C

---@class lucl.SysfsSensors: lucl.SensorSource
---@field paths table<string, string?>
---@field counters? lucl.EnergyCounter[]
---@field heat_limits string[] a Radeon has one each for its edge, its junction and its memory
local Sysfs = {}
Sysfs.__index = Sysfs

---@param address string? on the PCI bus, perhaps with "*" for its domain
---@return lucl.SensorSource?
function Sysfs.open(address)
  local folders = address and system.list("/sys/bus/pci/devices/" .. address) or {}
  if #folders ~= 1 then return nil end
  local function find(...)
    return system.find(folders[1], ...)
  end
  local paths = {
    hertz = find "hwmon/hwmon*/freq1_input",
    megahertz = find("drm/card*/gt_act_freq_mhz", "tile0/gt0/freq0/act_freq"),
    memory_hertz = find "hwmon/hwmon*/freq2_input",
    temperature = find("hwmon/hwmon*/temp1_input", "hwmon/hwmon*/temp2_input"),
    power = find("hwmon/hwmon*/power1_input", "hwmon/hwmon*/power1_average"),
    power_limit = find("hwmon/hwmon*/power1_max", "hwmon/hwmon*/power2_max"),
    energy = find("hwmon/hwmon*/energy1_input", "hwmon/hwmon*/energy2_input"),
    busy = find "gpu_busy_percent",
    power_flag = find("drm/card*/gt/gt0/throttle_reason_pl1", "tile0/gt0/freq0/throttle/reason_pl1"),
    heat_flag = find("drm/card*/gt/gt0/throttle_reason_thermal", "tile0/gt0/freq0/throttle/reason_thermal"),
  }
  -- `power1_cap` is amdgpu's only limit. On Intel's xe it is the limit for short bursts.
  if not paths.megahertz then paths.power_limit = paths.power_limit or find "hwmon/hwmon*/power1_cap" end
  local counters = paths.energy and { { path = paths.energy } }
  local heat_limits = system.list(folders[1] .. "/hwmon/hwmon*/temp*_crit")
  return setmetatable({ paths = paths, counters = counters, heat_limits = heat_limits }, Sysfs)
end

---@return number?
function Sysfs:power()
  return system.number(self.paths.power, 1e-6)
end

---A limit reads 0 where there is none, and Intel's clock reads 0 while the GPU sleeps.
---@param path string?
---@param unit? number
---@return number?
local function positive(path, unit)
  local value = system.number(path, unit)
  if value and value > 0 then return value end
end

---@return number? watts
function Sysfs:power_limit()
  return positive(self.paths.power_limit, 1e-6)
end

---What slows the card. Intel's drivers have flags that say so. amdgpu has none, but a slowed card stays at its limit.
---@param power number?
---@return string|false|nil
function Sysfs:cause(power)
  local paths = self.paths
  if system.number(paths.heat_flag) == 1 then return "heat" end
  if system.number(paths.power_flag) == 1 then return "the power limit" end
  if paths.heat_flag or paths.power_flag then return false end
  for _, path in ipairs(self.heat_limits) do
    local critical, temperature = positive(path, 1e-3), system.number(path:gsub("crit$", "input"), 1e-3)
    if critical and temperature and temperature >= critical - NEAR_CRITICAL then return "heat" end
  end
  local limit = self:power_limit()
  if power and limit then return power >= AT_LIMIT * limit and "the power limit" end
end

---@return lucl.SensorPoll
function Sysfs:poll()
  local power = self:power()
  return {
    clock = positive(self.paths.hertz) or positive(self.paths.megahertz, 1e6),
    memory_clock = positive(self.paths.memory_hertz),
    power = power,
    cause = self:cause(power),
  }
end

---@return fun(): lucl.SensorTotals
function Sysfs:start()
  local mean_power = self.counters and meters.mean_power(self.counters)
  return function()
    return {
      temperature = system.number(self.paths.temperature, 1e-3),
      power = mean_power and mean_power(),
      power_limit = self:power_limit(),
      busy = system.number(self.paths.busy, 0.01),
    }
  end
end

---@return lucl.EnergyMeter?
function Sysfs:meter()
  return self.counters and meters.counting(self.counters) or meters.integrating(self)
end

return Sysfs
