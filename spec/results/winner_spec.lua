local cl = require "lucl"
local results = require "lucl.results"
local samples = require "spec.report.samples"
local support = require "spec.support"

local function on_devices(...)
  local rows = {}
  for index in ipairs { ... } do
    rows[index] = samples.row({ DEVICE = index }, 1e-3, { device = index })
  end
  return results.new { rows = rows, devices = { ... } }
end

local function refuses(arguments, ...)
  support.fails(function()
    cl.tuned(table.unpack(arguments, 1, 4))
  end, "winner_spec.lua", ...)
end

describe("#driverless cl.tuned", function()
  it("gives the winner's parameters without the axes, then its row", function()
    local params, row = cl.tuned(samples.gemm():save(support.tempdir() .. "/gemm.json"), "card a", { n = 512 })
    assert.same({ TILE = 16, WORK = 2, FAST = true }, params)
    assert.same({ 512, 1e-4 }, { row.params.n, row.median })
  end)

  it("takes the size nearest by ratio, and the last by default", function()
    for n, tile in pairs { [1] = 16, [1000] = 16, [1100] = 32, [2048.0] = 32, [1 << 40] = 32 } do
      assert.equal(tile, cl.tuned(samples.gemm(), nil, { n = n }).TILE)
    end
    assert.equal(32, cl.tuned(samples.gemm()).TILE)
  end)

  it("takes the nearest on an axis with 0 or negative values", function()
    local rows = {}
    for i, x in ipairs { -8, 0, 0.01, 0.1, 1024, 2048 } do
      rows[i] = samples.row({ K = i, x = x }, 1)
    end
    local sweep = results.new { rows = rows, axes = { "x" } }
    for x, nearest in pairs { [0.09] = 0.1, [0.008] = 0.01, [0.001] = 0, [0] = 0, [-5] = -8, [1500] = 2048 } do
      assert.equal(nearest, select(2, cl.tuned(sweep, nil, { x = x })).params.x)
    end
  end)

  it("gives no winner where every configuration was ruled out", function()
    local function sweep(fields)
      fields.rows, fields.axes, fields.values = { samples.row({ A = 8, n = 64 }, 1) }, { "n" }, { n = { 64, 4 } }
      return results.new(fields)
    end
    local marked = sweep { ruled_out = { { n = 4 } } }
    refuses({ marked, nil, { n = 5 } }, "`where` ruled out every configuration at n=4")
    assert.same({ 8, 8 }, { cl.tuned(marked).A, cl.tuned(marked, nil, { n = 32 }).A })
    assert.matches("\n +4 +ruled out\n", tostring(marked))
    assert.matches("\n +n=4 +%- +ruled out$", marked:variants())
  end)

  it("matches an axis that is no number exactly", function()
    local rows = { samples.row({ A = 1, kind = "float" }, 1), samples.row({ A = 2, kind = "half" }, 1) }
    rows[3] = { params = { A = 1, kind = "double" }, status = "build" }
    local sweep = results.new { rows = rows, axes = { "kind" } }
    assert.same({ { A = 1 }, { A = 2 } }, { cl.tuned(sweep, nil, { kind = "float" }), (cl.tuned(sweep)) })
    refuses({ sweep, nil, { kind = "int" } }, "nothing was measured at kind=int")
    refuses({ sweep, nil, { kind = "double" } }, "no configuration worked at kind=double")
  end)

  it("never answers for another device", function()
    local sweep = on_devices(samples.device "Card 100 Pro", samples.device "Card 100")
    assert.same({ 2, 1 }, { cl.tuned(sweep, "Card 100").DEVICE, cl.tuned(sweep, "pro").DEVICE })
    refuses({ sweep }, "several devices, so name one")
    refuses({ sweep, "card" }, "matches several")
    refuses({ sweep, "Other" }, "no results for 'Other', only for Card 100 Pro (driver 1.0); Card 100")
  end)

  it("names a mistake", function()
    refuses({ samples.gemm(), nil, { m = 1 } }, "no axis 'm'", "its axes are n")
    refuses({ samples.gemm(), nil, { TILE = 8 } }, "no axis 'TILE'")
    refuses({ samples.gemm(), nil, { n = 0 / 0 } }, "the size n must be finite")
    refuses({ samples.gemm(), { n = 512 } }, "must be a device")
    refuses({ samples.gemm(), nil, 512 }, "axes must be a table")
    refuses({ "absent.jsonl" }, "absent.jsonl")
    refuses({}, "must be a string")
  end)
end)

describe("cl.tuned on a device", function()
  it("prefers its own driver, and survives a driver's update", function()
    local device = support.queue().device
    local present = { name = device.name, platform = device.platform.name, driver = device.driver_version }
    local older = { name = device.name, platform = device.platform.name, driver = "0.1" }
    assert.equal(3, cl.tuned(on_devices(samples.device "Other", older, present), device).DEVICE)
    assert.equal(2, cl.tuned(on_devices(samples.device "Other", older), device).DEVICE)
    refuses({ on_devices(samples.device "Other"), device }, "no results for " .. device.name)
  end)

  it("gives a journal's winner to a build, as defines, as flags and as a header #timer", function()
    local q, folder = support.queue(), support.tempdir()
    local source = "kernel void k(global int *out) { out[0] = (TYPE)(SCALE * 4) + ON; }"
    cl.sweep {
      source = source,
      params = { TYPE = { "unsigned" }, SCALE = { 1.5, 2.5 }, ON = { false, true } },
      range = 1,
      args = { cl.array("int", 1) },
      expect = { out = cl.array("int", { 11 }) },
      journal = folder .. "/k.jsonl",
      quiet = true,
    }
    local flags = support.lucl { "report", folder .. "/k.jsonl", "--defines" }
    assert.equal("-DON=1 -DSCALE=2.5 -DTYPE=unsigned\n", flags)
    for _, program in ipairs {
      q:build(source, { defines = cl.tuned(folder .. "/k.jsonl", q.device) }),
      q:build(source, { options = flags:sub(1, -2) }),
      q:build(support.lucl { "report", folder .. "/k.jsonl", "--header" } .. source),
    } do
      local out = q:buffer("int", 1)
      q:run(program:kernel(), 1, out)
      assert.equal(11, q:read(out)[1])
    end
  end)
end)
