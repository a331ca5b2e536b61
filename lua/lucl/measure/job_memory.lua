-- The memory that jobs use, with snapshots of it as it was given. A kernel job lists its memory. A `run` shows it only
-- by launching, so its calls are watched until one repeats an earlier one. A kernel that only one of them launched is
-- taken to set the data up, and its work is not undone.
local core = require "lucl.core"
local errors = require "lucl.errors"
local options = require "lucl.options"
local run_job = require "lucl.measure.run_job"
local snapshot = require "lucl.measure.snapshot"

local job_memory = {}

local LONGEST_CYCLE = 4 -- calls after which a `run` that swaps or rotates its buffers must be back at the start

---Memory as it was before a launch. It has either a snapshot or an obstacle.
---@class lucl.SavedEntry
---@field memory lucl.Memory
---@field kernels table<string, true> those whose first launch found it so
---@field snapshot? lucl.Snapshot
---@field obstacle? string

---What the jobs of one bench or comparison share.
---@class lucl.SavedMemory
---@field [integer] lucl.SavedEntry the oldest first
---@field memory table<lucl.Memory, true> that of the entries
---@field unchanged table<lucl.Memory, lucl.SavedEntry> memory that no kernel has written since its last entry
---@field written table<lucl.Memory, true>
---@field repeated table<string, true> kernels that are launched again and again
---@field bytes integer

---@class lucl.JobMemory
---@field obstacle? string why the given data cannot be restored
---@field package saved lucl.SavedMemory
---@field package sampled lucl.Sampler
---@field package used table<lucl.Memory, true> by the repeated kernels
---@field package calls integer of a `run`, so far
---@field package first_calls table<string, {call: integer, positions: table<lucl.Memory, integer>}> of each kernel
---@field package cycle? {start: integer, length: integer} in calls; nil until a call has repeated an earlier one
---@field package shortest_cycle? {start: integer, length: integer} the same, if new memory is all temporary
---@field package keeps_mapped? boolean a `run` leaves memory mapped from one call to the next
---@field package postponed? function copies that wait for the next launch
---@field package own_reset? fun(q: lucl.Queue)
local JobMemory = {}
JobMemory.__index = JobMemory

---@param memory lucl.Memory
---@param set table<lucl.Memory, true>
---@return boolean
local function overlaps_any(memory, set)
  if not snapshot.is_memory(memory) then return false end
  if set[memory] then return true end
  for other in pairs(set) do
    if snapshot.is_memory(other) and core.overlaps(memory, other) then return true end
  end
  return false
end

---Calls a function that copies. A failure does not raise, since the job may need no copy.
---@param action function
---@return string? obstacle
local function try(action)
  local ok, failure = pcall(action)
  if ok then return nil end
  if errors.is_interrupt(failure) then error(failure, 0) end
  return ("its data cannot be copied (%s)"):format(failure)
end

---Calls `visit` for each memory of a launch, with its position among the arguments and whether the kernel may write it.
---@param visit fun(memory: lucl.Memory, position: integer, writes: boolean)
---@param kernel lucl.Kernel
---@param ... any its arguments
local function each_memory(visit, kernel, ...)
  local args = table.pack(...)
  for i = 1, args.n do
    if snapshot.is_memory(args[i]) then visit(args[i], i, core.may_write(kernel, i)) end
  end
  for _, memory in ipairs(core.data(kernel).svm or {}) do
    if snapshot.is_memory(memory) then visit(memory, 0, true) end
  end
end

---@param saved lucl.SavedMemory
---@param q lucl.Queue
---@param memory lucl.Memory
---@param kernel string the one about to get it
---@param after? lucl.After
local function save(saved, q, memory, kernel, after)
  local entry = saved.unchanged[memory]
  if not entry then
    entry = { memory = memory, kernels = {}, obstacle = "its data is too large to copy" }
    if snapshot.fits(q.device, saved.bytes + memory.size) then
      entry.obstacle = try(function()
        entry.snapshot = snapshot.take(q, memory, after)
      end)
      saved.bytes = saved.bytes + memory.size
    end
    saved.unchanged[memory], saved.memory[memory] = entry, true
    table.insert(saved, entry)
  end
  entry.kernels[kernel] = true
end

