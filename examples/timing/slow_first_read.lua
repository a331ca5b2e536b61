-- "My kernels take 0 ms and the first read takes 770 ms."   Usage: slow_first_read.lua [ITEMS [STEPS]]
local cl = require "lucl"

local q, other = cl.queue(), cl.queue()
local n = tonumber(arg[1]) or 2048 * q.device.max_compute_units
local steps = tonumber(arg[2]) or q.device.type == "gpu" and 1000000 or 50000
local program = q:build [[
  kernel void settle(global float *a, global float *b, int steps) {
    float x = 0.1f + 0.8f * get_global_id(0) / get_global_size(0);
    for (int i = 0; i < steps; i++) x = 3.7f * x * (1 - x);
    a[get_global_id(0)] = x, b[get_global_id(0)] = 1 - x;
  }
  kernel void combine(global float *c, global float *d, global const float *a, global const float *b) {
    size_t i = get_global_id(0);
    c[i] = a[i] * b[i], d[i] = a[i] - b[i];
  }]]
local settle, combine = program:kernel "settle", program:kernel "combine"
local a, b, c, d = q:buffer("float", n), q:buffer("float", n), q:buffer("float", n), q:buffer("float", n)

local function kernels()
  q:run(settle, n, a, b, steps)
  q:run(combine, n, c, d, a, b)
end
kernels() -- A first launch may include a compilation.
q:finish()

local function stopwatch(label, action)
  local began = cl.now()
  action()
  print(("  %-8s %9.3f ms"):format(label, 1000 * (cl.now() - began)))
end

print "What a stopwatch on the host says:"
local timeline = cl.record(function()
  stopwatch("kernels", function()
    kernels()
    other:finish() -- The mistake: this queue is empty, so nothing is waited for.
  end)
  for i, buffer in ipairs { a, b, c, d } do
    stopwatch("read " .. i, function()
      q:read(buffer)
    end)
  end
end)

print "\nWhat happened: the first read waited for the kernels, and then took as long as the others."
print(timeline)
