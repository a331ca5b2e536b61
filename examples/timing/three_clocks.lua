-- "clock(), wall time and events disagree."   Usage: three_clocks.lua [ITEMS [STEPS]]
local cl = require "lucl"

local q = cl.queue()
local n = tonumber(arg[1]) or 2048 * q.device.max_compute_units
local steps = tonumber(arg[2]) or q.device.type == "gpu" and 1000000 or 50000
local churn = q:build([[
  kernel void churn(global float *x, int steps) {
    float value = x[get_global_id(0)];
    for (int i = 0; i < steps; i++) value = 3.7f * value * (1 - value);
    x[get_global_id(0)] = value;
  }]]):kernel()
local x = q:buffer(cl.array("float", n):random())

local function row(label, wait)
  local cpu, wall = os.clock(), cl.now()
  local event = q:run(churn, n, x, steps)
  if wait then event:wait() end
  cpu, wall = os.clock() - cpu, cl.now() - wall
  print(("%-24s %10.3f %10.3f %10.3f"):format(label, 1000 * cpu, 1000 * wall, 1000 * event:duration()))
end

print(("Milliseconds on %s"):format(q.device.name))
print(("%-24s %10s %10s %10s"):format("", "os.clock", "cl.now", "event"))
row("first launch, waited for", true)
row("waited for", true)
row("not waited for", false)
print [[

os.clock  CPU time of all this process's threads: a multiple of the wall time on a CPU device,
          and anything from nothing to the wall time on a GPU, as the host sleeps or spins
cl.now    wall time: includes a first launch's compilation, and misses work that was not waited for
event     the device's time for the kernel alone, whether or not the host waited]]
