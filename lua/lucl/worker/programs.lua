-- A worker's programs: built here or loaded from another worker's binary, and kept for later points.
-- A job's build is one program, or several where the steps of a pipeline have their own.
local core = require "lucl.core"
local sweep_builds = require "lucl.program.sweep_builds"

local LIMIT = 256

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

---@private
---@param part lucl.Build
---@param binary string?
---@return lucl.Program
function Programs:keep(part, binary)
  if not self.by_key[part.key] then
    self.by_key[part.key] = binary and self.queue:load_binary(binary) or sweep_builds.build(self.queue, part)
    self.is_loaded[part.key] = binary and true
    table.insert(self.keys, part.key)
    if #self.keys > LIMIT then self.by_key[table.remove(self.keys, 1)] = nil end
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

---Builds programs to keep, or to hand to another worker. The parent passes `binary` on as it is.
---@param build lucl.sweep.Build
---@param export boolean?
---@return {seconds: number, binary: string?, findings: lucl.BuildFindings[]}
function Programs:build(build, export)
  local began, binaries, findings = core.now(), {}, {}
  for i, part in ipairs(build.parts or { build }) do
    -- Other points may share a part. One that was loaded from a binary cannot tell what the compiler found.
    local kept = (build.parts or not export) and not self.is_loaded[part.key]
    local program = kept and self:keep(part) or sweep_builds.build(self.queue, part)
    local _ <close> = not kept and program
    if export then
      binaries[i] = string.pack("<s4", program:binary())
    else
      program:kernels() -- reading the signatures is part of building
    end
    findings[i] = sweep_builds.findings(program)
  end
  return { seconds = core.now() - began, binary = binaries[1] and table.concat(binaries), findings = findings }
end

return Programs
