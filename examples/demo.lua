-- What `make demo` runs: it times a kernel, explains a slow one, tunes a matrix product, and saves the report at the
-- path given.
local cl = require "lucl"

local q = cl.queue()
print(("Device  %s (%s)"):format(q.device.name, q.device.platform.name))

local saxpy = q:build([[
  kernel void saxpy(global float *y, global const float *x, float a) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
  }]]):kernel()
local n = 1 << 24
local x = q:buffer(cl.array("float", n):random())
local y = q:buffer("float", n)
print()
print(q:bench { kernel = saxpy, range = n, args = { y, x, 2 }, bytes = 12 * n, precision = 0.05 })

local transpose = q:build([[
  kernel void transpose(global float *y, global const float *x, int n) {
    int i = get_global_id(0), j = get_global_id(1);
    y[i * n + j] = x[j * n + i];
  }]]):kernel()
print "\nWhy is a transpose slow?"
print(q:explain { kernel = transpose, range = { 2048, 2048, local_size = { 32, 8 } }, args = { y, x, 2048 } })

local folder = arg[0]:match "^(.*/)" or "./"
local sweep = dofile(folder .. "sweeps/sgemm.lua")
local size = q.device.type == "gpu" and 2048 or 256
sweep.file = folder .. "sweeps/sgemm.cl"
sweep.axes = { n = { size } }
sweep.budget = { count = 12 }
sweep.quiet = true
print(("\nTuning a matrix product of size %d: 12 configurations, each verified..."):format(size))
local results = cl.sweep(sweep)
local best = assert(results.best, "no configuration worked")

local settings = {}
for i, name in ipairs(results.params) do
  settings[i] = name .. "=" .. best.params[name]
end
print("Winner  " .. table.concat(settings, " "))
print(("        %.3g ms, %.1f GFLOP/s"):format(best.median * 1e3, best.throughput / 1e9))
if results.gain then print(("        %.2f times as fast as the baseline"):format(results.gain)) end
print("Report  " .. results:save(arg[1] or "demo.html"))
