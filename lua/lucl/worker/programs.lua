-- A worker's programs: built here or loaded from another worker's binary, and kept for later points.
-- A job's build is one program, or several where the steps of a pipeline have their own.
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local flags = require "lucl.source.flags"
local sweep_builds = require "lucl.program.sweep_builds"
local tables = require "lucl.tables"

local LIMIT = 256

---@class lucl.BuildFindings
---@field log string? Where it tells registers and spills

---@class lucl.worker.Programs
---@field private queue lucl.Queue
---@field private by_key table<string, lucl.Program>
---@field private is_loaded table<string, true?> From a binary, by key
---@field private keys string[] Oldest first
local Programs = {}
Programs.__index = Programs

---@param queue lucl.Queue
---@return lucl.worker.Programs
function Programs.new(queue)
  return setmetatable({ queue = queue, by_key = {}, is_loaded = {}, keys = {} }, Programs)
end

---NVIDIA's compiler is asked to put each kernel's registers and spills in its log.
---@param queue lucl.Queue
---@param part lucl.Build
---@return lucl.Program
local function compile(queue, part)
  if drivers.compiles_to_ptx(queue.device) then
    part = tables.copy(part, { options = flags.split(part.options, { "-cl-nv-verbose" }) })
  end
  return sweep_builds.build(queue, part)
end

---@private
---@param part lucl.Build
---@param binary string?
---@return lucl.Program
function Programs:keep(part, binary)
  if not self.by_key[part.key] then
    self.by_key[part.key] = binary and self.queue:load_binary(binary) or compile(self.queue, part)
    self.is_loaded[part.key] = binary and true
    table.insert(self.keys, part.key)
    if #self.keys > LIMIT then
      local oldest = table.remove(self.keys, 1)
      self.by_key[oldest], self.is_loaded[oldest] = nil, nil
    end
  end
  return self.by_key[part.key]
end

---@param build lucl.sweep.Build
---@param binaries string? As `build` exported them
---@return lucl.Program[] programs One for each part
function Programs:get(build, binaries)
  local programs = {}
  local at = 1
  for i, part in ipairs(build.parts or { build }) do
    local binary
    if binaries then
      binary, at = string.unpack("<s4", binaries, at)
    end
    programs[i] = self:keep(part, binary)
  end
  return programs
end

---The programs with their source, which one that was loaded from a binary lacks.
---@param build lucl.sweep.Build
---@return lucl.Program[] programs One for each part
function Programs:from_source(build)
  local programs = {}
  for i, part in ipairs(build.parts or { build }) do
    programs[i] = self.is_loaded[part.key] and sweep_builds.build(self.queue, part) or self:keep(part)
  end
  return programs
end

---Builds programs to keep, or to hand to another worker. The parent passes `binary` on as it is.
---@param build lucl.sweep.Build
---@param export boolean?
---@return {seconds: number, binary: string?, findings: lucl.BuildFindings[]}
function Programs:build(build, export)
  local began, binaries, findings = core.now(), {}, {}
  for i, part in ipairs(build.parts or { build }) do
    -- Other points may share a part. One that was loaded from a binary cannot tell what the compiler found.
    local kept = (build.parts or not export) and not self.is_loaded[part.key]
    local program = kept and self:keep(part) or compile(self.queue, part)
    local _ <close> = not kept and program
    if export then
      binaries[i] = string.pack("<s4", program:binary())
    else
      program:kernels() -- reading the signatures is part of building
    end
    findings[i] = sweep_builds.findings(program)
    findings[i].log = drivers.compiles_to_ptx(self.queue.device) and program.log or nil
  end
  return { seconds = core.now() - began, binary = binaries[1] and table.concat(binaries), findings = findings }
end

return Programs
