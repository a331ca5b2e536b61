-- What lucl adds to a profile's costly kernels by building or launching them again: registers, bytes and FLOPs.
local costs = require "lucl.profile.costs"
local drivers = require "lucl.drivers"
local of_capture = require "lucl.launch.of_capture"
local of_run = require "lucl.launch.of_run"
local rebuilt = require "lucl.profile.rebuilt"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"

local details = {}

local LEAST_SHARE, MOST_INSPECTED, MOST_COUNTED, MOST_RANGES = 0.01, 5, 20, 3

---@param profile lucl.Profile
---@param most integer
---@return fun(): lucl.KernelTimes?
local function costly(profile, most)
  local i = 0
  return function()
    i = i + 1
    local kernel = profile.by_kernel[i]
    return i <= most and kernel and kernel.total >= LEAST_SHARE * profile.kernels and kernel or nil
  end
end

---Adds registers and spills, which only NVIDIA's compiler tells.
---@param log lucl.layer.Log
---@param profile lucl.Profile
function details.add_registers(log, profile)
  for kernel in costly(profile, MOST_INSPECTED) do
    local device = kernel.device.type == "gpu" and sources.try(sources.device, kernel.device)
    local about = device
      and drivers.compiles_to_ptx(device)
      and rebuilt.ask(log, costs.behind[kernel][1], function(built)
        return built:inspect()
      end)
    if about then
      kernel.registers, kernel.spills = about.registers, about.spills
    end
  end
end

---Counts one of the range's captured launches, from the middle of the run.
---@param log lucl.layer.Log
---@param range lucl.RangeTimes
---@return true
local function count_range(log, range)
  local sites, own = tables.set(costs.behind[range]), { count = range.count, captures = {} }
  for _, capture in ipairs(log.captures) do
    if sites[capture.site] then table.insert(own.captures, capture) end
  end
  local captures = of_run.captures(own --[[@as lucl.launch.Kernel]])
  local capture = captures[#captures // 2 + 1]
  local launch = of_capture(capture, sources.of(log, capture.site))
  local q = require("lucl").queue(launch.device)
  local job, memory = launch:job(q)
  local totals = require("lucl.explain.totals").of(q, job)
  for _, buffer in ipairs(memory) do
    buffer:release()
  end
  range.bytes, range.flops, range.at_least = totals.bytes, totals.flops, totals.uncounted[1] and true
  if (range.median or 0) > 0 then
    range.bandwidth, range.throughput =
      range.bytes and range.bytes / range.median, range.flops and range.flops / range.median
  end
  return true
end

---A kernel gets the rates of its most costly range that could be counted.
---@param log lucl.layer.Log
---@param profile lucl.Profile
function details.add_counts(log, profile)
  for kernel in costly(profile, MOST_COUNTED) do
    local counted, first_why = 0, nil
    for _, range in ipairs(kernel.ranges) do
      local ok, why = sources.try(count_range, log, range)
      if ok and counted == 0 then
        kernel.bandwidth, kernel.throughput = range.bandwidth, range.throughput
      end
      counted, first_why = counted + (ok and 1 or 0), first_why or why
      if counted == MOST_RANGES or why and not why:find "^none of its" then break end
    end
    if counted == 0 then table.insert(profile.notes, ("%s was not counted: %s"):format(kernel.name, first_why)) end
  end
  table.insert(profile.notes, "the host's times include copying launches for --count")
end

return details
