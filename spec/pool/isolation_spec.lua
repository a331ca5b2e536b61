local cl = require "lucl"
local kit = require "spec.sweep.kit"
local support = require "spec.support"
local uv = require "luv"

describe("an isolated sweep", function()
  it("makes a row of every kind of failure, and goes on", function()
    local r =
      cl.sweep(kit.sweep { "good", "unbuildable", "refused", "wrong", "idle", "past", "before", "accumulate", "fine" })
    assert.same(
      { "ok", "build", "launch", "wrong", "wrong", "overrun", "overrun", "overrun", "ok" },
      kit.column(r.rows, "status")
    )
    assert.matches("^[^\n]*error", r.rows[2].message)
    assert.matches("1048576", (r.rows[3].message:gsub(",", "")))
    assert.matches("^y: 1 of 64", r.rows[4].message)
    assert.equal("wrote past the end of y, which has 64 elements: at index 64", r.rows[6].message)
    assert.equal("wrote before the start of y, which has 64 elements: at index -3", r.rows[7].message)
    assert.matches("at index 65$", r.rows[8].message)
    assert.equal("expect", r.verified)
    assert.equal("complete", r.stopped)
    assert.equal("ok", r.best.status)
  end)

  it("survives a kernel that brings its process or its context down", function()
    if support.driver == "oclgrind" then return pending "Oclgrind reports a wild write and carries on" end
    local r = cl.sweep(kit.sweep { "good", "wild", "fine" })
    assert.same({ "ok", "crash", "ok" }, kit.column(r.rows, "status"))
    assert.is_true(r.rows[1].finalist or r.rows[3].finalist)
    assert.is_nil(r.rows[3].message)
  end)

  it("ends a kernel that has no end, and tries it again only with a longer timeout #slow", function()
    if not kit.can_hang() then return pending "an endless kernel would take the GPU down" end
    local sweep = kit.sweep({ "endless" }, { timeout = 0.05, journal = support.tempdir() .. "/j.jsonl" })
    local row = cl.sweep(sweep).rows[1]
    assert.same({ "timeout", "did not finish within 0.05 s" }, { row.status, row.message })
    assert.is_true(cl.sweep(sweep).rows[1].resumed)
    sweep.timeout = 0.06
    row = cl.sweep(sweep).rows[1]
    assert.same({ "timeout" }, { row.status, row.resumed })
  end)

  it("does not blame a configuration for a worker that was killed from outside", function()
    local mark, killed = support.tempdir(), 0
    uv.os_setenv("LUCL_SPEC_MARK", mark)
    finally(function()
      uv.os_unsetenv "LUCL_SPEC_MARK"
    end)
    local r = cl.sweep(kit.sweep({ "good", "fine" }, {
      verify = function()
        for _, pid in ipairs(killed == 0 and kit.marked(mark) or {}) do
          killed = killed + 1
          uv.kill(pid, "sigkill")
        end
        return true
      end,
    }))
    assert.is_true(killed > 0)
    assert.same({ "ok", "ok" }, kit.column(r.rows, "status"))
    assert.same({}, kit.marked(mark))
  end)

  it("leaves no process and no descriptor behind, even after an error", function()
    local function descriptors()
      local count = 0
      for _ in uv.fs_scandir_next, uv.fs_scandir "/proc/self/fd" do
        count = count + 1
      end
      return count
    end
    local mark = support.tempdir()
    local sweep = kit.sweep({ "good" }, { journal = mark .. "/j.jsonl", verify = error })
    uv.os_setenv("LUCL_SPEC_MARK", mark)
    finally(function()
      uv.os_unsetenv "LUCL_SPEC_MARK"
    end)
    assert.is_false((pcall(cl.sweep, sweep)))
    local before = descriptors()
    assert.is_false((pcall(cl.sweep, sweep)))
    assert.equal(before, descriptors())
    assert.same({}, kit.marked(mark))
  end)

  it("builds once for all values of a parameter that the source cannot see", function()
    local r = cl.sweep(kit.sweep(nil, { params = { GROUP = { 1, 2, 3 }, HOW = { "good", "fine" } } }))
    local builds = 0
    for _, row in ipairs(r.rows) do
      builds = builds + (row.build_time and 1 or 0)
    end
    assert.same({ ok = 6 }, r.counts)
    assert.equal(2, builds)
  end)

  it("measures in one worker what others built, where the device takes binaries", function()
    local DeviceQueue = require "lucl.pool.device_queue"
    local takes_binaries = DeviceQueue.takes_binaries
    finally(function()
      DeviceQueue.takes_binaries = takes_binaries
    end)
    function DeviceQueue.takes_binaries()
      return true
    end
    local r = cl.sweep(kit.sweep({ "good", "wrong", "unbuildable", "fine" }, { workers = 2 }))
    assert.same({ "ok", "wrong", "build", "ok" }, kit.column(r.rows, "status"))
  end)

  -- With SLOW, the preprocessor has a trillion terms to add up.
  local SLOW = { "#define X0 +1" }
  for i = 1, 40 do
    SLOW[i + 1] = ("#define X%d X%d X%d"):format(i, i - 1, i - 1)
  end
  SLOW = table.concat(SLOW, "\n") .. "\n#if SLOW\n#if X40\n#endif\n#endif\nkernel void k() {}"

  it("gives up on a build without an end", function()
    local r = cl.sweep { source = SLOW, params = { SLOW = { 1 } }, range = 1, build_timeout = 0.05, quiet = true }
    assert.equal("timeout", r.rows[1].status)
    assert.equal("the build did not finish within 0.05 s", r.rows[1].message)
  end)

  it("stops the builders while it times a CPU", function()
    if support.queue().device.type ~= "cpu" then return pending "builders do not disturb a GPU" end
    local Process = require "lucl.pool.process"
    local call, builder, stopped = Process.call, nil, 0
    finally(function()
      Process.call = call
    end)
    function Process:call(method, request)
      if method == "build" and request.build.defines.SLOW == 1 then builder = self end
      require("lucl.pool.loop").wait(function()
        return builder or method ~= "trial"
      end)
      if method == "time" and stopped == 0 then -- a busy machine has a row timed again
        kit.eventually(function()
          return support.read("/proc/" .. builder.pid .. "/stat"):find "%) T "
        end)
        stopped = stopped + 1
      end
      return call(self, method, request)
    end
    local sweep = { source = SLOW, params = { SLOW = { 0, 1 } }, range = 1, workers = 2, precision = 0.5, quiet = true }
    sweep.strategy, sweep.budget = "grid", { seconds = 0.001 }
    assert.same({ ok = 1 }, cl.sweep(sweep).counts)
    assert.equal(1, stopped)
  end)

  it("can have PoCL compile a launch ahead, without the kernel running before its turn", function()
    local queue = support.queue()
    if not require("lucl.drivers").can_stage(queue.device) then
      return pending "only PoCL up to 6.0 can hold a launch"
    end
    local seen, gate, pipe = cl.array("int", 1), cl.user_event(queue.context), uv.pipe()
    local kernel = queue:build("kernel void k(global int *y) { y[0] = 1; }"):kernel()
    local event = queue:run(kernel, { 1, after = { gate } }, queue:buffer(seen, { zero_copy = true }))
    require("lucl.core").hold_launch(event, pipe.read)
    gate:complete()
    kit.eventually(function()
      return event.status ~= "queued" and event.status ~= "submitted"
    end)
    uv.sleep(50)
    local before = { event.status, seen[1] }
    uv.fs_close(pipe.write)
    event:wait()
    assert.same({ "running", 0 }, before)
    assert.equal(1, seen[1])
  end)

  it("runs no kernel in another configuration's turn #slow", function()
    if support.driver ~= "pocl" then return pending "only PoCL prints as each launch ends" end
    local folder = support.tempdir()
    local script = ('#!/bin/sh\nexec %s "$@" >>%s/printed\n'):format(uv.exepath(), folder)
    uv.fs_chmod(support.write(folder .. "/lua", script), tonumber("700", 8))
    uv.os_setenv("LUCL_LUA", folder .. "/lua")
    -- The first turn lasts until the other workers have done all that they can ahead of it.
    local Process = require "lucl.pool.process"
    local call, built, calls = Process.call, 0, 0
    local disturbed = require "lucl.sweep.disturbed"
    local choose = disturbed.choose
    function disturbed.choose() -- a busy machine would give some a second turn
      return {}
    end
    finally(function()
      Process.call = call
      disturbed.choose = choose
      uv.os_unsetenv "LUCL_LUA"
    end)
    function Process:call(method, request)
      require("lucl.pool.loop").wait(function()
        return method ~= "trial" or built >= 3 and calls == 0
      end)
      calls = calls + 1
      local answer, failure = call(self, method, request)
      calls = calls - 1
      if method == "build" then built = built + 1 end
      return answer, failure
    end
    local source = 'kernel void k() { printf("%d\\n", TURN); }'
    local r =
      cl.sweep { source = source, params = { TURN = { 1, 2, 3 } }, range = 1, workers = 3, shard = "1/1", quiet = true }
    assert.same({ ok = 3 }, r.counts)
    assert.matches("^1+2+3+$", (support.read(folder .. "/printed"):gsub("%s", "")))
  end)

  it("says so where no worker can be started", function()
    uv.os_setenv("LUCL_LUA", support.tempdir() .. "/absent")
    finally(function()
      uv.os_unsetenv "LUCL_LUA"
    end)
    support.fails(function()
      cl.sweep(kit.sweep { "good" })
    end, "cannot start a worker", "absent")
  end)
end)
