-- The launches of one configuration of a sweep. Of several, all but the last run here, to give the next its data.
local Configuration = require "lucl.worker.configuration"
local Planner = require "lucl.sweep.planner"
local Programs = require "lucl.worker.programs"
local cl = require "lucl"
local core = require "lucl.core"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local of_job = require "lucl.launch.of_job"
local run_job = require "lucl.measure.run_job"
local tables = require "lucl.tables"

local MOST_LAUNCHES = 64

---The first valid configuration, with the baseline's value for each parameter that is not chosen.
---@param sweep lucl.Sweep
---@param chosen table<string, true>
---@return lucl.sweep.Definition
---@return lucl.Point
local function choose(sweep, chosen)
  for name in pairs(chosen) do
    local values = (sweep.params or {})[name] or sweep.axes[name]
    if #values ~= 1 then errors.raise("--only must give %s one value here, got %d", name, #values) end
  end
  local narrowed, is_baseline = tables.copy(sweep, { params = tables.copy(sweep.params or {}) }), true
  for name in pairs(narrowed.params) do
    local is_taken = type(sweep.baseline) == "table" and sweep.baseline[name] ~= nil and not chosen[name]
    if is_taken then narrowed.params[name] = { sweep.baseline[name] } end
    is_baseline = is_baseline and is_taken
  end
  if is_baseline and sweep.baseline then narrowed.where = nil end -- a baseline need not be a valid configuration
  local checked = definition.new(narrowed)
  local problem = checked.problems[1]
  return checked, tables.copy(problem.axes, problem.space:point(1))
end

---@param sweep lucl.Sweep
---@param chosen table<string, true>? The parameters and axes that the user has narrowed to one value
---@return lucl.Launch[] launches In their order
---@return lucl.Point point
return function(sweep, chosen)
  local checked, point = choose(sweep, chosen or {})
  local q = cl.queue(sweep.device or (sweep.devices or {})[1])
  local task = Planner.new(checked):task(point)
  local job, buffers, launches = task.job, {}, {}
  job.run = sweep.run
  local programs = job.build and Programs.new(q):get(job.build)
  local configuration = Configuration.new(q, job, programs)
  for slot, data in ipairs(job.slots) do
    local array <close> = cl.frombytes(core.type_from(data.type), task.arrays[data.digest]:bytes())
    core.data(array).shape = data.shape
    buffers[slot] = { argument = data.image and q:image(array, data.image) or q:buffer(array) }
  end
  configuration:bind({} --[[@as any]], buffers) -- nothing here restores them, so they need no worker's memory
  local arguments = configuration.arguments ---@diagnostic disable-line: invisible
  local function add(queue, kernel, range, ...)
    if #launches == MOST_LAUNCHES then errors.raise("the sweep makes more than %d launches", MOST_LAUNCHES) end
    table.insert(launches, of_job(queue, { kernel = kernel, range = range, args = table.pack(...) }))
  end
  for i, kernel in ipairs(configuration.kernels) do
    local range, args = job.steps[i].range, arguments[i]
    add(q, kernel, range, table.unpack(args))
    if i < #job.steps then q:run(kernel, range, table.unpack(args)):wait() end
  end
  if sweep.run then
    run_job.watch(q, function()
      sweep.run(q, tables.copy(point), programs and programs[1], table.unpack(arguments[1]))
    end, add)
    q:finish()
  end
  return launches[1] and launches or errors.raise "the sweep's `run` launches no kernel", point
end
