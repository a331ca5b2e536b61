-- Rows that other work disturbed are measured again at the end of a search, when that work may be over.
local objectives = require "lucl.results.objective"
local warnings = require "lucl.measure.warnings"

local disturbed = {}

local MOST_DISTURBED = 8 -- the best disturbed rows, which are measured again
local NOISE = 1.1 -- the usual ratio of two undisturbed measurements, at most
local WORST_SLOWDOWN = 4 -- a disturbed row that is slower than this beside the best is not measured again

---This run's disturbed rows that might have been among the best, and those that its own workers may have disturbed.
---@param scheduler lucl.sweep.Scheduler
---@param group lucl.sweep.Group
---@return lucl.Row[]
function disturbed.choose(scheduler, group)
  local objective = group.context.definition.objective
  local candidates, chosen = {}, {}
  for _, row in ipairs(group.rows) do
    if objectives.eligible(row) and warnings.disturbed(row.warnings) and not row.resumed then
      table.insert(candidates, row)
    end
  end
  table.sort(candidates, function(a, b)
    return objectives.cost(a, objective) < objectives.cost(b, objective)
  end)
  for rank, row in ipairs(candidates) do
    local contends = rank <= MOST_DISTURBED and row.min <= WORST_SLOWDOWN * group.best.median
    if contends or scheduler.evaluator.self_disturbed[row] then table.insert(chosen, row) end
  end
  return chosen
end

---Other work can only lengthen a time, so a second time that is longer does not replace the first.
---@param scheduler lucl.sweep.Scheduler
---@param group lucl.sweep.Group
function disturbed.measure_again(scheduler, group)
  local rows = disturbed.choose(scheduler, group)
  if #rows == 0 then return end
  scheduler:run_again(rows, true, function(row, outcome)
    if outcome.status == "ok" then
      local allowance = warnings.disturbed(outcome.warnings) and 1 or NOISE
      if outcome.median < allowance * row.median then group.context.rows:overrule(row, outcome) end
    elseif not (outcome.transient or outcome.status == "timeout") then
      outcome.message = outcome.message .. "\n(it had passed once, and failed when it was measured again)"
      group.context.rows:overrule(row, outcome)
    end
  end)
end

return disturbed
