-- The FLOPs and bytes of a whole launch, and the amounts of a bench or a sweep that are "auto".
local errors = require "lucl.errors"
local rewrite = require "lucl.rewrite"

local totals = {}

---Something that ran and was not counted.
---@class lucl.Uncounted
---@field what string
---@field file string
---@field line integer
---@field affects "bytes"|"flops"|"both"

---A figure that something in `uncounted` affects is a lower bound, and is nil rather than 0.
---@class lucl.Totals
---@field flops integer?
---@field bytes integer? Distinct global bytes read, plus distinct ones written
---@field requested integer? Global bytes that the source asks for
---@field uncounted lucl.Uncounted[]

---The first thing that makes this amount a lower bound.
---@param found lucl.Totals
---@param amount "bytes"|"flops"
---@return lucl.Uncounted?
function totals.missing(found, amount)
  for _, entry in ipairs(found.uncounted) do
    if entry.affects == amount or entry.affects == "both" then return entry end
  end
end

---@param counted lucl.rewrite.Counted
---@return lucl.Totals
function totals.from(counted)
  local found, seen = { uncounted = {} }, {}
  for _, site in ipairs(counted.sites) do
    local key = site.class == "uncounted" and site.count > 0 and ("%s %s %d"):format(site.what, site.file, site.line)
    if key and not seen[key] then
      seen[key] = true
      table.insert(found.uncounted, { what = site.what, file = site.file, line = site.line, affects = site.affects })
    end
  end
  local function known(value, amount)
    return (value > 0 or not totals.missing(found, amount)) and value or nil
  end
  found.flops = known(counted.flops.total, "flops")
  found.bytes = known(counted.read + counted.written, "bytes")
  found.requested = known(counted.requested, "bytes")
  return found
end

---Counts on copies of the job's memory, with no traces.
---@param q lucl.Queue
---@param job lucl.Job
---@return lucl.Totals
function totals.of(q, job)
  local counted <close> = rewrite.count(q, job)
  return totals.from(counted)
end

---Counts the amounts that are "auto". Raises where one would be too low.
---@param q lucl.Queue
---@param job lucl.Job
---@return {bytes: integer?, flops: integer?}
function totals.auto(q, job)
  local found, amounts = totals.of(q, job), {}
  for _, amount in ipairs { "bytes", "flops" } do
    local missing = job[amount] == "auto" and totals.missing(found, amount)
    if missing then
      local message = '%s = "auto" would be too low for %s, since %s at %s:%d is not counted; give a number'
      errors.raise(message, amount, job.kernel.name, missing.what, missing.file, missing.line)
    end
    amounts[amount] = job[amount] == "auto" and found[amount] or nil
  end
  return amounts
end

return totals
