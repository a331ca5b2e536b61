-- These run under `make spec-slurm`, which starts a private one-node Slurm with two processors.
local expect = require "spec.report.expect"
local journal = require "lucl.results.journal"
local kit = require "spec.sweep.kit"
local support = require "spec.support"
local uv = require "luv"

local holds = expect.holds

-- Twelve configurations. While a file called "hold" exists, task 2 stops for good once it has two rows.
local SWEEP = [[
local cl = require "lucl"
return {
  source = "kernel void k(global int *out) { out[0] = 7; }",
  params = { A = { 1, 2, 3, 4 }, B = { 1, 2, 3 } },
  range = 1,
  args = { cl.array("int", 1) },
  expect = { out = cl.array("int", { 7 }) },
  workers = 1,
  metrics = {
    job = function()
      while os.getenv "SLURM_ARRAY_TASK_ID" == "2" and os.rename("hold", "hold") do
        local file <close> = io.open "k.shard-2-of-3.jsonl"
        if select(2, file:read("a"):gsub('"type":"row"', "")) < 2 then break end
        io.open("held", "w"):close()
        os.execute "sleep 0.2"
      end
      return os.getenv "SLURM_JOB_PARTITION"
    end,
  },
}
]]

local folder

local function new_folder()
  folder = support.tempdir() .. "/it's 100% a $folder"
  assert(uv.fs_mkdir(folder, 448))
  support.write(folder .. "/k.lua", SWEEP)
end

local function sweep(...)
  return support.lucl({ "sweep", "k.lua", "--slurm", "3", ... }, { cwd = folder })
end

local function await(condition)
  for _ = 1, 1200 do
    if condition() then return end
    uv.sleep(200)
  end
  error "waited in vain"
end

local function queue()
  return (support.spawn("squeue", { "--noheader", "--array", "--format=%i %T" }))
end

local function shard(index)
  return ("%s/k.shard-%d-of-3.jsonl"):format(folder, index)
end

local function count_records(path, kind)
  return #kit.records(path, kind)
end

