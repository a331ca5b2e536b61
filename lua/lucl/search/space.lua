--- The valid points of a sweep, numbered from 1.
---
--- A combination's code is the positions of its values, read as the digits of one number. A space is a rising sequence
--- of codes: 8 bytes for each valid point, and nothing where every combination is valid.

local errors = require "lucl.errors"
local generator = require "lucl.random"
local tables = require "lucl.tables"
local walk = require "lucl.search.space_walk"

---@class lucl.Space
---@field names string[] sorted; the last one varies fastest
---@field values table<string, lucl.Value[]>
---@field combinations integer
---@field count integer valid points
---@field strides table<string, integer> what one step along a parameter's values adds to a code
---@field fixed_read table<string, true> the names of the fixed values that `where` read
---@field code fun(index: integer): integer
---@field package positions table<string, table<lucl.Value, integer>> from 0
---@operator len: integer
local Space = {
  MAX_POINTS = 10000000,
  MAX_CALLS = 100000000,
  MAX_PARAMETERS = 256,
  __name = "lucl.space",
}
Space.__index = Space

function Space:__len()
  return self.count
end

function Space:__tostring()
  return ("space of %d points over %s"):format(self.count, table.concat(self.names, ", "))
end

---@param list table
---@return boolean
local function is_list(list)
  local count = 0
  for _ in pairs(list) do
    count = count + 1
    if list[count] == nil then return false end
  end
  return true
end

---@param name string
---@param list any
---@return lucl.Value[] values
---@return table<lucl.Value, integer> positions
local function checked_values(name, list)
  if type(list) ~= "table" then
    errors.raise("%s needs a list of values, such as { 1, 2, 4 }, not a %s", name, type(list))
  end
  if not is_list(list) then errors.raise("the values of %s must be a plain list, with no nil and no keys", name) end
  if #list == 0 then errors.raise("%s has no values", name) end
  local values, positions = {}, {}
  for position, value in ipairs(list) do
    local kind = type(value)
    if kind ~= "number" and kind ~= "string" and kind ~= "boolean" then
      errors.raise("value %d of %s is a %s, not a number, a string or a boolean", position, name, kind)
    end
    if kind == "number" and value - value ~= 0 then errors.raise("value %d of %s is not finite", position, name) end
    if positions[value] then errors.raise("%s has the value %s twice", name, tostring(value)) end
    values[position] = value
    positions[value] = position - 1
  end
  return values, positions
end

