-- Pastes headers into a source, with #line to keep their places. So folders may have any name, and a driver's cache
-- or a sweep's journal notices an edited header. A header is pasted wherever it may be included, and the compiler's
-- conditionals choose among them.
local comments = require "lucl.source.comments"
local directives = require "lucl.source.directives"
local errors = require "lucl.errors"
local headers = require "lucl.source.headers"
local macros = require "lucl.source.macros"
local tables = require "lucl.tables"

local paste = {}

local DEEPEST, MOST_INCLUDES = 100, 10000
local RESERVED_NAMES = { "^_[_%u]", "^CL_", "^cl_" }
local DRIVERS_NAMES = { "^[_%u]", "^cl_" } -- such as FLT_DIG
local LEVEL = "__INCLUDE_LEVEL__"

---@class lucl.Pasted
---@field text string
---@field headers lucl.SourceFile[]
---@field consulted table<string, true> the macros that decided what was pasted
---@field unknown string? why the text may lack something that the compiler would read

---@class (private) lucl.Paster
---@field search lucl.HeaderSearch
---@field pieces string[]
---@field size integer
---@field count integer of includes so far
---@field headers lucl.SourceFile[]
---@field numbers table<string, integer> of each header, by its identity
---@field open table<string, boolean> by identity
---@field branches lucl.Branches
---@field macros lucl.Macros
---@field marks lucl.Marks
---@field restored table<string, lucl.SourceFile> where each macro is named by a pop_macro
---@field unknown string?
local Paster = {}
Paster.__index = Paster

