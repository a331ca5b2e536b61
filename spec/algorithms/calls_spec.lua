-- What the algorithms take and give: arrays, buffers, types, options and errors.
local cl = require "lucl"
local refuses = require "spec.memory.refuses"
local shapes = require "spec.algorithms.shapes"
local support = require "spec.support"

describe("an algorithm", function()
  local q, x, keys

  setup(function()
    q = support.queue()
    x, keys = cl.array("int", { 3, 1, 2, 1 }), cl.array("float", { 3, 1, 2, 1 })
  end)

  local function read(buffer)
    assert.matches("^buffer", tostring(buffer))
    return q:read(buffer):totable()
  end

  local function calls(ints, floats, options)
    local function with(more)
      more.name = options.name
      return more
    end
    return {
      q:scan("sum", ints, with {}),
      q:select("2 * x", "x > t", { x = floats, t = 1.5 }, with {}),
      q:histogram(ints, with { bins = 2, min = 0, max = 4 }),
      q:sort(floats, with { values = ints }),
    }
  end
  local WANTED = { { 3, 4, 6, 7 }, { 6, 4 }, { 2, 2 }, { 1, 1, 2, 3 }, { 1, 1, 2, 3 } }

  it("gives buffers for buffers, and leaves them unchanged, in a queue out of order too", function()
    local ints, floats, ordered = q:buffer(x), q:buffer(keys), q
    finally(function()
      q = ordered
    end)
    for _, queue in ipairs { ordered, cl.queue { context = q.context, out_of_order = true } } do
      q = queue
      for position, result in ipairs(calls(ints, floats, {})) do
        assert.same(WANTED[position], read(result))
      end
    end
    assert.same({ x:totable(), keys:totable() }, { read(ints), read(floats) })
  end)

  it("names all its kernels in a timeline, and only a select reads", function()
    local reads = 0
    for _, command in ipairs(cl.record(calls, q:buffer(x), q:buffer(keys), { name = 'step "1"' }).commands) do
      if command.kind == "kernel" then assert.equal('step "1"', command.name) end
      if command.kind == "read" then reads = reads + 1 end
    end
    assert.equal(1, reads)
  end)

  it("writes into an array, a buffer or its input", function()
    local ints, floats, counts = q:buffer(x), q:buffer(keys), cl.array("long", { 9, 9 })
    assert.is_true(rawequal(counts, q:histogram(ints, { min = 0, max = 4, into = counts })))
    assert.same({ 2, 2 }, counts:totable())
    assert.same({ 4, 0 }, read(q:histogram(ints, { min = 0, max = 40, into = q:buffer("long", { 9, 9 }) })))
    assert.same({ 4, 0 }, read(q:histogram(ints, { min = 0, max = 1e20, into = q:buffer("long", { 9, 9 }) })))
    assert.same({ floats, ints }, { q:sort(floats, { values = ints, descending = true, into = { floats, ints } }) })
    assert.same({ 3, 5, 6, 7 }, read(q:scan("sum", ints, { into = ints })))
    assert.same({ floats, 2 }, { q:select("2 * x", "x > t", { x = floats, t = 1.5 }, { into = floats }) })
    assert.same({ 6, 4, 1, 1 }, read(floats))
  end)

  it("sorts into a buffer that kernels may only write", function()
    assert.same({ 1, 1, 2, 3 }, read(q:sort(keys, { into = q:buffer("float", 4, { access = "write_only" }) })))
  end)

  it("shows no earlier result where a user event has failed its kernels", function()
    local queue, ones =
      cl.queue(q.context), q:buffer(cl.array("int", support.driver == "oclgrind" and 9 or 1 << 18):fill(1))
    queue:scan("sum", ones):release()
    queue:finish()
    local gate = cl.user_event(queue)
    queue:barrier { after = gate }
    local result = queue:scan("sum", q:buffer("int", #ones))
    gate:fail()
    pcall(queue.finish, queue)
    assert.equal(0, q:read(result):max())
  end)

  it("takes no memory that another queue or a mapping still uses", function()
    if support.driver == "oclgrind" then return pending "too slow at the size from which memory is reused" end
    local ones = q:buffer(cl.array("int", 1 << 18):fill(1))
    local other, zeros, copy = cl.queue(q.context), q:buffer("int", #ones), q:buffer("int", #ones)
    local copied, shown, gate = q:scan("sum", ones), q:scan("sum", ones), cl.user_event(q)
    local mapped <close> = q:map(shown)
    other:copy(copy, copied, { after = gate })
    copied:release()
    shown:release()
    q:finish()
    local _ = { q:scan("sum", zeros), q:scan("sum", zeros) }
    q:finish()
    gate:complete()
    assert.same({ #ones, #ones }, { other:read(copy)[#ones], mapped[#ones] })
  end)

  it("refuses a length at which the driver would cut a loop short", function()
    local drivers = require "lucl.drivers"
    local limits = drivers.limits_loop_turns
    finally(function()
      drivers.limits_loop_turns = limits
    end)
    drivers.limits_loop_turns = function()
      return true
    end
    refuses(q, { { "too many elements", q.reduce, "argmin", "(int)i", {}, { count = 1 << 40 } } })
  end)

  it("gives an empty buffer where a select keeps nothing, and takes one", function()
    local none = q:select("2 * x", "x > t", { x = q:buffer(keys), t = 9.5 })
    assert.same({ 0, 0, {} }, { #none, none.size, read(none) })
    assert.same({ {}, {} }, { read(q:sort(none)), read(q:scan("min", none, { exclusive = true })) })
    assert.equal(0, q:reduce("sum", none))
  end)

  it("sums narrow integers as ints, and others in a wider result's type #slow", function()
    assert.equal(cl.array("int", { 200, 400 }), q:scan("sum", cl.array("uchar", { 200, 200 })))
    local least = cl.array("int", 2):fill(-1 << 31)
    assert.same({ -1 << 31, -1 << 32 }, q:scan("sum", least, { type = "long" }):totable())
    assert.same({ 0, -2 ^ 31 }, q:scan("sum", least, { type = "float", exclusive = true }):totable())
    assert.same({ 2 ^ 62, 2 ^ 63 }, q:scan("sum", cl.array("long", 2):fill(1 << 62), { type = "float" }):totable())
    assert.equal(cl.array("short", { -32768, 5 }), q:scan("max", cl.array("short", { 5, 1 }), { exclusive = true }))
  end)

  it("takes expressions, and selects vectors and indices #slow", function()
    assert.same({ 1, 1, 2, 2 }, q:scan("sum", "x > 1", { x = x }):totable())
    assert.same({ 2, 1, 0 }, q:histogram("x * x", { x = x }, { bins = 3, max = 7, type = "uchar" }):totable())
    assert.same({ { 1, 1 }, { 3, 1 } }, q:select("(int2)(i, x)", "x == 1", { x = x }):totable())
    assert.same({ 2 }, q:select("x[i + 1]", "i < 3 && x[i] < x[i + 1]", { x = cl.whole(x) }):totable())
  end)

  it("moves values of any type with their keys #slow", function()
    local Odd = q:build("typedef struct { uchar a[7]; } Odd; kernel void k(global Odd *p) {}"):type "Odd"
    local function check(queue)
      for _, type in ipairs { Odd, "float8" } do
        local bytes, wanted = cl.array("uchar", 700):random(1, 0, 255), {}
        local size = cl.array(type, 1).size
        local values = cl.array("uchar", 700 * size):random(2, 0, 255):bytes()
        for key = 0, 255 do
          for i = 1, #bytes do
            if bytes[i] == key then wanted[#wanted + 1] = values:sub((i - 1) * size + 1, i * size) end
          end
        end
        local in_place = queue:buffer(bytes)
        local _, moved = queue:sort(in_place, { values = cl.frombytes(type, values), into = in_place })
        assert.is_true(table.concat(wanted) == queue:read(moved):bytes())
        assert.equal(bytes:min(), queue:read(in_place)[1])
      end
    end
    check(q)
    shapes.as_gpu(check, false)
  end)

  it("names what is wrong with a call", function()
    local pairs_, three, hidden = cl.array("int2", 1), q:buffer("int", 3), q:buffer("int", 4, { access = "write_only" })
    refuses(q, {
      { 'the operation must be "sum", "min" or "max"', q.scan, "argmin", x },
      { "scan takes numbers, not vectors such as int2", q.scan, "sum", pairs_ },
      { "the lengths differ: 3 for `into`, and 4 for x", q.scan, "sum", x, { into = three } },
      { "did you mean 'exclusive'", q.scan, "sum", x, { exclusiv = true } },
      { "the keys must be numbers", q.sort, pairs_ },
      { "the keys must be an array or a buffer, got a table", q.sort, { 2, 1 } },
      { "4 for the keys, and 3 for `values`", q.sort, x, { values = three } },
      { "the result's type is float, and `into` is", q.sort, keys, { into = x } },
      { "cannot go into the same memory", q.sort, x, { values = x, into = { x, x } } },
      { "write_only", q.sort, hidden },
      { "the condition must be a string", q.select, "x", { x = x } },
      {
        "4 elements are kept, and `into` has room for 1",
        q.select,
        "2 * x",
        "x > t",
        { x = keys, t = 0.5 },
        { into = keys:slice(1, 1) },
      },
      { "condition:1:5: error", q.select, "x", "x > zed", { x = x } },
      { "must give one number", q.select, "x", "x > 0", { x = pairs_ } },
      { "`bins` must be a whole number from 1", q.histogram, x, { bins = 0 } },
      { "`min` is 2.0, which is above `max`, 1.0", q.histogram, x, { min = 2, max = 1 } },
      { "`max` must be a finite number", q.histogram, x, { max = math.huge } },
      { "so give `min` and `max`", q.histogram, cl.array("float", { 0 / 0 }) },
      { "float has no 11 distinct, finite edges", q.histogram, keys, { min = 1, max = 1 + 1e-7 } },
      { "char, cannot hold each whole number up to 128", q.histogram, cl.array("int", 128), { type = "char" } },
    })
  end)
end)

describe("the example of conjugate gradients #slow", function()
  it("solves its equation in under 20 lines, with one read a step", function()
    local path, printed = "examples/algorithms/conjugate_gradients.lua", nil
    assert.is_true(select(2, support.read(path):gsub("\n", "")) < 20)
    local globals = setmetatable({ arg = { "9" } }, { __index = _G })
    function globals.print(line)
      printed = line
    end
    local reads = 0
    for _, command in ipairs(cl.record(assert(loadfile(path, "t", globals))).commands) do
      if command.kind == "read" then reads = reads + 1 end
    end
    local steps, peak = printed:match "^(%d+) steps; the solution's peak is (.*)"
    assert.equal("7.31", peak) -- as from numpy.linalg.solve
    assert.equal(steps + 1, reads)
  end)
end)
