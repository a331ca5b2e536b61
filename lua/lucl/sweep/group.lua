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
---@field total integer How many rows it would have in the end
---@field private salt string[] What else its rows' keys depend on
local Group = {}
Group.__index = Group

---@param context lucl.sweep.Context
---@param problem {axes: lucl.Point, space: lucl.Space}
---@param device integer
---@param kind string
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
  self.total = self.search.total
  self.salt = { kind }
  if given.baseline then
    self.baseline_point = tables.copy(problem.axes, given.baseline)
    if problem.space:find(given.baseline) then
      self.owns_baseline = self.search.space:find(given.baseline) ~= nil
    elseif not shard or shard.index == 1 then
      self.owns_baseline = true
      self.total = self.total + 1
    end
  end
  return self
end

---@param task lucl.sweep.Task
---@return string
function Group:key(task)
  local context = self.context
  if context.definition.verified == "baseline" and not self.salt[2] then
    self.salt[2] =
      serialize.digest { context.planner:task(self.baseline_point).digest, context.definition.given.outputs }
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
---@param key string
---@param index integer? As the search proposed it
function Group:add(row, key, index)
  row.key = key
  row.device = self.device
  self.context.rows:add(row)
  local value = self:insert(row)
  if index then return self.search:tell(index, value) end
  index = self.search.space:find(row.params)
  if index then self.search:known(index, value) end
end

---Takes over those of the journal's rows that would come out the same today.
---@param candidates lucl.Row[] The rows of this axis point and kind of device
function Group:resume(candidates)
  local context = self.context
  local space = self.search.space
  local keys, points = {}, {}
  local given = context.definition.given
  for _, row in ipairs(candidates) do
    local index = space:find(row.params)
    local place = index or self.owns_baseline and self:is_baseline(row.params) and "baseline"
    if place and not keys[place] then
      points[place] = index and tables.copy(self.problem.axes, space:point(index)) or self.baseline_point
      keys[place] = self:key(context.planner:task(points[place]))
    end
    local given_longer = row.limits and (given.timeout > row.limits[1] or given.build_timeout > row.limits[2])
    if place and keys[place] == row.key and not given_longer then
      row.params = points[place]
      row.device = self.device
      context.rows:reuse(row)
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
