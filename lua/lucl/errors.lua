-- Raising errors that blame the user's line, not lucl's.
local core = require "lucl.core"

core.set_home(debug.getinfo(1, "S").source:match "^(.*[/\\])" or "@lucl/")

local errors = {}

---Raises a message with the file and line of the first caller outside lucl.
---@param format string
---@param ... any
---@return any nothing: this lets it stand for a value
function errors.raise(format, ...)
  error(core.where() .. format:format(...), 0)
end

---Whether this is the error that Ctrl-C raises.
---@param err any
---@return boolean
function errors.is_interrupt(err)
  return type(err) == "string" and err:find "interrupted!$" ~= nil
end

---A value as messages show it: `2.5`, `a table`, `a float buffer`.
errors.show = core.show_value

---Raises unless the value is of this Lua type, or is a live lucl object of this class.
---@param value any
---@param kind string
---@param what string
function errors.expect(value, kind, what)
  local class, released = core.class_of(value)
  if (class or type(value)) ~= kind or released then
    errors.raise("%s must be %s %s, got %s", what, kind:find "^[aeio]" and "an" or "a", kind, errors.show(value))
  end
end

return errors
