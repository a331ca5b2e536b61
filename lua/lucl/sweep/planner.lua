-- Calls the user's functions for a point, and makes of their answers a task: plain data that a worker can carry out,
-- and a digest of all that its result depends on.
local Arguments = require "lucl.sweep.arguments"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local fingerprint = require "lucl.sweep.fingerprint"
local flags = require "lucl.program.flags"
local serialize = require "lucl.serialize"
local source = require "lucl.program.source"
local tables = require "lucl.tables"
local used_defines = require "lucl.program.used_defines"

---@class lucl.sweep.Build
---@field key string
---@field text string With its headers in it
---@field file string?
---@field defines table<string, lucl.Value> Those that the text can see
---@field options (string|string[])?

---@class lucl.sweep.Job What a worker needs to launch a configuration. Journal keys are digests of its fields
---@field build lucl.sweep.Build?
---@field steps {kernel: string?, range: any, args: lucl.sweep.Argument[]}[]
---@field slots lucl.sweep.Data[]
---@field expect lucl.sweep.Expectation[]?
---@field rtol number?
---@field atol number?
---@field cache string?
---@field mode string?
---@field reset boolean?
---@field offsets table<string, integer>? Where each digest's array lies in the store
---@field survey boolean? Whether the trial is to describe the expected outputs
---@field binary string?
---@field capture integer[]? Where in the store to leave each slot's output
---@field run function? In place only

---@class lucl.sweep.Task
---@field point lucl.Point
---@field job lucl.sweep.Job
---@field arrays table<string, lucl.Array>? By digest, until they are in the store
---@field digest string
---@field defines table<string, lucl.Value>? What is compiled, beside the parameters or in their place
---@field options string? For the compiler, without the defines
---@field index integer? In the space
---@field staged boolean? A worker has prepared its launch, or tried to
---@field untimed boolean? It runs for its outputs, and makes no row

---@class lucl.sweep.Planner
---@field on_note fun(note: string, topic: string?)
---@field private definition lucl.sweep.Definition
---@field private text string?
---@field private functions table<string, string> Digests of the user's functions that decide a row's status
---@field private digest fun(array: lucl.Array): string, integer
---@field private sources table<string, table> Resolved sources, by the digest of what they were resolved from
---@field private source_count integer
local Planner = {}
Planner.__index = Planner

local SOURCE_LIMIT = 1000 -- resolved sources kept
local OVERLAP = "On the host, %s share memory, as an array and its slice or reshape do. On the device they are "
  .. "separate buffers, so what a kernel writes to one does not show in the other. To share a buffer, give the same "
  .. "array twice, with an offset as another argument."
-- The keys that do not change which rows a shard has.
-- stylua: ignore
local INCIDENTAL = {
  journal = true, shard = true, quiet = true, workers = true, isolate = true, device = true, devices = true,
  file = true, include = true, name = true,
}

---@param sweep lucl.sweep.Definition
---@return lucl.sweep.Planner
function Planner.new(sweep)
  local given = sweep.given
  return setmetatable({
    definition = sweep,
    on_note = function() end,
    text = given.file and source.read(given.file),
    functions = {
      verify = given.verify and fingerprint.closure(given.verify),
      run = given.run and fingerprint.closure(given.run),
    },
    digest = fingerprint.arrays(),
    sources = {},
    source_count = 0,
  }, Planner)
end

---The source with its headers as they were when the sweep first read them.
---@private
---@param text string
---@param settings table
---@return table
function Planner:resolve(text, settings)
  -- A define can change what is included only where it holds a file's name.
  local names = {}
  for name, value in pairs(settings.defines) do
    if type(value) == "string" and value:find '["<]' then names[name] = value end
  end
  local key = serialize.digest { text, settings.options, names }
  if not self.sources[key] then
    if self.source_count == SOURCE_LIMIT then
      self.sources = {}
      self.source_count = 0
    end
    local resolved = source.resolve(text, settings) --[[@as table]]
    local preamble = flags.read(nil, settings.options).preamble
    resolved.words = used_defines.words(preamble .. resolved.body)
    -- Where a file lies does not change what it compiles to.
    resolved.digest = serialize.digest((resolved.body:gsub('#line %d+ "[^\n]*', "")))
    resolved.options = serialize.digest { preamble, resolved.flags }
    self.sources[key] = resolved
    self.source_count = self.source_count + 1
  end
  return self.sources[key]
end

