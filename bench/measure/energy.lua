-- How well energy repeats, and how it agrees with the integral of sampled power. Usage: energy.lua [REPEATS]
local cl = require "lucl"
local sensors = require "lucl.sensors"
local statistics = require "lucl.statistics"
local support = require "bench.measure.support"
local q = support.q

local repeats = tonumber(arg[1]) or 5

local has_sensor, why = pcall(require("lucl.measure.energy").check, q.device, "energy")
if not has_sensor then return print(why) end

-- Joules a run from the power sensor alone, which is read after each 10 ms of runs.
local function integrate(job, seconds)
  local source, burst = sensors.source(q.device), math.ceil(0.01 / seconds)
  local function enqueue()
    for _ = 2, burst do
      q:submit(job.kernel, job.range, table.unpack(job.args))
    end
    return q:run(job.kernel, job.range, table.unpack(job.args))
  end
  local began, ahead = cl.now(), enqueue()
  local joules, runs, last = 0, 0, began
  while last < began + 1.5 do
    local current = ahead
    ahead = enqueue()
    current:wait()
    local now, power = cl.now(), source:poll().power
    if not power then return nil end
    if last > began + 0.4 then
      joules = joules + power * (now - last)
      runs = runs + burst
    end
    last = now
  end
  ahead:wait()
  return joules / runs
end

for _, seconds in ipairs { 3e-3, 1e-4 } do
  local job, energies, r = support.work(seconds), {}, nil
  for i = 1, repeats do
    r = q:bench(job, { energy = true })
    energies[i] = r.energy
  end
  local summary = statistics.summary(energies)
  local spread = summary.max / summary.min - 1
  local line = "%.0f µs: %.4g J ±%.1f%% at %.0f W, in %.1f s; %d repeats lie within %.1f%%"
  local margin = 100 * statistics.uncertainty(r.energy, r.energy_ci)
  support.target(
    spread <= 0.05,
    line,
    1e6 * r.median,
    summary.median,
    margin,
    r.power,
    r.elapsed,
    repeats,
    100 * spread
  )
  local integral = integrate(job, r.median)
  if integral then
    local ratio = summary.median / integral
    support.target(math.abs(ratio - 1) <= 0.05, "  %.3f times the integral of sampled power", ratio)
  end
end
