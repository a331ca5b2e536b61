-- A launch's time, its place under the roofline, and what bounds it.
local core = require "lucl.core"
local roof = require "lucl.explain.roof"
local statistics = require "lucl.statistics"

local speed = {}

local SECONDS, MOST_SAMPLES = 0.03, 15
local LONG = 0.25 -- seconds; so long a launch is hardly slower for being the first
local NEAR_ROOF = 0.5
local FEW_WARPS = 8 -- for each compute unit of a GPU, too few to hide its latencies

---The median of a few launches, each on the given data.
---@param counted lucl.rewrite.Counted
---@return number seconds
function speed.time(counted)
  local first = counted.seconds or math.huge
  if counted.seconds and first >= LONG then return first end
  local samples, deadline = {}, core.now() + SECONDS
  repeat
    local began = core.now()
    local event = counted:rerun()
    local seconds = counted.seconds and event:duration() or 0
    table.insert(samples, seconds > 0 and seconds or core.now() - began)
  until #samples == MOST_SAMPLES or core.now() >= deadline
  return math.min(statistics.median(samples), #samples == 1 and first > 0 and first or math.huge)
end

---Whether the launch leaves most of the device without work.
---@param device lucl.Device
---@param e lucl.Explanation
---@return boolean
local function is_starved(device, e)
  local units = device.max_compute_units
  if device.type == "cpu" then return e.groups <= units / 2 end
  if e.occupancy and e.occupancy.share < 0.25 then return true end
  return e.groups < units or e.items < FEW_WARPS * e.lanes * units or e.items < e.groups * e.lanes / 2
end

---Sets `peak`, `overhead`, `intensity`, `peak_share` and `bound`.
---@param q lucl.Queue
---@param e lucl.Explanation With its time, totals and occupancy
---@param is_double boolean Its arithmetic is meant to be in doubles
---@param modelled lucl.explain.Cycles
function speed.place(q, e, is_double, modelled)
  local limits = roof(q, is_double and "double" or "float")
  local bytes, flops = e.bytes or 0, e.flops or 0
  e.peak, e.overhead = { bandwidth = limits.bandwidth, flops = limits.flops }, limits.overhead
  e.intensity = bytes > 0 and not e.uncounted[1] and flops / bytes or nil
  local memory, arithmetic = bytes / limits.bandwidth, flops / limits.flops
  e.peak_share = bytes + flops > 0 and math.max(memory, arithmetic) / e.time or nil
  local is_far = math.max(memory, arithmetic) < NEAR_ROOF * (e.time - e.overhead)
  if is_far then
    memory, arithmetic = modelled.memory, modelled.arithmetic
  end
  e.bound = e.time < 2 * e.overhead and "launch"
    or is_far and is_starved(q.device, e) and "parallelism"
    or memory >= arithmetic and "memory"
    or "arithmetic"
end

return speed
