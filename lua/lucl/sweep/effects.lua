-- What a build amounts to, for telling whether a parameter changes it. A build's key has every define that the source
-- might see. This leaves out the values that nothing can expand, and so errs only towards "differs".
local comments = require "lucl.program.comments"
local flags = require "lucl.program.flags"
local serialize = require "lucl.serialize"

---The words of a text, but for those in strings and those that a directive only defines or tests for being defined.
---@param text string
---@return table<string, true> words With "##" among them where the text pastes tokens
local function expandable_words(text)
  local code = "\n" .. comments.blank((text:gsub("\\\n", "")))
  code = code:gsub("\\.", ""):gsub([['"']], ""):gsub('"[^"\n]*"', " "):gsub("%f[%w_]defined[ \t(]+[%w_]+", " ")
  for _, directive in ipairs { "define", "undef", "ifn?def" } do
    code = code:gsub("\n[ \t]*#[ \t]*" .. directive .. "[ \t]+[%w_]+", "\n")
  end
  local words = { ["##"] = code:find "##" and true }
  for word in code:gmatch "[%w_]+" do
    words[word] = true
  end
  return words
end

---Whether a name is one of the words, or can be pasted together from them.
---@param name string
---@param has fun(word: string): boolean?
---@return boolean
local function can_form(name, has)
  if has(name) or not has "##" then return has(name) or false end
  local formed = { [0] = true }
  for last = 1, #name do
    for first = 1, last do
      formed[last] = formed[last] or formed[first - 1] and has(name:sub(first, last))
    end
  end
  return formed[#name] or false
end

---A function that gives equal strings for builds that can only compile to the same code.
---@param skipped table<string, true> Words that the sources have only in branches which the compiler skips
---@return fun(build: lucl.sweep.Build?): string
return function(skipped)
  local words_of = {}
  ---@param part lucl.Build
  local function effect_of(part)
    if part.unknown then return part.key end
    local read = flags.read(part.defines, part.options)
    words_of[part.text] = words_of[part.text] or expandable_words(part.text)
    local in_values = expandable_words(read.preamble)
    local function has(word)
      if skipped[word] then return false end
      return words_of[part.text][word] or in_values[word] or word:find "^%d+$" ~= nil -- as a macro's value may be
    end
    local macros = {}
    for line, name in read.preamble:gmatch "(#%a+ ([%w_]+)[^\n]*)" do
      macros[name] = can_form(name, has) and line or line:match "%a+"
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
