local json = require "dkjson"
local programs = require "spec.capture.programs"
local support = require "spec.support"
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
local HEADER = [[
#define TEN(x) x x x x x x x x x x
#define HUNDRED(x) TEN(TEN(x))
#define EXTRA 0
]]

local function alone(command, folder)
  local args = {}
  for i = 2, #command do
    args[i - 1] = tostring(command[i])
  end
  return (support.spawn(command[1], args, { cwd = folder }))
end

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
  it("finds a faster size, which applies only to the same source, headers, options, device and range", function()
    if support.driver == "oclgrind" or support.sanitized then return pending "a whole tuning takes too long here" end
    local folder = new_folder(WORK)
    local options, command = { cwd = folder }, { path "from_file", "work.cl", "-I headers", ITEMS, 1, "cached" }
    local expected = alone(command, folder)
    holds(lucl("tune --runs 3", command, options), "with the same results", "In the whole program", "Saved 1 size")
    local entry = entries_in(folder)[1]
    assert.same({ "work", { ITEMS }, { 1 } }, { entry.kernel, entry.global_size, entry.local_size })
    assert.is_true(entry.tuned_size[1] > 1 and entry.gain > 1)
    local function run(changed, where)
      local stdout, stderr = lucl("run --tuned " .. folder .. "/from_file.tuned", changed, { cwd = where or folder })
      assert.equal(alone(changed, where or folder), stdout)
      return not stderr:find "not applied"
    end
    assert.is_true(run(command))
    assert.equal(expected, alone(command, folder))
    command[6] = nil
    assert.is_true(run(command))
    assert.is_false(run { command[1], "work.cl", "-I headers -DOTHER", ITEMS, 1 })
    assert.is_false(run { command[1], "work.cl", "-I headers", 2 * ITEMS, 1 })
    assert.is_false(run { command[1], "work.cl", "-I headers", ITEMS, 2 })
    assert.is_false(run(command, new_folder(WORK .. " ")))
    local elsewhere = new_folder(WORK)
    assert.is_true(run(command, elsewhere))
    support.write(elsewhere .. "/headers/step.h", (HEADER:gsub("EXTRA 0", "EXTRA get_local_id(0)")))
    assert.is_false(run(command, elsewhere))
    local file = folder .. "/from_file.tuned"
    support.write(file, (support.read(file):gsub('"driver":"', "%0older ")))
    assert.is_false(run(command))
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
