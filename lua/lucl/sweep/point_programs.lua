-- What a point builds: one program, or one for each step of a pipeline that has its own source, defines or options.
local Arguments = require "lucl.sweep.arguments"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local files = require "lucl.files"
local flags = require "lucl.source.flags"
local serialize = require "lucl.serialize"
local snapshot = require "lucl.source.snapshot"
local source = require "lucl.source"
local tables = require "lucl.tables"

---@class lucl.sweep.Build: lucl.Build Or, with `parts`, only its key, digest, unused, headers and unknown
---@field parts lucl.Build[]? Where a pipeline has several programs

---@class lucl.sweep.Compiled What a host must build with, beside the point's parameters, to get the same code
---@field defines table<string, lucl.Value>? They override the parameters
---@field options string? Without the defines

---@class lucl.sweep.Builds
---@field private definition lucl.sweep.Definition
---@field private snapshot lucl.Snapshot
---@field private texts table<string, string> By path, as first read
---@field private note fun(note: string, topic: string?)
local Builds = {}
Builds.__index = Builds

---@param sweep lucl.sweep.Definition
---@param note fun(note: string, topic: string?)
---@return lucl.sweep.Builds
function Builds.new(sweep, note)
  local file = sweep.given.file
  local texts = file and { [file] = source.read(file) } or {}
  return setmetatable({ definition = sweep, snapshot = snapshot.new(), texts = texts, note = note }, Builds)
end

---@private
---@param holder table The sweep table, or a step
---@param point lucl.Point
---@return string? text
---@return string? path
function Builds:text(holder, point)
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

---Gives the macros the value that the steps which see them agree on.
---@private
---@param macros table<string, lucl.Value> The sweep's own
---@param seen table<string, lucl.Value>[] For each step
function Builds:add_step_macros(macros, seen)
  local agreed, disputed = {}, {}
  for _, own in ipairs(seen) do
    for name, value in pairs(own) do
      if agreed[name] ~= nil and agreed[name] ~= value then disputed[name] = true end
      agreed[name] = value
    end
  end
  for _, name in ipairs(tables.sorted_keys(agreed)) do
    if not disputed[name] then
      macros[name] = agreed[name]
    elseif macros[name] ~= nil then
      local note = "The steps are built with different values of %s. Headers and flags written from these results "
        .. "have the sweep's value, not a step's own."
      self.note(note:format(name))
    end
  end
end

---@private
---@param point lucl.Point
---@param steps lucl.Step[]
---@param shared lucl.BuildOptions The sweep's settings
---@param macros table<string, lucl.Value> The sweep's, to which the steps' are added
---@return lucl.sweep.Build
---@return integer[] part_of For each step, where there are several
function Builds:of_steps(point, steps, shared, macros)
  local parts, part_of, positions, seen = {}, {}, {}, {}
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
    seen[i] = macros_of(settings)
    for _, name in ipairs(part.unused) do
      seen[i][name] = nil
    end
  end
  self:add_step_macros(macros, seen)
  if #parts == 1 then
    return parts[1], --[[@as lucl.sweep.Build]]
      {}
  end
  return combine(parts), part_of
end

---@param point lucl.Point
---@param pipeline lucl.Step[]?
---@return lucl.sweep.Build? build None for a `run` without a source
---@return integer[] part_of For each step, where there are several
---@return lucl.sweep.Compiled
function Builds:at(point, pipeline)
  local sweep = self.definition
  local given = sweep.given
  local has_source = given.file or given.source
  if not (has_source or pipeline) then return nil, {}, {} end
  local params = {}
  for _, name in ipairs(sweep.params) do
    params[name] = point[name]
  end
  local settings = {
    file = given.file,
    include = given.include,
    defines = add_defines(params, given, point),
    options = Arguments.plain(definition.value(given, "options", point), "options"),
  }
  local macros, options = macros_of(settings)
  local has_own = not has_source
  for _, step in ipairs(pipeline or {}) do
    if step.file or step.source or step.defines or step.options then has_own = true end
  end
  local build, part_of
  if has_own then
    build, part_of = self:of_steps(point, pipeline or {}, settings, macros)
  else
    build = self.snapshot:build(assert(self:text(given, point)), settings) --[[@as lucl.sweep.Build]]
  end
  if build.unknown then
    self.note(
      ("No row is taken from a journal, since lucl cannot know the headers: %s"):format(build.unknown),
      "headers"
    )
  end
  for name, value in pairs(params) do
    if macros[name] == value then macros[name] = nil end
  end
  return build, part_of or {}, { defines = next(macros) and macros, options = options }
end

return Builds
