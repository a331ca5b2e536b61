local faults = require "spec.faults.driver"
local support = require "spec.support"

local function count_faults(mode)
  return tonumber(faults.run("spec/faults/in_turn.lua", mode):match "(%d+) faults")
end

describe("a script gets a clear error, leaks nothing and goes on", function()
  it("whichever call of the driver fails #slow", function()
    assert.is_true(count_faults "calls" > 200)
  end)

  it("whichever allocation fails #slow", function()
    assert.is_true(count_faults "allocations" > 50)
  end)

  it("wherever the heap runs out #slow", function()
    assert.is_true(count_faults "heap" > 50)
  end)

  it("where Lua's stack cannot grow", function()
    local script = [[
      local faulty, cl = require "faulty", require "lucl"
      for n = 1, math.maxinteger do
        -- A new coroutine's stack is small.
        local reached, ok, result = coroutine.wrap(faulty.starve)(n, 2, function() return cl.array("int", { 7 }) end)
        if not reached then return print(n > 1, result[1]) end
        assert(ok or result:find "not enough memory", result)
      end
    ]]
    assert.same({ "true\t7\n", "", 0 }, { support.script(script) })
  end)
end)

describe("a driver", function()
  it("that has no memory at first is asked again after a collection", function()
    local script = [[print(#require("lucl").queue():buffer("int", 3))]]
    assert.equal("3\n", support.script(script, { env = faults.env { fail = "clCreateBuffer:1", code = -4 } }))
    local _, err = support.script(script, { env = faults.env { fail = "clCreateBuffer", code = -4 } })
    assert.matches("script.lua:1: .*clCreateBuffer.*CL_MEM_OBJECT_ALLOCATION_FAILURE", err)
  end)

  it("is given no handle to which lucl holds no reference", function()
    local script = [[
      local cl = require "lucl"
      local q = cl.queue(cl.context())
      local context, buffer, program = q.context, q:buffer("int", 2), q:build "kernel void k(int x) {}"
      q:release()
      context:release()
      print(#buffer:sub(1, 1), program.context.num_devices, require("faulty").misuse())
    ]]
    assert.equal("1\t1\tnil\n", support.script(script, { env = faults.env() }))
  end)

  it("gets back the marker that paced a long run of commands, once the queue is finished", function()
    local script = [[
      local q = require("lucl").queue()
      local buffer = q:buffer("int", 1)
      for _ = 1, 4200 do q:fill(buffer, 1) end
      local function markers() return require("faulty").held().clEnqueueMarkerWithWaitList end
      collectgarbage "stop"
      local before = markers()
      q:finish()
      print(before, markers())
    ]]
    assert.equal("1\tnil\n", support.script(script, { env = faults.env() }))
  end)

  it("older than OpenCL 1.2 is refused", function()
    local _, err, code = support.script([[require("lucl").queue()]], { env = faults.env { version = "1.1" } })
    assert.equal(1, code)
    assert.matches("lucl needs OpenCL 1.2; .* has 1.1", err)
  end)

  it("whose callbacks cannot be set is still waited for", function()
    local script = [[local q = require("lucl").queue() print(q:read(q:buffer("int", 1 << 20):view "uint")[1])]]
    assert.equal("0\n", support.script(script, { env = faults.env { fail = "clSetEventCallback" } }))
  end)
end)
