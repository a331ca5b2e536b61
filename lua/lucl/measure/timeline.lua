-- A timeline: commands and the host's waits on one clock, their totals, and how they print.
local core = require "lucl.core"
local errors = require "lucl.errors"
local observer = require "lucl.measure.observer"
local tables = require "lucl.tables"
local text = require "lucl.text"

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
---@field thread? integer of another program
---@field where? string in another program, as "app.c:12"
---@field estimate? number seconds, where only a sample of another program's commands was timed

---@class lucl.HostWait
---@field name string
---@field started integer
---@field ended integer
---@field duration number
---@field thread? integer
---@field where? string

---The commands of one name and kind.
---@class lucl.CommandGroup
---@field name string
---@field kind string
---@field count integer
---@field timed integer those with a duration or an estimate
---@field total number
---@field share? number of the time of all kernels and transfers
---@field bytes? integer
---@field bandwidth? number
---@field problem? string the first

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
local LONGEST_PLAIN_LIST = 10000

---What each timeline was built from. It is kept apart, so that a timeline holds only plain values.
---@type table<lucl.Timeline, lucl.TimelineBuilder>
local builders = setmetatable({}, { __mode = "k" })

---@param self lucl.Timeline
---@param method string
---@return lucl.TimelineBuilder
local function builder_of(self, method)
  errors.expect_self(self, "timeline", method)
  return builders[self] or errors.raise("%s: this is a copy of a timeline, without its records", method)
end

---@param builder lucl.TimelineBuilder
---@param index integer
---@return lucl.Command
local function command_at(builder, index)
  local _, name, kind, queue, queued, enqueued, started, ended, bytes, problem, thread, site, place =
    builder.commands:next(index - 1)
  local estimate = problem == "not sampled" and builder.estimates[site] or nil
  local command = { name = name, kind = kind, queue = queue, queued = queued, enqueue = (enqueued - queued) * 1e-9 }
  command.bytes = bytes
  command.problem = problem
  command.thread = thread
  command.where = place and builder.places[place].where
  command.estimate = estimate and estimate * 1e-9
  if started then
    command.started, command.ended = started, ended
    command.wait = (started - queued) * 1e-9
    command.duration = (ended - started) * 1e-9
    if bytes and ended > started then command.bandwidth = bytes / command.duration end
  end
  return command
end

---@param builder lucl.TimelineBuilder
---@param index integer
---@return lucl.HostWait
local function wait_at(builder, index)
  local _, name, _, _, started, ended, _, _, _, _, thread, _, place = builder.waits:next(index - 1)
  local wait = { name = name, started = started, ended = ended, duration = (ended - started) * 1e-9, thread = thread }
  wait.where = place and builder.places[place].where
  return wait
end

---A log as a list. A long one makes each table when it is first read, and then keeps it.
---@param builder lucl.TimelineBuilder
---@param length integer
---@param item_at fun(builder: lucl.TimelineBuilder, index: integer): table
---@return table[]
local function list_of(builder, length, item_at)
  local list = {}
  if length <= LONGEST_PLAIN_LIST then
    for i = 1, length do
      list[i] = item_at(builder, i)
    end
    return list
  end
  local function item(_, key)
    local index = math.type(key) and math.tointeger(key)
    if not index or index < 1 or index > length then return nil end
    list[index] = list[index] or item_at(builder, index)
    return list[index]
  end
  local function len()
    return length
  end
  -- table.insert stores one place past the end, and table.remove clears the last.
  local function store(_, key, value)
    if key == length + 1 and value ~= nil then length = length + 1 end
    if key == length and value == nil then length = length - 1 end
    list[key] = value
  end
  return setmetatable({}, { __index = item, __len = len, __newindex = store, __pairs = ipairs })
end

---Iterates over the commands as plain values, with no table for each.
---@return fun(log: lucl.CommandLog, before: integer): integer?, any ..., lucl.CommandLog, integer
function Timeline:each()
  local log = builder_of(self, "each").commands
  return log.next, log, 0
end

---@return lucl.CommandGroup[] groups the most costly first
function Timeline:groups()
  return tables.deep_copy(builder_of(self, "groups").groups)
end

---For writing a trace.
---@return lucl.CommandLog[] logs, integer threads, {where: string?}[] places
function Timeline:logs()
  local builder = builder_of(self, "save")
  return { builder.commands, builder.waits, builder.spans }, math.max(builder.threads, 1), builder.places
