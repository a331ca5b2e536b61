local support = require "spec.support"

local SCRIPT = [[
  if os.getenv "ODD" then assert(os.setlocale("odd", "numeric") and os.setlocale("odd", "ctype")) end
  local cl, journal = require "lucl", require "lucl.results.journal"
  local sweep = require("spec.report.samples").gemm()
  for _, row in ipairs(sweep.rows) do
    row.params.WORK = row.params.WORK + 0.5
  end
  sweep.values.WORK = { 1.5, 2.5 }
  print(sweep, journal.encode(sweep.rows[1], "row"))
  for _, ending in ipairs { ".json", ".t4.json", ".csv", ".md", ".h", ".svg", ".html" } do
    local path = sweep:save(os.getenv "FOLDER" .. "/a" .. ending)
    io.write(io.open(path):read "a")
    if ending:find "json" or ending == ".csv" then print(cl.results(path)) end
  end
]]

describe("#driverless under a decimal comma", function()
  it("journals and reports are written and read the same", function()
    local function run(env)
      env.FOLDER = support.tempdir()
      local stdout, stderr, code = support.script(SCRIPT, { env = env })
      assert(code == 0, stderr)
      return stdout
    end
    local odd = require("lucl.tables").copy(support.odd_locale(), { ODD = "1" })
    local plain = run {}
    assert.matches("#define WORK 2%.5", plain)
    assert.is_true(plain == run(odd))
  end)
end)

local SWEEP = [[
  if os.getenv "ODD" then
    assert(os.setlocale("odd", "numeric") and os.setlocale("reversed", "collate"))
    assert("b" < "a")
  end
  local cl = require "lucl"
  local results = cl.sweep {
    source = "kernel void k(global float *y) { *y = alpha * Beta * Gamma * delta; }",
    params = { alpha = { 0.5 }, Beta = { 1, 2 } },
    axes = { n = { 0.25, 0.75 }, Z = { 1 } },
    where = function(p) return p.n < 0.5 end,
    defines = { Gamma = 1.5, delta = 2 },
    range = 1,
    args = { cl.array("float", 1) },
    expect = function(p) return { { 1.5 * p.Beta } } end,
    journal = os.getenv "FOLDER" .. "/k.jsonl",
    precision = 0.5,
    quiet = true,
  }
  local header = io.open(results:save(os.getenv "FOLDER" .. "/k.h")):read "a"
  print(table.concat(results.params, " "), table.concat(results.axes, " "), results.notes[1])
  print((header:match "#define.*":gsub("Beta %d", "Beta")))
  io.stderr:write(tostring(results.rows[1].resumed and results.rows[2].resumed))
]]

-- Adds the locale "reversed", in which text sorts from z to A.
local function add_reversed(folder)
  local lines = { "LC_COLLATE\norder_start forward" }
  for code = 127, 0, -1 do
    table.insert(lines, ("<U%04X>"):format(code))
  end
  support.write(folder .. "/order", table.concat(lines, "\n") .. "\norder_end\nEND LC_COLLATE\n")
  support.spawn("localedef", { "-c", "-f", "./map", "-i", "./order", "./reversed" }, { cwd = folder })
end

describe("under a decimal comma and another order of letters #timer", function()
  it("a sweep has the same columns, defines and notes, and resumes its journal", function()
    local env = { FOLDER = support.tempdir(), LOCPATH = support.odd_locale().LOCPATH }
    add_reversed(env.LOCPATH)
    local plain = support.script(SWEEP, { env = env })
    assert.matches("^Beta alpha\tZ n\t.*Z=1 n=0%.75.*#define alpha 0%.5\n#define Gamma 1%.5\n#define delta 2", plain)
    env.ODD = "1"
    assert.same({ plain, "true", 0 }, { support.script(SWEEP, { env = env }) })
  end)
end)
