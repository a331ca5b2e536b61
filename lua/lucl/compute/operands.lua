-- The inputs of an expression: their names, types and length, and their copies on the device.
local core = require "lucl.core"
local errors = require "lucl.errors"
local options = require "lucl.options"
local syntax = require "lucl.compute.syntax"
local tables = require "lucl.tables"
local whole = require "lucl.compute.whole"

local operands = {}

---@alias lucl.Elements lucl.Array|lucl.Buffer
---@alias lucl.Inputs table<string, lucl.Elements|lucl.Whole|number|lucl.As>

---@class lucl.Operand
---@field name string
---@field type string a built-in one
---@field position integer among the inputs
---@field class string "array", "buffer", "as" or "number"
---@field is_named boolean? in a text
---@field is_whole boolean the text indexes it
---@field is_gathered boolean? with an index that only the device can check
---@field last_index integer? the greatest of the other indices
---@field kind string see `kind_of`

---@alias lucl.Operands lucl.Operand[] in order of name: all that a kernel depends on, of the inputs

---The options of every call that takes an expression.
operands.RULES = {
  into = "array buffer",
  type = "string",
  name = "string",
  count = options.number("a whole number from 0", function(n)
    return n >= 0 and math.tointeger(n) ~= nil
  end),
}

---@param name string a built-in type
---@return string scalar
---@return string width "" for a scalar
function operands.split(name)
  return name:match "^(%a+)(%d*)$"
end

---@param name string a built-in type
---@return boolean
function operands.is_real(name)
  return (name:find "^half" or name:find "^float" or name:find "^double") ~= nil
end

---@param device lucl.Device
---@return boolean
function operands.has_double(device)
  return device:has "cl_khr_fp64"
end

---Values of one kind can be given to the same kernel. A number's kind is the least type that holds it, and for an
---integer also its sign.
---@param value any
---@return string? kind nil for what cannot be an input
local function kind_of(value)
  local number = type(value) == "number" and math.type(value)
  if number == "float" then return syntax.fits_float(value) and "float" or "double" end
  if number and value < 0 then return value >= -1 << 31 and "-int" or "-long" end
  if number then return value < 1 << 31 and "int" or "long" end
  local prefix = type(value) == "table" and "whole " or ""
  value = prefix ~= "" and whole.unwrap(value) or value
  local class, released = core.class_of(value)
  if released or class ~= "array" and class ~= "buffer" and class ~= "as" then return nil end
  if class == "buffer" and value.access == "write_only" then return nil end
  return prefix .. class .. tostring(value.type)
end

---Raises unless arithmetic knows the type.
---@param element any
---@param device lucl.Device
---@param what string
function operands.check_type(element, device, what)
  if not core.builtin_sizes[element] then
    errors.raise("%s must be a scalar or vector type, such as float or int4, not %s", what, errors.show(element))
  end
  if element:find "^double" and not operands.has_double(device) then
    errors.raise("%s is %s, and %s has no double precision", what, element, device.name)
  end
end

---@param q lucl.Queue
---@param name string
---@param value any
---@param what string
---@return lucl.Operand
local function operand_of(q, name, value, what)
  local kind, is_whole = kind_of(value), type(value) == "table"
  value = whole.unwrap(value)
  local class, released = core.class_of(value)
  if not kind and class == "buffer" and not released then
    errors.raise("%s: %s is a write_only buffer, which kernels cannot read", what, name)
  elseif not kind then
    errors.raise("%s: %s must be an array, a buffer or a number, got %s", what, name, errors.show(value))
  end
  ---@cast kind string
  local element = class and value.type or kind:match "%l+"
  if not class and element == "double" and not operands.has_double(q.device) then
    errors.raise("%s: %s is %s, which no float holds, and %s has no double precision", what, name, value, q.device.name)
  end
  operands.check_type(element, q.device, what .. ": the type of " .. name)
  return { name = name, class = class or "number", kind = kind, type = element, is_whole = is_whole }
end

---@param operand lucl.Operand
---@return boolean
function operands.has_elements(operand)
  return operand.class == "array" or operand.class == "buffer"
