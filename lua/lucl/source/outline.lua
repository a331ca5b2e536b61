-- The top-level declarations of some code, and the names that each declares. It is meant for code that the compiler
-- has preprocessed, where no macro or branch can hide either.
local core = require "lucl.core"
local tables = require "lucl.tables"

local outline = {}

local NOT_NAMES = tables.set { "struct", "union", "enum", "void", "signed", "unsigned", "bool", "size_t", "__typeof__" }

---@class lucl.TopLevel
---@field first integer
---@field last integer
---@field text string
---@field flat string the same without attributes, initializers and whatever stands in brackets
---@field names string[] none where its form is not understood
---@field kind "function"|"prototype"|"type"|"variable"

---@param text string
---@return string
local function without_attributes(text)
  return (text:gsub("%f[%w_]__attribute_*%s*%b()", " "):gsub("%f[%w_]_*asm_*%s*%b()", " "))
end

---@param text string
---@return string
local function flatten(text)
  return (without_attributes(text):gsub("%b{}", "{}"):gsub("%b()", "()"):gsub("%b[]", "[]"))
end

---@param flat string
---@return "function"|"prototype"|"type"|"variable"
local function kind_of(flat)
  if flat:find "%f[%w_]typedef%f[^%w_]" or flat:find "}%s*;$" or flat:find "^struct%s+[%w_]+%s*;$" then
    return "type"
  end
  return flat:find "}$" and "function" or flat:find "^[^,]*%)%s*;$" and "prototype" or "variable"
end

---@param found lucl.TopLevel
---@param types table<string, true> the names of those declared so far
local function add_names(found, types)
  local text = without_attributes(found.text)
  local function add(name)
    if not (NOT_NAMES[name] or core.builtin_sizes[name]) then table.insert(found.names, name) end
  end
  for name in found.flat:gmatch "([%a_][%w_]*)%s*[;,([{]" do
    add(name)
  end
  -- As in `int (*rows)[4]`. In `int f(real)` the word is a type.
  for list in text:gsub("%b{}", "{}"):gsub("%b[]", "[]"):gsub("=[^,;]*", ""):gmatch "%b()" do
    local name = list:match "^[(%s]*%*[%w_%s*(]-([%a_][%w_]*)%s*[()[]" or list:match "^[(%s]*([%a_][%w_]*)%s*[()[]"
    if name and not types[name] then add(name) end
  end
  if found.kind == "function" then return end
  for keyword, tag, block in text:gmatch "%f[%w_](%l+)%s*([%w_]*)%s*(){" do
    if NOT_NAMES[keyword] and tag ~= "" then add(tag) end
    local enumerators = keyword == "enum" and text:match("%b{}", block):gsub("%b()", "") or ""
    for name in enumerators:gmatch "[{,]%s*([%a_][%w_]*)" do
      add(name)
    end
  end
end

---@param code string with no comments, literals or directives
---@return lucl.TopLevel[]? declarations none where the brackets do not balance
function outline.read(code)
  local list, types, first, at = {}, {}, 1, 1
  while code:find("[;({}]", at) do
    local stop = assert(code:find("[;({}]", at))
    local mark = code:sub(stop, stop)
    local after = mark == ";" and stop + 1 or code:match(mark == "(" and "^%b()()" or "^%b{}()", stop)
    if not after then return nil end
    local head = mark == "{" and flatten(code:sub(first, stop - 1)) or ""
    if mark == ";" or mark == "{" and not head:find "=" and (head:find "[])]%s*$" or not head:find "%S") then
      first = assert(code:find("%S", first))
      local found = { first = first, last = after - 1, text = code:sub(first, after - 1), names = {} }
      found.flat = flatten(found.text):gsub("=[^,;]*", ""):gsub("^%s+", "")
      found.kind = kind_of(found.flat)
      add_names(found, types)
      for _, name in ipairs(found.kind == "type" and found.names or {}) do
        types[name] = true
      end
      if found.text ~= ";" then table.insert(list, found) end
      first = after
    end
    at = after
  end
  return not code:find("%S", first) and list or nil
end

return outline
