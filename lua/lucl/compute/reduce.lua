-- `q:reduce`: the sum of an expression, its least or greatest value, or the index of that. The device gives a pair of
-- partial results for each work-group. The host finishes, or else a second kernel.
local core = require "lucl.core"
local errors = require "lucl.errors"
local kernels = require "lucl.compute.kernels"
local operands = require "lucl.compute.operands"
local options = require "lucl.options"
local results = require "lucl.compute.results"
local templates = require "lucl.compute.templates"
local whole = require "lucl.compute.whole"
local work = require "lucl.compute.work"

local reduce = {}

---@alias lucl.Reduction "sum"|"min"|"max"|"argmin"|"argmax"

---@class lucl.ReduceOptions
---@field into? lucl.Elements
---@field count? integer
---@field name? string

local OPERATIONS = options.one_of { "sum", "min", "max", "argmin", "argmax" }
local RULES = { into = "array buffer", count = operands.RULES.count, name = "string" }

-- A running total is a pair. On a CPU each lane has its own; on a GPU, where registers are scarce, they share one.
-- Compilers for a CPU vectorise the additions only if they stay a loop.
-- The groups' high parts go to the first half of `partials`, and their low parts to the second.
local REDUCE = [[
#define TOTALS (GROUP == 1 ? LANES : 1)
#define EACH_TOTAL _Pragma("unroll") for (int lane = 0; lane < TOTALS; lane++)
#if GROUP == 1
#define EACH_TERM _Pragma("clang loop vectorize(enable) unroll(disable)") for (int lane = 0; lane < LANES; lane++)
#else
#define EACH_TERM EACH_LANE
#endif
#define MERGE_GROUP \
  local High highs[GROUP]; \
  local Low lows[GROUP]; \
  for (int others = GROUP / 2; others > 0; others /= 2) { \
    if (item >= others && item < 2 * others) { \
      highs[item] = item_high; \
      lows[item] = item_low; \
    } \
    BARRIER; \
    if (item < others) MERGE(item_high, item_low, highs[item + others], lows[item + others]); \
  } \
  if (item > 0) return; \
  FINISH(item_high, item_low)
KERNEL $name(global void *partials, PARAMETERS) {
  FIND_SPAN;
  High high[TOTALS], item_high = START(VALUE(0));
  Low low[TOTALS], item_low = 0;
  EACH_TOTAL {
    high[lane] = item_high;
    low[lane] = 0;
  }
  WHILE_LANES_FIT {
    Value values[LANES];
    EACH_LANE values[lane] = VALUE(at + lane * GROUP);
    EACH_TERM ADD(high[lane % TOTALS], low[lane % TOTALS], values[lane], at + lane * GROUP);
  }
  for (; at < end; at += GROUP) {
    const Value value = VALUE(at);
    ADD(item_high, item_low, value, at);
  }
  EACH_TOTAL MERGE(item_high, item_low, high[lane], low[lane]);
  MERGE_GROUP;
  ((global High *)partials)[get_group_id(0)] = item_high;
  ((global Low *)partials)[get_num_groups(0) + get_group_id(0)] = item_low;
}
]]

local FINISH = [[
KERNEL reduce_finish(global void *out, global const void *partials, long groups) {
  const int item = get_local_id(0);
  global const High *all_highs = partials;
  global const Low *all_lows = (global const Low *)partials + groups;
  High item_high = START(all_highs[0]);
  Low item_low = START(all_lows[0]);
  for (long at = item; at < groups; at += GROUP) MERGE(item_high, item_low, all_highs[at], all_lows[at]);
  MERGE_GROUP;
  STORE(RESULT(item_high, item_low), 0);
}
]]

-- Knuth's two-sum: `low` collects what each addition rounds away. Past an infinity that is NaN, and is dropped.
local REAL_SUM = [[
typedef Value High, Low;
#define START(first) 0
#define ADD(high, low, value, at) do { \
    const High sum = high + value, taken = sum - high; \
    low += (high - (sum - taken)) + (value - taken); \
    high = sum; \
  } while (0)
#define MERGE(high, low, other_high, other_low) do { ADD(high, low, other_high, 0); low += other_low; } while (0)
#define FINISH(high, low) low = isfinite(low) ? low : (Low)0
#define RESULT(high, low) (convert_$Real(high) + convert_$Real(low))
]]

-- The upper and lower 32 bits are summed apart, so that no sum wraps. Narrower values all go to `low`.
local INTEGER_SUM = [[
typedef long$width High, Low;
#define START(first) 0
#define ADD(high, low, value, at) do { $add; } while (0)
#define MERGE(high, low, other_high, other_low) do { high += other_high; low += other_low; } while (0)
#define FINISH(high, low) do { high += low >> 32; low &= 0xffffffffL; } while (0)
#define RESULT(high, low) ($result)
]]

local ADD_NARROW = "low += convert_long$width(value)"
local ADD_LONG = "high += convert_long$width(value >> 32); low += convert_long$width(convert_uint$width(value))"
local WRAPPED = "as_long$width(as_ulong$width(high) << 32) | low"
-- With `low` signed, a small negative sum has no high part that would round it away.
local ROUNDED = "convert_$Real(high + (low >> 31)) * 0x1p32f + convert_$Real(convert_int$width(low))"

local EXTREME = [[
typedef Value High, Low;
#define START(first) first
#define ADD(high, low, value, at) high = value $beats high || value != value ? value : high
#define MERGE(high, low, other_high, other_low) ADD(high, low, other_high, 0)
#define FINISH(high, low) low = high
#define RESULT(high, low) high
]]