---@param text string
function Paster:add(text)
  self.pieces[#self.pieces + 1] = text
  self.size = self.size + #text
  if self.size > headers.LARGEST then errors.raise "with its headers, the source is larger than 16 MiB, the limit" end
end

---@param line string with no #
function Paster:add_conditional(line)
  self:add("#" .. line .. "\n")
  self.branches:follow { name = line:match "^%a+", rest = "", first = 0, last = 0 }
end

---@param file lucl.SourceFile
---@param why string
function Paster:give_up(file, why)
  self.unknown = self.unknown or ("%s %s"):format(file.path, why)
end

---A header that a directive may name.
---@class (private) lucl.Choice
---@field target string `"name"` or `<name>`
---@field header lucl.SourceFile?
---@field expansions lucl.Expansion[] those that give this name

---Whether an expansion took a word for no macro that matches one of these patterns.
---@param choice lucl.Choice
---@param patterns string[]
---@return boolean
local function assumes_undefined(choice, patterns)
  for _, expansion in ipairs(choice.expansions) do
    for name, definition in pairs(expansion.assumed) do
      for _, pattern in ipairs(definition == "" and patterns or {}) do
        if name:find(pattern) then return true end
      end
    end
  end
  return false
end

---@param file lucl.SourceFile
---@param operand string of #include or __has_include
---@return lucl.Choice[] choices none unless some header is found
function Paster:choices(file, operand)
  local expansions = operand:find '^["<]' and { { text = operand, assumed = {} } } or self.macros:expansions(operand)
  if not expansions then self:give_up(file, "computes a header's name in too many ways") end
  local choices, by_target, is_found = {}, {}, false
  for _, expansion in ipairs(expansions or {}) do
    local target = expansion.text:match '^"[^"]*"' or expansion.text:match "^<[^>]*>"
    if target and not by_target[target] then
      local header = headers.find(self.search, target, file.path:match "^.*/" or "")
      by_target[target] = { target = target, header = header, expansions = {} }
      choices[#choices + 1] = by_target[target]
      is_found = is_found or header ~= nil
    end
    if target then table.insert(by_target[target].expansions, expansion) end
    if expansion.assumed.__FILE__ then self:give_up(file, "computes a header's name from __FILE__") end
  end
  for _, choice in ipairs(choices) do
    if not choice.header and assumes_undefined(choice, is_found and RESERVED_NAMES or DRIVERS_NAMES) then
      self:give_up(file, "computes a header's name from a macro that the driver may define")
    end
  end
  return is_found and choices or {}
end

---@param choice lucl.Choice
---@return string
function Paster:condition(choice)
  local terms = {}
  for i, expansion in ipairs(choice.expansions) do
    terms[i] = "(" .. self.macros:condition(expansion, self.marks) .. ")"
  end
  return table.concat(terms, " || ")
end

---@param header lucl.SourceFile
---@return integer number
function Paster:register(header)
  if not self.numbers[header.identity] then
    self.headers[#self.headers + 1] = header
    self.numbers[header.identity] = #self.headers
  end
  return self.numbers[header.identity]
end

---Whether a header has to be pasted here. One that includes itself, however indirectly, usually meets its own guard.
---@param header lucl.SourceFile
---@return boolean
function Paster:needs(header)
  local is_repeat = self.numbers[header.identity] ~= nil
  self:register(header)
  if self.open[header.identity] then
    local stops = header.once == "always" or header.guard and self.macros:surely_defined(header.guard)
    if not stops then self:give_up(header, "includes itself") end
    return false
  end
  local is_crowded = self.size > headers.LARGEST // 2 or self.count > MOST_INCLUDES // 2
  if is_crowded and is_repeat and (header.guard or header.once) then
    self:give_up(header, "is included too often to be pasted each time")
    return false
  end
  return true
end

---@param operand string
---@param choices lucl.Choice[]
---@param depth integer
function Paster:paste_any(operand, choices, depth)
  for i, choice in ipairs(choices) do
    self:add_conditional((i == 1 and "if " or "elif ") .. self:condition(choice))
    if not choice.header then
      self:add(("#include %s\n"):format(choice.target))
    elseif self:needs(choice.header) then
      self:paste(choice.header, depth + 1)
    end
  end
  self:add_conditional "else"
  self:add(("#include %s\n"):format(operand))
  self:add_conditional "endif"
end

---Answers each __has_include that finds a header. The others are left to the driver, which has headers of its own.
---@param file lucl.SourceFile
---@param condition string
---@return string
function Paster:answer_has_include(file, condition)
  return (
    condition:gsub("%f[%w_]__has_include%s*%b()", function(test)
      local terms = {}
      for _, choice in ipairs(self:choices(file, test:match "%(%s*(.*)%)$")) do
        if choice.header then
          self:register(choice.header)
          terms[#terms + 1] = self:condition(choice)
        end
      end
      if #terms > 0 then return ("(%s || %s)"):format(table.concat(terms, " || "), test) end
    end)
  )
end

---Notes the ways of reading a header that pasting cannot follow.
---@param file lucl.SourceFile
function Paster:check(file)
  local text = file.text
  for _, hash in ipairs { "%:", "??=" } do
    if text:find(hash, 1, true) and ("\n" .. text):find("\n[ \t]*" .. hash:gsub("%p", "%%%0") .. "%s*%l") then
      self:give_up(file, "spells # as " .. hash)
    end
  end
  if text:find("_Pragma", 1, true) and text:find '[("]%s*once%s*[)"]' then
    self:give_up(file, "uses _Pragma for once")
  end
  for name in (text:find("pop_macro", 1, true) and text or ""):gmatch 'pop_macro[%s(\\]*"([%w_]+)' do
    self.restored[name] = file
  end
  for _, directive in ipairs(file.directives) do
    local name, rest = directive.name, directive.rest
    if name == "include_next" or name == "import" or name == "embed" then self:give_up(file, "uses #" .. name) end
    local is_in_macro = name == "define" and rest:find("__has_include", 2, true)
    if is_in_macro or rest:find("__has_include_next", 1, true) and rest:find "__has_include_next%s*%(" then
      self:give_up(file, "looks for a header through a macro or __has_include_next")
    end
  end
end

---@param file lucl.SourceFile
---@param depth integer
function Paster:paste(file, depth)
  self.count = self.count + 1
  if depth > DEEPEST or self.count > MOST_INCLUDES then
    errors.raise("%s: includes may nest %d deep, and number %d in all", file.path, DEEPEST, MOST_INCLUDES)
  end
  local text = file.text
  self:check(file)
  local once = depth > 0 and file.once and "lucl_once_" .. self.numbers[file.identity]
  local is_once_at_top = once and (file.once == "always" or file.guard)
  if once then self:add_conditional("ifndef " .. once) end
  if is_once_at_top then self:add(("#define %s\n"):format(once)) end

  local copied, line_number, has_included = 0, 1, false
  local function skip_to(last)
    local piece = text:sub(copied + 1, last)
    copied = last
    line_number = line_number + select(2, piece:gsub("\n", ""))
    return piece
  end
  local function mark_line()
    self:add(('#line %d "%s"\n'):format(line_number, headers.label(file.path)))
  end
  ---Copies the text up to a directive and drops it: as far as the pattern matches, or all of it.
  local function drop(directive, pattern)
    self:add(skip_to(directive.first - 1))
    local last = pattern and select(2, text:find(pattern, directive.first))
    skip_to(last and last <= directive.last and last or directive.last)
  end

  mark_line()
  self.open[file.identity] = true
  for _, directive in ipairs(file.directives) do
    local name, rest = directive.name, directive.rest
    local choices = name == "include" and self:choices(file, rest) or {}
    local answered = (name == "if" or name == "elif") and self:answer_has_include(file, rest) or rest
    if #choices == 1 then
      local is_bare = rest == choices[1].target or rest:find "^[%w_]+$"
      drop(directive, is_bare and "^#%s*include%s*" .. rest:gsub("%p", "%%%0") or nil)
      if self:needs(choices[1].header) then
        self:add "\n"
        self:paste(choices[1].header, depth + 1)
        has_included = true
      end
      if not self.open[choices[1].header.identity] or text:sub(directive.first, copied):find "\n" then mark_line() end
    elseif #choices > 1 then
      drop(directive)
      self:add "\n"
      self:paste_any(rest, choices, depth)
      has_included = true
      mark_line()
    elseif name == "pragma" and rest == "once" then
      drop(directive, "^#%s*pragma%s+once")
      if once and not is_once_at_top then self:add("#define " .. once) end
    elseif answered ~= rest then
      drop(directive)
      self:add(("#%s %s"):format(name, answered))
      has_included = true
    end
    self.branches:follow(directive)
    self.macros:follow(directive, self.branches.current)
    -- The #line after a header is skipped with it, in a branch that is not taken.
    local leaves_branch = directives.CONTINUES[name] or name == "endif"
    if (has_included and leaves_branch or answered ~= rest) and directive.last < #text then
      self:add(skip_to(directive.last + 1))
      mark_line()
    end
  end
  self:add(text:sub(copied + 1))
  self.open[file.identity] = nil
  self:add "\n\n"
  if once then self:add_conditional "endif" end
end

---A pasted header would find itself at its includer's level.
---@param text string
---@return boolean
local function asks_for_level(text)
  return text:find(LEVEL, 1, true) ~= nil and comments.blank(text):find(LEVEL, 1, true) ~= nil
end

---@param preamble string #define and #undef lines that will come before the text
---@param sources lucl.SourceFile[] to be joined
---@param search lucl.HeaderSearch
---@return lucl.Pasted
function paste.headers(preamble, sources, search)
  local paster = setmetatable({
    search = search,
    pieces = {},
    size = 0,
    count = 0,
    headers = {},
    numbers = {},
    open = {},
    branches = directives.branches(),
    macros = macros.new(),
    marks = directives.marks(),
    restored = {},
  }, Paster)
  for _, directive in ipairs((directives.read(preamble))) do
    paster.macros:follow(directive, paster.branches.current)
  end
  for _, source in ipairs(sources) do
    paster:paste(source, 0)
  end
  for _, name in ipairs(tables.sorted_keys(paster.restored)) do
    if paster.macros.consulted[name] then
      paster:give_up(paster.restored[name], "names a header through a macro that pop_macro restores")
    end
  end
  local text = paster.marks:apply(table.concat(paster.pieces))
  if paster.headers[1] and asks_for_level(preamble .. text) then
    paster:give_up(sources[#sources], "or one of its headers uses " .. LEVEL)
  end
  return { text = text, headers = paster.headers, consulted = paster.macros.consulted, unknown = paster.unknown }
end

return paste
