-- cl.record: every command of a stretch of code, with the host's waits, on one clock.
local core = require "lucl.core"
local errors = require "lucl.errors"
local text = require "lucl.text"
local observer = require "lucl.measure.observer"

local timeline = {}

---Timestamps are nanoseconds since the recording began. A command that has none has a `problem`.
---@class lucl.Command
---@field name string
---@field kind string
---@field queue integer an index into the timeline's queues
---@field queued integer
---@field enqueue number seconds that the host spent enqueueing it
---@field started? integer
---@field ended? integer
---@field wait? number from queued to started
---@field duration? number
---@field bytes? integer
---@field bandwidth? number
---@field problem? string

---@class lucl.HostWait
---@field name string
---@field started integer
---@field ended integer
---@field duration number

---@class lucl.Timeline
---@field commands lucl.Command[] in the order enqueued
---@field waits lucl.HostWait[]
---@field queues string[] the name of each one's device
---@field kernels number
---@field transfers number
---@field idle number
---@field waited number
---@field wall number
---@field cpu number
local Timeline = { __name = "lucl.timeline" }
Timeline.__index = Timeline

local LONGEST_TABLE = 200
local PROBLEMS = { complete = "not profiled", failed = "failed" } -- by the status of an event that has no stamps

---@param path string
function Timeline:save(path)
  errors.expect_self(self, "timeline", "save")
  require("lucl.measure.trace").save(self, path)
end

---@param command {bytes: integer?, bandwidth: number?}
---@return string size, string rate
local function transfer_text(command)
  return command.bytes and text.bytes(command.bytes) or "",
    command.bandwidth and text.rate(command.bandwidth, "B/s") or ""
end

---@param seconds number
---@param kind string
---@return string
local function duration_text(seconds, kind)
  return seconds == 0 and observer.does_work(kind) and "too short to time" or text.seconds(seconds)
end

---@return string table with a line for every command
function Timeline:list()
  errors.expect_self(self, "timeline", "list")
  local rows = { { "#", "queue", "command", "queued at", "wait", "duration", "size", "rate" } }
  for i, command in ipairs(self.commands) do
    local wait = ""
    local duration = command.problem
    if command.duration then
      wait = text.seconds(command.wait)
      duration = duration_text(command.duration, command.kind)
    end
    local queued = text.seconds(command.queued * 1e-9)
    rows[i + 1] = { i, command.queue, command.name, queued, wait, duration, transfer_text(command) }
  end
  return text.table(rows, "rrlrrrrr")
end

