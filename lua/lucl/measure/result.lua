-- The result of a bench: plain fields made from a sampler, and how they print.
local core = require "lucl.core"
local device_kind = require "lucl.results.device"
local errors = require "lucl.errors"
local overhead = require "lucl.measure.overhead"
local roofline = require "lucl.measure.roofline"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local text = require "lucl.text"
local warnings = require "lucl.measure.warnings"

local result = {}

---@class lucl.Bench: lucl.Summary
---@field kind "bench"
---@field name string
---@field kernel? string
---@field device lucl.DeviceKind
---@field cache "hot"|"cold"
---@field mode "single"|"batch"
---@field batch? integer
---@field restored? true
---@field samples number[]
---@field overhead number
---@field net number
---@field wall number
---@field stopped lucl.Stopped
---@field precision number
---@field elapsed number
---@field bytes? number
---@field flops? number
---@field items? number
---@field bandwidth? number
---@field throughput? number
---@field item_rate? number
---@field peak? {bandwidth: number, flops: number}
---@field peak_share? number
---@field bound? "memory"|"arithmetic"
---@field sensors lucl.Sensors
---@field energy? number
---@field energy_ci? lucl.Interval
---@field power? number
---@field energy_samples? number[]
---@field warnings lucl.Warning[]

local RATES = {
  { amount = "bytes", field = "bandwidth", unit = "B/s" },
  { amount = "flops", field = "throughput", unit = "FLOP/s" },
  { amount = "items", field = "item_rate", unit = "items/s" },
}
local BARS = { [0] = " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }

---@param kind "bench"|"compare"
---@param describe fun(self: any): string
---@return metatable
function result.metatable(kind, describe)
  local function save(self, path)
    errors.expect_self(self, kind, "save")
    return require("lucl.report").save(self, path)
  end
  local function show(self)
    return core.in_c_locale(describe, self)
  end
  return { __name = "lucl." .. kind, __tostring = show, __index = { save = save } }
end

---@param samples number[]
---@return string
local function histogram(samples)
  local counts, low, high = statistics.histogram(samples, math.min(#samples, 24))
  local tallest = math.max(table.unpack(counts))
  local bars = {}
  for i, count in ipairs(counts) do
    bars[i] = BARS[math.ceil(8 * count / tallest)]
  end
  return ("%s |%s| %s"):format(text.seconds(low), table.concat(bars), text.seconds(high))
end

---@param bench lucl.Bench
---@return string
function result.uncertainty_text(bench)
  if bench.median <= 0 or not bench.ci then return "" end
  local percent = 100 * statistics.uncertainty(bench.median, bench.ci)
  return (percent < 10 and "±%.2g%%" or "±%.0f%%"):format(percent)
end

---@param bench lucl.Bench
---@return string rates empty where the job gave no `bytes`, `flops` or `items`
function result.rates_text(bench)
  local rates = {}
  for _, rate in ipairs(RATES) do
    if bench[rate.field] then table.insert(rates, text.rate(bench[rate.field], rate.unit)) end
  end
  return table.concat(rates, ", ")
end

---@param joules number
---@return string
local function joules_text(joules)
  for _, unit in ipairs { { 1, "J" }, { 1e-3, "mJ" } } do
    if joules >= unit[1] then return ("%.4g %s"):format(joules / unit[1], unit[2]) end
  end
  return ("%.4g µJ"):format(joules * 1e6)
end

---@param bench lucl.Bench
---@return string energy empty where it was not asked for
function result.energy_text(bench)
  if not bench.energy then return "" end
  local margin = ""
  if bench.energy > 0 then
    margin = (" ±%.1f%%"):format(100 * statistics.uncertainty(bench.energy, bench.energy_ci))
  end
  return ("%s%s a run, at %.0f W"):format(joules_text(bench.energy), margin, bench.power)
end

---@param readings lucl.Sensors
---@return string
local function sensors_text(readings)
  local parts = {}
  if readings.clock then table.insert(parts, text.rate(readings.clock, "Hz")) end
  if readings.temperature then table.insert(parts, ("%.0f °C"):format(readings.temperature)) end
  if readings.power then table.insert(parts, ("%.0f W"):format(readings.power)) end
  return table.concat(parts, ", ")
end

---@param stopped lucl.Stopped
---@param precision number
---@return string
function result.stopped_text(stopped, precision)
  if stopped == "precision" then return ("stopped on reaching a precision of %g%%"):format(100 * precision) end
  if stopped == "net" then return ("stopped on knowing net to %g%% of the median"):format(100 * precision) end
  return stopped == "time" and "stopped when time was up" or "stopped at the limit of samples"
end

---@param bench lucl.Bench
---@return string
local function describe(bench)
  local seconds = text.seconds
  local rows = {}
  local function row(label, format, ...)
    rows[#rows + 1] = { "  " .. label, format:format(...) }
  end
  local interval = "one sample has no interval"
  if bench.ci then interval = ("95%% interval %s to %s"):format(seconds(bench.ci[1]), seconds(bench.ci[2])) end
  row("median", "%s  (%s; min %s)", seconds(bench.median), interval, seconds(bench.min))
  row("net", "%s  (the median less a launch overhead of %s)", seconds(bench.net), seconds(bench.overhead))
  row("wall", "%s  (on the host, from enqueue to the end of the wait)", seconds(bench.wall))
  local rates = result.rates_text(bench)
  if rates ~= "" then row("rate", "%s  (over the median)", rates) end
  if bench.peak_share then row("peak", "%.0f%%, bound by %s", 100 * bench.peak_share, bench.bound) end
  if bench.energy then row("energy", "%s", result.energy_text(bench)) end
  row("spread", "%s", histogram(bench.samples))
  local shape = bench.batch and (" batches of %d"):format(bench.batch) or ""
  local stopped = result.stopped_text(bench.stopped, bench.precision)
  row("samples", "%s%s, cache %s; %s", text.count(#bench.samples), shape, bench.cache, stopped)
  if bench.restored then row("data", "restored before each run") end
  local machine = sensors_text(bench.sensors)
  if machine ~= "" then row("sensors", "%s", machine) end
  for _, warning in ipairs(bench.warnings) do
    row("warning", "%s: %s", warning.kind, warning.message)
  end
  local time = (seconds(bench.median) .. " " .. result.uncertainty_text(bench)):match "^.*%S"
  return ("%s  %s  on %s\n%s"):format(bench.name, time, bench.device.name, text.table(rows))
end

local Bench = result.metatable("bench", describe)

---@param sampled lucl.Sampler
---@param monitor lucl.Monitor
---@param calibration? lucl.Sampler where the overhead was sampled in turn with the job
---@param ... table? more of the result's fields
---@return lucl.Bench
function result.of(sampled, monitor, calibration, ...)
  local readings, disturbances = monitor:finish(sampled)
  local given = sampled.job
  local device = sampled.queue.device
  local bench = tables.copy(statistics.summary(sampled.samples), ...) --[[@as lucl.Bench]]
  bench.kind = "bench"
  bench.name = given.name
  bench.kernel = given.kernel and given.kernel.name
  bench.device = device_kind.describe(device)
  bench.cache = given.cache
  bench.mode = given.mode
  bench.batch = sampled.batch
  bench.restored = sampled.restored
  bench.samples = sampled.samples
  bench.wall = statistics.median(sampled.walls)
  bench.sensors = readings
  local latency
  bench.overhead, latency = overhead.measure(sampled, calibration)
  bench.net = math.max(bench.median - bench.overhead, 0)
  for _, rate in ipairs(RATES) do
    local amount = given[rate.amount]
    bench[rate.amount] = amount
    if amount and bench.median > 0 then bench[rate.field] = amount / bench.median end
  end

  local evidence = tables.copy(sampled:readings(true), { latency = latency })
  evidence.limits = roofline.limits(device, sampled.kernels)
  if sampled.launches > 0 then
    bench.peak_share, bench.bound = roofline.share(bench, evidence.limits)
  end
  if bench.peak_share then bench.peak = { bandwidth = evidence.limits.bandwidth, flops = evidence.limits.flops } end
  bench.warnings = core.in_c_locale(warnings.of, bench, evidence, disturbances)
  return setmetatable(bench, Bench)
end

return result
