-- Reads the log's records of programs and captures. src/layer/plan.h lists them.
local tables = require "lucl.tables"

local plan_records = {}

---@class lucl.layer.Program
---@field origin "source"|"binary"|"il"|"parts"|"mixed"|"unknown"
---@field content integer A digest of the source or the binary
---@field context integer
---@field source string
---@field headers table<string, lucl.layer.Program> Those given to clCompileProgram
---@field parts lucl.layer.Program[]
---@field key integer? A digest of the source and the options. A build sets it, with `options` and `folder`
---@field options string?
---@field folder string?
---@field built integer? When that build began, in nanoseconds from the origin

---@class lucl.layer.Argument
---@field kind "unset"|"bytes"|"local"|"shared"|"memory"|"sampler"
---@field size integer
---@field bytes string
---@field details integer[] The further numbers that add_argument in src/layer/capture.c logs

---@class lucl.layer.Capture
---@field site lucl.layer.Site
---@field arguments lucl.layer.Argument[]
---@field size integer Bytes of memory. The file has that many from before the launch, and as many from after it
---@field path string Of the file, which the layer may have removed to make room
---@field problem string? One of CAPTURE_PROBLEMS
---@field detail integer A size or an error code, for some problems

---@class lucl.layer.PlanRecords
---@field builds lucl.layer.Span[]
---@field binaries table<integer, lucl.layer.Program> What each binary that was handed out came from, by its digest
---@field captures lucl.layer.Capture[]
---@field resized table<integer, true> The numbers of the plan's rules that resized a launch

local ORIGINS = { [0] = "unknown", "source", "binary", "il", "parts" }
local ARGUMENTS = { [0] = "unset", "bytes", "local", "shared", "memory", "sampler" }
local CAPTURE_PROBLEMS = { "blocked", "callback", "large", "room", "uncleared", "shared", "driver", "system" }

plan_records.NAMES = { "program", "build", "binary", "header", "part", "argument", "capture", "resized" }

---@return lucl.layer.PlanRecords
function plan_records.new()
  return { builds = {}, binaries = {}, captures = {}, resized = {} }
end

---A reader takes a record's numbers as a list, and then its strings. It raises if the record makes no sense.
---@param found lucl.layer.PlanRecords
---@param process lucl.layer.ProcessLog
---@return table<string, function> readers By the record's name
---@return fun(id: integer): lucl.layer.Program program_at
function plan_records.readers(found, process)
  local readers, programs, arguments = {}, {}, {}
  function readers.program(numbers, source)
    local id, from, content, context = table.unpack(numbers)
    local program = { origin = assert(ORIGINS[from]), content = content, context = assert(context) }
    program.source = assert(source)
    program.headers = {}
    program.parts = {}
    programs[id] = program
  end
  local function program_at(id)
    if not programs[id] then readers.program({ id, 0, 0, 0 }, "") end -- made by an extension, or before a fork
    return programs[id]
  end
  function readers.build(numbers, call, options, folder)
    local id, key, began, finished, thread, code, device = table.unpack(numbers)
    local build = process.span(call, began, finished, thread)
    build.program = program_at(id)
    build.key = key
    build.options = options
    build.code = code
    build.device = assert(folder and device)
    table.insert(found.builds, build)
    if code ~= 0 then return end
    -- What was launched or linked before belongs to the earlier build.
    local program = program_at(id)
    if program.key then program = tables.copy(program) end
    program.key = key
    program.options = options
    program.folder = folder
    program.built = build.started
    if program.source ~= "" then program.origin = key == 0 and "mixed" or "source" end
    programs[id] = program
  end
  function readers.binary(numbers)
    found.binaries[numbers[2]] = found.binaries[numbers[2]] or program_at(numbers[1])
  end
  function readers.header(numbers, name)
    program_at(numbers[1]).headers[name] = program_at(numbers[2])
  end
  function readers.part(numbers)
    assert(numbers[2] < numbers[1])
    table.insert(program_at(numbers[1]).parts, program_at(numbers[2]))
  end
  function readers.argument(numbers, bytes)
    local capture, kind, size = table.unpack(numbers)
    arguments[capture] = arguments[capture] or {}
    local details = table.move(numbers, 4, #numbers, 1, {})
    table.insert(arguments[capture], { kind = assert(ARGUMENTS[kind]), size = size, bytes = bytes, details = details })
  end
  function readers.capture(numbers)
    local number, command, size, problem, detail = table.unpack(numbers)
    table.insert(found.captures, {
      site = process.site_of(command),
      arguments = arguments[number] or {},
      size = size,
      path = ("%s.%d"):format(process.path, number),
      problem = CAPTURE_PROBLEMS[problem],
      detail = detail,
    })
  end
  function readers.resized(numbers)
    found.resized[numbers[1]] = true
  end
  return readers, program_at
end

return plan_records
