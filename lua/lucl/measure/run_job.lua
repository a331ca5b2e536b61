-- Jobs that are a function, `run`: timing the commands that it enqueues, and seeing what it launches.
local core = require "lucl.core"
local errors = require "lucl.errors"
local observer = require "lucl.measure.observer"

local run_job = {}

---@param object any
---@return boolean
function run_job.is_released(object)
  return select(2, core.class_of(object)) == true
end

---Calls `action(q)`, and waits for what it enqueued on any queue.
---@param q lucl.Queue
---@param action fun(q: lucl.Queue)
function run_job.call_and_wait(q, action)
  local queues = { [q] = {} }
  local _ <close> = observer.start(function(event, queue)
    queues[queue] = queues[queue] or {}
    table.insert(queues[queue], event)
  end)
  action(q)
  for queue, events in pairs(queues) do
    if not run_job.is_released(queue) then queue:finish() end
    for _, event in ipairs(events) do
      if not run_job.is_released(event) then event:wait() end
    end
  end
end

local RestoresHook = {}
function RestoresHook:__close()
  core.before_launch(self.previous)
end

---Calls `run(q)`, and before each of its launches `on_launch`, whose own commands no observer sees.
---@param q lucl.Queue
---@param run fun(q: lucl.Queue)
---@param on_launch fun(queue: any, kernel: any, range: any, ...: any) gets the launch's arguments unchecked
---@return boolean transfers whether it also enqueued a command that may write memory, such as a copy
---@return boolean keeps_mapped whether it mapped memory after its last unmap
function run_job.watch(q, run, on_launch)
  local transfers, keeps_mapped = false, false
  local outer = observer.current()
  local _ <close> = observer.start(function(event, ...)
    local kind = event.kind
    transfers = transfers or observer.does_work(kind) and kind ~= "kernel" and kind ~= "read"
    keeps_mapped = kind == "map" or keeps_mapped and kind ~= "unmap"
    if outer then outer(event, ...) end
  end)
  local hook <close> = setmetatable({}, RestoresHook)
  hook.previous = core.before_launch(function(...)
    local _ <close> = observer.start()
    on_launch(...)
  end)
  run(q)
  return transfers, keeps_mapped
end

---Calls the job's `run` and waits for its commands.
---@param sampled lucl.Sampler
---@param runs integer
---@return table<lucl.Device, lucl.Event[]> events, number enqueued when the last was enqueued
local function call(sampled, runs)
  local events = {}
  local queues = {}
  local launches = 0
  local function on_command(event, queue, _, kernel)
    if not observer.does_work(event.kind) then return end
    local device = queue.device
    events[device] = events[device] or {}
    table.insert(events[device], event)
    if event.kind == "kernel" then launches = launches + 1 end
    if kernel then sampled.kernels[kernel] = true end
    queues[queue] = true
  end
  local _ <close> = observer.start(on_command)
  for _ = 1, runs do
    sampled.job.run(sampled.queue)
  end
  local enqueued = core.now()
  if not next(events) then errors.raise "the job's `run` enqueued nothing, so there is nothing to time" end
  for queue in pairs(queues) do
    if not run_job.is_released(queue) then queue:finish() end
  end
  sampled.launches = launches // runs
  return events, enqueued
end

---@param events lucl.Event[] of one device
---@param with_gaps boolean whether to count the time between them
---@return number seconds zero or less where a timestamp is at fault
---@return integer ended
local function device_time(events, with_gaps)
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
  if with_gaps then return (last - first) * 1e-9, last end
  return observer.busy_time(spans), last
end

---Appends one sample, as core.sample does for a kernel job.
---@param sampled lucl.Sampler
function run_job.sample(sampled)
  local q, untimed = sampled.queue, sampled.untimed
  local runs = sampled.batch or 1
  local blocker ---@type lucl.Event?
  if untimed and not sampled.batch then q:run(table.unpack(untimed)):wait() end
  local began = core.now()
  if untimed and sampled.batch then
    blocker = q:run(table.unpack(untimed))
    if q.out_of_order then q:barrier() end
    q:flush()
  end
  local events, enqueued = call(sampled, runs)
  local wall = core.now() - began
  if blocker then wall = wall - device_time({ blocker }, true) end

  local longest = -math.huge
  local stamp = 0
  -- Each device has its own clock, so all timestamps are taken from one of them.
  if not events[sampled.clock_device] then sampled.clock_device = assert(next(events)) end
  local first = (blocker or events[sampled.clock_device][1]):profile()
  for device, list in pairs(events) do
    local seconds, ended = device_time(list, sampled.batch ~= nil)
    longest = math.max(longest, seconds)
    if device == sampled.clock_device then stamp = ended end
  end
  local i = #sampled.samples + 1
  sampled.samples[i] = longest / runs
  sampled.walls[i] = wall / runs
  sampled.enqueues[i] = enqueued - began
  sampled.starts[i] = began
  sampled.stamps[i] = stamp * 1e-9
  sampled.delays[i] = (first.started - first.submitted) * 1e-9
end

return run_job
