-- What a timeline costs for each command: recording it, printing it and saving it. Each round is a process of its own,
-- so that its peak memory can be read. Usage: timeline.lua [COMMANDS [ROUNDS]]
local cl = require "lucl"
local files = require "lucl.files"
local statistics = require "lucl.statistics"
local text = require "lucl.text"
local uv = require "luv"

local count = math.tointeger(arg[1]) or 100000
local rounds = math.tointeger(arg[2]) or 5

local FIGURES = {
  "launches alone, µs",
  "launches with events, µs",
  "recording, µs",
  "printing, µs",
  "saving, µs",
  "in all, µs",
  "beyond launches alone, µs",
  "beyond launches with events, µs",
  "memory, bytes",
}

local function measure()
  local q = cl.queue()
  local tick = q:build("kernel void tick(global int *x) { x[0]++; }"):kernel()
  local counter = q:buffer("int", 1)
  local function launch(enqueue)
    for _ = 1, count do
      enqueue(q, tick, 1, counter)
    end
    q:finish()
  end
  local function microseconds(action, ...)
    local began = cl.now()
    local result = action(...)
    return 1e6 * (cl.now() - began) / count, result
  end

  q:run(tick, 1, counter):wait()
  local alone = microseconds(launch, q.submit)
  local with_events = microseconds(launch, q.run)
  collectgarbage()
  local resident = uv.resident_set_memory()
  local recording, timeline = microseconds(cl.record, launch, q.submit)
  assert(#timeline.commands == count and timeline.commands[count].duration)
  local printing = microseconds(tostring, timeline)
  local path = os.tmpname()
  local saving = microseconds(timeline.save, timeline, path)
  os.remove(path)
  local bytes = (1024 * uv.getrusage().maxrss - resident) / count
  local total = recording + printing + saving
  print(alone, with_events, recording, printing, saving, total, total - alone, total - with_events, bytes)
end

if arg[2] == "--measure" then return measure() end

local readings = {}
for _ = 1, rounds do
  local child <close> = assert(io.popen(files.quote { uv.exepath(), arg[0], count, "--measure" }))
  for i in ipairs(FIGURES) do
    readings[i] = readings[i] or {}
    table.insert(readings[i], (assert(child:read "n", "the measurement failed")))
  end
end

local rows = { { "for each command", "median" } }
for i, figure in ipairs(FIGURES) do
  rows[i + 1] = { figure, ("%.2f"):format(statistics.median(readings[i])) }
end
print(("%s, %s commands, medians of %d rounds"):format(cl.device().name, text.count(count), rounds))
print(text.table(rows, "lr"))
