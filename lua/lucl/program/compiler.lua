-- Calls the driver's compiler and linker, and turns their results into a program or an error.
local answers = require "lucl.types.answers"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local log = require "lucl.program.build_log"
local probe = require "lucl.types.probe"
local tables = require "lucl.tables"
local with_driver_headers = require "lucl.source.driver_headers"

local compiler = { ARGUMENT_INFO = " -cl-kernel-arg-info" }

-- A key in the data of a program that had to be built without argument info. Its value is true until the signatures are
-- needed, and then the second build that has them.
local LACKS_ARGUMENT_INFO = {}

---@class lucl.Unit a source as it is compiled
---@field text string
---@field flags string
---@field partly_pasted string? where the driver reads the headers: the text with those that lucl found
---@field folders string[]? where the driver looks for them
---@field given table<string, string>? headers as text, for the driver
---@field defines lucl.Define[]? a sweep's
---@field has_unexpected_header boolean? one that the sweep's planner did not see
---@field questions lucl.Questions?
---@field asked string? the text with the questions, if that is what was built
---@field answers lucl.Answers|false|nil
---@field preprocessed string|false|nil
---@field exact lucl.Declarations? those of the preprocessed text

---Says where in the calling script a line of a source is, if the source is a long string there.
---@param text string?
---@return fun(place: lucl.SourceLine): string?
local function script_note(text)
  local path = core.where():match "^(.*):%d+: $"
  local file <close> = text and path and io.open(path, "rb") or nil
  local script = file and file:read(1 << 20) or ""
  local start = text and script:find(text, 1, true)
  return function(place)
    if not start or place.file ~= "source" then return nil end
    return (" (at %s:%d)"):format(path, select(2, script:sub(1, start - 1):gsub("\n", "")) + place.number)
  end
end

---A build that failed before it began has no log, and PoCL then refuses the query.
---@param program lucl.Program
---@param code integer the build's
---@return string
local function driver_log(program, code)
  local has_log, raw = pcall(function()
    return program.build_log
  end)
  if not has_log and (code == 0 or type(raw) ~= "table") then error(raw, 0) end
  return has_log and raw or ""
end

---Hides the probe's kernels, and gives the program the text that it prints as.
---@param program lucl.Program
local function name_kernels(program)
  local data, names, shown = core.data(program), {}, {}
  local all = not data.unlinked and program.kernel_names or {}
  for _, name in ipairs(all) do
    if not name:find("^" .. probe.KERNEL_PREFIX) then
      table.insert(names, name)
      table.insert(shown, drivers.name_in_source(name))
    end
  end
  if #names < #all then
    data.kernel_names, data.num_kernels = names, #names
  end
  local kernels = data.unlinked and "compiled, not linked" or shown[1] and table.concat(shown, ", ") or "no kernels"
  data[1] = ("program%s: %s"):format(data.file and " " .. data.file or "", kernels)
end

---@param unit lucl.Unit
---@param device lucl.Device
---@return string options, string text as the driver gets them
local function for_driver(unit, device)
  local text = unit.asked or unit.text
  if drivers.keeps_warning_options(device) then return drivers.without_quiet_option(unit.flags, text) end
  return unit.flags, text
end

---Gives a program its fields, or raises with its log.
---@param fields table
---@param program lucl.Program
---@param code integer
---@param call string
---@return lucl.Program
function compiler.finish(fields, program, code, call)
  local unit = fields.text and fields.units[1]
  local raw = driver_log(program, code)
  -- NVIDIA and Intel log a line for each kernel, and so for the type probe's too.
  if code == 0 and raw:find(probe.KERNEL_PREFIX, 1, true) then
    raw = raw:gsub("[^\n]+", function(line)
      return line:find(probe.KERNEL_PREFIX, 1, true) and ""
    end)
  end
  local whole, diagnostics = log.read(raw, unit and select(2, for_driver(unit, program.device)))
  if code ~= 0 then
    program:release()
    local headline = drivers.refused_options(code, raw) and ("the driver refused the options '%s'"):format(fields.flags)
      or ("cannot build %s"):format(fields.file or "the program")
    local detail = log.explain(whole, diagnostics, script_note(not fields.file and fields.source or nil))
    local failure = core.driver_error(code, call, detail == "" and headline or headline .. "\n" .. detail)
    failure.log = whole
    error(failure)
  end
  local data = core.data(program)
  for name, value in pairs(fields) do
    data[name] = value
  end
  data.log = whole
  name_kernels(program)
  return program
end

---The option that makes a driver keep signatures, where a link or a binary needs it again. Intel would refuse it.
---@param device lucl.Device
---@return string
function compiler.late_flags(device)
  return drivers.needs_argument_info_at_link(device) and compiler.ARGUMENT_INFO or ""
end

