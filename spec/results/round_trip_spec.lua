local cl = require "lucl"
local json = require "lucl.json"
local journal = require "lucl.results.journal"
local random = require "lucl.random"
local results = require "lucl.results"
local schema = require "lucl.results.schema"
local support = require "spec.support"
local tables = require "lucl.tables"

-- Names that the formats use themselves, and values that read like something else.
-- stylua: ignore
local NAMES = {
  "TILE", "n", "time", "time_ms", "Time (ms)", "status", "status_", "rank", "verdict", "samples", "median", "mean",
  "bytes", "bytes_per_s", "flops", "bandwidth", "throughput", "energy", "elapsed_s", "message", "kernel", "device",
  "axes", "format", "objective", "about", "defines", "time_ci_low", "net_ms", "a b", "=x", "'q", "#", "a,b;c", "µ\255",
  "total",
}
-- stylua: ignore
local VALUES = {
  0, 1, -1, 16, 1 << 62, math.mininteger, 2.0, 0.1, 0.1 + 0.2, -1e-300, 1e15, true, false, "", " ", "1", "007", "1.0",
  "1e3", "1,5", "16,128", "0x10", "true", "FALSE", "nan", "#N/A", "# x", "time_ms", "total", "=1+1", "'", " a ", 'a"b',
  "a\r\nb", "\t", "\0", "caf\233", "é", "float4", "[1,2]", "lucl-csv-2",
}

-- stylua: ignore
local PIECES = {
  "0", "1", "000", ".", ",", ";", "|", "-", "+", "e", "'", '"', " ", "\t", "\n", "\r", "#", "=", "_", "ms", "time", "a",
  "A", "%", "\\", "\u{A0}", "\u{FEFF}", "\u{10FF41}", "\255", "{", "[",
}

