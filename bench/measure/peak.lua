-- q:peak beside clpeak, where that is installed, and beside what an H100 is known to reach.
local support = require "bench.measure.support"
local q = support.q

local peak = q:peak()
print(peak)
if q.device.name:find "H100" then
  support.target(peak.bandwidth >= 2850e9, "%.0f GB/s, of 2,850", peak.bandwidth / 1e9)
  support.target(peak.flops >= 63e12, "%.1f TFLOP/s, of 63", peak.flops / 1e12)
end

local clpeak = assert(io.popen "clpeak --use-event-timer --global-bandwidth --compute-sp --compute-dp 2>&1"):read "a"
local from = clpeak:find(q.device.name, 1, true)
if not from then return print "clpeak is not installed, or did not run on this device." end
for _, row in ipairs {
  { "Global memory bandwidth", peak.bandwidth },
  { "Single-precision compute", peak.flops },
  { "Double-precision compute", peak.double_flops },
} do
  local best, at = 0, clpeak:find(row[1], from, true)
  for figure in (at and clpeak:match("^.-\n\n", at) or ""):gmatch ": ([%d.]+)" do
    best = math.max(best, tonumber(figure))
  end
  if best > 0 and row[2] then
    local ours = row[2] / 1e9
    support.target(ours >= 0.9 * best, "%s: %.1f, clpeak's best %.1f: %.2f times", row[1], ours, best, ours / best)
  end
end
