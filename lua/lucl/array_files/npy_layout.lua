-- Where the scalars of one element lie, for NumPy's dtypes and for lucl's types, and how to get from one to the other.
local core = require "lucl.core"
local literal = require "lucl.array_files.python_literal"

local layout = {}

---A scalar has `scalar`, a list `item`, and a struct `fields`.
---@class lucl.npy.Layout
---@field size integer
---@field scalars integer how many it holds in all
---@field scalar string?
---@field swapped boolean? its bytes are not in the host's order
---@field item lucl.npy.Layout?
---@field count integer?
---@field step integer? bytes from one item to the next
---@field vector boolean? the list is an OpenCL vector
---@field fields { name: string, offset: integer, layout: lucl.npy.Layout }[]?

local LARGEST_ELEMENT = 1 << 20
local HOST_ORDER = string.pack("=i2", 1) == "\1\0" and "<" or ">"
layout.host_order = HOST_ORDER == "<" and "little" or "big"

-- stylua: ignore
local CODES = {
  char = "i1", uchar = "u1", short = "i2", ushort = "u2", int = "i4", uint = "u4", long = "i8", ulong = "u8",
  half = "f2", float = "f4", double = "f8",
}
local SCALARS = { b1 = "uchar" }
local COMPLEX = { c8 = "float", c16 = "double" }
for name, code in pairs(CODES) do
  SCALARS[code] = name
end
local FOREIGN = { O = "Python objects", S = "text", U = "text", M = "dates", m = "time spans", V = "opaque bytes" }

local function scalar(name, swapped)
  local size = core.sizeof(name)
  return { scalar = name, size = size, scalars = 1, swapped = swapped and size > 1 }
end

---@param item lucl.npy.Layout
---@param count integer
---@param step integer? where the items are not side by side
---@return lucl.npy.Layout
function layout.list(item, count, step)
  return {
    item = item,
    count = count,
    step = step or item.size,
    size = count * item.size,
    scalars = count * item.scalars,
  }
end

local function vector(item, count)
  local list = layout.list(item, count)
  list.vector = true
  list.size = (count == 3 and 4 or count) * item.size
  return list
end

local function struct(fields, size)
  local scalars = 0
  for _, field in ipairs(fields) do
    scalars = scalars + field.layout.scalars
  end
  return { fields = fields, size = size, scalars = scalars }
end

---@param element_type any a type's name, or a type object
---@param swapped boolean?
---@return lucl.npy.Layout
function layout.of_type(element_type, swapped)
  local size = core.sizeof(element_type)
  if type(element_type) == "string" then
    local name, count = element_type:match "^(%a+)(%d*)$"
    if count == "" then return scalar(name, swapped) end
    return vector(scalar(name, swapped), tonumber(count))
  end
  if element_type.item then return layout.list(layout.of_type(element_type.item, swapped), element_type.count) end
  local fields = {}
  for i, field in ipairs(element_type.fields) do
    fields[i] = { name = field.name, offset = field.offset, layout = layout.of_type(field.type, swapped) }
  end
  return struct(fields, size)
end

---The type that has this layout.
---@param node lucl.npy.Layout
---@return any
function layout.to_type(node)
  if node.scalar then return node.scalar end
  if node.vector then return node.item.scalar .. node.count end
  if node.item then return core.list_type(layout.to_type(node.item), node.count) end
  local fields = {}
  for i, field in ipairs(node.fields) do
    fields[i] = { name = field.name, offset = field.offset, type = layout.to_type(field.layout) }
  end
  return core.struct_type("record", node.size, fields)
end

---PyOpenCL's vectors are records with the fields s0, s1, ..., and `padding0` after the third of three.
local function as_vector(record)
  local fields = record.fields
  local item = fields[1].layout
  local count = #fields
  if count == 4 and fields[4].name == "padding0" then count = 3 end
  if not item.scalar or record.size ~= core.builtin_sizes[item.scalar .. count] then return nil end
  for i = 1, count do
    local field = fields[i]
    if field.name ~= "s" .. i - 1 or field.layout.scalar ~= item.scalar or field.layout.swapped ~= item.swapped then
      return nil
    end
  end
  return vector(item, count)
end

local function of_code(text, refuse)
  local order, code = text:match "^([<>|=]?)(.*)$"
  local swapped = (order == "<" or order == ">") and order ~= HOST_ORDER
  if SCALARS[code] then return scalar(SCALARS[code], swapped) end
  if COMPLEX[code] then return vector(scalar(COMPLEX[code], swapped), 2) end
  local shown = literal.string(text:sub(1, 20))
  return refuse("it holds %s (dtype %s), which OpenCL has no type for", FOREIGN[code:sub(1, 1)] or "values", shown)
end

local function is(value, kind)
  return type(value) == "table" and value.kind == kind
end

local function check_size(size, refuse)
  if size > LARGEST_ELEMENT then refuse "one of its elements is larger than 1 MiB" end
end

---A field is (name, dtype [, shape]), where the name may be (title, name).
---@return string
local function name_of(entry, refuse)
  local name = is(entry, "tuple") and entry[1]
  if is(name, "tuple") then name = entry[1][2] end
  if type(name) ~= "string" then refuse "its header is damaged: a field has no name" end
  return name --[[@as string]]
end

