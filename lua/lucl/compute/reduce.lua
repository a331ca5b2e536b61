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

---@type table<lucl.ExpressionKernel, {buffer: lucl.Buffer, pinned: lucl.Array, array: lucl.Array}>
local kept_partials = setmetatable({}, { __mode = "k" })

---Room for the partial results on the device, and in pinned memory, into which a read is quickest.
---@param q lucl.Queue
---@param kernel lucl.ExpressionKernel
---@param count integer
---@return lucl.Buffer
---@return lucl.Array
local function partials_for(q, kernel, count)
  local kept = kept_partials[kernel]
  if not kept or #kept.buffer ~= count then
    local _ <close> = observer.start()
    if not kept or #kept.pinned < count then kept = { pinned = q:pinned(kernel.stored, count) } end
    kept.buffer = q:buffer(kernel.stored, count)
    kept.array = kept.pinned:slice(1, count)
    kept_partials[kernel] = kept
  end
  return kept.buffer, kept.array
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
---@param call lucl.ExpressionCall
---@param inputs lucl.Inputs
---@param count integer?
---@return any
function reduce.run(q, call, inputs, count)
  local kernel, operation = kernels.get(q, call, inputs), call.operation
  local arguments <close> =
    operands.upload(q, kernel.operands, inputs, { count = count, counted_by = "`count`" }, call.what)
  if arguments.count == 0 then
    if operation ~= "sum" then errors.raise("%s: there are no elements, so there is no %s", call.what, operation) end
    return core.public.array(kernel.stored, 0):sum()
  end
  local groups = kernels.divide(kernel, arguments.count)
  local buffer, partials = partials_for(q, kernel, 2 * groups)
  kernel:launch(q, buffer, arguments)
  q:read(buffer, { into = partials })
  if operation ~= "sum" or kernel.is_real then return partials[operation](partials) end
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
    ---@cast text lucl.Elements
    inputs = { x = text }
    text = "x"
  end
  ---@cast text string
  errors.expect(q, "queue", "what reduce is called on (with ':')")
  if not OPERATIONS.accepts(operation) then
    errors.raise("reduce: the operation must be %s, got %s", OPERATIONS.words, errors.show(operation))
  end
  local count = settings ~= nil and math.tointeger(options.check(settings, RULES, "reduce").count) or nil
  return reduce.run(q, { what = "reduce", text = text, operation = operation }, inputs or {}, count)
end

return reduce
