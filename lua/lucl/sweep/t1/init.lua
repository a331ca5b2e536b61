-- Makes a sweep table of a job in T1, the input format that Kernel Tuner and KTT share.
local Fields = require "lucl.sweep.t1.fields"
local Space = require "lucl.search.space"
local add_arguments = require "lucl.sweep.t1.arguments"
local cl = require "lucl"
local errors = require "lucl.errors"
local expression = require "lucl.sweep.t1.expression"
local files = require "lucl.files"
local json = require "lucl.json"
local python = require "lucl.sweep.t1.python"
local tables = require "lucl.tables"

local t1 = {}

local MOST_BYTES = 1 << 20
local AXES = { "X", "Y", "Z" }
local BLOCK = { block_size_x = 256, block_size_y = 1, block_size_z = 1 } -- Kernel Tuner's, unless they are parameters
-- stylua: ignore
local STRATEGIES = {
  Deterministic = "grid", brute_force = "grid", Random = "random", random_sample = "random", bayes_opt = "model",
  genetic_algorithm = "genetic", simulated_annealing = "anneal", auto = "auto",
}
-- Each gives a parameter's value, or nil for one of another type.
-- stylua: ignore
local VALUE_TYPES = {
  int = function(value) return math.type(value) and (math.tointeger(value) or value) end,
  uint = function(value) return math.type(value) and value >= 0 and math.tointeger(value) or nil end,
  float = function(value) return math.type(value) and value end,
  bool = function(value) return ({ [0] = false, true, [false] = false, [true] = true })[value] end,
  string = function(value) return type(value) ~= "table" and value or nil end,
}
VALUE_TYPES.double = VALUE_TYPES.float

---@param entry lucl.t1.Fields
---@return lucl.Value[] values Each once
local function values_of(entry)
  local convert, given = entry:choice("Type", VALUE_TYPES), entry.members.Values
  if type(given) ~= "table" then given = expression(entry:get("Values", "string"), entry:path "Values") {} end
  if type(given) ~= "table" or given[1] == nil then entry:refuse("Values", "must give a list of values") end
  local values, seen = {}, {}
  for _, item in ipairs(given) do
    local value = convert(item)
    if value == nil then entry:refuse("Values", "holds %s, which is no %s", errors.show(item), entry.members.Type) end
    ---@cast value lucl.Value
    if not seen[value] then table.insert(values, value) end
    seen[value] = true
  end
  return values
end

---@param job lucl.t1.Fields
---@param constants table<string, any>?
---@return lucl.Sweep sweep With `params` and `where`
function t1.space(job, constants)
  local space, sweep = job:object "ConfigurationSpace", { params = {} }
  space:get("TuningParameters", "table")
  for _, entry in ipairs(space:objects "TuningParameters") do
    local name = entry:get("Name", "string")
    if sweep.params[name] then entry:refuse("Name", "is %s, as an earlier parameter's is", name) end
    sweep.params[name] = values_of(entry)
  end
  for i, entry in ipairs(space:objects "Conditions") do
    local source = entry:get("Expression", "string")
    local holds = expression(source, entry:path "Expression", tables.sorted_keys(sweep.params), constants)
    sweep.where = sweep.where or {}
    sweep.where[i] = function(point)
      return python.is_true(holds(point)), source -- as an upvalue, it enters the shards' fingerprint
    end
  end
  return sweep
end

