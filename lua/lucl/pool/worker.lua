-- What the parent knows of a worker, whether that is a process or runs in the parent's own.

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

return Worker
