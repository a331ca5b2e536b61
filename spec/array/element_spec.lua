local cl = require "lucl"
local support = require "spec.support"

local fails = support.fails

describe("a vector or struct element", function()
  local q, program, Body, bodies

  local function body(id)
    return { id = id, at = { id, 0, 0 }, speed = { 0, id, 0 }, shell = { radii = { 1, 2 } } }
  end

  setup(function()
    q = support.queue()
    program = q:build [[
      typedef struct { int id; float3 at, speed; struct { short radii[2]; } shell; } Body;
      kernel void put(global Body *out, Body body) { out[get_global_id(0)] = body; }]]
    Body = program:type "Body"
  end)

  before_each(function()
    bodies = cl.array(Body, 3, body)
  end)

  it("passes an assignment on to the array, at any depth", function()
    bodies[1].id, bodies[1].speed, bodies[1].at = 9, { 4, 5, 6 }, { 7, 7, 7 }
    bodies[1].at[3] = 0.5
    bodies:slice(1, 1)[1].shell.radii[2] = -4
    local wanted = { id = 9, at = { 7, 7, 0.5 }, speed = { 4, 5, 6 }, shell = { radii = { 1, -4 } } }
    assert.same({ wanted, body(2), body(3) }, bodies:totable())

    local points = cl.array("half3", 2)
    for i, point in ipairs(points) do
      point[2] = i
      point[2] = point[2] * 10
    end
    assert.same({ { 0, 10, 0 }, { 0, 20, 0 } }, points:totable())
  end)

  it("keeps the values that it was read with, so that swaps work", function()
    bodies[1], bodies[2] = bodies[2], bodies[1]
    local third = bodies[3]
    third.at, third.speed = third.speed, third.at
    assert.same({ body(2), body(1) }, bodies:slice(1, 2):totable())
    assert.same({ { 0, 3, 0 }, { 3, 0, 0 } }, { bodies:get(3).at, bodies:get(3).speed })
    bodies:fill(body(7)):release()
    assert.equal(3, third.id)
  end)

  it("can be edited and stored back", function()
    local first = bodies[1]
    local at = first.at
    at[1], first.id = 8, 5
    first.at = at
    bodies[1] = first
    bodies[2] = first
    assert.same({ 5, { 8, 0, 0 } }, { bodies:get(2).id, bodies:get(2).at })
    assert.same(bodies:get(1), bodies:get(2))
  end)

  it("refuses to serve as an edited copy, which array:get gives", function()
    local template = bodies[1]
    template.id = 5
    fails(function()
      bodies[2] = template
    end, "element 1", "array:get")
    local copy = bodies:get(3)
    copy.id = 6
    bodies[2] = copy
    assert.same({ 6, 3 }, { bodies[2].id, bodies[3].id })
  end)

  it("refuses an assignment that cannot take effect", function()
    local old = bodies[1]
    bodies[1] = body(4)
    -- stylua: ignore
    for message, assign in pairs {
      ["has changed since"] = function() old.id = 1 end,
      ["Body has no member 'mass'"] = function() bodies[1].mass = 1 end,
      ["float3 has no member '4'"] = function() bodies[1].at[4] = 1 end,
      ["float3 has no member 'x'"] = function() bodies[1].at.x = 1 end,
      ["outside the range of short"] = function() bodies[1].shell.radii[1] = 1 << 20 end,
      ["nil is not a number"] = function() bodies[1].id = nil end,
    } do
      fails(assign, message)
    end
    assert.same(body(4), bodies:get(1))
    local fresh = bodies[1]
    bodies:release()
    fails(function()
      fresh.id = 1
    end, "released")
  end)

  it("is a table to Lua, and to busted", function()
    local at = bodies[2].at
    assert.same({ "table", 3, "2.0 0.0 0.0" }, { type(at), #at, table.concat(at, " ") })
    assert.same({ 2, 0, 0 }, { table.unpack(at) })
    assert.equal("{2, 0, 0}", tostring(at))
    assert.is_nil(bodies[1].mass)
    assert.same(body(2), bodies[2])
    assert.same(bodies[2], body(2))
    assert.same({ bodies[2] }, { bodies[2] })
    assert.not_same(bodies[1], bodies[2])
    assert.not_same(bodies[1], body(2))
  end)

  it("is compared by a luassert that is loaded after lucl", function()
    local output = support.script(
      [[
      package.path = package.path .. ";" .. os.getenv "LUASSERT_PATH"
      local points = require("lucl").array("int2", { { 1, 2 } })
      print(require("luassert.util").deepcompare({ 1, 2 }, points[1], true))]],
      { env = { LUASSERT_PATH = package.path } }
    )
    assert.equal("true\n", output)
  end)

  it("goes wherever lucl takes a table #padded_struct", function()
    local sizes = cl.array("int2", { { 2, 1 } })
    local out = q:buffer(Body, { bodies[1], bodies[1], bodies[1] })
    q:run(program:kernel(), sizes[1], out, bodies[3])
    assert.same({ body(3), body(3), body(1) }, q:read(out):totable())
    assert.same({ 2, 1 }, cl.array("int", sizes[1]):reshape(sizes[1]):totable())
    assert.is_true(cl.allclose(sizes[1], cl.array("int", { 2, 1 })))
    local image = q:image { width = 2, height = 1 }
    q:fill(image, cl.array("float4", { { 1, 2, 3, 4 } })[1], { region = sizes[1] })
    assert.same({ 1, 2, 3, 4 }, q:read(image):get(2))
  end)
end)
