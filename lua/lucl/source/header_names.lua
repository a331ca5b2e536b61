-- The names that macros can make of an #include's operand. A sweep is planned with no compiler, and still has to know
-- which files it depends on. This handles plain macros only. What it cannot spell is left to the compiler.
local tables = require "lucl.tables"

local MOST_STEPS, LONGEST, MOST_CHOICES = 64, 8192, 64
local APART, JOINED = "\1", "\2" -- stand between tokens that touch but stay two, and for ##

---@param list string such as "(a, f(b, c))"
---@return string[]
local function items(list)
  local found, from, depth = {}, 2, 0
  for at, mark in list:gmatch "()([(),])" do
    depth = depth + (mark == "(" and 1 or mark == ")" and -1 or 0)
    if depth == 0 or depth == 1 and mark == "," then
      table.insert(found, list:sub(from, at - 1):match "^%s*(.-)%s*$")
      from = at + 1
    end
  end
  return found
end

---A macro's body with its arguments put in.
---@param body string
---@param arguments table<string, string> by parameter
---@param expand fun(text: string): string
---@return string
local function substitute(body, arguments, expand)
  body = body:match("^%s*(.-)%s*$"):gsub("%s*##%s*", JOINED):gsub("#%s+", "#")
  local filled = body:gsub("()(#?)([%w_]+)()", function(first, hash, word, after)
    local value, is_in_string = arguments[word], select(2, body:sub(1, first):gsub('"', "")) % 2 == 1
    if not value or is_in_string then return nil end
    if hash == "#" then return '"' .. value:gsub("%s+", " ") .. '"' end
    return body:sub(first - 1, after):find(JOINED) and value or APART .. expand(value) .. APART
  end)
  return (filled:gsub(APART .. "*" .. JOINED .. APART .. "*", ""))
end

---@param operand string
---@param definition_of fun(name: string): string|false what follows the name in its #define
---@return string? target `"name"` or `<name>`
local function spell(operand, definition_of)
  local steps = 0
  local function expand(text)
    local at = text:find '[%w_"]'
    while at and steps <= MOST_STEPS do
      local word = text:match('^"[^"]*"?', at) or text:match("^%d[%w_.]*", at) or text:match("^[%w_]+", at)
      local definition = word:find "^[%a_]" and definition_of(word)
      local parameters = definition and definition:match "^%b()" or ""
      local call = parameters == "" and "" or text:match("^[%s" .. APART .. "]*%b()", at + #word)
      if definition and call then
        local names, values, arguments = items(parameters), items(call:match "%(.*" or ""), {}
        for i, name in ipairs(names) do
          arguments[name] = values[i]
        end
        steps = (#names ~= #values or #text > LONGEST) and math.huge or steps + 1
        local body = substitute(definition:sub(#parameters + 1), arguments, expand)
        text = text:sub(1, at - 1) .. APART .. body .. APART .. text:sub(at + #word + #call)
      end
      at = text:find('[%w_"]', definition and call and at or at + #word)
    end
    return text
  end
  local target = expand(operand):gsub(APART, "")
  return steps <= MOST_STEPS and (target:match '^"[^"]*"$' or target:match "^<[^>]*>$") or nil
end

---@param operand string
---@param definitions_of fun(name: string): table each that may hold, as a list with false for none
---@return string[] targets for each choice among the definitions
---@return boolean is_sure there was no choice
return function(operand, definitions_of)
  local choices, targets = { {} }, {}
  for _, chosen in ipairs(choices) do
    targets[#targets + 1] = spell(operand, function(name)
      if chosen[name] == nil then
        local definitions = definitions_of(name)
        chosen[name] = definitions[1]
        for i = 2, #choices < MOST_CHOICES and #definitions or 0 do
          table.insert(choices, tables.copy(chosen, { [name] = definitions[i] }))
        end
      end
      return chosen[name]
    end)
  end
  return tables.sorted_keys(tables.set(targets)), #choices == 1
end
