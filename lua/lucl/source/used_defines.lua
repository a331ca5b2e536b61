-- Which defines a source can see. Points that differ only in the others share one build.
local comments = require "lucl.source.comments"

local used_defines = {}

---@class lucl.Words
---@field names table<string, true>
---@field pastes boolean It can make a name out of pieces
---@field opaque boolean It includes something that we have not seen

---@param text string
---@return lucl.Words
function used_defines.words(text)
  local code, names = comments.blank((text:gsub("\\\n", ""))), {}
  for name in code:gmatch "[%w_]+" do
    names[name] = true
  end
  return { names = names, pastes = code:find "##" ~= nil, opaque = code:find "#%s*include" ~= nil }
end

---@param name string
---@param texts lucl.Words[]
---@return boolean
local function mentioned(name, texts)
  local pastes = false
  for _, words in ipairs(texts) do
    if words.opaque or words.names[name] then return true end
    pastes = pastes or words.pastes
  end
  for length = 1, pastes and #name - 1 or 0 do
    for _, words in ipairs(texts) do
      if words.names[name:sub(1, length)] then return true end
    end
  end
  return false
end

---The defines that the source names, or that the value of one such names. Those given as a list all count.
---@param source lucl.Words
---@param defines table<string, lucl.Value>
---@return table<string, lucl.Value>
function used_defines.select(source, defines)
  local texts, seen = { source }, {}
  repeat
    local known = #texts
    for name, value in pairs(defines) do
      if seen[name] == nil and (type(name) ~= "string" or mentioned(name:match "^[%w_]*", texts)) then
        seen[name] = value
        if type(value) == "string" then texts[#texts + 1] = used_defines.words(value) end
      end
    end
  until #texts == known
  return seen
end

return used_defines
