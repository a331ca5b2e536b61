local cl = require "lucl"
local support = require "spec.support"
local fails = support.fails

describe("events", function()
  local q, add, buffer
  lazy_setup(function()
    add = support.queue():build("kernel void add(global int *x, int a) { *x = *x * 10 + a; }"):kernel()
  end)
  before_each(function()
    q = cl.queue(support.queue().device)
    buffer = q:buffer("int", 1)
  end)

  it("hold commands back until a user event completes", function()
    local gate = cl.user_event(q.context)
    local event = q:run(add, { 1, after = { gate } }, buffer, 1)
    q:flush()
    assert.not_equal("complete", event.status)
    assert.matches("behind a user event", tostring(event))
    assert.equal(5, cl.queue(q.device):read(q:buffer("int", { 5 }))[1]) -- a new buffer does not wait its turn
    gate:complete()
    assert.equal(1, q:read(buffer)[1])
    fails(function()
      gate:fail()
    end, "already")
  end)

  it("refuse a wait that could never end", function()
    local gate = cl.user_event(q.context)
    q:marker { after = gate }
    local later = q:run(add, 1, buffer, 1)
    local elsewhere = cl.queue(q.device):marker { after = later }
    for _, call in ipairs {
      { gate.wait, gate },
      { later.duration, later },
      { cl.wait, { elsewhere } },
      { q.finish, q },
      { q.read, q, buffer },
    } do
      fails(function()
        call[1](table.unpack(call, 2))
      end, "would never end")
    end
    gate:complete()
    cl.wait { later, elsewhere }
    assert.equal(1, q:read(buffer)[1])
  end)

  it("order commands across queues", function()
    local other, last = cl.queue(q.device), nil
    assert.equal(q.context, other.context)
    for digit = 1, 6 do
      last = (digit % 2 == 0 and q or other):run(add, { 1, after = { last } }, buffer, digit)
    end
    assert.equal(123456, other:read(buffer, { after = last })[1])
  end)

  it("order commands on an out-of-order queue", function()
    local loose = cl.queue { device = q.device, out_of_order = true }
    local gate, unrelated = cl.user_event(q.context), q:buffer("int", { 7 })
    local first = loose:run(add, { 1, after = gate }, buffer, 1)
    loose:run(add, { 1, after = first }, buffer, 2)
    local ok, result = pcall(loose.read, loose, unrelated)
    if support.driver == "pocl" then
      assert.equal(7, result[1])
    else
      assert.matches("would never end", not ok and result)
    end
    gate:complete()
    loose:barrier()
    assert.equal(12, loose:read(buffer)[1])
    assert.matches("out of order", tostring(loose))
  end)

  it("run handlers once, in order, on the waiting thread", function()
    local gate, seen = cl.user_event(q.context), {}
    for digit = 1, 3 do
      q:run(add, { 1, after = gate }, buffer, digit):on_complete(function(event, status)
        seen[#seen + 1] = { digit, status, event:profile().ended > 0 }
      end)
    end
    assert.equal(0, cl.poll())
    gate:complete()
    q:finish()
    assert.same({ { 1, "complete", true }, { 2, "complete", true }, { 3, "complete", true } }, seen)
    assert.equal(0, cl.poll())
  end)

  it("all read complete once their queue is finished", function()
    for _ = 1, 300 do
      local gate, events = cl.user_event(q.context), {}
      for i = 1, 3 do
        events[i] = q:fill(buffer, i, { after = gate })
      end
      q:flush()
      gate:complete()
      q:finish()
      assert.same({ "complete", "complete", "complete" }, { events[1].status, events[2].status, events[3].status })
    end
  end)

  it("raise a handler's error at the wait, and keep the other handlers", function()
    local ran = false
    local event = q:marker():on_complete(function()
      error "in the handler"
    end)
    event:on_complete(function()
      ran = true
    end)
    fails(function()
      q:finish()
    end, "in the handler")
    assert.same({ 1, true }, { cl.poll(), ran })
  end)

  it("keep their times after the driver's event was let go #timer", function()
    local events = {}
    for i = 1, 6000 do
      events[i] = q:run(add, 1, buffer, 0)
      if i % 500 == 0 then q:finish() end
    end
    assert.is_true(select(2, require("lucl.core").memory()) < 5000)
    assert.is_true(events[1]:duration() > 0 and events[1]:profile().ended <= events[6000]:profile().started)
    q:marker({ after = events }):wait()
  end)

  -- In a process of its own: a failed command may cost the context.
  it("raise for a command behind a failed user event", function()
    local output, errors, code = support.script [[
      local cl = require "lucl"
      local q = cl.queue()
      local buffer, gate = q:buffer("int", 1), cl.user_event(q.context)
      local event = q:fill(buffer, 1, { after = gate })
      gate:fail()
      print(event.status, gate.status)
      print(select(2, pcall(event.duration, event)).name)
      print(select(2, pcall(q.fill, q, buffer, 2, { after = event })).name)
      print((pcall(q.finish, q)))
      print(q:read(buffer)[1])]]
    local name = "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST\n"
    assert.equal("failed\tfailed\n" .. name .. name .. "false\n0\n", output, errors)
    assert.equal(0, code)
  end)
end)
