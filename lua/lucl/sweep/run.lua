-- One run of a sweep, from its definition to its results.
local DeviceQueue = require "lucl.pool.device_queue"
local Group = require "lucl.sweep.group"
local JournalWriter = require "lucl.results.journal_writer"
local Loop = require "lucl.pool.loop"
local Planner = require "lucl.sweep.planner"
local Pool = require "lucl.pool"
local Progress = require "lucl.sweep.progress"
local Rows = require "lucl.sweep.rows"
local Scheduler = require "lucl.sweep.scheduler"
local core = require "lucl.core"
local device_kind = require "lucl.results.device"
local devices = require "lucl.sweep.devices"
local errors = require "lucl.errors"
local finals = require "lucl.sweep.finals"
local journal = require "lucl.results.journal"
local results = require "lucl.results"
local text = require "lucl.text"

---@class lucl.sweep.RunOptions
---@field terminate boolean? SIGTERM stops the sweep as Ctrl-C does
---@field finals_only {kinds: lucl.sweep.Kind[], fields: table}? Search no further in a journal that holds these results

---The journal's rows by kind of device and axis point.
---@param contents lucl.journal.Contents
---@param axes string[]
---@return table<string, lucl.Row[]>
local function index_rows(contents, axes)
  local lists, kinds = {}, {}
  for _, key in ipairs(contents.order) do
    local row, device = contents.rows[key], contents.devices[key]
    kinds[device] = kinds[device] or device_kind.key(device)
    local place = kinds[device] .. results.identity(row.params, axes)
    lists[place] = lists[place] or {}
    table.insert(lists[place], row)
  end
  return lists
end

---@param context lucl.sweep.Context
---@param kinds lucl.sweep.Kind[]
---@return lucl.sweep.Group[][] groups For each kind
---@return integer total
local function open_groups(context, kinds)
  local sweep = context.definition
  local groups = {}
  local total = 0
  local earlier = index_rows(context.contents, sweep.axes)
  for device, kind in ipairs(kinds) do
    groups[device] = {}
    for i, problem in ipairs(sweep.problems) do
      local group = Group.new(context, problem, device, kind.name)
      group:resume(earlier[kind.name .. results.identity(problem.axes, sweep.axes)] or {})
      groups[device][i] = group
      total = total + math.max(group.total, #group.rows)
    end
  end
  return groups, total
end

---@param given lucl.Sweep
---@return string?
local function name_of(given)
  local kernel, source = given.kernel, given.source
  if given.name then return given.name end
  if type(kernel) == "string" then return kernel end
  if given.file then return given.file:match "[^/]*$" end
  if type(source) ~= "string" then return nil end
  local names = {}
  for name in source:gmatch "kernel%s+void%s+([%w_]+)" do
    names[#names + 1] = name
  end
  return names[1] and table.concat(names, "+", 1, math.min(#names, 3))
end

---@param context lucl.sweep.Context
---@param kinds lucl.sweep.Kind[]
---@return table
local function header_of(context, kinds)
  local sweep, given = context.definition, context.definition.given
  local plan = sweep.shard and context.planner:plan()
  local header = {
    name = name_of(given),
    params = sweep.params,
    axes = sweep.axes,
    values = sweep.values,
    devices = {},
    source = context.planner:describe_source(),
    objective = sweep.objective,
    metrics = sweep.metrics,
    baseline = given.baseline,
    verified = sweep.verified,
    seed = given.seed,
    size = sweep.size,
    started = os.date "!%Y-%m-%dT%H:%M:%SZ",
    shard = sweep.shard,
    plan = plan,
    notes = { journal.damage(context.contents, given.journal) },
  }
  for i, kind in ipairs(kinds) do
    header.devices[i] = kind.facts
  end
  return header
end

---@param header table
---@param kinds lucl.sweep.Kind[]
---@param total integer
---@param resumed integer
---@return string
local function announcement(header, kinds, total, resumed)
  local names = {}
  for i, kind in ipairs(kinds) do
    names[i] = (#kind.devices > 1 and #kind.devices .. " × " or "") .. kind.facts.name
  end
  local whole = header.size * #kinds
  return ("Sweeping %s%s%s on %s%s"):format(
    header.name and header.name .. ": " or "",
    total < whole and text.count(total) .. " of " or "",
    text.plural(math.max(whole, total), "configuration"),
    table.concat(names, " and "),
    resumed > 0 and (" (%s from the journal)"):format(text.count(resumed)) or ""
  )
end

---Searches every group. Each gets an equal part of the time that is left.
---@param context lucl.sweep.Context
---@param kinds lucl.sweep.Kind[]
---@param groups lucl.sweep.Group[][]
---@param progress lucl.sweep.Progress
---@param run_options lucl.sweep.RunOptions
---@return string stopped
local function run_groups(context, kinds, groups, progress, run_options)
  local sweep, given = context.definition, context.definition.given
  local loop <close> = Loop.new(run_options.terminate)
  local pool <close> = Pool.new(loop, given)
  local deadline = core.now() + ((given.budget or {}).seconds or math.huge)
  local stopped = "complete"
  local bodies = {}
  local device_count = 0
  for _, kind in ipairs(kinds) do
    device_count = device_count + #kind.devices
  end
  for device, kind in ipairs(kinds) do
    local queues = {}
    for i, member in ipairs(kind.devices) do
      queues[i] = DeviceQueue.new(pool, member, given.workers, device_count)
    end
    bodies[device] = function()
      local scheduler = Scheduler.new(context, pool, queues)
      for i, group in ipairs(groups[device]) do
        scheduler:set_group(group)
        progress:watch(group)
        local share = (deadline - core.now()) / (#groups[device] - i + 1)
        if not run_options.finals_only and not scheduler:search(core.now() + share) then
          stopped = "seconds"
        elseif stopped == "complete" and #group.rows < #group.search.space then
          stopped = "count"
        end
        progress:watch(group, "finals")
        -- The finals of shards are held by whoever merges them.
        if not sweep.shard then finals.run(scheduler, group) end
      end
      scheduler:set_group(nil)
    end
  end
  function loop.on_tick()
    progress:draw()
  end
  loop:run(function()
    loop:together(bodies)
  end)
  return loop.interrupted and "interrupt" or stopped
end

---@param sweep lucl.sweep.Definition
---@param run_options lucl.sweep.RunOptions
---@return lucl.Results? results None only where `finals_only` found no row to be current
return function(sweep, run_options)
  local planner = Planner.new(sweep)
  local merged = run_options.finals_only
  local kinds = merged and merged.kinds or devices.choose(sweep.given)
  local writer <close> = JournalWriter.open(sweep.given.journal)
  local rows = Rows.new(sweep, writer)
  local context = { definition = sweep, planner = planner, rows = rows, contents = writer.contents }
  local header = header_of(context, kinds)
  local groups, total = open_groups(context, kinds)
  header.strategy = groups[1][1].search.name
  if merged then
    if rows:count() == 0 then return nil end
    total = rows:count()
    header.strategy = merged.fields.strategy
    header.seed = merged.fields.seed
    header.notes = merged.fields.notes
  end
  rows:begin(header)

  local progress <close> = Progress.new(sweep, total, rows:count())
  progress:say(merged and "Measuring the finalists again" or announcement(header, kinds, total, rows:count()))
  function rows.on_row(row)
    progress:count(row)
  end
  local ok, stopped = pcall(run_groups, context, kinds, groups, progress, run_options)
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