-- `low` is the index. An item meets its elements in order, so only a merge can find an equal one that is earlier.
local INDEX = [[
typedef Value High;
typedef long Low;
#define START(first) first
#define BEATS(a, b) (!(b $beats= a) & (b == b))
#define TAKE_IF(wins, high, low, value, at) do { \
    const bool won = wins; \
    high = won ? value : high; \
    low = won ? at : low; \
  } while (0)
#define ADD(high, low, value, at) TAKE_IF(BEATS(value, high), high, low, value, at)
#define MERGE(high, low, other, at) \
  TAKE_IF(BEATS(other, high) | (!BEATS(high, other) & (at < low)), high, low, other, at)
#define FINISH(high, low)
#define RESULT(high, low) (low + 1)
]]

---@param kernel lucl.ExpressionKernel
---@param device lucl.Device
---@return string, lucl.Work
local function write(kernel, device)
  local call, operation = kernel.call, kernel.call.variant --[[@as string]]
  local scalar, width = operands.split(kernel.value_type)
  local is_double = scalar == "double" or (call.stored or ""):find "^double"
  local parts = { width = width, Real = (is_double and "double" or "float") .. width }
  parts.name, parts.beats = call.what .. "_" .. operation, operation:find "min" and "<" or ">"
  local totals = operation == "sum" and REAL_SUM or EXTREME
  kernel.partial = kernel.value_type
  if operation:find "^arg" then
    totals, kernel.partial = INDEX, "long"
  elseif operation == "sum" and not operands.is_real(scalar) then
    parts.add = templates.fill(scalar:find "long" and ADD_LONG or ADD_NARROW, parts)
    parts.result = templates.fill(operands.is_real(call.stored or "") and ROUNDED or WRAPPED, parts)
    totals, kernel.partial = INTEGER_SUM, "long" .. width
  end
  local size = core.builtin_sizes[totals == INDEX and scalar or kernel.partial]
  local source = templates.fill(totals .. REDUCE .. (call.stored and FINISH or ""), parts)
  return source, work.new(device, call.what, size)
end

---@type lucl.KernelKind
reduce.KIND = { write = write }
---@type lucl.KernelKind
local INDEX_KIND = { write = write, takes_scalars = true }

---high * 2^32 + low: an integer where one holds it, and otherwise the nearest float, as from `array:sum`.
---@param high number|number[]
---@param low integer|integer[]
---@return number|number[]
local function join(high, low)
  if type(high) == "table" then
    for component in ipairs(high) do
      high[component] = join(high[component], low[component]) --[[@as number]]
    end
    return high
  end
  high, low = high + (low >> 32), low & 0xffffffff
  if high >= -1 << 31 and high < 1 << 31 then return high << 32 | low end
  return high * 2.0 ^ 32 + low
end

---@param q lucl.Queue
---@param call lucl.ExpressionCall whose variant is the operation
---@param inputs lucl.Inputs
---@param settings lucl.ReduceOptions
---@return any
function reduce.run(q, call, inputs, settings)
  local kernel, operation, into = kernels.get(q, call, inputs), call.variant, settings.into
  local arguments <close> = operands.upload(q, kernel, inputs, settings.count)
  if arguments.count == 0 then
    if operation ~= "sum" then errors.raise("%s: there are no elements, so there is no %s", call.what, operation) end
    if into then return q:compute("0", {}, { into = into, name = settings.name }) end
    return core.public.array(kernel.partial, 0):sum()
  end
  if into and call.kind == INDEX_KIND then results.check_counts("reduce", call.stored, arguments.count) end
  local groups = kernel.work:divide(arguments.count)
  if call.stored then work.check_groups(q, call.what, groups) end
  local buffer = work.partials(q, kernel.partial, 2 * groups)
  kernel:launch(q, call.what .. "_" .. operation, settings.name, arguments, buffer)
  local finishes = into or call.kind == INDEX_KIND and groups > 1
  if finishes then
    local out = into and results.target(q, into, call.stored, 1, {}) or work.partials(q, "ulong", 1)
    kernel.work:launch(q, "reduce_finish", settings.name, 1, out, buffer, groups)
    if into then return results.deliver(q, out, into, arguments) end
    buffer = out
  end
  local partials = work.read(q, buffer, 1, finishes and 1 or 2 * groups)
  whole.verify(arguments.check)
  if call.kind == INDEX_KIND then return finishes and partials[1] or partials[2] + 1 end
  if operation ~= "sum" or operands.is_real(kernel.partial) then return partials[operation](partials) end
  return join(partials:slice(1, groups):sum(), partials:slice(groups + 1):sum())
end

---@param q lucl.Queue
---@param operation lucl.Reduction
---@param text string|lucl.Elements
---@param inputs lucl.Inputs?
---@param settings lucl.ReduceOptions?
---@return number|number[]|lucl.Elements
function reduce.reduce(q, operation, text, inputs, settings)
  errors.expect(q, "queue", "what reduce is called on (with ':')")
  if not OPERATIONS.accepts(operation) then
    errors.raise("reduce: the operation must be %s, got %s", OPERATIONS.words, errors.show(operation))
  end
  text, inputs, settings = operands.expression_or_elements("reduce", RULES, text, inputs, settings)
  results.check("reduce", settings.into, 1)
  local finds_index = operation == "argmin" or operation == "argmax"
  local stored = settings.into and settings.into.type --[[@as string]] or finds_index and "long" or nil
  local call = { what = "reduce", text = text, variant = operation, stored = stored }
  call.kind = finds_index and INDEX_KIND or reduce.KIND
  return reduce.run(q, call, inputs, settings)
end

return reduce
