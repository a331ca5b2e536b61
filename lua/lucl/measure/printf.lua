-- Whether a built kernel can call printf. NVIDIA's binary says so plainly. Elsewhere the source is read: the compiler
-- tells which branches of its conditionals are live, and calls are followed from the kernel through functions and
-- macros.
local build = require "lucl.program.build"
local comments = require "lucl.program.comments"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local tables = require "lucl.tables"

local printf = {}

---For each function or macro, the names that it uses.
---@alias lucl.Uses table<string, table<string, true>>

---@param code string with no comments
---@return string
local function without_literals(code)
  return (code:gsub("\\.", ""):gsub("'[^'\n]'", "0"):gsub('"[^"\n]*"', '""'))
end

local CONDITIONALS = { ["if"] = true, ifdef = true, ifndef = true, elif = true, ["else"] = true, endif = true }
local KEPT = { define = true, undef = true, include = true, pragma = true }

---Builds the directives alone, with a kernel in each stretch of lines: the kernels that exist name the live stretches.
---@param unit lucl.Unit
---@param program lucl.Program
---@return string[] lines that the compiler saw, without the conditionals
local function live_lines(unit, program)
  local stretches, probe = { {} }, { "kernel void lucl_stretch_1(void) {}" }
  for line in comments.blank(unit.text):gmatch "[^\n]+" do
    local directive = line:match "^%s*#%s*(%a+)"
    if CONDITIONALS[directive] then
      stretches[#stretches + 1] = {}
      probe[#probe + 1] = ("%s\nkernel void lucl_stretch_%d(void) {}"):format(line, #stretches)
    else
      table.insert(stretches[#stretches], without_literals(line))
      if KEPT[directive] then probe[#probe + 1] = line end
    end
  end
  if #stretches == 1 then return stretches[1] end
  local names = build.raw(program.context, program.device, table.concat(probe, "\n"), unit.flags).kernel_names
  local live, lines = tables.set(names), {}
  for i, stretch in ipairs(stretches) do
    if live["lucl_stretch_" .. i] then table.move(stretch, 1, #stretch, #lines + 1, lines) end
  end
  return lines
end

---@param uses lucl.Uses
---@param name string
---@param body string
local function note(uses, name, body)
  uses[name] = uses[name] or {}
  for word in body:gmatch "[%a_][%w_]*" do
    uses[name][word] = true
  end
end

---Removes what a debugging switch turns off: the statement after `if (ZERO)`, and the arguments of an empty macro.
---@param code string
---@param macros table<string, string> bodies, all of a name's definitions joined
---@return string
local function without_dead_code(code, macros)
  local function if_false(condition)
    local value = (macros[condition] or condition):match "^[%s(]*(%w+)[%s)]*$"
    if value == "0" or value == "false" then return ";" end
  end
  local head = "%f[%w_]if%s*%(%s*([%w_]+)%s*%)%s*"
  code = code:gsub(head .. "%b{}", if_false):gsub(head .. "[%w_]+%s*%b()%s*;", if_false)
  for name, body in pairs(macros) do
    if body:find "^%b()%s*$" then code = code:gsub("%f[%w_]" .. name .. "%s*%b()", " ") end
  end
  return code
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
    for name in head:gmatch "([%w_]+)%s*%b()" do
      if name ~= "__attribute__" then note(uses, name, code:sub(first, last)) end
    end
    from = last + 1
  end
end

---@param uses lucl.Uses
---@param lines string[]
local function note_source(uses, lines)
  local macros, code = {}, {}
  for _, line in ipairs(lines) do
    local name, body = line:match "^%s*#%s*define%s+([%w_]+)(.*)"
    if name then macros[name] = (macros[name] or "") .. body end
    if not line:find "^%s*#" then code[#code + 1] = line end
  end
  for name, body in pairs(macros) do
    note(uses, name, without_dead_code(body, macros))
  end
  local live = without_dead_code(table.concat(code, "\n"), macros)
  note_functions(uses, live)
  note(uses, "", live)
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
  local uses, units = {}, core.data(program).units or {}
  local mentioned = #units == 0
  for _, unit in ipairs(units) do
    mentioned = mentioned or unit.text:find("printf", 1, true) ~= nil
  end
  if not mentioned then return uses end
  if drivers.compiles_to_ptx(program.device) then
    note_functions(uses, (comments.blank(program:driver_binary())))
    return uses
  end
  for _, unit in ipairs(units) do
    note_source(uses, live_lines(unit, program))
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
  -- A kernel that a macro defines or names is judged by the whole program.
  return reaches_printf(uses, uses[kernel.name] and kernel.name or "", {})
end

return printf
