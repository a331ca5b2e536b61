local cl = require "lucl"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local kit = require "spec.sweep.kit"
local support = require "spec.support"
local timing = require "lucl.worker.timing"

describe("the largest error of an array", function()
  local function of(type, got, wanted, wanted_type)
    local found = core.largest_error(cl.array(type, got), cl.array(wanted_type or type, wanted))
    return { found.absolute, found.relative, found.ulps }
  end

  it("takes each kind from wherever it is largest, and counts ulps in the output's type", function()
    assert.same({ 2 ^ -13, 2 ^ -20, 8 }, of("float", { 1024 + 2 ^ -13, 1 + 2 ^ -20 }, { 1024, 1 }))
    assert.same({ 2 ^ -9, 2 ^ -9, 2 }, of("half", { 1 + 2 ^ -9 }, { 1 }, "double"))
    assert.same({ 2 ^ -1073, 2, 2 }, of("double", { -2 ^ -1074 }, { 2 ^ -1074 }))
    assert.same({ 1, 2 ^ -62, 1 }, of("long", { (1 << 62) + 1 }, { 1 << 62 }))
    assert.same({ 3, 0.5, 3 }, of("int3", { { 1, 2, 3 } }, { { 1, 4, 0 } }))
  end)

  it("is nothing where both sides are NaN, infinite or zero, and infinite where only one is", function()
    assert.same({ 0, 0, 0 }, of("float", { 0 / 0, math.huge, -0.0 }, { -(0 / 0), math.huge, 0 }))
    assert.same({ math.huge, math.huge, math.huge }, of("float", { 0 / 0, 1 }, { 1, 2 }))
  end)
end)

describe("the rows of a sweep", function()
  local folder, given, r
  setup(function()
    folder = support.tempdir()
    given = {
      source = [[kernel void copy(global float *y, global const float *x, local float *room) {
        #ifdef OFF
        y[get_global_id(0)] = as_float(as_int(x[get_global_id(0)]) + OFF);
        #else
        y[get_global_id(0)] = x[get_global_id(0)];
        #endif
      }]],
      params = { OFF = { cl.undefined, 3, 0x40000001 } },
      range = 4,
      args = { cl.array("float", 4), cl.array("float", 4):fill(1), cl.scratch(64) },
      expect = { y = { 1, 1, 1, 1 } },
      objective = "wall",
      journal = folder .. "/j.jsonl",
    }
    r = kit.quickly(given)
  end)

  it("have their errors, and a wall time that can be the objective", function()
    local none, some, infinite = table.unpack(r.rows)
    assert.same({ absolute = 0, relative = 0, ulps = 0 }, none.error)
    assert.same({ absolute = 3 * 2 ^ -23, relative = 3 * 2 ^ -23, ulps = 3 }, some.error)
    assert.same({ "wrong", math.huge }, { infinite.status, infinite.error.ulps })
    assert.same({ r.best.wall, r.best.wall_ci }, { r.best.score, r.best.score_ci })
    assert.is_true(r.best.wall > 0 and r.best.first.wall > 0)
    assert.same({ 2, 1, 0, 0 }, { r.counts.ok, r.counts.wrong, r.counts.crash, r.counts.build })
  end)

  it("have the local memory, where the driver tells it", function()
    local bytes = r.best.local_memory
    assert.is_true(drivers.hides_local_memory(support.queue().device) and bytes == nil or bytes >= 256)
  end)

  it("keep all that in the journal and in every format", function()
    local function assert_same_facts(copy)
      for i, row in ipairs(r.rows) do
        for _, field in ipairs { "params", "error", "local_memory", "registers", "spills" } do
          assert.same(row[field], copy.rows[i][field])
        end
      end
    end
    local copies = { cl.results(given.journal) }
    for _, ending in ipairs { ".json", ".t4.json", ".csv" } do
      table.insert(copies, cl.results(r:save(folder .. "/saved" .. ending)))
    end
    for _, copy in ipairs(copies) do
      assert_same_facts(copy)
      assert.near(r.best.wall, copy.best.score, 1e-12)
      assert.near(r.best.wall_ci[2], copy.best.score_ci[2], 1e-12)
    end
    -- Resuming measures again what a busy machine disturbed, so its times may differ.
    local resumed = kit.quickly(given)
    assert_same_facts(resumed)
    assert.same({ resumed.best.wall, resumed.best.wall_ci }, { resumed.best.score, resumed.best.score_ci })
  end)

  it("leave a metric its name, even as the objective", function()
    local function unless_undefined(p)
      return p.OFF == 3 and 7 or nil
    end
    local metrics = { wall = unless_undefined, registers = unless_undefined }
    local more = { metrics = metrics, objective = { minimize = "wall" }, journal = folder .. "/metrics.jsonl" }
    local results = kit.quickly(require("lucl.tables").copy(given, more))
    assert.same({ 3, 7 }, { results.best.params.OFF, results.best.score })
    assert.same({ wall = 7, registers = 7 }, cl.results(results:save(folder .. "/metrics.csv")).best.metrics)
  end)

  it("ship no define for a parameter that is undefined", function()
    local results = require("lucl.results").new { rows = { r.rows[1] }, objective = r.objective }
    assert.same({}, (cl.tuned(results)))
    assert.equal("\n", require("lucl.report").render(results, "defines"))
  end)
end)

describe("the finals of many sizes", function()
  local finals = timing.finals
  after_each(function()
    timing.finals = finals
  end)

  local function sizes_held(fails)
    local held = {}
    function timing.finals(queue, configurations, request, allow)
      table.insert(held, #configurations)
      if fails and request.joint then error "the joint finals failed" end
      return finals(queue, configurations, request, allow)
    end
    local r = kit.quickly {
      source = "kernel void set(global int *y, int n) { y[0] = n; }",
      axes = { n = { 1, 2, 3, 4 } },
      range = 1,
      reset = false,
      args = function(p)
        return { cl.array("int", 1), p.n }
      end,
      reference = { range = 1 },
    }
    assert.same({ true, true, true, true }, kit.column(r.winners, "finalist"))
    assert.same({ false, false, false, false }, kit.column(r.winners, "ratio"))
    return held
  end

  it("decide each size alone, whether they are held together or that fails", function()
    assert.is_true(#sizes_held(false) >= 1)
    assert.is_true(#sizes_held(true) >= 4)
  end)
end)
