-- The kernels that run beside the user's: to measure the launch overhead, to evict the cache, to keep the device busy,
-- and to compare outputs. A launch is `table.pack(kernel, range, arguments...)`.
local cache = require "lucl.program.cache"
local core = require "lucl.core"
local drivers = require "lucl.drivers"

local kernels = {}

local MiB = 1 << 20
local CALIBRATION_STEPS = 32 -- 0.6 µs on an H100
local CALIBRATION_SPREAD = 3 -- steps more or fewer
local CALIBRATION_PLACES = 32
local CALIBRATION_STRIDE = 1024 -- words between two places

-- This many consecutive variants run each length of the calibration kernel once.
kernels.CALIBRATION_LENGTHS = 2 * CALIBRATION_SPREAD + 1

-- One program, so that a sweep builds only one beyond its configurations.
local SOURCE = [[
  kernel void lucl_empty(int unused) {}

  /* Reading and writing each line defeats both streaming stores and the compression of constant memory. */
  kernel void lucl_evict(global uint4 *x) {
    size_t i = get_global_id(0);
    x[i] += (uint4)((uint)i);
  }

  kernel void lucl_busy(global uint *x, uint steps, uint place) {
    uint value = steps;
    #pragma unroll 1
    for (uint i = 0; i < steps; i++) value = (value ^ value >> 7) * 2654435761u + i;
    x[place] = value;
  }

  void lucl_raise(volatile global uint *most, uint value) {
    if (value > *most) atomic_max(most, value);
  }

  /* Sets found[0] if two words differ, unless as floats they are surely close. The margins cover rounding and flushed
     subnormals. found[1] to [3] get the largest absolute and relative error, as a float's bits, and the most ulps. */
  kernel void lucl_doubt(global uint *found, global const uint *got, global const uint *wanted,
                         float rtol, float atol) {
    const uint a = got[get_global_id(0)];
    const uint b = wanted[get_global_id(0)];
    if (a == b) return;
    const float gap = fabs(as_float(a) - as_float(b)), size = fabs(as_float(b));
    const float relative = size > 0 ? gap / size : 0;
    if (!(gap + 4 * FLT_MIN < 0.999f * (atol + rtol * size) && gap <= FLT_MAX && relative <= FLT_MAX)) {
      found[0] = 1;
      return;
    }
    lucl_raise(found + 1, as_uint(gap));
    lucl_raise(found + 2, as_uint(relative));
    lucl_raise(found + 3, (a ^ b) >> 31 ? (a & INT_MAX) + (b & INT_MAX) : abs_diff(a, b));
  }]]

---@type table<lucl.Queue, {evictor: table?}> whose values are weak too
local evictors = setmetatable({}, { __mode = "k" })

---@type table<lucl.Queue, {cell: lucl.Buffer, steps_a_second: number}>
local blockers = setmetatable({}, { __mode = "k" })

---@type table<lucl.Queue, {kernel: lucl.Kernel, words: lucl.Buffer}>
local calibrations = setmetatable({}, { __mode = "k" })

---@param q lucl.Queue
---@param name string
---@return lucl.Kernel
local function kernel(q, name)
  return cache.kernel(q, SOURCE, name)
end

---A kernel keeps its last arguments alive, so one that is given large buffers is not shared.
---@param q lucl.Queue
---@param name string
---@return lucl.Kernel
local function new_kernel(q, name)
  return kernel(q, name).program:kernel(name)
end