local function assert_merged()
  local merged, seen = journal.results(folder .. "/k.jsonl"), {}
  for _, row in ipairs(merged.rows) do
    seen[row.params.A * 3 + row.params.B - 3] = row.status
  end
  assert.same({ 12, ("ok"):rep(12), true }, { #merged.rows, table.concat(seen), merged.best.finalist })
  return merged
end

local function hold_task_2()
  support.write(folder .. "/hold", "")
  local _, stderr, code = sweep "--detach"
  assert(code == 0, stderr)
  local array = stderr:match "Submitted shards 1%-3 of 3 as job (%d+)"
  await(function()
    return uv.fs_stat(folder .. "/held") and not queue():find(array .. "_[13] ")
  end)
  return array
end

describe("#slurm lucl sweep --slurm", function()
  before_each(function()
    assert(os.getenv "LUCL_TEST_SLURM", "run these with `make spec-slurm`, so that no real cluster gets their jobs")
    new_folder()
  end)

  it("runs the shards with the user's options, merges them, and on a rerun only merges", function()
    local stdout, stderr, code = sweep("--save", "k.csv", "--", "-p", "other", "--export=NONE", "--array=%2")
    assert(code == 0, stderr)
    holds(stdout, "12 configurations", "Best: ")
    holds(support.read(folder .. "/k.csv"), ",time_ms,")
    for _, row in ipairs(assert_merged().rows) do
      assert.equal("other", row.metrics.job)
    end
    assert.equal("", queue())

    stdout, stderr, code = sweep()
    expect.lacks(stderr, "Submitted shards")
    holds(stdout, "Best: ")
    assert.equal(0, code)
    assert_merged()
  end)

  it("submits only the task that was cancelled half-way, which resumes", function()
    local array = hold_task_2()
    local cancelled
    local stdout, stderr, code = support.spawn(
      "sh",
      { "-c", '"$0" sweep k.lua --slurm 3 2>&1', support.build .. "/lucl" },
      {
        cwd = folder,
        watch = function(output)
          cancelled = cancelled or output:find "Waiting" and os.execute("scancel " .. array .. "_2")
        end,
      }
    )
    holds(stdout .. stderr, "Already in Slurm's queue: 1 of 3", "shard 2 of 3 did not finish", "CANCELLED")
    expect.lacks(stdout, "Submitted shards")
    assert.same({ 2, 2, "" }, { code, count_records(shard(2), "row"), queue() })
    assert.is_nil(uv.fs_stat(folder .. "/k.jsonl"))

    local before = { support.read(shard(1)), support.read(shard(3)) }
    os.remove(folder .. "/hold")
    stdout, stderr, code = sweep()
    assert(code == 0, stderr)
    holds(stderr, "Submitted shards 2 of 3 as job")
    holds(stdout, "12 configurations")
    assert.same(before, { support.read(shard(1)), support.read(shard(3)) })
    assert.equal(4, count_records(shard(2), "row"))
    assert_merged()
  end)

  it("leaves the jobs to finish and merge after Ctrl-C", function()
    hold_task_2()
    local sent
    local _, _, code = support.spawn("sh", { "-c", 'exec "$0" sweep k.lua --slurm 3 2>&1', support.build .. "/lucl" }, {
      cwd = folder,
      watch = function(output, process)
        sent = sent or output:find "Waiting" and process:kill "sigint"
      end,
    })
    assert.equal(130, code)
    holds(select(2, support.lucl({ "sweep", "k.lua", "--slurm", "2" }, { cwd = folder })), "still runs this sweep in 3")
    os.remove(folder .. "/hold")
    await(function()
      return queue() == ""
    end)
    assert_merged()
  end)

  it("shows why tasks failed, and submits again what an edit made stale", function()
    support.write(folder .. "/k.lua", 'assert(not os.getenv "SLURM_JOB_ID", "no data on this node")\n' .. SWEEP)
    local _, stderr, code = sweep()
    holds(stderr, "shards 1-3 of 3 did not finish", "no data on this node")
    assert.equal(2, code)
    for _, value in ipairs { "7", "8" } do
      support.write(folder .. "/k.lua", (SWEEP:gsub("7", value)))
      _, stderr, code = sweep()
      holds(stderr, "Submitted shards 1-3 of 3")
      assert.equal(0, code)
      assert_merged()
    end
  end)

  it("submits nothing where an option is refused", function()
    for option, why in pairs {
      ["--partition=absent"] = "invalid partition",
      ["--array=1-9"] = "sets sbatch's --array itself",
      ["--test-only"] = "submitted no job",
      ["--comment-typo=$(touch x)"] = "unrecognized option '--comment-typo=$(touch x)'",
    } do
      local _, stderr, code = sweep("--", option)
      holds(stderr, why)
      assert.same({ 2, "" }, { code, queue() })
    end
  end)
end)

describe("#slurm without Slurm", function()
  before_each(new_folder)

  it("the manual's GNU parallel line runs and merges a sweep", function()
    local line = support.read(support.root .. "/docs/cluster.md"):match("\n(parallel [^\n]*)"):gsub("gemm", "k")
    local env = { PATH = folder .. ":" .. os.getenv "PATH", HOME = folder }
    assert(uv.fs_chmod(support.write(folder .. "/lucl", ('#!/bin/sh\nexec "%s/lucl" "$@"'):format(support.build)), 448))
    local _, stderr, code = support.spawn("sh", { "-c", line }, { cwd = folder, env = env })
    assert(code == 0, stderr)
    assert_merged()
  end)

  it("--slurm says what to do instead", function()
    support.write(folder .. "/k.lua", 'require("luv").os_setenv("PATH", "/absent")\n' .. SWEEP)
    holds(select(2, sweep()), "needs sbatch", "run each --shard")
    assert.is_nil(uv.fs_stat(folder .. "/k.slurm"))
  end)
end)
