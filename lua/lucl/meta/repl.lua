---@meta
-- Help, and the printing of values.

---@class lucl
local cl = {}

---Prints what the manual says of a name, a function or an object.
---@param subject string|function|table|userdata|nil
function cl.help(subject) end

---A value as text. A table shows its contents, cut to a screen.
---@param value any
---@param options lucl.ShowOptions?
---@return string
function cl.show(value, options) end
