-- One device's workers and waiting tasks. Tasks are measured in the order they came, while idle workers build for
-- those further back.
--
-- On a GPU one worker measures, and the others hand it binaries. On a CPU each worker measures what it built, in
-- turn: PoCL's binaries cost more than the build that they would save, and most of its work comes at the first launch.
local Builds = require "lucl.pool.builds"
local Loop = require "lucl.pool.loop"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local uv = require "luv"

local BUILDER_NICENESS = 10
local MOST_BUILDERS = 32
local MEMORY_PER_BUILDER = 2 << 30 -- a context on a GPU takes up to half a gigabyte, and most must be left to kernels

---@alias lucl.pool.Task {job: lucl.sweep.Job}

---@class lucl.pool.DeviceQueue
---@field device lucl.Device
---@field on_host boolean The device is the host's own cores
---@field tasks lucl.pool.Task[]
---@field capacity integer How many builders may work at once
---@field private pool lucl.pool.Pool
---@field private hands_over boolean
---@field private stages boolean
---@field private builders lucl.pool.Worker[]
---@field private measurer lucl.pool.Worker? Unless every builder measures
---@field private builds lucl.pool.Builds
---@field private tried table<any, true> What is done only once: a build's or an opening's retry, a task's staging
local DeviceQueue = {}
DeviceQueue.__index = DeviceQueue

---@param device lucl.Device
---@return boolean
function DeviceQueue.takes_binaries(device)
  return device.type ~= "cpu"
end

