-- The inputs of an expression: their names, types and length, and their copies on the device.
local core = require "lucl.core"
local errors = require "lucl.errors"
local options = require "lucl.options"
local syntax = require "lucl.compute.syntax"
local tables = require "lucl.tables"

local operands = {}

---@alias lucl.Elements lucl.Array|lucl.Buffer
---@alias lucl.Inputs table<string, lucl.Elements|number|lucl.As>

---@class lucl.Operand
---@field name string
---@field type string a built-in one
---@field class string "array" or "buffer", with a value for each element; anything else has one for all
---@field widened string? the type as which the expression reads a vector of 8 or 16 bits
---@field kind string see `kind_of`

---All that a kernel depends on, of the inputs.
---@class lucl.Operands
---@field [integer] lucl.Operand in order of name
---@field on_device boolean whether one is a buffer

operands.COUNT_RULE = options.number("a whole number from 0", function(n)
  return n >= 0 and math.tointeger(n) ~= nil
end)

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
  local class, released = core.class_of(value)
  if released or class ~= "array" and class ~= "buffer" and class ~= "as" then return nil end
  if class == "buffer" and value.access == "write_only" then return nil end
  return class .. tostring(value.type)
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
  local kind = kind_of(value)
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
  return { name = name, class = class or "number", kind = kind, type = element }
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
  ---@type lucl.Operands
  local checked = { on_device = false }
  for position, name in ipairs(tables.sorted_keys(inputs)) do
    local operand = operand_of(q, name, inputs[name], what)
    checked[position] = operand
    if operand.class == "buffer" then checked.on_device = true end
  end
  return checked
end

---Gives the Lua floats among the inputs their type: float beside float data, and double wherever more could be lost.
---Widens the vectors that the text's arithmetic would wrap.
---@param checked lucl.Operands
---@param text lucl.Syntax
---@param device lucl.Device
---@return boolean rounds whether only literals can make the expression a double, which is then rounded to a float
function operands.choose_types(checked, text, device)
  local data = {} -- the scalar types of the arrays and buffers
  local has_double, has_float = text.names_double, text.names_float
  for _, operand in ipairs(checked) do
    local scalar, width = operands.split(operand.type)
    local is_narrow = width ~= "" and (scalar:find "char" or scalar:find "short")
    if is_narrow and text.widens then operand.widened = "int" .. width end
    if operands.has_elements(operand) then data[scalar] = true end
    has_double = has_double or scalar == "double"
    has_float = has_float or scalar == "float" and operand.class == "as"
  end
  local float_data, wide_integers = data.float or data.half, data.int or data.uint or data.long or data.ulong
  local is_double = has_double or not float_data and (wide_integers or not has_float)
  for _, operand in ipairs(checked) do
    if operand.kind == "float" and is_double and operands.has_double(device) then operand.type = "double" end
  end
  return float_data and not (has_double or wide_integers) or false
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

---A kernel's arguments. Closing them frees the buffers that were made for arrays.
---@class lucl.Uploaded
---@field [integer] any
---@field count integer of elements
---@field shape integer[]? of the arrays that have one
---@field copies lucl.Buffer[]
local Uploaded = {}

function Uploaded:__close()
  for _, buffer in ipairs(self.copies) do
    buffer:release()
  end
end

---What a call's options say of its result.
---@class lucl.ResultSize
---@field count integer?
---@field counted_by string? the option that gives the count
---@field into lucl.Elements?

---Raises unless the lengths agree, and the shapes.
---@param checked lucl.Operands
---@param inputs lucl.Inputs
---@param result lucl.ResultSize
---@param what string
---@return integer count
---@return integer[]? shape
local function common_size(checked, inputs, result, what)
  local common, counted_by = result.count, result.counted_by
  local shaped, shaped_name = nil, "`into`"
  if result.into and core.class_of(result.into) == "array" and result.into.shape then shaped = result.into end
  for _, operand in ipairs(checked) do
    local value = inputs[operand.name]
    local count = operands.has_elements(operand) and #value
    if count and not common then
      common, counted_by = count, operand.name
    elseif count and count ~= common then
      errors.raise("%s: the lengths differ: %d for %s, and %d for %s", what, common, counted_by, count, operand.name)
    end
    local conflict = shaped and core.shape_conflict(shaped, value)
    if conflict then
      errors.raise("%s: the shapes of %s and %s differ: %s", what, shaped_name, operand.name, conflict)
    end
    if not shaped and operand.class == "array" and value.shape then
      shaped, shaped_name = value, operand.name
    end
  end
  common = common or errors.raise("%s: with no array or buffer among the inputs, give `count`", what)
  return common, shaped and shaped.shape
end

---@param q lucl.Queue
---@param checked lucl.Operands
---@param inputs lucl.Inputs
---@param result lucl.ResultSize
---@param what string
---@return lucl.Uploaded
function operands.upload(q, checked, inputs, result, what)
  local count, shape = common_size(checked, inputs, result, what)
  local uploaded = setmetatable({ copies = {}, count = count, shape = shape }, Uploaded)
  for position, operand in ipairs(checked) do
    local value = inputs[operand.name]
    uploaded[position] = value
    if operand.class == "array" and uploaded.count > 0 then
      ---@cast value lucl.Array
      uploaded[position] = q:buffer(value)
      table.insert(uploaded.copies, uploaded[position])
    end
  end
  return uploaded
end

return operands
