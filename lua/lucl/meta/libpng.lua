---@meta lucl.libpng
-- Annotations of libpng.c. Samples are 8 or 16 bits in the host's byte order, row by row.

---@class lucl.libpng
local libpng = {}

---@param file file*
---@param file_size integer
---@param channels integer? 1 to 4
---@return string? samples
---@return integer|string width or else the reason
---@return integer height
---@return integer channels
---@return integer bits
function libpng.read(file, file_size, channels) end

---@param file file*
---@param samples string
---@param width integer
---@param height integer
---@param channels integer
---@param bits integer
---@return true?
---@return string? reason
function libpng.write(file, samples, width, height, channels, bits) end

return libpng
