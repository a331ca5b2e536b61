-- The steps that q:bench and q:compare share: from checked jobs to a result for each.
local conditions = require "lucl.measure.conditions"
local core = require "lucl.core"
local energy = require "lucl.measure.energy"
local given_data = require "lucl.measure.given_data"
local has_auto = require("lucl.measure.job").has_auto
local observer = require "lucl.measure.observer"
local result = require "lucl.measure.result"
local sampler = require "lucl.measure.sampler"
local stopping = require "lucl.measure.stopping"
local tables = require "lucl.tables"

local measurement = {}

---@param q lucl.Queue
---@param jobs lucl.Job[] one for a bench, and more for a comparison
---@param settings lucl.BenchOptions say when to stop
---@param warm_up fun(samplers: lucl.Sampler[], seconds: number): lucl.Sampling, number also when the time allowed began
---@return lucl.Bench[]
function measurement.run(q, jobs, settings, warm_up)
  for _, job in ipairs(jobs) do
    if job.energy then energy.check(q.device, jobs[2] and "compare" or "bench") end
  end
  return observer.as_one(jobs[2] and "compare" or "bench " .. jobs[1].name, function()
    local began, samplers = core.now(), {}
    local _ <close> = conditions.pin(q.device)
    for i, job in ipairs(jobs) do
      samplers[i] = sampler.new(q, job)
      if has_auto(job) then
        samplers[i]:call_reset() -- the counts may depend on the data
        samplers[i].job = tables.copy(job, require("lucl.explain.totals").auto(q, job))
      end
    end
    local data <close> = given_data.keep(samplers)

    ---@return lucl.Bench[]? benches nil where the data proved to matter, so that sampling must start again
    local function attempt()
      local sampling, warm_began = warm_up(samplers, stopping.warm_up_time(settings))
      local monitor <close> = conditions.monitor(samplers)
      local stopped = stopping.sample_until_done(sampling, settings, q.device, warm_began, data)
      if not stopped then return nil end
      local energies = energy.measure_in_turn(samplers)
      if next(energies) and data:check "doubt" then return nil end
      local benches = {}
      for i, sampled in ipairs(samplers) do
        local outcome = { stopped = stopped, precision = settings.precision or stopping.PRECISION }
        benches[i] = result.of(sampled, monitor, sampling.calibration, outcome, energies[sampled])
        benches[i].elapsed = core.now() - began
      end
      return benches
    end
    return attempt() or assert(attempt())
  end)
end

return measurement
