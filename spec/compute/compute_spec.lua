local cl = require "lucl"
local refuses = require "spec.memory.refuses"
local support = require "spec.support"

describe("q:compute", function()
  local q, x

  setup(function()
    q = support.queue()
    x = cl.array("float", { 1, 2, 3 })
  end)

  it("gives an array for arrays, and a buffer if any input is one", function()
    assert.same({ 3, 5, 7 }, q:compute("2 * x + 1", { x = x }):totable())
    local y = q:compute("a * x + y", { a = 2.5, x = x, y = q:buffer(x) })
    assert.matches("^buffer float%[3%]", tostring(y))
    assert.same({ 3.5, 7, 10.5 }, q:read(y):totable())
  end)

  it("counts i from 0, in 64 bits", function()
    assert.same({ 0, 1, 4, 9, 16 }, q:compute("i * i", {}, { type = "int", count = 5 }):totable())
    assert.equal(3 << 40, q:compute("i << 40", nil, { type = "long", count = 4 })[4])
  end)

  it("reaches every element, at any length", function()
    for _, count in ipairs { 0, 1, 15, 16, 17, 255, 1023, 1024, 1025, 5003 } do
      local got = q:compute("i * i", {}, { type = "int", count = count })
      assert.equal(count, #got)
      for i = 1, count do
        if got[i] ~= (i - 1) ^ 2 then error(("element %d of %d is %d"):format(i, count, got[i])) end
      end
    end
  end)

  it("writes into an array, a buffer, or one of its inputs", function()
    local array, y = cl.array("int", 3), q:buffer(x)
    assert.equal(array, q:compute("2 * x + 1", { x = x }, { into = array }))
    assert.same({ 3, 5, 7 }, array:totable())
    assert.equal(y, q:compute("a * x + y", { a = 2.5, x = x, y = y }, { into = y }))
    assert.same({ 3.5, 7, 10.5 }, q:read(y):totable())
  end)

  it("reads all of an input before it writes over a shifted part of it", function()
    local shift = q.device.mem_base_addr_align // 8
    local whole = q:buffer(cl.array("int", 5 * shift):iota())
    q:compute("x", { x = whole:sub(1, 4 * shift) }, { into = whole:sub(shift + 1) })
    assert.is_true(cl.allclose(q:read(whole):slice(shift + 1), cl.array("int", 4 * shift):iota()))
  end)

  it("reads all of a zero-copy input before it writes over another part of its array", function()
    local array = cl.array("int", 5120):iota()
    local from = q:buffer(array:slice(1, 4096), { zero_copy = true })
    local into = q:compute("x", { x = from }, { into = q:buffer(array:slice(1025), { zero_copy = true }) })
    assert.is_true(cl.allclose(q:read(into), cl.array("int", 4096):iota()))
  end)

  it("keeps a shape, and combines no two that differ", function()
    local wide, tall = cl.array("float", 6):reshape { 2, 3 }, cl.array("float", 6):reshape { 3, 2 }
    assert.same({ 2, 3 }, q:compute("a + b", { a = cl.array("float", 6), b = wide }).shape)
    assert.same({ 2, 3 }, q:read(q:compute("a + b", { a = q:buffer(wide), b = wide:slice(1) })).shape)
    refuses(q, {
      { "the shapes of a and b differ: 2 x 3 vs 3 x 2", q.compute, "a + b", { a = wide, b = tall } },
      { "the shapes of `into` and a differ", q.compute, "a + b", { a = wide, b = wide:slice(1) }, { into = tall } },
      { "the shapes of a and b differ", q.reduce, "sum", "a + b", { a = wide, b = tall } },
    })
    assert.same({ false, "the shapes differ: 2 x 3 vs 3 x 2" }, { q:allclose(wide, tall) })
  end)

  it("saturates reals on their way to integers, and wraps integers", function()
    local reals = cl.array("float", { -5, 2.9, 300, 0 / 0 })
    assert.same({ 0, 2, 255, 0 }, q:compute("x", { x = reals }, { type = "uchar" }):totable())
    assert.same({ 144 }, q:compute("x + x", { x = cl.array("uchar", { 200 }) }, { type = "uchar" }):totable())
  end)

  it("fills each component of a vector with a scalar, and stores halves #slow", function()
    assert.same({ { 0, 0, 0 }, { 1, 1, 1 } }, q:compute("i", {}, { type = "half3", count = 2 }):totable())
  end)

  it("lets inputs have the names of built-in functions and of its own variables", function()
    local inputs = { step = x, out = 1, count = 2, at = 3, value = 4, GROUP = 5 }
    assert.same({ 16, 17, 18 }, q:compute("step + out + count + at + value + GROUP /* all */", inputs):totable())
  end)

  it("points into a wrong expression, and leaves `into` alone #slow", function()
    local y = q:buffer(x)
    local function refused(text, ...)
      local err = support.fails(function()
        q:compute(text, { x = x }, { into = y })
      end, "compute: cannot compile '" .. text:gsub("%s+", " ") .. "', given float x, long i", ...)
      assert.equal("CL_BUILD_PROGRAM_FAILURE", err.name)
      assert.is_nil(err:find "lucl_")
      assert.matches("compute_spec.lua$", err.file)
    end
    refused("2 * x + zed", "expression:1:9: error:", "zed", "\n            ^")
    refused("x *\n  (1 +", "expression:2:")
    refused("2,5 * x", "expression:1:3:")
    refused("x) + (x", "expression:1:")
    refused("x = 1", "expression:1:")
    assert.same({ 1, 2, 3 }, q:read(y):totable())
  end)

  it("names what is wrong with a call", function()
    local Pair = q:build("typedef struct { int a, b; } Pair; kernel void k(Pair p) {}"):type "Pair"
    for message, call in pairs {
      ["the lengths differ: 3 for x, and 2 for y"] = { "x + y", { x = x, y = cl.array("float", 2) } },
      ["the lengths differ: 2 for `into`, and 3 for x"] = { "x", { x = x }, { into = q:buffer("float", 2) } },
      ["the lengths differ: 5 for `count`, and 3 for x"] = { "x", { x = x }, { count = 5 } },
      ['"a b" is not an identifier'] = { "x", { x = x, ["a b"] = 1 } },
      ["'half' cannot name an input"] = { "x", { x = x, half = 1 } },
      ["'long' cannot name an input"] = { "x + 1", { x = x, long = 1 } },
      ["'M_PI_F' cannot name an input"] = { "x + M_PI_F", { x = x, M_PI_F = 1 } },
      ["`i` is the element's index"] = { "i", { i = x } },
      ["inputs go by name"] = { "x", { x } },
      ["x must be an array, a buffer or a number"] = { "x", { x = { 1, 2 } } },
      ["the type of x must be a scalar or vector type"] = { "x", { x = cl.array(Pair, 1) } },
      ["x is a write_only buffer"] = { "x", { x = q:buffer("int", 1, { access = "write_only" }) } },
      ["`into` is a read_only buffer"] = { "1", {}, { into = q:buffer("int", 1, { access = "read_only" }) } },
      ["the result's type is int, and `into` is"] = { "1", {}, { into = x, type = "int" } },
      ["gives float2, and the result's type is float"] = { "(float2)(x, x)", { x = x }, { into = x } },
      ["give `count`"] = { "1", {}, { type = "int" } },
      ["the expression is empty"] = { " ", { x = x } },
      ["did you mean 'into'"] = { "x", { x = x }, { inot = x } },
    } do
      support.fails(function()
        q:compute(table.unpack(call))
      end, message)
    end
  end)

  it("builds once, and shows only its own kernel in a recording and a bench", function()
    local y = q:buffer("float", 4096)
    local function run()
      q:compute("y + 7", { y = y }, { into = y })
    end
    local timeline = cl.record(function()
      run()
      collectgarbage()
      run()
    end)
    assert.same({ "compute", "compute" }, { timeline.commands[1].name, timeline.commands[2].name })
    assert.equal(2, #timeline.commands)
    assert.equal(14, q:read(y)[4096])
    assert.is_true(q:bench({ run = run, samples = 3 }).median > 0)
  end)

  it("builds a new expression once, whatever its type", function()
    local core = require "lucl.core"
    local builds = spy.on(core, "build_source")
    finally(function()
      builds:revert()
    end)
    local inputs = { x = cl.array("float", 0) }
    assert.equal("uchar2", q:compute("convert_uchar2((float2)(x, sin(x)))", inputs).type)
    assert.equal("short", q:compute("x > 5", inputs, { type = "short" }).type)
    assert.spy(builds).called(2)
  end)

  it("gives a large result the memory of one that was freed, once no queue uses that", function()
    if support.driver == "oclgrind" then return pending "the device is too slow" end
    local other, count = cl.queue(q.context), 1 << 19
    local input, copy = q:buffer("float", count), q:buffer("float", count)
    local first, gate = q:compute("2 * x + 1", { x = input }), cl.user_event(q)
    q:finish()
    other:copy(copy, first, { after = gate })
    first:release()
    local second = q:compute("2 * x + 1", { x = q:compute("2 * x + 1", { x = input }) })
    q:finish()
    gate:complete()
    other:finish()
    assert.same({ 1, 3 }, { q:read(copy):max(), q:read(second):min() })
    second:release()
    q:finish()
    local reused = require("lucl.core").result_buffer(q, "float", count - 9)
    assert.same({ 4 * (count - 9), 3 }, { reused.size, q:read(reused):min() })
  end)

  it("keeps no buffer alive", function()
    local seen = setmetatable({ q:compute("2 * x + 1", { x = q:buffer(x) }) }, { __mode = "v" })
    collectgarbage()
    collectgarbage()
    assert.is_nil(seen[1])
  end)

  it("gives a sweep its arguments and what to expect #slow", function()
    local input = q:compute("i", {}, { into = q:buffer("float", 64) })
    local results = cl.sweep {
      source = "kernel void k(global float *y, global float *x) { y[get_global_id(0)] = K * x[get_global_id(0)] + 1; }",
      params = { K = { 2, 3 } },
      range = 64,
      args = { q:compute("0", {}, { type = "float", count = 64 }), input },
      expect = { [1] = q:compute("2 * x + 1", { x = input }) },
      quiet = true,
    }
    assert.same({ "ok", "wrong" }, { results.rows[1].status, results.rows[2].status })
  end)
end)
