-- q:bench
local conditions = require "lucl.measure.conditions"
local core = require "lucl.core"
local energy = require "lucl.measure.energy"
local errors = require "lucl.errors"
local job = require "lucl.measure.job"
local observer = require "lucl.measure.observer"
local result = require "lucl.measure.result"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.statistics"
local stopping = require "lucl.measure.stopping"

local bench = {}

local NEAR_FLOOR = 10 -- times an empty kernel's reading
local QUICK = 1e-4 -- seconds on the host
local SLICE = 20 -- samples in one turn of the job or of the empty kernel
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
---@param empty lucl.Sampler
---@return boolean
local function is_near_floor(sampled, empty)
  if not sampled.usual or sampled.usual_wall > QUICK then return false end
  empty:clear()
  empty:take(SLICE)
  local floor = statistics.median(empty.samples)
  empty:clear()
  return sampled.usual < NEAR_FLOOR * floor
end

---The launch overhead wanders with the host, by 3% on an H100. Sampled in turn with the job, it cancels in `net`.
---@param sampled lucl.Sampler
---@param empty lucl.Sampler
---@return lucl.Sampling
local function in_turn_with(sampled, empty)
  local sampling = alone(sampled)
  local nets = {}
  sampling.least = SLICE * LEAST_SLICES
  function sampling.take(count, seconds)
    local wanted = #sampled.samples + count
    local deadline = core.now() + seconds
    repeat
      local first = #sampled.samples + 1
      sampled:take(math.min(SLICE, wanted + 1 - first), deadline - core.now())
      empty:take(#sampled.samples + 1 - first)
      nets[#nets + 1] = statistics.median(sampled.samples, first) - statistics.median(empty.samples, first)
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

---@param q lucl.Queue
---@param given lucl.Job
---@param defaults? lucl.BenchOptions for what the job does not say
---@return lucl.Bench
function bench.bench(q, given, defaults)
  errors.expect(q, "queue", "bench: the value before ':'")
  local checked = job.check(given, job.check_options(defaults, "bench"), "bench")
  if checked.energy then energy.check(q.device, "bench") end
  return observer.as_one("bench " .. checked.name, function()
    local began = core.now()
    local sampled = sampler.new(q, checked)
    local _ <close> = conditions.pin(q.device)
    local pairable = checked.kernel and checked.mode == "single" and checked.cache == "hot" and not checked.reset
    local empty ---@type lucl.Sampler?
    if pairable then
      empty = sampled:emptied()
      empty:take(SLICE, 0.001)
    end
    local warm_began = sampled:warm(stopping.warm_up_time(checked))
    if empty and not is_near_floor(sampled, empty) then empty = nil end
    local sampling = empty and in_turn_with(sampled, empty) or alone(sampled)
    local monitor <close> = conditions.monitor { sampled }
    local stopped = stopping.sample_until_done(sampling, checked, q.device, warm_began)
    local used = checked.energy and energy.measure(sampled) or nil
    local outcome = { stopped = stopped, precision = checked.precision, began = began, empty = empty, energy = used }
    return result.of(sampled, monitor, outcome)
  end)
end

return bench
