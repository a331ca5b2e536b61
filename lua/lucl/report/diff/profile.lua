-- What two profiles of a program are compared by, beyond each kernel's median: launches, totals, and how the run ended.
local tables = require "lucl.tables"
local text = require "lucl.text"
local verdict = require "lucl.report.diff.verdict"

local profile = {}

-- A total includes the outliers that a median ignores, so between healthy runs it grows by up to this factor.
local OUTLIERS = 1.5
-- Launches of different sizes give their median a wide interval. With this many, their mean can stand in for it.
local SEVERAL = 5

---@alias lucl.report.KernelTotals {launches: integer, total: number, steady: number?, ranges: table?}

---@param sweep lucl.Results
---@return boolean
function profile.is_profile(sweep)
  for _, bench in ipairs(sweep.benches or {}) do
    if not (type(bench.program) == "table" and math.type(bench.launches) and math.type(bench.total)) then
      return false
    end
  end
  return sweep.benches ~= nil
end

---@param sweep lucl.Results
---@return table<lucl.Row, lucl.report.KernelTotals> kernels
---@return number total
local function kernels_of(sweep)
  local kernels, total = {}, 0
  for i, bench in ipairs(sweep.benches) do
    kernels[sweep.rows[i]], total = bench, total + bench.total
  end
  return kernels, total
end

