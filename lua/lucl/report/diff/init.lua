-- Compares the results of two runs.
local conditions = require "lucl.report.sensor_notes"
local device_kinds = require "lucl.results.device"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local text = require "lucl.text"

local diff = {}

-- Separate runs on one machine differ by more than their intervals say, so a small change proves nothing.
diff.THRESHOLD = 0.05
local LISTED = 10
local CSV_PRECISION = 1e-10
local TIMES = { median = true, mean = true }

---@class lucl.report.Change
---@field label string
---@field old lucl.Row?
---@field new lucl.Row?
---@field ratio number? The new value over the old
---@field ratio_ci lucl.Interval?
---@field worse number? The ratio, or its inverse where the objective is maximised
---@field verdict "slower"|"faster"|"same"|"unsure"|"broken"|"mended"|"removed"|"added"

---@class lucl.report.Diff
---@field measure string
---@field winners lucl.report.Change[] Of each axis point; or each bench
---@field rows lucl.report.Change[] Of the configurations that both sweeps tried
---@field notes string[]
---@field all boolean? The rows are judged too
---@field regressions integer Among those judged
---@field unsure integer

---Whether `high` lies above `low` by more than the threshold.
---@param high number
---@param low number
---@param threshold number
---@return boolean
local function exceeds(high, low, threshold)
  return high - low > threshold * math.abs(low)
end

---Whether both rows hold one measurement, as where a sweep was resumed from the other's journal.
---@param old lucl.Row
---@param new lucl.Row
---@return boolean
local function is_one_measurement(old, new)
  for _, field in ipairs { "score", "median", "min", "samples", "elapsed" } do
    local before, after = old[field] or 0, new[field] or 0
    if math.abs(after - before) > CSV_PRECISION * math.abs(before) then return false end
  end
  return old.min ~= nil
end

