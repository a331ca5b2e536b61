-- Taking samples of one job, and of several in turn. When to stop is for the caller to say.
local core = require "lucl.core"
local errors = require "lucl.errors"
local kernels = require "lucl.measure.helper_kernels"
local observer = require "lucl.measure.observer"
local printf = require "lucl.measure.printf"
local random = require "lucl.random"
local statistics = require "lucl.statistics"
local warnings = require "lucl.measure.warnings"

local sampler = {}

local BATCH_SECONDS = 0.001
local LARGEST_BATCH = 100
local LONGEST_BLOCKER = 0.02 -- a `run` that itself waits would outlast any blocker
local WINDOW_SECONDS = 0.002
local LEAST_WARM_UP = 0.01
local SETTLED = 0.02
local REPORT_SECONDS = 0.02
local MOST_AT_ONCE = 4096 -- samples
local COLUMNS = { "samples", "walls", "feeds", "starts", "stamps", "delays" }
local MOST_PROBES = 100000
local OVERHEAD_SAMPLES = 500
local OVERHEAD_SECONDS = 0.015
local LONGEST_PRIMED = 0.02 -- what another job left in the cache hardly matters to a longer run

---@class lucl.Sampler: lucl.SampleLog
---@field queue lucl.Queue
---@field job lucl.Job
---@field launch? table of a kernel job
---@field lead? table the untimed launch before each sample
---@field batch? integer runs in a sample, once batch mode has been fitted to the job
---@field kernels table<lucl.Kernel, true> those that the job was seen to launch
---@field usual? number the median at the end of warming up
---@field usual_wall? number
---@field sensor_log? lucl.SensorLog
---@field launches integer kernels launched in a run
---@field stamped lucl.Device whose clock `stamps` are on
local Sampler = {}
Sampler.__index = Sampler

