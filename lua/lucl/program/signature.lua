-- A program's kernels and types: what each parameter is, worked out once for each kernel.
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local options = require "lucl.options"
local questions = require "lucl.types.questions"
local stack = require "lucl.program.stack"
local types = require "lucl.program.type_names"

local signature = {}

local LARGEST_TYPE = 16 << 20
local MISPLACED = "PoCL before 7.0 would ignore its `aligned` or `packed`, and the kernel would read other bytes; "
  .. "make it the first parameter, or pass it in a buffer"

---@class lucl.Parameter what the C side checks an argument against
---@field kind "value"|"global"|"constant"|"local"|"image"|"sampler"|"pipe"
---@field name string
---@field type string as the driver reports it
---@field space string
---@field declared string with its qualifiers
---@field base string without its star
---@field element lucl.ElementType?
---@field unsigned_element string? also accepted, since SPIR-V has no signs
---@field size integer?
---@field why string? there is no `element`
---@field refusal string? why no argument would reach the kernel
---@field reads boolean
---@field writes boolean

---@param info table from core.argument_info
---@return string spelled
---@return string base without its star
---@return string item the same without the lengths of an array
local function type_of(info)
  local spelled = info.type:gsub("%f[%w_]__[%l_]+_only ", ""):gsub("^const ", "")
  local base = spelled:match "^(.-)%s*%*?$"
  return spelled, base, base:gsub("^__[%l]+ ", ""):match "^(.-)%s*%[[%d[%]]+$" or base
end

---What a type is where its name says so. A source may declare a name that the driver lacks, such as half4.
---@param base string
---@param answers lucl.Answers?
---@return lucl.TypeAnswer?
local function type_from_name(base, answers)
  local builtin = types.builtin(base)
  if builtin then
    local declared = answers and answers:of_name(base)
    return not declared and { type = builtin, size = core.builtin_sizes[builtin] } or nil
  end
  local handle = base:match "%f[%w_]sampler_t$" or base:match "%f[%w_]image%dd[%l_]*_t$"
  if handle or base == "void" then return { handle = handle or base } end
  if base:find "%*" then return {} end
end

---@param info table from core.argument_info
---@param answer lucl.TypeAnswer
---@return lucl.Parameter
local function new_parameter(info, answer)
  local spelled, base = type_of(info)
  local is_starred = spelled ~= base
  local handle = not is_starred and answer.handle ~= "void" and answer.handle or nil
  local kind, qualifiers = info.space, ""
  if info.pipe then
    kind = "pipe"
    qualifiers = (info.access or "read_only") .. " pipe "
  elseif handle == "sampler_t" then
    kind = "sampler"
  elseif handle or not is_starred and info.access then
    kind = "image"
    qualifiers = (info.access or "read_only") .. " "
  elseif kind == "private" then
    kind = "value"
  else
    qualifiers = kind .. (info.const and kind ~= "constant" and " const " or " ")
  end
  local element, size = answer.type, answer.size
  for length in base:reverse():gmatch "%](%d+)%[" do -- from the innermost
    local count = math.tointeger(length:reverse()) or 0
    size = size and size * count
    element = element and size <= LARGEST_TYPE and core.list_type(element, count) or nil
  end
  local why = not answer.handle and answer.why or nil
  return {
    kind = kind,
    name = drivers.name_in_source(info.name),
    type = spelled,
    space = info.space,
    declared = qualifiers .. spelled,
    base = handle or base,
    element = element,
    size = size,
    why = why and ("the layout of %s is not known (%s), so pass its bytes with cl.as"):format(base, why),
    reads = info.access ~= "write_only",
    writes = info.access ~= "read_only" and not info.const and kind ~= "constant",
  }
end

---@param program lucl.Program
---@param kernel lucl.Kernel
---@param driver_name string
---@return lucl.Parameter[]?
local function read_parameters(program, kernel, driver_name)
  local informed = kernel.num_args > 0 and compiler.with_argument_info(program) or program
  local other <close> = informed ~= program and core.new_kernel(informed, driver_name, false) or nil
  local infos = core.argument_info(other or kernel)
  if not infos then return nil end
  local unit = types.unit_of(program, driver_name)
  local parameters, answers = {}, {}
  for i, info in ipairs(infos) do
    local _, _, item = type_of(info)
    answers[i] = type_from_name(item, unit and compiler.answers(program, unit))
      or unit and types.resolve(program, unit, item)
      or { why = "the compiler could not be asked about it" }
    parameters[i] = new_parameter(info, answers[i])
    local unsigned = "u" .. tostring(parameters[i].element)
    if core.data(program).is_signless and core.builtin_sizes[unsigned] then
      parameters[i].unsigned_element = unsigned
    end
  end
  local misplaced = drivers.misplaces_aligned_structs(program.device)
    and stack.first_misplaced(parameters, answers, unit and unit.text or "")
  if misplaced then parameters[misplaced].refusal = MISPLACED end
  return parameters
end

