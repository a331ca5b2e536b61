local core = require "lucl.core"
local drivers = require "lucl.drivers"
local measure = require "spec.measure.support"
local meters = require "lucl.sensors.meters"
local sensors = require "lucl.sensors"
local support = require "spec.support"
local system = require "lucl.sensors.system"

describe("energy", function()
  local q
  setup(function()
    q = support.queue()
  end)

  -- Calls `action` on a machine where only `spend` moves the clock and the energy counter, which wraps at 50 J.
  local function metered(action)
    local path, time, total = support.write(support.tempdir() .. "/energy_uj", "0"), 0, 0
    local counter <close> = assert(io.open(path, "r+"))
    local job = measure.job(1)
    local function spend(joules)
      return function()
        time, total = time + 0.01, total + joules
        counter:seek "set"
        counter:write(("%9d"):format(math.floor(total * 1e6 + 0.5) % 50000000)):flush()
        measure.launch(q, job):wait()
      end
    end
    local _ <close> = measure.replace(system, "root", "")
    local _ <close> = measure.replace(sensors.source(q.device), "meter", function()
      return meters.counting { { path = path, range = 50 } }
    end)
    local _ <close> = measure.replace(core, "now", function()
      time = time + 1e-6
      return time
    end)
    return action(spend)
  end

  it("is joules a run with an interval, and watts", function()
    local r = metered(function(spend)
      return q:bench { run = spend(0.4), energy = true, samples = 5, reset = false }
    end)
    assert.near(0.4, r.energy, 0.004)
    assert.near(40, r.power, 0.4)
    assert.is_true(r.energy_ci[1] <= r.energy and r.energy <= r.energy_ci[2] and #r.energy_samples >= 3)
    assert.matches("energy +[%d.]+ mJ ±[%d.]+%% a run, at 40 W", tostring(r))
  end)

  it("is what each job of a comparison spends, without its reset", function()
    local c = metered(function(spend)
      local jobs = { { run = spend(1) }, { run = spend(20) }, { run = spend(5), reset = spend(5) } }
      return q:compare(jobs, { energy = true, samples = 5, reset = false })
    end)
    for i, joules in ipairs { 1, 20, 5 } do
      assert.near(joules, c[i].energy, 0.1 * joules)
    end
    assert.matches("^job.*energy\n.*a run", tostring(c))
  end)

  it("is measured on the given data, where that matters #slow", function()
    local job, streak = measure.draining()
    local before_energy
    metered(function(spend)
      local tick = spend(1)
      local measure_energy = require("lucl.measure.energy").measure_in_turn
      local _ <close> = measure.replace(require "lucl.measure.energy", "measure_in_turn", function(samplers)
        before_energy = streak()
        local _ <close> = measure.replace(samplers[1], "poll_sensors", tick)
        return measure_energy(samplers, 0.3)
      end)
      assert.is_true(q:bench(job, { energy = true, samples = 2, reset = true }).restored)
    end)
    assert.is_true(streak() > before_energy + 10)
  end)

  it("grows with the work on a GPU, and leaves out a reset", function()
    if drivers.runs_on_host(q.device) then return pending "a CPU's counter is usually for root alone" end
    local long = measure.job(10000)
    local function reset()
      measure.launch(q, long)
    end
    local c = q:compare { measure.job(500), long, measure.job(500, { reset = reset }), samples = 5, energy = true }
    assert.is_true(c[2].energy > 3 * c[1].energy and c[3].energy_ci[1] < c[2].energy / 2, tostring(c))
  end)

  it("is refused before any run where there is no sensor, and when the counter is stuck", function()
    support.fails(function()
      local _ <close> = measure.replace(sensors, "source", function() end)
      q:bench(measure.job(1, { energy = true, reset = error }))
    end, "has no energy or power sensor")
    support.fails(function()
      metered(function(spend)
        q:bench { run = spend(0), energy = true, samples = 2, reset = false }
      end)
    end, "has not moved")
  end)

  it("is absent unless asked for", function()
    local r = q:bench(measure.job(1, { samples = 2, energy = false }))
    assert.same({}, { r.energy, r.energy_ci, r.power })
  end)
end)
