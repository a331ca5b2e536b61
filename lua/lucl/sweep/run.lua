-- One run of a sweep, from its definition to its results.
local Contest = require "lucl.sweep.group"
local Crew = require "lucl.pool"
local Loop = require "lucl.pool.loop"
local Planner = require "lucl.sweep.planner"
local Progress = require "lucl.sweep.progress"
local Recorder = require "lucl.results.journal_writer"
local Rows = require "lucl.sweep.rows"
local Station = require "lucl.pool.device_queue"
local Team = require "lucl.sweep.scheduler"
local errors = require "lucl.errors"
local journal = require "lucl.results.journal"
local results = require "lucl.results"
local roster = require "lucl.sweep.devices"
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
    kinds[device] = kinds[device] or results.kind_of(device)
    local group = kinds[device] .. results.identity(row.params, axes)
    lists[group] = lists[group] or {}
    table.insert(lists[group], row)
  end
  return lists
end

---@param setting lucl.sweep.Setting
---@param kinds lucl.sweep.Kind[]
---@return lucl.sweep.Contest[][] contests For each kind
---@return integer total
local function open_contests(setting, kinds)
  local sweep, contests, total = setting.definition, {}, 0
  local earlier = index_rows(setting.contents, sweep.axes)
  for device, kind in ipairs(kinds) do
    contests[device] = {}
    for i, problem in ipairs(sweep.problems) do
      local contest = Contest.new(setting, problem, device, kind.name)
      contest:resume(earlier[kind.name .. results.identity(problem.axes, sweep.axes)] or {})
      contests[device][i], total = contest, total + math.max(contest.total, #contest.rows)
    end
  end
  return contests, total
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

---@param setting lucl.sweep.Setting
---@param kinds lucl.sweep.Kind[]
---@return table
local function header_of(setting, kinds)
  local sweep, given = setting.definition, setting.definition.given
  local plan = sweep.shard and setting.planner:plan()
  local header = {
    name = name_of(given),
    params = sweep.params,
    axes = sweep.axes,
    values = sweep.values,
    devices = {},
    source = setting.planner:describe_source(),
    objective = sweep.objective,
    metrics = sweep.metrics,
    baseline = given.baseline,
    verified = sweep.verified,
    seed = given.seed,
    size = sweep.size,
    started = os.date "!%Y-%m-%dT%H:%M:%SZ",
    shard = sweep.shard,
    plan = plan,
    notes = { journal.damage(setting.contents, given.journal) },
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

---Plays every contest. Each gets an equal part of the time that is left.
---@param setting lucl.sweep.Setting
---@param kinds lucl.sweep.Kind[]
---@param contests lucl.sweep.Contest[][]
---@param progress lucl.sweep.Progress
---@param run_options lucl.sweep.RunOptions
---@return string stopped
local function run_groups(setting, kinds, contests, progress, run_options)
  local sweep, given = setting.definition, setting.definition.given
  local loop <close> = Loop.new(run_options.terminate)
  local crew <close> = Crew.new(loop, given)
  local deadline, devices = Loop.now() + ((given.budget or {}).seconds or math.huge), 0
  local stopped, bodies = "complete", {}
  for _, kind in ipairs(kinds) do
    devices = devices + #kind.devices
  end
  for device, kind in ipairs(kinds) do
    local stations = {}
    for i, member in ipairs(kind.devices) do
      stations[i] = Station.new(crew, member, roster.builders(given, member, devices))
    end
    bodies[device] = function()
      local team = Team.new(setting, crew, stations)
      for i, contest in ipairs(contests[device]) do
        progress:watch(contest)
        local share = (deadline - Loop.now()) / (#contests[device] - i + 1)
        if not run_options.finals_only and not team:search(contest, Loop.now() + share) then
          stopped = "seconds"
        elseif stopped == "complete" and #contest.rows < #contest.search.space then
          stopped = "count"
        end
        progress:watch(contest, "finals")
        -- The finals of shards are held by whoever merges them.
        if not sweep.shard then team:hold_finals(contest) end
        team:rest()
      end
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
  local planner, merged = Planner.new(sweep), run_options.finals_only
  local kinds = merged and merged.kinds or roster.choose(sweep.given)
  local recorder <close> = Recorder.open(sweep.given.journal)
  local ledger = Rows.new(sweep, recorder)
  local setting = { definition = sweep, planner = planner, ledger = ledger, contents = recorder.contents }
  local header = header_of(setting, kinds)
  local contests, total = open_contests(setting, kinds)
  header.strategy = contests[1][1].search.name
  if merged then
    if ledger:count() == 0 then return nil end
    total, header.strategy, header.seed = ledger:count(), merged.fields.strategy, merged.fields.seed
    header.notes = merged.fields.notes
  end
  ledger:begin(header)

  local progress <close> = Progress.new(sweep, total, ledger:count())
  progress:say(merged and "Measuring the finalists again" or announcement(header, kinds, total, ledger:count()))
  function ledger.on_row(row)
    progress:count(row)
  end
  local ok, stopped = pcall(run_groups, setting, kinds, contests, progress, run_options)
  if not ok and not errors.is_interrupt(stopped) then
    -- Without this, the configuration in flight would be blamed for a death.
    pcall(ledger.finish, ledger, "error")
    error(stopped, 0)
  end
  if not ok then stopped = "interrupt" end
  if merged and stopped ~= "interrupt" then stopped = merged.fields.stopped end
  ledger:finish(stopped)
  return ledger:results(stopped)
end
