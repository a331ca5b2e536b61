-- The scripts and command lines here were written against the first release, and print what it printed.
-- Change them only by an upgrade step that CHANGELOG.md gives.
local support = require "spec.support"

local HERE = support.root .. "/spec/released/"

local CORE = [[
6.0	32	kernel	grow	complete	grow
8	int	32	36	1	8	3
true	false
0.30213904380798	302
3 4 0 5 0 0 9 9	32
2 3 6 7
8
2d	uchar4	255 0 0 255	linear
2x4	8.0
false	CL_BUILD_PROGRAM_FAILURE	-11	true
]]

local TIMING = [[
bench	root	5	samples	bench.json
compare	5	root #2
root	kernel	1	1	4	-1.5
root	false
]]

local folder
local function prepare()
  folder = support.tempdir()
  support.spawn("cp", { "-R", HERE .. "scripts/.", HERE .. "stored/.", folder })
end

local function lucl(line, expected_code)
  local args = {}
  for word in line:gmatch "%S+" do
    args[#args + 1] = word
  end
  local stdout, stderr, code = support.lucl(args, { cwd = folder })
  assert.equal(expected_code or 0, code, line .. "\n" .. stderr)
  return stdout
end

describe("what was written against the first release", function()
  before_each(prepare)

  it("builds, launches and transfers", function()
    assert.equal(CORE, lucl "core.lua")
  end)

  it("times and records", function()
    assert.equal(TIMING, lucl "timing.lua")
  end)

  it("sweeps in shards, and merges them #slow", function()
    local flags = " --only n=192 --only EACH=1,2 --only GROUP=4 --strategy grid --seed 2 --timeout 60 --workers 1 -q"
    lucl("sweep scale.lua --shard 1/2 --device 1 --count 10 --seconds 600" .. flags)
    lucl("sweep scale.lua --shard 2/2 --device 1 --count 10 --seconds 600 --no-isolate" .. flags)
    lucl "merge scale.shard-1-of-2.jsonl scale.shard-2-of-2.jsonl -o all.jsonl --save all.csv"
    local _, rows = support.read(folder .. "/all.csv"):gsub(",ok,", "")
    assert.equal(2, rows)
  end)

  it("lists devices", function()
    assert.matches("max_work_group_size", lucl "devices 1 --info")
    assert.matches("^lucl %d", lucl "--version")
  end)
end)

describe("#driverless what was written against the first release", function()
  before_each(prepare)

  it("ships and replays a sweep", function()
    assert.equal("2\t4\t192\t5.63e-07\n2\t8\t1.0\t12\t2\n4\treplay.md\n", lucl "tuning.lua .")
    assert.equal("-DEACH=2 -DGROUP=4\n", lucl "report sweep.jsonl --defines --at n=200 --nearest --device skylake")
    assert.matches("\n#define EACH 2\n#define GROUP 8\n", lucl "report sweep.json --header")
    assert.matches(
      "random +0%.969 +0%.939",
      lucl "replay sweep.csv --count 3 --seeds 2 --strategy random --strategy grid"
    )
  end)

  it("converts and compares results", function()
    lucl "report sweep.jsonl -o a.html --output a.csv --save a.json -o a.t4.json -o a.md -o a.txt -o a.h --peak 10 100"
    assert.matches("679 ns", lucl "report a.json --format markdown --rows 1")
    assert.matches("12 same", lucl "diff sweep.json a.json --all --threshold 1")
    assert.matches("same", lucl "diff bench.json bench.json --format markdown")
    lucl("diff sweep.json missing.json", 2)
  end)
end)
