-- Compares the results of two runs.
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local text = require "lucl.text"

local diff = {}

-- Separate runs on one machine differ by more than their intervals say, so a small change proves nothing.
diff.THRESHOLD = 0.05
local LISTED = 10

---@class lucl.report.Change
---@field label string
---@field old lucl.Row?
---@field new lucl.Row?
---@field ratio number? The new value over the old
---@field ratio_ci lucl.Interval?
---@field worse number? The ratio, or its inverse where the objective is maximised
---@field verdict "slower"|"faster"|"same"|"broken"|"mended"|"removed"|"added"

---@class lucl.report.Diff
---@field measure string
---@field winners lucl.report.Change[] Of each axis point; or each bench
---@field rows lucl.report.Change[] Of the configurations that both sweeps tried
---@field notes string[]
---@field regressions integer

---@param label string
---@param old lucl.Row? Nil where nothing worked
---@param new lucl.Row?
---@param objective lucl.Objective
---@param threshold number
---@return lucl.report.Change
local function judge(label, old, new, objective, threshold)
  old, new = old and objectives.eligible(old) and old or nil, new and objectives.eligible(new) and new or nil
  local change = { label = label, old = old, new = new, verdict = "same" }
  if not (old and new) then
    change.verdict = old and "broken" or new and "mended" or "same"
    return change
  end
  local before, after = old.score_ci or { old.score, old.score }, new.score_ci or { new.score, new.score }
  local rose = after[1] > before[2] and new.score - old.score > threshold * math.abs(old.score)
  local fell = after[2] < before[1] and old.score - new.score > threshold * math.abs(new.score)
  if rose or fell then change.verdict = rose ~= objectives.maximizes(objective) and "slower" or "faster" end
  if old.score > 0 and new.score > 0 then
    change.ratio = new.score / old.score
    change.worse = objectives.maximizes(objective) and 1 / change.ratio or change.ratio
    if old.score_ci and new.score_ci and before[1] > 0 then
      change.ratio_ci = { after[1] / before[2], after[2] / before[1] }
    end
  end
  return change
end

---@alias lucl.report.Entry {key: string, label: string, row: lucl.Row?}

---A point's identity, in which 512 and 512.0 are one size.
---@param point lucl.Point
---@return string
local function key_of(point)
  local whole = {}
  for name, value in pairs(point) do
    whole[name] = math.type(value) == "float" and math.tointeger(value) or value
  end
  return results.identity(whole)
end

