-- A device's roofline, quickly: q:peak's where it has been measured, and otherwise from one small kernel.
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local kernels = require "lucl.measure.helper_kernels"
local roofline = require "lucl.measure.roofline"

local UNROLLED = 8
local SECONDS = 0.01 -- for each figure

-- One kernel for all three figures, since PoCL compiles each again at its first launch.
local SOURCE = roofline.CHAIN_MACROS
  .. [[
  kernel void lucl_roof(global VECTOR *values, SCALAR a, SCALAR b, int steps) {
    if (steps == 0) values[get_global_id(0)] += b;
    if (steps <= 0) return;
    EACH(START)
    for (int i = 0; i < steps; i++) {
      EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP)
    }
    values[16 + get_global_id(0)] = EACH(ADD);
  }]]

---@class lucl.explain.Roof
---@field bandwidth number
---@field flops number
---@field overhead number Seconds of an empty launch

---@type table<lucl.Device, table<string, lucl.explain.Roof>>
local known = setmetatable({}, { __mode = "k" })

---@param q lucl.Queue
---@param scalar "float"|"double"
---@return lucl.explain.Roof
local function measure(q, scalar)
  local device, size = q.device, scalar == "float" and 4 or 8
  local native = device.type == "cpu" and device["native_vector_width_" .. scalar] or 0
  local width = math.max(1 << math.floor(math.log(math.min(math.max(native, 1), 16), 2)), 16 // size)
  local program <close> = q:build(SOURCE, { defines = { SCALAR = scalar, VECTOR = scalar .. width } })
  local kernel <close> = program:kernel()
  local values <close> = q:buffer(scalar .. width, kernels.beyond_cache(device) // (size * width))
  local group = kernel.work_group_size >= 256 and 256 or 1
  local function shortest(items, steps)
    local log, launch = {}, table.pack(kernel, { items, local_size = group }, values, 0.5, 1, steps)
    core.sample(q, launch, nil, log, 1, math.huge)
    core.sample(q, launch, nil, log, 20, SECONDS)
    local seconds, wall = math.min(table.unpack(log.samples)), math.min(table.unpack(log.walls))
    -- A driver with no timer says a nanosecond. On a CPU, what a launch costs lies outside its event.
    return (seconds <= 1e-9 or steps < 0 and device.type == "cpu") and wall or seconds
  end
  local roof = { overhead = shortest(group, -1), bandwidth = 2 * values.size / shortest(#values, 0) }
  local items = device.max_compute_units * (device.type == "cpu" and 2048 or 16384)
  local steps = drivers.is_simulated(device) and 1 or 16
  items = drivers.is_simulated(device) and group or math.min(items, #values - group)
  roof.flops = 2 * roofline.CHAINS * UNROLLED * steps * width * items / shortest(items, steps)
  return roof
end

---@param q lucl.Queue
---@param scalar "float"|"double"
---@return lucl.explain.Roof
return function(q, scalar)
  local peak = roofline.peaks[q.device]
  if peak then
    local flops = scalar == "double" and peak.double_flops or peak.flops
    return { bandwidth = peak.bandwidth, flops = flops, overhead = peak.overhead }
  end
  known[q.device] = known[q.device] or {}
  known[q.device][scalar] = known[q.device][scalar] or measure(q, scalar)
  return known[q.device][scalar]
end
