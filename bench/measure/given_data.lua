-- Whether a bench times a kernel on its given data, and what finding that out costs other kernels.
-- Usage: given_data.lua [REPEATS]
local cl = require "lucl"
local median = require("lucl.statistics").median
local support = require "bench.measure.support"
local q = support.q

local repeats = tonumber(arg[1]) or 10
local on_gpu = q.device.type == "gpu"

local program = q:build [=[
  kernel void sort(global int *all, int length) {
    global int *a = all + get_global_id(0) * length;
    for (int i = 1; i < length; i++) {
      int value = a[i], j = i;
      for (; j > 0 && a[j - 1] > value; j--) a[j] = a[j - 1];
      a[j] = value;
    }
  }
  /* Newton's method for a square root: it starts from its last answer. */
  kernel void converge(global float *x) {
    float root = x[get_global_id(0)];
    while (fabs(root * root - 2) > 1e-3f) root = 0.5f * (root + 2 / root);
    x[get_global_id(0)] = root;
  }
  /* Each run takes a few more steps than the last. */
  kernel void grow(global uint *steps, global uint *sink) {
    uint value = get_global_id(0);
    for (uint i = steps[get_global_id(0)]; i > 0; i--) value = value * value + i;
    steps[get_global_id(0)] += 8;
    sink[get_global_id(0)] = value;
  }
  kernel void saxpy(global float *y, global const float *x, float a) { y[get_global_id(0)] += a * x[get_global_id(0)]; }
  kernel void gemm(global float *c, global const float *a, global const float *b, int n) {
    int i = get_global_id(1), j = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
    c[i * n + j] += sum;
  }]=]

local function against_reset(name, given, count, other, mode)
  local data = q:buffer(given)
  local job = { kernel = program:kernel(name), range = count, args = { data, other }, mode = mode, seconds = 0.3 }
  local source = q:buffer(given)
  local function reset()
    q:copy(data, source)
  end
  local found = q:bench(job)
  local truth, stale = q:bench(job, { reset = reset }), q:bench(job, { reset = false })
  local line = "%-8s %-6s %9.2f µs, with a reset of its own %9.2f µs, on its own output %9.2f µs"
  local is_true = found.restored and math.abs(found.median / truth.median - 1) < 0.05
  support.target(is_true, line, name, mode, 1e6 * found.median, 1e6 * truth.median, 1e6 * stale.median)
end

print "Kernels whose time depends on their data (to be within 5% of a reset of their own)"
local rows, many = on_gpu and 4096 or 64, on_gpu and 1 << 22 or 1 << 14
for _, mode in ipairs { "single", "batch" } do
  against_reset("sort", cl.array("int", rows * 256):random(1, 0, 1000000), rows, 256, mode)
  against_reset("converge", cl.array("float", many):fill(1e15), many, nil, mode)
  against_reset("grow", cl.array("uint", rows):fill(2000), rows, q:buffer("uint", rows), mode)
end

local function against_no_check(label, job, mode)
  local nets, elapsed, restored = { {}, {} }, { {}, {} }, 0
  for i = 1, 2 * repeats do
    local side = 2 - i % 2
    local options = { mode = mode, seconds = 0.15 }
    if side == 2 then options.reset = false end
    local began = cl.now()
    local r = q:bench(job, options)
    table.insert(elapsed[side], 1e3 * (cl.now() - began))
    table.insert(nets[side], 1e6 * r.net)
    if r.restored then restored = restored + 1 end
  end
  local line = "%-14s %-6s restored %d of %d; net %.3f µs (%.3f) in %.1f ms (%.1f)"
  local figures = { median(nets[1]), median(nets[2]), median(elapsed[1]), median(elapsed[2]) }
  support.target(restored == 0, line, label, mode, restored, repeats, table.unpack(figures))
end

local function floats(count)
  return q:buffer(cl.array("float", count):random())
end

print "Kernels whose time does not (never to be restored; in brackets, with reset = false)"
for _, count in ipairs { 1 << 12, on_gpu and 1 << 24 or 1 << 20 } do
  local job = { kernel = program:kernel "saxpy", range = count, args = { floats(count), floats(count), 2 } }
  against_no_check("saxpy " .. count, job, "single")
end
local n = on_gpu and 1024 or 128
local matrices = { floats(n * n), floats(n * n), floats(n * n), n }
against_no_check("gemm " .. n, { kernel = program:kernel "gemm", range = { n, n }, args = matrices }, "single")
for _, microseconds in ipairs(support.nvidia and { 2.5, 10 } or {}) do
  for _, mode in ipairs { "single", "batch" } do
    against_no_check(("spin %g µs"):format(microseconds), support.spin(microseconds), mode)
  end
  local restored = q:bench(support.spin(microseconds), { reset = true, seconds = 0.15 })
  print(("         with reset = true, its net is %.3f µs"):format(1e6 * restored.net))
end
