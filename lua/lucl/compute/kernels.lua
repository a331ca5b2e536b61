-- Building the kernels around an expression once for each queue, and launching them.
local cache = require "lucl.program.cache"
local core = require "lucl.core"
local errors = require "lucl.errors"
local observer = require "lucl.measure.observer"
local operands = require "lucl.compute.operands"
local syntax = require "lucl.compute.syntax"
local templates = require "lucl.compute.templates"
local whole = require "lucl.compute.whole"
local work = require "lucl.compute.work"

local kernels = {}

local MOST_KERNELS = 256 -- for each queue

---What an algorithm does with an expression.
---@class lucl.KernelKind
---@field write fun(kernel: lucl.ExpressionKernel, device: lucl.Device): string, lucl.Work gives the kernels' source
---@field takes_any_type boolean? `write` needs no `value_type`, which saves the build that finds it
---@field takes_scalars boolean? and no vectors
---@field has_condition boolean?

---@class lucl.ExpressionCall
---@field what string the method's name
---@field kind lucl.KernelKind
---@field text string
---@field condition string? a second expression
---@field prelude string? functions that the text calls, where it is lucl's own
---@field type string? of such a text
---@field variant string? whatever else the source depends on
---@field stored string? the result's type, where the caller chose it

---@class lucl.ExpressionKernel
---@field call lucl.ExpressionCall
---@field operands lucl.Operands
---@field expressions lucl.Expression[] the text, and then the condition
---@field rounds boolean? see `operands.choose_types`
---@field products (string|integer)[][] see lucl.Syntax
---@field data_type string? that of the input, where the text is only its name
---@field value_type string the text's
---@field stored string the type that STORE writes; `write` may set it
---@field partial string? the type of what each group hands on
---@field work lucl.Work
local Kernel = {}
Kernel.__index = Kernel

-- What it means when the build fails in one of the checks of templates.lua.
local MISTAKES = {
  signs = "it mixes signed and unsigned integers, which makes a negative value huge; cast one side, as in (long)x",
  divisions = "it divides integers, which drops the fraction, but its result is real; write (float)a / b or 2.0f "
    .. "to keep the fraction, or (int)(a / b) to drop it",
}

