-- Timing jobs on the data that they were given. The memory that they may write is copied before their first run. If
-- their time then proves to depend on its contents, the copy is put back before every run.
local core = require "lucl.core"
local data_effect = require "lucl.measure.data_effect"
local errors = require "lucl.errors"
local options = require "lucl.options"
local run_job = require "lucl.measure.run_job"
local sampler = require "lucl.measure.sampler"
local snapshot = require "lucl.measure.snapshot"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local text = require "lucl.text"

local given_data = {}

local LONG_RUN = 0.1 -- seconds; a longer run is hardly slower for being the first
local LONGEST_CYCLE = 4 -- runs after which a `run` that swaps its buffers must be back at the first arrangement
local CLEARLY = 1.25 -- a ratio of times
local RETRIES = { count = 2, seconds = 0.05 }
local GROSS = { factor = 5, seconds = 0.005 } -- more than a first launch adds by itself
-- At each stage, how far the time may move from that of the last experiment before there is another.
local DRIFT = { step = CLEARLY, finish = 1.02, energy = 0 }
local TOO_LARGE = "its data is too large to copy"
local CURE = "give it a `reset` function, or reset = false to time it on its own output"

---@class lucl.WatchedJob
---@field sampled lucl.Sampler
---@field automatic boolean it has no `reset`
---@field roles table<lucl.Memory, string> the kernel and parameter that each memory first went to, in the first run
---@field reused table<lucl.Memory, true> those that a later run took too
---@field runs integer so far; counted only for a `run`
---@field cycle? integer runs after which the memory has the same roles again; nil until that is known
---@field obstacle? string why the data cannot be restored
---@field checked_time? number at the last experiment

---@class lucl.GivenDataOptions
---@field warm? boolean the kernels have run before, so the first run here is not slow for being the first
---@field restore? fun(q: lucl.Queue) puts the given data back, where no copy of it can be kept

---@class lucl.GivenData
---@field package jobs lucl.WatchedJob[]
---@field package saved table<lucl.Memory, lucl.Snapshot|string> or why there is no snapshot
---@field package written table<any, true> by `storage_of`
---@field package bytes integer
---@field package options lucl.GivenDataOptions
local GivenData = {}
GivenData.__index = GivenData

---@param memory lucl.Memory
---@return any storage the same for two objects that may overlap
local function storage_of(memory)
  local class = core.class_of(memory)
  return class == "buffer" and core.storage_of(memory) or class == "image" and memory or "svm"
end

---Calls `visit` for each memory of a launch, with its role and whether the kernel may write it.
---@param visit fun(memory: lucl.Memory, role: string, writes: boolean)
---@param kernel lucl.Kernel
---@param ... any its arguments
local function each_memory(visit, kernel, ...)
  local args = table.pack(...)
  for position = 1, args.n do
    local memory = args[position]
    if snapshot.is_memory(memory) then
      visit(memory, kernel.name .. " " .. position, core.may_write(kernel, position))
    end
  end
  for _, memory in ipairs(core.data(kernel).svm or {}) do
    if snapshot.is_memory(memory) then visit(memory, kernel.name, true) end
  end
end

---@param q lucl.Queue
---@param memory lucl.Memory
---@param after? lucl.After
---@return lucl.Snapshot|string snapshot or why there is none
local function try_snapshot(q, memory, after)
  local ok, taken = pcall(snapshot.take, q, memory, after)
  if ok then return taken end
  if errors.is_interrupt(taken) then error(taken, 0) end
  return ("its data cannot be copied (%s)"):format(taken)
end

---@package
---@param q lucl.Queue
---@param memory lucl.Memory
---@param after? lucl.After
function GivenData:save(q, memory, after)
  if self.saved[memory] then return end
  local fits = snapshot.fits(q.device, self.bytes + memory.size)
  self.saved[memory] = fits and try_snapshot(q, memory, after) or TOO_LARGE
  if fits then self.bytes = self.bytes + memory.size end
end

