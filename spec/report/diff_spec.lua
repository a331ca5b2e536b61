local expect = require "spec.report.expect"
local json = require "dkjson"
local report = require "lucl.report"
local results = require "lucl.results"
local samples = require "spec.report.samples"
local support = require "spec.support"
local tables = require "lucl.tables"

local holds = expect.holds

-- Runs the command on two results, or on the files that two paths name. Returns its output and exit code.
local function diff(old, new, ...)
  local function saved(value)
    return type(value) == "string" and value or report.save(value, support.tempdir() .. "/results.json")
  end
  local stdout, stderr, code = support.lucl { "diff", saved(old), saved(new), ... }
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
    assert.equal(0, code_of(samples.gemm(), slowed(1.04), "--allow-unsure"))
    assert.equal(1, code_of(samples.gemm(), slowed(1.04), "--threshold", "3%"))
    assert.equal(0, code_of(samples.gemm(), slowed(1.015), "--threshold", "0", "--allow-unsure"))
    assert.equal(0, code_of(single(1e-3), single(2e-3, { ci = { 0.9e-3, 3e-3 } }), "--allow-unsure"))
  end)

  it("is unsure where the intervals leave room for a change, and fails unless asked not to", function()
    local old, new = single(1e-3, { ci = { 0.7e-3, 1.8e-3 } }), single(2.83e-3, { ci = { 1.6e-3, 4e-3 } })
    local text, code = diff(old, new)
    holds(text, "2.83× (0.89 to 5.71) unsure")
    assert.same({ 1, 0 }, { code, code_of(old, new, "--allow-unsure") })
    assert.matches("\n1 unsure: [^\n]*\nlucl diff: [^\n]*%-%-allow%-unsure\n$", text)
    expect.lacks(text, "No regression")
    holds(diff(samples.gemm(), slowed(1.04)), "1.04× (1.02 to 1.06) unsure")
    assert.equal(0, code_of(samples.gemm(), slowed(1.02), "--fail-unsure"))
  end)

  it("passes where the intervals rule out a slowdown, though not a gain", function()
    local text, code = diff(single(1e-3, { ci = { 0.99e-3, 1.3e-3 } }), single(0.98e-3))
    holds(text, "0.98× (0.75 to 1.00) no slower")
    assert.equal(0, code)
  end)

  it("is unsure of one sample, short of a change that no noise explains", function()
    local text, code = diff(single(1e-3), single(2e-3, { samples = 1, ci = { 2e-3, 2e-3 } }))
    holds(text, " 2.00× unsure")
    assert.equal(1, code)
    assert.equal(1, code_of(single(1e-3), single(0.254, { samples = 1 }), "--allow-unsure"))
    assert.equal(1, code_of(single(1e-3), single(0.254, { samples = 2, ci = { 1e-4, 9 } }), "--allow-unsure"))
  end)

  it("is sure of a measurement that both files share", function()
    local wide = single(1e-3, { min = 0.5e-3, ci = { 0.5e-3, 2e-3 } })
    assert.equal(0, code_of(wide, wide))
    local third, folder = single(1e-3 / 3, { min = 1e-3 / 7, ci = { 1e-4, 1e-3 } }), support.tempdir()
    local paths = { third:save(folder .. "/a.json"), third:save(folder .. "/a.csv") }
    assert.equal(0, select(3, support.lucl { "diff", paths[1], paths[2], "--fail-unsure" }))
  end)

  it("counts in its last line the configurations that are slower or broke", function()
    local new = slowed(3, { TILE = 8, WORK = 1, n = 512 })
    new.rows[3].status = "wrong"
    holds(
      diff(samples.gemm(), new),
      "\n1 regression. Configurations among them: 1 broken. Configurations, which only --all judges: 2 slower.\n"
    )
    holds(diff(samples.gemm(), new, "--all"), "\n3 regressions. Configurations among them: 2 slower, 1 broken.\n")
  end)

  it("counts in its last line the configurations that are unsure", function()
    local new = slowed(1.04, { TILE = 8, WORK = 1, n = 512 })
    holds(diff(samples.gemm(), new), "\nNo winner is slower. Configurations, which only --all judges: 2 unsure.\n")
    assert.equal(0, code_of(samples.gemm(), new))
    assert.equal(1, code_of(samples.gemm(), new, "--all"))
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
  end)

  it("fails where the new run lacks a size or a bench, or has a size at which nothing works", function()
    local function sized(statuses)
      local rows = {}
      for n, status in ipairs(statuses) do
        rows[n] = samples.row({ A = 1, n = n }, n, { status = status })
      end
      return results.new { rows = rows, axes = { "n" } }
    end
    assert.equal(1, code_of(sized { "ok", "ok" }, sized { "ok" }, "--allow-unsure"))
    assert.equal(1, code_of(sized { "ok" }, sized { "ok", "wrong" }))
    assert.equal(1, code_of(sized { "ok", "wrong" }, sized { "ok", "wrong" }))
    assert.equal(0, code_of(sized { "ok", "wrong" }, sized { "ok", "ok", "ok" }))
    assert.equal(1, code_of(samples.comparison(), samples.bench("plain", 1e-4)))
  end)

  it("counts a missing configuration with --all, unless a budget left it out", function()
    local old = results.new { rows = { samples.row({ A = 1 }, 1), samples.row({ A = 2 }, 2) } }
    assert.equal(0, code_of(old, single(1)))
    assert.equal(1, code_of(old, single(1), "--all"))
    assert.equal(0, code_of(old, single(1, nil, { stopped = "count" }), "--all"))
  end)

  it("fails for a new run that is not whole, and is unsure of such an old one", function()
    for _, fields in ipairs { { stopped = "interrupt" }, { started = "2020" }, { shard = { index = 1, count = 2 } } } do
      local part = single(1, nil, fields)
      assert.equal(1, code_of(single(1), part, "--allow-unsure"))
      assert.same({ 1, 0 }, { code_of(part, single(1)), code_of(part, single(1), "--allow-unsure") })
      assert.equal(fields.shard and 0 or 1, code_of(part, part))
    end
  end)

  it("keeps its doubts of a run through a conversion or a replay", function()
    assert.equal(1, code_of(single(1), single(1, nil, { damaged = 1 }), "--allow-unsure"))
    assert.equal(1, code_of(single(1), single(1, nil, { damaged = 1 }):save(support.tempdir() .. "/a.csv")))
    local failed = single(1, nil, { stopped = "error" }):save(support.tempdir() .. "/a.json")
    holds(diff(single(1), require("lucl").replay { file = failed }), "no winner to ship: an error stopped", "1 unsure")
  end)

  it("takes a metric with no interval as exact, whatever its sign", function()
    local function scored(value)
      return single(1, { metrics = { m = value } }, { objective = { name = "m", goal = "minimize" } })
    end
    for code, values in pairs { [0] = { -100, -98, 100, 104, 0, -1 }, [1] = { -100, -90, 100, 106, 0, 1 } } do
      for i = 1, #values, 2 do
        assert.equal(code, code_of(scored(values[i]), scored(values[i + 1])))
      end
    end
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
    holds(diff(single(1, nil, old), single(1, nil, new)), "The devices differ: Card A, then Card B.", "1 unsure")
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
      ["no working result"] = { diff(single(1e-3, { status = "wrong" }), single(1e-3)) },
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

describe("#driverless lucl diff of two profiles", function()
  -- Each kernel is { name, launches, median, total =, spread = }.
  local function profile(kernels, more)
    local summary = tables.copy({ version = 1, exit_code = 0, transfers = 1e-3, by_kernel = {} }, more or {})
    for i, kernel in ipairs(kernels) do
      local name, count, median = table.unpack(kernel)
      local spread = kernel.spread or 1.01
      summary.by_kernel[i] = { name = name, device = { name = "Card" }, count = count, median = median }
      summary.by_kernel[i].total, summary.by_kernel[i].min = kernel.total or count * median, median / spread
      summary.by_kernel[i].steady = kernel.steady or count * median
      summary.by_kernel[i].ci = count > 1 and { median / spread, median * spread } or nil
    end
    local other = json.encode { format = "lucl-trace", version = 1, profile = summary }
    local trace = ('{"displayTimeUnit":"ns","otherData":%s,"traceEvents":[\n]}\n'):format(other)
    return support.write(support.tempdir() .. "/profile.json", trace)
  end
  local old = profile { { "step", 100, 1e-3 }, { "start", 1, 1e-4 } }

  it("passes a healthy run, whose one short launch is too small to matter", function()
    local text, code = diff(old, profile { { "step", 100, 1.01e-3, total = 0.13 }, { "start", 1, 3e-4 } })
    holds(text, "3.00× minor", "No regression.")
    assert.equal(0, code)
  end)

  it("trusts the mean of launches that differ in size", function()
    local function shrinking(median, total)
      return profile { { "lu", 50, median, spread = 3, total = total } }
    end
    assert.equal(0, code_of(shrinking(1e-3, 0.1), shrinking(1.1e-3, 0.102)))
    assert.equal(1, code_of(shrinking(1e-3, 0.1), shrinking(1.1e-3, 0.12)))
    assert.equal(0, code_of(shrinking(1e-3, 0.1), shrinking(1.02e-3, 0.12))) -- only its outliers grew
  end)

  it("fails for whatever makes the program slower or its run no evidence", function()
    local step, start = { "step", 100, 1e-3 }, { "start", 1, 1e-4 }
    for why, new in pairs {
      ["25.40× slower"] = profile { step, { "start", 1, 2.54e-3 } },
      ["100 then 2,000 launches 100 ms 2.00 s 20.00× slower"] = profile { { "step", 2000, 1e-3 }, start },
      ["100 then 100 launches 100 ms 300 ms 3.00× unsure"] = profile { { "step", 100, 1e-3, total = 0.3 }, start },
      ["100 ms 130 ms 1.30× unsure"] = profile { { "step", 100, 1e-3, total = 0.13, steady = 0.13 }, start },
      ["start 100 µs removed"] = profile { step },
      ["all kernels 100 ms 1.10 s"] = profile { step, start, { "more", 10, 0.1 } },
      ["transfers 1.00 ms 50.0 ms"] = profile({ step, start }, { transfers = 0.05 }),
      ["exited with 137"] = profile({ step, start }, { exit_code = 137 }),
      ["2 failed launches"] = profile({ step, start }, { failed_launches = 2 }),
      ["only a part"] = profile({ step, start }, { incomplete = true }),
    } do
      local text, code = diff(old, new)
      holds(text, why)
      assert.equal(1, code)
    end
  end)

  it("does not take one kernel for another", function()
    assert.equal(2, code_of(profile { { "a", 9, 1 } }, profile { { "b", 9, 1 } }))
  end)
end)
