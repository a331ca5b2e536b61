local support = require "spec.support"

local fails = support.fails

-- Each makes 4 floats or one pixel, which nothing has used yet.
local KINDS = {
  { "a buffer", "q:buffer(data)" },
  { "a sub-buffer", "q:buffer(data):sub(1)" },
  { "a zero-copy buffer", "q:buffer(data, { zero_copy = true })" },
  { "an image", "q:image({ 1, 2, 3, 4 }, { width = 1, height = 1 })" },
  { "an image over a buffer", "q:image(q:buffer(data):view 'float4')" },
}

local function run(maker, body)
  local prelude = [[
    local cl = require "lucl"
    local q, data = cl.queue(), cl.array("float", { 1, 2, 3, 4 })
    local function make() return %s end
  ]]
  return support.poisoned(prelude:format(maker) .. body)
end

describe("migration", function()
  it("keeps the contents of buffers and images, there and back", function()
    local q = support.queue()
    local buffer, image = q:buffer("int", { 1, 2, 3 }), q:image({ 1, 2, 3, 4 }, { width = 1, height = 1 })
    local event = q:migrate({ buffer, image }, { to = "host" })
    q:migrate(buffer, { after = { event } })
    q:migrate(image):wait()
    assert.same({ "migrate", 28 }, { event.kind, event.bytes })
    assert.same({ { 1, 2, 3 }, { 1, 2, 3, 4 } }, { q:read(buffer):totable(), q:read(image)[1] })
    q:migrate(buffer, { discard = true })
    q:fill(buffer, 9)
    assert.same({ 9, 9, 9 }, q:read(buffer):totable())
    fails(function()
      q:migrate { buffer, 3 }
    end, "expected buffers and images")
  end)

  for _, kind in ipairs(KINDS) do
    it("takes " .. kind[1] .. " before its first use, and twice in one list", function()
      local body = [[
        for _, to in ipairs { "host", "device" } do
          local object = make()
          q:migrate(object, { to = to }):wait()
          q:migrate({ object, object }, { to = to }):wait()
          local read = q:read(object)
          print(table.concat(#read == 1 and read[1] or read:totable(), " "))
          q:migrate(make(), { to = to, discard = true }):wait()
        end
      ]]
      assert.same({ ("1.0 2.0 3.0 4.0\n"):rep(2), "", 0 }, { run(kind[2], body) })
    end)

    it("outlasts its list, and " .. kind[1] .. " that is released while it waits", function()
      local body = [[
        for _, to in ipairs { "host", "device" } do
          for _, ending in ipairs { "complete", "fail" } do
            local gate, object = cl.user_event(q), make()
            q:migrate(object, { to = to, after = gate })
            object:release()
            collectgarbage()
            gate[ending](gate)
            print((pcall(q.finish, q)))
          end
        end
      ]]
      assert.same({ ("true\nfalse\n"):rep(2), "", 0 }, { run(kind[2], body) })
    end)
  end
end)
