local cl = require "lucl"
local support = require "spec.support"

describe("a file of another format #driverless", function()
  local folder = support.tempdir()

  local function load(name, bytes, options)
    return cl.load(support.write(folder .. "/" .. name, bytes), options)
  end

  it("is not read as raw elements, whatever its name, unless the call says so", function()
    for bytes, name in pairs {
      ["1.5,2.5\n3.0,4.0\n"] = "numbers as text",
      ["1 2\n"] = "numbers as text",
      ["\239\187\191x;µs\r\n1,5;2,5\r\n"] = "text",
      ["\255\2541\0,\0002\0"] = "numbers as text",
      ["x,y\n"] = "text",
      ["１２,３４\n５,６"] = "text",
      ["[1.5, 2.5, 3.25]"] = "text",
      ["P5\n2 2\n255\n\1\2\3\4\5"] = "Netpbm",
      ["\255\216\255\224\0\16JF"] = "JPEG",
      ["\31\139\8\0\0\0\0\0"] = "gzip",
      ["PK\3\4\20\0\0\0"] = "zip",
      ["\137HDF\r\n\26\n"] = "HDF5",
      ["RIFF\36\0\0\0WAVE"] = "WAV",
    } do
      for _, options in ipairs { { type = "float" }, { type = "short", count = 1 } } do
        support.fails(function()
          load("data.bin", bytes, options)
        end, "cannot load", name)
      end
      assert.equal(bytes, load("data.csv", bytes, { type = "uchar", format = "raw" }):bytes())
      assert.equal(bytes, load("data.bin", bytes, { type = "uchar" }):bytes())
    end
  end)

  it("is known by its ending too", function()
    for name, type in pairs { ["a.JSON"] = "float", ["a.mtx"] = "float", ["a.h5"] = "float", ["a.jpg"] = "uchar" } do
      support.fails(function()
        load(name, "\0\0\0\0", { type = type })
      end, 'format = "raw"')
    end
  end)

  it("gives a text's characters, and the data after a header", function()
    assert.equal(("call me\n"):rep(3), load("book.txt", ("call me\n"):rep(3), { type = "uchar" }):bytes())
    assert.same({ 1, 2 }, load("a.pgm", "P5\n2 1\n255\n\1\2", { type = "uchar", offset = 11 }):totable())
  end)

  it("is not suspected in ordinary numbers", function()
    for seed = 1, 150 do
      for _, array in ipairs {
        cl.array("float", 1 + seed % 8):random(seed, 0, 100),
        cl.array("short", 1 + seed % 8):random(seed, -32768, 32767),
        cl.array("uchar4", 16):fill(seed),
      } do
        assert.equal(array:bytes(), load("numbers.dat", array:bytes(), { type = array.type }):bytes())
      end
    end
  end)

  it("is saved only from its own bytes", function()
    for _, name in ipairs { "a.txt", "a.h5", "a.wav", "a.pgm", "a.gz" } do
      for _, type in ipairs { "float", "uchar" } do
        support.fails(function()
          cl.array(type, { 1, 2, 3 }):save(folder .. "/" .. name)
        end, "another format")
      end
    end
    for name, bytes in pairs { ["b.txt"] = "a,b\n", ["b.gz"] = "\31\139\8\0" } do
      cl.frombytes("uchar", bytes):save(folder .. "/" .. name)
      assert.equal(bytes, support.read(folder .. "/" .. name))
    end
  end)
end)
