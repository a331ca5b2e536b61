-- A program's kernels and types: what each parameter is, worked out once for each kernel.
local build = require "lucl.program.build"
local comments = require "lucl.program.comments"
local core = require "lucl.core"
local errors = require "lucl.errors"
local options = require "lucl.options"
local types = require "lucl.program.types"

local signature = {}

---@class lucl.Parameter what the C side checks an argument against
---@field kind "value"|"global"|"constant"|"local"|"image"|"sampler"|"pipe"
---@field name string
---@field type string as the driver reports it
---@field space string
---@field declared string with its qualifiers
---@field base string without its star
---@field element lucl.ElementType?
---@field size integer?
---@field why string? there is no `element`
---@field reads boolean
---@field writes boolean

---PoCL's headers put a prefix on every word that is also a built-in function's name, such as `step` or `length`.
---@param name string
---@return string
local function as_written(name)
  return (name:gsub("^_cl_", ""))
end

---The sampler or image type behind a typedef. These have no size to ask the compiler for.
---@param unit lucl.Unit?
---@param name string
---@return string?
local function handle_type(unit, name)
  for _ = 1, 8 do
    local handle = name:match "%f[%w_]sampler_t$" or name:match "%f[%w_]image%dd[%l_]*_t$"
    local alias = not handle and unit and not types.builtin(name) and types.declarations(unit).aliases[name]
    if not alias then return handle end
    name = alias.words:match "([%w_]+)%s*$" or ""
  end
end

---@param info table from core.argument_info
---@param unit lucl.Unit?
---@return lucl.Parameter parameter
---@return string? question the type to ask the compiler about
local function classify(info, unit)
  local spelled = info.type:gsub("%f[%w_]__[%l_]+_only ", ""):gsub("^const ", "")
  local base, star = spelled:match "^(.-)%s*(%*?)$"
  local handle = star == "" and handle_type(unit, base)
  local kind = info.pipe and "pipe"
    or handle == "sampler_t" and "sampler"
    or (handle or star == "" and info.access) and "image"
    or info.space == "private" and "value"
    or info.space
  local is_pointer = kind == info.space
  local qualifiers = is_pointer and info.space .. (info.const and kind ~= "constant" and " const " or " ")
    or (kind == "image" or kind == "pipe") and (info.access or "read_only") .. (info.pipe and " pipe " or " ")
    or ""
  local parameter = {
    kind = kind,
    name = as_written(info.name),
    type = spelled,
    space = info.space,
    declared = qualifiers .. spelled,
    base = handle or base,
    element = types.builtin(base),
    reads = info.access ~= "write_only",
    writes = info.access ~= "read_only" and not info.const and kind ~= "constant",
  }
  if parameter.element or kind == "image" or kind == "sampler" or base == "void" or base:find "%*" then
    return parameter
  end
  return parameter, is_pointer and star == "" and ("__typeof__(*(%s)0)"):format(base) or base
end

local WITH_ARGUMENT_INFO = {}

---A program built without argument info gets it from a second build, in which every kernel has a parameter.
---@param program lucl.Program
---@param kernel lucl.Kernel
---@return table[]?
local function argument_info(program, kernel)
  local data = core.data(program)
  if not data[build.NO_ARGUMENT_INFO] or kernel.num_args == 0 then return core.argument_info(kernel) end
  if data[WITH_ARGUMENT_INFO] == nil then
    local text = data.text
    for _, name in ipairs(program.kernel_names) do
      local other <close> = core.new_kernel(program, name, false)
      if other.num_args == 0 then text = ("#define %s(...) %s(int lucl_unused)\n%s"):format(name, name, text) end
    end
    local built, second = pcall(build.raw, program.context, program.device, text, data.flags)
    if not built and errors.is_interrupt(second) then error(second, 0) end
    data[WITH_ARGUMENT_INFO] = built and second
  end
  return data[WITH_ARGUMENT_INFO] and core.argument_info(core.new_kernel(data[WITH_ARGUMENT_INFO], kernel.name, false))
    or nil
end

---@param program lucl.Program
---@param kernel lucl.Kernel
---@return lucl.Parameter[]?
local function read_parameters(program, kernel)
  local infos = argument_info(program, kernel)
  if not infos then return nil end
  local unit = types.units(program, kernel.name)[1]
  local parameters, questions, asked_for = {}, {}, {}
  for i, info in ipairs(infos) do
    parameters[i], asked_for[i] = classify(info, unit)
    questions[#questions + 1] = asked_for[i]
  end
  local answers = unit and types.resolve(program, unit, questions) or {}
  for i, question in pairs(asked_for) do
    local parameter, answer = parameters[i], answers[question] or { why = "the program's source does not define it" }
    parameter.element, parameter.size = answer.type, answer.size
    parameter.why = answer.why
      and ("the layout of %s is not known (%s), so pass its bytes with cl.as"):format(parameter.base, answer.why)
  end
  return parameters
end

---What a program keeps beside its public fields. A saved binary holds the same.
---@class lucl.ProgramMetadata
---@field signatures table<string, lucl.Parameter[]|false>
---@field prints boolean
local METADATA = {}

---@param program lucl.Program
---@param given lucl.ProgramMetadata? from a saved binary
---@return lucl.ProgramMetadata
function signature.metadata(program, given)
  local data = core.data(program)
  if not data[METADATA] and not given then
    given = { signatures = {}, prints = #data.units == 0 }
    for _, unit in ipairs(data.units) do
      given.prints = given.prints or unit.text:find "printf" ~= nil and comments.blank(unit.text):find "printf" ~= nil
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
    names[i] = as_written(name)
  end
  return names, driver_names
end

---@param program lucl.Program
---@param driver_name string
---@return lucl.Kernel
local function new_kernel(program, driver_name)
  local metadata, name = signature.metadata(program), as_written(driver_name)
  local kernel = core.new_kernel(program, name, metadata.prints, driver_name)
  if metadata.signatures[name] == nil then metadata.signatures[name] = read_parameters(program, kernel) or false end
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

---@param program lucl.Program
---@param name string a typedef, a struct's tag, or `struct Tag`
---@return lucl.ElementType
function signature.type(program, name)
  kernel_names(program, "type")
  errors.expect(name, "string", "a type's name")
  if core.builtin_sizes[name] then return name end
  if not name:find "^[%a_][%w_ ]*$" then errors.raise("'%s' is not the name of a type", name) end
  local names = {}
  for _, unit in ipairs(types.units(program)) do
    local found, spelled = types.declarations(unit), name
    for _, aggregate in ipairs(found.aggregates) do
      if aggregate.reference == "struct " .. name and not found.aliases[name] then spelled = "struct " .. name end
      names[#names + 1] = aggregate.name
    end
    for alias in pairs(found.aliases) do
      names[#names + 1] = alias
    end
    local answer = types.resolve(program, unit, { spelled })[spelled]
    if answer and not answer.type then errors.raise("the layout of %s is not known: %s", name, answer.why) end
    if answer then return answer.type end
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
