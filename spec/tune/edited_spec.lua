local programs = require "spec.layer.programs"
local support = require "spec.support"
local tuned = require "lucl.tune.file"

local holds, lucl = programs.holds, programs.lucl

describe("lucl tune --from #slow", function()
  local SOURCE = [[
    kernel void blend(global uint *out, global const uint *in, global uint *grid, uint2 counts, uint step, float z) {
      grid[get_global_id(1) * 32 + get_global_id(0)] += step + (z > 0.25f);
    }]]
  -- It takes two items at once and other parameters, has `step` built in, and follows `z`.
  local EDITED = [[
    kernel void twice(float z, global uint *grid, local uint *spare, int each) {
      for (int i = 0; i < each; i++) grid[get_global_id(1) * 32 + get_global_id(0) * each + i] += ADDED + (z > 0.25f);
    }]]
  local SWEEP = [[
    local sweep = assert(loadfile(...))()
    sweep.kernel, sweep.params, sweep.baseline, sweep.where = "twice", { ADDED = { %s } }, nil, nil
    sweep.range, sweep.args = { 8, 8 }, { 0, sweep.args[3], require("lucl").scratch(4), 2 }
    sweep.precision, sweep.workers = 0.5, 1
    %s
    return sweep]]
  local options, plain
  lazy_setup(function()
    options, plain = { cwd = support.tempdir() }, { programs.path "random_launches", SOURCE, 1, 2, "plain" }
    lucl("capture", plain, options)
    local folder = options.cwd .. "/captured/blend/"
    assert(os.rename(folder .. "sweep.lua", folder .. "first.lua"))
    support.write(folder .. "kernel.cl", EDITED)
  end)

  local function enter(values, more, code)
    local sweep = SWEEP:format(values, more):gsub("%.%.%.", '"captured/blend/first.lua"')
    support.write(options.cwd .. "/captured/blend/sweep.lua", sweep)
    return select(2, lucl("tune --from captured/blend/ -o a.tuned", nil, { cwd = options.cwd, code = code }))
  end

  it("enters nothing that differs from the program's results, whatever the sweep checks", function()
    holds(enter("4", "sweep.expect, sweep.verify = nil, false", 2), "gave other results in grid", "nothing is entered")
    assert.is_nil(io.open(options.cwd .. "/a.tuned"))
  end)

  it("runs the winner in the program, where the range and the scalars that it ignores are as captured", function()
    holds(
      enter("2, 3", ""),
      "as edited (ADDED=3)",
      "byte for byte",
      "over 16×8 with the captured values of counts, step."
    )
    local entries, run = tuned.load(options.cwd .. "/a.tuned"), require("spec.layer.tuned").run
    local printed, outcome = run(plain, entries)
    assert.same({ programs.alone(plain), 2 }, { printed, outcome.applied })
    local varied = { plain[1], SOURCE, 1, 100 }
    assert.equal(programs.alone(varied), (run(varied, entries)))
  end)
end)
