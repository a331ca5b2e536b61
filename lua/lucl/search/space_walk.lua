--- Finds the combinations that pass a space's `where` functions.
---
--- The functions are opaque, so a few random combinations show which parameters each one reads. That gives the order
--- of the walk, in which each function decides as early as it can, and it shows a hopeless size before any is stored.

local core = require "lucl.core"
local errors = require "lucl.errors"
local generator = require "lucl.random"
local options = require "lucl.options"
local results = require "lucl.results"
local tables = require "lucl.tables"

local READ_ONLY = "the point is read-only"
local PROBES = 512
local CONVINCING = 16 -- probes that must agree before an estimate refuses a space

---@alias lucl.Constraint fun(point: lucl.Point): any

--- What one function did at one combination.
---@class lucl.Probe
---@field reads string[] in the order first read
---@field refused boolean
---@field wrote boolean tried to set a field

local function refuse_write(_, name)
  error(("%s, so '%s' cannot be set"):format(READ_ONLY, tostring(name)), 2)
end

--- The table that holds the current combination. A fixed value is put into it when it is first read.
---@param space lucl.Space
---@param fixed lucl.Point
---@return lucl.Point
local function new_point(space, fixed)
  local point = {}
  for _, name in ipairs(space.names) do
    point[name] = space.values[name][1]
  end
  local known, hints = tables.sorted_keys(tables.copy(fixed, point)), {}
  local function read_fixed(name)
    space.fixed_read[name] = true
    rawset(point, name, fixed[name])
  end
  return setmetatable(point, {
    __newindex = refuse_write,
    __index = function(_, key)
      if fixed[key] ~= nil then
        read_fixed(key)
        return fixed[key]
      end
      local name = tostring(key)
      hints[name] = hints[name] or options.suggest(name, known)
      error(("there is no parameter or axis '%s'%s"):format(name, hints[name]), 0)
    end,
    __pairs = function()
      for name in pairs(fixed) do
        read_fixed(name)
      end
      return next, point
    end,
  })
end

--- An empty stand-in for `point`, whose every read goes through `__index`.
---@param point lucl.Point
---@param index? fun(watched: table, name: string): lucl.Value
---@return lucl.Point
local function new_watched(point, index)
  return setmetatable({}, {
    __index = index,
    __newindex = refuse_write,
    __pairs = function(watched)
      local copy = {}
      for name in pairs(point) do
        copy[name] = watched[name]
      end
      return next, copy
    end,
  })
end

