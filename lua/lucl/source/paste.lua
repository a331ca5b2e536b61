-- Pastes headers into a source, with #line to keep their places. So folders may have any name, and a driver's cache
-- or a sweep's journal notices an edited header. A header is pasted wherever it may be included, and the compiler's
-- conditionals choose among them. A name that macros compute is asked of the compiler: see source/init.lua.
local comments = require "lucl.source.comments"
local directives = require "lucl.source.directives"
local errors = require "lucl.errors"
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
---@field computed integer how many includes compute their header's name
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
---@field definitions table<string, { value: string?, branch: lucl.Branch }> each macro's last #define or #undef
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

---A macro's value, if that is the same whichever branches the compiler took.
---@param name string
---@return string?
function Paster:sure_value(name)
  local definition = self.definitions[name]
  return definition and not definition.branch.closed and not self.restores_macros and definition.value or nil
end

---@param operand string of #include or __has_include
---@return string? target `"name"` or `<name>`, if it is written out there or is the value of one macro
---@return boolean is_computed only the compiler can tell it
function Paster:target(operand)
  local word = operand:match "^[%w_]+"
  if not word then return operand:match '^"[^"]*"' or operand:match "^<[^>]*>", false end
  local target = (self:sure_value(word) or ""):match '^%s*("[^"]*")$'
  return target, not target and self.definitions[word] ~= nil
end

---@param file lucl.SourceFile
---@param target string?
---@return lucl.SourceFile?
function Paster:find(file, target)
  return target and headers.find(self.search, target, file.path:match "^.*/" or "")
end

---The header that an #include reads, if lucl finds it.
---@param file lucl.SourceFile
---@param operand string
---@param site string identifies the directive, and the chain of includes that led to it
---@return lucl.SourceFile?
function Paster:included(file, operand, site)
  local target, is_computed = self:target(operand)
  if not is_computed then return self:find(file, target) end
  self.computed = self.computed + 1
  self:add(("#lucl_computed %s %s\n"):format(site, operand))
  target = self.targets and self.targets[site]
  local header = self:find(file, target)
  if not self.targets or target and not header then self:give_up(file, "computes a header's name with macros") end
  return header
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
    local stops = header.once == "always" or header.guard and self:sure_value(header.guard)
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
      local target, is_computed = self:target(test:match "%(%s*(.*)%)$")
      if is_computed then self:give_up(file, "computes the name in a __has_include") end
      local header = self:find(file, target)
      if not header then return nil end
      self:register(header)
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
    self.definitions[name] = { value = directive.name == "define" and value or nil, branch = self.branches.current }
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
    local header = name == "include" and self:included(file, rest, site .. "_" .. i)
    local answered = (name == "if" or name == "elif") and self:answer_has_include(file, rest) or rest
    if header then
      local is_bare = rest:find '^"[^"]*"$' or rest:find "^<[^>]*>$" or rest:find "^[%w_]+$"
      drop(directive, is_bare and "^#%s*include%s*" .. rest:gsub("%p", "%%%0") or nil)
      if self:needs(header) then
        self:add "\n"
        self:paste(header, depth + 1, site .. "_" .. i)
        has_included = true
      end
      if not self.open[header.identity] or text:sub(directive.first, copied):find "\n" then mark_line() end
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
