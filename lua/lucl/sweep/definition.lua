-- Checks a sweep table, and fills in its defaults.
local Space = require "lucl.search.space"
local bench_job = require "lucl.measure.job"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local options = require "lucl.options"
local random = require "lucl.random"
local results = require "lucl.results"
local search = require "lucl.search"
local shard = require "lucl.results.shard"
local tables = require "lucl.tables"

---@class lucl.Step One launch of a pipeline
---@field kernel string|(fun(p: lucl.Point): string)?
---@field range integer|table|fun(p: lucl.Point): integer|table
---@field args (any[]|fun(p: lucl.Point): any[])?
---@field file string? Instead of the sweep's source
---@field source (string|fun(p: lucl.Point): string)?
---@field defines (table|fun(p: lucl.Point): table)? Over the sweep's
---@field options (string|string[]|fun(p: lucl.Point): string|string[])? Instead of the sweep's

---@class lucl.Sweep
---@field name string?
---@field file string? The OpenCL C source's path
---@field source (string|fun(p: lucl.Point): string)?
---@field folder string? Where the files of steps are looked for first; a sweep file's own by default
---@field include (string|string[])? Folders of headers
---@field defines (table|fun(p: lucl.Point): table)? Beside the parameters
---@field options (string|string[]|fun(p: lucl.Point): string|string[])? For the compiler
---@field kernel (string|fun(p: lucl.Point): string)?
---@field range (integer|table|fun(p: lucl.Point): integer|table)?
---@field args (any[]|fun(p: lucl.Point): any[])? Arrays, buffers and values
---@field pipeline (lucl.Step[]|fun(p: lucl.Point): lucl.Step[])? Instead of kernel, range and args
---@field run fun(q: lucl.Queue, p: lucl.Point, program: lucl.Program?, ...: any)? Instead of kernel and range
---@field params table<string, lucl.Value[]>? Each a define
---@field axes table<string, lucl.Value[]>? Problem sizes, with a winner for each
---@field where ((fun(p: lucl.Point): any)|(fun(p: lucl.Point): any)[])?
---@field expect (table|fun(p: lucl.Point): table)? Arrays by parameter name or position
---@field verify (false|(fun(p: lucl.Point, outputs: table<string|integer, lucl.Array>): boolean, string?))?
---@field reference lucl.Step? A launch that is built with no parameters, and whose outputs are expected
---@field baseline lucl.Point?
---@field outputs (string|integer)[]? The arrays to compare between configurations
---@field rtol number?
---@field atol number?
---@field bytes (number|"auto"|fun(p: lucl.Point): number)?
---@field flops (number|"auto"|fun(p: lucl.Point): number)?
---@field items (number|fun(p: lucl.Point): number)?
---@field metrics table<string, fun(p: lucl.Point, row: lucl.Row): any>?
---@field objective (string|{minimize: string?, maximize: string?})?
---@field strategy (string|function)?
---@field budget {count: integer?, seconds: number?}?
---@field seed integer?
---@field cache ("hot"|"cold")?
---@field mode ("single"|"batch")?
---@field precision number?
---@field energy boolean? Measure the joules of a run
---@field reset boolean? Restore the arrays before every timed run; by default, where the time depends on them
---@field timeout number? Seconds for one run
---@field build_timeout number?
---@field journal string?
---@field shard string? As "2/8"
---@field isolate boolean?
---@field workers integer?
---@field device (string|integer|lucl.Device)?
---@field devices (string|integer|lucl.Device)[]?
---@field quiet boolean?

---@class lucl.sweep.Definition
---@field given lucl.Sweep With its defaults
---@field params string[]
---@field axes string[]
---@field metrics string[]
---@field values table<string, lucl.Value[]>
---@field objective lucl.Objective
---@field check "expect"|"reference"|"verify"|"baseline"|"agreement"|nil How outputs are checked, if at all
---@field verified "expect"|"reference"|"verify"|"baseline"|false As results report it: agreement does not verify
---@field energy boolean? Measure it, because the sweep or its objective asks for it
---@field by_wall boolean? The objective is the time by the host's clock
---@field widest integer The most configurations that one axis point has
---@field shard lucl.Shard?
---@field problems {axes: lucl.Point, space: table}[] One for each axis point that has a valid configuration
---@field ruled_out lucl.Point[] The axis points that have none
---@field size integer

