-- q:compare
local core = require "lucl.core"
local errors = require "lucl.errors"
local job = require "lucl.measure.job"
local measurement = require "lucl.measure.measurement"
local random = require "lucl.random"
local result = require "lucl.measure.result"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local text = require "lucl.text"

local compare = {}

local LONGEST_PRIMED = 0.02 -- seconds; what another job left in the cache hardly matters to a longer run

---@class lucl.Compared: lucl.Bench
---@field ratio number its time over the first job's
---@field ratio_ci? lucl.Interval at 99%; one round has none
---@field verdict lucl.Verdict

---@class lucl.Comparison
---@field [integer] lucl.Compared
---@field kind "compare"
---@field device lucl.DeviceKind
---@field sensors lucl.Sensors
---@field rounds integer
---@field stopped lucl.Stopped
---@field elapsed number
---@field fastest integer

---@param entry lucl.Compared
---@return string
local function verdict_text(entry)
  if not entry.ratio_ci then return "unsure, from one round" end
  if entry.verdict == "unsure" then return "unsure" end
  if entry.verdict == "slower" then return ("slower, %.3g times"):format(entry.ratio) end
  if entry.verdict == "faster" then return ("faster, %.3g times"):format(1 / entry.ratio) end
  return ("same, within %.1f%%"):format(100 * math.max(entry.ratio_ci[2] - 1, 1 / entry.ratio_ci[1] - 1))
end

---@param comparison lucl.Comparison
---@return string
local function describe(comparison)
  local rows = { { "job", "median", "", "net", "ratio", "99% interval", "verdict", "", "" } }
  local notes = {}
  local names = {}
  local restored = {}
  for i, entry in ipairs(comparison) do
    local rates = result.rates_text(entry)
    if rates ~= "" then rows[1][8] = "rate over the median" end
    if entry.energy then rows[1][9] = "energy" end
    if entry.restored then table.insert(restored, entry.name) end
    local interval = ""
    if i > 1 and entry.ratio_ci then interval = ("%.3f to %.3f"):format(table.unpack(entry.ratio_ci)) end
    rows[i + 1] = {
      entry.name,
      text.seconds(entry.median),
      result.uncertainty_text(entry),
      text.seconds(entry.net),
      ("%.3f"):format(entry.ratio),
      interval,
      i == 1 and "baseline" or verdict_text(entry),
      rates,
      result.energy_text(entry),
    }
    for _, warning in ipairs(entry.warnings) do
      local said = ("%s: %s"):format(warning.kind, warning.message)
      if not names[said] then table.insert(notes, said) end
      names[said] = names[said] and names[said] .. ", " .. entry.name or entry.name
    end
  end
  for i, said in ipairs(notes) do
    notes[i] = ("\nwarning for %s: %s"):format(names[said], said)
  end
  return ("%s\n%s on %s; %s%s%s"):format(
    text.table(rows, "lrlrr"),
    text.plural(comparison.rounds, "interleaved round"),
    comparison.device.name,
    result.stopped_text(comparison.stopped, comparison[1].precision),
    restored[1] and "\ndata restored before each run of " .. table.concat(restored, ", ") or "",
    table.concat(notes)
  )
end

local Comparison = result.metatable("compare", describe)

---@param given any the jobs, and options under their names
---@param more lucl.BenchOptions?
---@return lucl.Job[] jobs, lucl.BenchOptions settings
local function check(given, more)
  errors.expect(given, "table", "compare: the list of jobs")
  local settings = tables.copy(job.check_options(more, "compare"))
  local count = 0
  for key, value in pairs(given) do
    if math.type(key) == "integer" and key > 0 then
      count = math.max(count, key)
    else
      settings[key] = value
    end
  end
  if count < 2 then errors.raise("compare: expected a list of two jobs or more, got %d", count) end
  job.check_options(settings, "compare")
  local jobs = {}
  local taken = {}
  for i = 1, count do
    jobs[i] = job.check(given[i], settings, ("compare, job %d"):format(i))
    while taken[jobs[i].name] do
      jobs[i].name = ("%s #%d"):format(jobs[i].name, i)
    end
    taken[jobs[i].name] = true
  end
  -- All jobs stop together, so a limit that only jobs give is the first one's.
  for _, key in ipairs { "precision", "samples", "seconds" } do
    for i = 1, count do
      settings[key] = settings[key] or jobs[i][key]
    end
  end
  return jobs, settings
