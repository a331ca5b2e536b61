-- All the workers of a sweep, and the arrays that they share. The pool keeps the host quiet while a CPU device is
-- timed, and leaves no process behind.
local Loop = require "lucl.pool.loop"
local Process = require "lucl.pool.process"
local SharedArrays = require "lucl.pool.shared_arrays"
local core = require "lucl.core"
local uv = require "luv"

local SPARES = 2 -- workers that are started before the sweep is checked: one to build, and one to measure
local SELECTORS = { ["nil"] = true, string = true, number = true }
local PAUSING_SECONDS = 1
local EXITING_SECONDS = 5 -- a process inside a driver's call may take this long to exit

---@class lucl.pool.Pool
---@field loop lucl.pool.Loop Set it, and fill in `limits`, before any call
---@field limits lucl.pool.Limits
---@field arrays lucl.pool.SharedArrays
---@field isolated boolean
---@field private workers lucl.pool.Worker[]
---@field private spares lucl.pool.Worker[] Started, and not yet given out
---@field private closed boolean?
---@field private timing integer How many workers are taking times
---@field private exclusive lucl.pool.Worker? The one that is timing the host's cores
local Pool = {}
Pool.__index = Pool

---@private
---@return lucl.pool.Worker
function Pool:start_worker()
  local new = self.isolated and Process.new or require("lucl.pool.in_process").new
  table.insert(self.workers, new(self.arrays.descriptor, self.limits))
  return self.workers[#self.workers]
end

---Starts the first workers at once, so that they open the device while the sweep is checked and planned.
---@param sweep any Its table, which need not have been checked
---@return lucl.pool.Pool
function Pool.new(sweep)
  sweep = type(sweep) == "table" and sweep or {}
  local self = { isolated = sweep.isolate ~= false, limits = {}, workers = {}, spares = {}, timing = 0 }
  self.arrays = SharedArrays.new()
  setmetatable(self, Pool)
  local selector = sweep.device
  if core.class_of(selector) == "device" then selector = selector.index end
  if not self.isolated or sweep.devices or not SELECTORS[type(selector)] then return self end
  for _ = 1, SPARES do
    local started, worker = pcall(self.start_worker, self) -- `spawn` will say why not
    if not started then break end
    worker --[[@as lucl.pool.Process]]:send("expect_device", { selector = selector })
    table.insert(self.spares, worker)
  end
  return self
end

---@return lucl.pool.Worker
function Pool:spawn()
  for i = #self.workers, 1, -1 do
    if not self.workers[i].alive and self.workers[i]:has_exited() then table.remove(self.workers, i) end
  end
  local worker = table.remove(self.spares, 1) or self:start_worker()
  if self.exclusive then worker:pause() end
  return worker
end

---Ends the spare workers that nobody has asked for.
function Pool:dismiss_spares()
  while self.spares[1] do
    table.remove(self.spares):kill()
  end
end

---Blocks until `condition` holds for every worker, or the time is up.
---@private
---@param condition "is_quiet"|"has_exited"
---@param seconds number
function Pool:poll(condition, seconds)
  local deadline = core.now() + seconds
  for _, worker in ipairs(self.workers) do
    while not worker[condition](worker) and core.now() < deadline do
      uv.sleep(1)
      uv.run "nowait"
    end
  end
end

---Makes a call that takes times. Where the device is the host's own cores, every other worker is paused meanwhile.
---@param worker lucl.pool.Worker
---@param on_host boolean
---@param method string
---@param request table
---@return any answer
---@return lucl.worker.Failure? failure
function Pool:time(worker, on_host, method, request)
  Loop.wait(function()
    return not self.exclusive and not (on_host and self.timing > 0)
  end)
  if on_host then
    self.exclusive = worker
    for _, other in ipairs(self.workers) do
      if other ~= worker and (other.busy or other.staged) then other:pause() end
    end
    self:poll("is_quiet", PAUSING_SECONDS)
  end
  self.timing = self.timing + 1
  local answer, failure = worker:call(method, request)
  self.timing = self.timing - 1
  if on_host then
    self.exclusive = nil
    for _, other in ipairs(self.workers) do
      other:resume()
    end
  end
  return answer, failure
end

---Whether no worker has been starting or exiting since then. Either disturbs a measurement.
---@param time number
---@return boolean
function Pool:settled_since(time)
  for _, worker in ipairs(self.workers) do
    if (worker.settled_at or math.huge) > time then return not self.isolated end
  end
  return true
end

---Gives the workers that are starting or exiting time to finish.
function Pool:settle()
  local deadline = core.now() + EXITING_SECONDS
  Loop.wait(function()
    return self:settled_since(core.now()) or core.now() > deadline
  end)
end

---Waits until no CPU device is being timed.
function Pool:wait_for_host()
  Loop.wait(function()
    return not self.exclusive
  end)
end

---Makes any other call, once no CPU device is being timed.
---@param worker lucl.pool.Worker
---@param method string
---@param request table
---@return any answer
---@return lucl.worker.Failure? failure
function Pool:call(worker, method, request)
  self:wait_for_host()
  return worker:call(method, request)
end

function Pool:__close()
  if self.closed then return end
  self.closed = true
  for _, worker in ipairs(self.workers) do
    worker:kill()
  end
  self:poll("has_exited", EXITING_SECONDS)
  uv.run "nowait" -- luv crashes at exit on a handle that was closed after the loop's last turn
  self.arrays:close()
end

return Pool
