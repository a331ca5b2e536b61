local cl = require "lucl"
local failures = require "lucl.worker.failure"
local kit = require "spec.sweep.kit"
local support = require "spec.support"
local uv = require "luv"

describe("a failure #driverless", function()
  local function transient(err)
    return failures.of_error(err, true, kit.always).transient or false
  end

  local function build_error(log)
    return { code = -11, name = "CL_BUILD_PROGRAM_FAILURE", log = log }
  end

  it("is the machine's where memory ran out, or a compiler gave no reason", function()
    assert.is_true(transient "not enough memory")
    assert.is_true(transient(build_error "Device cpu failed to build the program"))
    assert.is_true(failures.names_shortage "LLVM ERROR: IO failure on output stream: No space left on device")
  end)

  it("is the configuration's where the compiler names a fault in it", function()
    assert.is_false(transient(build_error "source:1:5: error: expected ';'"))
    assert.is_false(transient(build_error "ptxas error   : Entry function 'k' uses too much shared data"))
  end)
end)

describe("a sweep in this process that runs out of memory", function()
  local Memory = require "lucl.worker.memory"
  local arrange = Memory.arrange

  -- The trial is the first call, and the finals' trial the next.
  local function sweep(failing)
    local calls, path = 0, support.tempdir() .. "/j.jsonl"
    function Memory.arrange(...)
      calls = calls + 1
      if failing(calls) then error("not enough memory", 0) end
      return arrange(...)
    end
    return cl.sweep(kit.in_place({ "good" }, { journal = path })), kit.column(kit.records(path, "row"), "status")
  end

  after_each(function()
    Memory.arrange = arrange
  end)

  it("tries again", function()
    local r, stored = sweep(function(call)
      return call == 1
    end)
    assert.same({ ok = 1 }, r.counts)
    assert.equal("ok", stored[1])
  end)

  it("does not blame a finalist", function()
    local r, stored = sweep(function(call)
      return call > 1
    end)
    assert.same({ ok = 1 }, r.counts)
    assert.equal("ok", stored[#stored])
    assert.matches("The finals failed.*not enough memory", table.concat(r.notes))
  end)
end)

describe("a sweep whose workers cannot write #slow", function()
  local folder, sweep

  -- Workers start through a script that limits their files to one block while `full` exists.
  local function start_workers_with(then_also)
    local script = ('#!/bin/sh\nif [ -e %s/full ]; then %s ulimit -f 1; fi\nPOCL_CACHE_DIR=%s exec %s "$@"\n'):format(
      folder,
      then_also,
      folder,
      uv.exepath()
    )
    uv.fs_chmod(support.write(folder .. "/lua", script), tonumber("700", 8))
    uv.os_setenv("LUCL_LUA", folder .. "/lua")
  end

  before_each(function()
    folder = support.tempdir()
    support.write(folder .. "/full", "")
    sweep = kit.sweep({ "good" }, { journal = folder .. "/j.jsonl" })
  end)

  after_each(function()
    uv.os_unsetenv "LUCL_LUA"
  end)

  it("tries again at once", function()
    if support.driver ~= "pocl" then return pending "only PoCL needs a disk to build" end
    start_workers_with(("rm %s/full;"):format(folder))
    assert.same({ ok = 1 }, cl.sweep(sweep).counts)
    assert.is_nil(uv.fs_stat(folder .. "/full"))
  end)

  it("keeps the failure out of the journal, and says so", function()
    if support.driver ~= "pocl" then return pending "only PoCL needs a disk to build" end
    start_workers_with ""
    local r = cl.sweep(sweep)
    assert.same({ build = 1 }, r.counts)
    assert.matches("lacked disk space or memory", table.concat(r.notes))
    assert.same({}, kit.records(sweep.journal, "row"))
    os.remove(folder .. "/full")
    assert.same({ ok = 1 }, cl.sweep(sweep).counts)
  end)
end)
