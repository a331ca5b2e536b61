-- q:bench
local core = require "lucl.core"
local errors = require "lucl.errors"
local job = require "lucl.measure.job"
local measurement = require "lucl.measure.measurement"
local overhead = require "lucl.measure.overhead"
local statistics = require "lucl.statistics"

local bench = {}

local NEAR_FLOOR = 10 -- times the calibration kernel's time
local QUICK = 1e-4 -- seconds on the host
local SLICE = 20 -- samples in one turn of the job or of the calibration kernel
local LEAST_SLICES = 64

---@param sampled lucl.Sampler
---@return lucl.Sampling
local function alone(sampled)
  return {
    take = function(count, seconds)
      sampled:take(count, seconds)
      return #sampled.samples
    end,
    uncertainty = function()
      return statistics.uncertainty(statistics.interval(sampled.samples))
    end,
  }
end

---@param sampled lucl.Sampler warmed up
---@param calibration lucl.Sampler
---@return boolean
local function is_near_floor(sampled, calibration)
  if not sampled.warm_time or sampled.warm_wall > QUICK then return false end
  calibration:clear()
  calibration:take(SLICE)
  local floor = statistics.median(calibration.samples)
  calibration:clear()
  return sampled.warm_time < NEAR_FLOOR * floor
end

---The launch overhead drifts with the host's speed, by 3% on an H100. If the calibration kernel is sampled in turn
---with the job, the drift cancels in `net`.
---@param sampled lucl.Sampler
---@param calibration lucl.Sampler
---@return lucl.Sampling
local function in_turn_with(sampled, calibration)
  local sampling = alone(sampled)
  local nets = {}
  sampling.least, sampling.calibration = SLICE * LEAST_SLICES, calibration
  function sampling.take(count, seconds)
    local wanted = #sampled.samples + count
    local deadline = core.now() + seconds
    repeat
      local first = #sampled.samples + 1
      sampled:take(math.min(SLICE, wanted + 1 - first), deadline - core.now())
      calibration:take(#sampled.samples + 1 - first)
      nets[#nets + 1] = statistics.median(sampled.samples, first) - statistics.median(calibration.samples, first)
    until #sampled.samples == wanted or core.now() >= deadline
    return #sampled.samples
  end
  function sampling.net_uncertainty()
    local net, ci = statistics.interval(nets)
    if not ci then return math.huge end
    local median = statistics.median(sampled.samples)
    return statistics.uncertainty(median, { median + ci[1] - net, median + ci[2] - net })
  end
  return sampling
end

---@param samplers [lucl.Sampler]
---@param seconds number
---@return lucl.Sampling, number began
local function warm_up(samplers, seconds)
  local sampled, settings = samplers[1], samplers[1].job
  local calibration ---@type lucl.Sampler?
  if settings.kernel and settings.mode == "single" and settings.cache == "hot" and not settings.reset then
    calibration = overhead.calibration_for(sampled)
    calibration:take(SLICE, 0.001)
  end
  local began = sampled:warm(seconds)
  if calibration and is_near_floor(sampled, calibration) then return in_turn_with(sampled, calibration), began end
  return alone(sampled), began
end

---@param q lucl.Queue
---@param given lucl.Job
---@param defaults? lucl.BenchOptions for what the job does not say
---@return lucl.Bench
function bench.bench(q, given, defaults)
  errors.expect(q, "queue", "bench: the value before ':'")
  local checked = job.check(given, job.check_options(defaults, "bench"), "bench")
  return measurement.run(q, { checked }, checked, warm_up)[1]
end

bench.warm_up = warm_up -- for the finals of a sweep, which have a stopping rule of their own

return bench
