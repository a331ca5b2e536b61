-- The device memory that a `run` function brings along, beside the sweep's `args`. It is put back as it was, so that
-- no configuration is checked or timed on what an earlier one left there.
local core = require "lucl.core"
local errors = require "lucl.errors"
local options = require "lucl.options"
local run_job = require "lucl.measure.run_job"
local snapshot = require "lucl.measure.snapshot"

---@class lucl.worker.OwnMemory
---@field private snapshots lucl.Snapshot[] The newest first, so that of two that overlap the older is restored last
local OwnMemory = {}
OwnMemory.__index = OwnMemory

---Memory that cannot be copied, as when it is mapped, is left as it is.
---@param action function
---@param ... any
---@return any result
local function try(action, ...)
  local ok, result = pcall(action, ...)
  if ok then return result end
  if errors.is_interrupt(result) then error(result, 0) end
end

---@return lucl.worker.OwnMemory
function OwnMemory.new()
  return setmetatable({ snapshots = {} }, OwnMemory)
end

---Calls `run`. The first time, it copies what each kernel may write, just before the launch.
---@param queue lucl.Queue
---@param run fun(queue: lucl.Queue)
---@param seen table<any, true> What needs no copy
function OwnMemory:watch(queue, run, seen)
  if self.snapshots[1] then return run(queue) end
  run_job.watch(queue, run, function(launcher, kernel, range, ...)
    if options.mismatch(launcher, "queue") or options.mismatch(kernel, "kernel") then return end
    for position, memory in ipairs { ... } do
      if snapshot.is_memory(memory) and not seen[memory] and core.may_write(kernel, position) then
        seen[memory] = true
        local after = type(range) == "table" and range.after or nil
        local copy = snapshot.fits(launcher.device, memory.size) and try(snapshot.take, launcher, memory, after)
        if copy then table.insert(self.snapshots, 1, copy) end
      end
    end
  end)
end

function OwnMemory:restore()
  for _, copy in ipairs(self.snapshots) do
    try(copy.restore, copy)
  end
end

return OwnMemory