-- The finals aim for a quarter of the precision, which the bench takes only below 1.
local PRECISION = options.number("a fraction, such as 0.01", function(n)
  return n > 0 and n < 4
end)

---@type table<string, lucl.Rule>
-- stylua: ignore
local RULES = {
  name = "string", file = "string", folder = "string", source = "string function", include = "string table",
  defines = "table function", options = "string table function",
  kernel = "string function", range = "number table function", args = "table function",
  pipeline = "table function", run = "function",
  params = "table", axes = "table", where = "function table",
  expect = "table function", verify = "function boolean", reference = "table", baseline = "table", outputs = "table",
  rtol = "amount", atol = "amount", items = "amount function",
  bytes = "amount auto function", flops = "amount auto function",
  metrics = "table", objective = "string table", strategy = "string function", budget = "table", seed = "number",
  cache = bench_job.OPTION_RULES.cache, mode = bench_job.OPTION_RULES.mode, precision = PRECISION, reset = "boolean",
  energy = "boolean",
  timeout = "positive", build_timeout = "positive", journal = "string", shard = "string",
  isolate = "boolean", workers = "count", device = "string number device", devices = "table", quiet = "boolean",
}
local STEP_RULES = {}
for _, key in ipairs { "kernel", "range", "args", "file", "source", "defines", "options" } do
  STEP_RULES[key] = RULES[key]
end
local DEFAULTS = { precision = 0.01, timeout = 10, build_timeout = 120, isolate = true, seed = 1 }
-- stylua: ignore
local EXCLUSIVE = {
  { "file", "source" }, { "device", "devices" }, { "pipeline", "kernel" }, { "pipeline", "range" },
  { "pipeline", "args" }, { "run", "pipeline" }, { "run", "kernel" }, { "run", "range" },
  { "expect", "reference" },
}
local GOALS = { minimize = "minimize", minimise = "minimize", maximize = "maximize", maximise = "maximize" }
-- stylua: ignore
local BUILT_IN = {
  median = "minimize", wall = "minimize", energy = "minimize",
  bandwidth = "maximize", throughput = "maximize", item_rate = "maximize",
}
local RESERVED = tables.set { "median", "bandwidth", "throughput" } -- which no metric may be called
local AXIS_POINT_LIMIT = 10000

local definition = {}

---@param set table?
---@param what string
---@return string[]
local function names_of(set, what)
  for name in pairs(set or {}) do
    if type(name) ~= "string" then errors.raise("%s must be keyed by name, got the key %s", what, errors.show(name)) end
  end
  return tables.sorted_keys(set or {})
end

---@param step any
---@param name string
---@param kind string
local function check_step(step, name, kind)
  errors.expect(step, "table", name)
  options.check(step, STEP_RULES, kind, "%s")
  if not step.range then errors.raise("%s needs a range", name) end
  if step.file and step.source then errors.raise("%s takes file or source, not both", name) end
end

---@param pipeline table
function definition.check_pipeline(pipeline)
  if #pipeline == 0 then errors.raise "a pipeline is a list of steps, each { kernel =, range =, args = }" end
  for i, step in ipairs(pipeline) do
    check_step(step, ("step %d of the pipeline"):format(i), "a step of a pipeline")
  end
end

---@param expect any
local function check_expect(expect)
  if type(expect) ~= "userdata" then return end
  errors.raise("expect must be a table that names the argument, as in { y = wanted }, got %s", errors.show(expect))
end

---@param given lucl.Sweep
local function check_together(given)
  for _, pair in ipairs(EXCLUSIVE) do
    if given[pair[1]] and given[pair[2]] then errors.raise("a sweep takes %s or %s, not both", pair[1], pair[2]) end
  end
  bench_job.check_combination(given --[[@as lucl.BenchOptions]], "cl.sweep")
  if given.run then
    if given.isolate then
      errors.raise "a function cannot be sent to a worker: run needs isolate = false (a pipeline needs no function)"
    end
  elseif not (given.file or given.source or given.pipeline) then
    errors.raise "a sweep needs a file or a source"
  elseif not (given.range or given.pipeline) then
    errors.raise "a sweep needs a range, or a pipeline"
  end
  if given.devices and #given.devices == 0 then errors.raise "devices must list at least one device" end
  if given.verify == true then errors.raise "verify must be a function, or false to compare no outputs" end
  local answer = given.expect and "expect" or given.reference and "reference"
  if given.verify == false and answer then errors.raise("a sweep takes %s or verify = false, not both", answer) end
  if given.reference then
    check_step(given.reference, "the reference", "the reference")
    if not (given.reference.args or given.args) then
      errors.raise "the reference needs args, since the sweep has none"
    end
  elseif given.outputs and (given.expect or given.verify ~= nil) then
    errors.raise "outputs names the arrays to compare between configurations, so it cannot go with expect or verify"
  end
  if given.outputs and #given.outputs == 0 then errors.raise "outputs must list at least one array" end
