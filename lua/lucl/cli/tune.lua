-- lucl tune: the best work-group sizes for another program, verified.
local Input = require "lucl.layer.input"
local Run = require "lucl.layer.run"
local confirm = require "lucl.tune.confirm"
local files = require "lucl.files"
local program_flags = require "lucl.cli.program_flags"
local sources = require "lucl.layer.sources"
local text = require "lucl.text"
local tune = require "lucl.tune"
local tuned = require "lucl.tune.file"

local say = program_flags.say

---The one run that the user sees, and the search on what it showed.
---@param start lucl.tune.Start
---@param limit integer
---@return lucl.tune.Outcome outcome, string program Its name
local function run_and_search(start, limit)
  local run <close> = start(tune.plan(limit), 1, 2)
  local why = run:why_unseen()
  if why then error(text.printable(why), 0) end
  if run.exit_code ~= 0 then
    error(text.printable(("%s exited with %d, so it cannot be tuned"):format(run.name, run.exit_code)), 0)
  end
  for _, note in ipairs(run.log.notes) do
    say("Note: %s.", note)
  end
  return tune.search(run.log, say), run.name
end

---@param path string
---@param program string Its name
---@param outcome lucl.tune.Outcome
local function save(path, program, outcome)
  local kept, removed = tuned.update(path, program, outcome.entries, outcome.unsafe)
  local function earlier(count)
    return text.plural(count, "earlier entry", "earlier entries")
  end
  if outcome.entries[1] then
    say("Saved %s. To use them: lucl run --tuned %s -- PROGRAM...", text.plural(#outcome.entries, "size"), path)
  else
    say("No size was saved to %s.", path)
  end
  if kept > 0 then say("Kept %s.", earlier(kept)) end
  if removed > 0 then say("Removed %s for launches whose results change with their size.", earlier(removed)) end
end

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser:option("-o --output", "The file to add to; by default the program's name and .tuned"):argname "FILE"
    parser
      :option("--runs", "Confirm the gain by running the program N more times with the new sizes, and N without")
      :argname("N")
      :convert(program_flags.count)
    program_flags.configure_limit(parser)
    program_flags.configure(parser)
    parser:epilog "The program runs once, unless you give --runs."
  end,

  run = function(options)
    local path, runs = options.output or options.command[1]:match "[^/]*$" .. ".tuned", options.runs
    if runs == 1 then error("--runs must be at least 2, to tell a gain from chance", 0) end
    tuned.existing(path)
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
    local outcome, program = run_and_search(start, options.limit)
    protect()
    if runs and outcome.entries[1] then
      local confirmed = confirm(start, outcome.entries, runs, say)
      if not confirmed then table.move(outcome.entries, 1, #outcome.entries, #outcome.unsafe + 1, outcome.unsafe) end
      outcome.entries = confirmed or {}
    end
    save(path, program, outcome)
  end,
}