---Makes one run of a `run` job, and learns what it launches. In the first run all memory is saved, since what one
---launch only reads may be written by the next. A later run shows whether the job swaps its buffers.
---@package
---@param job lucl.WatchedJob
---@param run fun(q: lucl.Queue)
---@param q lucl.Queue
function GivenData:watch_run(job, run, q)
  local roles = {}
  local transfers = run_job.watch(q, run, function(queue, kernel, range, ...)
    if options.mismatch(queue, "queue") or options.mismatch(kernel, "kernel") then return end
    each_memory(function(memory, role, writes)
      roles[memory] = roles[memory] or role
      if writes then self.written[storage_of(memory)] = true end
      if job.runs == 1 then self:save(queue, memory, type(range) == "table" and range.after or nil) end
    end, kernel, ...)
  end)
  if job.runs == 1 then job.roles = roles end
  local as_at_first = job.runs > 1
  for memory, role in pairs(roles) do
    if transfers and snapshot.is_memory(memory) then self.written[storage_of(memory)] = true end
    if job.runs > 1 and job.roles[memory] then
      job.reused[memory] = true
      as_at_first = as_at_first and job.roles[memory] == role
    end
  end
  if as_at_first then
    job.cycle = job.runs - 1
  elseif job.runs > LONGEST_CYCLE then
    job.cycle, job.obstacle = 1, "its later runs do not repeat the launches of the first"
  end
end

---@package
---@param sampled lucl.Sampler
---@return lucl.WatchedJob
function GivenData:watch(sampled)
  local run = sampled.job.run
  local job = { sampled = sampled, automatic = sampled.job.reset == nil, roles = {}, reused = {}, runs = 0 }
  sampled.job = tables.copy(sampled.job)
  if run then
    function sampled.job.run(q)
      job.runs = job.runs + 1
      if job.cycle then return run(q) end
      self:watch_run(job, run, q)
    end
  else
    job.cycle = 1
    each_memory(function(memory, _, writes)
      job.reused[memory] = true
      if not writes then return end
      self.written[storage_of(memory)] = true
      self:save(sampled.queue, memory)
    end, sampled.job.kernel, table.unpack(sampled.launch, 3, sampled.launch.n))
  end
  return job
end

---Runs a `run` job until its next run will use its buffers as the first did.
---@param job lucl.WatchedJob
local function complete_cycle(job)
  while job.runs > 0 and (not job.cycle or job.runs % job.cycle ~= 0) do
    run_job.call_and_wait(job.sampled.queue, job.sampled.job.run)
  end
end

---@param job lucl.WatchedJob
---@param snapshots lucl.Snapshot[]
local function restore(job, snapshots)
  complete_cycle(job)
  for _, each in ipairs(snapshots) do
    each:restore()
  end
end

---The given contents of the job's memory, as far as it or another job may change them.
---@package
---@param job lucl.WatchedJob
---@return lucl.Snapshot[]
---@return string? obstacle
function GivenData:snapshots_of(job)
  complete_cycle(job)
  local used, snapshots = {}, {}
  for memory in pairs(job.reused) do
    if snapshot.is_memory(memory) then used[storage_of(memory)] = true end
  end
  for memory, saved in pairs(self.saved) do
    local storage = snapshot.is_memory(memory) and storage_of(memory)
    if used[storage] and self.written[storage] then
      if type(saved) == "string" then return {}, saved end
      if run_job.is_released(saved.queue) then saved.queue = job.sampled.queue end
      table.insert(snapshots, saved)
    end
  end
  return job.obstacle and {} or snapshots, job.obstacle
end

---@package
---@param job lucl.WatchedJob
---@param reset? fun(q: lucl.Queue) by default, from the snapshots
function GivenData:restore_before_each_run(job, reset)
  local sampled = job.sampled
  local snapshots
  sampled.job.reset = reset
    or function()
      if sampled.job.run and job.runs == 0 then return end
      if not snapshots then
        local obstacle
        snapshots, obstacle = self:snapshots_of(job)
        if obstacle then errors.raise("%s cannot be reset, since %s; %s", sampled.job.name, obstacle, CURE) end
      end
      restore(job, snapshots)
    end
  sampled.restored, sampled.job.batch, sampled.batch = true, nil, nil
  sampled:clear()
end

---Without a copy, only the first run has seen the given data.
---@param sampled lucl.Sampler
---@param time number of the later runs
---@param obstacle string
local function judge_by_first_run(sampled, time, obstacle)
  local first = sampled.first_time
  local factor = data_effect.factor(first, time)
  local message = ("the first run took %s and later ones %s, perhaps because it changes its data, and %s; %s"):format(
    text.seconds(first),
    text.seconds(time),
    obstacle,
    CURE
  )
  if obstacle == TOO_LARGE and factor > GROSS.factor and math.abs(first - time) > GROSS.seconds then
    errors.raise("%s: %s", sampled.job.name or "the job", message)
  end
  sampled.data_doubt = factor > CLEARLY and message or nil
end