---@param owner lucl.Queue|lucl.Program whose context and device to build for
---@param unit lucl.Unit
---@param fields table
---@return lucl.Program, integer code, string call
local function call_driver(owner, unit, fields)
  local own_flags, text = for_driver(unit, owner.device)
  -- NVIDIA's cache does not notice an edited header, so the text is made unlike any before it.
  if unit.folders then text = ("%s\n#define lucl_built_at %d\n"):format(text, math.floor(core.now() * 1e9)) end
  local make = fields.unlinked and core.compile_source or core.build_source
  return with_driver_headers(unit.folders or {}, unit.given or {}, function(header_flags)
    local options = own_flags .. header_flags
    local program, code, call = make(owner.context, owner.device, options .. compiler.ARGUMENT_INFO, text)
    if code == 0 or not drivers.refused_argument_info(driver_log(program, code)) then return program, code, call end
    program:release()
    fields[LACKS_ARGUMENT_INFO] = true
    return make(owner.context, owner.device, options, text)
  end)
end

---Builds a unit's text as it is.
---@param owner lucl.Queue|lucl.Program whose context and device to build for
---@param unit lucl.Unit
---@param fields table? more fields for the program; `unlinked` stops after compiling
---@return lucl.Program
function compiler.build(owner, unit, fields)
  fields = tables.copy(fields or {}, { text = unit.text, flags = unit.flags, units = { unit } })
  return compiler.finish(fields, call_driver(owner, unit, fields))
end

---@param err any
---@return boolean
local function is_compiler_error(err)
  return type(err) == "table" and err.name:find "PROGRAM_FAILURE$" ~= nil
end

---A unit like this one, with another text and no warnings.
---@param unit lucl.Unit
---@param text string
---@return lucl.Unit
function compiler.variant(unit, text)
  local quiet_flags = unit.flags:gsub("%-Werror%S*", "") .. " -w"
  return { text = text, flags = quiet_flags, folders = unit.folders, given = unit.given }
end

---Builds something that lucl wants to know about a program, with no error if it does not compile.
---@param owner lucl.Program|lucl.Queue whose context and device to build for
---@param ... lucl.Unit several are linked
---@return lucl.Program?
function compiler.attempt(owner, ...)
  local units = { ... }
  local ok, result = pcall(function()
    if #units == 1 then return compiler.build(owner, units[1]) end
    local parts = {}
    for i, unit in ipairs(units) do
      parts[i] = compiler.build(owner, unit, { unlinked = true })
    end
    return compiler.join(owner.context, owner.device, parts, "")
  end)
  if ok then return result end
  if not is_compiler_error(result) then error(result, 0) end
end

---The program, or if it was built without argument info, a second build in which every kernel has a parameter.
---@param program lucl.Program
---@return lucl.Program?
function compiler.with_argument_info(program)
  local data = core.data(program)
  if data[LACKS_ARGUMENT_INFO] == nil then return program end
  if data[LACKS_ARGUMENT_INFO] == true then
    local unit = data.units[1]
    local text = unit.asked or unit.text
    for _, name in ipairs(program.kernel_names) do
      local kernel <close> = core.new_kernel(program, name, false)
      if kernel.num_args == 0 then text = ("#define %s(...) %s(int lucl_unused)\n%s"):format(name, name, text) end
    end
    data[LACKS_ARGUMENT_INFO] = compiler.attempt(program, compiler.variant(unit, text)) or false
  end
  return data[LACKS_ARGUMENT_INFO] or nil
end

---@param program lucl.Program built with the probe's text
---@param asked lucl.Probe
---@return lucl.Answers?
function compiler.read_answers(program, asked)
  local informed = compiler.with_argument_info(program)
  local values = informed and asked:read(informed)
  return values and answers.new(asked, values)
end

---What the compiler answered in a program's own build.
---@param program lucl.Program
---@param unit lucl.Unit
---@return lucl.Answers?
function compiler.answers(program, unit)
  if unit.asked and unit.answers == nil then
    unit.answers = compiler.read_answers(program, unit.questions.probe) or false
  end
  return unit.answers or nil
end

---Builds a user's source with lucl's questions appended, or without them if they are what fails.
---@param queue lucl.Queue
---@param unit lucl.Unit
---@param fields table
---@return lucl.Program
function compiler.with_questions(queue, unit, fields)
  unit.asked = unit.questions.text
  if not unit.asked then return compiler.build(queue, unit, fields) end
  local ok, result = pcall(compiler.build, queue, unit, fields)
  if ok then return result end
  local is_ours = is_compiler_error(result) and (result.log:find(probe.FILE, 1, true) or result.log:find "lucl_answers")
  if not is_ours then error(result, 0) end
  unit.asked = nil
  return compiler.build(queue, unit, fields)
end

---@param context lucl.Context
---@param device lucl.Device
---@param parts lucl.Program[]
---@param link_flags string
---@return lucl.Program
function compiler.join(context, device, parts, link_flags)
  local units = {}
  for i, part in ipairs(parts) do
    errors.expect(part, "program", ("part %d"):format(i))
    local data = core.data(part)
    if not data.unlinked then errors.raise("link: part %d is already linked; make the parts with q:compile", i) end
    table.move(data.units, 1, #data.units, #units + 1, units)
  end
  local fields = { flags = link_flags, units = units, unlinked = link_flags:find "%-create%-library" and true }
  local all_flags = link_flags == "" and "" or link_flags .. compiler.late_flags(device)
  return compiler.finish(fields, core.link_programs(context, device, all_flags, parts))
end

return compiler
