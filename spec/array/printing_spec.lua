local cl = require "lucl"

local function counting(...)
  local count = 1
  for _, length in ipairs { ... } do
    count = count * length
  end
  return cl.array("int", count):iota():reshape { ... }
end

describe("an array with a shape #driverless", function()
  it("prints as aligned rows", function()
    assert.equal("int[2 x 6]\n  { 0,  1,  2,  3,  4,  5}\n  { 6,  7,  8,  9, 10, 11}", tostring(counting(2, 6)))
    assert.equal("int[1 x 2 x 3]\n  {{0, 1, 2}, {3, 4, 5}}", tostring(counting(1, 2, 3)))
    assert.equal("int[2 x 1 x 1 x 2]\nslice 1, 1\n  {0, 1}\nslice 2, 1\n  {2, 3}", tostring(counting(2, 1, 1, 2)))
    assert.same({ "int[2] {0, 1}", "int[0 x 3] {}" }, { tostring(counting(2)), tostring(counting(0, 3)) })
  end)

  it("shows only the ends of long axes", function()
    for _, array in ipairs { counting(1000, 1000), counting(100, 100, 100), counting(500, 500, 4) } do
      local text = tostring(array)
      assert.is_true(select(2, text:gsub("\n", "")) < 16 and #text < 1500, text)
      assert.matches("999999}+$", text)
    end
  end)

  it("prints flat once a script has spoiled the shape", function()
    local array = counting(2, 2)
    array.shape[1] = 1000
    assert.equal("int[4] {0, 1, 2, 3}", tostring(array))
  end)

  it("has its differences placed by allclose, on whichever side it is", function()
    for place, shape in pairs {
      ["row 2, column 6"] = { 5, 12 },
      ["row 2, column 2, channel 3"] = { 5, 4, 3 },
      ["slice 2, row 1, column 3"] = { 4, 3, 5 },
    } do
      local shaped = counting(table.unpack(shape))
      local flat = counting(60):slice(1):set({ -1 }, 18)
      assert.matches(("first at [18] (%s): 17 vs -1"):format(place), select(2, cl.allclose(shaped, flat)), 1, true)
      assert.matches(("worst at [18] (%s): -1 vs 17"):format(place), select(2, cl.allclose(flat, shaped)), 1, true)
    end
  end)
end)
