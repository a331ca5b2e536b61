-- A bench against the GPU's own clock, and a cold cache against a hot one.
local cl = require "lucl"
local median = require("lucl.statistics").median
local support = require "bench.measure.support"
local q = support.q

local REPEATS = 20

local function against_truth(truth, mode)
  local job, spun = support.spin(truth)
  local medians, overheads, nets, took, close, quick = {}, {}, {}, {}, 0, 0
  for i = 1, REPEATS do
    local r = q:bench(job, { mode = mode })
    medians[i], overheads[i], nets[i], took[i] = 1e6 * r.median, 1e6 * r.overhead, 1e6 * r.net, r.elapsed
    if math.abs(nets[i] - truth) <= math.max(0.02 * truth, 0.15) then close = close + 1 end
    if r.elapsed < 0.2 then quick = quick + 1 end
  end
  table.sort(nets)
  local readings = ("median %8.2f  overhead %.2f"):format(median(medians), median(overheads))
  local net = ("net %8.2f (%.2f to %.2f; %d close enough)"):format(median(nets), nets[1], nets[REPEATS], close)
  local line, met = "asked %4d  spun %8.2f  %s  %s  in %.3f s (%d under 0.2)", close + quick == 2 * REPEATS
  support.target(met, line, truth, q:read(spun)[1] / 1000, readings, net, median(took), quick)
end

if support.nvidia then
  for _, mode in ipairs { "single", "batch" } do
    print(("A spinning kernel, mode %s (µs), the medians of %d benches"):format(mode, REPEATS))
    for _, truth in ipairs { 5, 10, 100, 1000 } do
      against_truth(truth, mode)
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
