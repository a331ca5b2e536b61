-- lucl run: another program, with the kernels that lucl tune found.
local Run = require "lucl.layer.run"
local build_cache = require "lucl.layer.build_cache"
local outcomes = require "lucl.tune.outcomes"
local plan = require "lucl.layer.plan"
local program_flags = require "lucl.cli.program_flags"
local text = require "lucl.text"
local tuned = require "lucl.tune.file"
local uv = require "luv"

local say = program_flags.say

---@param entry lucl.TunedEntry
---@param outcome lucl.TunedOutcome
local function report(entry, outcome)
  local launches = text.plural(outcome.applied + outcome.own, "launch", "launches")
  local verdict = outcome.applied == 0 and "not applied"
    or outcome.own == 0 and "applied to " .. launches
    or ("applied to %s of %s"):format(text.count(outcome.applied), launches)
  say("lucl: %s: %s", tuned.label(entry), verdict)
  for i, count in ipairs(outcome.by_variant) do
    if count > 0 then say("  %s took %s", outcomes.variant_label(entry, i), text.count(count)) end
  end
  for _, reason in ipairs(outcome.reasons) do
    say("  %s", reason)
  end
end

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser:option("--tuned", "The file that lucl tune wrote"):argname("FILE"):count(1)
    parser:flag("-v --verbose", "Say what applied, even where standard error is not a terminal")
    program_flags.configure(parser)
    parser:epilog "The exit code is the program's. lucl says at the end what did not apply, and why."
  end,

  run = function(options)
    local entries, began = tuned.load(options.tuned), os.time()
    options.command.env = plan.NO_CACHES
    local run <close> = Run.start(options.command, { variants = tuned.variants(entries) })
    local found, was_loaded = tuned.outcomes(entries, run)
    if not was_loaded then
      say("lucl: nothing was applied: %s", run:why_unseen() or "the layer could not read its variants")
      return run.exit_code
    end
    local says_all = options.verbose or uv.guess_handle(2) == "tty"
    for i, entry in ipairs(entries) do
      if says_all or found[i].applied == 0 or found[i].own > 0 then report(entry, found[i]) end
    end
    if entries[1] then build_cache.trim(began - 1) end
    return run.exit_code
  end,
}
