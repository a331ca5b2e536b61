-- What lucl asks the compiler within a program's own build, so that no second one is needed: the types of the kernels'
-- parameters, whether any printf is left, and for a sweep what becomes of its defines and includes.
local declarations = require "lucl.types.declarations"
local directives = require "lucl.source.directives"
local probe = require "lucl.types.probe"
local tables = require "lucl.tables"

local questions = {}

local MOST_PLANS = 8 -- that a sweep's worker remembers

---@class lucl.Questions
---@field found lucl.Declarations
---@field probe lucl.Probe
---@field text string? the source with the questions, if there are any
---@field printf lucl.Taken
---@field includes lucl.Taken? an #include that lucl left in the text
---@field redefines table<string, lucl.Taken>? by the name of a sweep's define

---Calls `visit` with each directive and each stretch of code, in order, and the branch in which the compiler reads it.
---@param found lucl.Declarations
---@param visit fun(branch: lucl.Branch, text: string, directive: lucl.Directive?)
local function each_piece(found, visit)
  for i, stretch in ipairs(found.stretches) do
    visit(stretch.branch, stretch.text)
    local directive = found.directives[i]
    if directive then
      visit(directives.CONTINUES[directive.name] and stretch.branch.parent or stretch.branch, directive.rest, directive)
    end
  end
end

---@param plan lucl.Questions
local function ask_about_kernels(plan)
  for _, name in ipairs(plan.found:parameter_types()) do
    plan.probe:ask_declared(name)
  end
  local printing = {}
  each_piece(plan.found, function(branch, code, directive)
    local is_code = not directive or directive.name == "define"
    if is_code and code:find("printf", 1, true) then table.insert(printing, branch) end
  end)
  plan.printf = plan.probe:ask_taken(printing)
end

---Whether a branch lies under `#ifndef name`.
---@param branch lucl.Branch?
---@param name string
---@return boolean
local function gives_default(branch, name)
  return branch ~= nil and (directives.tests_undefined(branch.opened_by) == name or gives_default(branch.parent, name))
end

---@class (private) lucl.DefineUses
---@field setters lucl.Branch[] where the source gives it another meaning
---@field undefiners lucl.Branch[] where it has been undefined, with no use since

---@param plan lucl.Questions
---@param defines lucl.Define[] the sweep's
---@param preamble_size integer
local function ask_about_defines(plan, defines, preamble_size)
  local uses, including = {}, {} ---@type table<string, lucl.DefineUses>, lucl.Branch[]
  for _, define in ipairs(defines) do
    uses[define.name] = { setters = {}, undefiners = {} }
  end
  each_piece(plan.found, function(branch, code, directive)
    local kind = directive and directive.name
    if kind == "include" then table.insert(including, branch) end
    if kind == "ifdef" or kind == "ifndef" then return end
    if kind == "define" or kind == "undef" then
      local name, body = code:match "^([%w_]*)(.*)"
      local own = directive and directive.first > preamble_size and uses[name]
      if own and kind == "undef" then table.insert(own.undefiners, branch) end
      if own and kind == "define" and not gives_default(branch, name) then table.insert(own.setters, branch) end
      code = body
    end
    for word in code:gmatch "[%w_]+" do
      local own = uses[word]
      while own and own.undefiners[1] do
        table.insert(own.setters, table.remove(own.undefiners))
      end
    end
  end)
  plan.includes = plan.probe:ask_taken(including)
  plan.redefines = {}
  for _, define in ipairs(defines) do
    plan.redefines[define.name] = plan.probe:ask_taken(uses[define.name].setters)
  end
end

---@param unit lucl.Unit
---@param body string? for a sweep: the end of its text, after the defines
---@return lucl.Questions
function questions.plan(unit, body)
  local found = declarations.read(unit.text)
  local plan = { found = found, probe = probe.new(found), printf = true }
  if not unit.folders then ask_about_kernels(plan) end -- headers that only the driver reads may change any declaration
  if body then ask_about_defines(plan, unit.defines, #unit.text - #body) end
  if plan.probe.all[1] then plan.text = plan.probe:append_to(unit.text, found.directives) end
  return plan
end

---@type { key: string, body: string, plan: lucl.Questions }[] oldest first
local recent = {}

---The questions for a configuration of a sweep. Reading a large source takes as long as a cached build, so
---configurations that differ only in numbers share one plan, which is made with those numbers as 0.
---@param unit lucl.Unit
---@param body string the end of its text, after the defines
---@return lucl.Questions
function questions.plan_for_sweep(unit, body)
  local preamble = unit.text:sub(1, #unit.text - #body)
  local common = preamble:gsub("(#define [%w_]+ )%-?[%d.]+%f[\n]", "%10")
  local key = ("%s%s %d"):format(common, unit.folders ~= nil, #unit.defines)
  local plan
  for _, entry in ipairs(recent) do
    if entry.key == key and entry.body == body then plan = entry.plan end
  end
  if not plan then
    plan = questions.plan(tables.copy(unit, { text = common .. body }), body)
    table.insert(recent, { key = key, body = body, plan = plan })
    if #recent > MOST_PLANS then table.remove(recent, 1) end
  end
  return tables.copy(plan, { text = plan.text and preamble .. plan.text:sub(#common + 1) })
end

---@param taken lucl.Taken?
---@param answers lucl.Answers?
---@return boolean? taken nil where the compiler gave no answers
function questions.any_taken(taken, answers)
  if type(taken) ~= "number" then return taken == true end
  return answers and answers.values[taken] ~= nil
end

return questions
