-- JSON in and out, with every digit of a number kept.
local core = require "lucl.core"
local optional = require "lucl.optional"
local tables = require "lucl.tables"

local json = {}

local OBJECT = {}

-- The members that lead an object, so that a record can be read at a glance.
-- stylua: ignore
local KEY_ORDER = {
  "format", "version", "type", "key", "name", "params", "axes", "values", "status", "median", "ci", "min", "samples",
  "message", "kind", "platform", "driver", "device", "devices", "bytes", "flops", "metrics", "elapsed",
}
local RANKS = {}
for rank, name in ipairs(KEY_ORDER) do
  RANKS[name] = rank
end

---The table itself where it has members, and otherwise one that is written as an object.
---@param fields table?
---@return table?
function json.members(fields)
  if fields and next(fields) == nil then return json.object() end
  return fields
end

---A copy that is written as an object even when it is empty.
---@param fields table?
---@return table
function json.object(fields)
  return setmetatable(tables.copy(fields or {}), OBJECT)
end

---A value on one line. NaN and the infinities, which JSON lacks, count as nil. A byte that is not UTF-8 is
---written as a private character, which `decode` turns back.
---@param value any
---@return string
function json.encode(value)
  return core.json_encode(value, RANKS, OBJECT)
end

---@param text string
---@return any value Nil where the text is not JSON
---@return string? problem
function json.decode(text)
  local value, problem = optional("jansson").decode(text, core.unescape_bytes)
  return value, problem and (problem:gsub("^maximum parsing depth reached", "it is nested too deeply"))
end

---An object with a member to a line, and the items of a list that has `each` too, so that files compare well.
---Members with no value are left out.
---@param members {[1]: string, [2]: any, each: (fun(item: any, position: integer): any)?}[]
---@return string
function json.document(members)
  local lines = {}
  for _, member in ipairs(members) do
    local name, value = json.encode(member[1]), member[2]
    if member.each and value[1] then
      local items = {}
      for i, item in ipairs(value) do
        items[i] = json.encode(member.each(item, i))
      end
      table.insert(lines, "  " .. name .. ": [\n    " .. table.concat(items, ",\n    ") .. "\n  ]")
    elseif value ~= nil then
      table.insert(lines, "  " .. name .. ": " .. json.encode(value))
    end
  end
  return "{\n" .. table.concat(lines, ",\n") .. "\n}\n"
end

return json