---@param sweep lucl.Results
---@param by_device boolean
---@param lone boolean Both files hold one bench, which may have been renamed
---@return lucl.report.Entry[] winners
---@return lucl.report.Entry[] rows
local function entries(sweep, by_device, lone)
  local winners, rows = {}, {}
  for _, group in ipairs(sweep.groups) do
    local device, place = by_device and (sweep.devices[group.device] or {}).name or "", phrases.group(sweep, group)
    if not sweep.benches then
      local label = place ~= "" and place or sweep.name or "best"
      winners[#winners + 1] = { key = device .. "\n" .. key_of(group.axes), label = label, row = group.best }
    end
  end
  for i, row in ipairs(sweep.rows) do
    local device = by_device and (sweep.devices[row.device] or {}).name or ""
    local label = sweep.benches and row.params.name or results.label(row.params)
    local key = lone and "" or device .. "\n" .. key_of(row.params)
    rows[i] = { key = key, label = device ~= "" and label .. " on " .. device or label, row = row }
  end
  if sweep.benches then return rows, {} end
  return winners, rows
end

---@param old lucl.report.Entry[]
---@param new lucl.report.Entry[]
---@param objective lucl.Objective
---@param threshold number
---@return lucl.report.Change[] shared
---@return lucl.report.Change[] unmatched
local function pair_up(old, new, objective, threshold)
  local by_key, matched, shared, unmatched = {}, {}, {}, {}
  for _, entry in ipairs(old) do
    by_key[entry.key] = by_key[entry.key] or entry
  end
  for _, entry in ipairs(new) do
    local before = by_key[entry.key]
    if before then
      matched[entry.key], shared[#shared + 1] = true, judge(entry.label, before.row, entry.row, objective, threshold)
    else
      unmatched[#unmatched + 1] = { label = entry.label, new = entry.row, verdict = "added" }
    end
  end
  for _, entry in ipairs(old) do
    if not matched[entry.key] then
      unmatched[#unmatched + 1] = { label = entry.label, old = entry.row, verdict = "removed" }
    end
  end
  return shared, unmatched
end

---@param change lucl.report.Change
---@return boolean
local function is_regression(change)
  return change.verdict == "slower" or change.verdict == "broken"
end

---@param old lucl.Results
---@param new lucl.Results
---@return string[]
local function notes_on(old, new)
  local notes, before, after = {}, old.devices[1], new.devices[1]
  if before and after and not (old.devices[2] or new.devices[2]) then
    if before.name ~= after.name then
      notes[1] = ("The devices differ: %s, then %s."):format(before.name, after.name)
    elseif before.driver ~= after.driver then
      notes[1] = ("The drivers differ: %s, then %s."):format(before.driver, after.driver)
    end
  end
  if old.name and new.name and old.name ~= new.name then
    notes[#notes + 1] = ("The names differ: %s, then %s."):format(old.name, new.name)
  end
  if new.stopped == "interrupt" then notes[#notes + 1] = "The new sweep was interrupted before its end." end
  return notes
end

---A change is significant where the two intervals do not meet and it exceeds the threshold.
---@param old lucl.Results
---@param new lucl.Results
---@param options {threshold: number?, all: boolean?} With `all`, every configuration can regress, not only the winners
---@return lucl.report.Diff
function diff.compare(old, new, options)
  local objective = old.objective
  local threshold = options.threshold or diff.THRESHOLD
  if (old.benches == nil) ~= (new.benches == nil) then errors.raise "cannot compare a sweep with a bench" end
  if not objectives.same(objective, new.objective) then
    local message = "cannot compare sweeps with different objectives: %s %s, then %s %s"
    errors.raise(message, objective.goal, objective.name, new.objective.goal, new.objective.name)
  end
  local by_device, lone = #old.devices > 1 or #new.devices > 1, old.benches ~= nil and #old.rows == 1 and #new.rows == 1
  local old_winners, old_rows = entries(old, by_device, lone)
  local new_winners, new_rows = entries(new, by_device, lone)
  local winners, unmatched = pair_up(old_winners, new_winners, objective, threshold)
  if not winners[1] then
    errors.raise(
      "nothing to compare: the two files have no %s in common",
      old.benches and "bench" or "device and axis point"
    )
  end
  table.move(unmatched, 1, #unmatched, #winners + 1, winners)
  local rows, regressions = pair_up(old_rows, new_rows, objective, threshold), 0
  for _, changes in ipairs { winners, options.all and rows or nil } do
    for _, change in ipairs(changes) do
      regressions = regressions + (is_regression(change) and 1 or 0)
    end
  end
  return {
    measure = old.objective.name,
    winners = winners,
    rows = rows,
    notes = notes_on(old, new),
    regressions = regressions,
  }
end

---@param changes lucl.report.Change[]
---@param measure string
---@return lucl.report.Block
local function tabulate(changes, measure)
  local rows = { { "", "old", "new", "new over old", "verdict" } }
  for i, change in ipairs(changes) do
    rows[i + 1] = {
      change.label,
      phrases.quantity(measure, change.old and change.old.score),
      phrases.quantity(measure, change.new and change.new.score),
      phrases.ratio(change.ratio, change.ratio_ci),
      change.verdict,
    }
  end
  return { table = rows, align = "lrrll" }
end

---@param blocks lucl.report.Block[]
---@param found lucl.report.Diff
local function add_configurations(blocks, found)
  local counts, tally, worst = {}, {}, {}
  for _, change in ipairs(found.rows) do
    counts[change.verdict] = (counts[change.verdict] or 0) + 1
    worst[#worst + 1] = is_regression(change) and change or nil
  end
  for _, verdict in ipairs { "slower", "broken", "faster", "mended", "same" } do
    tally[#tally + 1] = counts[verdict] and ("%d %s"):format(counts[verdict], verdict)
  end
  table.sort(worst, function(a, b)
    if a.worse ~= b.worse then return (a.worse or math.huge) > (b.worse or math.huge) end
    return a.label < b.label
  end)
  local sentence = ("%s in both: %s."):format(text.plural(#found.rows, "configuration"), table.concat(tally, ", "))
  blocks[#blocks + 1] = { sentence = sentence .. (worst[LISTED + 1] and " The worst:" or "") }
  blocks[#blocks + 1] = worst[1] and tabulate(table.move(worst, 1, LISTED, 1, {}), found.measure)
end

---@param found lucl.report.Diff
---@return lucl.report.Block[]
function diff.blocks(found)
  local blocks = { tabulate(found.winners, found.measure) }
  if found.rows[1] then add_configurations(blocks, found) end
  for _, note in ipairs(found.notes) do
    blocks[#blocks + 1] = { sentence = note }
  end
  local any = found.regressions > 0
  blocks[#blocks + 1] = { sentence = any and text.plural(found.regressions, "regression") .. "." or "No regression." }
  return blocks
end

return diff
