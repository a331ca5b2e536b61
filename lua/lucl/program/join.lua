-- Makes one source of a program's linked parts. Each part keeps its macros to itself, and its private names are
-- changed where they clash. The compiler preprocesses each part and the result, which must hold the same code.
local directives = require "lucl.source.directives"
local flags = require "lucl.source.flags"
local index = require "lucl.source.index"
local outline = require "lucl.source.outline"
local preprocess = require "lucl.program.preprocess"
local tables = require "lucl.tables"

-- Pragmas that last to the end of a file, and what ends each.
local RESETS = {
  { "FP_CONTRACT", "#pragma OPENCL FP_CONTRACT DEFAULT" },
  { "clang%s+fp%s", "#pragma OPENCL FP_CONTRACT DEFAULT" },
  { "pragma%W+pack", "#pragma pack()" },
}

---@class (private) lucl.join.Part
---@field source lucl.layer.Source
---@field flags lucl.Flags
---@field declarations lucl.TopLevel[]
---@field names table<string, boolean> each that it declares, and whether other parts cannot see it
---@field renamed table<string, string>
---@field repeated table<string, true> the types that an earlier part has defined in the same words
---@field macros table<string, true>
---@field bare string its text with spaces for comments and directives, and zeros for literals
---@field places table<string, lucl.TopLevel[]> in that, by a type's name
---@field code string what it adds to the joined source, preprocessed and without spaces

---@param why string
local function refuse(why)
  error("it is linked from parts that lucl cannot join: " .. why, 0)
end

---@param queue lucl.Queue
---@param source lucl.layer.Source
---@return string
local function code_of(queue, source)
  local code, why = preprocess.whole(queue, source)
  return code or refuse(why --[[@as string]]) or ""
end

