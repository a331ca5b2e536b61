-- `q:reduce`: the sum, least or greatest value of an expression. The device gives a pair of partial results for each
-- work-group, and the host finishes.
local core = require "lucl.core"
local errors = require "lucl.errors"
local kernels = require "lucl.compute.kernels"
local observer = require "lucl.measure.observer"
local operands = require "lucl.compute.operands"
local options = require "lucl.options"

local reduce = {}

---@alias lucl.Reduction "sum"|"min"|"max"

local OPERATIONS = options.one_of { "sum", "min", "max" }
local RULES = { count = operands.COUNT_RULE }

---@type table<lucl.ExpressionKernel, lucl.Buffer>
local partial_buffers = setmetatable({}, { __mode = "k" })

---@param q lucl.Queue
---@param kernel lucl.ExpressionKernel
---@param count integer
---@return lucl.Buffer
local function partial_buffer(q, kernel, count)
  if not partial_buffers[kernel] or #partial_buffers[kernel] < count then
    local _ <close> = observer.start()
    partial_buffers[kernel] = q:buffer(kernel.total_type --[[@as string]], count)
  end
  return partial_buffers[kernel]
end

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
---@param operation lucl.Reduction
---@param expression lucl.Expression
---@param arguments any[] the operands, on the device
---@param what string the call
---@return any
function reduce.run(q, operation, expression, arguments, what)
  local kernel, count = kernels.get(q, expression, operation, what), expression.operands.count
  if count == 0 then
    if operation ~= "sum" then errors.raise("%s: there are no elements, so there is no %s", what, operation) end
    return core.public.array(kernel.total_type, 0):sum()
  end
  local groups = kernels.divide(kernel, count)
  local buffer = partial_buffer(q, kernel, 2 * groups)
  kernel:launch(q, buffer, count, arguments)
  local partials = q:read(buffer, { count = 2 * groups })
  if operation ~= "sum" or operands.is_real(kernel.value_type) then return partials[operation](partials) end
  return join(partials:slice(1, groups):sum(), partials:slice(groups + 1):sum())
end

---@param q lucl.Queue
---@param operation lucl.Reduction
---@param text string|lucl.Elements
---@param inputs lucl.Inputs?
---@param settings {count: integer?}?
---@return number|number[]
function reduce.reduce(q, operation, text, inputs, settings)
  if type(text) == "userdata" then
    if inputs ~= nil and core.class_of(inputs) ~= "event" then
      errors.raise "reduce: give either one array or buffer, or an expression and its inputs"
    end
    text, inputs = "x", { x = text }
  end
  errors.expect(q, "queue", "what reduce is called on (with ':')")
  if not OPERATIONS.accepts(operation) then
    errors.raise("reduce: the operation must be %s, got %s", OPERATIONS.words, errors.show(operation))
  end
  operands.check_call(q, text, "reduce")
  local result = { counted_by = "`count`" }
  if settings ~= nil then result.count = math.tointeger(options.check(settings, RULES, "reduce").count) end
  local checked = operands.check(q, inputs or {}, result, "reduce")
  local arguments <close> = operands.upload(q, checked)
  return reduce.run(q, operation, { text = text, operands = checked }, arguments, "reduce")
end

return reduce
