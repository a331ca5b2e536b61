-- Programs that know nothing of lucl, on PoCL, whose own trace gives an independent count of launches.
local json = require "dkjson"
local programs = require "spec.layer.programs"
local sources = require "lucl.layer.sources"
local support = require "spec.support"
local tables = require "lucl.tables"
local tuned = require "lucl.tune.file"

local holds, lucl = programs.holds, programs.lucl

local FOLDER = support.root .. "/spec/layer/programs/"

local function launches_in(trace)
  local counts = {}
  for name in support.read(trace):gmatch "ndrange_kernel | queued |[^\n]* name=([%w_]+)" do
    counts[name] = (counts[name] or 0) + 1
  end
  return counts
end

-- Runs it alone under PoCL's trace and then under lucl profile, and compares each kernel's launches.
-- Returns what it printed each time, and the counts.
local function profile(command, options)
  local folder = support.tempdir()
  local env = { POCL_TRACING = "text", POCL_TRACING_OPT = folder .. "/trace" }
  for name, value in pairs(options.env or {}) do
    env[name] = value
  end
  local alone = programs.alone(command, { env = env })
  local watched, summary = lucl("profile -o " .. folder .. "/profile.json", command, options)
  local counts = {}
  local trace = json.decode(support.read(folder .. "/profile.json"))
  for _, kernel in ipairs(trace.otherData.profile.by_kernel) do
    counts[kernel.name] = (counts[kernel.name] or 0) + kernel.count
    assert.is_true(kernel.total > 0)
  end
  assert.same(launches_in(folder .. "/trace"), counts)
  assert.same({}, trace.otherData.profile.notes, summary)
  return alone, watched, counts
end

local function assert_sweeps(kernel, options)
  local said = lucl(("sweep captured/%s/sweep.lua --count 2 --workers 1 -q"):format(kernel), nil, options)
  assert.matches(": %d ok%.\n", said)
end

-- An entry for the kernel's source applies, though the program's cache holds a binary.
local function assert_applies(kernel, command, options, alone)
  local uncached = sources.without_caches(command)
  uncached.env = tables.copy(uncached.env, options.env)
  local entries = programs.entries(uncached, { [kernel] = {} })
  for _, entry in ipairs(entries) do
    entry.tuned_size = table.move({ 1, 1, 1 }, 1, #entry.global_size, 1, {})
  end
  tuned.update(options.cwd .. "/a.tuned", "app", entries)
  assert.same({ alone, "" }, { lucl("run --tuned a.tuned", command, options) })
end

describe("#programs ffmpeg", function()
  local FILTERS = "format=yuv420p,hwupload,avgblur_opencl=3,unsharp_opencl,hwdownload,format=yuv420p"
  local command = {}
  for word in
    ([[ffmpeg -nostdin -loglevel error -init_hw_device opencl=d:0.0 -filter_hw_device d
    -f lavfi -i testsrc2=s=256x128:d=0.2 -vf %s -f md5 -]]):format(FILTERS):gmatch "%S+"
  do
    table.insert(command, word)
  end

  it("has the same md5 alone, profiled and tuned", function()
    local options = { cwd = support.tempdir() }
    local alone, watched, counts = profile(command, options)
    assert.matches("^MD5=%x+\n$", alone)
    assert.same({ alone, { avgblur_horiz = 15, avgblur_vert = 15, unsharp_local = 15 } }, { watched, counts })
    local printed, said = lucl("tune", command, options)
    assert.equal(alone, printed)
    holds(said, "unsharp_local", "Tuning avgblur_vert")
    assert.same({ alone, "" }, { lucl("run --tuned ffmpeg.tuned", command, options) })
  end)

  it(
    "keeps its md5 with another size for a kernel that ignores its group, and loses it for one that does not",
    function()
      local alone, file = programs.alone(command), support.tempdir() .. "/forced.tuned"
      for kernel, is_safe in pairs { avgblur_vert = true, unsharp_local = false } do
        local entries = programs.entries(command, { [kernel] = { 8, 4 } })
        assert.equal(2, #entries)
        os.remove(file)
        tuned.update(file, "ffmpeg", entries)
        local printed, said = lucl("run --tuned " .. file, command)
        assert.same({ is_safe, "" }, { printed == alone, said })
      end
    end
  )

  it("gives a launch on images that sweeps as it is", function()
    local options = { cwd = support.tempdir() }
    lucl("capture --kernel unsharp_local", command, options)
    assert_sweeps("unsharp_local", options)
  end)
end)

describe("#programs", function()
  it("OpenCV, which opens the loader itself and has a cache of binaries", function()
    local command = { "/usr/bin/python3", FOLDER .. "opencv.py" }
    local env = { OPENCV_OPENCL_DEVICE = ":CPU:", OPENCV_OPENCL_CACHE_DIR = support.tempdir() }
    local options = { cwd = support.tempdir(), env = env }
    local alone, watched, counts = profile(command, options)
    assert.same({ alone, 1 }, { watched, counts.RGB2Gray })
    local printed, said = lucl("capture --kernel RGB2Gray", command, options)
    assert.equal(alone, printed)
    holds(said, "Captured RGB2Gray")
    assert_sweeps("RGB2Gray", options)
    assert_applies("RGB2Gray", command, options, alone)
  end)

  it("PyOpenCL, which has a loader of its own", function()
    local command = { support.root .. "/build/peers/bin/python", FOLDER .. "arrays.py" }
    local options = { cwd = support.tempdir() }
    local alone, watched, counts = profile(command, options)
    assert.same({ alone, 1 }, { watched, counts.multiply })
    assert.equal(alone, (lucl("capture --kernel axpbyz", command, options)))
    assert_sweeps("axpbyz", options)
    assert_applies("axpbyz", command, options, alone)
  end)

  it("CLBlast's test of AXPY", function()
    local command, options = { "clblast_test_xaxpy", "-q" }, { cwd = support.tempdir() }
    local alone, watched, counts = profile(command, options)
    assert.equal(alone, watched)
    assert.is_true(counts.Xaxpy > 100)
    assert.equal(alone, (lucl("capture --kernel Xaxpy", command, options)))
    assert_sweeps("Xaxpy", options)
  end)

  it("clpeak, which reads its own events' times", function()
    local _, watched, counts = profile({ "clpeak", "--kernel-latency" }, {})
    assert.is_true(tonumber(watched:match "Kernel launch latency : ([%d.]+) us") > 0)
    assert.is_true(select(2, next(counts)) > 1000)
  end)
end)
