local faults = require "spec.faults.driver"
local support = require "spec.support"

describe("random calls of the whole API, with right and wrong values", function()
  it("crash nothing, leak nothing, and raise only the errors that lucl means to", function()
    local calls = os.getenv "LUCL_RANDOM_CALLS" or "10000"
    local out = faults.run("spec/random/main.lua", os.getenv "LUCL_RANDOM_SEED" or "1", calls)
    local made, functions, succeeded = out:match "(%d+) calls of (%d+) functions, (%d+) succeeded"
    assert.is_true(tonumber(made) >= tonumber(calls) and tonumber(functions) > 150)
    assert.is_true(succeeded / made > 0.3)
    if os.getenv "LUCL_RANDOM_CALLS" then print(("\n%s on %s"):format(out:match "[^\n]*", support.driver)) end
  end)
end)
