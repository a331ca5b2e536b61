local cl = require "lucl"
local support = require "spec.support"

describe("an array with rows and columns", function()
  it("is made from nested tables, less the lists that are its elements #driverless", function()
    assert.same({ 2, 3 }, cl.array("int", { { 1, 2, 3 }, { 4, 5, 6 } }).shape)
    assert.same({ 1, 2, 1 }, cl.array("int", { { { 1 }, { 2 } } }).shape)
    assert.same({ 1, 2 }, cl.array("int2", { { { 1, 2 }, { 3, 4 } } }).shape)
    assert.is_nil(cl.array("int2", { { 1, 2 }, { 3, 4 } }).shape)
    local endless = {}
    endless[1] = endless
    for message, rows in pairs {
      ["row 2 is not a list of 2"] = { { 1, 2 }, { 3 } },
      ["row 3 is not a list of 1"] = { { 1 }, { 2 }, 3 },
      ["element 4 (row 2, column 2)"] = { { 1, 2 }, { 3, 0.5 } },
      ["nested more than 64 deep"] = endless,
    } do
      support.fails(function()
        cl.array("int", rows)
      end, message)
    end
  end)

  it("takes an index for each axis #driverless", function()
    local matrix = cl.array("int", 6):iota():reshape { 2, 3 }
    matrix[{ 2, 1 }] = 9
    assert.same({ 9, 9, 2, 5 }, { matrix[4], matrix:get(2, 1), matrix:get(1, 3), matrix[{ 2, 3 }] })
    for message, place in pairs { ["axis 2"] = { 1, 4 }, ["axis 1"] = { 3, 1 }, ["got 3"] = { 1, 1, 1 } } do
      support.fails(function()
        return matrix[place]
      end, message, "2 x 3")
    end
    support.fails(function()
      matrix:slice(1):get(1, 1)
    end, "no shape")
  end)

  it("equals one with its type, shape and values #driverless", function()
    local function floats(...)
      return cl.array("float", { ... })
    end
    assert.same({ floats(0 / 0, 0) }, { floats(-(0 / 0), -0.0) })
    assert.equal(cl.frombytes("uchar3", "\1\2\3\4"), cl.frombytes("uchar3", "\1\2\3\0"))
    assert.are_not.same(floats(1, 2), floats(1, 3))
    assert.are_not.same(floats(1, 2), floats(1, 2, 3))
    assert.are_not.same(floats(0), cl.array("int", 1))
    assert.are_not.same(floats { 1, 2 }, floats({ 1 }, { 2 }))
    assert.are_not.same(cl.array("long", { 1 << 60 }), cl.array("long", { (1 << 60) + 1 }))
    local released = floats(1)
    released:release()
    assert.is_true(released ~= floats(1))
  end)

  it("keeps its shape on the device", function()
    local q = support.queue()
    local buffer = q:buffer("int", { { 1, 2, 3 }, { 4, 5, 6 } })
    assert.same({ { 2, 3 }, { 2, 3 } }, { buffer.shape, q:read(buffer).shape })
    assert.matches("int[2 x 3]", tostring(buffer), 1, true)
    assert.is_nil(q:read(buffer, { count = 3 }).shape)
    assert.equal(3, q:read(buffer:reshape { 3, 2 }):get(2, 1))
    local other = q:buffer("int", 6)
    q:copy(other, buffer)
    q:write(other, { 7 })
    q:write(buffer, cl.array("int", 6):reshape { 6, 1 })
    assert.same({ { 2, 3 }, { 6, 1 } }, { q:read(other).shape, q:read(buffer).shape })
  end)
end)

describe("an array's sum and extremes #driverless", function()
  it("equal those of a plain loop, for every type, width and length", function()
    for seed = 1, 220 do
      local scalars = { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double" }
      local scalar, width = scalars[seed % 11 + 1], ({ 1, 3, 16, 2 })[seed % 4 + 1]
      local array = cl.array(scalar .. (width > 1 and width or ""), 1 + seed * 37 % 300)
      array:random(seed, scalar:find "^u" and 0 or -100, 100)
      local function last(value)
        return width > 1 and value[width] or value
      end
      local sum, least, greatest = 0, math.huge, -math.huge
      for _, element in ipairs(array:totable()) do
        local value = last(element)
        sum, least, greatest = sum + value, math.min(least, value), math.max(greatest, value)
      end
      assert.near(sum, last(array:sum()), 1e-9)
      assert.same({ least, greatest }, { last(array:min()), last(array:max()) })
    end
  end)

  it("are NaN wherever one lies", function()
    for place = 1, 200, 7 do
      local array = cl.array("float", 200):iota():set({ 0 / 0 }, place)
      for _, value in ipairs { array:min(), array:max(), array:sum() } do
        assert.is_true(value ~= value)
      end
    end
  end)
end)
