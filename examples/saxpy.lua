-- Build a kernel, launch it, time it and check its result.
local cl = require "lucl"

local q = cl.queue() -- the best device, with profiling on
local saxpy = q:build([[
  kernel void saxpy(global float *y, global const float *x, float a, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] += a * x[i];
  }]]):kernel "saxpy"

local n = tonumber(arg[1]) or 1 << 24
local x = cl.array("float", n):random()
local y = q:buffer("float", n) -- zeroed
local event = q:run(saxpy, n, y, q:buffer(x), 2, n)

print(q.device)
print(event)
local result = q:read(y)
print(result)
assert(result:sum() == 2 * x:sum())
