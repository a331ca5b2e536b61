-- Takes rows over from a journal. An equal key shows that a row's program and data are the same. It cannot show what
-- the user's functions read, so a row that rests on more than its key is kept only once it has been checked again.
local device_kinds = require "lucl.results.device"
local fingerprint = require "lucl.sweep.fingerprint"
local results = require "lucl.results"
local tables = require "lucl.tables"

local RUN_NOTE = "The journal's rows are measured again, since lucl cannot see what a run function depends on. "
  .. "A pipeline's rows can be resumed."

---@class lucl.sweep.Resume
---@field waiting integer How many rows wait for a check
---@field private context lucl.sweep.Context
---@field private stored table<string, lucl.Row[]> The journal's rows, by kind of device and point of the axes
---@field private doubtful table<lucl.sweep.Group, lucl.Row[]> The rows that wait
---@field private tasks table<lucl.Row, lucl.sweep.Task> Theirs, with no job
---@field private continues boolean The journal's last run did not finish
local Resume = {}
Resume.__index = Resume

---@param context lucl.sweep.Context
---@return lucl.sweep.Resume
function Resume.new(context)
  local contents = context.contents
  local stored, kinds = {}, {}
  for _, key in ipairs(contents.order) do
    local device, row = contents.devices[key], contents.rows[key]
    kinds[device] = kinds[device] or device_kinds.key(device)
    local group = kinds[device] .. results.identity(row.params, context.definition.axes)
    stored[group] = stored[group] or {}
    table.insert(stored[group], row)
  end
  local last = contents.runs[#contents.runs]
  local self = { context = context, stored = stored, doubtful = {}, tasks = {}, waiting = 0 }
  self.continues = last ~= nil and results.is_unfinished(last.ending or last.header)
  return setmetatable(self, Resume)
end

---What to do with a stored row whose key is unchanged.
---@private
---@param row lucl.Row
---@return "keep"|"check"|"measure"
function Resume:decide(row)
  local sweep = self.context.definition
  local given = sweep.given
  local is_fatal = row.status == "crash" or row.status == "timeout"
  -- In a sweep with no check of its own, a row's verdict came from comparing it with the others of its run.
  local is_relative = sweep.verified == false and (row.status == "wrong" or row.status == "ok" and sweep.check ~= nil)
  local is_judged = given.verify and (row.status == "ok" or row.output_id)
  if row.limits and (given.timeout > row.limits[1] or given.build_timeout > row.limits[2]) then return "measure" end
  if sweep.by_wall and row.status == "ok" and not row.wall then return "measure" end -- of an earlier release
  if self.context.merging then return is_relative and row.output_id and "check" or "keep" end
  if given.run then
    -- Repeating a crash would end this process. So a crash is kept until one run has finished, or none ever would.
    return row.status == "crash" and self.continues and "keep" or "measure"
  end
  if is_fatal then return row.unconfirmed and given.isolate and "check" or "keep" end
  return (row.unconfirmed or is_relative or is_judged) and "check" or "keep"
end

---Gives a group those of its stored rows that need no check, and sets the others aside for `check`.
---@param group lucl.sweep.Group
function Resume:take(group)
  local context = self.context
  local sweep, axes, space = context.definition, group.problem.axes, group.search.space
  local planned, doubtful = {}, {}
  for _, row in ipairs(self.stored[group.kind.name .. results.identity(axes, sweep.axes)] or {}) do
    local index = space:find(row.params)
    local place = index or group.owns_baseline and group:is_baseline(row.params) and "baseline"
    if place and not planned[place] then
      local point = index and tables.copy(axes, space:point(index)) or group.baseline_point
      local task = context.planner:task(point --[[@as lucl.Point]])
      planned[place] = { point = task.point, compiled = task.compiled, digest = task.digest }
      -- Where the headers cannot be known, an equal key does not show that the program is the same.
      local key = group:key(task)
      if context.merging or not ((task.job.build or {}).unknown or group.unknown_answer) then
        planned[place].key = key
      end
    end
    local decision = place and planned[place].key == row.key and self:decide(row)
    if decision then row.params = planned[place].point end
    if decision == "keep" then
      group:reuse(row, planned[place])
    elseif decision == "check" then
      self.tasks[row] = planned[place]
      table.insert(doubtful, row)
    elseif decision and sweep.given.run then
      context.rows:note(RUN_NOTE)
    end
  end
  self.doubtful[group] = doubtful
  self.waiting = self.waiting + #doubtful
end

---Keeps a row whose outcome is unchanged, and otherwise records the new one. A pass without a time is left for the
---search to measure.
---@private
---@param group lucl.sweep.Group
---@param row lucl.Row
---@param outcome lucl.Row
function Resume:settle(group, row, outcome)
  local context = self.context
  if context.verification.unseen_header or outcome.transient then return end
  -- An unconfirmed row may have been timed on data that its kernel had changed.
  local is_mistimed = row.unconfirmed and outcome.restored and not context.definition.given.reset
  if outcome.status == row.status and not is_mistimed then
    group:reuse(row, self.tasks[row], outcome)
  elseif outcome.status ~= "ok" or outcome.median then
    outcome.params = row.params
    group:add(outcome, self.tasks[row])
    context.verification:check_row(group, outcome)
  end
end

---A row's twins are the stored rows that gave the same outputs as it. This confirms them from its trial, without
---running them. It stops at the first whose verdict is in doubt, which then gets a run of its own.
---@private
---@param group lucl.sweep.Group
---@param twins lucl.Row[] Those that are confirmed are removed
---@param passed boolean The row that ran passed, which also shows that the check is not void
---@param trial lucl.sweep.Trial?
function Resume:confirm_twins(group, twins, passed, trial)
  local context = self.context
  while twins[1] and (passed or twins[1].status ~= "ok") do
    local row, failure = twins[1], nil
    if context.definition.given.verify then
      if not trial or fingerprint.outputs(trial) ~= row.output_id then return end -- `verify` may change the arrays
      failure = context.verification:verdict(row.params, trial)
    end
    if (failure and failure.status or "ok") ~= row.status then return end
    group:reuse(table.remove(twins, 1), self.tasks[row], row)
  end
end

---Checks a group's waiting rows. Of those that gave the same outputs, one is run for all.
---@param scheduler lucl.sweep.Scheduler
---@param group lucl.sweep.Group
function Resume:check(scheduler, group)
  local timed, twins_of, lists = {}, {}, {}
  for _, row in ipairs(self.doubtful[group]) do
    local id = row.output_id or row
    if row.unconfirmed then
      table.insert(timed, row)
    elseif twins_of[id] then
      table.insert(twins_of[id], row)
    else
      twins_of[id] = { row }
      table.insert(lists, twins_of[id])
    end
  end
  while true do
    local leaders = {}
    for _, list in ipairs(lists) do
      leaders[#leaders + 1] = table.remove(list, 1)
    end
    if not leaders[1] then break end
    scheduler:run_again(leaders, false, function(row, outcome, trial)
      local twins = twins_of[row.output_id or row]
      self:settle(group, row, outcome)
      self:confirm_twins(group, twins, outcome.status == "ok", trial)
    end)
  end
  if timed[1] then
    scheduler:run_again(timed, true, function(row, outcome)
      self:settle(group, row, outcome)
    end)
  end
end

return Resume
