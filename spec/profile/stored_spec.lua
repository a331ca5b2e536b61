-- stored/profile.json was written by 6314df9. Never write it again.
local cl = require "lucl"
local programs = require "spec.layer.programs"
local support = require "spec.support"

local STORED = support.root .. "/spec/released/stored/profile.json"

describe("#driverless a stored profile", function()
  it("opens with its kernel's times and device", function()
    local rows = cl.results(STORED).rows
    assert.same({ 1, "spread", 5.869e-06 }, { #rows, rows[1].params.name, rows[1].median })
  end)

  it("passes lucl diff against itself, and fails against one that is slower", function()
    programs.holds(programs.lucl("diff " .. STORED .. " " .. STORED), "spread")
    local slower = support.write(
      support.tempdir() .. "/slower.json",
      (support.read(STORED):gsub("e%-05", "e-02"):gsub("e%-06", "e-03"))
    )
    programs.holds(programs.lucl("diff " .. STORED .. " " .. slower, nil, { code = 1 }), "spread", "slower")
  end)
end)
