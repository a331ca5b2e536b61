local cl = require "lucl"
local kit = require "spec.sweep.kit"
local support = require "spec.support"
local tables = require "lucl.tables"

-- `tuned` does not compile without its parameter, and `plain` is wrong with it.
local SOURCE = [[
#define TWICE(v) twice(v)
int twice(int v) { return 2 * v; }
int slip(int i) { return SLIP * (i == 3); } /* } */
kernel void tuned(global int *y, global int *x) {
  #pragma unroll
  for (int i = get_global_id(0), j = 0; j < 1; j++) {
    y[i] = 2 * x[i] + slip(i);
#if SLIP == 9
    y[i] -= slip(i), x[i] = 0;
#endif
  }
}
kernel void plain(global int *x, global const int *y) {
#ifndef SLIP
  for (int i = 0; i < COUNT; i++) x[i] = TWICE(y[i]);
#endif
}]]

local function sweep(more)
  return tables.copy({
    source = SOURCE,
    kernel = "tuned",
    defines = { COUNT = 8 },
    params = { SLIP = { 5, 0 } },
    range = 8,
    args = { cl.array("int", 8), cl.array("int", 8):iota(1) },
    reference = { kernel = "plain", range = 1 },
  }, more or {})
end

describe("a sweep's reference", function()
  it("is built with no parameters, and gives the outputs, whatever it calls them", function()
    local r = kit.quickly(sweep { params = { SLIP = { 5, 0, 9 } } })
    assert.same({ "wrong", "ok", "wrong" }, kit.column(r.rows, "status"))
    assert.equal("reference", r.verified)
    assert.same({ absolute = 5, relative = 5 / 8, ulps = 5 }, r.rows[1].error)
    assert.same({ absolute = 0, relative = 0, ulps = 0 }, r.best.error)
    assert.matches("^x: .*the reference leaves this array alone", r.rows[3].message)
  end)

  it("checks the baseline too, in workers, and a change to it is not resumed over #slow", function()
    local given = sweep { baseline = { SLIP = 5 }, journal = support.tempdir() .. "/j.jsonl", quiet = true }
    given.precision, given.timeout = 0.5, 60
    assert.same({ "wrong", "ok" }, kit.column(cl.sweep(given).rows, "status"))
    assert.same({ true, true }, kit.column(cl.sweep(given).rows, "resumed"))
    given.reference = { kernel = "tuned", range = 8, defines = { SLIP = 5 } }
    local r = cl.sweep(given)
    assert.same({ false, false }, kit.column(r.rows, "resumed"))
    assert.equal(5, r.best.params.SLIP)
  end)

  it("may take arguments of its own at each size, beside a pipeline with scratch space #slow", function()
    local values, partial, total = cl.array("int", 16):iota(1), cl.array("int", 4), cl.array("int", 1)
    local r = kit.quickly {
      source = [[kernel void sum(global int *to, global const int *from, int count) {
        to[get_global_id(0)] = 0;
        for (int j = 0; j < count; j++) to[get_global_id(0)] += from[get_global_id(0) * count + j];
      }]],
      params = { PARTS = { 2, 3 } },
      axes = { n = { 8, 12 } },
      pipeline = function(p)
        return {
          { range = p.PARTS, args = { partial, values, p.n // p.PARTS } },
          { range = 1, args = { total, partial, p.PARTS } },
        }
      end,
      reference = {
        range = 1,
        args = function(p)
          return { total, values, p.n }
        end,
      },
    }
    assert.same({ "ok", "wrong", "ok", "ok" }, kit.column(r.rows, "status"))
  end)

  it("is refused where it can verify nothing", function()
    for why, more in pairs {
      ["the reference needs a range"] = { reference = { kernel = "plain" } },
      ["has no kernel 'plane'"] = { reference = { kernel = "plane", range = 1 } },
      ["expect or reference, not both"] = { expect = { y = 1 } },
      ["reference or verify = false, not both"] = { verify = false },
      ["the reference changed none"] = { args = { cl.array("int", 8), cl.array("int", 8) } },
      ["It is built with no parameters"] = { reference = { range = 8 } },
      ["whose functions get only the axes"] = {
        reference = {
          range = function(p)
            return 8 // p.SLIP
          end,
        },
      },
    } do
      support.fails(function()
        kit.quickly(sweep(more))
      end, why)
    end
  end)
end)
