local Run = require "lucl.layer.run"
local confirm = require "lucl.tune.confirm"
local files = require "lucl.files"
local of_run = require "lucl.launch.of_run"
local programs = require "spec.layer.programs"
local support = require "spec.support"
local tuned = require "lucl.tune.file"

local holds, lucl, path = programs.holds, programs.lucl, programs.path

local function folder_with(source)
  local folder = support.tempdir()
  support.write(folder .. "/work.cl", source)
  return folder
end

local OBSERVING = "kernel void work(global float *x) { x[get_global_id(0)] += get_local_size(0); }"
-- It gives lucl nothing to try.
local FIXED = "kernel void work(volatile global float *x) { x[get_global_id(0)] += get_local_size(0); }"
-- Notes each run's input in a file, and says something on both streams.
local SCRIPT = 'cat >> inputs; echo message >&2; exec "$0" work.cl "" "$1" 1'

-- For programs/random_launches.c. A constant step removes nearly all of its work, so no load can hide that gain.
local function blend(more)
  return ([[
    kernel void blend(global uint *out, global const uint *in, global uint *grid, uint2 counts, uint step, float z) {
      uint value = get_global_id(0), at = get_global_id(1) * 32 + get_global_id(0), left = %d;
      while (left--) value = value * value + 12345;
      grid[at] += 1 + value * (step - 3) + get_local_size(0);
      %s
    }]]):format(support.driver == "oclgrind" and 600 or 20000, more)
end

