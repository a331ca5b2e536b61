-- Reads the logs that the layer wrote, one for each process. docs/formats.md lists their records.
local errors = require "lucl.errors"
local plan_records = require "lucl.layer.plan_records"
local text = require "lucl.text"
local uv = require "luv"

local log = {}

---@class lucl.layer.Queue
---@field number integer
---@field process integer
---@field device lucl.DeviceKind
---@field clock {offset: integer} From the device's clock to the host's

---What many commands have in common. A kernel's program and range are part of it.
---@class lucl.layer.Site
---@field name string
---@field kind string
---@field queue lucl.layer.Queue
---@field program lucl.layer.Program?
---@field range lucl.layer.Range?

---One list for each field, since there may be millions. Times are nanoseconds from the origin, or false.
---@class lucl.layer.Commands
---@field site lucl.layer.Site[]
---@field bytes integer[]
---@field thread integer[]
---@field queued integer[]
---@field enqueued integer[]
---@field started (integer|false)[]
---@field ended (integer|false)[]
---@field problem (string|false)[] "refused" for one that the driver did not take

---@class lucl.layer.Span
---@field call string
---@field started integer
---@field ended integer
---@field thread integer
---@field process integer
---@field command integer?
---@field code integer? Of a failure or a build
---@field program lucl.layer.Program? Of a build, with `key`, `options` and `device`
---@field options string?
---@field key integer?
---@field device integer?

---@class lucl.layer.Log: lucl.layer.PlanRecords
---@field processes {pid: integer, name: string, exited: integer?}[]
---@field queues lucl.layer.Queue[]
---@field sites lucl.layer.Site[]
---@field commands lucl.layer.Commands In the order enqueued within each process
---@field waits lucl.layer.Span[]
---@field failures lucl.layer.Span[]
---@field extensions table<string, true> The functions that the program looked up, and that enqueue past the layer
---@field threads integer
---@field epoch number The Unix time of the origin, in seconds
---@field notes string[] What is missing

---What the readers of one process's records share.
---@class lucl.layer.ProcessLog
---@field path string
---@field span fun(call: string, began: integer, ended: integer, thread: integer): lucl.layer.Span
---@field site_of fun(command: integer): lucl.layer.Site

local MAGIC, VERSION, FIRST_RECORD = "lucl-log", 1, 17
local LARGEST = 512 << 20
local LONGEST = 1 << 56 -- nanoseconds; two years
local LAST_COUNTED = 3 -- rusticl 22 has no timer, and stamps every command 0, 1, 2, 3
local MOST_THREADS = 65535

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
---@param found lucl.layer.Log
---@param path string
---@param origin integer
---@return table<string, function>
local function record_readers(found, path, origin)
  local process = #found.processes + 1
  local queues, clocks, kernels, sites, threads = {}, {}, {}, {}, {}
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

  local readers, program_at = plan_records.readers(found, {
    path = path,
    span = span,
    site_of = function(number)
      return assert(site_of[command_at(number)])
    end,
  })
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
  "process", "queue", "kernel", "range", "command", "outcome", "wait", "failure", "exit", "lost", "extension",
}
table.move(plan_records.NAMES, 1, #plan_records.NAMES, 32, RECORDS)
local COMMAND, OUTCOME = 64 | 5 << 32 | 7 << 48, 56 | 6 << 32 | 6 << 48 -- the heads of the records that are many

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

---@param found lucl.layer.Log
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

---@param commands lucl.layer.Commands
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

local LISTS = "processes queues sites waits failures extensions notes"

---Reads as much as is whole. The notes say what is not.
---@param folder string
---@param origin integer When the program was started, on the monotonic clock
---@return lucl.layer.Log
function log.read(folder, origin)
  local found = plan_records.new() --[[@as lucl.layer.Log]]
  found.threads = 0
  local seconds, microseconds = uv.gettimeofday()
  found.epoch = seconds + microseconds * 1e-6 - (uv.hrtime() - origin) * 1e-9
  found.commands = {}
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
