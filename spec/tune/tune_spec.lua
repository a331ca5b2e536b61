local Run = require "lucl.layer.run"
local confirm = require "lucl.tune.confirm"
local files = require "lucl.files"
local launches = require "lucl.capture.launch"
local programs = require "spec.layer.programs"
local search = require "lucl.tune.search"
local sources = require "lucl.layer.sources"
local support = require "spec.support"
local tuned = require "lucl.tune.file"

local holds, lucl, path = programs.holds, programs.lucl, programs.path

local function folder_with(source)
  local folder = support.tempdir()
  support.write(folder .. "/work.cl", source)
  return folder
end

local OBSERVING = "kernel void work(global float *x) { x[get_global_id(0)] += get_local_size(0); }"
-- Notes each run's input in a file, and says something on both streams.
local SCRIPT = 'cat >> inputs; echo message >&2; exec "$0" work.cl "" "$1" 1'

describe("lucl tune", function()
  it("runs the program once, with its streams, and keeps the file's other entries", function()
    local options = { cwd = folder_with(OBSERVING), input = "typed\n" }
    local command = { "sh", "-c", SCRIPT, path "from_file", 64, "--password=hidden-word" }
    local file = support.write(options.cwd .. "/sh.tuned", support.read "spec/released/stored/tuned/work.tuned")
    local before = tuned.load(file)
    local printed, said = lucl("tune", command, options)
    assert.same({ "351.5\n", "typed\n" }, { printed, support.read(options.cwd .. "/inputs") })
    holds(said, "message\n", "work is left alone: it calls get_local_size.", "Kept 1 earlier entry")
    assert.same(before, tuned.load(file))
    assert.matches('"command": "sh",', support.read(file), 1, true)
  end)

  it("leaves alone a kernel whose results change all the same #slow", function()
    if support.driver == "oclgrind" then return pending "Oclgrind runs work-items one by one, whatever the size" end
    local folder = folder_with [[
      kernel void work(global float *x) {
        int i = get_global_id(0);
        if (i + 1 < 16 * 1009) x[i + 1] = x[i] + 1;
      }]]
    local command = { path "from_file", "work.cl", "", 16 * 1009, 1, cwd = folder }
    tuned.update(folder .. "/from_file.tuned", "app", programs.entries(command, { work = { 8 } }))
    local _, said = lucl("tune", command, { cwd = folder })
    holds(said, "gave other results in x", "Removed 1 earlier entry")
    assert.not_matches("generated", said)
    assert.same({}, tuned.load(folder .. "/from_file.tuned"))
  end)

  it("leaves alone a kernel that changes nothing #slow", function()
    local folder = folder_with "kernel void work(global float *x) {}"
    holds(select(2, lucl("tune", { path "from_file", "work.cl", "", 8, 1 }, { cwd = folder })), "changed nothing")
  end)

  it("saves under another name where the program opens or makes the file by itself", function()
    for script, left in pairs { ["cat $NAME"] = "", ["echo mine > $NAME"] = "mine\n" } do
      local options = { cwd = folder_with(OBSERVING), env = { NAME = "a.dat" }, code = 2 }
      if left == "" then support.write(options.cwd .. "/a.dat", "") end
      lucl("tune -o a.dat", { "sh", "-c", script .. '; exec "$0" work.cl "" 8 1', path "from_file" }, options)
      assert.same({ left, {} }, { support.read(options.cwd .. "/a.dat"), tuned.load(options.cwd .. "/a-2.dat") })
    end
  end)

  it("refuses a program that fails", function()
    local _, said = lucl("tune", { path "healthy", 1, 1, "seven" }, { cwd = support.tempdir(), code = 2 })
    holds(said, "exited with 7")
  end)

  -- The outcome must not rest on the machine's load. So the kernel does thousands of times the work in groups of one,
  -- which lucl is kept from seeing, and the whole program's times are chosen. 1,009 is prime, so few sizes fit.
  it("#slow finds a size, and with --runs confirms it on the same input", function()
    if support.driver == "oclgrind" or support.sanitized then return pending "a whole tuning takes too long here" end
    local folder = folder_with [[
      kernel void work(global float *x) {
        float value = 0.3f + x[get_global_id(0)] / 1000;
        for (int i = 0; i < (get_local_size(0) == 1 ? 30000 : 0); i++) value = 3.7f * value * (1 - value);
        x[get_global_id(0)] += value > 2 ? 2 : 1;
      }]]
    support.write(
      folder .. "/rigged.lua",
      [[require("lucl.capture.group_use").find = function() end
        local Run = require "lucl.layer.run"
        local start = Run.start
        function Run.start(command, plan, stdio)
          local run = start(command, plan, stdio)
          for _, site in ipairs(run.log.sites) do
            site.total = next(run.log.resized) and 0.1 or 0.2
          end
          return run
        end
        require "lucl.cli"(arg)]]
    )
    local options, command = { cwd = folder, input = "typed\n" }, { "sh", "-c", SCRIPT, path "from_file", 1009 }
    local printed, said = lucl("rigged.lua tune --runs 4", command, options)
    assert.matches("^The program will run up to 9 times", said)
    holds(said, "byte for byte, in 5 of 5 launches", "kernels went from 200 ms to 100 ms", "Saved 1 size")
    assert.equal(("typed\n"):rep(9), support.read(folder .. "/inputs"))
    assert.equal(programs.alone(command, options), printed)
    assert.same({ printed, "message\n" }, { lucl("run --tuned sh.tuned", command, options) })
  end)
end)

