-- lucl run: another program, with the work-group sizes that lucl tune found.
local Run = require "lucl.layer.run"
local program_flags = require "lucl.cli.program_flags"
local sources = require "lucl.layer.sources"
local tuned = require "lucl.tune.file"

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser:option("--tuned", "The file that lucl tune wrote"):argname("FILE"):count(1)
    program_flags.configure(parser)
    parser:epilog "The exit code is the program's. lucl prints something only where an entry did not apply."
  end,

  run = function(options)
    local entries = tuned.load(options.tuned)
    local run <close> = Run.start(sources.without_caches(options.command), { rules = tuned.rules(entries) })
    local why = run:why_unseen()
    if why then
      program_flags.say("lucl: no size was changed: %s", why)
      return run.exit_code
    end
    local unused = {}
    for i, entry in ipairs(entries) do
      if not run.log.resized[i] then table.insert(unused, tuned.label(entry)) end
    end
    if unused[1] then
      local message = "lucl: not applied, since no launch had the tuned source, options, device and range: %s"
      program_flags.say(message, table.concat(unused, ", "))
    end
    return run.exit_code
  end,
}
