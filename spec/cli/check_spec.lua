local support = require "spec.support"
local uv = require "luv"

describe("lucl check #driverless", function()
  local function check(body, words, env)
    local script = ([[
      local kernel = q:build("kernel void k(global int *x) {\n int i = get_global_id(0);\n %s }"):kernel()
      q:run(kernel, { 8, local_size = 4 }, q:buffer("int", 8)):wait()
      print(q.device.name, ...)
      if ... == "fail" then os.exit(7) end]]):format(body)
    local folder = support.tempdir()
    support.write(folder .. "/peak", script)
    return support.lucl({ "check", "peak", table.unpack(words or {}) }, { cwd = folder, env = env })
  end

  it("passes a sound script, with its arguments, whatever device was chosen", function()
    local out, err, code = check("x[i] = i;", { "--", "a b", "--c" }, { LUCL_DEVICE = "gpu" })
    assert.same({ "Oclgrind Simulator\ta b\t--c\n", "lucl check: no faults found\n", 0 }, { out, err, code })
  end)

  for fault, body in pairs {
    ["Invalid write"] = "x[i + 4] = i;",
    ["data race"] = "x[0] = i;",
    ["divergence"] = "if (i & 1) barrier(CLK_LOCAL_MEM_FENCE);",
  } do
    it("fails on: " .. fault, function()
      local _, err, code = check(body)
      assert.equal(1, code)
      assert.matches(fault .. ".*line 3.*reported %d+ times.*lucl check: 1 fault\n$", err)
    end)
  end

  it("quotes the faulty line of a file, whatever was defined before it", function()
    local folder = support.tempdir()
    support.write(folder .. "/k.cl", "kernel void k(global int *x) {\r\n  x[FAR] = 1;\r\n}\r\n")
    support.write(
      folder .. "/run.lua",
      'q:run(q:build_file("k.cl", { defines = { FAR = 9 } }):kernel(), 1, q:buffer("int", 1))'
    )
    local _, err, code = support.lucl({ "check", "run.lua" }, { cwd = folder })
    assert.equal(1, code)
    assert.matches("At line 2 %b() of k.cl:%s+x%[FAR%] = 1;\n", err)
  end)

  it("finds more on request", function()
    assert.equal(0, select(3, check "x[0] = 1;"))
    assert.equal(1, select(3, check("x[0] = 1;", { "--uniform-writes" })))
    assert.matches(
      "Uninitialized",
      (select(2, check("volatile int own[4]; x[i] = own[i & 3];", { "--uninitialized" })))
    )
  end)

  it("passes on the script's own failure", function()
    local _, err, code = check("x[i] = i;", { "fail" })
    assert.equal(7, code)
    assert.equal("lucl check: the script failed with exit code 7\n", err)
  end)

  it("passes a signal on to the script", function()
    local script = 'local uv = require "luv" uv.kill(uv.os_getppid(), "sigterm") uv.sleep(60000) print "orphaned"'
    local out, err, code = support.lucl { "check", support.write(support.tempdir() .. "/waits.lua", script) }
    assert.same({ "", 143 }, { out, code })
    assert.matches("the script failed with exit code 143", err)
  end)

  it("fails where nothing was launched", function()
    local script = support.write(support.tempdir() .. "/idle.lua", 'q:read(q:buffer("int", 1)) return {}')
    local _, err, code = support.lucl { "check", script }
    assert.same({ "lucl check: nothing was checked: lucl launched no kernel\n", 2 }, { err, code })
  end)

  it("checks a launch that the script leaves in the queue as it exits", function()
    local script =
      'q:run(q:build("kernel void k(global int *x) { x[1] = 0; }"):kernel(), 1, q:buffer("int", 1)) os.exit(0)'
    assert.equal(1, select(3, support.lucl { "check", support.write(support.tempdir() .. "/exits.lua", script) }))
  end)

  it("runs a sweep file's configurations, and leaves its journal alone #slow", function()
    local folder = support.tempdir()
    support.write(folder .. "/k.cl", "kernel void k(global int *y, global const int *x) { *y = 1 + (x[FAR] == 7); }")
    local sweep =
      [[return { file = "k.cl", params = { FAR = { 0, 1 } }, range = 1, device = "none", journal = "j.jsonl",
      args = { cl.array("int", 1), cl.array("int", 1) }, expect = { y = { 1 } }, workers = 1 }]]
    local path = support.write(folder .. "/sweep.lua", sweep)
    local _, err, code = support.lucl({ "check", path }, { cwd = support.tempdir() })
    assert.equal(1, code)
    assert.matches("k.cl:1: k reads out of bounds.*Built with FAR=1%..*k %(2 builds%).*lucl check: 1 fault\n$", err)
    _, err, code = support.lucl({ "check", path }, { env = { LUCL_CLANG = "no-such-clang" } })
    assert.equal(1, code)
    assert.matches("^Invalid read.*lucl check: 1 fault\n$", err)
    _, err, code = support.lucl({ "check", path, "--only", "FAR=0" }, { cwd = folder })
    assert.equal(0, code)
    assert.matches("\nk +%d+  all +all groups of %d launch[es]*\n\nlucl check: no faults found\n$", err)
    assert.is_nil(uv.fs_stat(folder .. "/j.jsonl"))
  end)

  it("says when the script is missing", function()
    local _, err, code = support.lucl { "check", "missing.lua" }
    assert.equal(2, code)
    assert.matches("cannot read missing.lua", err)
  end)
end)

describe("#driverless docs/testing.md", function()
  local page, folder = support.read "docs/testing.md", nil
  local SAXPY = "kernel void saxpy(global float *y, global const float *x, float a) { int i = get_global_id(0); %s }"

  -- Runs the page's block of shell that starts with these words.
  local function run(start)
    local command = assert(page:match("```sh\n(" .. start .. "[^\n]*)\n```"))
    local out, err, code = support.spawn(
      "sh",
      { "-c", command },
      { cwd = folder, env = { PATH = support.build .. ":" .. os.getenv "PATH" } }
    )
    return code, out .. err
  end

  before_each(function()
    folder = support.tempdir()
    assert(uv.fs_mkdir(folder .. "/spec", 448))
    -- busted unloads what a file has required before it runs the next.
    for _, name in ipairs { "saxpy", "again" } do
      support.write(("%s/spec/%s_spec.lua"):format(folder, name), page:match "```lua norun\n(.-)```")
    end
    support.write(folder .. "/saxpy.cl", SAXPY:format "y[i] += a * x[i];")
  end)

  it("has a spec that passes under busted, and under lucl check", function()
    for _, start in ipairs { "busted", "lucl check busted" } do
      local code, output = run(start)
      assert.equal(0, code, output)
      assert.matches("2 successes", output)
    end
  end)

  it("has lucl check find a fault that the spec does not", function()
    support.write(folder .. "/saxpy.cl", SAXPY:format "y[i] += a * x[i] + (x[i + 1] == 123);")
    local code, output = run "lucl check busted"
    assert.equal(1, code)
    assert.matches("2 successes.*Invalid read", output)
  end)

  it("has a diff that lets noise pass, but no slowdown", function()
    local report, samples = require "lucl.report", require "spec.report.samples"
    report.save(samples.bench("k", 1), folder .. "/main.json")
    for code, low in pairs { [0] = 0.9, [1] = 1.4 } do
      report.save(samples.bench("k", 1.5, { ci = { low, 2 } }), folder .. "/new.json")
      assert.equal(code, (run "lucl diff"))
    end
  end)
end)
