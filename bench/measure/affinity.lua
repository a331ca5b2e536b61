-- Why a short kernel on PoCL reads one of two times: each launch's time by whether a thread of the driver waited for a
-- core, on an otherwise idle machine. Then whether benches and sweeps, which pin those threads, agree.
local cl = require "lucl"
local conditions = require "lucl.measure.conditions"
local core = require "lucl.core"
local statistics = require "lucl.statistics"
local support = require "bench.measure.support"
local threads = require "lucl.sensors.threads"
local q = support.q

if require("lucl.drivers").nickname(q.device) ~= "pocl" then return print "This is about PoCL's threads." end

local ITEMS = 1024
local job = support.work(5e-4, ITEMS)

local function report(label, times)
  if #times == 0 then return end
  local summary = statistics.summary(times)
  local line = "  %-32s %4d, median %.0f µs (%.0f to %.0f)"
  print(line:format(label, #times, 1e6 * summary.median, 1e6 * summary.min, 1e6 * summary.max))
end

local function launch_for(label, seconds)
  local waiting = {}
  local prompt = {}
  local deadline = cl.now() + seconds
  while cl.now() < deadline do
    core.nap(0.002)
    local waited = threads.count_waiting()
    local time = q:run(job.kernel, job.range, table.unpack(job.args)):duration()
    table.insert(waited() > 1e-4 and waiting or prompt, time)
  end
  report(label .. " launches, a thread waited", waiting)
  report(label .. " launches, none did", prompt)
end

launch_for("free", 2)
do
  local _ <close> = conditions.pin(q.device)
  launch_for("pinned", 2)
end

local benches = {}
local sweeps = {}
for round = 1, 5 do
  benches[round] = q:bench(job, { seconds = 0.2 }).median
  local args = { cl.array("float", ITEMS):random(), job.args[2] }
  local results =
    cl.sweep { source = support.CHURN, params = { UNUSED = { 1 } }, range = ITEMS, args = args, quiet = true }
  sweeps[round] = results.best.median
end
report("benches", benches)
report("sweeps", sweeps)
