-- What the benchmarks of timing share: a kernel of known length, and the line that reports a target.
local cl = require "lucl"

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

return support
