-- lucl tune: the best work-group sizes for another program, verified.
local Tuner = require "lucl.tune"
local program_flags = require "lucl.cli.program_flags"
local text = require "lucl.text"
local tuned = require "lucl.tune.file"

---@param message string
---@param ... any
local function say(message, ...)
  print(text.printable(message:format(...)))
  io.stdout:flush()
end

---@type lucl.Subcommand
return {
  configure = function(parser)
    parser:option("-o --output", "The file to write; by default the program's name and .tuned"):argname "FILE"
    parser:option("--runs", "Pairs of runs that measure the gain", "7"):argname("N"):convert(program_flags.count)
    program_flags.configure_limit(parser)
    program_flags.configure(parser)
    parser:epilog "The program runs many times, and what it prints is hidden."
  end,

  run = function(options)
    local path = options.output or options.command[1]:match "[^/]*$" .. ".tuned"
    tuned.check_path(path)
    if options.runs < 2 then error("--runs must be at least 2, to tell a gain from chance", 0) end
    local tuner = Tuner.new { command = options.command, limit = options.limit, runs = options.runs, say = say }
    local entries = tuner:tune()
    tuned.save(path, tuner.title, entries)
    if entries[1] then
      say("Saved %s. To use them: lucl run --tuned %s -- %s", text.plural(#entries, "size"), path, tuner.title)
    else
      say("Nothing was worth changing, so %s has no entries.", path)
    end
  end,
}
