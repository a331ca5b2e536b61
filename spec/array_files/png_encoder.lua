-- Writes PNG files without libpng, from the format's specification: unfiltered rows in stored deflate blocks.
local encoder = {}

encoder.SIGNATURE = "\137PNG\r\n\26\n"
encoder.CHANNELS = { [0] = 1, [2] = 3, [3] = 1, [4] = 2, [6] = 4 } -- by colour type

-- Each pass's first column and row, and its steps.
local ADAM7 =
  { { 0, 0, 8, 8 }, { 4, 0, 8, 8 }, { 0, 4, 4, 8 }, { 2, 0, 4, 4 }, { 0, 2, 2, 4 }, { 1, 0, 2, 2 }, { 0, 1, 1, 2 } }

local function crc(bytes)
  local sum = 0xffffffff
  for i = 1, #bytes do
    sum = sum ~ bytes:byte(i)
    for _ = 1, 8 do
      sum = sum >> 1 ~ (sum & 1) * 0xedb88320
    end
  end
  return sum ~ 0xffffffff
end

encoder.crc = crc

local function deflate(bytes)
  local low, high = 1, 0
  for i = 1, #bytes do
    low = (low + bytes:byte(i)) % 65521
    high = (high + low) % 65521
  end
  return "\x78\1\1" .. string.pack("<I2I2", #bytes, ~#bytes & 0xffff) .. bytes .. string.pack(">I2I2", high, low)
end

local function pack_row(samples, bits)
  local digits = {}
  for _, sample in ipairs(samples) do
    for bit = bits - 1, 0, -1 do
      digits[#digits + 1] = sample >> bit & 1
    end
  end
  local padded = table.concat(digits) .. ("0"):rep(-#digits % 8)
  return "\0" .. padded:gsub("........", function(byte)
    return string.char(tonumber(byte, 2))
  end)
end

-- A list of {type, data} for {width, height, colour, bits, samples, interlaced, extra}. `extra` are further chunks.
function encoder.chunks(picture)
  local channels = encoder.CHANNELS[picture.colour]
  local rows = {}
  for _, pass in ipairs(picture.interlaced and ADAM7 or { { 0, 0, 1, 1 } }) do
    for y = pass[2], picture.height - 1, pass[4] do
      local row = {}
      for x = pass[1], picture.width - 1, pass[3] do
        local first = (y * picture.width + x) * channels + 1
        table.move(picture.samples, first, first + channels - 1, #row + 1, row)
      end
      if row[1] then rows[#rows + 1] = pack_row(row, picture.bits) end
    end
  end
  local interlace = picture.interlaced and 1 or 0
  local header = string.pack(">I4I4BBxxB", picture.width, picture.height, picture.bits, picture.colour, interlace)
  local chunks = { { "IHDR", header }, table.unpack(picture.extra or {}) }
  chunks[#chunks + 1] = { "IDAT", deflate(table.concat(rows)) }
  chunks[#chunks + 1] = { "IEND", "" }
  return chunks
end

function encoder.file(chunks)
  local parts = { encoder.SIGNATURE }
  for _, chunk in ipairs(chunks) do
    parts[#parts + 1] = string.pack(">I4", #chunk[2])
      .. chunk[1]
      .. chunk[2]
      .. string.pack(">I4", crc(chunk[1] .. chunk[2]))
  end
  return table.concat(parts)
end

return encoder
