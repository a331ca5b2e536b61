-- Finds the names in a source's structs and typedefs. Only names: which of them survive the preprocessor, and every
-- type, size and offset, is the compiler's to say (see probe.lua).
local comments = require "lucl.program.comments"

local declarations = {}

local DEEPEST = 32

---@class lucl.Token
---@field text string
---@field at integer
---@field depth integer braces open around it
---@field conditional boolean

---@class lucl.Declarator
---@field name string
---@field at integer
---@field dimensions integer
---@field pointer boolean

---@class lucl.Aggregate a struct, a union, or a typedef of an array
---@field at integer
---@field name string
---@field reference string? how C code at the end of the source can name it
---@field fields lucl.Declarator[]
---@field dimensions integer? of an array typedef
---@field why string? its fields cannot be known
---@field children { aggregate: lucl.Aggregate, field: lucl.Declarator }[] the structs without a name inside it

---@class lucl.Alias a typedef or a macro
---@field words string
---@field at integer
---@field certain boolean it is the only one of its name, and outside every #if

---@class lucl.Declarations
---@field aggregates lucl.Aggregate[]
---@field aliases table<string, lucl.Alias>

---@param aliases table<string, lucl.Alias>
---@param name string
---@param words string
---@param at integer
---@param conditional boolean
local function add_alias(aliases, name, words, at, conditional)
  aliases[name] = { words = words, at = at, certain = not conditional and not aliases[name] }
end

