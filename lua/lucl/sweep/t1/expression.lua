-- Translates a Python expression of a T1 job into a function of a point. The parser builds it from closures, so no
-- text of the job is ever loaded as code.
local errors = require "lucl.errors"
local options = require "lucl.options"
local python = require "lucl.sweep.t1.python"
local tables = require "lucl.tables"
local text = require "lucl.text"

local MOST = { characters = 100000, depth = 150 }
-- The binary operators, from the loosest.
local LEVELS = { { "|" }, { "^" }, { "&" }, { "<<", ">>" }, { "+", "-" }, { "*", "/", "//", "%" } }
local KEYWORDS = tables.set { "and", "or", "not", "in", "if", "else", "for", "is", "lambda", "None", "import" }
local TRUTH, BITS = { True = 1, False = 0 }, { [true] = 1, [false] = 0 }
-- stylua: ignore
local TOKENS = {
  "^0[xX]%x+", "^%.?%d[%d_.]*[eE][-+]?%d+", "^%.?%d[%w_.]*", "^[%a_][%w_.]*", "^'[^'\\]*'", '^"[^"\\]*"',
  "^[<>=!]=", "^%*%*", "^//", "^<<", "^>>", "^[\194-\244][\128-\191]*", "^.",
}
local is_true, apply = python.is_true, python.apply

---@alias lucl.t1.Node fun(point: lucl.Point): any

---@class lucl.t1.Parser
---@field source string
---@field at integer Where the next token ends
---@field token string? The next one
---@field depth integer
---@field free string[] The names read so far, less the variables of comprehensions that have ended
local Parser = {}
Parser.__index = Parser

---@return string? token The one that was next
function Parser:advance()
  local token, from = self.token, self.source:find("%S", self.at + 1)
  self.token = nil
  for _, pattern in ipairs(from and TOKENS or {}) do
    self.token = self.token or self.source:match(pattern, from)
  end
  self.at = from and from + #self.token - 1 or #self.source
  return token
end

---@param ... string
---@return string? token The next, if it is one of these
function Parser:accept(...)
  return tables.set({ ... })[self.token] and self:advance() or nil
end

---Raises unless this token, or without one the end, comes next.
---@param token string?
function Parser:expect(token)
  if self.token ~= token then self:refuse() end
  self:advance()
end

function Parser:refuse()
  error(self.token and ("'%s' is not supported there"):format(self.token) or "it ends too soon", 0)
end

---@param value any
---@return lucl.t1.Node
local function constant(value)
  return function()
    return value
  end
end

---@param operator string
---@param left lucl.t1.Node
---@param right lucl.t1.Node
---@return lucl.t1.Node
local function binary(operator, left, right)
  return function(point)
    return apply(operator, left(point), right(point))
  end
end

