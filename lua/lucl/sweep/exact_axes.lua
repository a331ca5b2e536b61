-- Finds where a winner says nothing of the next size: along the axes that `where` reads or that decide what is
-- compiled, and at sizes that a range would round down.
local definition = require "lucl.sweep.definition"
local tables = require "lucl.tables"

-- A function may read an axis in only some configurations, so it is watched at many points. A pipeline's function is
-- called at fewer, since it makes arrays.
local SAMPLES, PIPELINE_SAMPLES = 200, 8
local MOST_MULTIPLE = 1 << 40 -- beyond any size, and far from an overflow
local COMPILED = { "source", "defines", "options" }

---Calls the functions that decide what a point compiles.
---@param sweep lucl.sweep.Definition
---@param point lucl.Point
---@param calls_pipeline boolean
---@param read table<string, true> Gets the names that they read
local function watch(sweep, point, calls_pipeline, read)
  local function read_all()
    for _, name in ipairs(sweep.axes) do
      read[name] = true
    end
    return next, point
  end
  local function read_one(_, name)
    read[name] = true
    return point[name]
  end
  local given = sweep.given
  local steps = given.pipeline or {} ---@type any
  local is_computed = type(steps) == "function"
  if is_computed then steps = calls_pipeline and steps(tables.copy(point)) or {} end
  for _, holder in ipairs { given, table.unpack(steps) } do
    for _, key in ipairs(COMPILED) do
      if is_computed and holder ~= given and holder[key] then
        read_all() -- what the pipeline's function read for this cannot be told from what it read for a range
      elseif type(holder[key]) == "function" then
        holder[key](setmetatable({}, { __index = read_one, __pairs = read_all }))
      end
    end
  end
end

---The global sizes of all a point's launches, in one list.
---@param given lucl.Sweep
---@param point lucl.Point
---@return any[]
local function global_sizes(given, point)
  local steps, sizes = given.pipeline or { given }, {} ---@type any, any[]
  for _, step in ipairs(type(steps) == "function" and steps(tables.copy(point)) or steps) do
    local range = type(step.range) == "function" and step.range(tables.copy(point)) or step.range
    range = type(range) == "table" and range or { range }
    table.move(range, 1, #range, #sizes + 1, sizes)
  end
  return sizes
end

---A global size that goes as `n // k` leaves the last elements out, unless n is a multiple of k.
---@param given lucl.Sweep
---@param point lucl.Point
---@param axis string
---@param multiple integer Of the divisors that are known so far
---@return integer multiple The least one of those, and of this point's
local function with_divisors(given, point, axis, multiple)
  local n = point[axis]
  local function at(size)
    return global_sizes(given, tables.copy(point, { [axis] = size }))
  end
  local above, below = at(n + 1), at(n - 1)
  for i, size in ipairs(at(n)) do
    if above[i] == size and below[i] < size and n % size == 0 and at(2 * n)[i] == 2 * size then
      local step = multiple
      while multiple % (n // size) ~= 0 and multiple < MOST_MULTIPLE do
        multiple = multiple + step
      end
    end
  end
  return multiple
end

---A mistake in one of the functions is left for the sweep to report, if it ever tries that point.
---@param sweep lucl.sweep.Definition
---@return string[] exact
---@return table<string, integer>? multiples By axis: the ranges cover only the multiples of this
return function(sweep)
  if not sweep.axes[1] then return {} end
  local read, multiples = {}, {}
  for _, problem in ipairs(sweep.problems) do
    read = tables.copy(read, problem.space.fixed_read)
  end
  for i, sample in ipairs(definition.sample(sweep, SAMPLES)) do
    local calls_pipeline = i <= PIPELINE_SAMPLES
    definition.try(watch, sweep, sample.point, calls_pipeline, read)
    for _, axis in ipairs((calls_pipeline or type(sweep.given.pipeline) ~= "function") and sweep.axes or {}) do
      local known = multiples[axis] or 1
      local multiple = not read[axis] and definition.try(with_divisors, sweep.given, sample.point, axis, known) or known
      multiples[axis] = multiple > 1 and multiple or nil
    end
  end
  local exact = {}
  for _, name in ipairs(sweep.axes) do
    if read[name] then table.insert(exact, name) end
  end
  return exact, next(multiples) and multiples
end
