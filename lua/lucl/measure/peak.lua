-- q:peak: the best rates that small kernels and transfers reach on a device.
local cl = require "lucl"
local errors = require "lucl.errors"
local instruments = require "lucl.measure.instruments"
local options = require "lucl.options"
local roofline = require "lucl.measure.roofline"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.measure.statistics"
local text = require "lucl.text"
local watch = require "lucl.measure.watch"

local peak = {}

---@class lucl.Peak
---@field device string
---@field bandwidth number the best of the three below
---@field read number
---@field write number
---@field copy number bytes read plus bytes written
---@field flops number
---@field double_flops? number
---@field upload number
---@field download number
---@field pinned_upload number
---@field pinned_download number
---@field launch number on the host, from enqueueing an empty kernel to the end of the wait
---@field overhead number what that kernel's event reads as

local MiB = 1 << 20
local SECONDS = 0.1 -- for each kernel and each transfer

-- A work-item reads PIECES vectors that lie far apart, so that many loads are in flight. Its sum is stored only if it
-- has a value that the data never gives.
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
  kernel void gather(global VECTOR *restrict to, global const VECTOR *restrict from) {
    VECTOR sum = 0;
    #pragma unroll
    for (int piece = 0; piece < PIECES; piece++) sum += from[piece * get_global_size(0) + get_global_id(0)];
    if (any(sum == 1u)) to[0] = sum;
  }]]

-- Independent chains hide an FMA's latency, and long steps hide the loop.
local CHAINS, UNROLLED = 12, 32
local ARITHMETIC = [[
  #ifdef cl_khr_fp64
  #pragma OPENCL EXTENSION cl_khr_fp64 : enable
  #endif
  #define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
  #define START(k) VECTOR x##k = values[k] + (SCALAR)get_global_id(0);
  #define STEP(k) x##k = x##k * a + b;
  #define ADD(k) + x##k
  kernel void chains(global VECTOR *values, SCALAR a, SCALAR b, int steps) {
    EACH(START)
    for (int i = 0; i < steps; i++) {
      #pragma unroll
      for (int j = 0; j < UNROLLED; j++) { EACH(STEP) }
    }
    values[16 + get_global_id(0)] = EACH(ADD);
  }]]

---@param q lucl.Queue
---@param job lucl.Job
---@param seconds number
---@return lucl.Sampler
local function sampled(q, job, seconds)
  local taken = sampler.new(q, job)
  taken:take(1)
  taken:clear()
  taken:take(3)
  if not instruments.is_simulated(q.device) then taken:take(1000, seconds) end
  return taken
end

---The shortest run. The host's clock cannot read too short, and stands in where the device's is at fault.
---@param q lucl.Queue
---@param job lucl.Job
---@param seconds? number
---@return number seconds
local function best_time(q, job, seconds)
  local taken = sampled(q, job, seconds or SECONDS)
  return statistics.quantile(taken:timer_fault() and taken.walls or taken.samples, 0)
end

---@param kernel lucl.Kernel
---@param count integer a multiple of 256
---@return table range
local function range(kernel, count)
  return { count, local_size = math.min(256, 1 << math.floor(math.log(kernel.work_group_size, 2))) }
end

