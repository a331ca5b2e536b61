local cl = require "lucl"
local support = require "spec.support"
local fails = support.fails

local function converted(from, values, to)
  return cl.array(from, values):convert(to):totable()
end

describe("array:convert #driverless", function()
  it("drops a fraction for an integer type, and rounds to the nearest real", function()
    assert.same({ 2, -2, 127, -128 }, converted("float", { 2.9, -2.9, 127.9, -128.9 }, "char"))
    assert.same({ 0, 255 }, converted("double", { -0.9, 255.9 }, "uchar"))
    assert.same({ 2048, 2052, 65504, math.huge }, converted("double", { 2049, 2051, 65519, math.huge }, "half"))
    assert.same({ 2 ^ 64 }, converted("ulong", { -1 }, "float"))
    assert.same({ math.mininteger }, converted("double", { -2 ^ 63 }, "long"))
  end)

  it("rounds once", function()
    assert.same({ 2 ^ 60 + 2 ^ 37 }, converted("long", { (1 << 60) + (1 << 36) + 1 }, "float"))
    assert.same({ 1 + 2 ^ -10 }, converted("double", { 1 + 2 ^ -11 + 2 ^ -40 }, "half"))
  end)

  it("names the first value that is out of range", function()
    for _, case in ipairs {
      { "float", 256, "uchar" },
      { "float", -1, "ulong" },
      { "double", 2 ^ 63, "long" },
      { "double", 0 / 0, "int" },
      { "float", math.huge, "int" },
      { "double", 1e39, "float" },
      { "int", 65520, "half" },
      { "long", -1, "ulong" },
      { "ulong", -1, "long" },
    } do
      local array = cl.array(case[1], 2000):set({ case[2] }, 1500):reshape { 20, 100 }
      fails(function()
        array:convert(case[3])
      end, "element 1500 (row 15, column 100)", "outside the range of " .. case[3])
    end
  end)

  it("keeps the shape and the width of vectors, and ignores their padding", function()
    local padded = cl.frombytes("float3", string.pack("ffff", 1, 2, 3, 0 / 0)):reshape { 1, 1 }
    for _, name in ipairs { "uchar", "uchar3" } do
      local result = padded:convert(name)
      assert.same({ "uchar3", { 1, 1 }, "\1\2\3\0" }, { result.type, result.shape, result:bytes() })
    end
    fails(function()
      padded:convert "float4"
    end, "cannot convert float3 to float4")
    assert.equal(0, #cl.array("int", 0):convert "half")
  end)

  it("gives back every half", function()
    local halves = cl.frombytes("half", cl.array("ushort", 0x7c01):iota():bytes())
    assert.equal(halves:bytes(), halves:convert("double"):convert("half"):bytes())
  end)
end)
