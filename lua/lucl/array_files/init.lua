-- Arrays in files: NumPy's .npy, PNG, and raw bytes.
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local header = require "lucl.array_files.npy_header"
local layout = require "lucl.array_files.npy_layout"
local literal = require "lucl.array_files.python_literal"
local options = require "lucl.options"
local other_formats = require "lucl.array_files.other_formats"
local png = require "lucl.array_files.png"

local array_files = {}

local RAW_ONLY = { "offset", "count", "byte_order" }

local function is_byte(element_type)
  return element_type == "uchar" or element_type == "char"
end

local function refuser(verb, path)
  return function(format, ...)
    errors.raise("cannot %s %s: " .. format, verb, path, ...)
  end
end

local function open(path, refuse)
  if path:find "\0" then refuse "the path holds a zero byte" end
  local file, reason = io.open(path, "rb")
  if not file then refuse("%s", tostring(reason):match ".*: (.*)$") end
  files.note_input(path, files.DATA)
  return file --[[@as file*]]
end

---"npy", "png" or "raw" where the options or the extension say so.
local function stated_format(path, given, refuse)
  if given.format ~= nil and given.format ~= "npy" and given.format ~= "png" and given.format ~= "raw" then
    refuse('format must be "npy", "png" or "raw", got %s', errors.show(given.format))
  end
  local extension = path:lower():match "%.(np[yz])$"
  if extension == "npz" and not given.format then refuse "a .npz file is a zip archive of .npy files; use those" end
  return given.format or extension
end

---The number of elements of a shape, as a float, so that it cannot wrap.
local function product(lengths)
  local count = 1.0
  for _, length in ipairs(lengths) do
    if length == 0 then return 0.0 end
    count = count * length
  end
  return count
end

local function strides_of(shape, size, fortran)
  local strides = {}
  for i = 1, #shape do
    local axis = fortran and i or #shape + 1 - i
    strides[axis] = size
    size = size * shape[axis]
  end
  return strides
end

---Reads elements laid out as `stored` into a new array of this type.
---@param source { stored: lucl.npy.Layout, shape: integer[], strides: integer[], bytes: integer, ordered: boolean }
local function read_elements(file, element_type, source, refuse)
  local pieces, same, swapped_width = layout.pair(layout.of_type(element_type), source.stored, refuse)
  local array = cl.array(element_type, math.floor(product(source.shape)))
  if #array == 0 then return array end
  local in_place = (same or swapped_width) and source.ordered
  local staging <close> = not in_place and cl.array("uchar", source.bytes) or nil
  local ok, reason = core.read_array(file, staging or array, in_place and swapped_width or nil)
  if not ok then refuse("%s", reason) end
  if staging then core.rearrange(array, staging, source.shape, source.strides, pieces) end
  return array
end

local function convert(array, element_type, refuse)
  local ok, converted = pcall(core.convert_exactly, array, element_type)
  if ok then return converted end
  if not tostring(converted):find("convert: element", 1, true) then error(converted, 0) end
  refuse("its %s values do not all fit %s", array.type, element_type)
end

