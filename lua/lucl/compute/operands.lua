-- The inputs of an expression: their names, types and length, and their copies on the device.
local core = require "lucl.core"
local errors = require "lucl.errors"
local options = require "lucl.options"
local tables = require "lucl.tables"

local operands = {}

---@alias lucl.Elements lucl.Array|lucl.Buffer
---@alias lucl.Inputs table<string, lucl.Elements|number|lucl.As>

---@class lucl.Operand
---@field name string
---@field type string a built-in one
---@field class string "array" or "buffer", with a value for each element; anything else has one for all
---@field value any

---@class lucl.Operands
---@field [integer] lucl.Operand by name
---@field count integer
---@field widest string? of the arrays' and buffers' types
---@field on_device boolean whether one is a buffer
---@field shape integer[]? of the first array that has one

operands.COUNT_RULE = options.number("a whole number from 0", function(n)
  return n >= 0 and math.tointeger(n) ~= nil
end)

-- As in C, every real type outranks the integers.
local RANKS = {}
for rank, name in ("char uchar short ushort int uint long ulong half float double"):gmatch "()(%a+)" do
  RANKS[name] = rank
end

---@param name string a built-in type
---@return string scalar
---@return string width "" for a scalar
function operands.split(name)
  return name:match "^(%a+)(%d*)$"
end

---@param name string a built-in type
---@return boolean
function operands.is_real(name)
  return RANKS[operands.split(name)] >= RANKS.half
end

---@param a string?
---@param b string
---@return string
local function wider(a, b)
  if a == nil or a == b then return b end
  local low, low_width = operands.split(a)
  local high, high_width = operands.split(b)
  if RANKS[low] > RANKS[high] then
    low, high = high, low
  end
  if high == "half" and low ~= "half" and RANKS[low] > RANKS.uchar then high = "float" end
  if (tonumber(low_width) or 1) > (tonumber(high_width) or 1) then return high .. low_width end
  return high .. high_width
end

---@param device lucl.Device
---@return boolean
function operands.has_double(device)
  return device:has "cl_khr_fp64"
end

---The type of a Lua number: an integer's is that of a literal, and a float is as precise as the data needs.
---@param number number
---@param widest string?
---@param device lucl.Device
---@return string
local function number_type(number, widest, device)
  if math.type(number) == "integer" then return (number >= -1 << 31 and number < 1 << 31) and "int" or "long" end
  local scalar = operands.split(widest or "double")
  local needs_double = scalar == "double" or RANKS[scalar] >= RANKS.int and not operands.is_real(scalar)
  return needs_double and operands.has_double(device) and "double" or "float"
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

---@param q any
---@param text any the expression
---@param what string
function operands.check_call(q, text, what)
  errors.expect(q, "queue", ("what %s is called on (with ':')"):format(what))
  errors.expect(text, "string", what .. ": the expression")
  if not text:find "%S" then errors.raise("%s: the expression is empty", what) end
end

---@param name any
---@param what string
local function check_name(name, what)
  if type(name) ~= "string" then
    errors.raise("%s: inputs go by name, as in { x = x }, but one has the key %s", what, errors.show(name))
  end
  if not name:find "^[A-Za-z_][A-Za-z0-9_]*$" then
    errors.raise("%s: the input's name %q is not an identifier", what, name)
  end
  if name == "i" then errors.raise("%s: `i` is the element's index, so an input needs another name", what) end
end

---@param q lucl.Queue
---@param name string
---@param value any
---@param what string
---@return lucl.Operand
local function operand_of(q, name, value, what)
  local class, released = core.class_of(value)
  if type(value) == "number" then return { name = name, class = "number", value = value, type = "" } end
  if released or class ~= "array" and class ~= "buffer" and class ~= "as" then
    errors.raise("%s: %s must be an array, a buffer or a number, got %s", what, name, errors.show(value))
  end
  if class == "buffer" and value.access == "write_only" then
    errors.raise("%s: %s is a write_only buffer, which kernels cannot read", what, name)
  end
  operands.check_type(value.type, q.device, what .. ": the type of " .. name)
  return { name = name, class = class, value = value, type = value.type }
end

---@param operand lucl.Operand
---@return boolean
function operands.has_elements(operand)
  return operand.class == "array" or operand.class == "buffer"
end

---@param q lucl.Queue
---@param inputs lucl.Inputs
---@param result {count: integer?, counted_by: string, type: string?} what the call's options say of it
---@param what string
---@return lucl.Operands
function operands.check(q, inputs, result, what)
  errors.expect(inputs, "table", what .. ": the inputs")
  for name in pairs(inputs) do
    check_name(name, what)
  end
  local checked = { count = result.count, on_device = false }
  local counted_by = result.counted_by
  for position, name in ipairs(tables.sorted_keys(inputs)) do
    local operand = operand_of(q, name, inputs[name], what)
    checked[position] = operand
    if operands.has_elements(operand) then
      local count = #operand.value
      if not checked.count then
        checked.count, counted_by = count, name
      elseif count ~= checked.count then
        errors.raise("%s: the lengths differ: %d for %s, and %d for %s", what, checked.count, counted_by, count, name)
      end
      checked.widest = wider(checked.widest, operand.type)
      checked.on_device = checked.on_device or operand.class == "buffer"
      if operand.class == "array" then checked.shape = checked.shape or operand.value.shape end
    end
  end
  if not checked.count then errors.raise("%s: with no array or buffer among the inputs, give `count`", what) end
  local widest = result.type and wider(checked.widest, result.type) or checked.widest
  for _, operand in ipairs(checked) do
    if operand.class == "number" then operand.type = number_type(operand.value, widest, q.device) end
  end
  return checked
end

---A kernel's arguments. Closing them frees the buffers that were made for arrays.
---@class lucl.Uploaded
---@field [integer] any
---@field copies lucl.Buffer[]
local Uploaded = {}

function Uploaded:__close()
  for _, buffer in ipairs(self.copies) do
    buffer:release()
  end
end

---@param q lucl.Queue
---@param checked lucl.Operands
---@return lucl.Uploaded
function operands.upload(q, checked)
  local uploaded = setmetatable({ copies = {} }, Uploaded)
  for position, operand in ipairs(checked) do
    uploaded[position] = operand.value
    if operand.class == "array" and checked.count > 0 then
      uploaded[position] = q:buffer(operand.value)
      table.insert(uploaded.copies, uploaded[position])
    end
  end
  return uploaded
end

return operands
