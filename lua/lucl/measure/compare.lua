-- q:compare
local conditions = require "lucl.measure.conditions"
local core = require "lucl.core"
local energy = require "lucl.measure.energy"
local errors = require "lucl.errors"
local given_data = require "lucl.measure.given_data"
local job = require "lucl.measure.job"
local observer = require "lucl.measure.observer"
local random = require "lucl.random"
local result = require "lucl.measure.result"
local sampler = require "lucl.measure.sampler"
local statistics = require "lucl.statistics"
local stopping = require "lucl.measure.stopping"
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

---@param samplers lucl.Sampler[]
---@return table<lucl.Sampler, lucl.Energy> energies of those whose jobs ask for it
local function measure_energies(samplers)
  local asking = {}
  for _, sampled in ipairs(samplers) do
    if sampled.job.energy then table.insert(asking, sampled) end
  end
  local energies = {}
  for i, used in ipairs(energy.measure_in_turn(asking)) do
    energies[asking[i]] = used
  end
  return energies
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
---@param settings lucl.BenchOptions
---@param data lucl.GivenData
---@param began number
---@return lucl.Comparison? comparison nil where the data proved to matter, so that sampling must start again
local function attempt(samplers, settings, data, began)
  local warming = 0
  for _, sampled in ipairs(samplers) do
    local warm_began = sampled:warm(stopping.warm_up_time(settings) / #samplers)
    warming = warming + core.now() - warm_began
  end
  local baseline = samplers[1].samples
  local sampling = {
    take = function(rounds, seconds)
      interleave(samplers, rounds, seconds)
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
  local monitor <close> = conditions.monitor(samplers)
  local stopped = stopping.sample_until_done(sampling, settings, samplers[1].queue.device, core.now() - warming, data)
  if not stopped then return nil end
  local energies = measure_energies(samplers)
  if next(energies) and data:check "energy" then return nil end

  local comparison = { kind = "compare", rounds = #baseline, stopped = stopped, fastest = 1 }
  for i, sampled in ipairs(samplers) do
    local outcome = { stopped = stopped, precision = settings.precision, began = began, energy = energies[sampled] }
    local entry = result.of(sampled, monitor, outcome) --[[@as lucl.Compared]]
    entry.ratio, entry.ratio_ci = statistics.ratio(sampled.samples, baseline)
    entry.verdict = statistics.verdict(entry.ratio, entry.ratio_ci)
    if sampled:timer_fault() or samplers[1]:timer_fault() then entry.verdict = "unsure" end
    if i == 1 then entry.verdict = "same" end
    comparison[i] = entry
    if entry.ratio < comparison[comparison.fastest].ratio then comparison.fastest = i end
  end
  comparison.device = comparison[1].device
  comparison.sensors = comparison[1].sensors
  comparison.elapsed = core.now() - began
  return setmetatable(comparison, Comparison)
end

---@param q lucl.Queue
---@param given lucl.Job[]|lucl.BenchOptions
---@param more? lucl.BenchOptions
---@return lucl.Comparison
function compare.compare(q, given, more)
  errors.expect(q, "queue", "compare: the value before ':'")
  local jobs, settings = check(given, more)
  for _, each in ipairs(jobs) do
    if each.energy then energy.check(q.device, "compare") end
  end
  return observer.as_one("compare", function()
    local began = core.now()
    local _ <close> = conditions.pin(q.device)
    local samplers = {}
    for i, each in ipairs(jobs) do
      samplers[i] = sampler.new(q, each)
    end
    local data <close> = given_data.keep(samplers)
    return attempt(samplers, settings, data, began) or assert(attempt(samplers, settings, data, began))
  end)
end

return compare
