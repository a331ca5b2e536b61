-- Reads the members of a T1 job's objects, with messages that say where a bad one is.
local errors = require "lucl.errors"
local expression = require "lucl.sweep.t1.expression"
local options = require "lucl.options"
local tables = require "lucl.tables"
local text = require "lucl.text"

---@class lucl.t1.Fields
---@field members table
---@field place string As "job.json: Budget[0]"
local Fields = {}
Fields.__index = Fields

local KINDS = { string = "text", number = "a number", table = "an object or a list", boolean = "true or false" }

---@param members any
---@param place string
---@return lucl.t1.Fields
function Fields.new(members, place)
  if type(members) ~= "table" or math.type(next(members) or nil) then errors.raise("%s must be an object", place) end
  return setmetatable({ members = members, place = place }, Fields)
end

---@param key string
---@return string
function Fields:path(key)
  return self.place .. (self.place:find ":$" and " " or ".") .. key
end

---@param key string
---@param format string Follows the member's path
---@param ... any
function Fields:refuse(key, format, ...)
  return errors.raise("%s %s", self:path(key), text.printable(format:format(...), 600))
end

---@param key string
---@param kind string A Lua type
---@param default any Where the member is absent. Without one, it is required
---@return any
function Fields:get(key, kind, default)
  local value = self.members[key]
  for other in pairs(value == nil and self.members or {}) do -- other members are allowed, but not a slip of the pen
    if other:lower():gsub("s$", "") == key:lower():gsub("s$", "") then self:refuse(other, "must be spelled %s", key) end
  end
  if value == nil and default == nil then self:refuse(key, "is missing") end
  if value ~= nil and type(value) ~= kind then
    self:refuse(key, "must be %s, got %s", KINDS[kind], errors.show(value))
  end
  return value == nil and default or value or false
end

---@param key string
---@param is_optional boolean?
---@return lucl.t1.Fields
function Fields:object(key, is_optional)
  return Fields.new(self:get(key, "table", is_optional and {} or nil), self:path(key))
end

---@param key string A list of objects, which may be absent
---@return lucl.t1.Fields[]
function Fields:objects(key)
  local list, given = {}, self:get(key, "table", {})
  if type(next(given)) == "string" then self:refuse(key, "must be a list") end
  for i = 1, table.remove(tables.sorted_keys(given)) or 0 do -- a null leaves a hole
    list[i] = Fields.new(given[i], ("%s[%d]"):format(self:path(key), i - 1))
  end
  return list
end

---What a word stands for. Any other is refused by name.
---@generic T
---@param key string
---@param choices table<string, T>
---@param default string?
---@return T
function Fields:choice(key, choices, default)
  local word, known = self:get(key, "string", default), tables.sorted_keys(choices)
  local message = "is %s%s, which lucl does not support: it takes %s"
  return choices[word] or self:refuse(key, message, word, options.suggest(word, known), table.concat(known, ", "))
end

---A member that is a number, or an expression.
---@param key string
---@param variables string[]?
---@param constants table?
---@param given any Instead of the member: an item of its list
---@return fun(point: lucl.Point?): integer count It raises unless that is a whole number above 0
function Fields:count(key, variables, constants, given)
  given = given or math.type(self.members[key]) and self.members[key] or self:get(key, "string")
  local evaluate = expression(tostring(given), self:path(key), variables, constants)
  return function(point)
    local value = evaluate(point or {})
    local count = math.type(value) and value > 0 and math.tointeger(value)
    return count or self:refuse(key, "must be a whole number above 0, and %s is %s", given, errors.show(value))
  end
end

return Fields
