-- Searches one group after another on identical devices, each of which takes its points from the same search.
local Evaluator = require "lucl.sweep.evaluate"
local Loop = require "lucl.pool.loop"
local Reference = require "lucl.sweep.reference"
local core = require "lucl.core"
local disturbed = require "lucl.sweep.disturbed"
local errors = require "lucl.errors"
local results = require "lucl.results"
local tables = require "lucl.tables"

local DEPTH = 6 -- tasks in a device's queue, for each worker that builds
local HELD_LIMIT = 1 << 30 -- bytes of arrays, past which no task is planned ahead
-- A configuration becomes a crash once this many runs of the sweep have died while it ran. With workers, it is seldom
-- the cause.
local DEATHS = { isolated = 5, in_process = 2 }
local IN_ORDER = { grid = true, ["function"] = true } -- strategies whose points are measured in the order proposed
local FAILED_BASELINE = "the baseline %s failed, so nothing can be verified (%s): %s"
local FAILED_REFERENCE = "the reference failed%s, so nothing can be verified (%s): %s"
local NO_PARAMETERS = "\nIt is built with no parameters: give it defines, or a file of its own"

---@class lucl.sweep.Scheduler
---@field context lucl.sweep.Context
---@field pool lucl.pool.Pool
---@field queues lucl.pool.DeviceQueue[]
---@field evaluator lucl.sweep.Evaluator
---@field private group lucl.sweep.Group
---@field private deadline number
---@field is_last boolean No other group follows
---@field private exhausted boolean The search has no more to propose
---@field private baseline lucl.sweep.Task? The baseline, while it is queued
---@field reference lucl.sweep.Reference?
---@field private seeking boolean? A task is running that may become the reference
local Scheduler = {}
Scheduler.__index = Scheduler

---@param context lucl.sweep.Context
---@param pool lucl.pool.Pool
---@param queues lucl.pool.DeviceQueue[]
---@return lucl.sweep.Scheduler
function Scheduler.new(context, pool, queues)
  local evaluator = Evaluator.new(pool, context)
  return setmetatable({ context = context, pool = pool, queues = queues, evaluator = evaluator }, Scheduler)
end

---A task whose arrays are copied until `release`, so that later changes to them do not reach it.
---@param point lucl.Point
---@param task lucl.sweep.Task? Instead of the point's own
---@return lucl.sweep.Task
function Scheduler:plan(point, task)
  task = task or self.context.planner:task(point)
  task.job.offsets = self.pool.arrays:hold(task.arrays)
  task.arrays = nil
  return task
end

---@param task lucl.sweep.Task
function Scheduler:release(task)
  self.pool.arrays:release(task.job.offsets)
  if task.job.own_memory then task.job.own_memory:restore() end
end

---Runs the first task of a queue. Its outputs become the reference, if the group needs them.
---@private
---@param queue lucl.pool.DeviceQueue
---@param built lucl.pool.Built
---@return lucl.Row
---@return lucl.sweep.Trial?
---@return boolean? final The sweep cannot go on
function Scheduler:evaluate(queue, built)
  Loop.wait(function()
    return not self.seeking
  end)
  local task = queue.tasks[1] --[[@as lucl.sweep.Task]]
  local check = self.context.definition.check
  local seeks = not self.reference and (check == "agreement" or check == "baseline" or check == "reference")
  self.seeking = seeks
  if self.reference then self.reference:apply(task) end
  local request = { time_to_beat = self.group:time_to_beat(task.point), outputs = seeks }
  local row, trial, final = self.evaluator:evaluate(queue, task, built, request)
  if seeks and trial and row.status == "ok" then
    self.reference = Reference.new(self.context, self.pool.arrays, task, trial)
  end
  if seeks then self.seeking = false end
  return row, trial, final
end

---@private
---@return integer count Of the tasks in all queues
function Scheduler:waiting()
  local count = 0
  for _, queue in ipairs(self.queues) do
    count = count + #queue.tasks
  end
  return count
end

