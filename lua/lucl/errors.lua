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

---The kind of a plain table that lucl made, such as "timeline" or "results".
---@param value any
---@return string?
function errors.result_type(value)
  local metatable = type(value) == "table" and debug.getmetatable(value)
  local name = metatable and rawget(metatable, "__name")
  return type(name) == "string" and name:match "^lucl%.(.*)" or nil
end

---Raises unless a method of such a table was called on one.
---@param self any
---@param kind string
---@param method string
function errors.expect_self(self, kind, method)
  if errors.result_type(self) == kind then return end
  errors.raise("%s: expected lucl's %s, got %s (call :%s, not .%s)", method, kind, errors.show(self), method, method)
end

return errors
