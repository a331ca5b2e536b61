-- JSON in and out, with every digit of a number kept.
local dkjson = require "dkjson"
local errors = require "lucl.errors"
local tables = require "lucl.tables"

local json = {}

local OBJECT = { __jsontype = "object" }
local VERBATIM = {
  __tojson = function(self)
    return self[1]
  end,
}

-- The members that lead an object, so that a record can be read at a glance.
-- stylua: ignore
local KEY_ORDER = {
  "format", "version", "type", "key", "name", "params", "axes", "values", "status", "median", "ci", "min", "samples",
  "message", "kind", "platform", "driver", "device", "devices", "bytes", "flops", "metrics", "elapsed",
}

---A copy that is written as an object even when it is empty.
---@param fields table?
---@return table
function json.object(fields)
  return setmetatable(tables.copy(fields), OBJECT)
end

---Prepares a value for dkjson, which by itself rounds floats to 14 digits, passes on bytes that are not UTF-8, and
---takes { n = 3 } for a list of three nulls.
---@param value any
---@return any
local function prepare(value)
  if type(value) == "table" then
    local copy = {}
    for key, item in pairs(value) do
      copy[key] = prepare(item)
    end
    if type(copy.n) == "number" then copy.n = setmetatable({ dkjson.encode(copy.n) }, VERBATIM) end
    return setmetatable(copy, getmetatable(value) == OBJECT and OBJECT or nil)
  elseif math.type(value) == "float" then
    if value ~= value or math.abs(value) == math.huge then return nil end
    if tonumber(tostring(value)) ~= value then
      local digits = ("%.17g"):format(value)
      return setmetatable({ digits:find "[.e]" and digits or digits .. ".0" }, VERBATIM)
    end
  elseif type(value) == "string" and not utf8.len(value) then
    return (value:gsub("[\128-\255]", "\u{FFFD}"))
  end
  return value
end

---A value on one line. NaN and the infinities, which JSON lacks, count as nil.
---@param value any
---@return string
function json.encode(value)
  return dkjson.encode(prepare(value), { keyorder = KEY_ORDER }) --[[@as string]]
end

---@param text string
---@return any value Nil where the text is not JSON
---@return string? problem
function json.decode(text)
  local ok, value, stop, problem = pcall(dkjson.decode, text, 1, nil, nil, nil)
  if not ok then
    if errors.is_interrupt(value) then error(value, 0) end
    return nil, "it is malformed or nested too deeply"
  end
  if value and text:find("%S", stop) then return nil, "more text follows its end" end
  return value, problem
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
