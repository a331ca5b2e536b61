local expect = require "spec.report.expect"
local report = require "lucl.report"
local results = require "lucl.results"
local samples = require "spec.report.samples"
local support = require "spec.support"

local holds = expect.holds

-- Runs the command on two saved results. Returns its output and exit code.
local function diff(old, new, ...)
  local folder = support.tempdir()
  local paths = { report.save(old, folder .. "/old.json"), report.save(new, folder .. "/new.json") }
  local stdout, stderr, code = support.lucl { "diff", paths[1], paths[2], ... }
  return expect.squeezed(stdout .. stderr), code
end

local function slowed(factor, part)
  return samples.gemm(function(params)
    return results.matches(params, part or {}) and factor
  end)
end

local function single(median, row, fields)
  fields = fields or {}
  fields.rows = { samples.row({ A = 1 }, median, row) }
  return results.new(fields)
end

local function code_of(...)
  return select(2, diff(...))
end

describe("#driverless lucl diff", function()
  it("passes equal and faster results", function()
    local text, code = diff(samples.gemm(), slowed(0.5, { n = 512 }))
    holds(
      text,
      "n=512 100 µs 50.0 µs 0.50× (0.49 to 0.51) faster",
      "n=2048 6.40 ms 6.40 ms 1.00×",
      "No regression."
    )
    assert.equal(0, code)
  end)

  it("fails where one axis point's winner is slower", function()
    local text, code = diff(samples.gemm(), slowed(1.2, { n = 512 }))
    holds(text, "n=512 100 µs 120 µs 1.20× (1.18 to 1.22) slower", "32 configurations in both: 12 slower, 20 same.")
    holds(text, "1 regression.")
    assert.equal(1, code)
  end)

  it("needs a change beyond both the threshold and the intervals", function()
    assert.equal(0, code_of(samples.gemm(), slowed(1.04)))
    assert.equal(1, code_of(samples.gemm(), slowed(1.04), "--threshold", "3%"))
    assert.equal(0, code_of(samples.gemm(), slowed(1.015), "--threshold", "0"))
    assert.equal(0, code_of(single(1e-3), single(2e-3, { ci = { 0.9e-3, 3e-3 } })))
  end)

  it("is unsure where the intervals leave room for a change, and fails for that only when asked", function()
    local old, new = single(1e-3, { ci = { 0.7e-3, 1.8e-3 } }), single(2.83e-3, { ci = { 1.6e-3, 4e-3 } })
    local text, code = diff(old, new)
    holds(text, "2.83× (0.89 to 5.71) unsure")
    assert.same({ 0, 1 }, { code, code_of(old, new, "--fail-unsure") })
    assert.matches("\n1 unsure: [^\n]*\n$", text)
    expect.lacks(text, "No regression")
    holds(diff(samples.gemm(), slowed(1.04)), "1.04× (1.02 to 1.06) unsure")
    assert.equal(0, code_of(samples.gemm(), slowed(1.02), "--fail-unsure"))
  end)

  it("gives one sample no interval, and no verdict but unsure", function()
    local text, code = diff(single(1e-3), single(2e-3, { samples = 1, ci = { 2e-3, 2e-3 } }))
    holds(text, " 2.00× unsure")
    assert.equal(0, code)
  end)

  it("is sure of a measurement that both files share", function()
    local wide = single(1e-3, { min = 0.5e-3, ci = { 0.5e-3, 2e-3 } })
    assert.equal(0, code_of(wide, wide, "--fail-unsure"))
    local third, folder = single(1e-3 / 3, { min = 1e-3 / 7, ci = { 1e-4, 1e-3 } }), support.tempdir()
    local paths = { third:save(folder .. "/a.json"), third:save(folder .. "/a.csv") }
    assert.equal(0, select(3, support.lucl { "diff", paths[1], paths[2], "--fail-unsure" }))
  end)

  it("counts in its last line the configurations that are slower or broke", function()
    local new = slowed(3, { TILE = 8, WORK = 1, n = 512 })
    new.rows[3].status = "wrong"
    holds(
      diff(samples.gemm(), new),
      "\nNo winner is slower. Configurations, which only --all judges: 2 slower, 1 broken.\n"
    )
    holds(diff(samples.gemm(), new, "--all"), "\n3 regressions. Configurations among them: 2 slower, 1 broken.\n")
  end)

  it("counts in its last line the configurations that are unsure", function()
    local new = slowed(1.04, { TILE = 8, WORK = 1, n = 512 })
    holds(diff(samples.gemm(), new), "\nNo winner is slower. Configurations, which only --all judges: 2 unsure.\n")
    assert.equal(0, code_of(samples.gemm(), new, "--fail-unsure"))
    assert.equal(1, code_of(samples.gemm(), new, "--fail-unsure", "--all"))
  end)

  it("fails for a configuration that is no winner only with --all", function()
    local new = slowed(3, { TILE = 8, WORK = 1, FAST = true, n = 512 })
    assert.equal(0, code_of(samples.gemm(), new))
    local text, code = diff(samples.gemm(), new, "--all")
    holds(text, "FAST=true TILE=8 WORK=1 n=512 250 µs 750 µs 3.00×")
    assert.equal(1, code)
  end)

  it("fails where nothing works any more", function()
    local text, code = diff(single(1e-3), single(1e-3, { status = "wrong" }))
    holds(text, "broken")
    assert.equal(1, code)
    assert.equal(1, code_of(single(1e-3), single(1e-9, { warnings = { { kind = "timer", message = "" } } })))
    assert.equal(0, code_of(single(1e-3, { status = "wrong" }), single(1e-3)))
  end)

  it("takes a fall for the regression where the objective is maximised", function()
    local function rated(median)
      return single(median, { flops = 1e9 }, { objective = { name = "throughput", goal = "maximize" } })
    end
    assert.equal(1, code_of(rated(1e-3), rated(2e-3)))
    assert.equal(0, code_of(rated(2e-3), rated(1e-3)))
    holds(diff(single(1e-3), rated(1e-3)), "different objectives")
  end)

  it("compares each device with itself, and says where it cannot", function()
    local function pair(first, second, times)
      local rows =
        { samples.row({ A = 1 }, times[1], { device = 1 }), samples.row({ A = 1 }, times[2], { device = 2 }) }
      return results.new { rows = rows, devices = { samples.device(first), samples.device(second) } }
    end
    assert.equal(0, code_of(pair("Slow", "Quick", { 9, 1 }), pair("Quick", "Slow", { 1, 9 })))
    holds(
      diff(pair("Slow", "Quick", { 9, 1 }), pair("Slow", "New", { 9, 5 })),
      "New 5.00 s added",
      "Quick 1.00 s removed"
    )
    local old, new = { devices = { samples.device "Card A" } }, { devices = { samples.device "Card B" } }
    holds(diff(single(1, nil, old), single(1, nil, new)), "The devices differ: Card A, then Card B.")
    old.devices[1] = { name = "Processor", compute_units = 16 }
    new.devices[1] = { name = "Processor", compute_units = 2 }
    holds(diff(single(1, nil, old), single(1, nil, new)), "The compute units differ: 16, then 2.")
  end)

  it("notes where the two sides' conditions differ", function()
    local function under(clock, kind)
      local warnings = kind and { { kind = kind, message = "" } }
      return single(1, { sensors = { clock = clock, temperature = 50 }, warnings = warnings })
    end
    local text = diff(under(1.98e9), under(1.41e9, "throttled"))
    holds(text, "conditions differ: clock 1.98 GHz, then 1.41 GHz.", "throttled in the new run only")
    holds(diff(under(1e9, "shared"), under(1e9, "shared")), "shared with other work in both runs")
    expect.lacks(diff(under(1.98e9), under(1.97e9)), "conditions")
    expect.lacks(diff(single(1), under(1.97e9)), "conditions")
  end)

  it("compares benches by name", function()
    assert.equal(1, code_of(samples.bench("saxpy", 1e-4), samples.bench("renamed", 2e-4)))
    local text, code = diff(samples.comparison(), samples.comparison(7e-5), "--format", "markdown")
    holds(text, "| plain | 100 µs | 100 µs |", "| tiled | 50.0 µs | 70.0 µs | 1.40× (1.37 to 1.43) | slower |")
    assert.equal(1, code)
  end)

  it("exits with 2, never 0 or 1, where it could not compare", function()
    for why, outcome in pairs {
      ["nothing to compare"] = { diff(samples.gemm(), single(1e-3)) },
      ["a sweep with a bench"] = { diff(single(1e-3), samples.bench("b", 1e-3)) },
      ["the threshold is a percentage"] = { diff(single(1), single(1), "--threshold", "few") },
      ["unknown option"] = { diff(single(1), single(1), "--every") },
      ["absent.json"] = { select(2, support.lucl { "diff", "absent.json", "absent.json" }) },
    } do
      holds(outcome[1], why)
      assert.equal(2, outcome[2])
    end
  end)
end)
