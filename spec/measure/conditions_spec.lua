local conditions = require "lucl.measure.conditions"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local machine = require "spec.sensors.machine"
local measure = require "spec.measure.support"
local sensors = require "lucl.sensors"
local support = require "spec.support"
local system = require "lucl.sensors.system"
local threads = require "lucl.sensors.threads"

describe("the verdict on a GPU #driverless", function()
  -- Twenty samples of `time`, of which `late` waited for `delay`.
  local function verdict(time, late, delay, processes, more)
    local sampled = { job = {}, samples = {}, walls = {}, delays = {} }
    for i = 1, 20 do
      sampled.delays[i] = i <= late and delay or 1e-5
      sampled.samples[i] = time
      sampled.walls[i] = time + sampled.delays[i] + 1e-5
    end
    function sampled.time_back_to_back()
      return time
    end
    for key, value in pairs(more or {}) do
      sampled[key] = value
    end
    return conditions.shared_device(sampled, { processes = processes })
  end

  it("is shared when launches wait for it, with the evidence", function()
    assert.matches(
      "20 of 20 launches waited about 2.30 ms for the device, beside 1 other process",
      verdict(5e-3, 20, 2.3e-3, 2)
    )
    assert.is_string(verdict(5e-3, 6, 2.3e-3, nil))
    assert.is_string(verdict(5e-3, 20, 3e-4, 2))
  end)

  it("is clean beside an idle process, after a few late launches, and with stamps that the host refutes", function()
    assert.is_nil(verdict(5e-3, 0, 0, 9))
    assert.is_nil(verdict(3e-3, 2, 2.3e-3, 2))
    assert.is_nil(verdict(5e-3, 20, 3e-4, 1))
    assert.is_nil(verdict(5e-3, 0, 0, 2, { delays = { 1e3, 1e3, 1e3, 1e3 } }))
  end)

  it("is shared after fewer late launches the longer a run is", function()
    assert.is_nil(verdict(2e-3, 3, 2.3e-3, 2))
    assert.matches("3 of 20 launches", verdict(3e-2, 3, 2.3e-3, 2))
    assert.is_nil(verdict(3e-2, 1, 2.3e-3, 2))
  end)

  it("is shared when long runs started at once but empty launches then wait", function()
    local function after_probing(delays, processes)
      local long = { job = {}, samples = { 1, 1 }, walls = { 1, 1 }, delays = { 1e-5, 1e-5 } }
      local _ <close> = measure.replace(conditions, "probe", function()
        return { samples = { 0, 0, 0 }, walls = delays, delays = delays }
      end)
      return conditions.shared_device(long, { processes = processes, elapsed = 0.6 })
    end
    assert.matches("2 empty launches in the next 30.0 ms waited", after_probing({ 2e-3, 1e-5, 2e-3 }, 2))
    assert.is_nil(after_probing({ 1e-5, 1e-5, 4e-3 }, 2))
    assert.is_nil(after_probing({ 3e-4, 3e-4, 3e-4 }, 2))
    assert.is_nil(after_probing({ 2e-3, 1e-5, 2e-3 }, 1))
  end)

  it("is clean for a short kernel, unless it lost its cache or its energy is asked", function()
    assert.is_nil(verdict(1e-4, 20, 2.3e-3, 2))
    local function hot()
      return 7e-5
    end
    assert.is_string(verdict(1e-4, 20, 2.3e-3, 2, { time_back_to_back = hot }))
    assert.is_string(verdict(1e-4, 20, 2.3e-3, 2, { job = { energy = true } }))
  end)
end)

