-- What lucl check prints: the faults, which launches were checked, which were not and why, and a verdict.
local tables = require "lucl.tables"
local text = require "lucl.text"

local FOUND, NOT_CHECKED, INTERRUPTED = 1, 2, 130
local MOST_ROWS, MOST_NAMES = 12, 6

---@param part integer
---@param whole integer
---@return string
local function share(part, whole)
  return part == 0 and "none" or part == whole and "all" or ("%s of %s"):format(text.count(part), text.count(whole))
end

---A row for each name, whatever its builds. Of many, those that had every kind of check share one.
---@param kernels lucl.check.Kernel[]
---@return string
local function coverage(kernels)
  local sums, names, rows = {}, {}, { { "kernel", "launches", "accesses checked", "races and barriers checked" } }
  local function add(name, counts)
    if not sums[name] then table.insert(names, name) end
    sums[name] = sums[name] or { 0, 0, 0, 0, 0, 0 }
    for i, count in ipairs(counts) do
      sums[name][i] = sums[name][i] + count
    end
  end
  for _, kernel in ipairs(kernels) do
    local races = kernel.races
    local is_plain = kernel.checked == kernel.count and (races.launches > 0 or races.why == kernels[1].races.why)
    local name = is_plain and #names >= MOST_ROWS and not sums[kernel.name] and "the others" or kernel.name
    add(name, { kernel.count, kernel.checked, races.launches, races.groups, races.total, 1 })
  end
  for _, name in ipairs(names) do
    local count, checked, launches, groups, total, builds = table.unpack(sums[name])
    local races = ("%s groups of %s"):format(share(groups, total), text.plural(launches, "launch", "launches"))
    local label = builds == 1 and name or (name:find " " and "%s (%d)" or "%s (%d builds)"):format(name, builds)
    table.insert(rows, { label, text.count(count), share(checked, count), launches > 0 and races or "none" })
  end
  return text.table(rows, "lrll")
end

---One line for each reason.
---@param result lucl.check.Result
---@return string[]
local function omissions(result)
  local kernels_of, lines = {}, {}
  local function add(reason, name)
    kernels_of[reason] = kernels_of[reason] or {}
    kernels_of[reason][name] = true
  end
  for _, kernel in ipairs(result.kernels) do
    for why in pairs(kernel.reasons) do
      add((kernel.checked > 0 and "Some accesses" or "Accesses") .. "\0" .. why, kernel.name)
    end
    if kernel.races.why then add("Races and barriers\0" .. kernel.races.why, kernel.name) end
  end
  for _, reason in ipairs(tables.sorted_keys(kernels_of)) do
    local names, what, why = tables.sorted_keys(kernels_of[reason]), reason:match "^(%Z*)%z(.*)"
    local list = table.concat(names, ", ", 1, math.min(#names, MOST_NAMES))
    if #names > MOST_NAMES then list = ("%s and %d more"):format(list, #names - MOST_NAMES) end
    table.insert(lines, ("%s of %s: %s"):format(what, list, (why:gsub("%s*\n%s*", " "))))
  end
  return table.move(result.notes, 1, #result.notes, #lines + 1, lines)
end

---@param result lucl.check.Result
---@param subject string What was run, as "the program"
---@return string text
---@return integer exit_code
return function(result, subject)
  local faults, status, omitted, is_checked = #result.faults, result.exit_code, omissions(result), false
  for _, kernel in ipairs(result.kernels) do
    is_checked = is_checked or kernel.checked > 0 or kernel.races.launches > 0
  end
  local verdicts = { faults > 0 and text.plural(faults, "fault") or nil }
  if status ~= 0 then table.insert(verdicts, ("%s failed with exit code %d"):format(subject, status)) end
  if status == 0 and result.interrupted then
    status = INTERRUPTED
    table.insert(verdicts, "interrupted")
  end
  if not is_checked then
    local why = not result.kernels[1] and not omitted[1] and (": %s launched no kernel"):format(subject) or ""
    table.insert(verdicts, (faults > 0 and "no launch was checked" or "nothing was checked") .. why)
  end
  verdicts[1] = verdicts[1] or omitted[1] and "no faults found in what was checked" or "no faults found"
  local parts = { "\n", tostring(result.faults), result.kernels[1] and coverage(result.kernels) .. "\n\n" or "" }
  for i, lines in ipairs { result.remarks, omitted } do
    local heading = i == 1 and "Not counted as faults" or "Not checked"
    if lines[1] then table.insert(parts, ("%s:\n  %s\n\n"):format(heading, table.concat(lines, "\n  "))) end
  end
  table.insert(parts, "lucl check: " .. table.concat(verdicts, "; "))
  return table.concat(parts), faults > 0 and FOUND or not is_checked and NOT_CHECKED or status
end
