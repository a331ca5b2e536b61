-- The macros and functions of a source, and the words that each can lead to. It is read from the text, with every
-- branch of every #if, so it tells what the compiler may see. Where that must be exact, the compiler is asked.
local comments = require "lucl.source.comments"
local directives = require "lucl.source.directives"

local index = {}

---The names and numbers in some code, with "##" if it pastes tokens.
---@param code string with no comments
---@param words string[]? gets them
---@return string[]
function index.words(code, words)
  words = words or {}
  for word in code:gmatch "[%w_]+" do
    words[#words + 1] = word
  end
  if code:find("##", 1, true) then words[#words + 1] = "##" end
  return words
end

---How many of a name's first characters `##` could put together from these words and from numbers.
---@param name string
---@param has table<string, true>
---@return integer
local function pasted_length(name, has)
  local is_formed, longest = { [0] = true }, 0
  for first = 1, #name do
    for last = first, is_formed[first - 1] and #name or 0 do
      local piece = name:sub(first, last)
      is_formed[last] = is_formed[last] or has[piece] or piece:find "^%d+$"
      if is_formed[last] then longest = math.max(longest, last) end
    end
  end
  return longest
end

---These words and all that they lead to, through any number of steps.
---@param words string[]
---@param leads_to fun(word: string): string[]?
---@param pastable string[]? names that also count once "##" is reached, if it could make them
---@param start_suffices boolean? such a name counts even if only its start could be made
---@return string[] reached in the order found
---@return table<string, true> has the same as a set
function index.reach(words, leads_to, pastable, start_suffices)
  local reached, has = {}, {}
  local function add(list)
    for _, word in ipairs(list or {}) do
      if not has[word] then reached[#reached + 1] = word end
      has[word] = true
    end
  end
  add(words)
  for i, word in ipairs(reached) do
    add(leads_to(word))
    for _, name in ipairs(i == #reached and has["##"] and pastable or {}) do
      if not has[name] and pasted_length(name, has) >= (start_suffices and 1 or #name) then add { name } end
    end
  end
  return reached, has
end

---A block at the top level whose head has a name and a list. Macros can make it something other than a function.
---@class lucl.Function
---@field first integer the position of its head
---@field last integer that of its closing brace
---@field head string without attributes
---@field names table<string, true> each word of the head that a list follows

---@param code string with no comments, literals or directives
---@return lucl.Function[] functions none where the braces do not balance, as they may not across branches
function index.functions(code)
  local functions, from = {}, 1
  if code:gsub("%b{}", ""):find "[{}]" then return functions end
  for open, after in code:gmatch "()%b{}()" do
    local head = code:sub(from, open - 1):reverse():match("^[^;]*"):reverse()
    local found = { first = open - #head, last = after - 1, head = head:gsub("__attribute__%s*%b()", ""), names = {} }
    for name in found.head:gmatch "%f[%w_]([%w_]+)%s*%(" do
      found.names[name] = true
    end
    if next(found.names) then functions[#functions + 1] = found end
    from = after
  end
  return functions
end

---@class lucl.Macro
---@field text string the bodies of all its definitions, a line each
---@field at integer the position of the first
---@field takes_arguments boolean?

---@class lucl.Index
---@field directives lucl.Directive[]
---@field stretches lucl.Stretch[] the code before each directive, and after the last
---@field macros table<string, lucl.Macro>
---@field tested table<string, true> the names that #ifdef, #ifndef or `defined` tests

---@param text string
---@return lucl.Index
function index.read(text)
  local found, blanked = directives.read(text)
  local self = { directives = found, stretches = {}, macros = {}, tested = {} }
  local branches, copied, after = directives.branches(), 0, nil
  local function add_stretch(last)
    local code = branches.current.is_repeat and "" or comments.without_literals(blanked:sub(copied + 1, last))
    table.insert(self.stretches, { text = code, branch = branches.current, at = copied + 1, after = after })
  end
  for _, directive in ipairs(found) do
    add_stretch(directive.first - 1)
    branches:follow(directive)
    copied, after = directive.last, directive.name
    local name, body = directive.rest:match "^([%w_]+)(.*)"
    if name and directive.name == "define" and not branches.current.is_repeat then
      local macro = self.macros[name] or { text = "", at = directive.first }
      self.macros[name] = macro
      macro.takes_arguments = macro.takes_arguments or body:find "^%(" ~= nil
      macro.text = macro.text .. body:gsub("^%b()", "") .. "\n"
    elseif name and directive.name:find "ifn?def$" then
      self.tested[name] = true
    end
    for tested in directive.rest:gmatch "%f[%w_]defined[ \t(]+([%w_]+)" do
      self.tested[tested] = true
    end
  end
  add_stretch(#blanked)
  return self
end

return index
