-- Compares the results of two runs. A comparison passes only where it shows that nothing became slower or broke.
local sensor_notes = require "lucl.report.sensor_notes"
local device_kinds = require "lucl.results.device"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local profile = require "lucl.report.diff.profile"
local results = require "lucl.results"
local text = require "lucl.text"
local verdict = require "lucl.report.diff.verdict"

local diff = {}

local is_profile = profile.is_profile

-- Separate runs on one machine differ by more than their intervals say, so a small change proves nothing.
diff.THRESHOLD = 0.05
local TIMES = { median = true, mean = true }

---@class lucl.report.Diff
---@field measure string
---@field winners lucl.report.Change[] Of each axis point; or each bench
---@field rows lucl.report.Change[] Of the configurations that both sweeps tried
---@field judged_rows lucl.report.Change[] The configurations that decide the outcome, beside the winners
---@field other_rows lucl.report.Change[]
---@field notes string[]
---@field regressions integer What is shown to be slower, broken or missing
---@field unsure integer What is not shown to be either way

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
  for i, group in ipairs(sweep.groups) do
    local place, key = phrases.group(sweep, group), (names[group.device] or "") .. "\n" .. key_of(group.axes)
    winners[i] = { key = key, label = place ~= "" and place or sweep.name or "best", row = group.best }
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
---@param rule lucl.report.Rule
---@return lucl.report.Change[] changes In the new order, and then what was removed
local function pair_up(old, new, rule)
  local by_key, matched, changes = {}, {}, {}
  for _, entry in ipairs(old) do
    by_key[entry.key] = by_key[entry.key] or entry
  end
  for i, entry in ipairs(new) do
    local before = by_key[entry.key]
    matched[entry.key] = true
    changes[i] = verdict.of_rows(entry.label, before and before.row, entry.row, rule)
    changes[i].was_tried, changes[i].status = before ~= nil, entry.row and entry.row.status
    if not before and changes[i].new then changes[i].verdict = "added" end
  end
  for _, entry in ipairs(old) do
    if not matched[entry.key] then
      local row = entry.row and objectives.eligible(entry.row) and entry.row or nil
      table.insert(changes, { label = entry.label, old = row, verdict = "removed" })
    end
  end
  return changes
end

---Without `all`, a configuration counts only if it worked and has stopped working.
---@param found lucl.report.Diff
---@param changes lucl.report.Change[] Of every configuration
---@param new lucl.Results
---@param all boolean?
local function add_configurations(found, changes, new, all)
  local tried_all = new.stopped ~= "count" and new.stopped ~= "seconds"
  for _, change in ipairs(changes) do
    if change.was_tried and not (change.old or change.new) then change.verdict = "same" end
    if change.was_tried then table.insert(found.rows, change) end
    if change.was_tried or change.verdict == "removed" and change.old and tried_all then
      local has_failed = change.verdict == "broken" and change.status ~= "ok"
      table.insert((all or has_failed) and found.judged_rows or found.other_rows, change)
    end
  end
end

---How a run falls short of a whole, healthy one.
---@param sweep lucl.Results
---@param other lucl.Results
---@return string? phrase
local function shortfall(sweep, other)
  if is_profile(sweep) then return profile.failure(sweep) end
  if sweep.damaged then return "a journal with " .. text.plural(sweep.damaged, "damaged line") end
  local shard, others = sweep.shard, other.shard or {}
  local is_same_shard = shard and shard.index == others.index and shard.count == others.count
  if not is_same_shard or results.is_unfinished(sweep) or sweep.unfinished then return results.shortfall(sweep) end
end

