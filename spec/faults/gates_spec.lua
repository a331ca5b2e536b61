local support = require "spec.support"

describe("a user event that fails", function()
  it("is safe while an earlier command still runs, and with other user events open #long_loops", function()
    local out, err, code = support.poisoned [==[
      local cl = require "lucl"
      local q, other = cl.queue(), cl.queue { out_of_order = true }
      local spin = q:build([[kernel void spin(volatile global int *x, int n) { while (n--) x[0] += 1; }]]):kernel()
      local turns = q.device.name:find "Oclgrind" and 10 or 2000000
      local counted, spare = q:buffer("int", 1), q:buffer("int", 1)
      for _ = 1, 30 do
        local first, second = cl.user_event(q), cl.user_event(q)
        local running = q:run(spin, 1, counted, turns)
        q:flush()
        q:fill(spare, 1, { after = { first, second } }):release()
        q:submit(spin, 1, spare, 1)
        other:fill(spare, 1, { after = { running, first, second } }):release()
        first:fail()
        assert(not pcall(cl.wait, other:marker { after = second }))
        for _ = 1, 20 do
          cl.array("int", 1):release()
        end
        second:complete()
        running:wait()
        pcall(q.finish, q)
        pcall(other.finish, other)
      end
      print(q:read(counted)[1] // turns)
    ]==]
    assert.same({ "30\n", "", 0 }, { out, err, code })
  end)

  it("is safe where the Lua state closes before the driver's threads have heard of it", function()
    local script = [==[
      assert(package.loadlib(package.searchpath("faulty", package.cpath), "*")) -- see late.c
      local state <const> = require("faulty").state()
      state:run [=[
        local cl = require "lucl"
        local q = cl.queue()
        local spin = q:build([[kernel void spin(volatile global int *x, int n) { while (n--) x[0] += 1; }]]):kernel()
        local turns = q.device.name:find "Oclgrind" and 10 or 2000000
        local counted, spare, gate = q:buffer("int", 1), q:buffer("int", 1), cl.user_event(q)
        local running = q:run(spin, 1, counted, turns)
        q:fill(spare, 1, { after = { running, gate } })
        gate:fail()
        running:wait()
      ]=]
      state:close()
      require("luv").sleep(600)
    ]==]
    assert.same({ "", "", 0 }, { support.poisoned(script) })
  end)

  it("does not let released memory go while an earlier command still waits to use it", function()
    local script = [[
      local cl, core = require "lucl", require "lucl.core"
      local q, array = cl.queue(), cl.array("int", 1 << 18)
      local used, spare = q:buffer(array, { zero_copy = true }), q:buffer("int", 1)
      local open, failing = cl.user_event(q), cl.user_event(q)
      local waiting = q:fill(used, 1, { after = open })
      q:fill(spare, 1, { after = failing })
      failing:fail()
      array:release()
      used:release()
      require("luv").sleep(100)
      for _ = 1, 100 do
        assert(waiting.status ~= "complete")
      end
      print(core.memory() >= 1 << 20)
      open:complete()
      pcall(q.finish, q)
    ]]
    assert.same({ "true\n", "", 0 }, { support.poisoned(script) })
  end)

  it("leaves an out-of-order queue usable", function()
    local script = [[
      local cl = require "lucl"
      local q = cl.queue { out_of_order = true }
      local buffer = q:buffer("int", 1)
      for round = 1, 10 do
        local gate = cl.user_event(q)
        q:fill(buffer, 0, { after = gate })
        q:marker()
        gate:fail()
        assert(not pcall(q.finish, q))
        q:fill(buffer, round):wait()
      end
      print(q:read(buffer)[1])
    ]]
    assert.same({ "10\n", "", 0 }, { support.poisoned(script) })
  end)

  it("stops a command behind several, however the others end", function()
    local script = [[
      local cl = require "lucl"
      local q = cl.queue()
      for _, endings in ipairs { "complete complete", "fail complete", "complete fail", "fail fail" } do
        local buffer, gates = q:buffer("int", 1), { cl.user_event(q), cl.user_event(q) }
        local event = q:fill(buffer, 1, { after = { gates[1], gates[2], gates[1] } })
        for ending in endings:gmatch "%a+" do
          assert(event.status ~= "complete")
          local gate = table.remove(gates, 1)
          gate[ending](gate)
          q:flush()
          require("luv").sleep(10)
        end
        print(pcall(q.finish, q), q:read(buffer)[1])
      end
    ]]
    local out, err, code = support.poisoned(script)
    assert.same({ "true\t1\n" .. ("false\t0\n"):rep(3), "", 0 }, { out, err, code })
  end)

  it("is safe where it reaches a command directly, and through commands of another queue", function()
    local script = [[
      local cl = require "lucl"
      local q, other = cl.queue(), cl.queue()
      local kernel, buffer = q:build("kernel void set(global int *x) { *x = 1; }"):kernel(), q:buffer("int", 1)
      for _ = 1, 20 do
        local gate = cl.user_event(q)
        local before = { q:run(kernel, { 1, after = gate }, buffer), q:barrier { after = gate }, gate }
        other:run(kernel, { 1, after = before }, buffer)
        gate:fail()
        assert(not pcall(q.finish, q) and not pcall(other.finish, other))
      end
      print(q:read(buffer)[1])
    ]]
    assert.same({ "0\n", "", 0 }, { support.poisoned(script) })
  end)

  it("is safe where a finalizer put it in the queue in the middle of a submit or a bench", function()
    local script = [==[
      local cl = require "lucl"
      local q = cl.queue()
      local kernel = q:build([[typedef struct { int a, b, c; } Three; kernel void take(Three three) {}]]):kernel()
      local three, gate = { a = 1, b = 2, c = 3 }, nil
      local function arm(turns)
        setmetatable({}, { __gc = function()
          if turns > 0 then return arm(turns - 1) end
          gate = cl.user_event(q)
          q:marker { after = gate }
        end })
      end
      local function sample()
        local sampled, why = pcall(require("lucl.core").sample, q, table.pack(kernel, 1, three), nil, {}, 1, 1, 3)
        assert(sampled or tostring(why):find "would never end", why)
      end
      for _, action in ipairs { function() q:submit(kernel, 1, three) end, sample } do
        for turns = 0, 5 do
          collectgarbage("incremental", 4, 1000, 40)
          collectgarbage()
          arm(turns)
          while not gate do
            -- Growing a table puts the collector in debt, without giving it a turn before the call.
            local ballast = {}
            for i = 1, 50000 do ballast[i] = i end
            if not gate then action() end
          end
          gate:fail()
          gate = nil
          assert(not pcall(q.finish, q))
        end
      end
    ]==]
    assert.same({ "", "", 0 }, { support.poisoned(script) })
  end)

  it("is safe with a migration behind it", function()
    local script = [[
      local cl = require "lucl"
      local q = cl.queue()
      for _ = 1, 10 do
        local buffer, gate = q:buffer("int", 1), cl.user_event(q)
        q:fill(buffer, 1, { after = gate })
        q:migrate(buffer, { to = "host" })
        gate:fail()
        assert(not pcall(q.finish, q))
        q:migrate(buffer, { to = "host" }):wait()
      end
    ]]
    assert.same({ "", "", 0 }, { support.poisoned(script) })
  end)
end)

describe("a user event that is still open", function()
  for _, name in ipairs { "kernel", "program", "sampler", "image", "buffer", "queue" } do
    it("holds back a launch whose " .. name .. " is then released", function()
      local script = [==[
        local cl = require "lucl"
        local q = cl.queue()
        for _, ending in ipairs { "complete", "fail" } do
          local program = q:build [[
            kernel void look(read_only image2d_t image, sampler_t how, global float *factor, global float *y) {
              *y = *factor * read_imagef(image, how, (int2)(0, 0)).y;
            }]]
          local kernel, sampler = program:kernel(), q:sampler()
          local image = q:image({ 1, 2, 3, 4 }, { width = 1, height = 1 })
          local queue, buffer, y = cl.queue { context = q.context }, q:buffer("float", { 3 }), q:buffer("float", 1)
          local gate = cl.user_event(q)
          local launch = queue:run(kernel, { 1, after = gate }, image, sampler, buffer, y)
          %s:release()
          gate[ending](gate)
          print(pcall(cl.wait, launch), q:read(y)[1])
        end
      ]==]
      assert.same({ "true\t6.0\nfalse\t0.0\n", "", 0 }, { support.poisoned(script:format(name)) })
    end)
  end

  it("keeps the order of commands across queues", function()
    local script = [[
      local cl = require "lucl"
      local queues, buffer = { cl.queue(), cl.queue { out_of_order = true } }, cl.queue():buffer("int", 1)
      local add = queues[1]:build("kernel void add(global int *x, int a) { *x = *x * 10 + a; }"):kernel()
      local gate = cl.user_event(queues[1])
      local last = gate
      for digit, queue in ipairs { 1, 2, 2, 1, 1, 2 } do
        last = queues[queue]:run(add, { 1, after = last }, buffer, digit)
      end
      gate:complete()
      print(queues[1]:read(buffer, { after = last })[1])
    ]]
    assert.same({ "123456\n", "", 0 }, { support.script(script, { timeout = 30 }) })
  end)

  it("never leaves the wait for a later migration hanging", function()
    local script = [[
      local cl = require "lucl"
      local q = cl.queue { out_of_order = true }
      local held, moved, gate = q:buffer("int", 1), q:buffer("int", 1), cl.user_event(q)
      q:fill(held, 7, { after = gate })
      local migration = q:migrate(moved, { to = "host" })
      local ended, why = pcall(cl.wait, migration)
      assert(ended or tostring(why):find "user event", tostring(why))
      gate:complete()
      migration:wait()
      q:finish()
      print(q:read(held)[1])
    ]]
    assert.same({ "7\n", "", 0 }, { support.script(script, { timeout = 30 }) })
  end)
end)
