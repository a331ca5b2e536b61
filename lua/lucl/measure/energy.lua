-- The energy of a run: the device is kept busy with the job, and the runs between two steps of its meter are counted.
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local observer = require "lucl.measure.observer"
local run_job = require "lucl.measure.run_job"
local sensors = require "lucl.sensors"
local statistics = require "lucl.statistics"

local energy = {}

local SECONDS = 1
local SETTLING = 0.15 -- seconds before metering starts; NVIDIA's counter lags behind the load
local LEAST_BLOCK = 0.09 -- seconds; that counter steps ten times a second
local LEAST_BLOCKS = 3
local BURST = 0.005 -- seconds of runs enqueued at once
local LONGEST_WAIT = 0.02 -- seconds without a look at the meter
local STUCK = 3 -- seconds without a step

---@class lucl.Energy
---@field energy number joules a run, of the whole board or package
---@field energy_ci lucl.Interval
---@field power number watts
---@field energy_samples number[] joules a run, in each block between steps of the meter

---The time between two steps of the meter.
---@class lucl.EnergyBlock
---@field joules number
---@field runs number
---@field seconds number

---@param device lucl.Device
---@param what string
---@return lucl.EnergyMeter
local function open_meter(device, what)
  local source = sensors.source(device)
  local meter = source and source:meter()
  if meter then return meter end
  local needs = "NVIDIA's library libnvidia-ml.so.1, or a power or energy file under the GPU's hwmon in /sys"
  if drivers.runs_on_host(device) then needs = "permission to read /sys/class/powercap/intel-rapl:0/energy_uj" end
  return errors.raise("%s: %s has no energy or power sensor that lucl can read; it needs %s", what, device.name, needs)
end

---Raises unless the device's energy can be measured.
---@param device lucl.Device
---@param what string
function energy.check(device, what)
  local _ <close> = open_meter(device, what)
end

