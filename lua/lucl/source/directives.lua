-- A text's preprocessor directives, and the branches that its conditionals open. lucl never evaluates a condition: it
-- marks a branch with a macro, and has the compiler test for the mark.
local comments = require "lucl.source.comments"
local tables = require "lucl.tables"

local directives = {}

local BLANKS = tables.set { (" \t\f\v"):byte(1, -1) }

---@class lucl.Directive
---@field name string such as "include"
---@field rest string what follows the name, without comments
---@field first integer the position of its #
---@field last integer the position before its final newline

---@param text string
---@return lucl.Directive[]
---@return string blanked the text without its comments
function directives.read(text)
  local blanked, found = comments.blank(text), {}
  local first = blanked:find("#", 1, true)
  while first do
    local line, before = blanked:match("^[^\n]*", first + 1), first - 1
    while before > 0 and BLANKS[blanked:byte(before)] do
      before = before - 1
    end
    local last = first + #line
    local written = text:sub(first + 1, last)
    local joined = written:find("\\\n", 1, true) and comments.blank((written:gsub("\\\n", ""))) or line
    local name, rest = joined:match "^%s*([%w_]*)%s*(.*)"
    if name:find "^%d" then -- GNU's short form
      name, rest = "line", name .. " " .. rest
    end
    if name == "include" and rest:find "^<" then rest = written:match "<[^>\n]*//[^>\n]*>" or rest end
    if before == 0 or blanked:sub(before, before) == "\n" then
      found[#found + 1] = { name = name, rest = rest:match "^.*%S" or "", first = first, last = last }
    end
    first = blanked:find("#", last + 1, true)
  end
  return found, blanked
end

---The macro that an `#ifndef X` or an `#if !defined(X)` tests.
---@param directive lucl.Directive?
---@return string?
function directives.tests_undefined(directive)
  if not directive then return nil end
  if directive.name == "ifndef" then return directive.rest:match "^[%w_]+" end
  return directive.name == "if" and directive.rest:match "^!%s*defined[%s(]+([%w_]+)[%s)]*$" or nil
end

---@param directive lucl.Directive a #line
---@return integer? number of the next line; nil where a macro gives it or the file's name
---@return string? file
function directives.line(directive)
  local digits, rest = directive.rest:match "^(%d+)%s*(.*)"
  local file = digits and rest:match '^"(.*)"'
  return (file or rest == "") and math.tointeger(tonumber(digits)) or nil, file
end

directives.OPENS = { ["if"] = true, ifdef = true, ifndef = true }
directives.CONTINUES = { elif = true, elifdef = true, elifndef = true, ["else"] = true }

---@param name string a directive's
---@return boolean
function directives.is_conditional(name)
  return directives.OPENS[name] or directives.CONTINUES[name] or name == "endif"
end

---The lines from an #if, #elif or #else to the next directive of the same conditional.
---@class lucl.Branch
---@field number integer in the order of the text; 0 is the text outside all conditionals
---@field parent lucl.Branch?
---@field opened_by lucl.Directive?
---@field closed boolean?
---@field is_repeat boolean? it lies behind an include guard that has been passed before, so the compiler skips it

---Follows the conditionals of a text as its directives are met.
---@class lucl.Branches
---@field current lucl.Branch
---@field private count integer
---@field private guarded table<string, lucl.Branch> where each include guard's macro has been defined
local Branches = {}
Branches.__index = Branches

---@return lucl.Branches
function directives.branches()
  return setmetatable({ current = { number = 0 }, count = 0, guarded = {} }, Branches)
end

---@param directive lucl.Directive
function Branches:follow(directive)
  local name = directive.rest:match "^[%w_]*"
  if directive.name == "undef" then self.guarded[name] = nil end
  if directive.name == "pragma" and name == "pop_macro" then self.guarded = {} end
  local is_guard = directive.name == "define" and directives.tests_undefined(self.current.opened_by) == name
  if is_guard and not self.current.is_repeat then self.guarded[name] = self.current.parent end
  if not directives.is_conditional(directive.name) then return end
  if not directives.OPENS[directive.name] and self.current.parent then
    self.current.closed = true
    self.current = self.current.parent
  end
  if directive.name == "endif" then return end
  self.count = self.count + 1
  local guarded = self.guarded[directives.tests_undefined(directive)]
  local is_repeat = self.current.is_repeat or guarded and not guarded.closed
  self.current = { number = self.count, parent = self.current, opened_by = directive, is_repeat = is_repeat }
end

---Defines `lucl_branch_NUMBER` at the start of some branches. Every line keeps its number.
---@param text string
---@param wanted table<integer, true> the numbers of those branches
---@param found lucl.Directive[]? the text's directives, if they have been read
---@return string
function directives.mark(text, wanted, found)
  if not next(wanted) then return text end
  local pieces, branches = {}, directives.branches()
  local copied, next_line = 0, 1
  local shifted = {} -- branches with an added line. Their #line is skipped with them, so another follows their end
  for _, directive in ipairs(found or directives.read(text)) do
    local left = branches.current
    branches:follow(directive)
    local marked = branches.current.opened_by == directive and wanted[branches.current.number]
    local is_line = directive.name == "line"
    if marked or is_line or left.closed and shifted[left] then
      local piece = text:sub(copied + 1, directive.last + 1)
      pieces[#pieces + 1] = piece
      copied = directive.last + 1
      next_line = next_line + select(2, piece:gsub("\n", ""))
      if is_line then
        next_line = directives.line(directive) or next_line
      elseif copied <= #text then
        local mark = marked and ("#define lucl_branch_%d\n"):format(branches.current.number) or ""
        pieces[#pieces + 1] = ("%s#line %d\n"):format(mark, next_line)
        shifted[branches.current] = true
      end
    end
  end
  return table.concat(pieces) .. text:sub(copied + 1)
end

return directives
