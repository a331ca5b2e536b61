-- Reads the logs that the layer wrote, one for each process. docs/formats.md lists their records.
local errors = require "lucl.errors"
local tables = require "lucl.tables"
local text = require "lucl.text"
local uv = require "luv"

local log = {}

---@class lucl.capture.Program
---@field origin "source"|"binary"|"il"|"parts"|"mixed"|"unknown"
---@field content integer A digest of the source or the binary
---@field context integer
---@field source string
---@field headers table<string, lucl.capture.Program> Those given to clCompileProgram
---@field parts lucl.capture.Program[]
---@field key integer? From its build, with `options` and `folder`
---@field options string?
---@field folder string?

---@class lucl.capture.Queue
---@field number integer
---@field process integer
---@field device lucl.DeviceKind
---@field clock {offset: integer} From the device's clock to the host's

---What many commands have in common. A kernel's program and range are part of it.
---@class lucl.capture.Site
---@field name string
---@field kind string
---@field queue lucl.capture.Queue
---@field program lucl.capture.Program?
---@field range lucl.capture.Range?

---One list for each field, since there may be millions. Times are nanoseconds from the origin, or false.
---@class lucl.capture.Commands
---@field site lucl.capture.Site[]
---@field bytes integer[]
---@field thread integer[]
---@field queued integer[]
---@field enqueued integer[]
---@field started (integer|false)[]
---@field ended (integer|false)[]
---@field problem (string|false)[] "refused" for one that the driver did not take

---@class lucl.capture.Span
---@field call string
---@field started integer
---@field ended integer
---@field thread integer
---@field process integer
---@field command integer?
---@field code integer? Of a failure or a build
---@field program lucl.capture.Program? Of a build, with `key`, `options` and `device`
---@field options string?
---@field key integer?
---@field device integer?

---@class lucl.capture.Argument
---@field kind "unset"|"bytes"|"local"|"shared"|"memory"|"sampler"
---@field size integer
---@field bytes string
---@field details integer[] See the record

---@class lucl.capture.Trouble
---@field problem "blocked"|"large"|"driver"|"system"|"shared"|"differs"|nil
---@field detail integer A size, an error code or an argument's position

---Of the launches of one entry.
---@class lucl.capture.Verification: lucl.capture.Trouble
---@field launches integer
---@field verified integer
---@field at integer? The first with a problem

---@class lucl.capture.Capture: lucl.capture.Trouble
---@field entry integer
---@field site lucl.capture.Site
---@field arguments lucl.capture.Argument[]
---@field path string What the names of its files begin with

---@class lucl.capture.Log
---@field processes {pid: integer, name: string, exited: integer?}[]
---@field queues lucl.capture.Queue[]
---@field sites lucl.capture.Site[]
---@field commands lucl.capture.Commands In the order enqueued within each process
---@field builds lucl.capture.Span[]
---@field waits lucl.capture.Span[]
---@field failures lucl.capture.Span[]
---@field binaries table<integer, lucl.capture.Program> What each binary that was handed out came from, by its digest
---@field captures lucl.capture.Capture[]
---@field resized table<integer, true> The plan's entries that applied
---@field verifications table<integer, lucl.capture.Verification> By entry
---@field extensions table<string, true> The functions that the program looked up, and that enqueue past the layer
---@field threads integer
---@field notes string[] What is missing

local MAGIC, VERSION, FIRST_RECORD = "lucl-log", 1, 17
local LARGEST = 512 << 20
local LONGEST = 1 << 56 -- nanoseconds; two years
local LAST_COUNTED = 3 -- rusticl 22 has no timer, and stamps every command 0, 1, 2, 3
local MOST_THREADS = 65535

