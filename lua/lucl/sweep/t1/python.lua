-- Python's operators and built-in functions, on Lua values. True and False are 1 and 0, and a tuple or a range is a
-- list. Where Python's integers would pass 64 bits, these raise.
local python = { steps = 0 } -- list items that this evaluation has made or read, so that it can be stopped

local MOST_STEPS = 3000000
local kind_of = math.type

---@param format string
---@param ... any
---@return any nothing
local function fail(format, ...)
  error(format:format(...), 0)
end

---@param value any
---@return boolean
function python.is_true(value)
  return value ~= 0 and value ~= "" and (type(value) ~= "table" or value[1] ~= nil)
end

---@param count number
local function spend(count)
  python.steps = python.steps + math.max(count, 0)
  if python.steps > MOST_STEPS then fail("its lists take more than %d steps, which is the limit", MOST_STEPS) end
end

---@param value any
---@return any[]
function python.list(value)
  if type(value) ~= "table" then fail("%s is not a list", value) end
  spend(#value)
  return value
end

---@param value any
---@return integer
local function whole(value)
  if kind_of(value) ~= "integer" then fail("%s is not an integer", type(value) == "table" and "a list" or value) end
  return value
end

---@param result number
---@param estimate number The same, worked out in floats
---@return number
local function exact(result, estimate)
  local fits = estimate < 2 ^ 63 and estimate > -2 ^ 63
  return (fits or kind_of(result) == "float") and result or fail "an integer passes 64 bits"
end

---@param value number
---@return number
local function divisor(value)
  if value == 0 then fail "it divides by zero" end
  return value
end

---@param a number
---@param b number
---@return number
local function power(a, b)
  if kind_of(a) == "float" or kind_of(b) == "float" or b < 0 then
    local result = (b < 0 and divisor(a) or a) ^ b
    return result - result == 0 and result or fail("%s ** %s is no finite real number", a, b)
  end
  local result = 1
  for _ = 1, math.min(b, 64 + b % 2) do
    result = exact(result * a, result * 1.0 * a)
  end
  return result
end

-- stylua: ignore
local ARITHMETIC = {
  ["+"] = function(a, b) return exact(a + b, a + 0.0 + b) end,
  ["-"] = function(a, b) return exact(a - b, a + 0.0 - b) end,
  ["*"] = function(a, b) return exact(a * b, a * 1.0 * b) end,
  ["/"] = function(a, b) return a / divisor(b) end,
  ["%"] = function(a, b) return a % divisor(b) end,
  -- From the remainder, as in Python: 1 // 0.1 is 9.
  ["//"] = function(a, b) return kind_of(a % divisor(b)) == "integer" and a // b or ((a - a % b) / b + 0.5) // 1 end,
  ["**"] = power,
  ["&"] = function(a, b) return whole(a) & whole(b) end,
  ["|"] = function(a, b) return whole(a) | whole(b) end,
  ["^"] = function(a, b) return whole(a) ~ whole(b) end,
  ["<<"] = function(a, b) return exact(whole(a) * whole(power(2, b)), a * 2.0 ^ b) end,
  [">>"] = function(a, b) return whole(a) // whole(power(2, math.min(whole(b), 62))) end,
}

---Besides arithmetic, + joins lists and * repeats one.
---@param operator string
---@param a any
---@param b any
---@return any
function python.apply(operator, a, b)
  if kind_of(a) and kind_of(b) then return ARITHMETIC[operator](a, b) end
  if operator == "*" and kind_of(a) then return python.apply("*", b, a) end
  if operator ~= "+" and operator ~= "*" then fail("%s takes only numbers", operator) end
  local joined, count = {}, operator == "*" and whole(b) or 2
  spend(count)
  for i = 1, count do
    local part = python.list(operator == "+" and i == 2 and b or a)
    table.move(part, 1, #part, #joined + 1, joined)
  end
  return joined
end

---@param a any
---@param b any
---@return boolean
local function equal(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for i = 1, #python.list(a) do
    if not equal(a[i], b[i]) then return false end
  end
  return #a == #b
end

---@param a any
---@param b any
---@return boolean
local function contains(a, b)
  if type(a) == "string" and type(b) == "string" then return b:find(a, 1, true) ~= nil end
  for _, item in ipairs(python.list(b)) do
    if equal(a, item) then return true end
  end
  return false
end

-- stylua: ignore
python.COMPARISONS = {
  ["=="] = equal, ["!="] = function(a, b) return not equal(a, b) end,
  ["<"] = function(a, b) return a < b end, ["<="] = function(a, b) return a <= b end,
  [">"] = function(a, b) return a > b end, [">="] = function(a, b) return a >= b end,
  ["in"] = contains, ["not in"] = function(a, b) return not contains(a, b) end,
}

---@param list any
---@param index any From 0, or from the end if negative
---@return any
function python.item(list, index)
  return python.list(list)[whole(index) + (index < 0 and #list or 0) + 1] or fail("a list has no item %d", index)
end

---@param first integer
---@param stop integer?
---@param step integer?
---@return integer[]
local function range(first, stop, step)
  local list, from, to = {}, stop and whole(first) or 0, whole(stop or first)
  step = whole(step or 1)
  spend((to + 0.0 - from) / divisor(step))
  for value = from, to - (step > 0 and 1 or -1), step do
    list[#list + 1] = value
  end
  return list
end

---A function of a list, or of several values, that takes them in turn.
---@param combine fun(a: any, b: any): any
---@param start any
---@return function
local function folding(combine, start)
  return function(...)
    local result = start
    for _, item in ipairs(select("#", ...) > 1 and { ... } or python.list(...)) do
      result = result and combine(result, item) or item
    end
    return result or fail "a list is empty"
  end
end

-- Each function, with the fewest and the most arguments that it takes.
-- stylua: ignore
python.FUNCTIONS = {
  range = { range, 1, 3 }, list = { python.list, 1, 1 }, tuple = { python.list, 1, 1 },
  len = { function(a) return type(a) == "string" and utf8.len(a) or #python.list(a) end, 1, 1 },
  min = { folding(math.min), 1, 255 }, max = { folding(math.max), 1, 255 },
  sum = { folding(function(a, b) return python.apply("+", a, b) end, 0), 1, 1 },
  all = { folding(function(a, b) return python.is_true(b) and a or 0 end, 1), 1, 1 },
  any = { folding(function(a, b) return python.is_true(b) and 1 or a end, 0), 1, 1 },
  abs = { math.abs, 1, 1 }, pow = { function(a, b) return python.apply("**", a, b) end, 2, 2 },
  int = { function(a) return whole(tonumber(a) < 0 and math.ceil(a) or math.floor(a)) end, 1, 1 },
  float = { function(a) return a + 0.0 end, 1, 1 },
  bool = { function(a) return python.is_true(a) and 1 or 0 end, 1, 1 },
  round = { function(a) return whole(math.floor((a % 1 < 0.5 or a % 2 == 0.5) and a or a + 0.5)) end, 1, 1 },
  ["math.ceil"] = { math.ceil, 1, 1 }, ["math.floor"] = { math.floor, 1, 1 },
}

return python
