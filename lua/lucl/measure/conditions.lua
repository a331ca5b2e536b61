-- Watching the machine while jobs are sampled, and judging whether other work or throttling spoiled their times.
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local kernels = require "lucl.measure.helper_kernels"
local sampler = require "lucl.measure.sampler"
local sensors = require "lucl.sensors"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local text = require "lucl.text"
local threads = require "lucl.sensors.threads"
local warnings = require "lucl.measure.warnings"

local conditions = {}

-- A GPU runs one process at a time, in slices of about 2 ms, and starts a launch within 20 µs when it is free. So
-- launches that start late show that another process is using it.
local SLICE = 2e-3 -- seconds
local LATE = 1.5e-4 -- seconds, where another process is known to hold the device
local LATE_UNEXPLAINED = 1e-3 -- seconds, where none is known
local LEAST_LATE = 0.25 -- of the launches
-- A bench of long runs has few launches, and all can miss other work that comes and goes. Many empty launches, the
-- probes, then look for it.
local PROBING_SHARE = 0.05 -- of the time of sampling
local LEAST_PROBING = 0.01 -- seconds
local LONGEST_PROBING = 0.1
local MOST_PROBES = 100000
-- A run this short is not interrupted. It is held against control runs, each directly behind another of its own.
local WITHIN_A_SLICE = 5e-4 -- seconds
local CONTROL_SAMPLES = 7
local CONTROL_TOLERANCE = 1.05
local CONTROL_GAIN = 4e-6 -- seconds that a launch saves by following another

-- On a CPU, other work shows as time that the driver's threads wait for a core.
local LEAST_WAITING = 0.1 -- of the time
local LEAST_WAIT = 0.002 -- seconds; Linux's own threads take a core for less
local LEAST_OTHER_CORES = 0.15
local LEAST_STOLEN = 0.25
local WAITED_FOR_OTHERS = "a thread of the driver waited for a core for %s of the time%s; the times may be too long"
local WAITED_FOR_ITS_OWN =
  "PoCL's threads waited for one another's core for %s of the time; POCL_AFFINITY=1 keeps them apart"

---@param fraction number
---@return string
local function percent(fraction)
  return ("%.0f%%"):format(100 * fraction)
end

---Keeps each of PoCL's threads on a core of its own, until closed. Linux often wakes two of them on one core, and then
---a short kernel takes twice as long. POCL_AFFINITY, whatever its value, leaves the choice to the user. So does a
---device with fewer threads than cores, since any core chosen for them might be busy.
---@param device lucl.Device
---@return {loose: boolean} closable `loose` is true if there are cores enough, but the threads are not pinned
function conditions.pin(device)
  local spare = drivers.leaves_threads_unpinned(device) and #threads.cores() - device.max_compute_units
  local unpin = spare == 0 and not os.getenv "POCL_AFFINITY" and threads.pin()
  return setmetatable({ loose = spare and spare >= 0 and not unpin }, { __close = unpin or function() end })
end

---What was seen of the machine.
---@class lucl.Conditions: lucl.SensorTotals
---@field elapsed number
---@field waited? number seconds that a CPU driver's worst-off thread waited for a core
---@field loose? boolean whether PoCL's threads were left for Linux to place
---@field processes? integer that hold a GPU
---@field probes? lucl.Sampler the empty launches that looked for other work

---@param seen lucl.Conditions
---@return string? message
function conditions.throttling(seen)
  if not seen.cause then return nil end
  local evidence = {}
  local function add(format, ...)
    table.insert(evidence, format:format(...))
  end
  if seen.held then
    add("threads were held back for %s in %s", text.seconds(seen.held), text.seconds(seen.elapsed))
  else
    if seen.clock then add("clock %s", text.rate(seen.clock, "Hz")) end
    if seen.max_clock then add("at most %s", text.rate(seen.max_clock, "Hz")) end
    if seen.power and seen.power_limit then add("%.0f W of %.0f W", seen.power, seen.power_limit) end
    if seen.temperature then add("%.0f °C", seen.temperature) end
  end
  local share = seen.throttled_share and (" for %s of the time"):format(percent(seen.throttled_share)) or ""
  local details = evidence[1] and (" (%s)"):format(table.concat(evidence, ", ")) or ""
  return ("%s slowed the device%s%s"):format(seen.cause, share, details)
end

---@param seen lucl.Conditions
---@return string? message
function conditions.shared_cores(seen)
  local waited = (seen.waited or 0) - (seen.held or 0)
  -- With no other load, the driver's threads were waiting for one another.
  local others = (seen.other_cores or math.huge) >= LEAST_OTHER_CORES
  if waited >= math.max(LEAST_WAITING * seen.elapsed, LEAST_WAIT) and (others or seen.loose) then
    local share = percent(math.min(waited / seen.elapsed, 1))
    local load = seen.other_cores and (", while other processes kept %.1f cores busy"):format(seen.other_cores) or ""
    return (others and WAITED_FOR_OTHERS or WAITED_FOR_ITS_OWN):format(share, load)
  end
  if (seen.stolen or 0) >= LEAST_STOLEN then
    local message = "the hypervisor gave %s of the cores' time to other machines; the times may be too long"
    return message:format(percent(seen.stolen))
  end
