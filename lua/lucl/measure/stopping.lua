-- The stopping rule: when sampling has gone on long enough.
local core = require "lucl.core"

local stopping = {}

stopping.PRECISION = 0.01
stopping.MOST_SAMPLES = 1000000

local SECONDS = 2
local LEAST_SAMPLES = 27 -- three for each block of the interval
-- A shorter look misses the slow spells of a machine, and a CPU has more of them.
local LEAST_SECONDS = { cpu = 0.1, other = 0.03 }

---@alias lucl.Stopped "precision"|"net"|"time"|"samples"

---What the stopping rule drives.
---@class lucl.Sampling
---@field take fun(count: integer, seconds: number): integer takes more samples, and returns how many there are
---@field uncertainty fun(): number
---@field net_uncertainty? fun(): number the same, without what the overhead adds
---@field least? integer samples before any precision is claimed

---@param settings lucl.BenchOptions
---@return number seconds
function stopping.warm_up_time(settings)
  return math.min(settings.seconds or SECONDS, 10 * SECONDS) / 4
end

---`samples` switches off the default precision and time.
---@param settings lucl.BenchOptions
---@return number? precision, number seconds
local function limits(settings)
  if settings.samples then return settings.precision, settings.seconds or math.huge end
  return settings.precision or stopping.PRECISION, settings.seconds or SECONDS
end

---Samples in growing steps, until the first limit is reached.
---@param sampling lucl.Sampling
---@param settings lucl.BenchOptions
---@param device lucl.Device
---@param began number when the time allowed began
---@return lucl.Stopped
function stopping.sample_until_done(sampling, settings, device, began)
  local most = settings.samples or stopping.MOST_SAMPLES
  local precision, seconds = limits(settings)
  local deadline = began + seconds
  local now = core.now()
  local earliest = now + math.min(LEAST_SECONDS[device.type] or LEAST_SECONDS.other, (deadline - now) / 2)
  local count = 0
  local precise_looks = 0
  while true do
    local step = precision and math.max(LEAST_SAMPLES, count // 2) or most
    count = sampling.take(math.min(step, most - count), deadline - core.now())
    now = core.now()
    -- Stopping at the first narrow interval would pick out those that are narrow by luck.
    if precision and count >= LEAST_SAMPLES and sampling.uncertainty() <= precision then
      precise_looks = precise_looks + 1
    else
      precise_looks = 0
    end
    if precision and now >= earliest and count >= (sampling.least or 0) then
      if precise_looks >= 2 then return "precision" end
      if sampling.net_uncertainty and sampling.net_uncertainty() <= precision then return "net" end
    end
    if count >= most then return "samples" end
    if now >= deadline and count >= 2 then return "time" end -- one sample has no interval
  end
end

return stopping
