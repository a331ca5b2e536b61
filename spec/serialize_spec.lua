local generator = require "lucl.random"
local serialize = require "lucl.serialize"

describe("serializing #driverless", function()
  it("gives the digests that journals already hold", function()
    assert.equal("a2f18ecccf646b3f9dbbcdd29ebe7c95", (serialize.digest { 1, 2.5, x = { "a", true } }))
  end)

  it("carries any plain value, in chunks of any size", function()
    local random = generator.new(5)
    local function value(depth)
      local kind = random(depth < 3 and 6 or 4)
      if kind <= 4 then
        return ({ random(-5, 5) << random(60), random(), ("\0\255x"):rep(random(0, 9)), random(2) == 1 })[kind]
      end
      local made = {}
      for i = 1, random(0, 5) do
        made[kind == 5 and i or "k" .. random(9)] = value(depth + 1)
      end
      return made
    end
    local sent, frames, received = {}, {}, {}
    for i = 1, 200 do
      sent[i] = value(0)
      frames[i] = serialize.frame(sent[i])
    end
    local stream, at = table.concat(frames), 1
    local feed = serialize.reader(function(one)
      received[#received + 1] = one
    end)
    while at <= #stream do
      local size = random(40)
      feed(stream:sub(at, at + size - 1))
      at = at + size
    end
    assert.same(sent, received)
  end)
end)
