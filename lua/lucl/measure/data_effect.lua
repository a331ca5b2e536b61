-- The experiment that shows whether a job's time depends on what its own runs have done to its data.
--
-- Each round times the job twice: on the data that it was given, and on the data as its runs have left it. Both are
-- copied in just before the run. So what a copy does to the caches and to the launch is in both times, and neither is a
-- first launch.
local core = require "lucl.core"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"

local data_effect = {}

local TOLERANCE = 1.05 -- a smaller ratio of two times is no effect
data_effect.TOLERANCE = TOLERANCE

-- Nor is a difference within the margin, which the copies themselves can cause. On an H200, a copy from another
-- address moves a launch of 5 µs by some tenths of a µs. A long copy empties the caches, and disturbs the run more.
local MARGIN = { seconds = 7e-7, share_of_copy = 5e-4 }

local MOST_ROUNDS = 32
local CHEAP = { seconds = 0.02, rounds = 16 } -- before any effect is believed, one of these is spent
local COSTLY_SECONDS = 0.25 -- from then on, fewer rounds must do
-- The gap is the slower side's least time over the faster side's median. The wider it is, the fewer rounds prove it.
local GAP_BY_ROUNDS = { [3] = 50, [6] = 4, [10] = 1.5, [18] = TOLERANCE }

---Whether two times are further apart than both a factor and a margin.
---@param a number
---@param b number
---@param factor number
---@param margin? number seconds
---@return boolean
function data_effect.differ(a, b, factor, margin)
  return math.max(a, b) > factor * math.min(a, b) and math.abs(a - b) > (margin or MARGIN.seconds)
end

---Other work only ever lengthens a run, so the least times of the two sides meet unless the data keeps them apart.
---@param slower number[] the time in each round on one side
---@param faster number[] the same on the other side; either may be the slower
---@param seconds number spent on these rounds
---@param margin? number
---@return boolean? matters nil while more rounds are needed
local function judge(slower, faster, seconds, margin)
  local least, other_least = statistics.quantile(slower, 0), statistics.quantile(faster, 0)
  if least < other_least then return judge(faster, slower, seconds, margin) end
  local rounds, costly = #slower, seconds >= COSTLY_SECONDS
  if not data_effect.differ(least, other_least, TOLERANCE, margin) and (rounds >= 3 or costly) then return false end
  local ratio, ci = statistics.ratio(slower, faster)
  if ratio <= TOLERANCE and least < 1.5 * other_least and rounds >= (costly and 3 or 9) then return false end
  if rounds < CHEAP.rounds and seconds < CHEAP.seconds then return nil end
  for needed, gap in pairs(GAP_BY_ROUNDS) do
    if rounds >= needed and least > gap * statistics.median(faster) then return true end
  end
  if rounds < MOST_ROUNDS then return nil end
  return least > 4 * other_least or statistics.verdict(ratio, ci, TOLERANCE - 1) == "slower"
end

---@param round fun(): number, number, number, number? gives a time on each side, its own duration, and the margin
---@return boolean matters
function data_effect.decide(round)
  local given, changed, seconds = {}, {}, 0
  while true do
    local on_given, on_changed, duration, margin = round()
    table.insert(given, on_given)
    table.insert(changed, on_changed)
    seconds = seconds + duration
    local matters = judge(given, changed, seconds, margin)
    if matters ~= nil then return matters end
  end
end

---One experiment, against the data as it is. The memory is left as it was found.
---@param sampled lucl.Sampler
---@param memory lucl.JobMemory
---@param column "samples"|"walls" the times to go by
---@return boolean matters
---@return number? time the median on the given data; nil if there is nothing to copy, or it cannot be copied
---@return number? margin
function data_effect.measure(sampled, memory, column)
  local given = memory:given()
  local changed = given[1] and memory:take_current()
  if memory.obstacle or not changed then return false end
  local copying = math.huge
  local function starting_from(snapshots)
    local function reset()
      local began = core.now()
      memory:restore(snapshots)
      copying = math.min(copying, core.now() - began)
    end
    return sampler.new(sampled.queue, tables.copy(sampled.job, { mode = "single", reset = reset }))
  end
  local on_given, on_changed = starting_from(given), starting_from(changed)
  local first, second, margin = on_given, on_changed, nil
  local tick = math.max(sampled.queue.device.profiling_timer_resolution or 0, 1) * 1e-9
  local function last(side)
    return math.max(side[column][#side.samples], tick)
  end
  local matters = data_effect.decide(function()
    local began = core.now()
    first:take(1)
    second:take(1)
    first, second = second, first
    margin = MARGIN.seconds + MARGIN.share_of_copy * copying
    return last(on_given), last(on_changed), core.now() - began, margin
  end)
  memory:restore(changed)
  for _, each in ipairs(changed) do
    each:discard()
  end
  return matters, statistics.median(on_given[column]), margin
end

return data_effect
