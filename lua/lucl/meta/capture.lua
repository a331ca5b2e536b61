---@meta
-- Other programs.

---@class lucl
local cl = {}

---Runs another program, and profiles its OpenCL calls.
---@param command lucl.CommandLine|{sample: integer?}
---@return lucl.Profile
function cl.profile(command) end
