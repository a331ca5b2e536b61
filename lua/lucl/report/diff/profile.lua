-- What two profiles of a program are compared by, beyond each kernel's median: launches, totals, and how the run ended.
local text = require "lucl.text"
local verdict = require "lucl.report.diff.verdict"

local profile = {}

-- A total includes the outliers that a median ignores, so between healthy runs it grows by up to this factor.
local OUTLIERS = 1.5
-- Launches of different sizes give their median a wide interval. With this many, their mean can stand in for it.
local SEVERAL = 5

---@alias lucl.report.KernelTotals {launches: integer, total: number, steady: number?}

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
  -- A slowdown of the larger launches does not move the median.
  local is_steadily_slower = (steady_growth(old, new) or 1) > 1 + threshold
  if found ~= "slower" and new.launches > 1 and growth > (is_steadily_slower and 1 or OUTLIERS) * (1 + threshold) then
    return verdict.of_ratio(growth, nil, threshold)
  end
  return found
end

---Adds a change for each total that grew, and settles the unsure kernels that the totals can settle.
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
  end
  if added > threshold * old_total and new_total > (1 + threshold) * old_total then
    local found = new_total > OUTLIERS * (1 + threshold) * old_total and "slower" or "unsure"
    table.insert(all, total_change("all kernels", old_total, new_total, found))
  end
  local before, after = old.benches[1].program.transfers, new.benches[1].program.transfers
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
