-- Reads an expression's tokens, and refuses what OpenCL C would accept with another meaning than its author's.
-- Types are left to the compiler.
local errors = require "lucl.errors"
local tables = require "lucl.tables"

local syntax = {}

---@class lucl.Token
---@field text string
---@field kind "name"|"number"|"symbol"
---@field is_operand boolean? an operand can end with it, so that an operator after it is binary
---@field cast string? of a ")" that closes a cast: the type's last word
---@field input lucl.Operand? that it names
---@field starts integer? how many operations that may overflow start with it
---@field ends integer? how many end with it
---@field ends_division boolean? a division that may be meant to keep its fraction ends with it

---What the choice of types and the templates need to know of the text.
---@class lucl.Syntax
---@field names_float boolean it has a float literal, cast or conversion
---@field names_double boolean it has a double cast or conversion, or a literal that only a double holds
---@field widens boolean whether to read vectors of 8 and 16 bits as ints, as C does scalars
---@field wrapped string the text with LUCL_WRAP() around each sum, difference and product, and with checked indices
---@field divisions string? the text with " / LUCL_DIVISOR" after each division that may be meant to keep its fraction
---@field tokens lucl.Token[]
---@field products (string|integer)[][] the factors of each product of Lua integers alone: inputs' names, or literals

local PAIRS = tables.set { "//", "--", "++", "~=", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||" }
local COMPARISONS = tables.set { "<", ">", "<=", ">=" }
local BELOW_COMPARISONS = tables.set { "==", "!=", "&", "^", "|", "&&", "||", "?", ":", "," }
local MULTIPLICATIVE, ADDITIVE = tables.set { "*", "/", "%" }, tables.set { "+", "-" }
local GROWING = tables.set { "+", "-", "*", "<<", "abs" } -- Their results may need more bits than their operands.
local TYPES = tables.set { "char", "short", "int", "long", "half", "float", "double", "signed", "nsigned", "bool" }
local SIZE_TYPES = tables.set { "size_t", "ptrdiff_t", "intptr_t", "uintptr_t" }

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
  [";"] = ONE_EXPRESSION,
  ["{"] = ONE_EXPRESSION,
  ["#"] = ONE_EXPRESSION,
  ["\\"] = ONE_EXPRESSION,
}
-- How the names start of the functions that depend on how elements are dealt to work-items.
local KERNEL_FUNCTIONS = { "^get_", "^barrier", "_fence$", "group_", "^atom", "^printf$", "^lucl_" }
-- The functions that work on an integer's bits, and so give another result for a wider type.
local BIT_FUNCTIONS = { "^as_", "^%l+_sat$", "_hi$", "^c[lt]z$", "^popcount$", "^rotate$", "^upsample$", "^shuffle" }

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