end

---@param q lucl.Queue
---@param inputs lucl.Inputs
---@param what string
---@return lucl.Operands
function operands.check(q, inputs, what)
  errors.expect(inputs, "table", what .. ": the inputs")
  for name in pairs(inputs) do
    if type(name) ~= "string" then
      errors.raise("%s: inputs go by name, as in { x = x }, but one has the key %s", what, errors.show(name))
    elseif not name:find "^[A-Za-z_][A-Za-z0-9_]*$" then
      errors.raise("%s: the input's name %q is not an identifier", what, name)
    elseif name == "i" then
      errors.raise("%s: `i` is the element's index, so an input needs another name", what)
    end
  end
  local checked = {}
  for position, name in ipairs(tables.sorted_keys(inputs)) do
    checked[position] = operand_of(q, name, inputs[name], what)
    checked[position].position = position
  end
  return checked
end

---Gives the Lua floats among the inputs their type: float beside float data, and double wherever more could be lost.
---@param checked lucl.Operands
---@param text {names_float: boolean, names_double: boolean}
---@param in_value table<lucl.Operand, true> the inputs that are more than an index or part of a condition
---@param device lucl.Device
---@return boolean rounds whether only literals can make the expression a double, which is then rounded to a float
function operands.choose_types(checked, text, in_value, device)
  local data = {} -- the scalar types of the arrays and buffers
  local has_double, has_float, could_lose_bits = text.names_double, text.names_float, false
  for _, operand in ipairs(checked) do
    local scalar = operands.split(operand.type)
    if operands.has_elements(operand) then
      data[scalar] = true
      local is_wide = scalar:find "int" or scalar:find "long"
      if is_wide and (in_value[operand] or not operand.is_named) then could_lose_bits = true end
    end
    has_double = has_double or scalar == "double"
    has_float = has_float or scalar == "float" and operand.class == "as"
  end
  local float_data, wide_integers = data.float or data.half, data.int or data.uint or data.long or data.ulong
  local is_double = has_double or not float_data and (wide_integers or not has_float)
  for _, operand in ipairs(checked) do
    if operand.kind == "float" and is_double and operands.has_double(device) then operand.type = "double" end
  end
  return float_data and not (has_double or could_lose_bits) and operands.has_double(device) or false
end

---Whether `check` would give the same for these inputs.
---@param checked lucl.Operands
---@param inputs any
---@return boolean
function operands.match(checked, inputs)
  if type(inputs) ~= "table" then return false end
  local count = 0
  for _ in pairs(inputs) do
    count = count + 1
  end
  for _, operand in ipairs(checked) do
    if kind_of(inputs[operand.name]) ~= operand.kind then return false end
  end
  return count == #checked
end

---The inputs as a kernel's arguments. Closing them frees the buffers that were made for arrays.
---@class lucl.Uploaded
---@field [integer] any
---@field count integer of elements
---@field shape integer[]? of the inputs that have one
---@field copies lucl.Buffer[]
---@field on_device boolean? whether an input is a buffer
---@field by_element table<any, true> the buffers of which each element is read only for its own result
---@field check lucl.IndexCheck?
local Uploaded = {}

function Uploaded:__close()
  for _, buffer in ipairs(self.copies) do
    buffer:release()
  end
end

