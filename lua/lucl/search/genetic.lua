--- A steady-state genetic search. The population is the best points so far, and there are no generations to wait for:
--- each proposal is a child of the population as it stands.

local tables = require "lucl.tables"

local POPULATION = 12
local ATTEMPTS = 24 -- at a child that is valid and new

---@param context lucl.SearchContext
---@return lucl.Strategy
return function(context)
  local space, random = context.space, context.random
  local population = {} ---@type { cost: number, point: lucl.Point }[] best first
  local varying = {}
  for _, name in ipairs(space.names) do
    if #space.values[name] > 1 then varying[#varying + 1] = name end
  end

  --- The better of two members drawn at random.
  local function parent()
    return population[math.min(random(#population), random(#population))].point
  end

  --- Takes each value from either parent, and changes one of them on average.
  local function child()
    local point = tables.copy(parent())
    local father = parent()
    for _, name in ipairs(varying) do
      local values = space.values[name]
      if random(2) == 1 then point[name] = father[name] end
      if random(#varying) == 1 then point[name] = values[random(#values)] end
    end
    return space:find(point)
  end

  return {
    adaptive = true,
    propose = function()
      if #population < POPULATION then return context.draw() end
      for _ = 1, ATTEMPTS do
        local index = child()
        if index and not context.taken[index] then return index end
      end
      return context.draw()
    end,
    observe = function(index, cost)
      local place = #population + 1
      while place > 1 and cost < population[place - 1].cost do
        place = place - 1
      end
      if cost == math.huge or place > POPULATION then return end
      table.insert(population, place, { cost = cost, point = space:point(index) })
      population[POPULATION + 1] = nil
    end,
  }
end
