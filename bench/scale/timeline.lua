-- What a timeline costs for each command: recording it, printing it and saving it. Given a built checkout of another
-- release, it runs both in turn, each in a process of its own. Usage: timeline.lua [RELEASED [COMMANDS [ROUNDS]]]
local cl = require "lucl"
local uv = require "luv"

local count = math.tointeger(arg[2]) or 100000
local rounds = math.tointeger(arg[3]) or 5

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

-- Uses only the public calls, so that it runs on any release.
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

if arg[1] == "--measure" then return measure() end

local files = require "lucl.files"
local median = require("lucl.statistics").median
local text = require "lucl.text"

local checkouts = { ".", arg[1] }
local readings = { {}, {} }
for _ = 1, rounds do
  for side, checkout in ipairs(checkouts) do
    local child <close> = assert(io.popen(files.quote { checkout .. "/build/with-lucl", arg[0], "--measure", count }))
    for _, figure in ipairs(FIGURES) do
      readings[side][figure] = readings[side][figure] or {}
      table.insert(readings[side][figure], (assert(child:read "n", "the measurement failed")))
    end
  end
end

local rows = { { "for each command", "now", arg[1] and "released", arg[1] and "times less" } }
for i, figure in ipairs(FIGURES) do
  local now = median(readings[1][figure])
  local before = arg[1] and median(readings[2][figure])
  rows[i + 1] = { figure, ("%.2f"):format(now), before and ("%.2f"):format(before) }
  rows[i + 1][4] = before and now > 0 and ("%.1f"):format(before / now) or nil
end
print(("%s, %s commands, medians of %d rounds"):format(cl.device().name, text.count(count), rounds))
print(text.table(rows, "lrrr"))
