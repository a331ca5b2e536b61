-- Building an expression's kernel once for each queue, and launching it.
local cache = require "lucl.program.cache"
local core = require "lucl.core"
local errors = require "lucl.errors"
local observer = require "lucl.measure.observer"
local operands = require "lucl.compute.operands"
local syntax = require "lucl.compute.syntax"
local templates = require "lucl.compute.templates"

local kernels = {}

---@class lucl.Geometry for values of 4 bytes; wider ones get fewer lanes, and then smaller groups
---@field group integer a power of two
---@field lanes integer a power of two
---@field groups_per_unit number how many groups to aim at for each compute unit

---From `make bench-compute-tuning`.
---@type table<"cpu"|"gpu", table<"compute"|"reduce", lucl.Geometry>>
kernels.GEOMETRY = {
  cpu = {
    compute = { group = 1, lanes = 16, groups_per_unit = 8 },
    reduce = { group = 1, lanes = 32, groups_per_unit = 8 },
  },
  gpu = {
    compute = { group = 256, lanes = 4, groups_per_unit = math.huge },
    reduce = { group = 512, lanes = 32, groups_per_unit = 16 },
  },
}

local MOST_TERMS = 1024 -- in one running total, whose rounding error grows with the square of their number
local MOST_KERNELS = 256 -- for each queue

---@class lucl.ExpressionCall
---@field what string the method's name
---@field text string
---@field prelude string? functions that the text calls, where it is lucl's own
---@field operation lucl.Reduction?
---@field stored string? the result's type, where the caller chose it

---@class lucl.ExpressionKernel
---@field call lucl.ExpressionCall
---@field operands lucl.Operands
---@field stored string the type of what it writes: results, or a reduction's partial results
---@field is_real boolean
---@field products (string|integer)[][] see lucl.Syntax
---@field source string
---@field group integer
---@field lanes integer
---@field groups number how many to aim at
---@field package loaded {kernel: lucl.Kernel?} weak, since a kernel keeps its last buffers alive
local Kernel = {}
Kernel.__index = Kernel

-- What it means when the build fails in one of the checks of templates.lua.
local MISTAKES = {
  signs = "it mixes signed and unsigned integers, which makes a negative value huge; cast one side, as in (long)x",
  divisions = "it divides integers, which drops the fraction, but its result is real; write (float)a / b or 2.0f "
    .. "to keep the fraction, or (int)(a / b) to drop it",
}

