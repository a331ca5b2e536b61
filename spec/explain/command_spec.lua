local cl = require "lucl"
local json = require "lucl.json"
local support = require "spec.support"

local SOURCE = [[
kernel void spread(global float *y, global const float *x) {
  y[get_global_id(0)] = 2 * x[get_global_id(0) * STEP];
}]]

describe("lucl explain #slow #timer", function()
  local folder
  local function lucl(...)
    return support.lucl({ "explain", ... }, { cwd = folder })
  end
  setup(function()
    folder = support.tempdir()
    support.write(folder .. "/spread.cl", SOURCE)
    support.write(
      folder .. "/sweep.lua",
      [[return { file = "spread.cl", params = { STEP = { 1, 8 } }, baseline = { STEP = 8 },
        range = { 1024, local_size = 64 }, args = { cl.array("float", 1024), cl.array("float", 8192) } }]]
    )
  end)

  it("explains a sweep's baseline, or the point that --only names", function()
    local out, err, code = lucl("sweep.lua", "--lanes", "32", "-o", "why.json")
    assert.same({ "", 0 }, { err, code })
    assert.matches("at STEP=8.*1%. uncoalesced: line 2 reads 32 sectors", out)
    assert.equal(8192, json.decode(support.read(folder .. "/why.json")).kernels[1].bytes)
    assert.matches("at STEP=1.*No findings", (lucl("sweep.lua", "--only", "STEP=1")))
  end)

  it("explains a program's kernel, and leaves the program its output and its exit code #layer", function()
    support.write(
      folder .. "/app.lua",
      [[local q = require("lucl").queue()
        local spread = q:build_file("spread.cl", { defines = { STEP = 8 } }):kernel()
        q:run(spread, { 1024, local_size = 64 }, q:buffer("float", 1024), q:buffer("float", 8192)):wait()
        print "done"
        os.exit(3, true)]]
    )
    local out, err, code = lucl("-o", "why.html", "--lanes", "32", "--", support.build .. "/with-lucl", "app.lua")
    assert.same({ "done\n", 3 }, { out, code })
    assert.matches("1 launch, 100%% of kernel time.*uncoalesced: line 2", err)
    assert.matches("<i>2</i><code>  y%[get_global_id", support.read(folder .. "/why.html"))
  end)

  it("says why it explains nothing, and fails", function()
    for words, arguments in pairs {
      ["the sweep launches spread"] = { "sweep.lua", "--kernel", "other" },
      [".html, .json or .txt"] = { "sweep.lua", "-o", "why.csv" },
      ["--only"] = { "--only", "STEP=1", "--", "true" },
      ["OpenCL"] = { "--", "true" },
    } do
      local _, err, code = lucl(table.unpack(arguments))
      assert.matches(words, err, 1, true)
      assert.equal(2, code)
    end
  end)
end)

describe('a sweep with "auto" #slow #timer', function()
  it("counts each configuration, adds up a pipeline, and keeps the counts in its journal", function()
    local y, x = cl.array("float", 256), cl.array("float", 1024):random(1)
    local step = { kernel = "spread", range = 256, args = { y, x } }
    local sweep = { source = SOURCE, params = { STEP = { 0, 4 } }, pipeline = { step, step }, verify = false }
    sweep.bytes, sweep.flops, sweep.objective = "auto", "auto", "bandwidth"
    sweep.journal, sweep.quiet, sweep.precision = support.tempdir() .. "/auto.jsonl", true, 0.5
    for _, resumed in ipairs { false, true } do
      local rows = cl.sweep(sweep).rows
      assert.equal(2, #rows)
      for _, row in ipairs(rows) do
        local bytes = 2 * (1024 + (row.params.STEP == 0 and 4 or 1024))
        assert.same({ bytes, 512, resumed }, { row.bytes, row.flops, row.resumed or false })
      end
    end
  end)
end)
