-- The reasons not to trust a bench, each found from plain numbers.
local statistics = require "lucl.statistics"
local text = require "lucl.text"

local warnings = {}

---@class lucl.Warning
---@field kind "timer"|"shared"|"throttled"|"reset"|"printf"|"noisy"|"drift"|"overhead"|"peak"
---@field message string

---How long the device's clock says that sampling took, and the bounds that the host's clock puts on that.
---@class lucl.Clocks
---@field device number
---@field least number
---@field most number

---A job's samples, by the device's clock and the host's.
---@class lucl.Readings
---@field samples number[]
---@field walls number[]
---@field clocks? lucl.Clocks
---@field last_stamp? number when the last sample ended, on the device's clock
---@field resolution number of the device's timer
---@field one_kernel boolean the job is one launch, so the host only enqueued and waited
---@field printf? boolean whether a kernel of the job can print
---@field runs_per_reset? integer the runs from one reset to the next
---@field data_doubt? string why the samples may not hold for the given data

---What the warnings need to know of a bench beyond its result.
---@class lucl.Evidence: lucl.Readings
---@field latency? number the host's time for an empty kernel
---@field limits lucl.Limits

local CLOCK_TOLERANCE = 0.05 -- two sound clocks agree far better than this
local SLOW_HOST = 0.02 -- seconds; a busy host may be this late now and then, but not in every sample
local LEAST_STAMP = 1e-8 -- seconds; rusticl 22 stamps every command 0, 1, 2, 3
local LEAST_DRIFT = 0.03
local NEAR_FLOOR = 5 -- times the empty kernel's reading
local NEAR_RESOLUTION = 10 -- ticks
local PEAK_TOLERANCE = 1.1 -- a measured peak is itself a little short of the truth

local SINGLE_SAMPLE = "a single sample says nothing of its own error; allow more seconds or samples"
local NOT_RESET = "`reset` comes only before each batch, so %d of its %d runs see data that was not reset; drop `batch`"
local CAN_PRINT = "the kernel can call printf, which may slow it many times even if it never prints; use q:diagnostics"

---@param readings lucl.Readings
---@return string? message
function warnings.timer_fault(readings)
  local samples = readings.samples
  local tick = readings.resolution
  local clocks = readings.clocks
  local count = #samples
  if count == 0 then return nil end
  local reversed, zero, too_long, far_short = 0, 0, 0, 0
  for i, sample in ipairs(samples) do
    local wall = readings.walls[i]
    if sample < 0 then reversed = reversed + 1 end
    if sample == 0 then zero = zero + 1 end
    if sample > wall * (1 + CLOCK_TOLERANCE) + tick then too_long = too_long + 1 end
    if wall > SLOW_HOST and wall > 10 * sample then far_short = far_short + 1 end
  end
  if reversed > 0 then
    return ("%d of %d runs ended before they started, by the device's timer"):format(reversed, count)
  end
  local median = statistics.median(samples)
  -- A sound timer reads zero for a run shorter than its tick, but then not often enough to reach the median.
  if zero > 0 and (median == 0 or median > 2 * tick) then
    return ("the device's timer read zero in %d of %d runs"):format(zero, count)
  end
  if (readings.last_stamp or math.huge) < LEAST_STAMP then
    return "the driver has no timer: it stamps every command 0, 1, 2, 3"
  end
  if
    clocks
    and (
      clocks.device > clocks.most * (1 + CLOCK_TOLERANCE) + 2 * tick
      or clocks.device < clocks.least * (1 - CLOCK_TOLERANCE) - 2 * tick
    )
  then
    local message = "the device's timer counted %s while the host's clock counted %s"
    return message:format(text.seconds(clocks.device), text.seconds(clocks.most))
  end
  if too_long > count / 2 or readings.one_kernel and count >= 5 and far_short == count then
    local message = "the device's timer reads %s for runs that take %s by the host's clock"
    return message:format(text.seconds(median), text.seconds(statistics.median(readings.walls)))
  end
end

---@param result lucl.Bench
---@return string? message
local function noise(result)
  local uncertainty = statistics.uncertainty(result.median, result.ci)
  if result.median > 0 and result.ci and uncertainty > result.precision and result.stopped ~= "net" then
    local message = "the median is only known to ±%.1f%%; allow more seconds or samples, or quieten the machine"
    return message:format(100 * uncertainty)
  end
end

