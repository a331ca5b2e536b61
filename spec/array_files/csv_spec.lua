local cl = require "lucl"
local support = require "spec.support"

describe("numbers as CSV #driverless", function()
  local folder = support.tempdir()

  local function load(text, options, name)
    return cl.load(support.write(folder .. "/" .. (name or "table.csv"), text), options)
  end

  local function refused(text, options, ...)
    support.fails(function()
      load(text, options)
    end, ...)
  end

  it("are the same however the file was saved", function()
    local wanted = cl.array("double", { { 1.5, -2 }, { 3000, 0.25 } })
    for _, text in ipairs {
      "1.5,-2\n3000,0.25",
      "\u{FEFF}x,y\r\n1.5,-2\r\n3e3,.25\r\n\r\n",
      "x,y\r1.5, -2\r +3000 ,0.25\r",
      'sep=;\n"Run of 2 May 2024\n\nx;y;\n1,5;-2;\n;;\n3.000;0,25;\n;;\nSource: our own\n',
      '"x","y"\n"1.5","\u{2212}2"\n"3,000",0.25\n',
      "x\ty\n1,5\t-2\nx\ty\n3\u{A0}000\t0,25\n",
      '# x y\n  1.5   -2\n# a "remark\n3000\t0.25 \n',
      "1.5|-2\n3000|0.25\n",
      ",0,1\n0,1.5,-2\n1,3000,0.25\n",
      '"","x","y"\n"first",1.5,-2\n"a, b",3000,0.25\n',
      '"x" "y"\n"1" 1.5 -2\n"2" 3000 0.25\n',
      '"x","y"\n"first",1.5,-2\n"second",3000,0.25\n',
      ",,\n,,x,y\n,,1.5,-2\n,,3000,0.25\n",
    } do
      assert.same(wanted, load(text), text)
      assert.same({ 2, 2 }, load(text, nil, "table.dat").shape)
    end
    assert.same(cl.array("double", { { 1.5 }, { 2 } }), load("Results for 2024\n1,5\n2\n", { decimal = "," }))
  end)

  it("come from the columns that are named, and may be missing", function()
    local text = "name,age,2024 weight\nann,31,60.5\nbob,NA,\n"
    assert.same({ 60.5, 31, -1, -1 }, load(text, { columns = { "2024 weight", 2 }, missing = -1 }):totable())
    assert.same({ 3, 4 }, load("2020,2021\n3,4\n", { skip = 1 }):totable())
    refused(text, nil, "line 2, column 1 (name)", "ann", "`columns`")
    refused(text, { columns = { "age" } }, "line 3, column 2 (age)", "`missing`")
    refused(text, { columns = { "aeg" } }, "did you mean 'age'")
  end)

  it("keep a row that is partly or wholly missing", function()
    for text, wanted in pairs {
      ["a,b,c\n1,,\n2,3,4\n"] = { 1, 0, 0, 2, 3, 4 },
      ["NA,NA,NA\n2,3,4\n"] = { 0, 0, 0, 2, 3, 4 },
      [",a,b\n0,,\n1,2,3\n"] = { 0, 0, 2, 3 },
      [",a,b,c\nx,1,NA,NA\ny,2,3,4\n"] = { 1, 0, 0, 2, 3, 4 },
      ["a,b\n,\n1,2\n\n,\n,\n3,4\n,\n"] = { 0, 0, 1, 2, 0, 0, 0, 0, 3, 4 },
      ["1\n\n\n2\n"] = { 1, 0, 0, 2 },
    } do
      assert.same(wanted, load(text, { missing = 0 }):totable(), text)
    end
  end)

  it("are the nearest doubles to their digits", function()
    local random, cells, wanted = require("lucl.random").new(1), {}, {}
    for i = 1, 3000 do
      cells[i] = ("%." .. random(20) .. "f"):format((random(1 << 40) - (1 << 39)) / 7 ^ random(16))
      wanted[i] = tonumber(cells[i])
    end
    assert.same(wanted, load(table.concat(cells, "\n")):totable())
  end)

  it("are refused where a number would be lost or guessed", function()
    refused("1,2,x\n4,5,6\n", nil, "line 1, column 3")
    refused("1,2\n3\n", nil, "decimal")
    refused("a,b,c\n1,,\n2,3,4\n", nil, "line 2, column 2", "missing")
    refused("0,1,2\n0.5,4.0,1e-07\n", nil, "pandas", "skip = 1")
    assert.same({ 6, 6 }, { #load "0,1,2\n3,4,5\n", #load("0,1,2\n.5,.5,.5\n", { skip = 0 }) })
    refused("1,2,3\n4,5\n", nil, "line 2 has 2 cells")
    refused("1,2\n\n3,4,5\n", nil, "line 3 has 3 cells")
    refused("1,2\n\nsecond run\n3,4\n", nil, "line 3 has text")
    refused("x\n1\n#N/A\n2\n", nil, "line 3", "missing")
    refused("x\n1\n#DIV/0!\n", nil, "line 3", "not a number")
    refused("#DIV/0!,1\n2,3\n", nil, "line 1", "not a number")
    refused("x\nabout 1\n2\n", nil, "line 2", "not a number")
    refused("x\nn/a\n2\n", nil, "line 2", "missing")
    refused("1\n\n2\n", nil, "line 2", "missing")
    refused("a,b\n1,000,2\n", nil, "needs quotes")
    refused("weight\n1,5\n2,25\n", nil, "decimal")
    refused("1.234;2\n", nil, "'1.234' may have a fraction or thousands")
    refused("1\n0x10\n", nil, "not a number")
    refused('1,2\n"3,4\n', nil, "line 2: a quote is never closed")
    refused("\255\2541\0", nil, "UTF-16")
    refused("x,y\n", nil, "no row of numbers")
    refused("1\n", { offset = 1 }, "offset is for raw files")
    local misfits = { uchar = "256", int = "1.5", ulong = "-1", long = "1e18", float = "1e39", double = "1e999" }
    for type, cell in pairs(misfits) do
      refused("1\n" .. cell, { type = type }, "line 2", "does not fit " .. type)
    end
  end)

  it("come back the same from any bits", function()
    local path = folder .. "/saved.csv"
    for seed, type in ipairs { "char", "uchar", "short", "uint", "long", "ulong", "half", "float", "double" } do
      local array = cl.frombytes(type, cl.array("uchar", 4800):random(seed, 0, 255):bytes())
      array = array:reshape { #array // 3, 3 }
      array:save(path)
      assert.same(array, cl.load(path, { type = type }))
    end
    cl.array("float2", { { 0.1, -0.0 }, { 1 / 0, 16777216 } }):save(path)
    assert.equal("0.1,-0\ninf,16777216\n", support.read(path))
    support.fails(function()
      cl.array("int", 8):reshape({ 2, 2, 2 }):save(path)
    end, "rows and columns")
  end)
end)
