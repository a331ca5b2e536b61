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
