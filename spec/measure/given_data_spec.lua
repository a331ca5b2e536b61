local cl = require "lucl"
local data_effect = require "lucl.measure.data_effect"
local measure = require "spec.measure.support"
local snapshot = require "lucl.measure.snapshot"
local support = require "spec.support"

describe("a job whose first run leaves the next nothing to do", function()
  local q
  setup(function()
    q = support.queue()
  end)

  local function bench(job, streak, options, queue)
    job.samples = 3
    local r = (queue or q):bench(job, options)
    assert.is_true(r.restored)
    assert.is_true(streak() >= 3)
    return r
  end

  it("is timed on its given data in every mode, which it then still holds", function()
    for _, options in ipairs { {}, { mode = "batch" }, { batch = 5 }, { reset = true } } do
      local job, streak = measure.draining()
      local r = bench(job, streak, options)
      assert.equal((options.mode or options.batch) and 1, r.batch)
      assert.is_nil(measure.warnings(r).reset)
      assert.matches("data +restored before each run", tostring(r))
      assert.equal(measure.STEPS, q:read(job.args[1])[1])
    end
  end)

  it("is so with a cold cache, and on an out-of-order queue", function()
    local _ <close> = measure.replace(require "lucl.measure.helper_kernels", "beyond_cache", function()
      return 1 << 16
    end)
    local job, streak = measure.draining()
    bench(job, streak, { cache = "cold" }, cl.queue { device = q.device, out_of_order = true })
  end)

  it("is left alone with reset = false, or a function of its own", function()
    for _, reset in ipairs { false, function() end } do
      local job, streak = measure.draining()
      assert.is_nil(q:bench(job, { samples = 3, reset = reset }).restored)
      assert.equal(0, streak())
    end
  end)

  it("is restored in shared virtual memory, passed or only pointed to", function()
    if not (q.device.svm_capabilities or {})[1] then return pending "the device has no shared virtual memory" end
    for _, grain in ipairs { "coarse", "fine" } do
      local job, streak = measure.draining()
      local ok, shared = pcall(q.svm, q, "uint", { measure.STEPS }, { grain = grain })
      job.args[1] = shared
      if ok or grain == "coarse" then bench(job, streak) end
    end
    local shared = q:svm("uint", { 7 })
    local kernel = q:build("kernel void k(ulong address) { *(global uint *)address += 1; }"):kernel()
    kernel:use_svm { shared }
    q:bench { kernel = kernel, range = 1, args = { cl.address(shared) }, samples = 2, reset = true }
    assert.equal(7, q:read(shared)[1])
  end)

  it("is restored in an image", function()
    local image = q:image(cl.array("uint4", { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }), { width = 1, height = 2 })
    local kernel = q:build("kernel void k(write_only image2d_t to) { write_imageui(to, (int2)(0, 1), (uint4)9); }")
      :kernel()
    local before = q:read(image):bytes()
    q:bench { kernel = kernel, range = 1, args = { image }, samples = 2, reset = true }
    assert.equal(before, q:read(image):bytes())
  end)

  it("is restored as a `run`: on another queue, beside temporary buffers, and in batches", function()
    local other = cl.queue(q.device)
    for _, options in ipairs { {}, { batch = 3 }, { reset = true } } do
      local job, seen = measure.draining(), {}
      local function run()
        table.insert(seen, other:read(job.args[1])[1])
        local temporary <close> = other:buffer("uint", 2)
        other:run(job.kernel, 1, temporary, temporary)
        measure.launch(other, job)
      end
      options.samples = 3
      assert.is_true(q:bench({ run = run }, options).restored)
      assert.same({ measure.STEPS, measure.STEPS, measure.STEPS }, { table.unpack(seen, #seen - 2) })
      assert.equal(measure.STEPS, q:read(job.args[1])[1])
    end
  end)

  it("is restored through views that each run makes anew, on a queue of its own", function()
    local job, seen = measure.draining(), {}
    local function run()
      table.insert(seen, q:read(job.args[1])[1])
      local own <close> = cl.queue(q.device)
      own:run(job.kernel, 1, job.args[1]:view "uint", job.args[2])
      own:run(job.kernel, 1, job.args[1]:view "uint", job.args[2]):wait()
    end
    assert.is_true(q:bench({ run = run, samples = 3 }).restored)
    assert.equal(measure.STEPS, seen[#seen])
  end)

  it("is restored where a copy, and no kernel, changes its input", function()
    local job = measure.draining "pass_on"
    local from, to, seen = job.args[1], q:buffer("uint", 1), {}
    local function run()
      table.insert(seen, q:read(from)[1])
      q:run(job.kernel, 1, to, from, job.args[2])
      q:copy(from, to)
    end
    assert.is_true(q:bench({ run = run, samples = 3 }).restored)
    assert.same({ measure.STEPS, measure.STEPS, measure.STEPS }, { table.unpack(seen, #seen - 2) })
  end)

  it("is timed at the start of its cycle, if it swaps its buffers", function()
    local job = measure.draining "pass_on"
    local from, to, worked = job.args[1], q:buffer("uint", 1), {}
    local function run()
      local steps = q:read(from)[1]
      local event = q:run(job.kernel, 1, to, from, job.args[2])
      if steps > 0 then table.insert(worked, event) end
      from, to = to, from
    end
    local r = q:bench { run = run, samples = 3 }
    assert.is_true(r.restored)
    assert.is_true(r.samples[3] >= worked[#worked]:duration())
    assert.equal(measure.STEPS, q:read(from)[1])
  end)

  it("does not spoil the data of a job that only reads it, through a view or in a `run`", function()
    local writer = measure.draining()
    local viewer, viewer_streak = measure.draining "look"
    local reader, reader_streak = measure.draining "look"
    viewer.args[1], reader.args[1] = writer.args[1]:view "uint", writer.args[1]:view "uint"
    local function run()
      measure.launch(q, reader)
    end
    local c = q:compare { writer, viewer, { run = run }, samples = 3 }
    assert.same({ true, true, true }, { c[1].restored, c[2].restored, c[3].restored })
    assert.is_true(viewer_streak() >= 3 and reader_streak() >= 3)
    assert.matches("data restored before each run of drain, look, run", tostring(c))
  end)

  it("does not undo what a `run` sets up in its first call", function()
    local job, streak = measure.draining "look"
    local setter = measure.draining()
    local ready
    local function run()
      ready = ready or measure.launch(q, setter)
      q:run(job.kernel, 1, setter.args[1], job.args[2])
    end
    assert.is_nil(q:compare({ { run = run }, measure.job(1), samples = 3 })[1].restored)
    assert.same({ 0, 0 }, { streak(), q:read(setter.args[1])[1] })
  end)

  it("is restored to what a kernel of its first call set up, in a buffer old or new", function()
    for _, into in ipairs { q:buffer("uint", 1), false } do
      local job, seen, steps = measure.draining(), {}, nil
      local function run()
        steps = steps or q:compute("x", { x = job.args[1] }, { into = into or nil })
        table.insert(seen, q:read(steps)[1])
        q:run(job.kernel, 1, steps, job.args[2])
      end
      assert.is_true(q:bench({ run = run, samples = 2 }).restored)
      assert.same({ measure.STEPS, measure.STEPS }, { table.unpack(seen, #seen - 1) })
    end
  end)

  it("is restored if it starts only in its second call", function()
    local job, streak = measure.draining()
    local started
    local function run()
      started = started and measure.launch(q, job) or measure.launch(q, measure.job(1))
    end
    assert.is_true(q:bench({ run = run, samples = 3 }).restored)
    assert.is_true(streak() >= 3)
  end)

  it("is timed on the first of several buffers that take turns", function()
    local jobs, calls, steps, event = { measure.draining(), measure.draining(), (measure.draining()) }, 0, nil, nil
    local function run()
      local job = jobs[calls % 3 + 1]
      calls = calls + 1
      if job ~= jobs[1] then return measure.launch(q, job) end
      steps, event = q:read(job.args[1])[1], measure.launch(q, job)
    end
    local r = q:bench { run = run, samples = 2 }
    assert.same({ true, measure.STEPS }, { r.restored, steps })
    assert.is_true(r.samples[2] >= event:duration())
  end)

  it("is restored if it keeps its memory mapped between calls", function()
    local job = measure.draining()
    local mapped, last = q:map(job.args[1]), nil
    local function run()
      q:unmap(mapped)
      measure.launch(q, job)
      mapped, last = q:map(job.args[1]), q:read(job.args[2])[1]
    end
    assert.is_true(q:bench({ run = run, samples = 3 }).restored)
    assert.equal(1, last) -- a map may write any memory, so the streak is restored too
    q:unmap(mapped)
  end)

  it("is restored beside a job that keeps its memory mapped, and one that has its own reset", function()
    local mapping, resetting = measure.job(1), measure.job(1)
    local mapped, is_reset = q:map(mapping.args[1]), false
    local function between_maps()
      q:unmap(mapped)
      measure.launch(q, mapping)
      mapped = q:map(mapping.args[1])
    end
    local function after_reset()
      assert.is_true(is_reset)
      is_reset = not measure.launch(q, resetting)
    end
    local function reset()
      is_reset = true
    end
    local c =
      q:compare { { run = between_maps }, { run = after_reset, reset = reset }, (measure.draining()), samples = 3 }
    assert.same({ true, nil, true }, { c[1].restored, c[2].restored, c[3].restored })
    q:unmap(mapped)
  end)
end)

describe("a snapshot", function()
  it("may take a quarter of the device's memory, and of what the host has left if that is the same", function()
    local device = support.queue().device
    local root = require("spec.sensors.machine").lay_out { ["/proc/meminfo"] = "MemAvailable:   98304 kB" }
    local _ <close> = measure.replace(require "lucl.sensors.system", "root", root)
    local most = require("lucl.drivers").runs_on_host(device) and 32 << 20 or device.global_mem_size // 4
    assert.same({ true, false }, { snapshot.fits(device, most), snapshot.fits(device, most + 1) })
  end)
end)

describe("a job whose time follows the number of its runs", function()
  local q
  setup(function()
    q = support.queue()
  end)

  -- Benches a kernel that takes `time_at(count of earlier runs on its data)` hundredths of a second.
  local function bench(time_at, options)
    local job, count = measure.counter(options or { samples = 200 })
    local _ <close> = measure.simulate(job.kernel, function()
      return 0.01 * time_at(count())
    end)
    local r = q:bench(job)
    return { r.restored, r.median / 0.01 }, count(), r
  end

  it("is not restored if its time stays the same, and keeps its output", function()
    local found, runs = bench(function()
      return 1
    end)
    assert.same({ nil, 1 }, found)
    assert.is_true(runs > 200)
  end)

  it("is not restored for a slow first launch, nor for a machine that slows down", function()
    local launches = 0
    local found = bench(function()
      launches = launches + 1
      return launches == 1 and 9 or launches > 100 and 2 or 1
    end)
    assert.is_nil(found[1])
  end)

  it("is restored for 7% of a launch of 15 µs, but not for half a microsecond of a shorter one", function()
    local function restored(given, changed)
      return bench(function(runs)
        return 1e-4 * (runs == 0 and given or changed)
      end, { samples = 3 })[1]
    end
    assert.same({ [2] = true }, { restored(5.7, 5.2), restored(16.1, 15) })
  end)

  it("is not restored because a copy slows the next launch", function()
    local Snapshot = getmetatable(snapshot.take(q, q:buffer("int", 1)))
    local restore, copied = Snapshot.restore, false
    local _ <close> = measure.replace(Snapshot, "restore", function(self)
      copied = true
      restore(self)
    end)
    local found = bench(function()
      local time = copied and 3 or 1
      copied = false
      return time
    end)
    assert.same({ nil, 1 }, found)
  end)

  for name, time_at in pairs {
    ["gets slower late"] = function(runs)
      return runs > 120 and 4 or 1
    end,
    ["gets faster little by little"] = function(runs)
      return 1 - runs / 2000
    end,
    ["is slow for a while, as among denormals"] = function(runs)
      return runs > 90 and runs < 220 and 4 or 1
    end,
    ["is faster at every other run"] = function(runs)
      return runs % 2 == 0 and 1 or 0.1
    end,
  } do
    it("is timed on its given data if it " .. name, function()
      local found, runs = bench(time_at)
      assert.same({ true, 1, 0 }, { found[1], found[2], runs })
    end)
  end

  it("needs no experiment if it is long, and its first run was like the rest", function()
    local _ <close> = measure.replace(data_effect, "measure", error)
    local found, runs = bench(function()
      return 1000
    end, { samples = 2 })
    assert.same({ { nil, 1000 }, 3 }, { found, runs })
  end)

  it("is restored by its caller if its data is too large to copy, and the caller can", function()
    local _ <close> = measure.replace(snapshot, "fits", function() end)
    local job, count = measure.counter {}
    local _ <close> = measure.simulate(job.kernel, function()
      return count() == 0 and 0.02 or 0.01
    end)
    local function restore()
      q:fill(job.args[1], 0)
    end
    local sampled = require("lucl.measure.sampler").new(q, job)
    local data <close> = require("lucl.measure.given_data").keep({ sampled }, { restore = restore })
    sampled:take(3)
    assert.is_true(data:check())
    sampled:take(2)
    assert.same({ true, { 0.02, 0.02 }, false }, { sampled.restored, sampled.samples, data:check() })
  end)

  it("is judged by its first run if its data is too large to copy", function()
    local _ <close> = measure.replace(snapshot, "fits", function() end)
    local function first_takes(time, reset)
      local _, _, r = bench(function(runs)
        return runs == 0 and time or 1
      end, { samples = 3, reset = reset })
      return measure.warnings(r).reset
    end
    assert.is_nil(first_takes(1.1))
    assert.matches("first run took 20.0 ms and later ones 10.0 ms", first_takes(2))
    support.fails(function()
      first_takes(2.5)
    end, "too large to copy", "`reset` function, or reset = false")
    support.fails(function()
      first_takes(1, true)
    end, "count cannot be reset")
  end)
end)
