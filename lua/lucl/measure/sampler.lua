-- Taking samples of one job. When to stop is for the caller to say.
local core = require "lucl.core"
local errors = require "lucl.errors"
local kernels = require "lucl.measure.helper_kernels"
local printf = require "lucl.measure.printf"
local run_job = require "lucl.measure.run_job"
local statistics = require "lucl.statistics"
local warnings = require "lucl.measure.warnings"

local sampler = {}

local BATCH_SECONDS = 0.001
local LARGEST_BATCH = 100
local LONGEST_BLOCKER = 0.02 -- seconds; a `run` that itself waits would outlast any blocker
local WARM_UP = { window = 0.002, least = 0.01, gain = 0.02 } -- seconds, seconds, and a fraction of the time
local POLL_SECONDS = 0.02 -- between two chances to read the sensors
local MOST_AT_ONCE = 4096 -- samples
local COLUMNS = { "samples", "walls", "enqueues", "starts", "stamps", "delays" }

---@class lucl.Sampler: lucl.SampleLog
---@field queue lucl.Queue
---@field job lucl.Job
---@field launch? table of a kernel job
---@field untimed? table the launch before each sample: it evicts the cache, or blocks the device ahead of a batch
---@field batch? integer runs in a sample, once batch mode has been fitted to the job
---@field kernels table<lucl.Kernel, true> those that the job was seen to launch
---@field launches integer kernels launched in a run
---@field first_time? number the first sample ever taken
---@field warm_time? number the median at the end of warming up
---@field warm_wall? number the same on the host
---@field restored? true the given data is restored before each run
---@field data_doubt? string why the samples may not hold for the given data
---@field sensor_log? lucl.SensorLog polled between samples
---@field clock_device lucl.Device whose clock `stamps` are on
local Sampler = {}
Sampler.__index = Sampler

