local expect = require "spec.report.expect"
local json = require "dkjson"
local results = require "lucl.results"
local samples = require "spec.report.samples"
local support = require "spec.support"

local holds = expect.holds

describe("#driverless lucl report", function()
  local folder
  before_each(function()
    folder = support.tempdir()
    samples.gemm():save(folder .. "/gemm.json")
  end)

  local function report(...)
    local stdout, stderr, code = support.lucl({ "report", ... }, { cwd = folder })
    assert(code == 0, stderr)
    return stdout
  end

  local function refuses(why, ...)
    local stdout, stderr, code = support.lucl({ "report", ... }, { cwd = folder })
    holds(stderr, why)
    assert.same({ "", 2 }, { stdout, code })
  end

  it("prints the ranking, or another format", function()
    assert.equal(tostring(samples.gemm()) .. "\n", report "gemm.json")
    holds(report("gemm.json", "--rows", "2"), "n=512\n", "n=2048\n", "… and 9 more.")
    holds(report("gemm.json", "--format", "csv"), ",time_ms,")
  end)

  it("writes each output, and prints nothing", function()
    assert.equal("", report("gemm.json", "-o", "a.md", "-o", "a.html", "--peak", "1000", "20000"))
    holds(support.read(folder .. "/a.md"), "# gemm")
    holds(support.read(folder .. "/a.html"), "20000000000000", "Permission is hereby granted")
  end)

  it("opens our CSV and T4 with the same winners", function()
    for _, name in ipairs { "gemm.csv", "gemm.t4.json" } do
      report("gemm.json", "-o", name)
      assert.equal("-DFAST=1 -DTILE=16 -DWORK=2\n", report(name, "--defines", "--at", "n=512"))
    end
  end)

  it("prints the winner as flags and as a header", function()
    assert.equal("-DFAST=1 -DTILE=32 -DWORK=2\n", report("gemm.json", "--defines"))
    local header =
      "/* Tuned by lucl: gemm at n=512 on Card A, 100 µs. */\n#define FAST 1\n#define TILE 16\n#define WORK 2\n"
    assert.equal(header, report("gemm.json", "--header", "--at", "n=600", "--device", "card"))
    report("gemm.json", "-o", "tuned.h", "--at", "n=512")
    assert.equal(header, support.read(folder .. "/tuned.h"))
  end)

  it("prints what was compiled, where that is more than the parameters", function()
    local more = { defines = { TILE = 32, ON = false, ["F(x)"] = "x+1" }, options = "-cl-mad-enable" }
    results.new({ rows = { samples.row({ TILE = 2, WORK = 4 }, 1, more) } }):save(folder .. "/one.json")
    assert.equal('-DTILE=32 -DWORK=4 -D"F(x)=x+1" -DON=0 -cl-mad-enable\n', report("one.json", "--defines"))
    holds(report("one.json", "--header"), "/* Build with: -cl-mad-enable */\n#define TILE 32\n", "#define F(x) x+1\n")
  end)

  it("keeps a value one value", function()
    local function winner(value, name)
      results.new({ name = name, rows = { samples.row({ T = value }, 1) } }):save(folder .. "/one.json")
    end
    winner "unsigned int; (x)"
    assert.equal('-DT="unsigned int; (x)"\n', report("one.json", "--defines"))
    winner("$(id)", "*/ #error\n")
    refuses("cannot be written safely as a flag", "one.json", "--defines")
    assert.truthy(report("one.json", "--header"):find "^/%*[^*\n]*%*/\n#define T %$%(id%)\n$")
    winner "1\n#include <x>"
    refuses("T", "one.json", "--header")
  end)

  it("refuses a mistake before it writes anything", function()
    refuses("cannot tell a format", "gemm.json", "-o", "a.md", "-o", "a.pdf")
    assert.is_nil(io.open(folder .. "/a.md"))
    refuses("that would overwrite a file", "gemm.json", "-o", "./gemm.json")
    refuses("--at takes AXIS=VALUE", "gemm.json", "--defines", "--at", "512")
    refuses("they need --defines", "gemm.json", "--at", "n=512")
    refuses("absent.jsonl", "absent.jsonl")
  end)

  it("reads a results file as other programs save it again", function()
    local text = support.read(folder .. "/gemm.json"):gsub('"samples":30', '"samples":30.0'):gsub("\n", "\r\n")
    support.write(folder .. "/again.json", "\u{FEFF}" .. text:gsub('"device":1', '"device":1.0'))
    assert.equal(report("gemm.json", "--format", "csv"), report("again.json", "--format", "csv"))
  end)

  it("says what is wrong with a damaged or newer file", function()
    local text = support.read(folder .. "/gemm.json")
    for why, damaged in pairs {
      ["version 2, and this lucl reads version 1"] = text:gsub('"version": 1', '"version": 2'),
      ["'median' is missing or not valid in row 1"] = text:gsub('"median":[^,]*', '"median":"fast"'),
      ["'rows' is missing"] = text:gsub('"rows"', '"lines"'),
      ["not valid JSON"] = text:sub(1, -100),
    } do
      support.write(folder .. "/bad.json", damaged)
      refuses(why, "bad.json")
    end
  end)
end)

describe("#driverless a results file with one value replaced", function()
  it("is reported in every format, or refused with a reason", function()
    local report, saved = require "lucl.report", require "lucl.results.saved"
    local function places(value, found)
      for key, item in pairs(value) do
        found[#found + 1] = { value, key }
        if type(item) == "table" then places(item, found) end
      end
      return found
    end
    local sweep, bench = samples.gemm(), samples.bench("b", 1e-3, { peak = { flops = 1, bandwidth = 1 } })
    sweep.rows, sweep.winners, sweep.ties, sweep.best = { sweep.rows[2], sweep.rows[4], sweep.rows[13] }, {}, {}, nil
    sweep.devices[1].peak, bench.samples = bench.peak, { 1e-3, 2e-3 }
    for _, value in ipairs { sweep, bench, { bench, bench } } do
      local text = report.render(value, "json")
      for position = 1, #places(json.decode(text), {}) do
        for _, wrong in ipairs { "nil", "text", -1, 0.5, true, {}, { { 1 } } } do
          local document = json.decode(text)
          local holder, key = table.unpack(places(document, {})[position])
          holder[key] = wrong ~= "nil" and wrong or nil
          local ok, opened = pcall(saved.from_table, document, "x.json")
          assert(ok or opened:find "x.json is damaged" or opened:find "upgrade lucl", opened)
          for _, format in ipairs(ok and { "markdown", "csv", "t4", "html", "svg" } or {}) do
            local written, why = pcall(report.render, opened, format)
            assert(written, ("%s = %s: %s"):format(key, json.encode(wrong), why))
          end
        end
      end
    end
  end)
end)

describe("#driverless lucl replay", function()
  it("never saves over the file that it reads", function()
    local path = samples.gemm():save(support.tempdir() .. "/gemm.json")
    local before = support.read(path)
    holds(select(2, support.lucl { "replay", path, "--count", "1", "--save", path }), "that would overwrite")
    assert.equal(before, support.read(path))
  end)

  it("saves though nobody reads what it prints", function()
    local folder = support.tempdir()
    samples.gemm():save(folder .. "/gemm.json")
    local command = '"$0" replay gemm.json --save again.json | true'
    support.spawn("sh", { "-c", command, support.build .. "/lucl" }, { cwd = folder })
    assert.equal(32, #json.decode(support.read(folder .. "/again.json")).rows)
  end)
end)
