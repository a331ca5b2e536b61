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
