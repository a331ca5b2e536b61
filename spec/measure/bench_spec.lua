local cl = require "lucl"
local drivers = require "lucl.drivers"
local kernels = require "lucl.measure.helper_kernels"
local measure = require "spec.measure.support"
local overhead = require "lucl.measure.overhead"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.statistics"
local support = require "spec.support"

describe("q:bench", function()
  local q
  setup(function()
    q = support.queue()
  end)

  it("gives figures that follow from its samples", function()
    local r = q:bench(measure.job(50, { samples = 40, bytes = 1000, flops = 500, items = 250 }))
    assert.same({ "bench", "churn", "hot", "single", "samples" }, { r.kind, r.name, r.cache, r.mode, r.stopped })
    assert.equal(40, #r.samples)
    assert.equal(statistics.median(r.samples), r.median)
    assert.is_true(0 < r.min and r.min <= r.ci[1] and r.ci[1] <= r.median and r.median <= r.ci[2] and r.ci[2] <= r.max)
    assert.equal(math.max(r.median - r.overhead, 0), r.net)
    assert.same({ 1000 / r.median, 500 / r.median, 250 / r.median }, { r.bandwidth, r.throughput, r.item_rate })
    assert.is_true(r.wall >= r.median and r.overhead >= 0)
    assert.is_nil(measure.warnings(r).timer)
    for _, part in ipairs {
      "churn",
      q.device.name,
      "95% interval",
      "overhead",
      "B/s",
      "FLOP/s",
      "items/s",
      "over the median",
      "█",
    } do
      assert.truthy(tostring(r):find(part, 1, true), part)
    end
  end)

  it("takes the length of `args` from table.pack, and refuses one that is no count", function()
    local job = measure.job(1, { samples = 2 })
    job.args.n = 2
    assert.equal(2, #q:bench(job).samples)
    local function odd_length()
      return "x"
    end
    for _, args in ipairs {
      { n = "two" },
      { n = 2.5 },
      { n = -1 },
      { n = 1 << 40 },
      setmetatable({}, { __len = odd_length }),
    } do
      job.args = args
      support.fails(function()
        q:bench(job)
      end, "`args` must list 0 to 65000 values")
    end
  end)

  it("says whether precision or time stopped it", function()
    local job = measure.job(1)
    local _ <close> = measure.simulate(job.kernel, function()
      return 0.01
    end)
    local precise = q:bench(job)
    assert.same({ "precision", { 0.01, 0.01 } }, { precise.stopped, precise.ci })
    local hurried = q:bench(job, { seconds = 1e-9 })
    assert.same({ "time", 2 }, { hurried.stopped, #hurried.samples })
    assert.matches("time was up", tostring(hurried))
  end)

  it("resets before every sample, and does not time that", function()
    local job, count = measure.counter { samples = 10 }
    local seen, event = {}, nil
    function job.reset(queue)
      seen[count()] = true
      queue:fill(job.args[1], 0)
    end
    q:bench(job)
    assert.same({ [0] = true, [1] = true }, seen)
    local function run()
      event = measure.launch(q, job)
    end
    local r = q:bench { run = run, reset = job.reset, samples = 3 }
    assert.near(event:duration(), r.samples[3], 1e-12)
  end)

  it("waits for what a reset enqueued on another queue, even a released one", function()
    local slow, other = measure.job(100), cl.queue(q.device)
    for _, released in ipairs { false, true } do
      local last
      q:bench {
        samples = 3,
        reset = function()
          local queue = released and cl.queue(q.device) or other
          last = measure.launch(queue, slow)
          if released then queue:release() end
        end,
        run = function()
          assert.equal("complete", last.status)
          measure.launch(q, slow)
        end,
      }
    end
  end)

  it("resets before every run in batch mode, or warns that it cannot", function()
    local function bench(more)
      local job, count = measure.counter(more)
      local most = 0
      function job.reset(queue)
        most = math.max(most, count())
        queue:fill(job.args[1], 0)
      end
      local r = q:bench(job)
      return most, measure.warnings(r).reset
    end
    assert.same({ 1 }, { bench { mode = "batch", samples = 5 } })
    local most, warning = bench { batch = 4, samples = 5 }
    assert.equal(4, most)
    assert.matches("3 of its 4 runs", warning)
  end)

  it("gives one sample no interval, alone or in a comparison", function()
    local job = measure.job(1, { samples = 1 })
    local r, c = q:bench(job), q:compare { job, job }
    assert.same({}, { r.ci, c[2].ci, c[2].ratio_ci })
    assert.matches("one sample has no interval", tostring(r))
    assert.matches("unsure, from one round", tostring(c))
    assert.same({ "same", "unsure" }, { c[1].verdict, c[2].verdict })
    for _, ending in ipairs { ".json", ".csv", ".html", ".md", ".txt" } do
      assert.matches("churn", support.read(r:save(support.tempdir() .. "/bench" .. ending)))
      assert.matches("churn", support.read(c:save(support.tempdir() .. "/compare" .. ending)))
    end
  end)

  it("runs whole batches in batch mode, on any queue", function()
    for _, queue in ipairs { q, cl.queue { device = q.device, out_of_order = true } } do
      local job, count = measure.counter { mode = "batch", batch = 7, samples = 5, reset = false }
      local r = queue:bench(job)
      assert.same({ 7, 5, 0 }, { r.batch, #r.samples, count() % 7 })
      assert.is_nil(measure.warnings(r).timer)
    end
    assert.matches("3 batches of %d", tostring(q:bench(measure.job(1, { mode = "batch", samples = 3 }))))
  end)

  it("gives the time of one run in every mode", function()
    local job = measure.job(10)
    for _, case in ipairs { { runs = 20, batch = 20 }, { runs = 1, cache = "cold" } } do
      local options = { samples = 2, reset = false, batch = case.batch, cache = case.cache }
      local spans = {}
      local function run()
        table.insert(spans, measure.launch(q, job))
      end
      local r = q:bench({ run = run }, options)
      local span = spans[#spans]:profile().ended - spans[#spans + 1 - case.runs]:profile().started
      assert.near(1e-9 * span / case.runs, r.samples[2], 1e-12)
      assert.is_nil(measure.warnings(r).timer)
      r = q:bench(job, options)
      assert.is_true(r.median <= r.wall and 2 * case.runs * r.wall <= r.elapsed, tostring(r))
      assert.is_nil(measure.warnings(r).timer)
    end
  end)

  it("evicts more than the cache that a driver reports or leaves out", function()
    local function evicted(type, memory, cache)
      local _ <close> = measure.replace(drivers, "is_simulated", function() end)
      local _ <close> = measure.replace(drivers, "runs_on_host", function()
        return type == "cpu"
      end)
      local device = { global_mem_size = memory, max_mem_alloc_size = memory // 4, global_mem_cache_size = cache }
      return kernels.beyond_cache(device) >> 20
    end
    assert.equal(640, evicted("gpu", 80 << 30, 4325376))
    assert.equal(512, evicted("gpu", 16 << 30, 16384)) -- a Radeon RX 6900 XT, whose last level has 128 MB
    assert.equal(128, evicted("cpu", 4 << 30, nil))
    assert.equal(1536, evicted("cpu", 64 << 30, 384 << 20))
    assert.equal(32, evicted("gpu", 256 << 20, 0))
  end)

  it("adds up the commands of a `run` job, and leaves the host's pauses to `wall`", function()
    local job, large, events = measure.job(20), measure.long_read(q), nil
    local r = q:bench {
      samples = 3,
      reset = false,
      run = function(queue)
        events = { measure.launch(queue, job), select(2, queue:read(large)) }
        require("luv").sleep(20)
        events[3] = measure.launch(queue, job)
      end,
    }
    assert.near(events[1]:duration() + events[2]:duration() + events[3]:duration(), r.samples[3], 1e-6)
    assert.is_true(r.wall > 0.02)
    assert.is_nil(measure.warnings(r).timer)
    assert.equal(
      0,
      q:bench({
        samples = 2,
        run = function()
          q:read(large)
        end,
      }).overhead
    )
  end)

  it("finds no fault in the timer of a `run` job that uses only another device #timer", function()
    if (q.device.partition_max_sub_devices or 0) < 2 then return pending "the device cannot be partitioned" end
    local other = cl.queue(q.device:partition({ equally = 1 })[1])
    local x = other:buffer("int", 1 << 16)
    local r = q:bench {
      samples = 9,
      run = function()
        other:fill(x, 1)
      end,
    }
    assert.is_nil(measure.warnings(r).timer)
  end)

  it("takes the work of the kernel that measures the overhead out of it, for each launch #timer", function()
    local sampled = sampler.new(q, measure.job(1))
    sampled.launches = 3
    assert.is_true(kernels.calibration_work(q) >= 0)
    local _ <close> = measure.replace(kernels, "calibration_work", function()
      return 0.25
    end)
    assert.same({ 4.25, 9 }, { overhead.measure(sampled, { samples = { 5 }, walls = { 9 } }) })
  end)

  it("measures a batch's overhead with stores to many places, and loops whose lengths average out", function()
    local calibration = kernels.calibration
    local steps, places = 0, {}
    for variant = 0, 20 do
      local words, length, place = table.unpack(calibration(q, variant).args)
      assert.is_true(place < #words and not places[place])
      steps, places[place] = steps + length, true
    end
    assert.equal(21 * calibration(q).args[2], steps)
  end)

  it("warns of a kernel that is all overhead, and of an impossible rate", function()
    local job = measure.counter { samples = 9, bytes = 1e18 }
    local _ <close> = measure.simulate(job.kernel, function()
      return 0.01
    end)
    local _ <close> = measure.replace(overhead, "measure", function()
      return 0.009, 0.02
    end)
    local found = measure.warnings(q:bench(job))
    assert.matches("`bytes`", found.peak)
    assert.matches("empty kernel", found.overhead)
  end)

  it("takes just the samples asked for of a kernel near the launch floor", function()
    local r = q:bench { kernel = q:build("kernel void k(int i) {}"):kernel(), range = 1, args = { 0 }, samples = 47 }
    assert.same({ 47, "samples", math.max(r.median - r.overhead, 0) }, { #r.samples, r.stopped, r.net })
  end)

  it("leaves the job and math.random alone", function()
    local job = measure.job(1, { samples = 3 })
    math.randomseed(4)
    local expected = math.random()
    math.randomseed(4)
    q:bench(job)
    q:compare { job, job }
    assert.equal(expected, math.random())
    assert.same({}, { job.name, job.cache, job.mode })
  end)

  it("names what is wrong with a job", function()
    for _, case in ipairs {
      { { sample = 3 }, "did you mean 'samples'" },
      { { samples = 0 }, "`samples` must be a whole number from 1 to 1,000,000" },
      { { samples = 2.5 }, "`samples`" },
      { { precision = 5 }, "fraction" },
      { { seconds = 0 / 0 }, "`seconds`" },
      { { bytes = "12" }, "`bytes`" },
      { { cache = "warm" }, '"hot" or "cold"' },
      { { cache = "cold", mode = "batch" }, "warms the cache" },
      { { batch = 4, mode = "single" }, "`batch` needs" },
      { { run = print }, "not both" },
      { { reset = 1 }, "`reset` must be a function or" },
      { { kernel = "churn" }, "`kernel` must be a kernel" },
      { { args = { 1, 1 } }, "churn" },
      { { range = { 10, local_size = 1 << 20 } }, "CL_INVALID_WORK" },
      { {
        reset = function()
          error "in reset"
        end,
      }, "in reset" },
    } do
      local err = support.fails(function()
        q:bench(measure.job(1, case[1]))
      end, case[2])
      assert.matches("bench_spec.lua:%d+", tostring(err))
    end
    support.fails(function()
      q:bench {}
    end, "needs a `kernel` or a `run`")
    support.fails(function()
      q:bench { measure.job(1).kernel, 1 }
    end, "have names")
    support.fails(function()
      q:bench { kernel = measure.job(1).kernel }
    end, "needs a `range`")
    support.fails(function()
      q:bench { run = function() end }
    end, "enqueued nothing")
    support.fails(function()
      cl.queue({ device = q.device, profiling = false }):bench(measure.job(1))
    end, "profiling")
  end)

  it("raises when a job releases what it needs", function()
    local job = measure.job(1)
    function job.reset()
      job.args[1]:release()
    end
    support.fails(function()
      q:bench(job)
    end, "released")
  end)

  it("prints and warns with decimal points in any locale", function()
    local out, err = support.script(
      [[local cl = require "lucl"
        local q = cl.queue()
        local job = { kernel = q:build("kernel void k(void) {}"):kernel(), range = 1, samples = 9, precision = 1e-9 }
        assert(os.setlocale("odd", "numeric"))
        local r = q:bench(job)
        print(r, r.warnings[1].message, q:compare { job, job }, cl.record(q.run, q, job.kernel, 1):summary())]],
      { env = support.odd_locale() }
    )
    assert.matches("%d%.%d", out, err)
    assert.is_nil(out:match "%d,%d")
  end)

  it("stops at Ctrl-C", function()
    local _, err = support.script(
      [[local q = require("lucl").queue()
        local job = { kernel = q:build("kernel void k(void) {}"):kernel(), range = 1 }
        q:bench(job, { samples = 2 })
        print "ready"; io.stdout:flush()
        while true do q:bench(job, { samples = 1000000 }) end]],
      {
        watch = function(_, process)
          require("luv").sleep(100)
          process:kill "sigint"
        end,
      }
    )
    assert.matches("interrupted!", err)
  end)
end)

describe("q:compare", function()
  local q
  setup(function()
    q = support.queue()
  end)

  it("tells slower and faster jobs from the first", function()
    local job = measure.job(2)
    local _ <close> = measure.simulate(job.kernel, function(_, steps)
      return 0.01 * steps / job.args[2]
    end)
    local c = q:compare { job, measure.job(4, { name = "long" }), measure.job(1), measure.job(2), samples = 30 }
    assert.same({ "same", "slower", "faster", "same" }, { c[1].verdict, c[2].verdict, c[3].verdict, c[4].verdict })
    assert.same({ "churn", "long", "churn #3" }, { c[1].name, c[2].name, c[3].name })
    assert.same({ 1, { 1, 1 } }, { c[1].ratio, c[1].ratio_ci })
    assert.same({ c[2].ratio, c[2].ratio_ci }, { statistics.ratio(c[2].samples, c[1].samples) })
    assert.same({ "compare", 30, 30, 3 }, { c.kind, c.rounds, #c[3].samples, c.fastest })
    assert.matches("long.-slower", tostring(c))
    assert.matches("95%% interval", tostring(c[2]))
  end)

  it("is unsure of a job whose few rounds disagree, and of any job under a faulty timer", function()
    local steady, uneven = measure.job(1), measure.job(2)
    local function verdict(time_of)
      local calls = 0
      local _ <close> = measure.simulate(steady.kernel, function(x)
        calls = calls + (x == uneven.args[1] and 1 or 0)
        return time_of(x == uneven.args[1] and calls)
      end)
      local c = q:compare { steady, uneven, samples = 2, reset = false }
      return tostring(c):find(c[2].verdict, 1, true) and c[2].verdict
    end
    assert.equal(
      "unsure",
      verdict(function(call)
        return call and 0.03 * (1 + call % 3) or 0.02
      end)
    )
    assert.equal(
      "unsure",
      verdict(function()
        return 0
      end)
    )
  end)

  it("lets each job have its own mode, and takes options in a second table", function()
    local c = q:compare({ measure.job(1), measure.job(1, { batch = 3 }) }, { samples = 4 })
    assert.same({ "single", "batch", 4 }, { c[1].mode, c[2].mode, c.rounds })
  end)

  it("takes the jobs in every order", function()
    local job, turns, jobs = measure.job(1), {}, { samples = 150, reset = false }
    for i = 1, 3 do
      jobs[i] = { mode = "batch", batch = 1 }
      jobs[i].run = function()
        table.insert(turns, i)
        measure.launch(q, job)
      end
    end
    q:compare(jobs)
    local orders = {}
    for last = #turns, #turns - 3 * 140, -3 do
      orders[table.concat(turns, "", last - 2, last)] = true
    end
    assert.same({ "123", "132", "213", "231", "312", "321" }, require("lucl.tables").sorted_keys(orders))
  end)

  it("names the job at fault", function()
    support.fails(function()
      q:compare { measure.job(1) }
    end, "two jobs or more, got 1")
    support.fails(function()
      q:compare(measure.job(1))
    end, "two jobs or more")
    support.fails(function()
      q:compare { measure.job(1), nil, measure.job(1) }
    end, "job 2", "got nil")
    support.fails(function()
      q:compare { measure.job(1), measure.job(1), second = 1 }
    end, "did you mean 'seconds'")
    support.fails(function()
      q:compare { measure.job(1), measure.job(1, { flops = -1 }) }
    end, "job 2: `flops`")
  end)
end)
