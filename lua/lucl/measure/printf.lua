-- Whether a built kernel can call printf. NVIDIA's binary says so plainly. Elsewhere calls are followed from the kernel
-- through the source as the compiler preprocessed it.
local comments = require "lucl.source.comments"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local preprocess = require "lucl.program.preprocess"
local signature = require "lucl.program.signature"

local printf = {}

---For each function, the names that it uses.
---@alias lucl.Uses table<string, table<string, true>>

---Removes what a debugging switch turns off: the statement after `if (0)`.
---@param code string
---@return string
local function without_dead_code(code)
  local function if_false(condition)
    local value = condition:match "^[%s(]*(%w+)[%s)]*$"
    if value == "0" or value == "false" then return ";" end
  end
  local head = "%f[%w_]if%s*(%b())%s*"
  return (code:gsub(head .. "%b{}", if_false):gsub(head .. "[%w_]+%s*%b()%s*;", if_false))
end

---Adds each braced block at the top level, under every name that is followed by a list in the text before it.
---@param uses lucl.Uses
---@param code string
local function note_functions(uses, code)
  local from = 1
  while true do
    local first, last = code:find("%b{}", from)
    if not first then return end
    local head = code:sub(from, first - 1):reverse():match("^[^;]*"):reverse()
    for called in head:gmatch "([%w_]+)%s*%b()" do
      local name = called:gsub("^_cl_", "")
      uses[name] = uses[name] or {}
      for word in code:sub(first, last):gmatch "[%a_][%w_]*" do
        if name ~= "__attribute__" then uses[name][word:gsub("^_cl_", "")] = true end
      end
    end
    from = last + 1
  end
end

---@param uses lucl.Uses
---@param name string
---@param seen table<string, true>
---@return boolean
local function reaches_printf(uses, name, seen)
  if name == "vprintf" or name == "printf" and not uses.printf then return true end
  if seen[name] or not uses[name] then return false end
  seen[name] = true
  for used in pairs(uses[name]) do
    if reaches_printf(uses, used, seen) then return true end
  end
  return false
end

---@param program lucl.Program
---@return lucl.Uses|false uses false where the program cannot be read
local function read_program(program)
  local uses, units = {}, core.data(program).units
  if not signature.metadata(program).prints then return uses end
  if drivers.compiles_to_ptx(program.device) then
    note_functions(uses, (comments.blank(program:driver_binary())))
    return uses
  end
  for _, unit in ipairs(units) do
    local code = preprocess.code(program, unit)
    if not code then return false end
    note_functions(uses, without_dead_code(code))
  end
  return #units > 0 and uses
end

---@type table<lucl.Program, lucl.Uses|false>
local known = setmetatable({}, { __mode = "k" })

---@param kernel lucl.Kernel
---@return boolean? prints nil for a binary that does not tell, and once the program has been released
function printf.can_print(kernel)
  local program = kernel.program
  if known[program] == nil and not select(2, core.class_of(program)) then known[program] = read_program(program) end
  local uses = known[program]
  if not uses then return nil end
  return reaches_printf(uses, kernel.name, {})
end

return printf