---Makes one call of a `run`, and learns what it launches. In a kernel's first call all its memory is saved: what it
---only reads, a later command may write. The following calls show whether the job swaps its buffers.
---@param self lucl.JobMemory
---@param run fun(q: lucl.Queue)
---@param q lucl.Queue
local function watch_call(self, run, q)
  local saved, positions, start, is_swapped, has_new = self.saved, {}, 1, false, false
  local transfers, keeps_mapped = run_job.watch(q, run, function(queue, kernel, range, ...)
    if options.mismatch(queue, "queue") or options.mismatch(kernel, "kernel") then return end
    local name = kernel.name
    positions[name] = positions[name] or {}
    self.first_calls[name] = self.first_calls[name] or { call = self.calls, positions = positions[name] }
    local first = self.first_calls[name]
    start = math.max(start, first.call)
    if first.call < self.calls then saved.repeated[name] = true end
    each_memory(function(memory, position, writes)
      if not positions[name][memory] then
        positions[name][memory] = position
        is_swapped = is_swapped or position ~= (first.positions[memory] or position)
        if first.call == self.calls then
          save(saved, queue, memory, name, type(range) == "table" and range.after or nil)
        end
      end
      if not overlaps_any(memory, saved.memory) then
        has_new = true
        return
      end
      if first.call < self.calls then self.used[memory] = true end
      if writes then
        saved.written[memory], saved.unchanged[memory] = true, nil
      end
    end, kernel, ...)
  end)
  for _, entry in ipairs(saved) do
    if entry.snapshot and run_job.is_released(entry.snapshot.queue) then entry.snapshot.queue = q end
  end
  for memory in pairs(transfers and self.used or {}) do
    saved.written[memory] = true
  end
  if transfers then saved.unchanged = {} end
  self.keeps_mapped = keeps_mapped
  -- New memory is either temporary, or one of several that take turns. Later calls show which.
  local cycle = self.calls > start and not is_swapped and { start = start, length = self.calls - start } or nil
  self.shortest_cycle = self.shortest_cycle or cycle
  if cycle and not has_new then
    self.cycle = cycle
  elseif self.calls > LONGEST_CYCLE then
    self.cycle = self.shortest_cycle or { start = 1, length = 1 }
    if not self.shortest_cycle then self.obstacle = "its calls do not repeat the same launches" end
  end
end

local SavedMemory = {}
function SavedMemory:__close()
  for _, entry in ipairs(self) do
    if entry.snapshot then entry.snapshot:discard() end
  end
end

---@return lucl.SavedMemory closable
function job_memory.new_store()
  return setmetatable({ memory = {}, unchanged = {}, written = {}, repeated = {}, bytes = 0 }, SavedMemory)
end

---Call it before the job's first run. It replaces a `run` with one that is watched.
---@param sampled lucl.Sampler whose `job` it may change
---@param saved lucl.SavedMemory
---@return lucl.JobMemory
function job_memory.watch(sampled, saved)
  local self = setmetatable({ saved = saved, sampled = sampled, used = {}, first_calls = {}, calls = 0 }, JobMemory)
  local run, reset, kernel = sampled.job.run, sampled.job.reset, sampled.job.kernel
  if type(reset) == "function" then self.own_reset = reset end
  if not run then
    ---@cast kernel -nil
    saved.repeated[kernel.name] = true
    each_memory(function(memory, _, writes)
      self.used[memory] = true
      if not writes then return end
      saved.written[memory] = true
      save(saved, sampled.queue, memory, kernel.name)
    end, kernel, table.unpack(sampled.launch, 3, sampled.launch.n))
    return self
  end
  function sampled.job.run(q)
    self.calls = self.calls + 1
    if not self.cycle then return watch_call(self, run, q) end
    if not self.postponed then return run(q) end
    run_job.watch(q, run, function()
      self.obstacle = self.obstacle or self.postponed and try(self.postponed)
      self.postponed = nil
    end)
  end
  return self
end

---Makes one untimed run, and waits for it.
function JobMemory:run()
  if self.own_reset then run_job.call_and_wait(self.sampled.queue, self.own_reset) end
  run_job.call_and_wait(self.sampled.queue, function()
    self.sampled:enqueue_run()
  end)
end

---Calls a `run` until its next call will use its buffers as they were given.
---@package
function JobMemory:complete_cycle()
  while self.calls > 0 and not (self.cycle and (self.calls + 1 - self.cycle.start) % self.cycle.length == 0) do
    self:run()
  end
end

---Copies before the next run. Mapped memory cannot be copied, so for a `run` that keeps it, that is at its next launch.
---@package
---@param copy function
function JobMemory:before_next_run(copy)
  self:complete_cycle()
  if self.keeps_mapped then
    self.postponed = copy
  else
    self.obstacle = self.obstacle or try(copy)
  end
end

---The given contents of the job's memory, as far as it or another job may change them. They are listed newest first,
---so that where two overlap, the older is restored last.
---@return lucl.Snapshot[] snapshots none if there is an `obstacle`
function JobMemory:given()
  self:complete_cycle()
  local saved, snapshots, listed = self.saved, {}, {}
  for _, entry in ipairs(saved) do
    local is_given = false
    for kernel in pairs(entry.kernels) do
      is_given = is_given or saved.repeated[kernel] and not listed[entry.memory]
    end
    if is_given and overlaps_any(entry.memory, self.used) and overlaps_any(entry.memory, saved.written) then
      listed[entry.memory] = true
      self.obstacle = self.obstacle or entry.obstacle
      table.insert(snapshots, 1, entry.snapshot or false)
    end
  end
  return self.obstacle and {} or snapshots
end

---@return lucl.Snapshot[] snapshots of what the given memory holds by now
function JobMemory:take_current()
  local given, snapshots = self:given(), {}
  self:before_next_run(function()
    for i, each in ipairs(given) do
      snapshots[i] = snapshot.take(each.queue, each.memory)
      each.queue:finish()
    end
  end)
  if self.postponed then self:run() end
  return snapshots
end

---@param snapshots lucl.Snapshot[]
function JobMemory:restore(snapshots)
  self:before_next_run(function()
    for _, each in ipairs(snapshots) do
      each:restore()
    end
  end)
end

return job_memory
