-- The search for one winner: one point of the axes, on one kind of device.
local definition = require "lucl.sweep.definition"
local objectives = require "lucl.results.objective"
local results = require "lucl.results"
local search = require "lucl.search"
local serialize = require "lucl.serialize"
local tables = require "lucl.tables"

---@class lucl.sweep.Context What all of a sweep's groups share
---@field definition lucl.sweep.Definition
---@field planner lucl.sweep.Planner
---@field rows lucl.sweep.Rows
---@field contents lucl.journal.Contents
---@field verification lucl.sweep.Verification
---@field merging boolean? The rows were just joined from shards, and only finals are held

---@class lucl.sweep.Group
---@field context lucl.sweep.Context
---@field problem {axes: lucl.Point, space: lucl.Space}
---@field search lucl.Search
---@field device integer An index into the results' devices
---@field rows lucl.Row[]
---@field best lucl.Row?
---@field baseline lucl.Row?
---@field baseline_point lucl.Point?
---@field owns_baseline boolean? Its row belongs in this shard
---@field size integer How many rows it would have without a budget
---@field total integer How many the budget's count allows
---@field private first_digest string? Of the baseline's task
---@field private salt table What else its rows' keys depend on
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
  local self = setmetatable({ context = context, problem = problem, device = device, rows = {} }, Group)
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
  self.salt = { kind.name, options = kind.added_options }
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

---@private
---@return string
function Group:baseline_digest()
  self.first_digest = self.first_digest or self.context.planner:task(self.baseline_point).digest
  return self.first_digest
end

---Whether the baseline gets the same inputs each time that it is planned.
---@return boolean
function Group:baseline_is_repeatable()
  return self:baseline_digest() == self.context.planner:task(self.baseline_point).digest
end

---@param task lucl.sweep.Task
---@return string
function Group:key(task)
  local sweep = self.context.definition
  if sweep.verified == "baseline" and not self.salt[2] then
    self.salt[2] = serialize.digest { self:baseline_digest(), sweep.given.outputs }
  end
  return serialize.digest { task.digest, self.salt }
end

---@param point lucl.Point
---@return boolean
function Group:is_baseline(point)
  return self.baseline_point ~= nil and results.matches(point, self.baseline_point)
end

---Takes in a scored row, and gives the value that the strategy should learn.
---@private
---@param row lucl.Row
---@return number?
function Group:insert(row)
  table.insert(self.rows, row)
  if self:is_baseline(row.params) then self.baseline = row end
  if not objectives.eligible(row) then return nil end
  self.best = objectives.best({ self.best or row, row }, self.context.definition.objective)
  return row.score
end

---Records a new row, and tells the search.
---@param row lucl.Row
---@param task lucl.sweep.Task
function Group:add(row, task)
  row.key = self:key(task)
  row.defines = task.compiled.defines
  row.options = task.compiled.options
  row.device = self.device
  self.context.rows:add(row)
  local value = self:insert(row)
  if task.index then return self.search:tell(task.index, value) end
  local index = self.search.space:find(row.params)
  if index then self.search:known(index, value) end
end

---Takes over those of the journal's rows that would come out the same today.
---@param candidates lucl.Row[] The rows of this axis point and kind of device
function Group:resume(candidates)
  local context = self.context
  local given = context.definition.given
  local space = self.search.space
  local planned = {}
  for _, row in ipairs(candidates) do
    local index = space:find(row.params)
    local place = index or self.owns_baseline and self:is_baseline(row.params) and "baseline"
    if place and not planned[place] then
      local point = index and tables.copy(self.problem.axes, space:point(index)) or self.baseline_point
      local task = context.planner:task(point --[[@as lucl.Point]])
      planned[place] = { point = task.point, compiled = task.compiled }
      -- Where the headers cannot be known, an equal key does not show that the program is the same.
      if context.merging or not (task.job.build or {}).unknown then planned[place].key = self:key(task) end
    end
    local given_longer = row.limits and (given.timeout > row.limits[1] or given.build_timeout > row.limits[2])
    if place and planned[place].key == row.key and not given_longer then
      row.params = planned[place].point
      row.device = self.device
      context.rows:reuse(row, planned[place].compiled)
      local value = self:insert(row)
      if index then self.search:known(index, value) end
    end
  end
end

---The time in which a point would match the best so far, where the objective goes by time.
---@param point lucl.Point
---@return number?
function Group:time_to_beat(point)
  local sweep = self.context.definition
  local best = self.best
  local objective = sweep.objective
  local amount = objectives.AMOUNT_OF[objective.name]
  if not best or self:is_baseline(point) then return nil end
  if objectives.is_least_time(objective) then return best.median end
  if amount and objectives.maximizes(objective) and best.score > 0 then
    return definition.at(point, definition.value, sweep.given, amount, point) / best.score
  end
end

return Group