---@param point lucl.Point
---@return lucl.sweep.Build?
---@return table? resolved
function Planner:build(point)
  local given = self.definition.given
  local text = self.text or definition.value(given, "source", point)
  if not text then return nil end
  local defines = Arguments.plain(definition.value(given, "defines", point) or {}, "defines")
  for _, name in ipairs(self.definition.params) do
    if defines[name] == nil then defines[name] = point[name] end
  end
  local words = Arguments.plain(definition.value(given, "options", point), "options")
  local resolved =
    self:resolve(text, { file = given.file, include = given.include, defines = defines, options = words })
  local all = defines
  defines = used_defines.select(resolved.words, defines)
  local unused = {}
  for name in pairs(all) do
    if defines[name] == nil then table.insert(unused, name) end
  end
  local key = serialize.digest { resolved.digest, resolved.options, defines }
  return { key = key, text = resolved.body, file = given.file, defines = defines, options = words, unused = unused },
    resolved,
    all
end

---What results say of the source.
---@return table?
function Planner:describe_source()
  local problem = self.definition.problems[1]
  local point = tables.copy(problem.axes, problem.space:point(1))
  local build, resolved = definition.at(point, self.build, self, point)
  if not build then return nil end
  local headers = {}
  for i, header in ipairs(resolved.headers) do
    headers[i] = header.path
  end
  local words = build.options and table.concat(flags.list(build.options, "options"), " ")
  return { file = build.file, digest = resolved.digest, headers = headers, options = words }
end

---A digest of the whole sweep, by which a shard's journal is known to be of today's version. Ask before any point is
---planned, since the user's functions may fill caches of their own.
---@return string
function Planner:plan()
  local parts = {}
  for key, value in pairs(self.definition.given) do
    if not INCIDENTAL[key] then parts[key] = value end
  end
  return serialize.digest { fingerprint.closure(parts), (self:describe_source() or {}).digest }
end

---@private
---@param point lucl.Point
---@param arguments lucl.sweep.Arguments
---@return table[]
function Planner:steps(point, arguments)
  local given = self.definition.given
  local pipeline = definition.value(given, "pipeline", point)
  if pipeline and #pipeline == 0 then
    errors.raise "a pipeline is a list of steps, each { kernel =, range =, args = }"
  end
  local steps = {}
  for i, step in ipairs(pipeline or { given }) do
    if pipeline then definition.check_step(step, i) end
    steps[i] = {
      kernel = definition.value(step, "kernel", point),
      range = Arguments.plain(definition.value(step, "range", point), "a range"),
      args = arguments:list(definition.value(step, "args", point) or {}, pipeline and i),
    }
  end
  return steps
end

---What a host must compile with, beside the point's parameters, to get the same program.
---@param point lucl.Point
---@param params string[]
---@param defines table
---@param options (string|string[])?
---@return table<string, lucl.Value>? defines
---@return string? options
local function compiled_beside(point, params, defines, options)
  local named, listed = {}, {}
  for name, value in pairs(defines) do
    if type(name) == "string" then
      named[name] = value
    else
      listed[name] = value
    end
  end
  for _, name in ipairs(params) do
    if named[name] == point[name] then named[name] = nil end
  end
  local read = flags.read(listed, options)
  local words = { read.rest }
  for directive, name, value in read.preamble:gmatch "#(%a+) ([%w_]+[^ \n]*) ?([^\n]*)" do
    named[name] = directive == "define" and value or nil
    if directive == "undef" then table.insert(words, "-U" .. name) end
  end
  return next(named) and named, table.concat(words, " "):match "%S.*"
end

---@private
---@param point lucl.Point
---@return lucl.sweep.Task
function Planner:make_task(point)
  local given = self.definition.given
  local arguments = Arguments.new(self.digest)
  local job = { steps = self:steps(point, arguments), slots = arguments.slots }
  job.expect = given.expect and arguments:expectations(definition.value(given, "expect", point))
  job.rtol, job.atol = given.rtol, given.atol
  job.reset = given.reset or nil
  job.cache = given.cache or "hot"
  job.mode = given.mode or "single"
  local build, _, defines = self:build(point)
  local digest = serialize.digest { point, job, build and build.key, self.functions }
  job.build = build
  if arguments.overlap then self.on_note(OVERLAP:format(arguments.overlap), "overlap") end
  local task = { point = point, job = job, arrays = arguments.arrays, digest = digest }
  if build then
    task.defines, task.options = compiled_beside(point, self.definition.params, defines, build.options)
  end
  return task
end

---@param point lucl.Point
---@return lucl.sweep.Task
function Planner:task(point)
  return (definition.at(point, self.make_task, self, point))
end

---@param array lucl.Array
---@return lucl.sweep.Data
function Planner:describe(array)
  return Arguments.new(self.digest):data(array)
end

return Planner
