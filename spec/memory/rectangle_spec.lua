local cl = require "lucl"
local refuses = require "spec.memory.refuses"
local support = require "spec.support"

describe("rectangular transfers", function()
  local q

  setup(function()
    q = support.queue()
  end)

  local function ramp(count)
    return cl.array("int", count):iota(1)
  end

  it("cut a tile out of a matrix, and put one in", function()
    local matrix = q:buffer(ramp(12))
    local tile, event = q:read_rect(matrix, { origin = { 2, 2 }, region = { 3, 2 }, pitch = 4 })
    assert.same({ { 6, 7, 8, 10, 11, 12 }, { 2, 3 }, 24 }, { tile:totable(), tile.shape, event.bytes })
    q:write_rect(matrix, { 0, 0, 0 }, { origin = 4, region = { 1, 3 }, pitch = 4 })
    assert.same({ 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11, 0 }, q:read(matrix):totable())
  end)

  it("agree with a loop, for random boxes", function()
    math.randomseed(6)
    local function random_side(region)
      local origin = { math.random(3), math.random(3), math.random(2) }
      local row = origin[1] - 1 + region[1] + math.random(0, 2)
      local slice = row * (origin[2] - 1 + region[2] + math.random(0, 2))
      local places = {}
      for z = origin[3] - 1, origin[3] + region[3] - 2 do
        for y = origin[2] - 1, origin[2] + region[2] - 2 do
          for x = origin[1], origin[1] + region[1] - 1 do
            places[#places + 1] = z * slice + y * row + x
          end
        end
      end
      return { origin = origin, pitch = { row, slice }, places = places, length = places[#places] }
    end
    for _ = 1, 60 do
      local region = { math.random(4), math.random(3), math.random(3) }
      local to, from = random_side(region), random_side(region)
      local expected = cl.array("int", to.length)
      for i, place in ipairs(to.places) do
        expected[place] = from.places[i]
      end
      local function given(device, other, prefix)
        return {
          region = region,
          origin = device.origin,
          pitch = device.pitch,
          [prefix .. "origin"] = other.origin,
          [prefix .. "pitch"] = other.pitch,
        }
      end
      local source, written, copied =
        q:buffer(ramp(from.length)), q:buffer("int", to.length), q:buffer("int", to.length)
      q:write_rect(written, ramp(from.length), given(to, from, "host_"))
      q:copy_rect(copied, source, given(to, from, "from_"))
      assert.same(expected:totable(), q:read_rect(source, given(from, to, "host_")):totable())
      assert.same(expected:totable(), q:read(written):totable())
      assert.same(expected:totable(), q:read(copied):totable())
    end
  end)

  it("copy between columns of one buffer", function()
    local matrix = q:buffer(ramp(12))
    q:copy_rect(matrix, matrix, { origin = { 3, 2 }, region = { 2, 2 }, pitch = 4, from_pitch = 4 })
    assert.same({ 1, 2, 3, 4, 5, 6, 1, 2, 9, 10, 5, 6 }, q:read(matrix):totable())
  end)

  it("refuse a box outside its memory, and say why", function()
    local matrix = q:buffer(ramp(12))
    -- stylua: ignore
    refuses(q, {
      { "needs a region", q.read_rect, matrix },
      { "x = 5, but rows are 4 elements apart (pitch)", q.read_rect, matrix, { origin = 4, region = 2, pitch = 4 } },
      { "reaches x = 3, but rows are 2", q.read_rect, matrix, { origin = 2, region = { 2, 2 } } },
      { "whole number of rows", q.read_rect, matrix, { region = { 1, 1, 2 }, pitch = { 2, 5 } } },
      { "reaches y = 3, but slices are 2 rows", q.read_rect, matrix, { region = { 1, 3 }, pitch = { 2, 4 } } },
      { "ends at element 13, but the buffer has 12", q.read_rect, matrix, { region = { 1, 4 }, pitch = 4 } },
      { "too large", q.read_rect, matrix, { region = { 1 << 62, 1 << 62 } } },
      { "ends at element 4, but the array has 3", q.read_rect, matrix, { region = { 2, 2 }, into = ramp(3) } },
      { "ends at element 4, but the array has 3", q.write_rect, matrix, ramp(3), { region = { 2, 2 } } },
      { "the types differ, int and float", q.write_rect, matrix, cl.array("float", 4), { region = 4 } },
      { "overlap", q.copy_rect, matrix, matrix, { origin = { 2, 2 }, region = { 2, 2 }, pitch = 4, from_pitch = 4 } },
      { "must be equal", q.copy_rect, matrix, matrix, { origin = { 1, 2 }, region = { 2, 2 }, pitch = 4 } },
    })
  end)
end)
