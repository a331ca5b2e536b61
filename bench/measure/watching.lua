-- What watching the machine adds to a bench: watched and unwatched benches in turn. Usage: watching.lua [ROUNDS]
local conditions = require "lucl.measure.conditions"
local core = require "lucl.core"
local statistics = require "lucl.statistics"
local support = require "bench.measure.support"
local q = support.q

local function finish()
  return {}, {}
end

-- The time inside the watch's own calls is known far more closely than a difference between benches.
local spent = 0
local function timed(action)
  return function(...)
    local began = core.now()
    local first, second = action(...)
    spent = spent + core.now() - began
    return first, second
  end
end

local start = timed(conditions.monitor)
local monitors = {}
function monitors.watched(samplers)
  local monitor = start(samplers)
  monitor.finish = timed(monitor.finish)
  samplers[1].poll_sensors = timed(samplers[1].poll_sensors)
  return monitor
end
function monitors.unwatched()
  return setmetatable({ finish = finish }, { __close = finish })
end

local job = support.nvidia and support.spin(10) or support.work(1e-5)
local samples = #q:bench(job, { seconds = 0.15 }).samples
local elapsed = { watched = {}, unwatched = {} }
local shares = {}
local nets = { watched = {}, unwatched = {} }
for round = 1, tonumber(arg[1]) or 40 do
  for _, name in ipairs(round % 2 == 0 and { "watched", "unwatched" } or { "unwatched", "watched" }) do
    conditions.monitor = monitors[name]
    spent = 0
    local r = q:bench(job, { samples = samples })
    if name == "watched" then shares[round] = spent / r.elapsed end
    elapsed[name][round] = r.elapsed
    nets[name][round] = r.net
  end
end

local function report(label, values, unit, scale)
  local ratio, ci = statistics.ratio(values.watched, values.unwatched)
  local line = "  %-12s %8.3f %s watched, %.3f times unwatched (%.3f to %.3f)"
  print(line:format(label, scale * statistics.median(values.watched), unit, ratio, ci[1], ci[2]))
end
report("a bench", elapsed, "ms", 1e3)
report("net", nets, "µs", 1e6)
print(("  the watch's own calls take %.2f%% of a bench"):format(100 * statistics.median(shares)))
