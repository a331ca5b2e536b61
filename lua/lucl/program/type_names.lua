-- What the type names of a program stand for, and types as plain data.
local build = require "lucl.program.build"
local core = require "lucl.core"
local declarations = require "lucl.types.declarations"
local preprocess = require "lucl.program.preprocess"
local probe = require "lucl.types.probe"
local tables = require "lucl.tables"

local types = {}

local SINGLE_BUILDS = 3 -- for types that are no parameter's, before one build asks about all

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

---@type table<lucl.Unit, lucl.Declarations>
local exact = setmetatable({}, { __mode = "k" })

---The declarations that are left once the compiler has expanded a source's macros. Costs a build.
---@param program lucl.Program
---@param unit lucl.Unit
---@return lucl.Declarations
function types.exact_declarations(program, unit)
  exact[unit] = exact[unit] or declarations.read(preprocess.code(program, unit) or "")
  return exact[unit]
end

---The source that defines a kernel. Each part of a link may give a type's name its own meaning.
---@param program lucl.Program
---@param name string as the driver has it
---@return lucl.Unit?
function types.unit_of(program, name)
  local units, possible = core.data(program).units, {}
  if #units < 2 then return units[1] end
  for _, unit in ipairs(units) do
    local may_define = unit.outline or unit.text:find("##", 1, true) or unit.text:find(name:gsub("^_cl_", ""), 1, true)
    if may_define then possible[#possible + 1] = unit end
  end
  if #possible == 1 then return possible[1] end
  for _, unit in ipairs(possible) do
    local code = (preprocess.code(program, unit) or ""):gsub("__attribute__%s*%b()", "")
    if code:find("%f[%w_]" .. name:gsub("%W", "%%%0") .. "%s*%b()%s*{") then return unit end
  end
end

---Builds the program again with other questions.
---@param program lucl.Program
---@param unit lucl.Unit
---@param asked lucl.Probe
---@return lucl.Answers?
local function ask_compiler(program, unit, asked)
  if asked:is_empty() then return nil end
  local units = {}
  for i, other in ipairs(core.data(program).units) do
    units[i] = build.variant(other, other == unit and asked:append_to(unit.text) or other.text)
  end
  local built <close> = build.attempt(program, table.unpack(units))
  return built and build.read_answers(built, asked)
end

---@type table<lucl.Unit, { builds: integer, all: lucl.Answers? }>
local asked_later = setmetatable({}, { __mode = "k" })

---Asks about names with what the text shows of their declarations. A script that keeps asking gets all at once.
---@param program lucl.Program
---@param unit lucl.Unit
---@param names string[]
---@return lucl.Answers?
local function ask_as_written(program, unit, names)
  local found = unit.questions.found
  local function ask(list)
    local asked = probe.new(found)
    for _, name in ipairs(list) do
      if found:of(name) and not unit.questions.probe.questions[name] then asked:ask_declared(name) end
    end
    return ask_compiler(program, unit, asked)
  end
  local later = asked_later[unit] or { builds = 0 }
  asked_later[unit] = later
  if later.builds == SINGLE_BUILDS then later.all = ask(found:spellings()) end
  local answers = later.all or ask(names)
  if answers or later.builds == SINGLE_BUILDS then later.builds = later.builds + 1 end
  return answers
end

---@param program lucl.Program
---@param unit lucl.Unit
---@param names string[]
---@return lucl.Answers?
local function ask_about_macros(program, unit, names)
  local asked = probe.new(unit.outline and declarations.read "" or unit.questions.found)
  for _, name in ipairs(names) do
    asked:ask_blindly(name, { name }, true)
  end
  return ask_compiler(program, unit, asked)
end

---Asks about names with their declarations as the compiler saw them.
---@param program lucl.Program
---@param unit lucl.Unit
---@param names string[]
---@param as_macros boolean
---@param known table<string, lucl.TypeAnswer|false> gets the answers
local function ask_exactly(program, unit, names, as_macros, known)
  local written = unit.outline and declarations.read(unit.outline) or unit.questions.found
  local asked = probe.new(types.exact_declarations(program, unit), written.macros)
  for _, name in ipairs(names) do
    asked:ask_blindly(name, as_macros and written:reach { name } or { name }, as_macros)
  end
  local answers = ask_compiler(program, unit, asked)
  for _, name in ipairs(names) do
    if answers or #names == 1 then
      known[name] = answers and answers:of_name(name) or known[name] or false
    else -- One name that is no complete type must not cost the rest their answers.
      ask_exactly(program, unit, { name }, as_macros, known)
    end
  end
end

---@type table<lucl.Unit, table<boolean, table<string, lucl.TypeAnswer|false>>>
local resolved = setmetatable({}, { __mode = "k" })

---What these names mean in one source of a program: false for one that is no type there. A parameter's type has
---usually been answered in the program's own build. Another costs a build, or three if macros hide its declaration.
---@param program lucl.Program
---@param unit lucl.Unit
---@param names string[]
---@param as_macros boolean? they are macros, and not what is left of them
---@return table<string, lucl.TypeAnswer|false>
function types.resolve(program, unit, names, as_macros)
  as_macros = as_macros or false
  resolved[unit] = resolved[unit] or { [true] = {}, [false] = {} }
  local known = resolved[unit][as_macros]
  local new = {}
  local function still_open(list, answers)
    local open = {}
    for _, name in ipairs(list) do
      new[name] = answers and answers:of_name(name) or new[name]
      if not new[name] or new[name].doubtful then open[#open + 1] = name end
    end
    return open
  end
  local open = {}
  for _, name in ipairs(tables.sorted_keys(tables.set(names))) do
    if known[name] == nil then open[#open + 1] = name end
  end
  if #open > 0 and not as_macros then open = still_open(open, build.answers(program, unit)) end
  if #open > 0 and as_macros then open = still_open(open, ask_about_macros(program, unit, open)) end
  if #open > 0 and not (as_macros or unit.outline) then open = still_open(open, ask_as_written(program, unit, open)) end
  if #open > 0 then ask_exactly(program, unit, open, as_macros, new) end
  for name, answer in pairs(new) do
    known[name] = answer
  end
  return known
end

return types
