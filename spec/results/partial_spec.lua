local cl = require "lucl"
local expect = require "spec.report.expect"
local journal = require "lucl.results.journal"
local samples = require "spec.report.samples"
local support = require "spec.support"

local STARTED = "2020-01-01T00:00:00Z"

local function run(device, ending)
  local header = { params = { "A" }, axes = {}, devices = { { name = device } }, started = STARTED }
  local row = samples.row({ A = 1 }, 1e-3, { key = device, device = 1 })
  return journal.encode(header, "sweep")
    .. journal.encode(row, "row")
    .. (ending and journal.encode(ending, "end") or "")
end

describe("#driverless results that are less than a whole sweep", function()
  for said, fields in pairs {
    ["only shard 2 of 8"] = { shard = { index = 2, count = 8 } },
    ["an unfinished sweep (it was interrupted)"] = { stopped = "interrupt" },
    ["an unfinished sweep (it was killed, or is still running)"] = { started = STARTED, stopped = false },
  } do
    it("are called " .. said .. ", in any format, on standard error", function()
      local sweep = samples.gemm()
      for name, value in pairs(fields) do
        sweep[name] = value or nil
      end
      for _, ending in ipairs { ".json", ".csv", ".t4.json" } do
        local path = sweep:save(support.tempdir() .. "/part" .. ending)
        local stdout, stderr, code = support.lucl { "report", path, "--defines" }
        assert.same({ "-DFAST=1 -DTILE=32 -DWORK=2\n", 0 }, { stdout, code })
        expect.holds(stderr, path .. " holds " .. said)
      end
      local path = sweep:save(support.tempdir() .. "/part.json")
      for _, command in ipairs {
        { "report", path },
        { "report", path, "--header" },
        { "replay", path },
      } do
        assert.equal(1, select(2, select(2, support.lucl(command)):gsub(path:gsub("%p", "%%%0"), "")))
      end
      local stdout, stderr = support.script(("print(require('lucl').tuned(%q).TILE)"):format(path))
      assert.equal("32\n", stdout)
      expect.holds(stderr, said)
    end)
  end

  it("are not those of a sweep that spent its budget", function()
    local path = support.write(support.tempdir() .. "/a.jsonl", journal.HEADER .. run("A", { stopped = "count" }))
    assert.same({ "-DA=1\n", "", 0 }, { support.lucl { "report", path, "--defines" } })
  end)

  it("include a journal with a damaged line", function()
    local text = journal.HEADER
      .. run("A"):gsub("\n", "\n{oops\n", 1)
      .. journal.encode({ stopped = "complete" }, "end")
    local stdout, stderr = support.lucl { "report", support.write(support.tempdir() .. "/a.jsonl", text), "--defines" }
    assert.equal("-DA=1\n", stdout)
    expect.holds(stderr, "has 1 damaged line")
  end)

  it("include a journal whose earlier run, on another device, was killed", function()
    local text = journal.HEADER .. run "Old" .. run("New", { stopped = "complete" })
    expect.holds(tostring(cl.results(support.write(support.tempdir() .. "/a.jsonl", text))), "unfinished on Old")
  end)
end)
