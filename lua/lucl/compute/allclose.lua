-- `q:allclose`: the verdict and message of `cl.allclose`. The device can only show that two sides are close, which
-- saves reading them. The host decides whatever that leaves in doubt.
local core = require "lucl.core"
local errors = require "lucl.errors"
local operands = require "lucl.compute.operands"
local reduce = require "lucl.compute.reduce"
local templates = require "lucl.compute.templates"

local cl = core.public

-- The absolute tolerance that a pair of numbers needs, rounded up. The margins cover rounding, and subnormal numbers
-- that the device flushes to zero.
local PRELUDE = [[
static inline $Real lucl_needed($A a, $B b, $Real rtol) {
  const $Real gap = $gap, needed = 1.0001f * gap + 4 * $LEAST - 0.9999f * rtol * fabs(($Real)b);
  return $same ? 0 : gap < INFINITY ? needed : INFINITY;
}
static inline $Real lucl_size($B b) { return isfinite(($Real)b) ? fabs(($Real)b) : 0; }
]]
-- Floats are compared as floats, since doubles are slow on most GPUs.
local FLOATS = { Real = "float", LEAST = "FLT_MIN", gap = "fabs(a - b)", same = "(as_int(a) == as_int(b)) & (a == a)" }
local REALS = { Real = "double", LEAST = "DBL_MIN", gap = "fabs((double)a - (double)b)", same = "(double)a == b" }
local INTEGERS = {
  Real = "double",
  LEAST = "DBL_MIN",
  -- A double would lose a long's low bits.
  gap = "(a < 0) == (b < 0) ? (double)abs_diff((ulong)a, (ulong)b) : " .. REALS.gap,
  same = "gap == 0",
}
local LARGEST_RTOL = 1e30 -- so that a float holds it

---@class lucl.Comparison
---@field real string the type that it works in
---@field needed lucl.ExpressionCall
---@field size lucl.ExpressionCall

---@type table<string, lucl.Comparison> by the two types
local comparisons = {}

---@param a_type string
---@param b_type string
---@return lucl.Comparison
local function new_comparison(a_type, b_type)
  local a_scalar, width = operands.split(templates.value_type(a_type))
  local b_scalar = operands.split(templates.value_type(b_type))
  local kind = (operands.is_real(a_type) or operands.is_real(b_type)) and REALS or INTEGERS
  if a_scalar == "float" and b_scalar == "float" then kind = FLOATS end
  local prelude = PRELUDE:gsub("%$(%a+)", kind):gsub("%$(%a+)", { A = a_scalar, B = b_scalar })
  ---@param term string with @ where a component is chosen
  local function greatest(term)
    local text = term:gsub("@", width == "" and "" or ".s0")
    for component = 1, (tonumber(width) or 1) - 1 do
      text = ("fmax(%s, %s)"):format(text, term:gsub("@", (".s%x"):format(component)))
    end
    return { what = "allclose", kind = reduce.KIND, text = text, prelude = prelude, type = kind.Real, variant = "max" }
  end
  return { real = kind.Real, needed = greatest "lucl_needed(a@, b@, rtol)", size = greatest "lucl_size(b@)" }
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
local function surely_close(q, a, b, settings)
  if not (suits_device(q, a) and suits_device(q, b)) or #a ~= #b then return false end
  cl.allclose(cl.array(a.type, 0), cl.array(b.type, 0), settings) -- raises on bad options or types
  local types = a.type .. " " .. b.type
  comparisons[types] = comparisons[types] or new_comparison(a.type, b.type)
  local comparison, given = comparisons[types], settings or {}
  local rtol, atol = core.default_tolerances(a.type, b.type)
  local inputs = { a = a, b = b, rtol = cl.as(comparison.real, math.min(given.rtol or rtol, LARGEST_RTOL)) }
  local needed = reduce.run(q, comparison.needed, inputs, {})
  if needed <= (given.atol or 0) then return true end
  -- The data's scale, by which the default is multiplied, is never below its largest value or 1, whichever is less.
  return not given.atol and needed <= atol and needed <= atol * reduce.run(q, comparison.size, { b = b }, {})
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
  local a_on_device, b_on_device = core.class_of(a) == "buffer", core.class_of(b) == "buffer"
  if (a_on_device or b_on_device) and surely_close(q, a, b, settings) then return true end
  if q.out_of_order then q:barrier() end
  return cl.allclose(a_on_device and q:read(a) or a, b_on_device and q:read(b) or b, settings)
end
