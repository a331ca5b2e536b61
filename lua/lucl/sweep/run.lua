-- One run of a sweep, from its definition to its results.
local DeviceQueue = require "lucl.pool.device_queue"
local Group = require "lucl.sweep.group"
local JournalWriter = require "lucl.results.journal_writer"
local Loop = require "lucl.pool.loop"
local Planner = require "lucl.sweep.planner"
local Pool = require "lucl.pool"
local Progress = require "lucl.sweep.progress"
local Resume = require "lucl.sweep.resume"
local Rows = require "lucl.sweep.rows"
local Scheduler = require "lucl.sweep.scheduler"
local Verification = require "lucl.sweep.verification"
local core = require "lucl.core"
local describe = require "lucl.sweep.describe"
local devices = require "lucl.sweep.devices"
local energy = require "lucl.measure.energy"
local errors = require "lucl.errors"
local files = require "lucl.files"
local finals = require "lucl.sweep.finals"
local journal = require "lucl.results.journal"

---@class lucl.sweep.RunOptions
---@field terminate boolean? SIGTERM stops the sweep as Ctrl-C does
---@field saves string[]? Paths that the results will be saved to
---@field pool lucl.pool.Pool? One that was started earlier
---@field finals_only {kinds: lucl.sweep.Kind[], fields: table}? Search no further in a journal that holds these results

