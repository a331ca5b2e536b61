local Space = require "lucl.search.space"
local generator = require "lucl.random"
local search = require "lucl.search"
local support = require "spec.support"

local function grid_of(dimensions, size, where)
  local params, values = {}, {}
  for i = 1, size do
    values[i] = i
  end
  for i = 1, dimensions do
    params[string.char(64 + i)] = values
  end
  return Space.new { params = params, where = where }
end

-- A bowl whose bottom, 1, is at A=3 B=4 C=5 and so on. Every point with A=6 fails.
local function bowl(space)
  return function(index)
    local cost, point = 1, space:point(index)
    for position, name in ipairs(space.names) do
      cost = cost + (point[name] - position - 2) ^ 2
    end
    return point.A ~= 6 and cost or nil
  end
end

-- Returns the points tried, and the lowest value. With `ahead`, that many are pending, and are told in random order.
local function drive(searching, evaluate, ahead)
  local tried, pending, lowest, random = {}, {}, math.huge, generator.new(5)
  while true do
    local index = #pending < (ahead or 1) and searching:ask()
    if index then
      tried[#tried + 1], pending[#pending + 1] = index, index
    elseif #pending == 0 then
      return tried, lowest
    else
      index = table.remove(pending, random(#pending))
      local value = evaluate(index)
      lowest = math.min(lowest, value or math.huge)
      searching:tell(index, value)
    end
  end
end

local function distinct(list)
  local seen, count = {}, 0
  for _, item in ipairs(list) do
    count, seen[item] = count + (seen[item] and 0 or 1), true
  end
  return count
end

local function fail() end

describe("the strategy #driverless", function()
  local small = grid_of(3, 6, function(p)
    return (p.A + p.B + p.C) % 5 ~= 0
  end)

  for _, strategy in ipairs { "grid", "random", "model", "genetic", "anneal" } do
    describe(strategy, function()
      local function start(count, seed, space)
        return search.new { space = space or small, strategy = strategy, seed = seed, budget = { count = count } }
      end

      it("tries every point once when the budget is above the space's size", function()
        for _, case in ipairs { { bowl(small), 1 }, { bowl(small), 15 }, { fail, 1 }, { bowl(small), 1000 } } do
          local tried = drive(start(5000), case[1], case[2])
          assert.equal(#small, #tried)
          assert.equal(#small, distinct(tried))
        end
      end)

      it("copes with tiny spaces", function()
        for size = 0, 10 do
          local space = grid_of(1, 10, function(p)
            return p.A <= size
          end)
          assert.equal(size, #drive(start(20, 1, space), bowl(space)))
        end
        assert.same({ 1 }, (drive(start(20, 1, Space.new {}), fail)))
      end)

      it("keeps to its budget, and follows its seed", function()
        local tried = drive(start(30, 7), bowl(small))
        assert.equal(30, #tried)
        assert.same(tried, (drive(start(30, 7), bowl(small))))
        if strategy ~= "grid" then assert.not_same(tried, (drive(start(30, 8), bowl(small)))) end
      end)

      it("proposes ahead at any moment", function()
        local searching, evaluate = start(100), bowl(small)
        for _ = 1, 4 do
          local pending = {}
          for i = 1, 15 do
            pending[i] = assert(searching:ask())
          end
          for _, index in ipairs(pending) do
            searching:tell(index, evaluate(index))
          end
        end
      end)

      it("resumes with what is left of the budget", function()
        local tried, resumed = drive(start(25), bowl(small)), start(40)
        for _, index in ipairs(tried) do
          resumed:known(index, bowl(small)(index))
        end
        local rest = drive(resumed, bowl(small))
        assert.equal(15, #rest)
        table.move(rest, 1, 15, 26, tried)
        assert.equal(40, distinct(tried))
        if resumed.lookahead > 16 then assert.same(drive(start(40), bowl(small)), tried) end
      end)
    end)
  end

  local function mean_lowest(space, strategy, count, ahead)
    local sum = 0
    for seed = 1, 4 do
      local searching = search.new { space = space, strategy = strategy, seed = seed, budget = { count = count } }
      sum = sum + select(2, drive(searching, bowl(space), ahead))
    end
    return sum / 4
  end

  for _, strategy in ipairs { "model", "genetic", "anneal" } do
    it(strategy .. " gets much nearer to the optimum than random points do", function()
      local space = grid_of(3, 14)
      local chance = mean_lowest(space, "random", 100) - 1
      assert.is_true(mean_lowest(space, strategy, 100) - 1 < chance / 2)
      assert.is_true(mean_lowest(space, strategy, 100, 4) - 1 < chance / 2)
    end)
  end

  it("model finds the optimum of a million points, through several restarts", function()
    local space = grid_of(6, 10)
    local tried, lowest = drive(search.new { space = space, budget = { count = 300 } }, bowl(space))
    assert.equal(300, distinct(tried))
    assert.equal(1, lowest)
  end)

  it("model spreads the points that it proposes before any result, and favours powers of two", function()
    local sizes = {}
    for size = 16, 256, 16 do
      table.insert(sizes, size)
    end
    local space = Space.new { params = { GROUP = sizes, A = { 0, 1, 2, 3, 4, 5 }, B = { 0, 1, 2, 3, 4, 5 } } }
    local searching, powers, quarters = search.new { space = space, budget = { count = 16 } }, 0, {}
    for index in searching.ask, searching do
      local p = space:point(index)
      if p.GROUP & (p.GROUP - 1) == 0 then powers = powers + 1 end
      quarters[1 + p.A // 3 + p.B // 3 * 2] = true
    end
    assert.same({ true, true, true, true }, quarters)
    assert.is_true(powers > 8) -- 5 by chance
  end)

  it("model finds an optimum that is no power of two", function()
    local sizes = {}
    for size = 16, 512, 16 do
      table.insert(sizes, size)
    end
    local space = Space.new { params = { X = sizes, Y = sizes } }
    local _, lowest = drive(search.new { space = space, budget = { count = 80 } }, function(index)
      local p = space:point(index)
      return (p.X - 176) ^ 2 + (p.Y - 336) ^ 2
    end)
    assert.equal(0, lowest)
  end)

  it("model learns from known points", function()
    local space = grid_of(3, 10)
    local searching, evaluate = search.new { space = space, budget = { count = 345 } }, bowl(space)
    for index = 2, #space, 3 do
      searching:known(index, evaluate(index))
    end
    assert.equal(1, select(2, drive(searching, evaluate)))
  end)

  it("model takes any objective that ranks the points alike, and can maximise", function()
    local function tried(maximize, transform)
      return (
        drive(search.new { space = small, budget = { count = 30 }, maximize = maximize }, function(index)
          local value = bowl(small)(index)
          return value and transform(value)
        end)
      )
    end
    assert.same(
      tried(false, math.sqrt),
      tried(true, function(value)
        return 5 - value * 1e9
      end)
    )
  end)

  it("model takes strings, booleans and constants", function()
    local space = Space.new {
      params = { MODE = { "a", "b", "c", "d", "e" }, FAST = { true, false }, ONE = { 1 }, X = { 0.5, -1, 8, 2, 3, 4 } },
    }
    local _, lowest = drive(search.new { space = space, budget = { count = 25 } }, function(index)
      local p = space:point(index)
      return (p.MODE == "d" and 0 or 3) + (p.FAST and 0 or 2) + math.abs(p.X - 2)
    end)
    assert.equal(0, lowest)
  end)

  it("auto is the model when the budget may run out, and the grid otherwise", function()
    local function chosen(budget)
      return search.new({ space = small, budget = budget }).name
    end
    assert.equal("grid", chosen(nil))
    assert.equal("grid", chosen { count = #small })
    assert.equal("model", chosen { count = #small - 1 })
    assert.equal("model", chosen { seconds = 60 })
  end)

  it("shares its budget between shards", function()
    for count, expected in pairs { [2] = 2, [50] = 50, [5000] = #small } do
      local seen = {}
      for index = 1, 4 do
        local searching = search.new { space = small, budget = { count = count }, shard = { index, 4 } }
        for _, position in ipairs((drive(searching, bowl(searching.space)))) do
          seen[#seen + 1] = small:find(searching.space:point(position))
        end
      end
      assert.same({ expected, expected }, { #seen, distinct(seen) })
    end
  end)

  it("is refused with bad settings", function()
    for message, settings in pairs {
      ["did you mean 'anneal'"] = { strategy = "aneal" },
      ["budget must be a table"] = { budget = 100 },
      ["budget.count must be a whole number"] = { budget = { count = 0 } },
      ["got 2.5"] = { budget = { count = 2.5 } },
      ["budget.seconds must be a number above 0"] = { budget = { seconds = 0 / 0 } },
      ["did you mean 'seconds'"] = { budget = { second = 1 } },
      ["seed must be a whole number"] = { seed = "1" },
    } do
      support.fails(function()
        search.check(settings)
      end, message)
    end
  end)

  describe("of a user", function()
    local function start(strategy, count)
      return search.new { space = small, strategy = strategy, budget = { count = count } }
    end

    it("gets values for indices and points, and pays only for new valid ones", function()
      local answers
      local tried = drive(
        start(function(space, evaluate)
          local best = { A = 3, B = 4, C = 5 }
          answers = {
            evaluate(best),
            evaluate(space:find(best)),
            evaluate { A = 1, B = 1, C = 3 },
            evaluate { A = 6, B = 1, C = 1 },
            evaluate { best, { A = 3, B = 4, C = 4 } },
            evaluate {},
          }
        end),
        bowl(small)
      )
      assert.same({ 1, 1, math.huge, math.huge, { 1, 2 }, {} }, answers)
      assert.equal(3, #tried)
    end)

    it("has a whole list pending at once, and then waits", function()
      local answers
      local searching = start(function(_, evaluate)
        answers = evaluate { 4, 2, 4, 9 }
      end)
      searching:known(9, 0.9)
      assert.same({ 4, 2 }, { searching:ask(), (searching:ask()) })
      searching:tell(2, 0.2)
      assert.same({ nil, "wait" }, { searching:ask() })
      searching:tell(4, 0.4)
      assert.same({ nil, "done" }, { searching:ask() })
      assert.same({ 0.4, 0.2, 0.4, 0.9 }, answers)
    end)

    it("is stopped by the budget, or by the end of the space", function()
      local function endless(space, evaluate, random)
        while true do
          evaluate(random(#space))
        end
      end
      assert.equal(20, distinct(drive(start(endless, 20), fail)))
      assert.equal(#small, distinct(drive(start(endless), fail)))
    end)

    it("has its mistakes reported", function()
      for message, request in pairs { ["no value for B"] = { A = 1 }, ["from 1 to " .. #small] = 0 } do
        support.fails(function()
          start(function(_, evaluate)
            evaluate(request)
          end):ask()
        end, "the strategy function failed", message)
      end
      support.fails(function()
        start(function(_, evaluate)
          evaluate()
        end):ask()
      end, "not nil")
      support.fails(function()
        start(coroutine.yield):ask()
      end, "must not yield")
    end)
  end)
end)
