-- What became of each launch of a checked run, from the files that src/layer/reports.c writes beside a process's log.
local core = require "lucl.core"
local files = require "lucl.files"
local report = require "lucl.rewrite.report"
local serialize = require "lucl.serialize"

local CHUNK, HEAD = 1 << 20, 40
local AWAITED = ("I8"):pack(0x8badf00d8badf00d)
local CHECKED, CHECKED_BUT_SVM, NO_ANSWER, NOT_REWRITTEN, HIDDEN_ARGUMENTS, NOT_BUILT, REFUSED = 0, 1, 2, 3, 4, 5, 6
local REASONS = {
  [CHECKED_BUT_SVM] = "the sizes of its arguments in shared virtual memory (SVM) are not known",
  [NO_ANSWER] = "the process that rewrites kernels did not answer",
  [HIDDEN_ARGUMENTS] = "it was given memory through clSetKernelExecInfo or an extension",
  [NOT_BUILT] = "the driver could not build the checked kernel (%s)",
  [REFUSED] = "the driver refused the checked kernel (%s), which needs more registers and local memory",
}
-- By a stand-in's status.
local NO_STAND_IN =
  { "the program launched it from a callback, where lucl cannot build", "its program has variables in global memory" }

---Launches that went alike share one table.
---@class lucl.check.Report
---@field why string? It was not checked, or only in part
---@field is_checked boolean? At least in part
---@field is_unfinished boolean?
---@field faults lucl.rewrite.Fault[]
---@field uses table<integer, lucl.rewrite.Use>? Only where the checked kernel ran

---@param plan table What check/server.lua saved
---@param outcome integer
---@param status integer
---@param words string
---@return lucl.check.Report
local function decode(plan, outcome, status, words)
  if words:find(AWAITED, 1, true) then
    return { why = "the program ended before the launch did", is_unfinished = true, faults = {} }
  end
  local why = outcome == NOT_REWRITTEN and plan.why or NO_STAND_IN[status] or REASONS[outcome]
  if status < 0 then why = why:format(core.driver_error(status, "").name) end
  if outcome ~= CHECKED and outcome ~= CHECKED_BUT_SVM then return { why = why, faults = {} } end
  local name = assert(next(plan.entries))
  words = words .. ("\0"):rep(8 * plan.words - #words)
  local found = { faults = report.faults(plan, name, words), uses = report.uses(plan, name, words) }
  for _, site in ipairs(plan.sites) do
    found.is_checked = found.is_checked or site.class == "access" and outcome == CHECKED
    if site.class == "uncounted" and site.affects ~= "flops" then
      why = why or ("lucl does not follow %s"):format(site.what:find "image" and "accesses to images" or site.what)
    end
  end
  found.why, found.is_checked = why, found.is_checked or not why
  return found
end

---@param log lucl.layer.Log
---@param folder string The server's
---@return table<integer, lucl.check.Report>[] reports For each process, by command
return function(log, folder)
  local all, plans, alike = {}, { [0] = {} }, {}
  local function read(reports, bytes, at)
    while at + HEAD - 1 <= #bytes do
      local command, answer, outcome, status, count = ("i8i8i8i8i8"):unpack(bytes, at)
      local after = at + HEAD + 8 * count
      if command == 0 or after - 1 > #bytes then return end
      local key = bytes:sub(at + 8, after - 1)
      plans[answer] = plans[answer] or serialize.decode(assert(files.read(("%s/%d.plan"):format(folder, answer))))
      alike[key] = alike[key] or decode(plans[answer], outcome, status, key:sub(HEAD - 7))
      reports[command], at = alike[key], after
    end
  end
  for i, process in ipairs(log.processes) do
    all[i] = {}
    read(all[i], files.read(process.path .. ".earlier") or "", 1)
    local recent = files.read(process.path .. ".recent") or ""
    for start = 1, #recent, CHUNK do
      read(all[i], recent, start)
    end
  end
  return all
end
