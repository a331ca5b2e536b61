-- A comparison of two runs, as tables and sentences.
local phrases = require "lucl.report.phrases"
local text = require "lucl.text"
local verdict = require "lucl.report.diff.verdict"

local LISTED = 10
local VERDICTS = { "slower", "broken", "removed", "unsure", "faster", "mended", "no slower", "same" }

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
---@param changes lucl.report.Change[]
---@param verdicts string[]
---@return string
local function tally(changes, verdicts)
  local parts = {}
  for _, name in ipairs(verdicts) do
    local count = verdict.count(changes, name)
    if count > 0 then table.insert(parts, text.count(count) .. " " .. name) end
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
  table.sort(worst, function(a, b)
    if a.worse ~= b.worse then return (a.worse or math.huge) > (b.worse or math.huge) end
    return a.label < b.label
  end)
  local sentence = ("%s in both: %s."):format(text.plural(#found.rows, "configuration"), tally(found.rows, VERDICTS))
  blocks[#blocks + 1] = { sentence = sentence .. (worst[LISTED + 1] and " The worst:" or "") }
  blocks[#blocks + 1] = worst[1] and tabulate(table.move(worst, 1, LISTED, 1, {}), found.measure)
end

---The last line, which counts all that is worse or in doubt.
---@param found lucl.report.Diff
---@return string
local function conclusion(found)
  local parts = {}
  local judged = tally(found.judged_rows, { "slower", "broken", "removed" })
  local unjudged = tally(found.other_rows, { "slower", "broken", "removed", "unsure" })
  if found.regressions > 0 then parts[1] = text.plural(found.regressions, "regression") .. "." end
  if judged ~= "" then table.insert(parts, ("Configurations among them: %s."):format(judged)) end
  local doubt = " unsure: a slowdown above the threshold is not ruled out."
  if found.unsure > 0 then table.insert(parts, text.count(found.unsure) .. doubt) end
  if not parts[1] then parts[1] = unjudged ~= "" and "No winner is slower." or "No regression." end
  if unjudged ~= "" then table.insert(parts, ("Configurations, which only --all judges: %s."):format(unjudged)) end
  return table.concat(parts, " ")
end

---@param found lucl.report.Diff
---@return lucl.report.Block[]
return function(found)
  local blocks = { tabulate(found.winners, found.measure) }
  if found.rows[1] then add_configurations(blocks, found) end
  for _, note in ipairs(found.notes) do
    blocks[#blocks + 1] = { sentence = note }
  end
  table.insert(blocks, { sentence = conclusion(found) })
  return blocks
end
