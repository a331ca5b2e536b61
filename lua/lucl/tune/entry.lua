-- What an entry of a tuned file holds, and the check of each field. docs/tuned.md describes them.
local tables = require "lucl.tables"

---Digests are 16 hexadecimal digits, and positions of arguments count from 1.
---@class lucl.TunedEntry
---@field kernel string
---@field device {name: string, driver: string}
---@field program string A digest of the source and the options
---@field binaries string[]? Digests of the binaries that the program made from those, for its cache
---@field headers {path: string, digest: string?}[]? Without a digest, no file may be there
---@field global_size integer[]? With `offset` and `local_size`, it only tells the entries of one kernel apart
---@field offset integer[]?
---@field local_size integer[]?
---@field edited string? The folder in which the user edited the kernel
---@field source string?
---@field options string?
---@field memory integer[]? The parameters that are images, or pointers to global or constant memory
---@field variants lucl.Variant[] A launch takes the first whose assumptions hold
---@field gain number?
---@field tolerance lucl.Tolerance? Within which its results may differ

---@class lucl.Variant
---@field assumes lucl.Assumptions
---@field name string? Of the kernel to build. Without it, the program's own is launched
---@field options string? In place of the entry's
---@field inserts {at: integer, text: string}[]? Each text goes after that many bytes of the source
---@field arguments {from: integer?, bytes: string?, local_bytes: integer?}[]? By default, the program's
---@field order integer[]? For each dimension, the program's that it stands for
---@field global_size integer[]? With `offset`, a range in place of the program's
---@field offset integer[]?
---@field local_size integer[]|"driver"|nil By default, the program's
---@field padded boolean? The range is rounded up to whole groups, and its offset is the true size
---@field coarsen integer[]? With `padded`: each size of the range is first divided by this, rounding up
---@field label string?
---@field gain number?

---@class lucl.Assumptions
---@field dimensions integer
---@field global_size integer[]? By default, any
---@field least_items integer?
---@field most_items integer?
---@field offset integer[]|"any"|nil By default, zero
---@field local_size integer[]|"any"|nil By default, the program leaves it to the driver
---@field apart integer[]? Each overlaps no other argument in the entry's `memory`
---@field scalars {argument: integer, bytes: string}[]? In hexadecimal

local entries = {}

local MOST_ARGUMENTS = 1000 -- the layer keeps a variant's on its stack

---@alias lucl.tune.Accepts fun(value: any): any

---@param accepts lucl.tune.Accepts
---@param most integer?
---@return lucl.tune.Accepts
local function list_of(accepts, most)
  return function(list)
    if type(list) ~= "table" or next(list) and list[1] == nil or #list > (most or #list) then return false end
    for _, item in ipairs(list) do
      if not accepts(item) then return false end
    end
    return true
  end
end

---@param least integer
---@param most integer?
---@return lucl.tune.Accepts
local function whole(least, most)
  return function(value)
    return type(value) == "number" and math.tointeger(value) and value >= least and value <= (most or (1 << 60))
  end
end

---@param pattern string
---@return lucl.tune.Accepts
local function text_like(pattern)
  return function(value)
    return type(value) == "string" and value:find(pattern) and not value:find("\0", 1, true)
  end
end

---@param count integer
---@param least integer
---@param word string? That may stand in place of the sizes
---@return lucl.tune.Accepts
local function sizes(count, least, word)
  return function(value)
    return value == word or list_of(whole(least), 3)(value) and #value == count
  end
end

---@param record any
---@param rules table<string, lucl.tune.Accepts> The name of a required field ends in "!"
---@return string? field The first that is missing or wrong
local function wrong_field(record, rules)
  for _, name in ipairs(tables.sorted_keys(rules)) do
    local field, mark = name:match "^(.-)(!?)$"
    local value = (type(record) == "table" and record or {})[field]
    if value == nil and mark == "!" or value ~= nil and not rules[name](value) then return field end
  end
end

---@param rules table<string, lucl.tune.Accepts>
---@return lucl.tune.Accepts
local function record_of(rules)
  return function(value)
    return type(value) == "table" and not wrong_field(value, rules)
  end
end

local is_text, is_position = text_like "", whole(1, MOST_ARGUMENTS)
local is_digest = text_like("^%f[%x]" .. ("%x"):rep(16) .. "$")

---@type lucl.tune.Accepts
local function is_hex(value)
  return text_like "^%x+$"(value) and #value % 2 == 0
end

---@type lucl.tune.Accepts
local function is_argument(value)
  return record_of { from = is_position, bytes = is_hex, local_bytes = whole(1) }(value)
    and #tables.sorted_keys { a = value.from, b = value.bytes, c = value.local_bytes } == 1
