-- All the workers of a sweep, and the arrays that they share. It keeps the host quiet while a CPU device is timed,
-- and leaves no process behind.
local Loop = require "lucl.pool.loop"
local Process = require "lucl.pool.process"
local Store = require "lucl.pool.shared_arrays"
local uv = require "luv"

local SETTLING_SECONDS = 1
local DYING_SECONDS = 5 -- a process inside a driver's call may take this long to go

---@class lucl.sweep.Limits
---@field timeout number
---@field build_timeout number

---@class lucl.sweep.Crew
---@field loop lucl.sweep.Loop
---@field store lucl.sweep.Store
---@field isolated boolean
---@field private limits lucl.sweep.Limits
---@field private workers lucl.sweep.Worker[]
---@field private timing integer How many workers are timing a device of their own
---@field private soloist lucl.sweep.Worker? Who is timing the host's cores
local Crew = {}
Crew.__index = Crew

---@param loop lucl.sweep.Loop
---@param given lucl.Sweep
---@return lucl.sweep.Crew
function Crew.new(loop, given)
  local limits = { timeout = given.timeout, build_timeout = given.build_timeout }
  local self = { loop = loop, store = Store.new(), isolated = given.isolate, limits = limits, workers = {}, timing = 0 }
  return setmetatable(self, Crew)
end

---@return lucl.sweep.Worker
function Crew:hire()
  for i = #self.workers, 1, -1 do
    if not self.workers[i].alive and self.workers[i]:gone() then table.remove(self.workers, i) end
  end
  local worker = self.isolated and Process.spawn(self.store.descriptor, self.limits)
    or require("lucl.pool.in_process").new(self.store.descriptor, self.limits)
  table.insert(self.workers, worker)
  if self.soloist then worker:pause() end
  return worker
end

---Blocks until `done` holds for every worker but `except`, or the time is up.
---@private
---@param done string The name of a method
---@param seconds number
---@param except lucl.sweep.Worker?
function Crew:poll(done, seconds, except)
  local deadline = Loop.now() + seconds
  for _, worker in ipairs(self.workers) do
    while worker ~= except and not worker[done](worker) and Loop.now() < deadline do
      uv.sleep(1)
      uv.run "nowait"
    end
  end
end

---Makes a call that takes times. Where the device is the host's own cores, every other worker stands still meanwhile.
---@param worker lucl.sweep.Worker
---@param on_host boolean
---@param method string
---@param request table
---@return any answer
---@return lucl.sweep.Failure? failure
function Crew:time(worker, on_host, method, request)
  Loop.wait(function()
    return not self.soloist and not (on_host and self.timing > 0)
  end)
  if on_host then
    self.soloist = worker
    for _, other in ipairs(self.workers) do
      if other ~= worker and other.busy then other:pause() end
    end
    self:poll("is_still", SETTLING_SECONDS, worker)
  end
  self.timing = self.timing + 1
  local answer, failure = worker:call(method, request)
  self.timing = self.timing - 1
  if on_host then
    self.soloist = nil
    for _, other in ipairs(self.workers) do
      other:resume()
    end
  end
  return answer, failure
end

---Lets the other activities have a turn, and then waits until no CPU device is being timed.
function Crew:wait_for_host()
  Loop.wait()
  Loop.wait(function()
    return not self.soloist
  end)
end

---Makes any other call, once no CPU device is being timed.
---@param worker lucl.sweep.Worker
---@param method string
---@param request table
---@return any answer
---@return lucl.sweep.Failure? failure
function Crew:call(worker, method, request)
  Loop.wait(function()
    return not self.soloist
  end)
  return worker:call(method, request)
end

function Crew:__close()
  for _, worker in ipairs(self.workers) do
    worker:kill()
  end
  self:poll("gone", DYING_SECONDS)
  self.store:close()
end

return Crew
