-- q:tune: the search of `lucl tune` for a job, and a kernel that checks at each launch what the winner assumes.
local Kernel = require "lucl.tune.kernel"
local Trials = require "lucl.tune.trials"
local bench_job = require "lucl.measure.job"
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local of_job = require "lucl.launch.of_job"
local options = require "lucl.options"
local report = require "lucl.tune.report"
local serialize = require "lucl.serialize"
local tables = require "lucl.tables"
local tune = require "lucl.tune"

local RULES = { seconds = "positive", rtol = "amount", atol = "amount" }

---@class lucl.Tuning
---@field kernel lucl.Kernel The job's own, where nothing was faster
---@field range integer|table
---@field gain number
---@field gain_ci lucl.Interval
---@field changes lucl.Change[]
---@field tried integer Variants
---@field message string The gain, or why there is none
---@field error lucl.tune.Error?
local Tuning = {}

---@return string
function Tuning:__tostring()
  local lines = { self.message }
  for i, change in ipairs(self.changes) do
    lines[i + 1] = "  " .. change.message
  end
  return table.concat(lines, "\n")
end

---@param given any
---@param wanted lucl.launch.Value
---@return boolean
local function has_bits(given, wanted)
  if given == wanted.value and type(given) == "number" then return true end
  local is_cast = core.class_of(given) == "as"
  local ok, held = pcall(cl.array, is_cast and given.type or wanted.type, { is_cast and given.value or given })
  return ok and held:bytes() == wanted.bytes
end

---@param range any
---@return string
local function range_key(range)
  return type(range) == "table"
      and serialize.encode { { table.unpack(range) }, range.offset or 0, range.local_size or 0 }
    or ""
end

---The check of each launch of a tuned kernel.
---@param launch lucl.Launch
---@param entry lucl.TunedEntry
---@param range table Which alone fits a kernel whose dimensions are swapped or padded
---@return fun(range: any, ...: any)
local function guard(launch, entry, range)
  local variant, name, parameters = entry.variants[1], launch.kernel, launch.parameters
  local only_range, memory, constants = (variant.order or variant.padded) and range_key(range), entry.memory or {}, {}
  for _, scalar in ipairs(variant.assumes.scalars or {}) do
    constants[scalar.argument] = launch.args[scalar.argument]
  end
  local apart = variant.assumes.apart or {}
  return function(given, ...)
    local args = { ... }
    if only_range and range_key(given) ~= only_range then
      errors.raise(
        "%s was tuned to a %s range, and takes only the range that q:tune gave",
        name,
        variant.order and "swapped" or "padded"
      )
    end
    for position, wanted in pairs(constants) do
      if args[position] ~= nil and not has_bits(args[position], wanted) then
        local form = "%s was tuned on the assumption that %s is %s, but it is %s"
        errors.raise(form, name, parameters[position].name, report.value(wanted), errors.show(args[position]))
      end
    end
    for _, position in ipairs(apart) do
      for _, other in ipairs(memory) do
        if other ~= position and core.overlaps(args[position], args[other]) then
          local form = "%s was tuned on the assumption that %s and %s do not overlap, but they do"
          errors.raise(form, name, parameters[position].name, parameters[other].name)
        end
      end
    end
  end
end

---@param q lucl.Queue
---@param launch lucl.Launch
---@param verdict lucl.tune.Verdict
---@return lucl.Tuning
local function winner(q, launch, verdict)
  local entry, outcome = assert(verdict.entry), assert(verdict.outcome)
  local candidate = assert(Kernel.candidate(entry, entry.variants[1], launch))
  local range = tables.copy(
    candidate.range.global_size,
    { offset = candidate.range.offset, local_size = candidate.range.local_size }
  )
  local kernel = q:build(candidate.text, { options = candidate.options }):kernel(candidate.kernel)
  core.guard(kernel, guard(launch, entry, range))
  local message = ("%s: %s, with %s."):format(launch.kernel, report.gain(outcome), report.results(outcome.error))
  local found = { kernel = kernel, range = tables.deep_copy(range), changes = verdict.changes, message = message }
  return tables.copy(found, { gain = outcome.gain, gain_ci = outcome.gain_ci, error = outcome.error })
end

---Searches for a faster variant of a job's kernel and range. The job's memory is not changed.
---@param q lucl.Queue
---@param job lucl.Job
---@param given {seconds: number?, rtol: number?, atol: number?}?
---@return lucl.Tuning
return function(q, job, given)
  errors.expect(q, "queue", "q:tune's queue")
  job = bench_job.check(job, {}, "q:tune")
  given = given or {}
  options.check(given, RULES, "q:tune")
  if job.kernel and core.data(job.kernel).guard then
    errors.raise("%s has been tuned already; tune the original", job.kernel.name)
  end
  local launch, now, seconds = of_job(q, job), core.now(), given.seconds or tune.default_seconds(0)
  local verdict = { tried = 0, why = "the time ran out before a variant was verified" }
  local tolerance = (given.rtol or given.atol) and { rtol = given.rtol, atol = given.atol }
  Trials.run(q.device, { tolerance = tolerance, deadline = now + seconds }, function(trials)
    verdict = tune.kernel(trials, { Kernel.sample_of(launch) }, tune.clock(now + seconds, now, 1), false)
  end)
  if verdict.is_broken then errors.raise("q:tune: %s", verdict.why) end
  local found = { kernel = job.kernel, range = job.range, gain = 1.0, gain_ci = { 1.0, 1.0 }, changes = {} }
  found.message = ("%s is left alone, as %s."):format(launch.kernel, verdict.why)
  return setmetatable(
    tables.copy(verdict.entry and winner(q, launch, verdict) or found, { tried = verdict.tried }),
    Tuning
  )
end
