-- Pictures in PNG files, as arrays of uchar or ushort with the shape {height, width} or {height, width, channels}.
local cl = require "lucl"
local core = require "lucl.core"
local optional = require "lucl.optional"

local png = {}

png.MAGIC = "\137PNG"

local BITS = { uchar = 8, ushort = 16 }

---@param file file* at its start
---@param file_size integer
---@param channels integer? those of the file by default
---@param refuse fun(format: string, ...: any)
---@return lucl.Array
function png.read(file, file_size, channels, refuse)
  local samples, width, height, count, bits = optional("libpng").read(file, file_size, channels)
  if not samples then refuse("%s", width) end
  local picture = cl.frombytes(bits == 8 and "uchar" or "ushort", samples --[[@as string]])
  local data = core.data(picture)
  data.shape = { height, width }
  if count > 1 then data.shape[3] = count end
  data.is_picture = true -- and not a volume, for q:image
  return picture
end

---@param array lucl.Array
---@param file file*
---@param refuse fun(format: string, ...: any)
function png.write(array, file, refuse)
  local scalar, components = tostring(array.type):match "^(%l+)(%d*)$"
  if not BITS[scalar] then
    refuse('a PNG file holds uchar or ushort, not %s; scale the values, and use :convert "uchar"', array.type)
  end
  local shape = { table.unpack(array.shape or {}) }
  shape[#shape + 1] = tonumber(components)
  local height, width, channels = shape[1], shape[2], shape[3] or 1
  if not array.shape or #array.shape < 2 or #shape > 3 or channels < 1 or channels > 4 then
    refuse "a picture needs the shape {height, width}, with 1 to 4 channels as a third axis or a vector; see :reshape"
  end
  if #array == 0 then refuse "a picture needs at least one pixel" end
  local samples = array:bytes()
  if components == "3" then -- A vector of 3 has room for 4.
    local size = 3 * BITS[scalar] // 8
    local packed <close> = cl.array("uchar", #array * size)
    core.rearrange(packed, array, { #array }, { array.size // #array }, { 0, 0, size, 0 })
    samples = packed:bytes()
  end
  local ok, reason = optional("libpng").write(file, samples, width, height, channels, BITS[scalar])
  if not ok then refuse("%s", reason) end
end

return png
