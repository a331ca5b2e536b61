local csv = require "lucl.csv_cells"
local generator = require "lucl.random"
local readers = require "lucl.results.readers"
local replay = require "lucl.search.replay"
local report = require "lucl.report"
local results = require "lucl.results"
local samples = require "spec.search.samples"
local support = require "spec.support"

describe("reading recorded times #driverless", function()
  local path = support.tempdir() .. "/it's a $(file)"

  local function read(text, hints)
    return readers.read(support.write(path, text), hints)
  end

  local function essence(rows)
    local lines = {}
    for position, row in ipairs(rows) do
      lines[position] = ("%s %s %.9g"):format(results.identity(row.params), row.status, row.median or 0)
    end
    return lines
  end
  local expected = essence(samples.rows())

  local function refused(text, ...)
    support.fails(function()
      replay { file = support.write(path, text) }
    end, path, ...)
  end

  local function gzipped(text)
    return (support.spawn("gzip", { "-c" }, { input = text }))
  end

  for name, text in pairs(samples.all()) do
    it("takes " .. name .. ", also as Windows saves it", function()
      assert.same(expected, essence(read(text).rows))
      assert.same(expected, essence(read("\u{FEFF}" .. text:gsub("\n", "\r\n")).rows))
      if name ~= "journal" then assert.same(expected, essence(read(gzipped(text)).rows)) end
    end)
  end

  local german = samples.plain:gsub(",", ";"):gsub("%.", ",")
  for name, text in pairs {
    ["semicolons and decimal commas"] = german,
    ["semicolons and decimal points"] = samples.plain:gsub(",", ";"),
    ["marked thousands"] = german:gsub("1234", "1.234"):gsub("1024", "1\u{A0}024"),
    ["thousands in quotes"] = samples.plain:gsub("1234.5", '"1,234.50"'):gsub("1024", '"1,024"'),
    ["decimal commas in quotes"] = samples.plain:gsub("(%d+)%.(%d+)", '"%1,%2"'),
    ["tabs"] = samples.plain:gsub(",", "\t"),
    ["old line ends"] = samples.plain:gsub("\n", "\r"),
    ["no last line end"] = samples.plain:sub(1, -2),
    ["titles"] = 'sep=;\nTimes on a 17" laptop, in time_ms;;;;\n;;;;\n' .. german,
    ["blank rows and columns"] = german:gsub("[^\n]+", ";%0;;\n;;;\n"),
    ["every cell in quotes"] = samples.plain:gsub("[^,\n]+", '"%0"'),
    ["padding"] = samples.plain:gsub(",", " , "),
    ["another letter case"] = samples.plain:gsub("time_ms", "Time (MS)"):gsub("true", "TRUE"),
    ["the time first"] = samples.plain:gsub("([^\n]+),([^,\n]*)\n", "%2,%1\n"),
    ["formatted numbers"] = samples.plain:gsub("16,", "16.00,"):gsub("3.875", "3.875E+00"):gsub("0.25", "0.25 ms"),
    ["a word for a failure"] = samples.plain:gsub(",\n", ",#N/A\n"),
    ["a failure with no last comma"] = samples.plain:gsub(",\n", "\n"),
    ["a comment, a total and a remark"] = samples.plain:gsub("\n32", "\n# again\n32") .. "Total,,,,1238.6\nOn Monday\n",
    ["a second header"] = samples.plain:gsub("\n32", "\nTILE,mode,scale,fast,time_ms\n32"),
    ["a measurement after the time"] = samples.plain:gsub("\n", ",7\n"):gsub("ms,7", "ms,watts"),
  } do
    it("takes CSV with " .. name, function()
      assert.same(expected, essence(read(text).rows))
    end)
  end

  it("says which columns it did not take, and lets them be chosen", function()
    local text = "A,time_ms,B,watts\n1,5,1,90\n1,6,2,91\n2,7,1,92\n2,8,2,93\n"
    assert.same({ { "A", "B" }, { "Not taken as parameters: watts." } }, { read(text).params, read(text).notes })
    assert.same({ "watts" }, read(text, { params = { "WATTS" } }).params)
    support.fails(function()
      read(text, { params = { "wats" } })
    end, "did you mean 'watts'")
  end)

  it("asks for the decimal mark where it is in doubt", function()
    local text = "A;time_ms\n1;1.234\n2;12.500\n"
    refused(text, "line 2", "'1.234'", "--decimal")
    assert.near(1.234e-3, read(text, { decimal = "." }).rows[1].median, 1e-15)
    assert.near(1.234, read(text, { decimal = "," }).rows[1].median, 1e-15)
  end)

  it("keeps pairs of numbers as text", function()
    assert.equal("16,128", read('A,time_ms\n"16,128",1\n"16,8",2\n').rows[1].params.A)
  end)

  it("reads only decimal numbers", function()
    for _, cell in ipairs { "", "-", ".", "0x10", "1e", "1e999", "1,23", "0,123", "1.2.3", "e5", "1 2", "inf" } do
      assert.is_nil(csv.number(cell, "."), cell)
    end
    assert.equal(-1234567.5, csv.number("-1'234'567,5", ","))
  end)

  it("gets back what lucl wrote as CSV, whatever its text", function()
    local values, rows = { "=1+1", "'x", 'a,"b"\nc', "", " a ", "16,128", -3, 2.0 }, {}
    for position, value in ipairs(values) do
      rows[position] = {
        params = { ["-D"] = value, status = 1, n = position % 2 },
        status = "ok",
        median = position,
        ci = { position - 0.5, position + 2 },
        metrics = { registers = 32 },
        bytes = 8,
        device = position % 2 + 1,
        finalist = position == 4 or nil,
      }
    end
    rows[1] = { params = rows[1].params, status = "build", message = "line 1;\nline 2" }
    local sweep = results.new { rows = rows, axes = { "n" }, devices = { { name = "A" }, { name = "B" } } }
    local text = report.render(sweep, "csv")
    local again = results.new(read(text))
    assert.same(essence(rows), essence(again.rows))
    assert.same(essence(sweep.winners), essence(again.winners))
    assert.equal(text, report.render(again, "csv"))
  end)

  it("takes a cache that Kernel Tuner has not closed", function()
    local fields = read(samples.cache:sub(1, -4) .. ",")
    assert.same(expected, essence(fields.rows))
    assert.same({ "copy", "A card", 2 }, { fields.name, fields.devices[1].name, fields.rows[1].samples })
  end)

  it("names the cause where a file cannot be read", function()
    for message, text in pairs {
      ["is empty"] = " \n",
      ["no configurations"] = "A,time_ms\n",
      ["no header row with a time_ms column"] = "A,time\n1,2\n",
      ["line 3: time_ms is 'slow'"] = "A,time_ms\n1,2\n2,slow\n",
      ["line 3: time_ms is '2,5'"] = "A;time_ms\n1;2.5\n2;2,5\n",
      ["line 2: 3 cells, but the header has 2"] = "A,time_ms\n1,2,5\n",
      ["line 4: a quote is never closed"] = 'A,time_ms\n"x\ny",1\n"2,2\n',
      ["line 2: a time must be above 0"] = "A,time_ms\n1,-1\n",
      ["line 3: B has no value"] = "A,B,time_ms\n1,2,3\n1",
      ["line 2: A is #DIV/0!"] = "A,time_ms\n#DIV/0!,1\n",
      ["limit of 1024 columns"] = ("A,"):rep(1024) .. "time_ms\n",
      ["limit of 2000000 lines"] = "A,time_ms" .. ("\n1"):rep(2000001),
      ["two columns called A"] = "A,A,time_ms\n1,2,3\n",
      ["lucl-csv-2"] = "A,time_ms,format\n1,2,lucl-csv-2\n",
      ["its columns moved"] = "status,A,time_ms,format\nok,1,2,lucl-csv-1\n",
      ["save it as UTF-8"] = "\255\254" .. samples.plain:gsub(".", "%0\0"),
      ["save it as CSV"] = "PK\3\4\0",
      ["damaged or cut short"] = gzipped(samples.t4):sub(1, -20),
      ["unpack it first"] = gzipped(samples.journal(samples.rows())),
      ["not valid JSON"] = samples.t4:sub(1, -30),
      ["nested too deeply"] = ("["):rep(1000000),
      ["not lucl's results, T4 results or"] = '{"a": 1}',
      ["T4 of version 2.0.0"] = samples.t4:gsub("1.0.0", "2.0.0"),
      ["result 5: 'W' is not a unit of time"] = samples.t4:gsub("Microseconds", "W"),
      ["lacks TILE"] = samples.t4:gsub('"TILE": 32,', ""),
      ["holds a bench"] = report.render({ name = "copy", median = 1 }, "json"),
    } do
      refused(text, message)
    end
    for _, missing in ipairs { path .. "?", support.tempdir() } do
      support.fails(function()
        readers.read(missing)
      end, "cannot read", missing)
    end
  end)

  it("refuses a file past the limit, packed or not", function()
    local limit = readers.MAX_BYTES
    finally(function()
      readers.MAX_BYTES = limit
    end)
    readers.MAX_BYTES = 1024
    refused(samples.plain:rep(99), "limit of 1 KiB")
    refused(gzipped(samples.plain:rep(99)), "limit of 1 KiB")
  end)

  it("gives results or a clear error for mangled files #slow", function()
    -- stylua: ignore
    local splices = {
      "", ",", ";", '"', "\n", "\r", "-", "0", "1e999", "-1", "9223372036854775808", "0.5", "null", "true", "[]", "{}",
      "[null,1]", '{"n":2}', '"x"', "NaN", "%", "'", "\255", "time_ms", "status", "#",
    }
    local random, outcomes = generator.new(1), { [true] = 0, [false] = 0 }
    local all, names = samples.all(), {}
    for name in pairs(all) do
      names[#names + 1] = name
    end
    table.sort(names)
    for _ = 1, tonumber(os.getenv "LUCL_FUZZ") or 3000 do
      local text = all[names[random(#names)]]
      for _ = 1, random(3) do
        local at, splice = random(#text + 1), splices[random(#splices)]
        local shape = ({ "^.?", "^[^\n]*", "%f[%w.-][%w.-]+", '%f["]"[%w_ ]*"', "%b[]", "%b{}", "^" })[random(7)]
        text = text:sub(1, at - 1) .. text:sub(at):gsub(shape, splice:gsub("%%", "%%%%"), 1)
      end
      local ok, problem = pcall(function()
        return tostring(replay { file = support.write(path, text), strategy = "random", budget = { count = 3 } })
      end)
      assert(ok or problem:find(path, 1, true), ("%s\n%s"):format(problem, text))
      outcomes[ok] = outcomes[ok] + 1
    end
    assert.is_true(outcomes[true] > 300 and outcomes[false] > 300)
  end)
end)
