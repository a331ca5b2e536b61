-- An explanation in words: the facts that its text and its page share, and the text, which fits one screen.
local findings = require "lucl.explain.findings"
local tables = require "lucl.tables"
local text = require "lucl.text"
local totals = require "lucl.explain.totals"

local summary = {}

local WIDTH, MOST_ROWS, MOST_FINDINGS, MOST_NAMED = 100, 6, 3, 3
local BOUNDS =
  { memory = "memory", arithmetic = "arithmetic", parallelism = "too little parallel work", launch = "the launch" }
local FAR_FROM_ROOF = { memory = " (its requests, not its bandwidth)", arithmetic = " (with integers and branches)" }

---@param e lucl.Explanation
---@return string
function summary.launch(e)
  local items = e.range[2] and table.concat(e.range, " x ") .. " work-items" or text.plural(e.range[1], "work-item")
  return ("%s in groups of %s"):format(items, table.concat(e.local_size, " x "))
end

---@param e lucl.Explanation
---@return string
local function bound_text(e)
  local words = (e.uncounted[1] and "probably by " or "by ") .. BOUNDS[e.bound]
  if e.bound == "launch" then words = ("%s (an empty one takes %s)"):format(words, text.seconds(e.overhead)) end
  if not e.peak_share then return words end
  if e.peak_share < 0.25 and not e.uncounted[1] then words = words .. (FAR_FROM_ROOF[e.bound] or "") end
  local at = e.uncounted[1] and "at least" or "at"
  local cached = e.peak_share > 1.05
    and e.bytes
    and e.bytes / e.time > e.peak.bandwidth
    and " (its data stays in a cache)"
  return ("%s, %s %s%% of the roofline%s"):format(words, at, findings.figure(100 * e.peak_share), cached or "")
end

---@param e lucl.Explanation
---@param amount "bytes"|"flops"
---@param words fun(): string
---@return string
local function total_text(e, amount, words)
  if not e[amount] then return "not counted" end
  return (totals.missing(e, amount) and "at least " or "") .. words()
end

---@param e lucl.Explanation
---@return string
local function occupancy_text(e)
  local found = e.occupancy
  if not found then return "not told by this driver" end
  local spills = (found.spills or 0) > 0 and (", %s spilled"):format(text.bytes(found.spills)) or ""
  local limit, memory = found.limit and ", limited by " .. found.limit or "", text.bytes(found.local_memory)
  local share = findings.figure(100 * found.share)
  return ("%s%%%s (%d registers%s, %s of local memory)"):format(share, limit, found.registers, spills, memory)
end

