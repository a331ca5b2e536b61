-- lucl check: another program or a sweep file on its own device, or a script or busted under Oclgrind.
--
-- Oclgrind and the layer must be loaded when a process starts, so the command runs itself again, with --inner.
local cl = require "lucl"
local errors = require "lucl.errors"
local files = require "lucl.files"
local oclgrind = require "lucl.check.oclgrind"
local program_flags = require "lucl.cli.program_flags"
local sweep_file = require "lucl.cli.sweep_file"
local tables = require "lucl.tables"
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
  parser
    :option("--seconds", "Oclgrind's time for the groups of a program's or a sweep's launches", "5")
    :argname("S")
    :convert(function(given)
      local seconds = tonumber(given)
      return seconds and seconds >= 0 and seconds < 1e8 and seconds or nil, "--seconds takes a number from 0"
    end)
  program_flags.configure_limit(parser)
  parser:option("--inner"):hidden(true)
  parser:argument("script", "A Lua script, a sweep file, the word busted, or after -- a program")
  parser:argument("arguments", "Its arguments; put -- before any that starts with a dash"):args "*"
  parser:epilog "Exits with 1 for a fault, with 2 if nothing was checked, and else with the program's or script's code."
  -- argparse's own exit code for a mistyped option, 1, would read as a fault.
  parser.error = function(_, message)
    error(("%s\n\n%s"):format(message, parser:get_usage()), 0)
  end
end

---Launches each configuration, with as little timing as a sweep allows. Its journal is neither read nor written.
---@param sweep table
---@param options table
---@return integer exit_code
local function check_sweep(sweep, options)
  if options.inner == "either" then
    oclgrind.tell "sweep"
    return 0
  end
  local device = options.inner == "device" and (sweep.device or (sweep.devices or {})[1]) or nil
  for key in ("journal shard device devices objective metrics energy cache"):gmatch "%S+" do
    sweep[key] = nil
  end
  sweep.device = device and pcall(cl.device, device) and device or nil
  sweep.quiet, sweep.mode, sweep.precision, sweep.timeout = true, "single", 3, SWEEP_TIMEOUT
  if options.count then sweep.budget = { count = options.count } end
  for _, setting in ipairs(options.only) do
    require("lucl.cli.sweep_flags").narrow(sweep, setting)
  end
  local results = cl.sweep(sweep)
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
  if sweep_file.is_t1(options.script) then return check_sweep(sweep_file.load(options.script), options) end
  local _, returned = interpreter.script { [0] = arg[0], options.script, table.unpack(options.arguments) }
  local is_plain_table = type(returned) == "table" and not errors.result_type(returned)
  if is_plain_table and (returned.source or returned.file or returned.pipeline or returned.run and returned.args) then
    return check_sweep(sweep_file.adopt(returned, options.script), options)
  end
  if options.only[1] or options.count then errors.raise "--only and --count are for a file that returns a sweep" end
  return 0
end

---The words that started this process, with --inner added.
---@param place "simulator"|"either"|"device" Where a sweep is to run. With "either", the first start only finds out
---@return string[]
local function inner_command(place)
  local first = 0
  while arg[first - 1] do
    first = first - 1
  end
  local words = table.move(arg, first + 1, 1, 2, { uv.exepath() })
  table.insert(words, "--inner=" .. place)
  return table.move(arg, 2, #arg, #words + 1, words)
end

---@param options table
---@return string[] flags Oclgrind's
local function flags_of(options)
  local flags = { options.uninitialized and "--uninitialized" or nil }
  if options.uniform_writes then table.insert(flags, "--uniform-writes") end
  return flags
end

---@param words string[]
---@param options table
---@param subject string
---@return integer exit_code
local function check_on_device(words, options, subject)
  local settings = { seconds = options.seconds, limit = options.limit, flags = flags_of(options) }
  settings.is_sweep = subject ~= "the program"
  local summary, exit_code = require "lucl.check.summary"(require "lucl.check"(words, settings), subject)
  program_flags.say("%s", summary)
  return exit_code
end

---@param options table
---@return integer exit_code
local function check_script(options)
  local script <close>, problem = io.open(options.script)
  if not script and options.script ~= "busted" then errors.raise("cannot read %s", problem) end
  -- Only running a file tells whether it returns a sweep.
  local has_device = not options.uninitialized and pcall(require("lucl.rewrite.clang").find) and pcall(cl.device)
  if has_device and not oclgrind.is_installed() then
    return check_on_device(inner_command "device", options, "the script")
  end
  local flags = { "--data-races", table.unpack(flags_of(options)) }
  local outcome = oclgrind.run(flags, inner_command(has_device and "either" or "simulator"))
  local notes = tables.set(outcome.notes) ---@type table
  if notes.sweep then return check_on_device(inner_command "device", options, "the sweep") end
  for _, finding in ipairs(outcome.findings) do
    local repeats = finding.count > 1 and ("\t(reported %s times)\n"):format(text.count(finding.count)) or ""
    io.stderr:write(finding.report, "\n", repeats, "\n")
  end
  local status, faults = outcome.status, #outcome.findings
  local verdicts = { faults > 0 and text.plural(faults, "fault") or nil }
  if status ~= 0 then table.insert(verdicts, ("the script failed with exit code %d"):format(status)) end
  if faults == 0 and not notes.launched then table.insert(verdicts, "nothing was checked: lucl launched no kernel") end
  io.stderr:write("lucl check: ", verdicts[1] and table.concat(verdicts, "; ") or "no faults found", "\n")
  if faults > 0 then return FOUND end
  return (status ~= 0 or notes.launched) and status or NOT_CHECKED
end

---A program is a binary, or stands right after `--` and is no file that lucl runs itself.
---@param options table
---@return boolean
local function is_program(options)
  local name = options.script
  local file <close> = files.kind(name) == "file" and io.open(name, "rb") or nil
  if file and file:read(4) == "\127ELF" then return true end
  local is_script = name == "busted" or name:find "%.lua$" or file and not uv.fs_access(name, "X")
  return arg[#arg - #options.arguments - 1] == "--" and not is_script
end

function command.run(options)
  if options.inner then return run_inner(options) end
  if not is_program(options) then return check_script(options) end
  if options.only[1] or options.count then errors.raise "--only and --count are for a file that returns a sweep" end
  return check_on_device({ options.script, table.unpack(options.arguments) }, options, "the program")
end

return command
