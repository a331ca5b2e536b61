local cache = require "lucl.program.cache"
local cl = require "lucl"
local support = require "spec.support"

describe("the cache of programs", function()
  local SOURCE = "kernel void one(global int *x) { *x = 1; }"

  it("builds a source once for each queue", function()
    local q = support.queue()
    assert.equal(cache.program(q, SOURCE), cache.kernel(q, SOURCE, "one").program)
    assert.equal(cache.kernel(q, SOURCE, "one"), cache.kernel(q, SOURCE, "one"))
    assert.are_not.equal(cache.program(q, SOURCE), cache.program(cl.queue(q.device), SOURCE))
  end)
end)
