local Space = require "lucl.search.space"
local generator = require "lucl.random"
local results = require "lucl.results"
local support = require "spec.support"

local function upto(count)
  local list = {}
  for i = 1, count do
    list[i] = i
  end
  return list
end

local function labels(space)
  local list = {}
  for index = 1, #space do
    list[index] = results.label(space:point(index))
  end
  return list
end

local function cube(dimensions, size)
  local params = {}
  for i = 1, dimensions do
    params[string.char(64 + i)] = upto(size)
  end
  return params
end

describe("a space #driverless", function()
  it("numbers its points with the last name varying fastest", function()
    local space = Space.new { params = { B = { true, false }, A = { "y", 0.5 } } }
    assert.same({ "A=y B=true", "A=y B=false", "A=0.5 B=true", "A=0.5 B=false" }, labels(space))
    assert.equal(4, space:find { A = 0.5, B = false, other = 1 })
    assert.is_nil(space:find { A = 1, B = false })
    assert.is_nil(space:find { A = 0 / 0 })
    assert.equal("space of 4 points over A, B", tostring(space))
  end)

  it("has one empty point without parameters", function()
    assert.same({}, Space.new({}):point(1))
    for verdict, count in pairs { [true] = 1, [false] = 0 } do
      assert.equal(count, #Space.new {
        where = function()
          return verdict
        end,
      })
    end
  end)

  it("shows fixed values to where, but keeps them out of its points", function()
    local space = Space.new {
      params = { TILE = { 2, 3, 4 } },
      fixed = { n = 8 },
      where = function(p)
        return p.n % p.TILE == 0
      end,
    }
    assert.same({ "TILE=2", "TILE=4" }, labels(space))
  end)

  it("agrees with trying every combination", function()
    local random = generator.new(1)
    for _ = 1, 60 do
      local params, where = {}, {}
      local function name()
        return string.char(64 + random(5))
      end
      for i = 1, 5 do
        params[string.char(64 + i)] = upto(random(4))
      end
      for i = 1, random(4) do
        local a, b, c, d, modulus = name(), name(), name(), name(), random(2, 4)
        where[i] = function(p)
          if p[a] == modulus then return p[d] > 1 end
          return p[b] < 2 or (p[b] + p[c]) % modulus ~= 0
        end
      end
      local all, expected = Space.new { params = params }, {}
      local space = Space.new { params = params, where = where }
      for index = 1, #all do
        local point, valid = all:point(index), true
        for _, test in ipairs(where) do
          valid = valid and test(point)
        end
        if valid then expected[#expected + 1] = results.label(point) end
        assert(space:find(point) == (valid and #expected or nil))
      end
      assert.same(expected, labels(space))
    end
  end)

  it("follows a branch of where that is rarely taken", function()
    local space = Space.new {
      params = { A = upto(100), B = upto(100), C = { 1, 2, 3 } },
      where = function(p)
        return p.A == 77 and p.B == 31 and p.C ~= 2
      end,
    }
    assert.same({ "A=77 B=31 C=1", "A=77 B=31 C=3" }, labels(space))
  end)

  it("lets where iterate over the point", function()
    local space = Space.new {
      params = cube(3, 3),
      where = function(p)
        local sum = 0
        for _, value in pairs(p) do
          sum = sum + value
        end
        return sum == 4
      end,
    }
    assert.same({ "A=1 B=1 C=2", "A=1 B=2 C=1", "A=2 B=1 C=1" }, labels(space))
  end)

  it("prunes, whichever parameters the functions read", function()
    local calls, where = 0, {}
    for i = 1, 11 do
      where[i] = function(p)
        calls = calls + 1
        return p[string.char(64 + i)] == p.L
      end
    end
    local space = Space.new { params = cube(12, 10), where = where }
    assert.equal(1000000000000, space.combinations)
    assert.equal(10, #space)
    assert.is_true(calls < 10000)
  end)

  it("lets one function guard another", function()
    local space = Space.new {
      params = { A = { 0, 2, 3 }, B = { 1, 2 } },
      where = {
        function(p)
          return p.A * p.B > 0
        end,
        function(p)
          return 4 % p.A == 0
        end,
      },
    }
    assert.same({ "A=2 B=1", "A=2 B=2" }, labels(space))
  end)

  it("refuses a verdict of where that is not a boolean or nil", function()
    for _, verdict in ipairs { 0, 0.5, "no", {} } do
      support.fails(function()
        Space.new {
          params = { A = { 1, 2 } },
          where = function(p)
            return p.A == 2 and verdict or nil
          end,
        }
      end, "where returned", "at A=2", "true or false")
    end
  end)

  it("names the point at which where fails", function()
    local function with(where)
      return function()
        Space.new { params = { TILE = { 1, 0 } }, fixed = { n = 4 }, where = where }
      end
    end
    support.fails(
      with(function(p)
        return p.n % p.TILE == 0
      end),
      "where failed at TILE=0 n=4",
      "attempt to perform"
    )
    support.fails(
      with(function(p)
        return p.TILES == 1
      end),
      "no parameter or axis 'TILES' (did you mean 'TILE'?)"
    )
    support.fails(
      with(function(p)
        p.half = 1
      end),
      "read-only"
    )
    support.fails(
      with(function(p)
        p.TILE = p.TILE * 2
      end),
      "read-only"
    )
  end)

  it("refuses a faulty description", function()
    for message, description in pairs {
      ["A has no values"] = { params = { A = {} } },
      ["A needs a list"] = { params = { A = 4 } },
      ["A has the value 2.0 twice"] = { params = { A = { 2, 2.0 } } },
      ["value 2 of A is not finite"] = { params = { A = { 1, 0 / 0 } } },
      ["value 1 of A is a table"] = { params = { A = { {} } } },
      ["plain list"] = { params = { A = { 1, nil, 3 } } },
      ["parameters go by name"] = { params = { { 1, 2 } } },
      ["where must be a function"] = { where = "A > 1" },
      ["where[2] must be a function"] = { where = { print, true } },
    } do
      support.fails(function()
        Space.new(description)
      end, message)
    end
  end)

  it("refuses a space past its limits without walking it", function()
    local calls = 0
    local function refused(params, verdict, message)
      support.fails(function()
        Space.new {
          params = params,
          where = verdict and function(p)
            calls = calls + 1
            return verdict(p)
          end,
        }
      end, "too large", message)
    end
    refused(cube(8, 10), nil, "limit of 10000000 valid points")
    refused(cube(20, 10), nil, "2^63")
    refused(cube(9, 10), function(p)
      return p.A > 5
    end, "limit of 10000000 valid points")
    refused(cube(12, 10), function(p)
      return p.A + p.B + p.C + p.D + p.E + p.F + p.G + p.H + p.I + p.J + p.K + p.L == 12
    end, "calls of where")
    assert.is_true(calls < 2000)
  end)

  it("is cut into shards that are disjoint, complete and even", function()
    for size = 1, 20 do
      local space = Space.new { params = { A = upto(size) } }
      for count = 1, 7 do
        local found = {}
        for index = 1, count do
          local shard = space:shard(index, count)
          assert(#shard == size // count or #shard == size // count + 1)
          for position = 1, #shard do
            found[#found + 1] = shard:point(position).A
            assert(shard:find(shard:point(position)) == position)
          end
        end
        table.sort(found)
        assert.same(upto(size), found)
      end
    end
  end)

  it("gives a shard every value of the last parameter", function()
    local shard, seen = Space.new({ params = { A = upto(50), B = { 1, 2 } } }):shard(1, 2), { 0, 0 }
    for index = 1, #shard do
      local value = shard:point(index).B
      seen[value] = seen[value] + 1
    end
    assert.is_true(seen[1] > 15 and seen[2] > 15)
  end)

  it("lists the valid neighbours of a point", function()
    local space = Space.new {
      params = cube(2, 3),
      where = function(p)
        return p.A <= p.B
      end,
    }
    assert.same({ 4, 1, 3 }, space:neighbors(space:find { A = 1, B = 2 }))
  end)
end)
