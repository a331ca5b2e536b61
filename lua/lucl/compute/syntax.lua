-- Reads an expression's tokens, and refuses what OpenCL C would accept with another meaning than its author's.
-- Types are left to the compiler.
local errors = require "lucl.errors"
local tables = require "lucl.tables"

local syntax = {}

---@class lucl.Token
---@field text string
---@field kind "name"|"number"|"symbol"
---@field last integer the position of its last character
---@field is_operand boolean? an operand can end with it, so that an operator after it is binary
---@field cast string? of a ")" that closes a cast: the type's last word

---What the choice of types needs to know of the text.
---@class lucl.Syntax
---@field names_float boolean it has a float literal, cast or conversion
---@field names_double boolean it has a double cast or conversion, or a literal that only a double holds
---@field divisions string? the text with " / 0" after each division that may be meant to keep its fraction
---@field products (string|integer)[][] the factors of each product of Lua integers alone: inputs' names, or literals

local PAIRS = tables.set { "//", "--", "++", "~=", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||" }
local COMPARISONS = tables.set { "<", ">", "<=", ">=" }
local BELOW_COMPARISONS = tables.set { "==", "!=", "&", "^", "|", "&&", "||", "?", ":", "," }
local TYPES = tables.set { "char", "short", "int", "long", "half", "float", "double", "signed", "nsigned", "bool" }

local ONE_EXPRESSION = "it must be one expression, with no statements or directives"
local REFUSED = {
  ["//"] = "`//` starts a comment in OpenCL C; divide with `/`, or floor(a / b) for reals, and comment with /* */",
  ["--"] = "`--` is no comment in OpenCL C; use /* */",
  ["++"] = "inputs cannot be changed",
  ["~="] = "write `!=` for `~=`",
  ["and"] = "write `&&` for `and`, or `c ? a : b` for `c and a or b`",
  ["or"] = "write `||` for `or`",
  ["not"] = "write `!` for `not`",
  ["math"] = "OpenCL C's functions have no prefix: write sqrt(x), M_PI and so on",
  ["["] = "an input's name stands for one element, so write x for x[i], and v.x or v.s0 for a component",
  [";"] = ONE_EXPRESSION,
  ["{"] = ONE_EXPRESSION,
  ["#"] = ONE_EXPRESSION,
  ["\\"] = ONE_EXPRESSION,
}
-- How the names start of the functions that depend on how elements are dealt to work-items.
local KERNEL_FUNCTIONS = { "^get_", "^barrier", "_fence$", "group_", "^atom", "^printf$", "^lucl_" }

---@param text string
---@param at integer
---@return string token
---@return "name"|"number"|"symbol"? kind nil for space or a comment
local function token_at(text, at)
  local skipped = text:match("^%s+", at) or text:match("^/%*.-%*/", at)
  if skipped then return skipped end
  local name, number = text:match("^[%a_][%w_]*", at), text:match("^%.?%d[%w_.]*", at)
  if name then return name, "name" end
  if number and number:find "[eEpP]$" then number = number .. (text:match("^[+-]%w*", at + #number) or "") end
  number = number or text:match("^'\\?.[^']*'", at)
  if number then return number, "number" end
  return text:sub(at, PAIRS[text:sub(at, at + 1)] and at + 1 or at), "symbol"
end

---@param text string
---@return lucl.Token[]
local function tokens_of(text)
  local tokens, at = {}, 1
  while at <= #text do
    local word, kind = token_at(text, at)
    at = at + #word
    if kind then
      local before = tokens[#tokens]
      local is_cast = word == ")" and before and TYPES[before.text:match "^u?(%l+)%d*$"]
      local is_operand = kind ~= "symbol" or word == ")" and not is_cast
      table.insert(tokens, { text = word, kind = kind, last = at - 1, is_operand = is_operand })
      tokens[#tokens].cast = is_cast and before.text or nil
    end
  end
  return tokens
end

local NONE = { text = "", kind = "symbol", last = 0 }

---The value of a decimal literal with no suffix.
---@param token lucl.Token
---@return number?
local function decimal(token)
  return token.kind == "number" and not token.text:find "[xX]" and tonumber(token.text) or nil
end

---Why the token is refused, as far as its neighbours tell.
---@param tokens lucl.Token[]
---@param at integer
---@param has_long boolean whether anything in the expression has 64 bits
---@return string?
local function objection(tokens, at, has_long)
  local before, word, after = tokens[at - 1] or NONE, tokens[at].text, tokens[at + 1] or NONE
  local left, right = decimal(before), decimal(after)
  if word == "^" and (left == 2 or left == 10 or right and (right % 1 ~= 0 or right >= 2 and right <= 10)) then
    return "`^` is exclusive or in OpenCL C; write x * x or pow(x, y) for a power, or the bits in hexadecimal"
  elseif (word == "<<" or word == ">>") and right and right >= 32 then
    local is_int = left and left < 1 << 31 and (tokens[at - 2] or { text = "(" }).text == "("
    if is_int or not has_long then return "an int has only 32 bits to shift; write 1L or (long)x" end
  elseif word == "&" and not before.is_operand then
    return "an input's name stands for one element, which has no address"
  elseif word:find "^0%d+[uUlL]*$" then
    return ("%s is octal in OpenCL C; leave out the 0"):format(word)
  elseif after.text == "(" then
    for _, pattern in ipairs(KERNEL_FUNCTIONS) do
      if word:find(pattern) then return word .. " belongs in a kernel; the element's index is `i`, from 0" end
    end
  end
end

---The last token of the operand that starts at `at`.
---@param tokens lucl.Token[]
---@param at integer
---@return lucl.Token
local function operand_end(tokens, at)
  local depth = 0
  for position = at, #tokens do
    local token, before = tokens[position], tokens[position - 1]
    local continues = token.kind ~= "symbol" or token.text == "(" or token.text == "."
    if depth == 0 and before.is_operand and not continues then return before end
    depth = depth + (token.text == "(" and 1 or token.text == ")" and -1 or 0)
  end
  return tokens[#tokens]
end

---Follows the parentheses. Refuses comma operators and chains of comparisons.
---@param tokens lucl.Token[]
---@param refuse fun(why: string)
---@return integer[] ends the position in the text after which each division ends, unless a cast encloses it
local function check_nesting(tokens, refuse)
  local ends = {}
  local group = { takes_commas = true } -- The compiler refuses a comma outside all parentheses.
  for at, token in ipairs(tokens) do
    local word, before = token.text, tokens[at - 1] or NONE
    if word == "(" then
      local is_vector = before.cast and before.cast:find "%d"
      local is_cast = group.is_cast or before.cast and not is_vector or before.text:find "^convert_"
      group = { outer = group, takes_commas = before.kind == "name" or is_vector, is_cast = is_cast }
    elseif word == ")" then
      group = group.outer or group
    elseif word == "," and not group.takes_commas then
      refuse "a comma drops the value before it; a vector is written (float2)(a, b), and a fraction 2.5"
    elseif COMPARISONS[word] and group.compares then
      refuse "comparisons do not chain; write a < x && x < b"
    elseif word == "/" and not group.is_cast then
      table.insert(ends, operand_end(tokens, at + 1).last)
    end
    if COMPARISONS[word] or BELOW_COMPARISONS[word] then group.compares = COMPARISONS[word] end
  end
  table.sort(ends)
  return ends
end

---@param tokens lucl.Token[]
---@param inputs table<string, lucl.Operand>
---@return (string|integer)[][]
local function products_of(tokens, inputs)
  local function factor(token)
    local input = token and inputs[token.text]
    if input and input.class == "number" and input.type == "int" then return token.text end
    return token and token.text:find "^%d+$" and tonumber(token.text) < 1 << 31 and tonumber(token.text)
  end
  local products = {}
  for at, token in ipairs(tokens) do
    local before = tokens[at - 1] or NONE
    local factors = { not (before.cast or before.text:find "^[*/%%.]$") and factor(token) or nil }
    while factors[1] and (tokens[at + 2 * #factors - 1] or NONE).text == "*" and factor(tokens[at + 2 * #factors]) do
      table.insert(factors, factor(tokens[at + 2 * #factors]))
    end
    products[#products + 1] = factors[2] and factors
  end
  return products
end

---Raises where Lua integers are multiplied as ints, and their product is too large for one.
---@param products (string|integer)[][]
---@param inputs lucl.Inputs
---@param what string
function syntax.check_products(products, inputs, what)
  for _, factors in ipairs(products) do
    local product = 1.0
    for _, factor in ipairs(factors) do
      product = product * (inputs[factor] or factor)
    end
    if math.abs(product) >= 2 ^ 31 then
      errors.raise("%s: %s is too large for an int; write (long) before it", what, table.concat(factors, " * "))
    end
  end
end

---Whether a float holds this number. It must be in range, and from 2^24 to 2^53 also exact, since it may be a count.
---@param value number
---@return boolean
function syntax.fits_float(value)
  local size = math.abs(value)
  if size >= 2 ^ 24 and size < 2 ^ 53 then return string.unpack("f", string.pack("f", size)) == size end
  return not (size > 0 and size < 2 ^ -126 or size >= 2 ^ 128 - 2 ^ 103 and size < math.huge)
end

---@param text string
---@param operands lucl.Operands
---@param what string
---@return lucl.Syntax
function syntax.check(text, operands, what)
  local function refuse(why)
    errors.raise("%s: cannot use '%s': %s", what, text:gsub("%s+", " "), why)
  end
  local tokens, inputs = tokens_of(text), {}
  local found, has_long, has_remainder = { names_float = false, names_double = false }, false, false
  for _, operand in ipairs(operands) do
    inputs[operand.name] = operand
    has_long = has_long or operand.type:find "long" ~= nil
  end
  for _, token in ipairs(tokens) do
    local word, number = inputs[token.text] and "" or token.text, token.kind == "number"
    if REFUSED[word] then refuse(REFUSED[word]) end
    local real = number and math.type(decimal(token)) == "float" and decimal(token)
    has_long = has_long or word == "i" or word:lower():find(number and "l" or "long") ~= nil
    has_long = has_long or number and (tonumber(word) or 0) >= 1 << 31
    has_remainder = has_remainder or word == "%"
    found.names_float = found.names_float or word:find(number and "^[%d.eE+-]+[fF]$" or "float") ~= nil
    found.names_double = found.names_double or word:find "double" ~= nil or real and not syntax.fits_float(real)
  end
  for at in ipairs(tokens) do
    local why = objection(tokens, at, has_long)
    if why then refuse(why) end
  end
  found.products = products_of(tokens, inputs)
  -- Whoever takes a remainder means the whole quotient too, as in the row and column i / width and i % width.
  local ends = check_nesting(tokens, refuse)
  for at = has_remainder and 0 or #ends, 1, -1 do
    local marked = found.divisions or text
    found.divisions = marked:sub(1, ends[at]) .. " / 0 " .. marked:sub(ends[at] + 1)
  end
  return found
end

return syntax
