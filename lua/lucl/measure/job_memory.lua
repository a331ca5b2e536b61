-- The memory that jobs use, with snapshots of it from before their first runs. A kernel job lists its memory. A `run`
-- shows it only by launching, so its first runs are watched.
local core = require "lucl.core"
local options = require "lucl.options"
local run_job = require "lucl.measure.run_job"
local snapshot = require "lucl.measure.snapshot"

local job_memory = {}

job_memory.TOO_LARGE = "its data is too large to copy"

local LONGEST_CYCLE = 4 -- runs after which a `run` that swaps its buffers must be back at the first arrangement

---What the jobs of one bench or comparison share.
---@class lucl.SavedMemory
---@field [integer] {memory: lucl.Memory, snapshot: lucl.Snapshot?, obstacle: string?} the newest first
---@field seen table<lucl.Memory, true>
---@field written table<lucl.Memory, true>
---@field bytes integer

---@class lucl.JobMemory
---@field package saved lucl.SavedMemory
---@field package sampled lucl.Sampler
---@field package used table<lucl.Memory, true> by a `run`, after its first run
---@field package roles table<lucl.Memory, string> the kernel and parameter that each first went to, in the first run
---@field package runs integer so far; counted only for a `run`
---@field package cycle? integer runs after which the memory has the same roles again; nil until that is known
---@field package obstacle? string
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

---Calls `visit` for each memory of a launch, with its role and whether the kernel may write it.
---@param visit fun(memory: lucl.Memory, role: string, writes: boolean)
---@param kernel lucl.Kernel
---@param ... any its arguments
local function each_memory(visit, kernel, ...)
  local args = table.pack(...)
  for i = 1, args.n do
    if snapshot.is_memory(args[i]) then visit(args[i], kernel.name .. " " .. i, core.may_write(kernel, i)) end
  end
  for _, memory in ipairs(core.data(kernel).svm or {}) do
    if snapshot.is_memory(memory) then visit(memory, kernel.name, true) end
  end
end

---Snapshots are restored newest first. So where two overlap, the one from before any launch wins.
---@param saved lucl.SavedMemory
---@param q lucl.Queue
---@param memory lucl.Memory
---@param after? lucl.After
local function save(saved, q, memory, after)
  if saved.seen[memory] then return end
  saved.seen[memory] = true
  local entry = { memory = memory, obstacle = job_memory.TOO_LARGE }
  if snapshot.fits(q.device, saved.bytes + memory.size) then
    entry.snapshot, entry.obstacle = snapshot.take(q, memory, after)
    saved.bytes = saved.bytes + memory.size
  end
  table.insert(saved, 1, entry)
end

---Makes one run, and learns what it launches. In the first, all memory is saved: what one launch only reads, a later
---command may write. The following runs show whether the job swaps its buffers.
---@param self lucl.JobMemory
---@param run fun(q: lucl.Queue)
---@param q lucl.Queue
local function watch_run(self, run, q)
  local saved, is_first, roles = self.saved, self.runs == 1, {}
  local transfers = run_job.watch(q, run, function(queue, kernel, range, ...)
    if options.mismatch(queue, "queue") or options.mismatch(kernel, "kernel") then return end
    each_memory(function(memory, role, writes)
      roles[memory] = roles[memory] or role
      if writes then saved.written[memory] = true end
      if is_first then save(saved, queue, memory, type(range) == "table" and range.after or nil) end
    end, kernel, ...)
  end)
  for _, entry in ipairs(saved) do
    if entry.snapshot and run_job.is_released(entry.snapshot.queue) then entry.snapshot.queue = q end
  end
  if is_first then self.roles = roles end
  local repeats_first = not is_first
  for memory, role in pairs(roles) do
    if transfers then saved.written[memory] = true end
    if not is_first then self.used[memory] = true end
    repeats_first = repeats_first and (self.roles[memory] or role) == role
  end
  if repeats_first then
    self.cycle = self.runs - 1
  elseif self.runs > LONGEST_CYCLE then
    self.cycle, self.obstacle = 1, "its later runs do not repeat the launches of the first"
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
  return setmetatable({ seen = {}, written = {}, bytes = 0 }, SavedMemory)
end

---Call it before the job's first run. It replaces a `run` with one that is watched.
---@param sampled lucl.Sampler whose `job` it may change
---@param saved lucl.SavedMemory
---@return lucl.JobMemory
function job_memory.watch(sampled, saved)
  local self = setmetatable({ saved = saved, sampled = sampled, used = {}, roles = {}, runs = 0 }, JobMemory)
  local run, reset = sampled.job.run, sampled.job.reset
  if type(reset) == "function" then self.own_reset = reset end
  if run then
    function sampled.job.run(q)
      self.runs = self.runs + 1
      if self.cycle then return run(q) end
      watch_run(self, run, q)
    end
  else
    each_memory(function(memory, _, writes)
      self.used[memory] = true
      if not writes then return end
      saved.written[memory] = true
      save(saved, sampled.queue, memory)
    end, sampled.job.kernel, table.unpack(sampled.launch, 3, sampled.launch.n))
  end
  return self
end

---Runs a `run` job until its next run will use its buffers as the first did.
function JobMemory:complete_cycle()
  while self.runs > 0 and (not self.cycle or self.runs % self.cycle ~= 0) do
    if self.own_reset then run_job.call_and_wait(self.sampled.queue, self.own_reset) end
    run_job.call_and_wait(self.sampled.queue, self.sampled.job.run)
  end
end

---The given contents of the job's memory, as far as it or another job may change them.
---@return lucl.Snapshot[]
---@return string? obstacle why they cannot be restored
function JobMemory:given()
  self:complete_cycle()
  if self.obstacle then return {}, self.obstacle end
  local snapshots = {}
  for _, entry in ipairs(self.saved) do
    if overlaps_any(entry.memory, self.used) and overlaps_any(entry.memory, self.saved.written) then
      if entry.obstacle then return {}, entry.obstacle end
      table.insert(snapshots, entry.snapshot)
    end
  end
  return snapshots
end

---@param snapshots lucl.Snapshot[]
function JobMemory:restore(snapshots)
  self:complete_cycle()
  for _, each in ipairs(snapshots) do
    each:restore()
  end
end

---Restores the given data if it can. It cannot, for one, where a `run` leaves its memory mapped.
function JobMemory:try_restore()
  local given = self:given()
  self.obstacle = self.obstacle or select(2, snapshot.try(self.restore, self, given))
end

return job_memory
