local cl = require "lucl"
local random = require "lucl.random"
local support = require "spec.support"
local core = require "lucl.core"

local function passes(got, wanted, options)
  local verdict = core.matches(got, wanted, options or {}, (core.scales(wanted)))
  assert(verdict == cl.allclose(got, wanted, options), "a sweep and cl.allclose disagree")
  return verdict
end

local function changed(array, change)
  local values = array:totable()
  for i, value in ipairs(values) do
    values[i] = change(value, i)
  end
  return cl.array(array.type, values)
end

describe("the default tolerance #driverless", function()
  it("fails zeros and passes rounding, at every size of every type", function()
    local draw = random.new(3)
    for _, kind in ipairs { { "half", -4, 3, 2e-4 }, { "float", -30, 30, 1e-7 }, { "double", -200, 200, 1e-13 } } do
      for seed = 1, 40 do
        local size = 10.0 ^ draw(kind[2], kind[3])
        local wanted = cl.array(kind[1], 300):random(seed, -size, size)
        wanted[7] = 0 -- where terms cancel, rounding leaves a little of their size
        local rounded = changed(wanted, function(value)
          return value + kind[4] * size * draw()
        end)
        assert(passes(rounded, wanted), kind[1] .. " at " .. size)
        assert.is_false(passes(cl.array(kind[1], 300), wanted))
        rounded[7] = size / 20
        assert.is_false(passes(rounded, wanted))
      end
    end
  end)

  it("is not widened by an outlier, by markers, or by values of many sizes", function()
    for _, values in ipairs { { 1, 2, 3, 1e30 }, { 1, 1e9, 1e9, 1e9 }, { 1, 1e3, 1e6, 1e9, 1e12 }, { 1, math.huge } } do
      local wanted = cl.array("float", values)
      local got = wanted:copy()
      assert.is_true(passes(got, wanted))
      got[1] = 1.001
      assert.is_false(passes(got, wanted))
    end
  end)

  it("keeps what the user gives", function()
    local zeros, small = cl.array("float", 2), cl.array("float", { 1e-8, 2e-8 })
    assert.is_true(passes(zeros, small, { atol = 1e-7 }))
    assert.is_false(passes(zeros, small, { rtol = 0.5 }))
    assert.is_true(passes(zeros, small, { rtol = 1 }))
  end)

  it("follows a table as it does an array", function()
    assert.is_false(cl.allclose(cl.array("float", 2), { 1e-8, 2e-8 }))
    assert.is_false(cl.allclose({ 0, 0 }, { 1e-20, 2e-20 }))
    assert.is_true(cl.allclose({ 1e-20, 1e-35 }, { 1e-20, 0 }))
  end)

  it("lets NaN match only NaN, in a sweep", function()
    local with, without = cl.array("float", { 1, 0 / 0 }), cl.array("float", { 1, 2 })
    assert.is_true(core.matches(with, with, {}, (core.scales(with))))
    assert.same({ false, false }, { passes(without, with), passes(with, without) })
  end)
end)

describe("the default tolerance for structs", function()
  it("follows each field, and leaves integers exact", function()
    local source = "typedef struct { int id; float at[2]; float mass; } Body; kernel void k(global Body *b) {}"
    local body = support.queue():build(source):type "Body"
    local function bodies(id, mass, noise)
      return cl.array(body, { { id = id, at = { 1e8, noise }, mass = mass } })
    end
    local wanted = bodies(1 << 30, 1e-27, 0)
    assert.is_true(passes(bodies(1 << 30, 1.000001e-27, 8), wanted))
    assert.is_false(passes(bodies(1 << 30, 0, 0), wanted))
    assert.is_false(passes(bodies((1 << 30) + 1, 1e-27, 0), wanted))
  end)
end)
