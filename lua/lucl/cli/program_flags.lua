-- What the commands that run another program share. The program's standard output stays its own.
local core = require "lucl.core"
local files = require "lucl.files"
local text = require "lucl.text"
local uv = require "luv"

local program_flags = {}

local FAILED = 2

---@param parser table
---@param is_optional boolean? The command also works without a program
function program_flags.configure(parser, is_optional)
  parser:argument("command", "After --: the program and its arguments"):args(is_optional and "*" or "+")
  -- argparse's own exit code for a mistyped option, 1, would read as the program's.
  parser.error = function(_, message)
    error(("%s\n\n%s"):format(message, parser:get_usage()), 0)
  end
end

---@param given string
---@return integer? count
---@return string? why
function program_flags.count(given)
  local count = math.tointeger(tonumber(given))
  if count and count >= 1 and count < 1 << 31 then return count end
  return nil, ("expected a whole number from 1, got '%s'"):format(given)
end

---@param parser table
function program_flags.configure_limit(parser)
  parser
    :option("--limit", "The most memory that a captured launch may have", "1024")
    :argname("MIB")
    :convert(function(given)
      local count, why = program_flags.count(given)
      return count and count << 20, why
    end)
end

---Finds out whether the program opens or creates the file that lucl is to save to, such as a kernel's source.
---@param path string
---@return fun() protect To call after the run, so that saving does not replace such a file
function program_flags.watch(path)
  local existed = files.kind(path)
  local opens = existed == "file" and core.watch_opens(path)
  return function()
    local is_used = opens and uv.fs_read(opens, 4096) or not existed and files.kind(path)
    if opens then uv.fs_close(opens) end
    if is_used then files.note_input(path, "the program opened it") end
  end
end

---@param message string
---@param ... any
function program_flags.say(message, ...)
  io.stderr:write(text.printable(message:format(...)), "\n")
end

---The program's exit code, unless only lucl's part failed.
---@param exit_code integer
---@return integer
function program_flags.failure(exit_code)
  return exit_code ~= 0 and exit_code or FAILED
end

return program_flags
