local cl = require "lucl"
local journal = require "lucl.results.journal"
local kit = require "spec.sweep.kit"
local support = require "spec.support"
local tables = require "lucl.tables"
local warnings = require "lucl.measure.warnings"

local OPTION_VARIABLES = { pocl = "POCL_EXTRA_BUILD_FLAGS", oclgrind = "OCLGRIND_BUILD_OPTIONS" }

describe("a sweep with a journal", function()
  local folder, path
  local disturbed = warnings.disturbed
  after_each(function()
    warnings.disturbed = disturbed
  end)

  before_each(function()
    function warnings.disturbed() end -- a busy machine would have the finals held again
    folder = support.tempdir()
    path = folder .. "/j.jsonl"
  end)

  local function run(ways, more)
    local sweep = kit.in_place(ways, more)
    sweep.journal = path
    return cl.sweep(sweep)
  end

  it("times nothing when it is run again, and gives the same results", function()
    local first = run { "good", "wrong", "fine" }
    local starts, second = #kit.records(path, "start"), run { "good", "wrong", "fine" }
    assert.equal(starts, #kit.records(path, "start"))
    assert.same({ true, true, true }, kit.column(second.rows, "resumed"))
    for _, again in ipairs { second, journal.results(path) } do
      for _, field in ipairs { "HOW", "status", "median", "ci", "message", "tied", "first" } do
        assert.same(kit.column(first.rows, field), kit.column(again.rows, field))
      end
      assert.same(first.best.params, again.best.params)
    end
  end)

  it("runs only the values that were added, and leaves out those that were removed", function()
    run { "good", "wrong" }
    local r = run { "fine", "good" }
    assert.same({ "good", "fine" }, kit.column(r.rows, "HOW"))
    assert.same({ true, false }, kit.column(r.rows, "resumed"))
    assert.same({ "good", "fine" }, kit.column(journal.results(path).rows, "HOW"))
  end)

  it("measures again after any change that could matter, and keeps the old rows #slow", function()
    local function limited(limit)
      return function(_, outputs)
        return outputs.y[1] < limit
      end
    end
    local x = cl.array("int", kit.N):iota(1)
    x[kit.N] = 0
    support.write(folder .. "/h.h", "#define ONE 1\n")
    local header = { source = '#include "h.h"\n' .. kit.SOURCE, include = folder }
    -- stylua: ignore
    local changes = {
      {}, { source = kit.SOURCE .. "\n" }, { options = "-cl-mad-enable" }, { range = kit.N }, { rtol = 0.5 },
      { args = { cl.array("int", kit.N), x } }, { expect = { y = x } }, { expect = false }, { reset = true },
      { verify = limited(5) }, { verify = limited(6) }, header,
      { expect = false, baseline = { HOW = "good" } }, { expect = false, baseline = { HOW = "wrong" } },
    }
    for i, change in ipairs(changes) do
      for _, row in ipairs(run({ "good" }, change).rows) do
        assert(not row.resumed, "reused after change " .. i)
      end
    end
    for i, change in ipairs(changes) do
      assert(run({ "good" }, change).rows[1].resumed, "lost the row of change " .. i)
    end
    support.write(folder .. "/h.h", "#define ONE 2\n")
    assert.is_nil(run({ "good" }, header).rows[1].resumed)
  end)

  describe("whose verify reads what lucl cannot see", function()
    local launches, ways
    -- Each K gives the outputs of its half, so a launch can stand for three rows. `ways` is kept in a module.
    local function sweep(more)
      package.loaded["spec.ways"] = ways
      local scheduler = require "lucl.sweep.scheduler"
      local run_again = scheduler.run_again
      launches = 0
      function scheduler.run_again(self, rows, timed, ...)
        if not timed then launches = launches + #rows end
        return run_again(self, rows, timed, ...)
      end
      local ok, r = pcall(
        kit.quickly,
        tables.copy({
          source = "kernel void k(global int *y, int k) { *y = 1 + (k > 3); }",
          params = { K = { 1, 2, 3, 4, 5, 6 } },
          range = 1,
          args = function(p)
            return { cl.array("int", 1), p.K }
          end,
          verify = function(p, outputs)
            return outputs.y[1] > 0 and require("spec.ways").judge(p, outputs)
          end,
          journal = path,
        }, more or {})
      )
      scheduler.run_again = run_again
      return assert(ok and r, r)
    end
    local function all_but(k)
      return function(p)
        return p.K ~= k
      end
    end

    it("judges every row again, with one launch for those that gave the same outputs", function()
      ways = { judge = all_but(6) }
      local first = sweep()
      local again = sweep()
      assert.equal(2, launches)
      assert.same({ true, true, true, true, true, true }, kit.column(again.rows, "resumed"))
      for _, field in ipairs { "K", "status", "median" } do
        assert.same(kit.column(first.rows, field), kit.column(again.rows, field))
        assert.same(kit.column(first.rows, field), kit.column(journal.results(path).rows, field))
      end

      ways.judge = all_but(2)
      local changed = sweep()
      assert.same({ true, false, true, true, true, false }, kit.column(changed.rows, "resumed"))
      for _, r in ipairs { changed, journal.results(path), sweep() } do
        assert.same({ "ok", "wrong", "ok", "ok", "ok", "ok" }, kit.column(r.rows, "status"))
      end
    end)

    it("shows no row the arrays that verify has changed", function()
      ways = {}
      function ways.judge(_, outputs)
        local seen = outputs.y[1]
        outputs.y[1] = 7
        return seen ~= 7
      end
      sweep()
      assert.same({ ok = 6 }, sweep().counts)
    end)

    it("ships nothing where the check has become void", function()
      ways = { judge = all_but(6) }
      sweep()
      ways.judge = function()
        return 0
      end
      support.fails(sweep, "verify must return true")
      support.fails(function()
        cl.tuned(path)
      end, "no winner to ship", "an error stopped")
    end)

    it("keeps a metric that verify works out, and measures a row again rather than lose one", function()
      local function metric(p)
        return require("spec.ways").errors[p.K]
      end
      local more = { metrics = { error = metric } }
      local function errors_of(r)
        local found = {}
        for i, row in ipairs(r.rows) do
          found[i] = row.metrics.error
        end
        return found
      end
      local skipped
      for run_number = 1, 3 do
        ways = { errors = {} }
        function ways.judge(p)
          if run_number == 3 and p.K == 5 and not skipped then
            skipped = true
          else
            ways.errors[p.K] = p.K / 8
          end
          return true
        end
        local r = sweep(more)
        assert.equal(run_number == 2, r.rows[run_number == 3 and 6 or 5].resumed == true)
        assert.same(errors_of(r), errors_of(journal.results(path)))
        local found = errors_of(r)
        table.sort(found)
        assert.same({ 0.125, 0.25, 0.375, 0.5, 0.625, 0.75 }, found)
      end
    end)
  end)

  it("measures the rows of a run function again, whose kernel it cannot see", function()
    local function sweep(value)
      local program = support.queue():build(("kernel void k(global int *y) { *y = %d; }"):format(value))
      return kit.quickly {
        args = { cl.array("int", 1) },
        run = function(q, _, _, y)
          q:run(program:kernel(), 1, y)
        end,
        expect = { { 1 } },
        journal = path,
      }
    end
    assert.same({ ok = 1 }, sweep(1).counts)
    local again = sweep(2)
    assert.same({ wrong = 1 }, again.counts)
    assert.matches("cannot see what a run function depends on", kit.notes(again))
    assert.same({ wrong = 1 }, journal.results(path).counts)
  end)

  it("checks rows that ran with verify = false once they must agree", function()
    local function sweep(verify)
      local given = kit.in_place({ "good", "fine", "wrong" }, { expect = false, journal = path })
      given.verify = verify
      return cl.sweep(given)
    end
    assert.same({ ok = 3 }, sweep(false).counts)
    assert.is_string(cl.tuned(path).HOW)
    support.fails(sweep, "HOW=wrong gives other outputs")
    support.fails(function()
      cl.tuned(path)
    end, "no winner to ship")
    assert.same({ true, true, false }, kit.column(sweep(false).rows, "resumed"))
  end)

  it("tries a crash and a timeout once more, and keeps what fails twice #slow", function()
    if not kit.can_hang() or support.driver == "oclgrind" then return pending "a wild write ends no process here" end
    local function sweep()
      return cl.sweep(kit.sweep({ "good", "fine", "wild" }, { journal = path, workers = 1 }))
    end
    sweep()
    local unlucky = '"status":"timeout","message":"late","limits":[60,120],"unconfirmed":true,"other"'
    local text = support.read(path):gsub('("HOW":"fine"},)"status":"ok","median"', "%1" .. unlucky)
    support.write(path, text)
    assert.same({ "ok", "timeout", "crash" }, kit.column(journal.results(path).rows, "status"))
    local r = sweep()
    assert.same({ "ok", "ok", "crash" }, kit.column(r.rows, "status"))
    assert.same({ true, false, true }, kit.column(r.rows, "resumed"))
    assert.same({ false, false, false }, kit.column(journal.results(path).rows, "unconfirmed"))
  end)

  it("takes no row whose header only the driver can find", function()
    local variable = OPTION_VARIABLES[support.driver]
    if not variable then return pending "this driver takes no options from the environment" end
    local script = support.write(
      folder .. "/s.lua",
      [[
      local r = cl.sweep { source = '#include "elsewhere.h"\nkernel void k(global int *y) { *y = ONE; }', range = 1,
        args = { cl.array("int", 1) }, journal = arg[1], isolate = false, precision = 0.5, quiet = true }
      print(r.rows[1].status, r.rows[1].resumed, table.concat(r.notes))]]
    )
    support.write(folder .. "/elsewhere.h", "#define ONE 1\n")
    for _ = 1, 2 do
      local printed = support.lucl({ script, path }, { env = { [variable] = "-I" .. folder } })
      assert.matches("^ok\tnil\t.*The driver found a header that lucl cannot", printed)
    end
  end)

  -- Whether the one row was resumed, and what is said of it, for each environment in turn.
  local function runs_under(environments)
    local script = support.write(
      folder .. "/s.lua",
      [[
      local r = cl.sweep { source = "kernel void k(global int *y) { *y = 1; }", range = 1,
        args = { cl.array("int", 1) }, journal = arg[1], isolate = false, precision = 0.5, quiet = true }
      assert(select(2, cl.tuned(arg[1], q.device)).key == r.best.key)
      print(r.rows[1].resumed, r.devices[1].variant, table.concat(r.notes))]]
    )
    local resumed, said = {}, {}
    for i, env in ipairs(environments) do
      said[i] = support.lucl({ script, path }, { env = env })
      resumed[i] = said[i]:find "^true" ~= nil
    end
    return resumed, said
  end

  it("keeps rows apart by the options that the driver takes from the environment #slow", function()
    local variable = OPTION_VARIABLES[support.driver]
    if not variable then return pending "this driver takes no options from the environment" end
    local fast = { [variable] = "-DFAST" }
    local resumed, said = runs_under { {}, fast, {}, fast }
    assert.same({ false, false, true, true }, resumed)
    assert.matches(variable .. "=-DFAST", said[2], 1, true)
  end)

  it("keeps rows apart by the device's compute units #slow", function()
    if support.driver ~= "pocl" then return pending "only PoCL can be given a number of compute units" end
    local two, three = { POCL_MAX_PTHREAD_COUNT = "2" }, { POCL_MAX_PTHREAD_COUNT = "3" }
    local resumed, said = runs_under { two, three, two, three }
    assert.same({ false, false, true, true }, resumed)
    assert.matches("\t3 compute units\t", said[2])
    assert.equal(2, #journal.results(path).winners)

    local first, second = path, folder .. "/other.jsonl"
    path = second
    runs_under { three }
    local notes = require("lucl.results.merge").join({ first, second }, folder .. "/all.jsonl").notes
    assert.matches("j.jsonl had another number of compute units (2, not 3)", table.concat(notes), 1, true)
  end)

  it("resumes values that are not UTF-8, and whole floats that another program has made integers", function()
    local function resumed()
      local params = { HOW = { "good" }, NAME = { "caf\xe9", "caf\xe8" }, F = { 2.0 } }
      return kit.column(run(nil, { params = params, axes = { label = { "\xff" } } }).rows, "resumed")
    end
    resumed()
    support.write(path, (support.read(path):gsub("2%.0([],}])", "2%1")))
    assert.equal("float", math.type(cl.tuned(path).F))
    assert.same({ true, true }, resumed())
  end)

  it("does not reuse another device's or another driver's rows", function()
    run { "good" }
    local original = support.read(path)
    for _, field in ipairs { "driver", "platform" } do
      support.write(path, (original:gsub(('"%s":"'):format(field), "%0other ")))
      assert.is_nil(run({ "good" }).rows[1].resumed)
    end
  end)

  it("works out rates and metrics afresh for reused rows", function()
    run({ "good" }, { bytes = 1 })
    local r = run({ "good" }, { bytes = 512, metrics = { shown = kit.always } })
    for _, row in ipairs { r.best, journal.results(path).best } do
      assert.equal(512 / row.median, row.bandwidth)
    end
    assert.is_true(r.best.resumed)
  end)

  it("runs the baseline for its outputs alone when new points need them", function()
    local more = { expect = false, baseline = { HOW = "good" } }
    run({ "good" }, more)
    assert.same({ "ok", "wrong", "ok" }, kit.column(run({ "good", "wrong", "fine" }, more).rows, "status"))
    assert.equal(3, #kit.records(path, "row"))
  end)

  it("repeats only the row whose line was cut, and changes no byte that was there", function()
    run { "good", "wrong" }
    local whole = support.read(path)
    local cut = whole:sub(1, whole:find '"status":"wrong"')
    support.write(path, cut)
    local r = run { "good", "wrong" }
    assert.same({ true, false }, kit.column(r.rows, "resumed"))
    assert.equal(cut, support.read(path):sub(1, #cut))
    assert.equal("", kit.notes(journal.results(path)))
  end)

  it("blames a configuration that keeps killing a sweep that runs in place", function()
    run { "good" }
    local died = support.read(path):match '^(.*"type":"start"[^\n]*\n)'
    support.write(path, died)
    assert.equal("ok", run({ "good" }).rows[1].status)
    support.write(path, died .. died)
    assert.equal("crash", run({ "good" }).rows[1].status)
  end)

  it("refuses a file that is no journal, and leaves it alone", function()
    for content, why in pairs {
      ["a,b\n1,2\n"] = "is not a lucl journal",
      ['{"format":"lucl-journal","version":2}\n'] = "version 2",
    } do
      support.write(path, content)
      support.fails(function()
        run { "good" }
      end, path, why)
      assert.equal(content, support.read(path))
    end
    for place, why in pairs { [folder] = "a folder", [folder .. "/absent/j.jsonl"] = "no such file" } do
      path = place
      support.fails(function()
        run { "good" }
      end, why)
    end
  end)

  it("refuses a journal that another sweep is writing", function()
    local inner
    local r = run({ "good" }, {
      bytes = function()
        inner = inner or select(2, pcall(run, { "fine" }))
        return 1
      end,
    })
    assert.matches("in use by another sweep", inner)
    assert.equal(1, #kit.records(path, "sweep"))
    assert.equal("complete", r.stopped)
  end)

  it("says so when the disk is full, and resumes when there is room #slow", function()
    local sweep = kit.file(("return kit.sweep({ 'good', 'wrong', 'fine' }, { journal = %q })"):format(path))
    run { "good" }
    -- A limit on a file's size fails writes as a full disk does. The driver's own files must stay below it.
    local limit = 64 << 20
    local file = assert(io.open(path, "ab"))
    file:write((" "):rep(limit - file:seek "end" - 900), "\n"):close()
    local command = ("ulimit -f %d; exec %s/lucl sweep %s"):format(limit // 512, support.build, sweep)
    local _, stderr, code = support.spawn("sh", { "-c", command })
    assert.matches("cannot write to the journal .* its rows so far are safe", stderr)
    assert.equal(2, code)
    local r = run { "good", "wrong", "fine" }
    assert.same({ "ok", "wrong", "ok" }, kit.column(r.rows, "status"))
    assert.is_true(r.rows[1].resumed)
  end)
end)
