local mistakes = require "lucl.profile.mistakes"
local programs = require "spec.layer.programs"
local support = require "spec.support"

local holds = programs.holds

local function at(mark)
  return programs.line("spec/layer/programs/mistakes.c", ("/* %s */"):format(mark))
end

-- The mistakes of one run by their places, and its profile. "" has them all.
local function mistakes_of(how)
  local script = 'ulimit -c 0; exec "$0" "$1" 2> /dev/null'
  local profile, found = programs.profile { "sh", "-c", script, programs.path "mistakes", how }, { [""] = "" }
  for _, finding in ipairs(profile.findings) do
    local said = finding.mistake and finding.kind .. ": " .. finding.message
    if said then
      table.insert(found, said)
      found[finding.where or #found], found[""] = said, found[""] .. said
    end
  end
  return found, profile
end

describe("a profile names the line and the cause of", function()
  it("calls that failed", function()
    local found, profile = mistakes_of "fail"
    holds(found[at "unset"], "failed: ", "of twice", "argument 1 (global const float* x) was never set")
    holds(found[at "narrow"], "of wild", "argument 1 (long far) takes 8 bytes, and was given 4")
    holds(found[at "beyond"], "256 bytes from offset 8", "the buffer made at ", "has 256")
    holds(found[at "misspelt"], "no kernel twise", "did you mean 'twice'")
    holds(found[at "broken"], "source:2:8: error", "*x = absent;")
    if not programs.has_places then return end
    local first = profile.failures[1]
    assert.same({ at "unset", "fail", "twice" }, { "mistakes.c:" .. first.line, first.function_name, first.kernel })
    holds(first.file .. first.cause, "spec/layer/programs/mistakes.c", "never set")
  end)

  it("a race, a wait for nothing, a launch on a mapping and a leak", function()
    local found, profile = mistakes_of "misorder"
    holds(found[at "consumer"], "unordered: ", at "producer", "argument 0 (global float* y)", "queues 2 and 1")
    holds(found[at "idle"], "queue: ", "names queue 2", "Finish queue 1")
    holds(found[at "on a mapping"], "mapped: ", "for writing", at "mapping")
    holds(found[at "leaky"], "leak: 40 events", "clReleaseEvent")
    assert.equal(4, #found)
    holds(tostring(profile), "checked can call printf")
    assert.is_nil(tostring(profile):find "twice can")
  end)

  it("races of kernels that mark nothing as const, and a leak with no launch", function()
    local found = mistakes_of "subtle"
    holds(found[at "after steps"], "unordered: ", at "steps", "argument 0 (global float* y)")
    holds(found[at "again"], "unordered: ", "launch of add_one")
    holds(found[at "read back"], "leak: 40 buffers")
    assert.equal(3, #found)
  end)

  it("a read that an out-of-order queue may run early", function()
    if not table.concat(support.queue().device.queue_properties):find "out_of_order" then
      return pending "in order only"
    end
    local found = mistakes_of "reorder"
    holds(found[at "early"], "unordered: ", "Queue 3 is out of order")
    assert.equal(1, #found)
  end)

  it("a crash in a kernel, between two others", function()
    if support.driver == "oclgrind" then return pending "no kernel can crash Oclgrind" end
    local found, profile = mistakes_of "crash"
    if support.queue().device.type == "gpu" then return holds(tostring(profile), "[crash]", "wild, launched at") end
    holds(found[at "fatal"], "crash: ", "SIGSEGV while wild, launched at", "was running")
    assert.equal(11, profile.signal)
  end)

  it("a crash in a read", function()
    if support.driver ~= "pocl" then return pending "other drivers fault inside the call" end
    holds(mistakes_of("overrun")[at "nowhere"], "crash: ", "while the read at " .. at "nowhere", "its host memory")
  end)

  it("a fault that a GPU reports at every later call, once", function()
    local env = require("spec.faults.driver").env { fail = "clFinish", code = -9999 }
    env.OPENCL_LAYERS = env.OPENCL_LAYERS .. ":" .. require("luv").fs_realpath(support.build .. "/lib/lucl/layer.so")
    local findings = programs.profile({ programs.puzzle "three_clocks.c", 1, env = env }).findings
    holds(findings[1].message, "lost its device (NVIDIA_ILLEGAL_ACCESS, -9999, from clFinish at three_clocks")
    assert.is_false((findings[2] or {}).mistake or false)
  end)

  it("a crash in the host's own code", function()
    local found, profile = mistakes_of "fault"
    holds(found[at "null"], "crash: ", "no kernel was in flight")
    assert.equal(11, profile.signal)
  end)
end)

describe("a log", function()
  it("has no mistakes where queues share a buffer by parts or by atomics, or only read it", function()
    assert.equal("", mistakes_of("share")[""])
  end)

  it("counts nothing as unreleased where threads release all that they made", function()
    if support.driver == "oclgrind" then return pending "Oclgrind is not safe with threads" end
    local run <close> = programs.run({ programs.path "threads" }, { sample = 1 })
    assert.is_table(next(run.log.unreleased))
    for _, pile in pairs(run.log.unreleased) do
      assert.same({ 0, 0 }, { pile.count, pile.bytes })
    end
  end)

  it("has no mistakes where queues, mappings and events are used well", function()
    local run <close> = programs.run({ programs.path "mistakes", "right" }, { sample = 1 })
    assert.same({}, mistakes.of(run.log))
    local uses = run.log.processes[1].history.steps[1].uses
    assert.same({ 2, 256, true }, { uses[2].argument, uses[2].memory.size, uses[2].memory.has_contents })
  end)
end)
