-- Arrays in files: NumPy's .npy and .npz, CSV, PNG, and raw bytes.
local cl = require "lucl"
local core = require "lucl.core"
local csv = require "lucl.array_files.csv"
local errors = require "lucl.errors"
local files = require "lucl.files"
local header = require "lucl.array_files.npy_header"
local layout = require "lucl.array_files.npy_layout"
local literal = require "lucl.array_files.python_literal"
local optional = require "lucl.optional"
local options = require "lucl.options"
local other_formats = require "lucl.array_files.other_formats"
local png = require "lucl.array_files.png"
local tables = require "lucl.tables"
local text = require "lucl.text"

local array_files = {}

local UNPACKED_LIMIT = 4 << 30
local BY_ENDING = { [".npy"] = "npy", [".npz"] = "npz", [".csv"] = "csv", [".tsv"] = "csv" }
local KINDS = { npy = "a .npy file", npz = "a .npz file", csv = "a CSV file", png = "a PNG file", raw = "a raw file" }
-- The format that each option is for.
-- stylua: ignore
local FORMAT_OF = {
  channels = "png", offset = "raw", count = "raw", byte_order = "raw", only = "npz", limit = "npz",
  columns = "csv", decimal = "csv", skip = "csv", missing = "csv",
}
local LIST = {
  words = "a list of at least one",
  accepts = function(value)
    return type(value) == "table" and value[1] ~= nil
  end,
}
local FORMAT = options.one_of { "npy", "npz", "csv", "png", "raw" }
local WHOLE = options.number("a whole number, 0 or more", function(n)
  return n >= 0 and math.tointeger(n) ~= nil
end)
-- stylua: ignore
local LOAD_RULES = {
  type = "any", format = FORMAT, offset = WHOLE, count = WHOLE, byte_order = options.one_of { "little", "big" },
  channels = options.number("1, 2, 3 or 4", function(n) return n == 1 or n == 2 or n == 3 or n == 4 end), only = LIST,
  limit = "limit", columns = LIST, decimal = options.one_of { ".", "," }, skip = WHOLE, missing = "number",
}
local SAVE_RULES = { format = FORMAT }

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
  local claimed = product(found.shape) * found.element.size
  local held = file_size - found.size
  if claimed == held then return held end
  if claimed < held and file:seek("cur", math.tointeger(claimed)) and file:read(#header.MAGIC) == header.MAGIC then
    refuse "it holds several arrays, one after another; save each to a file of its own"
  end
  refuse("its shape %s needs %.0f bytes of data, but it has %d", literal.tuple(found.shape), claimed, held)
end

local function load_npy(file, file_size, given, refuse)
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
      local message = "for %s its last axis must be %d long, but its shape is %s"
      refuse(message, element_type, wanted.count, literal.tuple(shape))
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

---@return table<string, lucl.Array>
local function load_npz(_, _, given, refuse, path)
  local libzip = optional "libzip"
  local archive <close>, entries = libzip.open(path)
  if not archive then refuse("it is damaged, or is no .npz file (%s)", entries) end
  local positions, arrays, total = {}, {}, 0
  for position, entry in ipairs(entries) do
    local name = entry.name:match "^(.*)%.npy$"
    if name and not name:find "^__MACOSX/" then positions[name] = position end
  end
  local all = tables.sorted_keys(positions)
  if entries[1] and not all[1] then refuse "it is a zip archive with no .npy file in it; unpack it first" end
  for _, name in ipairs(given.only or all) do
    local entry = entries[positions[name]]
    if not entry then refuse("it has no array called '%s'%s", name, options.suggest(tostring(name), all)) end
    total = total + entry.size
  end
  local limit = math.min(given.limit or UNPACKED_LIMIT, 2 ^ 62)
  if total > limit then
    refuse("it unpacks to %s, and the limit is %s; `limit` raises that", text.bytes(total), text.bytes(limit))
  end
  for _, name in ipairs(given.only or all) do
    local function refuse_array(format, ...)
      refuse(
        "its array '%s': %s%s",
        text.printable(name),
        format:format(...),
        all[2] and "; `only` chooses arrays" or ""
      )
    end
    local file <close>, reason = libzip.file(archive, positions[name])
    if not file then refuse_array("%s", reason) end
    arrays[name] = load_npy(file, math.floor(entries[positions[name]].size), given, refuse_array)
    local more, failure = file:read(1)
    if more or failure then refuse_array "it is damaged" end
  end
  return arrays
end

local function load_csv(file, file_size, given, refuse)
  if file_size > csv.LIMIT then refuse("it holds more than the limit of %s for CSV", text.bytes(csv.LIMIT)) end
  return core.in_c_locale(csv.read, file:read(file_size) or "", given, refuse)
end

local function load_raw(file, file_size, given, refuse)
  if not given.type then refuse 'it is not a .npy file; for raw bytes give their type, such as {type = "float"}' end
  local stored = layout.of_type(given.type, (given.byte_order or layout.host_order) ~= layout.host_order)
  local offset, count = math.floor(given.offset or 0), given.count and math.floor(given.count)
  local held, size = file_size - offset, stored.size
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
  local wanted = given.type and layout.of_type(given.type)
  if wanted and not wanted.scalar then refuse "the type of a picture is a scalar; its channels are the last axis" end
  local picture = png.read(file, file_size, given.channels and math.floor(given.channels), refuse)
  return wanted and given.type ~= picture.type and convert(picture, given.type, refuse) or picture
end

---@class lucl.LoadOptions
---@field type? any of the array; a raw file needs it
---@field format? "npy"|"npz"|"csv"|"png"|"raw"
---@field channels? integer of a picture: 1 is grey, 2 grey and alpha, 3 RGB, 4 RGBA
---@field offset? integer bytes to skip, in a raw file
---@field count? integer elements to read, from a raw file
---@field byte_order? "little"|"big" of a raw file
---@field only? string[] the arrays to read, from a .npz file
---@field limit? number bytes that a .npz file may unpack to
---@field columns? (string|integer)[] of CSV, by name or position
---@field decimal? "."|"," of CSV
---@field skip? integer lines to leave out at the top of CSV
---@field missing? number for an empty cell of CSV

local LOADERS = { npy = load_npy, npz = load_npz, csv = load_csv, png = load_png, raw = load_raw }

---The format of a file that starts with these bytes. Raises for one that lucl does not read.
local function find_format(path, start, given, refuse)
  local format = given.format or BY_ENDING[files.ending(path)]
  local is_npy, is_png = start:sub(1, #header.MAGIC) == header.MAGIC, start:sub(1, #png.MAGIC) == png.MAGIC
  local as_bytes = is_byte(given.type) and given.channels == nil
  if format == "png" or not format and is_png and not as_bytes then return "png" end
  local is_meant_as_png = not (format or given.type or is_npy) and files.ending(path) == ".png"
  local other = other_formats.to_load("", start, false)
  local is_binary = other and other.starts[1]
  if given.channels ~= nil or is_meant_as_png and not is_binary then refuse "it does not start as a PNG file does" end
  if is_npy and not given.format then return "npy" end
  if format and format ~= "raw" and start == "" then refuse "it is empty" end
  if format == "npy" and not is_npy or format == "csv" and is_binary then
    refuse("it does not start as %s does%s", KINDS[format], other and ": it is " .. other.name or "")
  end
  -- With an offset, the caller is skipping a header that they know of.
  if format or (given.offset or 0) ~= 0 then return format or "raw" end
  other = other_formats.to_load(path, start, as_bytes)
  if other and not other.starts[1] and not as_bytes and other_formats.may_be_table(path, given.type ~= nil) then
    return "csv"
  end
  if other then refuse('it is %s; %s, or give format = "raw" for its bytes', other.name, other.advice) end
  return "raw"
end

---@param path string
---@param given lucl.LoadOptions?
---@return lucl.Array|table<string, lucl.Array>
function array_files.load(path, given)
  errors.expect(path, "string", "the path")
  given = options.check(given, LOAD_RULES, "load")
  local refuse = refuser("load", path)
  local file <close> = open(path, refuse)
  local start, reason = file:read(other_formats.START)
  if reason then refuse("%s", reason) end
  local file_size = file:seek "end" or refuse "it is a pipe or a device, so its size cannot be checked"
  file:seek "set"
  local format = find_format(path, start or "", given, refuse)
  for _, key in ipairs(tables.sorted_keys(given)) do
    local owner = FORMAT_OF[key] or format
    if owner ~= format then
      refuse('%s is for %s files, and this is %s; or give format = "%s"', key, owner, KINDS[format], owner)
    end
  end
  return LOADERS[format](file, file_size, given, refuse, path)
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
  local start = header.format(descr, table.move(inner, 1, #inner, #shape + 1, shape))
  local pieces, same = layout.pair(stored, held, refuse)
  if same or #array == 0 then return start, array end
  local bytes = cl.array("uchar", #array * stored.size)
  core.rearrange(bytes, array, { #array }, { held.size }, pieces)
  return start, bytes
end

---Writes a .npy, CSV or PNG file, or the raw bytes under any other extension.
---@param array lucl.Array
---@param path string
---@param given { format: "npy"|"csv"|"png"|"raw" }?
function array_files.save(array, path, given)
  errors.expect(array, "array", "what is saved")
  errors.expect(path, "string", "the path")
  local refuse = refuser("save", path)
  local format = options.check(given, SAVE_RULES, "save").format or BY_ENDING[files.ending(path)]
  if format == "npz" then refuse "lucl reads .npz files, and does not write them; use .npy" end
  -- A plain list of bytes may be a whole file of any format.
  local is_bytes = is_byte(array.type) and #(array.shape or {}) < 2
  local start = is_bytes and array:slice(1, math.min(#array, other_formats.START)):bytes() or nil
  local other = not format and other_formats.to_save(path, start)
  if other and files.ending(path) == ".png" then
    format = "png"
  elseif other then
    refuse("its ending stands for %s, which is another format; use .npy, .csv, .png or .bin", other.name)
  end
  local head, data = "", array
  if format == "npy" then
    head, data = encode(array, refuse)
  end
  local write_csv = format == "csv" and csv.writer(array, files.ending(path) == ".tsv" and "\t" or ",", refuse)
  files.replace(path, function(write, file)
    if format == "png" then return png.write(array, file, refuse) end
    if write_csv then return write_csv(file) end
    write(head)
    local ok, reason = core.write_array(file, data)
    if not ok then refuse("%s", reason) end
  end, nil, files.DATA)
end

return array_files