end

-- Orders come from a generator of their own, so that a script's math.random is left alone.
local draw = random.new(math.floor(core.now() * 1e9))

---Gives every sampler one more sample in each round, in random order. A short job with a hot cache first runs once
---untimed, to bring its own data back into the cache.
---@param samplers lucl.Sampler[]
---@param rounds integer
---@param seconds number after which no further round starts
local function interleave(samplers, rounds, seconds)
  local order = table.move(samplers, 1, #samplers, 1, {})
  local deadline = core.now() + seconds
  for _ = 1, rounds do
    for i = #order, 1, -1 do
      local j = draw(i)
      order[i], order[j] = order[j], order[i]
      local sampled = order[i]
      local is_short = (sampled.walls[#sampled.walls] or 0) < LONGEST_PRIMED
      if is_short and sampled.job.cache ~= "cold" and sampled.job.mode ~= "batch" then
        sampled:take_primed()
      else
        sampled:take(1)
      end
    end
    if core.now() >= deadline then break end
  end
end

---@param samplers lucl.Sampler[]
---@param seconds number for all of them
---@return lucl.Sampling, number began
local function warm_up(samplers, seconds)
  local warming = 0
  for _, sampled in ipairs(samplers) do
    local warm_began = sampled:warm(seconds / #samplers)
    warming = warming + core.now() - warm_began
  end
  local baseline = samplers[1].samples
  local sampling = {
    take = function(rounds, seconds_left)
      interleave(samplers, rounds, seconds_left)
      return #baseline
    end,
    uncertainty = function()
      local worst = 0
      for i = 2, #samplers do
        local ratio, ci = statistics.ratio(samplers[i].samples, baseline)
        -- An interval as wide as the precision can still hide a difference of twice that.
        local strictness = statistics.differs(ratio, ci) and 1 or 2
        worst = math.max(worst, strictness * statistics.uncertainty(ratio, ci))
      end
      return worst
    end,
  }
  return sampling, core.now() - warming
end

---@param bench lucl.Bench
---@return boolean
local function has_faulty_timer(bench)
  return bench.warnings[1] ~= nil and bench.warnings[1].kind == "timer"
end

---@param q lucl.Queue
---@param given lucl.Job[]|lucl.BenchOptions
---@param more? lucl.BenchOptions
---@return lucl.Comparison
function compare.compare(q, given, more)
  errors.expect(q, "queue", "compare: the value before ':'")
  local jobs, settings = check(given, more)
  local comparison = measurement.run(q, jobs, settings, warm_up) --[[@as lucl.Comparison]]
  local first = comparison[1]
  comparison.kind, comparison.rounds, comparison.fastest = "compare", #first.samples, 1
  comparison.device, comparison.sensors, comparison.stopped = first.device, first.sensors, first.stopped
  comparison.elapsed = comparison[#comparison].elapsed
  for i, entry in ipairs(comparison) do
    entry.ratio, entry.ratio_ci = statistics.ratio(entry.samples, first.samples)
    entry.verdict = statistics.verdict(entry.ratio, entry.ratio_ci)
    if has_faulty_timer(entry) or has_faulty_timer(first) then entry.verdict = "unsure" end
    if entry.ratio < comparison[comparison.fastest].ratio then comparison.fastest = i end
  end
  first.verdict = "same"
  return setmetatable(comparison, Comparison)
end

compare.warm_up = warm_up -- for the finals of a sweep, which have a stopping rule of their own

return compare
