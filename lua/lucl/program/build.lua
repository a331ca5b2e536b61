-- Making programs: from source, from compiled parts, and from SPIR-V.
local answers = require "lucl.types.answers"
local core = require "lucl.core"
local driver_headers = require "lucl.source.driver_headers"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local flags = require "lucl.source.flags"
local log = require "lucl.program.build_log"
local options = require "lucl.options"
local probe = require "lucl.types.probe"
local questions = require "lucl.types.questions"
local source = require "lucl.source"
local tables = require "lucl.tables"

local build = {}

local ARGUMENT_INFO = " -cl-kernel-arg-info"
local KEYS = { "defines", "options", "include", "headers", "file" }
-- A key in the data of a program that had to be built without argument info: true, then its second build.
local LACKS_ARGUMENT_INFO = {}

---@class lucl.Unit a source as it is compiled
---@field text string
---@field flags string
---@field outline string? where the driver reads the headers: the text with those that lucl found
---@field folders string[]? where the driver looks for them
---@field given table<string, string>? headers as text, for the driver
---@field questions lucl.Questions?
---@field asked string? the text with the questions, if that is what was built
---@field answers lucl.Answers|false|nil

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

---@param program lucl.Program
local function hide_probes(program)
  local all, names = program.kernel_names or {}, {}
  for _, name in ipairs(all) do
    if not name:find("^" .. probe.KERNEL_PREFIX) then names[#names + 1] = name end
  end
  if #names == #all then return end
  core.data(program).kernel_names = names
  core.data(program).num_kernels = #names
end

---Gives a program its fields, or raises with its log.
---@param fields table
---@param program lucl.Program
---@param code integer
---@param call string
---@return lucl.Program
function build.finish(fields, program, code, call)
  local unit = fields.text and fields.units[1]
  local raw = driver_log(program, code)
  -- NVIDIA and Intel remark on every kernel.
  if code == 0 and raw:find(probe.KERNEL_PREFIX, 1, true) then
    raw = raw:gsub("[^\n]+", function(line)
      return line:find(probe.KERNEL_PREFIX, 1, true) and ""
    end)
  end
  local whole, diagnostics = log.read(raw, unit and (unit.asked or unit.text))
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
  if not fields.unlinked then hide_probes(program) end
  return program
end

---The option that makes a driver keep signatures, where a link or a binary needs it again. Intel would refuse it.
---@param device lucl.Device
---@return string
function build.late_flags(device)
  return drivers.needs_argument_info_at_link(device) and ARGUMENT_INFO or ""
end

---@param owner lucl.Queue|lucl.Program whose context and device to build for
---@param unit lucl.Unit
---@param fields table
---@return lucl.Program, integer code, string call
local function call_driver(owner, unit, fields)
  local text = unit.asked or unit.text
  local for_headers <close> = driver_headers.options()
  if unit.folders then
    for_headers:add(unit.folders, unit.given or {})
    -- NVIDIA's cache does not notice an edited header.
    text = ("%s\n#define lucl_built_at %d\n"):format(text, math.floor(core.now() * 1e9))
  end
  local make = fields.unlinked and core.compile_source or core.build_source
  local all_flags = unit.flags .. for_headers.flags
  local program, code, call = make(owner.context, owner.device, all_flags .. ARGUMENT_INFO, text)
  -- NVIDIA cannot assemble the argument info of a kernel that has no parameters.
  if code == 0 or not driver_log(program, code):find "ptxas[^\n]*Parsing error near '}'" then
    return program, code, call
  end
  program:release()
  fields[LACKS_ARGUMENT_INFO] = true
  return make(owner.context, owner.device, all_flags, text)
end

---Builds a unit's text as it is.
---@param owner lucl.Queue|lucl.Program whose context and device to build for
---@param unit lucl.Unit
---@param fields table? more fields for the program; `unlinked` stops after compiling
---@return lucl.Program
function build.raw(owner, unit, fields)
  fields = tables.copy(fields or {}, { text = unit.text, flags = unit.flags, units = { unit } })
  return build.finish(fields, call_driver(owner, unit, fields))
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
function build.variant(unit, text)
  local quiet_flags = unit.flags:gsub("%-Werror%S*", "") .. " -w"
  return { text = text, flags = quiet_flags, folders = unit.folders, given = unit.given }
end

---Builds something that lucl wants to know about a program, with no error if it does not compile.
---@param program lucl.Program
---@param ... lucl.Unit several are linked
---@return lucl.Program?
function build.attempt(program, ...)
  local units = { ... }
  local ok, result = pcall(function()
    if #units == 1 then return build.raw(program, units[1]) end
    local parts = {}
    for i, unit in ipairs(units) do
      parts[i] = build.raw(program, unit, { unlinked = true })
    end
    return build.join(program.context, program.device, parts, "")
  end)
  if ok then return result end
  if not is_compiler_error(result) then error(result, 0) end
end

---The program, or if it was built without argument info, a second build in which every kernel has a parameter.
---@param program lucl.Program
---@return lucl.Program?
function build.with_argument_info(program)
  local data = core.data(program)
  if data[LACKS_ARGUMENT_INFO] == nil then return program end
  if data[LACKS_ARGUMENT_INFO] == true then
    local unit = data.units[1]
    local text = unit.asked or unit.text
    for _, name in ipairs(program.kernel_names) do
      local kernel <close> = core.new_kernel(program, name, false)
      if kernel.num_args == 0 then text = ("#define %s(...) %s(int lucl_unused)\n%s"):format(name, name, text) end
    end
    data[LACKS_ARGUMENT_INFO] = build.attempt(program, build.variant(unit, text)) or false
  end
  return data[LACKS_ARGUMENT_INFO] or nil
end

---@param program lucl.Program built with the probe's text
---@param asked lucl.Probe
---@return lucl.Answers?
function build.read_answers(program, asked)
  local informed = build.with_argument_info(program)
  local records = informed and asked:read(informed)
  return records and answers.new(asked, records)
end

---What the compiler answered in a program's own build.
---@param program lucl.Program
---@param unit lucl.Unit
---@return lucl.Answers?
function build.answers(program, unit)
  if unit.asked and unit.answers == nil then
    unit.answers = build.read_answers(program, unit.questions.probe) or false
  end
  return unit.answers or nil
end

---Builds a user's source, with lucl's questions appended.
---@param queue lucl.Queue
---@param unit lucl.Unit
---@param fields table
---@return lucl.Program
local function build_with_questions(queue, unit, fields)
  unit.asked = unit.questions.text
  if not unit.asked then return build.raw(queue, unit, fields) end
  local ok, result = pcall(build.raw, queue, unit, fields)
  if ok then return result end
  local is_ours = is_compiler_error(result) and (result.log:find(probe.FILE, 1, true) or result.log:find "lucl_answers")
  if not is_ours then error(result, 0) end
  unit.asked = nil
  return build.raw(queue, unit, fields)
end

---@param resolved { text: string, flags: string, outline: string?, folders: string[]? }
---@param preamble string
---@param given table<string, string>?
---@return lucl.Unit
local function new_unit(resolved, preamble, given)
  local unit = { text = resolved.text, flags = resolved.flags }
  if resolved.outline then
    unit.outline = source.join(preamble, resolved.outline)
    unit.folders = resolved.folders
    unit.given = given
  end
  return unit
end

---@param name string the method's
---@param from_file boolean
---@param unlinked boolean?
---@return fun(queue: lucl.Queue, input: string, settings: lucl.BuildOptions?): lucl.Program
local function source_method(name, from_file, unlinked)
  return function(queue, input, settings)
    errors.expect(queue, "queue", ("what %s is called on (with ':')"):format(name))
    local copy = { file = from_file and input or nil }
    for key, value in next, options.check(settings, KEYS, name) do
      copy[key] = value
    end
    local text = from_file and source.read(input) or input
    local resolved = source.resolve(text, copy)
    if not from_file and text:find "^[^\n;{}#]*%.cl$" then
      errors.raise("%s takes source text; for the file '%s', use %s_file", name, text, name)
    end
    local unit = new_unit(resolved, resolved.preamble, copy.headers)
    unit.questions = questions.plan(unit)
    return build_with_questions(queue, unit, { source = text, file = copy.file, unlinked = unlinked })
  end
end

---@param queue lucl.Queue
---@param planned lucl.Build
---@return lucl.Program
function build.from_snapshot(queue, planned)
  local read = flags.read(planned.defines, planned.options)
  local text = source.join(read.preamble, planned.text)
  local unit = new_unit(tables.copy(planned, { text = text, flags = read.rest }), read.preamble)
  local names = {}
  for name in flags.read(planned.defines).preamble:gmatch "#define ([%w_]+)" do
    names[#names + 1] = name
  end
  unit.questions = questions.plan_for_sweep(unit, planned.text, names)
  return build_with_questions(queue, unit, { source = planned.text, file = planned.file })
end

---@class lucl.BuildFindings What the compiler made of a sweep's source
---@field redefined string[] the defines that the source replaces
---@field read table<string, boolean> for each define, whether the compiler may have met it outside a skipped branch
---@field unseen_header boolean? it read one that lucl could not find

---@param program lucl.Program from a snapshot
---@return lucl.BuildFindings
function build.findings(program)
  local unit = core.data(program).units[1]
  local asked, told = unit.questions, build.answers(program, unit)
  local findings = { redefined = {}, read = {}, unseen_header = questions.any_taken(asked.includes, told) }
  for _, name in ipairs(tables.sorted_keys(asked.redefines)) do
    -- Only the log can tell of a header that the driver read itself.
    local is_warned = program.log:find(("'%s' macro redefined"):format(name), 1, true)
    if is_warned or questions.any_taken(asked.redefines[name], told) then table.insert(findings.redefined, name) end
    findings.read[name] = unit.outline ~= nil or questions.any_taken(asked.reads[name], told) ~= false
  end
  return findings
end

build.build = source_method("build", false)
build.build_file = source_method("build_file", true)
build.compile = source_method("compile", false, true)
build.compile_file = source_method("compile_file", true, true)

---@param context lucl.Context
---@param device lucl.Device
---@param parts lucl.Program[]
---@param link_flags string
---@return lucl.Program
function build.join(context, device, parts, link_flags)
  local units = {}
  for i, part in ipairs(parts) do
    errors.expect(part, "program", ("part %d"):format(i))
    local data = core.data(part)
    if not data.unlinked then errors.raise("link: part %d is already linked; make the parts with q:compile", i) end
    table.move(data.units, 1, #data.units, #units + 1, units)
  end
  local fields =
    { flags = link_flags, units = units, joined = true, unlinked = link_flags:find "%-create%-library" and true }
  local all_flags = link_flags == "" and "" or link_flags .. build.late_flags(device)
  return build.finish(fields, core.link_programs(context, device, all_flags, parts))
end

---@param queue lucl.Queue
---@param parts lucl.Program[]
---@param settings { options: string|string[]|nil, library: boolean? }?
---@return lucl.Program
function build.link(queue, parts, settings)
  errors.expect(queue, "queue", "what link is called on (with ':')")
  errors.expect(parts, "table", "the list of parts")
  settings = options.check(settings, { "options", "library" }, "link")
  local link_flags = flags.read(nil, settings.options).rest .. (settings.library and " -create-library" or "")
  local plain = {}
  for i = 1, rawlen(parts) do
    plain[i] = rawget(parts, i) or false
  end
  return build.join(queue.context, queue.device, plain, link_flags)
end

---Whether the words are a SPIR-V header and then whole instructions. Drivers trust that they are.
---@param bytes string
---@return boolean
local function is_spirv(bytes)
  if #bytes <= 20 or #bytes % 4 ~= 0 or bytes:sub(1, 4) ~= "\3\2\35\7" then return false end
  local at, opcode, words = 21, nil, nil
  while at <= #bytes and words ~= 0 do
    opcode, words = ("<I2I2"):unpack(bytes, at)
    at = at + 4 * words
  end
  local function_end = 56
  return at == #bytes + 1 and opcode == function_end
end

---@param queue lucl.Queue
---@param bytes string
---@param settings { options: string|string[]|nil }?
---@return lucl.Program
function build.load_il(queue, bytes, settings)
  errors.expect(queue, "queue", "what load_il is called on (with ':')")
  errors.expect(bytes, "string", "the SPIR-V module")
  local driver_flags = flags.read(nil, options.check(settings, { "options" }, "load_il").options).rest
  if not is_spirv(bytes) then errors.raise "these bytes are not a whole SPIR-V module" end
  if not (queue.device.il_version or ""):find "SPIR%-V" then
    error(core.driver_error(-59, "clCreateProgramWithIL", queue.device.name .. " does not support SPIR-V"))
  end
  local fields = { flags = driver_flags, units = {} }
  return build.finish(fields, core.build_il(queue.context, queue.device, driver_flags .. ARGUMENT_INFO, bytes))
end

return build
