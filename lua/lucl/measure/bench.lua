-- q:bench
local core = require "lucl.core"
local errors = require "lucl.errors"
local job = require "lucl.measure.job"
local result = require "lucl.measure.result"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.measure.statistics"
local watch = require "lucl.measure.watch"

local bench = {}

---@param q lucl.Queue
---@param given lucl.Job
---@param defaults? lucl.BenchOptions for what the job does not say
---@return lucl.Bench
function bench.bench(q, given, defaults)
  errors.expect(q, "queue", "bench: the value before ':'")
  local checked = job.check(given, job.check_options(defaults, "bench"), "bench")
  return watch.as_one("bench " .. checked.name, function()
    local began, sampled = core.now(), sampler.new(q, checked)
    local sampling = {
      take = function(count, seconds)
        sampled:take(count, seconds)
        return #sampled.samples
      end,
      uncertainty = function()
        return statistics.uncertainty(statistics.interval(sampled.samples))
      end,
    }
    local stopped = job.sample_until_done(sampling, checked, q.device, sampled:warm(job.warm_up_time(checked)))
    return result.of(sampled, stopped, checked.precision, began)
  end)
end

return bench
