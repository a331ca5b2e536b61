-- The experiment that shows whether a job's time depends on what its own runs have done to its data.
--
-- Each round times the job twice: on the data that it was given, and on the data as its runs have left it. Both are
-- copied in just before the run. So what a copy does to the caches and to the launch is in both times, and neither is a
-- first launch.
local core = require "lucl.core"
local statistics = require "lucl.statistics"

local data_effect = {}

data_effect.TOLERANCE = 1.05 -- a smaller ratio of two times is no effect

local MOST_ROUNDS = 48
local CHEAP = { seconds = 0.02, rounds = 16 } -- before any effect is believed, one of these is spent
local COSTLY_SECONDS = 0.25
-- The more that the slower side's least time exceeds the faster side's median, the fewer rounds prove it.
local PROOFS = {
  { rounds = 3, gap = 20 },
  { rounds = 4, gap = 4 },
  { rounds = 5, gap = 1.5 },
  { rounds = 9, gap = data_effect.TOLERANCE },
}

---@param a number
---@param b number
---@return number ratio of the larger to the smaller
function data_effect.factor(a, b)
  return a == b and 1 or math.max(a, b) / math.max(math.min(a, b), 1e-9)
end

---Other work only ever lengthens a run, so the least times of the two sides meet unless the data keeps them apart.
---@param given number[] the time in each round on the given data
---@param changed number[] the same on the changed data
---@param seconds number spent on these rounds
---@return boolean? matters nil while more rounds are needed
function data_effect.judge(given, changed, seconds)
  local rounds, costly = #given, seconds >= COSTLY_SECONDS
  local slower, faster = given, changed
  if statistics.quantile(slower, 0) < statistics.quantile(faster, 0) then
    slower, faster = faster, slower
  end
  local least = statistics.quantile(slower, 0)
  local apart = data_effect.factor(least, statistics.quantile(faster, 0))
  if apart <= data_effect.TOLERANCE and (rounds > 1 or costly) then return false end
  if rounds < CHEAP.rounds and seconds < CHEAP.seconds then return nil end

  local gap = least / statistics.median(faster)
  for _, proof in ipairs(PROOFS) do
    if rounds >= proof.rounds and gap > proof.gap then return true end
  end
  if costly and rounds >= 3 and gap <= data_effect.TOLERANCE and apart < 1.5 then return false end
  if rounds < (costly and CHEAP.rounds or MOST_ROUNDS) then return nil end
  local ratio, ci = statistics.ratio(slower, faster)
  return statistics.verdict(ratio, ci, data_effect.TOLERANCE - 1) == "slower"
end

---@param on_given lucl.Sampler whose `reset` copies the given data in
---@param on_changed lucl.Sampler whose `reset` copies the changed data in
---@param column "samples"|"walls" the times to go by
---@return boolean matters
---@return number time the median on the given data
function data_effect.measure(on_given, on_changed, column)
  local tick = math.max(on_given.queue.device.profiling_timer_resolution or 0, 1) * 1e-9
  local order, times = { on_given, on_changed }, { [on_given] = {}, [on_changed] = {} }
  local began = core.now()
  local matters
  repeat
    for _, side in ipairs(order) do
      side:take(1)
      table.insert(times[side], math.max(side[column][#side.samples], tick))
    end
    order = { order[2], order[1] }
    matters = data_effect.judge(times[on_given], times[on_changed], core.now() - began)
  until matters ~= nil
  return matters, statistics.median(times[on_given])
end

return data_effect