---Builds, and blames a failure on the user's text.
---@param q lucl.Queue
---@param source string
---@param expression lucl.Expression
---@param what string
---@return lucl.Program
local function build(q, source, expression, what)
  local ok, program = pcall(cache.program, q, source)
  if ok then return program end
  local failure = program --[[@as table]]
  if type(failure) ~= "table" or not failure.log then error(failure, 0) end
  local misnamed = expression.operands[tonumber(failure.message:match "\ninputs:(%d+):")]
  if misnamed then errors.raise("%s: '%s' cannot name an input, since OpenCL C uses it", what, misnamed.name) end
  local one_line = expression.text:gsub("%s+", " ")
  local mistake = MISTAKES[failure.message:match "\n(%l+):%d+:%d+: error"]
  if mistake then errors.raise("%s: cannot use '%s': %s", what, one_line, mistake) end
  local names = {}
  for position, operand in ipairs(expression.operands) do
    names[position] = ("%s %s"):format(operand.widened or templates.value_type(operand.type), operand.name)
  end
  names[#names + 1] = "long i"
  local headline = ("%s: cannot compile '%s', given %s"):format(what, one_line, table.concat(names, ", "))
  -- Errors in the code around the expression only follow from those in it.
  local details = failure.message:match "(\nexpression:.-)\nlucl:" or failure.message:match "\n.*" or ""
  local reworded = core.driver_error(failure.code, failure.call, headline .. details)
  reworded.log = failure.log
  error(reworded)
end

---Asks the compiler for the type of an expression.
---@param q lucl.Queue
---@param expression lucl.Expression
---@param what string
---@return string
local function value_type_of(q, expression, what)
  for _, operand in ipairs(expression.operands) do
    local is_plain = operand.name == expression.text and operand.name:find "^%l$"
    if is_plain then return templates.value_type(operand.type) end
  end
  local candidates = {}
  for scalar in ("char uchar short ushort int uint long ulong float double"):gmatch "%a+" do
    if scalar ~= "double" or operands.has_double(q.device) then
      for _, width in ipairs { "", "2", "3", "4", "8", "16" } do
        candidates[#candidates + 1] = scalar .. width
      end
    end
  end
  local program = build(q, templates.probe(expression, candidates), expression, what)
  local code <close> = q:buffer("int", 1)
  local event = q:run(program:kernel(), 1, code)
  local found = candidates[q:read(code, { after = event })[1]]
  return found or errors.raise("%s: '%s' must give a number or a vector of numbers", what, expression.text)
end

---@param device lucl.Device
---@param role "compute"|"reduce"
---@param widest string the type of which each lane holds most bytes
---@return integer group
---@return integer lanes
---@return number groups
local function geometry(device, role, widest)
  local best = kernels.GEOMETRY[device.type == "cpu" and "cpu" or "gpu"][role]
  local words = math.max(core.builtin_sizes[widest] // 4, 1)
  local group = best.group
  local most = math.min(device.max_work_group_size, device.local_mem_size // (16 * words))
  while group > 1 and group > most do
    group = group // 2
  end
  return group, math.max(best.lanes // words, 1), best.groups_per_unit * device.max_compute_units
end

---@param q lucl.Queue
---@param call lucl.ExpressionCall
---@param inputs lucl.Inputs
---@return lucl.ExpressionKernel
local function new_kernel(q, call, inputs)
  local what, operation = call.what, call.operation
  errors.expect(call.text, "string", what .. ": the expression")
  if not call.text:find "%S" then errors.raise("%s: the expression is empty", what) end
  if call.stored then operands.check_type(call.stored, q.device, what .. ": the result's type") end
  local checked = operands.check(q, inputs, what)
  local text = not call.prelude and syntax.check(call.text, checked, what)
  local rounds = text and operands.choose_types(checked, text, q.device)

  local _ <close> = observer.start()
  local expression =
    { text = call.text, wrapped = text and text.wrapped or nil, prelude = call.prelude, operands = checked }
  local value_type = value_type_of(q, expression, what)
  if rounds and value_type == "double" then value_type = "float" end
  local stored = call.stored or value_type
  if text and (operands.is_real(value_type) or operands.is_real(stored)) then expression.divisions = text.divisions end
  local self = setmetatable({ call = call, operands = checked, is_real = operands.is_real(value_type) }, Kernel)
  self.products = text and text.products or {}
  syntax.check_products(self.products, inputs, what)
  local source
  if operation then
    local name = what == "reduce" and "reduce_" .. operation or what
    source, self.stored = templates.reduce(expression, value_type, operation, name)
    self.group, self.lanes, self.groups = geometry(q.device, "reduce", self.stored)
  else
    local width, stored_width = select(2, operands.split(value_type)), select(2, operands.split(stored))
    if width ~= "" and width ~= stored_width then
      errors.raise("%s: '%s' gives %s, and the result's type is %s", what, call.text, value_type, stored)
    end
    self.stored = stored
    source = templates.compute(expression, value_type, stored)
    self.group, self.lanes, self.groups = geometry(q.device, "compute", value_type)
  end
  self.source = ("#define LUCL_GROUP %d\n#define LUCL_LANES %d\n%s"):format(self.group, self.lanes, source)
  self.loaded = setmetatable({}, { __mode = "v" })
  build(q, self.source, expression, what)
  return self
end

---@type table<lucl.Queue, {count: integer, by_text: table<string, lucl.ExpressionKernel[]>}>
local by_queue = setmetatable({}, { __mode = "k" })

---Checks the call and builds its kernel, unless a call of the same kind has been seen.
---@param q lucl.Queue
---@param call lucl.ExpressionCall
---@param inputs lucl.Inputs
---@return lucl.ExpressionKernel
function kernels.get(q, call, inputs)
  local known = by_queue[q]
  for _, kernel in ipairs(known and known.by_text[call.text] or {}) do
    local seen = kernel.call
    local same = seen.what == call.what and seen.operation == call.operation and seen.stored == call.stored
    if same and seen.prelude == call.prelude and operands.match(kernel.operands, inputs) then
      if kernel.products[1] then syntax.check_products(kernel.products, inputs, call.what) end
      return kernel
    end
  end
  local kernel = new_kernel(q, call, inputs)
  if not known or known.count == MOST_KERNELS then known = { count = 0, by_text = {} } end
  known.by_text[call.text] = known.by_text[call.text] or {}
  table.insert(known.by_text[call.text], kernel)
  known.count = known.count + 1
  by_queue[q] = known
  return kernel
end

---How elements are dealt to work-groups. It depends on the device and the count alone, so that sums repeat.
---@param kernel {group: integer, lanes: integer, groups: number}
---@param count integer at least 1
---@return integer groups
---@return integer span
function kernels.divide(kernel, count)
  local tile = kernel.group * kernel.lanes
  local steps = math.ceil(count / tile / kernel.groups)
  local most_steps = kernel.group == 1 and MOST_TERMS or MOST_TERMS // kernel.lanes
  local span = tile * math.max(math.min(steps, most_steps), 1)
  return (count + span - 1) // span, span
end

---Enqueues it after all that is in the queue, and before all that follows, even where the queue is out of order.
---@param q lucl.Queue
---@param out lucl.Buffer
---@param arguments lucl.Uploaded
function Kernel:launch(q, out, arguments)
  local kernel = self.loaded.kernel or cache.program(q, self.source):kernel()
  self.loaded.kernel = kernel
  local groups, span = kernels.divide(self, arguments.count)
  if q.out_of_order then q:barrier() end
  q:submit(kernel, groups * self.group, out, arguments.count, span, 0, table.unpack(arguments))
  if q.out_of_order then q:barrier() end
end

return kernels
