-- The header of a .npy file, versions 1 to 3.
local layout = require "lucl.array_files.npy_layout"
local literal = require "lucl.array_files.python_literal"

local header = {}

header.MAGIC = "\x93NUMPY"

local LONGEST = 1 << 20
local MOST_AXES = 64

---@class lucl.npy.Header
---@field element lucl.npy.Layout
---@field shape integer[]
---@field fortran boolean
---@field size integer of the header, in bytes

local function read_text(file, refuse)
  local function read(count)
    local bytes = file:read(count) or ""
    if #bytes < count then refuse "it ends inside its header" end
    return bytes
  end
  if read(#header.MAGIC) ~= header.MAGIC then refuse "it does not start as a .npy file does" end
  local major, minor = read(2):byte(1, 2)
  if major < 1 or major > 3 or minor ~= 0 then
    refuse("it is version %d.%d of the .npy format; lucl reads 1.0, 2.0 and 3.0", major, minor)
  end
  local format = major == 1 and "<I2" or "<I4"
  local length = format:unpack(read(format:packsize()))
  if length > LONGEST then refuse("its header claims %d bytes; the limit is 1 MiB", length) end
  local text, size = read(length), #header.MAGIC + 2 + format:packsize() + length
  if major == 3 then return text, size end
  return text:gsub("[\128-\255]", function(latin_1)
    return utf8.char(latin_1:byte())
  end), size
end

---Reads from the magic string to the first byte of data.
---@param file file*
---@param refuse fun(format: string, ...) must raise
---@return lucl.npy.Header
function header.read(file, refuse)
  local text, size = read_text(file, refuse)
  local value = literal.parse(text, refuse)
  local entries = type(value) == "table" and value.entries or {}
  local shape = entries.shape
  local fortran = entries.fortran_order
  if entries.descr == nil or type(fortran) ~= "boolean" or type(shape) ~= "table" or shape.kind ~= "tuple" then
    refuse "its header is damaged: it needs descr, fortran_order and shape"
  end
  if #shape > MOST_AXES then refuse("its shape has %d axes; the limit is %d", #shape, MOST_AXES) end
  for _, length in ipairs(shape) do
    if math.type(length) ~= "integer" then refuse "its header is damaged: the shape is not made of whole numbers" end
  end
  local element = layout.of_descr(entries.descr, refuse)
  return { element = element, shape = { table.unpack(shape) }, fortran = fortran, size = size }
end

---The header of an array in C order, in the oldest version that can hold it. Data start on a multiple of 64 bytes.
---@param descr string
---@param shape integer[]
---@return string
function header.format(descr, shape)
  local text = ("{'descr': %s, 'fortran_order': False, 'shape': %s, }"):format(descr, literal.tuple(shape))
  local major = 1
  if #text + 64 > 0xFFFF then major = 2 end
  if text:find "[\128-\255]" then major = 3 end
  local length_size = major == 1 and 2 or 4
  local padding = -(#header.MAGIC + 2 + length_size + #text + 1) % 64
  return header.MAGIC .. string.pack("<BBs" .. length_size, major, 0, text .. (" "):rep(padding) .. "\n")
end

return header
