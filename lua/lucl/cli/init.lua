-- The `lucl` command: picks a subcommand, a script or the REPL.
local errors = require "lucl.errors"
local options = require "lucl.options"
local text = require "lucl.text"

---@class lucl.Subcommand
---@field configure fun(parser: table) declares its arguments to argparse
---@field run fun(options: table): integer? returns the exit code

local COMMANDS = {
  { "devices", "List the OpenCL devices" },
  { "peak", "Measure a device's bandwidth, arithmetic rates and launch latency" },
  { "check", "Find invalid accesses and races in another program, a sweep file or a script" },
  { "profile", "Show where another program's time goes" },
  { "explain", "Say why the kernels of a sweep file or of another program are slow" },
  { "capture", "Turn another program's launch into a sweep file" },
  { "tune", "Find faster variants of another program's kernels, verified" },
  { "run", "Run another program with the kernels that tune found" },
  { "sweep", "Run a sweep file" },
  { "merge", "Join the journals of a sweep's shards" },
  { "replay", "Run a search strategy on recorded times" },
  { "report", "Show or convert a sweep's results" },
  { "diff", "Compare two result files, and fail on a slowdown" },
}

local FAILED, INTERRUPTED = 2, 130

---@return string
local function usage()
  local rows = {
    { "  lucl", "Open a Lua REPL, with cl and q ready" },
    { "  lucl SCRIPT [ARGUMENT...]", "Run a script, with cl and q ready" },
    { "  lucl help NAME", "Show what the manual says of a call or an option" },
  }
  for _, command in ipairs(COMMANDS) do
    rows[#rows + 1] = { "  lucl " .. command[1], command[2] }
  end
  return ("Usage:\n%s\n\n`lucl COMMAND --help` describes a command. LUCL_DEVICE chooses the device."):format(
    text.table(rows)
  )
end

---@param name string
---@param summary string
---@param arguments string[]
---@return integer?
local function run_subcommand(name, summary, arguments)
  ---@type lucl.Subcommand
  local command = require("lucl.cli." .. name)
  local parser = require "argparse"("lucl " .. name, summary .. ".")
  command.configure(parser)
  return command.run(parser:parse(table.move(arguments, 2, #arguments, 1, {})))
end

---@param arguments string[]
---@return integer?
local function dispatch(arguments)
  local first = arguments[1]
  if not first then return require("lucl.cli.interpreter").repl() end
  if first == "help" and arguments[2] then return require("lucl").help(table.concat(arguments, " ", 2)) end
  if first == "--help" or first == "-h" or first == "help" then return print(usage()) end
  if first == "--version" then return print("lucl " .. require("lucl").version) end
  local names = {}
  for i, command in ipairs(COMMANDS) do
    if command[1] == first then return run_subcommand(first, command[2], arguments) end
    names[i] = command[1]
  end
  local file <close> = io.open(first)
  if not file then
    error(("no command or script called '%s'%s\n\n%s"):format(first, options.suggest(first, names), usage()), 0)
  end
  require("lucl.cli.interpreter").script(arguments)
  if package.loaded["lucl.compute.whole"] then require("lucl.compute.whole").finish() end
end

---Ends the process.
---@param arguments string[]
return function(arguments)
  local ok, result = pcall(dispatch, arguments)
  if ok then os.exit(result or 0, true) end
  io.stdout:flush()
  io.stderr:write("lucl: ", tostring(result), "\n")
  os.exit(errors.is_interrupt(result) and INTERRUPTED or FAILED, true)
end
