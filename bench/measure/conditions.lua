-- How often a bench warns of other work, and what watching costs. Usage: conditions.lua [TRIALS]
local cl = require "lucl"
local core = require "lucl.core"
local files = require "lucl.files"
local median = require("lucl.statistics").median
local support = require "bench.measure.support"
local q = support.q

local long = support.work(3e-3)

if arg[1] == "busy" or arg[1] == "idle" then
  print "ready"
  io.stdout:flush()
  local limit = cl.now() + 120
  while cl.now() < limit and os.rename(arg[2], arg[2]) do
    if arg[1] == "idle" then
      core.nap(0.05)
    else
      q:run(long.kernel, long.range, table.unpack(long.args)):wait()
    end
  end
  return
end

local trials = tonumber(arg[1]) or 20

-- Starts another process on the device, which lasts until the result is closed.
local function beside(activity)
  local lease = os.tmpname()
  local child = assert(io.popen(files.quote { "build/with-lucl", arg[0], activity, lease }))
  repeat
  until assert(child:read "l") == "ready"
  return setmetatable({}, {
    __close = function()
      os.remove(lease)
      child:close()
    end,
  })
end

local function count_warnings(label, job, least, most)
  local warned, medians, message = 0, {}, nil
  for i = 1, trials do
    local r = q:bench(job, { seconds = 0.2 })
    medians[i] = r.median
    for _, warning in ipairs(r.warnings) do
      if warning.kind == "shared" or warning.kind == "throttled" then
        warned = warned + 1
        message = warning.message
        break
      end
    end
  end
  local met = warned >= least * trials and warned <= most * trials
  support.target(met, "%-42s %8.1f µs, %2d of %d warn", label, 1e6 * median(medians), warned, trials)
  if message then print("         " .. message) end
end

local short = support.work(1e-4)
count_warnings("3 ms, alone", long, 0, 0.05)
count_warnings("100 µs, alone", short, 0, 0.05)
do
  local _ <close> = beside "idle"
  count_warnings("3 ms, beside an idle process", long, 0, 0.05)
end
do
  local _ <close> = beside "busy"
  count_warnings("3 ms, beside a busy process", long, 0.95, 1)
  count_warnings("100 µs, beside a busy process", short, 0, q.device.type == "gpu" and 0.05 or 1)
end

-- Watched and unwatched benches in turn.
local conditions = require "lucl.measure.conditions"
local monitors = { watched = conditions.monitor }
function monitors.unwatched()
  local function finish()
    return {}, {}
  end
  return setmetatable({ finish = finish }, { __close = finish })
end
local tiny = support.nvidia and support.spin(10) or support.work(1e-5)
local elapsed, nets = { watched = {}, unwatched = {} }, { watched = {}, unwatched = {} }
for round = 1, 2 * trials do
  for _, name in ipairs(round % 2 == 0 and { "watched", "unwatched" } or { "unwatched", "watched" }) do
    conditions.monitor = monitors[name]
    local r = q:bench(tiny, { samples = 1500 })
    elapsed[name][round] = r.elapsed
    nets[name][round] = 1e6 * r.net
  end
end
local ratio, ci = require("lucl.statistics").ratio(elapsed.watched, elapsed.unwatched)
local line = "a watched bench of %.0f ms takes %.3f times as long (%.3f to %.3f)"
support.target(ratio < 1.02, line, 1e3 * median(elapsed.watched), ratio, ci[1], ci[2])
local watched, unwatched = median(nets.watched), median(nets.unwatched)
support.target(
  math.abs(watched / unwatched - 1) < 0.01,
  "net: %.3f µs watched, %.3f µs unwatched",
  watched,
  unwatched
)
