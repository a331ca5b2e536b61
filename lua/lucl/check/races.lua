-- Races and divergent barriers. Oclgrind runs some groups of a kernel's captured launches, in check/groups.lua.
local Faults = require "lucl.check.faults"
local files = require "lucl.files"
local oclgrind = require "lucl.check.oclgrind"
local of_run = require "lucl.launch.of_run"
local serialize = require "lucl.serialize"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local text = require "lucl.text"
local uv = require "luv"

local LEAST_LIMIT = 15 -- seconds of CPU, after which a first group is given up
local USUAL_GROUP = 256 -- work-items, where the driver chose
local STATE, SMALL = 64, 16 << 20 -- Oclgrind's bytes for each byte of a buffer; memory for which that is quick
local BUFFER, KILLED = 0x10F0, 128 + 9
local OUT_OF_BOUNDS, DIVERGENCE = "^Invalid (%a+) of size %d+ at (%a+)", "^Work%-group divergence"
-- stylua: ignore
local FLAGS = {
  "--num-threads", "1", "--max-errors", "10000", "--max-wgsize", "65536",
  "--local-mem-size", "16777216", "--constant-mem-size", "1073741824", "--global-mem-size", "4000000000",
}

---@class lucl.check.Task
---@field capture lucl.layer.Capture
---@field source lucl.layer.Source
---@field group integer[]
---@field share number Of the groups, from the first, among which to choose
---@field seconds number

---@class lucl.check.Simulation
---@field task lucl.check.Task
---@field findings lucl.Finding[]
---@field order string? The linear ids of the groups, as they ran. This and the next are notes of check/groups.lua
---@field groups string? How many ran to their end
---@field failed string Why, where none did
---@field strayed boolean? An access was out of bounds

---@class lucl.check.Races What was covered of one kernel
---@field launches integer
---@field groups integer Of those launches, the groups that ran
---@field total integer And all that they have
---@field why string? One was not checked

