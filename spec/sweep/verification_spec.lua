local cl = require "lucl"
local kit = require "spec.sweep.kit"
local support = require "spec.support"

local function statuses(sweep)
  return kit.column(cl.sweep(sweep).rows, "status")
end

local function sixth_is_right(_, outputs)
  return outputs.y[6] == 12
end

describe("verification", function()
  it("takes expect by name, by position, by array, and as a list", function()
    local y, x, doubled = cl.array("int", kit.N), cl.array("int", kit.N):iota(1), cl.array("int", kit.N):iota(2, 2)
    for _, expect in ipairs { { doubled }, { [y] = doubled }, { y = doubled:totable(), x = x } } do
      assert.same({ "ok", "wrong" }, statuses(kit.in_place({ "good", "wrong" }, { args = { y, x }, expect = expect })))
    end
    assert.equal(0, y:sum())
  end)

  it("applies rtol and atol", function()
    local sweep = {
      source = "kernel void k(global float *y) { y[0] = 100 + OFF; }",
      params = { OFF = { 0.5, 2 } },
      range = 1,
      args = { cl.array("float", 1) },
      expect = { y = { 100 } },
      isolate = false,
      precision = 0.5,
      quiet = true,
    }
    assert.same({ "wrong", "wrong" }, statuses(sweep))
    sweep.rtol = 0.01
    assert.same({ "ok", "wrong" }, statuses(sweep))
    sweep.atol = 3
    assert.same({ "ok", "ok" }, statuses(sweep))
  end)

  it("starts every trial from the caller's data, though the kernel works in place", function()
    local x = cl.array("int", { 1, 2 })
    local r = cl.sweep {
      source = "kernel void k(global int *to, global int *from) { to[1] += 10; to[0] = from[1]; }",
      params = { TRY = { 1, 2, 3 } },
      range = 1,
      args = { x, x },
      expect = { from = { 12, 12 } },
      precision = 0.5,
      quiet = true,
    }
    assert.same({ ok = 3 }, r.counts)
  end)

  it("hands verify the point and the outputs, in the calling process", function()
    local seen = {}
    local r = cl.sweep(kit.sweep({ "good", "wrong" }, {
      expect = false,
      verify = function(p, outputs)
        seen[p.HOW] = outputs.y[6]
        assert.equal(outputs.y, outputs[1])
        return outputs.y[6] == 2 * outputs.x[6], "six is off"
      end,
    }))
    assert.same({ good = 12, wrong = 13 }, seen)
    assert.same({ false, "six is off" }, kit.column(r.rows, "message"))
    assert.equal("verify", r.verified)
  end)

  it("compares with the baseline, which goes first and counts against the budget", function()
    local more = { expect = false, baseline = { HOW = "fine" }, strategy = "grid", budget = { count = 4 } }
    local r = cl.sweep(kit.sweep({ "wrong", "idle", "good", "past", "fine" }, more))
    assert.same({ "fine", "wrong", "idle", "good" }, kit.column(r.rows, "HOW"))
    assert.same({ "ok", "wrong", "wrong", "ok" }, kit.column(r.rows, "status"))
    assert.equal("baseline", r.verified)
    assert.equal("count", r.stopped)
    assert.is_true(r.gain >= 1 and r.gain_ci[1] <= r.gain_ci[2])
  end)

  it("takes a baseline from outside the space, and compares only the named outputs", function()
    local more = { expect = false, baseline = { HOW = "good" }, outputs = { "y" }, strategy = "grid" }
    for count, ways in pairs { [2] = { "good", "wrong" }, [3] = { "good", "wrong", "fine" } } do
      more.budget = { count = count }
      local r = cl.sweep(kit.in_place({ "wrong", "fine" }, more))
      assert.same(ways, kit.column(r.rows, "HOW"))
      assert.same({ ok = count - 1, wrong = 1 }, r.counts)
      assert.equal(count == 2 and "count" or "complete", r.stopped)
    end
  end)

  it("fails a configuration that changes an array which the baseline leaves alone, unless outputs omits it", function()
    local function sweep(outputs, n)
      return kit.quickly {
        source = [[kernel void k(global float *y, global float *x, global float *kept) {
          int i = get_global_id(0);
          y[i] = x[i] + 1;
          if (SPOIL && i == 1) x[i] = nextafter(x[i], 0.0f);
        }]],
        params = { SPOIL = { 0, 1 } },
        baseline = { SPOIL = 0 },
        outputs = outputs,
        range = 2,
        args = { cl.array("float", n), cl.array("float", n):iota(1), cl.array("float", { 0 / 0, 1 / 0 }) },
      }
    end
    for _, n in ipairs { 2, 1 << 18 } do -- a GPU compares the larger where it lies
      local r = sweep(nil, n)
      assert.same({ "ok", "wrong" }, kit.column(r.rows, "status"))
      assert.matches("^x: 1 of .*the baseline leaves this array alone.*outputs", r.rows[2].message)
    end
    assert.same({ ok = 2 }, sweep({ "y" }, 2).counts)
  end)

  it("refuses to go on from a baseline that fails", function()
    support.fails(function()
      cl.sweep(kit.in_place({ "good" }, { expect = false, baseline = { HOW = "past" } }))
    end, "the baseline HOW=past failed")
  end)

  it("refuses a verify that passes untouched arrays, unless expect does not", function()
    local function positive(_, outputs)
      return outputs.y:min() >= 0
    end
    local function doubled(_, outputs)
      return assert(outputs.y[1] == 2)
    end
    local inputs = { x = cl.array("int", kit.N):iota(1) }
    for _, more in ipairs {
      { expect = false, verify = positive },
      { expect = false, verify = positive, baseline = { HOW = "good" } },
      { expect = inputs, verify = positive },
    } do
      support.fails(function()
        cl.sweep(kit.in_place({ "good" }, more))
      end, "a kernel that writes nothing would pass")
    end
    for _, more in ipairs { { verify = positive }, { expect = inputs, verify = doubled } } do
      assert.same({ ok = 1 }, cl.sweep(kit.in_place({ "good" }, more)).counts)
    end
  end)

  it("takes a verify that compares each configuration with the one before", function()
    local last
    local function as_before(_, outputs)
      local before = last or outputs.y
      last = outputs.y
      return before:bytes() == last:bytes()
    end
    assert.same({ "ok", "ok" }, statuses(kit.in_place({ "good", "fine" }, { expect = false, verify = as_before })))
  end)

  it("refuses a verify that reads a second output and passes it untouched, but takes scratch space", function()
    local function sweep(verify, expect)
      return kit.quickly {
        source = "kernel void k(global int *y, global int *z, global int *x) { *y = *x; *z = *x + 1; }",
        range = 1,
        args = { cl.array("int", 1), cl.array("int", 1), cl.array("int", { 5 }) },
        verify = verify,
        expect = expect,
      }
    end
    local function loose(_, outputs)
      return outputs.y[1] == 5 and outputs.z[1] < 7
    end
    for _, expect in ipairs { false, { y = 5 } } do
      support.fails(function()
        sweep(loose, expect or nil)
      end, "verify reads z, but passes it")
    end
    assert.same({ ok = 1 }, sweep(loose, { z = 6 }).counts)
    local function ignores_z_and_spoils_x(_, outputs)
      local passes = outputs.y[1] == outputs.x[1]
      outputs.x[1] = 0
      return passes
    end
    assert.same({ ok = 1 }, sweep(ignores_z_and_spoils_x).counts)
  end)

  it("lets no run function pass on what an earlier one left in its own buffers", function()
    local queue = support.queue()
    local kernel = queue:build("kernel void k(global int *y) { y[get_global_id(0)] = 3; }"):kernel()
    local y = queue:buffer(cl.array("int", 8))
    local function sweep(verify)
      local function run(q, p)
        q:run(kernel, p.COUNT, y)
      end
      return kit.quickly { params = { COUNT = { 8, 1 } }, strategy = "grid", run = run, verify = verify }
    end
    local function sum_from(least)
      return function()
        return queue:read(y):sum() >= least
      end
    end
    assert.same({ "ok", "wrong" }, kit.column(sweep(sum_from(24)).rows, "status"))
    support.fails(function()
      sweep(sum_from(0))
    end, "a kernel that writes nothing would pass")
    support.fails(function()
      cl.tuned(sweep(nil))
    end, "takes no array from args")
  end)

  it("ships no winner of configurations that agree only on NaNs", function()
    local source = "kernel void k(global float *y, float x) { *y = x * A; }"
    local args = { cl.array("float", 1), 0 / 0 }
    support.fails(function()
      cl.tuned(kit.quickly { source = source, params = { A = { 1, 2 } }, range = 1, args = args })
    end, "only NaNs")
  end)

  it("starts every run from the data in a run function's own buffers, where reset asks for it", function()
    local queue = support.queue()
    local kernel = queue:build("kernel void k(global int *y) { *y += 1; }"):kernel()
    local y = queue:buffer(cl.array("int", 1))
    local function run(q)
      q:run(kernel, 1, y)
    end
    kit.quickly { params = { A = { 1, 2 } }, run = run, reset = true, verify = false }
    assert.is_true(queue:read(y)[1] <= 1)
  end)

  it("raises where verify fails a row by what args left for a later point", function()
    local latest
    support.fails(function()
      cl.sweep {
        source = "kernel void k(global int *y, int value) { *y = value; }",
        params = { V = { 1, 2, 3 } },
        range = 1,
        args = function(p)
          latest = p.V
          return { cl.array("int", 1), p.V }
        end,
        verify = function(_, outputs)
          return outputs.y[1] == latest
        end,
        workers = 1,
        precision = 0.5,
        quiet = true,
      }
    end, "reads what the sweep's other functions change")
    assert.equal(
      "",
      kit.notes(cl.sweep(kit.in_place({ "good", "wrong" }, { expect = false, verify = sixth_is_right })))
    )
  end)

  it("refuses any verdict of verify that is not true or false", function()
    for _, verdict in ipairs { 0, 1e-9, "wrong", {} } do
      local function verify()
        return verdict
      end
      support.fails(function()
        cl.sweep(kit.in_place({ "good" }, { verify = verify }))
      end, "at HOW=good: verify must return true, or false")
    end
  end)

  it("names inputs that are new at each call, unless they do no harm", function()
    local seed = 0
    local function fresh()
      seed = seed + 1
      return cl.array("int", kit.N):random(seed, 0, 1000)
    end
    local function new_input()
      return { cl.array("int", kit.N), fresh() }
    end
    local function new_output()
      return { fresh(), cl.array("int", kit.N):iota(1) }
    end
    local more = { expect = false, baseline = { HOW = "good" }, args = new_input }
    support.fails(function()
      cl.sweep(kit.in_place({ "good", "fine" }, more))
    end, "does not reproduce its own outputs", "random numbers")
    more.args = new_output
    assert.same({ "ok", "wrong" }, statuses(kit.in_place({ "good", "wrong" }, more)))
    assert.matches("why nothing passed", kit.notes(cl.sweep(kit.in_place({ "good" }, { args = new_input }))))
  end)

  it("says when a wrong configuration had other inputs than the baseline", function()
    local function seeded(p)
      return { cl.array("int", kit.N), cl.array("int", kit.N):random(#p.HOW + #p.HOW:match "g?", 0, 1000) }
    end
    local more = { expect = false, baseline = { HOW = "good" }, args = seeded }
    assert.matches("baseline was given other arrays", cl.sweep(kit.in_place({ "good", "fine" }, more)).rows[2].message)
  end)

  it("refuses a baseline that does not reproduce itself", function()
    local runs = 0
    support.fails(function()
      kit.quickly {
        source = "kernel void k(global int *y, int value) { *y = value; }",
        params = { A = { 1 } },
        args = { cl.array("int", 1) },
        run = function(queue, _, program, y)
          runs = runs + 1
          queue:run(program:kernel(), 1, y, runs)
        end,
        baseline = { A = 1 },
      }
    end, "the baseline A=1 does not reproduce its own outputs")
  end)

  it("takes the crown from a finalist that fails when it is tried again", function()
    local trials, path = 0, support.tempdir() .. "/j.jsonl"
    local r = cl.sweep(kit.in_place({ "good" }, {
      journal = path,
      verify = function()
        trials = trials + 1
        return trials == 1
      end,
    }))
    assert.is_nil(r.best)
    assert.matches("passed once", r.rows[1].message)
    assert.same({ wrong = 1 }, require("lucl.results.journal").results(path).counts)
  end)

  it("guards the bytes right after an array of any length", function()
    local r = cl.sweep {
      source = "kernel void k(global uchar *y, int at) { y[at] = 0; }",
      params = { AT = { 4, 5 } },
      range = 1,
      args = function(p)
        return { cl.array("uchar", 5), p.AT }
      end,
      isolate = false,
      precision = 0.5,
      quiet = true,
    }
    assert.same({ "ok", "overrun" }, kit.column(r.rows, "status"))
  end)
end)
