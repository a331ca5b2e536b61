-- Medians and their intervals, for samples in the order taken. Timings are skewed, have outliers, and resemble their
-- neighbours, so everything here rests on ranks and nothing assumes independence.
local statistics = {}

---@alias lucl.Interval [number, number] low and high
---@alias lucl.Verdict "faster"|"slower"|"same"|"unsure"

---@class lucl.Summary
---@field median number
---@field ci? lucl.Interval the median's 95% confidence interval; one sample has none
---@field min number
---@field max number
---@field mean number

-- Of nine independent block medians, the second and the eighth enclose the true median 96% of the time.
local BLOCKS = 9
local NEGLIGIBLE = 0.005 -- a smaller difference is not reported, however certain it is
local SAME_WITHIN = 0.05

---@class lucl.Confidence
---@field z number the normal quantile
---@field t number[] Student's quantile by degrees of freedom, for samples too few to reach the level by ranks

---@type lucl.Confidence
local LEVEL_95 = { z = 1.960, t = { 12.706, 4.303, 3.182, 2.776 } }
---@type lucl.Confidence
local LEVEL_99 = { z = 2.576, t = { 63.657, 9.925, 5.841, 4.604, 4.032, 3.707 } }

---@param list number[]
---@param first? integer
---@param last? integer
---@return number[]
local function slice(list, first, last)
  return table.move(list, first or 1, last or #list, 1, {})
end

---Finds the value of a rank in linear time. Reorders `list` so that nothing before that rank is larger.
---@param list number[]
---@param rank integer
---@return number
local function select_rank(list, rank)
  local left, right = 1, #list
  while left < right do
    local pivot = list[rank]
    local i = left
    local j = right
    repeat
      while list[i] < pivot do
        i = i + 1
      end
      while pivot < list[j] do
        j = j - 1
      end
      if i <= j then
        list[i], list[j] = list[j], list[i]
        i, j = i + 1, j - 1
      end
    until i > j
    if j < rank then left = i end
    if rank < i then right = j end
  end
  return list[rank]
end

---@param list number[] reordered
---@return number
local function middle(list)
  local half = #list // 2
  local upper = select_rank(list, half + 1)
  if #list % 2 == 1 then return upper end
  local lower = list[1]
  for i = 2, half do
    if list[i] > lower then lower = list[i] end
  end
  return (lower + upper) / 2
end

---@param samples number[] at least one
---@param first? integer
---@param last? integer
---@return number
function statistics.median(samples, first, last)
  return middle(slice(samples, first, last))
end

---@param samples number[] at least one
---@param fraction number from 0 to 1
---@return number sample the one nearest to that quantile
function statistics.quantile(samples, fraction)
  return select_rank(slice(samples), 1 + math.floor(fraction * (#samples - 1) + 0.5))
end

---How many samples in a row carry the information of one, judged by how seldom they cross the median.
---@param samples number[]
---@param median number
---@return number
local function correlation_length(samples, median)
  local crossings = 1
  for i = 2, #samples do
    if (samples[i] > median) ~= (samples[i - 1] > median) then crossings = crossings + 1 end
  end
  local correlation = math.cos(math.pi * crossings / (#samples + 1))
  return (1 + correlation) / (1 - correlation)
end

---Student's interval, on a logarithmic scale where the samples allow it.
---@param samples number[]
---@param median number
---@param quantile number
---@return number low, number high
local function few_samples_interval(samples, median, quantile)
  local least, most = math.min(table.unpack(samples)), math.max(table.unpack(samples))
  if least <= 0 or least == most then return least, most end
  local sum, squares = 0, 0
  for _, sample in ipairs(samples) do
    local deviation = math.log(sample / median)
    sum, squares = sum + deviation, squares + deviation ^ 2
  end
  local n = #samples
  local factor = math.exp(quantile * math.sqrt((squares - sum ^ 2 / n) / (n - 1) / n))
  return math.min(least, median / factor), math.max(most, median * factor)
end

---The wider of two intervals: the one that ranks give for independent samples, and the one from the medians of
---consecutive blocks, which drift and correlation spread apart.
---@param samples number[]
---@param level lucl.Confidence
---@return number median, lucl.Interval?
local function estimate(samples, level)
  local n = #samples
  local work = slice(samples)
  local median = middle(work)
  if n == 1 then return median, nil end
  if level.t[n - 1] then return median, { few_samples_interval(samples, median, level.t[n - 1]) } end

  local rank = math.max(1, math.floor((n + 1 - level.z * math.sqrt(n)) / 2))
  local low, high = select_rank(work, rank), select_rank(work, n + 1 - rank)
  if n < BLOCKS then return median, { low, high } end

  local blocks = {}
  for i = 1, BLOCKS do
    blocks[i] = statistics.median(samples, (i - 1) * n // BLOCKS + 1, i * n // BLOCKS)
  end
  table.sort(blocks)
  -- The lowest and the highest block are left out, unless blocks are so short that they are correlated too.
  local outer = n / BLOCKS >= 3 * correlation_length(samples, median) and 1 or 0
  return median, { math.min(low, blocks[1 + outer]), math.max(high, blocks[BLOCKS - outer]) }
end

---@param samples number[] at least one, in the order taken
---@return number median, lucl.Interval? ci the 95% interval; one sample has none
function statistics.interval(samples)
  return estimate(samples, LEVEL_95)
end

---@param samples number[] at least one, in the order taken
---@return lucl.Summary
function statistics.summary(samples)
  local least = math.huge
  local most = -math.huge
  local sum = 0
  for i = 1, #samples do
    local sample = samples[i]
    if sample < least then least = sample end
    if sample > most then most = sample end
    sum = sum + sample
  end
  local median, ci = estimate(samples, LEVEL_95)
  return { median = median, ci = ci, min = least, max = most, mean = sum / #samples }
end

---@param samples number[] at least two, and independent
---@return number margin half the width of the 95% interval of their mean
function statistics.margin_of_mean(samples)
  local mean = statistics.summary(samples).mean
  local squares = 0
  for _, sample in ipairs(samples) do
    squares = squares + (sample - mean) ^ 2
  end
  local freedom = #samples - 1
  local quantile = LEVEL_95.t[freedom] or LEVEL_95.z + 2.37 / freedom + 3.5 / freedom ^ 2 -- Student's, to 0.2%
  return quantile * math.sqrt(squares / freedom / #samples)
end

---@param value number
---@param ci lucl.Interval?
---@return number fraction how far the interval's further end is from the value, over the value
function statistics.uncertainty(value, ci)
  if value <= 0 or not ci then return math.huge end
  return math.max(value - ci[1], ci[2] - value) / value
end

---Compares samples taken in pairs. What slows both halves of a pair cancels, and when the order within each pair is
---random, either half of two equal jobs is as likely to win whatever the machine does. The level is 99% because a
---verdict is drawn from it.
---@param samples number[]
---@param baseline number[] `baseline[i]` was taken in the same round as `samples[i]`
---@return number ratio, lucl.Interval? ci one pair has none
function statistics.ratio(samples, baseline)
  local tick = 1e-9 -- keeps the ratio finite where a faulty timer reads zero or less
  local ratios = {}
  for i = 1, math.min(#samples, #baseline) do
    ratios[i] = math.max(samples[i], tick) / math.max(baseline[i], tick)
  end
  return estimate(ratios, LEVEL_99)
end

---"slower" or "faster" needs an interval that excludes 1, and a ratio beyond the threshold. "same" needs the whole
---interval within the threshold. Anything else is "unsure".
---@param ratio number of a time to the time that it is compared with
---@param ci lucl.Interval?
---@param threshold? number a fraction; by default 0.5% for a difference, and 5% for "same"
---@return lucl.Verdict
function statistics.verdict(ratio, ci, threshold)
  if not ci then return "unsure" end
  local least, most = 1 + (threshold or NEGLIGIBLE), 1 + (threshold or SAME_WITHIN)
  if ci[1] > 1 and ratio > least then return "slower" end
  if ci[2] < 1 and ratio < 1 / least then return "faster" end
  return ci[1] >= 1 / most and ci[2] <= most and "same" or "unsure"
end

---@param ratio number
---@param ci lucl.Interval?
---@return boolean differs whether the verdict is "slower" or "faster"
function statistics.differs(ratio, ci)
  local verdict = statistics.verdict(ratio, ci)
  return verdict == "slower" or verdict == "faster"
end

---@param samples number[] in the order taken
---@return number change from the first third's median to the last third's, as a fraction; 0 where chance explains it
function statistics.drift(samples)
  local third = #samples // 3
  if third < BLOCKS then return 0 end
  local early, early_ci = estimate(slice(samples, 1, third), LEVEL_99)
  local late, late_ci = estimate(slice(samples, #samples - third + 1), LEVEL_99)
  assert(early_ci and late_ci)
  if early <= 0 or late_ci[1] <= early_ci[2] and early_ci[1] <= late_ci[2] then return 0 end
  return late / early - 1
end

---Counts samples in equal bins. The slowest 2% do not stretch the scale: they are counted in the last bin.
---@param samples number[] at least one
---@param bins integer
---@return integer[] counts, number low, number high
function statistics.histogram(samples, bins)
  local low, high = statistics.quantile(samples, 0), statistics.quantile(samples, 0.98)
  local counts = {}
  for i = 1, bins do
    counts[i] = 0
  end
  local scale = high > low and bins / (high - low) or 0
  for _, sample in ipairs(samples) do
    local bin = sample > high and bins or math.min(bins, 1 + math.floor((sample - low) * scale))
    counts[bin] = counts[bin] + 1
  end
  return counts, low, high
end

return statistics