---Notes what sets the two runs apart, and counts what keeps their times from being evidence.
---@param found lucl.report.Diff
---@param old lucl.Results
---@param new lucl.Results
local function compare_runs(found, old, new)
  local function note(counter, format, ...)
    table.insert(found.notes, format:format(...))
    if counter then found[counter] = found[counter] + 1 end
  end
  local function differ(counter, what, before, after)
    if before and after and before ~= after then note(counter, "The %s differ: %s, then %s.", what, before, after) end
  end
  if #old.devices == 1 and #new.devices == 1 then
    local before, after = old.devices[1], new.devices[1]
    differ("unsure", "devices", device_kinds.title(before), device_kinds.title(after))
    differ(nil, "drivers", before.driver, after.driver)
    differ(nil, "compute units", before.compute_units, after.compute_units)
  end
  if not is_profile(new) then differ(nil, "names", old.name, new.name) end
  differ(nil, "times", old.objective.name .. "s", new.objective.name .. "s")
  if old.benches then
    differ("unsure", "caches", old.benches[1].cache, new.benches[1].cache)
    differ(nil, "modes", old.benches[1].mode, new.benches[1].mode)
  end
  if old.verified and new.verified == false then note("unsure", "Only the old sweep's outputs were verified.") end
  if new.unchecked and (new.set_aside or not old.unchecked) then
    note("unsure", "The new results have no winner to ship: %s.", new.unchecked)
  end
  if is_profile(new) and (new.benches[1].program.untimed or 0) > 0 then
    note("unsure", "The new profile has kernels that were not timed.")
  end
  local old_rows, new_rows = {}, {}
  for _, change in ipairs(found.winners) do
    if change.old and change.new then
      table.insert(old_rows, change.old)
      table.insert(new_rows, change.new)
    end
  end
  for _, difference in ipairs(sensor_notes.differences(old_rows, new_rows)) do
    note(nil, "%s", difference)
  end
  local before, after = shortfall(old, new), shortfall(new, old)
  if before then note("unsure", "The old file holds %s.", before) end
  if after then note("regressions", "The new file holds %s.", after) end
end

---@param old lucl.Results
---@param new lucl.Results
local function check_comparable(old, new)
  if (old.benches == nil) ~= (new.benches == nil) then errors.raise "cannot compare a sweep with a bench" end
  if is_profile(old) ~= is_profile(new) then errors.raise "cannot compare a profile with a bench" end
  local before, after = old.objective, new.objective
  if not (TIMES[before.name] and TIMES[after.name] and before.goal == after.goal or objectives.same(before, after)) then
    local message = "cannot compare sweeps with different objectives: %s %s, then %s %s"
    errors.raise(message, before.goal, before.name, after.goal, after.name)
  end
end

---@param old lucl.Results
---@param new lucl.Results
---@param options {threshold: number?, all: boolean?} With `all`, every configuration can regress, not only the winners
---@return lucl.report.Diff
function diff.compare(old, new, options)
  check_comparable(old, new)
  local found = { measure = objectives.measure(new), rows = {}, judged_rows = {}, other_rows = {}, notes = {} }
  local rule = {
    threshold = options.threshold or diff.THRESHOLD,
    maximize = objectives.maximizes(old.objective),
    exact = found.measure == "metric",
  }
  local by_device = #old.devices > 1 or #new.devices > 1
  local lone = old.benches ~= nil and not is_profile(old) and #old.rows == 1 and #new.rows == 1
  local old_winners, old_rows = entries(old, by_device, lone)
  local new_winners, new_rows = entries(new, by_device, lone)
  if is_profile(old) then profile.pair_builds(old, new, old_winners, new_winners) end
  found.winners = pair_up(old_winners, new_winners, rule)
  local compared = false
  for _, change in ipairs(found.winners) do
    if change.was_tried and change.old then compared = true end
  end
  if not compared then
    local what = is_profile(old) and "kernel" or old.benches and "bench" or "device and axis point"
    errors.raise("nothing to compare: the old file has no working result for any %s of the new one", what)
  end
  if is_profile(old) then found.winners = profile.with_totals(found.winners, old, new, rule.threshold) end
  add_configurations(found, pair_up(old_rows, new_rows, rule), new, options.all)
  found.regressions, found.unsure = 0, 0
  for _, changes in ipairs { found.winners, found.judged_rows } do
    for _, name in ipairs { "slower", "broken", "removed" } do
      found.regressions = found.regressions + verdict.count(changes, name)
    end
    found.unsure = found.unsure + verdict.count(changes, "unsure")
  end
  compare_runs(found, old, new)
  return found
end

return diff
