-- The cores on which this process may run, through /proc, sysfs and the cgroup's limits.
local cgroup = require "lucl.sensors.cgroup"
local core = require "lucl.core"
local meters = require "lucl.sensors.meters"
local system = require "lucl.sensors.system"
local tables = require "lucl.tables"

local TICK = 0.01 -- seconds; the unit of /proc/stat
local LEAST_TICKS = 4 -- fewer say little of a share
local LEAST_THROTTLED = 0.02 -- of the time
local THERMOMETERS = tables.set { "coretemp", "k10temp", "zenpower", "cpu_thermal" }

---@class lucl.CpuSensors: lucl.SensorSource
---@field cpus table<integer, true>
---@field folder string of the first of them
---@field thermometer? string
---@field counters lucl.EnergyCounter[] of each package, where they may be read
---@field power_limit? number
---@field quotas lucl.CpuQuota[]
---@field heat_counts string[]
local Cpu = {}
Cpu.__index = Cpu

---@return lucl.SensorSource
function Cpu.open()
  local cpus = core.get_affinity(core.thread_id()) or { 0 }
  local folder = "/sys/devices/system/cpu/cpu" .. cpus[1]
  local self = setmetatable({ cpus = tables.set(cpus), folder = folder, counters = {}, quotas = cgroup.quotas() }, Cpu)
  self.heat_counts = system.list(folder .. "/thermal_throttle/*_throttle_count")
  for _, monitor in ipairs(system.list "/sys/class/hwmon/hwmon*") do
    if THERMOMETERS[(system.read(monitor .. "/name") or ""):match "%S*"] then
      self.thermometer = self.thermometer or system.find(monitor, "temp1_input")
    end
  end
  for _, zone in ipairs(system.list "/sys/class/powercap/intel-rapl:*") do
    if (system.read(zone .. "/name") or ""):find "^package" then
      local limit = system.number(zone .. "/constraint_0_power_limit_uw", 1e-6)
      if limit and limit > 0 then self.power_limit = (self.power_limit or 0) + limit end
      local counter = { path = zone .. "/energy_uj", range = system.number(zone .. "/max_energy_range_uj", 1e-6) }
      if system.number(counter.path) then table.insert(self.counters, counter) end
    end
  end
  return self
end

---@return lucl.SensorPoll
function Cpu:poll()
  return { clock = system.number(self.folder .. "/cpufreq/scaling_cur_freq", 1e3) }
end

---@return {total: integer, idle: integer, stolen: integer} ticks of these cores so far
function Cpu:ticks()
  local ticks = { total = 0, idle = 0, stolen = 0 }
  for cpu, line in (system.read("/proc/stat", 1 << 18) or ""):gmatch "\ncpu(%d+) ([^\n]*)" do
    local user, nice, kernel, idle, io, irq, soft, stolen = line:match(("(%d+) ?"):rep(8))
    if stolen and self.cpus[tonumber(cpu)] then
      ticks.total = ticks.total + user + nice + kernel + idle + io + irq + soft + stolen
      ticks.idle = ticks.idle + idle + io
      ticks.stolen = ticks.stolen + stolen
    end
  end
  return ticks
end

---@return number? count of the times that heat has slowed the first core or its package
function Cpu:heat_events()
  local count
  for _, path in ipairs(self.heat_counts) do
    count = (count or 0) + (system.number(path) or 0)
  end
  return count
end

---@return fun(): lucl.SensorTotals
function Cpu:start()
  local began = core.now()
  local own = os.clock()
  local before = self:ticks()
  local heat_events = self:heat_events()
  local mean_power = meters.mean_power(self.counters)
  local held = {}
  for i, quota in ipairs(self.quotas) do
    held[i] = cgroup.throttled_time(quota)
  end
  return function()
    local elapsed = core.now() - began
    local megahertz = (system.read("/proc/cpuinfo", 512) or ""):match "cpu MHz%s*:%s*(%d+)" -- where there is no cpufreq
    ---@type lucl.SensorTotals
    local totals = {
      clock = megahertz and megahertz * 1e6,
      temperature = system.number(self.thermometer, 1e-3),
      power = mean_power(),
      power_limit = self.power_limit,
    }
    local after = self:ticks()
    local total = after.total - before.total
    if total > 0 and elapsed >= LEAST_TICKS * TICK then
      local working = total - (after.idle - before.idle)
      local stolen = after.stolen - before.stolen
      totals.busy = working / total
      totals.stolen = stolen / math.max(working, 1)
      totals.other_cores = math.max((working - stolen) * TICK - (os.clock() - own), 0) / elapsed
    end
    if heat_events or self.quotas[1] then totals.cause = false end
    if heat_events and self:heat_events() > heat_events then totals.cause = "heat" end
    for i, quota in ipairs(self.quotas) do
      local seconds = cgroup.throttled_time(quota) - held[i]
      if seconds > LEAST_THROTTLED * elapsed then
        totals.cause = ("a CPU quota of %.3g cores"):format(quota.cores)
        totals.held = seconds
      end
    end
    return totals
  end
end

---@return lucl.EnergyMeter?
function Cpu:meter()
  if self.counters[1] then return meters.counting(self.counters) end
end

return Cpu
