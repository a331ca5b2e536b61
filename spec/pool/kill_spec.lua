local journal = require "lucl.results.journal"
local kit = require "spec.sweep.kit"
local support = require "spec.support"
local uv = require "luv"

local KILLS = tonumber(os.getenv "LUCL_KILLS") or 5

local function has(path, kind, count)
  return function()
    return #kit.records(path, kind) >= count
  end
end

local function leaves_nothing(mark)
  kit.eventually(function()
    return #kit.marked(mark) == 0
  end)
end

describe("a sweep that is killed", function()
  it("loses no row, doubles none, and leaves no process, whatever the moment #slow", function()
    local folder, random = support.tempdir(), require("lucl.random").new(7)
    local path, size = folder .. "/j.jsonl", 4 * KILLS
    -- Each kill is preceded by more points, so that one may land anywhere from the start to the finals.
    local sweep = kit.file [[
      local values = {}
      for i = 1, tonumber(os.getenv "LUCL_SPEC_POINTS") do values[i] = i end
      return kit.sweep(nil, { params = { HOW = { "good", "wrong" }, V = values }, workers = 2 })]]
    finally(function()
      uv.os_unsetenv "LUCL_SPEC_POINTS"
    end)
    local function launch(points)
      uv.os_setenv("LUCL_SPEC_POINTS", tostring(points // 2))
      return kit.start({ "sweep", sweep, "--journal", path }, folder)
    end
    local began = uv.hrtime()
    assert.equal(0, (launch(4).finish()))
    local span = (uv.hrtime() - began) / 1e6
    for kill = 1, KILLS do
      local before, child = support.read(path), launch(4 * kill + 4)
      if kill % 2 == 1 then
        local starts = #kit.records(path, "start")
        kit.eventually(function()
          return child.ended() or #kit.records(path, "start") > starts
        end)
      end
      uv.sleep(math.floor(random() * span / (kill % 2 == 1 and 8 or 1)))
      child.finish "sigkill"
      leaves_nothing(folder)
      assert.equal(before, support.read(path):sub(1, #before))
    end
    assert.equal(0, (launch(size + 4).finish()))

    local r, keys = journal.results(path), {}
    local starts = {}
    for _, start in ipairs(kit.records(path, "start")) do
      starts[start.key] = (starts[start.key] or 0) + 1
    end
    assert.equal(size + 4, #r.rows)
    for _, row in ipairs(kit.records(path, "row")) do
      -- A configuration is blamed if five kills happen to land in it.
      local deaths = row.status == "crash" and tonumber(row.message:match "^(%d+) earlier runs")
      if deaths then
        assert.is_true(deaths >= 5 and deaths == starts[row.key], row.message)
      else
        assert.equal(row.params.HOW == "good" and "ok" or "wrong", row.status)
      end
    end
    assert.matches("^The parameter V reaches neither[^\n]*$", kit.notes(r))
    for _, row in ipairs(kit.records(path, "row")) do
      assert.is_nil(keys[row.key])
      keys[row.key] = true
    end
    assert.is_true(#kit.records(path, "start") <= #r.rows + KILLS)
    local left = {}
    for name in uv.fs_scandir_next, uv.fs_scandir(folder) do
      left[#left + 1] = name
    end
    assert.same({ "j.jsonl" }, left)
  end)

  it("takes a worker that is inside an endless kernel with it", function()
    if not kit.can_hang() then return pending "an endless kernel would take the GPU down" end
    local folder = support.tempdir()
    local path = folder .. "/j.jsonl"
    local child = kit.start({ "sweep", kit.file "return kit.sweep { 'endless' }", "--journal", path }, folder)
    kit.eventually(has(path, "start", 1))
    assert.is_true(#kit.marked(folder) > 1)
    child.finish "sigkill"
    leaves_nothing(folder)
  end)
end)

describe("a sweep that is interrupted", function()
  for _, signal in ipairs { "sigint", "sigterm" } do
    it("by " .. signal .. " gives the results so far", function()
      if not kit.can_hang() then return pending "an endless kernel would take the GPU down" end
      local folder = support.tempdir()
      local path, sweep = folder .. "/j.jsonl", kit.file "return kit.sweep({ 'good', 'endless' }, { timeout = 600 })"
      local child = kit.start({ "sweep", sweep, "--journal", path }, folder)
      kit.eventually(has(path, "start", 2))
      local code, output = child.finish(signal)
      assert.equal(130, code)
      assert.matches("good", output)
      assert.same({}, kit.marked(folder))
      local r = journal.results(path)
      assert.equal("interrupt", r.stopped)
      assert.same({ "good" }, kit.column(r.rows, "HOW"))
    end)
  end

  it("returns to its caller, and gives Ctrl-C back", function()
    local output = support.lucl {
      kit.file [[
        local uv = require "luv"
        local r = cl.sweep(kit.in_place({ "good", "fine" }, { bytes = function()
          uv.kill(uv.os_getpid(), "sigint")
          return 1
        end }))
        print(r.stopped, #r.rows)
        print(pcall(function()
          uv.kill(uv.os_getpid(), "sigint")
          for _ = 1, 1e9 do end
        end))]],
    }
    assert.matches("^interrupt\t1\nfalse\t.*interrupted!", output)
  end)
end)