end

---Whether other work can have lengthened the samples. A run that fits in one time slice is not interrupted, but the
---other work may have evicted its data, which shows against runs that directly follow one of their own.
---@param sampled lucl.Sampler
---@return boolean
local function is_harmed(sampled)
  local job = sampled.job
  local median = statistics.median(sampled.samples)
  if job.energy or job.reset or job.run or sampled.batch or median > WITHIN_A_SLICE then return true end
  if job.cache == "cold" then return false end
  return median > CONTROL_TOLERANCE * sampled:time_back_to_back(CONTROL_SAMPLES) + CONTROL_GAIN
end

---@param sampled lucl.Sampler
---@param threshold number seconds
---@return number[] delays of the launches that started late
local function late_launches(sampled, threshold)
  local late = {}
  for i, delay in ipairs(sampled.delays) do
    -- Some drivers' timestamps are wrong, so the host's clock must confirm a delay.
    if delay > threshold and (sampled.walls[i] - sampled.samples[i]) * (sampled.batch or 1) > threshold then
      late[#late + 1] = delay
    end
  end
  return late
end

---Samples an empty kernel, to see when the device is free.
---@param q lucl.Queue
---@param seconds number
---@return lucl.Sampler
function conditions.probe(q, seconds)
  local empty = sampler.new(q, kernels.empty(q))
  empty:take(MOST_PROBES, seconds)
  return empty
end

---@param sampled lucl.Sampler
---@param seen lucl.Conditions
---@return string? message
function conditions.shared_device(sampled, seen)
  local others = (seen.processes or 1) - 1
  local threshold = others > 0 and LATE or LATE_UNEXPLAINED
  local late = late_launches(sampled, threshold)
  local count = #sampled.delays
  -- A run can be interrupted after each of its slices, so work that delays few launches lengthens most long runs.
  local slices = math.max(statistics.median(sampled.samples) / SLICE, 1)
  local least = math.max(others > 0 and math.min(count, 2) or 2, LEAST_LATE * count / slices)
  local which = ("%s of %s"):format(text.count(#late), text.plural(count, "launch", "launches"))
  local probing = math.min(PROBING_SHARE * (seen.elapsed or 0), LONGEST_PROBING)
  if #late < least and others > 0 and slices > 2 and probing >= LEAST_PROBING then
    seen.probes = seen.probes or conditions.probe(sampled.queue, probing)
    late = late_launches(seen.probes, threshold)
    if #late == 0 or #late * statistics.summary(late).mean < LEAST_WAITING * probing then return nil end
    least = 2
    which = ("%s empty launches in the next %s"):format(text.count(#late), text.seconds(probing))
  end
  if #late < least or not is_harmed(sampled) then return nil end
  local holders = others > 0 and (", beside %s"):format(text.plural(others, "other process", "other processes")) or ""
  local message = "%s waited about %s for the device%s; the times may be too long (the least is %s)"
  local shortest = statistics.quantile(sampled.samples, 0)
  return message:format(which, text.seconds(statistics.median(late)), holders, text.seconds(shortest))
end

---@class lucl.Monitor
---@field package device lucl.Device
---@field package samplers lucl.Sampler[]
---@field package pinned table
---@field package log lucl.SensorLog
---@field package waiting? fun(): number?
---@field package began number
---@field package readings? lucl.Sensors
---@field package seen? lucl.Conditions
local Monitor = {}
Monitor.__index = Monitor

---Watches until it is finished or closed.
---@param samplers lucl.Sampler[] on one device
---@return lucl.Monitor
function conditions.monitor(samplers)
  local device = samplers[1].queue.device
  local self = setmetatable({ device = device, samplers = samplers }, Monitor)
  self.log = sensors.start(sensors.source(device))
  self.began = core.now()
  if drivers.runs_on_host(device) then self.waiting = threads.count_waiting() end
  for _, sampled in ipairs(samplers) do
    sampled.sensor_log = self.log
  end
  self.pinned = conditions.pin(device)
  return self
end

function Monitor:__close()
  for _, sampled in ipairs(self.samplers) do
    sampled.sensor_log = nil
  end
  local _ <close> = self.pinned
end

---The first call ends the watch for all the samplers.
---@param sampled lucl.Sampler
---@return lucl.Sensors, lucl.Warning[]
function Monitor:finish(sampled)
  if not self.seen then
    local elapsed = core.now() - self.began
    local waited = self.waiting and self.waiting()
    local readings, totals = self.log:finish()
    local source = sensors.source(self.device)
    self.readings = readings
    self.seen = tables.copy(totals, { elapsed = elapsed, waited = waited, loose = self.pinned.loose })
    self.seen.processes = source and source.processes and source:processes()
  end
  local found = {}
  warnings.add(found, "shared", self.waiting and core.in_c_locale(conditions.shared_cores, self.seen))
  warnings.add(found, "shared", not self.waiting and conditions.shared_device(sampled, self.seen))
  warnings.add(found, "throttled", core.in_c_locale(conditions.throttling, self.seen))
  return tables.copy(self.readings), found
end

return conditions
