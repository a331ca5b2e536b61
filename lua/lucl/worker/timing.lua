-- How long a sweep times a configuration: a few samples of a hopeless one, more of a contender, most in the finals.
local benching = require "lucl.measure.bench"
local bench_job = require "lucl.measure.job"
local compare = require "lucl.measure.compare"
local conditions = require "lucl.measure.conditions"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local energy = require "lucl.measure.energy"
local given_data = require "lucl.measure.given_data"
local measurement = require "lucl.measure.measurement"
local overhead = require "lucl.measure.overhead"
local random = require "lucl.random"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local warnings = require "lucl.measure.warnings"

local timing = {}

timing.BUILT_IN_SECONDS = 30 -- for building lucl's own kernels, which the user's limits are not meant for

local HOPELESS = 1.3 -- a row this many times slower than the best so far gets only the first samples
local BEHIND = 1.05 -- times the best so far, beyond which a time is not refined
local HOPELESS_DRIFT = 1.25 -- a hopeless row whose samples lie within this ratio is not worth an experiment on its data
local FIRST = { samples = 3, seconds = 0.1 } -- for every row, whichever comes first
local LEAST = { samples = 7, seconds = 1 } -- for a row that is not hopeless
local REFINING_SECONDS = 0.025 -- of further samples, while a row is near the best and imprecise
local FEW_RIVALS = 2 -- with no more, every row that is near the best goes to the finals, and needs no refining
local ENERGY_SECONDS = 0.3 -- three steps of NVIDIA's counter
local ENERGY_LIMIT = { seconds = 10, runs = 20 } -- the most that metering one configuration adds
local FINALS = { seconds_each = 0.1, rounds = 15, most_seconds = 30, sharper = 4 }
local GPU_FINALS = { seconds_each = 0.025, rounds = 200 } -- a CPU needs longer, to outlast its slow spells
local JOINT = { seconds_each = 0.015, turn = 4e-4, calibration = 0.01 } -- in seconds: see sample_jointly
local FINE = { precision = 0.01, most = 4 } -- a precision k times finer gives the finals k² times as long
local ENOUGH_FOR_DIFF = 2 -- times the precision: two intervals of ±2% can rule out a change of 5%
local COARSE = 0.05 -- a precision beyond which the finals get less time, in proportion
local EXPERIMENT_RUNS = 100 -- the most that it takes to find out whether the data matters, beyond a few seconds

---@class lucl.worker.TimingRequest
---@field precision number
---@field energy boolean?
---@field restores boolean? Whether to restore the data before every run; by default, if the time depends on it
---@field by_wall boolean? The times that count are the host's
---@field time_to_beat number? When screening
---@field doubted boolean? When screening: an earlier time of this configuration is in doubt
---@field rivals integer When screening: the most other configurations at one size
---@field overheads table<string, number> When screening: those that some worker has measured, by shape
---@field jobs lucl.sweep.Job[] In the finals
---@field round number In the finals: the sum of the finalists' times so far
---@field patience number? In the finals: more seconds to take, if the leader's time is still imprecise
---@field joint boolean? In the finals: the jobs are of several sizes

---The fields of a bench that a row keeps.
---@param bench table
---@param walls number[] Its samples by the host's clock
---@param found lucl.Warning[]
---@return table
local function summarise(bench, walls, found)
  local summary, wall, wall_ci = statistics.summary(bench.samples), statistics.interval(walls)
  -- The interval of a few samples is very wide, but a row whose every sample was slow is not a fast one.
  if wall_ci then wall_ci[1] = math.max(wall_ci[1], statistics.quantile(walls, 0)) end
  return {
    median = summary.median,
    ci = summary.ci,
    min = summary.min,
    net = math.max(summary.median - bench.overhead, 0),
    overhead = bench.overhead,
    wall = wall,
    wall_ci = wall_ci,
    samples = #bench.samples,
    restored = bench.restored or nil,
    energy = bench.energy,
    energy_ci = bench.energy_ci,
    power = bench.power,
    sensors = next(bench.sensors or {}) and bench.sensors,
    warnings = found[1] and found,
  }
end

