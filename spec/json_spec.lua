local core = require "lucl.core"
local dkjson = require "dkjson"
local json = require "lucl.json"
local random = require "lucl.random"

local function again(value)
  return json.decode(json.encode(value))
end

describe("#driverless JSON", function()
  it("spells a number with the digits that it needs, and keeps its type", function()
    local numbers = { 1, 1.0, -0.0, 0.1, 0.1 + 0.2, 2.1e-5, 1e15, 1e300, 5e-324, math.mininteger, math.maxinteger }
    local text = "[1,1.0,-0.0,0.1,0.30000000000000004,2.1e-05,1e+15,1e+300,4.94065645841247e-324,"
      .. "-9223372036854775808,9223372036854775807]"
    assert.equal(text, json.encode(numbers))
    assert.equal(text, json.encode(json.decode(text)))
  end)

  it("gives back every float, over seeded random bits and decimals", function()
    local draw = random.new(1)
    for _ = 1, 20000 do
      local bits = string.unpack("d", string.pack("I4I4", draw(1 << 32) - 1, draw(0x7ff00000) - 1))
      local decimal = tonumber(("%de%d"):format(draw(1 << draw(56)), draw(50) - 35))
      for _, number in ipairs { bits, decimal, -draw() } do
        local text = json.encode(number)
        if json.decode(text) ~= number then error(("%a is written as %s"):format(number, text)) end
      end
    end
  end)

  it("gives back any bytes, as values and as names, from valid UTF-8", function()
    local draw = random.new(2)
    local pieces =
      { "a", "µ", "\0", "\r", "\n", '"', "\\", "\255", "\194", "\u{10FFFF}", "\u{10FF41}", "\u{D800}", "\u{9B}" }
    for _ = 1, 2000 do
      local text = ""
      for _ = 1, draw(6) do
        text = text .. (draw(4) == 1 and string.char(draw(256) - 1) or pieces[draw(#pieces)])
      end
      assert.same({ [text] = text }, again { [text] = text })
      assert.truthy(utf8.len(json.encode(text)) and utf8.len(core.escape_bytes(text)))
      assert.equal(text, core.unescape_bytes(core.escape_bytes(text)))
    end
  end)

  it("orders members, leaves out what is not finite, and tells empty objects from lists", function()
    local value = { z = { 1, 0 / 0 }, a = {}, b = json.object(), key = "k", n = 3, gone = math.huge, [7.5] = false }
    assert.equal('{"key":"k","7.5":false,"a":[],"b":{},"n":3,"z":[1,null]}', json.encode(value))
  end)

  it("writes what another library reads, however large", function()
    local value = {}
    for i = 1, 5000 do
      value["name " .. i] = { i, ('é\t"/\\'):rep(i % 9) }
    end
    assert.same(value, (dkjson.decode(json.encode(value))))
    assert.same(value, json.decode(dkjson.encode(value)))
  end)

  it("says where text is not JSON, and refuses a cycle", function()
    assert.matches("line 2", select(2, json.decode '{"a":\n 1,5}'))
    local cycle = {}
    cycle[1] = cycle
    assert.error_matches(function()
      json.encode(cycle)
    end, "nested so deeply")
  end)
end)
