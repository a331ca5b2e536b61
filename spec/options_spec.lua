local options = require "lucl.options"
local support = require "spec.support"

describe("options.check #driverless", function()
  local RULES = {
    name = "string function",
    timeout = "positive",
    seconds = "limit",
    bytes = "amount",
    workers = "count",
    seed = "whole",
    data = "array",
    cache = options.one_of { "hot", "cold", "warm" },
  }

  it("returns what it accepts, and an empty table for nil", function()
    local data = require("lucl").array("int", 1)
    local given = { name = print, timeout = 0.5, seconds = math.huge, bytes = 0, workers = 2.0, seed = -3, data = data }
    assert.equal(given, options.check(given, RULES, "call"))
    assert.same({}, options.check(nil, RULES, "call"))
  end)

  it("names the key, what it takes and what it got", function()
    for _, case in ipairs {
      { { nmae = "x" }, "did you mean 'name'" },
      { { name = false }, "call: `name` must be a string or a function, got false" },
      { { timeout = math.huge }, "`timeout` must be a positive number" },
      { { seconds = 0 / 0 }, "`seconds` must be a number above 0" },
      { { bytes = "1" }, "`bytes` must be a number from 0" },
      { { workers = math.huge }, "`workers` must be a whole number from 1" },
      { { seed = 0.5 }, "`seed` must be a whole number, got 0.5" },
      { { data = {} }, "`data` must be an array, got a table" },
      { { cache = 0 / 0 }, '`cache` must be "hot", "cold" or "warm"' },
    } do
      support.fails(function()
        options.check(case[1], RULES, "call")
      end, case[2])
    end
  end)

  it("names keys as the caller asks", function()
    support.fails(function()
      options.check({ workers = 0 }, RULES, "budget", "budget.%s")
    end, "budget.workers must be")
  end)
end)
