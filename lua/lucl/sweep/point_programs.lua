-- What a point builds: one program, or one for each step of a pipeline that has its own source, defines or options.
local UNDEFINED = require "lucl.source.undefined"
local Arguments = require "lucl.sweep.arguments"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local files = require "lucl.files"
local flags = require "lucl.source.flags"
local kernel_alone = require "lucl.sweep.kernel_alone"
local serialize = require "lucl.serialize"
local snapshot = require "lucl.source.snapshot"
local source = require "lucl.source"
local tables = require "lucl.tables"

local UNKNOWN_HEADERS = "No row is taken from a journal, since lucl cannot know the headers: %s"

---@class lucl.sweep.Build: lucl.Build Or, with `parts`, only its key, digest, unused, headers and unknown
---@field parts lucl.Build[]? Where a pipeline has several programs

---@class lucl.sweep.Compiled What a host must build with, beside the point's parameters, to get the same code
---@field defines table<string, lucl.Value>? They override the parameters
---@field options string? Without the defines
---@field steps lucl.sweep.Compiled[]? Instead, where no one set of those two serves every step of a pipeline

---@class lucl.sweep.PointPrograms
---@field private definition lucl.sweep.Definition
---@field private snapshot lucl.Snapshot
---@field private texts table<string, string> By path, as first read
---@field private note fun(note: string, topic: string?)
local PointPrograms = {}
PointPrograms.__index = PointPrograms

---@param sweep lucl.sweep.Definition
---@param note fun(note: string, topic: string?)
---@return lucl.sweep.PointPrograms
function PointPrograms.new(sweep, note)
  local file = sweep.given.file
  local texts = file and { [file] = source.read(file) } or {}
  return setmetatable({ definition = sweep, snapshot = snapshot.new(), texts = texts, note = note }, PointPrograms)
end

---@private
---@param holder table The sweep table, or a step
---@param point lucl.Point
---@return string? text
---@return string? path
function PointPrograms:text(holder, point)
  local given, path = self.definition.given, holder.file
  if not path then return definition.value(holder, "source", point) end
  if holder ~= given and (given.folder or "") ~= "" and not path:find "^/" then
    local beside = given.folder:gsub("/*$", "/", 1) .. path
    if self.texts[beside] or files.kind(beside) or not files.kind(path) then path = beside end
  end
  self.texts[path] = self.texts[path] or source.read(path)
  return self.texts[path], path
end

