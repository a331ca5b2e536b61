-- How long a sweep times a configuration: a few samples of a hopeless one, more of a contender, most in the finals.
local conditions = require "lucl.measure.conditions"
local core = require "lucl.core"
local energy = require "lucl.measure.energy"
local sampler = require "lucl.measure.sampler"
local sensors = require "lucl.sensors"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local warnings = require "lucl.measure.warnings"

local timing = {}

timing.BUILT_IN_SECONDS = 30 -- for building lucl's own kernels, which the user's limits are not meant for

local HOPELESS = 1.3 -- times the best so far
local BEHIND = 1.05
local FIRST = { samples = 3, seconds = 0.1 }
local LEAST = { samples = 7, seconds = 1 }
local REFINING_SECONDS = 0.025
local ENERGY_SECONDS = 0.3 -- three steps of NVIDIA's counter
local ENERGY_LIMIT = { seconds = 10, runs = 20 } -- the most that metering one configuration adds
local FINALS = { seconds_each = 0.1, rounds = 15, most_seconds = 30, sharper = 4 }
local BRIEF_FINALS = { seconds_each = 0.025, rounds = 200 } -- enough for short kernels, but for a CPU's slow spells

---A row's share of a bench, or of what stands for one.
---@param bench table
---@param found lucl.Warning[]
---@return table
local function summarise(bench, found)
  local summary = statistics.summary(bench.samples)
  return {
    median = summary.median,
    ci = summary.ci,
    min = summary.min,
    net = math.max(summary.median - bench.overhead, 0),
    overhead = bench.overhead,
    samples = #bench.samples,
    energy = bench.energy,
    energy_ci = bench.energy_ci,
    power = bench.power,
    sensors = next(bench.sensors or {}) and bench.sensors,
    warnings = found[1] and found,
  }
end

---@param queue lucl.Queue
---@param configuration lucl.worker.Configuration It has run once
---@param request {time_to_beat: number?, precision: number, energy: boolean?, overheads: table<string, number>}
---@param allow fun(limit: "timeout"|"build_timeout", extra: number?)
---@return table measurement
---@return string shape Samples of one shape have the same overhead, which only one worker need measure
function timing.screen(queue, configuration, request, allow)
  local sampled = sampler.new(queue, tables.copy(configuration:bench_job(), { energy = request.energy }))
  local monitor <close> = conditions.monitor { sampled }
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
  local bench = {}
  if request.energy then
    allow("timeout", ENERGY_LIMIT.seconds + ENERGY_LIMIT.runs * statistics.median(sampled.walls))
    bench = energy.measure(sampled, ENERGY_SECONDS) --[[@as table]]
  end
  local found = sampled:warnings()
  local readings, disturbances = monitor:finish(sampled)
  table.move(disturbances, 1, #disturbances, #found + 1, found)

  local shape = ("%d launches, %d runs"):format(sampled.launches, sampled.batch or 0)
  local overhead = request.overheads[shape]
  if not overhead then
    allow("build_timeout", timing.BUILT_IN_SECONDS)
    overhead = sampled:overhead()
  end
  return summarise(tables.copy(bench, { samples = sampled.samples, overhead = overhead, sensors = readings }), found),
    shape
end

---@param device lucl.Device
---@param count integer Of finalists
---@param round number The sum of their times
---@return number seconds The most that the finals take
local function finals_seconds(device, count, round)
  local seconds = FINALS.seconds_each * count
  if not sensors.is_host(device) then
    seconds = math.min(seconds, math.max(BRIEF_FINALS.seconds_each * count, BRIEF_FINALS.rounds * round))
  end
  return math.max(seconds, math.min(FINALS.rounds * round, FINALS.most_seconds))
end

---Measures the finalists interleaved, so that drift affects all equally.
---@param queue lucl.Queue
---@param configurations lucl.worker.Configuration[]
---@param request {round: number, precision: number, energy: boolean?} `round` is the sum of their times so far
---@param allow fun(limit: "timeout", extra: number)
---@return table[] measurements Each with its `series` and `energy_series`, paired with the others'
function timing.finals(queue, configurations, request, allow)
  local seconds = finals_seconds(queue.device, #configurations, request.round)
  local jobs = {}
  for i, configuration in ipairs(configurations) do
    jobs[i] = tables.copy(configuration:bench_job(), { energy = request.energy })
  end
  local settings = #jobs == 1 and jobs[1] or jobs
  settings.seconds = seconds
  settings.precision = request.precision / FINALS.sharper
  local metering = request.energy and ENERGY_LIMIT.seconds * #jobs + 2 * ENERGY_LIMIT.runs * request.round or 0
  allow("timeout", timing.BUILT_IN_SECONDS + 4 * seconds + 30 * request.round + metering)
  local measurements = {}
  for i, bench in ipairs(#jobs == 1 and { queue:bench(jobs[1]) } or queue:compare(jobs)) do
    -- The finals aim higher than the user asked, and falling short of that is nothing to warn of.
    measurements[i] = summarise(bench, warnings.at_precision(bench, request.precision))
    measurements[i].series = bench.samples
    measurements[i].energy_series = bench.energy_samples
  end
  return measurements
end

return timing
