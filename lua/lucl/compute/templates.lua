-- The OpenCL C around a user's expression.
--
-- A work-group takes `span` consecutive elements. Each item reads LANES of them at a time, GROUP apart: on a GPU that
-- keeps many coalesced loads in flight, and on a CPU, where GROUP is 1, the lanes become a vector register.
local operands = require "lucl.compute.operands"

local templates = {}

---@class lucl.Expression
---@field text string
---@field wrapped string? see lucl.Syntax
---@field operands lucl.Operands
---@field prelude string? functions that the text calls
---@field divisions string? see lucl.Syntax; given where a division of integers is to be refused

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

-- Writes a number that stands for the expression's type.
local PROBE = [[
static int lucl_type_code($formals const long i) {
#line 1 "inputs"
$declarations
  __typeof__((
#line 1 "expression"
$text))
#line 1 "lucl"
  lucl_value;
  return $tests 0;
}
kernel void probe(global int *code) { *code = lucl_type_code($zeros 0); }
]]

-- Has the compiler refuse the text for what is otherwise a warning. The error's file is then $check.
local CHECK = [[
#pragma clang diagnostic push
$pragmas
static void lucl_check_$check($formals int lucl_unused) {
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

-- The text as it was written serves only for its errors: in an initialiser, "2,5 * x" is one, and not a comma operator.
local VALUE = [[
static inline $Value lucl_value($formals const long i, const long lucl_zero) {
#line 1 "inputs"
$declarations
  const $Value lucl_written =
#line 1 "expression"
$text;
#line 1 "lucl"
  return $wrapped;
}
$checks
#define VALUE(at) lucl_value($loads at, zero)
#define GROUP LUCL_GROUP
#define LANES LUCL_LANES
#define EACH_LANE _Pragma("unroll") for (int lane = 0; lane < LANES; lane++)
#define WHILE_LANES_FIT for (; at + (LANES - 1) * GROUP < end; at += LANES * GROUP)
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define FIND_SPAN \
  const int item = get_local_id(0); \
  long at = (long)get_group_id(0) * span; \
  const long end = min(at + span, count); \
  at += item
]]

-- All lanes are read before any is written, since the output may be an input.
local COMPUTE = [[
KERNEL compute(global void *out, long count, long span, long zero $parameters) {
  FIND_SPAN;
  WHILE_LANES_FIT {
    $Value values[LANES];
    EACH_LANE values[lane] = VALUE(at + lane * GROUP);
    EACH_LANE STORE(values[lane], at + lane * GROUP);
  }
  for (; at < end; at += GROUP) STORE(VALUE(at), at);
}
]]

-- A running total is a pair. On a CPU each lane has its own; on a GPU, where registers are scarce, they share one.
-- The groups' high parts go to the first half of `out`, and their low parts to the second.
local REDUCE = [[
#define TOTALS (GROUP == 1 ? LANES : 1)
#define EACH_TOTAL _Pragma("unroll") for (int lane = 0; lane < TOTALS; lane++)
KERNEL $name(global void *out, long count, long span, long zero $parameters) {
  FIND_SPAN;
  Total high[TOTALS], low[TOTALS];
  EACH_TOTAL {
    high[lane] = START;
    low[lane] = 0;
  }
  WHILE_LANES_FIT {
    $Value values[LANES];
    EACH_LANE values[lane] = VALUE(at + lane * GROUP);
    EACH_LANE ADD(high[lane % TOTALS], low[lane % TOTALS], values[lane]);
  }
  Total item_high = START, item_low = 0;
  for (; at < end; at += GROUP) {
    const $Value value = VALUE(at);
    ADD(item_high, item_low, value);
  }
  EACH_TOTAL MERGE(item_high, item_low, high[lane], low[lane]);
#if GROUP > 1
  local Total highs[GROUP], lows[GROUP];
  for (int others = GROUP / 2; others > 0; others /= 2) {
    if (item >= others && item < 2 * others) {
      highs[item] = item_high;
      lows[item] = item_low;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < others) MERGE(item_high, item_low, highs[item + others], lows[item + others]);
  }
#endif
  if (item > 0) return;
  FINISH(item_high, item_low);
  ((global Total *)out)[get_group_id(0)] = item_high;
  ((global Total *)out)[get_num_groups(0) + get_group_id(0)] = item_low;
}
]]

-- Knuth's two-sum: `low` collects what each addition rounds away. Past an infinity that is NaN, and is dropped.
local REAL_SUM = [[
typedef $Value Total;
#define START 0
#define ADD(high, low, value) do { \
    const Total sum = high + value, taken = sum - high; \
    low += (high - (sum - taken)) + (value - taken); \
    high = sum; \
  } while (0)
#define MERGE(high, low, other_high, other_low) do { ADD(high, low, other_high); low += other_low; } while (0)
#define FINISH(high, low) low = isfinite(low) ? low : (Total)0
]]

-- The upper and lower 32 bits are summed apart, so that no sum wraps. Narrower values all go to `low`.
local INTEGER_SUM = [[
typedef long$width Total;
#define START 0
#define ADD(high, low, value) do { $add; } while (0)
#define MERGE(high, low, other_high, other_low) do { high += other_high; low += other_low; } while (0)
#define FINISH(high, low) do { high += low >> 32; low &= 0xffffffffL; } while (0)
]]

local ADD_NARROW = "low += convert_long$width(value)"
local ADD_LONG = "high += convert_long$width(value >> 32); low += convert_long$width(convert_uint$width(value))"

local EXTREME = [[
typedef $Value Total;
#define START VALUE(0)
#define ADD(high, low, value) high = value $beats high || value != value ? value : high
#define MERGE(high, low, other_high, other_low) ADD(high, low, other_high)
#define FINISH(high, low) low = high
]]

---@param template string
---@param values table<string, string>
---@return string
local function fill(template, values)
  return (template:gsub("%$(%a+)", values))
end

---Halves are read as floats, which needs no extension.
---@param stored string
---@return string
function templates.value_type(stored)
  return (stored:gsub("^half", "float"))
end

---The declaration of an input's name.
---@param operand lucl.Operand
---@param value string
---@return string
local function declare(operand, value)
  if operand.widened then value = ("convert_%s(%s)"):format(operand.widened, value) end
  return ("const %s %s = %s;"):format(operand.widened or templates.value_type(operand.type), operand.name, value)
end

---@param expression lucl.Expression
---@param result_type string?
---@return table<string, string> values for the templates
local function parts_of(expression, result_type)
  local parts = { formals = "", declarations = "", zeros = "", parameters = "", loads = "", checks = "" }
  parts.text, parts.wrapped, parts.Value = expression.text, expression.wrapped or expression.text, result_type
  for position, operand in ipairs(expression.operands) do
    local value_type, name = templates.value_type(operand.type), "lucl_input" .. position
    local scalar, width = operands.split(operand.type)
    local parameter, load = value_type .. " " .. name, name
    if operands.has_elements(operand) then
      parameter, load =
        ("global const void *%s"):format(name), ("((global const %s *)%s)[at]"):format(operand.type, name)
      if scalar == "half" then
        load = ("vload%s_half%s(at, (global const half *)%s)"):format(width == "" and "" or "a", width, name)
      end
    end
    parts.formals = parts.formals .. ("%s %s, "):format(value_type, name)
    -- A line each, so that an error's line tells which name OpenCL C refuses.
    parts.declarations = parts.declarations .. declare(operand, name) .. "\n"
    parts.zeros = parts.zeros .. "0, "
    parts.parameters = parts.parameters .. ", " .. parameter
    parts.loads = parts.loads .. load .. ", "
  end
  return parts
end

---@param expression lucl.Expression
---@param check "signs"|"divisions"
---@param text string
---@param ... string warnings
---@return string
local function check_source(expression, check, text, ...)
  local parts = parts_of(expression)
  parts.check, parts.text, parts.pragmas = check, text, ""
  for _, warning in ipairs { ... } do
    parts.pragmas = parts.pragmas .. ('#pragma clang diagnostic error "-W%s"\n'):format(warning)
  end
  -- As a constant, a value is known not to be negative.
  parts.declarations = "const long i = 1000;"
  for position, operand in ipairs(expression.operands) do
    local is_natural = check == "signs" and (operand.kind == "int" or operand.kind == "long")
    local value = is_natural and "1000" or "lucl_input" .. position
    parts.declarations = parts.declarations .. declare(operand, value)
  end
  return fill(CHECK, parts)
end

---The function that gives one element's value, and the checks on it.
---@param expression lucl.Expression
---@param parts table<string, string>
---@return string
local function value_source(expression, parts)
  local divisions = expression.divisions
  if divisions then parts.checks = check_source(expression, "divisions", divisions, "division-by-zero") end
  for _, operand in ipairs(expression.operands) do
    if not expression.prelude and (operand.type:find "^uint" or operand.type:find "^ulong") then
      local text = expression.text:gsub("~", "+") -- A mask such as ~3 is negative, but harmless.
      parts.checks = parts.checks .. check_source(expression, "signs", text, "sign-conversion", "sign-compare")
      break
    end
  end
  return PREAMBLE .. (expression.prelude or WRAP) .. fill(VALUE, parts)
end

---@param expression lucl.Expression
---@param candidates string[] types
---@return string source whose kernel writes the position of the expression's type, or 0
function templates.probe(expression, candidates)
  local parts, tests = parts_of(expression), {}
  for position, name in ipairs(candidates) do
    tests[position] = ("__builtin_types_compatible_p(__typeof__(lucl_value), %s) ? %d :"):format(name, position)
    if name == "int" then
      tests[position] = "__builtin_types_compatible_p(__typeof__(lucl_value), bool) || " .. tests[position]
    end
  end
  parts.tests = table.concat(tests, "\n    ")
  return PREAMBLE .. (expression.prelude or "") .. fill(PROBE, parts)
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

---The kernels need LUCL_GROUP and LUCL_LANES defined.
---@param expression lucl.Expression
---@param value_type string
---@param stored string the result's type
---@return string
function templates.compute(expression, value_type, stored)
  local parts = parts_of(expression, value_type)
  local storing = ("#define STORE(value, at) %s\n"):format(store(value_type, stored))
  return value_source(expression, parts) .. storing .. fill(COMPUTE, parts)
end

---@param expression lucl.Expression
---@param value_type string
---@param operation "sum"|"min"|"max"
---@param name string the kernel's
---@return string source
---@return string total_type
function templates.reduce(expression, value_type, operation, name)
  local parts = parts_of(expression, value_type)
  local scalar, width = operands.split(value_type)
  parts.width, parts.name = width, name
  local totals, total_type = EXTREME, value_type
  if operation ~= "sum" then
    parts.beats = operation == "min" and "<" or ">"
  elseif operands.is_real(value_type) then
    totals = REAL_SUM
  else
    parts.add = fill(scalar:find "long" and ADD_LONG or ADD_NARROW, parts)
    totals, total_type = INTEGER_SUM, "long" .. width
  end
  return value_source(expression, parts) .. fill(totals .. REDUCE, parts), total_type
end

return templates