---@param result lucl.Bench
---@return string? message
local function drift(result)
  local change = statistics.drift(result.samples)
  if math.abs(change) > math.max(LEAST_DRIFT, result.precision) then
    local message = "runs became %.0f%% %s while sampling; the clock speed, the load or the kernel's data is changing"
    return message:format(100 * math.abs(change), change > 0 and "slower" or "faster")
  end
end

---@param result lucl.Bench
---@param evidence lucl.Evidence
---@return string? message
local function too_short(result, evidence)
  if result.median <= 0 then return nil end
  if result.median < NEAR_FLOOR * result.overhead then
    local advice = result.mode == "batch" and "" or ', use mode = "batch"'
    local message = "an empty kernel reads as %s of this %s; go by net%s or give the kernel more work"
    return message:format(text.seconds(result.overhead), text.seconds(result.median), advice)
  end
  if result.median < (evidence.latency or 0) then
    local message = "launching an empty kernel takes the host %s, more than this %s; give the kernel more work"
    return message:format(text.seconds(evidence.latency), text.seconds(result.median))
  end
  if result.median * (result.batch or 1) < NEAR_RESOLUTION * evidence.resolution then
    local message = 'the device\'s timer ticks only every %s; use mode = "batch" or give the kernel more work'
    return message:format(text.seconds(evidence.resolution))
  end
end

---@param result lucl.Bench
---@param limits lucl.Limits
---@return string? message
local function above_peak(result, limits)
  local function beyond(rate, limit, unit, cause)
    if not rate or rate <= limit * PEAK_TOLERANCE then return end
    local what = limits.measured and "the device's peak of " .. text.rate(limit, unit) or "what this device could do"
    return ("%s is above %s: %s"):format(text.rate(rate, unit), what, cause)
  end
  local cached = ""
  if limits.measured and result.cache == "hot" then cached = 'the data is in a cache (try cache = "cold"), or ' end
  return beyond(result.bandwidth, limits.bandwidth, "B/s", cached .. "`bytes` is too large")
    or beyond(result.throughput, limits.flops, "FLOP/s", "the compiler removed work, or `flops` is too large")
end

---@param found lucl.Warning[]
---@param kind string
---@param message string|false|nil
function warnings.add(found, kind, message)
  if message then table.insert(found, { kind = kind, message = message }) end
end

---The warnings that a few samples can support.
---@param readings lucl.Readings
---@param disturbances? lucl.Warning[] the `shared` and `throttled` warnings
---@return lucl.Warning[] found the gravest first
function warnings.of_readings(readings, disturbances)
  local found, runs = {}, readings.runs_per_reset or 1
  warnings.add(found, "timer", warnings.timer_fault(readings))
  if disturbances then table.move(disturbances, 1, #disturbances, #found + 1, found) end
  warnings.add(found, "reset", runs > 1 and NOT_RESET:format(runs - 1, runs) or readings.data_doubt)
  warnings.add(found, "printf", readings.printf and CAN_PRINT)
  warnings.add(found, "noisy", #readings.samples == 1 and SINGLE_SAMPLE)
  return found
end

---The warnings of a whole bench. Call it in the C locale.
---@param result lucl.Bench
---@param evidence lucl.Evidence
---@param disturbances? lucl.Warning[]
---@return lucl.Warning[] found the gravest first
function warnings.of(result, evidence, disturbances)
  local found = warnings.of_readings(evidence, disturbances)
  warnings.add(found, "noisy", noise(result))
  warnings.add(found, "drift", drift(result))
  if found[1] and found[1].kind == "timer" then return found end
  warnings.add(found, "overhead", too_short(result, evidence))
  warnings.add(found, "peak", above_peak(result, evidence.limits))
  return found
end

---A bench's warnings, less `noisy` if it reached this precision, which is coarser than the one that it aimed at.
---@param bench lucl.Bench
---@param precision number
---@return lucl.Warning[]
function warnings.at_precision(bench, precision)
  local precise = statistics.uncertainty(bench.median, bench.ci) <= precision
  local kept = {}
  for _, warning in ipairs(bench.warnings) do
    if not (precise and warning.kind == "noisy") then kept[#kept + 1] = warning end
  end
  return kept
end

---Whether the machine, and not the job, is to blame for one of these warnings.
---@param list lucl.Warning[]?
---@return boolean
function warnings.disturbed(list)
  for _, warning in ipairs(list or {}) do
    if warning.kind == "shared" or warning.kind == "throttled" then return true end
  end
  return false
end

return warnings