---Raises unless the lengths agree, and the shapes.
---@param checked lucl.Operands
---@param inputs lucl.Inputs
---@param what string
---@param common integer? the option `count`
---@param into lucl.Elements? with an element for each of the inputs'
---@return integer count
---@return integer[]? shape
local function common_size(checked, inputs, what, common, into)
  local counted_by, shaped, shaped_name = "`count`", nil, nil
  local whole_length -- false once two differ
  for position = into and 0 or 1, #checked do
    local operand = checked[position]
    local name = operand and operand.name or "`into`"
    local value = operand and inputs[name] or into --[[@as any]]
    if operand and operand.is_whole then
      whole_length = (whole_length == nil or whole_length == #value.elements) and #value.elements
    elseif not operand or operands.has_elements(operand) then
      if not common then
        common, counted_by = #value, name
      elseif #value ~= common then
        errors.raise("%s: the lengths differ: %d for %s, and %d for %s", what, common, counted_by, #value, name)
      end
      local conflict = shaped and core.shape_conflict(shaped, value)
      if conflict then errors.raise("%s: the shapes of %s and %s differ: %s", what, shaped_name, name, conflict) end
      if not shaped and core.data(value).shape then
        shaped, shaped_name = value, name
      end
    end
  end
  common = common or whole_length or errors.raise("%s: no input tells the number of elements, so give `count`", what)
  return common, shaped and shaped.shape
end

---@param q lucl.Queue
---@param values any[] arrays, buffers and numbers
---@return lucl.Uploaded values the same list, with a buffer in place of each array
function operands.to_device(q, values)
  local uploaded = setmetatable(values, Uploaded) --[[@as lucl.Uploaded]]
  uploaded.copies, uploaded.by_element = {}, {}
  for position, value in ipairs(values) do
    local class = core.class_of(value)
    if class == "array" then
      uploaded[position] = #value > 0 and q:buffer(value) or core.result_buffer(q, value.type, 0)
      table.insert(uploaded.copies, uploaded[position])
    elseif class == "buffer" then
      uploaded.on_device, uploaded.by_element[value] = true, true
    end
  end
  return uploaded
end

---Adds the arguments by which a kernel checks the indices into a whole input, and checks those that are plain numbers.
---@param q lucl.Queue
---@param operand lucl.Operand
---@param uploaded lucl.Uploaded
---@param what string
local function add_whole(q, operand, uploaded, what)
  local buffer = uploaded[operand.position]
  uploaded.by_element[buffer] = nil
  if (operand.last_index or -1) >= #buffer then
    errors.raise("%s", whole.complaint(what, operand.name, operand.last_index, #buffer))
  end
  if not operand.is_gathered then return end
  if not uploaded.check then
    uploaded.check = whole.new_check(q, what)
    table.move({ uploaded.check.record, uploaded.check.call }, 1, 2, #uploaded + 1, uploaded)
  end
  uploaded.check.names[operand.position], uploaded.check.lengths[operand.position] = operand.name, #buffer
  table.insert(uploaded, #buffer)
end

---@param q lucl.Queue
---@param kernel lucl.ExpressionKernel
---@param inputs lucl.Inputs
---@param count number? the option
---@param into lucl.Elements? with an element for each of the inputs'
---@return lucl.Uploaded
function operands.upload(q, kernel, inputs, count, into)
  local checked, what, values = kernel.operands, kernel.call.what, {}
  local common, shape = common_size(checked, inputs, what, math.tointeger(count), into)
  for position, operand in ipairs(checked) do
    values[position] = whole.unwrap(inputs[operand.name])
  end
  local uploaded = operands.to_device(q, values)
  uploaded.count, uploaded.shape = common, shape
  for _, operand in ipairs(checked) do
    if operand.is_whole and uploaded.count > 0 then add_whole(q, operand, uploaded, what) end
  end
  return uploaded
end

---Checks the arguments of a call that takes `(elements [, options])` or `(expression [, inputs [, options]])`.
---@param what string
---@param rules table<string, lucl.Rule> for the options
---@param text string|lucl.Elements
---@param inputs any
---@param settings any
---@return string text
---@return lucl.Inputs inputs
---@return any settings
function operands.expression_or_elements(what, rules, text, inputs, settings)
  if type(text) ~= "string" then
    if options.mismatch(text, "array buffer") then
      errors.raise("%s takes an array, a buffer or an expression, got %s", what, errors.show(text))
    end
    if core.class_of(inputs) == "event" then inputs = nil end -- from q:read
    if settings ~= nil or inputs ~= nil and type(inputs) ~= "table" then
      errors.raise("%s: give either one array or buffer, or an expression and its inputs", what)
    end
    text, inputs, settings = "x", { x = text }, inputs
  end
  return text, inputs or {}, settings ~= nil and options.check(settings, rules, what) or {}
end

return operands
