-- Digests of what a row's result depends on: arrays, and the user's functions.
local core = require "lucl.core"
local serialize = require "lucl.serialize"

local fingerprint = {}

---A function that gives an array's digest and size. It reads an array again only if something may have written to it.
---@return fun(array: lucl.Array): string, integer
function fingerprint.arrays()
  local known = setmetatable({}, { __mode = "k" })
  return function(array)
    local touches = core.touches(array)
    if not known[array] or known[array].touches ~= touches then
      known[array] = { touches = touches, digest = core.digest(array) }
    end
    return known[array].digest, array.size
  end
end

local digest_of = fingerprint.arrays()

---A digest of all that `verify` is shown of a launch.
---@param trial lucl.sweep.Trial
---@return string
function fingerprint.outputs(trial)
  local parts = {}
  for slot, array in ipairs(trial.arrays) do
    parts[slot] = { digest_of(array), core.describe_type(array.type), array.shape }
  end
  return serialize.digest { parts, trial.slot_at }
end

local CHUNK_HEADER = 32 -- bytes before the main function in a dump of Lua 5.4
local INTEGER, FLOAT, SHORT_STRING, LONG_STRING = 3, 19, 4, 20
local SET_UPVALUE = 10

---A function's instructions and constants. A stripped dump still holds the line numbers of each definition, which
---are left out here: adding a value higher up in a sweep file must not make its rows stale.
---@param action function
---@return string code
---@return string[] strings Its constants, among them the names of the globals that it reads
---@return table<integer, true> assigned The upvalues that it sets
local function code_of(action)
  local ok, dump = pcall(string.dump, action, true)
  if not ok then return "C", {}, {} end
  local parts, strings, assigned = {}, {}, {}
  local at = CHUNK_HEADER + 1
  local from = at
  local function size()
    local value = 0
    repeat
      local byte = dump:byte(at)
      value = value << 7 | byte & 127
      at = at + 1
    until byte > 127
    return value
  end
  local function skip(bytes)
    at = at + bytes
  end
  local function prototype(outermost)
    parts[#parts + 1] = dump:sub(from, at - 1)
    for _ = 1, 3 do -- the source, the first line and the last
      size()
    end
    from = at
    skip(3)
    for _ = 1, size() do
      local instruction = string.unpack("=I4", dump, at)
      if outermost and instruction & 127 == SET_UPVALUE then assigned[(instruction >> 16 & 255) + 1] = true end
      skip(4)
    end
    for _ = 1, size() do
      local tag = dump:byte(at)
      skip(1)
      if tag == INTEGER or tag == FLOAT then skip(8) end
      if tag == SHORT_STRING or tag == LONG_STRING then
        local length = size() - 1
        strings[#strings + 1] = dump:sub(at, at + length - 1)
        skip(length)
      end
    end
    skip(3 * size())
    for _ = 1, size() do
      prototype()
    end
    skip(4) -- four empty lists of debugging information
  end
  prototype(true)
  return table.concat(parts) .. dump:sub(from), strings, assigned
end

local DEPTH = 3 -- of functions and tables, below the function itself

---A value as plain data: an array as its digest, and a function as its code and what that reads.
---@param value any
---@param depth integer
---@return any plain
local function plain_view(value, depth)
  if core.class_of(value) == "array" then
    local readable, digest = pcall(core.digest, value)
    return readable and digest or nil
  end
  local kind = type(value)
  if kind == "number" or kind == "string" or kind == "boolean" then return value end
  if depth > DEPTH or (kind ~= "table" and kind ~= "function") or value == _G or value == package.loaded.lucl then
    return nil
  end
  local parts = {}
  if kind == "function" then
    local code, strings, assigned = code_of(value)
    parts[0] = code
    for i = 1, debug.getinfo(value, "u").nups do
      local name, held = debug.getupvalue(value, i)
      if name == "_ENV" and type(held) == "table" then
        for _, global in ipairs(strings) do
          if not (package.loaded[global] or global == "arg") then
            parts[global] = plain_view(rawget(held, global), depth + 1)
          end
        end
      elseif not assigned[i] then -- what a function sets is its own state, such as a count of its calls
        parts[i] = plain_view(held, depth + 1)
      end
    end
  else
    for key, held in next, value do
      if type(key) == "string" or type(key) == "number" then parts[key] = plain_view(held, depth + 1) end
    end
  end
  return parts
end

---A function's code, with the values, arrays, tables and functions that it closes over or reads as globals.
---@param action function|table Or a table that holds such functions
---@return string
function fingerprint.closure(action)
  return serialize.digest(plain_view(action, 0))
end

return fingerprint