---@param base table
---@param holder table The sweep table, or a step
---@param point lucl.Point
---@return table defines The holder's over these. Those given as a list are added to the list
local function add_defines(base, holder, point)
  local defines = tables.copy(base)
  for name, value in pairs(Arguments.plain(definition.value(holder, "defines", point) or {}, "defines")) do
    defines[type(name) == "number" and #base + name or name] = value
  end
  for name, value in pairs(defines) do
    if value == UNDEFINED then defines[name] = nil end
  end
  return defines
end

---Every macro that these settings define, and the options that are left.
---@param settings lucl.BuildOptions
---@return table<string, lucl.Value> macros
---@return string? options
local function macros_of(settings)
  local macros, listed = {}, {}
  for name, value in pairs(settings.defines) do
    local into = type(name) == "string" and macros or listed
    into[name] = value
  end
  local read = flags.read(listed, settings.options)
  local words = { read.rest }
  for _, define in ipairs(read.defines) do
    macros[define.head] = define.value
    if not define.value then table.insert(words, "-U" .. define.name) end
  end
  return macros, table.concat(words, " "):match "%S.*"
end

---@param parts lucl.Build[]
---@return lucl.sweep.Build
local function combine(parts)
  local keys, digests, headers = {}, {}, {}
  local unused = tables.set(parts[1].unused)
  local unknown
  for i, part in ipairs(parts) do
    keys[i], digests[i] = part.key, part.digest
    headers = tables.copy(headers, tables.set(part.headers))
    unknown = unknown or part.unknown
    for name in pairs(part.defines) do
      unused[name] = nil
    end
  end
  ---@diagnostic disable-next-line: missing-fields
  return {
    key = serialize.digest(keys),
    digest = serialize.digest(digests),
    headers = tables.sorted_keys(headers),
    unused = tables.sorted_keys(unused),
    unknown = unknown,
    parts = parts,
  }
end

---@class (private) lucl.sweep.StepProgram
---@field text string
---@field settings lucl.BuildOptions
---@field macros table<string, lucl.Value>
---@field options string? Without the defines
---@field unused table<string, true> The macros that its source cannot see

---One set of macros and options that gives every step its program, if there is one.
---@private
---@param programs lucl.sweep.StepProgram[]
---@param shared lucl.BuildOptions The sweep's settings
---@return table<string, lucl.Value>? macros
function PointPrograms:common_macros(programs, shared)
  if not programs[2] then return programs[1].macros end
  local common = macros_of(shared)
  for _, program in ipairs(programs) do
    for name, value in pairs(program.macros) do
      if not program.unused[name] then common[name] = value end
    end
  end
  for _, program in ipairs(programs) do
    if program.options ~= programs[1].options then return nil end
    local unused =
      tables.set(self.snapshot:build(program.text, tables.copy(program.settings, { defines = common })).unused)
    for name, value in pairs(common) do
      local own = program.macros[name]
      if not (own == value and math.type(own) == math.type(value) or unused[name]) then return nil end
    end
  end
  return common
end

---@private
---@param point lucl.Point
---@param steps lucl.Step[]
---@param shared lucl.BuildOptions The sweep's settings
---@return lucl.sweep.Build
---@return integer[] part_of For each step, where there are several
---@return lucl.sweep.StepProgram[]
function PointPrograms:of_steps(point, steps, shared)
  local parts, part_of, positions, programs = {}, {}, {}, {}
  for i, step in ipairs(steps) do
    local holder = (step.file or step.source) and step or self.definition.given
    local text, path = self:text(holder, point)
    text = text or errors.raise("step %d of the pipeline needs a file or a source, since the sweep has none", i)
    local settings = {
      file = path,
      include = shared.include,
      defines = add_defines(shared.defines, step, point),
      options = Arguments.plain(definition.value(step, "options", point), "options") or shared.options,
    }
    local part = self.snapshot:build(text, settings)
    if not positions[part.key] then
      table.insert(parts, part)
      positions[part.key] = #parts
    end
    part_of[i] = positions[part.key]
    local macros, options = macros_of(settings)
    programs[i] =
      { text = text, settings = settings, macros = macros, options = options, unused = tables.set(part.unused) }
  end
  if #parts > 1 then return combine(parts), part_of, programs end
  local build = parts[1] --[[@as lucl.sweep.Build]]
  return build, {}, programs
end

---@param macros table<string, lucl.Value>
---@param options string?
---@param params lucl.Point
---@return lucl.sweep.Compiled
local function beyond_params(macros, options, params)
  local defines = tables.copy(macros)
  for name, value in pairs(params) do
    if defines[name] == nil then defines[name] = UNDEFINED end
    if defines[name] == value and math.type(defines[name]) == math.type(value) then defines[name] = nil end
  end
  return { defines = next(defines) and defines, options = options }
end

---@param point lucl.Point
---@param pipeline lucl.Step[]?
---@return lucl.sweep.Build? build None for a `run` without a source
---@return integer[] part_of For each step, where there are several
---@return lucl.sweep.Compiled
function PointPrograms:at(point, pipeline)
  local sweep = self.definition
  local given = sweep.given
  local has_source = given.file or given.source
  if not (has_source or pipeline) then return nil, {}, {} end
  local params = {}
  for _, name in ipairs(sweep.params) do
    params[name] = point[name]
  end
  local settings = {
    include = given.include,
    defines = add_defines(params, given, point),
    options = Arguments.plain(definition.value(given, "options", point), "options"),
  }
  local steps = { {} } -- one that builds the sweep's own source stands for all such
  pipeline = pipeline or {}
  for _, step in ipairs(pipeline) do
    if not has_source or step.file or step.source or step.defines or step.options then steps = pipeline end
  end
  local build, part_of, programs = self:of_steps(point, steps, settings)
  local common = self:common_macros(programs, settings)
  local compiled = common and beyond_params(common, programs[1].options, params) or { steps = {} }
  for i, program in ipairs(common and {} or programs) do
    compiled.steps[i] = beyond_params(program.macros, program.options, params)
  end
  if build.unknown then self.note(UNKNOWN_HEADERS:format(build.unknown), "headers") end
  return build, part_of, compiled
end

---What the reference builds. It takes the sweep's defines and options, unless their functions need a parameter.
---@param axes lucl.Point
---@param kernel string? Builds only this kernel and what it calls
---@return lucl.sweep.Build
function PointPrograms:of_reference(axes, kernel)
  local given = self.definition.given
  local step = given.reference --[[@as lucl.Step]]
  local text, path = self:text((step.file or step.source) and step or given, axes)
  text = text or errors.raise "it needs a file or a source, since the sweep has none"
  local options = definition.value(step, "options", axes) or definition.try(definition.value, given, "options", axes)
  local build = self.snapshot:build(kernel and kernel_alone(text, kernel) or text, {
    file = path,
    include = given.include,
    defines = add_defines(definition.try(add_defines, {}, given, axes) or {}, step, axes),
    options = Arguments.plain(options, "options"),
  }) --[[@as lucl.sweep.Build]]
  if build.unknown then self.note(UNKNOWN_HEADERS:format(build.unknown), "headers") end
  return build
end

return PointPrograms
