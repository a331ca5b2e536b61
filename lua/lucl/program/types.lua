-- What the type names of a program stand for, and types as plain data.
local build = require "lucl.program.build"
local core = require "lucl.core"
local declarations = require "lucl.program.declarations"
local probe = require "lucl.program.probe"

local types = {}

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

local FOUND, ANSWERS = {}, {}

---@param unit lucl.Unit
---@return lucl.Declarations
function types.declarations(unit)
  ---@cast unit table
  unit[FOUND] = unit[FOUND] or declarations.read(unit.text)
  return unit[FOUND]
end

---The program's sources, with the one that defines this kernel first: each may give a name its own meaning.
---@param program lucl.Program
---@param kernel_name string?
---@return lucl.Unit[]
function types.units(program, kernel_name)
  local units = {}
  for _, unit in ipairs(core.data(program).units) do
    local defines = kernel_name and unit.text:find("%f[%w_]" .. kernel_name:gsub("%W", "%%%0") .. "%s*%b()%s*{")
    table.insert(units, defines and 1 or #units + 1, unit)
  end
  return units
end

---@param program lucl.Program
---@param unit lucl.Unit
---@param text string in place of the unit's
---@return lucl.Program?
local function rebuild(program, unit, text)
  local context, device, data = program.context, program.device, core.data(program)
  local ok, result = pcall(function()
    if not data.joined then return build.raw(context, device, text, (unit.flags:gsub("%-Werror", "")) .. " -w") end
    local parts = {}
    for i, other in ipairs(data.units) do
      parts[i] =
        build.raw(context, device, other == unit and text or other.text, other.flags .. " -w", { unlinked = true })
    end
    return build.join(context, device, parts, "")
  end)
  if ok then return result end
  if type(result) == "table" and result.name:find "PROGRAM_FAILURE$" then return nil end
  error(result, 0)
end

---@param program lucl.Program
---@param unit lucl.Unit
---@param names string[]
---@param answers table<string, lucl.TypeAnswer|false>
local function ask_compiler(program, unit, names, answers)
  local function make(text)
    return rebuild(program, unit, text)
  end
  -- One struct that was misread, or one name that is no type, must not cost the rest their answers.
  local aggregates = types.declarations(unit).aggregates
  local found = probe.ask(unit.text, aggregates, names, make)
    or #aggregates > 0 and probe.ask(unit.text, {}, names, make)
  for _, name in ipairs(names) do
    if found or #names == 1 then
      answers[name] = found and found[name] or false
    else
      ask_compiler(program, unit, { name }, answers)
    end
  end
end

---What these names mean in one source of a program: false for one that is no complete type there.
---@param program lucl.Program
---@param unit lucl.Unit
---@param names string[]
---@return table<string, lucl.TypeAnswer|false>
function types.resolve(program, unit, names)
  ---@cast unit table
  unit[ANSWERS] = unit[ANSWERS] or {}
  local answers, open, asked = unit[ANSWERS], {}, {}
  for _, name in ipairs(names) do
    if answers[name] == nil and not asked[name] then
      local plain = types.builtin(declarations.follow(types.declarations(unit), name))
      answers[name], asked[name] = plain and { type = plain, size = core.builtin_sizes[plain] }, true
      if not plain then open[#open + 1] = name end
    end
  end
  if #open > 0 then ask_compiler(program, unit, open, answers) end
  return answers
end

return types
