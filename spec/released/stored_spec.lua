-- The files in stored/ were written by the first release, 31d8043. Never write them again.
local cl = require "lucl"
local json = require "dkjson"
local support = require "spec.support"

local STORED = support.root .. "/spec/released/stored/"

local function decode(name)
  return (json.decode(support.read(STORED .. name)))
end

-- Asserts that `actual` has all that `expected` has. It may have more.
local function assert_includes(expected, actual, path)
  if type(expected) ~= "table" then return assert.equal(expected, actual, path) end
  assert.is_table(actual, path)
  for key, value in pairs(expected) do
    assert_includes(value, actual[key], path .. "." .. key)
  end
end

local function by_point(rows)
  local found = {}
  for _, row in ipairs(rows) do
    found[("%d %d %d"):format(row.params.EACH, row.params.GROUP, row.params.n)] = row
  end
  return found
end

describe("#driverless what the first release stored", function()
  -- sweep.jsonl.json is what that release read from the journal.
  for name, reading in pairs { ["sweep.json"] = "sweep.json", ["sweep.jsonl"] = "sweep.jsonl.json" } do
    it("opens with every field of the sweep and of its rows: " .. name, function()
      local expected, results = decode(reading), cl.results(STORED .. name)
      assert.equal(12, #results.rows)
      expected.format = nil
      assert_includes(expected, results, "results")
    end)
  end

  for _, name in ipairs { "sweep.csv", "sweep.t4.json" } do
    it("opens with every row, its time and the winners: " .. name, function()
      local expected, results = decode "sweep.json", cl.results(STORED .. name)
      assert.same({ expected.params, expected.axes, expected.counts }, { results.params, results.axes, results.counts })
      assert.equal(expected.devices[1].name, results.devices[1].name)
      local rows = by_point(results.rows)
      for point, row in pairs(by_point(expected.rows)) do
        assert.equal(row.status, rows[point].status)
        assert.near(row.median or 0, rows[point].median or 0, 1e-15)
      end
      for i, winner in ipairs(expected.winners) do
        assert.same(winner.params, results.winners[i].params)
      end
    end)
  end

  for _, name in ipairs { "bench.json", "compare.json" } do
    it("is written again with every field: " .. name, function()
      local copy = cl.results(STORED .. name):save(support.tempdir() .. "/copy.json")
      assert_includes(decode(name), json.decode(support.read(copy)), name)
    end)
  end
end)

describe("what the first release wrote for other programs", function()
  local function types(object)
    local found = {}
    for key, value in pairs(object) do
      found[key] = type(value) == "table" and types(value) or type(value)
    end
    return found
  end

  it("is still written as a trace, with the same events and members", function()
    local q = support.queue()
    local twice = q:build("kernel void twice(global float *y) { y[get_global_id(0)] *= 2; }"):kernel()
    local y = q:buffer("float", 4096)
    local path = support.tempdir() .. "/trace.json"
    cl.record(function()
      q:write(y, cl.array("float", 4096))
      q:run(twice, 4096, y)
      q:read(y)
    end):save(path)
    local old, new = decode "trace.json", json.decode(support.read(path))
    assert_includes(old.otherData, new.otherData, "otherData")
    local events = {}
    for _, event in ipairs(new.traceEvents) do
      events[event.ph .. " " .. event.name] = types(event)
    end
    for _, event in ipairs(old.traceEvents) do
      local label, expected = event.ph .. " " .. event.name, types(event)
      if expected.args then expected.args.bytes_a_second = nil end -- absent where a transfer is too short to time
      if event.cat ~= "wait" then assert_includes(expected, events[label], label) end
    end
  end)

  it("is still written as a peak, with the same members #slow", function()
    if support.driver == "oclgrind" or support.sanitized then return pending "a peak takes too long here" end
    local old, new = decode "peak.json", json.decode((support.lucl { "peak", "--json" }))
    assert.same({ old.format, old.version }, { new.format, new.version })
    if not support.queue().device:has "cl_khr_fp64" then old.peaks[1].double_flops = nil end
    assert_includes(types(old), types(new), "peak")
  end)
end)