describe("the launches captured for tuning", function()
  local function run_spread(command, budget)
    local plan = { sample = 1, limit = 1 << 20, rules = { { action = "capture_spread" } } }
    plan.room, plan.allowance = budget.room or 1 << 30, budget.allowance or 1 << 50
    return programs.run(command, plan)
  end

  -- The captures of `work` that are still on disk, the number of each one's launch, and the bytes of all on disk.
  local function kept_in(run)
    local kept, numbers, bytes = {}, {}, 0
    for _, capture in ipairs(run.log.captures) do
      if files.kind(capture.path) then bytes = bytes + 2 * capture.size end
      if files.kind(capture.path) and capture.site.name == "work" then
        table.insert(kept, capture)
        table.insert(numbers, (("i4"):unpack(capture.arguments[2].bytes)))
      end
    end
    return kept, numbers, bytes
  end

  it("are few, and spread over the odd and even launches of a run of any length", function()
    for _, count in ipairs { 3, 9, 27, 1000 } do
      local run <close> = run_spread({ path "lasting", count }, {})
      local _, numbers = kept_in(run)
      local shown, even, widest = table.concat(numbers, " "), 0, 0
      for i = 2, #numbers do
        even, widest = even + 1 - numbers[i] % 2, math.max(widest, numbers[i] - numbers[i - 1])
      end
      assert.is_true(numbers[1] == 1 and numbers[#numbers] > 0.75 * count and widest <= 0.5 * count, shown)
      assert.is_true(#numbers >= math.min(count, 5) and #numbers <= 8 and #run.log.captures <= 36, shown)
      assert.is_true(even > 0 and even < #numbers, shown)
    end
  end)

  it("stay within their room, which a range that shrinks does not take from a steady one", function()
    local run <close> = run_spread({ path "lasting", 200, "shrinking" }, { room = 100000 })
    local _, numbers, bytes = kept_in(run)
    assert.is_true(bytes <= 100000 and #run.log.captures < 70)
    assert.is_true(#numbers >= 4 and numbers[#numbers] > 150, table.concat(numbers, " "))
  end)

  it("are skipped when their time is used up", function()
    local run <close> = run_spread({ path "lasting", 3 }, { allowance = -1 << 50 })
    assert.same({}, run.log.captures)
  end)

  it("show a size that changes the results only late in the run", function()
    local run <close> = run_spread({ path "lasting", 9 }, {})
    local kept = kept_in(run)
    local source = sources.of(run.log, kept[1].site)
    local first, last = search.prepare(launches.load(kept[1], source)), search.prepare(launches.load(kept[5], source))
    assert.same({ 32 }, search.verify({ first }, { 32 }).size)
    local why = "at another launch, with 32 it gave other results in x"
    assert.same({ why = why, is_unsafe = true }, search.verify({ first, last }, { 32 }))
  end)
end)

describe("confirming sizes in the whole program", function()
  it("keeps none that changes its output, and ends with an untuned run", function()
    local command = { path "from_file", "work.cl", "", 64, 1, cwd = folder_with(OBSERVING) }
    local is_tuned, said = {}, {}
    local function start(plan, output, messages)
      table.insert(is_tuned, plan.rules ~= nil)
      return Run.start(command, plan, { 0, output, messages })
    end
    local kept = confirm(start, programs.entries(command, { work = { 8 } }), 2, function(message)
      table.insert(said, message)
    end)
    assert.same({ nil, { false, true, true, false } }, { kept, is_tuned })
    holds(said[1], "output or exit code changed")
  end)
end)