---@private
---@param queue lucl.pool.DeviceQueue
---@return boolean
function Scheduler:has_room(queue)
  if #queue.tasks == 0 then return true end
  return self.pool.isolated
    and #queue.tasks < DEPTH * math.max(queue.capacity, 1)
    and self.pool.arrays.in_use <= HELD_LIMIT
end

---Asks the search for one more point, if the shortest queue has room for it.
---@private
---@return boolean added
function Scheduler:extend()
  local group = self.group
  local queue = self.queues[1]
  for _, other in ipairs(self.queues) do
    if #other.tasks < #queue.tasks then queue = other end
  end
  local waiting = self:waiting()
  if self.exhausted or not self:has_room(queue) or waiting >= group.search.lookahead then return false end
  -- The search does not know of a baseline until that has its row, but the budget counts it.
  local planned = #group.rows + waiting
  self.exhausted = planned >= group.total
  if self.exhausted then return false end
  local index, reason = group.search:ask()
  self.exhausted = reason == "done"
  local upcoming = self.exhausted and 0 or group.total - planned - (index and 1 or 0)
  for _, each in ipairs(self.queues) do
    each.upcoming, each.is_last = upcoming / #self.queues, self.is_last
  end
  if not index then return false end
  local point = tables.copy(group.problem.axes, group.search.space:point(index))
  if group:is_baseline(point) then
    self.baseline.index = index
    return true
  end
  local task = self:plan(point)
  task.index = index
  queue:push(task)
  return true
end

---Raises if the baseline is the check, and has not given its outputs.
---@private
---@param row lucl.Row The latest, which is then the baseline's
function Scheduler:require_reference(row)
  if self.reference or self.context.definition.check ~= "baseline" then return end
  errors.raise(FAILED_BASELINE, results.label(row.params), row.status, row.message)
end

---Makes a row of the first task of a queue.
---@private
---@param queue lucl.pool.DeviceQueue
---@param built lucl.pool.Built
function Scheduler:run_first(queue, built)
  local group, context = self.group, self.context
  local given = context.definition.given
  local task = queue.tasks[1] --[[@as lucl.sweep.Task]]
  context.verification:check_build(task, built.findings)
  local key = group:key(task)
  local deaths = context.contents.unfinished[key] or 0
  local row, _, final
  if deaths >= DEATHS[given.isolate and "isolated" or "in_process"] then
    local message = ("%d earlier runs of the sweep died while this configuration was running"):format(deaths)
    row = { params = task.point, status = "crash", message = message }
  else
    if not built.failure then context.rows:start(key, task.point) end
    row, _, final = self:evaluate(queue, built)
  end
  group:add(row, task)
  if final then errors.raise("%s; without isolation the sweep cannot go on", row.message) end
  self:require_reference(row)
  context.verification:check_row(group, row)
  if task == self.baseline then self.baseline = nil end
  self:release(table.remove(queue.tasks, 1))
end

---Runs a queue's tasks, and plans more, until the search or the time is over. Every group gets at least one row.
---@private
---@param queue lucl.pool.DeviceQueue
function Scheduler:serve(queue)
  local function late()
    return core.now() > self.deadline and self.group.rows[1] ~= nil
  end
  local function ready() -- nothing runs before the baseline
    local first = queue.tasks[1]
    return first and (not self.baseline or self.baseline == first)
  end
  local function fill()
    repeat
      Loop.wait()
      self.pool:wait_for_host()
    until not self:extend()
  end
  local function advance()
    local built = queue:await(late, not (self.baseline or IN_ORDER[self.group.search.name]))
    if built then self:run_first(queue, built) end
  end
  while not late() do
    if not queue.tasks[1] then fill() end
    if self:waiting() == 0 then return end
    if ready() then
      self.pool.loop:together { advance, fill } -- later points are planned while a worker tries this one
    else
      Loop.wait(function()
        return ready() or late() or self:waiting() == 0
      end)
    end
  end
end

---Turns to the next group, or to none, and lets go of what the last one held.
---@param group lucl.sweep.Group?
function Scheduler:set_group(group)
  if self.reference then self.reference:release() end
  self.reference = nil
  self.group = group --[[@as lucl.sweep.Group]]
end