---Raises a failed build as the fault of the user's text.
---@param self lucl.ExpressionKernel
---@param failure any
local function blame(self, failure)
  if type(failure) ~= "table" or not failure.log then error(failure, 0) end
  local call = self.call
  local misnamed = self.operands[tonumber(failure.message:match "\ninputs:(%d+):")]
  if misnamed then errors.raise("%s: '%s' cannot name an input, since OpenCL C uses it", call.what, misnamed.name) end
  local one_line = (call.text .. (call.condition and "' where '" .. call.condition or "")):gsub("%s+", " ")
  local mistake = MISTAKES[failure.message:match "\n(%l+):%d+:%d+: error"]
  if mistake then errors.raise("%s: cannot use '%s': %s", call.what, one_line, mistake) end
  local names = {}
  for position, operand in ipairs(self.operands) do
    local type = templates.type_in(operand, self.expressions[1])
    names[position] = ("%s %s%s"):format(type, operand.name, operand.is_whole and "[]" or "")
  end
  names[#names + 1] = "long i"
  local headline = ("%s: cannot compile '%s', given %s"):format(call.what, one_line, table.concat(names, ", "))
  -- Errors in the code around the expression only follow from those in it.
  local message = failure.message .. "\nlucl:"
  local details = message:match "(\nexpression:.-)\nlucl:" or message:match "(\ncondition:.-)\nlucl:"
  details = details or failure.message:match "\n.*" or ""
  local again = details:find(details:match "^\n[^\n]*" or "\n", 2, true) -- The text stands twice in the source.
  local reworded = core.driver_error(failure.code, failure.call, headline .. details:sub(1, (again or 0) - 1))
  reworded.log = failure.log
  error(reworded)
end

---Sets the expression's type, and raises unless the call can use it.
---@param self lucl.ExpressionKernel
---@param value_type string?
local function set_value_type(self, value_type)
  local call = self.call
  if not value_type then errors.raise("%s: '%s' must give a number or a vector of numbers", call.what, call.text) end
  ---@cast value_type string
  local width, stored_width = value_type:match "%d*$", (call.stored or value_type):match "%d*$"
  if call.kind.takes_scalars and width .. stored_width ~= "" then
    errors.raise("%s takes numbers, not vectors such as %s", call.what, width ~= "" and value_type or call.stored)
  elseif width ~= "" and width ~= stored_width then
    errors.raise("%s: '%s' gives %s, and the result's type is %s", call.what, call.text, value_type, call.stored)
  end
  self.value_type = value_type
end

---Builds a source that starts with `templates.head`, and learns the types of its expressions.
---@param self lucl.ExpressionKernel
---@param q lucl.Queue
---@param source string
---@param head string? to build alone if that fails, since the cause may be a type that the kernels cannot take
local function build(self, q, source, head)
  local ok, program = pcall(cache.program, q, source)
  if not ok and head and type(program) == "table" then build(self, q, head) end
  if not ok then blame(self, program) end
  local codes = core.argument_info(core.new_kernel(program, "lucl_types", false))[1].type:gmatch "%[(%d+)%]"
  set_value_type(self, templates.type_of_code(tonumber(codes()) - 1))
  local condition_type = self.call.condition and templates.type_of_code(tonumber(codes()) - 1)
  if self.call.condition and (not condition_type or condition_type:find "%d") then
    errors.raise("%s: the condition '%s' must give one number; use any() or all()", self.call.what, self.call.condition)
  end
end

---Reads the texts, and chooses the inputs' types.
---@param self lucl.ExpressionKernel
---@param device lucl.Device
local function read_texts(self, device)
  local call, named = self.call, {}
  for position, role in ipairs { "expression", call.kind.has_condition and "condition" or nil } do
    local text = position == 1 and call.text or call.condition --[[@as string]]
    errors.expect(text, "string", ("%s: the %s"):format(call.what, role))
    if not text:find "%S" then errors.raise("%s: the %s is empty", call.what, role) end
    local found = not call.prelude and syntax.check(text, self.operands, call.what) or nil
    self.expressions[position] = { role = role, text = text, syntax = found, type = call.type }
    if found then
      named.names_float = named.names_float or found.names_float
      named.names_double = named.names_double or found.names_double
      table.move(found.products, 1, #found.products, #self.products + 1, self.products)
    end
  end
  if call.prelude then return end
  local tokens = self.expressions[1].syntax.tokens
  self.rounds = operands.choose_types(self.operands, named, syntax.inputs_in_value(tokens), device)
  self.data_type = #tokens == 1 and tokens[1].input and tokens[1].input.type or nil
end

---@param q lucl.Queue
---@param call lucl.ExpressionCall
---@param inputs lucl.Inputs
---@return lucl.ExpressionKernel
local function new_kernel(q, call, inputs)
  local device, has_double = q.device, operands.has_double(q.device)
  if call.stored then operands.check_type(call.stored, device, call.what .. ": the result's type") end
  local self = setmetatable({ call = call, stored = call.stored, expressions = {}, products = {} }, Kernel)
  self.operands = operands.check(q, inputs, call.what)
  read_texts(self, device)
  syntax.check_products(self.products, inputs, call.what)

  local _ <close> = observer.start()
  local head, known_type = templates.head(self, has_double), call.type or self.data_type
  if known_type then
    set_value_type(self, templates.value_type(known_type))
  elseif not call.kind.takes_any_type then
    build(self, q, head)
  end
  local body
  body, self.work = call.kind.write(self, device)
  self.work.source = head .. templates.macros(self.work) .. templates.storing(self.stored, has_double) .. body
  build(self, q, self.work.source, head)
  self.stored = self.stored or self.value_type
  return self
end

---Checks the call and builds its kernels, unless a call of the same kind has been seen.
---@param q lucl.Queue
---@param call lucl.ExpressionCall
---@param inputs lucl.Inputs
---@return lucl.ExpressionKernel
function kernels.get(q, call, inputs)
  local known = work.kept(q, "expressions")
  for _, kernel in ipairs(known.by_text and known.by_text[call.text] or {}) do
    local seen = kernel.call
    local same = seen.what == call.what and seen.variant == call.variant and seen.stored == call.stored
    same = same and seen.prelude == call.prelude and seen.condition == call.condition
    if same and operands.match(kernel.operands, inputs) then
      if kernel.products[1] then syntax.check_products(kernel.products, inputs, call.what) end
      return kernel
    end
  end
  local kernel = new_kernel(q, call, inputs)
  if not known.count or known.count == MOST_KERNELS then
    known.count, known.by_text = 0, {}
  end
  known.by_text[call.text] = known.by_text[call.text] or {}
  table.insert(known.by_text[call.text], kernel)
  known.count = known.count + 1
  return kernel
end

---Enqueues one of the kernels over all elements.
---@param q lucl.Queue
---@param entry string its name in the source
---@param name string? in a timeline
---@param arguments lucl.Uploaded
---@param ... any its arguments before PARAMETERS
function Kernel:launch(q, entry, name, arguments, ...)
  local groups, span = self.work:divide(arguments.count)
  local all, own = { ... }, select("#", ...)
  all[own + 1], all[own + 2], all[own + 3] = arguments.count, span, 0
  self.work:launch(q, entry, name, groups, table.unpack(table.move(arguments, 1, #arguments, own + 4, all)))
  if arguments.check then whole.watch(q, arguments.check) end
end

return kernels
