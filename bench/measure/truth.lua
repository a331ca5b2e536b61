-- A bench against the GPU's own clock, and a cold cache against a hot one.
-- Usage: truth.lua [REPEATS [MICROSECONDS,...]]
local cl = require "lucl"
local median = require("lucl.statistics").median
local support = require "bench.measure.support"
local q = support.q

local repeats = tonumber(arg[1]) or 20

local function against_truth(asked, mode)
  local job, spun = support.spin(asked)
  local medians = {}
  local overheads = {}
  local nets = {}
  local truths = {}
  local close = 0
  for i = 1, repeats do
    local r = q:bench(job, { mode = mode })
    medians[i] = 1e6 * r.median
    overheads[i] = 1e6 * r.overhead
    nets[i] = 1e6 * r.net
    truths[i] = q:read(spun)[1] / 1000
    if math.abs(nets[i] - truths[i]) <= math.max(0.01 * truths[i], 0.05) then close = close + 1 end
  end
  table.sort(nets)
  local readings = ("spun %8.3f  median %8.3f  overhead %.3f"):format(
    median(truths),
    median(medians),
    median(overheads)
  )
  local net = ("net %8.3f (%.3f to %.3f)"):format(median(nets), nets[1], nets[repeats])
  print(("  %s  %s, %d within 1%% or 0.05"):format(readings, net, close))
end

if support.nvidia then
  for _, mode in ipairs { "single", "batch" } do
    print(("A spinning kernel, mode %s (µs), the medians of %d benches"):format(mode, repeats))
    for asked in (arg[2] or "2.5,10,100,1000"):gmatch "[^,]+" do
      against_truth(tonumber(asked), mode)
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
