-- Builds a sweep's configuration in a worker, and tells what the compiler made of its defines and includes.
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local errors = require "lucl.errors"
local flags = require "lucl.source.flags"
local preprocess = require "lucl.program.preprocess"
local questions = require "lucl.types.questions"
local source = require "lucl.source"
local tables = require "lucl.tables"

local sweep_builds = {}

---@param queue lucl.Queue
---@param planned lucl.Build
---@return lucl.Program
function sweep_builds.build(queue, planned)
  local read = flags.read(planned.defines, planned.options)
  local body, unit = planned.text, { text = source.join(read.preamble, planned.text), flags = read.rest }
  if planned.original then -- the planner had no compiler to name its headers
    local quote = preprocess.quoter(queue)
    unit = source.resolve(planned.original, tables.copy(planned, { headers = {}, quote = quote }))
    body = unit.body
    for _, header in ipairs(planned.expected and unit.headers or {}) do
      unit.has_unexpected_header = unit.has_unexpected_header or not planned.expected[core.digest(header.text)]
    end
  end
  unit.defines = flags.read(planned.defines).defines
  unit.questions = questions.plan_for_sweep(unit, body)
  return compiler.with_questions(queue, unit, { source = planned.original or planned.text, file = planned.file })
end

---The defines that no longer have their value at the end of the source. Costs a build.
---@param program lucl.Program
---@param unit lucl.Unit
---@return table<string, boolean> by name
local function changed_at_end(program, unit)
  local lines = {}
  for i, define in ipairs(unit.defines) do
    local quoted = ('lucl_text(%s) "@"\n'):format(define.head)
    lines[i] = ("%s#undef %s\n%s%s"):format(quoted, define.name, define.line, quoted)
  end
  local text = preprocess.strings(program, unit, table.concat(lines), unit.text)
    or errors.raise "lucl cannot tell whether a header that the driver reads itself redefines a parameter"
  local changed, next_value = {}, text:gmatch "%s*(.-)%s*@"
  for _, define in ipairs(unit.defines) do
    changed[define.name] = next_value() ~= next_value()
  end
  return changed
end

---@class lucl.BuildFindings What the compiler made of a sweep's source
---@field redefined string[] the defines that the source replaces
---@field unseen_header boolean? it read a header that the build's key does not cover

---@param program lucl.Program from sweep_builds.build
---@return lucl.BuildFindings
function sweep_builds.findings(program)
  local unit = core.data(program).units[1]
  local asked, answers = unit.questions, compiler.answers(program, unit)
  local findings = { redefined = {}, unseen_header = questions.any_taken(asked.includes, answers) }
  local changed = (findings.unseen_header or unit.folders) and unit.defines[1] and changed_at_end(program, unit) or {}
  for _, name in ipairs(tables.sorted_keys(asked.redefines)) do
    if changed[name] or questions.any_taken(asked.redefines[name], answers) then
      table.insert(findings.redefined, name)
    end
  end
  findings.unseen_header = findings.unseen_header or unit.has_unexpected_header
  return findings
end

return sweep_builds
