local cl = require "lucl"
local crc = require("spec.array_files.png_encoder").crc
local support = require "spec.support"

-- A zip archive of stored entries, each {name, bytes [, the size that it claims]}.
local function zip(entries)
  local body, directory = "", ""
  for _, entry in ipairs(entries) do
    local name, bytes = entry[1], entry[2]
    local fields = ("<I2I2I2I4I4I4I4I2I2"):pack(20, 0, 0, 0, crc(bytes), #bytes, entry[3] or #bytes, #name, 0)
    directory = directory .. "PK\1\2\20\0" .. fields .. ("<I2I2I2I4I4"):pack(0, 0, 0, 0, #body) .. name
    body = body .. "PK\3\4" .. fields .. name .. bytes
  end
  return body .. directory .. "PK\5\6" .. ("<I4I2I2I4I4I2"):pack(0, #entries, #entries, #directory, #body, 0)
end

describe("a .npz file #driverless", function()
  local folder = support.tempdir()
  local array = cl.array("int", { { 1, 2 }, { 3, 0x44434241 } })
  array:save(folder .. "/a.npy")
  local npy = support.read(folder .. "/a.npy")

  local function load(bytes, options)
    return cl.load(support.write(folder .. "/all.npz", bytes), options)
  end

  it("gives its arrays by name, or those that are asked for", function()
    assert.same({ a = array, ["b/c"] = array }, load(zip { { "a.npy", npy }, { "b/c.npy", npy }, { "README", "x" } }))
    local mixed = zip { { "a.npy", npy }, { "text.npy", (npy:gsub("<i4", "<U1")) } }
    assert.same({ a = array:convert "long" }, load(mixed, { only = { "a" }, type = "long" }))
    support.fails(function()
      load(mixed)
    end, "text", "`only`")
  end)

  it("is refused when it is damaged or too large", function()
    local whole = zip { { "a.npy", npy } }
    for _, case in ipairs {
      { "damaged", (whole:gsub("ABCD", "ABCE")) },
      { "damaged", whole:sub(1, -30) },
      { "the limit is 4", zip { { "a.npy", npy, 0xf0000000 }, { "b.npy", npy, 0xf0000000 } } },
      { "`limit` raises that", whole, { limit = 100 } },
      { "no .npy file in it", zip { { "sheet.xml", "" } } },
      { "no array called", whole, { only = { "b" } } },
    } do
      support.fails(function()
        load(case[2], case[3])
      end, case[1])
    end
  end)
end)
