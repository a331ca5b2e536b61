-- A worker's programs: built here or loaded from another worker's binary, and kept for later points.
local LIMIT = 256

---@class lucl.worker.Programs
---@field private queue lucl.Queue
---@field private by_key table<string, lucl.Program>
---@field private keys string[] Oldest first
local Programs = {}
Programs.__index = Programs

---@param queue lucl.Queue
---@return lucl.worker.Programs
function Programs.new(queue)
  return setmetatable({ queue = queue, by_key = {}, keys = {} }, Programs)
end

---@private
---@param build lucl.sweep.Build
---@return lucl.Program
function Programs:compile(build)
  return self.queue:build(build.text, { file = build.file, defines = build.defines, options = build.options })
end

---@param build lucl.sweep.Build
---@param binary string?
---@return lucl.Program
function Programs:get(build, binary)
  if not self.by_key[build.key] then
    self.by_key[build.key] = binary and self.queue:load_binary(binary) or self:compile(build)
    table.insert(self.keys, build.key)
    if #self.keys > LIMIT then self.by_key[table.remove(self.keys, 1)] = nil end
  end
  return self.by_key[build.key]
end

---Builds a program to keep, or to hand to another worker. The parent passes `binary` on as it is.
---@param build lucl.sweep.Build
---@param export boolean?
---@return {binary: string?, redefined: string[]?}
function Programs:build(build, export)
  if not export then
    self:get(build):kernels() -- reading the signatures is part of building
    return {}
  end
  local program <close> = self:compile(build)
  return { binary = program:binary() }
end

return Programs
