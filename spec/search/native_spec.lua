local core = require "lucl.core"
local generator = require "lucl.random"
local support = require "spec.support"

local function shape()
  local features = { { 0, 0.25, 0.5, 1, stride = 1, prior = 0.2 }, { 1, 2, 3, stride = 4 } }
  return { features = features, max_rows = 6, max_candidates = 40, weight = 0.25, detail = 0.3, noise = 0.01 }
end

local function plan()
  return {
    names = { "A", "B" },
    levels = { A = 1, B = 2 },
    values = { { 1, 2, 3 }, { 1, 2 } },
    sizes = { 3, 2 },
    strides = { 2, 1 },
    tests = {
      function(p)
        return p.A > 1 and p.B > 1
      end,
    },
    depths = { 1 },
    point = {},
    watched = setmetatable({}, {}),
    on_error = function() end,
    max_points = 100,
    max_calls = 100,
  }
end

describe("the C side of searching #driverless", function()
  it("expects the improvement that the formula gives", function()
    local model = core.new_model(shape())
    model:include { 0, 2 }
    model:add_row(1)
    model:fit({ 1 }, 2)
    local distance = 0.25 * (0.1 + 0.3 * 0.5 + 0.6 * 0.5 ^ 2)
    local k = 0.7 * math.exp(-distance) + 0.3 * math.exp(-16 * distance)
    local spread = 2 * math.sqrt((0.1 + 1 / 1.01) / 2)
    local gain, deviation, expected = 0.2 * 0.5 + k / 1.01 - 1, spread * math.sqrt(1 - k * k / 1.01), 0
    for z = -8, 8, 1e-3 do
      expected = expected + math.max(gain + deviation * z, 0) * math.exp(-z * z / 2) / math.sqrt(2 * math.pi) * 1e-3
    end
    local candidate, promise = model:pick(1)
    assert.equal(2, candidate)
    assert.near(expected, promise, 1e-5)
  end)

  it("refuses a model that would take too much memory", function()
    local huge = shape()
    huge.max_rows, huge.max_candidates = 1024, 65536
    support.fails(function()
      core.new_model(huge)
    end, "too large")
  end)

  it("survives any values, in any order", function()
    local random, model = generator.new(2), core.new_model(shape())
    local function meddle()
      pcall(model.clear, model)
      pcall(model.include, model, { 1, 2, 3 })
      return 1
    end
    local function hostile()
      local sparse = {}
      for power = 0, 62 do
        sparse[1 << power] = 1
      end
      -- stylua: ignore
      local values = {
        0, 1, 2, 3, -1, 33, 0.5, 1e-320, 1e300, 0 / 0, math.huge, math.maxinteger, math.mininteger, 0x80000000,
        "1", "x", true, false, {}, { 0, 5, 11 }, { 0 / 0, 1e300, false }, { {} }, { -1 }, { math.maxinteger },
        sparse, model, io.stdout, error, meddle, coroutine.yield,
        setmetatable({}, { __index = meddle, __len = meddle }),
      }
      return values[random(#values + 1)]
    end
    local function spoil(target, keys)
      local key = keys[random(#keys)]
      if type(target[key]) == "table" and random(2) == 1 then
        spoil(target[key], { 1, 2, 3, "stride", "prior", "A" })
      else
        target[key] = hostile()
      end
      return target
    end

    local methods, outcomes = { "include", "include", "add_row", "add_row", "fit", "pick", "clear" }, {}
    local function note(what, ok, result)
      outcomes[what .. tostring(ok)] = true
      return ok and result
    end
    for _ = 1, tonumber(os.getenv "LUCL_FUZZ") or 1000 do
      local keys = { "features", "features", "max_rows", "max_candidates", "weight", "detail", "noise" }
      model = note("new ", pcall(core.new_model, spoil(shape(), keys))) or model
      for _ = 1, 10 do
        local method = core.methods.model[methods[random(#methods)]]
        note("call ", pcall(method, random(9) > 1 and model or hostile(), hostile(), random(2) > 1 and 2 or hostile()))
      end
      keys = { "names", "levels", "values", "sizes", "strides", "tests", "depths", "point", "watched", "on_error" }
      local spoiled = spoil(plan(), keys)
      note("walk ", pcall(core.walk_space, random(20) > 1 and spoiled or hostile()))
      local metatable = getmetatable(spoiled.watched)
      pcall(type(metatable) == "table" and metatable.__index, hostile(), hostile())
    end
    for _, what in ipairs { "new ", "call ", "walk " } do
      assert.is_true(outcomes[what .. "true"] and outcomes[what .. "false"])
    end
    assert.equal(string.pack("=i8i8", 3, 5), core.walk_space(plan()))
  end)
end)
