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
    local r = cl.sweep(kit.in_place({ "wrong" }, { expect = false, baseline = { HOW = "good" }, outputs = { "x" } }))
    assert.same({ "good", "wrong" }, kit.column(r.rows, "HOW"))
    assert.same({ ok = 2 }, r.counts)
  end)

  it("says when a configuration changes an array that the baseline leaves alone", function()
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
        rtol = outputs and 0,
        atol = outputs and 0,
        range = 2,
        args = { cl.array("float", n), cl.array("float", n):iota(1), cl.array("float", { 0 / 0, 1 / 0 }) },
      }
    end
    for _, n in ipairs { 2, 1 << 18 } do -- a GPU compares the larger where it lies
      local r = sweep(nil, n)
      assert.same({ ok = 2 }, r.counts)
      assert.matches("^SPOIL=1 changes x, which the baseline leaves alone[^\n]*$", kit.notes(r))
    end
    assert.same({ ok = 1, wrong = 1 }, sweep({ "x", "y" }, 2).counts)
    assert.equal("", kit.notes(sweep({ "y" }, 2)))
  end)

  it("refuses to go on from a baseline that fails or does nothing", function()
    for how, why in pairs { past = "HOW=past failed", idle = "changed none of its arrays" } do
      support.fails(function()
        cl.sweep(kit.in_place({ "good" }, { expect = false, baseline = { HOW = how } }))
      end, why)
    end
  end)

  it("fails a kernel that writes nothing where the true values are tiny", function()
    for _, check in ipairs { { baseline = { SKIP = 0 } }, { expect = { y = { 1e-9, 2e-9 } } } } do
      check.source =
        "kernel void k(global float *y) { if (!SKIP) y[get_global_id(0)] = 1e-9f * (get_global_id(0) + 1); }"
      check.params, check.range, check.args = { SKIP = { 0, 1 } }, 2, { cl.array("float", 2) }
      local r = kit.quickly(check)
      assert.same({ "ok", "wrong" }, kit.column(r.rows, "status"))
      assert.equal("", kit.notes(r))
    end
  end)

  it("says that it proves nothing where untouched outputs would pass", function()
    local function positive(_, outputs)
      return outputs.y:min() >= 0
    end
    local function doubled(_, outputs)
      return assert(outputs.y[1] == 2)
    end
    local inputs = { x = cl.array("int", kit.N):iota(1) }
    for more, vacuous in pairs {
      [{ atol = 1000 }] = true,
      [{ expect = inputs }] = true,
      [{ expect = false, baseline = { HOW = "good" }, outputs = { "x" } }] = true,
      [{ expect = false, verify = positive }] = true,
      [{ expect = inputs, verify = positive }] = true,
      [{ verify = positive }] = false,
      [{ expect = inputs, verify = doubled }] = false,
    } do
      assert.equal(vacuous, tostring(cl.sweep(kit.in_place({ "good" }, more))):find "proves nothing" ~= nil)
    end
  end)

  it("names the one output of several that proves nothing, but not an input that is to stay", function()
    local x = cl.array("int", { 5 })
    local r = kit.quickly {
      source = "kernel void k(global int *y, global float *z, global int *x) { *y = *x; }",
      range = 1,
      args = { cl.array("int", 1), cl.array("float", 1), x },
      expect = { y = x, z = 1e-9, x = x },
      atol = 1e-6,
    }
    assert.equal("The expected z proves nothing: the array would pass if no kernel wrote to it.", kit.notes(r))
  end)

  it("says when verify reads what args leaves for it", function()
    local latest
    local r = cl.sweep {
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
    assert.equal(r.counts.wrong ~= nil, kit.notes(r):find "only because verify reads" ~= nil)
    assert.equal(
      "",
      kit.notes(cl.sweep(kit.in_place({ "good", "wrong" }, { expect = false, verify = sixth_is_right })))
    )
  end)

  it("says when most expected values hide below the tolerance of a large one", function()
    local r = kit.quickly {
      source = "kernel void k(global float *y) { y[0] = 1; }",
      range = 1,
      args = { cl.array("float", 4) },
      expect = { { 1, 1e-9, 1e-9, 1e-9 } },
    }
    assert.matches("has 3 of its 4 nonzero values within", kit.notes(r))
  end)

  it("accepts a number from verify, and says so", function()
    local r = cl.sweep(kit.in_place({ "wrong" }, {
      expect = false,
      verify = function(_, outputs)
        return math.abs(outputs.y[6] - 12)
      end,
    }))
    assert.same({ ok = 1 }, r.counts)
    assert.matches("WARNING: verify returned a number", tostring(r))
  end)

  it("matches a baseline's NaN with NaN, and says so", function()
    local r = kit.quickly {
      source = "kernel void k(global float *y) { y[0] = 1; y[1] = HOW == 2 ? 0 : NAN; }",
      params = { HOW = { 0, 1, 2 } },
      range = 1,
      args = { cl.array("float", 2) },
      baseline = { HOW = 0 },
    }
    assert.same({ "ok", "ok", "wrong" }, kit.column(r.rows, "status"))
    assert.matches("baseline's y holds 1 NaN", kit.notes(r))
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
    end, "new random numbers")
    more.args = new_output
    assert.same({ "ok", "wrong" }, statuses(kit.in_place({ "good", "wrong" }, more)))
    assert.matches("why nothing passed", kit.notes(cl.sweep(kit.in_place({ "good" }, { args = new_input }))))
  end)

  it("says when a wrong configuration had other inputs than the baseline", function()
    local function seeded(p)
      return { cl.array("int", kit.N), cl.array("int", kit.N):random(#p.HOW + #p.HOW:match "g?", 0, 1000) }
    end
    local more = { expect = false, baseline = { HOW = "good" } }
    assert.equal("", kit.notes(cl.sweep(kit.in_place({ "good", "wrong" }, more))))
    more.args = seeded
    assert.matches("HOW=fine is given other arrays", kit.notes(cl.sweep(kit.in_place({ "good", "fine" }, more))))
  end)

  it("says when the baseline does not reproduce itself", function()
    local runs = 0
    local r = kit.quickly {
      source = "kernel void k(global int *y, int value) { *y = value; }",
      params = { A = { 1 } },
      args = { cl.array("int", 1) },
      run = function(queue, _, program, y)
        runs = runs + 1
        queue:run(program:kernel(), 1, y, runs)
      end,
      baseline = { A = 1 },
    }
    assert.matches("does not reproduce its own outputs", kit.notes(r))
  end)

  it("says when arguments share memory on the host", function()
    local whole = cl.array("int", 2 * kit.N)
    local front = whole:slice(1, kit.N)
    for other, shares in pairs {
      [whole] = true,
      [front:reshape { 8, 8 }] = true,
      [whole:slice(kit.N, kit.N)] = true,
      [whole:slice(kit.N + 1)] = false,
      [front] = false,
    } do
      local r = cl.sweep(kit.in_place({ "good" }, { args = { front, other }, expect = false }))
      assert.equal(shares, kit.notes(r):find "argument 1 and argument 2 share memory" ~= nil)
    end
  end)

  it("says when nothing was verified", function()
    local r = cl.sweep(kit.in_place({ "wrong" }, { expect = false }))
    assert.is_false(r.verified)
    assert.equal("ok", r.best.status)
    assert.matches("verified", tostring(r))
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
