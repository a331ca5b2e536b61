local cl = require "lucl"
local support = require "spec.support"
local fails = support.fails

describe("buffers", function()
  local q
  lazy_setup(function()
    q = support.queue()
  end)

  it("start as zeros, a table or an array, and print their type and size", function()
    assert.same({ 0, 0, 0 }, q:read(q:buffer("uchar", 3)):totable())
    assert.same({ { 1, 2, 3 } }, q:read(q:buffer("float3", { { 1, 2, 3 } })):totable())
    local buffer = q:buffer(cl.array("half", 1024):iota(), { access = "read_only" })
    assert.equal(1023, q:read(q:buffer(q:read(buffer)))[1024])
    assert.same({ 1024, "half", 2048 }, { #buffer, buffer.type, buffer.size })
    assert.equal("buffer half[1024] (2 KiB, read_only)", tostring(buffer))
  end)

  it("refuse a size that the device cannot have", function()
    fails(function()
      q:buffer("uchar", q.device.max_mem_alloc_size + 1)
    end, "more than this device allows")
    fails(function()
      q:buffer("int", {})
    end, "at least one element")
  end)

  it("follow a model through seeded random writes, fills, copies and reads", function()
    math.randomseed(2)
    local length, models, buffers = 40, {}, {}
    for i = 1, 2 do
      buffers[i], models[i] = q:buffer("short", length), cl.array("short", length):totable()
    end
    for step = 1, 200 do
      local which, first = math.random(2), math.random(length)
      local buffer, model, count = buffers[which], models[which], math.random(length - first + 1)
      local values = cl.array("short", count):random(step):totable()
      if step % 3 == 0 then
        q:write(buffer, values, { first = first, wait = step % 2 == 0 })
      elseif step % 3 == 1 then
        q:fill(buffer, step, { first = first, count = count })
        values = cl.array("short", count):fill(step):totable()
      else
        local from = math.random(length - count + 1)
        q:copy(buffer, buffers[3 - which], { first = first, from_first = from, count = count })
        values = table.move(models[3 - which], from, from + count - 1, 1, {})
      end
      table.move(values, 1, count, first, model)
      assert.same(values, q:read(buffer, { first = first, count = count }):totable())
      assert.same(model, q:read(buffer):totable())
    end
  end)

  it("refuse spans, types and options that do not fit", function()
    local buffer = q:buffer("int", 4)
    for text, call in pairs {
      ["2 elements from 4 do not fit"] = { q.write, buffer, { 1, 2 }, { first = 4 } },
      ["from 5 do not fit"] = { q.read, buffer, { first = 5 } },
      ["the array to read into has 3"] = { q.read, buffer, { into = cl.array("int", 3) } },
      ["expected an array of int, got a float array"] = { q.write, buffer, cl.array("float", 4) },
      ["cannot copy a buffer of uint"] = { q.copy, buffer, buffer:view "uint" },
      ["the destination has 4"] = { q.copy, buffer, q:buffer("int", 5) },
      ["overlap"] = { q.copy, buffer, buffer, { first = 2, count = 2 } },
      ["did you mean 'count'"] = { q.read, buffer, { cuont = 1 } },
      ["1.5 is not a whole number"] = { q.fill, buffer, 1.5 },
    } do
      fails(function()
        call[1](q, table.unpack(call, 2))
      end, text)
    end
  end)

  it("move data through pinned arrays without waiting", function()
    local buffer, from, into = q:buffer("float", 1000), q:pinned("float", 1000):iota(), q:pinned("float", 1000)
    local written = q:write(buffer, from, { wait = false })
    local array, event = q:read(buffer, { into = into, wait = false, after = { written } })
    event:wait()
    assert.equal(into, array)
    assert.is_true(cl.allclose(into, from))
    assert.matches("^read 1 MiB .*B/s$", tostring(select(2, q:read(q:buffer("uchar", 1 << 20)))))
  end)

  it("have sub-buffers, which outlive them", function()
    local step = q.device.mem_base_addr_align // 8 // 4
    local whole = q:buffer(cl.array("int", 4 * step):iota())
    local part = whole:sub(step + 1):sub(step + 1, 2)
    q:run(q:build("kernel void negate(global int *x) { x[get_global_id(0)] *= -1; }"):kernel(), 2, part)
    assert.same({ 2 * step - 1, -2 * step }, q:read(whole, { first = 2 * step, count = 2 }):totable())
    fails(function()
      whole:sub(2)
    end, "must start at a multiple of " .. 4 * step)
    whole:release()
    assert.same({ -2 * step, -2 * step - 1 }, q:read(part):totable())
  end)

  it("can lie over a host array, and keep it alive", function()
    local twice = q:build("kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }"):kernel()
    local host = cl.array("int", 1024):iota()
    local buffer = q:buffer(host, { zero_copy = true })
    q:run(twice, 1024, buffer)
    assert.equal(2046, q:read(buffer, { into = host })[1024])
    host:release()
    q:run(twice, 1024, buffer)
    assert.equal(4092, q:read(buffer)[1024])
    q:run(twice, 1024, buffer)
    buffer:release()
    q:finish()
  end)

  it("keep a write-only one from a kernel that can only read it", function()
    local kernel = q:build("kernel void get(global int *out, global const int *in) { *out = *in; }"):kernel()
    local buffer = q:buffer("int", 1, { access = "write_only" })
    fails(function()
      q:run(kernel, 1, buffer, buffer)
    end, "argument 2", "write_only")
  end)
end)
