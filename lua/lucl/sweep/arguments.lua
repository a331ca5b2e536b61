-- Turns the arguments and expected outputs of one point into plain data, which can be sent to a worker.
-- Each distinct array among the arguments is a slot, and gets one buffer. Its contents travel separately, by digest.
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local tables = require "lucl.tables"

---@class lucl.sweep.Data The description of an array
---@field digest string
---@field type any As `core.describe_type` gives it
---@field count integer
---@field size integer Bytes
---@field shape integer[]?
---@field image table? Options for `q:image`

---@class lucl.sweep.Argument It has one of `slot`, `scratch`, `null` and `value`
---@field slot integer? An index into the job's slots
---@field scratch integer?
---@field null boolean?
---@field value any
---@field as any The type that was given to `cl.as` or `cl.scratch`

---@class lucl.sweep.Expectation What one array should hold after the kernel
---@field place (string|integer)? The array's parameter, by name or position
---@field slot integer? The array, where `place` does not find it
---@field data lucl.sweep.Data? The expected contents, unless they are in `values`
---@field offset integer? In the store, where the job's offsets do not have it
---@field values table? A list of elements
---@field convert boolean? `data` was a list of numbers, and takes the argument's type

---@alias lucl.sweep.Elements lucl.Array|lucl.Buffer

---@class lucl.sweep.Readers They remember what they have read, for all the points of a sweep
---@field digest fun(array: lucl.Array): string, integer
---@field host_copy fun(buffer: lucl.Buffer): lucl.Array

---@class lucl.sweep.Arguments
---@field slots lucl.sweep.Data[]
---@field arrays table<string, lucl.Array> By digest
---@field overlaps integer[][] The pairs of slots that share memory
---@field private held lucl.sweep.Elements[] By slot
---@field slot_of table<lucl.sweep.Elements, integer>
---@field private readers lucl.sweep.Readers
local Arguments = {}
Arguments.__index = Arguments

local DEPTH_LIMIT = 32

---@param readers lucl.sweep.Readers
---@return lucl.sweep.Arguments
function Arguments.new(readers)
  return setmetatable({ slots = {}, arrays = {}, overlaps = {}, held = {}, slot_of = {}, readers = readers }, Arguments)
end

---A deep copy, which later changes to the user's table do not reach.
---@param value any
---@param what string
---@param depth integer?
---@return any
function Arguments.plain(value, what, depth)
  local kind = type(value)
  if kind == "number" or kind == "string" or kind == "boolean" or kind == "nil" then return value end
  if kind ~= "table" or core.class_of(value) then errors.raise("%s cannot hold %s", what, errors.show(value)) end
  if depth == DEPTH_LIMIT then errors.raise("%s is nested more than %d deep", what, DEPTH_LIMIT) end
  local copy = {}
  for key, item in pairs(value) do
    if type(key) ~= "string" and type(key) ~= "number" then
      errors.raise("%s cannot have %s as a key", what, errors.show(key))
    end
    copy[key] = Arguments.plain(item, what, (depth or 0) + 1)
  end
  return copy
end

---@param value any
---@return boolean
local function holds_elements(value)
  local class = core.class_of(value)
  return class == "array" or class == "buffer"
end

