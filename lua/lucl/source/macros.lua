-- What a macro may expand to. A macro has a definition in each branch that defines it, so a text has several
-- expansions, each with the condition under which the compiler would make it.
local tables = require "lucl.tables"

local macros = {}

local MOST_EXPANSIONS, MOST_STEPS, DEEPEST = 256, 20000, 100
local UNDEFINED = ""

---@class (private) lucl.MacroToken
---@field text string
---@field spaced boolean? white space comes before it
---@field hidden table<string, true> the macros that it came from, which may not expand again

---@param text string
---@return lucl.MacroToken[]
local function tokenize(text)
  local tokens, after = {}, 1
  local at = text:find "%S"
  while at do
    local word = text:match("^%.?%d[%w_.]*", at)
      or text:match("^[%w_]+", at)
      or text:match('^"[^"]*"', at)
      or text:match("^##", at)
      or text:sub(at, at)
    tokens[#tokens + 1] = { text = word, spaced = at > after, hidden = {} }
    after = at + #word
    at = text:find("%S", after)
  end
  return tokens
end

---@param tokens lucl.MacroToken[]
---@return string
local function spell(tokens)
  local words = {}
  for i, token in ipairs(tokens) do
    words[i] = i > 1 and token.spaced and " " .. token.text or token.text
  end
  return table.concat(words)
end

---Takes a call's arguments off a stack of tokens.
---@param stack lucl.MacroToken[] with the opening parenthesis on top
---@param parameters string[]
---@return table<string, lucl.MacroToken[]> by parameter
local function pop_arguments(stack, parameters)
  local arguments, position, depth = {}, 1, 0
  for _, parameter in ipairs(parameters) do
    arguments[parameter] = {}
  end
  table.remove(stack)
  while #stack > 0 do
    local token = table.remove(stack)
    if token.text == ")" and depth == 0 then break end
    if token.text == "(" then depth = depth + 1 end
    if token.text == ")" then depth = depth - 1 end
    if token.text == "," and depth == 0 and position < #parameters then
      position = position + 1
    elseif parameters[position] then
      table.insert(arguments[parameters[position]], token)
    end
  end
  return arguments
end

---One expansion, as the C standard describes it.
---@class (private) lucl.Expander
---@field definition_of fun(name: string): string
---@field steps integer
local Expander = {}
Expander.__index = Expander

---@param body lucl.MacroToken[]
---@param arguments table<string, lucl.MacroToken[]>
---@param depth integer
---@return lucl.MacroToken[]
function Expander:substitute(body, arguments, depth)
  local result = {}
  local function is(position, text)
    return body[position] ~= nil and body[position].text == text
  end
  local pasted_onto = nil -- the token that the next ## extends
  for i, token in ipairs(body) do
    local part = arguments[token.text] or { token }
    local quoted = arguments[token.text] and is(i - 1, "#")
    if quoted then
      part = { { text = '"' .. spell(part) .. '"', hidden = {} } }
    elseif arguments[token.text] and not is(i - 1, "##") and not is(i + 1, "##") then
      part = self:expand(part, depth + 1)
    end
    if token.text ~= "##" and not (token.text == "#" and body[i + 1] and arguments[body[i + 1].text]) then
      if not is(i - 1, "##") then pasted_onto = nil end
      for position, piece in ipairs(part) do
        if position == 1 and pasted_onto then
          pasted_onto.text = pasted_onto.text .. piece.text
        else
          pasted_onto = tables.copy(piece)
          if position == 1 then pasted_onto.spaced = body[quoted and i - 1 or i].spaced end
          result[#result + 1] = pasted_onto
        end
        self.steps = self.steps + #piece.text
      end
    end
  end
  return result
end

---@param tokens lucl.MacroToken[]
---@param depth integer
---@return lucl.MacroToken[]
function Expander:expand(tokens, depth)
  local result, stack = {}, {}
  local function push(list)
    for i = #list, 1, -1 do
      stack[#stack + 1] = list[i]
    end
  end
  push(tokens)
  if depth > DEEPEST then self.steps = MOST_STEPS end
  while #stack > 0 and self.steps < MOST_STEPS do
    local token = table.remove(stack)
    local expands = token.text:find "^[%a_]" and not token.hidden[token.text]
    local definition = expands and self.definition_of(token.text) or UNDEFINED
    local list, body = definition:match "^[%w_]+%(([^)]*)%)(.*)"
    if definition == UNDEFINED or list and not (#stack > 0 and stack[#stack].text == "(") then
      result[#result + 1] = token
    else
      local parameters = {}
      for parameter in (list or ""):gmatch "[%w_.]+" do
        parameters[#parameters + 1] = parameter:match "^[%w_]+" or "__VA_ARGS__"
      end
      local arguments = list and pop_arguments(stack, parameters) or {}
      local replacement = self:substitute(tokenize(body or definition:sub(#token.text + 1)), arguments, depth)
      for _, made in ipairs(replacement) do
        made.hidden = tables.copy(made.hidden, token.hidden, { [token.text] = true })
      end
      if replacement[1] then replacement[1].spaced = token.spaced end
      push(replacement)
    end
  end
  return result
end

---The #define and #undef lines met so far.
---@class lucl.Macros
---@field consulted table<string, true> the names whose definitions an answer has depended on
---@field private history table<string, { definition: string, branch: lucl.Branch }[]>
local Macros = {}
Macros.__index = Macros

---@return lucl.Macros
function macros.new()
  return setmetatable({ history = {}, consulted = {} }, Macros)
end

---@param directive lucl.Directive
---@param branch lucl.Branch that holds it
function Macros:follow(directive, branch)
  local name = (directive.name == "define" or directive.name == "undef") and directive.rest:match "^[%w_]+"
  if not name then return end
  self.history[name] = self.history[name] or {}
  table.insert(self.history[name], {
    definition = directive.name == "define" and directive.rest or UNDEFINED,
    branch = branch,
  })
end

---The lines that may be the last to have set a macro, latest first. One in a branch that is still open hides all
---before it.
---@private
---@param name string
---@return { definition: string, branch: lucl.Branch? }[] lines the final one counts if no other does
function Macros:candidates(name)
  local lines, history = {}, self.history[name] or {}
  for i = #history, 1, -1 do
    lines[#lines + 1] = history[i]
    if not history[i].branch.closed then return lines end
  end
  lines[#lines + 1] = { definition = UNDEFINED }
  return lines
end

---Whether the text has defined this macro, whichever branches the compiler took.
---@param name string
---@return boolean
function Macros:surely_defined(name)
  for _, line in ipairs(self:candidates(name)) do
    if line.definition == UNDEFINED then return false end
  end
  return true
end

---@class lucl.Expansion
---@field text string
---@field assumed table<string, string> the definition of each name in it, which is "" for one that is no macro

---Everything that a text may expand to.
---@param text string
---@return lucl.Expansion[]? expansions nil where they are too many or too long
function Macros:expansions(text)
  local expansions = { { assumed = {} } }
  for _, expansion in ipairs(expansions) do
    local assumed = expansion.assumed
    local function definition_of(name)
      if assumed[name] then return assumed[name] end
      self.consulted[name] = true
      local lines = self:candidates(name)
      local met = { [lines[1].definition] = true }
      for _, line in ipairs(lines) do
        if not met[line.definition] then
          met[line.definition] = true
          expansions[#expansions + 1] = { assumed = tables.copy(assumed, { [name] = line.definition }) }
        end
      end
      assumed[name] = lines[1].definition
      return assumed[name]
    end
    local expander = setmetatable({ definition_of = definition_of, steps = 0 }, Expander)
    expansion.text = spell(expander:expand(tokenize(text), 0))
    if expander.steps >= MOST_STEPS or #expansions > MOST_EXPANSIONS then return nil end
  end
  return expansions
end

---A condition for #if that holds where the compiler has the definitions that an expansion assumed.
---@param expansion lucl.Expansion
---@param marks lucl.Marks
---@return string
function Macros:condition(expansion, marks)
  local terms = {}
  for _, name in ipairs(tables.sorted_keys(expansion.assumed)) do
    local lines, choices = self:candidates(name), {}
    for i, line in ipairs(lines) do
      local matches = line.definition == expansion.assumed[name] and "1" or "0"
      choices[i] = i < #lines and ("%s ? %s : "):format(marks:taken(line.branch), matches) or matches
    end
    if #lines > 1 then terms[#terms + 1] = "(" .. table.concat(choices) .. ")" end
    if expansion.assumed[name] == UNDEFINED then terms[#terms + 1] = "!defined " .. name end
  end
  return #terms == 0 and "1" or table.concat(terms, " && ")
end

return macros
