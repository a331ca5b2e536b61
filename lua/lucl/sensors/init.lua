-- device:sensors(), and the same over a stretch of time. Sensors are only ever read.
local Cpu = require "lucl.sensors.cpu"
local Nvidia = require "lucl.sensors.nvidia"
local Sysfs = require "lucl.sensors.sysfs"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"

local sensors = {}

---Each is nil where the machine does not tell.
---@class lucl.Sensors
---@field clock? number Hz
---@field memory_clock? number Hz
---@field temperature? number °C
---@field power? number W
---@field power_limit? number W
---@field busy? number from 0 to 1
---@field throttled? boolean

---What changes quickly and is cheap to read.
---@class lucl.SensorPoll
---@field clock? number
---@field memory_clock? number
---@field power? number
---@field cause? string|false what slows the device; false for nothing, nil for unknown

---What is read once, or follows from counters at both ends of a stretch of time.
---@class lucl.SensorTotals: lucl.SensorPoll
---@field temperature? number
---@field power_limit? number
---@field busy? number
---@field max_clock? number
---@field held? number seconds for which a CPU quota held threads back
---@field other_cores? number that other processes kept busy
---@field stolen? number the share of the cores' working time that a hypervisor took
---@field throttled_share? number of the polls

---@class lucl.SensorSource
---@field poll fun(self: lucl.SensorSource): lucl.SensorPoll
---@field start fun(self: lucl.SensorSource): fun(): lucl.SensorTotals
---@field meter fun(self: lucl.SensorSource): lucl.EnergyMeter?
---@field instant? boolean it needs no stretch of time
---@field processes? fun(self: lucl.SensorSource): integer? that hold the device, this one included

local POLL_SECONDS = 0.01
local LOOK_SECONDS = 0.1 -- for what only a difference of counters tells
local LEAST_THROTTLED = 0.25 -- of the polls
local POLLED = { "clock", "memory_clock", "power" }

---@type table<lucl.Device, lucl.SensorSource|false>
local sources = setmetatable({}, { __mode = "k" })

---@param device lucl.Device
---@return lucl.SensorSource?
function sensors.source(device)
  if sources[device] == nil then
    if drivers.runs_on_host(device) then
      sources[device] = Cpu.open()
    elseif device:has "cl_nv_device_attribute_query" then
      sources[device] = Nvidia.open(device.uuid_khr, core.pci_address(device)) or false
    else
      sources[device] = Sysfs.open(core.pci_address(device)) or false
    end
  end
  return sources[device] or nil
end

---@class lucl.SensorLog
---@field private source? lucl.SensorSource
---@field private totals? fun(): lucl.SensorTotals
---@field private polls lucl.SensorPoll[]
---@field private due number
local SensorLog = {}
SensorLog.__index = SensorLog

---@param source lucl.SensorSource?
---@return lucl.SensorLog
function sensors.start(source)
  return setmetatable({ source = source, totals = source and source:start(), polls = {}, due = 0 }, SensorLog)
end

---Call it while the device works, or just after. It reads seldom enough to cost under 1% of the time.
function SensorLog:poll()
  local began = core.now()
  if not self.source or began < self.due then return end
  table.insert(self.polls, self.source:poll())
  self.due = began + math.max(POLL_SECONDS, 200 * (core.now() - began))
end

---@return lucl.Sensors, lucl.SensorTotals evidence
function SensorLog:finish()
  if not self.totals then return {}, {} end
  if not self.polls[1] then self:poll() end
  local totals = self.totals()
  for _, name in ipairs(POLLED) do
    local sum, count = 0, 0
    for _, poll in ipairs(self.polls) do
      if poll[name] then
        sum = sum + poll[name]
        count = count + 1
      end
    end
    if count > 0 then totals[name] = sum / count end
  end
  local cause
  local slowed = 0
  for _, poll in ipairs(self.polls) do
    cause = cause or poll.cause
    if poll.cause then slowed = slowed + 1 end
  end
  if cause ~= nil then
    totals.throttled_share = slowed / #self.polls
    totals.cause = totals.throttled_share >= LEAST_THROTTLED and cause
  end
  local readings = {}
  for _, name in ipairs { "clock", "memory_clock", "temperature", "power", "power_limit", "busy" } do
    readings[name] = totals[name]
  end
  if totals.cause ~= nil then readings.throttled = totals.cause ~= false end
  return readings, totals
end

---@param device lucl.Device
---@return lucl.Sensors
function sensors.sensors(device)
  errors.expect(device, "device", "sensors: the value before ':'")
  local source = sensors.source(device)
  local log = sensors.start(source)
  if source and not source.instant then core.nap(LOOK_SECONDS) end
  return (log:finish())
end

return sensors
