-- The search for one winner: one point of the axes, on one kind of device.
local copy = require "lucl.tables"
local definition = require "lucl.sweep.definition"
local fingerprint = require "lucl.sweep.fingerprint"
local results = require "lucl.results"
local search = require "lucl.search"

---@class lucl.sweep.Setting What all of a sweep's contests share
---@field definition lucl.sweep.Definition
---@field planner lucl.sweep.Planner
---@field ledger lucl.sweep.Ledger
---@field contents lucl.journal.Contents

---@class lucl.sweep.Contest
---@field setting lucl.sweep.Setting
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
local Contest = {}
Contest.__index = Contest

---@param setting lucl.sweep.Setting
---@param problem {axes: lucl.Point, space: lucl.Space}
---@param device integer
---@param kind string
---@return lucl.sweep.Contest
function Contest.new(setting, problem, device, kind)
  local sweep = setting.definition
  local given, shard = sweep.given, sweep.shard
  local self = setmetatable({ setting = setting, problem = problem, device = device, rows = {} }, Contest)
  self.search = search.new {
    space = problem.space,
    strategy = given.strategy,
    seed = given.seed,
    budget = given.budget,
    maximize = sweep.objective.goal == "maximize",
    shard = shard and { shard.index, shard.count },
  }
  self.total, self.salt = self.search.total, { kind }
  if given.baseline then
    self.baseline_point = copy(problem.axes, given.baseline)
    if problem.space:find(given.baseline) then
      self.owns_baseline = self.search.space:find(given.baseline) ~= nil
    elseif not shard or shard.index == 1 then
      self.owns_baseline, self.total = true, self.total + 1
    end
  end
  return self
end

---@param task lucl.sweep.Task
---@return string
function Contest:key(task)
  local setting = self.setting
  if setting.definition.verified == "baseline" and not self.salt[2] then
    self.salt[2] =
      fingerprint.value { setting.planner:task(self.baseline_point).digest, setting.definition.given.outputs }
  end
  return fingerprint.value { task.digest, self.salt }
end

---@param point lucl.Point
---@return boolean
function Contest:is_baseline(point)
  return self.baseline_point ~= nil and results.matches(point, self.baseline_point)
end

---Notes a scored row, and gives the value that the strategy should learn.
---@param row lucl.Row
---@return number?
function Contest:enter(row)
  table.insert(self.rows, row)
  if self:is_baseline(row.params) then self.baseline = row end
  if not results.eligible(row) then return nil end
  local sign = self.setting.definition.objective.goal == "maximize" and -1 or 1
  if not self.best or sign * row.score < sign * self.best.score then self.best = row end
  return row.score
end

---Takes over those of the journal's rows that would come out the same today.
---@param candidates lucl.Row[] The rows of this axis point and kind of device
function Contest:resume(candidates)
  local setting, space, keys, points = self.setting, self.search.space, {}, {}
  local given = setting.definition.given
  for _, row in ipairs(candidates) do
    local index = space:find(row.params)
    local place = index or self.owns_baseline and self:is_baseline(row.params) and "baseline"
    if place and not keys[place] then
      points[place] = index and copy(self.problem.axes, space:point(index)) or self.baseline_point
      keys[place] = self:key(setting.planner:task(points[place]))
    end
    local given_longer = row.limits and (given.timeout > row.limits[1] or given.build_timeout > row.limits[2])
    if place and keys[place] == row.key and not given_longer then
      row.params, row.device = points[place], self.device
      setting.ledger:reuse(row)
      local value = self:enter(row)
      if index then self.search:known(index, value) end
    end
  end
end

---The time in which a point would match the best so far, where the objective goes by time.
---@param point lucl.Point
---@return number?
function Contest:par(point)
  local sweep, best = self.setting.definition, self.best
  local objective = sweep.objective
  local amount = results.AMOUNT_OF[objective.name]
  if not best or self:is_baseline(point) then return nil end
  if objective.name == "median" and objective.goal == "minimize" then return best.median end
  if amount and objective.goal == "maximize" and best.score > 0 then
    return definition.at(point, definition.value, sweep.given, amount, point) / best.score
  end
end

return Contest
