-- Timing jobs on the data that they were given. The memory that they may write is copied before their first run. If
-- their time then proves to depend on its contents, the copy is put back before every run.
local core = require "lucl.core"
local data_effect = require "lucl.measure.data_effect"
local errors = require "lucl.errors"
local job_memory = require "lucl.measure.job_memory"
local run_job = require "lucl.measure.run_job"
local sampler = require "lucl.measure.sampler"
local snapshot = require "lucl.measure.snapshot"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local text = require "lucl.text"

local factor = data_effect.factor

local given_data = {}

local LONG_RUN = 0.1 -- seconds; a longer run is hardly slower for being the first
local CLEARLY = 1.25 -- a ratio of times
local COSTLY = { seconds = 0.25, runs = 1000 } -- of an experiment
local RETRIES = { count = 2, seconds = 0.05, factor = 3 } -- of an experiment that found no effect
-- How far a first run must be from the later ones to raise a doubt, and to leave none. First launches are often slow.
local DOUBTFUL = { factor = CLEARLY, seconds = 5e-5 }
local GROSS = { factor = 5, seconds = 0.005 }
local CURE = "give it a `reset` function, or reset = false to time it on its own output"

---After some of the samples, after all of them, or after the many untimed runs that measure energy.
---@alias lucl.SamplingStage "step"|"finish"|"energy"

---@class lucl.CheckedJob
---@field sampled lucl.Sampler
---@field memory lucl.JobMemory
---@field undecided boolean it has no `reset`, and its data has not proved to matter
---@field checked_time? number at the last experiment
---@field drift table<lucl.SamplingStage, number> the factor by which the time may move before there is another

---@class lucl.GivenDataOptions
---@field warm? boolean the kernels have run before, so the first run here is not slow for being the first
---@field restore? fun(q: lucl.Queue) puts the given data back, where no copy of it can be kept

---@class lucl.GivenData: lucl.GivenDataOptions
---@field package jobs lucl.CheckedJob[]
---@field package saved lucl.SavedMemory
local GivenData = {}
GivenData.__index = GivenData

---@param job lucl.CheckedJob
---@param reset? fun(q: lucl.Queue) by default, from the snapshots
local function restore_before_each_run(job, reset)
  local sampled = job.sampled
  local function from_snapshots()
    local given, obstacle = job.memory:given()
    if obstacle then errors.raise("%s cannot be reset, since %s; %s", sampled.job.name, obstacle, CURE) end
    job.memory:restore(given)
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
  local function exceeds(limit)
    return factor(first, time) > limit.factor and math.abs(first - time) > limit.seconds
  end
  if exceeds(GROSS) and obstacle == job_memory.TOO_LARGE then errors.raise("%s: %s", sampled.job.name, message) end
  sampled.data_doubt = exceeds(DOUBTFUL) and message or nil
end

---One experiment, against the data as it is. The memory is left as it was found.
---@param job lucl.CheckedJob
---@param column "samples"|"walls"
---@return boolean matters
---@return number? time on the given data; nil if there was no experiment
---@return string? obstacle
local function experiment(job, column)
  local given, obstacle = job.memory:given()
  local changed = {}
  for i, each in ipairs(given) do
    changed[i], obstacle = snapshot.take(each.queue, each.memory)
    if obstacle then break end
    each.queue:finish()
  end
  if obstacle or not given[1] then return false, nil, obstacle end
  local function starting_from(snapshots)
    local function reset()
      job.memory:restore(snapshots)
    end
    return sampler.new(job.sampled.queue, tables.copy(job.sampled.job, { mode = "single", reset = reset }))
  end
  local matters, time = data_effect.measure(starting_from(given), starting_from(changed), column)
  job.memory:restore(changed)
  for _, each in ipairs(changed) do
    each:discard()
  end
  return matters, time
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
  if job.checked_time and factor(job.checked_time, time) <= job.drift[stage] then return false end
  local first_is_usual = (self.warm or first >= LONG_RUN) and not sampled.job.batch
  if first_is_usual and stage ~= "energy" and factor(first, time) <= data_effect.TOLERANCE then return false end

  local patience = job.checked_time and 0 or RETRIES.seconds
  -- On a noisy machine the time moves at every step, so each false alarm raises the bar.
  if job.checked_time then job.drift.step = job.drift.step * CLEARLY end
  job.checked_time = recent
  local began = core.now()
  for try = 0, RETRIES.count do
    -- Another job may have had the data last. Or it may return to the given state every few runs, as in a reversal.
    if try > 0 or #self.jobs > 1 then
      run_job.call_and_wait(sampled.queue, function()
        sampled:enqueue_run()
      end)
    end
    local matters, given_time, obstacle = experiment(job, column)
    if matters then return true end
    if obstacle and self.restore then return factor(first, time) > CLEARLY end
    if obstacle then core.in_c_locale(judge_by_first_run, sampled, time, obstacle) end
    -- If the runs on the given data were unlike the samples, "no effect" may have been chance.
    local unlike = factor(given_time or time, time)
    if not (unlike > CLEARLY and core.now() - began < patience or unlike > RETRIES.factor and try == 0) then break end
  end
  -- For a short kernel in a huge buffer, the copies cost too much to repeat after a small drift.
  if core.now() - began > math.max(COSTLY.seconds, COSTLY.runs * time) then
    job.drift.step, job.drift.finish = 2 * job.drift.step, CLEARLY
  end
  return false
end

---Finds out whether the samples so far hold for the given data. If not, it clears them, and every later run is on the
---given data. That goes for all jobs without a `reset` at once, so that they are timed alike.
---@param stage? lucl.SamplingStage "finish" by default
---@return boolean cleared true at most once
function GivenData:check(stage)
  local matters = false
  for _, job in ipairs(self.jobs) do
    matters = matters or job.undecided and matters_to(self, job, stage or "finish")
  end
  for _, job in ipairs(matters and self.jobs or {}) do
    local _, obstacle = job.memory:given()
    if job.undecided and (self.restore or not obstacle) then restore_before_each_run(job, obstacle and self.restore) end
    job.undecided = false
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
    self.jobs[i] = {
      sampled = sampled,
      memory = job_memory.watch(sampled, self.saved),
      undecided = sampled.job.reset == nil,
      drift = { step = CLEARLY, finish = 1.02, energy = 0 },
    }
    if sampled.job.reset == true then restore_before_each_run(self.jobs[i]) end
  end
  -- A `run` has its memory saved in its first run, and by then no other job may have changed it.
  for _, job in ipairs(#self.jobs > 1 and self.jobs or {}) do
    job.sampled:take(1)
    job.memory:try_restore()
  end
  return self
end

return given_data
