-- A worker that is no process: with isolate = false the handlers run in the caller's.
local Handlers = require "lucl.worker.handlers"
local Loop = require "lucl.pool.loop"
local Worker = require "lucl.pool.worker"
local core = require "lucl.core"

---@class lucl.pool.InProcess: lucl.pool.Worker
---@field private handlers lucl.worker.Handlers
---@field private limits lucl.pool.Limits
---@field private deadline number?
---@field private late boolean?
local InProcess = setmetatable({}, Worker)
InProcess.__index = InProcess

---@param store integer
---@param limits lucl.pool.Limits
---@return lucl.pool.InProcess
function InProcess.new(store, limits)
  local self = setmetatable({ alive = true, in_process = true, limits = limits }, InProcess)
  self.handlers = Handlers.new(store, function(limit, extra)
    self:start_clock(limit == "timeout" and limits.timeout + (extra or 0) or nil)
  end)
  return self
end

---Nothing can stop a kernel here, but one that ends too late is still reported.
---@package
---@param seconds number?
function InProcess:start_clock(seconds)
  self.late = self.late or core.now() > (self.deadline or math.huge)
  self.deadline = seconds and core.now() + seconds
end

---@param method string
---@param request any
---@return any answer
---@return lucl.worker.Failure? failure
function InProcess:call(method, request)
  Loop.wait()
  self.late = false
  local answer, failure = self.handlers:call(method, request)
  self:start_clock(nil)
  if self.late and not failure then
    return nil, { status = "timeout", message = ("did not finish within %g s"):format(self.limits.timeout) }
  end
  if failure then
    failure.final = failure.status == "crash"
    failure.doubtful = failure.transient -- there is no fresh worker, so only a shortage is worth a retry
    if failure.fatal then self.handlers:close() end
  end
  return answer, failure
end

function InProcess:kill()
  self.alive = false
  self.handlers:close()
end

function InProcess.pause() end

function InProcess.resume() end

function InProcess.is_quiet()
  return true
end

function InProcess.has_exited()
  return true
end

return InProcess
