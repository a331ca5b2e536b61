-- Pastes headers into a source, with #line to keep their places. So folders may have any name, and a driver's cache
-- or a sweep's journal notices an edited header. A header is pasted wherever it may be included, and the compiler's
-- conditionals choose among them. Where a header's name depends on them, the compiler is asked: see source/init.lua.
local comments = require "lucl.source.comments"
local directives = require "lucl.source.directives"
local errors = require "lucl.errors"
local header_names = require "lucl.source.header_names"
local headers = require "lucl.source.headers"

local paste = {}

local DEEPEST, MOST_INCLUDES = 100, 10000
-- What only the driver can follow: plain text for a quick search, a pattern, and the reason to give.
local UNFOLLOWED = {
  { "%:", "\n[ \t]*%%:%s*%l", "spells # as %:" },
  { "??=", "\n[ \t]*%?%?=%s*%l", "spells # as ??=" },
  { "_Pragma", '[("]%s*once%s*[)"]', "uses _Pragma for once" },
  { "include_next", "#%s*include_next", "uses #include_next" },
  { "import", "#%s*import", "uses #import" },
  { "embed", "#%s*embed", "uses #embed" },
  { "__has_include_next", "#%s*e?l?if[^\n]*__has_include_next%s*%(", "uses __has_include_next" },
  { "__has_include", "#%s*define%s+[%w_]+[^%w_\n][^\n]*__has_include", "looks for a header through a macro" },
}

---@class lucl.Pasted
---@field text string
---@field headers lucl.SourceFile[]
---@field computed integer how many includes only the compiler can name. Until it has, each likely header is pasted
---@field question string the text with a line `#lucl_computed SITE OPERAND` before each of those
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
---@field definitions table<string, { value: string|false, branch: lucl.Branch, before: table? }> by macro, its last
---@field targets table<string, string>? what the compiler said that each computed include names, by its site
---@field computed integer
---@field restores_macros boolean? a pop_macro can undo a #define
---@field has_unsure_line boolean? the effect of a #line in the source depends on a macro or a branch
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

---Each definition that a macro may have here, the latest first. False stands for none.
---@param name string
---@return (string|false)[]
function Paster:definitions_of(name)
  self.search.consulted[name] = true
  local values, definition = {}, self.definitions[name]
  while definition do
    table.insert(values, definition.value)
    if not (definition.branch.closed or self.restores_macros) then return values end
    definition = definition.before
  end
  table.insert(values, false)
  return values
end

