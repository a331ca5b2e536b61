-- The finals. The best of many noisy times is partly luck, so the leaders are measured again, in turns, and only
-- those second measurements decide the winner, its ties and its gain.
local journal = require "lucl.results.journal"
local results = require "lucl.results"
local statistics = require "lucl.statistics"

local finals = {}

local MOST, LEAST = 8, 3
local MARGIN = 0.05 -- how far behind the leader's interval a row's may be, and the row still be in the race
local DISTANT = 0.5 -- how far behind one that only makes up the least number may be

---The rows to measure again, in a fixed order.
---@param rows lucl.Row[]
---@param objective lucl.Objective
---@param baseline lucl.Row?
---@return lucl.Row[]
function finals.choose(rows, objective, baseline)
  local sign, ranked, chosen = objective.goal == "maximize" and -1 or 1, {}, {}
  for _, row in ipairs(rows) do
    ranked[#ranked + 1] = results.eligible(row) and row or nil
  end
  table.sort(ranked, function(a, b)
    if a.score ~= b.score then return sign * a.score < sign * b.score end
    return a.key < b.key
  end)
  local has_baseline = false
  for _, row in ipairs(ranked) do
    local _, leader = results.costs(ranked[1], objective)
    local behind = (results.costs(row, objective) - leader) / math.max(math.abs(ranked[1].score), 1e-300)
    if behind <= (#chosen < LEAST and DISTANT or MARGIN) then
      chosen[#chosen + 1], has_baseline = row, has_baseline or row == baseline
    end
    if #chosen == MOST then break end
  end
  if baseline and results.eligible(baseline) and not has_baseline then chosen[#chosen + 1] = baseline end
  return chosen
end

---Whether the order of these rows' scores is that of their times, so that paired samples can judge it.
---@param rows lucl.Row[]
---@param objective lucl.Objective
---@return boolean
local function goes_by_time(rows, objective)
  if objective.name == "median" then return objective.goal == "minimize" end
  local amount = results.AMOUNT_OF[objective.name]
  for _, row in ipairs(rows) do
    if not amount or row[amount] ~= rows[1][amount] then return false end
  end
  return objective.goal == "maximize"
end

---Gives the finalists their second measurements.
---@param rows lucl.Row[]
---@param measurements table[] Each with its `series`
---@param objective lucl.Objective
---@param score fun(row: lucl.Row)
function finals.judge(rows, measurements, objective, score)
  local sign, best = objective.goal == "maximize" and -1 or 1, nil
  for i, row in ipairs(rows) do
    journal.apply_final(row, measurements[i])
    score(row)
    if results.eligible(row) and (not best or sign * row.score < sign * rows[best].score) then best = i end
  end
  local paired = goes_by_time(rows, objective)
  for i, row in ipairs(best and rows or {}) do
    if i ~= best then
      row.ratio, row.ratio_ci = statistics.ratio(measurements[i].series, measurements[best].series)
      if paired then row.tied = statistics.verdict(row.ratio, row.ratio_ci) ~= "slower" end
    end
  end
end

---The second measurements that an earlier run took of these rows, together.
---@param contents lucl.journal.Contents
---@param rows lucl.Row[]
---@param objective lucl.Objective
---@return table[]?
function finals.recall(contents, rows, objective)
  for position = #contents.runs, 1, -1 do
    local run, found = contents.runs[position], {}
    local earlier = run.header.objective or {}
    for _, row in ipairs(earlier.name == objective.name and earlier.goal == objective.goal and rows or {}) do
      found[#found + 1] = row.resumed and run.finals[row.key] or nil
    end
    -- Ratios and ties are relative to that run's winner, the one without a ratio, so it must be among them.
    for _, final in ipairs(#found == #rows and found or {}) do
      if not final.ratio then return found end
    end
  end
end

return finals