---@param sampled lucl.Sampler
---@param data lucl.GivenData
---@param request lucl.worker.TimingRequest
---@param allow lucl.worker.Allow
---@return table? bench None where the data proved to matter, so that sampling must start again
local function attempt(sampled, data, request, allow)
  local monitor <close> = conditions.monitor { sampled }
  local function take(count, seconds)
    allow("timeout", seconds)
    sampled:take(count, seconds)
  end
  local function data_matters(stage)
    allow("timeout", timing.BUILT_IN_SECONDS + EXPERIMENT_RUNS * math.max(sampled.first_time or 0, sampled.walls[1]))
    return data:check(stage)
  end
  local time_to_beat, column = request.time_to_beat or math.huge, request.by_wall and "walls" or "samples"
  local function in_doubt()
    local median, ci = statistics.interval(sampled[column])
    return not ci or ci[1] <= BEHIND * time_to_beat and statistics.uncertainty(median, ci) > request.precision
  end
  take(FIRST.samples, FIRST.seconds)
  local times = { sampled.first_time or sampled.samples[1], table.unpack(sampled.samples) } -- a batch lacks the first
  local least, most = math.min(table.unpack(times)), math.max(table.unpack(times))
  local is_hopeless = math.min(table.unpack(sampled[column])) > HOPELESS * time_to_beat
  if not is_hopeless then
    local deadline = core.now() + REFINING_SECONDS
    take(LEAST.samples - #sampled.samples, LEAST.seconds)
    while request.rivals > FEW_RIVALS and core.now() < deadline and in_doubt() do
      take(#sampled.samples, math.max(deadline - core.now(), 1e-3))
    end
  end
  -- On a busy machine the wait for a core can make all runs look alike, whatever their data.
  local is_exempt = is_hopeless and most <= HOPELESS_DRIFT * least and not request.doubted
  if not is_exempt and data_matters(request.doubted and "doubt" or nil) then return nil end
  local bench = {}
  if request.energy then
    allow("timeout", ENERGY_LIMIT.seconds + ENERGY_LIMIT.runs * statistics.median(sampled.walls))
    bench = energy.measure(sampled, ENERGY_SECONDS) --[[@as table]]
    if data_matters "doubt" then return nil end
  end
  local readings, disturbances = monitor:finish(sampled)
  bench.samples, bench.sensors, bench.warnings = sampled.samples, readings, sampled:warnings()
  table.move(disturbances, 1, #disturbances, #bench.warnings + 1, bench.warnings)
  return bench
end

---Takes a configuration's first measurement.
---@param queue lucl.Queue
---@param configuration lucl.worker.Configuration It has run once
---@param request lucl.worker.TimingRequest
---@param allow lucl.worker.Allow
---@return table measurement
---@return string shape Samples of one shape have the same overhead, which only one worker need measure
function timing.screen(queue, configuration, request, allow)
  local function restore()
    configuration:restore()
  end
  restore()
  local job = tables.copy(configuration:bench_job(request.restores), { energy = request.energy })
  local sampled = sampler.new(queue, job)
  local data <close> = given_data.keep({ sampled }, { warm = true, restore = restore })
  local bench = attempt(sampled, data, request, allow) or assert(attempt(sampled, data, request, allow))
  local shape = ("%d launches, %d runs"):format(sampled.launches, sampled.batch or 0)
  bench.overhead = request.overheads[shape]
  if not bench.overhead then
    allow("build_timeout", timing.BUILT_IN_SECONDS)
    bench.overhead = overhead.measure(sampled)
  end
  bench.restored = sampled.restored or request.restores
  return summarise(bench, sampled.walls, bench.warnings), shape
end

---@param device lucl.Device
---@param count integer Of finalists
---@param request lucl.worker.TimingRequest
---@return number seconds The most that the finals take
local function finals_seconds(device, count, request)
  local round = request.round
  local seconds = FINALS.seconds_each * count
  if not drivers.runs_on_host(device) then
    seconds = math.min(seconds, math.max(GPU_FINALS.seconds_each * count, GPU_FINALS.rounds * round))
  elseif request.joint then
    seconds = math.max(JOINT.seconds_each * count, FINALS.seconds_each)
  end
  local finer = math.min(math.max(FINE.precision / request.precision, 1), FINE.most)
  seconds = seconds * math.min(COARSE / request.precision, 1) * finer ^ 2
  return math.min(math.max(seconds, FINALS.rounds * round), FINALS.most_seconds)
end

---A comparison ends once the ratios are known. But the leader's own time is what `lucl diff` goes by, so this makes
---the sampling go on, within the request's patience, until that is precise too.
---@param sampling lucl.Sampling
---@param samplers lucl.Sampler[]
---@param request lucl.worker.TimingRequest
local function await_precision(sampling, samplers, request)
  local take, uncertainty = sampling.take, sampling.uncertainty
  local function imprecision()
    local worst = 0
    for _, sampled in ipairs(request.joint and samplers or { samplers[1] }) do
      local times = request.by_wall and sampled.walls or sampled.samples
      worst = math.max(worst, statistics.uncertainty(statistics.interval(times)))
    end
    return worst
  end
  function sampling.uncertainty()
    return math.max(uncertainty(), imprecision() / FINALS.sharper)
  end
  function sampling.take(count, seconds)
    local planned = core.now() + seconds
    local taken, limit = take(count, seconds), planned + (request.patience or 0)
    -- An interval narrows with the root of the time. One that would stay too wide, as on a busy machine, gets none.
    local goal = ENOUGH_FOR_DIFF * request.precision
    local goes_on = core.now() >= planned and seconds * (imprecision() / goal) ^ 2 <= seconds + 2 * (limit - planned)
    while goes_on and core.now() < limit and imprecision() > goal do
      taken = take(taken // 2 + 1, limit - core.now())
    end
    return taken
  end
end

---Fits a comparison to the quick finalists of several sizes. Each turn is a burst of samples, since changing jobs
---takes longer than they do. The launch overhead is sampled once for all, if they launch equally many kernels.
---@param sampling lucl.Sampling
---@param samplers lucl.Sampler[]
local function sample_jointly(sampling, samplers)
  local calibration, round = overhead.calibration_for(samplers[1]), 0
  calibration:warm(JOINT.calibration / 4)
  calibration:take(math.maxinteger, JOINT.calibration)
  sampling.calibration = calibration
  for _, sampled in ipairs(samplers) do
    if sampled.launches ~= samplers[1].launches then sampling.calibration = nil end
    round = round + (sampled.warm_wall or JOINT.turn)
  end
  local burst, draw = math.ceil(JOINT.turn * #samplers / round), random.new(1)
  function sampling.take(count, seconds)
    local wanted, deadline = #samplers[1].samples + count, core.now() + seconds
    repeat
      local next_one = random.shuffled(draw, #samplers)
      for _ in ipairs(samplers) do
        local sampled = samplers[next_one()]
        sampled:take_primed()
        if burst > 1 then sampled:take(burst - 1) end
      end
    until #samplers[1].samples >= wanted or core.now() >= deadline
    return #samplers[1].samples
  end
end

---Measures the finalists interleaved, so that drift affects all equally.
---@param queue lucl.Queue
---@param configurations lucl.worker.Configuration[]
---@param request lucl.worker.TimingRequest
---@param allow lucl.worker.Allow
---@return table[] measurements Each with its `series` and `energy_series`, paired with the others'
function timing.finals(queue, configurations, request, allow)
  local seconds = finals_seconds(queue.device, #configurations, request)
  local settings, jobs = { seconds = seconds, precision = request.precision / FINALS.sharper }, {}
  for i, configuration in ipairs(configurations) do
    local job = tables.copy(configuration:bench_job(request.restores), { energy = request.energy })
    jobs[i] = bench_job.check(job, settings, "the finals")
  end
  local metering = request.energy and ENERGY_LIMIT.seconds * #jobs + 2 * ENERGY_LIMIT.runs * request.round or 0
  local most = 4 * (seconds + (request.patience or 0))
  allow("timeout", timing.BUILT_IN_SECONDS + most + EXPERIMENT_RUNS * request.round + metering)
  local samplers
  local benches = measurement.run(queue, jobs, settings, function(given, warming)
    local sampling, began = (jobs[2] and compare or benching).warm_up(given, warming)
    samplers = given
    if request.joint and jobs[2] then sample_jointly(sampling, samplers) end
    await_precision(sampling, samplers, request)
    return sampling, began
  end)
  local measurements = {}
  for i, bench in ipairs(benches) do
    -- The finals aim higher than the user asked, and falling short of that is nothing to warn of.
    bench.restored = bench.restored or request.restores
    measurements[i] = summarise(bench, samplers[i].walls, warnings.at_precision(bench, request.precision))
    measurements[i].series = request.by_wall and samplers[i].walls or bench.samples
    measurements[i].energy_series = bench.energy_samples
  end
  return measurements
end

return timing
