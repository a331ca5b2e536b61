local journal = require "lucl.results.journal"
local kit = require "spec.sweep.kit"
local support = require "spec.support"

describe("several devices", function()
  local function sweep_on(drivers)
    local path = support.tempdir() .. "/j.jsonl"
    local words = {
      "sweep",
      kit.file((kit.EIGHT:gsub("expect = false", "%0, devices = { 'Portable' }, quiet = false"))),
      "--journal",
      path,
    }
    local _, stderr, code = support.lucl(words, { env = { POCL_DEVICES = drivers } })
    assert(code == 0, stderr)
    return journal.results(path), stderr
  end

  it("share a sweep where they are alike", function()
    if support.driver ~= "pocl" then return pending "only PoCL can show one device twice" end
    local r, stderr = sweep_on "basic basic"
    assert.matches("on 2 × ", stderr)
    assert.equal(kit.ALL_EIGHT, kit.identities(r.rows))
    assert.equal(1, #r.winners)
    -- Each device makes its own two builds.
    local builds = 0
    for _, row in ipairs(r.rows) do
      builds = builds + (row.build_time and 1 or 0)
    end
    assert.equal(4, builds)
  end)

  it("each get a winner where they are not", function()
    if support.driver ~= "pocl" then return pending "only PoCL can show two kinds of device" end
    local r = sweep_on "basic pthread"
    assert.equal(2, #r.devices)
    assert.same({ 1, 2 }, kit.column(r.winners, "device"))
    assert.equal(kit.ALL_EIGHT, kit.identities(r.groups[1].rows))
    assert.equal(kit.ALL_EIGHT, kit.identities(r.groups[2].rows))
  end)
end)
