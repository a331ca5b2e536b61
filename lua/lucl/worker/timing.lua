-- How long a sweep looks at a configuration: a glance at a hopeless one, more at a contender, most in the finals.
local cl = require "lucl"
local printing = require "lucl.measure.printf"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.statistics"

local timing = {}

local HOPELESS, OUTPACED = 1.3, 1.05 -- times the best so far
local GLANCE = { samples = 3, seconds = 0.1 }
local LEAST = { samples = 7, seconds = 1 }
local REFINING_SECONDS = 0.025
local FINALS = { seconds_each = 0.1, rounds = 15, most_seconds = 30, sharper = 4 }

---@param samples number[]
---@param warnings table[]
---@return table
local function summarise(samples, warnings)
  local summary = statistics.summary(samples)
  local found = warnings[1] and warnings or nil
  return { median = summary.median, ci = summary.ci, min = summary.min, samples = #samples, warnings = found }
end

---@param queue lucl.Queue
---@param entry lucl.sweep.Entry It has run once
---@param request {par: number?, precision: number} `par` is the time to beat
---@param allow fun(limit: "timeout", extra: number)
---@return table measurement
function timing.screen(queue, entry, request, allow)
  local taker = sampler.new(queue, entry:bench_job())
  local function take(count, seconds)
    allow("timeout", seconds)
    taker:take(count, seconds)
  end
  local par = request.par or math.huge
  local function in_doubt()
    local median, ci = statistics.interval(taker.samples)
    return ci[1] <= OUTPACED * par and statistics.uncertainty(median, ci) > request.precision
  end
  take(GLANCE.samples, GLANCE.seconds)
  if math.min(table.unpack(taker.samples)) <= HOPELESS * par then
    local deadline = cl.now() + REFINING_SECONDS
    take(LEAST.samples - #taker.samples, LEAST.seconds)
    while cl.now() < deadline and in_doubt() do
      take(#taker.samples, math.max(deadline - cl.now(), 1e-3))
    end
  end
  local warnings, fault = {}, taker:timer_fault()
  if fault then warnings[1] = { kind = "timer", message = fault } end
  if #taker.samples == 1 then
    warnings[#warnings + 1] = { kind = "noisy", message = "one sample says nothing of its own error" }
  end
  for _, kernel in ipairs(entry.kernels) do
    if printing.can_print(kernel) then
      warnings[#warnings + 1] =
        { kind = "printf", message = "the kernel can call printf, which may slow it many times" }
      break
    end
  end
  return summarise(taker.samples, warnings)
end

---Measures the finalists in turns, so that whatever the machine does befalls them all.
---@param queue lucl.Queue
---@param entries lucl.sweep.Entry[]
---@param request {round: number, precision: number} `round` is the sum of their times so far
---@param allow fun(limit: "timeout", extra: number)
---@return table[] measurements Each with its `series`, paired with the others'
function timing.finals(queue, entries, request, allow)
  local seconds = math.max(FINALS.seconds_each * #entries, math.min(FINALS.rounds * request.round, FINALS.most_seconds))
  local jobs = {}
  for i, entry in ipairs(entries) do
    jobs[i] = entry:bench_job()
  end
  local settings = #jobs == 1 and jobs[1] or jobs
  settings.seconds, settings.precision = seconds, request.precision / FINALS.sharper
  allow("timeout", 10 + 4 * seconds + 30 * request.round)
  local measurements = {}
  for i, bench in ipairs(#jobs == 1 and { queue:bench(jobs[1]) } or queue:compare(jobs)) do
    -- The finals aim higher than the user asked, and falling short of that is nothing to warn of.
    local warnings, precise = {}, statistics.uncertainty(bench.median, bench.ci) <= request.precision
    for _, warning in ipairs(bench.warnings) do
      if not (warning.kind == "noisy" and precise and #bench.samples > 1) then warnings[#warnings + 1] = warning end
    end
    measurements[i] = summarise(bench.samples, warnings)
    measurements[i].series = bench.samples
  end
  return measurements
end

return timing