local ORIGINS = { [0] = "unknown", "source", "binary", "il", "parts" }
local ARGUMENTS = { [0] = "unset", "bytes", "local", "shared", "memory", "sampler" }
local CAPTURE_PROBLEMS = { "blocked", "large", "driver", "system", "shared", "differs" }
local UNTIMED = { [0] = "not sampled", "unfinished", "not profiled" }
local DEVICE_TYPES = { [2] = "cpu", [4] = "gpu", [8] = "accelerator" }
-- By cl_command_type.
-- stylua: ignore
local KINDS = {
  [0x11F2] = "native", [0x11F3] = "read", [0x11F4] = "write", [0x11F5] = "copy", [0x11F6] = "read", [0x11F7] = "write",
  [0x11F8] = "copy", [0x11F9] = "copy", [0x11FA] = "copy", [0x11FB] = "map", [0x11FC] = "map", [0x11FD] = "unmap",
  [0x11FE] = "marker", [0x1201] = "read", [0x1202] = "write", [0x1203] = "copy", [0x1205] = "barrier",
  [0x1206] = "migrate", [0x1207] = "fill", [0x1208] = "fill", [0x120A] = "copy", [0x120B] = "fill", [0x120C] = "map",
  [0x120D] = "unmap", [0x120E] = "migrate",
}

---@param list integer[]
---@param first integer
---@param count integer
---@return integer[]? sizes Unless all are 0
local function sizes_at(list, first, count)
  local sizes = table.move(list, first, first + count - 1, 1, {})
  for _, size in ipairs(sizes) do
    if size ~= 0 then return sizes end
  end
end

