--- Drives a strategy over a space: the budget, the seed, and the promise that no point comes twice.

local errors = require "lucl.errors"
local generator = require "lucl.random"
local options = require "lucl.options"
local tables = require "lucl.tables"

--- What a strategy sees.
---@class lucl.SearchContext
---@field space lucl.Space
---@field random lucl.Random
---@field total integer how many points will be tried at most
---@field taken table<integer, boolean> the points proposed or known so far
---@field draw fun(): integer a random point that is not taken

--- `propose` is called only while some point is not taken, and may be called again before any result is in. A cost is
--- lower for a better point, and infinite for a failure. `observe` also gets known points that were never proposed.
---@class lucl.Strategy
---@field propose fun(): integer?, ("wait"|"done")?
---@field observe? fun(index: integer, cost: number)
---@field adaptive? boolean learns from results, and so does worse the more are pending

---@class lucl.Budget
---@field count? integer
---@field seconds? number

---@class lucl.SearchSettings
---@field strategy? "auto"|"grid"|"random"|"model"|"genetic"|"anneal"|lucl.StrategyFunction
---@field seed? integer
---@field budget? lucl.Budget

---@class lucl.SearchDescription: lucl.SearchSettings
---@field space lucl.Space
---@field maximize? boolean
---@field shard? integer[] which, and of how many
---@field tuning? table for experiments with the model

---@class lucl.Search
---@field space lucl.Space
---@field name string
---@field total integer
---@field lookahead integer how many points may be pending at little loss
---@field package strategy lucl.Strategy
---@field package sign integer
---@field package taken table<integer, boolean>
---@field package spent integer
local Search = {}
Search.__index = Search

local search = {}

search.strategies = { "auto", "grid", "random", "model", "genetic", "anneal" }

---@param value any
---@return integer?
local function whole(value)
  return math.type(value) and math.tointeger(value)
end

local RULES = { seed = "whole", budget = "table" }
local BUDGET_RULES = {
  count = options.number("a whole number from 1", function(n)
    return n == math.huge or (whole(n) or 0) >= 1
  end),
  seconds = "limit",
}

--- Raises unless the strategy, the seed and the budget are usable.
---@param settings lucl.SearchSettings
function search.check(settings)
  local strategy, names = settings.strategy, search.strategies
  if strategy ~= nil and type(strategy) ~= "function" and not tables.set(names)[strategy] then
    local message = "unknown strategy '%s'%s: there are %s, or give a function"
    errors.raise(message, strategy, options.suggest(tostring(strategy), names), table.concat(names, ", "))
  end
  options.check({ seed = settings.seed, budget = settings.budget }, RULES, "search", "%s")
  options.check(settings.budget, BUDGET_RULES, "budget", "budget.%s")
end

--- The space to search, and how many of its points. Shards share a count that is below the whole space's size.
---@param description lucl.SearchDescription
---@return lucl.Space
---@return integer
local function scope(description)
  local space, shard = description.space, description.shard
  local count = math.min(whole((description.budget or {}).count) or #space, #space)
  if not shard then return space, count end
  local part = space:shard(shard[1], shard[2])
  if count == #space then return part, #part end
  return part, math.min((count + shard[2] - shard[1]) // shard[2], #part)
end

---@param description lucl.SearchDescription
---@return lucl.Search
function search.new(description)
  search.check(description)
  local space, total = scope(description)
  local seed, taken = whole(description.seed) or 1, {}
  local shuffled = generator.shuffled(generator.new(~seed), #space)
  ---@type lucl.SearchContext
  local context = {
    space = space,
    random = generator.new(seed),
    total = total,
    taken = taken,
    draw = function()
      local index
      repeat
        index = assert(shuffled(), "every point is taken")
      until not taken[index]
      return index
    end,
  }

  local given = description.strategy or "auto"
  local name, strategy
  if type(given) == "function" then
    name = "function"
    strategy = require "lucl.search.custom"(context, given)
  else
    local limited = total < #space or ((description.budget or {}).seconds or math.huge) < math.huge
    name = given
    if name == "auto" then name = limited and "model" or "grid" end
    strategy = require("lucl.search." .. name)(context, description.tuning)
  end
  return setmetatable({
    space = space,
    name = name,
    total = total,
    lookahead = strategy.adaptive and math.max(4, math.min(total // 6, 16)) or 1 << 30,
    strategy = strategy,
    sign = description.maximize and -1 or 1,
    taken = taken,
    spent = 0,
  }, Search)
end

--- The next point to try.
---@return integer? index
---@return ("wait"|"done")? reason "wait" until a pending point is told, or "done" for good
function Search:ask()
  if self.spent >= self.total then return nil, "done" end
  local index, reason = self.strategy.propose()
  if not index then return nil, reason end
  assert(not self.taken[index], "a point was proposed twice")
  self.taken[index], self.spent = true, self.spent + 1
  return index
end

--- Gives the result of a point that was asked for.
---@param index integer
---@param value? number nil for a failure
function Search:tell(index, value)
  local usable = value and value - value == 0
  if self.strategy.observe then self.strategy.observe(index, usable and self.sign * value or math.huge) end
end

--- Gives a result from before this search. It counts against the budget, and the point is not proposed.
---@param index integer
---@param value? number nil for a failure
function Search:known(index, value)
  if self.taken[index] then return end
  self.taken[index], self.spent = true, self.spent + 1
  self:tell(index, value)
end

return search
