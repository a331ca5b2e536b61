local cl = require "lucl"
local refuses = require "spec.memory.refuses"
local support = require "spec.support"
local tables = require "lucl.tables"

local fails = support.fails

describe("an image", function()
  local q, program

  -- Each kernel writes 2 * pixel + 1000 * (x + y + z), so a pixel that moved shows.
  local SOURCE = [[
    #pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
    #define X (int)get_global_id(0)
    #define Y (int)get_global_id(1)
    #define Z (int)get_global_id(2)
    #define TWICE(kind, at) kernel void twice_##kind(write_only image##kind##_t to, read_only image##kind##_t from) { \
      write_imagef(to, at, 2 * read_imagef(from, at) + 1000 * (X + Y + Z)); }
    TWICE(1d, X)
    TWICE(1d_buffer, X)
    TWICE(1d_array, (int2)(X, Y))
    TWICE(2d, (int2)(X, Y))
    TWICE(2d_array, (int4)(X, Y, Z, 0))
    TWICE(3d, (int4)(X, Y, Z, 0))
    kernel void sample(global float4 *out, read_only image2d_t from, sampler_t how, float2 at) {
      *out = read_imagef(from, how, at);
    }
    kernel void integers(global uint4 *out, read_only image2d_t from) { *out = read_imageui(from, (int2)(1, 0)); }
    kernel void plain(global float *out, long n) { *out = n; }]]

  setup(function()
    q = support.queue()
    program = q:build(SOURCE)
  end)

  local function ramp(pixels)
    return cl.array("float", 4 * pixels):iota(0)
  end

  local function flat(array)
    return cl.frombytes("float", array:bytes()):totable()
  end

  -- Calls visit(index from 0, x, y, z) for each pixel of the box, in the host's order.
  local function each(extent, origin, region, visit)
    for z = (origin[3] or 1) - 1, (origin[3] or 1) + (region[3] or 1) - 2 do
      for y = (origin[2] or 1) - 1, (origin[2] or 1) + (region[2] or 1) - 2 do
        for x = origin[1] - 1, origin[1] + region[1] - 2 do
          visit((z * (extent[2] or 1) + y) * extent[1] + x, x, y, z)
        end
      end
    end
  end

  it("takes the result of a read as its last argument", function()
    local from = q:image(ramp(24), { order = "rgba", width = 6, height = 4 })
    local to = q:image { order = "rgba", width = 6, height = 4 }
    q:write(to, q:read(from))
    assert.same(flat(ramp(24)), flat(q:read(to)))
    assert.same(flat(ramp(24)), flat(q:read(q:image(q:read(from)))))
  end)

  local KINDS = {
    { "1d", { width = 6 }, { 6 }, { 2 }, { 3 } },
    { "1d_buffer", { width = 6 }, { 6 }, { 2 }, { 3 } },
    { "1d_array", { width = 6, array_size = 4 }, { 6, 4 }, { 2, 3 }, { 3, 2 } },
    { "2d", { width = 6, height = 4 }, { 6, 4 }, { 2, 3 }, { 3, 2 } },
    { "2d_array", { width = 6, height = 4, array_size = 3 }, { 6, 4, 3 }, { 2, 3, 2 }, { 3, 2, 2 } },
    { "3d", { width = 6, height = 4, depth = 3 }, { 6, 4, 3 }, { 2, 3, 2 }, { 3, 2, 2 } },
  }

  local function volume(lengths)
    return lengths[1] * (lengths[2] or 1) * (lengths[3] or 1)
  end

  local function image_of(row, data)
    local kind, sizes, extent = table.unpack(row)
    local given = tables.copy({ order = "rgba" }, sizes)
    if kind == "1d_buffer" then return q:image(q:buffer(data or cl.array("float", 4 * volume(extent))), given) end
    return data and q:image(data, given) or q:image(given)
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

  for _, row in ipairs(KINDS) do
    local kind, _, extent, origin, region = table.unpack(row)
    local pixels, part = volume(extent), volume(region)

    local function make(data)
      return image_of(row, data)
    end

    -- The ramp's channels inside the box.
    local function cut()
      local values = {}
      each(extent, origin, region, function(i)
        table.move({ 4 * i, 4 * i + 1, 4 * i + 2, 4 * i + 3 }, 1, 4, #values + 1, values)
      end)
      return values
    end

    -- An image of zeros with these channels inside the box.
    local function pasted(values)
      local whole, taken = cl.array("float", 4 * pixels):totable(), 0
      each(extent, origin, region, function(i)
        table.move(values, taken + 1, taken + 4, 4 * i + 1, whole)
        taken = taken + 4
      end)
      return whole
    end

    describe("of kind " .. kind, function()
      it("starts as zeros, and knows its sizes", function()
        local image = make()
        assert.same(
          { kind, "float4", pixels, 16 * pixels, 6 },
          { image.kind, image.type, #image, image.size, image.width }
        )
        assert.same(cl.array("float", 4 * pixels):totable(), flat(q:read(image)))
      end)

      it("is read and written by a kernel", function()
        local to, expected = make(), {}
        q:run(program:kernel("twice_" .. kind), extent, to, make(ramp(pixels)))
        each(extent, { 1 }, extent, function(i, x, y, z)
          for channel = 0, 3 do
            expected[#expected + 1] = 2 * (4 * i + channel) + 1000 * (x + y + z)
          end
        end)
        assert.same(expected, flat(q:read(to)))
      end)

      it("reads and writes a region", function()
        assert.same(cut(), flat(q:read(make(ramp(pixels)), { origin = origin, region = region })))
        local image = make()
        assert.equal(16 * part, q:write(image, ramp(part), { origin = origin, region = region }).bytes)
        assert.same(pasted(ramp(part):totable()), flat(q:read(image)))
      end)

      it("fills a region", function()
        local image = make()
        q:fill(image, { 1, 2, 3, 4 }, { origin = origin, region = region })
        assert.same(pasted(flat(cl.array("float4", part):fill { 1, 2, 3, 4 })), flat(q:read(image)))
      end)

      it("copies a region to another image", function()
        local image = make()
        q:copy(image, make(ramp(pixels)), { origin = origin, from_origin = origin, region = region })
        assert.same(pasted(cut()), flat(q:read(image)))
      end)

      for _, to in ipairs(KINDS) do
        it(("copies random regions to a %s image, and changes just those pixels"):format(to[1]), function()
          math.randomseed(1)
          local values = cl.array("float", 4 * pixels):iota(1000)
          local source = make(values)
          for _ = 1, 12 do
            local expected, boxes, copied = ramp(volume(to[3])), random_boxes(to[3], extent), {}
            local target = image_of(to, expected)
            q:copy(target, source, boxes)
            each(extent, boxes.from_origin, boxes.region, function(i)
              table.insert(copied, values:slice(4 * i + 1, 4))
            end)
            each(to[3], boxes.origin, boxes.region, function(i)
              expected:set(table.remove(copied, 1), 4 * i + 1)
            end)
            assert.same(expected:totable(), flat(q:read(target)))
          end
        end)
      end

      it("copies a region to a buffer, and back", function()
        local buffer, image = q:buffer("float4", part + 2), make()
        q:copy(buffer, make(ramp(pixels)), { first = 3, from_origin = origin, region = region })
        assert.same(cut(), flat(q:read(buffer, { first = 3 })))
        q:copy(image, buffer, { from_first = 3, origin = origin, region = region })
        assert.same(pasted(cut()), flat(q:read(image)))
      end)

      it("maps a region", function()
        local image, seen = make(ramp(pixels)), {}
        local mapped = q:map(image, { origin = origin, region = region })
        local function place(x, y, z)
          return 1 + x + y * mapped.row_pitch + z * mapped.slice_pitch
        end
        each(region, { 1 }, region, function(_, x, y, z)
          table.move(mapped[place(x, y, z)], 1, 4, #seen + 1, seen)
          mapped[place(x, y, z)] = { -1, -1, -1, -1 }
        end)
        q:unmap(mapped)
        assert.same(cut(), seen)
        local expected = ramp(pixels)
        each(extent, origin, region, function(i)
          expected:slice(4 * i + 1, 4):fill(-1)
        end)
        assert.same(expected:totable(), flat(q:read(image)))
      end)
    end)
  end

  it("keeps the bytes of every format that the device lists", function()
    local formats = q:image_formats()
    assert.is_true(#formats >= 11) -- The standard's minimum.
    for _, format in ipairs(formats) do
      local data, name = cl.array(format.type, 6):random(1), format.order .. " " .. format.channel
      local image = q:image(data, { width = 3, height = 2, order = format.order, channel = format.channel })
      assert.equal(data.size // 6, image.element_size, name)
      assert.same(
        { format.order, format.channel, data:bytes() },
        { image.order, image.channel, q:read(image):bytes() },
        name
      )
    end
  end)

  it("takes its sizes from an array's shape, and gives them back", function()
    local image = q:image(cl.array("float4", 6):reshape { 2, 3 })
    assert.equal("2d image 3 x 2, rgba float, 96 B", tostring(image))
    assert.same({ 2, 3 }, q:read(image).shape)
    assert.equal(tostring(image), tostring(q:image(ramp(6):reshape { 2, 3, 4 }, { order = "rgba" })))
    fails(function()
      q:image(ramp(6):reshape { 4, 6 }, { order = "rgba" })
    end, "the shape 4 x 6 does not suit an image of rgba float")
  end)

  it("takes tables of pixels or of channels", function()
    local image = q:image({ { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }, { width = 2, height = 1, channel = "unsigned_int8" })
    local out = q:buffer("uint4", 1)
    q:run(program:kernel "integers", 1, out, image)
    assert.same({ 5, 6, 7, 8 }, q:read(out)[1])
    q:write(image, { 8, 7, 6, 5, 4, 3, 2, 1 })
    assert.same({ 8, 7, 6, 5, 4, 3, 2, 1 }, q:read(image, { into = cl.array("uchar", 8) }):totable())
  end)

  it("is filled with a colour as a kernel would write it", function()
    local function filled(order, channel, colour)
      local image = q:image { width = 2, height = 2, order = order, channel = channel }
      q:fill(image, colour)
      return q:read(image)[4]
    end
    assert.same({ 255, 51, 0, 255 }, filled("rgba", "unorm_int8", { 1, 0.2, 0, 1 }))
    assert.same({ 0, 51, 255, 255 }, filled("bgra", "unorm_int8", { 1, 0.2, 0, 1 }))
    assert.same({ -300, -300, -300, -300 }, filled("rgba", "signed_int16", -300))
    assert.same({ 4e9, 1, 2, 3 }, filled("rgba", "unsigned_int32", { 4e9, 1, 2, 3 }))
    assert.same({ 0.5, 0.5, 0.5, 0.5 }, filled("rgba", "half_float", 0.5))
  end)

  it("shares the memory of the buffer under it, and outlives it", function()
    -- rusticl 22 makes no image over a zero-copy buffer.
    local buffer = q:buffer(cl.array("float4", 256), { zero_copy = support.driver ~= "rusticl" })
    local image = q:image(buffer)
    q:write(buffer, { { 1, 2, 3, 4 } }, { first = 256 })
    buffer:release()
    collectgarbage()
    assert.same({ "1d_buffer", { 1, 2, 3, 4 } }, { image.kind, q:read(image)[256] })
  end)

  it("lies over a buffer in two dimensions", function()
    local pitch = q.device.image_pitch_alignment or 0
    require "spec.memory.needs"(pending, pitch > 0, "2d images over buffers", function()
      q:image(q:buffer("float4", 64), { width = 8, height = 8 })
    end)
    local image = q:image(q:buffer(ramp(4 * pitch)), { width = 2, height = 2, pitch = 2 * pitch, order = "rgba" })
    assert.equal(8 * pitch + 4, q:read(image)[4][1])
  end)

  it("waits for events, and need not block", function()
    local image, gate = q:image { width = 2, height = 1 }, cl.user_event(q.context)
    local written = q:write(image, ramp(2), { wait = false, after = { gate } })
    local array, read = q:read(image, { wait = false, after = { written } })
    collectgarbage()
    assert.not_equal("complete", read.status)
    gate:complete()
    read:wait()
    assert.same(ramp(2):totable(), flat(array))
  end)

  describe("with a sampler", function()
    local function sampled(given, x)
      local image, out = q:image({ 2, 2, 2, 2, 4, 4, 4, 4 }, { width = 2, height = 1 }), q:buffer("float4", 1)
      q:run(program:kernel "sample", 1, out, image, q:sampler(given), { x, 0.5 })
      return q:read(out)[1][1]
    end

    it("filters and addresses as asked", function()
      assert.equal(4, sampled({}, 1.25))
      assert.equal(0, sampled({}, 5))
      assert.equal(4, sampled({ addressing_mode = "clamp_to_edge" }, 5))
      assert.near(3.5, sampled({ filter_mode = "linear", addressing_mode = "clamp_to_edge" }, 1.25), 0.01)
      assert.equal(2, sampled({ normalized_coords = true, addressing_mode = "repeat" }, 1.25))
      assert.equal(4, sampled({ normalized_coords = true, addressing_mode = "mirrored_repeat" }, 1.25))
    end)

    it("sees through typedefs, or says that the driver does not", function()
      local renamed = q:build [[
        typedef image2d_t Picture;
        typedef sampler_t How;
        kernel void plain(global float *out, Picture from) { *out = read_imagef(from, (int2)0).x; }
        kernel void sampled(global float *out, read_only image2d_t from, How how) {
          *out = read_imagef(from, how, (int2)0).y;
        }
      ]]
      local image, out = q:image({ 7, 8, 0, 0 }, { width = 1, height = 1 }), q:buffer("float", 1)
      for expected, launch in pairs { [7] = { "plain" }, [8] = { "sampled", q:sampler() } } do
        local ok, err = pcall(q.run, q, renamed:kernel(launch[1]), 1, out, image, table.unpack(launch, 2))
        if ok then
          assert.equal(expected, q:read(out)[1])
        else
          assert.matches("not through a typedef", err)
        end
      end
    end)

    it("reports its settings", function()
      local sampler = q:sampler { filter_mode = "linear" }
      assert.same(
        { false, "clamp", "linear" },
        { sampler.normalized_coords, sampler.addressing_mode, sampler.filter_mode }
      )
      assert.equal("sampler linear, clamp, pixel coordinates", tostring(sampler))
    end)
  end)

  it("refuses what is wrong, and says why", function()
    local image, bytes = q:image { width = 4, height = 4 }, q:image { width = 4, height = 4, channel = "unorm_int8" }
    local buffer, twice, gone = q:buffer("float4", 4), program:kernel "twice_2d", q:image { width = 4, height = 4 }
    local foreign = cl.queue { context = cl.context { q.device } }
    gone:release()
    -- stylua: ignore
    refuses(q, {
      { "give a width", q.image, {} },
      { "did you mean 'height'", q.image, { width = 1, hieght = 1 } },
      { "a depth needs a height", q.image, { width = 1, depth = 2 } },
      { "no arrays of 3d", q.image, { width = 1, height = 1, depth = 2, array_size = 2 } },
      { "this device allows", q.image, { width = 1 << 40, height = 1 << 40 } },
      { "rgb float is not an image format", q.image, { width = 1, order = "rgb" } },
      { "has no 1d images of srgba float", q.image, { width = 1, order = "srgba" } },
      { '"unorm_int8" for read_imagef, or "unsigned_int8"', q.image, cl.array("uchar4", 1), { width = 1 } },
      { "float3 cannot be one", q.image, cl.array("float3", 1), { width = 1 } },
      { "no image has channels of double", q.image, cl.array("double", 1), { width = 1 } },
      { "4 pixels take 4 elements of float4, got 3", q.image, cl.array("float4", 3), { width = 2, height = 2 } },
      { "needs 80 bytes; the buffer has 64", q.image, buffer, { width = 5 } },
      { "more access", q.image, q:buffer("float4", 4, { access = "read_only" }), { access = "read_write" } },
      { "y runs from 4 to 5, outside the 4 x 4 image", q.read, image, { origin = { 1, 4 }, region = { 1, 2 } } },
      { "origin must be a whole number, 1 or more, got 0", q.read, image, { origin = { 0, 0 } } },
      { "region has 3 numbers; it takes 1 to 2", q.read, image, { region = { 1, 1, 1 } } },
      { "plain list of numbers", q.read, image, { origin = { x = 1 } } },
      { "are float4, not int4", q.write, image, cl.array("int4", 16) },
      { "from 0 to 1, got 255", q.fill, bytes, 255 },
      { "got a table of 3", q.fill, image, { 1, 2, 3 } },
      { "the formats differ", q.copy, image, bytes },
      { "overlap", q.copy, image, image, { origin = { 2, 2 }, region = { 2, 2 } } },
      { "the buffer has 4", q.copy, buffer, image },
      { "share memory", q.copy, buffer, q:image(buffer) },
      { "has been released", q.read, gone },
      { "it is an image1d_t", q.run, twice, 1, q:image { width = 4 }, image },
      { "it is read_only", q.run, twice, 1, q:image { width = 4, height = 4, access = "read_only" }, image },
      { "it is write_only", q.run, twice, 1, image, q:image { width = 4, height = 4, access = "write_only" } },
      { "buffer", q.run, twice, 1, image, buffer },
      { "an image", q.run, program:kernel "plain", 1, image, 1 },
      { "a sampler", q.run, program:kernel "plain", 1, q:buffer("float", 1), q:sampler() },
      { "another context", q.run, twice, 1, image, foreign:image { width = 1, height = 1 } },
      { "needs normalized_coords", q.sampler, { addressing_mode = "repeat" } },
    })
  end)
end)
