-- Timing jobs on the data that they were given. The memory that they may write is copied before their first run. If
-- their time then proves to depend on its contents, the copy is put back before every run.
local core = require "lucl.core"
local data_effect = require "lucl.measure.data_effect"
local errors = require "lucl.errors"
local job_memory = require "lucl.measure.job_memory"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local text = require "lucl.text"

local differ = data_effect.differ

local given_data = {}

local LONG_RUN = 0.1 -- seconds; a longer run is hardly slower for being the first
local CLEARLY = 1.25 -- a ratio of times
-- How far a first run must be from the later ones to raise a doubt, and to leave none. First launches are often slow.
local DOUBTFUL = { factor = CLEARLY, seconds = 5e-5 }
local GROSS = { factor = 2, seconds = 0.001 }
local CURE = "give it a `reset` function, or reset = false to time it on its own output"

---After some of the samples, or after all of them. In "doubt", as after untimed runs, steady times show nothing.
---@alias lucl.SamplingStage "step"|"finish"|"doubt"

---@class lucl.CheckedJob
---@field sampled lucl.Sampler
---@field memory lucl.JobMemory missing until `copy_late`, where that is used
---@field checked_time? number at the last experiment
---@field margin? number seconds; the least effect that the last experiment could show
---@field drift {step: number, finish: number} the factor by which the time may move before there is another

---@class lucl.GivenDataOptions
---@field warm? boolean the kernels have run before, so the first run here is not slow for being the first
---@field restore? fun(q: lucl.Queue) puts the given data back

---@class lucl.GivenData: lucl.GivenDataOptions
---@field package jobs lucl.CheckedJob[]
---@field package saved lucl.SavedMemory
local GivenData = {}
GivenData.__index = GivenData

---@param job lucl.CheckedJob
---@param reset? fun(q: lucl.Queue) by default, from the snapshots
local function restore_before_each_run(job, reset)
  local sampled, memory = job.sampled, job.memory
  local function from_snapshots()
    memory:restore(memory:given())
    if memory.obstacle then
      errors.raise("%s cannot be reset, since %s; %s", sampled.job.name, memory.obstacle, CURE)
    end
  end
  sampled.job.reset = reset or from_snapshots
  sampled.restored, sampled.job.batch, sampled.batch = true, nil, nil
end

---Without a copy, only the first run has seen the given data.
---@param sampled lucl.Sampler
---@param time number of the later runs
---@param obstacle string
local function judge_by_first_run(sampled, time, obstacle)
  local first = sampled.first_time --[[@as number]]
  local message = "the first run took %s and later ones %s, perhaps because it changes its data, and %s; %s"
  message = message:format(text.seconds(first), text.seconds(time), obstacle, CURE)
  if differ(first, time, GROSS.factor, GROSS.seconds) then errors.raise("%s: %s", sampled.job.name, message) end
  sampled.data_doubt = differ(first, time, DOUBTFUL.factor, DOUBTFUL.seconds) and message or nil
end

---Most of a sweep's kernels need no experiment, so their given data is copied only for one. This fetches it with
---`restore`, and then puts back what the runs had left.
---@param self lucl.GivenData
---@param sampled lucl.Sampler
---@return lucl.JobMemory
local function copy_late(self, sampled)
  local store <close> = job_memory.new_store()
  local left = job_memory.watch(sampled, store)
  self.restore(sampled.queue)
  local memory = job_memory.watch(sampled, self.saved)
  left:restore(left:given())
  return memory
end

---@param self lucl.GivenData
---@param job lucl.CheckedJob
---@param stage lucl.SamplingStage
---@return boolean
local function matters_to(self, job, stage)
  local sampled = job.sampled
  local count, first = #sampled.samples, sampled.first_time
  if count == 0 or not first then return false end
  local column = sampled:timer_fault() and "walls" or "samples"
  local recent = statistics.median(sampled[column], count - count // 3)
  local time = stage == "step" and recent or statistics.median(sampled[column])
  if stage ~= "doubt" then
    if job.checked_time and not differ(job.checked_time, time, job.drift[stage], job.margin) then return false end
    local first_is_usual = (self.warm or first >= LONG_RUN) and not sampled.job.batch
    if first_is_usual and not differ(first, time, data_effect.TOLERANCE) then return false end
  end
  -- On a noisy machine the time moves at every step, so each false alarm raises the bar.
  if job.checked_time then job.drift.step = job.drift.step * CLEARLY end
  job.checked_time = recent

  job.memory = job.memory or copy_late(self, sampled)
  local memory = job.memory
  for try = 1, 2 do
    -- Another job may have had the data last. Or it may return to the given state every few runs, as in a reversal.
    if try > 1 or #self.jobs > 1 then memory:run() end
    local matters, given_time, margin = data_effect.measure(sampled, memory, column)
    job.margin = margin
    if matters then return true end
    -- If the runs on the given data were unlike the samples, "no effect" may have been chance.
    if not (given_time and differ(given_time, time, CLEARLY, margin)) then break end
  end
  if memory.obstacle and self.restore then return differ(first, time, CLEARLY) end
  if memory.obstacle then core.in_c_locale(judge_by_first_run, sampled, time, memory.obstacle) end
  return false
end

---Finds out whether the samples so far hold for the given data. If not, it clears them, and every later run is on the
---given data. That goes for all jobs without a `reset` at once, so that they are timed alike.
---@param stage? lucl.SamplingStage "finish" by default
---@return boolean cleared true at most once
function GivenData:check(stage)
  local matters = false
  for _, job in ipairs(self.jobs) do
    matters = matters or job.sampled.job.reset == nil and matters_to(self, job, stage or "finish")
  end
  for _, job in ipairs(matters and self.jobs or {}) do
    job.memory:given() -- finds any obstacle
    local can_restore = self.restore or not job.memory.obstacle
    if job.sampled.job.reset == nil and can_restore then
      restore_before_each_run(job, job.memory.obstacle and self.restore)
    end
    job.sampled:clear()
  end
  return matters
end

---Data that matters is left as it was given, for the next bench. Other data stays as the runs left it.
---@param failure any
function GivenData:__close(failure)
  local _ <close> = self.saved
  for _, job in ipairs(self.jobs) do
    if job.sampled.restored and not failure then job.sampled:call_reset() end
  end
end

---Call it before the jobs' first runs, and close it after their last. With several jobs, it takes a sample of each.
---@param samplers lucl.Sampler[] whose jobs may have a `reset` of true, for always, or false, for never
---@param options? lucl.GivenDataOptions
---@return lucl.GivenData
function given_data.keep(samplers, options)
  local self = setmetatable(tables.copy(options or {}, { jobs = {}, saved = job_memory.new_store() }), GivenData)
  local needed = false
  for _, sampled in ipairs(samplers) do
    needed = needed or sampled.job.reset == nil or sampled.job.reset == true
  end
  for i, sampled in ipairs(needed and samplers or {}) do
    sampled.job = tables.copy(sampled.job)
    local can_wait = self.restore and not samplers[2] and sampled.job.kernel and sampled.job.reset == nil
    local memory = not can_wait and job_memory.watch(sampled, self.saved) or nil
    self.jobs[i] = {
      sampled = sampled,
      memory = memory --[[@as lucl.JobMemory]],
      drift = { step = CLEARLY, finish = 1.02 },
    }
    if sampled.job.reset == true then restore_before_each_run(self.jobs[i]) end
  end
  -- Each job's first run must see the given data, and not another job's output.
  for _, job in ipairs(#self.jobs > 1 and self.jobs or {}) do
    job.sampled:take(1)
    job.memory:restore(job.memory:given())
  end
  return self
end

return given_data
