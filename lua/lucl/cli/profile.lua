-- lucl profile: where another program's time goes.
local Run = require "lucl.layer.run"
local core = require "lucl.core"
local files = require "lucl.files"
local profile = require "lucl.profile"
local program_flags = require "lucl.cli.program_flags"
local uv = require "luv"

---Finds out whether the program opens or creates a file that the profile is to be saved to, such as a kernel's source.
---@param path string
---@return fun() protect To call after the run, so that saving does not replace such a file
local function watch(path)
  local existed = files.kind(path)
  local opens = existed == "file" and core.watch_opens(path)
  return function()
    local is_used = opens and uv.fs_read(opens, 4096) or not existed and files.kind(path)
    if opens then uv.fs_close(opens) end
    if is_used then files.note_input(path, "the program opened it") end
  end
end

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
    files.note_program(options.command)
    local protections = {}
    for _, path in ipairs(options.output) do
      profile.check_path(path)
      files.refuse_input(path)
    end
    for i, path in ipairs(options.output) do
      protections[i] = watch(path)
    end
    -- A closing terminal signals twice, and the second must not cost the profile.
    local _ <close> = core.defer_signals()
    local run <close> = Run.start(options.command, { sample = options.sample })
    for _, protect in ipairs(protections) do
      protect()
    end
    local why = run:why_unseen()
    if why then
      program_flags.say("lucl: %s", why)
      return program_flags.failure(run.exit_code)
    end
    local found = profile.of_run(run, options.sample)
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
