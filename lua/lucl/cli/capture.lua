-- lucl capture: from another program's launch to a sweep file on its real data.
local Run = require "lucl.layer.run"
local capture = require "lucl.capture"
local folder = require "lucl.capture.folder"
local options = require "lucl.options"
local plans = require "lucl.layer.plan"
local program_flags = require "lucl.cli.program_flags"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local text = require "lucl.text"

local say = program_flags.say

---@param given table The command's options
---@return lucl.layer.Plan
local function plan_for(given)
  local rules = {}
  for i = 1, math.max(#given.kernel, 1) do
    rules[i] = { action = "capture_one", kernel = given.kernel[i], launch = given.launch }
  end
  return { sample = plans.RARELY, limit = given.limit, rules = rules }
end

---@param run lucl.layer.Run
---@param captured lucl.layer.Capture
---@param given table
---@return true|string outcome True, or why it failed
local function save(run, captured, given)
  local name = captured.site.name
  local origin = ("Launch %d of %s, captured from %s."):format(given.launch, name, run.name)
  local saved, why = sources.try(capture.save, run.log, captured, given.output, origin)
  if not saved then
    return why --[[@as string]]
  end
  if saved.passed_over then say("%s has files that are edited or in use, so it is left alone.", saved.passed_over) end
  if saved.failure then
    local message = "%s was written, but its sweep does not give the program's results (%s). Either they vary from "
      .. "run to run, or they depend on more than the kernel's arguments"
    return message:format(saved.path, saved.failure)
  end
  say("Captured %s. To tune it: lucl sweep %s/sweep.lua", name, saved.path)
  if saved.overrun then
    say("The kernel writes out of bounds (%s). To find the line: lucl check %s/sweep.lua", saved.overrun, saved.path)
  end
  if not saved.launch.has_output then
    say "That launch wrote no new, finite values, so the sweep verifies nothing. --launch chooses another."
  end
  local unknown = saved.launch.source.unknown
  if unknown then say("It still needs the program's own headers: %s.", unknown) end
  return true
end

---@param run lucl.layer.Run
---@param given table
---@param outcomes table<string, true|string> By kernel
local function explain_missing(run, given, outcomes)
  local counts = {}
  for _, site in ipairs(run.log.sites) do
    if site.kind == "kernel" then counts[site.name] = (counts[site.name] or 0) + site.count end
  end
  local names = tables.sorted_keys(counts)
  if not names[1] then say "The program launched no kernel." end
  for _, name in ipairs(given.kernel[1] and given.kernel or names) do
    if not outcomes[name] and not counts[name] then
      local launched = names[1] and "; it launched " .. table.concat(names, ", ") or ""
      outcomes[name] = ("the program never launched it%s%s"):format(options.suggest(name, names), launched)
    elseif not outcomes[name] and (counts[name] >= given.launch and run.exit_code ~= 0) then
      outcomes[name] = ("the program ended during that launch, with %d"):format(run.exit_code)
    elseif not outcomes[name] then
      local launches = text.plural(counts[name], "time")
      outcomes[name] = ("it was launched %s, and no process reached launch %d"):format(launches, given.launch)
    end
  end
end

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser:option("-k --kernel", "Capture this kernel; by default, every one"):argname("NAME"):count "*"
    parser:option("--launch", "Which of its launches, from 1", "1"):argname("N"):convert(program_flags.count)
    parser:option("-o --output", "The folder that takes a folder for each kernel", "captured"):argname "FOLDER"
    program_flags.configure_limit(parser)
    program_flags.configure(parser)
  end,

  run = function(given)
    folder.make(given.output)
    local outcomes = {}
    local run <close> = Run.start(sources.without_caches(given.command), plan_for(given))
    local why = run:why_unseen()
    if why then
      say("lucl: %s", why)
      return program_flags.failure(run.exit_code)
    end
    for _, captured in ipairs(run.log.captures) do
      local name = captured.site.name
      outcomes[name] = outcomes[name] or save(run, captured, given)
    end
    explain_missing(run, given, outcomes)
    for _, note in ipairs(run.log.notes) do
      say("Note: %s.", note)
    end
    local written, failed = false, false
    for _, name in ipairs(tables.sorted_keys(outcomes)) do
      written = written or outcomes[name] == true
      failed = failed or outcomes[name] ~= true
      if outcomes[name] ~= true then say("Cannot capture %s: %s.", name, outcomes[name]) end
    end
    if not written or failed and given.kernel[1] then return program_flags.failure(run.exit_code) end
    return run.exit_code
  end,
}
