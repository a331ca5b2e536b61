local DeviceQueue = require "lucl.pool.device_queue"
local Loop = require "lucl.pool.loop"
local Process = require "lucl.pool.process"
local builder_count = require "lucl.pool.builder_count"
local cl = require "lucl"
local kit = require "spec.sweep.kit"

describe("another builder for a GPU #driverless", function()
  local function worth_having(builds, seconds)
    local builders = 0
    while builder_count.another_pays(builders, builds, seconds) do
      builders = builders + 1
    end
    return builders
  end

  it("pays by the work that is left", function()
    assert.equal(1, worth_having(6, nil))
    assert.is_true(worth_having(6, 2) >= 6)
    assert.is_true(worth_having(300, 0.2) >= 16)
  end)
end)

describe("a device with one worker that measures", function()
  local takes_binaries, call = DeviceQueue.takes_binaries, Process.call
  local calls, workers

  -- The first build by a builder begins only once `may_begin` says so. Gives the results, and that build's point.
  -- The measurer may build too, and is never held: nothing could be timed.
  local function sweep(strategy, may_begin, on_first)
    local first
    calls, workers = { build = 0, time = 0 }, {}
    function Process:call(method, request)
      workers[self] = true
      if method == "build" and request.export and not first then
        first = request.build.defines.A
        Loop.wait(may_begin)
        if on_first then on_first(self) end
      elseif method == "finals" then
        calls.alive_at_finals = 0
        for worker in pairs(workers) do
          calls.alive_at_finals = calls.alive_at_finals + (worker.alive and 1 or 0)
        end
      end
      local answer, failure = call(self, method, request)
      calls[method] = (calls[method] or 0) + 1
      return answer, failure
    end
    local source = "kernel void k(global int *y) { y[0] = A; }"
    local params, args = { A = { 1, 2, 3, 4, 5, 6 } }, { cl.array("int", 1) }
    local r = cl.sweep {
      source = source,
      params = params,
      range = 1,
      args = args,
      strategy = strategy,
      verify = false,
      workers = 2,
      precision = 0.5,
      quiet = true,
    }
    assert.same({ ok = 6 }, r.counts)
    return r, first
  end

  before_each(function()
    DeviceQueue.takes_binaries = kit.always
  end)

  after_each(function()
    DeviceQueue.takes_binaries, Process.call = takes_binaries, call
  end)

  it("measures past a slow build, and has ended its builders by the finals #slow", function()
    local r, first = sweep("random", function()
      return calls.time > 0
    end)
    assert.are_not.equal(first, r.rows[1].params.A)
    assert.equal(1, calls.alive_at_finals)
  end)

  it("keeps a grid's order, even if the first builder dies when others' builds are waiting", function()
    local r = sweep("grid", function()
      return calls.build > 0
    end, function(builder)
      require("luv").kill(builder.pid, "sigkill")
    end)
    assert.same({ 1, 2, 3, 4, 5, 6 }, kit.column(r.rows, "A"))
  end)
end)
