local replay = require("lucl").replay
local results = require "lucl.results"
local samples = require "spec.search.samples"
local support = require "spec.support"

-- 100 points for each size n. The best is A=3 B=7 for n=1, and A=6 B=7 for n=2. Points with B=1 fail.
local function bowl_rows()
  local rows = {}
  for n = 1, 2 do
    for code = 0, 99 do
      local a, b = code // 10 + 1, code % 10 + 1
      local median = b > 1 and n + (a - 3 * n) ^ 2 + (b - 7) ^ 2 + a / 64 or nil
      rows[#rows + 1] = { params = { A = a, B = b, n = n }, status = median and "ok" or "crash", median = median }
    end
  end
  return rows
end

local function tried(replayed)
  local labels = {}
  for position, row in ipairs(replayed.rows) do
    labels[position] = results.label(row.params) .. " " .. tostring(row.median)
  end
  return labels
end

describe("replay #driverless", function()
  local folder = support.tempdir()
  local file =
    support.write(folder .. "/bowl.jsonl", samples.journal(bowl_rows(), { params = { "A", "B" }, axes = { "n" } }))

  it("tries everything without a budget", function()
    local replayed = replay { file = file }
    assert.same({ 200, 200, 20 }, { #replayed.rows, replayed.size, replayed.counts.crash })
    assert.same({ "grid", "complete", 1 }, { replayed.strategy, replayed.stopped, replayed.fraction })
    assert.same({ A = 3, B = 7, n = 1 }, replayed.winners[1].params)
    assert.same({ A = 6, B = 7, n = 2 }, replayed.best.params)
  end)

  it("searches each axis point within the budget", function()
    local replayed = replay { file = file, budget = { count = 30 }, seed = 3 }
    assert.same({ 60, "model", "count", 3 }, { #replayed.rows, replayed.strategy, replayed.stopped, replayed.seed })
    assert.same(replayed.optimum.params, replayed.best.params)
  end)

  it("says how near it came", function()
    local replayed = replay { file = file, strategy = "grid", budget = { count = 2 } }
    assert.near(((1 + 3 / 64) / (30 + 1 / 64) + (2 + 6 / 64) / (52 + 1 / 64)) / 2, replayed.fraction, 1e-12)
    assert.matches("reached 3.7% of the optimum", tostring(replayed), 1, true)
    assert.equal(0, replay({ file = file, strategy = "grid", budget = { count = 1 } }).fraction)
  end)

  it("takes the same path through every format, in any order of rows", function()
    local function path_through(path)
      return tried(replay { file = path, budget = { count = 15 }, seed = 2 })
    end
    local shuffled = replay { file = file, strategy = "random" }
    for _, ending in ipairs { "csv", "json", "t4.json" } do
      assert.same(path_through(file), path_through(shuffled:save(folder .. "/copy." .. ending)))
    end
  end)

  it("counts seconds in recorded time", function()
    local replayed = replay { file = file, strategy = "grid", budget = { seconds = 100 } }
    assert.same({ "seconds", 5 }, { replayed.stopped, #replayed.rows })
    assert.near(30 + 21 + 52 + 3 / 64, replayed.elapsed, 1e-9)
  end)

  it("follows the recorded objective, and keeps devices apart", function()
    local rows = bowl_rows()
    for _, row in ipairs(rows) do
      row.device, row.params.n, row.metrics =
        row.params.n, nil, { gain = 50 - (row.params.A - 8) ^ 2 - (row.params.B - 4) ^ 2 }
    end
    local header = { params = { "A", "B" }, axes = {}, devices = { { name = "x" }, { name = "y" } } }
    header.objective = { name = "gain", goal = "maximize" }
    local replayed =
      replay { file = support.write(folder .. "/gain", samples.journal(rows, header)), budget = { count = 30 } }
    assert.same({ { A = 8, B = 4 }, { A = 8, B = 4 } }, { replayed.winners[1].params, replayed.winners[2].params })
  end)

  it("gives a repeated point its middle time", function()
    local replayed =
      replay { file = support.write(folder .. "/again", "A,time_ms\n1,9000\n1,1000\n1,\n1,4000\n2,3000\n") }
    assert.same({ "A=1 4.0", "A=2 3.0" }, tried(replayed))
    assert.matches("repeat a point: 3", replayed.notes[1])
  end)

  it("runs a user's function", function()
    local replayed = replay {
      file = file,
      strategy = function(_, evaluate)
        evaluate { A = 3, B = 7 }
      end,
    }
    assert.same({ "A=3 B=7 n=1 1.046875", "A=3 B=7 n=2 11.046875" }, tried(replayed))
  end)

  it("takes a sweep's `quiet`", function()
    assert.same(tried(replay { file = file }), tried(replay { file = file, quiet = true }))
  end)

  it("refuses bad options", function()
    for message, settings in pairs {
      ["file must be a string"] = {},
      ["did you mean 'budget'"] = { file = file, buget = 1 },
      ["decimal must be"] = { file = file, decimal = ";" },
      ["params must be a list of the names of columns"] = { file = file, params = { A = { 1, 2 } } },
      ["must be a table"] = file,
    } do
      support.fails(function()
        replay(settings)
      end, message)
    end
  end)

  describe("as a command", function()
    it("prints and saves the results", function()
      local output, _, code = support.lucl { "replay", file, "--count", "30", "--save", folder .. "/out.json" }
      assert.equal(0, code)
      assert.matches("100.0% of the optimum", output, 1, true)
      assert.equal(60, replay({ file = folder .. "/out.json" }).size)
    end)

    it("compares strategies over seeds", function()
      local output = support.lucl { "replay", file, "--count=40", "--seeds=3", "--strategy=model", "--strategy=grid" }
      assert.matches("model +1.000 +1.000 +3 of 3\ngrid +0.%d+ +0.%d+ +0 of 3", output)
    end)

    it("fails where nothing worked, or on a mistake", function()
      assert.equal(1, select(3, support.lucl { "replay", support.write(folder .. "/none", "A,time_ms\n1,\n") }))
      local _, message, code = support.lucl { "replay", file, "--strategy", "modle" }
      assert.equal(2, code)
      assert.matches("did you mean 'model'", message)
    end)
  end)
end)
