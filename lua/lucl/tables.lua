-- Copying tables, and listing their keys.
local core = require "lucl.core"

local tables = {}

---A new table with the entries of each of these in turn.
---@param ... table
---@return table
function tables.copy(...)
  local copy = {}
  for _, part in ipairs { ... } do
    for key, value in pairs(part) do
      copy[key] = value
    end
  end
  return copy
end

---A copy of the numbers, strings, booleans and tables in a value. Anything else is left out, as are metatables.
---@param value any
---@param depth integer? how many levels of tables to keep; all by default, and then the value must hold no cycle
---@return any
function tables.deep_copy(value, depth)
  local kind = type(value)
  if kind == "number" or kind == "string" or kind == "boolean" then return value end
  if kind ~= "table" or depth == 0 then return nil end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = tables.deep_copy(item, depth and depth - 1)
  end
  return copy
end

---@generic K
---@param map table<K, any>
---@param before (fun(a: K, b: K): boolean)? the order; `<` by default, which compares strings by their bytes
---@return K[]
function tables.sorted_keys(map, before)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  core.in_c_locale(table.sort, keys, before)
  return keys
end

---Sorts a list by a field, the largest first, and otherwise keeps its order.
---@generic T
---@param list T[]
---@param field string
---@return T[] list
function tables.sort_falling(list, field)
  local positions = {}
  for i, item in ipairs(list) do
    positions[item] = i
  end
  table.sort(list, function(a, b)
    return a[field] > b[field] or a[field] == b[field] and positions[a] < positions[b]
  end)
  return list
end

---A table in which each item of the list is a key, with the value true.
---@generic T
---@param list T[]
---@return table<T, true>
function tables.set(list)
  local set = {}
  for _, item in ipairs(list) do
    set[item] = true
  end
  return set
end

---Lists of the items that have one key, in the order of their first items. An item without a key is left out.
---@generic T
---@param list T[]
---@param key_of fun(item: T): any
---@return T[][]
function tables.group(list, key_of)
  local groups, by_key = {}, {}
  for _, item in ipairs(list) do
    local key = key_of(item)
    if key and not by_key[key] then
      by_key[key] = {}
      table.insert(groups, by_key[key])
    end
    if key then table.insert(by_key[key], item) end
  end
  return groups
end

return tables
