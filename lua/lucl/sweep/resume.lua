-- Taking rows over from a journal. Their keys cannot show all that a Lua function depends on, such as a module, so
-- some of them are verified again.
local device_kind = require "lucl.results.device"
local failures = require "lucl.worker.failure"
local finals = require "lucl.sweep.finals"
local random = require "lucl.random"
local results = require "lucl.results"
local tables = require "lucl.tables"

local resume = {}

-- How many rows of each status are tried again, beside the finalists. Not a crash or a timeout: only a `run`
-- function can change those unseen, and that runs in the sweep's own process, which they would end.
local SAMPLE = { ok = 3, wrong = 5, build = 1, launch = 1, overrun = 1 }

---The values that are not UTF-8, by name and by how the first release spelled them in a journal.
---@param sweep lucl.sweep.Definition
---@return table<string, table<string, string[]>>
local function lossy_spellings(sweep)
  local spellings = {}
  for name, values in pairs(sweep.values) do
    local distinct = tables.set { (sweep.given.baseline or {})[name] }
    for value in pairs(tables.copy(distinct, tables.set(values))) do
      if type(value) == "string" and not utf8.len(value) then
        local spelled = value:gsub("[\128-\255]", "\u{FFFD}")
        spellings[name] = spellings[name] or {}
        spellings[name][spelled] = spellings[name][spelled] or {}
        table.insert(spellings[name][spelled], value)
      end
    end
  end
  return spellings
end

---The row, and a copy for each other point that its parameters may stand for. Its key tells which is right.
---@param row lucl.Row
---@param spellings table<string, table<string, string[]>>
---@return lucl.Row[]
local function readings_of(row, spellings)
  local readings = { row }
  for name, values in pairs(spellings) do
    for i = 1, #readings do
      for _, value in ipairs(values[row.params[name]] or {}) do
        table.insert(readings, tables.copy(row, { params = tables.copy(readings[i].params, { [name] = value }) }))
      end
    end
  end
  return readings
end

---A function that gives the journal's rows of one kind of device and one point of the axes.
---@param contents lucl.journal.Contents
---@param sweep lucl.sweep.Definition
---@return fun(kind: string, axes: lucl.Point): lucl.Row[]
function resume.index(contents, sweep)
  local spellings = lossy_spellings(sweep)
  local lists, kinds = {}, {}
  for _, key in ipairs(contents.order) do
    local device = contents.devices[key]
    kinds[device] = kinds[device] or device_kind.key(device)
    local stored = contents.rows[key]
    -- The first release stored what failed for lack of disk or memory.
    local is_transient = stored.status ~= "wrong" and failures.names_shortage(stored.message or "")
    for _, row in ipairs(is_transient and {} or readings_of(stored, spellings)) do
      local group = kinds[device] .. results.identity(row.params, sweep.axes)
      lists[group] = lists[group] or {}
      table.insert(lists[group], row)
    end
  end
  return function(kind, axes)
    return lists[kind .. results.identity(axes, sweep.axes)] or {}
  end
end

---A group's finalists, and a few of its other rows: different ones in each run.
---@param group lucl.sweep.Group
---@return lucl.Row[]
local function sample_of(group)
  local context = group.context
  local sample = finals.choose(group.rows, context.definition.objective, group.baseline)
  local chosen = tables.set(sample)
  local room = tables.copy(SAMPLE)
  local next_position = random.shuffled(random.new(#context.contents.runs), #group.rows)
  for _ = 1, #group.rows do
    local row = group.rows[next_position()]
    local erratic = (row.message or ""):find("(it had passed once", 1, true)
    if not (chosen[row] or erratic) and (room[row.status] or 0) > 0 then
      room[row.status] = room[row.status] - 1
      table.insert(sample, row)
    end
  end
  return sample
end

---@param row lucl.Row
---@param failure lucl.Row|false
---@return boolean
local function differs(row, failure)
  if not failure then return row.status ~= "ok" end
  if failure.transient then return false end
  return row.status == "ok" and failure.status ~= "timeout" -- which may be a busy machine's doing
end

---A kernel with a data race passes and fails in turn, and says nothing of the other rows. So a verdict counts as
---changed only if it stays so, and a row that passes only sometimes becomes a failure.
---@param scheduler lucl.sweep.Scheduler
---@param rows lucl.Row[]
---@return string? change How the first verdict that has changed did so
local function find_change(scheduler, rows)
  for i, failure in ipairs(scheduler:recheck(rows)) do
    local row = rows[i]
    if differs(row, failure) then
      local again = scheduler:recheck { row, row }
      if differs(row, again[1]) and differs(row, again[2]) then
        return ("%s was %s and is now %s"):format(
          results.label(row.params),
          row.status,
          failure and failure.status or "ok"
        )
      elseif failure then
        failure.message = failure.message .. "\n(it had passed once, and failed when the sweep was resumed)"
        scheduler.context.rows:overrule(row, failure)
      end
    end
  end
end

---Whether rows may have been judged by the first release's fixed `atol`, and not all verified since.
---@param contents lucl.journal.Contents
---@return boolean
local function has_fixed_tolerance(contents)
  for position = #contents.runs, 1, -1 do
    local run = contents.runs[position]
    if run.header.tolerance ~= "scaled" then return true end
    if run.ending and run.ending.stopped ~= "interrupt" and run.ending.stopped ~= "error" then return false end
  end
  return false
end

---Verifies some of the rows that a group took from the journal again.
---@param scheduler lucl.sweep.Scheduler
---@param group lucl.sweep.Group
---@return string? change What shows that the stored rows are stale
function resume.check(scheduler, group)
  local context = group.context
  local sample = sample_of(group)
  local change = sample[1] and find_change(scheduler, sample)
  if context.verification.unseen_header then return "the driver reads a header that lucl cannot find" end
  local tighter = context.verification.tightened and not context.definition.given.atol
  if change or not (tighter and has_fixed_tolerance(context.contents)) then return change end
  local tried = tables.set(sample)
  local others = {}
  for _, row in ipairs(group.rows) do
    if row.status == "ok" and not tried[row] then table.insert(others, row) end
  end
  return others[1] and find_change(scheduler, others)
end

return resume
