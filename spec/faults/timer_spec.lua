local faults = require "spec.faults.driver"
local support = require "spec.support"

-- A run takes milliseconds, so that a timer that is too slow stands out against the host's clock.
local PRELUDE = [==[
  local cl = require "lucl"
  local q = cl.queue()
  local source = [[kernel void spin(volatile global int *x, int n) {
    if (get_global_id(0) == 0) for (int i = 0; i < n * WORK; i++) x[0] = i;
  }]]
  local turns = q.device.name:find "Oclgrind" and 300 or 4000000
  local function kinds(warnings)
    local found = {}
    for _, warning in ipairs(warnings or {}) do found[warning.kind] = true end
    return found
  end
]==]

local function output_of(script, settings)
  local out, err, code = support.script(PRELUDE .. script, { env = faults.env(settings) })
  assert(code == 0, err)
  return out
end

local BENCH = [[
  local kernel = q:build(source, { defines = { WORK = 1 } }):kernel()
  local result = q:bench { kernel = kernel, range = 1, args = { q:buffer("int", 1), turns }, samples = 12 }
  assert(tostring(result) and result.wall > 0)
  print(kinds(result.warnings).timer)
]]

local SWEEP = [[
  local results = cl.sweep {
    source = source, params = { WORK = { 1, 3 } }, args = { cl.array("int", 1), turns },
    range = function(p) return 10 + p.WORK end,
    precision = 0.2, workers = 1, verify = false, quiet = true,
  }
  assert(tostring(results))
  local warned = {}
  for _, row in ipairs(results.rows) do warned[row.params.WORK] = kinds(row.warnings).timer end
  print(results.best and results.best.params.WORK, #results.ties, warned[1], warned[3])
]]

describe("a device's timer #timer", function()
  it("raises no warning while it is sound", function()
    assert.equal("nil\n", output_of(BENCH, {}))
  end)

  for _, stamps in ipairs { "zero", "reversed", "counted", 42, 1 / 42 } do
    local fault = type(stamps) == "string" and stamps or ("scaled by %.3g"):format(stamps)

    it("raises the timer warning when " .. fault, function()
      assert.equal("true\n", output_of(BENCH, { stamps = stamps }))
    end)

    it("cannot make a sweep's winner when " .. fault, function()
      assert.equal("3\t0\ttrue\tnil\n", output_of(SWEEP, { stamps = stamps, only = 11 }))
    end)
  end

  it("leaves a sweep without a winner when it is always wrong", function()
    assert.equal("nil\t0\ttrue\ttrue\n", output_of(SWEEP, { stamps = "zero" }))
  end)

  it("gives an event no duration when zero, reversed or counted", function()
    local script = [[print(select(2, pcall(function() return q:fill(q:buffer("int", 1 << 16), 1):duration() end)))]]
    assert.matches("fill has no duration: the driver's timer read zero", output_of(script, { stamps = "zero" }))
    assert.matches("ended before it started", output_of(script, { stamps = "reversed" }))
    assert.matches("the driver has no timer", output_of(script, { stamps = "counted" }))
  end)

  it("shows no 0 for a command that ends within a tick", function()
    local script = [[
      local timeline, event = cl.record(q.fill, q, q:buffer("int", 1), 1)
      print(select(2, pcall(event.duration, event)), timeline:list(), timeline:summary())
    ]]
    local out = output_of(script, { stamps = 0 })
    assert.matches("fill has no duration: it was too short for the driver's timer", out)
    assert.equal(2, select(2, out:gsub("fill [^\n]*too short to time", "")))
  end)
end)
