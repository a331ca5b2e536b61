---@meta lucl.libzip
-- Annotations of libzip.c.

local libzip = {}

---@param path string
---@return userdata? archive which can be closed
---@return { name: string, size: number }[]|string entries with the bytes that each claims to unpack to; or the reason
function libzip.open(path) end

---The file cannot seek. Its checksum is checked by the read that finds its end.
---@param archive userdata
---@param position integer in the list of entries
---@return file*?
---@return string? reason
function libzip.file(archive, position) end

return libzip
