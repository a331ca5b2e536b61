-- Why a short kernel on PoCL reads one of two times: each launch's time beside the cores that its threads last ran on.
local cl = require "lucl"
local conditions = require "lucl.measure.conditions"
local core = require "lucl.core"
local median = require("lucl.statistics").median
local support = require "bench.measure.support"
local system = require "lucl.sensors.system"
local q = support.q

if require("lucl.drivers").nickname(q.device) ~= "pocl" then return print "This is about PoCL's threads." end

local job = support.work(5e-4, 1024)

local function cores_used()
  local seen, count = {}, 0
  for _, path in ipairs(system.list "/proc/self/task/*") do
    local cpu = system.read(path .. "/stat"):match("%) " .. ("%S+ "):rep(36) .. "(%d+)")
    if tonumber(path:match "%d+$") ~= core.thread_id() and not seen[cpu] then
      seen[cpu] = true
      count = count + 1
    end
  end
  return count
end

local function launch_for(label, seconds)
  local times, deadline = {}, cl.now() + seconds
  while cl.now() < deadline do
    core.nap(0.002)
    local time = q:run(job.kernel, job.range, table.unpack(job.args)):duration()
    local cores = cores_used()
    times[cores] = times[cores] or {}
    table.insert(times[cores], time)
  end
  for cores = 1, q.device.max_compute_units do
    local list = times[cores]
    if list then
      print(("  %-8s threads on %2d cores: %4d launches, %.0f µs"):format(label, cores, #list, 1e6 * median(list)))
    end
  end
end

launch_for("free", 2)
local _ <close> = conditions.pin(q.device)
launch_for("pinned", 2)
