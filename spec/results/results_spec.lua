local results = require "lucl.results"

local function ok(params, median, spread, extra)
  local row = { params = params, status = "ok", median = median, ci = { median - spread, median + spread } }
  for key, value in pairs(extra or {}) do
    row[key] = value
  end
  return row
end

describe("results #driverless", function()
  it("ranks the winner, its ties, the rest and the failures", function()
    local rows = {
      { params = { A = 1 }, status = "build", message = "no" },
      ok({ A = 2 }, 30, 1),
      ok({ A = 3 }, 11, 1),
      ok({ A = 4 }, 10, 1),
    }
    local r = results.new { rows = rows }
    assert.equal(rows[4], r.best)
    assert.same({ rows[3] }, r.ties)
    assert.same({ rows[4], rows[3], rows[2], rows[1] }, r.groups[1].rows)
    assert.same({ ok = 3, build = 1 }, r.counts)
    assert.same({ "A" }, r.params)
    assert.same({ A = { 1, 2, 3, 4 } }, r.values)
    assert.equal(1, r.rows[1].params.A)
  end)

  it("does not tie a row whose few samples were all slow, however wide its interval", function()
    local rows = { ok({ A = 1 }, 10, 1, { flops = 1 }), ok({ A = 2 }, 50, 45, { min = 30, flops = 1 }) }
    assert.same({}, results.new({ rows = rows }).ties)
    assert.same({}, results.new({ rows = rows, objective = { name = "throughput", goal = "maximize" } }).ties)
  end)

  it("has no best where nothing worked", function()
    local r = results.new { rows = { { params = {}, status = "crash" } } }
    assert.is_nil(r.best)
    assert.same({}, r.winners)
    assert.same({}, r.ties)
  end)

  it("gives each axis point and each device its own winner", function()
    local r = results.new {
      axes = { "n" },
      values = { n = { 8, 2 } },
      rows = {
        ok({ A = 1, n = 2 }, 1, 0),
        ok({ A = 2, n = 2 }, 2, 0),
        ok({ A = 1, n = 8 }, 9, 0),
        ok({ A = 2, n = 8 }, 5, 0),
        ok({ A = 2, n = 2 }, 0.1, 0, { device = 2 }),
      },
    }
    assert.same({ r.rows[4], r.rows[1], r.rows[5] }, r.winners)
    assert.equal(r.rows[1], r.best)
    assert.same({ "A" }, r.params)
  end)

  it("never crowns a row whose timer is in doubt", function()
    local doubt = { warnings = { { kind = "timer", message = "zero" } } }
    local r = results.new { rows = { ok({ A = 1 }, 0, 0, doubt), ok({ A = 2 }, 5, 0), ok({ A = 3 }, 5, 1, doubt) } }
    assert.equal(2, r.best.params.A)
    assert.same({}, r.ties)
    assert.is_nil(results.new({ rows = { ok({ A = 1 }, 1, 0, doubt) } }).best)
  end)

  it("takes the finals' word over a lucky first measurement and over overlapping intervals", function()
    local r = results.new {
      rows = {
        ok({ A = 1 }, 10, 2, { finalist = true, tied = false }),
        ok({ A = 2 }, 9, 2, { finalist = true }),
        ok({ A = 3 }, 8, 0),
      },
    }
    assert.equal(2, r.best.params.A)
    assert.same({ r.rows[3] }, r.ties)
  end)

  it("maximises a rate or a metric, and states the gain the right way round", function()
    local rows = { ok({ A = 1 }, 2, 1, { flops = 12 }), ok({ A = 2 }, 4, 1, { flops = 120, metrics = { m = 1 } }) }
    local r = results.new { rows = rows, baseline = { A = 1 }, objective = { name = "throughput", goal = "maximize" } }
    assert.equal(rows[2], r.best)
    assert.equal(5, r.gain)
    assert.same({ 2, 10 }, r.gain_ci)
    r.objective = { name = "median", goal = "minimize" }
    assert.equal(1, results.new(r).gain)
    r.objective = { name = "m", goal = "minimize" }
    assert.equal(rows[2], results.new(r).best)
  end)

  it("groups failures that differ only in their numbers", function()
    local function failed(status, message)
      return { params = {}, status = status, message = message }
    end
    local causes = results.failures(results.new {
      rows = {
        failed("build", "float4 is odd\nmore"),
        failed("launch", "local size 512 exceeds 256"),
        failed("launch", "local size 1024 exceeds 256"),
      },
    })
    assert.same({ 2, "launch", "build" }, { #causes, causes[1].status, causes[2].status })
    assert.equal(2, #causes[1].rows)
  end)
end)
