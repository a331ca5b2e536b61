local cl = require "lucl"
local complete = require "lucl.repl.complete"

describe("completion #driverless", function()
  local calls
  setup(function()
    calls = 0
    local function count()
      calls = calls + 1
    end
    rawset(_G, "sample", { rows = { { median = 1, min = 2 } }, array = cl.array("int", 1), count = count })
  end)
  teardown(function()
    rawset(_G, "sample", nil)
  end)

  it("offers globals, fields and methods", function()
    assert.same({ "sample" }, complete("x = ", "sampl"))
    assert.same({ "sample.rows" }, complete("print(", "sample.r"))
    assert.same({ ".median", ".min" }, complete("sample.rows[1]", ".m"))
    assert.same({ "sample.array.shape", "sample.array.size" }, complete("", "sample.array.s"))
    assert.same({ "sample.array:slice" }, complete("list[", "sample.array:sl"))
    assert.same({ "_VERSION:upper" }, complete("", "_VERSION:up"))
    assert.same({ "x..sample.rows" }, complete("", "x..sample.r"))
    assert.same({ "1/sample" }, complete("", "1/sampl"))
  end)

  it("offers a call's options and their values, also on a later line", function()
    assert.same({ "zero_copy = " }, complete('q:buffer("float", f(1, { 2 }), { ', "z"))
    assert.same({ "zero_copy = " }, complete('q:buffer(a, { access = "read_only", ', ""))
    assert.same({ "kernel = " }, complete("q:bench { ", "ker"))
    assert.same({ "axes = " }, complete("cl.sweep {\n  source = [[ ' { ]], -- (\n  params = {{}},\n  ", "ax"))
    assert.same({ "from_first = " }, complete("q:copy(a, b, {", "fr"))
    assert.same({ "read_only", "read_write" }, complete('q:buffer(a, { access = "', "r"))
    assert.same({ "sample" }, complete("q:bench { args = { ", "sampl"))
    assert.same({ "sample" }, complete("q:bench { kernel = ", "sampl"))
  end)

  it("offers the names of types where a call takes one", function()
    for _, before in ipairs { 'cl.array("', "a:convert '", 'cl.load("a", { type = "', 'cl.scratch(4, "' } do
      assert.same({ "float16" }, complete(before, "float1"))
    end
  end)

  it("calls nothing", function()
    assert.same({}, complete("sample.count()", ".r"))
    assert.same({}, complete("", "nothing.at.all"))
    assert.equal(0, calls)
  end)

  it("offers topics after help, and leaves other strings to file names", function()
    assert.same({ "build_file" }, complete('help "', "build_f"))
    assert.is_nil(complete([[cl.load("it's ]], "sampl"))
    assert.same({ "sample" }, complete('f("a\\"", ', "sampl"))
  end)
end)