---A size that no cache of the device holds. Drivers report too little: NVIDIA 4 MB for a cache of 50 MB, and AMD only
---the first level, on a card of 16 GB whose last level has 128 MB. So the size follows that of the memory, is at least
---four times that cache on any GPU, and is only ever raised by the reported one.
---@param device lucl.Device
---@return integer bytes a multiple of 64 KiB
function kernels.beyond_cache(device)
  if drivers.is_simulated(device) then return 1 << 16 end
  local least = (drivers.runs_on_host(device) and 128 or 512) * MiB
  local guess = math.min(math.max(device.global_mem_size // 128, least), 1024 * MiB)
  local bytes = math.max(guess, 4 * (device.global_mem_cache_size or 0))
  return math.min(bytes, device.max_mem_alloc_size, device.global_mem_size // 8) >> 16 << 16
end

---@param q lucl.Queue
---@return lucl.Job
function kernels.empty(q)
  return { kernel = kernel(q, "lucl_empty"), range = 1, args = { 0 } }
end

---The calibration kernel, with which the launch overhead is measured. It runs a short loop and then stores one word.
---A real kernel ends by waiting for its last store. An empty kernel has no store, and one with no loop stores while
---the launch is still being set up, so both read up to 0.2 µs too little on an H100.
---
---On an H200 a batch reads 0.09 µs longer if the word lies in the farther half of the cache, and a launch ends on a
---tick of 0.11 µs. So each variant stores to another address, and runs a few steps more or fewer.
---@param q lucl.Queue
---@param variant? integer
---@return lucl.Job
function kernels.calibration(q, variant)
  calibrations[q] = calibrations[q]
    or { kernel = new_kernel(q, "lucl_busy"), words = q:buffer("uint", CALIBRATION_PLACES * CALIBRATION_STRIDE) }
  variant = variant or 0
  local steps = CALIBRATION_STEPS + (variant + CALIBRATION_SPREAD) % kernels.CALIBRATION_LENGTHS - CALIBRATION_SPREAD
  return {
    kernel = calibrations[q].kernel,
    range = 1,
    args = { calibrations[q].words, steps, variant % CALIBRATION_PLACES * CALIBRATION_STRIDE },
  }
end

---Measured at each call, since it changes with the device's clock.
---@param q lucl.Queue
---@return number seconds of the calibration kernel's loop
function kernels.calibration_work(q)
  local launch = kernels.calibration(q)
  local function time(loops)
    local log = {}
    core.sample(q, table.pack(launch.kernel, 1, launch.args[1], loops * CALIBRATION_STEPS, 0), nil, log, 3, math.huge)
    return math.min(table.unpack(log.samples))
  end
  local loops = drivers.is_simulated(q.device) and 4 or 128
  return math.max(time(1 + loops) - time(1), 0) / loops
end

---A launch that evicts the cache. Jobs that are cold at the same time share its buffer.
---@param q lucl.Queue
---@return table launch
function kernels.evictor(q)
  evictors[q] = evictors[q] or setmetatable({}, { __mode = "v" })
  local launch = evictors[q].evictor
  if not launch then
    local count = kernels.beyond_cache(q.device) // 16
    launch = table.pack(new_kernel(q, "lucl_evict"), count, q:buffer("uint4", count))
    evictors[q].evictor = launch
  end
  return launch
end

---A launch that keeps the device busy, so that a batch can be enqueued behind it.
---@param q lucl.Queue
---@param seconds number about how long it is to run
---@return table launch
function kernels.blocker(q, seconds)
  local busy = kernel(q, "lucl_busy")
  if not blockers[q] then
    local trial_steps = drivers.is_simulated(q.device) and 16 or 1 << 16
    local cell = q:buffer("uint", 1)
    local log = {}
    q:finish()
    core.sample(q, table.pack(busy, 1, cell, trial_steps, 0), nil, log, 3, math.huge)
    blockers[q] = { cell = cell, steps_a_second = trial_steps / math.min(table.unpack(log.walls)) }
  end
  local steps = math.min(math.ceil(seconds * blockers[q].steps_a_second), 1 << 30)
  return table.pack(busy, 1, blockers[q].cell, steps, 0)
end

---@param q lucl.Queue
---@return lucl.Kernel
function kernels.doubt(q)
  return new_kernel(q, "lucl_doubt")
end

return kernels