---The headers that an operand may name, of those that lucl finds.
---@param file lucl.SourceFile
---@param operand string of #include or __has_include
---@return lucl.SourceFile[]
---@return boolean is_computed only the compiler can tell which it names
function Paster:find(file, operand)
  local word, found = operand:match "^[%w_]+", {}
  local targets, is_sure = { operand:match '^"[^"]*"' or operand:match "^<[^>]*>" }, true
  if word then
    targets, is_sure = header_names(operand, function(name)
      return self:definitions_of(name)
    end)
  end
  for _, target in ipairs(targets) do
    found[#found + 1] = headers.find(self.search, target, file.path:match "^.*/" or "")
  end
  local definition = self.definitions[word]
  if not definition then return found, false end
  -- Where no such header exists, a word in its name may be a macro of the driver's, unless the name is one string.
  return found, not (is_sure and (found[1] or (definition.value or ""):find '^%s*"'))
end

---The headers to paste for an #include.
---@param file lucl.SourceFile
---@param operand string
---@param site string identifies the directive, and the chain of includes that led to it
---@return lucl.SourceFile[]
function Paster:included(file, operand, site)
  local found, is_computed = self:find(file, operand)
  if not is_computed then return found end
  self.computed = self.computed + 1
  self:add(("#lucl_computed %s %s\n"):format(site, operand))
  if self.targets and not self.targets[site] then return {} end -- the compiler skips it
  if self.targets then found = self:find(file, self.targets[site]) end
  if not found[1] then self:give_up(file, "computes a header's name with macros") end
  return found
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
    local guards = header.guard and self:definitions_of(header.guard) or {}
    local stops = header.once == "always" or #guards == 1 and guards[1]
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

---Answers each __has_include that finds a header. The others are left to the driver, which has headers of its own.
---@param file lucl.SourceFile
---@param condition string
---@return string
function Paster:answer_has_include(file, condition)
  return (
    condition:gsub("%f[%w_]__has_include%s*%b()", function(test)
      local found, is_computed = self:find(file, test:match "%(%s*(.-)%s*%)$")
      if is_computed then self:give_up(file, "computes the name in a __has_include") end
      if is_computed or not found[1] then return nil end
      self:register(found[1])
      return ("((1) || %s)"):format(test)
    end)
  )
end

---Notes the ways of reading a header that pasting cannot follow.
---@param file lucl.SourceFile
function Paster:check(file)
  for _, form in ipairs(UNFOLLOWED) do
    local is_used = file.text:find(form[1], 1, true) and ("\n" .. comments.blank(file.text)):find(form[2])
    if is_used then self:give_up(file, form[3]) end
  end
  if file.text:find("pop_macro", 1, true) then self.restores_macros = true end
end

---@param directive lucl.Directive
function Paster:follow(directive)
  self.branches:follow(directive)
  local name, value = directive.rest:match "^([%w_]+)(.*)"
  if name and (directive.name == "define" or directive.name == "undef") then
    self.definitions[name] =
      { value = directive.name == "define" and value, branch = self.branches.current, before = self.definitions[name] }
  end
end

---@param file lucl.SourceFile
---@param depth integer
---@param site string the includes that led here
function Paster:paste(file, depth, site)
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

  local copied, has_included = 0, false
  local line_number, label = 1, headers.label(file.path)
  local renumbered ---@type lucl.Branch? where the file's last #line stands
  local function skip_to(last)
    local piece = text:sub(copied + 1, last)
    copied = last
    line_number = line_number + select(2, piece:gsub("\n", ""))
    return piece
  end
  local function mark_line()
    self:add(('#line %d "%s"\n'):format(line_number, label))
  end
  ---Copies the text up to a directive and drops it: as far as the pattern matches, or all of it.
  local function drop(directive, pattern)
    self:add(skip_to(directive.first - 1))
    local last = pattern and select(2, text:find(pattern, directive.first))
    skip_to(last and last <= directive.last and last or directive.last)
  end

  mark_line()
  self.open[file.identity] = true
  for i, directive in ipairs(file.directives) do
    local name, rest = directive.name, directive.rest
    if name == "include" then self:add(skip_to(directive.first - 1)) end
    local included = name == "include" and self:included(file, rest, site .. "_" .. i) or {}
    local answered = (name == "if" or name == "elif") and self:answer_has_include(file, rest) or rest
    if included[1] then
      local is_bare = rest:find '^"[^"]*"$' or rest:find "^<[^>]*>$" or rest:find "^[%w_]+$"
      drop(directive, is_bare and "^#%s*include%s*" .. rest:gsub("%p", "%%%0") or nil)
      for _, header in ipairs(included) do
        if included[2] then self:add_conditional "if 1" end -- so that no #define in it counts as sure
        if self:needs(header) then
          self:add "\n"
          self:paste(header, depth + 1, site .. "_" .. i)
          has_included = true
        end
        if included[2] then self:add_conditional "endif" end
      end
      if not self.open[included[1].identity] or text:sub(directive.first, copied):find "\n" then mark_line() end
    elseif name == "line" then
      self:add(skip_to(directive.last + 1))
      local number, named = directives.line(directive)
      line_number, label, renumbered = number or line_number, named or label, self.branches.current
      if not number then self.has_unsure_line = true end
    elseif name == "pragma" and rest == "once" then
      drop(directive, "^#%s*pragma%s+once")
      if once and not is_once_at_top then self:add("#define " .. once) end
    elseif answered ~= rest then
      drop(directive)
      self:add(("#%s %s"):format(name, answered))
      has_included = true
    end
    self:follow(directive)
    if renumbered and renumbered.closed and not text:find("^\n#line %d", directive.last + 1) then
      self.has_unsure_line = true
    end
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

---@param text string
---@param word string
---@return boolean
local function mentions(text, word)
  return text:find(word, 1, true) ~= nil and comments.blank(text):find(word, 1, true) ~= nil
end

---@param preamble string #define and #undef lines that will come before the text
---@param sources lucl.SourceFile[] to be joined
---@param search lucl.HeaderSearch
---@param targets table<string, string>? the names of computed includes, by site; nil if no compiler can be asked
---@return lucl.Pasted
function paste.headers(preamble, sources, search, targets)
  local paster = setmetatable({
    search = search,
    targets = targets,
    pieces = {},
    size = 0,
    count = 0,
    computed = 0,
    headers = {},
    numbers = {},
    open = {},
    branches = directives.branches(),
    definitions = {},
  }, Paster)
  for _, directive in ipairs((directives.read(preamble))) do
    paster:follow(directive)
  end
  for i, source in ipairs(sources) do
    paster:paste(source, 0, tostring(i))
  end
  local text, main = table.concat(paster.pieces), sources[#sources]
  if paster.headers[1] and mentions(preamble .. text, "__INCLUDE_LEVEL__") then
    paster:give_up(main, "or one of its headers uses __INCLUDE_LEVEL__") -- a pasted header has its includer's level
  elseif paster.has_unsure_line and mentions(preamble .. text, "__LINE__") then
    paster:give_up(main, "or one of its headers uses __LINE__ after a #line that depends on macros")
  end
  return {
    text = paster.computed > 0 and text:gsub("#lucl_computed [^\n]*\n", "") or text,
    question = text,
    computed = paster.computed,
    headers = paster.headers,
    unknown = paster.unknown,
  }
end

return paste
