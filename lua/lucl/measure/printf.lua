-- Whether a built kernel can call printf. NVIDIA's binary says so plainly. Elsewhere calls are followed from the kernel
-- through the source as the compiler preprocessed it.
local comments = require "lucl.source.comments"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local index = require "lucl.source.index"
local preprocess = require "lucl.program.preprocess"
local signature = require "lucl.program.signature"

local printf = {}

---For each function, the words that it uses.
---@alias lucl.Uses table<string, string[]>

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

---@param uses lucl.Uses gets the code's functions
---@param code string
local function note_functions(uses, code)
  code = code:gsub("[%w_]+", drivers.name_in_source)
  for _, found in ipairs(index.functions(code)) do
    for name in pairs(found.names) do
      uses[name] = index.words(code:sub(found.first, found.last):match "{.*", uses[name])
    end
  end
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
  local _, has = index.reach({ kernel.name }, function(name)
    return uses[name]
  end)
  return has.vprintf or has.printf and not uses.printf or false
end

return printf
