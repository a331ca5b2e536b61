-- The REPL: reads a chunk, runs it, and shows its values.
local cl = require "lucl"
local complete = require "lucl.repl.complete"
local show = require "lucl.repl.show"
local terminal = require "lucl.terminal"
local without_locals = require "lucl.repl.without_locals"

local repl = {}

local CHUNK_NAME = "=stdin"
local SELF = 'package.loaded["lucl.repl"]'

---Wraps an expression. As a tail call it would have no line for its errors to name.
---@param ... any
---@return any ...
function repl.pass(...)
  return ...
end

---@param code string
---@return function? chunk
---@return string? failure
local function compile(code)
  local values = code:gsub("^=", "")
  local expression = load("return " .. values, CHUNK_NAME, "t")
  if expression then return load(("return %s.pass(%s\n)"):format(SELF, values), CHUNK_NAME, "t") or expression end
  local statements, failure = load(code, CHUNK_NAME, "t")
  if not statements then return nil, failure end
  return load(without_locals(code), CHUNK_NAME, "t") or statements
end

---@param code string
---@param failure string
---@return boolean
local function is_unfinished(code, failure)
  local _, as_expression = load("return " .. code, CHUNK_NAME, "t")
  return failure:find "<eof>$" ~= nil or tostring(as_expression):find "<eof>$" ~= nil
end

---@class lucl.repl.Input
---@field private editor lucl.Editor?
---@field private pasted string[] lines that came together with an earlier one
---@field package typed string[] what was entered since the history's last entry
---@field private last string? that entry
local Input = {}
Input.__index = Input

---@return lucl.repl.Input
function Input.new()
  local self = setmetatable({ pasted = {}, typed = {} }, Input)
  local home = os.getenv "HOME"
  local history = os.getenv "LUCL_HISTORY" or home and home .. "/.lucl_history"
  local editor, reason = terminal.editor(os.getenv "LUCL_READLINE" or "libreadline.so.8", function(before, word)
    return complete(table.concat(self.typed, "\n") .. "\n" .. before, word)
  end, history)
  self.editor = editor
  if reason then
    print(("No completion or history without GNU Readline 8 (Debian: libreadline8): %s"):format(reason))
  end
  return self
end

---@private
---@param prompt string
---@return string|false|nil entry nil at the end of input, and false after Ctrl-C
function Input:read(prompt)
  io.stdout:write(self.editor and "" or prompt):flush()
  if not self.editor then return io.stdin:read "l" end
  local entry = self.editor.read(prompt)
  self.typed[#self.typed + 1] = entry or nil
  return entry
end

---Makes all the lines of a chunk one entry of the history.
function Input:remember()
  local entry = table.concat(self.typed, "\n")
  if entry:find "%S" and entry ~= self.last then
    assert(self.editor).remember(entry)
    self.last = entry
  end
  self.typed = {}
end

---@param prompt string
---@return string|false|nil
function Input:line(prompt)
  if not self.pasted[1] then
    local entry = self:read(prompt)
    if not entry then return entry end
    for line in (entry:gsub("\r\n?", "\n") .. "\n"):gmatch "(.-)\n" do
      table.insert(self.pasted, line)
    end
  end
  return table.remove(self.pasted, 1)
end

---Forgets the rest of a paste, which would go on from what has just failed.
function Input:discard()
  self.pasted = {}
end

---Reads lines until they are a whole chunk.
---@return function|false|nil chunk false after Ctrl-C or a syntax error; nil at the end of input
---@return string? failure
function Input:chunk()
  local code = self:line(tostring(rawget(_G, "_PROMPT") or "> "))
  while code do
    local chunk, failure = compile(code)
    local is_chained = self.pasted[1] and self.pasted[1]:find "^%s*[:.]"
    if chunk and not is_chained then return chunk end
    if failure and not is_unfinished(code, failure) then return false, failure end
    local line = self:line(tostring(rawget(_G, "_PROMPT2") or ">> "))
    if line == nil then return false, failure end
    code = line and code .. "\n" .. line
  end
  return code
end

---@param ... any
local function print_values(...)
  local values = table.pack(...)
  if values.n == 0 then return end
  if values[1] ~= nil then rawset(_G, "_", values[1]) end
  if values.n == 1 and rawequal(values[1], cl.help) then return cl.help() end
  local lines, columns = terminal.size()
  local screen = lines and { lines = math.max(lines - 2, 8), width = columns }
  for i = 1, values.n do
    values[i] = show(values[i], screen)
  end
  print(table.unpack(values, 1, values.n))
end

---Runs until the end of input.
---@param with_traceback fun(failure: any): any
function repl.run(with_traceback)
  local input = Input.new()
  local wrap = coroutine.wrap
  rawset(coroutine, "resume", terminal.interruptible(coroutine.resume))
  rawset(coroutine, "wrap", function(body)
    return terminal.interruptible(wrap(body))
  end)
  rawset(_G, "help", cl.help)
  terminal.loop(function()
    local chunk, failure = input:chunk()
    input:remember()
    if chunk then
      failure = select(
        2,
        xpcall(function()
          print_values(chunk())
        end, with_traceback)
      )
    elseif not failure then
      io.stdout:write "\n"
    end
    if failure then
      input:discard()
      io.stdout:flush()
      io.stderr:write(show(failure), "\n")
    end
    return chunk ~= nil
  end)
end

return repl
