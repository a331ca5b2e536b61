-- Plain values as bytes, for the pipe between a sweep and its workers. Unlike JSON it carries binary strings and
-- keeps every float, and equal values always give equal bytes, so the same encoding identifies a configuration.
local core = require "lucl.core"
local tables = require "lucl.tables"

local serialize = {}

local FORMATS = { s = "<s4", i = "<i8", d = "<d" }
local CONSTANTS = { ["+"] = true, ["-"] = false }
local TAGS = { [true] = "+", [false] = "-" }

---@param a any
---@param b any
---@return boolean
local function before(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  return a < b
end

---@param value any
---@param parts string[]
local function put(value, parts)
  local kind = math.type(value) or type(value)
  if kind == "table" then
    local keys = tables.sorted_keys(value, before)
    parts[#parts + 1] = string.pack("<c1I4", "t", #keys)
    for _, key in ipairs(keys) do
      put(key, parts)
      put(value[key], parts)
    end
  elseif kind == "string" then
    parts[#parts + 1] = string.pack("<c1s4", "s", value)
  elseif kind == "integer" then
    parts[#parts + 1] = string.pack("<c1i8", "i", value)
  elseif kind == "float" then
    parts[#parts + 1] = string.pack("<c1d", "d", value)
  else
    assert(kind == "boolean" or kind == "nil", "only plain data can be encoded")
    parts[#parts + 1] = TAGS[value] or "0"
  end
end

---@param bytes string
---@param at integer
---@return any value
---@return integer next
local function take(bytes, at)
  local tag = bytes:sub(at, at)
  if FORMATS[tag] then return string.unpack(FORMATS[tag], bytes, at + 1) end
  if tag ~= "t" then return CONSTANTS[tag], at + 1 end
  local value = {}
  local count = string.unpack("<I4", bytes, at + 1)
  at = at + 5
  for _ = 1, count do
    local key, after = take(bytes, at)
    value[key], at = take(bytes, after)
  end
  return value, at
end

---@param value any
---@return string
function serialize.encode(value)
  local parts = {}
  put(value, parts)
  return table.concat(parts)
end

---@param bytes string What `encode` gave
---@return any
function serialize.decode(bytes)
  return (take(bytes, 1))
end

---Journals store these digests, so changing the encoding makes every stored row stale.
---@param value any Plain data
---@return string
function serialize.digest(value)
  return (core.digest(serialize.encode(value)))
end

---A value behind its length, ready for a pipe.
---@param value any
---@return string
function serialize.frame(value)
  return string.pack("<s4", serialize.encode(value))
end

---A function to feed with a pipe's chunks, which calls `receive` with each whole value.
---@param receive fun(value: any)
---@return fun(chunk: string)
function serialize.reader(receive)
  local chunks = {}
  local held = 0
  local needed = 4
  return function(chunk)
    chunks[#chunks + 1] = chunk
    held = held + #chunk
    while held >= needed do
      local bytes = table.concat(chunks)
      needed = 4 + string.unpack("<I4", bytes)
      chunks = { bytes }
      if held < needed then return end
      chunks = { bytes:sub(needed + 1) }
      held = held - needed
      needed = 4
      receive((take(bytes, 5)))
    end
  end
end

return serialize