local function random_text(draw)
  local pieces = {}
  for i = 1, draw(4) do
    pieces[i] = PIECES[draw(#PIECES)]
  end
  return table.concat(pieces)
end

local function random_sweep(draw)
  local function take(pool, count)
    local left, taken, known = tables.copy(pool), {}, tables.set(pool)
    for _ = 1, draw(3) == 1 and #pool or 0 do
      local new = pool == VALUES and draw(4) == 1 and (draw() - 0.5) * 10.0 ^ (draw(40) - 20) or random_text(draw)
      if not known[new] then table.insert(left, new) end
      known[new] = true
    end
    for i = 1, count do
      taken[i] = table.remove(left, draw(#left))
    end
    return taken
  end
  local names = take(NAMES, 4)
  local sweep = {
    name = "k",
    params = table.move(names, 1, draw(2), 1, {}),
    axes = table.move(names, 3, 1 + draw(3), 1, {}),
    metrics = take(NAMES, draw(4) - 1),
    devices = {
      { name = "A", platform = "P", driver = "1" },
      ({ { name = "A", platform = "Q", driver = "1" } })[draw(3)],
    },
    values = {},
    rows = {},
    stopped = "complete",
  }
  local variables = table.move(sweep.axes, 1, #sweep.axes, #sweep.params + 1, tables.copy(sweep.params))
  for _, name in ipairs(variables) do
    sweep.values[name] = take(VALUES, draw(3))
  end
  local choices = table.move(sweep.metrics, 1, #sweep.metrics, 4, { "median", "throughput", "energy" })
  sweep.objective = { name = choices[draw(#choices)], goal = draw(2) == 1 and "minimize" or "maximize" }
  local has_flops, has_energy = draw(2) == 1, draw(2) == 1
  for i = 1, draw(10) do
    local status = draw(3) > 1 and "ok" or schema.STATUSES[draw(#schema.STATUSES)]
    local row = { params = {}, status = status, device = draw(#sweep.devices), elapsed = i }
    for _, name in ipairs(variables) do
      row.params[name] = sweep.values[name][draw(#sweep.values[name])]
    end
    if status == "ok" then
      row.median = draw(999999) * 1e-9
      row.ci = { row.median * 0.9, row.median * 1.2 }
      row.flops = has_flops and draw(100) or nil
      row.energy = has_energy and draw() or nil
      row.finalist = draw(4) == 1 or nil
      row.warnings = draw(8) == 1 and { { kind = "timer", message = "timer" } } or nil
      row.defines = draw(4) == 1 and { D = VALUES[draw(#VALUES)] } or nil
      row.metrics = {}
      for _, name in ipairs(sweep.metrics) do
        row.metrics[name] = name == sweep.objective.name and draw() - 0.5 or VALUES[draw(#VALUES + 1)]
      end
    end
    sweep.rows[i] = row
  end
  return results.new(sweep)
end

local function save_journal(sweep, path)
  local header, finals = { type = "sweep" }, {}
  for _, field in ipairs(schema.HEADER) do
    header[field] = sweep[field]
  end
  local lines = { journal.HEADER, journal.encode(header) }
  for i, row in ipairs(sweep.rows) do
    local record = tables.copy(row, { key = tostring(i) })
    if row.finalist then table.insert(finals, record) end
    table.insert(lines, journal.encode(record, "row"))
  end
  table.insert(lines, journal.encode({ rows = finals }, "finals"))
  return support.write(path, table.concat(lines))
end

-- As JSON, in which 1, 1.0 and "1" all differ.
local function essence(sweep)
  local positions, rows, winners = {}, {}, {}
  for i, row in ipairs(sweep.rows) do
    positions[row] = i
    local score = row.score and ("%.9g"):format(row.score)
    rows[i] = json.encode { row.params, row.status, row.device, row.metrics or {}, row.defines or {}, score }
  end
  for i, group in ipairs(sweep.groups) do
    winners[i] = { positions[group.best] or false, #group.ties }
  end
  local names = { params = sweep.params, axes = sweep.axes, metrics = sweep.metrics }
  return { rows = rows, winners = winners, best = positions[sweep.best], objective = sweep.objective, names = names }
end

describe("#driverless results that are saved and opened", function()
  for _, ending in ipairs { ".json", ".t4.json", ".csv", ".jsonl" } do
    it("have the same winners, objective and values as " .. ending .. ", over seeded random sweeps", function()
      local path = support.tempdir() .. "/sweep" .. ending
      for seed = 1, tonumber(os.getenv "LUCL_FUZZ") or 300 do
        local sweep = random_sweep(random.new(seed))
        local save = ending == ".jsonl" and save_journal or sweep.save
        local ok, again = pcall(cl.results, save(sweep, path))
        local context = ("seed %d:\n%s"):format(seed, support.read(path))
        assert(ok, ("%s\n%s"):format(again, context))
        assert.same(essence(sweep), essence(again), context)
      end
    end)
  end
end)

describe("#driverless whole numbers that another program has respelled in a CSV", function()
  local function flags_after(from, to)
    local rows = {
      { params = { TILE = 16, ALPHA = 2.0, SHARE = 1 }, status = "ok", median = 1e-3 },
      { params = { TILE = 32, ALPHA = 0.5, SHARE = 0.5 }, status = "ok", median = 2e-3 },
    }
    local sweep = results.new { name = "k", params = { "TILE", "ALPHA", "SHARE" }, rows = rows, stopped = "complete" }
    local path = sweep:save(support.tempdir() .. "/k.csv")
    local text, count = support.read(path):gsub(from, to)
    assert.equal(1, count)
    return support.lucl { "report", support.write(path, text), "--defines" }
  end

  it("are read as they were saved", function()
    local flags = "-DTILE=16 -DALPHA=2.0 -DSHARE=1\n"
    assert.same({ flags, "", 0 }, { flags_after("\n16,2.0,1,", "\n16,2,1,") })
    assert.same({ flags, "", 0 }, { flags_after("\n16,2.0,1,", "\n16,2.00,1.0,") })
  end)

  it("are not shipped where the file cannot tell", function()
    local flags, message, code = flags_after("\n16,(.*)\n32,", "\n16.0,%1\n32.0,")
    assert.same({ "", 2 }, { flags, code })
    assert.matches("whole values of TILE are spelled as floats", message)
  end)
end)

describe("a sweep that is saved and opened #timer", function()
  it("has the same winners, objective, values and flags in every format", function()
    local folder = support.tempdir()
    local sweep = cl.sweep {
      source = "kernel void k(global float *y) { *y = status * SCALE; }",
      params = { status = { 0.1 + 0.2, 2.0 }, time_ms = { "caf\233", "007" } },
      axes = { rank = { 64, 16, 8 } },
      where = function(p)
        return p.rank ~= 16
      end,
      defines = function(p)
        return { SCALE = p.rank / 3 }
      end,
      metrics = {
        time = function(p)
          return p.status + #p.time_ms / 7
        end,
      },
      objective = { maximize = "time" },
      verify = false,
      range = 1,
      args = { cl.array("float", 1) },
      journal = folder .. "/k.jsonl",
      precision = 0.5,
      quiet = true,
    }
    local flags = support.lucl { "report", sweep:save(folder .. "/k.json"), "--defines" }
    assert.equal('-Dstatus=2.0 -Dtime_ms="caf\233" -DSCALE=2.6666666666666665\n', flags)
    local paths = { folder .. "/k.jsonl", sweep:save(folder .. "/k.csv"), sweep:save(folder .. "/k.t4.json") }
    for _, path in ipairs(paths) do
      local again = cl.results(path)
      assert.same({ essence(sweep), { { rank = 16 } } }, { essence(again), again.ruled_out })
      assert.equal(flags, (support.lucl { "report", path, "--defines" }))
    end
  end)
end)
