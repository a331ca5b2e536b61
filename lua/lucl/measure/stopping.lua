-- The stopping rule: when sampling has gone on long enough.
local core = require "lucl.core"

local stopping = {}

stopping.PRECISION = 0.01
stopping.MOST_SAMPLES = 1000000

local SECONDS = 2
local LEAST_SAMPLES = 27 -- three for each block of the interval
-- A machine is slower for some milliseconds now and then, a CPU more often. Shorter sampling would miss that.
local LEAST_SECONDS = { cpu = 0.1, other = 0.03 }

---@alias lucl.Stopped "precision"|"net"|"time"|"samples"

---A source of samples.
---@class lucl.Sampling
---@field take fun(count: integer, seconds: number): integer takes more samples, and returns how many there are
---@field uncertainty fun(): number
---@field net_uncertainty? fun(): number that of `net`, as a fraction of the median
---@field calibration? lucl.Sampler where the launch overhead is sampled in turn with the job
---@field least? integer samples before any precision is claimed

---@param settings lucl.BenchOptions
---@return number seconds
function stopping.warm_up_time(settings)
  return math.min(settings.seconds or SECONDS, 10 * SECONDS) / 4
end

---Samples in growing steps, until the first limit is reached.
---@param sampling lucl.Sampling
---@param settings lucl.BenchOptions
---@param device lucl.Device
---@param began number when the time allowed began
---@param data? lucl.GivenData checked after each step, in time that does not count
---@return lucl.Stopped? stopped nil if that check cleared the samples
function stopping.sample_until_done(sampling, settings, device, began, data)
  local most = settings.samples or stopping.MOST_SAMPLES
  -- `samples` switches off the default precision and time.
  local precision = settings.precision or not settings.samples and stopping.PRECISION
  local deadline = began + (settings.seconds or settings.samples and math.huge or SECONDS)
  local now = core.now()
  local earliest = now + math.min(LEAST_SECONDS[device.type] or LEAST_SECONDS.other, (deadline - now) / 2)
  local count = 0
  local precise_looks = 0
  local stopped
  repeat
    count = sampling.take(math.min(math.max(LEAST_SAMPLES, count // 2), most - count), deadline - core.now())
    now = core.now()
    -- Stopping at the first narrow interval would pick out those that are narrow by luck.
    local is_precise = precision and count >= LEAST_SAMPLES and sampling.uncertainty() <= precision
    precise_looks = is_precise and precise_looks + 1 or 0
    local may_stop = precision and now >= earliest and count >= (sampling.least or 0)
    stopped = may_stop and precise_looks >= 2 and "precision"
      or may_stop and sampling.net_uncertainty and sampling.net_uncertainty() <= precision and "net"
      or count >= most and "samples"
      or now >= deadline and count >= 2 and "time" -- one sample has no interval
    local checking = core.now()
    if data and data:check(stopped and "finish" or "step") then return nil end
    checking = core.now() - checking
    deadline, earliest = deadline + checking, earliest + checking
  until stopped
  return stopped --[[@as lucl.Stopped]]
end

return stopping