---One dimension of the range. Kernel Tuner's jobs have a ProblemSize, which their GridDiv divides into groups.
---@param kernel lucl.t1.Fields
---@param i integer
---@param names string[] Of the parameters
---@param constants {ProblemSize: any[]?}
---@return fun(point: lucl.Point): integer, integer sizes The global and the local one
local function dimension(kernel, i, names, constants)
  local global, group, axis, problem =
    kernel:object "GlobalSize", kernel:object "LocalSize", AXES[i], constants.ProblemSize
  local function divisors_of(name)
    return kernel:get("GridDiv" .. name, "table", {})
  end
  local divides = divisors_of("X")[1] or divisors_of("Y")[1] or divisors_of("Z")[1]
  if divides and not problem then kernel:refuse("ProblemSize", "is missing, and GridDiv needs it") end
  local local_size, divisors = group:count(axis, names, constants, i > 1 and not group.members[axis] and 1), {}
  local size = divides and kernel:count("ProblemSize", names, constants, assert(problem)[i] or 1)
    or global:count(axis, names, constants, i > 1 and not global.members[axis] and 1)
  for position, given in ipairs(divisors_of(axis)) do
    divisors[position] = kernel:count("GridDiv" .. axis, names, constants, given)
  end
  local unit = kernel:choice("GlobalSizeType", { OpenCL = "items", CUDA = "groups", Vulkan = "groups" }, "OpenCL")
  return function(point)
    local total, each = size(point), local_size(point)
    if not divides and unit == "groups" then return python.apply("*", total, each), each end
    local divisor = divisors[1] and 1 or each
    for _, factor in ipairs(divisors) do
      divisor = divisor * factor(point)
    end
    return problem and -(-total // divisor) * each or total, each
  end
end

---@param sweep lucl.Sweep Gets `range`, and the defines that Kernel Tuner gives its jobs
---@param kernel lucl.t1.Fields
---@param problem any[]?
local function add_range(sweep, kernel, problem)
  local names, constants, dimensions = tables.sorted_keys(sweep.params), { ProblemSize = problem }, {}
  for name, size in pairs(problem and BLOCK or {}) do
    constants[name] = not sweep.params[name] and size or nil
  end
  for i in ipairs(AXES) do
    dimensions[i] = dimension(kernel, i, names, constants)
  end
  function sweep.range(point)
    local sizes = { local_size = {} }
    for i, sizes_at in ipairs(dimensions) do
      sizes[i], sizes.local_size[i] = sizes_at(point)
    end
    return sizes
  end
  if not problem then return end
  function sweep.defines(point)
    local defines = { kernel_tuner = 1 }
    for i, axis in ipairs { "x", "y", "z" } do
      local total, each = dimensions[i](point)
      defines["block_size_" .. axis], defines["grid_size_" .. axis] = each, total // each
    end
    for _, name in ipairs(names) do
      defines[name] = nil
    end
    return defines
  end
end

---@param sweep lucl.Sweep Gets `strategy` and `budget`, unless flags replace them
---@param job lucl.t1.Fields
---@param flags table
local function add_search(sweep, job, flags)
  local search, budget = job:object("Search", true), {}
  local kinds = { ConfigurationCount = "count", TuningDuration = "seconds", ConfigurationFraction = "fraction" }
  local function limit(entry, key, kind)
    local value = entry:get(key, "number")
    if value <= 0 then entry:refuse(key, "must be above 0") end
    if kind == "fraction" then
      kind, value = "count", math.min(value, 1) * #Space.new { params = sweep.params, where = sweep.where } - 1e-9
    end
    budget[kind] = math.min(budget[kind] or math.huge, kind == "count" and math.max(math.ceil(value), 1) or value)
  end
  for _, entry in ipairs(job:objects "Budget") do
    limit(entry, "BudgetValue", entry:choice("Type", kinds))
  end
  sweep.budget = budget
  if flags.strategy then return end
  if not STRATEGIES[search:get("Name", "string", "auto")] then
    search:refuse("Name", "is %s, which lucl does not have: choose another search with --strategy", search.members.Name)
  end
  sweep.strategy = STRATEGIES[search.members.Name]
  for _, entry in ipairs(search:objects "Attributes") do
    local name = entry:get("Name", "string")
    local kind = ({ max_fevals = "count", time_limit = "seconds" })[name]
    entry.members.Value = tonumber(entry.members.Value) or entry.members.Value
    limit(entry, "Value", kind or entry:refuse("Name", "is %s, which lucl's searches lack: give --strategy", name))
  end
end

---@param device lucl.t1.Fields
---@return string|lucl.Device|false
local function device_of(device)
  if not (device.members.PlatformId or device.members.DeviceId) then return device:get("Name", "string", false) end
  local platform = cl.platforms()[device:get("PlatformId", "number", 0) + 1]
  return platform and platform.devices[device:get("DeviceId", "number", 0) + 1]
    or device:refuse("PlatformId", "and DeviceId name no device of this machine: choose one with --device")
end

---@param path string
---@return lucl.t1.Fields job
function t1.read(path)
  local file <close>, why = io.open(path, "rb")
  local content = (file or errors.raise("cannot open %s", why)):read(MOST_BYTES + 1) or ""
  if #content > MOST_BYTES then errors.raise("%s holds more than 1 MiB, the limit of a T1 job", path) end
  if content:find "\0" then errors.raise("%s is binary or UTF-16: save it as UTF-8 text", path) end
  local document, problem = json.decode((content:gsub("^\u{FEFF}", "")))
  if problem then errors.raise("%s is not valid JSON: %s", path, problem) end
  if type(document) ~= "table" or not document.ConfigurationSpace then
    errors.raise("%s is JSON, but no T1 job: it has no ConfigurationSpace", path)
  end
  return Fields.new(document, path .. ":")
end

---@param path string
---@param flags {strategy: string?, device: string[]?}? What the command line replaces is not read
---@return lucl.Sweep
function t1.load(path, flags)
  flags = flags or {}
  local job, folder = t1.read(path), path:match "^.*/" or ""
  local kernel = job:object "KernelSpecification"
  local function locate(name) -- beside the job, in the current folder, or as Kernel Tuner does, above the job
    for _, found in ipairs(name:find "^/" and {} or { folder .. name, name, folder .. "../" .. name }) do
      if files.kind(found) then return found end
    end
    return name:find "^/" and name or folder .. name
  end
  kernel:choice("Language", { OpenCL = true })
  local general = job:object("General", true)
  if general:get("FormatVersion", "number", 1) > 1 then general:refuse("FormatVersion", "must be 1") end
  for key, advice in pairs {
    SimulationInput = "lucl replay searches recorded times",
    SharedMemory = "give an argument whose MemoryType is Local",
    KernelTypeNames = "OpenCL C has no templates",
    Profiling = "lucl explain counts what a kernel does",
  } do
    if python.is_true(kernel.members[key] or 0) then kernel:refuse(key, "is not supported: %s", advice) end
  end
  local problem = kernel.members.ProblemSize
  problem = type(problem) == "table" and problem or problem and { problem }
  local sweep = t1.space(job, { ProblemSize = problem })
  sweep.kernel, sweep.file = kernel:get("KernelName", "string"), locate(kernel:get("KernelFile", "string"))
  local ok, options = pcall(table.concat, kernel:get("CompilerOptions", "table", {}), " ")
  sweep.options = ok and options or kernel:refuse("CompilerOptions", "must be a list of strings")
  sweep.device = not (flags.device or {})[1] and device_of(kernel:object("Device", true)) or nil
  add_range(sweep, kernel, problem)
  add_search(sweep, job, flags)
  add_arguments(sweep, kernel, tables.copy(sweep.params, { ProblemSize = problem }), locate)
  return sweep
end

return t1
