-- What a proposal costs. Each case runs in a process of its own, so that its peak memory is its own.
local Space = require "lucl.search.space"
local generator = require "lucl.random"
local search = require "lucl.search"
local text = require "lucl.text"
local uv = require "luv"

local SHAPES = {
  [18000] = { 5, 5, 5, 4, 3, 3, 2, 2 },
  [1000000] = { 10, 10, 10, 10, 5, 5, 2, 2 },
}

-- A time with a random effect for each value and for each pair of adjacent parameters, and a little noise.
local function landscape(space)
  local function effect(key)
    return (generator.mix(key) >> 11) / 2 ^ 53
  end
  return function(index)
    local point, sum, before = space:point(index), 0.05 * effect(-index), 0
    for position, name in ipairs(space.names) do
      local key = position * 100 + point[name]
      sum, before = sum + 0.3 * effect(key) + 0.2 * effect(before * 10000 + key), key
    end
    return math.exp(sum)
  end
end

local function measure(strategy, size, count)
  local params = {}
  for position, values in ipairs(SHAPES[size]) do
    params["P" .. position] = table.move({ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }, 1, values, 1, {})
  end
  local space = Space.new { params = params }
  local evaluate, searching =
    landscape(space), search.new { space = space, strategy = strategy, budget = { count = count } }
  local total, longest, best = 0, 0, math.huge
  for _ = 1, count do
    local began = uv.hrtime()
    local index = searching:ask()
    local spent = (uv.hrtime() - began) * 1e-9
    local value = evaluate(index)
    total, longest, best = total + spent, math.max(longest, spent), math.min(best, value)
    searching:tell(index, value)
  end
  local memory, optimum = uv.getrusage().maxrss * 1024, math.huge
  for index = 1, size do
    optimum = math.min(optimum, evaluate(index))
  end
  print(text.seconds(total / count), text.seconds(longest), text.bytes(memory), ("%.3f"):format(optimum / best))
end

if arg[1] then return measure(arg[1], tonumber(arg[2]), tonumber(arg[3])) end

local rows = { { "strategy", "points", "evaluations", "a proposal", "the longest", "peak memory", "of the optimum" } }
for _, case in ipairs {
  { "model", 18000, 200 },
  { "model", 18000, 2000 },
  { "model", 1000000, 500 },
  { "model", 1000000, 5000 },
  { "genetic", 1000000, 5000 },
  { "anneal", 1000000, 5000 },
  { "random", 1000000, 5000 },
} do
  local pipe <close> = assert(io.popen(("%s %s %s"):format(arg[-1], arg[0], table.concat(case, " "))))
  for cell in assert(pipe:read "l"):gmatch "[^\t]+" do
    case[#case + 1] = cell
  end
  rows[#rows + 1] = case
end
print(text.table(rows, "lrrrrrr"))
