-- q:peak: the best rates that small kernels and transfers reach on a device.
local cl = require "lucl"
local conditions = require "lucl.measure.conditions"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local kernels = require "lucl.measure.helper_kernels"
local observer = require "lucl.measure.observer"
local options = require "lucl.options"
local roofline = require "lucl.measure.roofline"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.statistics"
local text = require "lucl.text"

local peak = {}

---@class lucl.Peak
---@field device string
---@field bandwidth number the best of the four below
---@field read number
---@field write number
---@field copy number bytes read plus bytes written
---@field update number the same for `to[i] += from[i]`
---@field flops number
---@field double_flops? number
---@field upload number
---@field download number
---@field pinned_upload number
---@field pinned_download number
---@field launch number on the host, from enqueueing an empty kernel to the end of the wait
---@field overhead number what that kernel's event reads as
---@field warnings? lucl.Warning[] where other work or throttling may have lowered the rates

local MiB = 1 << 20
-- Each rate is tried in several passes, so that a moment in which the machine is slow does not spoil it.
local PASSES = 6
local SECONDS = 0.04

-- A work-item reads PIECES vectors that lie far apart, so that many loads are in flight. It stores their sum only if
-- that is 1, which the data never gives. The compiler must then keep the loads, and nothing is written.
local PIECES = 8
local MEMORY = [[
  kernel void scatter(global VECTOR *to) {
    size_t i = get_global_id(0);
    uint hash = (uint)i * 2654435761u;
    to[i] = (VECTOR)((hash ^ hash >> 15) & ~1u);
  }
  kernel void copy(global VECTOR *restrict to, global const VECTOR *restrict from) {
    to[get_global_id(0)] = from[get_global_id(0)];
  }
  kernel void update(global NARROW *restrict to, global const NARROW *restrict from) {
    to[get_global_id(0)] += from[get_global_id(0)];
  }
  kernel void gather(global VECTOR *restrict to, global const VECTOR *restrict from) {
    VECTOR sum = 0;
    #pragma unroll
    for (int piece = 0; piece < PIECES; piece++) sum += from[piece * get_global_size(0) + get_global_id(0)];
    if (any(sum == 1u)) to[0] = sum;
  }]]

-- Unrolling hides the cost of the loop.
local UNROLLED = 32
local ARITHMETIC = roofline.CHAIN_MACROS
  .. [[
  kernel void chains(global VECTOR *values, SCALAR a, SCALAR b, int steps) {
    EACH(START)
    for (int i = 0; i < steps; i++) {
      #pragma unroll
      for (int j = 0; j < UNROLLED; j++) { EACH(STEP) }
    }
    values[16 + get_global_id(0)] = EACH(ADD);
  }]]

---A job, and the bytes or operations in one run of it.
---@class lucl.Microbenchmark
---@field sampler lucl.Sampler
---@field amount number

---@alias lucl.Microbenchmarks table<string, lucl.Microbenchmark>

---The shortest run. The host's clock stands in where the device's is at fault, and times transfers: a driver's staging
---of ordinary memory is not always inside the event.
---@param sampled lucl.Sampler
---@return number seconds
local function best_time(sampled)
  if sampled.job.run or sampled:timer_fault() then return statistics.quantile(sampled.walls, 0) end
  return statistics.quantile(sampled.samples, 0)
end

---@param n integer
---@return integer power the largest that is not above n, and at least 1
local function power_of_two(n)
  return 1 << math.floor(math.log(math.max(n, 1), 2))
end

---@param kernel lucl.Kernel
---@param count integer a multiple of 256
---@return table range
local function range(kernel, count)
  return { count, local_size = math.min(256, power_of_two(kernel.work_group_size)) }
end

