local support = require "spec.support"

local function run(...)
  -- Or PoCL would compile a kernel again for each size of group.
  local env = require("lucl.tables").copy(support.POISON, { POCL_WORK_GROUP_SPECIALIZATION = "0" })
  return support.spawn(support.build .. "/with-lucl", { ... }, { env = env, timeout = 120 })
end

describe("commands that wait get their data, after the release of", function()
  for _, kind in ipairs {
    "a buffer with a sub-buffer",
    "a buffer that has had a sub-buffer",
    "a sub-buffer",
    "a zero-copy buffer with a sub-buffer",
    "an image over a buffer",
    "an image over a buffer with a sub-buffer",
    "an image with a sampler",
  } do
    it(kind, function()
      assert.same({ "7.0\n7.0\n7.0\n", "", 0 }, { run("spec/memory/in_flight.lua", kind) })
    end)
  end
end)

describe("seeded random commands on memory that sub-buffers, views and images share", function()
  it("read what a model in tables does, while objects are released in flight", function()
    local out, err, code = run("spec/memory/model.lua", "1", "3000")
    assert.same({ "", 0 }, { err, code })
    assert.is_true(tonumber(out:match "^(%d+) reads agree") > 300)
  end)
end)
