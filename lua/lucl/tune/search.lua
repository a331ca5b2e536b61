-- Searches the work-group sizes of one kernel and range, on launches that were captured from a program.
local cl = require "lucl"
local core = require "lucl.core"
local group_sizes = require "lucl.capture.group_sizes"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local text = require "lucl.text"

local search = { LEAST_GAIN = 1.02 }

local LARGE_GAIN = 1.25 -- worth measuring on all the launches, even where noise leaves it in doubt on one
local AXES = { "lucl_x", "lucl_y", "lucl_z" }

---@param sizes integer[]?
---@return string
function search.size_text(sizes)
  return sizes and table.concat(sizes, "×") or "the driver's choice"
end

---@class lucl.tune.Launch: lucl.capture.Launch
---@field sweep_args any[]
---@field expected table<integer, string> A digest of each array after the launch, by position

---Puts digests in place of the arrays from after the launch, which halves its memory.
---@param launch lucl.capture.Launch
---@return lucl.tune.Launch
function search.prepare(launch)
  local args, expected = {}, {}
  for i, value in ipairs(launch.args) do
    if value.data then
      args[i] = value.data.image and tables.copy(value.data.image, { value.data.before }) or value.data.before
      expected[i] = core.digest(value.data.after)
    elseif value.scratch then
      args[i] = cl.scratch(value.scratch, value.as)
    elseif value.null then
      args[i] = cl.null
    else
      args[i] = value.as and cl.as(value.as, value.value) or value.value
    end
  end
  for _, data in ipairs(launch.data) do
    data.after = nil
  end
  return tables.copy(launch, { sweep_args = args, expected = expected })
end

---@param point lucl.Point
---@return integer[]? sizes None for the driver's choice
local function size_at(point)
  local sizes = {}
  for i, axis in ipairs(AXES) do
    sizes[i] = rawget(point, axis)
  end
  return sizes[1] > 0 and sizes or nil
end

---Sweeps some sizes on each launch, with the program's own size as the baseline. Every size must leave every byte as
---the program's launch did.
---@param launches lucl.tune.Launch[] Of one kernel and range
---@param sizes (integer|integer[])[] For each axis
---@param more table Further keys of the sweep
---@return lucl.Results
local function sweep(launches, sizes, more)
  local first, params, baseline = launches[1], {}, {}
  for i, size in ipairs(sizes) do
    params[AXES[i]] = type(size) == "table" and size or { size }
    baseline[AXES[i]] = first.range.local_size and first.range.local_size[i] or 0
  end
  local numbers = {}
  for i in ipairs(launches) do
    numbers[i] = i
  end
  local results = cl.sweep(tables.copy(more, {
    source = first.source.text,
    options = first.source.options,
    kernel = first.kernel,
    device = first.device,
    params = params,
    axes = { launch = numbers },
    baseline = baseline,
    range = function(p)
      return tables.copy(first.range.global_size, { offset = first.range.offset, local_size = size_at(p) })
    end,
    args = function(p)
      return launches[p.launch].sweep_args
    end,
    verify = function(p, outputs)
      for position, digest in pairs(launches[p.launch].expected) do
        if core.digest(outputs[position]) ~= digest then return false, first.args[position].name end
      end
      return true
    end,
    timeout = first.timeout,
    reset = true,
    quiet = true,
  }))
  if results.stopped == "interrupt" then error("interrupted!", 0) end
  return results
end

---@param results lucl.Results
---@param allowed string? A status beside "ok" that does not count
---@return string? why Unless every size gave the program's results
local function failure_in(results, allowed)
  for _, row in ipairs(results.rows) do
    if row.status ~= "ok" and row.status ~= allowed then
      local what = row.status == "wrong" and "gave other results in " or "ended as " .. row.status .. ": "
      return ("with %s it %s%s"):format(search.size_text(size_at(row.params)), what, row.message)
    end
  end
end

---@class lucl.tune.Verdict
---@field size integer[]? One that is faster, and gives the program's results
---@field gain number? Over all the launches
---@field is_significant boolean? The launches alone show that the gain is not chance
---@field why string? There is no size
---@field is_unsafe boolean? Some size gave other results

---Verifies and times one size on each launch.
---@param launches lucl.tune.Launch[]
---@param size integer[]
---@return lucl.tune.Verdict
function search.verify(launches, size)
  local results = sweep(launches, size, { precision = 0.1 })
  local why = failure_in(results)
  if why then return { why = "at another launch, " .. why, is_unsafe = true } end
  local own, resized, own_total, resized_total = {}, {}, 0, 0
  for i, group in ipairs(results.groups) do
    own[i], resized[i] = group.baseline.median, group.rows[group.rows[1] == group.baseline and 2 or 1].median
    own_total, resized_total = own_total + own[i], resized_total + resized[i]
  end
  local is_significant = #own > 2 and statistics.verdict(statistics.ratio(resized, own)) == "faster"
  return { size = size, gain = own_total / resized_total, is_significant = is_significant }
end

---Finds the fastest size on the middle launch, and then verifies and times it on all of them.
---@param launches lucl.tune.Launch[]
---@return lucl.tune.Verdict
function search.best_size(launches)
  local middle = launches[#launches // 2 + 1]
  local sizes, least, most = group_sizes.candidates(middle.range.global_size, middle.device)
  local function is_in_bounds(p)
    local items = 1
    for i in ipairs(sizes) do
      items = items * p[AXES[i]]
    end
    return items >= least and items <= most
  end
  local results = sweep({ middle }, sizes, { where = is_in_bounds })
  local why = failure_in(results, "launch") -- a driver may refuse a size
  if why then return { why = why, is_unsafe = true } end
  local no_gain = { why = ("none of %s was significantly faster"):format(text.plural(#results.rows - 1, "other size")) }
  local is_significant = results.gain_ci and results.gain_ci[1] > 1 and not assert(results.groups[1].baseline).tied
  if (results.gain or 0) < (is_significant and search.LEAST_GAIN or LARGE_GAIN) then return no_gain end
  local verdict = search.verify(launches, assert(size_at(results.best.params)))
  if verdict.why then return verdict end
  return verdict.gain >= search.LEAST_GAIN and (is_significant or verdict.is_significant) and verdict or no_gain
end

return search
