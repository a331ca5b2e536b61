--- A user's `function(space, evaluate, random)` as a strategy. It runs in a coroutine that `evaluate` suspends until
--- the values are known, and that is dropped when the budget is spent.

local errors = require "lucl.errors"

local MAX_IDLE = 1000000 -- requests in a row for nothing new, after which the function is taken to be stuck

---@alias lucl.Evaluate fun(request: integer|lucl.Point|(integer|lucl.Point)[]): number|number[]
---@alias lucl.StrategyFunction fun(space: lucl.Space, evaluate: lucl.Evaluate, random: lucl.Random)

---@param space lucl.Space
---@param request any
---@return integer|false index false for a point that is ruled out
local function resolve(space, request)
  if type(request) == "table" then
    for _, name in ipairs(space.names) do
      if request[name] == nil then errors.raise("evaluate: the point has no value for %s", name) end
    end
    return space:find(request) or false
  end
  local index = math.type(request) and math.tointeger(request)
  if not index or index < 1 or index > #space then
    errors.raise("evaluate takes a point or an index from 1 to %d, not %s", #space, tostring(request))
  end
  return index --[[@as integer]]
end

---@param context lucl.SearchContext
---@param body lucl.StrategyFunction
---@return lucl.Strategy
return function(context, body)
  local space, thread = context.space, coroutine.create(body)
  local costs = {}
  local wanted = {} -- the points of the latest request
  local handed, answered = 0, 0 -- how many of those are proposed, and how many known
  local idle = 0

  ---@type lucl.Evaluate
  local function evaluate(request)
    if coroutine.running() ~= thread then
      errors.raise "evaluate works only in the strategy function itself, not in another coroutine or after its end"
    end
    local many = type(request) == "table" and (request[1] ~= nil or next(request) == nil and #space.names > 0)
    local indices = {}
    local list = many and request or { request }
    for position = 1, many and #list or 1 do
      indices[position] = resolve(space, list[position])
    end
    wanted = indices
    handed, answered = 0, 0
    coroutine.yield(thread)
    local answers = {}
    for position, index in ipairs(indices) do
      answers[position] = costs[index] or math.huge
    end
    return many and answers or answers[1]
  end

  --- Runs the function up to its next request, and says whether it made one.
  ---@return boolean
  local function resume()
    idle = idle + 1
    if idle > MAX_IDLE or coroutine.status(thread) == "dead" then return false end
    local ok, signal = coroutine.resume(thread, space, evaluate, context.random)
    if not ok then
      if errors.is_interrupt(signal) then error(signal, 0) end
      errors.raise("the strategy function failed: %s", tostring(signal))
    end
    if coroutine.status(thread) == "dead" then return false end
    if signal ~= thread then errors.raise "the strategy function must not yield" end
    return true
  end

  return {
    propose = function()
      repeat
        while handed < #wanted do
          handed = handed + 1
          local index = wanted[handed]
          if index and not context.taken[index] then
            idle = 0
            return index
          end
        end
        while answered < #wanted do
          local index = wanted[answered + 1]
          if index and not costs[index] then return nil, "wait" end
          answered = answered + 1
        end
      until not resume()
      return nil, "done"
    end,
    observe = function(index, cost)
      costs[index] = cost
    end,
  }
end
