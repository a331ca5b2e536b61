-- A source as the compiler sees it after its preprocessor. OpenCL has no call for that, so the code between the
-- directives is turned into one string, by a macro, in a program of its own.
local build = require "lucl.program.build"
local comments = require "lucl.source.comments"
local core = require "lucl.core"
local directives = require "lucl.source.directives"
local drivers = require "lucl.drivers"

local preprocess = {}

local QUOTE = '#define lucl_quote(...) #__VA_ARGS__\n#define lucl_text(...) lucl_quote(__VA_ARGS__) " "\n'
local COPY = [[
#undef char
#undef int
#undef sizeof
typedef char lucl_fits[sizeof(lucl_source) <= %d ? 1 : -1];
__kernel void lucl_copy(__global int *lucl_size, __global char *lucl_out) {
  if (*lucl_size) lucl_out[get_global_id(0)] = lucl_source[get_global_id(0)];
  else *lucl_size = sizeof(lucl_source);
}
]]
local STAND_INS = { ["("] = " lucl_open ", [")"] = " lucl_close " }

---A macro's argument must be balanced, and a conditional may stand between two parentheses.
---@param code string
---@return string
local function hide_lone_parentheses(code)
  local open, lone = {}, {}
  for at, character in code:gmatch "()([()])" do
    if character == "(" then
      open[#open + 1] = at
    elseif not table.remove(open) then
      lone[at] = true
    end
  end
  for _, at in ipairs(open) do
    lone[at] = true
  end
  return (code:gsub("()([()])", function(at, character)
    return lone[at] and STAND_INS[character]
  end))
end

---@param text string
---@return string literals adjacent ones, among the source's conditionals and defines
local function as_strings(text)
  local found, blanked = directives.read(text)
  local lines, copied = {}, 0
  local function quote_to(last)
    local code = comments.without_literals(blanked:sub(copied + 1, last))
    if code:find "%S" then lines[#lines + 1] = ("lucl_text(%s)"):format(hide_lone_parentheses(code)) end
  end
  for _, directive in ipairs(found) do
    quote_to(directive.first - 1)
    copied = directive.last
    local name = directive.name
    local is_macro_pragma = name == "pragma" and directive.rest:find "^%a+_macro"
    if directives.is_conditional(name) or name == "define" or name == "undef" or is_macro_pragma then
      lines[#lines + 1] = ("#%s %s"):format(name, directive.rest)
    end
  end
  quote_to(#blanked)
  return table.concat(lines, "\n")
end

---Runs the copy on a queue of its own, where nothing holds it back and no recording sees it.
---@param program lucl.Program
---@return string
local function copy_out(program)
  local on_command, on_wait = core.observe(nil, nil)
  local _ <close> = setmetatable({}, {
    __close = function()
      core.observe(on_command, on_wait)
    end,
  })
  local queue <close> = core.new_queue(program.context, program.device, {})
  local kernel <close> = core.new_kernel(program, "lucl_copy", false)
  local pointer = { kind = "global", name = "out", declared = "global void*", base = "void" }
  core.set_signature(kernel, { pointer, pointer })
  local size <close> = queue:buffer("int", { 0 })
  queue:run(kernel, 1, size, size)
  local out <close> = queue:buffer("char", queue:read(size)[1])
  queue:run(kernel, #out, size, out)
  return queue:read(out):bytes():sub(1, -2)
end

---@param program lucl.Program
---@param unit lucl.Unit
---@return string?
local function ask_compiler(program, unit)
  -- NVIDIA has room for 64 KiB of constants, but keeps a comment of any length in its PTX.
  local in_ptx = drivers.compiles_to_ptx(program.device)
  local form = '%s__constant char lucl_source[] = " "\n%s\n;\n'
    .. COPY:format(drivers.exits_on_large_constant(program.device) and 65000 or 1 << 30)
  if in_ptx then
    form = '%s__kernel void lucl_copy(int lucl_unused) { __asm__ volatile("// lucl_source "\n%s\n"\\n");}'
  end
  local text = form:format(QUOTE, as_strings(unit.outline or unit.text))
  local built <close> = build.attempt(program, build.variant(unit, text))
  if not built then return nil end
  local code = in_ptx and built:driver_binary():match "// lucl_source ([^\n]*)" or copy_out(built)
  return (code:gsub("lucl_open", "("):gsub("lucl_close", ")"))
end

---@type table<lucl.Unit, string|false>
local known = setmetatable({}, { __mode = "k" })

---The code that is left of a source, on one line and with its literals emptied. Costs a build.
---@param program lucl.Program
---@param unit lucl.Unit
---@return string? code nil where the compiler cannot quote it
function preprocess.code(program, unit)
  if known[unit] == nil then known[unit] = ask_compiler(program, unit) or false end
  return known[unit] or nil
end

return preprocess
