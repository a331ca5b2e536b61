-- Which variant wins at which size: the best row for each value of one parameter, in each group.
local errors = require "lucl.errors"
local measures = require "lucl.report.measures"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local tables = require "lucl.tables"

local variants = { MOST = 12 }

---The parameter to compare by. Unless one is chosen, it is one whose values are words, and of those the one whose
---winning value changes most with the size.
---@param sweep lucl.Results
---@param chosen string?
---@return string?
function variants.parameter(sweep, chosen)
  measures.check_name(chosen, sweep.params, "parameter")
  if chosen then return chosen end
  local best, highest = sweep.params[1], 0
  for _, name in ipairs(sweep.params) do
    local values, won = sweep.values[name], {}
    local score = type(values[1]) == "string" and #sweep.winners + 1 or 1
    for _, winner in ipairs(sweep.winners) do
      local value = winner.params[name]
      if value ~= nil and not won[value] then
        won[value] = true
        score = score + 1
      end
    end
    if #values > 1 and score > highest then
      best, highest = name, score
    end
  end
  return best
end

---Whether there are several sizes, and few enough variants to read side by side.
---@param sweep lucl.Results
---@return boolean
function variants.are_worth_showing(sweep)
  local count = #(sweep.values[variants.parameter(sweep)] or {})
  return sweep.winners[2] ~= nil and count > 1 and count <= variants.MOST
end

---A rate that ranks the rows as their times do, if there is one. It shows differences that times growing with the
---size would hide.
---@param sweep lucl.Results
---@return string?
function variants.equivalent_rate(sweep)
  if not objectives.is_least_time(sweep.objective) then return nil end
  for _, rate in ipairs { "throughput", "bandwidth", "item_rate" } do
    local amount, is_equivalent = objectives.AMOUNT_OF[rate], phrases.any(sweep.rows, rate)
    for _, group in ipairs(sweep.groups) do
      for _, row in ipairs(group.rows) do
        if group.best and objectives.eligible(row) and row[amount] ~= group.best[amount] then is_equivalent = false end
      end
    end
    if is_equivalent then return rate end
  end
end

---The rank of each value's best row in a group. Failed rows rank last, so it is one only if all with that value failed.
---@param group lucl.Group
---@param by string
---@return table<lucl.Value, integer>
function variants.ranks(group, by)
  local ranks = {}
  for rank, row in ipairs(group.rows) do
    local value = row.params[by]
    if value ~= nil and not ranks[value] then ranks[value] = rank end
  end
  return ranks
end

---The variants that win or tie in a group, and the winner's lead over the best of the others.
---@param group lucl.Group
---@param by string
---@param ranks table<lucl.Value, integer>
---@return string winners
---@return string lead
local function verdict(group, by, ranks)
  if not group.best then return phrases.no_winner(group), "" end
  local names, lead = {}, ""
  local order = tables.sorted_keys(ranks, function(a, b)
    return ranks[a] < ranks[b]
  end)
  for _, value in ipairs(order) do
    local row = group.rows[ranks[value]]
    if ranks[value] > 1 + #group.ties then
      local ratio = objectives.eligible(row) and row.score / group.best.score or 0
      if #names == 1 and ratio > 0 and ratio < math.huge then lead = phrases.ratio(math.max(ratio, 1 / ratio)) end
      break
    end
    table.insert(names, tostring(row.params[by]))
  end
  return table.concat(names, " = "), lead
end

---A heading, and a table with a line for each device and axis point and a column for each variant.
---@param sweep lucl.Results
---@param settings lucl.report.Options
---@return lucl.report.Block[]
function variants.blocks(sweep, settings)
  local by = variants.parameter(sweep, settings.by) or errors.raise "the results have no parameter to compare by"
  local measure = measures.named(sweep, settings.measure)
  local header = { "" }
  for _, value in ipairs(sweep.values[by]) do
    table.insert(header, tostring(value))
  end
  local lines = { table.move({ "winner", "lead" }, 1, 2, #header + 1, header) }
  for _, group in ipairs(results.every_group(sweep)) do
    local ranks, line = variants.ranks(group, by), { phrases.group(sweep, group) }
    for i, value in ipairs(sweep.values[by]) do
      local row = group.rows[ranks[value]]
      if row and objectives.eligible(row) then
        line[i + 1] = phrases.quantity(measure.kind, (measure.of(row)))
      else
        line[i + 1] = row and "failed" or "-"
      end
    end
    table.insert(lines, table.move({ verdict(group, by, ranks) }, 1, 2, #line + 1, line))
  end
  local heading = ("The best of each %s: %s"):format(by, measure.name)
  return { { heading = heading }, { table = lines, align = "l" .. ("r"):rep(#sweep.values[by]) .. "lr" } }
end

return variants
