-- What a build amounts to, for telling whether a parameter changes it. A build's key has every define that the source
-- might see. This leaves out the values that nothing can expand, and so errs only towards "differs".
local comments = require "lucl.source.comments"
local flags = require "lucl.source.flags"
local serialize = require "lucl.serialize"
local tables = require "lucl.tables"

---@class (private) lucl.sweep.Mentions
---@field code table<string, true> The words outside #define lines
---@field macros table<string, table<string, true>> Those in each macro's definitions

---@param words table<string, true> Gets the code's, and "##" where it pastes tokens
---@param code string
local function add_words(words, code)
  words["##"] = words["##"] or code:find "##" and true
  for word in code:gmatch "[%w_]+" do
    words[word] = true
  end
end

---The words of a text, but for those in strings and those that a directive only defines or tests for being defined.
---@param text string
---@return lucl.sweep.Mentions
local function mentions_in(text)
  local mentions = { code = {}, macros = {} }
  local code = "\n" .. comments.blank((text:gsub("\\\n", "")))
  if not code:find("_Pragma", 1, true) then code = comments.without_literals(code) end
  code = code:gsub("%f[%w_]defined[ \t(]+[%w_]+", " "):gsub("\n[ \t]*#[ \t]*%l+def[ \t]+[%w_]+", "\n")
  code = code:gsub("\n[ \t]*#[ \t]*define[ \t]+([%w_]+)([^\n]*)", function(name, body)
    mentions.macros[name] = mentions.macros[name] or {}
    add_words(mentions.macros[name], body)
    return "\n"
  end)
  add_words(mentions.code, code)
  return mentions
end

---Whether a name is one of the words, or can be pasted together from them.
---@param name string
---@param words table<string, true>
---@return boolean
local function can_form(name, words)
  if words[name] or not words["##"] then return words[name] or false end
  local formed = { [0] = true }
  for first = 1, #name do
    for last = first, formed[first - 1] and #name or 0 do
      local piece = name:sub(first, last)
      formed[last] = formed[last] or words[piece] or piece:find "^%d+$" -- as __LINE__ may give
    end
  end
  return formed[#name] ~= nil
end

---The macros that the code can come to expand, through any number of others.
---@param source lucl.sweep.Mentions
---@param defines lucl.sweep.Mentions
---@param skipped table<string, true>
---@return table<string, true>
local function reachable(source, defines, skipped)
  local words, reached = tables.copy(source.code), {}
  repeat
    local is_growing = false
    for name in pairs(tables.copy(source.macros, defines.macros)) do
      for word in pairs(skipped) do
        words[word] = nil
      end
      if not reached[name] and can_form(name, words) then
        for word in pairs(tables.copy(source.macros[name] or {}, defines.macros[name])) do
          words[word] = true
        end
        reached[name] = true
        is_growing = true
      end
    end
  until not is_growing
  return reached
end

---A function that gives equal strings for builds that can only compile to the same code.
---@param skipped table<string, true> Words that the sources have only in branches which the compiler skips
---@return fun(build: lucl.sweep.Build?): string
return function(skipped)
  local known = {}
  ---@param part lucl.Build
  local function effect_of(part)
    if part.unknown then return part.key end
    local read = flags.read(part.defines, part.options)
    local source = known[part.text] or { mentions = mentions_in(part.text), reached = {} }
    known[part.text] = source
    local defines = read.preamble:gsub(" %d+\n", "\n")
    source.reached[defines] = source.reached[defines] or reachable(source.mentions, mentions_in(defines), skipped)
    local macros = {}
    for line, name in read.preamble:gmatch "(#%a+ ([%w_]+)[^\n]*)" do
      macros[name] = source.reached[defines][name] and line or line:match "%a+"
    end
    return { part.digest, read.rest, macros }
  end
  return function(build)
    local effects = {}
    for i, part in ipairs(build and build.parts or { build }) do
      effects[i] = effect_of(part)
    end
    return serialize.encode(effects)
  end
end
