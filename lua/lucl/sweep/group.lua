-- The search for one winner: one point of the axes, on one kind of device.
local definition = require "lucl.sweep.definition"
local key = require "lucl.sweep.key"
local objectives = require "lucl.results.objective"
local results = require "lucl.results"
local search = require "lucl.search"
local tables = require "lucl.tables"

---@class lucl.sweep.Context What all of a sweep's groups share
---@field definition lucl.sweep.Definition
---@field planner lucl.sweep.Planner
---@field rows lucl.sweep.Rows
---@field contents lucl.journal.Contents
---@field verification lucl.sweep.Verification
---@field resume lucl.sweep.Resume
---@field merging boolean? The rows were just joined from shards, and only finals are held

---@class lucl.sweep.Group
---@field context lucl.sweep.Context
---@field problem {axes: lucl.Point, space: lucl.Space}
---@field search lucl.Search
---@field device integer An index into the results' devices
---@field kind lucl.sweep.Kind
---@field rows lucl.Row[]
---@field best lucl.Row?
---@field baseline lucl.Row?
---@field baseline_point lucl.Point?
---@field owns_baseline boolean? Its row belongs in this shard
---@field size integer How many rows it would have without a budget
---@field total integer How many the budget's count allows
---@field unknown_answer string? Why the headers of the reference cannot be known
---@field private answer_digest string? Of the task whose outputs are the check: the reference's or the baseline's
local Group = {}
Group.__index = Group

---@param context lucl.sweep.Context
---@param problem {axes: lucl.Point, space: lucl.Space}
---@param device integer
---@param kind lucl.sweep.Kind
---@return lucl.sweep.Group
function Group.new(context, problem, device, kind)
  local sweep = context.definition
  local given, shard = sweep.given, sweep.shard
  local self = setmetatable({ context = context, problem = problem, device = device, kind = kind, rows = {} }, Group)
  self.search = search.new {
    space = problem.space,
    strategy = given.strategy,
    seed = given.seed,
    budget = given.budget,
    maximize = objectives.maximizes(sweep.objective),
    shard = shard and { shard.index, shard.count },
  }
  self.size = #self.search.space
  self.total = self.search.total
  if given.baseline then
    self.baseline_point = tables.copy(problem.axes, given.baseline)
    if problem.space:find(given.baseline) then
      self.owns_baseline = self.search.space:find(given.baseline) ~= nil
    elseif not shard or shard.index == 1 then
      self.owns_baseline = true
      self.size = self.size + 1
      if ((given.budget or {}).count or math.huge) > #problem.space then self.total = self.total + 1 end
    end
  end
  return self
end

---@param task lucl.sweep.Task
---@return string
function Group:key(task)
  local sweep = self.context.definition
  if sweep.check == "baseline" and not self.answer_digest then
    self.answer_digest = self.context.planner:task(self.baseline_point).digest
  elseif sweep.check == "reference" and not self.answer_digest then
    local answer = self.context.planner:reference(self.problem)
    self.answer_digest, self.unknown_answer = answer.digest, answer.job.build.unknown
  end
  local reference = { self.answer_digest, sweep.given.outputs }
  return key.of_row(task.digest, self.kind, next(reference) and reference)
end

---@param point lucl.Point
---@return boolean
function Group:is_baseline(point)
  return self.baseline_point ~= nil and results.matches(point, self.baseline_point)
end

---Takes in a scored row, and tells the search.
---@private
---@param row lucl.Row
---@param asked integer? The index that the search proposed it under
function Group:insert(row, asked)
  table.insert(self.rows, row)
  if self:is_baseline(row.params) then self.baseline = row end
  local value = objectives.eligible(row) and row.score or nil
  if value then self.best = objectives.best({ self.best or row, row }, self.context.definition.objective) end
  if asked then return self.search:tell(asked, value) end
  local index = self.search.space:find(row.params)
  if index then self.search:known(index, value) end
end

---Records a new row.
---@param row lucl.Row
---@param task lucl.sweep.Task
function Group:add(row, task)
  row.key = self:key(task)
  row.device = self.device
  self.context.rows:add(row, task.compiled)
  self:insert(row, task.index)
end

---Takes over a row from the journal, unless that would lose one of its metrics.
---@param row lucl.Row
---@param task lucl.sweep.Task
---@param outcome lucl.Row? Of the check that it has just passed
function Group:reuse(row, task, outcome)
  row.device = self.device
  if self.context.rows:reuse(row, task.compiled, outcome) then self:insert(row) end
end

---The time that a point needs in order to equal the best score so far. None where the score does not follow the time.
---@param point lucl.Point
---@return number?
function Group:time_to_beat(point)
  local sweep = self.context.definition
  local best = self.best
  local objective = sweep.objective
  local amount = objectives.AMOUNT_OF[objective.name]
  if not best or self:is_baseline(point) then return nil end
  if objectives.is_least_time(objective) then return best.median end
  if sweep.by_wall and not objectives.maximizes(objective) then return best.wall end
  if amount and objectives.maximizes(objective) and best.score > 0 then
    if sweep.given[amount] == "auto" then return nil end -- not known before the point is counted
    return definition.at(point, definition.value, sweep.given, amount, point) / best.score
  end
end

return Group