---@param q lucl.Queue
---@param benchmarks lucl.Microbenchmarks
---@param keep fun(memory: any): any
local function add_memory(q, benchmarks, keep)
  local device = q.device
  local width = q.device.type == "cpu" and 16 or 4
  local bytes = math.min(2 * kernels.beyond_cache(device), device.max_mem_alloc_size, device.global_mem_size // 8)
  local vector = "uint" .. width
  local count = bytes // (4 * width) // (256 * PIECES) * (256 * PIECES)
  local narrow = device.type == "cpu" and "uint" or vector -- Intel's compiler does best when left to vectorise.
  local program = q:build(MEMORY, { defines = { VECTOR = vector, NARROW = narrow, PIECES = PIECES } })
  local from, to = keep(q:buffer(vector, count)), keep(q:buffer(vector, count))
  local function benchmark(name, amount, items, ...)
    local kernel = program:kernel(name)
    q:run(kernel, range(kernel, items), ...)
    return {
      amount = amount,
      sampler = sampler.new(q, { kernel = kernel, range = range(kernel, items), args = { ... } }),
    }
  end
  benchmarks.write = benchmark("scatter", from.size, count, from)
  benchmarks.copy = benchmark("copy", 2 * from.size, count, to, from)
  local narrow_to, narrow_from = keep(to:view(narrow)), keep(from:view(narrow))
  benchmarks.update = benchmark("update", 3 * from.size, #narrow_to, narrow_to, narrow_from)
  benchmarks.read = benchmark("gather", from.size, count // PIECES, to, from)
end

---@param q lucl.Queue
---@param scalar "float"|"double"
---@param keep fun(memory: any): any
---@return lucl.Microbenchmark
local function arithmetic(q, scalar, keep)
  local device = q.device
  local width = 1
  if device.type == "cpu" then width = power_of_two(math.min(device["native_vector_width_" .. scalar] or 1, 16)) end
  local vector = width > 1 and scalar .. width or scalar
  local kernel = q:build(ARITHMETIC, { defines = { SCALAR = scalar, VECTOR = vector, UNROLLED = UNROLLED } }):kernel()
  -- Enough groups that the last, partly filled wave of them hardly counts.
  local count = device.max_compute_units * (drivers.is_simulated(device) and 256 or 16384)
  local job =
    { kernel = kernel, range = range(kernel, count), args = { keep(q:buffer(vector, 16 + count)), 0.5, 1, 1 } }
  local trial = sampler.new(q, job)
  trial:take(3)
  local steps = math.min(math.ceil(0.01 / best_time(trial)), 64)
  job.args[4] = steps
  return { amount = 2 * roofline.CHAINS * UNROLLED * steps * width * count, sampler = sampler.new(q, job) }
end

---@param q lucl.Queue
---@param benchmarks lucl.Microbenchmarks
---@param keep fun(memory: any): any
local function add_transfers(q, benchmarks, keep)
  local count = math.min(kernels.beyond_cache(q.device), 256 * MiB)
  local buffer = keep(q:buffer("uchar", count))
  local function benchmark(run)
    return { amount = count, sampler = sampler.new(q, { run = run }) }
  end
  for prefix, array in pairs { [""] = keep(cl.array("uchar", count)), pinned_ = keep(q:pinned("uchar", count)) } do
    array:fill(1)
    benchmarks[prefix .. "upload"] = benchmark(function()
      q:write(buffer, array)
    end)
    benchmarks[prefix .. "download"] = benchmark(function()
      q:read(buffer, { into = array })
    end)
  end
end

local ReleasedOnClose = {}
function ReleasedOnClose:__close()
  for _, memory in ipairs(self) do
    memory:release()
  end
end

---@param self lucl.Peak
---@return string
local function describe(self)
  local function bytes(rate)
    return text.rate(rate, "B/s")
  end
  local patterns = {}
  for i, name in ipairs { "read", "write", "copy", "update" } do
    patterns[i] = ("%s %s"):format(name, bytes(self[name]))
  end
  local memory = ("(%s)"):format(table.concat(patterns, ", "))
  local balance =
    core.in_c_locale(string.format, "(%.3g FLOP a byte at the balance point)", self.flops / self.bandwidth)
  local rows = {
    { "  memory", bytes(self.bandwidth), memory },
    { "  float", text.rate(self.flops, "FLOP/s"), balance },
    { "  double", self.double_flops and text.rate(self.double_flops, "FLOP/s") or "none" },
    { "  upload", bytes(self.upload), ("(%s from pinned memory)"):format(bytes(self.pinned_upload)) },
    { "  download", bytes(self.download), ("(%s to pinned memory)"):format(bytes(self.pinned_download)) },
    {
      "  launch",
      text.seconds(self.launch),
      ("(there and back; its event reads %s)"):format(text.seconds(self.overhead)),
    },
  }
  local lines = { "peak of " .. self.device, text.table(rows, "lr") }
  for _, warning in ipairs(self.warnings or {}) do
    table.insert(lines, ("  warning: %s: %s"):format(warning.kind, warning.message))
  end
  return table.concat(lines, "\n")
end

local Peak = { __name = "lucl.peak", __tostring = describe }

---@param user_queue lucl.Queue
---@return lucl.Peak
local function measure(user_queue)
  user_queue:finish()
  local device = user_queue.device
  local _ <close> = conditions.pin(device)
  local q <close> = cl.queue { device = device, context = user_queue.context }
  local held <close> = setmetatable({}, ReleasedOnClose)
  local function keep(memory)
    held[#held + 1] = memory
    return memory
  end
  local benchmarks = { flops = arithmetic(q, "float", keep) }
  if device:has "cl_khr_fp64" then benchmarks.double_flops = arithmetic(q, "double", keep) end
  add_memory(q, benchmarks, keep)
  add_transfers(q, benchmarks, keep)

  local found = { device = device.name } ---@type table<string, any>
  local empty = sampler.new(q, kernels.empty(q))
  local monitor <close> = conditions.monitor { benchmarks.flops.sampler }
  for _ = 1, drivers.is_simulated(device) and 1 or PASSES do
    for _, benchmark in pairs(benchmarks) do
      benchmark.sampler:take(1000, SECONDS)
    end
    empty:take(200, SECONDS)
  end
  local _, disturbances = monitor:finish(benchmarks.flops.sampler)
  found.warnings = disturbances[1] and disturbances
  for name, benchmark in pairs(benchmarks) do
    found[name] = benchmark.amount / best_time(benchmark.sampler)
  end
  found.bandwidth = math.max(found.read, found.write, found.copy, found.update)
  found.launch = statistics.median(empty.walls)
  found.overhead = statistics.median(empty.samples)
  return setmetatable(found, Peak)
end

---Measured once for each device, unless `refresh` is set.
---@param q lucl.Queue
---@param given? {refresh: boolean?}
---@return lucl.Peak
function peak.peak(q, given)
  errors.expect(q, "queue", "peak: the value before ':'")
  local refresh = options.check(given, { refresh = "boolean" }, "peak").refresh
  if refresh or not roofline.peaks[q.device] then
    roofline.peaks[q.device] = observer.as_one("peak", function()
      return measure(q)
    end)
  end
  return roofline.peaks[q.device]
end

return peak
