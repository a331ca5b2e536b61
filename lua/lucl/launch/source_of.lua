-- The source of a kernel that was built in this process, as one text.
local core = require "lucl.core"
local errors = require "lucl.errors"
local flags = require "lucl.source.flags"
local join = require "lucl.program.join"

---@param q lucl.Queue
---@param kernel lucl.Kernel
---@return lucl.layer.Source
return function(q, kernel)
  local fields, parts = core.data(kernel.program), {}
  for i, unit in ipairs(fields.units or {}) do
    parts[i] = { text = unit.text, options = flags.split(unit.flags), headers = {}, file = fields.file }
    parts[i].include, parts[i].given, parts[i].unknown = unit.folders, unit.folders and unit.given, unit.unknown
  end
  if not parts[1] then errors.raise("%s was loaded from a binary or SPIR-V, and has no source", kernel.name) end
  return join(q, parts)
end