---@param site lucl.layer.Site
---@return integer[] group
---@return integer count
local function group_of(site)
  local required, group, count, room = (site.limits or {}).required or { 0 }, {}, 1, USUAL_GROUP
  local given = site.range.local_size or required[1] > 0 and required or nil
  for i, items in ipairs(site.range.global_size) do
    local size = given and given[i] or math.min(items, room)
    while not given and items % size ~= 0 do
      size = size - 1
    end
    group[i], count, room = size, count * -(-items // size), room // size
  end
  return group, count
end

---@param capture lucl.layer.Capture
---@param source lucl.layer.Source
---@param share number Of each large buffer, from its start
---@param seconds number
---@return lucl.check.Task
local function task_of(capture, source, share, seconds)
  local site, arguments = capture.site, {}
  for i, argument in ipairs(capture.arguments) do
    local is_large = argument.kind == "memory" and argument.details[4] == BUFFER and argument.size > SMALL // 16
    arguments[i] = tables.copy(argument, is_large and { size = math.ceil(argument.size * share) } or {})
  end
  -- With no size, what the launch left reads as what it was given.
  local own = { name = site.name, range = site.range, total = 0, timed = 0 }
  capture = tables.copy(capture, { site = own, arguments = arguments, size = 0 })
  share = share < 1 and share / 2 or 1
  return { capture = capture, source = source, group = group_of(site), share = share, seconds = seconds }
end

---@param task lucl.check.Task
---@param settings lucl.check.Settings
---@param flag string? One more of Oclgrind's
---@return lucl.check.Simulation
local function simulate(task, settings, flag)
  local limit = math.max(math.ceil(3 * task.seconds), LEAST_LIMIT)
  local script = 'ulimit -c 0; ulimit -t "$0"; exec "$@" < /dev/null > /dev/null 2>&1'
  local path = files.replace(settings.folder .. "/task", serialize.encode(task))
  local command =
    { "sh", "-c", script, tostring(limit), table.unpack(settings.lua("groups", "LUCL_CHECK_TASK=" .. path)) }
  local flags = table.move(settings.flags, 1, #settings.flags, #FLAGS + 1, { table.unpack(FLAGS) })
  flags[#flags + 1] = flag
  local outcome = oclgrind.run(flags, command)
  settings.interrupted = outcome.interrupted
  if outcome.interrupted then error("lucl was interrupted", 0) end
  local result = { findings = outcome.findings, task = task }
  for _, note in ipairs(outcome.notes) do
    result[note:match "^%a*"] = note:match " (.*)"
  end
  for i, finding in ipairs(outcome.findings) do
    local fatal = finding.report:find "^OCLGRIND FATAL ERROR" and (outcome.findings[i + 1] or finding).report
    result.failed = fatal and fatal:match "^[^\n]*" or result.failed
    result.strayed = result.strayed or finding.report:find(OUT_OF_BOUNDS) ~= nil
    if fatal then
      result.findings, result.groups = {}, nil
    end
  end
  result.failed = result.failed and (task.capture.problem and "" or "Oclgrind cannot run it: ") .. result.failed
    or outcome.status == KILLED and ("one group takes Oclgrind more than %d s, or waits for another"):format(limit)
    or ("Oclgrind ended with exit code %d"):format(outcome.status)
  return result
end

---A line of a source, as its `#line` directives number them.
---@param source string
---@param at {file: string, line: integer}
---@return string
local function code_at(source, at)
  local file, number = "source", 1
  for line in source:gmatch "([^\n]*)\n?" do
    local next_number, name = line:match '^#line (%d+) "(.*)"'
    if file == at.file and number == at.line and not name then return text.printable(line:match "^%s*(.-)%s*$", 100) end
    file, number = name or file, math.tointeger(next_number) or number + 1
  end
  return ""
end

---Oclgrind names work-items and groups as it ran them.
---@param report string
---@param task lucl.check.Task
---@param order string
---@return string[] names Each with the ids of the real launch
local function entities(report, task, order)
  local range, names, linear = assert(task.capture.site.range), {}, {}
  for id in order:gmatch "%d+" do
    table.insert(linear, math.tointeger(id))
  end
  for line in report:gmatch "[^\n]+" do
    local position, item = line:match "[Gg]roup:? *%((%d+)", { line:match "Local%((%d+),(%d+),(%d+)" }
    local rest, ids = position and linear[position + 1], {}
    for i, size in ipairs(rest and task.group or {}) do
      local count = -(-range.global_size[i] // size)
      ids[i] = item[1] and rest % count * size + item[i] + (range.offset and range.offset[i] or 0) or rest % count
      rest = rest // count
    end
    if rest then
      table.insert(names, ("%s (%s)"):format(item[1] and "Work-item" or "Group", table.concat(ids, ", ")))
    end
  end
  return names
end

---@param faults lucl.check.Faults
---@param report string Oclgrind's
---@param task lucl.check.Task
---@param order string
---@param step lucl.layer.Step
local function add_fault(faults, report, task, order, step)
  local who, lines, at, labels = entities(report, task, order), {}, {}, {}
  local is_barrier = report:find(DIVERGENCE)
  for line, file in report:gmatch "At line (%d+) %b() of ([^\n]*)" do
    local name = file == "the kernel's source" and "source" or file:gsub(":$", "")
    table.insert(at, { file = name, line = math.tointeger(line) })
  end
  for i, place in ipairs(at) do
    local name = is_barrier and (i == 1 and who[#who] or "The others") or who[i] or "A work-item"
    lines[i] = ("%s at %s: %s"):format(name, Faults.place(place), code_at(task.source.text, place))
  end
  table.sort(at, function(a, b)
    return a.line < b.line
  end)
  for i, place in ipairs(at) do
    if Faults.place(place) ~= labels[1] then labels[i] = Faults.place(place) end
  end
  local kind, space = report:match "^(%S+) data race at (%a+)"
  local access, where = report:match(OUT_OF_BOUNDS)
  local what = access and ("%ss out of bounds in %s memory"):format(access, where)
    or kind and ("has a %s race in %s memory"):format(kind:lower(), space)
    or is_barrier and "has a divergent " .. (report:match "^[^\n]-%((.-)%)" or "barrier")
    or "has a fault: " .. report:match("^[^\n]*"):gsub(" address 0x%x+", "")
  local heading = ("%s%s %s"):format(at[1] and table.concat(labels, " and ") .. ": " or "", step.site.name, what)
  local only = report:match "Only (%d+ out of %d+)"
  lines[#lines + 1] = only and ("Only %s work-items of the group reach it."):format(only) or nil
  lines[#lines + 1] = is_barrier and "What the kernel does from there is undefined, and may cause other faults." or nil
  if space == "global" and report:find "(Group%b()).*%1" then
    table.insert(lines, "They are of one group. Only a barrier with CLK_GLOBAL_MEM_FENCE orders them.")
  end
  lines[#lines + 1] = faults:launch(step)
  faults:add(heading, nil, 0, function()
    return table.unpack(lines)
  end).priority = is_barrier and 1 or 0
end

---The search for races takes much memory, so large buffers are cut short first. Early groups seldom reach far in.
---Barriers mostly diverge in the last groups, which then run without that search.
---@param capture lucl.layer.Capture
---@param source lucl.layer.Source
---@param seconds number
---@param settings lucl.check.Settings
---@return lucl.check.Simulation[] simulations The first is the search for races
local function check_launch(capture, source, seconds, settings)
  local task = task_of(capture, source, math.min(SMALL / capture.size, 1), seconds)
  local first = simulate(task, settings, "--data-races")
  if task.share == 1 or not first.groups then return { first } end
  local room = math.min(uv.get_free_memory(), uv.get_constrained_memory() - 1 & math.maxinteger) / 2
  if first.strayed and STATE * capture.size < room then
    return { simulate(task_of(capture, source, 1, seconds), settings, "--data-races") }
  elseif first.strayed then
    local why = "to find races, Oclgrind would need %s of memory"
    first = { findings = {}, task = task, failed = why:format(text.bytes(STATE * capture.size)) }
  end
  local may_wait = (source.text .. table.concat(source.options)):find "barrier" or source.unknown
  return { first, may_wait and simulate(task_of(capture, source, 1, seconds / 2), settings) or nil }
end

---Checks the kernel's first captured launch, its last and one between. Raises where it has none, or no source.
---@param faults lucl.check.Faults
---@param log lucl.layer.Log
---@param kernel lucl.check.Kernel
---@param seconds number
---@param settings lucl.check.Settings
---@return lucl.check.Races
return function(faults, log, kernel, seconds, settings)
  local captures, covered = of_run.captures(kernel), { launches = 0, groups = 0, total = 0 }
  local source, count = sources.of(log, kernel.site), math.min(#captures, 3)
  local is_bounded, has_diverged = kernel.has_strayed or not next(kernel.reasons), false
  local function add(simulation, step)
    for _, finding in ipairs(simulation.findings) do
      -- After one divergent barrier, every later one is out of step too. And C programs index past a row on purpose.
      local report = finding.report
      local is_known = report:find(OUT_OF_BOUNDS) and is_bounded or report:find(DIVERGENCE) and has_diverged
      has_diverged = has_diverged or report:find(DIVERGENCE) ~= nil
      if not is_known and not report:find "^Index %b() exceeds" then
        add_fault(faults, report, simulation.task, simulation.order or "", step)
      end
    end
  end
  for i = 1, count do
    local capture = captures[1 + (#captures - 1) * (i - 1) // math.max(count - 1, 1)]
    local simulations = check_launch(capture, source, seconds / count, settings)
    local result = simulations[1]
    for _, simulation in ipairs(simulations) do
      add(simulation, kernel.steps[capture.site])
    end
    if not result.groups then return tables.copy(covered, { why = result.failed }) end
    covered.launches, covered.groups = covered.launches + 1, covered.groups + math.tointeger(result.groups)
    covered.total = covered.total + select(2, group_of(capture.site))
  end
  return covered
end
