local DeviceCheck = require "lucl.worker.device_check"
local cl = require "lucl"
local core = require "lucl.core"
local kit = require "spec.sweep.kit"
local support = require "spec.support"

describe("the look at an output on the device", function()
  local function verdicts(got, wanted, tolerances)
    local q = support.queue()
    local expected = { array = wanted, scales = core.scales(wanted) }
    local sure, found = DeviceCheck.new(q):surely_matches(q:buffer(got), expected, tolerances)
    for kind, size in pairs(sure and core.largest_error(got, wanted) or {}) do
      assert.near(size, found[kind], 1e-6 * size + 1e-37)
    end
    return sure, (core.matches(got, wanted, tolerances, expected.scales))
  end

  it("passes nothing that the host would fail, and nearly all that it would pass, with the same error", function()
    local random = require("lucl.random").new(3)
    local SPECIAL = { 0, -0.0, math.huge, -math.huge, 0 / 0, 3.4e38, -3.4e38, 1e-45, 1e-38 }
    local TOLERANCES = { {}, { rtol = 1e-3 }, { atol = 1e-3 }, { rtol = 0, atol = 0 }, { rtol = 1e300, atol = 1e300 } }
    local passed, doubted, failed = 0, 0, 0
    for _ = 1, 600 do
      local size = 10 ^ (12 * random() - 9)
      local wanted, got = cl.array("float", 4), cl.array("float", 4)
      local off = 10 ^ (-7 * random() - 1)
      for i = 1, 4 do
        wanted[i] = random(20) == 1 and SPECIAL[random(#SPECIAL)] or size * (random() - 0.5)
        got[i] = random(40) == 1 and SPECIAL[random(#SPECIAL)] or wanted[i] + off * size * (random() - 0.5)
      end
      local sure, matches = verdicts(got, wanted, TOLERANCES[random(#TOLERANCES)])
      assert(matches or not sure, ("%s against %s"):format(got, wanted))
      passed = passed + (sure and 1 or 0)
      doubted = doubted + (matches and not sure and 1 or 0)
      failed = failed + (matches and 0 or 1)
    end
    assert.is_true(passed > 100 and failed > 100 and doubted < passed / 5)
  end)

  it("passes other types only where every bit is equal", function()
    assert.is_true((verdicts(cl.array("int", { 1, 2 }), cl.array("int", { 1, 2 }), {})))
    assert.is_false((verdicts(cl.array("int", { 1, 2 }), cl.array("int", { 1, 3 }), { atol = 0.5 })))
    assert.is_false((verdicts(cl.array("uint", { 1 << 31 }), cl.array("uint", { 0 }), {})))
    assert.is_false((verdicts(cl.array("int", { -1 }), cl.array("uint", { 0xffffffff }), {})))
    assert.is_false((verdicts(cl.array("uchar", { 1, 2, 3, 4, 5 }), cl.array("uchar", { 1, 2, 3, 4, 6 }), {})))
  end)

  it("leaves a wrong configuration its message", function()
    local pays = DeviceCheck.pays
    finally(function()
      DeviceCheck.pays = pays
    end)
    DeviceCheck.pays = kit.always
    local r = cl.sweep(kit.in_place { "good", "wrong", "idle", "fine" })
    assert.same({ "ok", "wrong", "wrong", "ok" }, kit.column(r.rows, "status"))
    assert.matches("^y: 1 of 64", r.rows[2].message)
  end)
end)
