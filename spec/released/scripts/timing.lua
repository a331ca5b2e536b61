-- A bench, a comparison, a recording and checks. Run it with the command, which provides cl and q.
-- luacheck: read globals cl q
local root = q:build([[
  #include <lucl_diagnostics.h>
  kernel void root(global float *x, LUCL_DIAGNOSTICS) {
    int i = get_global_id(0);
    if (LUCL_CHECK(x[i] >= 0, i, x[i])) x[i] = sqrt(x[i]);
  }]]):kernel()
local x, checks = q:buffer("float", { 4, -1.5, 9 }), q:diagnostics { capacity = 4 }
local job = { kernel = root, range = 3, args = { x, cl.null }, bytes = 24, flops = 3 }

local bench = q:bench(job, { samples = 5, cache = "hot", mode = "single" })
assert(bench.min <= bench.median and bench.ci[1] <= bench.ci[2] and bench.net >= 0 and bench.wall > 0)
assert(bench.bandwidth == 24 / bench.median and bench.device.name == q.device.name and #bench.warnings >= 0)
print(bench.kind, bench.name, #bench.samples, bench.stopped, bench:save "bench.json")

local comparison = q:compare { job, job, samples = 5 }
assert(comparison[2].ratio > 0 and comparison[2].verdict and comparison[comparison.fastest])
print(comparison.kind, comparison.rounds, comparison[2].name)

local timeline, failures = cl.record(function(count)
  q:run(root, count, x, checks)
  return checks:read()
end, 3)
local first = timeline.commands[1]
assert(timeline.wall >= timeline.kernels and first.started <= first.ended and timeline.queues[1] == q.device.name)
assert(timeline:list():find "root" and timeline:summary():find "root")
timeline:save "trace.json"
print(first.name, first.kind, first.queue, failures.count, failures[1].line, failures[1].values[2])
print(root:inspect().name, root:inspect().printf)
