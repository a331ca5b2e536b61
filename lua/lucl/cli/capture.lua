-- lucl capture: from another program's launch to a sweep file on its real data.
local Run = require "lucl.layer.run"
local folder = require "lucl.capture.folder"
local launch = require "lucl.capture.launch"
local options = require "lucl.options"
local plans = require "lucl.layer.plan"
local program_flags = require "lucl.cli.program_flags"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local text = require "lucl.text"
local uv = require "luv"

local say = program_flags.say

---@param given table The command's options
---@param kernels string[] Empty for all
---@return lucl.capture.Plan
local function plan_for(given, kernels)
  local entries = { { number = 1, launch = given.launch } }
  for i, kernel in ipairs(kernels) do
    entries[i] = { number = i, kernel = kernel, launch = given.launch }
  end
  return { sample = plans.RARELY, limit = given.limit, entries = entries }
end

---@param run lucl.capture.Run
---@param capture lucl.capture.Capture
---@param given table
---@return true
local function write(run, capture, given)
  local name = capture.site.name
  local loaded = launch.load(capture, sources.of(run.log, capture.site.program), given.limit)
  local origin = ("Launch %d of %s, captured from: %s"):format(given.launch, name, run.command)
  local path, kept = folder.write(loaded, given.output, origin)
  if kept then say("%s has files that lucl did not write as they are, so it is left alone.", kept) end
  say("Captured %s. To tune it: lucl sweep %s/sweep.lua", name, path)
  if loaded.source.unknown then say("It still needs the program's own headers: %s.", loaded.source.unknown) end
  return true
end

---Writes the first capture of each kernel.
---@param run lucl.capture.Run
---@param given table
---@param outcomes table<string, true|string> By kernel: that it was written, or why not
---@return string[] from_binaries The kernels whose source the run did not show
local function write_all(run, given, outcomes)
  local from_binaries, seen = {}, {}
  for _, capture in ipairs(run.log.captures) do
    local name = capture.site.name
    if not seen[name] then
      seen[name] = true
      local written, why = sources.try(write, run, capture, given)
      outcomes[name] = written or why
      if sources.trace(run.log, capture.site.program).origin == "binary" then table.insert(from_binaries, name) end
    end
  end
  return from_binaries
end

---@param run lucl.capture.Run
---@param given table
---@param outcomes table<string, true|string>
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
    local run <close> = Run.start(sources.showing(given.command), plan_for(given, given.kernel))
    local why = run:why_unseen()
    if why then
      say("lucl: %s", why)
      return program_flags.failure(run.exit_code)
    end
    local from_binaries = write_all(run, given, outcomes)
    if from_binaries[1] and not run.interrupted then
      say(
        "%s came from a binary. In case that is a cache, the program runs again with binaries refused.",
        from_binaries[1]
      )
      local plan = tables.copy(plan_for(given, from_binaries), { refuse_binaries = true })
      local nowhere = assert(uv.fs_open("/dev/null", "w", 0))
      local again <close> = Run.start(sources.showing(given.command), plan, { Run.input_again(), nowhere, nowhere })
      write_all(again, given, outcomes)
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