---Pairs the builds of one kernel name, by giving a new entry its old partner's key. Partners have the same source and
---options, or else the same options. The rest are paired in order.
---@param old lucl.Results
---@param new lucl.Results
---@param old_entries lucl.report.Entry[] One for each bench
---@param new_entries lucl.report.Entry[]
function profile.pair_builds(old, new, old_entries, new_entries)
  local function in_order(sweep)
    return tables.sorted_keys(sweep.benches, function(a, b)
      local first, second = (sweep.benches[a].build or {}).number or 0, (sweep.benches[b].build or {}).number or 0
      return first < second or first == second and a < b
    end)
  end
  local function mark(sweep, i, field)
    local bench = sweep.benches[i]
    local device = (#old.devices > 1 or #new.devices > 1) and bench.device.name
    return ("%s\n%s\n%s"):format(bench.kernel or bench.name, device, field and (bench.build or {})[field])
  end
  local taken, paired = {}, {}
  for _, field in ipairs { "key", "options", false } do
    local waiting = {}
    for _, i in ipairs(in_order(old)) do
      local key = mark(old, i, field)
      waiting[key] = waiting[key] or {}
      if not taken[i] then table.insert(waiting[key], i) end
    end
    for _, i in ipairs(in_order(new)) do
      local partner = not paired[i] and table.remove(waiting[mark(new, i, field)] or {}, 1)
      if partner then
        taken[partner], paired[i] = true, old_entries[partner].key
      end
    end
  end
  for i, entry in ipairs(new_entries) do
    entry.key = paired[i] or ("new " .. i)
  end
end

---@param label string
---@param old number
---@param new number
---@param found string
---@return lucl.report.Change
local function total_change(label, old, new, found)
  local ratio = old > 0 and new / old or nil
  return { label = label, old = { score = old }, new = { score = new }, ratio = ratio, verdict = found }
end

---How a kernel's total grew with its outliers left out, where both profiles say.
---@param old lucl.report.KernelTotals
---@param new lucl.report.KernelTotals
---@return number?
local function steady_growth(old, new)
  return math.type(old.steady) and math.type(new.steady) and new.steady / old.steady
end

---The verdict on a kernel's total, where its median does not tell the whole story.
---@param change lucl.report.Change Of its median
---@param old lucl.report.KernelTotals
---@param new lucl.report.KernelTotals
---@param threshold number
---@return string?
local function total_verdict(change, old, new, threshold)
  local more, growth = new.launches / old.launches, new.total / old.total
  local found
  if more > 1 and change.ratio then
    local ci = change.ratio_ci or change.verdict == "same" and { change.ratio, change.ratio } or nil
    found = verdict.of_ratio(more * change.ratio, ci and { more * ci[1], more * ci[2] }, threshold)
  end
  -- Launches of mixed sizes leave the median unsure, but more of them in a much larger total is no noise.
  local least = math.min(more, growth, steady_growth(old, new) or 1)
  if old.launches >= SEVERAL and least > OUTLIERS * (1 + threshold) then return "slower" end
  -- A slowdown of the larger launches does not move the median.
  local is_steadily_slower = (steady_growth(old, new) or 1) > 1 + threshold
  if found ~= "slower" and new.launches > 1 and growth > (is_steadily_slower and 1 or OUTLIERS) * (1 + threshold) then
    return verdict.of_ratio(growth, nil, threshold)
  end
  return found
end

---A change for each of a kernel's several ranges that became slower, by enough to matter to the kernel.
---@param all lucl.report.Change[] Takes them
---@param label string
---@param old lucl.report.KernelTotals
---@param new lucl.report.KernelTotals
---@param threshold number
local function add_ranges(all, label, old, new, threshold)
  local names = tables.sorted_keys(new.ranges or {})
  for _, sizes in ipairs(names[2] and names or {}) do
    local before, after = (old.ranges or {})[sizes], new.ranges[sizes]
    if before and before.low > 0 and (after.median - before.median) * after.launches > threshold * old.total then
      local interval = { after.low / before.high, after.high / before.low }
      local change = total_change(("%s at %s"):format(label, sizes), before.median, after.median, "slower")
      change.ratio_ci = interval
      if verdict.of_ratio(change.ratio, interval, threshold) == "slower" then table.insert(all, change) end
    end
  end
end

---Adds the total of all kernels and a change for each other total that grew. It also settles the unsure kernels
---that the totals can settle.
---@param changes lucl.report.Change[] Of each kernel's median
---@param old lucl.Results
---@param new lucl.Results
---@param threshold number
---@return lucl.report.Change[]
function profile.with_totals(changes, old, new, threshold)
  local old_kernels, old_total = kernels_of(old)
  local new_kernels, new_total = kernels_of(new)
  local all, added = {}, 0
  -- Kernels that together take less than this cannot have slowed the program by the threshold.
  local allowance = threshold * old_total
  for _, change in ipairs(changes) do
    local before, after = old_kernels[change.old], new_kernels[change.new]
    local total
    if before and after then
      local growth = math.min(after.total / before.total, steady_growth(before, after) or math.huge)
      local is_mean_fine = growth <= (1 + threshold) * after.launches / before.launches
      if change.verdict == "unsure" and is_mean_fine and math.min(before.launches, after.launches) >= SEVERAL then
        change.verdict = "no slower"
      end
      local found = total_verdict(change, before, after, threshold)
      local launches = ("%s then %s launches"):format(text.count(before.launches), text.count(after.launches))
      total = found and total_change(change.label .. ", total of " .. launches, before.total, after.total, found)
      if change.verdict == "unsure" and after.total <= allowance then
        change.verdict, allowance = "minor", allowance - after.total
      end
      if found == "unsure" and after.total <= allowance then
        total.verdict, allowance = "minor", allowance - after.total
      end
    elseif after then
      added = added + after.total
    end
    table.insert(all, change)
    all[#all + 1] = total
    if before and after then add_ranges(all, change.label, before, after, threshold) end
  end
  -- Each old kernel has been judged, so only new ones can make the sum fail. Otherwise it is just shown.
  local found = ""
  if added > threshold * old_total and new_total > (1 + threshold) * old_total then
    found = new_total > OUTLIERS * (1 + threshold) * old_total and "slower" or "unsure"
  end
  table.insert(all, total_change("all kernels", old_total, new_total, found))
  local was, is = old.benches[1].program, new.benches[1].program
  local before, after = was.transfers, is.transfers
  if before and after and was.uploads and is.uploads then
    before, after = before + was.uploads, after + is.uploads
  end
  if before and after and after > OUTLIERS * (1 + threshold) * before and after - before > threshold * old_total then
    table.insert(all, total_change("transfers", before, after, verdict.of_ratio(after / before, nil, threshold)))
  end
  return all
end

---How a profiled run went wrong, if it did.
---@param sweep lucl.Results
---@return string? phrase
function profile.failure(sweep)
  local program = sweep.benches[1].program
  if (program.exit_code or 0) ~= 0 then return ("a program that exited with %s"):format(program.exit_code) end
  if program.incomplete then return "only a part of the program's run" end
  if (program.failed_launches or 0) > 0 then
    return "a program with " .. text.plural(program.failed_launches, "failed launch", "failed launches")
  end
end

return profile
