-- Tells whether a parameter changes a build. A build's key cannot, since it holds every define that the source names.
-- Here a value counts only if something can expand it. In doubt, two builds differ.
local flags = require "lucl.source.flags"
local index = require "lucl.source.index"
local serialize = require "lucl.serialize"
local tables = require "lucl.tables"

local effects = {}

---The words that a text's code and conditions can come to expand. Testing whether a macro is defined expands nothing.
---@param text string
---@return table<string, true>
local function expanded_words(text)
  local found, words = index.read((text:gsub("\\\n", ""))), {}
  if text:find("_Pragma", 1, true) then index.words(text, words) end -- it expands what is inside its string
  for i, stretch in ipairs(found.stretches) do
    index.words(stretch.text, words)
    local directive = found.directives[i]
    if directive and directive.name ~= "define" and not directive.name:find "def$" then
      index.words(directive.rest:gsub("%f[%w_]defined[ \t(]+[%w_]+", " "), words)
    end
  end
  local _, has = index.reach(words, function(word)
    return found.macros[word] and index.words(found.macros[word].text)
  end, tables.sorted_keys(found.macros))
  return has
end

---The defines that a build tests with #ifdef or `defined`, and neither expands nor gives a default.
---@param build lucl.sweep.Build
---@return table<string, true>
function effects.only_tested(build)
  local names = {}
  for _, part in ipairs(build.parts or { build }) do
    local found = index.read(part.text)
    local expanded = expanded_words(flags.read(part.defines, part.options).preamble .. part.text)
    for name in pairs(part.unknown and {} or found.tested) do
      if not (expanded[name] or found.macros[name]) then names[name] = true end
    end
  end
  return names
end

---A function that gives equal strings for builds that can only compile to the same code.
---@return fun(build: lucl.sweep.Build?): string
function effects.new()
  local known = {} -- by text, then by the defines without their numbers
  ---@param part lucl.Build
  local function effect_of(part)
    if part.unknown then return part.key end
    local read = flags.read(part.defines, part.options)
    local defines, expanded = read.preamble:gsub(" %d+\n", "\n"), known[part.text] or {}
    known[part.text] = expanded
    expanded[defines] = expanded[defines] or expanded_words(defines .. part.text)
    local macros = {}
    for _, define in ipairs(read.defines) do
      macros[define.name] = expanded[defines][define.name] and define.line or define.value ~= nil
    end
    return { part.digest, read.rest, macros }
  end
  return function(build)
    local parts = {}
    for i, part in ipairs(build and build.parts or { build }) do
      parts[i] = effect_of(part)
    end
    return serialize.encode(parts)
  end
end

return effects
