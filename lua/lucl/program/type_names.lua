-- What the type names of a program stand for, and types as plain data.
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local declarations = require "lucl.types.declarations"
local drivers = require "lucl.drivers"
local index = require "lucl.source.index"
local preprocess = require "lucl.program.preprocess"
local probe = require "lucl.types.probe"
local tables = require "lucl.tables"

local types = {}

local FEW_TYPES = 24 -- asking about this many at once costs little more than asking about one

---@alias lucl.ElementType string|lucl.Type

---A type as strings, numbers and tables, for a file or another process.
---@param element lucl.ElementType
---@return string|table
function types.describe(element)
  if type(element) == "string" then return element end
  if element.item then return { item = types.describe(element.item), count = element.count } end
  local fields = {}
  for i, field in ipairs(element.fields) do
    fields[i] = { name = field.name, type = types.describe(field.type), offset = field.offset }
  end
  return { name = element.name, size = element.size, fields = fields }
end

---@param description string|table
---@return lucl.ElementType
function types.from(description)
  if type(description) == "string" then return description end
  if description.item then return core.list_type(types.from(description.item), description.count) end
  local fields = {}
  for i, field in ipairs(description.fields) do
    fields[i] = { name = field.name, type = types.from(field.type), offset = field.offset }
  end
  return core.struct_type(description.name, description.size, fields)
end

---The built-in type that needs no source to be known, such as `unsigned int` or `atomic_uint`.
---@param name string?
---@return string?
function types.builtin(name)
  name = (name or ""):gsub("^_Atomic%((.*)%)$", "%1"):gsub("^atomic_", ""):gsub("^unsigned ", "u"):gsub("^signed ", "")
  return core.builtin_sizes[name] and name or nil
end

---The declarations that are left once the compiler has expanded a source's macros. Costs a build.
---@param program lucl.Program
---@param unit lucl.Unit
---@return lucl.Declarations
function types.exact_declarations(program, unit)
  unit.exact = unit.exact or declarations.read(preprocess.code(program, unit) or "")
  return unit.exact
end

---The source that defines a kernel. Each part of a link may give a type's name its own meaning.
---@param program lucl.Program
---@param name string as the driver has it
---@return lucl.Unit?
function types.unit_of(program, name)
  local units, possible = core.data(program).units, {}
  if #units < 2 then return units[1] end
  for _, unit in ipairs(units) do
    local is_opaque = unit.folders or unit.text:find("##", 1, true)
    if is_opaque or unit.text:find(drivers.name_in_source(name), 1, true) then possible[#possible + 1] = unit end
  end
  if #possible == 1 then return possible[1] end
  for _, unit in ipairs(possible) do
    for _, found in ipairs(index.functions(preprocess.code(program, unit) or "")) do
      if found.names[name] then return unit end
    end
  end
end

---Builds the program again, with questions about a name.
---@param program lucl.Program
---@param unit lucl.Unit
---@param found lucl.Declarations of the source as it is written, or as it is preprocessed
---@param name string
---@param as_macro boolean?
---@param also_declared boolean? also ask about every type that the source declares
---@return lucl.Answers?
local function ask_compiler(program, unit, found, name, as_macro, also_declared)
  local written = unit.partly_pasted and declarations.read(unit.partly_pasted) or unit.questions.found
  local asked = probe.new(found, found ~= written and written.macros or {})
  for _, declared in ipairs(also_declared and tables.sorted_keys(found.declared) or {}) do
    asked:ask_declared(declared)
  end
  asked:ask_complete_type(name, as_macro and written:reach { name } or { name }, as_macro)
  local units = {}
  for i, other in ipairs(core.data(program).units) do
    units[i] = compiler.variant(other, other == unit and asked:append_to(unit.text) or other.text)
  end
  local built <close> = compiler.attempt(program, table.unpack(units))
  return built and compiler.read_answers(built, asked)
end

---The first name costs a build. That answers for every declared type if there are few, and otherwise the second does.
---@param program lucl.Program
---@param unit lucl.Unit
---@param found lucl.Declarations
---@param name string
---@param as_macro boolean?
---@return lucl.TypeAnswer?
local function look_up(program, unit, found, name, as_macro)
  local earlier = as_macro and {} or found.answered
  for _, answers in ipairs(earlier) do
    if answers:of_name(name) then return answers:of_name(name) end
  end
  local asks_all = not as_macro and #earlier == (#tables.sorted_keys(found.declared) <= FEW_TYPES and 0 or 1)
  local answers = asks_all and ask_compiler(program, unit, found, name, false, true)
    or ask_compiler(program, unit, found, name, as_macro)
  table.insert(earlier, answers)
  return answers and answers:of_name(name)
end

---What a name means in one source of a program. A parameter's type has usually been answered in the program's own
---build. Only where macros hide a declaration does the source have to be preprocessed.
---@param program lucl.Program
---@param unit lucl.Unit
---@param name string
---@param as_macro boolean? it is a macro, and not a name that is left after preprocessing
---@return lucl.TypeAnswer? answer nil if it is no type there
function types.resolve(program, unit, name, as_macro)
  local own, written = not as_macro and compiler.answers(program, unit), unit.questions.found
  local answer = own and own:of_name(name) or nil
  if not answer and not unit.folders and (as_macro or written.declared[name]) then
    answer = look_up(program, unit, written, name, as_macro)
  end
  if answer and not answer.doubtful then return answer end
  return look_up(program, unit, types.exact_declarations(program, unit), name, as_macro) or answer
end

return types
