-- Making programs: from source, from compiled parts, and from SPIR-V.
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local flags = require "lucl.program.flags"
local log = require "lucl.program.log"
local options = require "lucl.options"
local source = require "lucl.program.source"

local build = { NO_ARGUMENT_INFO = {} } -- a key in the data of a program that had to be built without it

local ARGUMENT_INFO = " -cl-kernel-arg-info"
local KEYS = { "defines", "options", "include", "headers", "file" }
local INVALID_OPTIONS = { [-43] = true, [-66] = true, [-67] = true }

---@class lucl.Unit a source as it was compiled
---@field text string
---@field flags string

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

---Gives a program its fields, or raises with its log.
---@param fields table
---@param program lucl.Program
---@param code integer
---@param call string
---@return lucl.Program
function build.finish(fields, program, code, call)
  local whole, diagnostics = log.read(driver_log(program, code), fields.text)
  if code ~= 0 then
    program:release()
    local headline = INVALID_OPTIONS[code] and ("the driver refused the options '%s'"):format(fields.flags)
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
  return program
end

---The option that makes a driver keep signatures, where a link or a binary needs it again. Intel would refuse it.
---@param device lucl.Device
---@return string
function build.late_flags(device)
  return drivers.needs_argument_info_at_link(device) and ARGUMENT_INFO or ""
end

---Builds a text as it is.
---@param context lucl.Context
---@param device lucl.Device
---@param text string
---@param driver_flags string
---@param fields table? more fields for the program; `unlinked` stops after compiling
---@return lucl.Program
function build.raw(context, device, text, driver_flags, fields)
  fields = fields or {}
  fields.text = text
  fields.flags = driver_flags
  fields.units = { { text = text, flags = driver_flags } }
  local make = fields.unlinked and core.compile_source or core.build_source
  local program, code, call = make(context, device, driver_flags .. ARGUMENT_INFO, text)
  -- NVIDIA cannot assemble the argument info of a kernel that has no parameters.
  if code ~= 0 and driver_log(program, code):find "ptxas[^\n]*Parsing error near '}'" then
    program:release()
    program, code, call = make(context, device, driver_flags, text)
    fields[build.NO_ARGUMENT_INFO] = true
  end
  return build.finish(fields, program, code, call)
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
    local fields = { source = text, file = copy.file, unlinked = unlinked }
    return build.raw(queue.context, queue.device, resolved.text, resolved.flags, fields)
  end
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