---@param label string
---@param old lucl.Row? Nil where nothing worked
---@param new lucl.Row?
---@param objective lucl.Objective
---@param threshold number
---@return lucl.report.Change
local function judge(label, old, new, objective, threshold)
  if old and not objectives.eligible(old) then old = nil end
  if new and not objectives.eligible(new) then new = nil end
  local change = { label = label, old = old, new = new, verdict = "same" }
  if not (old and new) then
    change.verdict = old and "broken" or new and "mended" or "same"
    return change
  end
  local old_low, old_high = objectives.score_bounds(old)
  local new_low, new_high = objectives.score_bounds(new)
  local rose = new_low > old_high and exceeds(new.score, old.score, threshold)
  local fell = new_high < old_low and exceeds(old.score, new.score, threshold)
  if is_one_measurement(old, new) then
    change.ratio = 1.0
    return change
  elseif old.samples == 1 or new.samples == 1 then
    change.verdict = "unsure"
  elseif rose or fell then
    change.verdict = rose ~= objectives.maximizes(objective) and "slower" or "faster"
  elseif exceeds(new_high, old_low, threshold) or exceeds(old_high, new_low, threshold) then
    change.verdict = "unsure"
  end
  if old.score > 0 and new.score > 0 then
    change.ratio = new.score / old.score
    change.worse = objectives.maximizes(objective) and 1 / change.ratio or change.ratio
    if old.score_ci and new.score_ci and old_low > 0 then
      change.ratio_ci = { new_low / old_high, new_high / old_low }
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
  local winners, rows, names, uses = {}, {}, {}, {}
  for i, device in ipairs(by_device and sweep.devices or {}) do
    local name = device_kinds.title(device)
    uses[name] = (uses[name] or 0) + 1
    names[i] = uses[name] > 1 and ("%s (%d)"):format(name, uses[name]) or name
  end
  for _, group in ipairs(sweep.groups) do
    local device, place = names[group.device] or "", phrases.group(sweep, group)
    if not sweep.benches then
      local label = place ~= "" and place or sweep.name or "best"
      winners[#winners + 1] = { key = device .. "\n" .. key_of(group.axes), label = label, row = group.best }
    end
  end
  for i, row in ipairs(sweep.rows) do
    local device = names[row.device] or ""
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
      matched[entry.key] = true
      table.insert(shared, judge(entry.label, before.row, entry.row, objective, threshold))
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

---@param changes lucl.report.Change[]
---@return table<string, integer> counts Of each verdict, and of `regressions`
local function count_verdicts(changes)
  local counts = { slower = 0, broken = 0, unsure = 0, faster = 0, mended = 0, same = 0, removed = 0, added = 0 }
  for _, change in ipairs(changes) do
    counts[change.verdict] = counts[change.verdict] + 1
  end
  counts.regressions = counts.slower + counts.broken
  return counts
end

---@param old lucl.Results
---@param new lucl.Results
---@param changes lucl.report.Change[] Of the winners
---@return string[]
local function notes_on(old, new, changes)
  local notes, before, after = {}, old.devices[1], new.devices[1]
  if before and after and not (old.devices[2] or new.devices[2]) then
    if device_kinds.title(before) ~= device_kinds.title(after) then
      notes[1] = ("The devices differ: %s, then %s."):format(device_kinds.title(before), device_kinds.title(after))
    elseif before.driver ~= after.driver then
      notes[1] = ("The drivers differ: %s, then %s."):format(before.driver, after.driver)
    elseif device_kinds.units_differ(before, after) then
      notes[1] = ("The compute units differ: %s, then %s."):format(before.compute_units, after.compute_units)
    end
  end
  if old.name and new.name and old.name ~= new.name then
    notes[#notes + 1] = ("The names differ: %s, then %s."):format(old.name, new.name)
  end
  if old.objective.name ~= new.objective.name then
    table.insert(notes, ("The times are %ss, then %ss."):format(old.objective.name, new.objective.name))
  end
  local old_rows, new_rows = {}, {}
  for _, change in ipairs(changes) do
    if change.old and change.new then
      table.insert(old_rows, change.old)
      table.insert(new_rows, change.new)
    end
  end
  for _, note in ipairs(conditions.differences(old_rows, new_rows)) do
    table.insert(notes, note)
  end
  for _, setting in ipairs(old.benches and { "cache", "mode" } or {}) do
    local earlier, later = old.benches[1][setting], new.benches[1][setting]
    if earlier and later and earlier ~= later then
      table.insert(notes, ("The %ss differ: %s, then %s."):format(setting, earlier, later))
    end
  end
  if new.stopped == "interrupt" then table.insert(notes, "The new sweep was interrupted before its end.") end
  return notes
end

---A change is significant where the two intervals do not meet and it exceeds the threshold. Short of that, it is unsure
---where the intervals leave room for one that exceeds the threshold, as a single sample always does.
---@param old lucl.Results
---@param new lucl.Results
---@param options {threshold: number?, all: boolean?} With `all`, every configuration can regress, not only the winners
---@return lucl.report.Diff
function diff.compare(old, new, options)
  local objective = old.objective
  local threshold = options.threshold or diff.THRESHOLD
  if (old.benches == nil) ~= (new.benches == nil) then errors.raise "cannot compare a sweep with a bench" end
  local both_times = TIMES[objective.name] and TIMES[new.objective.name] and objective.goal == new.objective.goal
  if not (both_times or objectives.same(objective, new.objective)) then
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
  local rows = pair_up(old_rows, new_rows, objective, threshold)
  local of_winners, of_rows = count_verdicts(winners), count_verdicts(options.all and rows or {})
  return {
    measure = objectives.measure(new),
    winners = winners,
    rows = rows,
    notes = notes_on(old, new, winners),
    all = options.all,
    regressions = of_winners.regressions + of_rows.regressions,
    unsure = of_winners.unsure + of_rows.unsure,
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

---As "12 slower, 2 broken".
---@param counts table<string, integer>
---@param verdicts string[]
---@return string
local function tally(counts, verdicts)
  local parts = {}
  for _, verdict in ipairs(verdicts) do
    if counts[verdict] > 0 then table.insert(parts, text.count(counts[verdict]) .. " " .. verdict) end
  end
  return table.concat(parts, ", ")
end

---@param blocks lucl.report.Block[]
---@param found lucl.report.Diff
local function add_configurations(blocks, found)
  local worst = {}
  for _, change in ipairs(found.rows) do
    if change.verdict == "slower" or change.verdict == "broken" then table.insert(worst, change) end
  end
  local verdicts = tally(count_verdicts(found.rows), { "slower", "broken", "unsure", "faster", "mended", "same" })
  table.sort(worst, function(a, b)
    if a.worse ~= b.worse then return (a.worse or math.huge) > (b.worse or math.huge) end
    return a.label < b.label
  end)
  local sentence = ("%s in both: %s."):format(text.plural(#found.rows, "configuration"), verdicts)
  blocks[#blocks + 1] = { sentence = sentence .. (worst[LISTED + 1] and " The worst:" or "") }
  blocks[#blocks + 1] = worst[1] and tabulate(table.move(worst, 1, LISTED, 1, {}), found.measure)
end

---The last line, which counts all that the tables show to be worse or in doubt.
---@param found lucl.report.Diff
---@return string
local function conclusion(found)
  local of_winners, of_rows = count_verdicts(found.winners), count_verdicts(found.rows)
  local parts = {}
  if found.regressions > 0 then parts[1] = text.plural(found.regressions, "regression") .. "." end
  if found.unsure > 0 then
    local why = "%s unsure: more samples are needed to rule out a change above the threshold."
    table.insert(parts, why:format(text.count(found.unsure)))
  end
  if of_winners.removed > 0 then
    table.insert(parts, ("%s removed, and so not compared."):format(text.count(of_winners.removed)))
  end
  if found.all and of_rows.regressions > 0 then
    table.insert(parts, 2, ("Configurations among them: %s."):format(tally(of_rows, { "slower", "broken" })))
  end
  local unjudged = found.all and "" or tally(of_rows, { "slower", "broken", "unsure" })
  if unjudged ~= "" then table.insert(parts, ("Configurations, which only --all judges: %s."):format(unjudged)) end
  if found.regressions + found.unsure == 0 then
    table.insert(parts, 1, unjudged ~= "" and "No winner is slower." or "No regression.")
  end
  return table.concat(parts, " ")
end

---@param found lucl.report.Diff
---@return lucl.report.Block[]
function diff.blocks(found)
  local blocks = { tabulate(found.winners, found.measure) }
  if found.rows[1] then add_configurations(blocks, found) end
  for _, note in ipairs(found.notes) do
    blocks[#blocks + 1] = { sentence = note }
  end
  table.insert(blocks, { sentence = conclusion(found) })
  return blocks
end

return diff
