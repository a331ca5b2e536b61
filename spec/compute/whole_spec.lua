local cl = require "lucl"
local refuses = require "spec.memory.refuses"
local support = require "spec.support"

describe("cl.whole", function()
  local q, x

  setup(function()
    q = support.queue()
    x = cl.array("float", { 10, 20, 40 })
  end)

  local function gather(from, indices, options)
    return q:compute("x[at] / norm[0]", { x = cl.whole(from), norm = cl.whole(x), at = indices }, options)
  end

  it("gathers, with indices from 0", function()
    assert.same({ 4, 1, 1, 2 }, gather(x, cl.array("long", { 2, 0, 0, 1 })):totable())
  end)

  it("stays float beside a literal, whatever type its indices have", function()
    assert.equal("float", q:compute("0.5 * x[at]", { x = cl.whole(x), at = cl.array("int", 0) }).type)
  end)

  it("reads neighbours only where a condition lets it, and all before it overwrites any", function()
    local buffer = q:buffer(cl.array("int", 5000):iota(0))
    q:compute("i > 0 ? x[x[i] - 1] * 2 + x[i / 5000] : -1", { x = cl.whole(buffer) }, { into = buffer })
    local got = q:read(buffer)
    assert.same({ -1, 0, 2, 9996 }, { got[1], got[2], got[3], got[5000] })
  end)

  it("raises at once where the result is an array", function()
    for _, index in ipairs { 3, -1, 1 << 32, math.mininteger } do
      support.fails(function()
        gather(x, cl.array("long", { 0, index }))
      end, ("compute: the index in x[%d] is out of range: x has the indices 0 to 2"):format(index))
    end
    support.fails(function()
      gather(cl.array("float", 0), cl.array("long", 1))
    end, "x is empty")
    assert.same({ 2 }, gather(x, cl.array("long", { 1 })):totable())
  end)

  it("raises at the next wait, once for each call, and blames the call's line", function()
    local buffer, good, bad = q:buffer(x), q:buffer("long", { 1 }), q:buffer("long", { 7 })
    local first, second, third = gather(buffer, bad), gather(buffer, good), gather(buffer, bad)
    local line = debug.getinfo(1, "l").currentline - 1
    for _, result in ipairs { first, third } do
      support.fails(function()
        q:read(result)
      end, "whole_spec.lua:" .. line .. ": compute: the index in x[7]")
    end
    assert.same({ 2 }, q:read(second):totable())
  end)

  it("never lets a read pass before the error", function()
    local buffer, bad = q:buffer(x), q:buffer("long", { 7 })
    for _ = 1, support.driver == "oclgrind" and 1 or 100 do
      assert.is_false(pcall(q.read, q, gather(buffer, bad)))
    end
  end)

  it("leaves nothing that could be taken for a good result", function()
    local buffer, bad, into = q:buffer(x), q:buffer("long", { 7 }), q:buffer("float", 1)
    local result = gather(buffer, bad)
    assert.is_false(pcall(q.finish, q))
    support.fails(function()
      q:read(result)
    end, "released")
    gather(buffer, bad, { into = into })
    assert.is_false(pcall(q.finish, q))
    assert.matches("nan", tostring(q:read(into)[1]))
  end)

  it("raises in a call that waits inside an event's handler", function()
    local ok
    q:marker():on_complete(function()
      ok = pcall(gather, x, cl.array("long", { 3 }))
    end)
    q:finish()
    assert.is_false(ok)
    q:finish()
  end)

  it("raises for a script that ends without a wait", function()
    gather(q:buffer(x), q:buffer("long", { 7 }))
    support.fails(require("lucl.compute.whole").finish, "x[7] is out of range")
  end)

  it("loses no error behind thousands of calls #slow", function()
    local buffer, good, into = q:buffer(x), q:buffer("long", { 1 }), q:buffer("float", 1)
    support.fails(function()
      for call = 1, 2500 do
        gather(buffer, call == 1200 and q:buffer("long", { 9 }) or good, { into = into })
      end
      q:finish()
    end, "x[9] is out of range")
    q:finish()
  end)

  it("does not wait for its check, nor does a reduction into a buffer", function()
    local buffer, indices, sum = q:buffer(x), q:buffer("long", { 1, 2 }), q:buffer("float", 1)
    local gate = cl.user_event(q)
    q:barrier { after = gate }
    assert.equal(sum, q:reduce("sum", gather(buffer, indices), { into = sum }))
    gate:complete()
    assert.equal(6, q:read(sum)[1])
  end)

  it("indexes halves and vectors, in reductions and scans too #slow", function()
    local inputs =
      { h = cl.whole(cl.array("half", { 1.5, 2 })), v = cl.whole(cl.array("uchar2", { { 1, 200 }, { 2, 9 } })) }
    assert.equal(421.5, q:reduce("sum", "h[i] + (v[1 - i] * 2).y", inputs))
    support.fails(function()
      q:scan("sum", "h[i]", inputs, { count = support.driver == "oclgrind" and 9000 or 50000 })
    end, "scan: the index in h[")
    q:finish()
  end)

  it("names what is wrong with a call", function()
    local inputs = { x = cl.whole(x) }
    refuses(q, {
      { "the index in x[3] is out of range", q.compute, "x[3]", { x = cl.whole(q:buffer(x)) } },
      { "x is given whole, so it needs an index", q.compute, "x + 1", inputs },
      { "give it as cl.whole(x)", q.compute, "x[0]", { x = x } },
      { "a comma", q.compute, "x[0, 1]", inputs },
      { "cannot compile 'x[0.5f]', given float x[], long i", q.compute, "x[0.5f]", inputs },
      { "give `count`", q.compute, "x[3]", { x = cl.whole(x), y = cl.whole(x:slice(2)) } },
    })
    assert.not_matches("error:.*error:", tostring(select(2, pcall(q.compute, q, "x[0.5f]", inputs))))
    support.fails(function()
      cl.whole { 1, 2 }
    end, "cl.whole takes an array or a buffer, got a table")
  end)
end)