---@param space lucl.Space
---@param tests lucl.Constraint[]
---@param point lucl.Point
---@return lucl.Probe[][] probes for each combination tried, one for each function
local function probe(space, tests, point)
  local random, probes = generator.new(0), {}
  local reads, seen
  local watched = new_watched(point, function(_, name)
    if space.values[name] and not seen[name] then
      reads[#reads + 1] = name
      seen[name] = true
    end
    return point[name]
  end)
  for trial = 1, math.min(PROBES, space.combinations) do
    for _, name in ipairs(space.names) do
      local values = space.values[name]
      point[name] = values[random(#values)]
    end
    probes[trial] = {}
    for position, test in ipairs(tests) do
      reads, seen = {}, {}
      local ok, verdict = pcall(test, watched)
      if not ok and errors.is_interrupt(verdict) then error(verdict, 0) end
      local wrote = not ok and type(verdict) == "string" and verdict:find(READ_ONLY, 1, true) ~= nil
      probes[trial][position] = { reads = reads, refused = ok and not verdict, wrote = wrote }
    end
  end
  return probes
end

--- Each function's parameters, in the order in which it comes to read them.
---@param probes lucl.Probe[][]
---@return string[][]
local function needs_of(probes)
  local needs = {}
  for position in ipairs(probes[1]) do
    local earliest = {}
    for _, trial in ipairs(probes) do
      for turn, name in ipairs(trial[position].reads) do
        earliest[name] = math.min(earliest[name] or turn, turn)
      end
    end
    needs[position] = tables.sorted_keys(earliest, function(a, b)
      if earliest[a] ~= earliest[b] then return earliest[a] < earliest[b] end
      return a < b
    end)
  end
  return needs
end

--- Takes next the function that adds the fewest combinations to the walk, until all have their parameters.
---@param space lucl.Space
---@param needs string[][]
---@return string[] names by level
---@return table<string, integer> levels
---@return integer[] turns the functions' positions, in the order in which they can decide
local function arrange(space, needs)
  local names, levels, turns, placed = {}, {}, {}, {}
  local function place(list)
    for _, name in ipairs(list) do
      if not levels[name] then
        names[#names + 1] = name
        levels[name] = #names
      end
    end
  end
  while #turns < #needs do
    local cheapest, lowest = 0, math.huge
    for position, list in ipairs(needs) do
      local cost = placed[position] and math.huge or 1
      for _, name in ipairs(list) do
        cost = cost * (levels[name] and 1 or #space.values[name])
      end
      if cost < lowest then
        cheapest, lowest = position, cost
      end
    end
    turns[#turns + 1] = cheapest
    placed[cheapest] = true
    place(needs[cheapest])
  end
  place(space.names)
  return names, levels, turns
end

---@param result lucl.Probe
---@param levels table<string, integer>
---@return integer
local function depth_of(result, levels)
  local depth = 0
  for _, name in ipairs(result.reads) do
    depth = math.max(depth, levels[name])
  end
  return depth
end

--- Names the limit that the probes show to be passed by a wide margin, if any. A probe that is decided at some level
--- stands for as many steps of the walk as there are combinations down to that level.
---@param space lucl.Space
---@param probes lucl.Probe[][]
---@param names string[]
---@param levels table<string, integer>
---@return "points"|"calls"|nil
local function hopeless(space, probes, names, levels)
  local steps_at = { [0] = 1 }
  for level, name in ipairs(names) do
    steps_at[level] = steps_at[level - 1] * #space.values[name]
  end
  local valid, steps = 0, {}
  for trial, verdicts in ipairs(probes) do
    local refusal, deepest = math.huge, 0
    for _, result in ipairs(verdicts) do
      local depth = depth_of(result, levels)
      deepest = math.max(deepest, depth)
      if result.refused then refusal = math.min(refusal, depth) end
    end
    if refusal == math.huge then valid = valid + 1 end
    steps[trial] = steps_at[math.min(refusal, deepest)]
  end
  local at_least = (valid - 4 * math.sqrt(valid)) / #probes * space.combinations
  if valid >= CONVINCING and at_least > space.MAX_POINTS then return "points" end
  table.sort(steps)
  for agreeing = CONVINCING, #steps do
    if steps[#steps + 1 - agreeing] * (agreeing / #steps) > 2 * space.MAX_CALLS then return "calls" end
  end
end

---@param space lucl.Space of all combinations
---@param tests lucl.Constraint[]
---@param fixed lucl.Point
---@return string? codes of the valid points in rising order, 8 bytes each
---@return "points"|"calls"|nil limit the one that was passed
return function(space, tests, fixed)
  local point = new_point(space, fixed)
  local probes = probe(space, tests, point)
  local names, levels, turns = arrange(space, needs_of(probes))
  local limit = hopeless(space, probes, names, levels)
  if limit then return nil, limit end

  local plan = { names = names, levels = levels, values = {}, sizes = {}, strides = {}, tests = {}, depths = {} }
  plan.point, plan.watched = point, new_watched(point)
  plan.max_points, plan.max_calls = space.MAX_POINTS, space.MAX_CALLS
  for level, name in ipairs(names) do
    local values = space.values[name]
    plan.values[level] = values
    plan.sizes[level] = #values
    plan.strides[level] = space.strides[name]
  end
  for turn, position in ipairs(turns) do
    plan.tests[turn] = tests[position]
    plan.depths[turn] = #names
    for _, trial in ipairs(probes) do
      plan.depths[turn] = math.min(plan.depths[turn], depth_of(trial[position], levels))
      plan.guarded = plan.guarded or trial[position].wrote
    end
  end
  function plan.on_verdict(verdict)
    local message = "where returned %s at %s; it must return true or false, since Lua takes even 0 for true"
    errors.raise(message, errors.show(verdict), results.label(point))
  end
  function plan.on_error(problem, counts)
    if errors.is_interrupt(problem) then error(problem, 0) end
    if counts then errors.raise("where failed at %s: %s", results.label(point), tostring(problem)) end
  end
  return core.walk_space(plan)
end