local function check_size(file, file_size, found, refuse)
  local start = file:seek()
  local claimed = product(found.shape) * found.element.size
  local held = file_size - start
  if claimed == held then return held end
  if claimed < held and file:seek("cur", math.tointeger(claimed)) and file:read(#header.MAGIC) == header.MAGIC then
    refuse "it holds several arrays, one after another; save each to a file of its own"
  end
  refuse("its shape %s needs %.0f bytes of data, but it has %d", literal.tuple(found.shape), claimed, held)
end

local function refuse_raw_options(given, kind, refuse)
  for _, key in ipairs(RAW_ONLY) do
    if given[key] ~= nil then refuse('%s is for raw files, and this is %s; or give format = "raw"', key, kind) end
  end
end

local function load_npy(file, file_size, given, refuse)
  refuse_raw_options(given, "a .npy file", refuse)
  local found = header.read(file, refuse)
  local bytes = check_size(file, file_size, found, refuse)
  local stored = found.element
  local shape = found.shape
  local strides = strides_of(shape, stored.size, found.fortran)
  local ordered = not found.fortran or #shape < 2
  local element_type = given.type or layout.to_type(stored)
  local wanted = layout.of_type(element_type)
  if wanted.vector and stored.scalar then
    if shape[#shape] ~= wanted.count then
      refuse(
        "for %s its last axis must be %d long, but its shape is %s",
        element_type,
        wanted.count,
        literal.tuple(shape)
      )
    end
    stored = layout.list(stored, table.remove(shape), table.remove(strides))
  end
  local source = { stored = stored, shape = shape, strides = strides, bytes = bytes, ordered = ordered }
  local has = layout.unwrap(stored).scalar
  local wants = layout.unwrap(wanted).scalar
  local converts = has and wants and has ~= wants
  local array = read_elements(file, converts and has .. (wanted.count or "") or element_type, source, refuse)
  if converts then array = convert(array, element_type, refuse) end
  core.data(array).shape = shape
  return array
end

---@return integer?
local function whole_number(given, key, refuse)
  local value = given[key]
  if value == nil then return nil end
  local whole = type(value) == "number" and math.tointeger(value) or nil
  if not whole or whole < 0 then refuse("%s must be a whole number, 0 or more, got %s", key, errors.show(value)) end
  return whole
end

local function load_raw(file, file_size, given, refuse)
  if not given.type then refuse 'it is not a .npy file; for raw bytes give their type, such as {type = "float"}' end
  local order = given.byte_order == nil and layout.host_order or given.byte_order
  if order ~= "little" and order ~= "big" then
    refuse('byte_order must be "little" or "big", got %s', errors.show(order))
  end
  local stored = layout.of_type(given.type, order ~= layout.host_order)
  local offset = whole_number(given, "offset", refuse) or 0
  local count = whole_number(given, "count", refuse)
  local held = file_size - offset
  local size = stored.size
  if held < 0 then refuse("the offset %d is past its %d bytes", offset, file_size) end
  if count and count > held // size then refuse("%d elements asked for, but it holds %d", count, held // size) end
  if not count and held % size ~= 0 then
    refuse("%d bytes are not a whole number of elements of %d bytes", held, size)
  end
  count = count or held // size
  file:seek("set", offset)
  local source = { stored = stored, shape = { count }, strides = { size }, bytes = count * size, ordered = true }
  return read_elements(file, given.type, source, refuse)
end

local function load_png(file, file_size, given, refuse)
  refuse_raw_options(given, "a PNG file", refuse)
  local wanted = given.type and layout.of_type(given.type)
  if wanted and not wanted.scalar then refuse "the type of a picture is a scalar; its channels are the last axis" end
  local channels = whole_number(given, "channels", refuse)
  if channels and (channels < 1 or channels > 4) then refuse("channels must be 1, 2, 3 or 4, got %d", channels) end
  local picture = png.read(file, file_size, channels, refuse)
  if not wanted or given.type == picture.type then return picture end
  return convert(picture, given.type, refuse):reshape(picture.shape)
end

---@class lucl.LoadOptions
---@field type? any of the array; a raw file needs it
---@field format? "npy"|"png"|"raw"
---@field channels? integer of a picture: 1 is grey, 2 grey and alpha, 3 RGB, 4 RGBA
---@field offset? integer bytes to skip, in a raw file
---@field count? integer elements to read, from a raw file
---@field byte_order? "little"|"big" of a raw file

---Reads a .npy or PNG file, or raw elements of `given.type`.
---@param path string
---@param given lucl.LoadOptions?
---@return lucl.Array
function array_files.load(path, given)
  errors.expect(path, "string", "the path")
  given = options.check(given, { "type", "format", "channels", table.unpack(RAW_ONLY) }, "load")
  local refuse = refuser("load", path)
  local format = stated_format(path, given, refuse)
  local file <close> = open(path, refuse)
  local start, reason = file:read(other_formats.START)
  if reason then refuse("%s", reason) end
  start = start or ""
  local file_size = file:seek "end" or refuse "it is a pipe or a device, so its size cannot be checked"
  file:seek "set"
  local is_npy, is_png = start:sub(1, #header.MAGIC) == header.MAGIC, start:sub(1, #png.MAGIC) == png.MAGIC
  local as_bytes = is_byte(given.type) and given.channels == nil
  if format == "png" or not format and is_png and not as_bytes then return load_png(file, file_size, given, refuse) end
  local is_meant_as_png = not (format or given.type or is_npy) and files.ending(path) == ".png"
  local other = not is_png and other_formats.to_load("", start, false)
  if given.channels ~= nil or is_meant_as_png and not (other and other.starts[1]) then
    refuse "it does not start as a PNG file does"
  end
  if format == "npy" or not format and is_npy then
    if start == "" then refuse "it is empty" end
    if not is_npy then refuse("it does not start as a .npy file does%s", other and ": it is " .. other.name or "") end
    return load_npy(file, file_size, given, refuse)
  end
  -- With an offset, the caller is skipping a header that they know of.
  other = not format and (given.offset or 0) == 0 and other_formats.to_load(path, start, as_bytes)
  if other then refuse('it is %s; %s, or give format = "raw" for its bytes', other.name, other.advice) end
  return load_raw(file, file_size, given, refuse)
end

---The header, and the array's bytes as that header describes them.
local function encode(array, refuse)
  local held = layout.of_type(array.type)
  local shape = { table.unpack(array.shape or { #array }) }
  if product(shape) ~= #array then
    refuse("its shape %s does not hold its %d elements", literal.tuple(shape), #array)
  end
  local item, inner = layout.unwrap(held)
  local descr = layout.to_descr(item)
  local stored = layout.of_descr(literal.parse(descr, refuse), refuse)
  if held.item then stored = layout.list(stored, held.scalars // item.scalars) end
  local text = header.format(descr, table.move(inner, 1, #inner, #shape + 1, shape))
  local pieces, same = layout.pair(stored, held, refuse)
  if same or #array == 0 then return text, array end
  local bytes = cl.array("uchar", #array * stored.size)
  core.rearrange(bytes, array, { #array }, { held.size }, pieces)
  return text, bytes
end

---Writes a .npy or PNG file, or the raw bytes under any other extension.
---@param array lucl.Array
---@param path string
---@param given { format: "npy"|"png"|"raw" }?
function array_files.save(array, path, given)
  errors.expect(array, "array", "what is saved")
  errors.expect(path, "string", "the path")
  local refuse = refuser("save", path)
  local format = stated_format(path, options.check(given, { "format" }, "save"), refuse)
  -- A plain list of bytes may be a whole file of any format.
  local is_bytes = is_byte(array.type) and #(array.shape or {}) < 2
  local start = is_bytes and array:slice(1, math.min(#array, other_formats.START)):bytes() or nil
  local other = not format and other_formats.to_save(path, start)
  if other and files.ending(path) == ".png" then
    format = "png"
  elseif other then
    refuse("its ending stands for %s, which is another format; use .npy, .png or .bin", other.name)
  end
  local text, data = "", array
  if format == "npy" then
    text, data = encode(array, refuse)
  end
  files.replace(path, function(write, file)
    if format == "png" then return png.write(array, file, refuse) end
    write(text)
    local ok, reason = core.write_array(file, data)
    if not ok then refuse("%s", reason) end
  end, nil, files.DATA)
end

return array_files