---@param device lucl.Device
---@param workers integer?
---@param sharers integer
---@return integer
local function builder_count(device, workers, sharers)
  local total = math.tointeger(workers or math.min(uv.available_parallelism(), MOST_BUILDERS))
  local count = total // sharers
  if not workers and device.type ~= "cpu" then count = math.min(count, device.global_mem_size // MEMORY_PER_BUILDER) end
  return math.max(count, 1)
end

---@param pool lucl.pool.Pool
---@param device lucl.Device
---@param workers integer? How many builders the user asked for, for all devices together
---@param sharers integer How many devices share the host's cores
---@return lucl.pool.DeviceQueue
function DeviceQueue.new(pool, device, workers, sharers)
  local hands_over = pool.isolated and DeviceQueue.takes_binaries(device)
  return setmetatable({
    pool = pool,
    device = device,
    on_host = device.type == "cpu",
    hands_over = hands_over,
    stages = pool.isolated and not hands_over and drivers.can_stage(device),
    capacity = pool.isolated and builder_count(device, workers, sharers) or 1,
    tasks = {},
    builders = {},
    builds = Builds.new(),
    tried = setmetatable({}, { __mode = "k" }),
  }, DeviceQueue)
end

---@param task lucl.pool.Task
function DeviceQueue:push(task)
  table.insert(self.tasks, task)
  self:dispatch()
end

---@param task lucl.pool.Task
function DeviceQueue:push_front(task)
  table.insert(self.tasks, 1, task)
end

---@return any task The first, if there is one
function DeviceQueue:pop()
  return table.remove(self.tasks, 1)
end

---True only the first time that it is asked of `what`.
---@private
---@param what any
---@return boolean
function DeviceQueue:first_time(what)
  local first = not self.tried[what]
  self.tried[what] = true
  return first
end

---Gives a worker its device, once.
---@private
---@param worker lucl.pool.Worker
---@return boolean opened False for a builder that the sweep can do without
function DeviceQueue:open(worker)
  if worker.opened then return true end
  local device, measures = self.device, worker == self.measurer
  local request = { index = device.index, name = device.name, device = worker.in_process and device or nil }
  local _, failure = self.pool:call(worker, "open", request)
  if not failure then
    worker:mark_opened()
    if self.hands_over and not measures then worker:lower_priority(BUILDER_NICENESS) end
    return true
  end
  worker:kill()
  if failure.doubtful and self:first_time "open" then return false end
  if measures and self.capacity > 0 then
    -- A GPU may admit only so many contexts, and the measurer's must be among them.
    self.capacity = 0
    self:stop_builders(true)
  elseif not measures and self.capacity > (self.hands_over and 0 or 1) then
    self.capacity = self.capacity - 1
  elseif measures or not self.hands_over then
    errors.raise("cannot open %s in a worker: %s", device.name, failure.message)
  end
  return false
end

---Ends the builders that are at work, or all of them.
---@param all boolean?
function DeviceQueue:stop_builders(all)
  for _, worker in ipairs(self.builders) do
    if all or worker.busy or worker.staged then worker:cancel() end
  end
  Loop.wait(function()
    for _, worker in ipairs(self.builders) do
      if worker.cancelled and worker.busy then return false end
    end
    return true
  end)
end

---@private
---@return lucl.pool.Worker
function DeviceQueue:live_measurer()
  if not (self.measurer and self.measurer.alive) then self.measurer = self.pool:spawn() end
  return self.measurer
end

---@private
---@param urgent boolean Whether the measurer is waiting for this
---@param needed table<lucl.pool.Worker, true> Those that hold a program for an earlier task
---@return lucl.pool.Worker?
function DeviceQueue:free_worker(urgent, needed)
  for i = #self.builders, 1, -1 do
    if not (self.builders[i].alive or self.builders[i].busy) then table.remove(self.builders, i) end
  end
  local free, staged
  local working = 0
  for i, worker in ipairs(self.builders) do
    if worker.busy then
      working = working + 1
    elseif worker.staged and not needed[worker] then
      staged = i
    elseif not needed[worker] then
      free = free or worker
    end
  end
  if working >= self.capacity and not self.hands_over then return nil end
  if free then return free end
  if self.hands_over and urgent and not self:live_measurer().busy then return self.measurer end
  -- A worker that waits for its turn to measure leaves a core idle, which in a longer sweep pays for another worker.
  local doubled = self.stages and self.builds.count >= 2 * self.capacity
  if #self.builders >= (doubled and 2 or 1) * self.capacity then
    if not (staged and urgent) then return nil end
    table.remove(self.builders, staged):kill() -- it would wait for ever, behind the task that needs a worker now
  end
  table.insert(self.builders, self.pool:spawn())
  return self.builders[#self.builders]
end

---@private
---@param worker lucl.pool.Worker
---@param task lucl.pool.Task
---@param built lucl.pool.Built
function DeviceQueue:build(worker, task, built)
  if not self:open(worker) then return end
  local request = { build = task.job.build, export = self.hands_over and worker ~= self.measurer }
  local answer, failure = self.pool:call(worker, "build", request)
  if failure and failure.transient and self.pool.isolated then worker:kill() end -- which also frees its memory
  if worker.cancelled or failure and failure.doubtful and self:first_time(built.key) then return end
  if failure and failure.status == "crash" then
    failure = { status = "build", message = "the compiler crashed: " .. failure.message, transient = failure.transient }
  end
  if self.stages and not failure and task ~= self.tasks[1] and self:first_time(task) then
    -- Whatever goes wrong here will go wrong again in the trial, which reports it.
    local _, refused = self.pool:call(worker, "stage", task.job)
    if not refused then worker:mark_staged(task) end
  end
  self.builds:finish(built, answer, failure, #self.tasks)
end

---Starts as many of the builds that the tasks need as there are free workers.
---@private
function DeviceQueue:dispatch()
  local needed = {}
  for position, task in ipairs(self.tasks) do
    local key = task.job.build and task.job.build.key
    local built = key and self.builds:find(key)
    if key and not built then
      local worker = self:free_worker(position == 1, needed)
      if not worker then return end
      built = self.builds:begin(key, worker)
      worker:reserve()
      self.pool.loop:start(function()
        self:build(worker, task, built)
        if not built.done then self.builds:forget(built) end
        worker:release()
        self:dispatch()
      end)
    end
    if built and built.worker then needed[built.worker] = true end
  end
end

---Reserves a worker that can launch, until its `release`.
---@param task lucl.pool.Task
---@param preferred lucl.pool.Worker?
---@param fresh boolean? It must be new: whatever ended the last one may have struck the others too
---@return lucl.pool.Worker
function DeviceQueue:acquire(task, preferred, fresh)
  local function candidate()
    if self.hands_over then return self:live_measurer() end
    if preferred and preferred.alive then return preferred end
    return self:free_worker(true, {})
  end
  while true do
    local worker
    Loop.wait(function()
      worker = candidate()
      return worker and not worker.busy
    end)
    if fresh and worker.opened or worker.staged and worker.staged ~= task then worker:kill() end
    worker:reserve()
    if worker.alive and self:open(worker) then return worker end
    worker:release()
  end
end

---Waits for the first task's build.
---@param give_up (fun(): boolean)?
---@return lucl.pool.Built?
function DeviceQueue:await(give_up)
  local job = self.tasks[1].job
  if not job.build then return { key = "", done = true } end
  self:dispatch()
  Loop.wait(function()
    if not self.builds:find(job.build.key) then self:dispatch() end
    return self:lookup(job) or give_up and give_up()
  end)
  return self:lookup(job)
end

---A job's finished build, if there is one.
---@param job lucl.sweep.Job
---@return lucl.pool.Built?
function DeviceQueue:lookup(job)
  local built = job.build and self.builds:find(job.build.key)
  if built and built.done then return built end
end

---Call when a row is made. Gives how long its build took, for the first row that asks. A build that the machine
---failed is made again for the next task that needs it.
---@param built lucl.pool.Built
---@return number?
function DeviceQueue:claim_build(built)
  local seconds = built.seconds
  built.seconds = nil
  if built.failure and built.failure.transient then self.builds:forget(built) end
  return seconds
end

return DeviceQueue
