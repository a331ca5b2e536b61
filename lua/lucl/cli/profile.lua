-- lucl profile: where another program's time goes.
local Run = require "lucl.layer.run"
local profile = require "lucl.profile"
local program_flags = require "lucl.cli.program_flags"

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser
      :option("-o --output --save", "Write this file: .html, .txt, or .json for Perfetto and lucl diff")
      :argname("FILE")
      :count "*"
    parser:option("--sample", "Time one launch in this many", "1"):argname("N"):convert(program_flags.count)
    program_flags.configure(parser)
    parser:epilog "The summary goes to standard error, and the exit code is the program's."
  end,

  run = function(options)
    for _, path in ipairs(options.output) do
      profile.check_path(path)
    end
    local run <close> = Run.start(options.command, { sample = options.sample })
    local why = run:why_unseen()
    if why then
      program_flags.say("lucl: %s", why)
      return program_flags.failure(run.exit_code)
    end
    local found = profile.of_run(run, options.sample)
    program_flags.say("\n%s", found)
    for _, path in ipairs(options.output) do
      found:save(path)
    end
    return run.exit_code
  end,
}
