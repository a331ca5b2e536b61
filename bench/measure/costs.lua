-- What checks in a kernel cost beside printf, and what recording costs.
local cl = require "lucl"
local support = require "bench.measure.support"
local q = support.q

local n = q.device.type == "gpu" and 1 << 24 or 1 << 20
local x, y, checks = q:buffer(cl.array("float", n):random()), q:buffer("float", n), q:diagnostics()
local function job(name, check, defines)
  local source = [[
    #include <lucl_diagnostics.h>
    kernel void root(global float *y, global const float *x, LUCL_DIAGNOSTICS) {
      int i = get_global_id(0);
      float value = x[i];
      ]] .. check .. [[;
      y[i] = sqrt(value) * (1 + value * (0.5f + value * 0.25f));
    }]]
  return { name = name, kernel = q:build(source, { defines = defines }):kernel(), range = n, args = { y, x, checks } }
end
local jobs = {
  job("no check", ""),
  job("compiled out", "LUCL_CHECK(value >= 0, i, value)", { LUCL_NO_CHECKS = 1 }),
  job("quick check", "LUCL_CHECK(value >= 0, i, value)", { LUCL_QUICK_CHECKS = 1 }),
  job("one atomic", "if (!(value >= 0)) atomic_inc(lucl_diagnostics + 1)"),
  job("LUCL_CHECK", "LUCL_CHECK(value >= 0, i, value)"),
  job("printf", [[if (!(value >= 0)) printf("x[%d] is %f\n", i, value)]]),
}
local comparison = q:compare(jobs)
print(comparison)
support.target(comparison[2].verdict ~= "slower", "a check compiled out: %.3f times the time", comparison[2].ratio)
for _, each in ipairs(jobs) do
  local about = each.kernel:inspect()
  print(
    ("  %-12s  work-group limit %d, registers %s"):format(each.name, about.work_group_size, about.registers or "untold")
  )
end

local empty, LAUNCHES = q:build("kernel void empty(void) {}"):kernel(), 2000
local function launches()
  for _ = 1, LAUNCHES do
    q:run(empty, 1)
  end
  q:finish()
end
local function best(action)
  collectgarbage()
  local least = math.huge
  for _ = 1, 20 do
    local began = cl.now()
    action()
    least = math.min(least, cl.now() - began)
  end
  return 1e6 * least / LAUNCHES
end
local before, during, after = best(launches), best(function()
  cl.record(launches)
end), best(launches)
print(("A launch: %.2f µs before any recording, %.2f µs recorded, %.2f µs afterwards"):format(before, during, after))