---The `for` and `if` clauses of a comprehension.
---@param item lucl.t1.Node
---@param first_free integer Where the comprehension's names begin
---@return fun(point: lucl.Point, list: any[]): nil fill
function Parser:clauses(item, first_free)
  local keyword = self:accept("for", "if")
  if not keyword then
    return function(point, list)
      list[#list + 1] = item(point)
    end
  end
  local name = keyword == "for" and (self.token or ""):find "^[%a_][%w_]*$" and self:advance()
  if keyword == "for" then self:expect(name and "in" or "a name") end
  local operand, rest = self:logical "or", self:clauses(item, first_free)
  for i = #self.free, first_free, -1 do
    if self.free[i] == name then table.remove(self.free, i) end
  end
  return function(point, list)
    if not name then return is_true(operand(point)) and rest(point, list) or nil end
    local scope = setmetatable({}, { __index = point })
    for _, value in ipairs(python.list(operand(point))) do
      scope[name] = value
      rest(scope, list)
    end
  end
end

---The items up to a closing bracket, or a comprehension.
---@param closing string? None for the end
---@return lucl.t1.Node list
---@return lucl.t1.Node[] items A comprehension counts as one
---@return boolean is_one There was one item, and no comma
function Parser:items(closing)
  local items, first_free, has_comma = {}, #self.free + 1, false
  while self.token ~= closing and (has_comma or not items[1]) do
    table.insert(items, self:expression())
    has_comma = self:accept "," ~= nil
  end
  local fill = self.token == "for" and not items[2] and self:clauses(items[1], first_free)
  self:expect(closing)
  local function list(point)
    local values = {}
    if fill then fill(point, values) end
    for i = 1, fill and 0 or #items do
      values[i] = items[i](point)
    end
    return values
  end
  return list, fill and { list } or items, #items == 1 and not has_comma
end

---@param name string
---@return lucl.t1.Node
function Parser:call(name)
  local entry = python.FUNCTIONS[name] or error(("the function %s is not supported"):format(name), 0)
  local list, items = self:items ")"
  if #items < entry[2] or #items > entry[3] then error(("%s cannot take %d arguments"):format(name, #items), 0) end
  return function(point)
    return items[2] and entry[1](table.unpack(list(point))) or entry[1](items[1](point))
  end
end

---@return lucl.t1.Node
function Parser:atom()
  local token = self.token or ""
  if self:accept "[" then return (self:items "]") end
  if self:accept "(" then
    local list, items, is_one = self:items ")"
    return is_one and items[1] or list
  end
  local number = token:find "^%.?%d" and not token:find "^0+[1-9]%d*$" and tonumber((token:gsub("_", "")))
  -- Lua reads an integer past 64 bits as a float, or wraps it.
  if math.type(number) == "float" and not token:find "^[%d_]*[.eE]" or token:find "^0[xX]" and #token > 17 then
    self:refuse()
  end
  local value = number or TRUTH[token] or token:match "^['\"](.*).$"
  if not (value or token:find "^[%a_]" and not KEYWORDS[token]) then self:refuse() end
  self:advance()
  if value then return constant(value) end
  if self:accept "(" then return self:call(token) end
  table.insert(self.free, token)
  return function(point)
    local found = point[token]
    return BITS[found] or found
  end
end

---A sign binds more loosely than a power on its right, and more tightly than one on its left: -2 ** -1.
---@return lucl.t1.Node
function Parser:unary()
  self.depth = self.depth + 1
  if self.depth > MOST.depth then error("it is nested too deeply", 0) end
  local sign = self:accept("-", "+", "~")
  local node = sign == "~" and binary("^", constant(-1), self:unary())
    or sign and binary(sign, constant(0), self:unary())
    or self:atom()
  while not sign and self:accept "[" do
    local list, index = node, self:expression()
    self:expect "]"
    function node(point)
      return python.item(list(point), index(point))
    end
  end
  if not sign and self:accept "**" then node = binary("**", node, self:unary()) end
  self.depth = self.depth - 1
  return node
end

---@param level integer
---@return lucl.t1.Node
function Parser:arithmetic(level)
  if not LEVELS[level] then return self:unary() end
  local node = self:arithmetic(level + 1)
  while tables.set(LEVELS[level])[self.token] do
    node = binary(self:advance() --[[@as string]], node, self:arithmetic(level + 1))
  end
  return node
end

---a < b < c is a < b and b < c.
---@return lucl.t1.Node
function Parser:comparison()
  if self:accept "not" then
    local operand = self:comparison()
    return function(point)
      return is_true(operand(point)) and 0 or 1
    end
  end
  local first, tests, operands = self:arithmetic(1), {}, {}
  while python.COMPARISONS[self.token] or self.token == "not" do
    local operator = self:advance()
    if operator == "not" then self:expect "in" end
    table.insert(tests, python.COMPARISONS[operator == "not" and "not in" or operator])
    local is_set = (operator == "in" or operator == "not") and self:accept "{"
    table.insert(operands, is_set and self:items "}" or self:arithmetic(1))
  end
  if not tests[1] then return first end
  return function(point)
    local left = first(point)
    for i, test in ipairs(tests) do
      local right = operands[i](point)
      if not test(left, right) then return 0 end
      left = right
    end
    return 1
  end
end

---`and` and `or` give the operand that decides them, not a truth value.
---@param word "and"|"or"
---@return lucl.t1.Node
function Parser:logical(word)
  local left = word == "or" and self:logical "and" or self:comparison()
  if not self:accept(word) then return left end
  local right = self:logical(word)
  return function(point)
    local value = left(point)
    return is_true(value) == (word == "or") and value or right(point)
  end
end

---@return lucl.t1.Node
function Parser:expression()
  local node = self:logical "or"
  if not self:accept "if" then return node end
  local condition = self:logical "or"
  self:expect "else"
  local otherwise = self:expression()
  return function(point)
    return (is_true(condition(point)) and node or otherwise)(point)
  end
end

---@param parser lucl.t1.Parser
---@param known table<string, any> By name
---@return lucl.t1.Node
local function parse(parser, known)
  if #parser.source > MOST.characters then error(("it has more than %d characters"):format(MOST.characters), 0) end
  parser:advance()
  local list, items, is_one = parser:items(nil)
  if not items[1] then parser:refuse() end
  for _, name in ipairs(parser.free) do
    local hint = not known[name] and options.suggest(name, tables.sorted_keys(known))
    if hint then error(("the name %s is not known%s"):format(name, hint), 0) end
  end
  return is_one and items[1] or list
end

---Raises on what it cannot translate. So does the function, where Python would.
---@param source string
---@param place string What messages call it
---@param variables string[]? The names that a point has
---@param constants table<string, any>?
---@return lucl.t1.Node
return function(source, place, variables, constants)
  local parser = setmetatable({ source = source, at = 0, depth = 0, free = {} }, Parser)
  local behind = {}
  local scope = setmetatable(tables.copy(constants or {}), behind) -- a name is a constant, or else the point's
  local function checked(ok, result)
    if ok or errors.is_interrupt(result) then return ok and result or error(result, 0) end
    local why = tostring(result):gsub("^[^\n]-%.lua:%d+: ", ""):gsub("table", "list")
    error(text.printable(("%s, %s: %s"):format(place, text.printable(source, 200), why)), 0)
  end
  local node = checked(pcall(parse, parser, tables.copy(tables.set(variables or {}), scope)))
  return function(point)
    python.steps, behind.__index = 0, point
    return checked(pcall(node, scope))
  end
end
