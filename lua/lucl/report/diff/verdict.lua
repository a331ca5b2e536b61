-- The verdict on one result of two runs.
local objectives = require "lucl.results.objective"
local statistics = require "lucl.statistics"

local verdict = {}

-- Two times that differ by more than this factor differ, however few the samples.
local BEYOND_NOISE = 10
local CSV_PRECISION = 1e-10

---@class lucl.report.Change
---@field label string
---@field old lucl.Row?
---@field new lucl.Row?
---@field was_tried boolean? By both runs
---@field status lucl.RowStatus? In the new run
---@field ratio number? The new score over the old
---@field ratio_ci lucl.Interval?
---@field worse number? The ratio, or its inverse where the objective is maximised
---@field verdict lucl.Verdict|"no slower"|"minor"|"broken"|"mended"|"removed"|"added"

---@class lucl.report.Rule
---@field threshold number A fraction
---@field maximize boolean?
---@field exact boolean? A score with no interval has no error, as a count of registers has none

---Whether both rows hold one measurement, as where a sweep was resumed from the other's journal.
---@param old lucl.Row
---@param new lucl.Row
---@return boolean
local function is_one_measurement(old, new)
  for _, field in ipairs { "score", "median", "min", "samples", "elapsed" } do
    local before, after = old[field] or 0, new[field] or 0
    if math.abs(after - before) > CSV_PRECISION * math.abs(before) then return false end
  end
  return true
end

---`a / b`, in a form that still grows with `a` where a metric is zero or negative.
---@param a number
---@param b number
---@return number
local function over(a, b)
  return a == b and 1.0 or 1 + (a - b) / math.abs(b)
end

---The rule of `q:compare`, with two additions: no interval is wider than noise can be, and an interval that rules out
---a slowdown is enough for a gate.
---@param worse number
---@param interval lucl.Interval?
---@param threshold number
---@return lucl.Verdict|"no slower"
function verdict.of_ratio(worse, interval, threshold)
  local low, high = table.unpack(interval or { 0, math.huge })
  if worse > 0 then
    low, high = math.max(low, worse / BEYOND_NOISE), math.min(high, worse * BEYOND_NOISE)
  end
  local found = statistics.verdict(worse, { low, high }, threshold)
  return found == "unsure" and high <= 1 + threshold and "no slower" or found
end

---@param label string
---@param old lucl.Row? Nil where nothing worked
---@param new lucl.Row?
---@param rule lucl.report.Rule
---@return lucl.report.Change
function verdict.of_rows(label, old, new, rule)
  if old and not objectives.eligible(old) then old = nil end
  if new and not objectives.eligible(new) then new = nil end
  local change = { label = label, old = old, new = new, verdict = new and "mended" or "broken" }
  if not (old and new) then return change end
  if is_one_measurement(old, new) then
    change.ratio, change.verdict = 1.0, "same"
    return change
  end
  local function bounds(upper, lower)
    local upper_low, upper_high = objectives.score_bounds(upper)
    local lower_low, lower_high = objectives.score_bounds(lower)
    return { over(upper_low, lower_high), over(upper_high, lower_low) }
  end
  local upper, lower = new, old
  if rule.maximize then
    upper, lower = old, new
  end
  local is_single = old.samples == 1 or new.samples == 1
  local has_intervals = old.score_ci and new.score_ci and not is_single
  change.worse = over(upper.score, lower.score)
  change.verdict =
    verdict.of_ratio(change.worse, (has_intervals or rule.exact) and bounds(upper, lower) or nil, rule.threshold)
  -- Another tuner's time has no interval, but stands for many samples.
  local is_summary = not (has_intervals or is_single)
  if is_summary and change.worse > 1 + rule.threshold then change.verdict = "slower" end
  if is_summary and change.worse < 1 / (1 + rule.threshold) then change.verdict = "faster" end
  if old.score > 0 and new.score > 0 then
    change.ratio = new.score / old.score
    change.ratio_ci = has_intervals and old.score_ci[1] > 0 and bounds(new, old) or nil
  end
  return change
end

---@param changes lucl.report.Change[]
---@param name string A verdict
---@return integer
function verdict.count(changes, name)
  local count = 0
  for _, change in ipairs(changes) do
    if change.verdict == name then count = count + 1 end
  end
  return count
end

return verdict
