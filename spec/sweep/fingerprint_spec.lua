local cl = require "lucl"
local core = require "lucl.core"
local fingerprint = require "lucl.sweep.fingerprint"
local generator = require "lucl.random"
local visibility = require "lucl.program.used_defines"
local wire = require "lucl.serialize"

describe("the defines that a source sees #driverless", function()
  local function seen(source, defines)
    local names = {}
    for name in pairs(visibility.seen(visibility.words(source), defines or { TILE_M = 1, N = false })) do
      names[#names + 1] = name
    end
    table.sort(names)
    return table.concat(names, " ")
  end

  it("are those that its code names", function()
    assert.equal("N", seen "int a = N + TILE_MAX; // TILE_M")
    assert.equal("", seen "/* N \n TILE_M */ // \\\n N")
    assert.equal("N TILE_M", seen 'printf("//\\" /*"); N; char c = \'"\'; /* */ TIL\\\nE_M')
  end)

  it("include those that it might paste together, or reach through another", function()
    assert.equal("TILE_M", seen "#define SIZE(d) TILE_##d\nSIZE(M)")
    assert.equal("A B", seen("A", { A = "B + 1", B = 2, C = "A" }))
    assert.equal("N TILE_M", seen "#include UNKNOWN")
  end)
end)

describe("fingerprints #driverless", function()
  it("are those that journals already hold", function()
    assert.equal("a2f18ecccf646b3f9dbbcdd29ebe7c95", (fingerprint.value { 1, 2.5, x = { "a", true } }))
  end)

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

describe("the wire #driverless", function()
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
      frames[i] = wire.frame(sent[i])
    end
    local stream, at = table.concat(frames), 1
    local feed = wire.reader(function(one)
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
