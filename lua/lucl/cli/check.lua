-- lucl check: runs a script, a sweep file or busted under Oclgrind, and sums up what that finds.
--
-- Oclgrind must be loaded when a process starts, so the command runs itself again under it, with the flag --inner.
local errors = require "lucl.errors"
local text = require "lucl.text"
local uv = require "luv"

local command = {}

local FOUND, NOT_CHECKED = 1, 2
local SWEEP_TIMEOUT = 600 -- seconds for one launch: Oclgrind is thousands of times slower than a device

function command.configure(parser)
  parser:flag("--uninitialized", "Also find uses of uninitialized values (slower, and not always right)")
  parser:flag("--uniform-writes", "Also count it as a race when work-items write the same value")
  parser:option("--only", "Give a sweep's parameter or axis these values, as in n=64"):argname("NAME=VALUES"):count "*"
  parser:option("--count", "Try at most this many of a sweep's configurations"):argname("N"):convert(tonumber)
  parser:flag("--inner"):hidden(true)
  parser:argument("script", "A Lua script, a sweep file, or the word busted")
  parser:argument("arguments", "Its arguments; put -- before any that starts with a dash"):args "*"
  parser:epilog "Exits with 1 for a fault, with the script's code if it fails, and with 2 if it launches no kernel."
end

---Launches each configuration, with as little timing as a sweep allows. Its journal is neither read nor written.
---@param returned table What the sweep file returned
---@param options table
---@return integer exit_code
local function check_sweep(returned, options)
  local sweep = require("lucl.cli.sweep_file").adopt(returned, options.script)
  for key in ("journal shard device devices objective metrics energy cache"):gmatch "%S+" do
    sweep[key] = nil
  end
  sweep.quiet, sweep.mode, sweep.precision, sweep.timeout = true, "single", 3, SWEEP_TIMEOUT
  if options.count then sweep.budget = { count = options.count } end
  for _, setting in ipairs(options.only) do
    require("lucl.cli.sweep_flags").narrow(sweep, setting)
  end
  local results = require("lucl").sweep(sweep)
  if results.stopped == "interrupt" then error("interrupted!", 0) end
  local blocks, counts = { { sentence = require("lucl.report.content").tally(results) } }, results.counts
  if #results.rows > counts.ok then blocks[2] = require("lucl.report.row_tables").failures(results) end
  local unchecked = require("lucl.report.phrases").without_winner(results)
  for _, sentence in ipairs(unchecked) do
    table.insert(blocks, { sentence = sentence })
  end
  print(require("lucl.report.text").blocks(blocks))
  return (unchecked[1] or counts.wrong + counts.overrun + counts.crash + counts.timeout > 0) and FOUND or 0
end

---@param options table
---@return integer exit_code
local function run_inner(options)
  -- Oclgrind runs a launch only when its queue is flushed, as it is when the Lua state closes.
  local exit = os.exit
  rawset(os, "exit", function(code)
    exit(code, true)
  end)
  local interpreter = require "lucl.cli.interpreter"
  if options.script == "busted" then
    if not package.searchpath("busted.runner", package.path) then
      errors.raise "busted is not installed for Lua 5.4; on Debian and Ubuntu: apt install lua-busted"
    end
    interpreter.prepare()
    rawset(_G, "arg", { [0] = "busted", table.unpack(options.arguments) })
    require "busted.runner" { standalone = false }
    return 0
  end
  local _, returned = interpreter.script { [0] = arg[0], options.script, table.unpack(options.arguments) }
  local is_plain_table = type(returned) == "table" and not errors.result_type(returned)
  if is_plain_table and (returned.source or returned.file or returned.pipeline or returned.run and returned.args) then
    return check_sweep(returned, options)
  end
  if options.only[1] or options.count then errors.raise "--only and --count are for a file that returns a sweep" end
  return 0
end

---The words that started this process, with --inner added.
---@return string[]
local function inner_command()
  local first = 0
  while arg[first - 1] do
    first = first - 1
  end
  local words = table.move(arg, first + 1, 1, 2, { uv.exepath() })
  table.insert(words, "--inner")
  return table.move(arg, 2, #arg, #words + 1, words)
end

function command.run(options)
  if options.inner then return run_inner(options) end
  local script <close>, problem = io.open(options.script)
  if not script and options.script ~= "busted" then errors.raise("cannot read %s", problem) end
  local flags = { "--data-races" }
  if options.uninitialized then table.insert(flags, "--uninitialized") end
  if options.uniform_writes then table.insert(flags, "--uniform-writes") end
  local outcome = require "lucl.cli.oclgrind"(flags, inner_command())
  for _, finding in ipairs(outcome.findings) do
    local repeats = finding.count > 1 and ("\t(reported %s times)\n"):format(text.count(finding.count)) or ""
    io.stderr:write(finding.report, "\n", repeats, "\n")
  end
  local status, faults = outcome.status, #outcome.findings
  local verdicts = { faults > 0 and text.plural(faults, "fault") or nil }
  if status ~= 0 then table.insert(verdicts, ("the script failed with exit code %d"):format(status)) end
  if faults == 0 and not outcome.launched then
    table.insert(verdicts, "nothing was checked: lucl launched no kernel")
  end
  io.stderr:write("lucl check: ", verdicts[1] and table.concat(verdicts, "; ") or "no faults found", "\n")
  if faults > 0 then return FOUND end
  return (status ~= 0 or outcome.launched) and status or NOT_CHECKED
end

return command
