local cl = require "lucl"
local expect = require "spec.report.expect"
local report = require "lucl.report"
local results = require "lucl.results"
local samples = require "spec.report.samples"
local support = require "spec.support"

local holds, squeezed = expect.holds, expect.squeezed

-- The corners of each line of a chart.
local function lines_of(svg)
  local lines = {}
  for points in svg:gmatch '<polyline points="([^"]*)"' do
    local line = {}
    for x, y in points:gmatch "(%S+),(%S+)" do
      table.insert(line, { x = tonumber(x), y = tonumber(y) })
    end
    table.insert(lines, line)
  end
  return lines
end

describe("#driverless the table of variant by size", function()
  it("has the best of each value, the winner and its lead", function()
    local expected = "The best of each TILE: median\n 8 16 32 64 winner lead\n"
      .. " n=512 200 µs 100 µs 200 µs failed 16 2.00×\n n=2048 19.2 ms 12.8 ms 6.40 ms failed 32 2.00×"
    assert.equal(expected, squeezed(samples.gemm():variants()))
    local path = samples.gemm():save(support.tempdir() .. "/gemm.json")
    holds(squeezed((support.lucl { "report", path, "--by", "TILE" })), expected)
    holds(support.lucl { "report", path, "--format", "markdown" }, "| n=512 | 200 µs | 100 µs |")
  end)

  it("joins variants that tie, and shows any measure", function()
    holds(squeezed(samples.gemm():variants("FAST", "throughput")), "n=512 2.66 TFLOP/s 2.68 TFLOP/s true = false\n")
    holds(squeezed(samples.gemm():variants("WORK", "registers")), "n=512 17 18 2 1.25×")
  end)

  it("names a mistake", function()
    for why, options in pairs {
      ["no parameter 'TIL' (did you mean 'TILE'?)"] = { by = "TIL" },
      ["no measure 'power'"] = { measure = "power" },
      ["no axis 'm'"] = { along = "m" },
      ["no energies"] = { chart = "energy" },
    } do
      support.fails(function()
        samples.gemm():save(support.tempdir() .. "/a.svg", options)
      end, why)
    end
  end)
end)

