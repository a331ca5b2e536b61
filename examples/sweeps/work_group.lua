-- Which work-group size suits this kernel? Run with: lucl sweep examples/sweeps/work_group.lua
local cl, n = require "lucl", 1 << 22
local x, y = cl.array("float", n):random(), cl.array("float", n)
return {
  source = "kernel void scale(global float *y, global const float *x) { int i = get_global_id(0); y[i] = 2 * x[i]; }",
  params = { GROUP = { 16, 32, 64, 128, 256, 512, 1024 } },
  -- stylua: ignore
  range = function(p) return { n, local_size = p.GROUP } end,
  args = { y, x },
  baseline = { GROUP = 64 },
  bytes = 8 * n,
}
