-- How does a copy's bandwidth change with its size, and does the best number of elements for each work-item?
-- Run with: lucl sweep examples/sweeps/scaling.lua --save scaling.html
local cl = require "lucl"

local source = [[
kernel void copy(global float4 *to, global const float4 *from) {
  for (int i = 0; i < EACH; i++) {
    size_t at = i * get_global_size(0) + get_global_id(0);
    to[at] = from[at];
  }
}]]

local largest = 1 << 22
local input, output = cl.array("float4", largest):random(), cl.array("float4", largest)

return {
  source = source,
  params = { EACH = { 1, 4, 16 } },
  axes = { n = { 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20, largest } },
  range = function(p)
    return { p.n // p.EACH, local_size = 128 }
  end,
  args = function(p)
    return { output:slice(1, p.n), input:slice(1, p.n) }
  end,
  expect = function(p)
    return { to = input:slice(1, p.n) }
  end,
  bytes = function(p)
    return 2 * 16 * p.n
  end,
  objective = "bandwidth",
}
