-- Measures the gain of tuned entries in the whole program, by running it again with and without them.
local errors = require "lucl.errors"
local search = require "lucl.tune.search"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local targets = require "lucl.tune.targets"
local text = require "lucl.text"
local tuned = require "lucl.tune.file"
local uv = require "luv"

local LEAST_WINS = 0.75 -- of the pairs of runs; the sweep has shown significance already

---@alias lucl.tune.Start fun(plan: lucl.layer.Plan, output: integer, messages: integer): lucl.layer.Run

---The runs with the entries, or those without. Each list has seconds for each run.
---@class lucl.tune.Side
---@field plan lucl.layer.Plan
---@field wall number[]
---@field kernels number[]
---@field by_entry number[][]
---@field outputs table<string, true> Each exit code and standard output that was seen
---@field failed boolean?

---@param rules lucl.layer.Rule[]?
---@return lucl.tune.Side
local function new_side(rules)
  return { plan = { sample = 1, rules = rules }, wall = {}, kernels = {}, by_entry = {}, outputs = {} }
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
  local _, by_identity, total = targets.of(run.log)
  table.insert(side.wall, run.wall)
  table.insert(side.kernels, total)
  for i, entry in ipairs(entries) do
    local target = by_identity[tuned.identity(entry)]
    for _, binary in ipairs(entry.binaries or {}) do
      target = target or by_identity[tuned.identity(tables.copy(entry, { program = binary }))]
    end
    side.by_entry[i] = side.by_entry[i] or {}
    table.insert(side.by_entry[i], target and target.total or 0)
  end
end

---@param before number[]
---@param after number[]
---@return string
local function gain_text(before, after)
  local gain, ci = statistics.ratio(before, after)
  assert(ci)
  local from, to = text.seconds(statistics.median(before)), text.seconds(statistics.median(after))
  local doubt = statistics.differs(gain, ci) and "" or ", which may be chance"
  return ("%s to %s: %.2f× as fast (%.2f to %.2f%s)"):format(from, to, gain, ci[1], ci[2], doubt)
end

---A program whose own output varies, as when it prints the time, is judged by its exit code alone.
---@param before lucl.tune.Side
---@param after lucl.tune.Side
---@return boolean
local function changes_output(before, after)
  local is_repeatable = not tables.sorted_keys(before.outputs)[2]
  for output in pairs(after.outputs) do
    if is_repeatable and not before.outputs[output] then return true end
  end
  return after.failed and not before.failed or false
end

---@param start lucl.tune.Start
---@param entries lucl.TunedEntry[]
---@param pairs_of_runs integer At least two
---@param say fun(message: string, ...: any)
---@return lucl.TunedEntry[]? kept Those that are faster in the program too; nil if they changed its output
return function(start, entries, pairs_of_runs, say)
  local before, after = new_side(), new_side(tuned.rules(entries))
  -- The order alternates, against drift. The last run is untuned, so the files that the program leaves are its own.
  for left = pairs_of_runs, 1, -1 do
    add_run(start, left % 2 == 1 and after or before, entries)
    add_run(start, left % 2 == 1 and before or after, entries)
  end
  if changes_output(before, after) then
    say "The program's output or exit code changed with the new sizes, so none is kept."
    return nil
  end
  local kept = {}
  for i, entry in ipairs(entries) do
    local own, resized, wins = before.by_entry[i], after.by_entry[i], 0
    for round, time in ipairs(resized) do
      if time > 0 and time < own[round] then wins = wins + 1 end
    end
    if wins >= LEAST_WINS * pairs_of_runs and statistics.ratio(own, resized) >= search.LEAST_GAIN then
      table.insert(kept, tables.copy(entry, { gain = statistics.ratio(own, resized) }))
    else
      local message = "%s is left alone: in the program it was not reliably faster, and won %d of %d pairs of runs."
      say(message, tuned.label(entry), wins, pairs_of_runs)
    end
  end
  if kept[1] then
    local which = #kept < #entries and ", with those sizes too" or ""
    say("In the whole program%s, kernels went from %s.", which, gain_text(before.kernels, after.kernels))
    say("Its wall time went from %s.", gain_text(before.wall, after.wall))
  end
  return kept
end
