-- Finds the axes along which a winner says nothing of the next size: those that `where` reads, and those that decide
-- what is compiled.
local errors = require "lucl.errors"
local random = require "lucl.random"
local tables = require "lucl.tables"

local SAMPLES = 200 -- points at which a function is watched, since it may read an axis in only some configurations
local COMPILED = { "source", "defines", "options" }

---The functions that decide what a sweep compiles.
---@param given lucl.Sweep
---@param point lucl.Point
---@return function[]? functions None where a pipeline's function chooses it, and reads the sizes for its ranges too
local function compiling_functions(given, point)
  local steps, functions = given.pipeline or {}, {}
  local is_computed = type(steps) == "function"
  if is_computed then steps = steps(tables.copy(point)) end
  for _, holder in ipairs { given, table.unpack(steps) } do
    for _, key in ipairs(COMPILED) do
      if is_computed and holder ~= given and holder[key] then return nil end
      if type(holder[key]) == "function" then table.insert(functions, holder[key]) end
    end
  end
  return functions
end

---@param sweep lucl.sweep.Definition
---@return table<string, true> names Of the axes that were read, among others
local function names_read(sweep)
  local read, point, draw = {}, nil, random.new(1)
  local function next_point()
    local problem = sweep.problems[draw(#sweep.problems)]
    point = tables.copy(problem.axes, problem.space:point(draw(#problem.space)))
    return point
  end
  local watcher = {
    __index = function(_, name)
      read[name] = true
      return point[name]
    end,
    __pairs = function()
      read = tables.copy(read, tables.set(sweep.axes))
      return next, point
    end,
  }
  local functions = compiling_functions(sweep.given, next_point())
  if not functions then return tables.set(sweep.axes) end
  for _ = 1, functions[1] and math.min(SAMPLES, 10 * sweep.size) or 0 do
    for _, action in ipairs(functions) do
      action(setmetatable({}, watcher))
    end
    next_point()
  end
  for _, problem in ipairs(sweep.problems) do
    for name in pairs(problem.space.fixed_read) do
      read[name] = true
    end
  end
  return read
end

---A mistake in one of the functions is left for the sweep to report, if it ever tries that point.
---@param sweep lucl.sweep.Definition
---@return string[] axes
return function(sweep)
  if not sweep.axes[1] then return {} end
  local ok, read = pcall(names_read, sweep)
  if not ok and errors.is_interrupt(read) then error(read, 0) end
  local exact = {}
  for _, name in ipairs(sweep.axes) do
    if not ok or read[name] then table.insert(exact, name) end
  end
  return exact
end
