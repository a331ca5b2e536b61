-- The trade between time and energy.
local objectives = require "lucl.results.objective"

---A group's rows that no other beats on both, fastest first; and all of its rows that have both.
---@param group lucl.Group
---@return lucl.Row[] front
---@return lucl.Row[] measured
return function(group)
  local measured, ranks = {}, {}
  for rank, row in ipairs(group.rows) do
    if row.energy and objectives.eligible(row) then table.insert(measured, row) end
    ranks[row] = rank
  end
  table.sort(measured, function(a, b)
    if a.median ~= b.median then return a.median < b.median end
    if a.energy ~= b.energy then return a.energy < b.energy end
    return ranks[a] < ranks[b]
  end)
  local front = {}
  for _, row in ipairs(measured) do
    local last = front[#front]
    if not last or row.energy < last.energy or row.energy == last.energy and row.median == last.median then
      table.insert(front, row)
    end
  end
  return front, measured
end
