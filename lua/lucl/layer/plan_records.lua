-- Reads the log's records of programs, captures and verification. src/layer/plan.h lists them.
local tables = require "lucl.tables"

local plan_records = {}

---@class lucl.layer.Program
---@field origin "source"|"binary"|"il"|"parts"|"mixed"|"unknown"
---@field content integer A digest of the source or the binary
---@field context integer
---@field source string
---@field headers table<string, lucl.layer.Program> Those given to clCompileProgram
---@field parts lucl.layer.Program[]
---@field key integer? From its build, with `options` and `folder`
---@field options string?
---@field folder string?

---@class lucl.layer.Argument
---@field kind "unset"|"bytes"|"local"|"shared"|"memory"|"sampler"
---@field size integer
---@field bytes string
---@field details integer[] See the record

---@class lucl.layer.Trouble
---@field problem "blocked"|"large"|"driver"|"system"|"shared"|"differs"|nil
---@field detail integer A size, an error code or an argument's position

---Of the launches of one entry.
---@class lucl.layer.Verification: lucl.layer.Trouble
---@field launches integer
---@field verified integer
---@field at integer? The first with a problem

---@class lucl.layer.Capture: lucl.layer.Trouble
---@field entry integer
---@field site lucl.layer.Site
---@field arguments lucl.layer.Argument[]
---@field path string What the names of its files begin with

---@class lucl.layer.PlanRecords
---@field builds lucl.layer.Span[]
---@field binaries table<integer, lucl.layer.Program> What each binary that was handed out came from, by its digest
---@field captures lucl.layer.Capture[]
---@field resized table<integer, true> The plan's entries that applied
---@field verifications table<integer, lucl.layer.Verification> By entry

local ORIGINS = { [0] = "unknown", "source", "binary", "il", "parts" }
local ARGUMENTS = { [0] = "unset", "bytes", "local", "shared", "memory", "sampler" }
local CAPTURE_PROBLEMS = { "blocked", "large", "driver", "system", "shared", "differs" }

-- stylua: ignore
plan_records.NAMES = {
  "program", "build", "binary", "header", "part", "argument", "capture", "resized", "verified", "skipped",
}

---@return lucl.layer.PlanRecords
function plan_records.new()
  return { builds = {}, binaries = {}, captures = {}, resized = {}, verifications = {} }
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
    local program = build.program.key and tables.copy(build.program) or build.program
    program.key = key
    program.options = options
    program.folder = folder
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
    local number, entry, command, trouble, detail = table.unpack(numbers)
    table.insert(found.captures, {
      entry = entry,
      site = process.site_of(command),
      arguments = arguments[number] or {},
      path = ("%s.%d."):format(process.path, number),
      problem = CAPTURE_PROBLEMS[trouble],
      detail = detail,
    })
  end
  local function count_launch(entry)
    local verification = found.verifications[entry] or { launches = 0, verified = 0, detail = 0 }
    found.verifications[entry] = verification
    verification.launches = verification.launches + 1
    return verification
  end
  function readers.skipped(numbers)
    count_launch(numbers[1])
  end
  function readers.verified(numbers)
    local entry, trouble, detail = table.unpack(numbers)
    local verification = count_launch(entry)
    if trouble == 0 then
      verification.verified = verification.verified + 1
    elseif not verification.problem then
      verification.problem = assert(CAPTURE_PROBLEMS[trouble])
      verification.detail = detail
      verification.at = verification.launches
    end
  end
  function readers.resized(numbers)
    found.resized[numbers[1]] = true
  end
  return readers, program_at
end

return plan_records