describe("#driverless a chart as SVG", function()
  it("has a line for each variant, which cross where the winner changes", function()
    local svg = report.render(samples.gemm(), "svg", { by = "TILE", measure = "median" })
    holds(svg, ">TILE=16<", ">TILE=64 (none worked)<", ">512<", ">2048<", ">median time<", ">1 ms<")
    local _, sixteen, thirty_two = table.unpack(lines_of(svg))
    assert.is_true(sixteen[1].y > thirty_two[1].y and sixteen[2].y < thirty_two[2].y)
    -- On a logarithmic scale, a factor of two is one distance.
    assert.near(sixteen[1].y - thirty_two[1].y, thirty_two[2].y - sixteen[2].y, 0.2)
  end)

  it("spaces the sizes evenly where one is 0", function()
    local rows = {}
    for i, n in ipairs { 1 << 20, 0, 16 } do
      rows[i] = samples.row({ A = 1, n = n }, 1 + n)
    end
    local line = lines_of(report.render(results.new { rows = rows, axes = { "n" } }, "svg"))[1]
    assert.near(line[2].x - line[1].x, line[3].x - line[2].x, 0.2)
    assert.is_true(line[1].y > line[2].y and line[2].y > line[3].y)
  end)

  it("shows a rate only where that ranks the rows as their times do", function()
    local sweep = samples.gemm()
    holds(report.render(sweep, "svg"), ">throughput<")
    sweep.rows[1].flops, sweep.rows[1].bytes = 1, 1
    holds(report.render(sweep, "svg"), ">median time<")
  end)

  it("keeps the other axes at the chosen point, and draws the leading twelve of many values", function()
    local rows = {}
    for i = 0, 159 do
      local params = { V = i % 40, n = 1 + i // 40 % 2, kind = i < 80 and "a" or "b" }
      rows[i + 1] = samples.row(params, (40 - params.V) * (i < 80 and 1 or 100))
    end
    local svg = report.render(results.new { rows = rows, axes = { "kind", "n" } }, "svg", { axes = { kind = "a" } })
    holds(svg, "the leading 12 of 40", "at kind=a", ">V=28<", "V=39 kind=a n=2: 1.00 s")
    assert.equal(12, #lines_of(svg))
    expect.lacks(svg, "kind=b")
  end)

  it("joins the configurations that no other beats on both time and energy", function()
    local svg = report.render(samples.energies(), "svg")
    assert.equal(3, #lines_of(svg)[1])
    holds(svg, "Fastest: A=1: 1.00 ms, 500 mJ", "Least energy: A=4: 4.00 ms, 200 mJ", "shared with other work")
  end)

  it("leaves out of a large sweep what lies far from that front, and says so", function()
    local rows = {}
    for i = 1, 30 do
      rows[i] = samples.row({ A = i }, i, { energy = i == 2 and 0.5 or 1 + i / 100 })
    end
    local svg = report.render(results.new { rows = rows }, "svg", { chart = "energy" })
    holds(svg, "A=4: ", "Of 30 configurations, 26 lie beyond the chart.")
    expect.lacks(svg, "A=5: ")
  end)

  it("puts no end on an interval that leaves the plot", function()
    local rows = { samples.row({ A = 1 }, 1), samples.row({ A = 2 }, 2, { ci = { 1.9, 50 } }) }
    assert.equal(3, select(2, report.render(results.new { rows = rows }, "svg"):gsub("h6", "")))
  end)
end)

describe("#driverless a header for every size", function()
  local function preprocess(sweep, source, ...)
    local path = sweep:save(support.tempdir() .. "/tuned.h", { every_size = true })
    return support.spawn("cc", { "-E", "-P", "-include", path, "-x", "c", "-", ... }, { input = source })
  end

  it("lists the winners for a host", function()
    local listed =
      preprocess(samples.gemm(), "#define ROW(n, fast, tile, work, flags) {n,tile,flags}\nTUNED_WINNERS(ROW)")
    assert.equal('{512,16,"-DFAST=1 -DTILE=16 -DWORK=2"} {2048,32,"-DFAST=1 -DTILE=32 -DWORK=2"}\n', listed)
  end)

  it("lists what was compiled, in options that a shell could not take", function()
    local rows = {}
    for n = 1, 2 do
      rows[n] = samples.row({ K = n, n = n }, 1, { defines = { K = 16 * n, TEST = "a != b" }, options = "-w" })
    end
    local listed = preprocess(results.new { rows = rows, axes = { "n" } }, "#define R(n, k, f) k f\nTUNED_WINNERS(R)")
    assert.equal('16 "-DK=16 -DTEST=\\"a != b\\" -w" 32 "-DK=32 -DTEST=\\"a != b\\" -w"\n', listed)
  end)

  it("gives a kernel what cl.tuned gives, and an error where that raises", function()
    local rows, ruled_out = {}, {}
    for _, m in ipairs { 0, 10, 1000 } do
      table.insert(ruled_out, { m = m, n = 1 })
      for _, n in ipairs { 4096, 64, 1e6 } do
        table.insert(rows, samples.row({ K = #rows, m = m, n = n }, 1, { status = #rows == 4 and "wrong" or "ok" }))
      end
    end
    local sweep = results.new { rows = rows, axes = { "m", "n" }, ruled_out = ruled_out }
    assert.equal("8\n", (preprocess(sweep, "K")))
    for _, m in ipairs { 4, 6, 99, 101 } do
      for _, n in ipairs { 2, 511, 513, 63999, 1 << 40 } do
        local stdout, stderr = preprocess(sweep, "K", "-DTUNED_m=" .. m, "-DTUNED_n=" .. n)
        local found, params = pcall(cl.tuned, sweep, nil, { m = m, n = n })
        if found then
          assert.equal(params.K .. "\n", stdout)
        else
          holds(stderr, "no winner for this size")
        end
      end
    end
  end)

  it("settles a size midway between two as cl.tuned does", function()
    for _, sizes in ipairs { { 64, 1024 }, { 1024, 64 } } do
      local rows = { samples.row({ K = 1, n = sizes[1] }, 1), samples.row({ K = 2, n = sizes[2] }, 1) }
      local sweep = results.new { rows = rows, axes = { "n" } }
      assert.same({ 2, "2\n" }, { cl.tuned(sweep, nil, { n = 256 }).K, (preprocess(sweep, "K", "-DTUNED_n=256")) })
    end
  end)

  it("asks to fix an axis that the preprocessor cannot compare", function()
    local rows = { samples.row({ K = 1, kind = "a" }, 1), samples.row({ K = 1, kind = "b" }, 1) }
    support.fails(function()
      report.render(results.new { rows = rows, axes = { "kind" } }, "header", { every_size = true })
    end, "--at kind=VALUE")
  end)
end)