---What a program keeps beside its public fields. A saved binary holds the same.
---@class lucl.ProgramMetadata
---@field signatures table<string, lucl.Parameter[]|false>
---@field prints boolean false only where no kernel can call printf
local METADATA = {}

---@param program lucl.Program
---@param given lucl.ProgramMetadata? from a saved binary
---@return lucl.ProgramMetadata
function signature.metadata(program, given)
  local data = core.data(program)
  if not data[METADATA] and not given then
    given = { signatures = {}, prints = #data.units == 0 }
    for _, unit in ipairs(data.units) do
      local prints = questions.any_taken(unit.questions.printf, compiler.answers(program, unit))
      given.prints = given.prints or prints ~= false
    end
  end
  data[METADATA] = data[METADATA] or given
  return data[METADATA]
end

---@param program lucl.Program
---@param method string
---@return string[] names
---@return string[] driver_names
local function kernel_names(program, method)
  errors.expect(program, "program", ("what %s is called on (with ':')"):format(method))
  if core.data(program).unlinked then errors.raise "this program is only compiled; link it with q:link first" end
  local names, driver_names = {}, program.kernel_names or {}
  for i, name in ipairs(driver_names) do
    names[i] = drivers.name_in_source(name)
  end
  return names, driver_names
end

---@param program lucl.Program
---@param driver_name string
---@return lucl.Kernel
local function new_kernel(program, driver_name)
  local metadata, name = signature.metadata(program), drivers.name_in_source(driver_name)
  local kernel = core.new_kernel(program, name, metadata.prints, driver_name)
  if metadata.signatures[name] == nil then
    metadata.signatures[name] = read_parameters(program, kernel, driver_name) or false
  end
  local parameters = metadata.signatures[name]
  if not parameters then return kernel end
  core.set_signature(kernel, parameters)
  local args = {}
  for i, parameter in ipairs(parameters) do
    args[i] = { name = parameter.name, type = parameter.type, space = parameter.space, element = parameter.element }
  end
  core.data(kernel).args = args
  return kernel
end

---@param program lucl.Program
---@param name string? needed only where there are several
---@return lucl.Kernel
function signature.kernel(program, name)
  local names, driver_names = kernel_names(program, "kernel")
  if #names == 0 then errors.raise "this program has no kernels" end
  if name == nil and #names > 1 then
    errors.raise("this program has %d kernels; name one of: %s", #names, table.concat(names, ", "))
  end
  if name == nil then name = names[1] end
  errors.expect(name, "string", "a kernel's name")
  for i, known in ipairs(names) do
    if known == name then return new_kernel(program, driver_names[i]) end
  end
  local detail = ("no kernel is called '%s'%s; there are: %s"):format(
    name,
    options.suggest(name, names),
    table.concat(names, ", ")
  )
  error(core.driver_error(-46, "clCreateKernel", detail))
end

---@param program lucl.Program
---@return lucl.Kernel[]
function signature.kernels(program)
  local kernels = {}
  for i, name in ipairs((select(2, kernel_names(program, "kernels")))) do
    kernels[i] = new_kernel(program, name)
  end
  return kernels
end

---@param found lucl.Declarations
---@param name string
---@return string? spelling with the keyword that a tag needs
local function spell(found, name)
  for _, spelling in ipairs { name, "struct " .. name, "union " .. name, "enum " .. name } do
    if found.declared[spelling] then return spelling end
  end
end

---@param program lucl.Program
---@param unit lucl.Unit
---@param name string
---@return lucl.TypeAnswer?
local function find_type(program, unit, name)
  local found = unit.questions.found
  if found.macros[name] then return types.resolve(program, unit, name, true) end
  local spelling = spell(found, name)
  local answer = spelling and types.resolve(program, unit, spelling)
  if answer then return answer end
  spelling = spell(types.exact_declarations(program, unit), name)
  if spelling then return types.resolve(program, unit, spelling) end
  return unit.folders and types.resolve(program, unit, name, true)
end

---@param program lucl.Program
---@param name string a typedef, a struct's tag, or `struct Tag`
---@return lucl.ElementType
function signature.type(program, name)
  kernel_names(program, "type")
  errors.expect(name, "string", "a type's name")
  if types.builtin(name) then
    return types.builtin(name) --[[@as string]]
  end
  if not name:find "^[%a_][%w_ ]*$" then errors.raise("'%s' is not the name of a type", name) end
  local names = {}
  for _, unit in ipairs(core.data(program).units) do
    local answer = find_type(program, unit, name)
    if answer and not answer.type then errors.raise("the layout of %s is not known: %s", name, answer.why) end
    if answer then return answer.type end
    local declared = types.exact_declarations(program, unit):names()
    table.move(declared, 1, #declared, #names + 1, names)
  end
  -- A binary has no source, and knows the types of its kernels' parameters.
  for _, parameters in pairs(signature.metadata(program).signatures) do
    for _, parameter in ipairs(parameters or {}) do
      if parameter.element and (parameter.base == name or parameter.base == "struct " .. name) then
        return parameter.element
      end
    end
  end
  return errors.raise("this program has no type '%s'%s", name, options.suggest(name, names))
end

return signature
