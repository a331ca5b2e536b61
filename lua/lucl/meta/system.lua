---@meta
-- System calls and digests.

---@class lucl.core
---@field version string
local core = {}

---A 128-bit digest.
---@param data string|lucl.Array
---@return string hex
function core.digest(data) end

---A number that stays the same only while the array's memory does. It may also grow when the array is only read.
---@param array lucl.Array
---@return integer
function core.touches(array) end

---@param path string
---@return "file"|"folder"|"other"|nil kind nil where there is no such file
---@return string resolved the path with its links resolved
---@return string inode the same for hard links to one file
function core.file_kind(path) end

---Makes a new empty file, with the permissions of `target` if that exists.
---@param folder string ends in "/", or is empty
---@param target string
---@return string? path
---@return string? reason
function core.create_draft(folder, target) end

---Any bytes as UTF-8 with no control characters but tabs and newlines. The others become U+10FF00 plus the byte.
---@param text string
---@return string
function core.escape_bytes(text) end

---@param text string
---@return string
function core.unescape_bytes(text) end

---@param value any
---@param ranks table<string, integer> the members that come first, and their order; the rest are sorted
---@param object_metatable table marks an empty table as an object
---@return string
function core.json_encode(value, ranks, object_metatable) end