---`q:read` returns an array and an event, so `{ q:read(buffer) }` ends with an event that the user did not mean.
---@param list table
---@return boolean
local function ends_in_read_event(list)
  return core.class_of(list[#list]) == "event" and core.class_of(list[#list - 1]) == "array"
end

---@param elements lucl.sweep.Elements
---@return lucl.sweep.Data
function Arguments:data(elements)
  local array = elements --[[@as lucl.Array]]
  if core.class_of(elements) == "buffer" then
    array = self.readers.host_copy(elements --[[@as lucl.Buffer]])
  end
  local digest, size = self.readers.digest(array)
  self.arrays[digest] = array
  local shape = Arguments.plain(array.shape, "a shape")
  return { digest = digest, type = core.describe_type(array.type), count = #array, size = size, shape = shape }
end

---@private
---@param array lucl.sweep.Elements
---@return integer
function Arguments:slot(array)
  if self.slot_of[array] then return self.slot_of[array] end
  table.insert(self.slots, self:data(array))
  for slot, other in ipairs(self.held) do
    if core.overlaps(other, array) then table.insert(self.overlaps, { slot, #self.slots }) end
  end
  table.insert(self.held, array)
  self.slot_of[array] = #self.slots
  return #self.slots
end

---@private
---@param value any
---@param what string
---@return lucl.sweep.Argument
function Arguments:convert(value, what)
  local class = core.class_of(value)
  if holds_elements(value) then return { slot = self:slot(value) } end
  if value == cl.null then return { null = true } end
  if class == "scratch" then return { scratch = value.count, as = value.type and core.describe_type(value.type) } end
  if class == "as" then return { as = core.describe_type(value.type), value = Arguments.plain(value.value, what) } end
  if class == "sampler" then
    local settings = {}
    for _, name in ipairs { "normalized_coords", "addressing_mode", "filter_mode" } do
      settings[name] = value[name]
    end
    return { value = settings }
  elseif class then
    local advice =
      "a sweep takes host arrays or buffers, and makes fresh device memory from them; q:read gives an array"
    errors.raise("%s is %s: %s", what, errors.show(value), advice)
  elseif value == nil then
    errors.raise("%s is nil", what)
  elseif type(value) == "table" and holds_elements(value[1]) then
    local slot = self:slot(value[1])
    local image = {}
    for key, option in pairs(value) do
      if key ~= 1 then image[key] = option end
    end
    self.slots[slot].image = Arguments.plain(image, what)
    return { slot = slot }
  end
  return { value = Arguments.plain(value, what) }
end

---@param list table
---@param step integer? Of a pipeline
---@return lucl.sweep.Argument[]
function Arguments:list(list, step)
  if core.class_of(list) then errors.raise("args must be a list, such as { x, n }, got %s", errors.show(list)) end
  local count = 0
  for key in pairs(list) do
    if math.type(key) == "integer" and key > 0 then
      count = math.max(count, key)
    elseif key ~= "n" or not list[1] then
      errors.raise("args must be a list, but one of its keys is %s", errors.show(key))
    end
  end
  if ends_in_read_event(list) then count = count - 1 end
  local arguments = {}
  for position = 1, count do
    arguments[position] = self:convert(list[position], "argument " .. position .. (step and " of step " .. step or ""))
  end
  return arguments
end

---@private
---@param value any
---@param what string
---@return lucl.sweep.Expectation
function Arguments:expectation(value, what)
  if holds_elements(value) then return { data = self:data(value) } end
  if type(value) == "number" then value = { value } end
  if type(value) ~= "table" then
    errors.raise("%s must be an array, a buffer, a list or a number, got %s", what, errors.show(value))
  elseif type(value[1]) ~= "number" then
    return { values = Arguments.plain(value, what) }
  end
  local whole = true
  for _, item in ipairs(value) do
    whole = whole and math.type(item) == "integer"
  end
  return { data = self:data(cl.array(whole and "long" or "double", value)), convert = true }
end

---@param expect table Keyed by a parameter's name or position, or by the argument itself
---@return lucl.sweep.Expectation[]
function Arguments:expectations(expect)
  local list, ranks = {}, {}
  if ends_in_read_event(expect) then
    expect = tables.copy(expect)
    table.remove(expect)
  end
  for key, value in pairs(expect) do
    local slot = self.slot_of[key]
    if not (slot or type(key) == "string" or math.type(key) == "integer") then
      errors.raise(
        "expect is keyed by a parameter's name or position, or by an array in args; got %s",
        errors.show(key)
      )
    end
    local expectation = self:expectation(value, slot and "an entry of expect" or "expect's " .. key)
    expectation.slot = slot
    if not slot then expectation.place = key end
    ranks[expectation] = slot and "#" .. slot or tostring(key)
    list[#list + 1] = expectation
  end
  if #list == 0 then errors.raise "expect is empty, so it would verify nothing (is an entry nil?)" end
  table.sort(list, function(a, b)
    return ranks[a] < ranks[b]
  end)
  return list
end

return Arguments