local function of_field(entry, refuse)
  local node = layout.of_descr(entry[2], refuse)
  local shape = entry[3] or { kind = "tuple" }
  if not is(shape, "tuple") or #shape > 32 then refuse "its header is damaged: a field has no valid shape" end
  for axis = #shape, 1, -1 do
    local count = shape[axis]
    if math.type(count) ~= "integer" or count < 1 then
      refuse "a field of its records is empty, or has no valid shape"
    end
    check_size(count * 1.0 * node.size, refuse)
    node = layout.list(node, count)
  end
  return node
end

---@param descr any the header's `descr`, as `literal.parse` gives it
---@param refuse fun(format: string, ...) must raise
---@return lucl.npy.Layout
function layout.of_descr(descr, refuse)
  if type(descr) == "string" then return of_code(descr, refuse) end
  if not is(descr, "list") then refuse "its header is damaged: descr is not a dtype" end
  local fields = {}
  local seen = {}
  local size = 0
  for _, entry in ipairs(descr) do
    local name = name_of(entry, refuse)
    local padding = name == "" and type(entry[2]) == "string" and entry[2]:match "^|?V(%d+)$"
    if padding then
      check_size(tonumber(padding), refuse)
      size = size + tonumber(padding)
    else
      if seen[name] or not name:find "^%C+$" then
        refuse "the names of its fields are empty, repeated or unprintable"
      end
      local node = of_field(entry, refuse)
      fields[#fields + 1] = { name = name, offset = size, layout = node }
      seen[name] = true
      size = size + node.size
    end
    check_size(size, refuse)
  end
  if #fields == 0 then refuse "its records have no fields" end
  local record = struct(fields, size)
  return as_vector(record) or record
end

---Lists of lists as NumPy sees them: the innermost item, and the lengths.
---@param node lucl.npy.Layout
---@return lucl.npy.Layout, integer[]
function layout.unwrap(node)
  if not node.item then return node, {} end
  local item, shape = layout.unwrap(node.item)
  return item, { node.count, table.unpack(shape) }
end

---The `descr` of a scalar or a struct. Fields keep their offsets; inside one, vectors of 3 lose their padding.
---@param node lucl.npy.Layout
---@return string
function layout.to_descr(node)
  if node.scalar then return literal.string((node.size == 1 and "|" or HOST_ORDER) .. CODES[node.scalar]) end
  local entries = {}
  local at = 0
  local function pad(offset)
    if offset > at then entries[#entries + 1] = ("('', '|V%d')"):format(offset - at) end
  end
  for _, field in ipairs(node.fields) do
    local item, shape = layout.unwrap(field.layout)
    pad(field.offset)
    local lengths = #shape > 0 and ", " .. literal.tuple(shape) or ""
    entries[#entries + 1] = ("(%s, %s%s)"):format(literal.string(field.name), layout.to_descr(item), lengths)
    at = field.offset + field.layout.scalars // item.scalars * item.size
  end
  pad(node.size)
  return "[" .. table.concat(entries, ", ") .. "]"
end

---The items of a list of lists, in order, each with its offset. Anything else is its own one item.
local function flatten(node, offset, items)
  if not node.item then
    items[#items + 1] = { layout = node, offset = offset }
  else
    for i = 0, node.count - 1 do
      flatten(node.item, offset + i * node.step, items)
    end
  end
  return items
end

local function pair(to, to_offset, from, from_offset, path, pieces, refuse)
  local where = path == "" and "an element" or "the field " .. path:sub(2)
  if to.item or from.item then
    local targets = flatten(to, to_offset, {})
    local sources = flatten(from, from_offset, {})
    if #targets ~= #sources then
      refuse("%s has %d values in the file and %d in the type", where, #sources, #targets)
    end
    for i, target in ipairs(targets) do
      pair(target.layout, target.offset, sources[i].layout, sources[i].offset, path, pieces, refuse)
    end
  elseif to.scalar ~= from.scalar then
    refuse("%s is %s in the file and %s in the type", where, from.scalar or "a record", to.scalar or "a struct")
  elseif to.scalar then
    table.move({ to_offset, from_offset, to.size, from.swapped and 1 or 0 }, 1, 4, #pieces + 1, pieces)
  else
    local unused = {}
    for _, field in ipairs(from.fields) do
      unused[field.name] = field
    end
    for _, field in ipairs(to.fields) do
      local name = path .. "." .. field.name
      local source = unused[field.name] or refuse("it has no field %s", name:sub(2))
      pair(field.layout, to_offset + field.offset, source.layout, from_offset + source.offset, name, pieces, refuse)
      unused[field.name] = nil
    end
    for _, field in ipairs(from.fields) do
      if unused[field.name] then refuse("the type has no field %s", (path .. "." .. field.name):sub(2)) end
    end
  end
end

---Pairs the scalars of two layouts, fields by name.
---@param to lucl.npy.Layout
---@param from lucl.npy.Layout
---@param refuse fun(format: string, ...) must raise
---@return integer[] pieces as `core.rearrange` takes them
---@return boolean same whether the bytes need no rearranging
---@return integer? swapped_width set where they need only swapping, and all scalars have this width
function layout.pair(to, from, refuse)
  local pieces = {}
  pair(to, 0, from, 0, "", pieces, refuse)
  local width, swapped = pieces[3], pieces[4]
  if to.size ~= from.size then return pieces, false end
  for i = 1, #pieces, 4 do
    if pieces[i] ~= pieces[i + 1] or pieces[i + 3] ~= swapped then return pieces, false end
    if swapped == 1 and (pieces[i + 2] ~= width or pieces[i] % width ~= 0) then return pieces, false end
  end
  if swapped ~= 1 then return pieces, true end
  return pieces, false, to.size % width == 0 and width or nil
end

return layout
