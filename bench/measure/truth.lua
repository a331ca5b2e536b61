-- A bench against the GPU's own clock, and a cold cache against a hot one.
local cl = require "lucl"
local support = require "bench.measure.support"
local q = support.q

if support.nvidia then
  for _, mode in ipairs { "single", "batch" } do
    print(("A spinning kernel, mode %s (µs)"):format(mode))
    for _, truth in ipairs { 5, 10, 100, 1000 } do
      local job, spun = support.spin(truth)
      local r = q:bench(job, { mode = mode })
      local met = math.abs(1e6 * r.net - truth) <= math.max(0.02 * truth, 0.15) and r.elapsed < 0.2
      local line = "asked %4d  spun %8.2f  median %8.2f  overhead %.2f  net %8.2f  in %.3f s"
      support.target(met, line, truth, q:read(spun)[1] / 1000, 1e6 * r.median, 1e6 * r.overhead, 1e6 * r.net, r.elapsed)
    end
  end
else
  print "The spinning kernel needs an NVIDIA GPU's clock."
end

print "A copy of 12 MiB (on a GPU, cold is to be at least 1.3 times slower)"
local n = (12 << 20) // 16
local copy = q:build([[
  kernel void copy(global float4 *to, global const float4 *from) { to[get_global_id(0)] = from[get_global_id(0)]; }
]]):kernel()
local from, to = q:buffer(cl.array("float4", n):random()), q:buffer("float4", n)
local job = { kernel = copy, range = n, args = { to, from } }
local hot, cold = q:bench(job), q:bench(job, { cache = "cold" })
local ratio = cold.median / hot.median
local line = ("hot %.2f µs, cold %.2f µs: %.2f times"):format(1e6 * hot.median, 1e6 * cold.median, ratio)
if q.device.type == "gpu" then
  support.target(ratio >= 1.3, "%s", line)
else
  print("  " .. line)
end