describe("the verdict on a CPU #driverless", function()
  it("is shared only when the driver's threads waited for other processes", function()
    local shared = conditions.shared_cores
    assert.matches(
      "40%% of the time, while other processes kept 1.0 cores",
      shared { elapsed = 1, waited = 0.4, other_cores = 1 }
    )
    assert.matches("hypervisor gave 30%%", shared { elapsed = 1, stolen = 0.3 })
    assert.is_nil(shared { elapsed = 1, waited = 0.01, other_cores = 8 })
    assert.is_nil(shared { elapsed = 1, waited = 0.4, other_cores = 0 })
    assert.is_nil(shared { elapsed = 1, waited = 0.4, held = 0.4, other_cores = 1 })
    assert.is_nil(shared { elapsed = 1 })
  end)

  it("names PoCL's own threads where they were not pinned and took one another's core", function()
    local shared = conditions.shared_cores
    assert.matches(
      "40%% of the time; POCL_AFFINITY=1",
      shared { elapsed = 1, waited = 0.4, other_cores = 0, loose = true }
    )
    assert.is_nil(shared { elapsed = 1, waited = 0.01, other_cores = 0, loose = true })
  end)
end)

describe("the warning of throttling #driverless", function()
  it("names the cause and the evidence", function()
    local seen = { cause = "the power limit", throttled_share = 0.8, clock = 1.5e9, power = 699, power_limit = 700 }
    assert.equal(
      "the power limit slowed the device for 80% of the time (clock 1.50 GHz, 699 W of 700 W)",
      conditions.throttling(seen)
    )
    assert.is_nil(conditions.throttling { cause = false, clock = 3e8, max_clock = 2e9 })
  end)
end)

describe("a bench", function()
  local q
  setup(function()
    q = support.queue()
  end)

  local function sensors_that_read(poll)
    return measure.replace(sensors, "source", function()
      local source = {}
      function source.poll()
        return poll
      end
      function source.start()
        return function()
          return {}
        end
      end
      return source
    end)
  end

  it("has sensors and their warnings, as has a comparison", function()
    local _ <close> = sensors_that_read { clock = 1e9, cause = "heat" }
    local job = measure.job(1, { samples = 2 })
    local r, c = q:bench(job), q:compare { job, job }
    for _, readings in ipairs { r.sensors, c.sensors, c[2].sensors } do
      assert.same({ clock = 1e9, throttled = true }, readings)
    end
    assert.matches("heat", measure.warnings(c[2]).throttled)
  end)

  it("can probe its queue with empty launches", function()
    local probes = conditions.probe(q, 0.001)
    assert.is_true(#probes.delays > 0 and #probes.delays == #probes.walls)
  end)

  it("warns when Linux says that a thread of the driver waited for a core", function()
    if not drivers.runs_on_host(q.device) then return pending "a GPU's kernels do not wait for a core" end
    local function schedule(waited)
      local own = ("/proc/self/task/%d/schedstat"):format(core.thread_id())
      return {
        [own] = "1 1 1",
        [("/proc/self/task/%d/schedstat"):format(core.thread_id() + 1)] = "1 " .. waited .. " 1",
      }
    end
    local _ <close> = sensors_that_read {}
    local _ <close> = measure.replace(threads, "pin", function() end)
    local _ <close> = measure.replace(system, "root", machine.lay_out(schedule(0)))
    local monitor <close> = conditions.monitor { conditions.probe(q, 0) }
    machine.lay_out(schedule(3600 * 1000000000), system.root)
    local _, found = monitor:finish()
    assert.matches("waited for a core for 100%%", measure.warnings({ warnings = found }).shared)
  end)

  it("gives each of PoCL's threads a core while it samples, and frees them after an error too", function()
    if support.driver ~= "pocl" or not drivers.runs_on_host(q.device) then
      return pending "only PoCL's threads are pinned"
    end
    local function pinned()
      local cpus = {}
      for _, path in ipairs(core.glob "/proc/self/task/*") do
        local own = core.get_affinity(tonumber(path:match "%d+$")) or {}
        if #own == 1 then cpus[own[1]] = true end
      end
      return require("lucl.tables").sorted_keys(cpus)
    end
    local all, before, during = core.get_affinity(core.thread_id()), pinned(), nil
    support.fails(function()
      q:bench(measure.job(1, {
        reset = function()
          during = pinned()
          error "on purpose"
        end,
      }))
    end, "on purpose")
    assert.same(#all == q.device.max_compute_units and all or before, during)
    assert.same(before, pinned())
  end)
end)
