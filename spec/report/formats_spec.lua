local expect = require "spec.report.expect"
local json = require "dkjson"
local report = require "lucl.report"
local results = require "lucl.results"
local samples = require "spec.report.samples"
local readers = require "lucl.results.readers"
local support = require "spec.support"
local uv = require "luv"

local holds, lacks, squeezed = expect.holds, expect.lacks, expect.squeezed

describe("#driverless reports", function()
  describe("as text", function()
    it("rank the last axis point, group the failures and list every winner", function()
      holds(
        squeezed(tostring(samples.gemm())),
        "gemm on Card A\n32 configurations in 32.0 s: 24 ok, 4 did not build, 4 wrong.",
        " 1 true 32 2 6.40 ms 6.34 to 6.46 ms 2.68 TFLOP/s 7.86 GB/s 34 1.00× best\n 2 false 32 2 6.46 ms",
        " 1.01× tie\n",
        " 11 true 8 1 24.0 ms",
        " 3.75× baseline\n… and 1 more.",
        " 4 build gemm.cl:512: too much local memory FAST=false TILE=64 WORK=1 n=512\n",
        " 512 true 16 2 100 µs 99.0 to 101 µs 2.68 TFLOP/s 31.5 GB/s 18 1 2.50× (2.45 to 2.55)"
      )
    end)

    it("end with the winner, its ties and its gain", function()
      local rows = { samples.row({ A = 1 }, 2e-3), samples.row({ A = 2 }, 1e-3), samples.row({ A = 3 }, 1.001e-3) }
      local text = tostring(results.new { rows = rows, baseline = { A = 1 }, size = 1000 })
      holds(text, "3 of 1,000 configurations", "Best: A=2, 1.00 ms, tied with 1 other. Gain over the baseline: 2.00×")
    end)

    it("say why the numbers should not be trusted", function()
      local rows = {
        samples.row({ A = 1 }, 1e-9, { warnings = { { kind = "timer", message = "zero" } } }),
        samples.row({ A = 2 }, 1e-3, { warnings = { { kind = "noisy", message = "it wavers" } } }),
      }
      local text = tostring(results.new { rows = rows, verified = false, stopped = "interrupt", notes = { "A note." } })
      holds(text, "Best: A=2", "Nothing was verified", "interrupted", "1 configuration cannot win", "A note.")
      holds(text, "Warning (noisy) on the winner: it wavers")
    end)

    it("give energies, the conditions, and the configurations unbeaten on both time and energy", function()
      holds(
        squeezed(tostring(samples.energies())),
        "Conditions: clock 1.50 to 1.90 GHz, temperature 50 °C.",
        "Unbeaten on both time and energy\n A median 95% interval energy 95% interval power\n 1 1.00 ms",
        "\n 4 4.00 ms 3.96 to 4.04 ms 200 mJ 196 to 204 mJ 50.0 W\n\nBest: A=4, 200 mJ, tied with 1 other.",
        "1 configuration was measured while the device was shared with other work."
      )
    end)

    it("give items a second, and net where a winner is told to go by it", function()
      local more = { items = 5000, net = 4e-6, warnings = { { kind = "overhead", message = "go by net" } } }
      local text = squeezed(tostring(results.new { rows = { samples.row({}, 1e-5, more) } }))
      holds(text, "net item_rate", " 4.00 µs 500 Mitems/s ")
    end)

    it("rank by a metric that has the name of a measure, and give it no unit", function()
      for _, name in ipairs { "energy", "bandwidth" } do
        local rows = {
          samples.row({ A = 1 }, 1, { metrics = { [name] = 7 } }),
          samples.row({ A = 2 }, 2, { metrics = { [name] = 3 } }),
        }
        holds(
          tostring(results.new { rows = rows, objective = { name = name, goal = "minimize" } }),
          "Best: A=2, 3 " .. name
        )
      end
    end)

    it("say why the best is not the row that reads best", function()
      local rows = { samples.row({ A = 1 }, 1e-3), samples.row({ A = 2 }, 2e-3, { finalist = true }) }
      holds(tostring(results.new { rows = rows }), "Only the finalists", "Best: A=2")
      lacks(tostring(samples.gemm()), "Only the finalists")
    end)

    it("give a narrow interval a digit more", function()
      for expected, ci in pairs {
        ["384.6 to 385.2 µs"] = { 384.6e-6, 385.2e-6 },
        ["998.0 µs to 1.002 ms"] = { 998e-6, 1002e-6 },
        ["1500 to 1501 s"] = { 1500, 1501 },
      } do
        holds(tostring(results.new { rows = { samples.row({}, ci[1], { ci = ci }) } }), expected)
      end
    end)

    it("pass no control character on to the terminal", function()
      local sweep = samples.hostile()
      sweep.name = "a\27[2J\u{9B}b\255"
      local text = tostring(sweep)
      assert.is_nil(text:find "[\0-\9\11-\31]")
      assert.truthy(utf8.len(text))
    end)
  end)

  describe("as CSV", function()
    it("put the parameters and axes before time_ms", function()
      holds(
        report.render(samples.gemm(), "csv"),
        "FAST,TILE,WORK,n,time_ms,status,rank,verdict,ci_low_ms,ci_high_ms,min_ms,samples,bytes,bytes_per_s,flops,",
        "\ntrue,16,2,512,0.1,ok,1,best,0.099,0.101,,30,3145728,31457280000,",
        '\ntrue,64,1,512,,build,,,,,,,,,,,,14,,"gemm.cl:512: too much local memory\n  second line",gemm,Card A,1.0,n,'
      )
    end)

    it("keep text from becoming a formula, and numbers numbers", function()
      local expected = {
        ["=1+1"] = "'=1+1",
        ["+A1"] = "'+A1",
        ["-cl-mad-enable"] = "'-cl-mad-enable",
        ["@SUM(A1)"] = "'@SUM(A1)",
        [" =1"] = "' =1",
        ["\tx"] = '"\'\tx"',
        ["'q"] = "''q",
        ["a;=1"] = '"a;=1"',
        ['say "a,b"'] = '"say ""a,b"""',
        [-1] = "-1",
        [0.1 + 0.2] = "0.30000000000000004",
      }
      for value, cell in pairs(expected) do
        holds(
          report.render(results.new { rows = { samples.row({ A = value }, 1e-3) } }, "csv"),
          "\n" .. cell .. ",1,ok,"
        )
      end
    end)

    it("give no two columns one name", function()
      local sweep = results.new { rows = { samples.row({ status = 1 }, 1e-3, { metrics = { rank = 7 } }) } }
      holds(report.render(sweep, "csv"), "status,time_ms,status_,rank,", ",rank_,")
    end)

    it("have a row for each bench", function()
      local text = report.render(samples.comparison(), "csv")
      holds(text, "name,time_ms,", "\nplain,0.1,ok,2,same,", "\ntiled,0.05,ok,1,faster,", ",0.5,0.49,0.51,")
    end)
  end)

  describe("as Markdown", function()
    it("rank every axis point, and say where the results came from", function()
      local text = report.render(samples.gemm(), "markdown")
      holds(text, "# gemm on Card A\n", "## n=512\n\n| rank | FAST | TILE |", "| ---: | --- | ---: |", "## n=2048")
      holds(
        text,
        "| 1 | true | 32 | 2 | 6.40 ms |",
        "c\\[3\\] is 0",
        "| Driver | 1.0 |",
        "| Source digest | 0123abcd |"
      )
    end)

    it("keep users' text from becoming markup", function()
      local text = report.render(samples.hostile(), "markdown")
      lacks(text, "<")
      holds(text, "'owned'&gt;\\|\\*&amp;")
      local sweep = results.new { rows = { samples.row({ TILE_X = "_a_" }, 1) }, notes = { "- x", "1. y", "# z" } }
      holds(report.render(sweep, "markdown"), "Best: TILE_X=\\_a\\_,", "\n\\- x\n", "\n1\\. y\n", "\n\\# z\n")
    end)
  end)

  describe("as JSON", function()
    it("read back as the same results", function()
      local sweep = samples.gemm()
      assert.same(sweep, readers.open(sweep:save(support.tempdir() .. "/gemm.json")))
    end)

    it("keep every kind of value exactly, over seeded random sweeps", function()
      local pool = { 0, -1, 1 << 62, 1.0, 0.1, 1e-300, true, false, "", "1", 'µ\n"\\', "</script>" }
      local path = support.tempdir() .. "/random.json"
      math.randomseed(5)
      for _ = 1, 30 do
        local rows = {}
        for i = 1, math.random(1, 6) do
          rows[i] = samples.row({ n = i * 1000, [i % 2 == 0 and "A" or "B"] = pool[math.random(#pool)] }, math.random())
        end
        local sweep = results.new { rows = rows, axes = { "n" }, verified = false }
        local again = readers.open(sweep:save(path))
        assert.same(sweep, again)
        for i, row in ipairs(rows) do
          assert.equal(results.identity(row.params), results.identity(again.rows[i].params))
        end
      end
    end)

    it("name the winner for programs that do not rank", function()
      local document = json.decode(report.render(samples.gemm(), "json"))
      assert.same({ "lucl-results", 1, "sweep" }, { document.format, document.version, document.kind })
      assert.same({ n = 2048, TILE = 32, WORK = 2, FAST = true }, document.best.params)
      assert.same({ 2, 1, 32 }, { #document.winners, #document.ties, #document.rows })
    end)

    it("hold a bench's own fields, and read back", function()
      local folder, bench = support.tempdir(), samples.bench("saxpy", 1e-4)
      local document = json.decode(support.read(report.save(bench, folder .. "/bench.json")))
      assert.same({ "bench", bench.median, bench.samples }, { document.kind, document.median, document.samples })
      assert.equal(report.render(bench, "json"), report.render(readers.open(folder .. "/bench.json"), "json"))
      local comparison = readers.open(report.save(samples.comparison(), folder .. "/both.json"))
      assert.same(
        { "tiled", "faster", 0 },
        { comparison.best.params.name, comparison.benches[2].verdict, #comparison.ties }
      )
    end)
  end)

  describe("as T4", function()
    it("give times in milliseconds, and each failure its invalidity", function()
      local document = json.decode(report.render(samples.gemm(), "t4"))
      local first = document.results[1]
      assert.same({ FAST = false, TILE = 8, WORK = 1, n = 512 }, first.configuration)
      assert.same({ name = "time", value = 0.2525, unit = "ms" }, first.measurements[1])
      assert.same({ "correct", 1, { "time" } }, { first.invalidity, first.correctness, first.objectives })
      assert.same({ "compile", "correctness" }, { document.results[13].invalidity, document.results[15].invalidity })
      assert.equal(101, #json.decode(report.render(samples.bench("b", 1e-3), "t4")).results[1].times.runtimes)
    end)
  end)

  it("name no best where unverified outputs disagree", function()
    local rows = {}
    for i, status in ipairs { "ok", "wrong", "ok", "ok" } do
      rows[i] = samples.row({ A = i % 2, n = (i + 1) // 2 }, i, { status = status, flops = 1 })
    end
    local sweep = results.new { rows = rows, axes = { "n" }, verified = false }
    for _, format in ipairs { "csv", "html", "svg" } do
      assert.is_string(report.render(sweep, format))
    end
    local text = report.render(sweep, "text", { rows = 5 })
    holds(text, "No winner: outputs disagree for n=1.")
    assert.equal(1, select(2, text:gsub("× +best", "")))
  end)

  it("are written in every format for results with little in them", function()
    local odd = {
      results.new { rows = {} },
      results.new { rows = { { params = {}, status = "ok", median = 0 } } },
      results.new { rows = { { params = { A = 1 }, status = "crash" } } },
      results.new { rows = { samples.row({ A = 1 }, 1, { metrics = { m = 0 / 0, i = math.huge, b = false } }) } },
      { median = 1e-3 },
    }
    for _, value in ipairs(odd) do
      for _, format in ipairs { "text", "markdown", "csv", "html", "svg" } do
        assert.equal("\n", report.render(value, format):sub(-1))
      end
      assert.is_table(json.decode(report.render(value, "t4")).results)
      assert.equal(1, readers.open(report.save(value, support.tempdir() .. "/odd.json")).version)
    end
    holds(tostring(odd[3]), "No configuration worked.")
  end)

  describe("when saved", function()
    it("take their format from the ending, in any letter case", function()
      local folder, sweep = support.tempdir(), samples.gemm()
      local starts = { CSV = "FAST,", md = "# gemm", html = "<!DOCTYPE", txt = "gemm on", json = '{\n  "format"' }
      starts["t4.json"] = '{\n  "schema_version"'
      for ending, start in pairs(starts) do
        assert.equal(start, support.read(sweep:save(folder .. "/gemm." .. ending)):sub(1, #start))
      end
    end)

    it("refuse a path that is no good, and overwrite no journal", function()
      local folder, sweep = support.tempdir(), samples.gemm()
      local header = require("lucl.results.journal").HEADER
      support.write(folder .. "/journal.json", header)
      uv.fs_mkdir(folder .. "/folder.csv", 448)
      for name, why in pairs {
        ["gemm.xlsx"] = "end it in one of .html .csv",
        ["missing/gemm.csv"] = "there is no folder",
        ["folder.csv"] = "not a regular file",
        ["journal.json"] = "would overwrite a journal",
      } do
        support.fails(function()
          sweep:save(folder .. "/" .. name)
        end, "formats_spec.lua", why)
      end
      assert.equal(header, support.read(folder .. "/journal.json"))
      support.fails(function()
        sweep.save "gemm.csv"
      end, "call :save")
    end)

    it("leave the old file, and nothing else, where the new one does not fit", function()
      local folder = support.tempdir()
      local path = support.write(folder .. "/gemm.html", "old")
      local source = ('require("spec.report.samples").gemm():save(%q)'):format(path)
      local limited =
        { "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh", support.build .. "/with-lucl", "-e", source }
      local _, stderr = support.spawn("sh", limited)
      holds(stderr, "cannot save " .. path .. ": File too large")
      assert.equal("old", support.read(path))
      assert.equal("gemm.html\n", (support.spawn("ls", { "-A", folder })))
    end)

    it("write through a link", function()
      local folder = support.tempdir()
      assert(uv.fs_symlink(support.write(folder .. "/real.csv", "old"), folder .. "/link.csv"))
      samples.gemm():save(folder .. "/link.csv")
      holds(support.read(folder .. "/real.csv"), "time_ms")
    end)
  end)
end)
