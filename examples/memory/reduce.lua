-- Sums a buffer in two launches. Each work-group folds its share in local memory.
-- Usage: lucl examples/memory/reduce.lua [COUNT]
local cl = require "lucl"

local count = tonumber(arg[1]) or 1 << 24

local q = cl.queue()
local reduce = q:build([[
  kernel void reduce(global float *sums, global const float *values, int count, local float *partial) {
    int self = get_local_id(0);
    float sum = 0;
    for (int i = get_global_id(0); i < count; i += get_global_size(0)) sum += values[i];
    partial[self] = sum;
    for (int active = get_local_size(0) / 2; active > 0; active /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      if (self < active) partial[self] += partial[self + active];
    }
    if (self == 0) sums[get_group_id(0)] = partial[0];
  }]]):kernel()

local group = 256 -- The fold needs a power of two.
while group > reduce.work_group_size do
  group = group // 2
end
local groups = math.min(count // (16 * group) + 1, 4096)

local host = cl.array("float", count):random(1)
local values = q:buffer(host)
local sums = q:buffer("float", groups)
local total = q:buffer("float", 1)

local function sum(queue)
  queue:run(reduce, { groups * group, local_size = group }, sums, values, count, cl.scratch(group))
  queue:run(reduce, { group, local_size = group }, total, sums, groups, cl.scratch(group))
end

sum(q)
print(("device %.1f, host %.1f"):format(q:read(total)[1], host:sum()))
assert(cl.allclose(q:read(total), { host:sum() }, { rtol = 1e-4 }))
print(q:bench { name = "sum", run = sum, bytes = values.size })
