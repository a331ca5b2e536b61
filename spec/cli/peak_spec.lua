local json = require "dkjson"
local support = require "spec.support"

describe("lucl peak", function()
  it("prints rates as JSON #slow", function()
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

describe("#slow the example of timing", function()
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