---@param q lucl.Queue
---@param job lucl.Job
---@return lucl.Sampler
function sampler.new(q, job)
  if not q.profiling then errors.raise "timing needs a queue with profiling, and this one has profiling = false" end
  local self = setmetatable({ queue = q, job = job, kernels = {}, launches = 1, clock_device = q.device }, Sampler)
  if job.kernel then
    local args = job.args or {}
    self.launch = table.pack(job.kernel, job.range, table.unpack(args, 1, args.n or #args))
    self.kernels[job.kernel] = true
    local after = type(job.range) == "table" and job.range.after
    if after then q:barrier { after = after } end
  end
  if job.cache == "cold" then self.untimed = kernels.evictor(q) end
  self:clear()
  return self
end

function Sampler:clear()
  for _, column in ipairs(COLUMNS) do
    self[column] = {}
  end
end

function Sampler:poll_sensors()
  if self.sensor_log then self.sensor_log:poll() end
end

function Sampler:call_reset()
  local reset = self.job.reset
  if type(reset) == "function" then run_job.call_and_wait(self.queue, reset) end
end

---Enqueues one run, untimed.
function Sampler:enqueue_run()
  if self.job.run then return self.job.run(self.queue) end
  self.queue:submit(table.unpack(self.launch, 1, self.launch.n))
end

---@package
---@param count integer
---@param seconds number
function Sampler:append(count, seconds)
  local q = self.queue
  local wanted = #self.samples + count
  local deadline = core.now() + seconds
  q:finish()
  repeat
    self:call_reset()
    if self.launch then
      local most = self.job.reset and 1 or math.min(wanted - #self.samples, MOST_AT_ONCE)
      core.sample(q, self.launch, self.untimed, self, most, math.min(deadline - core.now(), POLL_SECONDS), self.batch)
    else
      run_job.sample(self)
    end
    self:poll_sensors()
  until #self.samples >= wanted or core.now() >= deadline
  self.first_time = self.first_time or self.samples[1]
end

---The time of a kernel job's launch when it directly follows one of its own.
---@param count integer
---@return number median
function Sampler:time_back_to_back(count)
  local log = {}
  core.sample(self.queue, self.launch, self.launch, log, count, math.huge, 1)
  return statistics.median(log.samples)
end

---Chooses a batch of about a millisecond, and a kernel that blocks the device for longer than the batch takes to
---enqueue. A reset cannot come between the runs of a batch, so a job that has one gets batches of one.
---@package
function Sampler:fit_batch()
  local size = self.job.batch or (self.job.reset and 1)
  if not size then
    self:append(5, BATCH_SECONDS)
    if #self.walls == 1 then self:append(1, 0) end -- a first launch may include a compilation
    size = math.min(math.ceil(BATCH_SECONDS / math.min(table.unpack(self.walls))), LARGEST_BATCH)
    self:clear()
  end
  self.batch = math.max(size, 1)
  self:append(3, BATCH_SECONDS)
  local enqueueing = statistics.median(self.enqueues)
  self.untimed = kernels.blocker(self.queue, math.min(2 * enqueueing + 1e-4, LONGEST_BLOCKER))
  self:clear()
end

---Appends `count` samples, or fewer but at least one once `seconds` have passed.
---@param count integer
---@param seconds? number
function Sampler:take(count, seconds)
  if self.job.mode == "batch" and not self.batch then self:fit_batch() end
  self:append(count, seconds or math.huge)
end

---Runs the job until it stops getting faster, and forgets those runs. The first is not counted in `seconds`: it may
---include a compilation, or the first touch of a buffer.
---@param seconds number
---@return number began when the first run ended
function Sampler:warm(seconds)
  if not self.samples[1] then self:take(1) end
  local began = core.now()
  local best = math.huge
  local steady_windows = 0
  -- By the device's time, since a compilation is not in it.
  local too_slow = self.samples[#self.samples] * (self.batch or 1) > 4 * seconds
  while not too_slow and core.now() - began < seconds and (steady_windows < 2 or core.now() - began < WARM_UP.least) do
    self:clear()
    self:take(3, began + seconds - core.now())
    if core.now() - self.starts[1] < WARM_UP.window then self:take(1000, WARM_UP.window) end
    local median = statistics.median(self.samples)
    steady_windows = median < best * (1 - WARM_UP.gain) and 0 or steady_windows + 1
    best = math.min(best, median)
    self.warm_time, self.warm_wall = median, statistics.median(self.walls)
  end
  self:clear()
  return began
end

---@param ask_printf? boolean also find out whether a kernel can print, which may take a build
---@return lucl.Readings
function Sampler:readings(ask_printf)
  local prints = false
  for kernel in pairs(ask_printf and self.kernels or {}) do
    prints = prints or not run_job.is_released(kernel) and printf.can_print(kernel) or false
  end
  local n = #self.samples
  local clocks ---@type lucl.Clocks?
  if n > 1 then
    -- A sample ends after it began on the host, and before the next one begins.
    local last_wall = self.walls[n] * (self.batch or 1) + (self.batch and 2 * LONGEST_BLOCKER or 0)
    clocks = {
      device = self.stamps[n] - self.stamps[1],
      least = self.starts[n] - self.starts[2],
      most = self.starts[n] + last_wall - self.starts[1],
    }
  end
  return {
    samples = self.samples,
    walls = self.walls,
    clocks = clocks,
    last_stamp = self.stamps[n],
    resolution = (self.queue.device.profiling_timer_resolution or 0) * 1e-9,
    one_kernel = self.launch ~= nil,
    runs_per_reset = self.job.reset and self.batch or nil,
    data_doubt = self.data_doubt,
    printf = prints,
  }
end

---@return string? message why the device's timer cannot be believed
function Sampler:timer_fault()
  return warnings.timer_fault(self:readings())
end

---What the samples so far can warn of, without the rest of a bench.
---@return lucl.Warning[]
function Sampler:warnings()
  return warnings.of_readings(self:readings(true))
end

---Takes one sample, after a run that is not counted.
function Sampler:take_primed()
  local n = #self.samples
  self:take(2)
  for _, column in ipairs(COLUMNS) do
    table.remove(self[column], n + 1)
  end
end

return sampler
