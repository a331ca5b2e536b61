local cl = require "lucl"
local encoder = require "spec.array_files.png_encoder"
local support = require "spec.support"

local DEPTHS = { [0] = { 1, 2, 4, 8, 16 }, [2] = { 8, 16 }, [3] = { 1, 2, 4, 8 }, [4] = { 8, 16 }, [6] = { 8, 16 } }

local folder = support.tempdir()
local path = folder .. "/picture.png"

local function load_bytes(bytes, options)
  return cl.load(support.write(path, bytes), options)
end

local function load(picture, options)
  return load_bytes(encoder.file(encoder.chunks(picture)), options)
end

-- A picture of random samples, and the samples that it should load as.
local function random_picture(random, colour, bits, interlaced)
  local picture = { width = random(11), height = random(11), colour = colour, bits = bits, interlaced = interlaced }
  local most = (1 << bits) - 1
  local palette = cl.array("uchar", 3 * (most + 1)):random(random(1000), 0, 255)
  if colour == 3 then picture.extra = { { "PLTE", palette:bytes() } } end
  local expected = {}
  picture.samples = {}
  for i = 1, picture.width * picture.height * encoder.CHANNELS[colour] do
    local sample = random(0, most)
    picture.samples[i] = sample
    if colour == 3 then
      table.move(palette, 3 * sample + 1, 3 * sample + 3, #expected + 1, expected)
    else
      expected[i] = bits < 8 and sample * 255 // most or sample
    end
  end
  return picture, expected
end

local RGB = { width = 2, height = 1, colour = 2, bits = 8, samples = { 255, 0, 0, 10, 20, 30 } }

describe("a PNG file #driverless", function()
  it("loads in every colour type and depth, interlaced or not, and saves to the same pixels", function()
    local random = require("lucl.random").new(1)
    for _, colour in ipairs { 0, 2, 3, 4, 6 } do
      for _, bits in ipairs(DEPTHS[colour]) do
        for _, interlaced in ipairs { false, true } do
          local picture, expected = random_picture(random, colour, bits, interlaced)
          local channels = #expected // (picture.width * picture.height)
          local wanted = {
            bits == 16 and "ushort" or "uchar",
            { picture.height, picture.width, channels > 1 and channels or nil },
            expected,
          }
          local loaded = load(picture)
          assert.same(wanted, { loaded.type, loaded.shape, loaded:totable() })
          loaded:save(path)
          loaded = cl.load(path)
          assert.same(wanted, { loaded.type, loaded.shape, loaded:totable() })
        end
      end
    end
  end)

  it("gets alpha from a transparent palette entry or colour", function()
    local extra = { { "PLTE", "\1\2\3\4\5\6" }, { "tRNS", "\9" } }
    local indexed = load { width = 2, height = 1, colour = 3, bits = 1, samples = { 0, 1 }, extra = extra }
    assert.same({ 1, 2, 3, 9, 4, 5, 6, 255 }, indexed:totable())
    local grey =
      load { width = 2, height = 1, colour = 0, bits = 8, samples = { 7, 8 }, extra = { { "tRNS", "\0\7" } } }
    assert.same({ 7, 0, 8, 255 }, grey:totable())
  end)

  it("keeps its samples, whatever its gamma and a faulty colour profile say", function()
    local chunks = encoder.chunks(RGB)
    table.insert(chunks, 2, { "gAMA", string.pack(">I4", 100000) })
    table.insert(chunks, 2, { "iCCP", "nonsense" })
    assert.same(RGB.samples, load_bytes(encoder.file(chunks) .. "more"):totable())
  end)

  it("is converted to the channels and type asked for", function()
    assert.same({ 76, 18 }, load(RGB, { channels = 1 }):totable())
    assert.same({ 76, 255, 18, 255 }, load(RGB, { channels = 2 }):totable())
    assert.same({ 255, 0, 0, 255, 10, 20, 30, 255 }, load(RGB, { channels = 4 }):totable())
    local translucent = { width = 1, height = 1, colour = 4, bits = 16, samples = { 300, 5 } }
    assert.same({ 300, 300, 300 }, load(translucent, { channels = 3 }):totable())
    local floats = load(RGB, { type = "float" })
    assert.same({ "float", { 1, 2, 3 }, RGB.samples }, { floats.type, floats.shape, floats:totable() })
    support.fails(function()
      load(RGB, { channels = 5 })
    end, "`channels` must be 1, 2, 3 or 4")
  end)

  it("is known by its contents, and its own bytes still load and save", function()
    local bytes = encoder.file(encoder.chunks(RGB))
    assert.same(RGB.samples, cl.load(support.write(folder .. "/no ending", bytes)):totable())
    support.fails(function()
      load_bytes(bytes, { type = "uchar" })
    end, "leave out `type`", 'format = "raw"')
    load_bytes(bytes, { type = "uchar", format = "raw" }):save(folder .. "/copy.png")
    assert.equal(bytes, support.read(folder .. "/copy.png"))
  end)

  it("is not saved as raw pixels under another format's ending", function()
    local picture = cl.array("uchar", 12):reshape { 2, 2, 3 }
    support.fails(function()
      picture:save(support.tempdir() .. "/picture.jpg")
    end, ".png")
  end)

  it("is saved from vectors", function()
    cl.array("ushort3", { { 1, 2, 3 }, { 4, 5, 600 } }):reshape({ 2, 1 }):save(path)
    assert.same({ { 2, 1, 3 }, { 1, 2, 3, 4, 5, 600 } }, { cl.load(path).shape, cl.load(path):totable() })
  end)

  it("is left as it was by an array that is no picture", function()
    support.write(path, "kept")
    for message, array in pairs {
      ["not float"] = cl.array("float", 4):reshape { 2, 2 },
      ["needs the shape"] = cl.array("uchar", 4),
      ["1 to 4 channels"] = cl.array("uchar", 5):reshape { 1, 1, 5 },
      ["at least one pixel"] = cl.array("uchar", 0):reshape { 0, 3 },
      ["too large"] = cl.array("uchar", 1000001):reshape { 1, 1000001 },
    } do
      support.fails(function()
        array:save(path)
      end, "cannot save", message)
    end
    assert.equal("kept", support.read(path))
  end)

  it("is refused by its header where that is past the limits, or promises more than the file can hold", function()
    for message, size in pairs {
      ["a picture of 30000 by 30000 is too large"] = { 30000, 30000 },
      ["a picture of 2147483647 by 1 is too large"] = { (1 << 31) - 1, 1 },
      ["too short for its width and height"] = { 10000, 10000 },
    } do
      local chunks = encoder.chunks(RGB)
      chunks[1][2] = string.pack(">I4I4", size[1], size[2]) .. chunks[1][2]:sub(9)
      support.fails(function()
        load_bytes(encoder.file(chunks))
      end, path, message)
    end
  end)

  it("is refused wherever it is cut short or has a wrong byte", function()
    local bytes = encoder.file(encoder.chunks(random_picture(require("lucl.random").new(2), 3, 2, true)))
    for i = 1, #bytes do
      local flipped = bytes:sub(1, i - 1) .. string.char(bytes:byte(i) ~ 0x10) .. bytes:sub(i + 1)
      for _, damaged in ipairs { bytes:sub(1, i - 1), flipped } do
        support.fails(function()
          load_bytes(damaged)
        end, "cannot load " .. path, "PNG file")
      end
    end
  end)

  it("loads in spite of a wrong checksum, unless the pixels depend on that chunk", function()
    local bytes = encoder.file(encoder.chunks(RGB))
    local function with_damaged(kind, at)
      return bytes:sub(1, at) .. string.pack(">I4", 6) .. kind .. "a\0b\0c\0" .. "\0\0\0\0" .. bytes:sub(at + 1)
    end
    for _, at in ipairs { 33, #bytes - 12 } do
      assert.same(RGB.samples, load_bytes(with_damaged("tEXt", at)):totable())
    end
    support.fails(function()
      load_bytes(with_damaged("tRNS", 33))
    end, "damaged PNG file", "tRNS")
  end)

  it("is told from a JPEG file", function()
    support.fails(function()
      load_bytes "\255\216\255\224\0\16JFIF"
    end, "it is a JPEG file")
  end)

  it("names the package where libpng is missing", function()
    support.write(path, encoder.file(encoder.chunks(RGB)))
    local source = "local cl = require 'lucl' package.cpath = '' "
      .. "print(#cl.load(%q, { type = 'uchar', format = 'raw' }) > 0)"
      .. " cl.load(%q)"
    local output, errors = support.script(source:format(path, path))
    assert.equal("true\n", output)
    assert.matches("install libpng-dev", errors, 1, true)
  end)
end)

-- Not driverless, so that the sanitizers see it. Checksums are mended, so that changes reach the decoder.
describe("a PNG file with changed chunks", function()
  it("loads with the shape of its header, or is refused", function()
    local random = require("lucl.random").new(3)
    local loaded = 0
    for _ = 1, 300 * (tonumber(os.getenv "LUCL_FUZZ") or 1) do
      local colour = ({ 0, 2, 3, 4, 6 })[random(5)]
      local chunks = encoder.chunks(random_picture(random, colour, DEPTHS[colour][random(2)], random(2) == 1))
      if random(3) == 1 then table.insert(chunks, #chunks - 1, { "tRNS", ("\1"):rep(random(0, 7)) }) end
      local chunk = chunks[random(#chunks - 1)]
      local at = random(#chunk[2] + 1)
      local byte = string.char(random(0, (1 << random(8)) - 1))
      chunk[2] = chunk[2]:sub(1, at - 1) .. byte .. chunk[2]:sub(at + random(4) // 4 * random(20) + 1)
      local ok, result = pcall(load_bytes, encoder.file(chunks), { channels = ({ 1, 2, 3, 4 })[random(6)] })
      if ok then
        local width, height = string.unpack(">I4I4", chunks[1][2])
        assert.same({ height, width }, { result.shape[1], result.shape[2] })
        assert.equal(width * height * (result.shape[3] or 1), #result)
        loaded = loaded + 1
      else
        assert.matches("cannot load " .. path, result, 1, true)
      end
    end
    assert.is_true(loaded > 10)
  end)
end)

describe("a picture", function()
  local COPY = [[
    kernel void copy(write_only image2d_t to, read_only image2d_t from) {
      int2 at = (int2)(get_global_id(0), get_global_id(1));
      write_imagef(to, at, read_imagef(from, at));
    }]]

  local function of_colour(colour, bits)
    local samples = cl.array("int", 6 * encoder.CHANNELS[colour]):iota(1):totable()
    return load { width = 3, height = 2, colour = colour, bits = bits, samples = samples }
  end

  it("is a 2D image, widened to RGBA unless it is grey", function()
    local q = support.queue()
    local last_pixels = { [0] = 6, [2] = { 16, 17, 18, 255 }, [4] = { 11, 11, 11, 12 }, [6] = { 21, 22, 23, 24 } }
    for colour, last in pairs(last_pixels) do
      local image = q:image(of_colour(colour, 8))
      assert.same({ "2d", 3, 2, "unorm_int8" }, { image.kind, image.width, image.height, image.channel })
      assert.same(last, q:read(image)[6])
      q:fill(image, 0)
      q:write(image, of_colour(colour, 8))
      assert.same(last, q:read(image)[6])
    end
    local whole = q:image(of_colour(2, 16), { channel = "unsigned_int16" })
    assert.same({ "2d", { 1, 2, 3, 65535 } }, { whole.kind, q:read(whole)[1] })
  end)

  it("is not taken for a volume, nor a volume for it", function()
    local volume = cl.array("uchar", 24):reshape { 2, 3, 4 }
    assert.equal("3d", support.queue():image(volume, { channel = "unorm_int8" }).kind)
    assert.equal("2d", support.queue():image(of_colour(6, 8), { channel = "unorm_int8" }).kind)
  end)

  it("is an argument and an expected output of a sweep #timer", function()
    for _, colour in ipairs { 2, 4 } do
      local picture = of_colour(colour, 8)
      local results = cl.sweep {
        source = COPY,
        params = { ROWS = { 1, 2 } },
        range = function(p)
          return { 3, p.ROWS }
        end,
        args = { picture:copy():fill(0), picture },
        expect = { to = picture },
        precision = 0.5,
        isolate = colour == 2,
        quiet = true,
      }
      assert.same({ 2, 1 }, { results.best.params.ROWS, results.counts.wrong })
    end
  end)
end)
