local cl = require "lucl"
local expect = require "spec.report.expect"
local support = require "spec.support"

-- WORK=1 has the lowest mean, WORK=2 the lowest median, and WORK=200 the highest rate.
local CACHE = [[{"tune_params_keys": ["WORK"], "objective": %s, "cache": {
"1": {"WORK": 1, "time": 2.0, "times": [2, 2, 2], "RATE": 0.4, "compile_time": 9},
"2": {"WORK": 2, "time": 3.0, "times": [1, 1, 7], "RATE": 0.5},
"200": {"WORK": 200, "time": 5.0, "times": [5, 5, 5], "RATE": 1.0}}}]]

local function cache(objective, metric)
  return support.write(support.tempdir() .. "/cache.json", (CACHE:format(objective):gsub("RATE", metric or "rate")))
end

describe("#driverless a Kernel Tuner cache", function()
  it("is ranked by its means, which are not called medians", function()
    local results = cl.results(cache '"time"')
    assert.same({ 1, "mean" }, { results.best.params.WORK, results.objective.name })
    assert.same({ 3e-3, 1e-3 }, { results.rows[2].mean, results.rows[2].median })
    expect.holds(expect.squeezed(tostring(results)), "WORK median mean rate", "2 2 1.00 ms 3.00 ms", "2.00 ms mean")
  end)

  it("is unfinished until Kernel Tuner has closed it", function()
    local path = support.write(support.tempdir() .. "/a.json", CACHE:format("null"):sub(1, -3) .. ",\n")
    expect.holds(select(2, support.lucl { "report", path, "--defines" }), "holds an unfinished sweep")
    assert.equal("", (select(2, support.lucl { "report", cache "null", "--defines" })))
  end)

  it("shows no median without samples", function()
    local path = support.write(support.tempdir() .. "/a.json", (CACHE:format("null"):gsub('"times": %b[],', "")))
    expect.holds(expect.squeezed(tostring(cl.results(path))), "rank WORK mean RATE")
  end)

  it("keeps an objective whose direction Kernel Tuner knows, through every format", function()
    local results = cl.results(cache('["GFLOP/s"]', "GFLOP/s"))
    for _, ending in ipairs { ".json", ".csv", ".t4.json" } do
      local again = cl.results(results:save(support.tempdir() .. "/again" .. ending))
      assert.same({ 200, { name = "GFLOP/s", goal = "maximize" } }, { again.best.params.WORK, again.objective })
    end
    assert.equal(0.4, cl.results(cache('"energy"', "energy")).best.score)
  end)

  it("asks which way is better for any other objective", function()
    local path = cache '"rate"'
    support.fails(function()
      cl.tuned(path)
    end, "does not say which way its objective, rate, is better", "--maximize")
    support.fails(function()
      cl.results(cache '"absent"')
    end, "no values of its objective, absent")
    assert.equal(1, cl.results(path, { minimize = "time" }).best.params.WORK)
    assert.equal(200, cl.results(path, { maximize = "rate" }).best.params.WORK)
    assert.equal("-DWORK=200\n", (support.lucl { "report", path, "--maximize", "rate", "--defines" }))
    support.fails(function()
      cl.results(path, { minimize = "rat" })
    end, "no metric 'rat' (did you mean 'rate'?)")
    support.fails(function()
      cl.results(cl.results(path, { minimize = "time" }):save(support.tempdir() .. "/own.json"), { maximize = "rate" })
    end, "keeps its own objective")
  end)
end)

describe("#driverless another tuner's T4", function()
  it("is not ranked by its runtimes where those are its only times", function()
    local text = [[{"results": [{"configuration": {"A": 1}, "objectives": ["%s"], "times": {"runtimes": [1]},
      "measurements": [{"name": "accuracy", "value": 0.5}]}]}]]
    local path = support.tempdir() .. "/a.json"
    assert.equal(1e-3, cl.results(support.write(path, text:format "time")).best.score)
    support.fails(function()
      cl.results(support.write(path, text:format "accuracy"))
    end, "which way its objective, accuracy, is better")
  end)

  it("keeps its objective, and a mean as a mean", function()
    local result = [[{"configuration": {"A": %d}, "objectives": ["GB/s"], "times": {"runtimes": %s},
      "measurements": [{"name": "time", "value": 3, "unit": "ms"}, {"name": "GB/s", "value": %d}]}]]
    local text = ('{"results": [%s, %s]}'):format(result:format(1, "[1, 1, 7]", 10), result:format(2, "[3]", 20))
    local results = cl.results(support.write(support.tempdir() .. "/a.json", text))
    assert.same({ 2, 3e-3, 1e-3 }, { results.best.params.A, results.rows[1].mean, results.rows[1].median })
  end)
end)
