-- How often benches and comparisons warn of other work, beside the harm that it did.
-- Usage: conditions.lua [TRIALS [COMPETITOR,... [MICROSECONDS,... [SECONDS]]]]
local cl = require "lucl"
local core = require "lucl.core"
local files = require "lucl.files"
local median = require("lucl.statistics").median
local warnings = require "lucl.measure.warnings"

local at_rest = arg[1] ~= "compete" and cl.device():sensors()
local support = require "bench.measure.support"
local q = support.q

-- Each launches kernels of `length` seconds, `burst` at a time, and waits for them.
local COMPETITORS = {
  idle = { length = 1e-4, burst = 0, pause = 0.05 },
  busy = { length = 3e-3, burst = 1, pause = 0 },
  stream = { length = 1e-4, burst = 100, pause = 0 },
  short = { length = 1e-4, burst = 1, pause = 0 },
  fitful = { length = 3e-3, burst = 1, pause = 0.01 },
}

if arg[1] == "compete" then
  local competitor = COMPETITORS[arg[2]]
  local job = support.work(competitor.length)
  print "ready"
  local limit = cl.now() + 120
  while cl.now() < limit and os.rename(arg[3], arg[3]) do
    for _ = 1, competitor.burst do
      q:submit(job.kernel, job.range, table.unpack(job.args))
    end
    q:finish()
    if competitor.pause > 0 then core.nap(competitor.pause) end
  end
  return
end

local trials = tonumber(arg[1]) or 20
local seconds = tonumber(arg[4]) or 0.1

-- Starts another process on the device, which lasts until the result is closed.
local function beside(name)
  if name == "none" then return nil end
  local lease = os.tmpname()
  local child = assert(io.popen(files.quote { "build/with-lucl", arg[0], "compete", name, lease }))
  repeat
  until assert(child:read "l") == "ready"
  return setmetatable({}, {
    __close = function()
      os.remove(lease)
      child:close()
    end,
  })
end

local function bench(job)
  return q:bench(job, { seconds = seconds })
end

local function compare(job)
  return q:compare({ job, job }, { seconds = seconds })[2]
end

local function count_warnings(label, measure, case)
  local warned = 0
  local medians = {}
  local example
  for i = 1, trials do
    local r = measure(case.job)
    medians[i] = r.median
    if warnings.disturbed(r.warnings) then
      warned = warned + 1
      example = r.warnings[1].message
    end
  end
  case.alone = case.alone or median(medians)
  local line = "  %-20s %8.1f µs, %.2f times alone, %2d of %d warn"
  print(line:format(label, 1e6 * median(medians), median(medians) / case.alone, warned, trials))
  if example then print("      " .. example) end
end

print(("At rest: %.0f MHz, throttled: %s"):format((at_rest.clock or 0) / 1e6, at_rest.throttled))
local cases = {}
for microseconds in (arg[3] or "100,3000"):gmatch "%d+" do
  table.insert(cases, { job = support.work(microseconds * 1e-6) })
end
for name in ("none," .. (arg[2] or "idle,busy")):gmatch "%a+" do
  local _ <close> = beside(name)
  for _, case in ipairs(cases) do
    count_warnings("bench, " .. name, bench, case)
  end
  count_warnings("compare, " .. name, compare, cases[#cases])
end
