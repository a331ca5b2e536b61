-- `lucl` and `lucl SCRIPT`: Lua, with cl and q ready.
local cl = require "lucl"
local errors = require "lucl.errors"
local files = require "lucl.files"

local interpreter = {}

local HOME = debug.getinfo(1, "S").source:match "^(.*/)cli/"

---Makes a function of `io` record the files that users' code reads with it, so that no save replaces them.
---@param name "open"|"lines"|"input"
local function record_reads(name)
  local read = io[name]
  rawset(io, name, function(...)
    local path, mode = ...
    local caller = debug.getinfo(2, "S")
    local is_users = not (caller and caller.source:sub(1, #HOME) == HOME)
    local is_writing = name == "open" and tostring(mode):find "^[wa]"
    if is_users and type(path) == "string" and not is_writing then files.note_input(path, "read by the Lua code") end
    local returned = table.pack(pcall(read, ...))
    if not returned[1] then error(returned[2]:gsub("'%?'", "'" .. name .. "'", 1), 2) end
    return table.unpack(returned, 2, returned.n)
  end)
end

---Sets the global `cl`, and `q` on first use, so that a script which chooses its own device opens no other.
function interpreter.prepare()
  for _, name in ipairs { "open", "lines", "input" } do
    record_reads(name)
  end
  rawset(_G, "cl", cl)
  setmetatable(_G, {
    __index = function(globals, name)
      if name ~= "q" then return nil end
      rawset(globals, "q", cl.queue())
      return rawget(globals, "q")
    end,
  })
end

---Adds the script's own calls to an error.
---@param failure any
---@return any
local function with_traceback(failure)
  if errors.is_interrupt(failure) then return failure end
  local lines = { require "lucl.repl.show"(failure) }
  local level = 2
  local frame = debug.getinfo(level, "Slf")
  while frame and frame.func ~= interpreter.script and frame.func ~= interpreter.repl and #lines <= 20 do
    local place = ("%s:%d"):format(frame.short_src, frame.currentline)
    local in_message = lines[1]:sub(1, #place + 1) == place .. ":"
    local in_lucl = frame.source:find "/lucl/.*%.lua$"
    if frame.currentline > 0 and not (in_message or in_lucl) then lines[#lines + 1] = "  called from " .. place end
    level = level + 1
    frame = debug.getinfo(level, "Slf")
  end
  return table.concat(lines, "\n")
end

function interpreter.repl()
  interpreter.prepare()
  local ok, queue = pcall(cl.queue)
  if ok then
    rawset(_G, "q", queue)
    print(("lucl %s: cl is the module, and q is a queue on %s. Try help()."):format(cl.version, queue.device.name))
  else
    print(queue)
  end
  require("lucl.repl").run(with_traceback)
end

---@param arguments string[] the script, then its own arguments
---@return integer exit_code
---@return any returned what the script returned
function interpreter.script(arguments)
  interpreter.prepare()
  local shifted = {}
  for index, word in pairs(arguments) do
    shifted[index - 1] = word
  end
  rawset(_G, "arg", shifted)
  files.note_input(shifted[0], "the script")
  local chunk, failure = loadfile(shifted[0])
  if not chunk then error(failure, 0) end
  local ok, result = xpcall(chunk, with_traceback, table.unpack(shifted))
  if not ok then error(result, 0) end
  return 0, result
end

return interpreter
