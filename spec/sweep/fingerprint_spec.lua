local cl = require "lucl"
local core = require "lucl.core"
local fingerprint = require "lucl.sweep.fingerprint"

describe("fingerprints #driverless", function()
  it("change with any one byte, and with the length", function()
    local seen = {}
    for length = 0, 200 do
      for at = 0, length do
        local digest = core.digest(("\0"):rep(length - at) .. (at > 0 and "\1" .. ("\0"):rep(at - 1) or ""))
        assert.is_nil(seen[digest])
        seen[digest] = true
      end
    end
  end)

  it("of a function follow its code and what it reads, but not its place or its own state", function()
    local function of(text, globals)
      return fingerprint.closure(load(text, "=chunk", "t", globals or {})())
    end
    local text = "local k, calls = %d, %d return function(x) calls = calls + 1 return x < k * limit end"
    assert.equal(of(text:format(1, 0)), of("\n\n" .. text:format(1, 9)))
    assert.are_not.equal(of(text:format(1, 0)), of(text:format(2, 0)))
    assert.are_not.equal(of(text:format(1, 0)), of(text:format(1, 0):gsub("<", ">"), nil))
    assert.are_not.equal(
      of(text:format(1, 0), { limit = cl.array("int", { 1 }) }),
      of(text:format(1, 0), { limit = cl.array("int", { 2 }) })
    )
  end)
end)
