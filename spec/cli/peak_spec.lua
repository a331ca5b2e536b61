local json = require "dkjson"
local support = require "spec.support"

describe("lucl peak", function()
  it("prints rates as JSON", function()
    if support.sanitized then return pending "the example of throughput covers q:peak" end
    local out, err, code = support.lucl { "peak", "--json" }
    assert.equal(0, code, err)
    local peak = json.decode(out).peaks[1]
    assert.equal(support.queue().device.name, peak.device)
    assert.equal(math.max(peak.read, peak.write, peak.copy, peak.update), peak.bandwidth)
    for _, rate in ipairs { "bandwidth", "flops", "upload", "download", "pinned_upload", "pinned_download" } do
      assert.is_true(peak[rate] > 1e3 and peak[rate] < 1e15, rate)
    end
    assert.is_true(peak.launch > peak.overhead)
  end)

  it("lists the devices when none matches", function()
    local _, err, code = support.lucl { "peak", "no such device" }
    assert.equal(2, code)
    assert.truthy(err:find(support.queue().device.name, 1, true))
  end)
end)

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
    assert.matches("script failed", err)
  end)

  it("says when the script is missing", function()
    local _, err, code = support.lucl { "check", "missing.lua" }
    assert.equal(2, code)
    assert.matches("cannot read missing.lua", err)
  end)
end)

describe("the example of timing", function()
  for _, case in ipairs {
    { "slow_first_read", { "256", "20" }, "read 4.*settle.*combine.*read.*CPU time" },
    { "three_clocks", { "256", "20" }, "os.clock +cl.now +event.*not waited for +[%d.]+ +[%d.]+ +[%d.]+" },
    { "kmeans", { "203" }, "CL_INVALID_WORK_GROUP_SIZE.*leaves 11 points.*matches the host's.*median" },
    { "throughput", { "2048" }, "peak of.*large.*%%, bound by .*cache cold" },
    {
      "printf",
      { "256" },
      "warning for printf: printf.*printf +no.*printf +yes.*line 8, work%-item %(42, 0, 0%): 42, %-2.5",
    },
  } do
    it(case[1] .. " runs", function()
      local out, err, code = support.lucl { "examples/timing/" .. case[1] .. ".lua", table.unpack(case[2]) }
      assert.equal(0, code, err)
      assert.matches(case[3], out)
    end)
  end
end)
