local cl = require "lucl"
local kit = require "spec.sweep.kit"
local support = require "spec.support"
local tables = require "lucl.tables"

-- On its own output it has nothing left to do. The work outlasts a time slice, so that a busy machine cannot hide that.
local DRAIN = "kernel void drain(global volatile int *left) { while (left[0] > 0) left[0]--; }"
local WORK = ({ oclgrind = 4e4, nvidia = 1e4 })[support.driver] or 2e6

describe("a kernel whose time depends on data that it changes", function()
  local left = cl.array("int", { WORK })
  local step = { range = 1, args = { left } }

  local function restored(more)
    local sweep = { source = DRAIN, isolate = false, precision = 0.5, quiet = true }
    local best = cl.sweep(tables.copy(sweep, more)).best
    return { best.first.restored or false, best.restored or false }
  end

  it("has it restored in its first measurement and in the finals, however it is launched", function()
    local function run(queue, _, program, buffer)
      queue:run(program:kernel(), 1, buffer)
    end
    for _, more in ipairs {
      step,
      tables.copy(step, { isolate = true }),
      tables.copy(step, { mode = "batch" }),
      { pipeline = { step, step } },
      { run = run, args = { left } },
    } do
      assert.same({ true, true }, restored(more))
    end
  end)

  it("has it restored where there is no room to find out whether that matters", function()
    local snapshot = require "lucl.measure.snapshot"
    local fits = snapshot.fits
    finally(function()
      snapshot.fits = fits
    end)
    function snapshot.fits()
      return false
    end
    assert.same({ true, true }, restored(step))
  end)

  it("is left alone with reset = false", function()
    assert.same({ false, false }, restored(tables.copy(step, { reset = false })))
  end)
end)

describe("a kernel that goes out of bounds on its own output", function()
  local function append(more)
    local sweep = {
      source = "kernel void append(global int *count, global int *list) { list[min(atomic_inc(count), 2)] = 7; }",
      params = { TRY = { 1, 2 } },
      range = 1,
      args = { cl.array("int", 1), cl.array("int", 2) },
    }
    return kit.quickly(tables.copy(sweep, more))
  end

  it("is timed on the given data, unless reset is false", function()
    local r = append {}
    assert.same({ ok = 2 }, r.counts)
    assert.same({ true, true }, kit.column(r.rows, "restored"))
    assert.same({ ok = 2 }, append({ reset = true, mode = "batch" }).counts)
    assert.same({ overrun = 2 }, append({ reset = false }).counts)
  end)
end)

describe("a run function that goes out of bounds once while it is timed", function()
  it("is an overrun, though its data is restored", function()
    local runs = 0
    local r = kit.quickly {
      source = "kernel void k(global int *y, int at) { y[at] = 1; }",
      args = { cl.array("int", 1) },
      run = function(queue, _, program, y)
        runs = runs + 1
        queue:run(program:kernel(), 1, y, runs == 2 and 1 or 0)
      end,
      reset = true,
    }
    assert.same({ overrun = 1 }, r.counts)
  end)
end)

describe("a kernel that writes no array", function()
  it("never has its data restored", function()
    local r = kit.quickly { source = "kernel void k(global const int *x) {}", range = 1, args = { cl.array("int", 1) } }
    assert.is_nil(r.best.restored or r.best.first.restored)
  end)
end)
