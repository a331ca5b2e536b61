-- How often q:compare is wrong. Usage: verdicts.lua [TRIALS [SECONDS]]
local cl = require "lucl"
local support = require "bench.measure.support"
local q = support.q

local trials, seconds = tonumber(arg[1]) or 100, tonumber(arg[2])

local churn = q:build(support.CHURN):kernel()
local n = support.nvidia and 132 * 2048 or 1024
local x = q:buffer(cl.array("float", n):random())
local function work(steps)
  return { kernel = churn, range = n, args = { x, steps } }
end

local function count(label, a, b, wanted)
  local right, began = 0, cl.now()
  for _ = 1, trials do
    if q:compare({ a, b, seconds = seconds })[2].verdict == wanted then right = right + 1 end
  end
  local line = '%s: "%s" in %d of %d trials, %.2f s each'
  support.target(right >= 0.95 * trials, line, label, wanted, right, trials, (cl.now() - began) / trials)
end

count("a kernel and itself", work(1000), work(1000), "same")
if support.nvidia then
  count("spinning 100 and 102 µs", support.spin(100), support.spin(102), "slower")
  count("2% more steps", work(5000), work(5100), "slower")
  count("spinning 10 and 10.2 µs", support.spin(10), support.spin(10.2), "slower")
else
  count("30% more steps", work(1000), work(1300), "slower")
end