---A function for each type of record, which adds it to `found`, and raises if it does not fit what came before.
---@param found lucl.capture.Log
---@param path string
---@param origin integer
---@return table<string, function>
local function record_readers(found, path, origin)
  local process = #found.processes + 1
  local queues, clocks, programs, kernels, sites, threads, arguments = {}, {}, {}, {}, {}, {}, {}
  local commands = found.commands
  local site_of, queued, enqueued = commands.site, commands.queued, commands.enqueued
  local started, ended, problem = commands.started, commands.ended, commands.problem
  local base = #site_of
  local count = base

  local function stamp(time)
    time = time - origin
    assert(time >= 0 and time < LONGEST)
    return time
  end
  local function new_thread(number)
    found.threads = math.min(found.threads + 1, MOST_THREADS)
    threads[number] = found.threads
    return found.threads
  end
  local function command_at(number)
    assert(number >= 0 and number <= count - base)
    if number > 0 then return base + number end
  end
  local function span(call, began, finished, thread)
    assert(call and finished >= began)
    thread = threads[thread] or new_thread(thread)
    return { call = call, started = stamp(began), ended = stamp(finished), thread = thread, process = process }
  end
  local function new_site(queue, kind, kernel)
    local key = ("%d %s"):format(queue.number, kind)
    if kernel then key = ("%s %d %s %s"):format(key, kernel.program.key or 0, kernel.range_key, kernel.name) end
    if not sites[key] then
      kernel = kernel or { name = kind }
      sites[key] = { name = kernel.name, kind = kind, queue = queue, program = kernel.program, range = kernel.range }
      table.insert(found.sites, sites[key])
    end
    return sites[key]
  end

  local readers = {}
  function readers.process(numbers, name)
    found.processes[process] = { pid = assert(numbers[1]), name = assert(name) }
  end
  function readers.queue(numbers, name, driver, platform)
    local id, device, bits = table.unpack(numbers)
    clocks[device] = clocks[device] or { offset = math.mininteger }
    local kind = { name = name, driver = driver, platform = assert(platform), type = DEVICE_TYPES[bits & 14] }
    queues[id] = { number = #found.queues + 1, process = process, device = kind, clock = clocks[device], sites = {} }
    table.insert(found.queues, queues[id])
  end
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
    local build = span(call, began, finished, thread)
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
  function readers.kernel(numbers, name)
    kernels[numbers[1]] = { name = assert(name), program = program_at(numbers[2]) }
  end
  function readers.range(numbers)
    local kernel, dimensions = kernels[numbers[1]], numbers[2]
    assert(#numbers >= 11 and dimensions <= 3)
    kernel.range = {
      global_size = table.move(numbers, 3, 2 + dimensions, 1, {}),
      offset = sizes_at(numbers, 6, dimensions),
      local_size = sizes_at(numbers, 9, dimensions),
    }
    kernel.range_key = table.concat(numbers, " ", 2)
    kernel.site = nil
  end
  function readers.command(type, queue_id, kernel_id, bytes, began, thread, timing)
    local queue = queues[queue_id]
    local site
    if kernel_id ~= 0 then
      local kernel = kernels[kernel_id]
      if not kernel.range then readers.range { kernel_id, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 } end
      if not kernel.site or kernel.site.queue ~= queue then kernel.site = new_site(queue, "kernel", kernel) end
      site = kernel.site
    else
      site = queue.sites[type] or new_site(queue, assert(KINDS[type]))
      queue.sites[type] = site
    end
    began = stamp(began)
    local untimed = assert(UNTIMED[timing])
    count = count + 1
    site_of[count] = site
    commands.bytes[count] = bytes
    commands.thread[count] = threads[thread] or new_thread(thread)
    queued[count] = began
    enqueued[count] = began
    started[count] = false
    ended[count] = false
    problem[count] = untimed
  end
  -- A command is stamped as queued after the host began to enqueue it, so each one bounds the offset between the
  -- clocks from below, and the highest bound is the nearest. Intel stamps a marker as queued at 0.
  function readers.outcome(number, returned, status, device_queued, device_started, device_ended)
    local at = base + number
    assert(number > 0 and problem[at] == "unfinished")
    enqueued[at] = math.max(stamp(returned), queued[at])
    if status ~= 0 then
      problem[at] = "failed"
      local failure = span("a command on the device", returned, returned, 1)
      failure.code = status
      failure.command = at
      table.insert(found.failures, failure)
    elseif
      device_started <= LAST_COUNTED
      or device_ended < device_started
      or device_ended - device_started > LONGEST
    then
      problem[at] = "timer fault"
    else
      if device_queued <= 0 or device_queued > device_started then device_queued = device_started end
      local clock = site_of[at].queue.clock
      if queued[at] - device_queued > clock.offset then clock.offset = queued[at] - device_queued end
      started[at] = device_started
      ended[at] = device_ended
      problem[at] = false
    end
  end
  function readers.wait(numbers, call)
    local wait = span(call, table.unpack(numbers, 1, 3))
    wait.command = command_at(numbers[4])
    table.insert(found.waits, wait)
  end
  function readers.failure(numbers, call)
    local code, time, thread, number = table.unpack(numbers)
    local failure = span(call, time, time, thread)
    failure.code = assert(code >= -1 << 31 and code < 1 << 31 and code)
    failure.command = command_at(number)
    if failure.command and problem[failure.command] then problem[failure.command] = "refused" end
    table.insert(found.failures, failure)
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
      site = assert(site_of[command_at(command)]),
      arguments = arguments[number] or {},
      path = ("%s.%d."):format(path, number),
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
  function readers.extension(_, name)
    found.extensions[name] = true
  end
  function readers.exit(numbers)
    found.processes[process].exited = stamp(numbers[1])
  end
  function readers.lost(numbers)
    local note = "the layer stopped recording %s after %s (%s), so all that it did later is missing"
    local name = found.processes[process].name
    table.insert(found.notes, note:format(name, text.seconds(stamp(numbers[2]) * 1e-9), log.system_error(numbers[1])))
  end
  return readers
end

-- stylua: ignore
local RECORDS = {
  "process", "queue", "program", "build", "kernel", "range", "command", "outcome", "wait", "failure", "binary",
  "header", "part", "argument", "capture", "resized", "exit", "lost", "verified", "skipped", "extension",
}
local COMMAND, OUTCOME = 64 | 7 << 32 | 7 << 48, 56 | 8 << 32 | 6 << 48 -- the heads of the records that are many

---@param bytes string
---@param at integer
---@param size integer
---@param count integer
---@return integer[] numbers, string ... Its strings; padding may add an empty one
local function decode(bytes, at, size, count)
  assert(8 + 8 * count <= size and count < 100)
  local numbers = { ("<" .. ("i8"):rep(count)):unpack(bytes, at + 8) }
  local position, strings = table.remove(numbers), {}
  while position + 4 <= at + size do
    strings[#strings + 1], position = ("<s4"):unpack(bytes, position)
    assert(position <= at + size and #strings < 100)
  end
  return numbers, table.unpack(strings)
end

---@param bytes string
---@param readers table<string, function>
local function read_records(bytes, readers)
  local unpack, at, last = string.unpack, FIRST_RECORD, #bytes - 7
  while at <= last do
    local head = unpack("<i8", bytes, at)
    local size = head & 0xFFFFFFFF
    if size == 0 then return end
    assert(size >= 8 and at + size <= last + 8)
    assert((at == FIRST_RECORD) == (head >> 32 & 0xFFFF == 1))
    if head == COMMAND then
      readers.command(unpack("<i8i8i8i8i8i8i8", bytes, at + 8))
    elseif head == OUTCOME then
      readers.outcome(unpack("<i8i8i8i8i8i8", bytes, at + 8))
    else
      local reader = readers[RECORDS[head >> 32 & 0xFFFF]]
      if reader then reader(decode(bytes, at, size, head >> 48)) end
    end
    at = at + size
  end
end

---@param found lucl.capture.Log
---@param path string
---@param origin integer
local function read_file(found, path, origin)
  local file <close> = assert(io.open(path, "rb"))
  local size = file:seek "end"
  file:seek "set"
  local bytes = file:read(math.min(size, LARGEST)) or ""
  local who = "process " .. (path:match "(%d+)%.log$" or "?")
  if #bytes < FIRST_RECORD or bytes:sub(1, #MAGIC) ~= MAGIC then
    local note = "the layer could not write the log of %s, as when its disk is full; TMPDIR chooses where it goes"
    return table.insert(found.notes, note:format(who))
  elseif bytes:byte(#MAGIC + 1) ~= VERSION then
    return table.insert(found.notes, ("the log of %s is from another version of lucl's layer"):format(who))
  end
  local ok, why = pcall(read_records, bytes, record_readers(found, path, origin))
  if not ok and (errors.is_interrupt(why) or why == "not enough memory") then error(why, 0) end
  if size > LARGEST then
    local note = "only the first %s of the log of %s were read, the limit; the later commands are missing"
    table.insert(found.notes, note:format(text.bytes(LARGEST), who))
  elseif not ok then
    table.insert(found.notes, ("the log of %s is damaged, and its end is missing"):format(who))
  end
end

---@param commands lucl.capture.Commands
local function move_to_host_clock(commands)
  local started, ended, site = commands.started, commands.ended, commands.site
  for i = 1, #site do
    if started[i] then
      local offset = site[i].queue.clock.offset
      started[i] = started[i] + offset
      ended[i] = ended[i] + offset
      if started[i] < 0 or ended[i] < started[i] or ended[i] > LONGEST then
        started[i] = false
        ended[i] = false
        commands.problem[i] = "timer fault"
      end
    end
  end
end

---@param number integer An errno
---@return string
function log.system_error(number)
  return uv.translate_sys_error(number & 0xFFFF) or "an unknown error"
end

local LISTS = "processes queues sites builds waits failures binaries captures resized verifications extensions notes"

---Reads as much as is whole. The notes say what is not.
---@param folder string
---@param origin integer When the program was started, on the monotonic clock
---@return lucl.capture.Log
function log.read(folder, origin)
  local found = { threads = 0, commands = {} }
  for list in LISTS:gmatch "%S+" do
    found[list] = {}
  end
  for column in ("site bytes thread queued enqueued started ended problem"):gmatch "%S+" do
    found.commands[column] = {}
  end
  local listing = uv.fs_scandir(folder)
  if not listing then found.notes[1] = "the folder with the log was removed while the program ran" end
  for name in listing and uv.fs_scandir_next or next, listing or {} do
    if name:find "%.log$" then read_file(found, folder .. "/" .. name, origin) end
  end
  move_to_host_clock(found.commands)
  return found
end

return log