---Searches until the budget is spent.
---@param deadline number
---@param is_last boolean No other group follows
---@return boolean in_time
function Scheduler:search(deadline, is_last)
  self.is_last = is_last
  self.deadline = deadline
  self.exhausted = false
  local group = self.group
  local lacks_baseline = group.owns_baseline and not group.baseline
  local awaits_baseline = lacks_baseline and self.context.definition.check ~= "reference"
  if (lacks_baseline or #group.rows < group.total) and not awaits_baseline then self:ensure_reference() end
  if lacks_baseline then
    self.baseline = self:plan(group.baseline_point)
    table.insert(self.queues[1].tasks, self.baseline) -- not `push`: its build starts once the backlog is known
  end
  local bodies = {}
  for i, queue in ipairs(self.queues) do
    bodies[i] = function()
      self:serve(queue)
    end
  end
  self.pool.loop:together(bodies)
  local left = self:waiting()
  for _, queue in ipairs(self.queues) do
    while queue.tasks[1] do
      self:release(table.remove(queue.tasks, 1))
    end
  end
  self.baseline = nil
  for _, queue in ipairs(self.queues) do
    queue.upcoming, queue.is_last = 0, nil
    queue:stop_builders(is_last and not queue.on_host)
  end
  disturbed.measure_again(self, group)
  return left == 0 and (self.exhausted or #group.rows >= group.total)
end

---Runs rows again on the first device, with their builds side by side. Records nothing.
---@private
---@param rows lucl.Row[]
---@param timed boolean
---@param each fun(row: lucl.Row, outcome: lucl.Row, trial: lucl.sweep.Trial?)
function Scheduler:run_rows(rows, timed, each)
  local queue = self.queues[1]
  for i, row in ipairs(rows) do
    while rows[i + #queue.tasks] and self:has_room(queue) do
      local later = rows[i + #queue.tasks]
      local task = self:plan(later.params)
      task.untimed = not timed and later.status ~= "overrun" -- which may show only in repeated runs
      task.doubted = timed
      queue:push(task)
    end
    local built = assert(queue:await())
    self.context.verification:check_build(queue.tasks[1] --[[@as lucl.sweep.Task]], built.findings)
    if timed then self.pool:settle() end
    local outcome, trial = self:evaluate(queue, built)
    self:release(table.remove(queue.tasks, 1))
    each(row, outcome, trial)
  end
end

---Runs the sweep's `reference`. If that does not build, the source's other kernels may need the parameters.
---@private
---@param alone boolean? Leave those kernels out
function Scheduler:run_reference(alone)
  local queue, axes = self.queues[1], self.group.problem.axes
  local task = self:plan(axes, self.context.planner:reference(self.group.problem, alone))
  queue:push(task)
  local outcome = self:evaluate(queue, assert(queue:await()))
  self:release(table.remove(queue.tasks, 1))
  if self.reference then return end
  if outcome.status == "build" and not alone then return self:run_reference(true) end
  local message = outcome.message .. (outcome.status == "build" and NO_PARAMETERS or "")
  errors.raise(FAILED_REFERENCE, next(axes) and " at " .. results.label(axes) or "", outcome.status, message)
end

---Gets the outputs to compare with, where they are not at hand: from the sweep's `reference`, or by running the
---baseline again, or else the first row that worked.
function Scheduler:ensure_reference()
  local check, group = self.context.definition.check, self.group
  if check == "reference" and not self.reference then self:run_reference() end
  local rows = check == "agreement" and group.rows or {}
  if check == "baseline" then rows = { { params = group.baseline_point, status = "ok" } } end
  for _, row in ipairs(rows) do
    if not self.reference and row.status == "ok" then
      self:run_rows({ row }, false, function(_, outcome)
        self:require_reference(outcome)
      end)
    end
  end
end

---Runs some of the group's rows again, and checks them as the search did. Records nothing.
---@param rows lucl.Row[]
---@param timed boolean
---@param each fun(row: lucl.Row, outcome: lucl.Row, trial: lucl.sweep.Trial?) Called as each ends
function Scheduler:run_again(rows, timed, each)
  self:ensure_reference()
  self:run_rows(rows, timed, each)
end

return Scheduler
