-- What the parent knows of a worker, whether that is a process or runs in the parent's own.
local core = require "lucl.core"

---@class lucl.pool.Limits
---@field timeout number
---@field build_timeout number

---@class lucl.pool.Worker
---@field alive boolean
---@field opened boolean? It has its device
---@field settled_at number? When it opened its device or exited. None while it is doing either
---@field busy boolean? It is reserved for a build or a trial
---@field used boolean? It has launched a configuration
---@field cancelled boolean? It was ended in the middle of a build that nobody needs
---@field staged lucl.pool.Task? It holds this task's launch, and can do nothing else first
---@field in_process boolean?
---@field call fun(self, method: string, request: any): any, lucl.worker.Failure?
---@field kill fun(self)
---@field has_exited fun(self): boolean
---@field pause fun(self)
---@field resume fun(self)
---@field is_quiet fun(self): boolean
---@field lower_priority fun(self, niceness: integer)
local Worker = {}
Worker.__index = Worker

function Worker:mark_opened()
  self.opened = true
  self.settled_at = core.now()
end

---Keeps others from using the worker until `release`. Whoever reserves it takes over its staged launch.
function Worker:reserve()
  self.busy = true
  self.staged = nil
end

---@param launched boolean?
function Worker:release(launched)
  self.busy = false
  self.used = self.used or launched
end

---@param task lucl.pool.Task
function Worker:mark_staged(task)
  self.staged = task
end

---Ends the worker. What it was building does not count as a failed build.
function Worker:cancel()
  self.cancelled = true
  self:kill()
end

return Worker
