-- Programs that lucl builds for its own use, kept for as long as their queue lives.
local build = require "lucl.program.build"

local cache = {}

local MOST_PROGRAMS = 256 -- for each queue

---@type table<lucl.Queue, table<string|integer, any>> programs by their source, and the sources, oldest first
local by_queue = setmetatable({}, { __mode = "k" })
---@type table<lucl.Program, table<string, lucl.Kernel>>
local kernels = setmetatable({}, { __mode = "k" })

---The program of this source, built on first use. Callers must not release it.
---@param queue lucl.Queue
---@param source string with no header that could change
---@return lucl.Program
function cache.program(queue, source)
  local programs = by_queue[queue] or {}
  by_queue[queue] = programs
  if not programs[source] then
    programs[source] = build.build(queue, source)
    table.insert(programs, source)
    if #programs > MOST_PROGRAMS then programs[table.remove(programs, 1)] = nil end
  end
  return programs[source]
end

---A kernel that all callers share. A kernel keeps its last arguments alive, so for large ones make another with
---`cache.program(queue, source):kernel(name)`.
---@param queue lucl.Queue
---@param source string
---@param name string
---@return lucl.Kernel
function cache.kernel(queue, source, name)
  local program = cache.program(queue, source)
  local made = kernels[program] or {}
  kernels[program] = made
  made[name] = made[name] or program:kernel(name)
  return made[name]
end

return cache
