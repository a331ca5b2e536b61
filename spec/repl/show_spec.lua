local cl = require "lucl"
local support = require "spec.support"

describe("cl.show #driverless", function()
  it("puts a small table on one line, with its keys sorted", function()
    assert.equal("{}", cl.show {})
    assert.equal("{ 1.0, 2.5 }", cl.show(cl.array("float2", { { 1, 2.5 } })[1]))
    assert.equal(
      '{ "a\\n", [5] = false, ["end"] = {}, x = { y = 1 }, ["x y"] = "\\027\\255" }',
      cl.show { "a\n", x = { y = 1 }, ["x y"] = "\27\255", ["end"] = {}, [5] = false }
    )
  end)

  it("leaves all else to tostring", function()
    assert.same({ "nil", "a\nb", "int[1] {0}" }, { cl.show(nil), cl.show "a\nb", cl.show(cl.array("int", 1)) })
    assert.equal("{ int[1] {0} }", cl.show { cl.array("int", 1) })
  end)

  it("counts what does not fit", function()
    local numbers = cl.array("int", 5000):iota(1):totable()
    assert.equal("{\n  1, 2, 3, 4, 5, 6,\n  … 4,994 more\n}", cl.show(numbers, { lines = 4, width = 20 }))
    assert.matches('"xxx+…" %(5,000 bytes%)', cl.show { ("x"):rep(5000) })
  end)

  it("marks a cycle, but not a table that is there twice", function()
    local twice = {}
    local ring = { twice, twice }
    ring.next = ring
    assert.equal("{ {}, {}, next = (cycle) }", cl.show(ring))
  end)

  it("outlives a __tostring that fails", function()
    local faulty = setmetatable({}, { __tostring = string.rep })
    assert.matches("^{.*%(error: .*2,?%s}$", cl.show { faulty, 2 })
  end)

  it("keeps any table within the screen", function()
    local random = require("lucl.random").new(1)
    local function generate(depth)
      local leaves = { random(1 << 40), ("é "):rep(random(90)), cl.array("float", random(9)), true }
      if depth == 0 or random(3) == 1 then return leaves[random(4)] end
      local made = {}
      for i = 1, random(0, 7) do
        made[random(2) == 1 and i or ("k"):rep(random(30))] = generate(depth - 1)
      end
      return made
    end
    local deep = {}
    for _ = 1, 100000 do
      deep = { deep, deep }
    end
    for trial = 1, 100 do
      local screen = { lines = random(40), width = random(60, 120) }
      local count = 0
      for line in cl.show(trial == 1 and deep or { generate(4) }, screen):gmatch "[^\n]+" do
        count = count + 1
        assert.is_true(utf8.len(line) <= screen.width, line)
      end
      assert.is_true(count <= screen.lines)
    end
  end)

  it("refuses an unknown option", function()
    support.fails(function()
      cl.show({}, { line = 3 })
    end, "did you mean 'lines'")
  end)
end)
