-- Finds the names that a source may declare: typedefs, tags and fields. They are only what to ask the compiler about.
-- Which of them survive the preprocessor, and every type, size and offset, is the compiler's to say (see probe.lua).
local index = require "lucl.source.index"
local statements = require "lucl.source.statements"
local tables = require "lucl.tables"

local declarations = {}

local DEEPEST = 32
local TAG_KEYWORDS = tables.set { "struct", "union", "enum" }
local ATTRIBUTES = tables.set { "__attribute__", "__attribute", "_Alignas", "alignas", "__align__", "__declspec" }
local TYPE_OPERATORS = tables.set { "__typeof__", "__typeof", "typeof", "_Atomic" }
local DRIVERS_TYPEDEFS = { "size_t", "ptrdiff_t", "intptr_t", "uintptr_t" }

---A typedef, a tag or a member of a struct.
---@class lucl.Declaration
---@field name string? such as "real" or "struct Body"; a struct inside another may have none
---@field label string? what to call its struct, where that is not the name
---@field branch lucl.Branch
---@field words string[] of its type
---@field dimensions integer
---@field pointer boolean?
---@field flexible boolean? it is an array with no length
---@field body lucl.Body? the struct or union that it defines
---@field unreadable boolean? it is a member but no plain field, or a macro in it may declare more fields

---@class lucl.Body
---@field keyword string
---@field token lucl.SourceToken
---@field depth integer
---@field has_attributes boolean? the struct itself has one, and not only a name that is declared with it
---@field members lucl.Declaration[]?

---@class (private) lucl.TypeToken: lucl.SourceToken
---@field body lucl.Body?
---@field tag lucl.Declaration?

---@class lucl.Declarations: lucl.Index
---@field declared table<string, lucl.Declaration[]> in any branch, by a typedef's name or a tag with its keyword
---@field answered lucl.Answers[] from the builds that were made later, to ask about them
---@field package statements lucl.Statement[]
local Declarations = {}
Declarations.__index = Declarations

---@param token lucl.SourceToken?
---@return boolean
local function is_word(token)
  return token ~= nil and token.text:find "^[%a_]" ~= nil
end

---@param tokens lucl.SourceToken[]
---@param open integer the position of an opening bracket
---@param close string
---@return integer position of the closing one, or past the end
local function closing(tokens, open, close)
  local depth = 0
  for i = open, #tokens do
    if tokens[i].text == tokens[open].text then depth = depth + 1 end
    if tokens[i].text == close then depth = depth - 1 end
    if depth == 0 then return i end
  end
  return #tokens + 1
end