---@param q lucl.Queue
---@param job lucl.Job
---@return lucl.Sampler
function sampler.new(q, job)
  if not q.profiling then errors.raise "timing needs a queue with profiling, and this one has profiling = false" end
  local self = setmetatable({ queue = q, job = job, kernels = {}, launches = 1, stamped = q.device }, Sampler)
  if job.kernel then
    local args = job.args or {}
    self.launch = table.pack(job.kernel, job.range, table.unpack(args, 1, args.n or #args))
    self.kernels[job.kernel] = true
    local after = type(job.range) == "table" and job.range.after
    if after then q:barrier { after = after } end
  end
  if job.cache == "cold" then self.lead = kernels.evictor(q) end
  self:clear()
  return self
end

function Sampler:clear()
  for _, column in ipairs(COLUMNS) do
    self[column] = {}
  end
end

---@param log lucl.SensorLog? to be polled between samples
function Sampler:report_to(log)
  self.sensor_log = log
end

function Sampler:report()
  if self.sensor_log then self.sensor_log:poll() end
end

---@param object any
---@return boolean
local function is_released(object)
  return select(2, core.class_of(object)) == true
end

---Calls the job's `reset`, and waits for what it enqueued on any queue.
function Sampler:call_reset()
  local queues = { [self.queue] = {} }
  local _ <close> = observer.start(function(event, queue)
    queues[queue] = queues[queue] or {}
    table.insert(queues[queue], event)
  end)
  self.job.reset(self.queue)
  for queue, events in pairs(queues) do
    if not is_released(queue) then queue:finish() end
    for _, event in ipairs(events) do
      if not is_released(event) then event:wait() end
    end
  end
end

---Calls the job's `run` and waits for its commands.
---@param runs integer
---@return table<lucl.Device, lucl.Event[]> events, number fed when the last was enqueued
function Sampler:call_run(runs)
  local events = {}
  local queues = {}
  local launches = 0
  local function on_command(event, queue, _, kernel)
    if not observer.does_work(event.kind) then return end
    local device = queue.device
    events[device] = events[device] or {}
    table.insert(events[device], event)
    if event.kind == "kernel" then launches = launches + 1 end
    if kernel then self.kernels[kernel] = true end
    queues[queue] = true
  end
  local _ <close> = observer.start(on_command)
  for _ = 1, runs do
    self.job.run(self.queue)
  end
  local fed = core.now()
  if not next(events) then errors.raise "the job's `run` enqueued nothing, so there is nothing to time" end
  for queue in pairs(queues) do
    if not is_released(queue) then queue:finish() end
  end
  self.launches = launches // runs
  return events, fed
end

---@param events lucl.Event[] of one device
---@param whole boolean whether to count the gaps between them
---@return number seconds zero or less where a stamp is at fault
---@return integer ended
local function device_time(events, whole)
  local spans = {}
  local first = math.maxinteger
  local last = math.mininteger
  for i, event in ipairs(events) do
    local span = event:profile()
    if span.ended < span.started then return (span.ended - span.started) * 1e-9, span.ended end
    spans[i] = span
    first = math.min(first, span.started)
    last = math.max(last, span.ended)
  end
  if whole then return (last - first) * 1e-9, last end
  return observer.busy_time(spans), last
end

---One sample of a `run` job: what core.sample does for a kernel job.
function Sampler:take_run()
  local q = self.queue
  local runs = self.batch or 1
  local blocker ---@type lucl.Event?
  if self.lead and not self.batch then q:run(table.unpack(self.lead)):wait() end
  local began = core.now()
  if self.lead and self.batch then
    blocker = q:run(table.unpack(self.lead))
    if q.out_of_order then q:barrier() end
    q:flush()
  end
  local events, fed = self:call_run(runs)
  local wall = core.now() - began
  if blocker then wall = wall - device_time({ blocker }, true) end

  local longest = -math.huge
  local stamp = 0
  -- Each device has its own clock, so the stamps are of one.
  if not events[self.stamped] then self.stamped = assert(next(events)) end
  local first = (blocker or events[self.stamped][1]):profile()
  for device, list in pairs(events) do
    local seconds, ended = device_time(list, self.batch ~= nil)
    longest = math.max(longest, seconds)
    if device == self.stamped then stamp = ended end
  end
  local i = #self.samples + 1
  self.samples[i] = longest / runs
  self.walls[i] = wall / runs
  self.feeds[i] = fed - began
  self.starts[i] = began
  self.stamps[i] = stamp * 1e-9
  self.delays[i] = (first.started - first.submitted) * 1e-9
end

---@param count integer
---@param seconds number
function Sampler:append(count, seconds)
  local q = self.queue
  local wanted = #self.samples + count
  local deadline = core.now() + seconds
  q:finish()
  repeat
    if self.job.reset then self:call_reset() end
    if self.launch then
      local most = self.job.reset and 1 or math.min(wanted - #self.samples, MOST_AT_ONCE)
      core.sample(q, self.launch, self.lead, self, most, math.min(deadline - core.now(), REPORT_SECONDS), self.batch)
    else
      self:take_run()
    end
    self:report()
  until #self.samples >= wanted or core.now() >= deadline
end

---@return boolean
function Sampler:needs_preparing()
  return self.job.reset ~= nil or self.job.cache == "cold"
end

---Does what comes before each run, and waits for it.
function Sampler:prepare()
  if self.job.reset then self:call_reset() end
  if self.job.cache == "cold" then self.queue:run(table.unpack(self.lead)):wait() end
end

---Enqueues runs one behind another, untimed.
---@param runs integer
---@return lucl.Event[] events that have ended once the runs have
function Sampler:enqueue(runs)
  local q = self.queue
  local queues = { [q] = true }
  local _ <close> = observer.start(self.job.run and function(_, queue)
    queues[queue] = true
  end)
  local function mark()
    local markers = {}
    for queue in pairs(queues) do
      if not is_released(queue) then
        table.insert(markers, queue:marker())
        queue:flush()
      end
    end
    return markers
  end
  for _ = 1, runs do
    self:prepare()
    if self.launch then
      q:submit(table.unpack(self.launch, 1, self.launch.n))
    else
      self.job.run(q)
    end
    if q.out_of_order then q:barrier() end
    if self:needs_preparing() then core.public.wait(mark()) end
  end
  return mark()
end

---The time of a kernel job's launch when it directly follows one of its own.
---@param count integer
---@return number median
function Sampler:time_back_to_back(count)
  local log = {}
  core.sample(self.queue, self.launch, self.launch, log, count, math.huge, 1)
  return statistics.median(log.samples)
end

---Samples an empty kernel on the same queue, to see when the device is free.
---@param seconds number
---@return lucl.Sampler
function Sampler:probe(seconds)
  local empty = sampler.new(self.queue, kernels.empty(self.queue))
  empty:take(MOST_PROBES, seconds)
  return empty
end

---Chooses a batch that is long beside its two ends, and a blocker that outlasts its enqueueing. A reset cannot come
---between the runs of a batch, so a job that has one gets batches of one.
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
  local feeding = statistics.median(self.feeds)
  self.lead = kernels.blocker(self.queue, math.min(2 * feeding + 1e-4, LONGEST_BLOCKER))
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
  self:take(1)
  local began = core.now()
  local best = math.huge
  local calm = 0
  -- By the device's time, since a compilation is not in it.
  local too_slow = self.samples[#self.samples] * (self.batch or 1) > 4 * seconds
  while not too_slow and core.now() - began < seconds and (calm < 2 or core.now() - began < LEAST_WARM_UP) do
    self:clear()
    self:take(3, began + seconds - core.now())
    if core.now() - self.starts[1] < WINDOW_SECONDS then self:take(1000, WINDOW_SECONDS) end
    local median = statistics.median(self.samples)
    calm = calm + 1
    if median < best * (1 - SETTLED) then calm = 0 end
    best = math.min(best, median)
    self.usual, self.usual_wall = median, statistics.median(self.walls)
  end
  self:clear()
  return began
end

---A sampler of this job's shape, whose kernels do next to nothing.
---@param variant? integer of the brief kernel
---@return lucl.Sampler
function Sampler:emptied(variant)
  local empty = kernels.brief(self.queue, variant)
  local launches = self.launches
  local job = empty
  if not self.launch then
    job = {
      run = function(q)
        for _ = 1, launches do
          q:submit(empty.kernel, empty.range, table.unpack(empty.args))
        end
      end,
    }
  end
  local emptied = sampler.new(self.queue, job)
  emptied.lead = self.lead
  emptied.batch = self.batch
  return emptied
end

---Batches read so steadily that it shows where the brief kernel stores and when it ends, so each is of another variant.
---@return number device the mean of the middle half
---@return number host
function Sampler:time_emptied_batches()
  local samples, walls = {}, {}
  local deadline = core.now() + OVERHEAD_SECONDS
  repeat
    local empty = self:emptied(#samples)
    empty:take(1)
    table.insert(samples, empty.samples[1])
    table.insert(walls, empty.walls[1])
  until #samples >= kernels.BRIEF_LENGTHS and core.now() >= deadline
  table.sort(samples)
  local quarter = #samples // 4
  return statistics.summary(table.move(samples, 1 + quarter, #samples - quarter, 1, {})).mean, statistics.median(walls)
end

---What the job reads as beyond its kernels' own work.
---@param empty? lucl.Sampler from `emptied`, where it was sampled in turn with the job
---@return number device, number host
function Sampler:measure_overhead(empty)
  if self.launches == 0 then return 0, 0 end
  local device, host
  if self.batch then
    device, host = self:time_emptied_batches()
  else
    empty = empty or self:emptied()
    if #empty.samples == 0 then
      empty:take(1)
      empty:clear()
      empty:take(3)
      empty:take(OVERHEAD_SAMPLES, OVERHEAD_SECONDS)
    end
    device, host = statistics.median(empty.samples), statistics.median(empty.walls)
  end
  return math.max(device - self.launches * kernels.brief_work(self.queue), 0), host
end

---@type table<lucl.Queue, table<string, number>>
local overheads = setmetatable({}, { __mode = "k" })

---The overhead, measured once for all jobs of this shape on the queue.
---@return number seconds
function Sampler:overhead()
  -- Batches within a factor of two share their ends' cost nearly alike.
  local batch = self.batch and math.ceil(math.log(self.batch, 2))
  local shape = ("%s %s %s %s"):format(self.job.cache, batch, self.launches, self.launch ~= nil)
  overheads[self.queue] = overheads[self.queue] or {}
  local known = overheads[self.queue]
  known[shape] = known[shape] or self:measure_overhead()
  return known[shape]
end

---@return boolean
function Sampler:can_print()
  for kernel in pairs(self.kernels) do
    if not is_released(kernel) and printf.can_print(kernel) then return true end
  end
  return false
end

---@return lucl.Readings
function Sampler:readings()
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
    printf = self:can_print(),
    runs_a_reset = self.job.reset and self.batch,
  }
end

---@return string? message why the device's timer cannot be believed
function Sampler:timer_fault()
  return warnings.timer_fault(self:readings())
end

---What the samples so far can warn of, without the rest of a bench.
---@return lucl.Warning[]
function Sampler:warnings()
  return warnings.of_readings(self:readings())
end

---Takes one sample, after another job has run.
function Sampler:take_turn()
  local n = #self.samples
  local primed = self.job.cache ~= "cold" and self.job.mode ~= "batch" and (self.walls[n] or 0) < LONGEST_PRIMED
  if not primed then return self:take(1) end
  self:take(2)
  for _, column in ipairs(COLUMNS) do
    table.remove(self[column], n + 1)
  end
end

-- Orders come from a generator of their own, so that a script's math.random is left alone.
local draw = random.new(math.floor(core.now() * 1e9))

---Gives every sampler one more sample in each round, in random order.
---@param samplers lucl.Sampler[]
---@param rounds integer
---@param seconds? number after which no further round starts
function sampler.interleave(samplers, rounds, seconds)
  local order = table.move(samplers, 1, #samplers, 1, {})
  local deadline = core.now() + (seconds or math.huge)
  for _ = 1, rounds do
    for i = #order, 1, -1 do
      local j = draw(i)
      order[i], order[j] = order[j], order[i]
      order[i]:take_turn()
    end
    if core.now() >= deadline then break end
  end
end

return sampler
