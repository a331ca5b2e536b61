-- The edges of a histogram's bins, by NumPy's arithmetic, in a type that the device can compare values with.
--
-- NumPy compares integers as doubles, which not every device has. So the device compares keys: an integer as a long,
-- or a ulong less 2^63. Each edge becomes the least key that NumPy would put at or above it.
local core = require "lucl.core"
local errors = require "lucl.errors"
local operands = require "lucl.compute.operands"

local cl = core.public
local edges = {}

---@param type string a real one
---@return fun(value: number): number nearest
local function rounding_to(type)
  local cell = cl.array(type, 1)
  local overflow = type == "half" and 65520 or type == "float" and 2 ^ 128 - 2 ^ 103 or math.huge
  return function(value)
    if math.abs(value) >= overflow then return value * math.huge end
    cell[1] = value
    return cell[1]
  end
end

---As `numpy.histogram_bin_edges`. That computes in the data's type if the range came from the data, and else in double.
---@param data_type string
---@param bins integer
---@param least number
---@param most number
---@param from_data boolean
---@return lucl.Array edges of doubles
local function real_edges(data_type, bins, least, most, from_data)
  local type = operands.is_real(data_type) and data_type or "double"
  local round, store = rounding_to(from_data and type or "double"), rounding_to(type)
  if least == most then
    least, most = round(least - 0.5), round(most + 0.5)
  end
  local width = round(most - least)
  local found, step, before = cl.array("double", bins + 1), round(width / round(bins)), -math.huge
  for k = 0, bins do
    local edge = store(k == bins and most or round(round(round(k) * step) + least))
    if not (edge > before and edge < math.huge) then
      errors.raise("histogram: %s has no %d distinct, finite edges from %s to %s", type, bins + 1, least, most)
    end
    found[k + 1], before = edge, edge
  end
  return found
end

---@param value number as Lua holds it, in which a ulong from 2^63 is negative
---@param data_type string
---@return number nearest
function edges.as_double(value, data_type)
  return data_type == "ulong" and value < 0 and (value >> 1 | value & 1) * 2.0 or value + 0.0
end

---@param edge number
---@param data_type string an integer one
---@param or_equal boolean
---@return integer? key the greatest whose nearest double is below the edge, if any is
local function last_below(edge, data_type, or_equal)
  local bias = data_type == "ulong" and math.mininteger or 0
  if edge < 2 ^ 53 and edge > (bias == 0 and -2 ^ 53 or 0) then
    return (or_equal and math.floor(edge) or math.ceil(edge) - 1) ~ bias
  end
  local function is_below(key)
    local value = edges.as_double(key ~ bias, data_type)
    return value < edge or or_equal and value == edge
  end
  local key = math.mininteger
  for bit = 63, 0, -1 do
    if is_below(key + (1 << bit)) then key = key + (1 << bit) end
  end
  return is_below(key) and key or nil
end

---@param data_type string
---@param ... any `bins`, `least`, `most` and `from_data`, as for `real_edges`
---@return lucl.Array edges the least value in each bin that one can reach, and then the greatest in the last
---@return number scale bins in a unit
function edges.of(data_type, ...)
  local reals = real_edges(data_type, ...)
  local scale = math.min((#reals - 1) / (reals[#reals] - reals[1]), 1e38)
  if operands.is_real(data_type) then return reals:convert(data_type == "half" and "float" or data_type), scale end
  local keys, last = {}, last_below(reals[#reals], data_type, true)
  for k = 1, last and #reals - 1 or 0 do
    local below = last_below(reals[k], data_type, false)
    if below == math.maxinteger then break end
    keys[k] = below and below + 1 or math.mininteger
  end
  keys[#keys + 1] = last or 0
  return cl.array("long", keys), scale
end

return edges
