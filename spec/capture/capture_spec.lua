local cl = require "lucl"
local programs = require "spec.layer.programs"
local support = require "spec.support"

local holds, lucl, path = programs.holds, programs.lucl, programs.path

local function sweep_in(folder)
  return dofile(folder .. "/sweep.lua")
end

local function folder_with(source)
  local folder = support.tempdir()
  support.write(folder .. "/work.cl", source)
  return folder
end

local ADD = "kernel void work(global float *x) { x[get_global_id(0)] += 1; }"

-- lucl capture says "Captured" only of a folder whose baseline gave the program's results.
describe("a captured launch stands alone, and reproduces the program's outputs", function()
  local moved
  lazy_setup(function()
    local folder = programs.folder_for_arguments()
    local alone = support.spawn(path "arguments", {}, { cwd = folder })
    local printed, said = lucl("capture -o a/b", { path "arguments", "--password=hidden-word" }, { cwd = folder })
    assert.equal(alone, printed)
    assert.same({ "", 7 }, { said:gsub("Captured [^\n]*\n", "") }, said)
    moved = support.tempdir() .. '/it\'s "moved"'
    assert(os.rename(folder .. "/a/b", moved))
    assert(os.remove(folder .. "/headers/types.h"))
  end)

  it("with scalars, structs, a union, a null pointer, an offset and names that Lua reserves", function()
    local sweep = sweep_in(moved .. "/values")
    assert.same({ 0.1, 3 << 40, { 1, 200 } }, { table.unpack(sweep.args, 3, 5) })
    assert.same({ position = { 1, 2, 0.1 }, ["end"] = { 4, 5 }, flag = 6 }, sweep.args[6])
    assert.same({ { 2 }, { "-cl-mad-enable" } }, { sweep.params.SCALE, sweep.options })
    assert.near(4 / 16 * 0.2 + 3 + 200 + 0.1 + 5 + 1.5, cl.load(moved .. "/values/end_.expected.npy")[5], 1e-4)
  end)

  it("with local memory, at its own size only", function()
    assert.same({ GROUP_X = { 4 }, SCALE = { 2 } }, sweep_in(moved .. "/reverse").params)
  end)

  it("with one buffer twice", function()
    local sweep = sweep_in(moved .. "/twice")
    assert.is_true(rawequal(sweep.args[1], sweep.args[2]))
  end)

  it("with sub-buffers, apart or within another argument", function()
    assert.same({ 16, 0.5 }, { #cl.load(moved .. "/apart/b.npy"), sweep_in(moved .. "/apart").args[2][1] })
    assert.equal(1, #sweep_in(moved .. "/within").args)
  end)

  it("with memory that the host may not read, and NaN in it", function()
    local expected = cl.load(moved .. "/hidden/x.expected.npy")
    assert.same({ true, 0.5 }, { expected[1] ~= expected[1], expected[13] })
  end)

  it("where only its owner can read it, and without the program's arguments", function()
    assert.equal("", (support.spawn("find", { moved .. "/values", "-perm", "/077" })))
    assert.equal("", (support.spawn("grep", { "-rl", "hidden-word", moved })))
    holds(support.read(moved .. "/values/sweep.lua"), "captured from arguments.")
  end)

  it("with images and a sampler, through the command", function()
    assert.matches(": %d ok%.\n", (lucl("sweep sample/sweep.lua --count 2 --workers 1 -q", nil, { cwd = moved })))
    assert.same({ 2, 1, 0, 3, 2 }, cl.load(moved .. "/sample/to.expected.npy"):slice(1, 5):totable())
  end)
end)

describe("lucl capture", function()
  it("takes the launch that is asked for, and never overwrites an edit #slow", function()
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

  it("says what it cannot capture, and lets the program finish #slow", function()
    local options = { cwd = programs.folder_for_arguments(), code = 2 }
    local stdout, said = lucl("capture -k gated -k shared", { path "arguments", "more" }, options)
    holds(said, "gated: it waits for a user event")
    if (support.queue().device.svm_capabilities or {})[1] then holds(said, "shared: it uses shared virtual memory") end
    assert.equal("0.500000\n", stdout)
  end)

  it("refuses memory past the limit", function()
    local _, said = lucl("capture --limit 1", { path "throughput" }, { cwd = support.tempdir(), code = 2 })
    holds(said, "32 MiB, which is over the limit")
  end)

  it("runs a program that loads a binary once, and names the cure", function()
    local options = { cwd = folder_with(ADD), code = 2 }
    local command = { "sh", "-c", 'echo run >> runs; exec "$0" work.cl "" 8 0 cached', path "from_file" }
    local alone = programs.alone(command, options)
    local printed, said = lucl("capture", command, options)
    assert.same({ alone, "run\nrun\n" }, { printed, support.read(options.cwd .. "/runs") })
    holds(said, "loads it from a binary", "empty that cache")
  end)

  it("saves no memory that the program did not write, unless the kernel reads it as padding #slow", function()
    local options = { cwd = support.tempdir() }
    local printed, said = lucl("capture", { path "leftovers" }, options)
    assert.equal(programs.alone({ path "leftovers" }, options), printed)
    holds(said, "Captured fresh", "Captured cast")
    local found = support.spawn("grep", { "-rl", "ECRET", "captured" }, options)
    assert.equal("captured/cast/padded.npy\n", found)
    local out = cl.load(options.cwd .. "/captured/fresh/out.expected.npy")
    assert.same({ 7, ("\0"):rep(16380) }, { out[1], out:bytes():sub(5) })
  end)

  it("lets a program finish that launches from a callback, or holds up one #slow", function()
    if support.driver == "oclgrind" then return pending "Oclgrind runs callbacks inside the program's own calls" end
    local options = { cwd = support.tempdir(), code = 2, env = { POCL_MAX_PTHREAD_COUNT = 1 }, timeout = 60 }
    local printed, said = lucl("capture", { path "callbacks", "inside" }, options)
    assert.equal("0.3330\n", printed)
    holds(said, "churn: the program launches it from a callback")
    -- Whether the callback holds the launch up depends on the driver.
    assert.equal("0.3330\n", (support.lucl({ "capture", "--", path "callbacks", "locked" }, options)))
  end)

  it("#slow lets a program finish that launches from a native kernel", function()
    if support.driver ~= "pocl" then return pending "it needs native kernels that may enqueue" end
    local options = { cwd = support.tempdir(), code = 2, timeout = 60 }
    local printed, said = lucl("capture", { path "callbacks", "native" }, options)
    assert.equal("0.3330\n", printed)
    holds(said, "churn: it waits for", "other code of the program's")
  end)

  it("refuses a header that changed after the build", function()
    local folder = folder_with('#include "step.h"\n' .. ADD)
    local script = 'echo "// first" > step.h; "$0" work.cl -I. 8 0; echo "// second" > step.h'
    local _, said = lucl("capture", { "sh", "-c", script, path "from_file" }, { cwd = folder, code = 2 })
    holds(said, "step.h was changed after the program built it")
  end)

  it("does not call a folder captured whose sweep gives other results #slow", function()
    if support.driver ~= "pocl" then return pending "it needs PoCL's variable for options" end
    local folder = folder_with "#ifndef STEP\n#define STEP 1\n#endif\nkernel void work(global float *x) { *x += STEP; }"
    local command = { "env", "POCL_EXTRA_BUILD_FLAGS=-DSTEP=2", path "from_file", "work.cl", "", 1, 1 }
    local _, said = lucl("capture", command, { cwd = folder, code = 2 })
    holds(said, "its sweep does not give the program's results (wrong: ")
    assert.not_matches("Captured", said)
  end)

  it("#slow says that a launch which changed nothing, or made only NaNs, verifies nothing", function()
    for _, body in ipairs { "", "*x = -0.0f;", "x[get_global_id(0)] = NAN;" } do
      local folder = folder_with(("kernel void work(global float *x) { %s }"):format(body))
      holds(
        select(2, lucl("capture", { path "from_file", "work.cl", "", 8, 8 }, { cwd = folder })),
        "Captured",
        "verifies nothing"
      )
      assert.is_false(sweep_in(folder .. "/captured/work").verify)
    end
  end)

  it("#slow captures a kernel that writes just out of bounds, and says so", function()
    if support.driver == "oclgrind" then return pending "Oclgrind drops such a write" end
    local folder = folder_with "kernel void work(global float *x) { x[get_global_id(0) + 1] = 1; }"
    local _, said = lucl("capture", { path "from_file", "work.cl", "", 8, 8 }, { cwd = folder })
    holds(said, "Captured", "writes out of bounds", "lucl check captured/work/sweep.lua")
  end)

  it("#slow follows an include whose name a macro computes", function()
    local folder = folder_with "#define S(x) #x\n#define M2S(x) S(x)\n#include M2S(FOLDER/add.h)\n"
    support.write(folder .. "/add.h", ADD)
    lucl("capture", { path "from_file", "work.cl", "-I. -DFOLDER=.", 8, 8 }, { cwd = folder })
    holds(support.read(folder .. "/captured/work/kernel.cl"), ADD)
  end)

  it("#slow leaves alone a folder of the user's that has the kernel's name", function()
    local folder = folder_with(ADD)
    os.execute(("mkdir -m 755 '%s/work'"):format(folder))
    holds(
      select(2, lucl("capture -o .", { path "from_file", "work.cl", "", 8, 8 }, { cwd = folder })),
      "./work-2/sweep"
    )
    assert.equal("work\n", (support.spawn("find", { "work", "-perm", "755" }, { cwd = folder })))
  end)

  it("#slow takes a pointer to arrays as its items", function()
    local folder = support.tempdir()
    local source = "typedef struct { int a; } Box; kernel void work(global ITEM (*x)[2][2]) { *(global int *)x = 1; }"
    support.write(folder .. "/work.cl", source)
    for _, item in ipairs { "-DITEM=float", "-DITEM=Box" } do
      lucl("capture", { path "from_file", "work.cl", item, 4, 4 }, { cwd = folder })
      assert.equal(4, #sweep_in(folder .. "/captured/work").args[1])
    end
  end)

  it("joins linked parts, and keeps the program's words as text #slow", function()
    local folder = support.tempdir()
    local name = "./]] --\nerror'run' \"\\"
    assert(require("luv").fs_symlink(path "from_file", folder .. "/" .. name))
    support.write(folder .. "/work.cl", "float helper(float); kernel void work(global float *x) { *x = helper(*x); }")
    lucl("capture", { name, "work.cl", "-DGROUP_X=1", 1, 0, "linked" }, { cwd = folder })
    assert.same({ GROUP_X = { 1 }, WORK_GROUP_X = { 1 } }, sweep_in(folder .. "/captured/work").params)
  end)
end)
