-- A worker that is no process: with isolate = false the harness runs in the caller's.
local Harness = require "lucl.worker.handlers"
local Loop = require "lucl.pool.loop"

---@class lucl.sweep.Inline: lucl.sweep.Worker
---@field private harness lucl.sweep.Harness
---@field private limits lucl.sweep.Limits
---@field private deadline number?
---@field private late boolean?
local Inline = {}
Inline.__index = Inline

---@param store integer
---@param limits lucl.sweep.Limits
---@return lucl.sweep.Inline
function Inline.new(store, limits)
  local self = setmetatable({ alive = true, in_place = true, limits = limits }, Inline)
  self.harness = Harness.new(store, function(limit, extra)
    self:start_clock(limit == "timeout" and limits.timeout + (extra or 0) or nil)
  end)
  return self
end

---Nothing can stop a kernel here, but one that ends too late is still reported.
---@package
---@param seconds number?
function Inline:start_clock(seconds)
  self.late = self.late or Loop.now() > (self.deadline or math.huge)
  self.deadline = seconds and Loop.now() + seconds
end

---@param method string
---@param request any
---@return any answer
---@return lucl.sweep.Failure? failure
function Inline:call(method, request)
  Loop.wait()
  self.late = false
  local answer, failure = self.harness:call(method, request)
  self:start_clock(nil)
  if self.late and not failure then
    return nil, { status = "timeout", message = ("did not finish within %g s"):format(self.limits.timeout) }
  end
  if failure then
    failure.final, failure.doubtful = failure.status == "crash", nil
    if failure.fatal then self.harness:close() end
  end
  return answer, failure
end

function Inline:kill()
  self.alive = false
  self.harness:close()
end

function Inline.pause() end

function Inline.resume() end

function Inline.is_still()
  return true
end

function Inline.gone()
  return true
end

return Inline
