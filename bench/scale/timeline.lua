-- What a timeline costs for each command, beyond the launches themselves. It uses only the public calls, so it runs on
-- any release. Usage: timeline.lua [COMMANDS]
local cl = require "lucl"
local uv = require "luv"

local count = math.tointeger(arg[1]) or 200000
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

launch(q.run)
local plain = microseconds(launch, q.run)
local resident = uv.getrusage().maxrss
local recording, timeline = microseconds(cl.record, launch, q.submit)
assert(#timeline.commands == count and timeline.commands[count].duration)
local printing = microseconds(tostring, timeline)
local path = os.tmpname()
local saving = microseconds(timeline.save, timeline, path)
os.remove(path)
local bytes = 1024 * (uv.getrusage().maxrss - resident) / count
local total = recording + printing + saving
print(("%s, %d commands; for each:"):format(q.device.name, count))
print(("  record %.2f µs, print %.2f µs, save %.2f µs, and %.0f bytes"):format(recording, printing, saving, bytes))
print(
  ("  %.2f µs in all, or %.2f µs beyond a launch with an event, which takes %.2f µs"):format(
    total,
    total - plain,
    plain
  )
)
