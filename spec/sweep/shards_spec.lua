local cl = require "lucl"
local journal = require "lucl.results.journal"
local kit = require "spec.sweep.kit"
local merge = require "lucl.results.merge"
local shard = require "lucl.results.shard"
local support = require "spec.support"

local SWEEP = kit.EIGHT:gsub("expect = false", "%0, range = function(p) return { kit.N, local_size = 1 << p.V } end")

describe("shards", function()
  local made, folder, path

  local function lucl(...)
    return support.lucl({ ... }, { cwd = folder })
  end

  setup(function()
    folder, made = support.tempdir(), {}
    kit.file(SWEEP, folder)
    for index = 1, 3 do
      local _, stderr, code = lucl("sweep", "sweep.lua", "--shard", index .. "/3")
      assert(code == 0, stderr)
      made[index] = support.read(shard.path(folder .. "/sweep.jsonl", index, 3))
    end
  end)

  before_each(function()
    folder = support.tempdir()
    path = folder .. "/sweep.jsonl"
    kit.file(SWEEP, folder)
    for index, content in ipairs(made) do
      support.write(shard.path(path, index, 3), content)
    end
  end)

  it("hold every point once between them, the baseline too", function()
    local rows = {}
    for _, part in ipairs(shard.find(path)) do
      local found = kit.records(part, "row")
      table.move(found, 1, #found, #rows + 1, rows)
    end
    assert.equal(kit.ALL_EIGHT, kit.identities(rows))
  end)

  it("are merged, and their finalists measured again, once", function()
    for _ = 1, 2 do
      local _, stderr, code = lucl("merge", "sweep.lua")
      assert(code == 0, stderr)
      local r = journal.results(path)
      assert.equal(kit.ALL_EIGHT, kit.identities(r.rows))
      assert.equal(kit.ALL_EIGHT, kit.identities(kit.records(path, "row")))
      assert.same({ ok = 4, wrong = 4 }, r.counts)
      assert.is_true(r.best.finalist and r.groups[1].baseline.finalist)
      assert.is_number(r.gain)
      assert.same({ "complete", "" }, { r.stopped, kit.notes(r) })
      -- Finals that a busy machine disturbed would be held again.
      local calm = support.read(path):gsub('"kind":"shared"', '"kind":"noisy"'):gsub('"throttled"', '"noisy"')
      support.write(path, calm)
    end
    local finals = kit.records(path, "finals")
    assert.same(finals[1], finals[2])
    assert.equal(0, select(3, lucl("sweep", "sweep.lua", "--journal", path)))
    assert.same({}, kit.records(path, "start"))
  end)

  it("are merged without the sweep file, however often one is named", function()
    local parts = shard.find(path)
    local stdout, _, code = lucl("merge", parts[1], parts[2], parts[3], parts[1], "-o", "all.jsonl")
    assert.equal(0, code)
    assert.matches("finalists were not measured again", stdout)
    assert.equal(kit.ALL_EIGHT, kit.identities(journal.results(folder .. "/all.jsonl").rows))
  end)

  it("are missed when they are absent or unfinished", function()
    local plan = kit.records(shard.path(path, 1, 3), "sweep")[1].plan
    assert.same({}, merge.unfinished(path, 3, plan))
    assert.same({ 1, 2, 3 }, merge.unfinished(path, 3, "another version"))
    os.remove(shard.path(path, 2, 3))
    support.write(shard.path(path, 3, 3), made[3]:match '^(.*\n){"type":"end"')
    assert.same({ 2, 3 }, merge.unfinished(path, 3, plan))
    local stdout, _, code = lucl("merge", table.unpack(shard.find(path)))
    assert.matches("Shards 2, 3 of 3 are missing or unfinished", stdout)
    assert.equal(1, code)
  end)

  it("from unlike devices are never ranked together", function()
    support.write(shard.path(path, 2, 3), (made[2]:gsub('"driver":"', "%0other ")))
    local stdout = lucl("merge", "sweep.lua")
    assert.matches("this machine has no such device", stdout)
    local r = journal.results(path)
    assert.equal(2, #r.groups)
    assert.equal(kit.ALL_EIGHT, kit.identities(r.rows))
  end)

  it("of different sources are refused", function()
    support.write(shard.path(path, 2, 3), (made[2]:gsub('"digest":"', "%0f")))
    local _, stderr, code = lucl("merge", "sweep.lua")
    assert.matches("different versions of the source", stderr)
    assert.equal(2, code)
    assert.is_nil(io.open(path))
  end)

  it("are handed to Slurm with what is left to do", function()
    os.remove(shard.path(path, 2, 3))
    local script = support.write(
      folder .. "/hand.lua",
      [[
      package.loaded["lucl.cli.slurm"] = { run = function(job)
        job.still_unfinished = job.still_unfinished()
        print(require("dkjson").encode(job))
        return 7
      end }
      return require "lucl.cli" { "sweep", "sweep.lua", "--slurm", "3", "--save", "r.csv", "--", "--gres=gpu:1" }]]
    )
    local stdout, stderr, code = support.spawn(support.build .. "/with-lucl", { script }, { cwd = folder })
    assert(code == 7, stderr)
    local job = require("dkjson").decode(stdout)
    assert.same({ { 2 }, { 2 }, { "--gres=gpu:1" } }, { job.unfinished, job.still_unfinished, job.sbatch })
    assert.same({ "sweep", "sweep.lua", "--journal=sweep.jsonl" }, job.sweep_arguments)
    assert.same({ "merge", "sweep.lua", "--shards=3", "--journal=sweep.jsonl", "--save=r.csv" }, job.merge_arguments)
  end)
end)

describe("shards whose verdicts rest on more than their keys", function()
  local function run_shards(body)
    local folder = support.tempdir()
    kit.file(body, folder)
    local function lucl(...)
      return select(2, support.lucl({ ... }, { cwd = folder }))
    end
    for index = 1, 2 do
      assert.equal(0, select(2, lucl("sweep", "sweep.lua", "--no-isolate", "--shard", index .. "/2")))
    end
    return lucl, folder .. "/sweep.jsonl"
  end

  it("ship no winner until their outputs have been compared, where nothing else checks them", function()
    for second, agrees in pairs { fine = true, wrong = false } do
      local lucl, path = run_shards(("return kit.sweep({ 'good', %q }, { expect = false })"):format(second))
      lucl("merge", table.unpack(shard.find(path)))
      assert.matches("never compared", select(2, pcall(cl.tuned, path)))
      assert.equal(agrees, select(2, lucl("merge", "sweep.lua", "--no-isolate")) == 0)
      assert.equal(agrees, (pcall(cl.tuned, path)))
    end
  end)

  it("keep the metrics that verify worked out", function()
    local lucl, path = run_shards [[
      local seen = {}
      return kit.sweep({ "good", "fine" }, {
        verify = function(p, outputs) seen[p.HOW] = outputs.y[1]; return true end,
        metrics = { first = function(p) return seen[p.HOW] + 1 end },
      })]]
    for _ = 1, 2 do
      assert.equal(0, select(2, lucl("merge", "sweep.lua", "--no-isolate")))
      assert.same({ { first = 3 }, { first = 3 } }, kit.column(journal.results(path).rows, "metrics"))
    end
  end)
end)
