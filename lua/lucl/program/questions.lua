-- What lucl asks the compiler within a program's own build, so that no second one is needed: the types of the kernels'
-- parameters, whether any printf is left, and which defines the source replaces.
local declarations = require "lucl.program.declarations"
local directives = require "lucl.program.directives"
local probe = require "lucl.program.probe"
local tables = require "lucl.tables"

local questions = {}

---@class lucl.Questions
---@field found lucl.Declarations
---@field probe lucl.Probe
---@field printf integer[]|true the records of the branches that mention it; true where that is certain or not known
---@field redefines table<string, integer[]|true> the same, for the branches that define each watched name

---@param asked lucl.Probe
---@param branches lucl.Branch[]
---@return integer[]|true
local function ask_any_taken(asked, branches)
  for _, branch in ipairs(branches) do
    if branch.number == 0 then return true end
  end
  local records, seen = {}, {}
  for _, branch in ipairs(branches) do
    if not seen[branch] then records[#records + 1] = asked:ask_taken(branch) end
    seen[branch] = true
  end
  return records
end

---Whether a branch lies under `#ifndef name`.
---@param branch lucl.Branch?
---@param name string
---@return boolean
local function gives_default(branch, name)
  return branch ~= nil and (directives.tests_undefined(branch.opened_by) == name or gives_default(branch.parent, name))
end

---@param unit lucl.Unit
---@return lucl.Questions
function questions.plan(unit)
  local found = declarations.read(unit.text)
  local asked = probe.new(found)
  -- Where the driver reads the headers, their macros may change any declaration.
  for _, name in ipairs(unit.outline and {} or found:parameter_types()) do
    asked:ask_declared(name)
  end

  local printing, defining, undefined = {}, {}, {}
  for _, stretch in ipairs(found.stretches) do
    if stretch.text:find("printf", 1, true) then printing[#printing + 1] = stretch.branch end
  end
  local branches = directives.branches()
  for _, directive in ipairs(found.directives) do
    branches:follow(directive)
    local name = directive.rest:match "^[%w_]*"
    local is_watched = unit.watched and unit.watched[name] and directive.first > unit.preamble_size
    if directive.name == "undef" and is_watched then undefined[name] = true end
    if directive.name == "define" then
      if directive.rest:find("printf", 1, true) then printing[#printing + 1] = branches.current end
      if is_watched and (undefined[name] or not gives_default(branches.current, name)) then
        defining[name] = defining[name] or {}
        table.insert(defining[name], branches.current)
      end
    end
  end
  local plan = { found = found, probe = asked, redefines = {} }
  plan.printf = unit.outline and true or ask_any_taken(asked, printing)
  for _, name in ipairs(tables.sorted_keys(defining)) do
    plan.redefines[name] = ask_any_taken(asked, defining[name])
  end
  return plan
end

---@param records integer[]|true
---@param answers lucl.Answers?
---@return boolean? taken nil where the compiler gave no answers
function questions.any_taken(records, answers)
  if records == true then return true end
  if #records > 0 and not answers then return nil end
  for _, record in ipairs(records) do
    if answers and answers:taken(record) then return true end
  end
  return false
end

return questions
