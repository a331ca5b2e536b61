-- The sweep that the benchmarks run: a seeded random sample of the example's configurations, at a size that suits
-- the device.
local sgemm = {}

---@param device lucl.Device
---@return integer size
---@return integer count
function sgemm.scale(device)
  if device.type == "cpu" then return 256, 40 end
  return 2048, 300
end

---@param size integer
---@param count integer
---@return lucl.Sweep
function sgemm.sweep(size, count)
  local sweep = require("lucl.cli.sweep_file").load "examples/sweeps/sgemm.lua"
  sweep.axes, sweep.baseline, sweep.quiet = { n = { size } }, nil, true
  sweep.strategy, sweep.seed, sweep.budget = "random", 1, { count = count }
  return sweep
end

return sgemm
