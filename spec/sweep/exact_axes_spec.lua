local definition = require "lucl.sweep.definition"
local exact_axes = require "lucl.sweep.exact_axes"
local tables = require "lucl.tables"

describe("an axis that a range divides #driverless", function()
  local function exact(launch)
    local sweep = { source = "", params = { EACH = { 1, 2, 3 } }, axes = { m = { 6, "all" }, n = { 1024, 1025 } } }
    return table.concat(exact_axes(definition.new(tables.copy(sweep, launch))), " ")
  end

  -- stylua: ignore
  it("is exact if the range rounds down", function()
    assert.equal("n", exact { range = function(p) return p.n // p.EACH end })
    assert.equal("n", exact { range = function(p) return { 4, math.max(1, math.floor(p.n / p.EACH)) } end })
    assert.equal("m", exact { range = function(p) return { p.m // p.EACH, p.n } end })
    assert.equal("n", exact { pipeline = { { range = 1 }, { range = function(p) return p.n >> p.EACH end } } })
    assert.equal("n", exact { pipeline = function(p) return { { range = { p.n // p.EACH } } } end })
  end)

  -- stylua: ignore
  it("is not exact if the range covers every size", function()
    assert.equal("", exact { range = function(p) return (p.n + p.EACH - 1) // p.EACH end })
    assert.equal("", exact { range = function(p) return p.n // p.EACH + 1 end })
    assert.equal("", exact { range = function(p) return { p.n - 2, math.min(p.n, 1024) } end })
  end)
end)
