--- Bayesian optimisation: after two random points, always the one with the highest expected improvement under
--- a Gaussian process. Pending points count as turning out as predicted, so proposals that come before any result
--- spread over the space.
---
--- The process models each result's rank, not its value. So one very slow point cannot flatten the rest, the small
--- steps among the best points stay visible, and any objective will do, whatever its scale and sign.
---
--- Time and memory are bounded in two ways. The process holds a fixed number of observed points, the rows of its
--- covariance matrix. When they are full it starts again from the best results and a spread of the others. And in a
--- large space it weighs only a pool of candidates: a random sample, and the neighbours of every promising point.

local core = require "lucl.core"
local features_of = require "lucl.search.features"

--- The choices that bench/search/left_out.lua varies.
---@class lucl.ModelTuning
local TUNING = {
  random_start = 2, -- points
  weight = 0.4, -- of the distance in all parameters together
  detail = 0.1, -- the share of the variance that only close points have in common
  noise = 0.02,
  optimism = 4, -- the higher, the more it explores
  cooling = 0.7, -- the share of the optimism that is gone at the budget's end, when exploring can no longer pay
  exponent = 2, -- of a rank: the higher, the more the best results stand out
  powers = true, -- whether values are alike by their factors of two
  prior = 0.1, -- how much better a power of two is expected to be, where the best result has 1
  whole = 20000, -- a space up to this size is its own pool
}

local MAX_ROWS, KEPT_BEST, KEPT_OTHERS, KEPT_PENDING = 256, 64, 64, 32
local SAMPLE, POOL = 4096, 16384
local CLIMBS = 3 -- steps from a promising candidate to a more promising neighbour, for each proposal
local SEEDS = 8 -- best points whose neighbours start a pool

---@class lucl.ModelSearch
---@field context lucl.SearchContext
---@field tuning lucl.ModelTuning
---@field whole boolean every point is in the pool
---@field model lucl.Model?
---@field history integer[] every point known or proposed, in order
---@field costs table<integer, number>
---@field rows integer[] the point of each row
---@field pool integer[] the point of each candidate
---@field pooled table<integer, boolean>
---@field stale boolean the model lacks a point that it should have
local Search = {}
Search.__index = Search

--- Adds to the pool those of the points that are new to it, while there is room.
---@param indices integer[]
---@param even_taken? boolean
function Search:include(indices, even_taken)
  local space, taken, pool, codes = self.context.space, self.context.taken, self.pool, {}
  local room = self.whole and #space or POOL
  for _, index in ipairs(indices) do
    if #pool < room and not self.pooled[index] and (even_taken or not taken[index]) then
      pool[#pool + 1] = index
      codes[#codes + 1] = space.code(index)
      self.pooled[index] = true
    end
  end
  self.model:include(codes)
end

--- The points to go on with: the best first, then others of every rank, which mark the poor regions, and those still
--- pending last.
---@return integer[]
function Search:retained()
  local history, costs, finished, pending = self.history, self.costs, {}, {}
  for _, index in ipairs(history) do
    table.insert(costs[index] and finished or pending, index)
  end
  table.sort(finished, function(a, b)
    if costs[a] ~= costs[b] then return costs[a] < costs[b] end
    return a < b
  end)
  local kept = table.move(finished, 1, math.min(#finished, KEPT_BEST), 1, {})
  local rest = #finished - #kept
  local others = math.min(rest, KEPT_OTHERS)
  for step = 1, others do
    kept[#kept + 1] = finished[KEPT_BEST + step * rest // others]
  end
  return table.move(pending, math.max(#pending - KEPT_PENDING + 1, 1), #pending, #kept + 1, kept)
end

function Search:restart()
  local space, random = self.context.space, self.context.random
  if not self.model then
    local features, varying = features_of(space, self.tuning)
    self.model = core.new_model {
      features = features,
      weight = self.tuning.weight / varying,
      detail = self.tuning.detail,
      noise = self.tuning.noise,
      max_rows = math.min(MAX_ROWS, self.context.total),
      max_candidates = self.whole and #space or POOL,
    }
  end
  self.model:clear()
  self.rows = self:retained()
  self.pool, self.pooled = {}, {}
  self.stale = false
  self:include(self.rows, true)
  for candidate in ipairs(self.rows) do
    self.model:add_row(candidate)
  end
  local sample = {}
  for position = 1, self.whole and #space or SAMPLE do
    sample[position] = self.whole and position or random(#space)
  end
  self:include(sample)
  if self.whole then return end
  for row = 1, math.min(SEEDS, #self.rows) do
    self:include(space:neighbors(self.rows[row]))
  end
end

--- What the process is fitted to: for each row, the share of results that do not beat it, raised to `exponent`.
--- A failure has 0, and a pending point false. The mean is then taken away.
---@return (number|false)[]
function Search:targets()
  local costs, sorted, better = self.costs, {}, {}
  for _, index in ipairs(self.rows) do
    sorted[#sorted + 1] = costs[index]
  end
  table.sort(sorted)
  for position = #sorted, 1, -1 do
    better[sorted[position]] = position - 1
  end
  better[math.huge] = #sorted
  local targets, sum = {}, 0
  for row, index in ipairs(self.rows) do
    targets[row] = costs[index] and (1 - better[costs[index]] / #sorted) ^ self.tuning.exponent or false
    sum = sum + (targets[row] or 0)
  end
  for row, target in ipairs(targets) do
    targets[row] = target and target - sum / #sorted
  end
  return targets
end

---@return integer? candidate
function Search:pick()
  local space, spent = self.context.space, math.min(#self.history / self.context.total, 1)
  self.model:fit(self:targets(), self.tuning.optimism * (1 - self.tuning.cooling * spent ^ 2))
  local candidate, promise = self.model:pick(1)
  if not candidate or self.whole then return candidate end
  for _ = 1, CLIMBS do
    local first = #self.pool + 1
    self:include(space:neighbors(self.pool[candidate]))
    local rival, rival_promise = self.model:pick(first)
    if not rival or rival_promise <= promise then break end
    candidate, promise = rival, rival_promise
  end
  return candidate
end

---@return integer
function Search:propose()
  local candidate
  if #self.history >= self.tuning.random_start then
    if self.stale or #self.rows == MAX_ROWS or not self.whole and #self.pool == POOL then self:restart() end
    candidate = self:pick()
  end
  local index = candidate and self.pool[candidate] or self.context.draw()
  if candidate then
    self.model:add_row(candidate)
    self.rows[#self.rows + 1] = index
  else
    self.stale = true
  end
  self.history[#self.history + 1] = index
  return index
end

---@param context lucl.SearchContext
---@param tuning? table what differs from TUNING
---@return lucl.Strategy
return function(context, tuning)
  local self = setmetatable({ context = context, history = {}, costs = {}, stale = true }, Search)
  self.tuning = setmetatable(tuning or {}, { __index = TUNING })
  self.whole = #context.space <= self.tuning.whole
  local proposed = {}
  return {
    adaptive = true,
    propose = function()
      local index = self:propose()
      proposed[index] = true
      return index
    end,
    observe = function(index, cost)
      self.costs[index] = cost
      if not proposed[index] then
        self.history[#self.history + 1] = index
        self.stale = true
      end
    end,
  }
end
