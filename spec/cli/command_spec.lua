local support = require "spec.support"

local function script_file(source)
  return support.write(support.tempdir() .. "/script.lua", source)
end

describe("the lucl command", function()
  it("lists devices, and marks the default", function()
    local output, _, code = support.lucl { "devices", "--info" }
    assert.equal(0, code)
    assert.truthy(output:match("\n%*[^\n]*"):find(support.queue().device.name, 1, true))
    assert.matches("max_compute_units +%d+", output)
  end)

  it("runs a script with cl, q and its arguments", function()
    local output, errors, code =
      support.lucl { script_file "print(cl.version, #q:buffer('int', 3), arg[1], ...)", "--flag", "b" }
    assert.same({ require("lucl").version .. "\t3\t--flag\t--flag\tb\n", 0 }, { output, code }, errors)
  end)

  it("shows what the module holds when it is printed", function()
    assert.matches("^lucl [%d.]+: address, allclose, array, .*, sweep, ", (support.lucl { script_file "print(cl)" }))
  end)

  it("reports a script's error with its calls", function()
    local path = script_file "local function make()\n  q:buffer('flaot', 1)\nend\nmake()"
    local _, errors, code = support.lucl { path }
    assert.equal(2, code)
    assert.matches(path .. ":2: unknown type 'flaot'", errors, 1, true)
    assert.matches("called from " .. path .. ":4\n", errors, 1, true)
  end)

  it("suggests a command", function()
    assert.matches("did you mean 'devices'", (select(2, support.lucl { "devcies" })))
  end)

  it("runs the first example #timer", function()
    local output, errors, code = support.lucl { "examples/saxpy.lua", "1000" }
    assert.equal(0, code, errors)
    assert.matches("\nsaxpy  [%d.]+ [nµm]*s\nfloat%[1000%]", output)
  end)

  it("keeps a kernel's printf in order through a pipe", function()
    local output = support.script [[
      local q = require("lucl").queue()
      local say = q:build('kernel void say(int n) { printf("kernel %d\\n", n); }'):kernel()
      for n = 1, 2 do
        io.write("before\n")
        if n == 1 then q:run(say, 1, n):wait() else q:submit(say, 1, n) q:finish() end
        io.write("after\n")
      end]]
    assert.equal("before\nkernel 1\nafter\nbefore\nkernel 2\nafter\n", output)
  end)
end)

describe("Ctrl-C", function()
  -- The first launch ends, so that the driver has compiled the kernel by the endless one.
  local SPIN = 'spin = q:build("kernel void spin(volatile global int *x) { while (!*x); }"):kernel() '
    .. 'q:run(spin, 1, q:buffer("int", { 1 })):wait() flag = q:buffer("int", 1)\n'

  -- Sends SIGINT in the wait after each line "waiting".
  local function interrupting(args, input)
    local sent = 0
    return support.lucl(args, {
      input = input,
      timeout = 60,
      watch = function(output, process)
        if select(2, output:gsub("waiting\n", "")) == sent then return end
        sent = sent + 1
        support.await_sleep(process:get_pid())
        process:kill "sigint"
      end,
    })
  end

  local function spins_safely()
    return support.driver == "pocl" or support.driver == "intel"
  end

  it("ends a script that waits for an endless kernel", function()
    if not spins_safely() then return pending "an endless kernel is run only on a CPU's threads" end
    local _, errors, code =
      interrupting { script_file(SPIN .. 'local e = q:run(spin, 1, flag) print "waiting" e:wait()') }
    assert.equal(130, code)
    assert.matches("interrupted!", errors)
  end)

  it("returns to the REPL, from each kind of wait", function()
    if not spins_safely() or support.sanitized then return pending "needs Lua's own REPL, and a CPU's threads" end
    local input = SPIN
      .. 'q:submit(spin, 1, flag) print("wait" .. "ing") q:finish()\n'
      .. 'print("wait" .. "ing") q:read(flag)\nprint(6 * 7)\n'
    local output, errors, code = interrupting({}, input)
    assert.equal(2, select(2, errors:gsub("interrupted!", "")), errors)
    assert.matches("q is a queue on .*\n42\n", (output:gsub("> ", "")))
    assert.equal(0, code)
  end)
end)
