local cl = require "lucl"
local support = require "spec.support"

describe("a sub-buffer", function()
  local q, start

  setup(function()
    q = support.queue()
    start = q.device.mem_base_addr_align // 32 + 1
  end)

  -- Twelve numbers from `first` on, and the buffer that they end.
  local function part(first)
    local whole = q:buffer(cl.array("float", start + 11):iota(first + 1 - start))
    return whole:sub(start), whole
  end

  local function tail(whole)
    return q:read(whole, { first = start }):totable()
  end

  local TILE = { origin = { 2, 2 }, region = { 2, 2 }, pitch = 3 }

  it("gives a rectangle", function()
    assert.same({ 5, 6, 8, 9 }, q:read_rect(part(1), TILE):totable())
  end)

  it("takes a rectangle", function()
    local sub, whole = part(1)
    q:write_rect(sub, { 0, 0, 0, 0 }, TILE)
    assert.same({ 1, 2, 3, 4, 0, 0, 7, 0, 0, 10, 11, 12 }, tail(whole))
  end)

  it("is either side of a rectangular copy", function()
    local sub, whole = part(1)
    q:copy_rect(sub, part(21), TILE)
    assert.same({ 1, 2, 3, 4, 21, 22, 7, 23, 24, 10, 11, 12 }, tail(whole))
    q:copy_rect(whole, sub, { region = { 1, 2 }, pitch = 3, from_pitch = 3, from_origin = 2 })
    assert.same({ 2, 21 }, { q:read(whole)[1], q:read(whole)[4] })
  end)

  it("is copied to an image", function()
    local image = q:image { width = 1, height = 2 }
    q:copy(image, part(1), { from_first = 5 })
    assert.same({ { 5, 6, 7, 8 }, { 9, 10, 11, 12 } }, q:read(image):totable())
  end)

  it("is copied from an image", function()
    local sub, whole = part(1)
    q:copy(sub, q:image { width = 1, height = 2 }, { first = 5 })
    assert.same({ 1, 2, 3, 4, 0, 0, 0, 0, 0, 0, 0, 0 }, tail(whole))
  end)

  it("is migrated and mapped", function()
    local sub, whole = part(1)
    q:migrate(sub)
    local mapped = q:map(sub, { first = 2 })
    assert.equal(2, mapped[1])
    q:unmap(mapped:fill(0))
    assert.same({ 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 }, tail(whole))
  end)

  it("may be released in use while its buffer takes more commands, and does not pile up", function()
    local out, err, code = support.poisoned [[
      local q = require("lucl").queue()
      local start = q.device.mem_base_addr_align // 32 + 1
      local whole = q:buffer("float", 3 * start)
      for i = 1, 10000 do
        local sub = whole:sub(start, 2)
        q:fill(sub, -1)
        sub:release()
        for _ = 1, i % 7 * 30 do end
        q:fill(whole, i)
        if i % 2 == 0 then q:finish() end
      end
      collectgarbage() -- rusticl counts the events that use it
      print(q:read(whole)[start], whole.reference_count < 50)]]
    assert.same({ "10000.0\ttrue\n", "", 0 }, { out, err, code })
  end)

  it("may be released with its buffer as soon as a command on that has ended", function()
    local out, err, code = support.poisoned [[
      local q = require("lucl").queue()
      local step, sum = q.device.mem_base_addr_align // 32, 0
      for i = 1, 30000 do
        local whole = q:buffer("int", 4 * step)
        local sub = whole:sub(step + 1, 2 * step)
        q:fill(whole, 1)
        if i % 2 == 0 then q:finish() else sum = sum + q:read(whole)[2] end
        sub:release()
        whole:release()
      end
      print(sum)]]
    assert.same({ "15000\n", "", 0 }, { out, err, code })
  end)
end)
