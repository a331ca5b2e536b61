-- Programs that lucl builds for its own use, kept for as long as their queue lives.
local build = require "lucl.program.build"

local cache = {}

local MOST_PROGRAMS = 256 -- for each queue

---@class (private) lucl.CachedPrograms
---@field programs table<string, lucl.Program> by source
---@field kernels table<string, table<string, lucl.Kernel>> by source, then by name
---@field sources string[] oldest first

---@type table<lucl.Queue, lucl.CachedPrograms>
local by_queue = setmetatable({}, { __mode = "k" })

---The program of this source, built on first use. Callers must not release it.
---@param queue lucl.Queue
---@param source string with no header that could change
---@return lucl.Program
function cache.program(queue, source)
  by_queue[queue] = by_queue[queue] or { programs = {}, kernels = {}, sources = {} }
  local cached = by_queue[queue]
  if not cached.programs[source] then
    cached.programs[source] = build.build(queue, source)
    cached.kernels[source] = {}
    table.insert(cached.sources, source)
    if #cached.sources > MOST_PROGRAMS then
      local oldest = table.remove(cached.sources, 1)
      cached.programs[oldest] = nil
      cached.kernels[oldest] = nil
    end
  end
  return cached.programs[source]
end

---A kernel that all callers share. A kernel keeps its last arguments alive, so for large ones make another with
---`cache.program(queue, source):kernel(name)`.
---@param queue lucl.Queue
---@param source string
---@param name string
---@return lucl.Kernel
function cache.kernel(queue, source, name)
  local program = cache.program(queue, source)
  local kernels = by_queue[queue].kernels[source]
  kernels[name] = kernels[name] or program:kernel(name)
  return kernels[name]
end

return cache
