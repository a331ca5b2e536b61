local faults = require "spec.faults.driver"
local support = require "spec.support"

describe("random calls of the whole API, with right and wrong values", function()
  it("crash nothing, leak nothing, and raise only the errors that lucl means to #slow", function()
    local calls = os.getenv "LUCL_RANDOM_CALLS" or "10000"
    local out = faults.run("spec/random/main.lua", os.getenv "LUCL_RANDOM_SEED" or "1", calls)
    local made, functions, succeeded = out:match "(%d+) calls of (%d+) functions, (%d+) succeeded"
    assert.is_true(tonumber(made) >= tonumber(calls) and tonumber(functions) > 150)
    assert.is_true(succeeded / made > 0.3)
    if os.getenv "LUCL_RANDOM_CALLS" then print(("\n%s on %s"):format(out:match "[^\n]*", support.driver)) end
  end)

  it("are the same in two runs of one seed, and differ with the seed", function()
    local function calls(seed, count)
      local found = {}
      for call in select(2, faults.run("spec/random/main.lua", seed, count, "trace")):gmatch "call %d+ [^\n]*" do
        found[#found + 1] = call
      end
      return found
    end
    local first, second = calls("5", "600"), calls("5", "600")
    assert.is_true(#first >= 600)
    for i = 1, math.max(#first, #second) do
      assert.equal(first[i], second[i])
    end
    assert.not_same(table.move(first, 1, 100, 1, {}), table.move(calls("6", "100"), 1, 100, 1, {}))
  end)
end)
