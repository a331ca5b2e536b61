-- Tab completion. It looks fields up, and never calls a function that the line names.
local members = require "lucl.repl.members"
local tables = require "lucl.tables"

---@param before string the line before the word
---@return boolean
local function is_in_string(before)
  local open
  for character in before:gsub("\\.", ""):gmatch "[\"']" do
    if open == character then
      open = nil
    else
      open = open or character
    end
  end
  return open ~= nil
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

---@param before string the line before the word
---@param word string
---@return string[]? candidates to replace the word; nil where it is a file's name
return function(before, word)
  if before:find "%f[%w]help%s*%(?%s*[\"']$" then return matching(require("lucl.repl.help").topics(), "", word) end
  if is_in_string(before) then return nil end
  if word == "" and not before:find "%S" then return { "\t" } end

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
