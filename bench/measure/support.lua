-- What the benchmarks of timing share: a kernel of known length, and the line that reports a target.
local cl = require "lucl"

io.stdout:setvbuf "line"

local support = { q = cl.queue() }
local q = support.q

support.nvidia = q.device:has "cl_nv_compiler_options"
print(("%s, driver %s"):format(q.device.name, q.device.driver_version))

function support.target(met, format, ...)
  print(("  %-6s %s"):format(met and "met" or "MISSED", format:format(...)))
end

local spin
-- A job that spins on an NVIDIA GPU's own clock, and the buffer where it leaves the nanoseconds that it really spun.
function support.spin(microseconds)
  spin = spin
    or q:build([[
      ulong now(void) { ulong t; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t)); return t; }
      kernel void spin(global ulong *spun, ulong length) {
        ulong began = now(), elapsed;
        do elapsed = now() - began; while (elapsed < length);
        *spun = elapsed;
      }]]):kernel()
  local spun = q:buffer("ulong", 1)
  return { kernel = spin, range = 1, args = { spun, math.floor(1000 * microseconds + 0.5) } }, spun
end

support.CHURN = [[
  kernel void churn(global float *x, int steps) {
    float value = x[get_global_id(0)];
    for (int i = 0; i < steps; i++) value = 3.7f * value * (1 - value);
    x[get_global_id(0)] = value;
  }]]

local churn
-- A job of arithmetic on every compute unit, or on `count` work-items, that takes about this long.
function support.work(seconds, count)
  churn = churn or q:build(support.CHURN):kernel()
  count = count or q.device.max_compute_units * (q.device.type == "gpu" and 2048 or 128)
  local job = { kernel = churn, range = count, args = { q:buffer(cl.array("float", count):random()), 2000 } }
  job.args[2] = math.ceil(2000 * seconds / q:bench(job, { samples = 9 }).net)
  return job
end

return support