end

---@param given lucl.Sweep
---@return lucl.Objective
local function objective_of(given)
  local name = given.objective or "median" ---@type any
  local goal
  if type(name) == "table" then
    local key, value = next(name)
    if not GOALS[key] or next(name, key) or type(value) ~= "string" then
      errors.raise 'objective must be a name, { minimize = "name" } or { maximize = "name" }'
    end
    name, goal = value, GOALS[key]
  end
  if given.metrics and given.metrics[name] then
    if goal then return { name = name, goal = goal, hides_wall = name == "wall" or nil } end
    errors.raise('say which way is better: objective = { maximize = "%s" } or { minimize = "%s" }', name, name)
  end
  if name == "time" then name = "median" end
  if not BUILT_IN[name] then
    local known = tables.sorted_keys(tables.copy(BUILT_IN, given.metrics))
    errors.raise("the objective '%s' is none of %s%s", name, table.concat(known, ", "), options.suggest(name, known))
  end
  local needed = objectives.AMOUNT_OF[name]
  if needed and not given[needed] then errors.raise("the objective '%s' needs %s", name, needed) end
  return { name = name, goal = goal or BUILT_IN[name] }
end

---@param self lucl.sweep.Definition
local function check_names(self)
  local given = self.given
  for _, name in ipairs(self.params) do
    if not name:find "^[%a_][%w_]*$" then errors.raise("the parameter '%s' cannot be the name of a define", name) end
    if given.axes and given.axes[name] then errors.raise("%s is both a parameter and an axis", name) end
  end
  for _, name in ipairs(self.metrics) do
    errors.expect(given.metrics[name], "function", "the metric " .. name)
    if RESERVED[name] or name == "item_rate" and given.items or name == "energy" and given.energy then
      errors.raise("every row has a %s already; give the metric another name", name)
    end
  end
  if not given.baseline then return end
  options.check(given.baseline, self.params, "baseline")
  for _, name in ipairs(self.params) do
    local kind = type(given.baseline[name])
    if kind ~= "number" and kind ~= "string" and kind ~= "boolean" then
      errors.raise("baseline needs a value for %s, got %s", name, errors.show(given.baseline[name]))
    end
  end
end