---@return string table with a line for each name, the most costly first
function Timeline:summary()
  errors.expect_self(self, "timeline", "summary")
  local groups = {}
  local by_name = {}
  for _, command in ipairs(self.commands) do
    local key = command.kind .. " " .. command.name
    local group = by_name[key] or { name = command.name, kind = command.kind, count = 0, total = 0 }
    if not by_name[key] then
      by_name[key] = group
      groups[#groups + 1] = group
    end
    group.count = group.count + 1
    group.total = group.total + (command.duration or 0)
    if command.duration then group.timed = (group.timed or 0) + 1 end
    group.problem = group.problem or command.problem
    if command.bandwidth then group.bytes = (group.bytes or 0) + command.bytes end
  end
  table.sort(groups, function(a, b)
    return a.total > b.total or a.total == b.total and a.name < b.name
  end)
  local rows = { { "command", "count", "total", "mean", "size", "rate" } }
  for i, group in ipairs(groups) do
    local total = group.timed and duration_text(group.total, group.kind) or group.problem
    local mean = group.total > 0 and text.seconds(group.total / group.timed) or ""
    group.bandwidth = group.bytes and group.bytes / group.total
    rows[i + 1] = { group.name, text.count(group.count), total, mean, transfer_text(group) }
  end
  return text.table(rows, "lrrrrr")
end

function Timeline:__tostring()
  local parts = {}
  local count = #self.commands
  if count > LONGEST_TABLE then
    parts[1] = ("%s\n(%s commands; :list() shows each)"):format(self:summary(), text.count(count))
  else
    parts[1] = count > 0 and self:list() or "no commands"
  end
  for i, device in ipairs(self.queues) do
    parts[#parts + 1] = ("queue %d is on %s"):format(i, device)
  end
  parts[#parts + 1] = text.table({
    { "kernels", text.seconds(self.kernels), "on the device" },
    { "transfers", text.seconds(self.transfers), "on the device" },
    { "idle", text.seconds(self.idle), "with no command running" },
    { "waited", text.seconds(self.waited), "by the host, for the device" },
    { "wall time", text.seconds(self.wall), "by the host's clock" },
    { "CPU time", text.seconds(self.cpu), "of this process, all threads added up" },
  }, "lr")
  return table.concat(parts, "\n")
end

---Waits for the command. Without stamps, it is given the reason.
---@param command lucl.Command
---@param event lucl.Event
---@return {queued: integer, started: integer, ended: integer}?
local function read_stamps(command, event)
  local ok, stamps = pcall(event.profile, event)
  if not ok and errors.is_interrupt(stamps) then error(stamps, 0) end
  if not ok then
    local _, released = core.class_of(event)
    command.problem = "released"
    if not released then command.problem = PROBLEMS[event.status] or "blocked" end
  elseif stamps.ended < stamps.started or stamps.started == 0 then
    command.problem = "timer fault"
  else
    return stamps
  end
end

---Gives the commands their times by the driver's clock, and lets go of their events.
---Each driver has a clock of its own. A command is stamped as queued after the host began to enqueue it, so each one
---bounds the offset between the clocks from below, and the highest bound is the nearest.
---@param commands lucl.Command[]
---@param events lucl.Event[]
---@param devices lucl.Device[] of each queue
---@return table<lucl.Device, integer> offsets
local function stamp_all(commands, events, devices)
  local offsets = {}
  for i, command in ipairs(commands) do
    local stamps = read_stamps(command, events[i])
    local device = devices[command.queue]
    events[i] = nil
    if stamps then
      -- Intel stamps a marker as queued at 0.
      local queued = stamps.queued > 0 and math.min(stamps.queued, stamps.started) or stamps.started
      offsets[device] = math.max(offsets[device] or math.mininteger, command.queued - queued)
      command.started, command.ended = stamps.started, stamps.ended
    end
  end
  return offsets
end

---@param self lucl.Timeline
---@param events lucl.Event[]
---@param devices lucl.Device[] of each queue
local function add_up(self, events, devices)
  local offsets = stamp_all(self.commands, events, devices)
  local spans = {}
  for _, command in ipairs(self.commands) do
    if command.started then
      local offset = offsets[devices[command.queue]]
      command.started, command.ended = command.started + offset, command.ended + offset
      command.wait = (command.started - command.queued) * 1e-9
      command.duration = (command.ended - command.started) * 1e-9
      if command.bytes and command.duration > 0 then command.bandwidth = command.bytes / command.duration end
      if observer.does_work(command.kind) then
        local total = command.kind == "kernel" and "kernels" or "transfers"
        self[total] = self[total] + command.duration
        spans[#spans + 1] = command
      end
    end
  end
  self.idle = math.max(self.wall - observer.busy_time(spans), 0)
  for _, wait in ipairs(self.waits) do
    self.waited = self.waited + wait.duration
  end
end

---Calls `action` and then waits for the commands that it enqueued.
---@param action function
---@param ... any its arguments
---@return lucl.Timeline, any ... its results
function timeline.record(action, ...)
  errors.expect(action, "function", "record: the code to record")
  local self =
    setmetatable({ commands = {}, waits = {}, queues = {}, kernels = 0, transfers = 0, waited = 0 }, Timeline)
  local events = {}
  local numbers = {}
  local devices = {}
  local origin = core.now()
  local cpu = os.clock()
  local function stamp(seconds)
    return math.floor((seconds - origin) * 1e9)
  end
  local outer ---@type lucl.Observer

  local function on_command(event, queue, before, kernel)
    local enqueue = core.now() - before
    local number = numbers[queue] or #devices + 1
    if not numbers[queue] then
      numbers[queue] = number
      devices[number] = queue.device
      self.queues[number] = queue.device.name
    end
    local bytes = event.bytes ~= 0 and event.bytes or nil
    local command =
      { name = event.name, kind = event.kind, queue = number, queued = stamp(before), enqueue = enqueue, bytes = bytes }
    local count = #events + 1
    self.commands[count] = command
    events[count] = event
    if outer.outer_command then outer.outer_command(event, queue, before, kernel) end
  end
  local function on_wait(name, began, ended)
    self.waits[#self.waits + 1] =
      { name = name, started = stamp(began), ended = stamp(ended), duration = ended - began }
    if outer.outer_wait then outer.outer_wait(name, began, ended) end
  end

  local results
  do
    local watching <close> = observer.start(on_command, on_wait)
    outer = watching
    results = table.pack(action(...))
  end
  local returned, _ <close> = core.now(), observer.start()
  for queue in pairs(numbers) do
    -- A queue that is released, blocked or has failed shows in its commands.
    local ok, err = pcall(queue.finish, queue)
    if not ok and errors.is_interrupt(err) then error(err, 0) end
  end
  local ended = core.now()
  self.wall = ended - origin
  self.cpu = os.clock() - cpu
  if #events > 0 then on_wait("end of recording", returned, ended) end
  add_up(self, events, devices)
  return self, table.unpack(results, 1, results.n)
end

return timeline
