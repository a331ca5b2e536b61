-- A timeline in the Trace Event Format, which Perfetto and Chromium open.
local errors = require "lucl.errors"
local json = require "dkjson"

local trace = {}

local VERSION = 1
local HOST, DEVICE = 1, 2 -- the trace's processes
local LANES = 1000 -- tracks for one queue, whose commands may overlap
local KEY_ORDER = { keyorder = { "name", "cat", "ph", "pid", "tid", "ts", "dur", "id", "bp", "args" } }

---Slices on one track must not overlap, so each takes the first lane that is free.
---@param slices table[] whose `tid` is their first lane, and whose times are nanoseconds
local function spread_over_lanes(slices)
  table.sort(slices, function(a, b)
    return a.ts < b.ts or a.ts == b.ts and a.dur < b.dur
  end)
  local free_from = {}
  for _, slice in ipairs(slices) do
    local last = slice.tid + LANES - 1
    while slice.tid < last and (free_from[slice.tid] or slice.ts) > slice.ts do
      slice.tid = slice.tid + 1
    end
    free_from[slice.tid] = slice.ts + slice.dur
  end
end

---@param timeline lucl.Timeline
---@return table[] slices, [table, table][] arrows from the enqueueing of a command to its run
local function slices_of(timeline)
  local slices, arrows = {}, {}
  local function slice(name, category, queue, started, ended, args)
    local pid = queue == 0 and HOST or DEVICE
    slices[#slices + 1] =
      { name = name, cat = category, ph = "X", pid = pid, tid = queue * LANES + 1, ts = started, dur = ended - started }
    slices[#slices].args = args
    return slices[#slices]
  end
  for i, command in ipairs(timeline.commands) do
    local enqueued, about =
      command.queued + math.floor(command.enqueue * 1e9), { number = i, problem = command.problem }
    local from = slice("enqueue " .. command.name, "enqueue", 0, command.queued, enqueued, about)
    if command.duration then
      local args =
        { number = i, wait_seconds = command.wait, bytes = command.bytes, bytes_a_second = command.bandwidth }
      arrows[#arrows + 1] =
        { from, slice(command.name, command.kind, command.queue, command.started, command.ended, args) }
    end
  end
  for _, wait in ipairs(timeline.waits) do
    slice("wait: " .. wait.name, "wait", 0, wait.started, wait.ended)
  end
  spread_over_lanes(slices)
  return slices, arrows
end

---@param timeline lucl.Timeline
---@return table[] events
local function events_of(timeline)
  local events, named = {}, {}
  local function label(what, pid, tid, name)
    events[#events + 1] = { name = what, ph = "M", pid = pid, tid = tid, args = { name = name } }
  end
  local function name_track(tid)
    if named[tid] then return end
    local queue, lane = (tid - 1) // LANES, (tid - 1) % LANES
    local name = queue == 0 and "host" or ("queue %d: %s"):format(queue, timeline.queues[queue])
    label("thread_name", queue == 0 and HOST or DEVICE, tid, lane == 0 and name or name .. " (overlapping)")
    named[tid] = true
  end
  label("process_name", HOST, 0, "Lua")
  label("process_name", DEVICE, 0, "OpenCL")
  for queue = 0, #timeline.queues do
    name_track(queue * LANES + 1)
  end

  local slices, arrows = slices_of(timeline)
  for _, slice in ipairs(slices) do
    name_track(slice.tid)
    slice.ts, slice.dur = slice.ts / 1000, slice.dur / 1000
    events[#events + 1] = slice
  end
  for id, arrow in ipairs(arrows) do
    for side, slice in ipairs(arrow) do
      local phase = side == 1 and "s" or "f"
      events[#events + 1] =
        { name = "enqueue", cat = "flow", ph = phase, pid = slice.pid, tid = slice.tid, ts = slice.ts, id = id }
      events[#events].bp = side == 2 and "e" or nil
    end
  end
  return events
end

---@param timeline lucl.Timeline
---@param path string
function trace.save(timeline, path)
  errors.expect(path, "string", "save: the path")
  local lines = {}
  for i, event in ipairs(events_of(timeline)) do
    lines[i] = json.encode(event, KEY_ORDER)
  end
  local frame = '{"displayTimeUnit":"ns","otherData":{"format":"lucl-trace","version":%d},"traceEvents":[\n%s\n]}\n'
  local file, problem = io.open(path, "wb")
  if file then
    local _, unwritten = file:write(frame:format(VERSION, table.concat(lines, ",\n")))
    local _, unflushed = file:close()
    problem = (unwritten or unflushed) and ("%s: %s"):format(path, unwritten or unflushed)
  end
  if problem then errors.raise("cannot save the trace: %s", problem) end
end

return trace