---@param token lucl.Token
---@return boolean?
local function names_type(token)
  return TYPES[token.text:match "^u?(%l+)%d*$"] or SIZE_TYPES[token.text]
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
      local is_type = before and names_type(before)
      local is_cast = word == ")" and is_type and (tokens[#tokens - 2] or before).text ~= "sizeof"
      local is_operand = kind ~= "symbol" or word == "]" or word == ")" and not is_cast
      table.insert(tokens, { text = word, kind = kind, is_operand = is_operand })
      tokens[#tokens].cast = is_cast and before.text or nil
    end
  end
  return tokens
end

local NONE = { text = "", kind = "symbol" }

---The value of a decimal literal with no suffix.
---@param token lucl.Token
---@return number?
local function decimal(token)
  return token.kind == "number" and not token.text:find "[xX]" and tonumber(token.text) or nil
end

---@param word string
---@param patterns string[]
---@return boolean
local function matches_any(word, patterns)
  for _, pattern in ipairs(patterns) do
    if word:find(pattern) then return true end
  end
  return false
end

---Why the token is refused, as far as its neighbours tell.
---@param tokens lucl.Token[]
---@param at integer
---@param has_long boolean whether anything in the expression has 64 bits
---@return string?
local function objection(tokens, at, has_long)
  local before, word, after = tokens[at - 1] or NONE, tokens[at].text, tokens[at + 1] or NONE
  local left, right = decimal(before), decimal(after)
  local is_whole = tokens[at].input and tokens[at].input.is_whole
  if word == "[" and not (before.input and before.input.is_whole) then
    return "an input's name stands for one element, so write x for x[i], and v.x or v.s0 for a component; "
      .. "to index an input, give it as cl.whole(x)"
  elseif is_whole and after.text ~= "[" then
    return ("%s is given whole, so it needs an index, as in %s[i]"):format(word, word)
  elseif word == "^" and (left == 2 or left == 10 or right and (right % 1 ~= 0 or right >= 2 and right <= 10)) then
    return "`^` is exclusive or in OpenCL C; write x * x or pow(x, y) for a power, or the bits in hexadecimal"
  elseif (word == "<<" or word == ">>") and right and right >= 32 then
    local is_int = left and left < 1 << 31 and (tokens[at - 2] or { text = "(" }).text == "("
    if is_int or not has_long then return "an int has only 32 bits to shift; write 1L or (long)x" end
  elseif word == "&" and not before.is_operand then
    return "an input's name stands for one element, which has no address"
  elseif word:find "^0%d+[uUlL]*$" then
    return ("%s is octal in OpenCL C; leave out the 0"):format(word)
  elseif after.text == "(" and matches_any(word, KERNEL_FUNCTIONS) then
    return word .. " belongs in a kernel; the element's index is `i`, from 0"
  end
end

---What has been read between a pair of parentheses, or outside them all.
---@class lucl.TokenGroup
---@field outer lucl.TokenGroup?
---@field takes_commas boolean?
---@field is_cast any true where a cast or a conversion encloses it
---@field compares boolean? the last operand is the right side of a comparison
---@field sum integer the token at which the present sum starts
---@field product integer the same for the sum's present term
---@field adds boolean? the sum has more than one term
---@field operator string? the term's last operator

---Marks the operations that end before token `at`, which is a binary operator or the group's end.
---@param tokens lucl.Token[]
---@param group lucl.TokenGroup
---@param at integer
local function end_operand(tokens, group, at)
  local word, last = (tokens[at] or NONE).text, tokens[at - 1]
  local function may_overflow(first)
    if first >= at then return end
    tokens[first].starts, last.ends = (tokens[first].starts or 0) + 1, (last.ends or 0) + 1
  end
  if group.operator == "*" then may_overflow(group.product) end
  if group.operator == "/" and not group.is_cast then last.ends_division = true end
  group.operator = MULTIPLICATIVE[word] and word
  if group.operator then return end
  if group.adds then may_overflow(group.sum) end
  group.product, group.adds = at + 1, ADDITIVE[word]
  if not group.adds then group.sum = at + 1 end
end

---Follows parentheses and precedence. Marks the tokens, and refuses comma operators and chains of comparisons.
---@param tokens lucl.Token[]
---@param refuse fun(why: string)
local function mark_operations(tokens, refuse)
  ---@type lucl.TokenGroup
  local group = { sum = 1, product = 1, takes_commas = true } -- The compiler refuses a comma outside all parentheses.
  for at, token in ipairs(tokens) do
    local word, before = token.text, tokens[at - 1] or NONE
    if token.kind == "symbol" and before.is_operand and word ~= "(" and word ~= "[" and word ~= "." then
      end_operand(tokens, group, at)
    end
    if word == "(" then
      local is_vector = before.cast ~= nil and before.cast:find "%d" ~= nil
      local is_cast = group.is_cast or before.cast and not is_vector or before.text:find "^convert_"
      local takes_commas = before.kind == "name" or is_vector
      group = { outer = group, sum = at + 1, product = at + 1, takes_commas = takes_commas, is_cast = is_cast }
    elseif word == "[" then
      group = { outer = group, sum = at + 1, product = at + 1, is_cast = true }
    elseif word == ")" or word == "]" then
      group = group.outer or group
    elseif word == "," and not group.takes_commas then
      refuse "a comma drops the value before it; a vector is written (float2)(a, b), and a fraction 2.5"
    elseif COMPARISONS[word] and group.compares then
      refuse "comparisons do not chain; write a < x && x < b"
    end
    if COMPARISONS[word] or BELOW_COMPARISONS[word] then group.compares = COMPARISONS[word] end
  end
  end_operand(tokens, group, #tokens + 1)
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

---Spells `x[index]` as a call of x's reader, which templates.lua writes. An index that is a plain number is noted in
---x's `last_index` for the host to check, and for any other x `is_gathered`.
---@param tokens lucl.Token[]
---@param at integer
---@return string
local function with_readers(tokens, at)
  local word, input = tokens[at].text, tokens[at].input
  if not (input and input.is_whole) then return word == "[" and "" or word == "]" and ")" or word end
  local digits = (tokens[at + 3] or NONE).text == "]" and tokens[at + 2].text:match "^%d+$"
  local index = digits and math.tointeger(tonumber(digits))
  if not index then
    input.is_gathered = true
    return (("lucl_gather@(lucl_input@, lucl_length@, lucl_record, lucl_call,"):gsub("@", input.position))
  end
  input.last_index = math.max(input.last_index or 0, index)
  return ("lucl_load%d(lucl_input%d,"):format(input.position, input.position)
end

---@param tokens lucl.Token[]
---@return table<lucl.Operand, true> inputs those that the text names outside any index
function syntax.inputs_in_value(tokens)
  local found, depth = {}, 0
  for _, token in ipairs(tokens) do
    depth = depth + (token.text == "[" and 1 or token.text == "]" and -1 or 0)
    if token.input and depth == 0 then found[token.input] = true end
  end
  return found
end

---A text of the same type that names no input, and so can stand outside a function. Clang wants a constant in a vector
---literal there, so the parentheses of those hold a 1. Indices are left out too.
---@param tokens lucl.Token[]
---@param type_of fun(input: lucl.Operand): string
---@return string
function syntax.typed(tokens, type_of)
  local words, depth = {}, 0 -- of the brackets that are being left out
  for at, token in ipairs(tokens) do
    local word, cast = token.text, (tokens[at - 1] or NONE).cast
    if depth > 0 then
      depth = depth + ((word == "(" or word == "[") and 1 or (word == ")" or word == "]") and -1 or 0)
    elseif word == "[" or word == "(" and cast and cast:find "%d" and not names_type(tokens[at + 1] or NONE) then
      words[#words + 1], depth = word == "(" and "(1)" or "", 1
    else
      words[#words + 1] = token.input and ("((%s)1)"):format(type_of(token.input)) or word == "i" and "1L" or word
    end
  end
  return table.concat(words, " ")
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
  local found, has_long, has_remainder = { tokens = tokens, names_float = false, names_double = false }, false, false
  local grows, reads_bits = false, false
  for _, operand in ipairs(operands) do
    inputs[operand.name] = operand
    has_long = has_long or operand.type:find "long" ~= nil
  end
  for at, token in ipairs(tokens) do
    token.input = (tokens[at - 1] or NONE).text ~= "." and inputs[token.text] or nil
    if token.input then token.input.is_named = true end
    local word, number = inputs[token.text] and "" or token.text, token.kind == "number"
    if REFUSED[word] then refuse(REFUSED[word]) end
    local real = number and math.type(decimal(token)) == "float" and decimal(token)
    has_long = has_long or word == "i" or word:lower():find(number and "l" or "long") ~= nil
    has_long = has_long or number and (tonumber(word) or 0) >= 1 << 31
    has_remainder = has_remainder or word == "%"
    grows, reads_bits = grows or GROWING[word], reads_bits or matches_any(word, BIT_FUNCTIONS)
    found.names_float = found.names_float or word:find(number and "^[%d.eE+-]+[fF]$" or "float") ~= nil
    found.names_double = found.names_double or word:find "double" ~= nil or real and not syntax.fits_float(real)
  end
  for at in ipairs(tokens) do
    local why = objection(tokens, at, has_long)
    if why then refuse(why) end
  end
  found.products = products_of(tokens, inputs)
  found.widens = grows and not reads_bits
  mark_operations(tokens, refuse)
  local wrapped, divisions, divides = {}, {}, false
  for at, token in ipairs(tokens) do
    wrapped[at] = ("LUCL_WRAP("):rep(token.starts or 0) .. with_readers(tokens, at) .. (")"):rep(token.ends or 0)
    divisions[at] = token.text .. (token.ends_division and " / LUCL_DIVISOR" or "")
    divides = divides or token.ends_division == true
  end
  found.wrapped = table.concat(wrapped, " ")
  -- Whoever takes a remainder means the whole quotient too, as in the row and column i / width and i % width.
  found.divisions = divides and not has_remainder and table.concat(divisions, " ") or nil
  return found
end

return syntax
