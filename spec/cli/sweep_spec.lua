local journal = require "lucl.results.journal"
local kit = require "spec.sweep.kit"
local support = require "spec.support"

describe("lucl sweep", function()
  it("prints a plain line for each row, then the ranking, and saves", function()
    local folder = support.tempdir()
    local sweep = kit.file "return kit.sweep({ 'good', 'wrong' }, { quiet = false })"
    local stdout, stderr, code = support.lucl { "sweep", sweep, "--save", folder .. "/r.csv" }
    assert.equal(0, code)
    assert.matches("^Sweeping twice: 2 configurations on ", stderr)
    assert.matches("\n%[1/2%] HOW=good  [%d.]+ .-s\n%[2/2%] HOW=wrong  wrong: y: ", stderr)
    assert.is_nil(stderr:find "[\r\27]")
    assert.matches("good.*wrong", stdout)
    assert.matches("^HOW,time_ms", support.read(folder .. "/r.csv"))
  end)

  it("draws a bar with the best so far on a terminal", function()
    local sweep = kit.file "return kit.sweep({ 'good', 'fine' }, { quiet = false, precision = 1e-6 })"
    local command = ("%s/lucl sweep %s --seconds 1000"):format(support.build, sweep)
    local screen = support.spawn("script", { "-qec", command, "/dev/null" }, { env = { TERM = "xterm" } })
    assert.matches("\r[^\r]*░  0/2  %d+:%d%d left", screen)
    assert.matches("best [%d.]+ [^\r]*HOW=", screen)
    assert.is_nil(screen:find "%[1/2%]")
  end)

  it("fails where nothing worked, and shows no progress when quiet", function()
    local sweep = kit.file "return kit.sweep({ 'good', 'wrong' }, { quiet = false })"
    local stdout, stderr, code = support.lucl { "sweep", sweep, "--quiet", "--only", "HOW=wrong", "--no-isolate" }
    assert.same({ "", 1 }, { stderr, code })
    assert.matches("wrong", stdout)
  end)

  it("takes `undefined` for a value #driverless", function()
    local sweep = { params = { A = { 1 } } }
    require("lucl.cli.sweep_flags").narrow(sweep, "A=undefined,2")
    assert.same({ require("lucl").undefined, 2 }, sweep.params.A)
  end)

  it("fails where all is wrong at one size, which for shards the merge tells", function()
    local folder = support.tempdir()
    local sweep = kit.file [[
      local function verify(p, out) return p.n == 1 and out.y[6] == 12 end
      return kit.in_place({ "good", "wrong" }, { axes = { n = { 1, 2 } }, expect = false, verify = verify })]]
    local function run(...)
      return select(2, support.lucl({ ... }, { cwd = folder }))
    end
    local failure = { "lucl: No winner: nothing worked for n=2.\n", 1 }
    assert.same({ "", 0 }, { run("sweep", sweep, "--shard", "1/2") })
    assert.same({ "", 0 }, { run("sweep", sweep, "--shard", "2/2") })
    assert.same(failure, { run("merge", sweep) })
    assert.same(failure, { run("sweep", sweep, "--journal", "sweep.jsonl") })
    assert.same({ "", 0 }, { run("sweep", sweep, "--only", "n=1") })
    assert.same({ "lucl: 1 row has the status wrong.\n", 1 }, { run("sweep", sweep, "--only", "n=1", "--strict") })
  end)

  it("refuses to save over a file that it reads, before it measures", function()
    local folder = support.tempdir()
    support.write(folder .. "/k.h", "#define ONE 1\n")
    support.write(folder .. "/sizes.txt", "1")
    support.write(folder .. "/more.txt", "2")
    support.write(folder .. "/helper.lua", 'return io.open("more.txt"):read "n"')
    local sweep = kit.file(
      [[local seed = tonumber(io.lines "sizes.txt"()) + dofile "helper.lua"
      return kit.in_place({ "good" }, { source = '#include "k.h"\n' .. kit.SOURCE, seed = seed })]],
      folder
    )
    for name, kept in pairs { ["k.h"] = "#define ONE 1\n", ["sizes.txt"] = "1", ["more.txt"] = "2" } do
      local stdout, stderr, code = support.lucl({ "sweep", sweep, "--save", name }, { cwd = folder })
      assert.matches("overwrite a file that this run uses", stderr)
      assert.same({ "", 2, kept }, { stdout, code, support.read(folder .. "/" .. name) })
    end
  end)

  it("lets a script save over what it wrote, but not over what it read #driverless", function()
    local folder = support.tempdir()
    support.write(folder .. "/times.csv", "A,time_ms\n1,2\n")
    support.write(folder .. "/kernel.txt", "kept")
    local script = [[local results = cl.results "times.csv"
      io.open("out.txt", "w"):close()
      results:save(results:save "out.txt")
      io.open("kernel.txt"):read "a"
      results:save "kernel.txt"]]
    local _, stderr, code = support.lucl({ support.write(folder .. "/script.lua", script) }, { cwd = folder })
    assert.matches("cannot save kernel.txt.*saved as kernel%-2.txt", stderr)
    assert.same({ 2, "kept" }, { code, support.read(folder .. "/kernel.txt") })
  end)

  it("finds the source beside the sweep file, and lets flags change the table", function()
    local folder, elsewhere = support.tempdir(), support.tempdir()
    support.write(folder .. "/k.cl", kit.SOURCE)
    local sweep = kit.file("return kit.sweep({ 'wrong', 'good', 'fine' }, { source = false, file = 'k.cl' })", folder)
    local words = { "sweep", sweep, "--journal", "j.jsonl", "--count", "2", "--strategy", "grid", "--device", "1" }
    assert.equal(0, select(3, support.lucl(words, { cwd = elsewhere })))
    assert.same({ "wrong", "good" }, kit.column(journal.results(elsewhere .. "/j.jsonl").rows, "HOW"))
  end)

  it("finds the file of a pipeline's step beside the sweep file", function()
    local folder = support.tempdir()
    support.write(folder .. "/k.cl", "kernel void k(global int *y) { *y = 1; }")
    local steps = "function() return { { file = 'k.cl', range = 1, args = { cl.array('int', 1) } } } end"
    local sweep = kit.file(("return { pipeline = %s, expect = { { 1 } }, isolate = false }"):format(steps), folder)
    assert.equal(0, select(3, support.lucl({ "sweep", sweep }, { cwd = support.tempdir() })))
  end)

  for i, ending in ipairs { "2>&1 | true", "<&- >&- 2>&-", "| true", "<&-" } do
    it(("finishes and saves under %s%s"):format(ending, i > 2 and " #slow" or ""), function()
      local sweep = kit.file "return kit.sweep({ 'good', 'wrong' }, { quiet = false })"
      local folder = support.tempdir()
      local command = ("%s/lucl sweep %s --journal j.jsonl --save r.json %s"):format(support.build, sweep, ending)
      assert.equal(0, select(3, support.spawn("sh", { "-c", command }, { cwd = folder })))
      for _, name in ipairs { "/r.json", "/j.jsonl" } do
        local r = require("lucl").results(folder .. name)
        assert.same({ { ok = 1, wrong = 1 }, "" }, { r.counts, kit.notes(r) })
      end
    end)
  end

  it("shows the ranking and makes its other saves where one fails at the end", function()
    local folder = support.tempdir()
    local sweep = kit.file "return kit.in_place({ 'good' }, { verify = function() os.remove 'gone' return true end })"
    support.spawn("mkdir", { folder .. "/gone" })
    local stdout, stderr, code = support.lucl(
      { "sweep", sweep, "--save", "gone/r.csv", "--save", "r.json" },
      { cwd = folder }
    )
    assert.matches("cannot save gone/r.csv", stderr)
    assert.same({ 2, "good" }, { code, stdout:match "good" })
    assert.same({ ok = 1 }, require("lucl").results(folder .. "/r.json").counts)
  end)

  it("explains bad input #driverless", function()
    local sweep = kit.file "return kit.sweep { 'good' }"
    for why, words in pairs {
      ["cannot open absent.lua"] = { "absent.lua" },
      ["must return a sweep table"] = { kit.file "" },
      ["unexpected symbol"] = { kit.file "return {,}" },
      ["did you mean 'HOW'"] = { sweep, "--only", "HOV=good" },
      ["a shard is I/N"] = { sweep, "--shard", "0/2" },
      ["goes with --slurm"] = { sweep, "other.lua" },
      ["number of shards"] = { sweep, "--slurm", "0" },
      ["is the sweep's journal"] = { sweep, "--journal", "same.json", "--save", "./same.json" },
      ["1-of-2.json is the"] = { sweep, "--shard", "1/2", "--journal", "j.json", "--save", "j.shard-1-of-2.json" },
      [".docx"] = { sweep, "--save", "results.docx" },
    } do
      local _, stderr, code = support.lucl { "sweep", table.unpack(words) }
      assert(stderr:find(why, 1, true), stderr)
      assert.equal(2, code)
    end
  end)

  it("runs the examples #slow", function()
    if support.driver == "oclgrind" then return pending "too much work for a simulator" end
    for name, flags in pairs {
      work_group = { "--only", "GROUP=64,128" },
      scaling = { "--only", "n=4096,16384", "--only", "EACH=4" },
      sgemm = { "--only", "n=128", "--count", "3" },
    } do
      local path = support.tempdir() .. "/j.jsonl"
      local _, stderr, code =
        support.lucl { "sweep", "examples/sweeps/" .. name .. ".lua", "--journal", path, table.unpack(flags) }
      assert(code == 0, stderr)
      local r = journal.results(path)
      assert.same({ ok = #r.rows }, r.counts)
      assert.is_truthy(r.verified)
      assert.is_true(name ~= "sgemm" or r.size > 5000)
    end
  end)
end)
