-- One device's workers and its line of waiting tasks. Tasks are measured in the order they came, while idle workers
-- build for those further back.
--
-- On a GPU one worker measures, and the others hand it binaries. On a CPU each worker measures what it built, in
-- turn: PoCL's binaries cost more than the build that they would save, and most of its work comes at the first launch.
local Loop = require "lucl.pool.loop"
local errors = require "lucl.errors"
local roster = require "lucl.sweep.devices"

local CACHE_LIMIT = 256 << 20 -- bytes of builds remembered for later points
local RECORD_SIZE = 1024 -- what remembering any build is taken to cost
local BUILDER_NICENESS = 10

---@class lucl.sweep.Built A build, under way or done
---@field key string
---@field done boolean?
---@field worker lucl.sweep.Worker? Who builds it, or holds the program
---@field binary string?
---@field failure lucl.sweep.Failure?
---@field seconds number? How long it took, until a row has claimed that
---@field size integer?

---@class lucl.sweep.Station
---@field device lucl.Device
---@field on_host boolean The device is the host's own cores
---@field line lucl.sweep.Task[]
---@field capacity integer How many builders may work at once
---@field private crew lucl.sweep.Crew
---@field private hands_over boolean
---@field private stages boolean
---@field private builders lucl.sweep.Worker[]
---@field private measurer lucl.sweep.Worker? Unless every builder measures
---@field private builds table<string, lucl.sweep.Built>
---@field private history lucl.sweep.Built[]
---@field private oldest integer The first of `history` that is still remembered
---@field private newest integer
---@field private remembered integer Bytes
---@field private retried table<string, true>
local Station = {}
Station.__index = Station

---@param device lucl.Device
---@return boolean
function Station.takes_binaries(device)
  return device.type ~= "cpu"
end

---@param crew lucl.sweep.Crew
---@param device lucl.Device
---@param capacity integer
---@return lucl.sweep.Station
function Station.new(crew, device, capacity)
  local self = { crew = crew, device = device, on_host = device.type == "cpu", oldest = 1, newest = 0, remembered = 0 }
  self.hands_over = crew.isolated and Station.takes_binaries(device)
  self.stages = crew.isolated and not self.hands_over and roster.can_stage(device)
  self.capacity = crew.isolated and capacity or 1
  self.line, self.builders, self.builds, self.history, self.retried = {}, {}, {}, {}, {}
  return setmetatable(self, Station)
end

---Gives a worker its device, once.
---@private
---@param worker lucl.sweep.Worker
---@return boolean opened False for a builder that the sweep can do without
function Station:open(worker)
  if worker.opened then return true end
  local device = self.device
  local request = { index = device.index, name = device.name, device = worker.in_place and device or nil }
  local _, failure = self.crew:call(worker, "open", request)
  if not failure then
    worker.opened = true
    if self.hands_over and worker ~= self.measurer then worker:yield_to_others(BUILDER_NICENESS) end
    return true
  end
  worker:kill()
  if failure.doubtful and not self.retried.open then
    self.retried.open = true
  elseif worker == self.measurer and self.capacity > 0 then
    -- A GPU may admit only so many contexts, and the measurer's must be among them.
    self.capacity = 0
    self:dismiss(true)
  elseif worker ~= self.measurer and self.capacity > (self.hands_over and 0 or 1) then
    self.capacity = self.capacity - 1
  elseif worker == self.measurer or not self.hands_over then
    errors.raise("cannot open %s in a worker: %s", device.name, failure.message)
  end
  return false
end

---Ends the builders that are at work, or all of them.
---@param all boolean?
function Station:dismiss(all)
  for _, worker in ipairs(self.builders) do
    if all or worker.busy or worker.staged then
      worker.dismissed = true
      worker:kill()
    end
  end
  Loop.wait(function()
    for _, worker in ipairs(self.builders) do
      if worker.dismissed and worker.busy then return false end
    end
    return true
  end)
end

---@private
---@return lucl.sweep.Worker
function Station:the_measurer()
  if not (self.measurer and self.measurer.alive) then self.measurer = self.crew:hire() end
  return self.measurer
end

