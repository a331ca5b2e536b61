-- One device's workers and waiting tasks. The first task is measured while idle workers build for those further back.
--
-- On a GPU one worker measures, and the others hand it binaries. On a CPU each worker measures what it built, in
-- turn: PoCL's binaries cost more than the build that they would save, and most of its work comes at the first launch.
local Builds = require "lucl.pool.builds"
local Loop = require "lucl.pool.loop"
local builder_count = require "lucl.pool.builder_count"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"

local BUILDER_NICENESS = 10
local MOST_OPENING = 4 -- builders: more at once only delay each other, and the measurer
local ENOUGH_BUILT = 4 -- tasks that wait only for the measurer, which shows that the builders keep up

---@alias lucl.pool.Task {job: lucl.sweep.Job}

---@class lucl.pool.DeviceQueue
---@field device lucl.Device
---@field on_host boolean The device is the host's own cores
---@field tasks lucl.pool.Task[]
---@field capacity integer How many builders may work at once
---@field private upcoming number How many more tasks the search is expected to bring
---@field private is_last boolean? No other search follows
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
    capacity = pool.isolated and builder_count.most(device, workers, sharers) or 1,
    tasks = {},
    upcoming = 0,
    builders = {},
    builds = Builds.new(),
    tried = setmetatable({}, { __mode = "k" }),
  }, DeviceQueue)
end

---Says what is yet to be pushed, which decides how many builders are worth having.
---@param upcoming number
---@param is_last boolean?
function DeviceQueue:expect(upcoming, is_last)
  self.upcoming = upcoming
  self.is_last = is_last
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

---Has a worker do something beside whatever else goes on.
---@private
---@param worker lucl.pool.Worker
---@param action fun()
function DeviceQueue:occupy(worker, action)
  worker:reserve()
  self.pool.loop:start(function()
    action()
    worker:release()
    self:dispatch()
  end)
end

---@private
function DeviceQueue:forget_dead_builders()
  for i = #self.builders, 1, -1 do
    if not (self.builders[i].alive or self.builders[i].busy) then table.remove(self.builders, i) end
  end
end

---A worker to build and then measure, where each does both.
---@private
---@param urgent boolean Whether the device is waiting for this
---@param needed table<lucl.pool.Worker, true> Those that hold a program for an earlier task
---@return lucl.pool.Worker?
function DeviceQueue:free_worker(urgent, needed)
  self:forget_dead_builders()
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
  if working >= self.capacity then return nil end
  if free then return free end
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
  if failure and failure.transient and self.pool.isolated then
    worker:kill() -- which also frees its memory
    self.pool:dismiss_spares()
  end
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

---@private
---@param worker lucl.pool.Worker
---@param task lucl.pool.Task
---@return lucl.pool.Built
function DeviceQueue:start_build(worker, task)
  local built = self.builds:begin(task.job.build.key, worker)
  self:occupy(worker, function()
    self:build(worker, task, built)
    if not built.done then self.builds:forget(built) end
  end)
  return built
end

---@private
function DeviceQueue:dispatch_to_measurers()
  local needed = {}
  for position, task in ipairs(self.tasks) do
    local built = task.job.build and self.builds:find(task.job.build.key)
    if task.job.build and not built then
      local worker = self:free_worker(position == 1, needed)
      if not worker then return end
      built = self:start_build(worker, task)
    end
    if built and built.worker then needed[built.worker] = true end
  end
end

---@private
---@return lucl.pool.Task[] unbuilt One for each build that has not begun
---@return integer ready How many tasks need no more building
function DeviceQueue:backlog()
  local unbuilt, seen = {}, {}
  local ready = 0
  for _, task in ipairs(self.tasks) do
    local key = task.job.build and task.job.build.key
    local built = key and self.builds:find(key)
    if not key or built and built.done then
      ready = ready + 1
    elseif not built and not seen[key] then
      seen[key] = true
      table.insert(unbuilt, task)
    end
  end
  return unbuilt, ready
end

---The measurer takes in the first task's arrays while that is being built.
---@private
function DeviceQueue:warm_up()
  local measurer, job = self:live_measurer(), self.tasks[1].job
  self:occupy(measurer, function()
    if self:open(measurer) then self.pool:call(measurer, "warm_up", job) end -- the trial reports any failure
  end)
end

---Builders are added a few at a time, while the measurer lacks work and another one pays. Work that is too little for a
---second builder is shared by the measurer.
---@private
function DeviceQueue:dispatch_to_builders()
  self:forget_dead_builders()
  local unbuilt, ready = self:backlog()
  if unbuilt[1] and not self.measurer then self:warm_up() end
  local opening = 0
  for _, builder in ipairs(self.builders) do
    if not builder.opened then
      opening = opening + 1
    elseif unbuilt[1] and not builder.busy then
      self:start_build(builder, table.remove(unbuilt, 1))
    elseif not builder.busy and self.is_last and self.upcoming == 0 then
      builder:kill() -- a context takes a while to end, which the last rows and the finals hide
    end
  end
  local function another_pays()
    return builder_count.another_pays(#self.builders, #unbuilt + self.upcoming, self.builds:usual_seconds())
  end
  if not unbuilt[1] then return end
  if unbuilt[1] == self.tasks[1] then ready = 0 end -- they may all have to wait for it
  if ready >= ENOUGH_BUILT then return end
  while #self.builders < self.capacity and opening < MOST_OPENING and opening < #unbuilt and another_pays() do
    local builder = self.pool:spawn()
    table.insert(self.builders, builder)
    opening = opening + 1
    self:occupy(builder, function()
      self:open(builder)
    end)
  end
  local shares = self.capacity == 0 or self.capacity > 1 and #self.builders == 1 and not another_pays()
  if shares and ready == 0 and not self:live_measurer().busy then self:start_build(self.measurer, unbuilt[1]) end
end

---Starts as many of the builds that the tasks need as there are free workers.
---@private
function DeviceQueue:dispatch()
  if self.hands_over then return self:dispatch_to_builders() end
  self:dispatch_to_measurers()
end

---Reserves a worker that can launch, until its `release`.
---@param task lucl.pool.Task
---@param preferred lucl.pool.Worker?
---@param fresh boolean? It must be new: whatever ended the last one may have struck the others too
---@return lucl.pool.Worker
function DeviceQueue:acquire(task, preferred, fresh)
  self.pool:dismiss_spares()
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

---Moves the first task that has been built to the front, where one worker measures them all.
---@private
function DeviceQueue:overtake()
  for position, task in ipairs(self.hands_over and self.tasks or {}) do
    if self:lookup(task.job) then return table.insert(self.tasks, 1, table.remove(self.tasks, position)) end
  end
end

---Waits for the first task's build.
---@param give_up (fun(): boolean)?
---@param any_order boolean? Whether a task that is built sooner may become the first
---@return lucl.pool.Built?
function DeviceQueue:await(give_up, any_order)
  if not self.tasks[1].job.build then return { key = "", done = true } end
  self:dispatch()
  Loop.wait(function()
    if any_order then self:overtake() end
    local job = self.tasks[1].job
    if not self.builds:find(job.build.key) then self:dispatch() end
    return self:lookup(job) or give_up and give_up()
  end)
  return self:lookup(self.tasks[1].job)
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
