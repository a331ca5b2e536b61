--- Simulated annealing: a walk from neighbour to neighbour that ever more rarely accepts a worse one. How much worse is
--- counted in ranks among the latest results, so the temperature needs no unit.

local RANDOM_START = 8 -- points, of which the best starts the walk
local CYCLE = 200 -- points, after which the walk is heated again
local HOT, COLD = 0.1, 0.005 -- temperatures: falling behind this share of the latest results is accepted one time in e
local MEMORY = 64 -- latest results

---@param context lucl.SearchContext
---@return lucl.Strategy
return function(context)
  local space, random = context.space, context.random
  local cycle = math.min(CYCLE, context.total)
  local latest, results, stepped = {}, 0, {}
  local current, current_cost = nil, math.huge

  ---@param cost number
  ---@return boolean
  local function accepts_worse(cost)
    local passed = 0
    for _, other in ipairs(latest) do
      if other > current_cost and other <= cost then passed = passed + 1 end
    end
    local temperature = HOT * (COLD / HOT) ^ (results % cycle / cycle)
    return random() < math.exp(-passed / #latest / temperature)
  end

  return {
    adaptive = true,
    propose = function()
      if not current or results < RANDOM_START then return context.draw() end
      local open = {}
      for _, index in ipairs(space:neighbors(current)) do
        if not context.taken[index] then open[#open + 1] = index end
      end
      if #open == 0 then
        current, current_cost = nil, math.huge
        return context.draw()
      end
      local index = open[random(#open)]
      stepped[index] = true
      return index
    end,
    observe = function(index, cost)
      latest[results % MEMORY + 1] = cost
      results = results + 1
      if cost < current_cost or stepped[index] and cost < math.huge and accepts_worse(cost) then
        current, current_cost = index, cost
      end
      stepped[index] = nil
    end,
  }
end
