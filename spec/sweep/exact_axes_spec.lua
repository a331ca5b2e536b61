local definition = require "lucl.sweep.definition"
local exact_axes = require "lucl.sweep.exact_axes"
local tables = require "lucl.tables"

describe("an axis that a range divides #driverless", function()
  local function multiples(launch)
    local sweep =
      { source = "", params = { EACH = { 1, 2, 3 } }, axes = { m = { 6, "all" }, n = { 1024, 1025, 1026 } } }
    return select(2, exact_axes(definition.new(tables.copy(sweep, launch))))
  end

  -- stylua: ignore
  it("must be a multiple of every divisor, if the range rounds down", function()
    assert.same({ n = 6 }, multiples { range = function(p) return p.n // p.EACH end })
    assert.same({ n = 6 }, multiples { range = function(p) return { 4, math.max(1, math.floor(p.n / p.EACH)) } end })
    assert.same({ m = 6 }, multiples { range = function(p) return { p.m // p.EACH, p.n } end })
    assert.same({ n = 8 }, multiples { pipeline = { { range = 1 }, { range = function(p) return p.n >> p.EACH end } } })
    assert.same({ n = 6 }, multiples { pipeline = function(p) return { { range = { p.n // p.EACH } } } end })
  end)

  -- stylua: ignore
  it("may have any value if the range covers every size", function()
    assert.is_nil(multiples { range = function(p) return (p.n + p.EACH - 1) // p.EACH end })
    assert.is_nil(multiples { range = function(p) return p.n // p.EACH + 1 end })
    assert.is_nil(multiples { range = function(p) return { p.n - 2, math.min(p.n, 1024) } end })
  end)
end)