---Finds where a part's own text defines its types, and which macros it defines or undefines.
---@param part lucl.join.Part
local function read_text(part)
  local found, blanked = directives.read(part.source.text)
  local pieces, copied = {}, 0
  for _, directive in ipairs(found) do
    local first, last = directive.first, directive.last
    if directive.name == "define" or directive.name == "undef" then
      part.macros[directive.rest:match "^[%w_]*"] = true
    end
    table.insert(pieces, blanked:sub(copied + 1, first - 1) .. (" "):rep(last - first + 1))
    copied = last
  end
  part.bare = (table.concat(pieces) .. blanked:sub(copied + 1)):gsub("\\.", "00"):gsub("'[^'\n]'", "000")
  part.bare = part.bare:gsub('"[^"\n]*"', function(literal)
    return ("0"):rep(#literal)
  end)
  for _, declaration in ipairs(outline.read(part.bare) or {}) do
    local name = declaration.kind == "type" and declaration.names[1]
    if name then part.places[name] = { declaration, table.unpack(part.places[name] or {}) } end
  end
end

---@param queue lucl.Queue
---@param source lucl.layer.Source
---@return lucl.join.Part
local function read_part(queue, source)
  local part = { source = source, flags = flags.read(nil, source.options), names = {}, renamed = {}, repeated = {} }
  part.macros, part.places = {}, {}
  read_text(part)
  part.declarations = outline.read(code_of(queue, source)) or refuse "the brackets of one do not balance"
  for _, found in ipairs(part.declarations) do
    local words = tables.set(index.words(found.flat)) ---@type table<string, true?>
    local is_inline = (words.inline or words.__inline or words.__inline__) and found.kind == "function"
    local is_private = found.kind == "type" or words.static or is_inline and not words.extern
    for _, name in ipairs(found.names) do
      part.names[name] = part.names[name] or is_private or false
    end
  end
  return part
end

---@param part lucl.join.Part
---@param text string
---@return string
local function with_new_names(part, text)
  return (text:gsub("[%w_]+", part.renamed):gsub("%s+", ""))
end

---Decides which of a part's types repeat earlier ones, and which of its private names must change.
---@param parts lucl.join.Part[]
---@param number integer
---@param types table<string, true> the definitions so far, without spaces
local function separate(parts, number, types)
  local part, pieces, own_types = parts[number], {}, {}
  for _, found in ipairs(part.declarations) do
    local is_repeat = found.kind == "type" and part.places[found.names[1]] and types[with_new_names(part, found.text)]
    for _, name in ipairs(found.names) do
      part.repeated[name] = is_repeat or part.repeated[name]
      for i, other in ipairs(part.names[name] and not part.repeated[name] and parts or {}) do
        local clashes = i < number and other.names[name] ~= nil or i > number and other.names[name] == false
        if clashes then part.renamed[name] = ("%s_part%d"):format(name, number) end
      end
    end
    if not is_repeat then table.insert(pieces, found.text) end
    if found.kind == "type" then table.insert(own_types, found.text) end
  end
  for _, text in ipairs(own_types) do
    types[with_new_names(part, text)] = true
  end
  part.code = with_new_names(part, table.concat(pieces, " "))
end

---A part's text without the types that it repeats. Directives and the numbers of lines stay.
---@param part lucl.join.Part
---@return string
local function without_repeats(part)
  local text = part.source.text
  for name in pairs(part.repeated) do
    for _, place in ipairs(part.places[name] or {}) do
      local rest = text:sub(place.first, place.last):gsub("()[^\n]", function(at)
        return part.bare:byte(place.first + at - 1) > 32 and " "
      end)
      text = text:sub(1, place.first - 1) .. rest .. text:sub(place.last + 1)
    end
  end
  return text
end

---@param part lucl.join.Part
---@param has_own_defines boolean
---@return string
local function enclose(part, has_own_defines)
  local text, macros = without_repeats(part), part.macros
  local before, after = {}, {}
  for _, define in ipairs(has_own_defines and part.flags.defines or {}) do
    macros[define.name] = true
  end
  for _, name in ipairs(tables.sorted_keys(tables.copy(macros, part.renamed))) do
    table.insert(before, ('#pragma push_macro("%s")\n'):format(name))
    if part.renamed[name] then table.insert(before, ("#define %s %s\n"):format(name, part.renamed[name])) end
    table.insert(after, ('#pragma pop_macro("%s")\n'):format(name))
  end
  for _, reset in ipairs(RESETS) do
    if text:find(reset[1]) then table.insert(after, reset[2] .. "\n") end
  end
  return ("%s%s%s\n%s"):format(
    table.concat(before),
    has_own_defines and part.flags.preamble or "",
    text,
    table.concat(after)
  )
end

---@param part lucl.join.Part
---@return string options those that change what the compiler makes
local function code_options(part)
  local words = {}
  for word in part.flags.rest:gmatch "%S+" do
    words[word] = not (word:find "^%-[wW]" or word == "-cl-kernel-arg-info") or nil
  end
  return table.concat(tables.sorted_keys(words), " ")
end

---Raises where one source would not be the same program.
---@param queue lucl.Queue
---@param sources lucl.layer.Source[]
---@return lucl.layer.Source
return function(queue, sources)
  if not sources[2] then return sources[1] end
  local parts, types, texts, codes, joined, has_own_defines = {}, {}, {}, {}, { headers = {} }, false
  for i, source in ipairs(sources) do
    parts[i] = read_part(queue, source)
    if code_options(parts[i]) ~= code_options(parts[1]) then refuse "they were compiled with different options" end
    has_own_defines = has_own_defines or parts[i].flags.preamble ~= parts[1].flags.preamble
    joined.headers = tables.copy(joined.headers, source.headers)
  end
  for i, part in ipairs(parts) do
    separate(parts, i, types)
    texts[i], codes[i] = enclose(part, has_own_defines), part.code
  end
  joined.text = table.concat(texts)
  joined.options = has_own_defines and flags.split(code_options(parts[1])) or sources[1].options
  local made = {}
  for i, found in ipairs(outline.read(code_of(queue, joined)) or {}) do
    made[i] = found.text:gsub("%s+", "")
  end
  if table.concat(made) ~= table.concat(codes) then refuse "as one source, their code would change" end
  return joined
end