---@param list string[]
---@param most integer
---@return string
local function first_of(list, most)
  local rest = #list > most and (", and %d more"):format(#list - most) or ""
  return table.concat(list, ", ", 1, math.min(#list, most)) .. rest
end

---Labels, each with a fact about the whole launch.
---@param e lucl.Explanation
---@param most integer Of the things that were not counted, and of warnings
---@return [string, string][]
function summary.facts(e, most)
  local memory = total_text(e, "bytes", function()
    local rate, peak = text.rate(e.bytes / e.time, "B/s"), text.rate(e.peak.bandwidth, "B/s")
    return ("%s distinct (%s asked for), %s of %s"):format(text.bytes(e.bytes), text.bytes(e.requested), rate, peak)
  end)
  local arithmetic = total_text(e, "flops", function()
    if e.flops == 0 then return "no FLOPs" end
    local rate, peak = text.rate(e.flops / e.time, "FLOP/s"), text.rate(e.peak.flops, "FLOP/s")
    return ("%s, %s of %s"):format(text.plural(e.flops, "FLOP"), rate, peak)
  end)
  local facts = { { "bound", bound_text(e) }, { "memory", memory }, { "arithmetic", arithmetic } }
  table.insert(facts, { "occupancy", occupancy_text(e) })
  local uncounted = {}
  for i, entry in ipairs(e.uncounted) do
    uncounted[i] = ("%s at %s"):format(entry.what, findings.place(e, entry))
  end
  if uncounted[1] then table.insert(facts, { "not counted", first_of(uncounted, most) }) end
  if e.warnings[1] then table.insert(facts, { "warning", first_of(e.warnings, most) }) end
  return facts
end

---@param e lucl.Explanation
---@return string
function summary.caveat(e)
  local turns = e.traced.iterations
    and (" and the first %s of each loop"):format(text.plural(e.traced.iterations, "turn"))
  local sample = e.traced.groups < e.groups and text.plural(e.traced.groups, "group") or "every group"
  local message = "Sectors, passes and divergence are from a model of a GPU with warps of %d, on %s%s."
  return message:format(e.lanes, sample, turns or "")
end

---What an access or a branch is, how much of it there is, and what it costs.
---@param entry lucl.explain.Access|lucl.explain.Branch
---@return string what, string amount, string cost
---@return number excess The cost over the ideal, from 1
function summary.entry(entry)
  if not entry.space then
    local cost = entry.divergent and findings.figure(100 * entry.divergent) .. "% divergent" or "not traced"
    return "branch", text.plural(entry.count, "test"), cost, 1 + (entry.divergent or 0)
  end
  local what, amount = entry.space .. " " .. entry.kind, text.bytes(entry.bytes)
  if not entry.cost then return what, amount, "not traced", 1 end
  local figure, units =
    findings.figure(entry.cost), entry.space == "local" and { "pass", "passes" } or { "sector", "sectors" }
  local cost = ("%s %s, ideal %s"):format(figure, units[figure == "1" and 1 or 2], findings.figure(entry.ideal))
  return what, amount, cost, entry.cost / entry.ideal
end

---The most costly accesses and divergent branches, in the order of the source.
---@param e lucl.Explanation
---@return string?
local function lines_table(e)
  local entries = {}
  for _, access in ipairs(e.accesses) do
    local share = access.requests * (access.cost or 0) / (access.space == "global" and 4 or 1)
    table.insert(entries, { share = share, entry = access })
  end
  for _, branch in ipairs(e.branches) do
    if (branch.divergent or 0) > 0 then
      table.insert(entries, { share = branch.requests * branch.divergent, entry = branch })
    end
  end
  local shown = table.move(tables.sort_falling(entries, "share"), 1, MOST_ROWS, 1, {})
  for _, row in ipairs(shown) do
    row.share = -row.entry.line
  end
  local rows = { { "  line", "", "", "in all", "a request" } }
  for i, row in ipairs(tables.sort_falling(shown, "share")) do
    local entry = row.entry
    local what, amount, cost = summary.entry(entry)
    local place = entry.file == e.file and entry.line or ("%s:%d"):format(entry.file:match "[^/]*$", entry.line)
    rows[i + 1] = { "  " .. place, what, text.printable(entry.text, 28), amount, cost }
  end
  local rest = #entries > #shown and ("\n  and %d less costly"):format(#entries - #shown) or ""
  return rows[2] and text.table(rows, "lllrl") .. rest
end

---@param words string
---@param indent string Of the lines after the first
---@return string
local function wrap(words, indent)
  local column = 0
  return (
    words:gsub("(%s*)(%S+)", function(gap, word)
      column = column + #gap + #word
      if column <= WIDTH or column == #gap + #word then return nil end
      column = #indent + #word
      return "\n" .. indent .. word
    end)
  )
end

---The findings, each with the places of later ones that say the same.
---@param e lucl.Explanation
---@return {kind: string, message: string, [integer]: string}[]
local function distinct_findings(e)
  local list = {}
  for _, finding in ipairs(e.findings) do
    local place = findings.place(e, finding)
    local words = finding.message:sub(#place + 1)
    if list[words] then
      table.insert(list[words], place)
    else
      list[words] = { kind = finding.kind, message = finding.message }
      table.insert(list, list[words])
    end
  end
  return list
end

---A line for one kernel among several.
---@param e lucl.Explanation
---@param with_message boolean Followed by the first finding in full
---@return string
function summary.brief(e, with_message)
  local found = {}
  for i, finding in ipairs(e.findings) do
    found[i] = ("%s at %s"):format(finding.kind, findings.place(e, finding))
  end
  local verdict = found[1] and first_of(found, 2) or "no findings"
  local line = ("%s  %s, bound by %s; %s"):format(e.kernel, text.seconds(e.time), BOUNDS[e.bound], verdict)
  if e.uncounted[1] then line = line .. "; not all is counted" end
  if with_message and found[1] then line = line .. "\n" .. wrap("   " .. e.findings[1].message, "   ") end
  return text.printable(line)
end

---@param e lucl.Explanation
---@return string
function summary.text(e)
  local lines = { ("%s  %s  on %s"):format(e.kernel, text.seconds(e.time), e.device.name) }
  local facts = summary.facts(e, MOST_NAMED)
  table.insert(facts, 1, { "launch", summary.launch(e) .. (e.note and "; " .. e.note or "") })
  for _, fact in ipairs(facts) do
    table.insert(lines, wrap(("  %-11s  %s"):format(fact[1], fact[2]), (" "):rep(15)))
  end
  local costs = lines_table(e)
  table.insert(lines, costs and "\n" .. costs .. "\n" or "")
  local said = distinct_findings(e)
  for i = 1, math.min(#said, MOST_FINDINGS) do
    local also = said[i][1] and (" Likewise %s."):format(table.concat(said[i], ", ")) or ""
    table.insert(lines, wrap(("%d. %s: %s%s"):format(i, said[i].kind, said[i].message, also), "   "))
  end
  local rest = #said - MOST_FINDINGS
  if rest > 0 then table.insert(lines, ("A saved file has %s."):format(text.plural(rest, "more finding"))) end
  if not e.findings[1] then
    table.insert(lines, e.uncounted[1] and "No findings in what was counted." or "No findings.")
  end
  table.insert(lines, wrap(summary.caveat(e), ""))
  return text.printable(table.concat(lines, "\n"))
end

return summary
