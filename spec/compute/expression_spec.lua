local cl = require "lucl"
local support = require "spec.support"

local function one(type, value)
  return cl.array(type, { value })
end

describe("an expression", function()
  local q

  setup(function()
    q = support.queue()
  end)

  -- Each case is the text, the inputs, and the result's type and value.
  local function gives(cases)
    for _, case in ipairs(cases) do
      local result = q:compute(case[1], case[2])
      assert.same({ case[1], case[3], one(case[3], case[4]):get(1) }, { case[1], result.type, result:get(1) })
    end
  end

  local function refused(cases, inputs)
    for text, why in pairs(cases) do
      support.fails(function()
        q:compute(text, inputs)
      end, "cannot use '" .. text .. "'", why)
    end
  end

  it("has the type that the compiler gives it", function()
    gives {
      { "x + x - 401", { x = one("uchar", 200) }, "int", -1 },
      { "x / 256.0f", { x = one("uchar", 200) }, "float", 200 / 256 },
    }
  end)

  it("may be narrower or wider than its inputs #slow", function()
    gives {
      { "convert_uchar_sat(x)", { x = one("float", 300) }, "uchar", 255 },
      { "x * a", { x = one("int", -3), a = 1 << 32 }, "long", -3 << 32 },
      { "dot(v, w)", { v = one("float2", { 1, 2 }), w = cl.as("float2", { 10, 1 }) }, "float", 12 },
      { "x * x", { x = one("half", 1000) }, "float", 1e6 },
      { "(bool)x", { x = one("float", 0.5) }, "int", 1 },
    }
  end)

  it("stays float beside Lua's floats, and is double where a float would lose them #double", function()
    local half = one("float", 0.5)
    gives {
      { "fmin(x, a) * 0.1", { x = half, a = 1e30 }, "float", 0.05 },
      { "x * a", { x = half, a = 1e-50 }, "double", 0.5e-50 },
    }
  end)

  it("is double wherever its text or its inputs need that #double #slow", function()
    local half = one("float", 0.5)
    gives {
      { "fmin(x, a) * 0.1", { x = one("double", 0.5), a = 0.3 }, "double", 0.3 * 0.1 },
      { "x * a", { x = half, a = 16777217.0 }, "double", 8388608.5 },
      { "x * a", { x = one("uchar", 3), a = 0.1 }, "double", 3 * 0.1 },
      { "x * 1e300", { x = half }, "double", 0.5e300 },
      { "(double)x * a", { x = half, a = 0.1 }, "double", 0.05 },
      { "x > 0 ? n * 1.0 : 0", { x = half, n = one("int", 16777217) }, "double", 16777217 },
    }
  end)

  local function has_one_value(text, inputs, value)
    assert.same(cl.array("double", 70):fill(value):totable(), q:compute(text, inputs):totable())
    assert.equal(value, q:compute(text, inputs, { type = "double" }):max())
    assert.equal(value, q:reduce("max", text, inputs))
    assert.near(70 * value, q:reduce("sum", text, inputs), 1e-9)
  end

  it("wraps alike in compute and in reduce, whatever type it is stored in #double", function()
    has_one_value("x * x", { x = cl.array("int", 70):fill(50000) }, 50000 * 50000 - (1 << 32))
  end)

  it("wraps in the middle too #double #slow", function()
    local inputs = { x = cl.array("int", 70):fill(50000), most = cl.array("long", 70):fill(math.maxinteger) }
    local square = 50000 * 50000 - (1 << 32)
    has_one_value("(x * x > 0) + (most + 1 > most) + (-most - 2 < 0)", inputs, 0)
    has_one_value("max(x * x, 0)", inputs, 0)
    has_one_value("x * x + i * 0", inputs, square)
    has_one_value(
      "(size_t)-x * sizeof(char) > 9 ? max(x * x >> 1, x - x * x * 0 - 2000000000) : 1",
      inputs,
      square // 2
    )
  end)

  it("widens small vectors for arithmetic, as it does scalars", function()
    gives { { "max(x, x) + x * 2 - 1", { x = one("uchar2", { 200, 0 }) }, "int2", { 599, -1 } } }
  end)

  it("keeps small vectors for the functions of their bits #slow", function()
    local x = one("uchar4", { 200, 0, 0, 1 })
    gives {
      { "add_sat(x, x)", { x = x }, "uchar4", { 255, 0, 0, 2 } },
      { "as_uint(x) + 1", { x = x }, "uint", (1 << 24) + 201 },
      { "convert_uchar4_sat(x + x)", { x = x }, "uchar4", { 255, 0, 0, 2 } },
    }
  end)

  it("rounds alike in compute and in reduce, whatever type it is stored in #double #slow", function()
    local value = one("float", one("float", 0.7)[1] + 0.1)[1]
    has_one_value("x * a + 0.1", { x = cl.array("float", 70):fill(1), a = 0.7 }, value)
  end)

  it("refuses habits from Lua and from kernels, before any build", function()
    refused({
      ["x // 2"] = "comment",
      ["x -- half"] = "comment",
      ["x ^ 2"] = "exclusive or",
      ["x ^ 0.5"] = "exclusive or",
      ["2 ^ x"] = "exclusive or",
      ["x ~= 0"] = "!=",
      ["x > 0 and 1 or 0"] = "&&",
      ["not x"] = "`!`",
      ["math.sqrt(x)"] = "no prefix",
      ["x + 010"] = "octal",
      ["x * (1 << 40)"] = "32 bits",
      ["x >> 32"] = "32 bits",
      ["0 < x + 1 <= 5"] = "do not chain",
      ["(2,5) * x"] = "comma",
      ["(float)(x, 1)"] = "comma",
      ["x[i]"] = "one element",
      ["*(&x + 1)"] = "no address",
      ["x; x + 1"] = "one expression",
      ["x + get_global_id (0)"] = "the element's index is `i`",
      ["sub_group_reduce_add(x)"] = "belongs in a kernel",
    }, { x = one("int", 3) })
  end)

  it("refuses to mix signs, or to drop a fraction on the way to a real", function()
    local inputs = { u = one("uint", 3), n = one("int", -5), x = one("float", 1), minus = -1, two = 2 }
    refused({
      ["u + n"] = "signed and unsigned",
      ["u > minus"] = "signed and unsigned",
      ["x * (1 / two)"] = "divides integers",
      ["sin(x) + n / -(n + 1) * x"] = "divides integers",
    }, inputs)
    support.fails(function()
      q:compute("i / 4", {}, { into = q:buffer("float", 4) })
    end, "divides integers")
  end)

  it("refuses a product of Lua integers that would wrap, at any call", function()
    local x = one("float", 1)
    local function call(size)
      return q:compute("x * a * b + 2 * a * b", { x = x, a = size, b = size })[1]
    end
    assert.equal(300, call(10))
    support.fails(function()
      call(40000)
    end, "2 * a * b is too large for an int")
    support.fails(function()
      q:compute("x / (1024 * 1024 * 4096)", { x = x })
    end, "too large for an int")
  end)

  it("takes what only looks like those habits", function()
    local inputs = { u = one("uint", 7), n = one("int", -7), c = one("uchar", 2), x = one("float", 2), two = 2 }
    gives {
      { "(u * two + c & ~3) + (u < two) + (uint)n / 0x10000000 ^ 0x2", inputs, "uint", (16 + 15) ~ 2 },
      { "n / two * 100 + n % two * 10 + (abs(n) - 8) + (0 < n == n > 0) /* a // b */", inputs, "int", -310 },
      { "n / (float)two + two / -x + (int)(n / two) + abs(-x) + 1e+1f / 5", inputs, "float", -3.5 },
      { "(n / two + n % two) * x + ((long)c << 32 >> 32) + (float2)(1, min(c, c)).y", inputs, "float", -4 },
    }
  end)
end)
