-- A timeline in the Trace Event Format, which Perfetto and Chromium open. Events are formatted straight into the
-- file, since a recording may hold millions.
local files = require "lucl.files"
local json = require "lucl.json"

local trace = {}

local HOST, DEVICE = 1, 2 -- the trace's processes
local LANES = 1000 -- tracks for one queue, whose commands may overlap

local HEAD = '{"displayTimeUnit":"ns","otherData":{"format":"lucl-trace","version":1},"traceEvents":[\n'
local LABEL = '{"name":"%s","ph":"M","pid":%d,"tid":%d,"args":{"name":%s}}'
local SLICE = ',\n{"name":%s,"cat":%s,"ph":"X","pid":%d,"tid":%d,"ts":%s,"dur":%s,"args":{%s}}'
local ARROW = ',\n{"name":"enqueue","cat":"flow","ph":"s","pid":%d,"tid":1,"ts":%s,"id":%d}'
  .. ',\n{"name":"enqueue","cat":"flow","ph":"f","bp":"e","pid":%d,"tid":%d,"ts":%s,"id":%d}'

---Made from integers, so that it is exact, and has a point in every locale.
---@param nanoseconds integer not negative
---@return string
local function microseconds(nanoseconds)
  return ("%d.%03d"):format(nanoseconds // 1000, nanoseconds % 1000)
end

---@param timeline lucl.Timeline
---@param write fun(text: string)
local function write_events(timeline, write)
  local quoted = setmetatable({}, {
    __index = function(known, name)
      known[name] = json.encode(name)
      return known[name]
    end,
  })
  local function label(what, pid, tid, name)
    write(",\n" .. LABEL:format(what, pid, tid, quoted[name]))
  end
  local function slice(name, category, pid, tid, started, ended, args)
    local at = microseconds(started)
    local length = microseconds(math.max(ended - started, 0))
    write(SLICE:format(quoted[name], quoted[category], pid, tid, at, length, args))
    return at
  end

  write(HEAD .. LABEL:format("process_name", HOST, 0, '"Lua"'))
  label("process_name", DEVICE, 0, "OpenCL")
  label("thread_name", HOST, 1, "host")
  local names = {}
  local free_from = {}
  for queue, device in ipairs(timeline.queues) do
    names[queue], free_from[queue * LANES] = ("queue %d: %s"):format(queue, device), 0
    label("thread_name", DEVICE, queue * LANES, names[queue])
  end

  -- Slices on one track must not overlap, so each takes its queue's first lane that is free.
  local function track_of(command)
    local tid = command.queue * LANES
    while (free_from[tid] or 0) > command.started and (tid + 1) % LANES > 0 do
      tid = tid + 1
    end
    if not free_from[tid] then label("thread_name", DEVICE, tid, names[command.queue] .. " (overlapping)") end
    free_from[tid] = command.ended
    return tid
  end

  for i, command in ipairs(timeline.commands) do
    local enqueued = command.queued + math.floor(command.enqueue * 1e9)
    local args = '"number":' .. i
    if command.problem then args = args .. ',"problem":' .. quoted[command.problem] end
    local from = slice("enqueue " .. command.name, "enqueue", HOST, 1, command.queued, enqueued, args)
    if command.duration then
      args = args .. ',"wait_ns":' .. command.started - command.queued
      if command.bytes then args = args .. ',"bytes":' .. command.bytes end
      if command.bandwidth then args = args .. (',"bytes_a_second":%.0f'):format(command.bandwidth) end
      local tid = track_of(command)
      local to = slice(command.name, command.kind, DEVICE, tid, command.started, command.ended, args)
      write(ARROW:format(HOST, from, i, DEVICE, tid, to, i))
    end
  end
  for _, wait in ipairs(timeline.waits) do
    slice("wait: " .. wait.name, "wait", HOST, 1, wait.started, wait.ended, "")
  end
  write "\n]}\n"
end

---@param timeline lucl.Timeline
---@param path string
function trace.save(timeline, path)
  files.replace(path, function(write)
    write_events(timeline, write)
  end, { ".json" })
end

return trace