---@param blocks lucl.EnergyBlock[] gets one between each two steps
---@param steps {time: number, joules: number}[]
---@param marks {time: number, runs: integer}[] from before the first step to after the last
---@return lucl.EnergyBlock[]
local function add_blocks(blocks, steps, marks)
  local next_mark = 2
  local function runs_at(time)
    while marks[next_mark].time < time do
      next_mark = next_mark + 1
    end
    local before, after = marks[next_mark - 1], marks[next_mark]
    return before.runs + (after.runs - before.runs) * (time - before.time) / (after.time - before.time)
  end
  local runs_before = runs_at(steps[1].time)
  for i = 2, #steps do
    local runs = runs_at(steps[i].time)
    local from, to = steps[i - 1], steps[i]
    blocks[#blocks + 1] = { joules = to.joules - from.joules, runs = runs - runs_before, seconds = to.time - from.time }
    runs_before = runs
  end
  return blocks
end

---@param sampled lucl.Sampler
---@return boolean
local function needs_preparing(sampled)
  return sampled.job.cache == "cold" or sampled.job.reset and true or false
end

---Does what comes before each run, and waits for it.
---@param sampled lucl.Sampler
local function prepare(sampled)
  sampled:call_reset()
  if sampled.job.cache == "cold" then sampled.queue:run(table.unpack(sampled.untimed)):wait() end
end

---Enqueues runs one behind another, untimed.
---@param sampled lucl.Sampler
---@param runs integer
---@return lucl.Event[] events that have ended once the runs have
local function enqueue_runs(sampled, runs)
  local q = sampled.queue
  local queues = { [q] = true }
  local _ <close> = observer.start(sampled.job.run and function(_, queue)
    queues[queue] = true
  end)
  local function mark()
    local markers = {}
    for queue in pairs(queues) do
      if not run_job.is_released(queue) then
        table.insert(markers, queue:marker())
        queue:flush()
      end
    end
    return markers
  end
  for _ = 1, runs do
    prepare(sampled)
    sampled:enqueue_run()
    if q.out_of_order then q:barrier() end
    if needs_preparing(sampled) then core.public.wait(mark()) end
  end
  return mark()
end

---@param sampled lucl.Sampler
---@param runs integer
---@return lucl.Event[] none
local function prepare_only(sampled, runs)
  for _ = 1, runs do
    prepare(sampled)
  end
  return {}
end

---Keeps two bursts of runs in flight, so that the device does not wait for the host.
---@param sampled lucl.Sampler
---@param enqueue fun(sampled: lucl.Sampler, runs: integer): lucl.Event[]
---@param seconds number
---@param blocks lucl.EnergyBlock[] gets the new ones
---@return lucl.EnergyBlock[] blocks
local function meter_runs(sampled, enqueue, seconds, blocks)
  local meter <close> = open_meter(sampled.queue.device, "energy")
  local marks = { { time = core.now(), runs = 0 } }
  local steps = {}
  local earliest = marks[1].time + SETTLING
  local function look()
    sampled:poll_sensors()
    for time, joules in meter.next, meter do
      if time >= earliest then
        steps[#steps + 1] = { time = time, joules = joules }
        earliest = time + LEAST_BLOCK
      end
      if time > core.now() - 1e-3 then break end -- a counter in a file moves at every look
    end
  end
  local each = math.huge -- seconds a run
  local ahead = { runs = 1, events = enqueue(sampled, 1) }
  local function enough()
    return #steps > LEAST_BLOCKS and steps[#steps].time - steps[1].time >= math.max(seconds - LEAST_BLOCK / 2, 2 * each)
  end
  repeat
    local current = ahead
    local runs = math.max(math.ceil(BURST / each), 1)
    ahead = { runs = runs, events = enqueue(sampled, runs) }
    for _, event in ipairs(current.events) do
      while each > LONGEST_WAIT and event.status ~= "complete" and event.status ~= "failed" do
        look()
        core.nap(0.001)
      end
      event:wait()
    end
    look()
    local mark = { time = core.now(), runs = marks[#marks].runs + current.runs }
    marks[#marks + 1] = mark
    each = (mark.time - marks[1].time) / mark.runs
    if mark.time > earliest + STUCK + 2 * each then
      errors.raise("energy: the energy counter of %s has not moved for %d seconds", sampled.queue.device.name, STUCK)
    end
  until enough()
  for _, event in ipairs(ahead.events) do
    event:wait()
  end
  return add_blocks(blocks, steps, marks)
end

---@param blocks lucl.EnergyBlock[]
---@return lucl.Energy
local function summarise(blocks)
  local joules, runs, seconds = 0, 0, 0
  local samples = {}
  for i, block in ipairs(blocks) do
    joules = joules + block.joules
    runs = runs + block.runs
    seconds = seconds + block.seconds
    samples[i] = block.joules / block.runs
  end
  local mean = joules / runs
  local margin = statistics.margin_of_mean(samples)
  local ci = { math.max(mean - margin, 0), mean + margin }
  return { energy = mean, energy_ci = ci, power = joules / seconds, energy_samples = samples }
end

---Takes out the energy of what comes before each run.
---@param used lucl.Energy changed in place
---@param preparation lucl.Energy
---@param seconds number of a run
local function subtract(used, preparation, seconds)
  local margin = math.sqrt((used.energy_ci[2] - used.energy) ^ 2 + (preparation.energy_ci[2] - preparation.energy) ^ 2)
  for i, sample in ipairs(used.energy_samples) do
    used.energy_samples[i] = math.max(sample - preparation.energy, 0)
  end
  used.energy = math.max(used.energy - preparation.energy, 0)
  used.energy_ci = { math.max(used.energy - margin, 0), used.energy + margin }
  if seconds > 0 then used.power = used.energy / seconds end
end

---Measures the jobs that ask for it forwards and then backwards, so that a device that warms up affects all equally.
---@param samplers lucl.Sampler[] that have samples
---@param seconds? number for each
---@return table<lucl.Sampler, lucl.Energy>
function energy.measure_in_turn(samplers, seconds)
  local turns, blocks, found = {}, {}, {}
  for _, sampled in ipairs(samplers) do
    if sampled.job.energy then table.insert(turns, sampled) end
  end
  local rounds = math.min(#turns, 2)
  for i = rounds == 2 and #turns or 0, 1, -1 do
    table.insert(turns, turns[i])
  end
  seconds = seconds or SECONDS
  for _, sampled in ipairs(turns) do
    blocks[sampled] = meter_runs(sampled, enqueue_runs, seconds / rounds, blocks[sampled] or {})
  end
  for sampled, own in pairs(blocks) do
    found[sampled] = summarise(own)
    if needs_preparing(sampled) then
      local preparation = summarise(meter_runs(sampled, prepare_only, seconds, {}))
      subtract(found[sampled], preparation, statistics.median(sampled.samples))
    end
  end
  return found
end

---@param sampled lucl.Sampler that has samples, and asks for its energy
---@param seconds? number
---@return lucl.Energy
function energy.measure(sampled, seconds)
  return energy.measure_in_turn({ sampled }, seconds)[sampled]
end

return energy
