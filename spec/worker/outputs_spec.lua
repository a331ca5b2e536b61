local cl = require "lucl"
local kit = require "spec.sweep.kit"
local support = require "spec.support"
local tables = require "lucl.tables"

local N = 8
local SOURCE = [[
kernel void copy(global float *y, global float *z, global float *x, int skipped) {
  int i = get_global_id(0);
  if (skipped != 1) y[i] = x[i];
  if (skipped == 2 && i > 0) y[i] = 0;
  if (skipped != 3 && skipped != 4) z[i] = 0 * x[i];
  if (skipped == 4 && x[i] > 1e30f) z[i] += 1;
}]]
-- What a configuration leaves out. With Z it never writes z, and with Z_UNLESS_HUGE it counts huge inputs there.
local NOTHING, Y, MOST_OF_Y, Z, Z_UNLESS_HUGE = 0, 1, 2, 3, 4

local function floats(value)
  return cl.array("float", N):fill(value)
end

-- The rows' statuses. `arrays` replaces some of y, z and x, and by default y is expected to equal x.
local function sweep(skipped, arrays, more)
  arrays = tables.copy({ y = floats(0), z = floats(0), x = cl.array("float", N):iota(1) }, arrays or {})
  local r = kit.quickly(tables.copy({
    source = SOURCE,
    params = { SKIPPED = skipped },
    range = N,
    args = function(p)
      return { arrays.y, arrays.z, arrays.x, p.SKIPPED }
    end,
    expect = not (more or {}).baseline and { y = arrays.x } or nil,
  }, more or {}))
  return kit.column(r.rows, "status")
end

local function refuses(text, skipped, arrays, more)
  support.fails(function()
    sweep(skipped, arrays, more)
  end, text)
end

local BASELINE = { baseline = { SKIPPED = NOTHING } }

describe("an output that would pass untouched", function()
  local x = cl.array("float", N):iota(1)

  it("is refused where it starts as the answer", function()
    refuses("y holds the expected values before the kernel runs", { Y }, { y = x:copy() })
    refuses("y holds the expected values", { NOTHING }, { x = floats(0) })
    refuses("changed none of the arrays", { NOTHING }, {}, tables.copy(BASELINE, { outputs = { "x" } }))
    refuses("changed none of the arrays", { NOTHING }, { y = x:copy() }, BASELINE)
  end)

  it("is refused beside a real output, if some configuration writes it", function()
    refuses("z holds the expected values", { Z, NOTHING }, {}, { expect = { y = x, z = floats(0) } })
    refuses("z holds the expected", { NOTHING }, {}, { expect = { y = x, z = floats(0) }, verify = kit.always })
    refuses("y holds the expected", { Y, NOTHING }, { y = x:copy(), z = floats(1) }, { expect = { x, floats(0) } })
  end)

  it("may be an input that is to stay, or a count that is rightly zero", function()
    assert.same({ "ok", "ok" }, sweep({ Z, Z_UNLESS_HUGE }, {}, { expect = { y = x, z = floats(0), x = x } }))
  end)

  it("must be exact where only the tolerance lets it pass", function()
    local near = { y = cl.array("float", N):iota(1.000002) }
    assert.same({ "ok" }, sweep({ NOTHING }, near))
    refuses("tolerance is so wide", { Y }, near)
    refuses("tolerance is so wide", { NOTHING, Y }, near, BASELINE)
    refuses("tolerance is so wide", { Y }, {}, { atol = 1000 })
  end)
end)

describe("expected values that the default atol hides", function()
  local x = floats(3e-8)

  it("are checked where all are small", function()
    assert.same({ "ok", "wrong" }, sweep({ NOTHING, Y }, { x = x }))
  end)

  it("are checked by rtol alone beside a large one, and a miss asks for atol", function()
    local mixed = { x = x:copy() }
    mixed.x[1] = 1
    assert.same({ "ok", "wrong" }, sweep({ NOTHING, Y }, mixed))
    refuses("Give atol", { MOST_OF_Y }, mixed)
    refuses("Give atol", { NOTHING, MOST_OF_Y }, mixed, BASELINE)
    assert.same({ "wrong" }, sweep({ MOST_OF_Y }, mixed, { atol = 0 }))
    assert.same({ "ok" }, sweep({ MOST_OF_Y }, mixed, { atol = 1e-7 }))
  end)

  it("do not include the zeros of a sparse output", function()
    local sparse = floats(0)
    sparse[1] = 1
    local noisy = sparse:copy()
    noisy[2] = 1e-8
    assert.same({ "ok" }, sweep({ NOTHING }, { x = noisy }, { expect = { y = sparse } }))
  end)
end)

describe("NaN or infinity in an output", function()
  it("is refused where the kernel gives nothing else", function()
    refuses("almost everywhere", { NOTHING }, { x = floats(0 / 0) })
    refuses("almost everywhere", { NOTHING }, { x = floats(1 / 0), z = floats(0 / 0) }, BASELINE)
  end)

  it("matches NaN, and may mark the part that is not written", function()
    local x = floats(0 / 0)
    x[1] = 1
    assert.same({ "ok", "wrong" }, sweep({ NOTHING, MOST_OF_Y }, { x = x, y = floats(0 / 0) }))
  end)
end)

describe("arguments that share memory", function()
  it("are refused if the kernel writes to one", function()
    local whole, buffer = cl.array("float", 2 * N):iota(1), support.queue():buffer(floats(1))
    local front = whole:slice(1, N)
    for _, other in ipairs { whole, front:reshape { 2, N // 2 }, whole:slice(N, N) } do
      refuses("z and x share memory", { NOTHING }, { z = other, x = front })
    end
    refuses("z and x share memory", { NOTHING }, { z = buffer, x = buffer:view "float" })
  end)

  it("are taken if it only reads them, and neighbours always", function()
    local whole = cl.array("float", 2 * N):iota(1)
    assert.same({ "ok" }, sweep({ Z }, { z = whole, x = whole:slice(1, N) }))
    assert.same({ "ok" }, sweep({ NOTHING }, { z = whole:slice(N + 1), x = whole:slice(1, N) }))
  end)
end)