end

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
  local builder = builder_of(self, "list")
  local rows = { { "#", "queue", "command", "queued at", "wait", "duration", "size", "rate" } }
  for i = 1, #builder.commands do
    local command = command_at(builder, i)
    local wait = ""
    local duration = command.problem or ""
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
  local rows = { { "command", "count", "total", "mean", "share", "size", "rate" } }
  for i, group in ipairs(builder_of(self, "summary").groups) do
    local total = group.problem or ""
    if group.timed > 0 then total = duration_text(group.total, group.kind) end
    local mean = group.total > 0 and text.seconds(group.total / group.timed) or ""
    local share = group.share and core.in_c_locale(string.format, "%.1f%%", 100 * group.share) or ""
    rows[i + 1] = { group.name, text.count(group.count), total, mean, share, transfer_text(group) }
  end
  return text.table(rows, "lrrrrrr")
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

---Collects records whose times are nanoseconds on one clock.
---@class lucl.TimelineBuilder
---@field commands lucl.CommandLog
---@field waits lucl.CommandLog
---@field spans lucl.CommandLog what else the host did, such as builds
---@field threads integer of another program
---@field estimates table<integer, integer> by site, the duration of a launch that was not sampled
---@field places {where: string?}[] of another program
---@field waited integer
---@field groups lucl.CommandGroup[] once finished
local Builder = {}
Builder.__index = Builder

---@return lucl.TimelineBuilder
function timeline.builder()
  local self = { commands = core.command_log(), waits = core.command_log(), spans = core.command_log() }
  return setmetatable(tables.copy(self, { threads = 0, waited = 0, estimates = {}, places = {} }), Builder)
end

---@param name string
---@param started integer
---@param ended integer
---@param thread? integer
---@param kind? string any but "wait" shows only in the trace
---@param place? integer
function Builder:wait(name, started, ended, thread, kind, place)
  kind = kind or "wait"
  local log = kind == "wait" and self.waits or self.spans
  log:add_span(name, kind, started, ended, thread, place)
  if kind == "wait" then self.waited = self.waited + ended - started end
end

---@private
---@return number estimated seconds of the groups' totals that were not measured
function Builder:group_commands()
  local groups = {}
  local by_kind = {}
  local estimated = 0
  local log = self.commands
  for _, name, kind, _, _, _, started, ended, bytes, problem, _, site in log.next, log, 0 do
    local estimate = problem == "not sampled" and self.estimates[site]
    local by_name = by_kind[kind] or {}
    local group = by_name[name]
    if not group then
      group = { name = name, kind = kind, count = 0, timed = 0, total = 0 }
      by_name[name] = group
      by_kind[kind] = by_name
      groups[#groups + 1] = group
    end
    group.count = group.count + 1
    local duration = started and ended - started or estimate
    if duration then
      group.timed = group.timed + 1
      group.total = group.total + duration * 1e-9
      if bytes and duration > 0 then group.bytes = (group.bytes or 0) + bytes end
    end
    if estimate then estimated = estimated + estimate * 1e-9 end
    if problem then group.problem = group.problem or problem end
  end
  table.sort(groups, function(a, b)
    if a.total ~= b.total then return a.total > b.total end
    return a.name < b.name
  end)
  self.groups = groups
  return estimated
end

---@param fields {queues: string[], wall: number, cpu: number} and any others that the timeline is to have
---@return lucl.Timeline
function Builder:finish(fields)
  local made = setmetatable(tables.copy(fields, { kernels = 0, transfers = 0, waited = self.waited * 1e-9 }), Timeline)
  local estimated = self:group_commands()
  for _, group in ipairs(self.groups) do
    local total = group.kind == "kernel" and "kernels" or "transfers"
    if observer.does_work(group.kind) then made[total] = made[total] + group.total end
  end
  for _, group in ipairs(self.groups) do
    group.bandwidth = group.bytes and group.bytes / group.total
    if group.total > 0 and observer.does_work(group.kind) then
      group.share = group.total / (made.kernels + made.transfers)
    end
  end
  made.idle = math.max(made.wall - self.commands:busy_time(observer.ORDERING) - estimated, 0)
  made.commands = list_of(self, #self.commands, command_at)
  made.waits = list_of(self, #self.waits, wait_at)
  builders[made] = self
  return made
end

---Moves the commands' times from their devices' clocks to the host's.
---@param log lucl.CommandLog
---@param clocks any[] For each queue, a value that it shares with the queues on the same clock
function timeline.move_to_host_clock(log, clocks)
  local _, bounds = log:settle()
  local by_clock, offsets = {}, {}
  for queue, bound in pairs(bounds) do
    by_clock[clocks[queue]] = math.max(by_clock[clocks[queue]] or bound, bound)
  end
  for queue, clock in ipairs(clocks) do
    offsets[queue] = by_clock[clock]
  end
  log:shift(offsets)
end

timeline.Timeline = Timeline

return timeline
