-- lucl tune: faster variants of another program's kernels, verified.
local Input = require "lucl.layer.input"
local Run = require "lucl.layer.run"
local confirm = require "lucl.tune.confirm"
local files = require "lucl.files"
local folder = require "lucl.capture.folder"
local of_run = require "lucl.launch.of_run"
local program_flags = require "lucl.cli.program_flags"
local sources = require "lucl.layer.sources"
local sweep_file = require "lucl.cli.sweep_file"
local text = require "lucl.text"
local tune_edited = require "lucl.tune.edited"
local tune_program = require "lucl.tune.program"
local tuned = require "lucl.tune.file"

local say = program_flags.say

---@param least number Which is allowed only if it is 0 and `allows_least` is set
---@param allows_least boolean?
---@return fun(given: string): number?, string?
local function number_above(least, allows_least)
  return function(given)
    local number = tonumber(given)
    if number and number < math.huge and (number > least or allows_least and number == least) then return number end
    return nil, ("expected a number %s %d, got '%s'"):format(allows_least and "from" or "above", least, given)
  end
end

---The one run that the user sees, and the search on what it showed.
---@param start lucl.tune.Start
---@param options table
---@param earlier lucl.TunedEntry[]
---@return lucl.tune.Found found, string program Its name
local function run_and_search(start, options, earlier)
  local run <close> = start(of_run.plan { limit = options.limit }, 1, 2)
  local why = run:why_unseen()
  if why then error(text.printable(why), 0) end
  if run.exit_code ~= 0 then
    error(text.printable(("%s exited with %d, so it cannot be tuned"):format(run.name, run.exit_code)), 0)
  end
  for _, note in ipairs(run.log.notes) do
    say("Note: %s.", note)
  end
  local found, was_built = tune_program(run.log, options, say), {}
  for _, site in ipairs(run.log.sites) do
    if site.program then was_built[tuned.spell(sources.trace(run.log, site.program).key or 0)] = true end
  end
  -- What an earlier tolerance allowed must not outlast a tuning with another, or with none.
  for _, entry in ipairs(earlier) do
    if entry.tolerance and not entry.edited and was_built[entry.program] then table.insert(found.unsafe, entry) end
  end
  return found, run.name
end

---@param path string
---@param program string Its name
---@param found lucl.tune.Found
local function save(path, program, found)
  local kept, removed = tuned.update(path, program, found.entries, found.unsafe)
  local function earlier(count)
    return text.plural(count, "earlier entry", "earlier entries")
  end
  if found.entries[1] then
    say("Saved %s. To use it: lucl run --tuned %s -- PROGRAM...", text.plural(#found.entries, "kernel"), path)
  else
    say("Nothing was saved to %s.", path)
  end
  if kept > 0 then say("Kept %s.", earlier(kept)) end
  if removed > 0 then say("Removed %s for kernels whose results changed.", earlier(removed)) end
end

---@param options table
local function from_folder(options)
  if options.command[1] or options.runs then error("--from takes a folder alone, and runs no program", 0) end
  local path = options.from:gsub("/sweep%.lua$", ""):gsub("(.)/+$", "%1")
  local output = options.output or error("--from needs -o FILE, the tuned file to create or add to", 0)
  tuned.existing(output)
  local own, sweep = folder.original(path), sweep_file.load(path .. "/sweep.lua")
  files.refuse_input(output)
  local entry = tune_edited(own, sweep, options, say)
  entry.edited = path:match "[^/]*$"
  save(output, entry.edited, { entries = { entry }, unsafe = {} })
end

---@param options table
local function from_program(options)
  if not options.command[1] then error("give a program after --, or a captured folder with --from", 0) end
  local path, runs = options.output or options.command[1]:match "[^/]*$" .. ".tuned", options.runs
  if runs == 1 then error("--runs must be at least 2, to tell a gain from chance", 0) end
  local earlier = tuned.existing(path)
  files.note_program(options.command)
  files.refuse_input(path)
  if runs then
    local message =
      "The program will run up to %d times, each with the same input. Only the first run's output is shown."
    say(message, 1 + 2 * runs)
  end
  local input <close> = runs and Input.new() or nil
  local function start(plan, output, messages)
    local run =
      Run.start(sources.without_caches(options.command), plan, { input and input:open() or 0, output, messages })
    if not run.interrupted then return run end
    run:__close()
    error("interrupted!", 0)
  end

  local protect = program_flags.watch(path)
  local found, program = run_and_search(start, options, earlier)
  protect()
  if runs and found.entries[1] then
    local confirmed = confirm(start, found.entries, runs, say)
    if not confirmed then table.move(found.entries, 1, #found.entries, #found.unsafe + 1, found.unsafe) end
    found.entries = confirmed or {}
  end
  save(path, program, found)
end

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser:option("-o --output", "The file to add to; by default the program's name and .tuned"):argname "FILE"
    parser:option("--from", "Instead of a program: sweep a captured folder as you edited it"):argname "FOLDER"
    parser:option("--seconds", "The most that the search takes; by default 60"):argname("S"):convert(number_above(0))
    parser
      :option("--runs", "Confirm the gain by running the program N more times with the variants, and N without")
      :argname("N")
      :convert(program_flags.count)
    parser
      :option("--rtol", "A relative tolerance, which allows other rounding")
      :argname("R")
      :convert(number_above(0, true))
    parser:option("--atol", "An absolute tolerance, likewise"):argname("A"):convert(number_above(0, true))
    program_flags.configure_limit(parser)
    program_flags.configure(parser, true)
    parser:epilog "The program runs once, unless you give --runs. Without a tolerance, no result changes by a bit."
  end,

  run = function(options)
    options.tolerance = (options.rtol or options.atol) and { rtol = options.rtol, atol = options.atol }
    return (options.from and from_folder or from_program)(options)
  end,
}
