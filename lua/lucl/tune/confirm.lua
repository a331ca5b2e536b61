-- Measures the gain of tuned entries in the whole program, by running it again with and without them.
local errors = require "lucl.errors"
local finals = require "lucl.tune.finals"
local of_run = require "lucl.launch.of_run"
local report = require "lucl.tune.report"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local text = require "lucl.text"
local tuned = require "lucl.tune.file"
local uv = require "luv"

---@alias lucl.tune.Start fun(plan: lucl.layer.Plan, output: integer, messages: integer): lucl.layer.Run

---The runs with the entries, or those without. Each list has seconds for each run.
---@class lucl.tune.Side
---@field plan lucl.layer.Plan
---@field wall number[]
---@field kernels number[]
---@field by_entry number[][]
---@field outputs table<string, true> Each exit code and standard output that was seen
---@field failed boolean?

---@param variants string?
---@return lucl.tune.Side
local function new_side(variants)
  return { plan = { sample = 1, variants = variants }, wall = {}, kernels = {}, by_entry = {}, outputs = {} }
end

---@param log lucl.layer.Log
---@param entry lucl.TunedEntry? By default, all kernels
---@return number seconds
local function time_of(log, entry)
  local total = 0
  for _, kernel in ipairs(of_run.kernels(log)) do
    local key = tuned.spell(sources.trace(log, kernel.site.program).key or 0)
    local is_wanted = not entry
      or kernel.name == entry.kernel
        and kernel.site.queue.device.name == entry.device.name
        and (key == entry.program or tables.set(entry.binaries or {})[key])
    total = total + (is_wanted and kernel.total or 0)
  end
  return total
end

---Runs the program once more, with its standard output kept for comparison and its standard error dropped.
---@param start lucl.tune.Start
---@param side lucl.tune.Side
---@param entries lucl.TunedEntry[]
local function add_run(start, side, entries)
  local output, path = uv.fs_mkstemp(uv.os_tmpdir() .. "/lucl-XXXXXX")
  if not output then errors.raise("cannot make a temporary file (%s); TMPDIR chooses where", path) end
  os.remove(path)
  local nowhere = assert(uv.fs_open("/dev/null", "w", 0))
  local run <close> = start(side.plan, output, nowhere)
  side.outputs[run.exit_code .. " " .. uv.fs_read(output, uv.fs_fstat(output).size, 0)] = true
  side.failed = side.failed or run.exit_code ~= 0
  uv.fs_close(output)
  uv.fs_close(nowhere)
  table.insert(side.wall, run.wall)
  table.insert(side.kernels, time_of(run.log))
  for i, entry in ipairs(entries) do
    side.by_entry[i] = side.by_entry[i] or {}
    table.insert(side.by_entry[i], time_of(run.log, entry))
  end
end

---A program whose own output varies, as when it prints the time, is judged by its exit code alone. So is one whose
---results may change within a tolerance.
---@param before lucl.tune.Side
---@param after lucl.tune.Side
---@param entries lucl.TunedEntry[]
---@return boolean
local function changes_output(before, after, entries)
  local is_repeatable = not tables.sorted_keys(before.outputs)[2]
  for _, entry in ipairs(entries) do
    is_repeatable = is_repeatable and not rawget(entry, "error")
  end
  for output in pairs(after.outputs) do
    if is_repeatable and not before.outputs[output] then return true end
  end
  return after.failed and not before.failed or false
end

---The first run with the variants builds them, and later ones find them in the cache. So the first pair is set apart.
---@param before number[]
---@param after number[]
---@return string
local function wall_times(before, after)
  local from, to = table.move(before, 2, #before, 1, {}), table.move(after, 2, #after, 1, {})
  local later = to[2] and report.gain(finals.gain(from, to, true))
    or ("%s to %s"):format(text.seconds(from[1]), text.seconds(to[1]))
  return ("Its wall time went from %s, after a first tuned run of %s."):format(later, text.seconds(after[1]))
end

---@param start lucl.tune.Start
---@param entries lucl.TunedEntry[]
---@param pairs_of_runs integer At least two
---@param say fun(message: string, ...: any)
---@return lucl.TunedEntry[]? kept Those that are faster in the program too; nil if they changed its output
return function(start, entries, pairs_of_runs, say)
  local before, after = new_side(), new_side(tuned.variants(entries))
  -- The order alternates, against drift. The last run is untuned, so the files that the program leaves are its own.
  for left = pairs_of_runs, 1, -1 do
    add_run(start, left % 2 == 1 and after or before, entries)
    add_run(start, left % 2 == 1 and before or after, entries)
  end
  if changes_output(before, after, entries) then
    say "The program's output or exit code changed with the variants, so none is kept."
    return nil
  end
  local kept = {}
  for i, entry in ipairs(entries) do
    local measured = finals.gain(before.by_entry[i], after.by_entry[i], true)
    if measured.after > 0 and finals.is_real(measured) then
      table.insert(kept, tables.copy(entry, { gain = measured.gain }))
    else
      local hint = measured.gain > finals.MAJOR_GAIN and " More --runs may settle it." or ""
      say("%s is left alone, as in the program it went from %s.%s", entry.kernel, report.gain(measured), hint)
    end
  end
  if kept[1] then
    local which = #kept < #entries and ", with those variants too" or ""
    say(
      "In the whole program%s, kernels went from %s.",
      which,
      report.gain(finals.gain(before.kernels, after.kernels, true))
    )
    say("%s", wall_times(before.wall, after.wall))
  end
  return kept
end