---@param self lucl.sweep.Definition
local function enumerate(self)
  local given = self.given
  local ok, axes = pcall(Space.new, { params = given.axes })
  if not ok then errors.raise("in axes: %s", tostring(axes):gsub("^[^\n]-:%d+: ", "")) end
  if #axes > AXIS_POINT_LIMIT then
    errors.raise("the axes have %d points, and the limit is %d", #axes, AXIS_POINT_LIMIT)
  end
  local space
  for i = 1, #axes do
    local point = axes:point(i)
    if given.where or not space then space = Space.new { params = given.params, where = given.where, fixed = point } end
    if #space > 0 then
      table.insert(self.problems, { axes = point, space = space })
    else
      table.insert(self.ruled_out, point)
    end
    self.size, self.widest = self.size + #space, math.max(self.widest, #space)
    if self.size > Space.MAX_POINTS then
      errors.raise("the sweep has more than %d valid points over all its axes, which is the limit", Space.MAX_POINTS)
    end
  end
  if self.size == 0 then errors.raise("where rules out all %.0f combinations", space.combinations * #axes) end
  for _, source in ipairs { axes, space } do
    for _, name in ipairs(source.names) do
      self.values[name] = table.move(source.values[name], 1, #source.values[name], 1, {})
    end
  end
end

---@param sweep lucl.Sweep
---@return lucl.sweep.Definition
function definition.new(sweep)
  errors.expect(sweep, "table", "a sweep")
  local given = tables.copy(DEFAULTS)
  for key in pairs(RULES) do
    if sweep[key] ~= nil then given[key] = sweep[key] end -- not pairs(sweep): a key may come from a metatable
  end
  check_expect(given.expect)
  options.check(sweep, tables.sorted_keys(RULES), "cl.sweep")
  options.check(given, RULES, "cl.sweep", "%s")
  check_together(given)
  local part = given.shard and shard.parse(given.shard)
  if part and given.journal then given.journal = shard.path(given.journal, part.index, part.count) end
  search.check { strategy = given.strategy, seed = given.seed, budget = given.budget }
  ---@type lucl.sweep.Definition
  local self = {
    given = given,
    params = names_of(given.params, "params"),
    axes = names_of(given.axes, "axes"),
    metrics = names_of(given.metrics, "metrics"),
    objective = objective_of(given),
    verified = false,
    widest = 0,
    shard = part,
    values = {},
    problems = {},
    ruled_out = {},
    size = 0,
  }
  if self.objective.name == "energy" and not (given.metrics or {}).energy then
    if given.energy == false then errors.raise 'the objective "energy" cannot go with energy = false' end
    self.energy = true
  end
  self.energy = self.energy or given.energy or nil
  self.by_wall = self.objective.name == "wall" and not self.objective.hides_wall or nil
  check_names(self)
  enumerate(self)
  if given.verify ~= false then
    for _, check in ipairs { "expect", "reference", "verify", "baseline" } do
      self.verified = self.verified or given[check] and check or false
    end
    self.check = self.verified or self.size > #self.problems and "agreement" or nil
  end
  given.verify = given.verify or nil
  return self
end

---Every valid point of a small sweep, or a sample of a large one, in a random order.
---@param sweep lucl.sweep.Definition
---@param most integer
---@return {point: lucl.Point, space: lucl.Space}[] samples Each with the space that it lies in
function definition.sample(sweep, most)
  local samples, draw = {}, random.shuffled(random.new(1), sweep.size)
  for i = 1, math.min(most, sweep.size) do
    local index, position = draw(), 1
    while index > #sweep.problems[position].space do
      index, position = index - #sweep.problems[position].space, position + 1
    end
    local problem = sweep.problems[position]
    samples[i] = { point = tables.copy(problem.axes, problem.space:point(index)), space = problem.space }
  end
  return samples
end

---Calls a function whose errors do not matter here. Only Ctrl-C is raised.
---@param action function
---@param ... any
---@return any result None after an error
function definition.try(action, ...)
  local ok, result = pcall(action, ...)
  if ok then return result end
  if errors.is_interrupt(result) then error(result, 0) end
end

---Calls `action`, and names the point in any error of its.
---@param point lucl.Point
---@param action function
---@param ... any
---@return any ...
function definition.at(point, action, ...)
  local outcome = table.pack(pcall(action, ...))
  if outcome[1] then return table.unpack(outcome, 2, outcome.n) end
  if errors.is_interrupt(outcome[2]) or not next(point) then error(outcome[2], 0) end
  error(("at %s: %s"):format(results.label(point), tostring(outcome[2])), 0)
end

---Calls one of the user's functions with a copy of the point, and names the function in any error of its.
---@param what string
---@param action function
---@param point lucl.Point
---@param ... any
---@return any
---@return any
function definition.call(what, action, point, ...)
  local ok, first, second = pcall(action, tables.copy(point), ...)
  if ok then return first, second end
  if errors.is_interrupt(first) then error(first, 0) end
  error(("%s failed: %s"):format(what, tostring(first)), 0)
end

---The value of a key that is a value or a function of the point.
---@param holder table The sweep table, or a step of its pipeline
---@param key string
---@param point lucl.Point
---@return any
function definition.value(holder, key, point)
  local value = holder[key]
  if type(value) ~= "function" then return value end
  value = definition.call(key, value, point)
  if value == nil and (key == "options" or key == "defines") then return nil end
  if key == "expect" then check_expect(value) end
  local rule = RULES[key] --[[@as string]]
  local wanted = options.mismatch(value, (rule:gsub(" function", ""):gsub(" auto", "")))
  if wanted then errors.raise("%s must return %s, got %s", key, wanted, errors.show(value)) end
  return value
end

return definition