---These words, and those that they lead to through macros and typedefs.
---@param words string[]
---@param pastable string[]? as for index.reach
---@return string[] words
function Declarations:reach(words, pastable)
  return (
    index.reach(words, function(word)
      local used = index.words(self.macros[word] and self.macros[word].text or "")
      for keyword in ("struct union enum"):gmatch "%a+" do
        if self.declared[keyword .. " " .. word] then table.insert(used, keyword .. " " .. word) end
      end
      for _, declaration in ipairs(self.declared[word] or {}) do
        table.move(declaration.words, 1, #declaration.words, #used + 1, used)
      end
      return used
    end, pastable)
  )
end

---The bodies of all the macros that these words may expand, joined.
---@private
---@param words string[]
---@return string
function Declarations:expansions(words)
  local bodies = {}
  index.reach(words, function(word)
    table.insert(bodies, self.macros[word] and self.macros[word].text or "")
    return index.words(bodies[#bodies])
  end)
  return table.concat(bodies)
end

---Whether a word can only stand for attributes, or for nothing.
---@private
---@param word string
---@param depth integer
---@return boolean
function Declarations:is_attribute(word, depth)
  if ATTRIBUTES[word] then return true end
  if not self.macros[word] or depth > 4 then return false end
  for body in self.macros[word].text:gmatch "[^\n]+" do
    local name, rest = body:match "^%s*([%w_]+)%s*(.*)"
    local is_lone_call = name and not rest:gsub("^%b()", ""):find "%S"
    if body:find "%S" and not (is_lone_call and self:is_attribute(name, depth + 1)) then return false end
  end
  return true
end

---@private
---@param tokens lucl.SourceToken[]
---@return lucl.SourceToken[] kept
---@return table<integer, true> attributed the positions among them that an attribute followed
function Declarations:without_attributes(tokens)
  local kept, attributed, i = {}, {}, 1
  while tokens[i] do
    local word = tokens[i].text
    local is_called = tokens[i + 1] and tokens[i + 1].text == "("
    if not self:is_attribute(word, 0) then
      kept[#kept + 1] = tokens[i]
    else
      attributed[#kept] = true
      if is_called and (ATTRIBUTES[word] or self.macros[word].takes_arguments) then i = closing(tokens, i + 1, ")") end
    end
    i = i + 1
  end
  return kept, attributed
end

---@package
---@param declaration lucl.Declaration
function Declarations:declare(declaration)
  local name = declaration.name --[[@as string]]
  self.declared[name] = self.declared[name] or {}
  table.insert(self.declared[name], declaration)
end

---Makes one token of each `struct Tag { ... }`, `struct Tag` and `struct { ... }`, and declares the tags.
---@private
---@param statement lucl.SourceToken[]
---@param depth integer structs around it
---@return lucl.TypeToken[]
function Declarations:read_types(statement, depth)
  local tokens, attributed = self:without_attributes(statement)
  local kept, i = {}, 1
  while tokens[i] do
    local token = tokens[i] --[[@as lucl.TypeToken]]
    if TAG_KEYWORDS[token.text] then
      local keyword, is_tagged = token.text, is_word(tokens[i + 1])
      local has_attributes = attributed[i]
      token = { text = keyword, branch = token.branch, at = token.at }
      if is_tagged then
        i = i + 1
        token.text = keyword .. " " .. tokens[i].text
      end
      local block = tokens[i + 1]
      if block and block.block and block.closed_in == block.branch and depth < DEEPEST then
        i = i + 1
        local body = keyword ~= "enum" and { keyword = keyword, token = block, depth = depth } or nil
        if body then body.has_attributes = has_attributes or attributed[i] end
        if not is_tagged then
          token.body = body
        elseif tokens[i - 1].branch == block.branch then
          local label = tokens[i - 1].text
          token.tag =
            { name = token.text, label = label, branch = block.branch, words = {}, dimensions = 0, body = body }
          self:declare(token.tag)
        end
        -- A tag inside a struct belongs to the whole source.
        for _, stretch in ipairs(block.block) do
          if body and stretch.text:find("{", 1, true) then self:members(body) end
        end
      end
    end
    kept[#kept + 1] = token
    i = i + 1
  end
  return kept
end

---Reads `type *a, b[2][3];`. Only the words of the type may lie in another branch than the semicolon.
---@private
---@param tokens lucl.TypeToken[]
---@param first integer
---@return lucl.Declaration[]? declarations nil for any other form
---@return lucl.TypeToken? definer the struct that is defined in it
function Declarations:read_declarators(tokens, first)
  local branch = tokens[#tokens].branch
  local found, words, definer = {}, {}, nil
  local current, name = { branch = branch, words = words, dimensions = 0 }, nil
  local i = first
  while tokens[i] do
    local token, text = tokens[i], tokens[i].text
    if (not is_word(token) or token.body) and token.branch ~= branch then return nil end
    if text == "[" and name then
      current.dimensions = current.dimensions + 1
      current.flexible = current.flexible or tokens[i + 1] and tokens[i + 1].text == "]"
      local close = closing(tokens, i, "]")
      if not tokens[close] or tokens[close].branch ~= branch then return nil end
      i = close
    elseif (is_word(token) or text == "*") and current.dimensions == 0 then
      if name then words[#words + 1] = name.text end
      name = text ~= "*" and token or nil
      current.pointer = current.pointer or text == "*"
      if token.body or token.tag then definer = token end
    elseif text == "(" and name and (self.macros[name.text] or TYPE_OPERATORS[name.text]) then
      words[#words + 1] = name.text
      name = nil
      local close = closing(tokens, i, ")")
      for inner = i + 1, close - 1 do
        if is_word(tokens[inner]) then words[#words + 1] = tokens[inner].text end
      end
      i = close
    elseif (text == "," or text == ";") and name and #words > 0 and name.branch == branch then
      if name.text:find " " or TAG_KEYWORDS[name.text] then return nil end
      current.name = name.text
      current.body = definer and not current.pointer and definer.body or nil
      found[#found + 1] = current
      if text == ";" then return found, definer end
      current, name = { branch = branch, words = words, dimensions = 0 }, nil
    else
      return nil
    end
    i = i + 1
  end
end

---Whether a macro may make more of a member than a type and a name.
---@private
---@param member lucl.Declaration
---@param at integer
---@return boolean
function Declarations:may_hide_more(member, at)
  if self:expansions(member.words):find "[;,:*[{]" then return true end
  local macro = self.macros[member.name]
  return macro ~= nil and macro.at < at and self:expansions({ member.name }):find "[^%w_%s]" ~= nil
end

---@param body lucl.Body
---@return lucl.Declaration[]
function Declarations:members(body)
  if body.members then return body.members end
  body.members = {}
  for _, member in ipairs(statements.split(body.token.block, false)) do
    local statement = statements.tokens(member)
    local first, last = statement[1], statement[#statement]
    local branch = first.branch == last.branch and last.branch or body.token.branch
    local tokens = self:read_types(statement, body.depth + 1)
    local fields = #tokens > 0 and self:read_declarators(tokens, 1) or {}
    local declares_nothing = #statement == 1 and last.text == ";"
      or #tokens == 2 and (tokens[1].tag or tokens[1].text == "enum")
      or first.text == "_Static_assert"
    if #tokens == 2 and tokens[1].body and first.branch == last.branch then
      fields = { { branch = branch, words = {}, dimensions = 0, body = tokens[1].body } }
    elseif #fields == 0 and not declares_nothing then
      fields = { { branch = branch, words = {}, dimensions = 0, unreadable = true } }
    end
    for _, field in ipairs(fields) do
      field.unreadable = field.unreadable or self:may_hide_more(field, last.at)
      table.insert(body.members, field)
    end
  end
  return body.members
end

---@package
---@param statement lucl.Statement
function Declarations:read_statement(statement)
  local text = statement.text
  local may_define_tag = text:sub(-1) == "{" and text:reverse():find "^{%s*[%w_]"
  if not (may_define_tag or text:find("typedef", 1, true)) then return end
  local tokens = self:read_types(statements.tokens(statement), 0)
  local typedef_at
  for i, token in ipairs(tokens) do
    if token.text == "typedef" then typedef_at = i end
  end
  if not typedef_at or tokens[typedef_at].branch ~= tokens[#tokens].branch then return end
  local typedefs, definer = self:read_declarators(tokens, typedef_at + 1)
  local tag = definer and definer.tag
  for _, typedef in ipairs(typedefs or {}) do
    self:declare(typedef)
    if tag and typedef.dimensions == 0 and not typedef.pointer then
      tag.label = typedef.name
      tag = nil
    end
  end
end

---Every word that may be a typedef or a tag.
---@return string[]
function Declarations:names()
  local names = {}
  for name in pairs(self.declared) do
    names[name:match "%S*$"] = true
  end
  return tables.sorted_keys(names)
end

---The declared names that a kernel's parameter may have as its type.
---@return string[]
function Declarations:parameter_types()
  local macro_names = tables.sorted_keys(self.macros)
  local kernel_markers = index.reach({ "kernel" }, function(marker)
    local users = {}
    for _, name in ipairs(macro_names) do
      if self.macros[name].text:find(marker, 1, true) then table.insert(users, name) end
    end
    return users
  end)
  local words, names = {}, {}
  for _, statement in ipairs(self.statements) do
    for _, marker in ipairs(kernel_markers) do
      if statement.text:find(marker, 1, true) then index.words(statement.text, words) end
    end
  end
  for _, word in ipairs(self:reach(words, self:names())) do
    if self.declared[word] then names[#names + 1] = word end
  end
  return names
end

---@param text string
---@return lucl.Declarations
function declarations.read(text)
  local self = setmetatable(tables.copy(index.read(text), { declared = {}, answered = {} }), Declarations)
  for _, name in ipairs(DRIVERS_TYPEDEFS) do
    self:declare { name = name, branch = self.stretches[1].branch, words = {}, dimensions = 0 }
  end
  self.statements = statements.split(self.stretches, true)
  for _, statement in ipairs(self.statements) do
    self:read_statement(statement)
  end
  return self
end

return declarations