---@private
---@param urgent boolean Whether the measurer is waiting for this
---@param needed table<lucl.sweep.Worker|false, true> Those that hold a program for an earlier task
---@return lucl.sweep.Worker?
function Station:free_worker(urgent, needed)
  for i = #self.builders, 1, -1 do
    if not (self.builders[i].alive or self.builders[i].busy) then table.remove(self.builders, i) end
  end
  local free, staged, working = nil, nil, 0
  for i, worker in ipairs(self.builders) do
    if worker.busy then
      working = working + 1
    elseif not needed[worker] then
      free, staged = free or not worker.staged and worker, worker.staged and i or staged
    end
  end
  if working >= self.capacity and not self.hands_over then return nil end
  if free then return free end
  if self.hands_over and urgent and not self:the_measurer().busy then return self.measurer end
  -- A worker that waits for its turn to measure leaves a core idle, which in a longer sweep pays for another worker.
  local doubled = self.stages and self.newest >= 2 * self.capacity
  if #self.builders >= (doubled and 2 or 1) * self.capacity then
    if not (staged and urgent) then return nil end
    table.remove(self.builders, staged):kill() -- it would wait for ever, behind the task that needs a worker now
  end
  table.insert(self.builders, self.crew:hire())
  return self.builders[#self.builders]
end

---@private
---@param build lucl.sweep.Build
---@return lucl.sweep.Built?
function Station:built(build)
  local built = self.builds[build.key]
  if built and not (built.done and built.worker and not built.worker.alive) then return built end
end

---Counts a finished build, and forgets the oldest while there are too many.
---@private
---@param built lucl.sweep.Built
function Station:remember(built)
  built.size = RECORD_SIZE + #(built.binary or built.failure and built.failure.message or "")
  self.newest, self.remembered = self.newest + 1, self.remembered + built.size
  self.history[self.newest] = built
  while self.remembered > CACHE_LIMIT and self.newest - self.oldest > #self.line do
    local old = self.history[self.oldest]
    self.history[self.oldest], self.oldest, self.remembered = nil, self.oldest + 1, self.remembered - old.size
    if self.builds[old.key] == old then self.builds[old.key] = nil end
  end
end

---@private
---@param worker lucl.sweep.Worker
---@param task lucl.sweep.Task
---@param built lucl.sweep.Built
function Station:make(worker, task, built)
  local build = task.job.build --[[@as lucl.sweep.Build]]
  if not self:open(worker) then return end
  local export = self.hands_over and worker ~= self.measurer
  local answer, failure = self.crew:call(worker, "build", { build = build, export = export })
  if worker.dismissed then return end
  if failure and failure.doubtful and not self.retried[build.key] then
    self.retried[build.key] = true
    return
  elseif failure and failure.status == "crash" then
    failure = { status = "build", message = "the compiler crashed: " .. failure.message }
  end
  if self.stages and not (failure or task.staged or task == self.line[1]) then
    -- Whatever goes wrong here will go wrong again in the trial, which reports it.
    task.staged = true
    worker.staged = not select(2, self.crew:call(worker, "stage", task.job)) and task or nil
  end
  built.done, built.failure = true, failure
  built.binary, built.seconds = answer and answer.binary, answer and answer.seconds
  if failure or export then built.worker = nil end
  self:remember(built)
end

---Starts as many of the builds that the line needs as there are free workers.
function Station:dispatch()
  local needed = {}
  for position, task in ipairs(self.line) do
    local build = task.job.build
    if build and not self:built(build) then
      local worker = self:free_worker(position == 1, needed)
      if not worker then return end
      local built = { key = build.key, worker = worker }
      self.builds[build.key], worker.busy = built, true
      self.crew.loop:start(function()
        self:make(worker, task, built)
        if not built.done then self.builds[build.key] = nil end
        worker.busy = false
        self:dispatch()
      end)
    end
    needed[build and self:built(build).worker or false] = true
  end
end

---Takes a worker that can launch. The caller sets `busy` back when it has done.
---@param task lucl.sweep.Task
---@param preferred lucl.sweep.Worker?
---@param fresh boolean? It must be new: whatever ended the last one may have struck the others too
---@return lucl.sweep.Worker
function Station:engage(task, preferred, fresh)
  while true do
    local worker
    Loop.wait(function()
      worker = self.hands_over and self:the_measurer()
        or preferred and preferred.alive and preferred
        or self:free_worker(true, {})
      return worker and not worker.busy
    end)
    if fresh and worker.opened or (worker.staged or task) ~= task then worker:kill() end
    worker.busy, worker.staged = true, nil
    if worker.alive and self:open(worker) then return worker end
    worker.busy = false
  end
end

---Waits for the build of the task at the head of the line.
---@param give_up (fun(): boolean)?
---@return lucl.sweep.Built?
function Station:await(give_up)
  local build, built = self.line[1].job.build, nil
  if not build then return { key = "", done = true } end
  self:dispatch()
  Loop.wait(function()
    if not self:built(build) then self:dispatch() end
    built = self:built(build)
    return built and built.done or give_up and give_up()
  end)
  return built and built.done and built or nil
end

---What is known of a job's build, without making it.
---@param job lucl.sweep.Job
---@return lucl.sweep.Built?
function Station:lookup(job)
  local built = job.build and self:built(job.build)
  return built and built.done and built or nil
end

return Station
