-- The experiment that shows whether a job's time depends on what its own runs have done to its data.
--
-- Each round times the job twice: on the data that it was given, and on the data as its runs have left it. Both are
-- copied in just before the run. So what a copy does to the caches and to the launch is in both times, and neither is a
-- first launch.
local core = require "lucl.core"
local statistics = require "lucl.statistics"

local data_effect = {}

local TOLERANCE = 1.05 -- a smaller ratio of two times is no effect
data_effect.TOLERANCE = TOLERANCE

local ENORMOUS = 50
local MOST_ROUNDS = 32
local CHEAP = { seconds = 0.02, rounds = 16 } -- before any effect is believed, one of these is spent
local COSTLY_SECONDS = 0.25 -- from then on, fewer rounds must do
-- The gap is the slower side's least time over the faster side's median. The wider it is, the fewer rounds prove it.
local PROOFS = { { rounds = 3, gap = 4 }, { rounds = 5, gap = 1.5 }, { rounds = 9, gap = TOLERANCE } }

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
---@return number|false|nil effect the ratio of given to changed, false for none, or nil while more rounds are needed
local function judge(given, changed, seconds)
  local rounds, costly = #given, seconds >= COSTLY_SECONDS
  local effect = statistics.quantile(given, 0) / statistics.quantile(changed, 0)
  local apart = data_effect.factor(effect, 1)
  if apart <= TOLERANCE and (rounds >= 3 or costly) then return false end
  local slower, faster = given, changed
  if effect < 1 then
    slower, faster = changed, given
  end
  local ratio, ci = statistics.ratio(slower, faster)
  if ratio <= TOLERANCE and apart < 1.5 and rounds >= (costly and 3 or 9) then return false end
  if rounds < CHEAP.rounds and seconds < CHEAP.seconds then return nil end

  local gap = statistics.quantile(slower, 0) / statistics.median(faster)
  for _, proof in ipairs(PROOFS) do
    if rounds >= proof.rounds and gap > proof.gap then return effect end
  end
  if rounds < (costly and CHEAP.rounds or MOST_ROUNDS) then return nil end
  return (apart > 4 or statistics.verdict(ratio, ci, TOLERANCE - 1) == "slower") and effect
end

---A busy machine fakes an effect in one or two series of rounds in a hundred. So an effect that is not enormous must
---show again, in one of two more series.
---@param round fun(): number, number, number gives a time on the given data, one on the changed, and its own duration
---@return boolean matters
---@return number time the median on the given data
function data_effect.decide(round)
  local first, time
  for _ = 1, 3 do
    local given, changed, seconds = {}, {}, 0
    local effect
    repeat
      local on_given, on_changed, duration = round()
      table.insert(given, on_given)
      table.insert(changed, on_changed)
      seconds = seconds + duration
      effect = judge(given, changed, seconds)
    until effect ~= nil
    time = statistics.median(given)
    if not (effect or first) then break end
    if effect and data_effect.factor(effect, 1) > ENORMOUS then return true, time end
    if effect and first and (effect > 1) == (first > 1) then return true, time end
    first = first or effect
  end
  return false, time
end

---@param on_given lucl.Sampler whose `reset` copies the given data in
---@param on_changed lucl.Sampler whose `reset` copies the changed data in
---@param column "samples"|"walls" the times to go by
---@return boolean matters
---@return number time the median on the given data
function data_effect.measure(on_given, on_changed, column)
  local tick = math.max(on_given.queue.device.profiling_timer_resolution or 0, 1) * 1e-9
  local function last(side)
    return math.max(side[column][#side.samples], tick)
  end
  local first, second = on_given, on_changed
  return data_effect.decide(function()
    local began = core.now()
    first:take(1)
    second:take(1)
    first, second = second, first
    return last(on_given), last(on_changed), core.now() - began
  end)
end

return data_effect
