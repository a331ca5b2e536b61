-- Finds parameters that have no effect, such as misspelt ones, so that nobody ranks their values by noise.
local UNDEFINED = require "lucl.source.undefined"
local core = require "lucl.core"
local definition = require "lucl.sweep.definition"
local effects = require "lucl.sweep.effects"
local errors = require "lucl.errors"
local flags = require "lucl.source.flags"
local index = require "lucl.source.index"
local options = require "lucl.options"
local serialize = require "lucl.serialize"
local tables = require "lucl.tables"

local parameters = {}

-- At how many points a parameter is varied, before it is taken to change nothing.
local SAMPLES = { least = 12, most = 300, seconds = 0.3 }
local MOST_VALUES = 32 -- of the parameter, tried at the first point; at each other point, one is
local REPLACED = "defines or options also set the parameter %s, so the source never gets its value; remove one"

---@param planner lucl.sweep.Planner
---@return fun(a: lucl.Point, b: lucl.Point): boolean same Whether two points build and launch the same
local function comparer(planner)
  local effect_of = effects.new()
  return function(a, b)
    if effect_of(planner:build(a)) ~= effect_of(planner:build(b)) then return false end
    local first, second = planner:task(a).job, planner:task(b).job
    return serialize.encode { first.steps, first.slots } == serialize.encode { second.steps, second.slots }
  end
end

---Whether points that differ only in this parameter were found, and all of them build and launch the same.
---@param same_work fun(a: lucl.Point, b: lucl.Point): boolean
---@param samples {point: lucl.Point, space: lucl.Space}[]
---@param name string
---@param values lucl.Value[]
---@return boolean
local function changes_nothing(same_work, samples, name, values)
  local compared = 0
  local deadline = core.now() + SAMPLES.seconds
  for i, sample in ipairs(samples) do
    if i > SAMPLES.least and core.now() > deadline then break end
    for offset = 1, #values do
      local other = tables.copy(sample.point, { [name] = values[(offset - i - 1) % #values + 1] })
      if other[name] ~= sample.point[name] and sample.space:find(other) then
        if not same_work(sample.point, other) then return false end
        compared = compared + 1
        if compared == MOST_VALUES or i > 1 then break end
      end
    end
  end
  return compared > 0
end

---The names that a source tests with the preprocessor and is not given, which is where a misspelt define hides.
---@param build lucl.sweep.Build
---@return string[]
local function optional_macros(build)
  local words = {}
  for _, part in ipairs(build.parts or { build }) do
    for _, directive in ipairs(index.read(part.text).directives) do
      if directive.name:find "^e?l?if" then index.words(directive.rest, words) end
    end
  end
  local names = tables.set(words)
  for _, part in ipairs(build.parts or { build }) do
    for name in pairs(part.defines) do
      names[name] = nil
    end
  end
  return tables.sorted_keys(names)
end

---@param sweep lucl.sweep.Definition
---@param planner lucl.sweep.Planner
---@return string[] notes
local function inspect(sweep, planner)
  local samples = definition.sample(sweep, SAMPLES.most)
  local build = planner:build(samples[1].point)
  local unused = tables.set(build and build.unused or {})
  for i = 2, next(unused) and math.min(#samples, SAMPLES.least) or 0 do
    local others = tables.set(planner:build(samples[i].point).unused)
    for name in pairs(unused) do
      unused[name] = others[name]
    end
  end
  local macros = build and optional_macros(build) or {}
  local only_tested = build and effects.only_tested(build) or {}
  local same_work = comparer(planner)
  local notes = {}
  for _, name in ipairs(sweep.given.run and {} or sweep.params) do -- what `run` does with a point cannot be seen
    local defined = #sweep.values[name] - (tables.set(sweep.values[name])[UNDEFINED] and 1 or 0)
    if only_tested[name] and defined > 1 then
      local note = "The source tests the parameter %s only with #ifdef or `defined`, which every value passes: "
        .. "false is defined as 0. Write #if %s, or give it the value cl.undefined."
      table.insert(notes, note:format(name, name))
    elseif changes_nothing(same_work, samples, name, sweep.values[name]) then
      local note = "The parameter %s%s reaches neither the source, the range nor the arguments, "
        .. "so its values differ only by noise."
      table.insert(notes, note:format(name, options.suggest(name, macros)))
      unused[name] = nil
    end
  end
  for _, name in ipairs(tables.sorted_keys(unused)) do
    local hint = options.suggest(name, macros)
    if hint ~= "" then table.insert(notes, ("The source never mentions %s%s."):format(name, hint)) end
  end
  return notes
end

---@param holder table The sweep table, or a step
---@return table<string, true> names Those that its `defines` and `options` set at every point
local function fixed_defines(holder)
  local function fixed(value)
    return type(value) ~= "function" and value or nil
  end
  local names = {}
  for _, define in ipairs(flags.read(fixed(holder.defines), fixed(holder.options)).defines) do
    names[define.name] = true
  end
  return names
end

---Raises where a parameter's value is replaced at every point. A mistake in the user's functions is left for the sweep
---to report, if it ever tries that point.
---@param sweep lucl.sweep.Definition
---@param planner lucl.sweep.Planner
---@return string[] notes
function parameters.check(sweep, planner)
  local given = sweep.given
  local replaced = fixed_defines(given)
  local steps = (type(given.pipeline) == "table" and given.pipeline or {}) --[[@as lucl.Step[] ]]
  local setting = {} -- how many steps set each name
  for _, step in ipairs(steps) do
    for name in pairs(fixed_defines(step)) do
      setting[name] = (setting[name] or 0) + 1
    end
  end
  for _, name in ipairs(sweep.params) do
    if replaced[name] or setting[name] == #steps then errors.raise(REPLACED, name) end
  end
  return definition.try(inspect, sweep, planner) or {}
end

return parameters
