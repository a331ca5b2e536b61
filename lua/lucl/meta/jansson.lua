---@meta lucl.jansson
-- Annotations of src/optional/jansson.c.

local jansson = {}

---@param text string
---@param unescape fun(text: string): string is given each string that may hold escaped bytes
---@return any value
---@return string? problem
function jansson.decode(text, unescape) end

return jansson
