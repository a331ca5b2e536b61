-- What a device can do at best, and where a bench lies beneath that.
local core = require "lucl.core"

local roofline = {}

---@class lucl.Limits
---@field bandwidth number
---@field flops number
---@field measured boolean false for bounds that no real device reaches

---The peaks that this process has measured.
---@type table<lucl.Device, lucl.Peak>
roofline.peaks = setmetatable({}, { __mode = "k" })

-- For kernels that measure the arithmetic peak. Independent chains of multiply-adds hide their latency.
roofline.CHAINS = 12
roofline.CHAIN_MACROS = [[
  #ifdef cl_khr_fp64
  #pragma OPENCL EXTENSION cl_khr_fp64 : enable
  #endif
  #define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
  #define START(k) VECTOR x##k = values[k] + (SCALAR)get_global_id(0);
  #define STEP(k) x##k = x##k * a + b;
  #define ADD(k) + x##k
]]

-- What one compute unit cannot exceed in one cycle, even from its first-level cache or with a matrix unit.
local MOST_BYTES = 1024
local MOST_FLOPS = 16384

---Whether the kernels' floating-point parameters are all doubles.
---@param kernels table<lucl.Kernel, true>
---@return boolean
local function work_in_double(kernels)
  local double = false
  for kernel in pairs(kernels) do
    local _, released = core.class_of(kernel)
    for _, parameter in ipairs(not released and kernel.args or {}) do
      local scalar = tostring(parameter.element):match "^(%a+)%d*$"
      if scalar == "float" or scalar == "half" then return false end
      double = double or scalar == "double"
    end
  end
  return double
end

---@param device lucl.Device
---@param kernels table<lucl.Kernel, true>
---@return lucl.Limits
function roofline.limits(device, kernels)
  local peak = roofline.peaks[device]
  if peak then
    local flops = work_in_double(kernels) and peak.double_flops or peak.flops
    return { bandwidth = peak.bandwidth, flops = flops, measured = true }
  end
  local cycles = device.max_compute_units * math.max(device.max_clock_frequency or 0, 2000) * 1e6
  return { bandwidth = MOST_BYTES * cycles, flops = MOST_FLOPS * cycles, measured = false }
end

---The bound is whichever of the job's bytes and flops would take longer at the peak.
---@param bench {bandwidth: number?, throughput: number?}
---@param limits lucl.Limits
---@return number? share, "memory"|"arithmetic"|nil bound
function roofline.share(bench, limits)
  if not limits.measured or not (bench.bandwidth or bench.throughput) then return nil end
  local memory = (bench.bandwidth or 0) / limits.bandwidth
  local arithmetic = (bench.throughput or 0) / limits.flops
  if bench.bandwidth and memory >= arithmetic then return memory, "memory" end
  return arithmetic, "arithmetic"
end

return roofline
