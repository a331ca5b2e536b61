-- A sweep file with rows that work, one that does not build and one that is wrong, at two sizes.
local cl = require "lucl"

return {
  file = "scale.cl",
  params = { EACH = { 1, 2, 3, 8 }, GROUP = { 4, 8 } },
  axes = { n = { 192, 384 } },
  defines = { PRECISION = 32 },
  where = function(p)
    return p.GROUP == 4 or p.EACH < 3
  end,
  range = function(p)
    return { p.n // p.EACH, local_size = p.GROUP }
  end,
  args = function(p)
    return { cl.array("float", p.n), cl.array("float", p.n):iota(), 2 }
  end,
  expect = function(p)
    return { y = cl.array("float", p.n):iota(0, 2) }
  end,
  baseline = { EACH = 1, GROUP = 4 },
  bytes = function(p)
    return 8 * p.n
  end,
  metrics = {
    per_item = function(p, row)
      return row.median / p.n
    end,
  },
  precision = 0.2,
}
