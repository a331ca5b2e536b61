-- The names that can follow a value and a dot or a colon.
local core = require "lucl.core"

local LONGEST_CHAIN = 8 -- of tables behind __index

---@param value any
---@return table<string, "method"|"field">
return function(value)
  local members = {}
  local function add(holder, kind)
    for name, item in next, holder do
      if type(name) == "string" and name:find "^[%a_][%w_]*$" and not name:find "^__" then
        members[name] = members[name] or kind or (type(item) == "function" and "method" or "field")
      end
    end
  end
  local class = core.class_of(value)
  if class then
    add(core.methods[class], "method")
    add(core.fields[class], "field")
    add(core.data(value), "field")
    return members
  end
  for _ = 1, LONGEST_CHAIN do
    if type(value) == "table" then add(value) end
    local metatable = debug.getmetatable(value)
    value = metatable and rawget(metatable, "__index")
    if type(value) ~= "table" then break end
  end
  return members
end
