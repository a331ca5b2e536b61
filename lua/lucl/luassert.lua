-- Lets busted's `assert.same` compare an array's vector and struct elements. It walks tables with `next`, which does
-- not see their members, so without this it would call every such element different.
local tables = require "lucl.tables"
local util = require "luassert.util"

local deepcompare = util.deepcompare

---@param value any
---@return any
local function with_members(value)
  return getmetatable(value) == "lucl.element" and tables.copy(value) or value
end

function util.deepcompare(a, b, ...)
  return deepcompare(with_members(a), with_members(b), ...)
end

return util
