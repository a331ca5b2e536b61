local expect = require "spec.report.expect"
local report = require "lucl.report"
local results = require "lucl.results"
local samples = require "spec.report.samples"
local support = require "spec.support"

describe("#driverless time against a measure", function()
  it("has the front of the error in the ranking, unasked, and in a chart that has room for zero", function()
    local sweep = samples.errors()
    local front = report.render(sweep, "text"):match "Unbeaten on both time and error\n(.-)\n\n"
    assert.equal("124", table.concat { front:match "\n +(%d) .*\n +(%d) .*\n +(%d) " })
    local svg = report.render(sweep, "svg", { chart = "ulps" })
    expect.holds(svg, "Fastest: A=1: 1.00 ms, 8,192", "Least ulps: A=4: 4.00 ms, 0", "Zero is drawn at")
  end)

  it("takes a metric, in either direction", function()
    expect.holds(report.render(samples.errors(), "svg", { chart = "psnr" }), "Least psnr: A=1")
    expect.holds(report.render(samples.errors(), "svg", { chart = "psnr", higher = true }), "Most psnr: A=4")
    support.fails(function()
      report.render(samples.errors(), "svg", { chart = "ulp" })
    end, "no measure 'ulp' (did you mean 'ulps'?)")
  end)
end)

describe("#driverless a table", function()
  it("wraps long names over as many lines as they need", function()
    local rows = { samples.row({}, 1e-3), samples.row({}, 2e-3) }
    for i = 1, 8 do
      rows[1].params["LOOP_SPLIT_TILE_" .. i], rows[2].params["LOOP_SPLIT_TILE_" .. i] = 1, 2
    end
    local shown = report.render(results.new { rows = rows }, "text")
    assert.matches("LOOP_\n +SPLIT_ .-\n +TILE_ .-\n +rank +1 +2 +3", shown)
  end)

  it("keeps its width among many metrics and long names, and leaves out what never varies", function()
    local rows = {}
    for i = 1, 3 do
      rows[i] = samples.row({ fixed = 7 }, i * 1e-3, { metrics = {} })
      for j = 1, 40 do
        rows[i].metrics["counter_with_a_long_name_" .. j] = j % 2 * i
        rows[i].params["block_size_" .. j % 6] = i
      end
    end
    local sweep = results.new { rows = rows }
    local shown = report.render(sweep, "text"):gsub("\nBest:[^\n]*", "")
    for line in shown:gmatch "[^\n]+" do
      assert.is_true(utf8.len(line) <= 120, line)
    end
    expect.lacks(shown, "fixed")
    expect.holds(shown, "1.00 ms", "no room for 39 more metrics")
    expect.holds(report.render(sweep, "markdown", { measure = "counter_with_a_long_name_8" }), "name_8 | of the best")
  end)

  it("takes steps in proportion to the axes, in Markdown", function()
    local function steps(count)
      local rows, taken = {}, 0
      for i = 1, 2 * count do
        rows[i] = samples.row({ A = i % 2, n = (i + 1) // 2 }, i)
      end
      local sweep = results.new { rows = rows, axes = { "n" } }
      debug.sethook(function()
        taken = taken + 1
      end, "", 1000)
      report.render(sweep, "markdown")
      debug.sethook()
      return taken
    end
    assert.is_true(steps(300) < 11 * steps(30))
  end)
end)

describe("#driverless lucl report", function()
  it("replaces no header of the swept kernel, but for one that it wrote", function()
    local folder, sweep = support.tempdir(), samples.errors()
    sweep.source = { digest = "0", file = "k.cl", headers = { "tile.h", "tuned.h" } }
    local path, header = sweep:save(folder .. "/r.json"), support.write(folder .. "/tile.h", "#define TILE 4\n")
    sweep:save(folder .. "/tuned.h")
    local _, output, code = support.spawn(support.build .. "/lucl", { "report", path, "-o", header })
    assert.same({ "#define TILE 4\n", true }, { support.read(header), code ~= 0 })
    expect.holds(output, "the swept kernel's source")
    assert.equal(0, select(3, support.spawn(support.build .. "/lucl", { "report", path, "-o", folder .. "/tuned.h" })))
  end)
end)
