local json = require "dkjson"
local programs = require "spec.layer.programs"
local support = require "spec.support"
local tuned = require "lucl.tune.file"
local uv = require "luv"

local holds, lucl, path = programs.holds, programs.lucl, programs.path

-- Groups of one are slow on every device that runs work-items side by side. 1,009 is prime, so few sizes are tried.
local ITEMS = 16 * 1009
local WORK = [[
#include "step.h"
kernel void work(global float *x) {
  float value = 0.1f + x[get_global_id(0)] / 2;
  HUNDRED(value = 3.7f * value * (1 - value);)
  x[get_global_id(0)] = value + EXTRA;
}]]
-- From its second launch on, each work-item reads what its neighbour writes.
local LATE_RACE = [[
#include "step.h"
kernel void work(global float *x) {
  size_t i = get_global_id(0);
  float value = 0.1f + x[i] / 2, own = x[i], left = x[max(i, 1UL) - 1];
  HUNDRED(value = 3.7f * value * (1 - value);)
  x[i] = own < 1 ? value + 1 : left + 1;
}]]
local HEADER = [[
#define TEN(x) x x x x x x x x x x
#define HUNDRED(x) TEN(TEN(x))
#define EXTRA 0
]]

local function new_folder(source)
  local folder = support.tempdir()
  uv.fs_mkdir(folder .. "/headers", tonumber("755", 8))
  support.write(folder .. "/headers/step.h", HEADER)
  support.write(folder .. "/work.cl", source)
  return folder
end

local function entries_in(folder)
  return json.decode(support.read(folder .. "/from_file.tuned")).entries
end

describe("lucl tune", function()
  it("finds a faster size, also behind a cache of binaries", function()
    if support.driver == "oclgrind" or support.sanitized then return pending "a whole tuning takes too long here" end
    if support.is_pocl_5_or_6() then return pending "no size is faster, since the kernel is not vectorised" end
    local folder = new_folder(WORK)
    local options, command = { cwd = folder }, { path "from_file", "work.cl", "-I headers", ITEMS, 1, "cached" }
    local expected = programs.alone(command, options)
    holds(lucl("tune", command, options), "byte for byte, in 5 of 5 launches", "In the whole program", "Saved 1 size")
    local entry = entries_in(folder)[1]
    assert.same({ "work", { ITEMS }, { 1 } }, { entry.kernel, entry.global_size, entry.local_size })
    assert.is_true(entry.tuned_size[1] > 1 and entry.gain > 1)
    assert.same({ expected, "" }, { lucl("run --tuned from_file.tuned", command, options) })
    command[6] = nil
    assert.same({ expected, "" }, { lucl("run --tuned from_file.tuned", command, options) })
  end)

  it("leaves alone a kernel whose results change only at a later launch", function()
    if support.driver ~= "pocl" or support.sanitized then return pending "it needs PoCL's order of work-items" end
    if support.is_pocl_5_or_6() then return pending "no size is faster, since the kernel is not vectorised" end
    local folder = new_folder(LATE_RACE)
    local said = lucl("tune", { path "from_file", "work.cl", "-I headers", ITEMS, 1 }, { cwd = folder })
    holds(said, "left alone: at launch 2, it gave other results in argument 1")
    assert.same({}, entries_in(folder))
  end)

  it("leaves alone a kernel that can observe its group, and says so", function()
    local folder = new_folder "kernel void work(global float *x) { x[get_global_id(0)] += get_local_size(0); }"
    local said = lucl("tune", { path "from_file", "work.cl", "", 64, 1 }, { cwd = folder })
    holds(said, "work is left alone: it calls get_local_size.")
    assert.same({}, entries_in(folder))
  end)

  it("leaves alone a kernel whose results change all the same", function()
    if support.driver == "oclgrind" then return pending "Oclgrind runs work-items one by one, whatever the size" end
    local folder = new_folder [[
      kernel void work(global float *x) {
        int i = get_global_id(0);
        if (i + 1 < 16 * 1009) x[i + 1] = x[i] + 1;
      }]]
    holds(lucl("tune", { path "from_file", "work.cl", "", ITEMS, 1 }, { cwd = folder }), "gave other results in x")
    assert.same({}, entries_in(folder))
  end)

  it("refuses a program that fails", function()
    local _, said = lucl("tune", { path "healthy", 1, 1, "seven" }, { cwd = support.tempdir(), code = 2 })
    holds(said, "exited with 7")
  end)
end)