end

local ENTRY = {
  ["kernel!"] = is_text,
  ["device!"] = record_of { ["name!"] = is_text, ["driver!"] = is_text },
  ["program!"] = function(value)
    return is_digest(value) and value:find "[^0]" -- the layer has 0 for a program that it cannot describe
  end,
  binaries = list_of(is_digest),
  headers = list_of(record_of { ["path!"] = is_text, digest = is_digest }),
  global_size = list_of(whole(1), 3),
  offset = list_of(whole(0), 3),
  local_size = list_of(whole(1), 3),
  edited = is_text,
  source = is_text,
  options = is_text,
  memory = list_of(is_position),
}

---An assumption that lucl does not know would go unchecked, so it is wrong too.
---@param entry lucl.TunedEntry
---@param assumes any
---@return string? field
local function wrong_assumption(entry, assumes)
  if not record_of { ["dimensions!"] = whole(1, 3) }(assumes) then return "dimensions" end
  local rules = {
    dimensions = type,
    global_size = sizes(assumes.dimensions, 1),
    least_items = whole(0),
    most_items = whole(1, math.maxinteger),
    offset = sizes(assumes.dimensions, 0, "any"),
    local_size = sizes(assumes.dimensions, 1, "any"),
    apart = list_of(function(position)
      return tables.set(entry.memory or {})[math.tointeger(position) or 0] and type(position) == "number"
    end),
    scalars = list_of(record_of { ["argument!"] = is_position, ["bytes!"] = is_hex }),
  }
  for field in pairs(assumes) do
    if not rules[field] then return field end
  end
  return wrong_field(assumes, rules)
end

---@param entry lucl.TunedEntry
---@param variant any
---@return string? field
local function wrong_part(entry, variant)
  local assumes, at = variant.assumes, 0
  local count = type(variant.global_size) == "table" and #variant.global_size or assumes.dimensions
  local is_reshaped = variant.order or variant.padded or variant.global_size
  local needs_build = is_reshaped or variant.inserts or variant.arguments or variant.options
  return wrong_field(variant, {
    [needs_build and "name!" or "name"] = is_text,
    label = is_text,
    options = is_text,
    inserts = list_of(function(insert)
      local fits = record_of { ["at!"] = whole(at, #entry.source), ["text!"] = is_text }(insert)
      at = fits and insert.at
      return fits
    end),
    arguments = list_of(is_argument, MOST_ARGUMENTS),
    order = function(order)
      return list_of(whole(1, count))(order) and #order == count and #tables.sorted_keys(tables.set(order)) == count
    end,
    global_size = function(size)
      return sizes(math.max(count, 1), 1)(size) and assumes.global_size and not variant.order
    end,
    offset = function(offset)
      return sizes(count, 0)(offset) and variant.global_size
    end,
    local_size = sizes(count, 1, "driver"),
    coarsen = function(factors)
      return list_of(whole(1, 1024))(factors) and #factors == count and variant.padded
    end,
    padded = function(padded)
      local can_be = type(variant.local_size) == "table" and not assumes.offset and not variant.global_size
      return padded == false or padded == true and can_be
    end,
  })
end

---An entry of version 1 has a `tuned_size`, for the one range that it names.
---@param entry any
---@return any
function entries.upgrade(entry)
  if type(entry) ~= "table" or entry.variants or type(entry.global_size) ~= "table" then return entry end
  local assumes = { global_size = entry.global_size, offset = entry.offset, local_size = entry.local_size }
  assumes.dimensions = #entry.global_size
  local upgraded = tables.copy(entry, { variants = { { assumes = assumes, local_size = entry.tuned_size or false } } })
  upgraded.tuned_size = nil
  return upgraded
end

---@param entry any
---@return string? place What is wrong, as in "the order of variant 2"
function entries.fault(entry)
  local field = wrong_field(entry, ENTRY)
  if field then return "the " .. field end
  if not list_of(record_of {})(entry.variants) or not entry.variants[1] then return "the list of variants" end
  for i, variant in ipairs(entry.variants) do
    field = wrong_assumption(entry, variant.assumes)
    if field then return ("the assumed %s of variant %d"):format(field, i) end
    if (variant.name or variant.inserts) and not entry.source then return "the source" end
    field = wrong_part(entry, variant)
    if field then return ("the %s of variant %d"):format(field, i) end
    local exact = not variant.name and type(variant.local_size) == "table" and variant.assumes.global_size
    for axis, size in ipairs(exact or {}) do
      if size % variant.local_size[axis] ~= 0 then
        return ("the local_size of variant %d, which must divide global_size,"):format(i)
      end
    end
  end
end

return entries
