-- Checking a job and its options.
local errors = require "lucl.errors"
local options = require "lucl.options"
local stopping = require "lucl.measure.stopping"
local tables = require "lucl.tables"
local text = require "lucl.text"

local job = {}

---@class lucl.BenchOptions
---@field cache? "hot"|"cold"
---@field mode? "single"|"batch"
---@field batch? integer runs in each sample of batch mode
---@field precision? number a fraction
---@field samples? integer
---@field seconds? number
---@field energy? boolean
---@field reset? boolean|fun(q: lucl.Queue)

---@class lucl.Job: lucl.BenchOptions
---@field kernel? lucl.Kernel
---@field range? integer|table
---@field args? table
---@field run? fun(q: lucl.Queue)
---@field name? string
---@field bytes? number|"auto"
---@field flops? number|"auto"
---@field items? number

local LARGEST_BATCH = 10000
local MOST_ARGUMENTS = 65000

---@param most integer
---@return lucl.Rule
function job.count_up_to(most)
  return options.number("a whole number from 1 to " .. text.count(most), function(n)
    return n >= 1 and n <= most and n % 1 == 0
  end)
end

---@type table<string, lucl.Rule>
job.OPTION_RULES = {
  cache = options.one_of { "hot", "cold" },
  mode = options.one_of { "single", "batch" },
  batch = job.count_up_to(LARGEST_BATCH),
  precision = options.number("a fraction between 0 and 1, such as 0.01", function(n)
    return n > 0 and n < 1
  end),
  samples = job.count_up_to(stopping.MOST_SAMPLES),
  seconds = "limit",
  energy = "boolean",
  reset = "function boolean",
}

---@type table<string, lucl.Rule>
local JOB_RULES = tables.copy(job.OPTION_RULES, {
  kernel = "kernel",
  range = "any",
  args = "table",
  run = "function",
  name = "string",
  bytes = "amount auto",
  flops = "amount auto",
  items = "amount",
})

---@param given any
---@param what string
---@return lucl.BenchOptions
function job.check_options(given, what)
  return options.check(given, job.OPTION_RULES, what)
end

---Raises if options that are each valid rule one another out.
---@param settings lucl.BenchOptions
---@param what string
function job.check_combination(settings, what)
  if settings.batch and settings.mode == "single" then errors.raise('%s: `batch` needs mode = "batch"', what) end
  if settings.cache == "cold" and (settings.mode == "batch" or settings.batch) then
    errors.raise('%s: cache = "cold" needs mode = "single", since the first run of a batch warms the cache', what)
  end
end

---Whether lucl is to count the bytes or the FLOPs.
---@param given {bytes: any, flops: any} a job or a sweep
---@return boolean
function job.has_auto(given)
  return given.bytes == "auto" or given.flops == "auto"
end

---A copy with its length in `n`, as table.pack gives it.
---@param args table
---@param what string
---@return table
local function pack_args(args, what)
  local given = args.n or #args
  local count = type(given) == "number" and math.tointeger(given)
  if not count or count < 0 or count > MOST_ARGUMENTS then
    errors.raise("%s: `args` must list 0 to %d values, but its length is %s", what, MOST_ARGUMENTS, errors.show(given))
  end
  return table.move(args, 1, count --[[@as integer]], 1, { n = count })
end

---@param given any
---@param defaults lucl.BenchOptions for what the job does not say
---@param what string
---@param more? table<string, lucl.Rule> other keys that the caller takes
---@return lucl.Job checked a copy, with `cache`, `mode` and `name` set
function job.check(given, defaults, what, more)
  if type(given) ~= "table" then
    errors.raise("%s: expected a job, {kernel =, range =, args =} or {run =}, got %s", what, errors.show(given))
  end
  if given[1] ~= nil then errors.raise("%s: a job's parts have names: {kernel =, range =, args =}", what) end
  options.check(given, tables.copy(JOB_RULES, more), what)
  local checked = {}
  for key in pairs(JOB_RULES) do
    checked[key] = given[key]
    if checked[key] == nil then checked[key] = defaults[key] end
  end
  if checked.run and (checked.kernel or checked.range or checked.args) then
    errors.raise("%s: a job has either `run` or `kernel`, `range` and `args`, not both", what)
  end
  if not checked.run and not checked.kernel then errors.raise("%s: a job needs a `kernel` or a `run`", what) end
  if checked.kernel and checked.range == nil then errors.raise("%s: a job with a `kernel` needs a `range`", what) end
  if checked.run and job.has_auto(checked) then
    errors.raise(
      '%s: "auto" counts a job of one `kernel`; for a `run`, add up what q:explain gives for its launches',
      what
    )
  end

  checked.args = checked.args and pack_args(checked.args, what)
  job.check_combination(checked, what)
  checked.cache = checked.cache or "hot"
  checked.mode = checked.mode or (checked.batch and "batch" or "single")
  checked.batch = checked.batch and math.tointeger(checked.batch)
  checked.name = checked.name or (checked.kernel and checked.kernel.name or "run")
  return checked
end

return job
