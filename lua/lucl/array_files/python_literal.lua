-- Reads and writes the Python literals of a .npy header.
local literal = {}

local DEEPEST = 64
local CLOSERS = { ["("] = ")", ["["] = "]", ["{"] = "}" }
local KINDS = { ["("] = "tuple", ["["] = "list", ["{"] = "dict" }
local ESCAPES = { n = "\n", r = "\r", t = "\t" }
local DIGITS = { x = 2, u = 4, U = 8 }

---A tuple or a list has its items in order. A dict has them in `entries`.
---@class lucl.npy.Collection
---@field kind "tuple"|"list"|"dict"
---@field entries table<string, any>
---@field [integer] any

---Strings come out as UTF-8.
---@param text string
---@param refuse fun(format: string, ...) must raise
---@return any
function literal.parse(text, refuse)
  local at = 1

  local function take(pattern)
    local found, after = text:match("^%s*(" .. pattern .. ")()", at)
    at = after or at
    return found
  end

  local function expected(what)
    refuse("its header is damaged: expected %s at character %d", what, at)
  end

  local function read_string(quote)
    local parts = {}
    while true do
      local plain, stop, after = text:match("^([^\\" .. quote .. "]*)(.)()", at)
      if not plain then expected "a closing quote" end
      parts[#parts + 1] = plain
      at = after
      if stop == quote then return table.concat(parts) end
      local letter = text:sub(at, at)
      local digits = DIGITS[letter] or 0
      local code = tonumber(text:sub(at + 1, at + digits):match "^%x+$" or "", 16)
      if digits > 0 and (not code or code > 0x10FFFF) then expected "a character's code" end
      parts[#parts + 1] = code and utf8.char(code) or ESCAPES[letter] or letter
      at = at + 1 + digits
    end
  end

  local read_value

  local function read_collection(opener, depth)
    local closer = "%" .. CLOSERS[opener]
    local items = { kind = KINDS[opener], entries = {} }
    while not take(closer) do
      local item = read_value(depth + 1)
      if opener == "{" then
        if type(item) ~= "string" or not take ":" then expected "a key and a colon" end
        items.entries[item] = read_value(depth + 1)
      else
        items[#items + 1] = item
      end
      if not take "," and not text:find("^%s*" .. closer, at) then expected(("',' or '%s'"):format(CLOSERS[opener])) end
    end
    return items
  end

  function read_value(depth)
    if depth > DEEPEST then refuse("its header nests more than %d deep", DEEPEST) end
    local opener = take "[%(%[{]"
    if opener then return read_collection(opener, depth) end
    local quote = take "u?['\"]"
    if quote then return read_string(quote:sub(-1)) end
    local digits = take "%d+L?" -- Python 2 marks long integers.
    if digits then
      local number = tonumber(digits:match "%d+")
      if math.type(number) ~= "integer" then refuse "its header holds a number too large for any array" end
      return number
    end
    if take "True" then return true end
    if take "False" then return false end
    expected "a value"
  end

  local value = read_value(1)
  if not text:find("^%s*$", at) then expected "nothing more" end
  return value
end

---@param text string
---@return string
function literal.string(text)
  local escaped = text:gsub("[%c'\\]", function(character)
    return ("\\x%02x"):format(character:byte())
  end)
  return "'" .. escaped .. "'"
end

---@param numbers integer[]
---@return string
function literal.tuple(numbers)
  return "(" .. table.concat(numbers, ", ") .. (#numbers == 1 and ",)" or ")")
end

return literal
