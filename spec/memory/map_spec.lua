local cl = require "lucl"
local refuses = require "spec.memory.refuses"
local support = require "spec.support"

local fails = support.fails

describe("a mapped buffer", function()
  local q, double

  setup(function()
    q = support.queue()
    double = q:build("kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }"):kernel()
  end)

  local function doubled(buffer)
    q:run(double, #buffer, buffer)
    return q:read(buffer):totable()
  end

  it("shows what a kernel wrote, and gives the next one what the host wrote", function()
    local buffer = q:buffer("int", { 1, 2, 3, 4 })
    q:run(double, 4, buffer)
    local mapped, event = q:map(buffer, { first = 2, count = 2 })
    assert.same({ { 4, 6 }, "map", 8 }, { mapped:totable(), event.kind, event.bytes })
    mapped[2] = 50
    assert.equal("unmap", q:unmap(mapped).kind)
    assert.same({ 4, 8, 100, 16 }, doubled(buffer))
  end)

  it("takes each mode", function()
    local buffer = q:buffer("int", 2)
    for i, mode in ipairs { "write", "overwrite", "read_write" } do
      q:unmap(q:map(buffer, { mode = mode }):fill(i))
      local mapped <close> = q:map(buffer, { mode = "read" })
      assert.same({ i, i }, mapped:totable())
    end
  end)

  it("is unusable after unmap, and so are its slices", function()
    local buffer = q:buffer("int", 4)
    local mapped = q:map(buffer)
    local slice = mapped:slice(2)
    q:unmap(mapped)
    for _, array in ipairs { mapped, slice } do
      -- stylua: ignore
      for _, use in ipairs {
        function() return array[1] end,
        function() array[1] = 1 end,
        function() array:sum() end,
        function() array:bytes() end,
        function() q:write(buffer, array) end,
        function() q:unmap(array) end,
      } do
        fails(use, "unmapped")
      end
      assert.matches("unmapped", tostring(array))
    end
  end)

  it("is unmapped at the end of its scope, whatever slices remain", function()
    local buffer = q:buffer("int", 2)
    local slice
    do
      local mapped <close> = q:map(buffer)
      slice = mapped:slice(2):fill(7)
    end
    assert.same({ 0, 14 }, doubled(buffer))
    fails(function()
      return slice[1]
    end, "unmapped")
  end)

  it("stays mapped while a slice is in use, and is unmapped once collected", function()
    local buffer = q:buffer("int", 2)
    local function write_through_slice()
      local slice = q:map(buffer):slice(2)
      collectgarbage()
      slice[1] = 7
    end
    write_through_slice()
    collectgarbage()
    assert.same({ 0, 14 }, doubled(buffer))
  end)

  it("outlives its buffer and its queue", function()
    local own = cl.queue(q.device)
    local buffer = own:buffer(cl.array("int", 1024):fill(3), { zero_copy = true })
    local mapped = own:map(buffer)
    buffer:release()
    own:release()
    collectgarbage()
    assert.equal(3 * 1024, mapped:sum())
    q:unmap(mapped):wait()
  end)

  it("is not unmapped under a transfer that uses it", function()
    local other, gate = cl.queue(q.device), cl.user_event(q.context)
    local mapped, target = q:map(q:buffer("int", { 1, 2, 3 })), q:buffer("int", 3)
    local written = other:write(target, mapped, { wait = false, after = { gate } })
    fails(function()
      q:unmap(mapped)
    end, "still using")
    mapped:release()
    collectgarbage()
    gate:complete()
    written:wait()
    assert.same({ 1, 2, 3 }, q:read(target):totable())
  end)

  it("is unmapped right after a transfer that has ended", function()
    local mapped, target = q:map(q:buffer("int", { 1, 2, 3 })), q:buffer("int", 3)
    q:write(target, mapped)
    assert.equal(12, q:unmap(mapped).bytes)
  end)

  it("can be closed behind a user event that then fails", function()
    local own = cl.queue(q.device)
    local gate, mapped = cl.user_event(own.context), own:map(own:buffer("int", 4))
    own:marker { after = { gate } }
    mapped:release()
    gate:fail()
    fails(function()
      own:finish()
    end, "failed")
  end)

  it("lets the process end while it is mapped", function()
    local out, err, code = support.script [[
      local q = require("lucl").queue()
      mapped = q:map(q:buffer("int", { 5 }))
      io.write(mapped[1])]]
    assert.same({ "5", "", 0 }, { out, err, code })
  end)

  it("refuses what is wrong, and says why", function()
    local buffer, gate = q:buffer("int", 4), cl.user_event(q.context)
    -- stylua: ignore
    refuses(q, {
      { "the buffer has 4", q.map, buffer, { first = 4, count = 2 } },
      { "unknown mode 'rw'", q.map, buffer, { mode = "rw" } },
      { "expected a buffer, an image or an svm", q.map, cl.array("int", 1) },
      { "did not come from q:map", q.unmap, cl.array("int", 1) },
      { "user event", q.map, buffer, { after = { gate } } },
    })
    collectgarbage()
    gate:complete()
    assert.same({ 0, 0, 0, 0 }, doubled(buffer))
  end)
end)
