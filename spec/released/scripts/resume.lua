-- Sweeps of each kind with journals in the current folder. Prints how many rows each one resumed and measured.
local cl = require "lucl"

local n = 64
local x, y = cl.array("float", n):iota(), cl.array("float", n)
local SOURCE = [[
  kernel void twice(global float *y, global const float *x, local float *spare, float2 by) {
    for (int i = 0; i < EACH; i++) y[get_global_id(0) * EACH + i] = by.x * x[get_global_id(0) * EACH + i];
  }]]
local args = { y, x, cl.scratch(4), { 2, 0 } }

local function range(p)
  return { n // p.EACH, local_size = 4 }
end

local sweeps = {
  { name = "expect", range = range, args = args, expect = { y = cl.array("float", n):iota(0, 2) }, rtol = 1e-4 },
  { name = "baseline", range = range, args = args, baseline = { EACH = 1 }, options = "-DUNUSED=1", reset = true },
  {
    name = "pipeline",
    pipeline = function(p)
      return { { range = range(p), args = args }, { range = range(p), args = { x, y, args[3], args[4] } } }
    end,
  },
  {
    name = "verify",
    range = range,
    args = args,
    verify = function(_, outputs)
      return outputs.y[2] == 2
    end,
  },
}
for _, sweep in ipairs(sweeps) do
  sweep.source = SOURCE
  sweep.params = { EACH = { 1, 2 } }
  sweep.journal = sweep.name .. ".jsonl"
  sweep.precision = 0.5
  sweep.isolate = false
  sweep.quiet = true
  local results, resumed = cl.sweep(sweep), 0
  for _, row in ipairs(results.rows) do
    if row.resumed then resumed = resumed + 1 end
  end
  print(("%s: %d ok, %d resumed"):format(sweep.name, results.counts.ok, resumed))
end
