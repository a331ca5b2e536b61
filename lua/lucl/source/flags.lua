-- Defines and build options. Drivers split options badly, and crash on some quoting, so a define goes into the text
-- as a #define line and a folder is searched by lucl: neither reaches the driver's command line.
local UNDEFINED = require "lucl.source.undefined"
local comments = require "lucl.source.comments"
local core = require "lucl.core"
local errors = require "lucl.errors"
local tables = require "lucl.tables"

local flags = {}

local LONGEST_OPTIONS = 64 << 10
local TAKES_A_PATH = { ["-isystem"] = true, ["-iquote"] = true, ["-idirafter"] = true, ["-imacros"] = true }

---The shortest literal that reads back as this float, and as a float.
---@param value number
---@return string
local function float_literal(value)
  if value ~= value then return "NAN" end
  if math.abs(value) == math.huge then return value > 0 and "INFINITY" or "-INFINITY" end
  local literal
  for digits = 15, 17 do
    literal = ("%." .. digits .. "g"):format(value)
    if tonumber(literal) == value then break end
  end
  return literal:find "[.e]" and literal or literal .. ".0"
end

---How a define's value is spelled for the compiler. Raises where the name or the value could reach past its line.
---@param name any
---@param value any
---@return string
function flags.define_text(name, value)
  if type(name) ~= "string" or not (name:find "^[%a_][%w_]*$" or name:find "^[%a_][%w_]*%([%w_, .]*%)$") then
    errors.raise("a define's name must be a C identifier, got %s", errors.show(name))
  end
  if math.type(value) == "float" then return core.in_c_locale(float_literal, value) end
  if math.type(value) == "integer" then return value == math.mininteger and "LONG_MIN" or tostring(value) end
  if type(value) == "boolean" then return value and "1" or "0" end
  if type(value) ~= "string" then
    errors.raise("define %s must be a number, a string or a boolean, got %s", name, errors.show(value))
  end
  local continues = value:find "\\%s*$" or value:find "%?%?/%s*$"
  if value:find "[\0\r\n]" or continues or not select(2, comments.blank(value)) then
    errors.raise("define %s must stay on one line: no newline, final backslash or open comment", name)
  end
  return value
end

---Splits at spaces outside quotes, as a shell would.
---@param line string
---@return string[]
local function split(line)
  if #line > LONGEST_OPTIONS then errors.raise "the build options are longer than 64 KiB, the limit; use defines" end
  local words, word, quote, escaped = {}, nil, nil, false
  for character in line:gmatch "." do
    if escaped then
      word = (word or "") .. character
      escaped = false
    elseif character == "\\" and quote ~= "'" then
      escaped = true
    elseif character == quote then
      quote = nil
    elseif not quote and character:find "['\"]" then
      word = word or ""
      quote = character
    elseif quote or not character:find "%s" then
      word = (word or "") .. character
    else
      words[#words + 1] = word
      word = nil
    end
  end
  if quote or escaped then errors.raise("the build options end inside a quote: %s", line) end
  words[#words + 1] = word
  return words
end

---A string, or a list of strings, as a new list.
---@param value any
---@param what string
---@return string[]
function flags.list(value, what)
  local given, list = type(value) == "table" and value or { value }, {}
  for key, item in pairs(given) do
    if type(item) ~= "string" or math.type(key) ~= "integer" then
      errors.raise("%s must be a string or a list of strings, got %s", what, errors.show(item))
    end
  end
  for i, key in ipairs(tables.sorted_keys(given)) do -- a list may have holes
    list[i] = given[key]
  end
  return list
end

---Build options as a list of words.
---@param options string|string[]|nil
---@param before string[]? words to put first
---@return string[]
function flags.split(options, before)
  local words = type(options) == "string" and split(options) or flags.list(options, "options")
  return before and table.move(words, 1, #words, #before + 1, before) or words
end

---@class lucl.Define
---@field name string
---@field head string the name, with its parameters if it has any
---@field value string? as the compiler gets it; nil for -U
---@field line string the #define or #undef

---@param head any
---@param value any
---@return lucl.Define
local function new_define(head, value)
  local text = flags.define_text(head, value)
  return { name = head:match "^[%w_]+", head = head, value = text, line = ("#define %s %s\n"):format(head, text) }
end

---@param word string NAME or NAME=VALUE
---@return lucl.Define
local function define_from_word(word)
  local name, value = word:match "^([^=]*)=(.*)$"
  return new_define(name or word, value or 1)
end

---@class lucl.Flags
---@field defines lucl.Define[] those of the table, sorted, then those of the options in their order
---@field preamble string their lines
---@field folders string[] from -I
---@field forced string #include lines, from -include
---@field rest string for the driver
---@field words string[] the options without -I and -include
---@field unknown string? why the driver may read headers that lucl does not know of

---Whether every driver reads this as one word.
---@param word string
---@return boolean
function flags.is_plain(word)
  return word:find "^[%w_=.,:+/-]*$" ~= nil
end

---Raises on a word that a driver would misread.
---@param word string
---@param previous string
local function check_word(word, previous)
  if not flags.is_plain(word) then
    errors.raise("the build option '%s' holds a space, a quote or another character that drivers misread", word)
  end
  -- Oclgrind takes a stray word for a file to compile, and crashes.
  local is_value = previous == "-x" or TAKES_A_PATH[previous]
  if not (word:find "^%-%-?%w" or word == "" or is_value) then
    errors.raise("the build option '%s' does not start with a dash; join a value to its option with =", word)
  end
end

---@param defines table?
---@param options string|string[]|nil
---@return lucl.Flags
function flags.read(defines, options)
  local read, rest = { defines = {}, folders = {}, forced = "", words = {} }, {}
  if defines ~= nil then errors.expect(defines, "table", "defines") end
  local carried -- the options that cl.tuned puts among its defines
  for name, value in pairs(defines or {}) do
    local is_listed = math.type(name) == "integer" and type(value) == "string"
    if is_listed and value:find "^%-" then
      carried = flags.split(value, carried)
    elseif value ~= UNDEFINED then
      table.insert(read.defines, is_listed and define_from_word(value) or new_define(name, value))
    end
  end
  core.in_c_locale(table.sort, read.defines, function(a, b)
    return a.line < b.line
  end)
  local words = flags.split(options, carried)
  local at = 1
  while words[at] do
    local option, value = words[at]:match "^(%-[DIU])%s*(.*)$"
    if not option then
      option, value = words[at]:match "^%-?(%-include)[%s=]*(.*)$"
    end
    if value == "" then
      at = at + 1
      value = words[at] or errors.raise("the build option %s needs a value after it", option)
    end
    if option == "-I" then
      table.insert(read.folders, value)
    elseif option == "-include" then
      if value:find '[%c"]' then errors.raise "the path after -include cannot hold a quote or a control character" end
      read.forced = ('%s#include "%s"\n'):format(read.forced, value)
    elseif option then
      local define = option == "-D" and define_from_word(value) or new_define(value, 1)
      if option == "-U" then
        define.value, define.line = nil, ("#undef %s\n"):format(value)
      end
      table.insert(read.defines, define)
      table.insert(read.words, option .. value)
    else
      check_word(words[at], rest[#rest] or "")
      if words[at]:find "^%-i" then
        read.unknown = "the build option " .. words[at] .. " tells the driver of headers"
      end
      rest[#rest + 1] = words[at]
      table.insert(read.words, words[at])
    end
    at = at + 1
  end
  local lines = {}
  for i, define in ipairs(read.defines) do
    lines[i] = define.line
  end
  read.preamble = table.concat(lines)
  read.rest = table.concat(rest, " ")
  return read
end

return flags
