-- The fixtures were written by the first release, from real runs. Every release must open them: never write them again.
local expect = require "spec.report.expect"
local readers = require "lucl.results.readers"
local support = require "spec.support"

local FOLDER = support.root .. "/spec/report/fixtures/"

describe("#driverless results files of version 1", function()
  it("give a sweep's rows, winners and origin", function()
    local sweep = readers.open(FOLDER .. "sweep-1.json")
    assert.same({ ok = 4, build = 4, wrong = 4 }, sweep.counts)
    assert.same({ BROKEN = false, WORK = 1, n = 262144 }, sweep.best.params)
    assert.same(
      { 1.6154e-05, { 1.5954e-05, 1.6324e-05 }, 641 },
      { sweep.best.median, sweep.best.ci, sweep.best.samples }
    )
    assert.same(
      { 2, 0, "expect", "3.1+debian" },
      { #sweep.winners, #sweep.ties, sweep.verified, sweep.devices[1].driver }
    )
    local row = sweep.winners[1]
    assert.same({ 8.854e-06, 4096 }, { row.median, row.metrics.items })
    local flags, warning =
      support.lucl { "report", FOLDER .. "sweep-1.json", "--defines", "--device", "cpu", "--at", "n=5000", "--nearest" }
    assert.equal("-DBROKEN=0 -DWORK=1\n", flags)
    expect.holds(warning, "does not record what a sweep's defines added")
  end)

  it("give a bench's and a comparison's samples and verdicts", function()
    local bench, comparison = readers.open(FOLDER .. "bench-1.json"), readers.open(FOLDER .. "compare-1.json")
    assert.same({ "work 1", 6.5752500000000011e-05, 12 }, { bench.name, bench.best.median, #bench.benches[1].samples })
    local second = comparison.benches[2]
    assert.same({ "work 4", 1.3141479217739054, "same" }, { second.name, second.ratio, second.verdict })
  end)

  it("are converted to every format, and compared", function()
    for name, median in pairs { sweep = "16.2 µs", bench = "65.8 µs", compare = "98.5 µs" } do
      local path, arguments, folder = FOLDER .. name .. "-1.json", { "report", "--format", "text" }, support.tempdir()
      for i, ending in ipairs { "html", "csv", "json", "t4.json", "md" } do
        arguments[i + 3] = ("--output=%s/new.%s"):format(folder, ending)
      end
      arguments[#arguments + 1] = path
      expect.holds(support.lucl(arguments), median)
      local stdout, _, code = support.lucl { "diff", path, folder .. "/new.json", "--all", "--threshold", "0" }
      expect.holds(stdout, "same", "No regression.")
      assert.equal(0, code)
    end
  end)
end)