--- The space of all combinations.
---@param params any
---@return lucl.Space
local function product(params)
  if type(params) ~= "table" then errors.raise("expected a table of lists of values, got a %s", type(params)) end
  for name in pairs(params) do
    if type(name) ~= "string" then
      errors.raise("parameters go by name, as in { TILE = { 8, 16 } }, but one has the key %s", tostring(name))
    end
  end
  local names = tables.sorted_keys(params)
  if #names > Space.MAX_PARAMETERS then
    errors.raise("a space takes at most %d parameters, not %d", Space.MAX_PARAMETERS, #names)
  end
  local space = { names = names, values = {}, positions = {}, strides = {}, fixed_read = {}, combinations = 1 }
  for position = #names, 1, -1 do
    local name = names[position]
    space.values[name], space.positions[name] = checked_values(name, params[name])
    local size = #space.values[name]
    if space.combinations > math.maxinteger // size then
      errors.raise "the space is too large: its values make 2^63 combinations or more; give fewer values"
    end
    space.strides[name] = space.combinations
    space.combinations = space.combinations * size
  end
  space.count = space.combinations
  function space.code(index)
    return index - 1
  end
  return setmetatable(space, Space)
end

---@param where any
---@return function[]
local function checked_tests(where)
  if type(where) == "function" then return { where } end
  if type(where) ~= "table" or not is_list(where) then
    errors.raise("where must be a function or a list of functions, not this %s", type(where))
  end
  for position, test in ipairs(where) do
    if type(test) ~= "function" then errors.raise("where[%d] must be a function, not a %s", position, type(test)) end
  end
  return where
end

---@param space lucl.Space
---@param limit "points"|"calls"|nil
local function refuse(space, limit)
  if limit == "calls" then
    errors.raise(
      "the space is too large: pruning its %d combinations would take more than the limit of %d calls of where; "
        .. "give fewer values, or split where into functions that each read few parameters",
      space.combinations,
      Space.MAX_CALLS
    )
  end
  errors.raise(
    "the space is too large: its %d combinations hold more than the limit of %d valid points; "
      .. "give fewer values, or rule more out with where",
    space.combinations,
    Space.MAX_POINTS
  )
end

---@class lucl.SpaceDescription
---@field params? table<string, lucl.Value[]>
---@field where? (fun(point: lucl.Point): any)|(fun(point: lucl.Point): any)[]
---@field fixed? lucl.Point seen by `where`, but no part of the points

---@param description lucl.SpaceDescription
---@return lucl.Space
function Space.new(description)
  local space = product(description.params == nil and {} or description.params)
  local tests = description.where == nil and {} or checked_tests(description.where)
  if #tests == 0 then
    if space.count > Space.MAX_POINTS then refuse(space, "points") end
    return space
  end
  local codes, limit = walk(space, tests, description.fixed or {})
  if not codes then refuse(space, limit) end
  ---@cast codes string
  space.count = #codes // 8
  function space.code(index)
    return (string.unpack("=i8", codes, 8 * index - 7))
  end
  return space
end

---@param space lucl.Space
---@param point lucl.Point
---@return integer?
local function encode(space, point)
  local code = 0
  for _, name in ipairs(space.names) do
    local position = space.positions[name][point[name]]
    if not position then return nil end
    code = code + position * space.strides[name]
  end
  return code
end

--- The space of just these points.
---@param points lucl.Point[]
---@param params table<string, lucl.Value[]> every value that they take
---@return lucl.Space
function Space.of_points(points, params)
  local space = product(params)
  local seen = {}
  for _, point in ipairs(points) do
    seen[assert(encode(space, point), "a point lacks a parameter")] = true
  end
  local codes = tables.sorted_keys(seen)
  space.count = #codes
  function space.code(index)
    return codes[index]
  end
  return space
end

---@param space lucl.Space
---@param index any
---@return integer
local function checked_code(space, index)
  local whole = math.type(index) and math.tointeger(index)
  if not whole or whole < 1 or whole > space.count then
    errors.raise("there is no point %s in a space of %d", tostring(index), space.count)
  end
  return space.code(whole --[[@as integer]])
end

---@param index integer
---@return lucl.Point
function Space:point(index)
  local code, point = checked_code(self, index), {}
  for _, name in ipairs(self.names) do
    local values = self.values[name]
    point[name] = values[code // self.strides[name] % #values + 1]
  end
  return point
end

---@param code integer
---@return integer? index
function Space:find_code(code)
  local low, high, code_at = 1, self.count, self.code
  while low <= high do
    local middle = (low + high) // 2
    local found = code_at(middle)
    if found == code then return middle end
    if found < code then
      low = middle + 1
    else
      high = middle - 1
    end
  end
end

--- Keys that are not parameters are ignored.
---@param point lucl.Point
---@return integer? index nil for a point that is ruled out
function Space:find(point)
  local code = encode(self, point)
  return code and self:find_code(code)
end

local REACH = 16

--- The valid points that differ from this one in one parameter, by up to 16 places in its list of values.
---@param index integer
---@return integer[]
function Space:neighbors(index)
  local code, found = checked_code(self, index), {}
  for _, name in ipairs(self.names) do
    local stride, size = self.strides[name], #self.values[name]
    local position = code // stride % size
    for other = math.max(position - REACH, 0), math.min(position + REACH, size - 1) do
      if other ~= position then found[#found + 1] = self:find_code(code + (other - position) * stride) end
    end
  end
  return found
end

--- One of `count` disjoint parts. Each run of `count` points is dealt out from a scrambled start, so that no shard
--- gets one value of the last parameter only. Shards made by different releases must fit together: this is a format.
---@param index integer
---@param count integer
---@return lucl.Space
function Space:shard(index, count)
  if math.type(index) ~= "integer" or math.type(count) ~= "integer" or index < 1 or index > count then
    errors.raise("there is no shard %s of %s", tostring(index), tostring(count))
  end
  local function dealt(round)
    return round * count + ((generator.mix(round) >> 2) + index - 1) % count + 1
  end
  local part = tables.copy(self)
  local rounds = self.count // count
  part.count = dealt(rounds) <= self.count and rounds + 1 or rounds
  function part.code(position)
    return self.code(dealt(position - 1))
  end
  return setmetatable(part, Space)
end

return Space
