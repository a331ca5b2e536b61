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
---@field kind string see `kind_of`

---All that a kernel depends on, of the inputs.
---@class lucl.Operands
---@field [integer] lucl.Operand in order of name
---@field widest string? of the arrays' and buffers' types
---@field on_device boolean whether one is a buffer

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

---Values of one kind can be given to the same kernel. A Lua integer's kind is its type as a literal.
---@param value any
---@return string? kind nil for what cannot be an input
local function kind_of(value)
  local number = type(value) == "number" and math.type(value)
  if number == "float" then return "real" end
  if number then return (value >= -1 << 31 and value < 1 << 31) and "int" or "long" end
  local class, released = core.class_of(value)
  if released or class ~= "array" and class ~= "buffer" and class ~= "as" then return nil end
  if class == "buffer" and value.access == "write_only" then return nil end
  return class .. tostring(value.type)
end

---A Lua float is as precise as the data needs.
---@param widest string?
---@param device lucl.Device
---@return string
local function real_type(widest, device)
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
  local kind = kind_of(value)
  local class, released = core.class_of(value)
  if not kind and class == "buffer" and not released then
    errors.raise("%s: %s is a write_only buffer, which kernels cannot read", what, name)
  elseif not kind then
    errors.raise("%s: %s must be an array, a buffer or a number, got %s", what, name, errors.show(value))
  end
  ---@cast kind string
  if not class then return { name = name, class = "number", kind = kind, type = kind } end
  operands.check_type(value.type, q.device, what .. ": the type of " .. name)
  return { name = name, class = class, kind = kind, type = value.type }
end

---@param operand lucl.Operand
---@return boolean
function operands.has_elements(operand)
  return operand.class == "array" or operand.class == "buffer"
end

---@param q lucl.Queue
---@param inputs lucl.Inputs
---@param stored string? the result's type
---@param what string
---@return lucl.Operands
function operands.check(q, inputs, stored, what)
  errors.expect(inputs, "table", what .. ": the inputs")
  for name in pairs(inputs) do
    check_name(name, what)
  end
  ---@type lucl.Operands
  local checked = { on_device = false }
  for position, name in ipairs(tables.sorted_keys(inputs)) do
    local operand = operand_of(q, name, inputs[name], what)
    checked[position] = operand
    if operands.has_elements(operand) then checked.widest = wider(checked.widest, operand.type) end
    if operand.class == "buffer" then checked.on_device = true end
  end
  local widest = stored and wider(checked.widest, stored) or checked.widest
  for _, operand in ipairs(checked) do
    if operand.kind == "real" then operand.type = real_type(widest, q.device) end
  end
  return checked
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
---@field shape integer[]? of the first array that has one
---@field copies lucl.Buffer[]
local Uploaded = {}

function Uploaded:__close()
  for _, buffer in ipairs(self.copies) do
    buffer:release()
  end
end

---Raises unless the lengths agree.
---@param checked lucl.Operands
---@param inputs lucl.Inputs
---@param result {count: integer?, counted_by: string?} what the call's options say of it
---@param what string
---@return integer
local function common_length(checked, inputs, result, what)
  local common, counted_by = result.count, result.counted_by
  for _, operand in ipairs(checked) do
    local count = operands.has_elements(operand) and #inputs[operand.name]
    if count and not common then
      common, counted_by = count, operand.name
    elseif count and count ~= common then
      errors.raise("%s: the lengths differ: %d for %s, and %d for %s", what, common, counted_by, count, operand.name)
    end
  end
  return common or errors.raise("%s: with no array or buffer among the inputs, give `count`", what)
end

---@param q lucl.Queue
---@param checked lucl.Operands
---@param inputs lucl.Inputs
---@param result {count: integer?, counted_by: string?}
---@param what string
---@return lucl.Uploaded
function operands.upload(q, checked, inputs, result, what)
  local uploaded = setmetatable({ copies = {}, count = common_length(checked, inputs, result, what) }, Uploaded)
  for position, operand in ipairs(checked) do
    local value = inputs[operand.name]
    uploaded[position] = value
    if operand.class == "array" and uploaded.count > 0 then
      ---@cast value lucl.Array
      uploaded.shape = uploaded.shape or value.shape
      uploaded[position] = q:buffer(value)
      table.insert(uploaded.copies, uploaded[position])
    end
  end
  return uploaded
end

return operands
