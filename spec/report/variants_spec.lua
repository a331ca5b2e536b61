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
    holds(support.lucl { "report", path, "--by", "TILE", "--format", "markdown" }, "| n=512 | 200 µs | 100 µs |")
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
          holds(stderr, "no winner near this size")
        end
      end
    end
  end)

  it("asks to fix an axis that the preprocessor cannot compare", function()
    local rows = { samples.row({ K = 1, kind = "a" }, 1), samples.row({ K = 1, kind = "b" }, 1) }
    support.fails(function()
      report.render(results.new { rows = rows, axes = { "kind" } }, "header", { every_size = true })
    end, "--at kind=VALUE")
  end)
end)
