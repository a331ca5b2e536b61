local cl = require "lucl"
local kit = require "spec.sweep.kit"
local support = require "spec.support"

local function statuses(sweep)
  return kit.column(cl.sweep(sweep).rows, "status")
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

  it("refuses to go on from a baseline that fails or does nothing", function()
    for how, why in pairs { past = "HOW=past failed", idle = "changed none of its arrays" } do
      support.fails(function()
        cl.sweep(kit.in_place({ "good" }, { expect = false, baseline = { HOW = how } }))
      end, why)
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
