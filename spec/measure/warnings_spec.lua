local measure = require "spec.measure.support"
local roofline = require "lucl.measure.roofline"
local statistics = require "lucl.statistics"
local stopping = require "lucl.measure.stopping"
local warnings = require "lucl.measure.warnings"

-- The warnings for 90 samples near a millisecond, after `change` has spoiled the readings.
local function found(sample, change)
  local samples, walls = {}, {}
  for i = 1, 90 do
    samples[i], walls[i] = 1e-3 * sample(i), 2e-3
  end
  local result = statistics.summary(samples)
  result.samples, result.overhead, result.precision, result.mode, result.cache = samples, 5e-6, 0.01, "single", "hot"
  local evidence = { samples = samples, walls = walls, resolution = 1e-9, one_kernel = true }
  evidence.clocks = { device = 0.18, least = 0.178, most = 0.182 }
  evidence.limits = { bandwidth = 1e11, flops = 1e12, measured = true }
  if change then change(result, evidence) end
  return measure.warnings { warnings = warnings.of(result, evidence) }
end

local function steady(i)
  return 1 + i % 3 * 1e-3
end

describe("warnings #driverless", function()
  it("are none for sound samples", function()
    assert.same({}, found(steady))
  end)

  it("name a timer that reads zero, backwards, or unlike the host's clock", function()
    assert.matches(
      "zero in 90 of 90",
      found(function()
        return 0
      end).timer
    )
    assert.matches(
      "zero in 1 of 90",
      found(function(i)
        return i == 7 and 0 or 1
      end).timer
    )
    assert.matches(
      "1 of 90 runs ended before",
      found(function(i)
        return i == 7 and -1 or 1
      end).timer
    )
    for _, factor in ipairs { 42, 1 / 42, 1.2 } do
      assert.matches(
        "host's clock",
        found(steady, function(_, e)
          e.clocks.device = 0.18 * factor
        end).timer
      )
    end
    assert.matches(
      "host's clock",
      found(function()
        return 3
      end).timer
    )
  end)

  it("name a timer that only counts, from a single sample", function()
    local readings = { samples = { 1e-9 }, walls = { 1e-4 }, last_stamp = 3e-9, resolution = 0 }
    assert.matches("has no timer", warnings.of_readings(readings)[1].message)
    readings.last_stamp = 3
    assert.is_nil(warnings.timer_fault(readings))
  end)

  it("do not advise going by net when the timer is at fault", function()
    local warned = found(steady, function(result, evidence)
      result.overhead = result.median
      evidence.last_stamp = 3e-9
    end)
    assert.same({ true, false }, { warned.timer ~= nil, warned.overhead ~= nil })
  end)

  it("name resets that a batch left out, in a sweep's few samples too", function()
    local readings = { samples = { 1, 1 }, walls = { 1, 1 }, resolution = 0, runs_per_reset = 4 }
    assert.matches("3 of its 4 runs", warnings.of_readings(readings)[1].message)
    readings.runs_per_reset = 1
    assert.same({}, warnings.of_readings(readings))
  end)

  it("tell noise from drift", function()
    local noisy = found(function(i)
      return 1 + i * 7 % 10 / 20
    end)
    assert.same({ true, false }, { noisy.noisy ~= nil, noisy.drift ~= nil })
    assert.matches(
      "13%% slower",
      found(function(i)
        return 1 + i / 450
      end).drift
    )
    assert.matches(
      "faster",
      found(function(i)
        return 1.5 - i / 450
      end).drift
    )
  end)

  it("name the launch floor and a coarse timer", function()
    assert.matches(
      "empty kernel reads as 400 µs",
      found(steady, function(r)
        r.overhead = 4e-4
      end).overhead
    )
    assert.matches(
      "ticks only every 500 µs",
      found(steady, function(_, e)
        e.resolution = 5e-4
      end).overhead
    )
  end)

  it("name a rate above the peak, with its likely cause", function()
    assert.is_nil(found(steady, function(r)
      r.bandwidth = 1.05e11
    end).peak)
    assert.matches(
      'cache = "cold"',
      found(steady, function(r)
        r.bandwidth = 2e11
      end).peak
    )
    assert.matches(
      "`flops`",
      found(steady, function(r)
        r.throughput = 2e12
      end).peak
    )
  end)
end)

describe("the roofline #driverless", function()
  it("holds a kernel of doubles against the peak for doubles", function()
    local device = {}
    roofline.peaks[device] = { bandwidth = 1, flops = 64, double_flops = 2 }
    local function flops(first, second)
      return roofline.limits(device, { [{ args = { { element = first }, { element = second } } }] = true }).flops
    end
    assert.same({ 2, 64, 64 }, { flops("double4", "int"), flops("double", "float2"), flops("int", "uint") })
  end)

  it("names whichever limit is nearer, once the peak is measured", function()
    local limits = { bandwidth = 100, flops = 1000, measured = true }
    assert.same({ 0.5, "memory" }, { roofline.share({ bandwidth = 50, throughput = 100 }, limits) })
    assert.same({ 0.8, "arithmetic" }, { roofline.share({ bandwidth = 50, throughput = 800 }, limits) })
    assert.is_nil(roofline.share({}, limits))
    assert.is_nil(roofline.share({ bandwidth = 50 }, { bandwidth = 100, flops = 1000, measured = false }))
  end)
end)

describe("the stopping rule #driverless", function()
  it("stops on a precise net, where the overhead keeps the median from settling", function()
    local count = 0
    local sampling = {
      least = 100,
      uncertainty = function()
        return 0.03
      end,
      net_uncertainty = function()
        return 0.005
      end,
    }
    function sampling.take(more)
      count = count + more
      return count
    end
    local clock = stub(require "lucl.core", "now", function()
      return count
    end)
    local stopped = stopping.sample_until_done(sampling, { seconds = 1000 }, { type = "gpu" }, 0)
    clock:revert()
    assert.same({ "net", 121 }, { stopped, count })
  end)

  it("keeps its coverage although it looks again and again #slow", function()
    math.randomseed(3)
    local covered, trials = 0, 600
    for _ = 1, trials do
      local samples, state = {}, 0
      local sampling = {
        take = function(count)
          for _ = 1, count do
            state = 0.7 * state + (math.random() + math.random() + math.random() - 1.5)
            samples[#samples + 1] = math.exp(0.05 * state)
          end
          return #samples
        end,
        uncertainty = function()
          return statistics.uncertainty(statistics.interval(samples))
        end,
      }
      -- Each sample takes 2 ms, so that the first look may already stop it.
      local clock = stub(require "lucl.core", "now", function()
        return 0.002 * #samples
      end)
      local stopped = stopping.sample_until_done(sampling, { seconds = 100 }, { type = "gpu" }, 0)
      clock:revert()
      assert.equal("precision", stopped)
      local _, ci = statistics.interval(samples)
      if ci[1] <= 1 and 1 <= ci[2] then covered = covered + 1 end
    end
    assert.is_true(covered >= 0.93 * trials, covered)
  end)
end)
