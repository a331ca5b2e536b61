-- Tab completion. It looks fields up, and never calls a function that the line names.
local call_words = require "lucl.repl.call_words"
local members = require "lucl.repl.members"
local tables = require "lucl.tables"

---The code with nothing left of its closed strings, comments and brackets but a mark.
---@param code string
---@return string open
---@return boolean ends_in_string which is then cut off
local function open_part(code)
  code = code:gsub("%[(=*)%[.-%]%1%]", "0"):gsub("\\.", ""):gsub("([\"'])[^\n]-%1", "0"):gsub("%-%-[^\n]*\n", "\n")
  local quote = code:find "[\"']"
  return code:sub(1, quote and quote - 1):gsub("%b()", "0"):gsub("%b{}", "0"), quote ~= nil
end

---@param open string from `open_part`
---@return string? name of the call whose arguments, or whose table of options, the code ends in
---@return string? fields of that table so far
local function enclosing_call(open)
  local before, fields = open:match "^(.*){([^({]*)$"
  before = before or open
  return before:match "[.:]([%w_]+)%s*$" or before:match "[.:]([%w_]+)%s*%([^({]*$", fields
end

---The value of a path such as `results.rows[1].params`, which ends the text.
---@param code string
---@return any
local function look_up(code)
  local path = code:match "[%w_.%[%]]*$"
  path = path:match ".*%.%.(.*)" or path
  -- Only brackets around a number belong to the path: in `list[q.dev` it starts after the bracket.
  path = path:gsub("%[(%d+)%]", ".%1"):match "[%w_.]*$"
  if not path:find "^[%a_]" then return nil end
  local value = _G ---@type any
  for key in path:gmatch "[%w_]+" do
    value = value[tonumber(key) or key]
    if value == nil then return nil end
  end
  return value
end

---@param names string[]
---@param head string what each candidate starts with
---@param start string what was typed of a name
---@return string[]
local function matching(names, head, start)
  local candidates = {}
  for _, name in ipairs(names) do
    if name:sub(1, #start) == start then candidates[#candidates + 1] = head .. name end
  end
  return candidates
end

---@param before string the chunk before the word
---@param word string
---@return string[]? candidates to replace the word; nil where it is a file's name
return function(before, word)
  if before:find "%f[%w]help%s*%(?%s*[\"']$" then return matching(require("lucl.repl.help").topics(), "", word) end
  local open, is_in_string = open_part(before)
  local call, fields = enclosing_call(open)
  if is_in_string then
    local values = call and call_words.values(call, fields and (fields:match "([%w_]+)%s*=%s*$" or ""))
    return values and matching(values, "", word)
  end
  if call and fields and (fields:find "^%s*$" or fields:find "[,;]%s*$") then
    local keys = {}
    for _, key in ipairs(tables.sorted_keys(call_words.of(call).options)) do
      if not fields:find("%f[%w_]" .. key .. "%s*=") then table.insert(keys, key .. " = ") end
    end
    keys = matching(keys, "", word)
    if keys[1] then return keys end
  end
  if word == "" and not before:match("[^\n]*$"):find "%S" then return { "\t" } end

  local head, start = word:match "^(.-)([%w_]*)$"
  local separator = head:match "[.:]$"
  local owner = _G ---@type any
  if separator and not head:find "%.%.$" then owner = look_up(before .. head:sub(1, -2)) end
  local kinds = members(owner)
  -- A dot before a method of an object is nearly always a mistake.
  local wanted = separator == ":" and "method" or type(owner) == "userdata" and "field"
  local names = {}
  for _, name in ipairs(tables.sorted_keys(kinds)) do
    if not wanted or kinds[name] == wanted then names[#names + 1] = name end
  end
  return matching(names, head, start)
end
