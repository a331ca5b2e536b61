local cl = require "lucl"
local support = require "spec.support"
local fails = support.fails

describe("an array filled by a function #driverless", function()
  it("gets each position from 1", function()
    local function pair(i)
      return { i, -i }
    end
    assert.same({ 1, 2, 3 }, cl.array("int", 3, math.abs):totable())
    assert.same({ { 1, -1 }, { 2, -2 } }, cl.array("half2", 2):fill(pair):totable())
  end)

  it("names the element that it cannot take", function()
    fails(function()
      cl.array("uchar", 300, math.abs)
    end, "element 256", "outside the range of uchar")
    fails(function()
      cl.array("float", 1, function() end)
    end, "element 1", "nil is not a number")
    fails(function()
      cl.array("float", { 1 }, math.abs)
    end, "not both")
  end)

  it("notices that the function has released it", function()
    local array = cl.array("float", 1 << 20)
    fails(function()
      array:fill(function()
        array:release()
        return 1
      end)
    end, "released")
  end)
end)

describe("array:normal #driverless", function()
  it("has the mean and the deviation asked for, in each component", function()
    local values = cl.array("float3", 20000):normal(1, 10, 2)
    for component, mean in ipairs(values:mean()) do
      local squares = cl.array("double", #values, function(i)
        return (values[i][component] - mean) ^ 2
      end)
      assert.near(10, mean, 0.06)
      assert.near(2, math.sqrt(squares:mean()), 0.04)
    end
  end)

  it("repeats for a seed, whatever the length and the type", function()
    local values = cl.array("double", 100):normal(7)
    assert.same(values:slice(1, 5):convert("half"):totable(), cl.array("half", 5):normal(7):totable())
    assert.is_false((cl.allclose(values, values:copy():normal(8))))
    assert.is_false((cl.allclose(values:copy():normal(), values:copy():normal())))
  end)

  it("refuses what it cannot give, and changes nothing", function()
    local halves = cl.array("half", 1000)
    fails(function()
      halves:normal(1, 0, 30000)
    end, "outside the range of half")
    assert.same({ 0, 0 }, { halves:min(), halves:max() })
    fails(function()
      halves:normal(1, 0, -1)
    end, "0 or more")
    fails(function()
      cl.array("int", 1):normal()
    end, "half, float or double")
  end)
end)

describe("array:mean #driverless", function()
  it("does not wrap, and needs an element", function()
    assert.equal(2 ^ 63, cl.array("long", 4):fill(math.maxinteger):mean())
    assert.same({ 1.5, 2.5 }, cl.array("uchar2", { { 1, 2 }, { 2, 3 } }):mean())
    fails(function()
      cl.array("float", 0):mean()
    end, "an empty array has no mean")
  end)
end)

describe("a large array's table #driverless", function()
  it("is an ordinary one, of integers or of floats", function()
    for _, name in ipairs { "char", "ushort", "ulong", "half", "float", "double" } do
      local array = cl.array(name, 70001):random(1)
      local values = array:totable()
      collectgarbage()
      local count = 0
      for i, value in pairs(values) do
        if value == array[i] and math.type(value) == math.type(array[i]) then count = count + 1 end
      end
      assert.same({ #array, #array }, { count, #values }, name)
    end
  end)
end)
