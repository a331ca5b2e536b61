local cl = require "lucl"
local journal = require "lucl.results.journal"
local kit = require "spec.sweep.kit"
local merge = require "lucl.results.merge"
local shard = require "lucl.results.shard"
local support = require "spec.support"
local tables = require "lucl.tables"

local function unchecked(ways, more)
  return cl.sweep(kit.in_place(ways, tables.copy({ expect = false }, more or {})))
end

local function disagree(ways, more, ...)
  support.fails(function()
    unchecked(ways, more)
  end, "gives other outputs than", "verify = false", ...)
end

describe("a sweep with no check", function()
  it("has a winner where all that work agree, and still verifies nothing", function()
    local r = unchecked { "refused", "good", "past", "fine" }
    assert.same({ "launch", "ok", "overrun", "ok" }, kit.column(r.rows, "status"))
    assert.is_false(r.verified)
    assert.equal("ok", r.best.status)
  end)

  it("stops where two differ, whichever came first, and its journal has no winner", function()
    for _, ways in ipairs { { "good", "wrong" }, { "idle", "good" } } do
      local more = { journal = support.tempdir() .. "/j.jsonl" }
      for _ = 1, 2 do
        disagree(ways, more, "HOW=" .. ways[1], "HOW=" .. ways[2])
        assert.is_nil(journal.results(more.journal).best)
        assert.is_false((pcall(cl.tuned, more.journal)))
      end
    end
  end)

  it("lets them differ with verify = false, also from a baseline", function()
    local r = unchecked({ "good", "wrong" }, { verify = false, baseline = { HOW = "idle" } })
    assert.same({ ok = 3 }, r.counts)
    assert.is_false(r.verified)
    assert.is_number(r.gain)
  end)

  it("compares new rows with resumed ones, and those that were never compared with each other", function()
    local more = { journal = support.tempdir() .. "/j.jsonl" }
    unchecked({ "good", "fine" }, more)
    disagree({ "wrong", "good", "fine" }, more)
    assert.same({ true, true }, kit.column(unchecked({ "good", "fine" }, more).rows, "resumed"))
    unchecked({ "good", "fine", "idle" }, tables.copy(more, { verify = false }))
    disagree({ "good", "fine", "idle" }, more)
  end)

  it("ships no winner where the kernel changes nothing, so that agreement is empty", function()
    local more = { journal = support.tempdir() .. "/j.jsonl" }
    more.args = { cl.array("int", kit.N), cl.array("int", kit.N) }
    local r = unchecked({ "good", "idle" }, more)
    assert.same({ ok = 2 }, r.counts)
    for _, results in ipairs { r, more.journal } do
      support.fails(function()
        cl.tuned(results)
      end, "changed no array")
    end
  end)

  it("ships no winner from shards that were not compared with each other", function()
    local path, parts = support.tempdir() .. "/j.jsonl", {}
    for index = 1, 2 do
      unchecked({ "good", "wrong" }, { journal = path, shard = index .. "/2" })
      parts[index] = shard.path(path, index, 2)
    end
    merge.join(parts, path)
    support.fails(function()
      cl.tuned(path)
    end, "never compared")
  end)

  it("compares only the arrays in outputs, and never a pipeline's intermediate ones", function()
    local x, partial, total = cl.array("int", 4):iota(1), cl.array("int", 4), cl.array("int", 1)
    local function sums(qualifier, outputs)
      return kit.quickly {
        source = ([[kernel void sum(global int *to, global %s int *from, int count) {
          for (int j = 0; j < count; j++) to[get_global_id(0)] += from[get_global_id(0) * count + j]; }]]):format(
          qualifier
        ),
        params = { PARTS = { 2, 4 } },
        pipeline = function(p)
          return {
            { range = p.PARTS, args = { partial, x, 4 // p.PARTS } },
            { range = 1, args = { total, partial, 4 } },
          }
        end,
        outputs = outputs,
      }
    end
    assert.same({ ok = 2 }, sums("const").counts)
    assert.same({ ok = 2 }, sums("", { "to" }).counts)
    support.fails(function()
      sums ""
    end, "from: ", "list them in outputs")
  end)
end)