---@param q lucl.Queue
---@param found lucl.Peak
local function measure_memory(q, found)
  local device, width = q.device, q.device.type == "cpu" and 16 or 4
  local bytes = math.min(2 * instruments.beyond_cache(device), device.max_mem_alloc_size) >> 16 << 16
  local vector, count = "uint" .. width, bytes // (4 * width) // (256 * PIECES) * (256 * PIECES)
  bytes = count * 4 * width
  local program = q:build(MEMORY, { defines = { VECTOR = vector, PIECES = PIECES } })
  local from <close> = q:buffer(vector, count)
  local to <close> = q:buffer(vector, count)
  local function time(name, items, ...)
    local kernel = program:kernel(name)
    return best_time(q, { kernel = kernel, range = range(kernel, items), args = { ... } }, 2 * SECONDS)
  end
  found.write = bytes / time("scatter", count, from)
  found.copy = 2 * bytes / time("copy", count, to, from)
  found.read = bytes / time("gather", count // PIECES, to, from)
  found.bandwidth = math.max(found.read, found.write, found.copy)
end

---@param q lucl.Queue
---@param scalar "float"|"double"
---@return number flops
local function measure_arithmetic(q, scalar)
  local device = q.device
  local width = device.type == "cpu" and device["native_vector_width_" .. scalar] or 1
  width = width > 1 and 1 << math.floor(math.log(math.min(width, 16), 2)) or 1
  local vector = width > 1 and scalar .. width or scalar
  local kernel = q:build(ARITHMETIC, { defines = { SCALAR = scalar, VECTOR = vector, UNROLLED = UNROLLED } }):kernel()
  -- Enough groups that the last, partly filled wave of them hardly counts.
  local count = device.max_compute_units * (instruments.is_simulated(device) and 256 or 16384)
  local values <close> = q:buffer(vector, 16 + count)
  local job = { kernel = kernel, range = range(kernel, count), args = { values, 0.5, 1, 1 } }
  local steps = math.min(math.ceil(0.01 / best_time(q, job, 0)), 64)
  job.args[4] = steps
  return 2 * CHAINS * UNROLLED * steps * width * count / best_time(q, job, 3 * SECONDS)
end

---By the host's clock: a driver's staging of ordinary memory is not always inside the event.
---@param q lucl.Queue
---@param found lucl.Peak
local function measure_transfers(q, found)
  local count = math.min(instruments.beyond_cache(q.device), 256 * MiB)
  local buffer <close> = q:buffer("uchar", count)
  local function rates(array)
    local function rate(run)
      return count / statistics.quantile(sampled(q, { run = run }, SECONDS).walls, 0)
    end
    local _ <close> = array:fill(1)
    return rate(function()
      q:write(buffer, array)
    end),
      rate(function()
        q:read(buffer, { into = array })
      end)
  end
  found.upload, found.download = rates(cl.array("uchar", count))
  found.pinned_upload, found.pinned_download = rates(q:pinned("uchar", count))
end

---@param self lucl.Peak
---@return string
local function describe(self)
  local function bytes(rate)
    return text.rate(rate, "B/s")
  end
  local memory = ("(read %s, write %s, copy %s)"):format(bytes(self.read), bytes(self.write), bytes(self.copy))
  local balance = ("(%.3g FLOP a byte at the balance point)"):format(self.flops / self.bandwidth)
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
  return ("peak of %s\n%s"):format(self.device, text.table(rows, "lr"))
end

local Peak = { __name = "lucl.peak", __tostring = describe }

---@param user_queue lucl.Queue
---@return lucl.Peak
local function measure(user_queue)
  user_queue:finish()
  local device = user_queue.device
  local q <close> = cl.queue { device = device, context = user_queue.context }
  local found = { device = device.name }
  measure_memory(q, found)
  found.flops = measure_arithmetic(q, "float")
  if device:has "cl_khr_fp64" then found.double_flops = measure_arithmetic(q, "double") end
  measure_transfers(q, found)
  local empty = sampled(q, { kernel = instruments.empty(q)[1], range = 1 }, SECONDS)
  found.launch, found.overhead = statistics.median(empty.walls), statistics.median(empty.samples)
  return setmetatable(found, Peak)
end

---Measured once for each device, unless `refresh` is set.
---@param q lucl.Queue
---@param given? {refresh: boolean?}
---@return lucl.Peak
function peak.peak(q, given)
  errors.expect(q, "queue", "peak: the value before ':'")
  local refresh = options.check(given, { "refresh" }, "peak").refresh
  if refresh ~= nil then errors.expect(refresh, "boolean", "peak: `refresh`") end
  if refresh or not roofline.peaks[q.device] then
    roofline.peaks[q.device] = watch.as_one("peak", function()
      return measure(q)
    end)
  end
  return roofline.peaks[q.device]
end

return peak