---One experiment, on the data as it is. The memory is left as it was found.
---@param job lucl.WatchedJob
---@param given lucl.Snapshot[]
---@param column "samples"|"walls"
---@return boolean matters
---@return number|string time on the given data, or what prevented the experiment
local function experiment(job, given, column)
  complete_cycle(job)
  local changed = {}
  for i, each in ipairs(given) do
    changed[i] = try_snapshot(each.queue, each.memory)
    if type(changed[i]) == "string" then return false, changed[i] end
    each.queue:finish()
  end
  local function side(snapshots)
    local function reset()
      restore(job, snapshots)
    end
    return sampler.new(job.sampled.queue, tables.copy(job.sampled.job, { mode = "single", reset = reset }))
  end
  local matters, time = data_effect.measure(side(given), side(changed), column)
  restore(job, changed)
  for _, each in ipairs(changed) do
    each:discard()
  end
  return matters, time
end

---@package
---@param job lucl.WatchedJob
---@param stage "step"|"finish"|"energy"
---@return boolean
function GivenData:matters_to(job, stage)
  local sampled = job.sampled
  local count = #sampled.samples
  if count == 0 then return false end
  local column = sampled:timer_fault() and "walls" or "samples"
  local recent = statistics.median(sampled[column], count - count // 3)
  local time = stage == "step" and recent or statistics.median(sampled[column])
  if job.checked_time and data_effect.factor(job.checked_time, time) <= DRIFT[stage] then return false end
  local first_is_usual = (self.options.warm or sampled.first_time >= LONG_RUN) and not sampled.job.batch
  if first_is_usual and stage ~= "energy" and data_effect.factor(sampled.first_time, time) <= data_effect.TOLERANCE then
    return false
  end
  job.checked_time = recent

  local given, obstacle = self:snapshots_of(job)
  local began = core.now()
  for try = 0, given[1] and RETRIES.count or -1 do
    -- Another job may have had the data last. Or it may return to the given state every few runs, as a reversal does.
    if try > 0 or #self.jobs > 1 then
      run_job.call_and_wait(sampled.queue, function()
        sampled:enqueue_run()
      end)
    end
    local matters, found = experiment(job, given, column)
    if matters then return true end
    obstacle = type(found) == "string" and found or nil
    if obstacle or data_effect.factor(found, time) <= CLEARLY or core.now() - began > RETRIES.seconds then break end
  end
  if obstacle and self.options.restore then return data_effect.factor(sampled.first_time, time) > CLEARLY end
  if obstacle then core.in_c_locale(judge_by_first_run, sampled, time, obstacle) end
  return false
end

---Finds out whether the samples so far hold for the given data. If not, it clears them, and every later run is on the
---given data. That goes for all jobs without a `reset` at once, so that they are timed alike.
---@param stage? "step"|"finish"|"energy" after some of the samples, after all of them (the default), or after the many
---untimed runs that measure energy
---@return boolean cleared true at most once
function GivenData:check(stage)
  local matters = false
  for _, job in ipairs(self.jobs) do
    matters = matters or job.automatic and self:matters_to(job, stage or "finish")
  end
  for _, job in ipairs(matters and self.jobs or {}) do
    if job.automatic then
      local _, obstacle = self:snapshots_of(job)
      if not obstacle or self.options.restore then
        self:restore_before_each_run(job, obstacle and self.options.restore)
      end
    end
    job.automatic = false
    job.sampled:clear()
  end
  return matters
end

---Data that matters is left as it was given, for the next bench. Other data stays as the runs left it.
---@param failure any
function GivenData:__close(failure)
  for _, job in ipairs(self.jobs) do
    if job.sampled.restored and not failure then job.sampled:call_reset() end
  end
  for _, saved in pairs(self.saved) do
    if type(saved) ~= "string" then saved:discard() end
  end
end

---Call it before the jobs' first runs, and close it after their last. With several jobs, it takes a sample of each.
---@param samplers lucl.Sampler[] whose jobs may have a `reset` of true, for always, or false, for never
---@param given? lucl.GivenDataOptions
---@return lucl.GivenData
function given_data.keep(samplers, given)
  local self = setmetatable({ jobs = {}, saved = {}, written = {}, bytes = 0, options = given or {} }, GivenData)
  local needed = false
  for _, sampled in ipairs(samplers) do
    needed = needed or sampled.job.reset == nil or sampled.job.reset == true
  end
  for i, sampled in ipairs(needed and samplers or {}) do
    self.jobs[i] = self:watch(sampled)
    if sampled.job.reset == true then self:restore_before_each_run(self.jobs[i]) end
  end
  -- A `run` shows its memory only by launching, and by then no other job may have changed it.
  for _, job in ipairs(#self.jobs > 1 and self.jobs or {}) do
    for _, saved in pairs(self.saved) do
      if type(saved) ~= "string" and not run_job.is_released(saved.queue) then saved:restore() end
    end
    job.sampled:take(1)
  end
  return self
end

return given_data