describe("lucl tune", function()
  it("runs the program once, with its streams, and keeps the file's other entries", function()
    local options = { cwd = folder_with(FIXED), input = "typed\n" }
    local command = { "sh", "-c", SCRIPT, path "from_file", 64, "--password=hidden-word" }
    local file = support.write(options.cwd .. "/sh.tuned", support.read "spec/released/stored/tuned/work.tuned")
    local before = tuned.load(file)
    local printed, said = lucl("tune", command, options)
    assert.same({ "351.5\n", "typed\n" }, { printed, support.read(options.cwd .. "/inputs") })
    holds(
      said,
      "message\n",
      "work is left alone, as nothing was tried",
      "since it calls get_local_size.",
      "Kept 1 earlier entry"
    )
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

  it("drops an entry that an earlier tolerance allowed", function()
    local command = { path "from_file", "work.cl", "", 64, 1, cwd = folder_with(FIXED) }
    local entries, file = programs.entries(command, { work = { 8 } }), command.cwd .. "/from_file.tuned"
    entries[1].tolerance = { rtol = 0.1 }
    tuned.update(file, "app", entries)
    holds(select(2, lucl("tune --seconds 0.001", command, { cwd = command.cwd })), "Removed 1 earlier entry")
    assert.same({}, tuned.load(file))
  end)

  it("leaves alone a kernel that changes nothing #slow", function()
    local folder = folder_with "kernel void work(global float *x) {}"
    holds(select(2, lucl("tune", { path "from_file", "work.cl", "", 8, 1 }, { cwd = folder })), "changed no memory")
  end)

  it("saves under another name where the program opens or makes the file by itself", function()
    for script, left in pairs { ["cat $NAME"] = "", ["echo mine > $NAME"] = "mine\n" } do
      local options = { cwd = folder_with(FIXED), env = { NAME = "a.dat" }, code = 2 }
      if left == "" then support.write(options.cwd .. "/a.dat", "") end
      lucl("tune -o a.dat", { "sh", "-c", script .. '; exec "$0" work.cl "" 8 1', path "from_file" }, options)
      assert.same({ left, {} }, { support.read(options.cwd .. "/a.dat"), tuned.load(options.cwd .. "/a-2.dat") })
    end
  end)

  it("refuses a program that fails", function()
    local _, said = lucl("tune", { path "healthy", 1, 1, "seven" }, { cwd = support.tempdir(), code = 2 })
    holds(said, "exited with 7")
  end)

  it("says that the time ran out, and not that nothing was faster", function()
    local command = { path "from_file", "work.cl", "", 64, 1 }
    local _, said = lucl("tune --seconds 0.001", command, { cwd = folder_with(OBSERVING) })
    holds(said, "the time ran out", "tried for 0% of the kernel time", "Nothing was saved")
  end)

  it("refuses bad options before the program runs", function()
    for words, part in pairs {
      ["--seconds 0 -- true"] = "a number above 0",
      ["--rtol nan -- true"] = "a number from 0",
      ["--from x -o y -- true"] = "runs no program",
      ["--from x"] = "needs -o",
      ["-o y"] = "give a program",
    } do
      holds(select(2, lucl("tune " .. words, nil, { cwd = support.tempdir(), code = 2 })), part)
    end
  end)

  it("saves no variant that gives other results at just one of the launches #slow", function()
    if support.sanitized then return pending "a whole tuning takes too long here" end
    local source =
      blend "if (!at && ++grid[1023] == as_uint(0x3ffp-10f) + 3)\n#ifdef LUCL_EDITED\ngrid[1022]++\n#endif\n;"
    local _, said = lucl(
      "tune --seconds 600",
      { path "random_launches", source, 1, 3, "plain" },
      { cwd = support.tempdir() }
    )
    holds(said, "at another launch, a variant gave other results in grid", "Nothing was saved")
  end)

  it("makes no constant of a scalar that differs only at launches that were not captured #slow", function()
    local folder = support.tempdir()
    support.write(
      folder .. "/cramped.lua",
      [[local of_run = require "lucl.launch.of_run"
        local plan = of_run.plan
        function of_run.plan(settings) return require("lucl.tables").copy(plan(settings), { room = 20000 }) end
        require("lucl.tune.search").explore = function(search) print(#search.kernel.samples, search.kernel.fixable) end
        require "lucl.cli"(arg)]]
    )
    assert.equal("1\tnil\n", (lucl("cramped.lua tune", { path "lasting", 20 }, { cwd = folder })))
  end)

  -- The whole program's times are chosen, so that the outcome does not rest on the machine's load.
  it("#slow finds a variant, confirms it on the same input, and is right for other launches", function()
    if support.sanitized then return pending "a whole tuning takes too long here" end
    local source = blend ""
    local folder = support.tempdir()
    support.write(
      folder .. "/rigged.lua",
      [[local Run = require "lucl.layer.run"
        local start = Run.start
        function Run.start(command, plan, stdio)
          local run = start(command, plan, stdio)
          for _, site in ipairs(run.log.sites) do
            site.total = plan.variants and 0.1 or 0.2
          end
          return run
        end
        require "lucl.cli"(arg)]]
    )
    local command = { "sh", "-c", 'cat >> inputs; exec "$0" "$1" 1 3 plain', path "random_launches", source }
    local options = { cwd = folder, input = "typed\n", env = { XDG_CACHE_HOME = folder } }
    local printed, said = lucl("rigged.lua tune --runs 2 --seconds 600", command, options)
    assert.matches("^The program will run up to 5 times", said)
    holds(said, "byte for byte, in 3 of 3 launches", "step = 3", "kernels went from 200 ms to 100 ms", "Saved 1 kernel")
    assert.matches("Its wall time went from [%d.]+ m?s to [%d.]+ m?s, after a first tuned run of", said)
    assert.equal(("typed\n"):rep(5), support.read(folder .. "/inputs"))
    assert.equal(programs.alone(command, options), printed)
    local entries = tuned.load(folder .. "/sh.tuned")
    command = { path "random_launches", source, 2, 20 }
    local output, outcome = require("spec.layer.tuned").run(command, entries)
    assert.equal(programs.alone(command), output)
    assert.is_true(outcome.applied > 0 and outcome.applied < 20)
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

  it("leave one to a kernel with few work-items, and tell which arguments varied at other launches", function()
    local run <close> = run_spread({ path "lasting", 200, "shrinking" }, { room = 30000 })
    local kept, varied = {}, {}
    for _, capture in ipairs(run.log.captures) do
      kept[capture.site.name] = (kept[capture.site.name] or 0) + (files.kind(capture.path) and 1 or 0)
    end
    for _, site in ipairs(run.log.sites) do
      if site.program then varied[site.name] = (varied[site.name] or 0) | (site.varied or 0) end
    end
    assert.same({ { work = 1, shrink = 1 }, { work = 2 | 4, shrink = 0 } }, { kept, varied })
  end)

  it("keep the kernel that takes the most time, where not all have room, and say what became of another", function()
    if support.driver == "oclgrind" or support.driver == "rusticl" then return pending "needs a long loop" end
    local run <close> = run_spread({ path "lasting", 1, "shrinking", "slow" }, { room = 30000 })
    local kernels = {}
    for _, kernel in ipairs(of_run.kernels(run.log)) do
      kernels[kernel.name] = kernel
    end
    assert.is_nil(of_run.captures(kernels.churn)[1].problem)
    support.fails(function()
      of_run.captures(kernels.shrink)
    end, "had to make room")
  end)

  it("are skipped when their time is used up", function()
    local run <close> = run_spread({ path "lasting", 3 }, { allowance = -1 << 50 })
    assert.same({}, run.log.captures)
  end)
end)

describe("confirming variants in the whole program", function()
  it("keeps none that changes its output, and ends with an untuned run", function()
    local command = { path "from_file", "work.cl", "", 64, 1, cwd = folder_with(OBSERVING) }
    local is_tuned, said = {}, {}
    local function start(plan, output, messages)
      table.insert(is_tuned, plan.variants ~= nil)
      return Run.start(command, plan, { 0, output, messages })
    end
    local kept = confirm(start, programs.entries(command, { work = { 8 } }), 2, function(message)
      table.insert(said, message)
    end)
    assert.same({ nil, { false, true, true, false } }, { kept, is_tuned })
    holds(said[1], "output or exit code changed")
  end)
end)
