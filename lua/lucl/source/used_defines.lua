-- Which defines a source can see. Points that differ only in the others share one build. A journal's keys hold this
-- choice, so a change to it makes stored rows stale.
local comments = require "lucl.source.comments"
local index = require "lucl.source.index"
local tables = require "lucl.tables"

local used_defines = {}

---@class lucl.Words
---@field names table<string, true>
---@field opaque boolean it includes a header that lucl has not read

---@param text string
---@return lucl.Words
function used_defines.words(text)
  local code = comments.blank((text:gsub("\\\n", "")))
  return { names = tables.set(index.words(code)), opaque = code:find "#%s*include" ~= nil }
end

---The defines that the source names, or that the value of one such names. Those given as a list all count.
---@param source lucl.Words
---@param defines table<string, lucl.Value>
---@return table<string, lucl.Value>
function used_defines.select(source, defines)
  local start, names, value_words = { source.names["##"] and "##" }, {}, {}
  for key, value in pairs(defines) do
    local name = tostring(key):match "^[%w_]*"
    table.insert(names, name)
    value_words[name] = index.words(type(value) == "string" and value or "", value_words[name])
    if source.opaque or type(key) ~= "string" then table.insert(start, name) end
    for length = 1, #name do -- of the source's many words, only these can matter
      if source.names[name:sub(1, length)] then table.insert(start, name:sub(1, length)) end
    end
  end
  local _, has = index.reach(start, function(word)
    return value_words[word]
  end, names, true)
  local used = {}
  for key, value in pairs(defines) do
    if has[tostring(key):match "^[%w_]*"] then used[key] = value end
  end
  return used
end

return used_defines
