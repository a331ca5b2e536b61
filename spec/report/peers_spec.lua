local json = require "dkjson"
local report = require "lucl.report"
local results = require "lucl.results"
local samples = require "spec.report.samples"
local support = require "spec.support"

local VALIDATE = [[
import importlib.util, json, jsonschema, pathlib, sys
package = pathlib.Path(importlib.util.find_spec("kernel_tuner").origin).parent
schema = json.loads((package / "schema/T4/1.0.0/results-schema.json").read_text())
def refuse(constant): raise ValueError(constant)
for path in sys.argv[1:]:
    document = json.load(open(path, encoding="utf-8"), parse_constant=refuse)
    jsonschema.validate(document, schema)
    print(len(document["results"]))
]]

local READ_CSV = [[
import csv, json, sys
print(json.dumps(list(csv.DictReader(open(sys.argv[1], encoding="utf-8", newline=""), strict=True))))
]]

local function python(source, paths)
  local stdout, stderr, code =
    support.spawn(support.root .. "/build/peers/bin/python", { "-c", source, table.unpack(paths) })
  assert(code == 0, stderr)
  return stdout
end

describe("#python #driverless other programs", function()
  it("find our T4 valid against the schema that Kernel Tuner ships", function()
    local rows, paths = { samples.row({}, 1, { metrics = { nan = 0 / 0, flag = false }, build_time = 0.5 }) }, {}
    for i, status in ipairs(require("lucl.results.schema").STATUSES) do
      rows[i + 1] = samples.row({ n = i }, 1, { status = status })
    end
    local odd, empty, bench = results.new { rows = rows }, results.new { rows = {} }, samples.bench("b", 1)
    for i, value in ipairs { samples.gemm(), samples.hostile(), odd, empty, bench, samples.comparison() } do
      paths[i] = report.save(value, support.tempdir() .. "/results.t4.json")
    end
    assert.equal("32\n3\n8\n0\n1\n2\n", python(VALIDATE, paths))
  end)

  it("parse our SVG, in which users' text is only text", function()
    local source = "import sys, xml.etree.ElementTree as T; print(*(e.text for e in T.parse(sys.argv[1]).iter()))"
    local sweep = samples.hostile()
    sweep.name = "<b>&\u{FFFF}\255\1"
    local texts = python(source, { sweep:save(support.tempdir() .. "/hostile.svg") })
    assert.truthy(texts:find("<b>&", 1, true) and texts:find(samples.HOSTILE, 1, true))
  end)

  it("read our CSV cell for cell", function()
    local rows = json.decode(python(READ_CSV, { samples.hostile():save(support.tempdir() .. "/hostile.csv") }))
    assert.same({ "'=1+1", "-1", "1" }, { rows[1][samples.HOSTILE], rows[1].X, rows[1].time_ms })
    assert.same({ 3, "'=" .. samples.HOSTILE, "lucl-csv-1" }, { #rows, rows[3].kernel, rows[3].format })
    assert.equal("'-" .. samples.HOSTILE .. "\n\u{FFFD}[2J\u{FFFD}\u{FFFD}end", rows[3].message)
  end)
end)
