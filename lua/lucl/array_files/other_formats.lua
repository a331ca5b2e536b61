-- Telling when a file is plainly of some format, so that it is neither read nor written as raw elements.
local other_formats = {}

---@class lucl.FileFormat
---@field name string
---@field endings string between spaces
---@field starts string[] patterns for its first bytes
---@field advice string

---How many of a file's first bytes to look at.
other_formats.START = 4096

local UNPACK, TO_PNG, TO_NPY = "unpack it first", "convert it to PNG", "convert it to .npy"

---@return lucl.FileFormat
local function format(name, endings, advice, ...)
  return { name = name, endings = " " .. endings .. " ", advice = advice, starts = { ... } }
end

local TEXT = format("text", "txt md markdown json jsonl xml html htm svg h yaml yml", TO_NPY)
local TABLE = format("numbers as text", "", 'give format = "csv" for its numbers')
local FORMATS = {
  TEXT,
  format("a Matrix Market file", "mtx", TO_NPY, "^%%%%MatrixMarket"),
  format("a PNG file", "png", "leave out `type` to get its pixels", "^\137PNG"),
  format("a JPEG file", "jpg jpeg", TO_PNG, "^\255\216\255[\192-\254]"),
  format("a GIF file", "gif", TO_PNG, "^GIF8[79]a"),
  format("a BMP file", "bmp", TO_PNG, "^BM....\0\0\0\0....[\12-\124]\0\0\0"),
  format("a TIFF file", "tif tiff", TO_PNG, "^II%*\0[\8-\255]", "^MM\0%*"),
  format("a Netpbm file", "pbm pgm ppm pnm pfm", TO_PNG, "^P[1-6Ff]%s+%d+%s+%d+%s", "^P[1-6]%s+#"),
  format("an OpenEXR file", "exr", TO_NPY, "^v/1\1\2"),
  format("a WAV, WebP or AVI file", "wav webp avi", TO_NPY, "^RIFF....%u%u%u"),
  format("an audio or video file", "mp3 mp4 flac ogg", TO_NPY, "^ID3[\2-\4]\0", "^....ftyp", "^fLaC", "^OggS\0"),
  format("a PDF file", "pdf", TO_NPY, "^%%PDF%-"),
  format("a zip archive", "zip xlsx pt pth", UNPACK, "^PK\3\4"),
  format("a tar archive", "tar", UNPACK, "^" .. ("."):rep(257) .. "ustar"),
  format("a gzip file", "gz tgz", UNPACK, "^\31\139\8[\0-\31]"),
  format("a compressed file", "bz2 xz zst 7z", UNPACK, "^BZh%d1AY", "^\2537zXZ", "^%(\181/\253", "^7z\188\175'"),
  format("an HDF5 or NetCDF file", "h5 hdf5 hdf nc", TO_NPY, "^\137HDF\r\n", "^CDF[\1\2\5]\0\0"),
  format("a MATLAB file", "mat", TO_NPY, "^MATLAB %d"),
  format("a FITS file", "fits", TO_NPY, "^SIMPLE  ="),
  format("a Parquet or Arrow file", "parquet arrow feather", TO_NPY, "^PAR1\21", "^ARROW1"),
  format("a safetensors file", "safetensors", TO_NPY, '^....\0\0\0\0{"'),
  format("a Python pickle", "pkl pickle", TO_NPY, "^\128[\4\5]\149....\0\0\0\0"),
}

---@param path string
---@return lucl.FileFormat?
local function by_ending(path)
  local ending = path:lower():match "%.(%w+)$"
  for _, known in ipairs(FORMATS) do
    if ending and known.endings:find(" " .. ending .. " ", 1, true) then return known end
  end
end

---A few numbers in binary can be printable by chance, so text must also have lines, words or separated numbers.
---@param start string
---@return lucl.FileFormat?
local function by_contents(start)
  for _, known in ipairs(FORMATS) do
    for _, pattern in ipairs(known.starts) do
      if start:find(pattern) then return known end
    end
  end
  local is_utf16 = start:find "^\255\254" or start:find "^\254\255"
  local text = is_utf16 and start:sub(3):gsub("\0", "") or start:gsub("^\239\187\191", "")
  local is_utf8 = (select(2, utf8.len(text)) or math.huge) > other_formats.START - 8 -- The last character may be cut.
  local is_mostly_ascii = 8 * select(2, text:gsub("[\128-\255]", "")) <= #text
  if text:find "[\0-\8\11\12\14-\31\127]" or not (is_utf8 or is_mostly_ascii) then return nil end
  if not text:find "[^%d%s.,;eE+-]" and text:find "%d[%s,;]" then return TABLE end
  local has_parts = #text >= 12 and (text:find "%S\r?\n" or text:find "%a%a %a%a" or text:find "%d,[%s%d]")
  return (has_parts or text:find "%S..\n$") and TEXT or nil
end

---The format for which a file is not to be read as raw elements, if any. The bytes of a text are its characters, and a
---file whose name says that it is raw may hold any bytes.
---@param path string
---@param start string its first bytes
---@param as_bytes boolean whether the elements are uchar or char
---@return lucl.FileFormat?
function other_formats.to_load(path, start, as_bytes)
  if as_bytes and (path:find "%.bin$" or path:find "%.raw$") then return nil end
  local named, found = by_ending(path), by_contents(start)
  if as_bytes and found == TEXT then found = nil end
  if as_bytes and named == TEXT then named = nil end
  return found or named
end

---Whether text in a file of this name is to be read as a table. With a type, raw elements may have been meant.
---@param path string
---@param has_type boolean
---@return boolean
function other_formats.may_be_table(path, has_type)
  return not (has_type or by_ending(path)) or path:lower():find "%.txt$" ~= nil
end

---The format that a path's ending promises, unless the data is a file of that format.
---@param path string
---@param start string? the data's first bytes, if it is a plain list of bytes
---@return lucl.FileFormat?
function other_formats.to_save(path, start)
  local named = by_ending(path)
  local is_text = start and not start:find "[\0-\8\14-\31]" and named == TEXT
  return not (is_text or start and by_contents(start) == named) and named or nil
end

return other_formats
