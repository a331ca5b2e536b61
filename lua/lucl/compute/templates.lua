-- The OpenCL C around a user's expression: the functions that give its value, and the macros for kernels.
--
-- A work-group takes `span` consecutive elements. Each item reads LANES of them at a time, GROUP apart: on a GPU that
-- keeps many coalesced loads in flight, and on a CPU, where GROUP is 1, the lanes become a vector register.
local operands = require "lucl.compute.operands"
local syntax = require "lucl.compute.syntax"
local whole = require "lucl.compute.whole"

local templates = {}

---@class lucl.Expression
---@field role "expression"|"condition" the file in the compiler's messages
---@field text string
---@field syntax lucl.Syntax? of a user's text
---@field type string? of a text of lucl's own

local SCALARS = { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double" }
local WIDTHS = { "", "2", "3", "4", "8", "16" }

-- OpenCL's own abs takes no reals, and gives an unsigned type, in which abs(x) - 5 would wrap. Without the call
-- of max, the compiler would make an instruction that Oclgrind lacks.
local PREAMBLE = [[
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL FP_CONTRACT OFF
#undef abs
#define abs(x) ((x) <= (__typeof__(x))0 ? max(+(x), (__typeof__(x))0 - (x)) : +(x))
]]

-- Has the compiler refuse the text for what is otherwise a warning. The error's file is then $check.
local CHECK = [[
#pragma clang diagnostic push
$pragmas
static void lucl_check_$check_in_$role($formals int lucl_unused) {
  $declarations
  (void)(
#line 1 "$check"
$text);
#line 1 "lucl"
}
#pragma clang diagnostic pop
]]

-- A compiler assumes that x * x cannot overflow, so it may take x * x > 0 for true in one place and not in another. It
-- can assume nothing of an unsigned sum with the kernel's argument `zero`, so ints and longs then wrap.
local WRAP = [[
#define LUCL_WRAP(x) lucl_wrap(x, lucl_zero)
#define LUCL_RETURN(T, value) static inline T __attribute__((overloadable)) lucl_wrap(T x, long zero) { return value; }
#define LUCL_KEEP(T) LUCL_RETURN(T, x)
#define LUCL_KEEP_VECTORS(T) LUCL_KEEP(T##2) LUCL_KEEP(T##3) LUCL_KEEP(T##4) LUCL_KEEP(T##8) LUCL_KEEP(T##16)
LUCL_RETURN(int, (uint)x + (uint)zero) LUCL_RETURN(long, (ulong)x + (ulong)zero)
LUCL_KEEP(uint) LUCL_KEEP(ulong) LUCL_KEEP(float)
LUCL_KEEP_VECTORS(char) LUCL_KEEP_VECTORS(short) LUCL_KEEP_VECTORS(int) LUCL_KEEP_VECTORS(long) LUCL_KEEP_VECTORS(float)
LUCL_KEEP_VECTORS(uchar) LUCL_KEEP_VECTORS(ushort) LUCL_KEEP_VECTORS(uint) LUCL_KEEP_VECTORS(ulong)
#ifdef cl_khr_fp64
LUCL_KEEP(double) LUCL_KEEP_VECTORS(double)
#endif
]]

-- The text as it was written serves only for its errors, which come first. In an initialiser, "2,5 * x" is one, and not
-- a comma operator. A bool counts as an int, and a double that only literals made is rounded to a float.
local VALUE = [[
static void lucl_parse_$role($formals const long i) {
#line 1 "inputs"
$declarations
  __typeof__((
#line 1 "$role"
$text))
#line 1 "lucl"
  *lucl_value;
}
typedef __typeof__(($typed)) lucl_own_$role;
typedef __typeof__(__builtin_choose_expr(LUCL_IS(lucl_own_$role, bool), 0,
                   __builtin_choose_expr($rounds, 0.0f, ($typed)))) lucl_$role_t;
enum { lucl_$role_code = LUCL_CODE(lucl_$role_t) };
static inline lucl_$role_t lucl_$role($formals const long i, const long lucl_zero) {
#line 1 "inputs"
$declarations
  if (0) {
    const lucl_$role_t lucl_written =
#line 1 "$role"
$text;
#line 1 "lucl"
  }
  return $wrapped;
}
]]

local READERS = [[
static inline $Type lucl_load$position(global const void *lucl_input$position, long at) { return $load; }
static inline $Type lucl_gather$position(global const void *data, long length, global int *record, int call, long at) {
  return lucl_in_range(at, length, $position, record, call) ? lucl_load$position(data, at) : ($Type)($missing);
}
]]

-- `lucl_types` is never launched. The lengths in its parameter's type are the expressions' type codes, which the host
-- reads from the kernel's argument info.
local TYPES = [[
kernel void lucl_types(global char (*codes)$lengths) {}
typedef lucl_expression_t Value;
#define PARAMETERS long count, long span, long zero $parameters
#define VALUE(at) lucl_expression($loads at, zero)
#define CONDITION(at) lucl_condition($loads at, zero)
]]

-- A group of one item needs no barrier, and with one PoCL 7 gives a wrong scan.
local MACROS = [[
#define LUCL_GROUP %d
#define LUCL_LANES %d
#define GROUP LUCL_GROUP
#define LANES LUCL_LANES
#define TILE (GROUP * LANES)
#if GROUP == 1
#define BARRIER
#else
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#endif
#define EACH_LANE _Pragma("unroll") for (int lane = 0; lane < LANES; lane++)
#define WHILE_LANES_FIT for (; at + (LANES - 1) * GROUP < end; at += TILE)
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define FIND_SPAN \
  const int item = get_local_id(0); \
  long at = (long)get_group_id(0) * span; \
  const long end = min(at + span, count); \
  at += item
]]

---@param template string
---@param values table<string, string|integer> for each $word
---@return string
function templates.fill(template, values)
  return (template:gsub("%$(%a+)", values))
end
local fill = templates.fill

---@param work lucl.Work
---@return string
function templates.macros(work)
  return MACROS:format(work.group, work.lanes)
end

---Halves are read as floats, which needs no extension.
---@param stored string
---@return string
function templates.value_type(stored)
  return (stored:gsub("^half", "float"))
end

---The type that an input has in an expression. Vectors are widened where its arithmetic would wrap them.
---@param operand lucl.Operand
---@param expression lucl.Expression
---@return string
function templates.type_in(operand, expression)
  local narrow_width = operand.type:match "char(%d+)" or operand.type:match "short(%d+)"
  local widens = narrow_width and expression.syntax and expression.syntax.widens
  return widens and "int" .. narrow_width or templates.value_type(operand.type)
end

---@param code integer as the compiler gave it
---@return string? type nil for what is no number or vector
function templates.type_of_code(code)
  return code > 0 and SCALARS[(code - 1) // #WIDTHS + 1] .. WIDTHS[(code - 1) % #WIDTHS + 1] or nil
end

---@param has_double boolean
---@return string source of LUCL_CODE(T), which numbers the types from 1
local function type_codes(has_double)
  local tests = {}
  for code = 1, (#SCALARS - (has_double and 0 or 1)) * #WIDTHS do
    tests[code] = ("LUCL_IS(T, %s) ? %d :"):format(templates.type_of_code(code), code)
  end
  return "#define LUCL_IS __builtin_types_compatible_p\n#define LUCL_CODE(T) (" .. table.concat(tests, " ") .. " 0)\n"
end
local FIRST_REAL_CODE = 8 * #WIDTHS + 1

---@param operand lucl.Operand
---@return string value of its element `at`
local function load(operand)
  local scalar, width = operands.split(operand.type)
  if scalar ~= "half" then return ("((global const %s *)lucl_input%d)[at]"):format(operand.type, operand.position) end
  local name = width == "" and "vload_half" or "vloada_half" .. width
  return ("%s(at, (global const half *)lucl_input%d)"):format(name, operand.position)
end

---@param operand lucl.Operand
---@param expression lucl.Expression
---@param value string of the operand's own type
---@return string value of its type in the expression
local function widen(operand, expression, value)
  local wide = templates.type_in(operand, expression)
  return wide == templates.value_type(operand.type) and value or ("convert_%s(%s)"):format(wide, value)
end

---The declaration of an input's name. That of a whole input only serves to check the text.
---@param operand lucl.Operand
---@param expression lucl.Expression
---@param value string? the argument by default
---@return string
local function declare(operand, expression, value)
  local type = templates.type_in(operand, expression)
  if operand.is_whole then return ("global const %s *const %s = 0;"):format(type, operand.name) end
  value = widen(operand, expression, value or ("lucl_input" .. operand.position))
  return ("const %s %s = %s;"):format(type, operand.name, value)
end

---How the inputs reach an expression's function, in the order of `operands.upload`.
---@param checked lucl.Operands
---@return table<string, string> parts `formals`, `parameters` and `loads`
local function passing(checked)
  local parts = { formals = "", parameters = "", loads = "" }
  local function pass(type, name, operand)
    parts.formals = ("%s%s %s, "):format(parts.formals, type, name)
    parts.parameters = ("%s, %s %s"):format(parts.parameters, operand and "global const void *" or type, name)
    parts.loads = ("%s%s, "):format(parts.loads, operand and load(operand) or name)
  end
  for position, operand in ipairs(checked) do
    local type = operand.is_whole and "global const void *" or templates.value_type(operand.type)
    pass(type, "lucl_input" .. position, operands.has_elements(operand) and not operand.is_whole and operand)
  end
  for position, operand in ipairs(checked) do
    if operand.is_gathered and not parts.formals:find "lucl_record" then
      pass("global int *", "lucl_record")
      pass("int", "lucl_call")
    end
    if operand.is_gathered then pass("long", "lucl_length" .. position) end
  end
  return parts
end

---@param checked lucl.Operands
---@param expression lucl.Expression
---@param check "signs"|"divisions"
---@param text string
---@param ... string warnings
---@return string
local function check_source(checked, expression, check, text, ...)
  local parts = { formals = passing(checked).formals, role = expression.role, check = check, text = text, pragmas = "" }
  for _, warning in ipairs { ... } do
    parts.pragmas = parts.pragmas .. ('#pragma clang diagnostic error "-W%s"\n'):format(warning)
  end
  -- As a constant, a value is known not to be negative.
  parts.declarations = "const long i = 1000;"
  for _, operand in ipairs(checked) do
    local is_natural = check == "signs" and (operand.kind == "int" or operand.kind == "long")
    parts.declarations = parts.declarations .. declare(operand, expression, is_natural and "1000" or nil)
  end
  return fill(CHECK, parts)
end

---The checks on a user's text that need its types.
---@param checked lucl.Operands
---@param expression lucl.Expression
---@param stores_reals boolean
---@return string
local function checks(checked, expression, stores_reals)
  local source, divisions = "", expression.syntax.divisions
  if divisions then
    local divisor = stores_reals and "0" or ("(lucl_%s_code < %d)"):format(expression.role, FIRST_REAL_CODE)
    source = check_source(checked, expression, "divisions", divisions:gsub("LUCL_DIVISOR", divisor), "division-by-zero")
  end
  for _, operand in ipairs(checked) do
    if operand.type:find "^uint" or operand.type:find "^ulong" then
      local text = expression.text:gsub("~", "+") -- A mask such as ~3 is negative, but harmless.
      return source .. check_source(checked, expression, "signs", text, "sign-conversion", "sign-compare")
    end
  end
  return source
end

---The function that gives an expression's value for one element.
---@param kernel lucl.ExpressionKernel
---@param expression lucl.Expression
---@return string
local function value_source(kernel, expression)
  local parts, role, readers = passing(kernel.operands), expression.role, ""
  parts.role, parts.text, parts.wrapped, parts.declarations = role, expression.text, expression.text, ""
  parts.rounds = kernel.rounds and ("LUCL_IS(lucl_own_%s, double)"):format(role) or "0"
  for position, operand in ipairs(kernel.operands) do
    -- A line each, so that an error's line tells which name OpenCL C refuses.
    parts.declarations = parts.declarations .. declare(operand, expression) .. "\n"
    if operand.is_whole then
      local reader = { Type = templates.type_in(operand, expression), position = position }
      reader.load, reader.missing =
        widen(operand, expression, load(operand)), operands.is_real(operand.type) and "NAN" or 0
      readers = readers .. fill(READERS, reader)
    end
  end
  if not expression.syntax then
    parts.typed = ("(%s)1"):format(expression.type)
    return fill(VALUE, parts)
  end
  parts.wrapped = expression.syntax.wrapped
  parts.typed = syntax.typed(expression.syntax.tokens, function(operand)
    return templates.type_in(operand, expression)
  end)
  local stores_reals = role == "expression" and operands.is_real(kernel.call.stored or "")
  -- Each expression has its own readers, since it may widen their vectors.
  local source = (readers .. fill(VALUE, parts)):gsub("lucl_%l+%d+%(", function(call)
    return role .. "_" .. call
  end)
  return source .. checks(kernel.operands, expression, stores_reals)
end

---All that comes before a call's kernels. They get the inputs as PARAMETERS, and use VALUE(at) and CONDITION(at).
---@param kernel lucl.ExpressionKernel
---@param has_double boolean
---@return string
function templates.head(kernel, has_double)
  local parts = passing(kernel.operands)
  local source = PREAMBLE .. type_codes(has_double) .. (kernel.call.prelude or WRAP)
  if parts.formals:find "global const void" then source = source .. whole.SOURCE end
  parts.lengths = ""
  for _, expression in ipairs(kernel.expressions) do
    source = source .. value_source(kernel, expression)
    parts.lengths = ("%s[1 + lucl_%s_code]"):format(parts.lengths, expression.role)
  end
  return source .. fill(TYPES, parts)
end

---Real values saturate on their way to an integer type, since C leaves that undefined.
---@param value_type string
---@param stored string
---@return string
local function store(value_type, stored)
  local scalar, width = operands.split(stored)
  local value_scalar, value_width = operands.split(value_type)
  local value = "value"
  if value_width ~= width then value = ("(%s%s)(value)"):format(value_scalar, width) end
  if scalar == "half" then
    if value_scalar ~= "double" then value = ("convert_float%s(%s)"):format(width, value) end
    return ("vstore%s_half%s(%s, at, (global half *)out)"):format(width == "" and "" or "a", width, value)
  end
  local saturate = operands.is_real(value_type) and not operands.is_real(stored)
  return ("((global %s *)out)[at] = convert_%s%s(%s)"):format(stored, stored, saturate and "_sat" or "", value)
end

---Defines STORE(value, at), which converts a value of any type that can be stored, and writes it to `out`.
---@param stored string? `Value` by default
---@param has_double boolean
---@return string
function templates.storing(stored, has_double)
  if not stored then return "#define STORE(value, at) ((global Value *)out)[at] = value\n" end
  local lines, width = { "#define STORE(value, at) lucl_store(value, out, at)\n" }, select(2, operands.split(stored))
  local overload =
    "static inline void __attribute__((overloadable)) lucl_store(%s value, global void *out, long at) { %s; }\n"
  for _, scalar in ipairs { table.unpack(SCALARS, 1, #SCALARS - (has_double and 0 or 1)) } do
    for _, value_type in ipairs { scalar, width ~= "" and scalar .. width or nil } do
      table.insert(lines, overload:format(value_type, store(value_type, stored)))
    end
  end
  return table.concat(lines)
end

return templates
