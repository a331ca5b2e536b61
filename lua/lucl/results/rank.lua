-- Ranks the rows of one group: its winner, the rows that tie with it, and its gain over the baseline.
local objectives = require "lucl.results.objective"

---@param best lucl.Row
---@param objective lucl.Objective
---@return fun(row: lucl.Row): boolean
local function tie_test(best, objective)
  local best_least, best_most = objectives.cost_bounds(best, objective)
  return function(row)
    if row.tied ~= nil then return row.tied end
    local least, most = objectives.cost_bounds(row, objective)
    return least <= best_most and best_least <= most
  end
end

---@param group lucl.Group
---@param objective lucl.Objective
local function find_gain(group, objective)
  local best, baseline = group.best, group.baseline
  if not (best and baseline and objectives.eligible(baseline)) then return end
  if best == baseline then
    group.gain, group.gain_ci = 1.0, { 1.0, 1.0 }
  elseif objectives.is_least_time(objective) and baseline.ratio_ci and best.score > 0 then
    -- The interval is that of paired samples, whose own estimate may differ a little from the medians' ratio.
    local gain, ci = baseline.score / best.score, baseline.ratio_ci --[[@as lucl.Interval]]
    group.gain, group.gain_ci = gain, { math.min(ci[1], gain), math.max(ci[2], gain) }
  else
    local larger, smaller = baseline, best
    if objectives.maximizes(objective) then
      larger, smaller = best, baseline
    end
    local low, high = objectives.score_bounds(larger)
    local under_low, under_high = objectives.score_bounds(smaller)
    if low <= 0 or under_low <= 0 then return end
    group.gain = larger.score / smaller.score
    if larger.score_ci and smaller.score_ci then group.gain_ci = { low / under_high, high / under_low } end
  end
end

---Rows of equal cost keep their order. Only the costs are sorted, since that needs no comparison function.
---@param rows lucl.Row[]
---@param objective lucl.Objective
---@return lucl.Row[] order Those that can win, best first
---@return lucl.Row[] doubted Those that worked, but have no score or a doubtful clock
---@return lucl.Row[] failed
local function by_cost(rows, objective)
  local costs, first, later, doubted, failed = {}, {}, {}, {}, {}
  for _, row in ipairs(rows) do
    local cost = objectives.cost(row, objective)
    if cost == math.huge and not objectives.eligible(row) then
      table.insert(row.status == "ok" and doubted or failed, row)
    elseif first[cost] then
      later[cost] = later[cost] or {}
      table.insert(later[cost], row)
    else
      first[cost] = row
      costs[#costs + 1] = cost
    end
  end
  table.sort(costs)
  local order = {}
  for _, cost in ipairs(costs) do
    order[#order + 1] = first[cost]
    if later[cost] then table.move(later[cost], 1, #later[cost], #order + 1, order) end
  end
  return order, doubted, failed
end

---Ranks a group's rows. A finalist's second measurement is free of the luck that selected it, so only finalists
---can win where there are any.
---@param group lucl.Group
---@param objective lucl.Objective
return function(group, objective)
  local order, doubted, failed = by_cost(group.rows, objective)
  local best = order[1]
  for _, row in ipairs(order) do
    if row.finalist then
      best = row
      break
    end
  end
  local ties, others, is_tied = {}, {}, best and tie_test(best, objective)
  for _, row in ipairs(order) do
    if row ~= best then table.insert(is_tied(row) and ties or others, row) end
  end
  local ranked = { best }
  for _, part in ipairs { ties, others, doubted, failed } do
    table.move(part, 1, #part, #ranked + 1, ranked)
  end
  group.rows, group.best, group.ties = ranked, best, ties
  find_gain(group, objective)
end
