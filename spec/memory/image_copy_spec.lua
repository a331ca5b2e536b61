local cl = require "lucl"
local support = require "spec.support"

local KINDS = {
  { "1d", { 6 }, { width = 6 } },
  { "1d_buffer", { 6 } },
  { "1d_array", { 6, 4 }, { width = 6, array_size = 4 } },
  { "2d", { 6, 4 }, { width = 6, height = 4 } },
  { "2d_array", { 6, 4, 3 }, { width = 6, height = 4, array_size = 3 } },
  { "3d", { 6, 4, 3 }, { width = 6, height = 4, depth = 3 } },
}

-- Returns the image, and its channels, which count up from `first`.
local function make(kind, first)
  local q, extent, sizes = support.queue(), kind[2], { order = "rgba" }
  local data = cl.array("float", 4 * extent[1] * (extent[2] or 1) * (extent[3] or 1)):iota(first)
  for key, size in pairs(kind[3] or { width = extent[1] }) do
    sizes[key] = size
  end
  return q:image(kind[3] and data or q:buffer(data), sizes), data:totable()
end

local function random_boxes(to, from)
  local boxes = { origin = {}, from_origin = {}, region = {} }
  for axis = 1, 3 do
    local length = math.random(math.min(to[axis] or 1, from[axis] or 1))
    boxes.region[axis] = from[axis] and length
    boxes.origin[axis] = to[axis] and math.random(to[axis] - length + 1)
    boxes.from_origin[axis] = from[axis] and math.random(from[axis] - length + 1)
  end
  return boxes
end

local function start_of_row(origin, y, z)
  return 4 * (origin[1] - 1 + 6 * ((origin[2] or 1) - 1 + y + 4 * ((origin[3] or 1) - 1 + z))) + 1
end

describe("a copy of a random region", function()
  for _, from in ipairs(KINDS) do
    for _, to in ipairs(KINDS) do
      it(("from a %s image to a %s one changes just those pixels"):format(from[1], to[1]), function()
        local q = support.queue()
        math.randomseed(1)
        local source, values = make(from, 1000)
        for _ = 1, 12 do
          local target, expected = make(to, 0)
          local boxes = random_boxes(to[2], from[2])
          q:copy(target, source, boxes)
          for z = 0, (boxes.region[3] or 1) - 1 do
            for y = 0, (boxes.region[2] or 1) - 1 do
              local first = start_of_row(boxes.from_origin, y, z)
              table.move(values, first, first + 4 * boxes.region[1] - 1, start_of_row(boxes.origin, y, z), expected)
            end
          end
          assert.same(expected, cl.frombytes("float", q:read(target):bytes()):totable())
        end
      end)
    end
  end
end)
