local statistics = require "lucl.statistics"

local function normal()
  return math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random())
end

-- Each process makes n samples whose true median is 1.
local function independent(draw)
  return function(n)
    local samples = {}
    for i = 1, n do
      samples[i] = draw(i, n)
    end
    return samples
  end
end

local function correlated(memory)
  return function(n)
    local state = normal()
    return independent(function()
      state = memory * state + math.sqrt(1 - memory ^ 2) * normal()
      return math.exp(0.2 * state)
    end)(n)
  end
end

local skewed = independent(function()
  return math.exp(0.5 * normal())
end)
-- The slowest tenth of an exponential tail is thrown 50 times further out, which leaves the median alone.
local outliers = independent(function()
  local u = math.random()
  return (1 - 0.1 * math.log(2 * (1 - u))) * (u > 0.9 and 50 or 1)
end)
local drifting = independent(function(i, n)
  return 1 + 0.2 * (i / n - 0.5) + 0.01 * normal()
end)

local function share(trials, trial)
  local count = 0
  for _ = 1, trials do
    if trial() then count = count + 1 end
  end
  return count / trials
end

describe("statistics #driverless", function()
  before_each(function()
    math.randomseed(20)
  end)

  it("finds the median and quantiles that sorting finds, and leaves the samples in order", function()
    for _ = 1, 300 do
      local samples = independent(function()
        return math.random(12)
      end)(math.random(40))
      local before, sorted = { table.unpack(samples) }, { table.unpack(samples) }
      table.sort(sorted)
      local summary = statistics.summary(samples)
      assert.equal((sorted[(#sorted + 1) // 2] + sorted[#sorted // 2 + 1]) / 2, summary.median)
      assert.same({ sorted[1], sorted[#sorted] }, { summary.min, summary.max })
      assert.same({ sorted[1], sorted[#sorted] }, { statistics.quantile(samples, 0), statistics.quantile(samples, 1) })
      assert.equal(#samples > 1, summary.ci ~= nil)
      assert.is_true(#samples == 1 or summary.ci[1] <= summary.median and summary.median <= summary.ci[2])
      assert.same(before, samples)
    end
  end)

  for _, case in ipairs {
    { "skewed", skewed, { 2, 3, 5, 6, 10, 30, 300 } },
    { "outlier-ridden", outliers, { 6, 10, 30, 300 } },
    { "correlated", correlated(0.5), { 30, 300 } },
    { "strongly correlated", correlated(0.9), { 100, 300, 1000 } },
    { "drifting", drifting, { 30, 300 } },
  } do
    for _, n in ipairs(case[3]) do
      it(
        ("covers the median of %d %s samples 95%% of the time%s"):format(n, case[1], n > 30 and " #slow" or ""),
        function()
          local coverage = share(400, function()
            local _, ci = statistics.interval(case[2](n))
            return ci[1] <= 1 and 1 <= ci[2]
          end)
          -- Two standard errors of 400 trials below 95%.
          assert.is_true(coverage >= 0.928, ("%d samples: %g"):format(n, coverage))
        end
      )
    end
  end

  it("is not much wider than it must be for independent samples", function()
    local ideal = 1.96 * 1.2533 * 0.5 / math.sqrt(1000)
    local widths = independent(function()
      local _, ci = statistics.interval(skewed(1000))
      return (ci[2] - ci[1]) / 2
    end)(50)
    assert.is_true(statistics.median(widths) < 1.6 * ideal)
  end)

  it("shrugs off one slow spell", function()
    local samples = independent(function(i)
      return (i > 100 and i <= 200 and 5 or 1) + 0.001 * normal()
    end)(900)
    assert.is_true(statistics.uncertainty(statistics.interval(samples)) < 0.001)
  end)

  it("seldom tells equal jobs apart, and nearly always unequal ones #slow", function()
    local function verdict(factor, rounds)
      local machine, a, b = correlated(0.9)(2 * rounds), {}, {}
      for i = 1, rounds do
        local first = math.random(0, 1)
        a[i], b[i] = machine[2 * i - first], machine[2 * i - 1 + first] * factor
      end
      return statistics.verdict(statistics.ratio(b, a))
    end
    for _, rounds in ipairs { 1, 2, 4, 8, 20, 200 } do
      assert.is_true(share(400, function()
        local found = verdict(1, rounds)
        return found == "slower" or found == "faster"
      end) <= 0.02, rounds .. " rounds")
    end
    assert.is_true(share(100, function()
      return verdict(1.3, 20) == "slower"
    end) >= 0.95)
    assert.is_true(share(100, function()
      return verdict(0.95, 400) == "faster"
    end) >= 0.95)
  end)

  it("calls a certain but negligible difference the same", function()
    assert.equal("same", statistics.verdict(1.002, { 1.001, 1.003 }))
    assert.equal("slower", statistics.verdict(1.002, { 1.001, 1.003 }, 0))
  end)

  it("says same only where the whole interval is within the threshold", function()
    assert.equal("unsure", statistics.verdict(5, { 0.1, 250 }))
    assert.equal("unsure", statistics.verdict(1, nil))
    assert.equal("unsure", statistics.verdict(1, { 0.99, 1.06 }))
    assert.equal("unsure", statistics.verdict(1, { 0.94, 1.01 }))
    assert.equal("same", statistics.verdict(1, { 0.96, 1.04 }))
    assert.equal("unsure", statistics.verdict(1, { 0.96, 1.04 }, 0.02))
    assert.equal("unsure", statistics.verdict(1.08, { 1.03, 1.13 }, 0.1))
    assert.equal("same", statistics.verdict(1.08, { 1.07, 1.09 }, 0.1))
    assert.same({ true, false }, { statistics.differs(0.5, { 0.4, 0.6 }), statistics.differs(5, { 0.1, 250 }) })
  end)

  it("stays finite on the readings of a broken timer", function()
    assert.same({ 1, { 1, 1 } }, { statistics.ratio({ 0, 0, -1 }, { 0, -1, 0 }) })
    assert.same({ 0, { -1, 0 } }, { statistics.interval { 0, -1, 0 } })
    assert.equal(math.huge, statistics.uncertainty(0, { 0, 0 }))
  end)

  it("measures drift, and sees none in steady samples", function()
    assert.near(0.143, statistics.drift(drifting(300)), 0.01)
    assert.is_true(share(200, function()
      return statistics.drift(skewed(300)) ~= 0
    end) <= 0.01)
  end)

  it("counts every sample in a histogram that an outlier does not stretch", function()
    local samples = independent(function(i)
      return i < 100 and i % 4 or 1000
    end)(100)
    assert.same({ { 24, 25, 25, 26 }, 0, 3 }, { statistics.histogram(samples, 4) })
    assert.same({ { 2, 0 }, 7, 7 }, { statistics.histogram({ 7, 7 }, 2) })
  end)
end)
