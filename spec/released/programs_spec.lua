-- stored/tuned/work.tuned and the folders in stored/captured/ were written by 6314df9. Never write them again.
local cl = require "lucl"
local json = require "dkjson"
local programs = require "spec.layer.programs"
local support = require "spec.support"

local STORED = support.root .. "/spec/released/stored/"

describe("a stored", function()
  it("tuned file applies, once it names this device", function()
    local device = support.queue().device
    local here = json.encode { name = device.name, driver = device.driver_version }
    local text = support.read(STORED .. "tuned/work.tuned"):gsub('("device":)%b{}', "%1" .. here:gsub("%%", "%%%%"))
    local file = support.write(support.tempdir() .. "/work.tuned", text)
    local command = { programs.path "from_file", "work.cl", "-I headers", 16144, 1 }
    local options = { cwd = STORED .. "tuned" }
    assert.same({ programs.alone(command, options), "" }, { programs.lucl("run --tuned " .. file, command, options) })
  end)

  for _, name in ipairs { "values", "sample", "twice" } do
    it("captured folder sweeps: " .. name, function()
      local sweep = dofile(("%scaptured/%s/sweep.lua"):format(STORED, name))
      sweep.isolate, sweep.quiet, sweep.precision, sweep.budget = false, true, 0.5, { count = 2 }
      local results = cl.sweep(sweep)
      assert.same({ { ok = #results.rows }, "expect" }, { results.counts, results.verified }, tostring(results))
    end)
  end
end)
