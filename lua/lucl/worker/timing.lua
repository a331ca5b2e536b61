-- How long a sweep times a configuration: a few samples of a hopeless one, more of a contender, most in the finals.
local core = require "lucl.core"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.statistics"
local warnings = require "lucl.measure.warnings"

local timing = {}

local HOPELESS = 1.3 -- times the best so far
local BEHIND = 1.05
local FIRST = { samples = 3, seconds = 0.1 }
local LEAST = { samples = 7, seconds = 1 }
local BUILT_IN_SECONDS = 30 -- for building lucl's own kernels, which the user's limits are not meant for
local REFINING_SECONDS = 0.025
local FINALS = { seconds_each = 0.1, rounds = 15, most_seconds = 30, sharper = 4 }

---@param samples number[]
---@param overhead number
---@param found lucl.Warning[]
---@return table
local function summarise(samples, overhead, found)
  local summary = statistics.summary(samples)
  return {
    median = summary.median,
    ci = summary.ci,
    min = summary.min,
    net = math.max(summary.median - overhead, 0),
    overhead = overhead,
    samples = #samples,
    warnings = found[1] and found,
  }
end

---@param queue lucl.Queue
---@param configuration lucl.worker.Configuration It has run once
---@param request {time_to_beat: number?, precision: number, overheads: table<string, number>}
---@param allow fun(limit: "timeout"|"build_timeout", extra: number?)
---@return table measurement
---@return string shape Samples of one shape have the same overhead, which only one worker need measure
function timing.screen(queue, configuration, request, allow)
  local sampled = sampler.new(queue, configuration:bench_job())
  local function take(count, seconds)
    allow("timeout", seconds)
    sampled:take(count, seconds)
  end
  local time_to_beat = request.time_to_beat or math.huge
  local function in_doubt()
    local median, ci = statistics.interval(sampled.samples)
    return not ci or ci[1] <= BEHIND * time_to_beat and statistics.uncertainty(median, ci) > request.precision
  end
  take(FIRST.samples, FIRST.seconds)
  if math.min(table.unpack(sampled.samples)) <= HOPELESS * time_to_beat then
    local deadline = core.now() + REFINING_SECONDS
    take(LEAST.samples - #sampled.samples, LEAST.seconds)
    while core.now() < deadline and in_doubt() do
      take(#sampled.samples, math.max(deadline - core.now(), 1e-3))
    end
  end
  local shape = ("%d launches, %d runs"):format(sampled.launches, sampled.batch or 0)
  local overhead = request.overheads[shape]
  if not overhead then
    allow("build_timeout", BUILT_IN_SECONDS)
    overhead = sampled:overhead()
  end
  return summarise(sampled.samples, overhead, sampled:warnings()), shape
end

---Measures the finalists interleaved, so that drift affects all equally.
---@param queue lucl.Queue
---@param configurations lucl.worker.Configuration[]
---@param request {round: number, precision: number} `round` is the sum of their times so far
---@param allow fun(limit: "timeout", extra: number)
---@return table[] measurements Each with its `series`, paired with the others'
function timing.finals(queue, configurations, request, allow)
  local seconds =
    math.max(FINALS.seconds_each * #configurations, math.min(FINALS.rounds * request.round, FINALS.most_seconds))
  local jobs = {}
  for i, configuration in ipairs(configurations) do
    jobs[i] = configuration:bench_job()
  end
  local settings = #jobs == 1 and jobs[1] or jobs
  settings.seconds = seconds
  settings.precision = request.precision / FINALS.sharper
  allow("timeout", 10 + 4 * seconds + 30 * request.round)
  local measurements = {}
  for i, bench in ipairs(#jobs == 1 and { queue:bench(jobs[1]) } or queue:compare(jobs)) do
    -- The finals aim higher than the user asked, and falling short of that is nothing to warn of.
    measurements[i] = summarise(bench.samples, bench.overhead, warnings.at_precision(bench, request.precision))
    measurements[i].series = bench.samples
  end
  return measurements
end

return timing
