local Planner = require "lucl.sweep.planner"
local cl = require "lucl"
local definition = require "lucl.sweep.definition"
local journal = require "lucl.results.journal"
local kit = require "spec.sweep.kit"
local support = require "spec.support"

local OPTION_VARIABLES = { pocl = "POCL_EXTRA_BUILD_FLAGS", oclgrind = "OCLGRIND_BUILD_OPTIONS" }

describe("a sweep with a journal", function()
  local folder, path
  before_each(function()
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

  it("measures again after any change that could matter, and keeps the old rows", function()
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

  describe("whose verify reads a module", function()
    local function sweep(right)
      package.loaded["spec.right"] = right
      return kit.quickly {
        source = "kernel void k(global int *y, int value) { *y = value; }",
        params = { K = { 1, 2, 3 } },
        axes = { n = { 10, 20 } },
        range = 1,
        args = function(p)
          return { cl.array("int", 1), p.n + p.K }
        end,
        verify = function(_, outputs)
          return require "spec.right"(outputs.y[1])
        end,
        journal = path,
      }
    end
    local function up_to(limit)
      return function(value)
        return value > 0 and value <= limit
      end
    end

    it("measures all again once a verdict has changed either way, and then resumes", function()
      sweep(up_to(22))
      for _, limit in ipairs { 21, 23 } do
        local r = sweep(up_to(limit))
        assert.matches("stale: K=%d n=20 was %a+ and is now", kit.notes(r))
        assert.is_nil(table.unpack(kit.column(r.rows, "resumed")) or nil)
        for _, again in ipairs { r, journal.results(path), sweep(up_to(limit)) } do
          assert.same({ 6, limit - 17 }, { #again.rows, again.counts.ok })
        end
      end
      local r = sweep(up_to(23))
      assert.same({ true, true, true, true, true, true }, kit.column(r.rows, "resumed"))
      assert.equal("", kit.notes(r))
    end)

    it("fails only the row that passes now and then", function()
      sweep(up_to(23))
      local failed
      local r = sweep(function(value)
        local fails = value == 21 and not failed
        failed = failed or fails
        return value > 0 and not fails
      end)
      assert.same({ ok = 5, wrong = 1 }, r.counts)
      assert.equal(6, #kit.records(path, "start"))
    end)
  end)

  it("tries an overrun again, also one that shows only in repeated runs", function()
    local function sweep(step)
      package.loaded["spec.step"] = { step }
      return kit.quickly {
        source = "kernel void k(global int *y, int step) { y[0] += step; if (step && y[0] > 1) y[1] = 0; }",
        params = { K = { 1 } },
        args = { cl.array("int", 1) },
        run = function(q, p, program, y)
          q:run(program:kernel(), 1, y, p.K * require("spec.step")[1])
        end,
        journal = path,
      }
    end
    assert.same({ overrun = 1 }, sweep(1).counts)
    assert.is_true(sweep(1).rows[1].resumed)
    local r = sweep(0)
    assert.same({ ok = 1 }, r.counts)
    assert.matches("stale: K=1 was overrun and is now ok", kit.notes(r))
  end)

  it("verifies every row that a fixed tolerance passed, where the data is small", function()
    local function sweep(atol)
      local values = {}
      for i = 1, 30 do
        values[i] = i
      end
      return kit.quickly {
        source = "kernel void k(global float *y, int skip) { if (!skip) *y = 1e-9f; }",
        params = { K = values },
        range = 1,
        args = function(p)
          return { cl.array("float", 1), p.K == 30 and 1 or 0 }
        end,
        expect = { { 1e-9 } },
        metrics = {
          cost = function(p)
            return 2.0 ^ p.K
          end,
        },
        objective = { minimize = "cost" },
        atol = atol,
        journal = path,
      }
    end
    assert.same({ ok = 29, wrong = 1 }, sweep().counts)
    local first_release = support.read(path):gsub('"tolerance":"scaled"', '"other":1')
    support.write(path, first_release)
    assert.is_true(sweep().rows[1].resumed)
    support.write(path, (first_release:gsub('"status":"wrong"', '"status":"ok","median":1')))
    assert.matches("K=30 was ok and is now wrong", kit.notes(sweep()))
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

  it("keeps rows apart by the options that the driver takes from the environment", function()
    local variable = OPTION_VARIABLES[support.driver]
    if not variable then return pending "this driver takes no options from the environment" end
    local fast = { [variable] = "-DFAST" }
    local resumed, said = runs_under { {}, fast, {}, fast }
    assert.same({ false, false, true, true }, resumed)
    assert.matches(variable .. "=-DFAST", said[2], 1, true)
  end)

  it("keeps rows apart by the device's compute units", function()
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

  it("tries again what the first release stored of a full disk, but not an #error in such words", function()
    local source = "#error not enough memory for this tile\n" .. kit.SOURCE
    assert.equal("", kit.notes(run({ "good" }, { source = source })))
    assert.is_true(run({ "good" }, { source = source }).rows[1].resumed)
    support.write(path, (support.read(path):gsub('"message":"[^"]*"', '"message":"No space left on device"')))
    assert.is_nil(run({ "good" }, { source = source }).rows[1].resumed)
  end)

  it("keeps the first release's keys with reset, but not for batches, which it timed wrongly #driverless", function()
    local function digest(mode)
      local source = "kernel void k(global int *y) { *y += 1; }"
      local sweep = { source = source, range = 1, args = { cl.array("int", 1) }, reset = true, mode = mode }
      return Planner.new(definition.new(sweep)):task({}).digest
    end
    assert.equal("82ac894a6fd8dab941fb2749510030dd", digest "single")
    assert.are_not.equal("706096af4a0554878b149001c458aa2b", digest "batch")
  end)

  it("resumes values that are not UTF-8, also as the first release spelled them", function()
    local function resumed()
      local params = { HOW = { "good" }, NAME = { "caf\xe9", "caf\xe8" } }
      return kit.column(run(nil, { params = params, axes = { label = { "\xff" } } }).rows, "resumed")
    end
    resumed()
    assert.same({ true, true }, resumed())
    local lossy = support.read(path):gsub('"caf[^"]*"', '"caf\u{FFFD}"'):gsub('"label":"[^"]*"', '"label":"\u{FFFD}"')
    support.write(path, lossy)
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

  it("says so when the disk is full, and resumes when there is room", function()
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
