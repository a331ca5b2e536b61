-- lucl profile: where another program's time goes.
local core = require "lucl.core"
local files = require "lucl.files"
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
    parser:flag("--count", "Count each costly kernel's bytes and FLOPs, for its GB/s and FLOP/s")
    program_flags.configure(parser)
    parser:epilog "The summary goes to standard error, and the exit code is the program's."
  end,

  run = function(options)
    files.note_program(options.command)
    local protections = {}
    for _, path in ipairs(options.output) do
      profile.check_path(path)
      files.refuse_input(path)
    end
    for i, path in ipairs(options.output) do
      protections[i] = program_flags.watch(path)
    end
    -- A closing terminal signals twice, and the second must not cost the profile.
    local _ <close> = core.defer_signals()
    local run <close> = profile.run(options.command, options.sample, options.count)
    for _, protect in ipairs(protections) do
      protect()
    end
    local why = run:why_unseen()
    if why then
      program_flags.say("lucl: %s", why)
      return program_flags.failure(run.exit_code)
    end
    local found = profile.of_run(run, options.sample, options.count)
    program_flags.say("\n%s", found)
    local exit_code = run.exit_code
    for _, path in ipairs(options.output) do
      local ok, problem = pcall(found.save, found, path)
      if not ok then
        program_flags.say("lucl: %s", problem)
        exit_code = program_flags.failure(exit_code)
      end
    end
    return exit_code
  end,
}