---@param context lucl.sweep.Context
---@param kinds lucl.sweep.Kind[]
---@return lucl.sweep.Group[][] groups For each kind
---@return integer total
local function open_groups(context, kinds)
  local sweep = context.definition
  local groups = {}
  local total = 0
  for device, kind in ipairs(kinds) do
    groups[device] = {}
    for i, problem in ipairs(sweep.problems) do
      local group = Group.new(context, problem, device, kind)
      context.resume:take(group)
      groups[device][i] = group
      total = total + math.max(group.total, #group.rows)
    end
  end
  return groups, total
end

---@param context lucl.sweep.Context
---@param pool lucl.pool.Pool
---@param kinds lucl.sweep.Kind[]
---@return lucl.sweep.Scheduler[] schedulers One for each kind
local function make_schedulers(context, pool, kinds)
  local device_count = 0
  for _, kind in ipairs(kinds) do
    device_count = device_count + #kind.devices
  end
  local schedulers = {}
  for device, kind in ipairs(kinds) do
    local queues = {}
    for i, member in ipairs(kind.devices) do
      queues[i] = DeviceQueue.new(pool, member, context.definition.given.workers, device_count)
    end
    schedulers[device] = Scheduler.new(context, pool, queues)
  end
  return schedulers
end

---Takes every kind of device through its groups, side by side.
---@param schedulers lucl.sweep.Scheduler[]
---@param groups lucl.sweep.Group[][]
---@param action fun(scheduler: lucl.sweep.Scheduler, group: lucl.sweep.Group, left: integer)
local function each_group(schedulers, groups, action)
  local bodies = {}
  for device, scheduler in ipairs(schedulers) do
    bodies[device] = function()
      for i, group in ipairs(groups[device]) do
        scheduler:set_group(group)
        action(scheduler, group, #groups[device] - i + 1)
      end
      scheduler:set_group(nil)
    end
  end
  schedulers[1].pool.loop:together(bodies)
end

---Checks the journal's rows that could not be taken over as they were.
---@param schedulers lucl.sweep.Scheduler[]
---@param groups lucl.sweep.Group[][]
local function check_journal(schedulers, groups)
  local context = schedulers[1].context
  if context.resume.waiting == 0 then return end
  each_group(schedulers, groups, function(scheduler, group)
    context.rows.progress:watch(group, "checking the journal")
    context.resume:check(scheduler, group)
  end)
  context.rows:record_reused()
  context.rows.progress:restart(#context.rows.rows)
end

---Searches every group, and holds its finals. Each gets an equal part of the time that is left.
---@param schedulers lucl.sweep.Scheduler[]
---@param groups lucl.sweep.Group[][]
---@return string stopped
local function search_groups(schedulers, groups)
  local context = schedulers[1].context
  local sweep, progress = context.definition, context.rows.progress
  local deadline = core.now() + ((sweep.given.budget or {}).seconds or math.huge)
  local stopped, waiting = "complete", {}
  each_group(schedulers, groups, function(scheduler, group, left)
    progress:watch(group)
    if not context.merging and not scheduler:search(core.now() + (deadline - core.now()) / left, left == 1) then
      stopped = "seconds"
    elseif stopped == "complete" and #group.rows < group.size then
      stopped = "count"
    end
    progress:watch(group, "finals")
    -- The finals of shards are held by whoever merges them.
    waiting[scheduler] = waiting[scheduler] or {}
    if not sweep.shard then finals.run(scheduler, group, waiting[scheduler]) end
    context.verification:conclude(group)
    finals.join(scheduler, waiting[scheduler], left == 1)
  end)
  return stopped
end

---@param context lucl.sweep.Context
---@param kinds lucl.sweep.Kind[]
---@param groups lucl.sweep.Group[][]
---@param pool lucl.pool.Pool Is closed at the end
---@param terminate boolean?
---@return string stopped
local function run_groups(context, kinds, groups, pool, terminate)
  local loop <close> = Loop.new(terminate)
  local _ <close> = pool
  local given = context.definition.given
  pool.loop, pool.limits.timeout, pool.limits.build_timeout = loop, given.timeout, given.build_timeout
  local schedulers = make_schedulers(context, pool, kinds)
  local stopped = "interrupt"
  function loop.on_tick()
    context.rows.progress:draw()
  end
  loop:run(function()
    check_journal(schedulers, groups)
    stopped = search_groups(schedulers, groups)
  end)
  return loop.interrupted and "interrupt" or stopped
end

---@param sweep lucl.sweep.Definition
---@param run_options lucl.sweep.RunOptions
---@return lucl.Results? results None only where `finals_only` found no row to be current
return function(sweep, run_options)
  local pool <close> = run_options.pool or Pool.new(sweep.given)
  local rows
  local planner = Planner.new(sweep, function(note, topic)
    rows:note(note, topic)
  end)
  local merged = run_options.finals_only
  local kinds = merged and merged.kinds or devices.choose(sweep.given)
  for _, kind in ipairs(sweep.energy and kinds or {}) do
    for _, device in ipairs(kind.devices) do
      energy.check(device, "cl.sweep")
    end
  end
  local writer <close> = JournalWriter.open(sweep.given.journal)
  if not merged then devices.tell_apart(kinds, writer.contents) end
  rows = Rows.new(sweep, writer, merged ~= nil)
  local context = { definition = sweep, planner = planner, rows = rows, contents = writer.contents }
  context.verification = Verification.new(sweep, rows)
  context.merging = merged ~= nil
  local header = describe.header(context, kinds)
  for _, note in ipairs(merged and merged.fields.notes or { journal.damage(writer.contents, sweep.given.journal) }) do
    rows:note(note)
  end
  describe.add_notes(context, kinds)
  context.resume = Resume.new(context)
  local groups, total = open_groups(context, kinds)
  local stored = #rows.rows + context.resume.waiting
  header.strategy = groups[1][1].search.name
  if merged then
    if stored == 0 then return nil end
    total = stored
    header.strategy = merged.fields.strategy
    header.seed = merged.fields.seed
  end
  for _, path in ipairs(run_options.saves or {}) do
    files.refuse_input(path)
  end
  rows:begin(header)

  local progress <close> = Progress.new(sweep, total, stored)
  progress:say(merged and "Measuring the finalists again" or describe.announcement(header, kinds, total, stored))
  for _, note in ipairs(header.notes) do
    progress:say(note)
  end
  rows.progress = progress
  local ok, stopped = pcall(run_groups, context, kinds, groups, pool, run_options.terminate)
  if not ok and not errors.is_interrupt(stopped) then
    -- Without this, the configuration in flight would be blamed for a death.
    pcall(rows.finish, rows, "error")
    error(stopped, 0)
  end
  if not ok then stopped = "interrupt" end
  if merged and stopped ~= "interrupt" then stopped = merged.fields.stopped end
  rows:finish(stopped)
  return rows:results(stopped)
end
