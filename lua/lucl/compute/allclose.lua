-- `q:allclose`: the verdict and message of `cl.allclose`, from reductions on the device.
local core = require "lucl.core"
local errors = require "lucl.errors"
local operands = require "lucl.compute.operands"
local reduce = require "lucl.compute.reduce"
local sources = require "lucl.compute.templates"

local cl = core.public

-- By how much two numbers miss the tolerance, or -1 where they are close. Doubles would lose a long's low bits.
local EXCESS = [[
static inline double lucl_excess(%s a, %s b, double rtol, double atol) {
  const double gap = %s, allowed = atol + rtol * fabs((double)b), excess = gap - allowed;
  return (((gap <= allowed) & (gap < INFINITY)) | (%s)) ? -1 : excess > 0 ? excess : INFINITY;
}
]]
local REAL_GAP = "fabs((double)a - (double)b)"
local INTEGER_GAP = "(a < 0) == (b < 0) ? (double)abs_diff((ulong)a, (ulong)b) : " .. REAL_GAP

-- The same, but only as far as floats can tell, since doubles are slow on most GPUs. The margins cover rounding and
-- subnormal numbers that are flushed to zero.
local DOUBT = [[
static inline float lucl_excess(float a, float b, float rtol, float atol) {
  const int same = (as_int(a) == as_int(b)) & (a == a);
  return (same | (fabs(a - b) + 4 * FLT_MIN < 0.9999f * (atol + rtol * fabs(b)))) ? -1 : 1;
}
]]
local LARGEST_TOLERANCE = 1e30 -- in floats

---@class lucl.Comparison
---@field excess string an expression: the greatest of an element's components
---@field exact string a prelude
---@field in_floats boolean whether floats hold both sides

---@type table<string, lucl.Comparison>
local comparisons = {}

---@param a_type string
---@param b_type string
---@return lucl.Comparison
local function new_comparison(a_type, b_type)
  local a_scalar, width = operands.split(sources.value_type(a_type))
  local b_scalar = operands.split(sources.value_type(b_type))
  local exact = EXCESS:format(a_scalar, b_scalar, INTEGER_GAP, "0")
  if operands.is_real(a_type) or operands.is_real(b_type) then
    exact = EXCESS:format(a_scalar, b_scalar, REAL_GAP, "(double)a == (double)b")
  end
  local excess = width == "" and "lucl_excess(a, b, rtol, atol)" or "lucl_excess(a.s0, b.s0, rtol, atol)"
  for component = 1, (tonumber(width) or 1) - 1 do
    excess = ("fmax(%s, lucl_excess(a.s%x, b.s%x, rtol, atol))"):format(excess, component, component)
  end
  return { excess = excess, exact = exact, in_floats = a_scalar == "float" and b_scalar == "float" }
end

---@param side any
---@return boolean
local function is_buffer(side)
  return core.class_of(side) == "buffer"
end

---@param q lucl.Queue
---@param side any
---@return boolean
local function suits_device(q, side)
  local class = core.class_of(side)
  if class ~= "array" and (class ~= "buffer" or side.access == "write_only") then return false end
  return #side > 0 and core.builtin_sizes[side.type] ~= nil and operands.has_double(q.device)
end

---@param q lucl.Queue
---@param a any
---@param b any
---@param settings table?
---@return boolean
---@return string?
local function on_host(q, a, b, settings)
  if q.out_of_order then q:barrier() end
  return cl.allclose(is_buffer(a) and q:read(a) or a, is_buffer(b) and q:read(b) or b, settings)
end

---@param q lucl.Queue
---@param a lucl.Buffer
---@param b lucl.Buffer
---@param settings table?
---@param index integer from 0, of elements that differ
---@return string values such as "1.5 vs 2"
---@return string gap such as ", off by 0.5"
local function show_pair(q, a, b, settings, index)
  local one = { first = index + 1, count = 1 }
  local _, message = cl.allclose(q:read(a, one), (q:read(b, one)), settings)
  return assert(message):match "worst at %[1%]: (.*)(, off by .*)$"
end

---@param q lucl.Queue
---@param a lucl.Elements|table
---@param b lucl.Elements|table
---@param settings {rtol: number?, atol: number?}?
---@return boolean close
---@return string? difference
return function(q, a, b, settings)
  errors.expect(q, "queue", "what allclose is called on (with ':')")
  if core.class_of(settings) == "event" then settings = nil end
  if not suits_device(q, a) or not suits_device(q, b) then return on_host(q, a, b, settings) end
  cl.allclose(cl.array(a.type, 0), cl.array(b.type, 0), settings) -- raises on bad options or types
  if #a ~= #b then return false, ("the lengths differ: %d vs %d elements"):format(#a, #b) end

  local a_type = a.type --[[@as string]]
  local b_type = b.type --[[@as string]]
  local rtol, atol = core.default_tolerances(a_type, b_type)
  local given = settings or {}
  rtol, atol = given.rtol or rtol, given.atol or atol
  local types = a_type .. " " .. b_type
  comparisons[types] = comparisons[types] or new_comparison(a_type, b_type)
  local comparison = comparisons[types]
  if comparison.in_floats then
    local call = { what = "allclose", text = comparison.excess, prelude = DOUBT, operation = "max" }
    local limit = LARGEST_TOLERANCE
    if
      reduce.run(q, call, { a = a, b = b, rtol = math.min(rtol + 0.0, limit), atol = math.min(atol + 0.0, limit) }) < 0
    then
      return true
    end
  end

  local inputs = { a = a, b = b, rtol = cl.as("double", rtol), atol = cl.as("double", atol) }
  ---@param operation lucl.Reduction
  ---@param text string with %s for an element's excess
  local function find(operation, text)
    local call =
      { what = "allclose", text = text:format(comparison.excess), prelude = comparison.exact, operation = operation }
    return reduce.run(q, call, inputs)
  end

  local most = find("max", "%s")
  if most < 0 then return true end
  -- An array may have a shape, in which the host names the place.
  if not is_buffer(a) or not is_buffer(b) then return on_host(q, a, b, settings) end
  inputs.least = cl.as("double", 0)
  local count, first = find("sum", "%s >= least"), find("min", "%s >= least ? i : LONG_MAX")
  inputs.least = cl.as("double", most)
  local worst = find("min", "%s >= least ? i : LONG_MAX")
  ---@cast a lucl.Buffer
  ---@cast b lucl.Buffer
  local first_pair = show_pair(q, a, b, settings, first)
  local message = "%d of %d elements differ; first at [%d]: %s; worst at [%d]: %s%s"
  return false, message:format(count, #a, first + 1, first_pair, worst + 1, show_pair(q, a, b, settings, worst))
end
