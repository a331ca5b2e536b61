local cl = require "lucl"
local refuses = require "spec.memory.refuses"
local support = require "spec.support"

local function floats(...)
  local count = 1
  for _, length in ipairs { ... } do
    count = count * length
  end
  return cl.array("float", count):iota():reshape { ... }
end

describe("arrays of different shapes", function()
  it("are not close, though an array without a shape is close to either #driverless", function()
    assert.same({ false, "the shapes differ: 2 x 3 vs 3 x 2" }, { cl.allclose(floats(2, 3), floats(3, 2)) })
    assert.is_false(cl.allclose(floats(6), floats(6, 1)))
    assert.is_true(cl.allclose(floats(2, 3), floats(2, 3)))
    assert.is_true(cl.allclose(floats(2, 3), cl.array("float", 6):iota()))
  end)

  it("are not copied into each other, except as whole rows #driverless", function()
    refuses(floats(4, 3), {
      { "the shapes differ: 4 x 3 vs 3 x 4", cl.array("int", 0).set, floats(3, 4) },
      { "has no rows of 2 elements", cl.array("int", 0).set, floats(2, 2) },
    })
    assert.equal(5, floats(4, 3):set(floats(2, 3), 7)[12])
    assert.equal(2, floats(4, 3):set(floats(3), 4)[6])
  end)

  it("do not fill an image or a rectangle with rows of another length", function()
    local q = support.queue()
    local image, matrix = q:image { width = 3, height = 2, order = "rgba" }, q:buffer("float", 64)
    local tile = { region = { 3, 2 }, pitch = 8 }
    refuses(q, {
      { "shape 3 x 2 x 4 has no rows of 12", q.write, image, floats(3, 2, 4) },
      { "has no rows of 12", q.read, image, { into = floats(3, 2, 4) } },
      { "has no rows of 12", q.image, floats(3, 2, 4), { width = 3, height = 2, order = "rgba" } },
      { "has no rows of 3", q.write_rect, matrix, floats(4, 4), tile },
    })
    for _, pixels in ipairs { floats(2, 3, 4), floats(2, 12), floats(6, 4), floats(24) } do
      q:write(image, pixels)
      assert.same({ 20, 21, 22, 23 }, q:read(image)[6])
    end
    q:write_rect(matrix, floats(4, 4), { region = { 3, 2 }, pitch = 8, host_pitch = 4 })
    assert.same({ 0, 1, 2, 4, 5, 6 }, q:read_rect(matrix, tile):totable())
  end)
end)
