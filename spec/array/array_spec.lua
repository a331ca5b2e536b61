local cl = require "lucl"
local support = require "spec.support"
local fails = support.fails

local RANGES = {
  char = { -128, 127 },
  uchar = { 0, 255 },
  short = { -32768, 32767 },
  ushort = { 0, 65535 },
  int = { -(1 << 31), (1 << 31) - 1 },
  uint = { 0, (1 << 32) - 1 },
}

describe("arrays #driverless", function()
  it("hold the ends of each integer type, and refuse what lies past them", function()
    for name, range in pairs(RANGES) do
      local array = cl.array(name, range)
      assert.same(range, array:totable())
      for _, outside in ipairs { range[1] - 1, range[2] + 1 } do
        fails(function()
          array[1] = outside
        end, tostring(outside), name)
        fails(function()
          cl.array(name, { 0, outside })
        end, "element 2", tostring(outside))
      end
      assert.equal(range[1], array[1])
    end
  end)

  it("hold the whole of long and ulong", function()
    assert.same({ math.mininteger, math.maxinteger }, cl.array("long", { math.mininteger, math.maxinteger }):totable())
    local top = cl.array("ulong", { 0xFFFFFFFFFFFFFFFF, 2 ^ 63 })
    assert.equal("ulong[2] {18446744073709551615, 9223372036854775808}", tostring(top))
    assert.equal(0xFFFFFFFFFFFFFFFF, top:max())
    for _, case in ipairs {
      { "ulong", 2 ^ 64 },
      { "ulong", -1.0 },
      { "long", 2 ^ 63 },
      { "float", 1e39 },
      { "half", 65520 },
    } do
      fails(function()
        cl.array(case[1], { case[2] })
      end, "outside the range of " .. case[1])
    end
  end)

  it("refuse what is not a number, a fraction for an integer, and a table that starts at 0", function()
    for value, text in pairs { [2.5] = "2.5 is not a whole number", ["3"] = "not a number", [true] = "not a number" } do
      fails(function()
        cl.array("int", { value })
      end, text)
    end
    fails(function()
      cl.array("int", { [0] = 1, 2 })
    end, "indices start at 1")
    fails(function()
      cl.array("flaot", 1)
    end, "did you mean 'float'")
  end)

  it("have every vector type, with a stride of 4 for 3", function()
    for name, size in pairs { char = 1, ushort = 2, half = 2, uint = 4, float = 4, long = 8, double = 8 } do
      for _, width in ipairs { 2, 3, 4, 8, 16 } do
        local array = cl.array(name .. width, 2):iota()
        assert.equal(2 * size * (width == 3 and 4 or width), #array:bytes())
        assert.equal(width, #array[2])
        assert.equal(2 * width - 1, array[2][width])
      end
    end
    fails(function()
      cl.array("float3", { { 1, 2 } })
    end, "float3 takes a list of 3 values, got 2")
  end)

  it("give back every half, and round halfway cases to even", function()
    local bits = cl.array("ushort", 1 << 16):iota()
    local halves = cl.frombytes("half", bits:bytes())
    local back = cl.frombytes("ushort", cl.array("half", halves:totable()):bytes())
    for i = 1, #bits do
      if halves[i] == halves[i] and back[i] ~= bits[i] then error(("half %x changed"):format(bits[i])) end
    end
    assert.same(
      { 2048, 2052, 0, 2 ^ -23, 65504 },
      cl.array("half", { 2049, 2051, 2 ^ -25, 3 * 2 ^ -25, 65519 }):totable()
    )
  end)

  it("agree with string.pack on seeded random values", function()
    math.randomseed(1)
    for name, format in pairs { char = "i1", ushort = "I2", int = "i4", float = "f", double = "d" } do
      local values, range = {}, RANGES[name]
      for i = 1, 200 do
        values[i] = range and math.random(range[1], range[2]) or (math.random() - 0.5) * 10 ^ math.random(-30, 30)
      end
      assert.equal(format:rep(200):pack(table.unpack(values)), cl.array(name, values):bytes())
    end
  end)

  it("check indices, but let ipairs end", function()
    local array, sum = cl.array("int", { 1, 2, 3 }), 0
    for _, index in ipairs { 0, 4, -1 } do
      fails(function()
        return array[index]
      end, "elements 1 to 3")
    end
    for _, value in ipairs(array) do
      sum = sum + value
    end
    assert.equal(6, sum)
  end)

  it("fill, count and draw random numbers", function()
    assert.same({ { 7, 7 }, { 7, 7 } }, cl.array("int2", 2):fill(7):totable())
    assert.same({ 300007, 600014, 900021 }, cl.array("uchar3", 300007):fill({ 1, 2, 3 }):sum())
    assert.same({ 10, 8, 6 }, cl.array("int", 3):iota(10, -2):totable())
    fails(function()
      cl.array("uchar", 257):iota()
    end, "outside the range of uchar")
    local first = cl.array("float", 10000):random(5, -1, 1)
    assert.equal(first:bytes(), cl.array("float", 10000):random(5, -1, 1):bytes())
    assert.not_equal(cl.array("float", 9):random():bytes(), cl.array("float", 9):random():bytes())
    assert.is_true(first:min() >= -1 and first:max() < 1 and math.abs(first:sum()) < 200)
    local dice = cl.array("char", 1000):random(1, 1, 6)
    assert.same({ 1, 6 }, { dice:min(), dice:max() })
    assert.is_true(cl.array("half", 100000):random(1):max() < 1)
  end)

  it("share memory with their slices, whichever is released first", function()
    local whole = cl.array("int", 6):iota(1)
    local part, copy = whole:slice(3, 2), whole:copy()
    part:set { 30, 40 }
    assert.same({ 1, 2, 30, 40, 5, 6 }, whole:totable())
    assert.equal(3, copy[3])
    whole:release()
    assert.equal(70, part:sum())
    fails(function()
      return whole[1]
    end, "released")
    fails(function()
      part:slice(2, 2)
    end, "do not fit")
  end)

  it("sum without losing small terms, and carry NaN into min and max", function()
    assert.equal(1, cl.array("double", { 1e100, 1, -1e100 }):sum())
    assert.equal(2 ^ 64, cl.array("long", { math.maxinteger, math.maxinteger, 2 }):sum())
    assert.same({ 1, -4 }, cl.array("float2", { { 1, 2 }, { 3, -4 } }):min())
    local least = cl.array("float", { 1, 0 / 0, 0 }):min()
    assert.is_true(least ~= least)
  end)

  it("print their ends", function()
    assert.equal("int[100] {0, 1, 2, 3, ..., 96, 97, 98, 99}", tostring(cl.array("int", 100):iota()))
    assert.equal("float2[1] {{0.1, 2}}", tostring(cl.array("float2", { { 0.1, 2 } })))
  end)
end)

describe("allclose #driverless", function()
  it("names the count, the first and the worst", function()
    local ok, message = cl.allclose(cl.array("float", { 1, 2.5, 3, 9 }), { 1, 2, 3, 4 })
    assert.is_false(ok)
    assert.equal("2 of 4 elements differ; first at [2]: 2.5 vs 2; worst at [4]: 9 vs 4, off by 5", message)
  end)

  it("applies both tolerances", function()
    assert.is_true(cl.allclose(cl.array("float", { 0.1 }), { 0.1 }))
    assert.is_true(cl.allclose({ 101 }, { 100 }, { rtol = 0.01, atol = 0 }))
    assert.is_false(cl.allclose({ 102 }, { 100 }, { rtol = 0.01, atol = 0.5 }))
    assert.is_true(cl.allclose({ 102 }, { 100 }, { rtol = 0.01, atol = 1 }))
  end)

  it("finds one bad value anywhere in a long array", function()
    math.randomseed(5)
    local wanted = cl.array("float", 1000):random(1, 1, 2)
    for _, factor in ipairs { 1 + 2e-5, 0 / 0, math.huge, -1 } do
      local got, at = wanted:copy(), math.random(#wanted)
      got[at] = got[at] * factor
      assert.matches(
        ("^1 of 1000 elements differ; first at %%[%d%%]"):format(at),
        (select(2, cl.allclose(got, wanted)))
      )
    end
  end)

  it("matches NaN with nothing, and infinity with itself alone", function()
    assert.is_false(cl.allclose({ 0 / 0 }, { 0 / 0 }))
    assert.is_true(cl.allclose({ math.huge }, { math.huge }))
    assert.is_false(cl.allclose({ 1 }, { math.huge }))
  end)

  it("compares integers exactly, and ignores the padding of a vector of 3", function()
    assert.is_false(cl.allclose(cl.array("long", { 1 << 60 }), { (1 << 60) + 1 }))
    assert.is_true(cl.allclose(cl.frombytes("char3", "\1\2\3\9"), cl.array("char3", { { 1, 2, 3 } })))
    assert.is_true(cl.allclose(cl.array("int2", { { 1, 2 } }), { { 1, 2 } }))
    assert.matches("lengths differ", select(2, cl.allclose({ 1 }, { 1, 2 })))
  end)
end)