---@param text string
---@param aliases table<string, lucl.Alias> gets the macros
---@return lucl.Token[]
local function tokenize(text, aliases)
  local tokens, depth, depth_at_if = {}, 0, {}
  for start, line in comments.blank(text):gmatch "()([^\n]+)" do
    local directive, name, body = line:match "^%s*#%s*(%a*)%s*([%w_]*)(.*)$"
    if directive == "define" or directive == "undef" then
      add_alias(aliases, name, body, start --[[@as integer]], #depth_at_if > 0)
    elseif directive and directive:find "^if" then
      depth_at_if[#depth_at_if + 1] = depth
    elseif directive and directive:find "^el" then
      depth = depth_at_if[#depth_at_if] or depth
    elseif directive == "endif" then
      depth_at_if[#depth_at_if] = nil
    elseif not directive then
      local at = line:find "%S"
      while at do
        local token = line:match("^[%w_]+", at) or line:match('^"[^"]*"', at) or line:match("^'\\?.'", at)
        token = token or line:sub(at, at)
        depth = depth - (token == "}" and depth > 0 and 1 or 0)
        tokens[#tokens + 1] = { text = token, at = start + at - 1, depth = depth, conditional = #depth_at_if > 0 }
        depth = depth + (token == "{" and 1 or 0)
        at = line:find("%S", at + #token)
      end
    end
  end
  return tokens
end

---Drops attributes, and macros that stand for one or for nothing.
---@param tokens lucl.Token[]
---@param macros table<string, lucl.Alias>
---@return lucl.Token[]
local function without_attributes(tokens, macros)
  local kept, i = {}, 1
  while tokens[i] do
    local word = tokens[i].text
    local body = word:find "^__attribute_?_?$" and "() __attribute__" or macros[word] and macros[word].words
    local rest = body and body:gsub("^%b()", "")
    if rest and (rest:find "^%s*__attribute__" or not rest:find "%S") then
      local open = 0
      while body:find "^%(" and tokens[i + 1] and (open > 0 or tokens[i + 1].text == "(") do
        i = i + 1
        open = open + (tokens[i].text == "(" and 1 or tokens[i].text == ")" and -1 or 0)
        if open == 0 then break end
      end
    else
      kept[#kept + 1] = tokens[i]
    end
    i = i + 1
  end
  return kept
end

---Reads `type *a, b[2][3]`.
---@param tokens lucl.Token[] of one declaration, where a body in braces counts as one word
---@return lucl.Declarator[]? declarators nil for any other form
---@return string type the words before the first name
local function read_declarators(tokens)
  local found, words, type_words, brackets = {}, {}, nil, 0
  local current = { dimensions = 0, pointer = false }
  for i = 1, #tokens + 1 do
    local token = tokens[i] and tokens[i].text or ","
    if token == "[" or brackets > 0 then
      current.dimensions = current.dimensions + (brackets == 0 and 1 or 0)
      brackets = brackets + (token == "[" and 1 or token == "]" and -1 or 0)
    elseif token == "*" then
      current.pointer = true
    elseif token:find "^[%a_]" and current.dimensions == 0 then
      words[#words + 1], current.name, current.at = token, token, tokens[i].at
    elseif token == "," and #words >= (type_words and 1 or 2) and current.name ~= "__body" then
      type_words = type_words or table.concat(words, " ", 1, #words - 1)
      found[#found + 1], current, words = current, { dimensions = 0, pointer = false }, {}
    else
      return nil, ""
    end
  end
  return brackets == 0 and found or nil, type_words or ""
end

---@class (private) lucl.Parser: lucl.Declarations
---@field tokens lucl.Token[]
---@field next integer
local Parser = {}
Parser.__index = Parser

---Reads a body in braces, whose opening brace was the last token read.
---@param head lucl.Token[] the declaration so far
---@return lucl.Aggregate?
function Parser:body(head)
  local brace = self.tokens[self.next - 1]
  local last, before = head[#head] and head[#head].text, head[#head - 1] and head[#head - 1].text
  local tagged = (before == "struct" or before == "union") and last:find "^[%a_]"
  local keyword = tagged and before or last
  local aggregate
  if (keyword == "struct" or keyword == "union") and brace.depth < DEEPEST then
    local reference = tagged and keyword .. " " .. last or nil
    aggregate = { at = brace.at, name = tagged and last or keyword, reference = reference, fields = {}, children = {} }
    aggregate.why = keyword == "union" and "it is a union" or nil
    self.aggregates[#self.aggregates + 1] = aggregate
  end
  while self.tokens[self.next] and (self.tokens[self.next].depth > brace.depth or self.tokens[self.next].text ~= "}") do
    if aggregate then
      self:member(aggregate)
    else
      self.next = self.next + 1
    end
  end
  self.next = self.next + 1
  return aggregate
end

---Reads up to a semicolon, the end of a function, or the brace that closes what it is in.
---@return lucl.Token[] tokens
---@return lucl.Aggregate? defined
function Parser:declaration()
  local tokens, defined = {}, nil
  while self.tokens[self.next] and (#tokens == 0 or self.tokens[self.next].text ~= "}") do
    local token = self.tokens[self.next]
    self.next = self.next + 1
    if token.text == ";" then break end
    if token.text == "{" then
      defined = self:body(tokens)
      if #tokens > 0 and tokens[#tokens].text == ")" then return {}, nil end
      token = { text = "__body", at = token.at, depth = token.depth, conditional = token.conditional }
    end
    tokens[#tokens + 1] = token
  end
  return tokens, defined
end

---@param aggregate lucl.Aggregate
function Parser:member(aggregate)
  local tokens, inner = self:declaration()
  if #tokens == 0 then return end
  local fields = read_declarators(tokens)
  if not fields then
    aggregate.why = aggregate.why or "one of its members is not a plain field with a name"
    return
  end
  table.move(fields, 1, #fields, #aggregate.fields + 1, aggregate.fields)
  if inner and not inner.reference and not fields[1].pointer then
    aggregate.children[#aggregate.children + 1] = { aggregate = inner, field = fields[1] }
  end
end

function Parser:outermost()
  local tokens, defined = self:declaration()
  local first = 1
  while tokens[first] and tokens[first].text ~= "typedef" do
    first = first + 1
  end
  if not tokens[first] then return end
  local names, words = read_declarators(table.move(tokens, first + 1, #tokens, 1, {}))
  for _, declarator in ipairs(names or {}) do
    local name, plain = declarator.name, declarator.dimensions == 0 and not declarator.pointer
    add_alias(
      self.aliases,
      name,
      plain and words or "?",
      declarator.at,
      tokens[first].conditional or tokens[#tokens].conditional
    )
    if defined and plain then
      defined.name, defined.reference, defined = name, defined.reference or name, nil
    elseif declarator.dimensions > 0 then
      self.aggregates[#self.aggregates + 1] = {
        at = declarator.at,
        name = name,
        reference = name,
        dimensions = declarator.dimensions,
        fields = {},
        children = {},
      }
    end
  end
end

---@param text string
---@return lucl.Declarations
function declarations.read(text)
  local aliases = {}
  local tokens = without_attributes(tokenize(text, aliases), aliases)
  local parser = setmetatable({ tokens = tokens, next = 1, aggregates = {}, aliases = aliases }, Parser)
  while tokens[parser.next] do
    parser:outermost()
  end
  -- A struct comes before those inside it.
  for _, parent in ipairs(parser.aggregates) do
    for _, child in ipairs(parent.reference and parent.children or {}) do
      local field = child.field
      child.aggregate.name = parent.name .. "." .. field.name
      child.aggregate.reference = ("__typeof__(((%s *)0)->%s%s)"):format(
        parent.reference,
        field.name,
        ("[0]"):rep(field.dimensions)
      )
    end
  end
  return { aggregates = parser.aggregates, aliases = aliases }
end

---What a name stands for, where plain typedefs and macros leave no doubt.
---@param found lucl.Declarations
---@param name string
---@return string?
function declarations.follow(found, name)
  local before = math.huge
  while found.aliases[name] do
    local alias = found.aliases[name]
    if not alias.certain or alias.at >= before then return nil end
    name, before = alias.words:match "^%s*([%w_]+)%s*$", alias.at
  end
  return name
end

return declarations