describe("a tuned entry", function()
  local PLAIN = '#include "step.h"\nkernel void work(global float *x) { x[get_global_id(0)] += EXTRA; }'
  local OBSERVING = HEADER:gsub("EXTRA 0", "EXTRA get_local_id(0)")

  local function tuned_for(command)
    local file = support.tempdir() .. "/a.tuned"
    tuned.save(file, "app", programs.entries(command, { work = { 8 } }))
    return file
  end

  local function applies(file, command, folder, env)
    local options = { cwd = folder, env = env }
    local stdout, stderr = lucl("run --tuned " .. file, command, options)
    assert.equal(programs.alone(command, options), stdout)
    return not stderr:find "not applied"
  end

  it("applies only to the same source, options, device and range", function()
    local app, folder = path "from_file", new_folder(PLAIN)
    local command = { app, "work.cl", "-I headers", 64, 1, cwd = folder }
    local file = tuned_for(command)
    assert.is_true(applies(file, command, folder))
    assert.is_false(applies(file, { app, "work.cl", "-I headers -DOTHER", 64, 1 }, folder))
    assert.is_false(applies(file, command, folder, { POCL_EXTRA_BUILD_FLAGS = "-DOTHER" }))
    assert.is_false(applies(file, { app, "work.cl", "-I headers", 128, 1 }, folder))
    assert.is_false(applies(file, { app, "work.cl", "-I headers", 64, 2 }, folder))
    assert.is_false(applies(file, command, new_folder(PLAIN .. " ")))
    support.write(file, (support.read(file):gsub('"driver":"', "%0older ")))
    assert.is_false(applies(file, command, folder))
  end)

  it("applies only where the compiler finds the same headers", function()
    local folder = new_folder(PLAIN)
    local command = { path "from_file", "work.cl", "-I first -I headers -I " .. folder, 64, 1, cwd = folder }
    local file, edited, shadowed = tuned_for(command), new_folder(PLAIN), new_folder(PLAIN)
    assert.is_true(applies(file, command, edited))
    support.write(edited .. "/headers/step.h", OBSERVING)
    assert.is_false(applies(file, command, edited))
    uv.fs_mkdir(shadowed .. "/first", tonumber("755", 8))
    support.write(shadowed .. "/first/step.h", OBSERVING)
    assert.is_false(applies(file, command, shadowed))
  end)

  it("is for the build that was launched, where a program is built again with other options", function()
    local folder = new_folder "kernel void work(global float *x) { x[get_global_id(0)] += STEP; }"
    local command = { path "from_file", "work.cl", "-DSTEP=1", 64, 1, "again", cwd = folder }
    lucl("capture", command, { cwd = folder })
    assert.same({ "-DSTEP=1" }, dofile(folder .. "/captured/work/sweep.lua").options)
    assert.is_true(applies(tuned_for(command), command, folder))
  end)
end)

describe("verifying a size in the program", function()
  it("compares every launch, and leaves the program its own results", function()
    local folder = new_folder [[
      kernel void work(global float *x) { x[get_global_id(0)] += x[get_global_id(0)] < 2 ? 1 : get_local_id(0); }]]
    local command = { "sh", "-c", '"$0" work.cl "" 64 1 > printed', path "from_file", cwd = folder }
    local entries = programs.entries(command, { work = { 8 } })
    local expected = support.read(folder .. "/printed")
    local found = { launches = 5, verified = 2, problem = "differs", at = 3, detail = 1 }
    assert.same({ found }, programs.verify(command, entries))
    assert.equal(expected, support.read(folder .. "/printed"))
  end)

  it("skips launches of a long program, and still finds a change near its end", function()
    if support.driver == "oclgrind" or support.sanitized then return pending "its launches take too long here" end
    local entries = programs.entries({ path "lasting", 0.01 }, { work = { 128 } })
    local found = programs.verify({ path "lasting", 12 }, entries)[1]
    assert.equal("differs", found.problem)
    assert.is_true(found.verified > 0 and found.at > found.verified + 1)
  end)
end)

describe("#driverless a tuned file", function()
  local GOOD = [[{"format":"lucl-tuned","version":1,"entries":[{"kernel":"k","program":"00000000000000ff",
    "device":{"name":"a","driver":"b"},"global_size":[64,6],"tuned_size":[8,3]}]}]]

  local function run(text, code)
    local file = support.write(support.tempdir() .. "/a.tuned", text)
    return lucl("run --tuned " .. file, { "sh", "-c", "echo ran; exit 7" }, { code = code })
  end

  it("opens as an editor saves it, and leaves the program its output and exit code", function()
    assert.equal("ran\n", (run("\u{FEFF}" .. GOOD:gsub("\n", "\r\n") .. "\r\n", 7)))
  end)

  it("is refused, with the cause, before the program runs", function()
    for why, text in pairs {
      ["must divide"] = GOOD:gsub("8,3", "8,4"),
      ["tuned_size of entry 1"] = GOOD:gsub("8,3", "8"),
      ["program of entry 1"] = GOOD:gsub("ff", "00"),
      ["version 2"] = GOOD:gsub(":1,", ":2,"),
      ["not a file that lucl tune wrote"] = GOOD:sub(1, 60),
    } do
      local stdout, stderr = run(text, 2)
      assert.equal("", stdout)
      holds(stderr, why)
    end
  end)

  it("never replaces another file", function()
    local file = support.write(support.tempdir() .. "/app", "\127ELF")
    holds(select(2, lucl("tune -o " .. file, { "true" }, { code = 2 })), "would overwrite")
  end)
end)
