-- "What is my kernel's throughput?"   Usage: throughput.lua [ELEMENTS]
local cl = require "lucl"

local q = cl.queue()
local triad = q:build([[
  kernel void triad(global float *a, global const float *b, global const float *c, float scale) {
    size_t i = get_global_id(0);
    a[i] = b[i] + scale * c[i];
  }]]):kernel()

print(q:peak()) -- From here on, a bench knows its share of the peak.

local function bench(name, n, cache)
  local random = cl.array("float", n):random()
  local a, b, c = q:buffer("float", n), q:buffer(random), q:buffer(random)
  local read, written = b.size + c.size, a.size
  local job = { kernel = triad, range = n, args = { a, b, c, 3 }, bytes = read + written, flops = 2 * n }
  job.name, job.cache = name, cache
  print(("\n%s"):format(q:bench(job)))
end

local n = tonumber(arg[1]) or 1 << 25
bench("large", n, "hot")
bench("small, left in the cache", n // 32, "hot")
bench("small, from memory", n // 32, "cold")
