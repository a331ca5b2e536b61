local Browser = require "spec.report.browser"
local expect = require "spec.report.expect"
local report = require "lucl.report"
local results = require "lucl.results"
local samples = require "spec.report.samples"
local support = require "spec.support"

local HELPERS = [[
  window.find = (selector) => document.querySelector(selector);
  window.all = (selector) => [...document.querySelectorAll(selector)];
  window.texts = (selector) => all(selector).map((element) => element.textContent);
  window.lines = (id) => all(`#${id} tr`).map((row) => [...row.cells].map((cell) => cell.textContent).join("|"));
  window.enter = (id, value) => {
    find(id).value = value;
    for (const type of ["input", "change"]) find(id).dispatchEvent(new Event(type));
  };
  window.sortBy = (title) => all("#table th button").find((b) => b.textContent === title).click();
  window.drawn = (id, i, axis) => Chart.getChart(find(`#${id} canvas`)).data.datasets[i].data.map((at) => at[axis]);
]]

describe("#browser #driverless the HTML report", function()
  local browser
  lazy_setup(function()
    browser = Browser.start(support.tempdir())
  end)
  lazy_teardown(function()
    browser:stop()
  end)
  after_each(function()
    assert.same({}, browser.problems)
    assert.equal(1, #browser.requests) -- the file itself
  end)

  local function open(value)
    browser:open(report.save(value, support.tempdir() .. "/report.html"))
    browser:evaluate(HELPERS .. "0")
  end

  local function page(expression)
    return browser:evaluate(expression)
  end

  local function sections()
    return table.concat(page "all('section').map((section) => section.id)", " ")
  end

  it("shows the winner, its tie, their intervals, the failures and the origin", function()
    open(samples.gemm())
    assert.equal(
      "ranking winners variants heat progress scaling front roofline effects table failures origin",
      sections()
    )
    assert.same({ "6.40 ms", "2.68 TFLOP/s", "7.86 GB/s", "3.75×", "1" }, page "texts('.card b')")
    local best, tie = "1|true|32|2|6.40 ms|6.34 ms to 6.46 ms||best", "2|false|32|2|6.46 ms|6.40 ms to 6.53 ms||tie"
    assert.same({ best, tie }, page "lines('ranking').slice(1, 3)")
    assert.same({ "4 build gemm.cl:512: too much local memory", "4 wrong c[3] is 0" }, page "texts('summary')")
    expect.holds(page "lines('origin').join()", "Device|Card A", "Driver|1.0", "Source|gemm.cl", "digest|0123abcd")
    page "enter('#group', 'n=512')"
    assert.equal("1|true|16|2|100 µs|99.0 µs to 101 µs||best", page "lines('ranking')[1]")
  end)

  it("draws each chart from the right numbers", function()
    local sweep = samples.gemm()
    sweep.devices[1].peak = { bandwidth = 1e11, flops = 1e13 }
    open(sweep)
    assert.same({ "TILE", "WORK", "FAST" }, page "texts('#effects h3').map((title) => title.split(' ')[0])")
    assert.same({ 0.0192, 0.0128, 0.0064 }, page "drawn('effects', 0, 'y')")
    assert.same(
      { 17, 0.02424, 32, 0.0064 },
      page "[0, -1].flatMap((i) => ['x', 'y'].map((a) => drawn('progress', 0, a).at(i)))"
    )
    assert.same({ 2684, 2684 }, page "drawn('scaling', 0, 'y').map((y) => Math.round(y / 1e9))")
    page "enter('#scaling-measure', 'median')"
    assert.same(
      { { 1e-4, 0.0064 }, { 2e-4, 0.0064 }, { 2.5e-4, 0.024 } },
      page "[0, 1, 2].map((i) => drawn('scaling', i, 'y'))"
    )
    assert.same({ 85.33333, 341.3333 }, page "drawn('roofline', 0, 'x')")
    assert.same({ 100, 1e13 }, page "['x', 'y'].map((axis) => drawn('roofline', 1, axis)[1])")
    local inked = "(c) => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some((byte) => byte)"
    assert.is_true(page(("all('canvas').every(%s)"):format(inked)))
  end)

  it("shows which variant wins at which size, for any parameter", function()
    open(samples.gemm())
    page "enter('#variants-measure', 'median')"
    assert.same(
      { "n|8|16|32|64", "512|200 µs|100 µs|200 µs|failed", "2048|19.2 ms|12.8 ms|6.40 ms|failed" },
      page "lines('variants')"
    )
    assert.same({ "100 µs", "6.40 ms" }, page "texts('#variants td.best')")
    assert.same({ { 512, 2048 }, { 1e-4, 0.0128 } }, page "['x', 'y'].map((axis) => drawn('variants', 1, axis))")
    page "enter('#variants-by', 'FAST')"
    assert.same({ "101 µs", "6.46 ms" }, page "texts('#variants td.tie')")
  end)

  it("draws each point at its own size, though its variant failed at another", function()
    for _, sizes in ipairs { { "small", "middling", "large" }, { 0, 16, 4096 } } do
      local rows = {}
      for i, n in ipairs(sizes) do
        table.insert(rows, samples.row({ V = "a", n = n }, i))
        table.insert(rows, samples.row({ V = "b", n = n }, 2 * i, { status = i == 2 and "wrong" or "ok" }))
      end
      open(results.new { rows = rows, axes = { "n" } })
      page "window.chart = Chart.getChart(find('#variants canvas')), 0"
      local places = page "[0, 1].map((i) => chart.getDatasetMeta(i).data.map((point) => point.x))"
      assert.same({ places[1][1], places[1][3] }, places[2])
    end
  end)

  it("draws each value's effect at that value, though another never worked", function()
    local rows = {}
    for a = 1, 3 do
      rows[a] = samples.row({ A = a }, a, { status = a == 1 and "wrong" or "ok" })
    end
    open(results.new { rows = rows })
    page "window.chart = Chart.getChart(find('#effects canvas')), 0"
    local place = "(point) => Math.round(chart.scales.x.getValueForPixel(point.x))"
    local places = page(("[0, 2].map((i) => chart.getDatasetMeta(i).data.map(%s))"):format(place))
    assert.same({ { 1, 2 }, { 1, 2 } }, places)
  end)

  it("sets time against any measure, and hides those that its table has no room for", function()
    open(samples.errors())
    assert.same({ 1e-3, 2e-3, 4e-3 }, page "drawn('front', 0, 'x')")
    page "enter('#front-measure', 'psnr')"
    assert.same({ 10 }, page "drawn('front', 0, 'y')")
    page "enter('#front-better', 'more')"
    assert.same({ 10, 20, 30, 40 }, page "drawn('front', 0, 'y')")
    expect.lacks(page "lines('table')[0]", "relative_error")
    page "find('#every-measure').click()"
    expect.holds(page "lines('table')[0]", "relative_error")
  end)

  it("marks the configurations that no other beats on both time and energy", function()
    open(samples.energies())
    assert.same({ { 1e-3, 2e-3, 4e-3 }, { 0.5, 0.3, 0.2 } }, page "['x', 'y'].map((axis) => drawn('front', 0, axis))")
    assert.equal("200 mJ", page "find('.card b').textContent")
    expect.holds(page "lines('origin').join()", "Conditions|clock 1.50 to 1.90 GHz")
  end)

  it("maps any two parameters, and lists a cell's rows", function()
    open(samples.gemm())
    assert.same({ "|8|16|32|64", "1|24.0 ms|16.0 ms|8.00 ms|×", "2|19.2 ms|12.8 ms|6.40 ms|×" }, page "lines('heat')")
    page "enter('#heat-across', 'FAST')"
    assert.same({ "|false|true", "1|8.08 ms|8.00 ms", "2|6.46 ms|6.40 ms" }, page "lines('heat')")
    page "enter('#heat-down', 'FAST'), find('#heat td.best').click()"
    assert.same({ "WORK=2 FAST=true", "1 to 4 of 4" }, page "[find('#filter').value, find('#position').textContent]")
  end)

  it("sorts by value, not by text, with failures last, and filters", function()
    open(samples.gemm())
    page "find('#everything').click(), sortBy('median')"
    local medians = "texts('#table td:nth-child(7)').filter((_, i) => [0, 23, 24].includes(i))"
    assert.same({ "100 µs", "24.2 ms", "" }, page(medians))
    page "sortBy('median')"
    assert.same({ "24.2 ms", "100 µs", "" }, page(medians))
    page "sortBy('TILE')"
    assert.same({ "8", "16", "32", "64" }, page "[...new Set(texts('#table td:nth-child(5)'))]")
    for filter, position in pairs { ["TILE=64 LOCAL"] = "1 to 4 of 4", tie = "1 to 2 of 2", ["TILE=6"] = "none" } do
      assert.equal(position, page(("enter('#filter', %q), find('#position').textContent"):format(filter)))
    end
  end)

  it("keeps names, values and logs as text", function()
    open(samples.hostile())
    assert.same({ 0, 3 }, page "[document.images.length, document.scripts.length]")
    assert.equal(("=%s on @%s"):format(samples.HOSTILE, samples.HOSTILE), page "document.title")
    for _, id in ipairs { "top .caution", "ranking", "heat", "effects", "table", "failures", "origin" } do
      expect.holds(page(("find('#%s').textContent"):format(id)), samples.HOSTILE)
    end
  end)

  it("holds 20,000 rows in a page of a few thousand elements", function()
    open(samples.large(20000))
    assert.same({ "100 µs", "A" }, page "[find('.card b').textContent, find('#effects h3').firstChild.data]")
    page "sortBy('tried'), sortBy('tried'), find('#next').click()"
    assert.same(
      { "51 to 100 of 20,000", "19950" },
      page "[find('#position').textContent, find('#table td + td').textContent]"
    )
    assert.is_true(page "document.querySelectorAll('*').length < 3000 && drawn('progress', 1, 'x').length < 7500")
  end)

  it("joins neighbours where a parameter has too many values", function()
    local rows = {}
    for i = 1, 480 do
      rows[i] = samples.row({ A = (i + 1) // 2, B = i % 2 }, i * 1e-3)
    end
    open(results.new { rows = rows })
    assert.same({ 25, "1–10" }, page "[find('#heat tr').cells.length, find('#heat th + th').textContent]")
  end)

  it("shows a bench and a comparison", function()
    open(samples.bench("saxpy", 1e-4, { warnings = { { kind = "drift", message = "it slows" } } }))
    assert.equal("benches histogram-1 trace roofline origin", sections())
    assert.same(
      { 101, 101 },
      page "[drawn('histogram-1', 0, 'y').reduce((a, b) => a + b), drawn('trace', 0, 'y').length]"
    )
    expect.holds(page "document.body.innerText", "100 µs", "Warning (drift) on saxpy: it slows", "Card A")
    open(samples.comparison())
    assert.equal("ranking benches histogram-1 histogram-2 trace roofline origin", sections())
    expect.holds(page "lines('benches')[2]", "tiled|50.0 µs", "0.50× (0.49 to 0.51)|faster")
  end)

  it("leaves out what it has no data for", function()
    local lowest = { name = "m", goal = "maximize" }
    local scored =
      { samples.row({ A = 1 }, 1, { metrics = { m = -2 } }), samples.row({ A = 2 }, 0, { metrics = { m = 0 } }) }
    local sized = { samples.row({ n = 1 }, 1), samples.row({ n = 2 }, 2, { device = 2 }) }
    for expected, sweep in pairs {
      ["origin"] = results.new { rows = {} },
      ["table failures origin"] = results.new { rows = { { params = { A = 1 }, status = "crash" } } },
      ["ranking progress front effects table origin"] = results.new { rows = scored, objective = lowest },
      ["winners scaling table origin"] = results.new {
        rows = sized,
        axes = { "n" },
        devices = { samples.device "A", samples.device "B" },
      },
    } do
      open(sweep)
      assert.equal(expected, sections())
      assert.same({}, browser.problems)
      assert.is_nil(page("document.body.innerText"):match "NaN" or page("document.body.innerText"):match "undefined")
    end
  end)

  it("fits a telephone's width", function()
    browser:resize(390, 800)
    open(samples.gemm())
    local width = page "document.documentElement.scrollWidth"
    browser:resize(1400, 900)
    assert.equal(390, width)
  end)
end)
