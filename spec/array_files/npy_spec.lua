local cl = require "lucl"
local core = require "lucl.core"
local support = require "spec.support"

local fails = support.fails

describe("arrays in files #driverless", function()
  local folder

  setup(function()
    folder = support.tempdir()
  end)

  local function npy(text, data, major)
    return "\x93NUMPY" .. string.pack((major or 1) == 1 and "<BBs2" or "<BBs4", major or 1, 0, text) .. (data or "")
  end

  local function described(descr, shape, data, fortran)
    return npy(("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n"):format(descr, fortran or "False", shape), data)
  end

  local function load(bytes, given, name)
    return cl.load(support.write(folder .. "/" .. (name or "a.npy"), bytes), given)
  end

  local function saved(array, name, given)
    array:save(folder .. "/" .. name, given)
    return folder .. "/" .. name
  end

  local Body = core.struct_type("Body", 64, {
    { name = "id", type = "uchar", offset = 0 },
    { name = "path", type = core.list_type("float3", 2), offset = 16 },
    { name = "mass", type = "double", offset = 48 },
  })
  local body = { id = 7, path = { { 1, 2, 3 }, { 4, 5, 6 } }, mass = 0.25 }

  it("round-trips every built-in type, as .npy and raw", function()
    for scalar in ("char uchar short ushort int uint long ulong half float double"):gmatch "%a+" do
      for _, components in ipairs { "", 2, 3, 4, 8, 16 } do
        local array = cl.array(scalar .. components, 6):random(1):reshape { 2, 3 }
        local back = cl.load(saved(array, "a.npy"), { type = array.type })
        assert.same({ array.type, { 2, 3 }, array:totable() }, { back.type, back.shape, back:totable() })
        assert.same({ 2, 3, tonumber(components) }, cl.load(folder .. "/a.npy").shape)
        assert.equal(array:bytes(), support.read(saved(array, "a.bin")))
        assert.equal(array:bytes(), cl.load(folder .. "/a.bin", { type = array.type }):bytes())
      end
    end
  end)

  it("round-trips structs, with or without their type", function()
    local path = saved(cl.array(Body, { body, body }), "a.npy")
    assert.same({ body, body }, cl.load(path):totable())
    assert.equal(cl.array(Body, { body, body }):bytes(), cl.load(path, { type = Body }):bytes())
  end)

  it("moves the fields of a packed, big-endian record to a struct's offsets", function()
    local descr = "[('mass', '>f8'), ('id', '|u1'), ('path', '>f4', (2, 3))]"
    assert.same(
      body,
      load(described(descr, "(1,)", string.pack(">dBffffff", 0.25, 7, 1, 2, 3, 4, 5, 6)), { type = Body })[1]
    )
  end)

  it("puts Fortran order into C order, also where the last axis becomes a vector", function()
    local file = described("'>i2'", "(2, 3)", string.pack(">hhhhhh", 1, 4, 2, 5, 3, 6), "True")
    assert.same({ 1, 2, 3, 4, 5, 6 }, load(file):totable())
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, load(file, { type = "short3" }):totable())
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, load(file, { type = "float3" }):totable())
  end)

  it("converts to the type asked for, where the values fit", function()
    local file = described("'<f8'", "(2,)", string.pack("<dd", 0.5, 300))
    assert.equal(string.pack("ff", 0.5, 300), load(file, { type = "float" }):bytes())
    fails(function()
      load(file, { type = "int" })
    end, "its double values do not all fit int")
  end)

  it("reads headers as other writers spell them", function()
    for _, text in ipairs {
      '{"shape":(1,2),"fortran_order":False,"descr":"u1"}',
      "{u'descr': u'<u1', u'fortran_order': False, u'shape': (1L, 2L)}   \r\n",
      "{ 'descr' : '|b1' ,\n 'fortran_order' : True , 'shape' : ( 1 , 2 , ) , }",
    } do
      for major = 1, 3 do
        local array = load(npy(text, "\1\0", major), nil, "no extension")
        assert.same({ { 1, 0 }, { 1, 2 } }, { array:totable(), array.shape })
      end
    end
  end)

  it("reads part of a raw file, in either byte order", function()
    local given = { type = "ushort", offset = 1, count = 2, byte_order = "big" }
    assert.same({ 0x0102, 0x0304 }, load("\0\1\2\3\4\5", given, "a.dat"):totable())
    assert.equal(0x93, load(npy "{}", { type = "uchar", format = "raw" })[1])
    assert.same({ 5 }, cl.load(saved(cl.array("int", { 5 }), "a.dat", { format = "npy" })):totable())
  end)

  it("lets only an array be saved over a file that was loaded", function()
    local path = support.write(folder .. "/input.bin", "\1\2")
    local array = cl.load(path, { type = "uchar" })
    fails(function()
      require("lucl.files").refuse_input(path)
    end, "loaded data")
    array:fill(9):save(path)
    assert.equal("\9\9", support.read(path))
  end)

  it("refuses a header that lies about its size, without allocating", function()
    local allocate = spy.on(cl, "array")
    finally(function()
      allocate:revert()
    end)
    for _, shape in ipairs { "(3,)", "(1,)", "(1000000000,)", "(4294967296, 4294967296)", "(4611686018427387906,)" } do
      fails(function()
        load(described("'<f4'", shape, "12345678"))
      end, "bytes of data, but it has 8")
    end
    assert.spy(allocate).was_not_called()
    load(described("'<f4'", "(2,)", "12345678"))
    assert.spy(allocate).was_called()
  end)

  it("says what is wrong with a file", function()
    local one = described("'|u1'", "(1,)", "x")
    -- stylua: ignore
    for _, case in ipairs {
      { "it is empty", "" },
      { "does not start as a .npy", "1,2,3\n" },
      { "zip archive", "PK\3\4...." },
      { "ends inside its header", one:sub(1, 20) },
      { "version 4.0", npy("{}", "", 4) },
      { "the limit is 1 MiB", "\x93NUMPY\2\0\255\255\255\255" },
      { "needs descr, fortran_order and shape", npy "{'descr': '<f4'}" },
      { "expected a value at character", described("'<f4'", "(-1,)") },
      { "nests more than 64 deep", npy(("["):rep(5000)) },
      { "too large for any array", described("'<f4'", "(99999999999999999999,)") },
      { "Python objects", described("'|O'", "(1,)") },
      { "text (dtype '<U3')", described("'<U3'", "(1,)") },
      { "larger than 1 MiB", described("[('a', '<f4', (1000000, 1000000))]", "(0,)") },
      { "repeated", described("[('a', '|u1'), ('a', '|u1')]", "(1,)", "xx") },
      { "several arrays", one .. one },
      { "last axis must be 4 long", one, { type = "uchar4" } },
      { "it has no field path", described("[('id', '|u1')]", "(1,)", "x"), { type = Body } },
      { "id is int in the file and uchar in the", described("[('id', '<i4')]", "(1,)", "xxxx"), { type = Body } },
      { "count is for raw files", one, { count = 1 } },
      { "did you mean 'type'", one, { dtype = "float" } },
      { "give their type", "1234", {}, "a.bin" },
      { "5 bytes are not a whole number of elements of 4", "12345", { type = "float" }, "a.bin" },
      { "2 elements asked for, but it holds 1", "12345", { type = "float", count = 2 }, "a.bin" },
      { "past its 4 bytes", "1234", { type = "float", offset = 8 }, "a.bin" },
    } do
      fails(function()
        load(table.unpack(case, 2))
      end, case[1])
    end
    local array = cl.array("int", 1)
    -- stylua: ignore
    for message, action in pairs {
      ["No such file"] = function() cl.load(folder .. "/absent.npy") end,
      ["Is a directory"] = function() cl.load(folder) end,
      ["cannot save"] = function() saved(array, "absent/a.npy") end,
      ["does not write them"] = function() saved(array, "a.npz") end,
      ["does not hold the array's 1 elements"] = function() array:reshape { 2, 2 } end,
    } do
      fails(action, message)
    end
  end)

  it("loads a damaged file whole, or refuses it by name", function()
    local seeds = {
      support.read(saved(cl.array(Body, { body }), "seed.npy")),
      described("'>c8'", "(2, 1, 2)", ("x"):rep(32), "True"),
      described("[(('t', 'a\\xe9'), [('s0', '<i2'), ('s1', '<i2')], (2,)), ('', '|V3')]", "()", ("x"):rep(11)),
      described("'<f2'", "(0, 3)"),
    }
    local words =
      { "(", ")", "[", "]", "{", "'", ",", "\\", "\0", "\255", "0", "1", "9", "4294967296", "True", "()", "''", "V" }
    local loaded = 0
    math.randomseed(6)
    for _ = 1, 3000 do
      local seed = seeds[math.random(#seeds)]
      local text, after = string.unpack("<s2", seed, 9)
      for _ = 1, math.random(2) do
        local at = math.random(#text:match "^.*%S")
        text = text:sub(1, at - 1)
          .. words[math.random(#words)]:rep(math.random(0, 1))
          .. text:sub(at + math.random(0, 2))
      end
      local file = npy(text, seed:sub(after))
      local ok, result = pcall(load, math.random(10) == 1 and file:sub(1, math.random(#file)) or file)
      if ok then
        loaded = loaded + 1
        assert.equal(#seed - after + 1, result.size, text)
      else
        assert.truthy(tostring(result):find("cannot load " .. folder, 1, true), ("%s\n%s"):format(result, text))
      end
    end
    assert.is_true(loaded > 100)
  end)
end)
