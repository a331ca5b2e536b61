local generator = require "lucl.random"
local journal = require "lucl.results.journal"
local kit = require "spec.sweep.kit"
local support = require "spec.support"

local FIXTURE = "spec/results/fixtures/version-1.jsonl"

describe("a journal #driverless", function()
  local path = support.tempdir() .. "/j.jsonl"

  local function open(content)
    return journal.results(support.write(path, content))
  end

  it("of version 1 can always be opened", function()
    local r = journal.results(FIXTURE)
    assert.same({ ok = 4, build = 2, launch = 2, wrong = 2, overrun = 2, crash = 2, timeout = 2 }, r.counts)
    assert.same({ { "HOW" }, { "n" }, { "half" } }, { r.params, r.axes, r.metrics })
    assert.same({ 32, 64 }, kit.column(r.winners, "n"))
    assert.is_true(r.best.finalist)
    assert.equal(1024 / r.best.median, r.best.bandwidth)
    assert.equal(r.best.median / 2, r.best.metrics.half)
    assert.same({ "complete", "expect", {} }, { r.stopped, r.verified, r.notes })
    assert.is_number(r.gain)
  end)

  it("keeps every float, every name and every kind of value", function()
    local params = { n = 1 << 40, x = 0.1 + 0.2, whole = 2.0, on = false, text = 'a"\n\0é' }
    local header = journal.encode { type = "sweep", params = {}, axes = {}, devices = { { name = "d" } } }
    for _, point in ipairs { params, { n = 3 }, {} } do
      local row = journal.encode { type = "row", key = "k", params = point, status = "ok", median = 1 / 3, device = 1 }
      local read = open(journal.HEADER .. header .. row).rows[1]
      assert.same(point, read.params)
      assert.equal(1 / 3, read.median)
      assert.equal(math.type(point.whole or 1), math.type(read.params.whole or 1))
      assert.matches('"params":{', row)
    end
  end)

  it("forgets stale rows and their finals, and takes a later row with that key as new", function()
    local function row(key, median)
      return journal.encode({ key = key, params = { A = key }, status = "ok", median = median, device = 1 }, "row")
    end
    local content = journal.HEADER
      .. journal.encode({ params = { "A" }, axes = {}, devices = { { name = "d" } } }, "sweep")
      .. row("a", 1)
      .. row("b", 2)
      .. journal.encode({ rows = { { key = "a", median = 1.5 } } }, "finals")
      .. journal.encode({ keys = { "a" } }, "stale")
    assert.same({ "b" }, kit.column(open(content).rows, "A"))
    local rows = open(content .. row("a", 3)).rows
    assert.same({ 2, 3 }, { rows[1].median, rows[2].median })
  end)

  it("reads the same after an editor has saved it", function()
    local content = support.read(FIXTURE)
    local rows = journal.results(FIXTURE).rows
    for _, saved in ipairs {
      "\u{FEFF}" .. content,
      content:gsub("\n", "\r\n"),
      content:gsub("\n", "\n\n"),
      content:sub(1, -2),
    } do
      assert.same(rows, open(saved).rows)
    end
  end)

  it("names a damaged line, and passes over records of a later release", function()
    local content = support.read(FIXTURE)
    assert.matches("line 3 is damaged", open((content:gsub('"type":"start"', '"type":', 1))).notes[1])
    assert.same({}, open(content .. '{"type":"weather","sky":"blue"}\n').notes)
  end)

  it("gives its whole rows wherever it is cut", function()
    local content = support.read(FIXTURE)
    for length = 0, #content, 37 do
      local contents = journal.read(support.write(path, content:sub(1, length)))
      local _, whole = content:sub(1, length + 1):gsub('"type":"row"[^\n]*\n', "")
      assert.equal(whole, #contents.order)
      assert.same({}, contents.damaged)
    end
  end)

  it("gives results or an error that names it, however it is mangled", function()
    local content, random = support.read(FIXTURE), generator.new(11)
    -- stylua: ignore
    local values = {
      "null", "true", "-1", "0", "1e999", "1.5", '""', '"ok"', '"n"', "[]", "[[]]", "[1]", '["x"]',  "[null,1]",
      '[null,"x"]', '{"n":9}', '{"1":2}', "9223372036854775807", ("["):rep(5000), '"\\ud800"',
    }
    local colons = {}
    for at in content:gmatch "[:[]()" do
      colons[#colons + 1] = at
    end
    local function mangle(text)
      local at, way = random(#text), random(5)
      if way == 1 then return text:sub(1, at - 1) .. string.char(random(0, 255)) .. text:sub(at + 1) end
      if way == 2 then return text:sub(1, at) .. text:sub(random(#text)) end
      at = colons[random(way == 3 and 60 or #colons)]
      local old = text:match("^%b{}", at) or text:match("^%b[]", at) or text:match("^[^,}%]]*", at) or ""
      return text:sub(1, at - 1) .. values[random(#values)] .. text:sub(at + #old)
    end
    content = content:match '^(.-"type":"end"[^\n]*\n)'
    for _ = 1, tonumber(os.getenv "LUCL_FUZZ") or 300 do
      local mangled = mangle(random(3) == 1 and mangle(content) or content)
      local ok, r = pcall(open, mangled)
      if ok then
        assert.is_string(tostring(r))
      else
        assert(tostring(r):find(path, 1, true), r)
      end
    end
  end)

  it("leaves the collector as it was, even where it raises", function()
    open(support.read(FIXTURE))
    assert.is_true(collectgarbage "isrunning")
    assert.is_false(pcall(open, journal.HEADER .. "{}\n"))
    assert.is_true(collectgarbage "isrunning")
    collectgarbage "stop"
    finally(function()
      collectgarbage "restart"
    end)
    open(support.read(FIXTURE))
    assert.is_false(collectgarbage "isrunning")
  end)

  it("is read with work and memory in proportion to its rows", function()
    local header = journal.encode { type = "sweep", params = { "A" }, axes = {}, devices = { { name = "d" } } }
    local function cost(count)
      local lines, steps = { journal.HEADER, header }, 0
      for i = 1, count do
        lines[i + 2] = ('{"type":"row","key":"%d","params":{"A":%d},"status":"ok","median":%d,"device":1}\n'):format(
          i,
          i,
          i * 7919 % 10007
        )
      end
      support.write(path, table.concat(lines))
      collectgarbage()
      local before = collectgarbage "count"
      debug.sethook(function()
        steps = steps + 1
      end, "", 1000)
      local r = journal.results(path)
      debug.sethook()
      collectgarbage()
      assert.equal(count, #r.rows)
      return steps, collectgarbage "count" - before
    end
    local steps, memory = cost(500)
    local more_steps, more_memory = cost(5000)
    assert.is_true(more_steps < 12 * steps)
    assert.is_true(more_memory < 15 * memory)
  end)
end)
