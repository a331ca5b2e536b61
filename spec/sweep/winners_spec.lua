local cl = require "lucl"
local core = require "lucl.core"
local finals = require "lucl.sweep.finals"
local kit = require "spec.sweep.kit"
local objectives = require "lucl.results.objective"
local results = require "lucl.results"

local TIME = { name = "median", goal = "minimize" }

describe("the finals #driverless", function()
  local function rows_of(medians)
    local rows = {}
    for i, median in ipairs(medians) do
      rows[i] = { key = tostring(i), params = { A = i }, status = "ok", median = median, ci = { median, median } }
      objectives.score(rows[i], TIME)
    end
    return rows
  end

  it("take the leaders and the baseline", function()
    local rows = rows_of { 9, 1.04, 1, 1.2, 1.3, 1.01 }
    assert.same({ 3, 6, 2, 1 }, kit.column(finals.choose(rows, TIME, rows[1]), "A"))
    assert.same({ 2, 3 }, kit.column(finals.choose(rows_of { 9, 1, 1.2 }, TIME), "A"))
    assert.equal(8, #finals.choose(rows_of { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1 }, TIME))
  end)

  it("overturn a lucky lead, and tell a tie from a small steady loss under heavy common noise", function()
    local random, rows, measurements = require("lucl.random").new(3), rows_of { 1, 2, 3, 4 }, {}
    local noise = {}
    for round = 1, 200 do
      noise[round] = 1 + random()
    end
    for i, truth in ipairs { 1.03, 1, 1.001, 2 } do
      local series = {}
      for round, common in ipairs(noise) do
        series[round] = truth * common * (1 + 0.004 * random())
      end
      measurements[i] = require("lucl.statistics").summary(series)
      measurements[i].series = series
    end
    finals.judge(rows, measurements, TIME, function(row)
      objectives.score(row, TIME)
    end)
    local r = results.new { rows = rows, baseline = { A = 4 } }
    assert.equal(1, #r.ties)
    assert.equal(5, r.best.params.A + r.ties[1].params.A)
    assert.is_false(rows[1].tied)
    assert.equal(1, rows[1].first.median)
    assert.near(2, r.gain, 0.01)
    assert.is_true(r.gain_ci[2] - r.gain_ci[1] < 0.01)
  end)
end)

describe("a sweep's winner", function()
  local sample, now = core.sample, core.now

  -- A launch of `spin` reads as a microsecond for each turn, and any other as two. The host's clock moves only by
  -- being read.
  before_each(function()
    local time = now()
    function core.now()
      time = time + 1e-4
      return time
    end
    function core.sample(queue, launch, untimed, log, _, seconds, batch)
      sample(queue, launch, untimed, log, 1, seconds, batch)
      local i = #log.samples
      log.samples[i] = launch[1].name == "spin" and launch[4] * 1e-6 or 2e-6
      log.walls[i], log.starts[i], log.stamps[i] = 2 * log.samples[i], time, time
    end
  end)

  after_each(function()
    core.sample, core.now = sample, now
  end)

  local function spinning(more)
    local sweep = {
      source = "kernel void spin(global uint *y, int turns) { y[0] = turns; }",
      params = { TURNS = { 10, 1000 } },
      range = 1,
      args = function(p)
        return { cl.array("uint", 1), p.TURNS }
      end,
      verify = false,
      isolate = false,
      precision = 0.5,
      quiet = true,
    }
    for key, value in pairs(more or {}) do
      sweep[key] = value
    end
    return sweep
  end

  it("is measured again, while a hopeless configuration gets only a glance", function()
    local r = cl.sweep(spinning())
    assert.equal(r.rows[1], r.best)
    assert.is_true(r.best.finalist)
    assert.same({ 7, 3 }, { r.best.first.samples, r.rows[2].samples })
    assert.same({}, r.ties)
  end)

  it("costs no extra launches where times do not depend on the data", function()
    local simulated, launches = core.sample, 0
    function core.sample(queue, launch, ...)
      if launch[4] == 1000 and launch[1].name == "spin" then launches = launches + 1 end
      return simulated(queue, launch, ...)
    end
    local r = cl.sweep(spinning { shard = "1/1" })
    assert.same({ false, false }, kit.column(r.rows, "restored"))
    assert.is_true(launches % 3 == 0 and launches <= 6) -- a busy machine has it measured again
  end)

  it("has a net time, as has every other row", function()
    for _, row in ipairs(cl.sweep(spinning()).rows) do
      assert.equal(2e-6, row.overhead)
      assert.equal(math.max(row.median - row.overhead, 0), row.net)
    end
  end)

  it("has its gain over the baseline, with an interval", function()
    local sweep = spinning()
    sweep.baseline = { TURNS = sweep.params.TURNS[2] }
    local r = cl.sweep(sweep)
    assert.near(100, r.gain, 1e-9)
    assert.is_true(r.gain_ci[1] <= r.gain and r.gain <= r.gain_ci[2])
    assert.is_true(r.groups[1].baseline.finalist)
  end)

  it("follows the objective, which may be a metric", function()
    local r = cl.sweep(spinning {
      flops = 1000,
      metrics = {
        slowness = function(_, row)
          return 1 / row.throughput
        end,
        label = function(p)
          return p.TURNS == 10 and "short" or "long"
        end,
      },
      objective = { maximize = "slowness" },
    })
    assert.equal("long", r.best.metrics.label)
    assert.near(r.best.median / 1000, r.best.score, 1e-12)
    assert.is_true(r.best.score_ci[1] <= r.best.score and r.best.score <= r.best.score_ci[2])
    assert.same({ "label", "slowness" }, r.metrics)
  end)

  it("is never a row whose timer read zero", function()
    local r = cl.sweep(spinning { params = { TURNS = { 0, 3 } } })
    assert.equal("timer", r.rows[1].warnings[1].kind)
    assert.equal(0, r.rows[1].median)
    assert.equal(r.rows[2], r.best)
    assert.same({}, r.ties)
  end)

  it("comes from the same points for the same seed", function()
    local function tried(strategy, seed)
      local sweep = spinning { params = { TURNS = { 1, 2, 3, 4, 5, 6, 7, 8, 9 } }, budget = { count = 4 } }
      sweep.strategy, sweep.seed = strategy, seed
      return kit.column(cl.sweep(sweep).rows, "TURNS")
    end
    assert.same(tried("random", 5), tried("random", 5))
    assert.are_not.same(tried("random", 5), tried("random", 6))
    assert.same({ 1, 2, 3, 4 }, tried "grid")
    assert.equal(4, #tried "auto")
    assert.same(
      { 7, 2 },
      tried(function(_, evaluate)
        evaluate(evaluate(7) < math.huge and 2 or 1)
      end)
    )
  end)

  it("is found for every axis point, however short the time", function()
    local sweep = spinning { params = { TURNS = { 1, 2, 3 } }, axes = { n = { 1, 2 } }, budget = { seconds = 1e-6 } }
    local r = cl.sweep(sweep)
    assert.equal("seconds", r.stopped)
    assert.same({ 1, 2 }, kit.column(r.rows, "n"))
  end)
end)
