-- A timeline in the Trace Event Format, which Perfetto and Chromium open. It goes to the file piece by piece, since a
-- recording may hold millions of commands. src/timeline/trace.c formats those.
local files = require "lucl.files"
local json = require "lucl.json"
local tables = require "lucl.tables"
local text = require "lucl.text"

local trace = {}

local HOST, DEVICE = 1, 2 -- the trace's processes
local LANES = 1000 -- tracks for one queue, whose commands may overlap
local PIECE = 128 -- records

local HEAD = '{"displayTimeUnit":"ns","otherData":{"format":"lucl-trace","version":1%s},"traceEvents":[\n'
local LABEL = '{"name":"%s","ph":"M","pid":%d,"tid":%d,"args":{"name":%s}}'

---@param log lucl.CommandLog
---@param free_from table<integer, integer> when each of the device's tracks is free
---@param places table<integer, string> as JSON
---@param write fun(...: string)
local function write_log(log, free_from, places, write)
  local escaped = {}
  for i, value in ipairs(log:strings()) do
    escaped[i] = json.encode(text.printable(value)):sub(2, -2)
  end
  for first = 1, #log, PIECE do
    write(log:trace(first, first + PIECE - 1, escaped, free_from, places))
  end
end

---@param timeline lucl.Timeline
---@param profile {command: string}?
---@param write fun(...: string)
local function write_trace(timeline, profile, write)
  local function label(what, pid, tid, name)
    write(",\n", LABEL:format(what, pid, tid, json.encode(name)))
  end
  write(HEAD:format(profile and ',"profile":' .. json.encode(profile) or ""))
  write(LABEL:format("process_name", HOST, 0, json.encode(profile and profile.command or "Lua")))
  label("process_name", DEVICE, 0, "OpenCL")
  local logs, threads, places = timeline:logs()
  for thread = 1, threads do
    label("thread_name", HOST, thread, thread == 1 and "host" or "thread " .. thread)
  end
  local free_from, wheres = {}, {}
  for number, place in ipairs(places) do
    wheres[number] = place.where and json.encode(place.where)
  end
  for queue in ipairs(timeline.queues) do
    free_from[queue * LANES] = math.mininteger
  end
  for _, log in ipairs(logs) do
    write_log(log, free_from, wheres, write)
  end
  for _, track in ipairs(tables.sorted_keys(free_from)) do
    local name = ("queue %d: %s"):format(track // LANES, timeline.queues[track // LANES])
    label("thread_name", DEVICE, track, track % LANES == 0 and name or name .. " (overlapping)")
  end
  write "\n]}\n"
end

---@param timeline lucl.Timeline
---@param path string
---@param profile {command: string}? The summary of another program's run
function trace.save(timeline, path, profile)
  files.replace(path, function(write)
    write_trace(timeline, profile, write)
  end, { ".json" })
end

return trace
