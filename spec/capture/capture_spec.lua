local cl = require "lucl"
local programs = require "spec.layer.programs"
local support = require "spec.support"

local holds, lucl, path = programs.holds, programs.lucl, programs.path

-- Sweeps the captured size and one more, in this process.
local function assert_reproduces(folder)
  local sweep = dofile(folder .. "/sweep.lua")
  sweep.isolate, sweep.quiet, sweep.precision, sweep.budget = false, true, 0.5, { count = 2 }
  local results = cl.sweep(sweep)
  assert.same({ { ok = #results.rows }, "expect" }, { results.counts, results.verified }, tostring(results))
  return sweep
end

describe("a captured launch stands alone, and reproduces the program's outputs", function()
  local moved
  lazy_setup(function()
    local folder = programs.folder_for_arguments()
    local alone = support.spawn(path "arguments", {}, { cwd = folder })
    assert.equal(alone, (lucl("capture -o a/b", { path "arguments" }, { cwd = folder })))
    moved = support.tempdir() .. '/it\'s "moved"'
    assert(os.rename(folder .. "/a/b", moved))
    assert(os.remove(folder .. "/headers/types.h"))
  end)

  it("with scalars, structs, a union, a null pointer, an offset and names that Lua reserves", function()
    local sweep = assert_reproduces(moved .. "/values")
    assert.same({ 0.1, 3 << 40, { 1, 200 } }, { table.unpack(sweep.args, 3, 5) })
    assert.same({ position = { 1, 2, 0.1 }, ["end"] = { 4, 5 }, flag = 6 }, sweep.args[6])
    assert.same({ "-DSCALE=2", "-cl-mad-enable" }, sweep.options)
    assert.near(4 / 16 * 0.2 + 3 + 200 + 0.1 + 5 + 1.5, cl.load(moved .. "/values/end_.expected.npy")[5], 1e-4)
  end)

  it("with local memory, at its own size only", function()
    assert.same({ GROUP_X = { 4 } }, assert_reproduces(moved .. "/reverse").params)
  end)

  it("with one buffer twice", function()
    local sweep = assert_reproduces(moved .. "/twice")
    assert.is_true(rawequal(sweep.args[1], sweep.args[2]))
  end)

  it("with sub-buffers, apart or within another argument", function()
    assert.same({ 16, 0.5 }, { #cl.load(moved .. "/apart/b.npy"), assert_reproduces(moved .. "/apart").args[2][1] })
    assert_reproduces(moved .. "/within")
  end)

  it("with memory that the host may not read, and NaN in it", function()
    assert_reproduces(moved .. "/hidden")
  end)

  it("with images and a sampler, through the command", function()
    assert.matches(": %d ok%.\n", (lucl("sweep sample/sweep.lua --count 2 --workers 1 -q", nil, { cwd = moved })))
    assert.same({ 2, 1, 0, 3, 2 }, cl.load(moved .. "/sample/to.expected.npy"):slice(1, 5):totable())
  end)
end)

describe("lucl capture", function()
  it("takes the launch that is asked for, and never overwrites an edit", function()
    local options = { cwd = programs.folder_for_arguments() }
    local first = options.cwd .. "/captured/values/sweep.lua"
    lucl("capture --kernel values", { path "arguments" }, options)
    lucl("capture --kernel values --launch 2", { path "arguments" }, options)
    assert.equal(0.2, dofile(first).args[3])
    local edited = support.read(first) .. "-- mine\n"
    support.write(first, edited)
    local _, said = lucl("capture --kernel values --launch 3", { path "arguments" }, options)
    holds(said, "captured/values-2/sweep.lua")
    assert.equal(edited, support.read(first))
    assert.equal(0.3, dofile(options.cwd .. "/captured/values-2/sweep.lua").args[3])
  end)

  it("says which launches there were", function()
    local options = { cwd = programs.folder_for_arguments(), code = 2 }
    local _, said = lucl("capture --kernel valeus --kernel twice --launch 2", { path "arguments" }, options)
    holds(said, "did you mean 'values'", "twice: it was launched 1 time")
  end)

  it("says what it cannot capture, and lets the program finish", function()
    if not (support.queue().device.svm_capabilities or {})[1] then return pending "the device has no shared memory" end
    local options = { cwd = programs.folder_for_arguments(), code = 2 }
    local stdout, said = lucl("capture -k gated -k shared", { path "arguments", "more" }, options)
    holds(said, "gated: it waits for a user event", "shared: it uses shared virtual memory")
    assert.equal("0.500000\n", stdout)
  end)

  it("refuses memory past the limit", function()
    local _, said = lucl("capture --limit 1", { path "throughput" }, { cwd = support.tempdir(), code = 2 })
    holds(said, "32 MiB, and the limit is 1 MiB")
  end)

  it("finds the source behind a cache of binaries, and says so where there is none", function()
    local folder = support.tempdir()
    support.write(folder .. "/work.cl", "kernel void work(global float *x) { x[get_global_id(0)] += 1; }")
    local command = { path "from_file", "work.cl", "", 8, 0, "cached" }
    local alone = support.spawn(command[1], { "work.cl", "", "8", "0", "cached" }, { cwd = folder })
    assert.equal(alone, (lucl("capture", command, { cwd = folder })))
    assert.equal(support.read(folder .. "/work.cl"), support.read(folder .. "/captured/work/kernel.cl"))
    command[6] = "binary"
    holds(select(2, lucl("capture", command, { cwd = folder, code = 2 })), "loads it from a binary, and has no source")
  end)

  it("takes a pointer to arrays as its items", function()
    local folder = support.tempdir()
    local source = "typedef struct { int a; } Box; kernel void work(global ITEM (*x)[2][2]) { *(global int *)x = 1; }"
    support.write(folder .. "/work.cl", source)
    for _, item in ipairs { "-DITEM=float", "-DITEM=Box" } do
      lucl("capture", { path "from_file", "work.cl", item, 4, 4 }, { cwd = folder })
      assert_reproduces(folder .. "/captured/work")
    end
  end)

  it("joins linked parts, and keeps the program's words as text", function()
    local folder = support.tempdir()
    local name = "]] --\nerror'run' \"\\.cl"
    support.write(folder .. "/" .. name, "float helper(float); kernel void work(global float *x) { *x = helper(*x); }")
    lucl("capture", { path "from_file", name, "-DGROUP_X=1", 1, 0, "linked" }, { cwd = folder })
    assert.same({ WORK_GROUP_X = { 1 } }, assert_reproduces(folder .. "/captured/work").params)
  end)
end)
