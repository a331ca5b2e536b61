-- Finds the best work-group sizes for another program: profile, capture, sweep, then verify and measure in the program.
local Run = require "lucl.layer.run"
local cl = require "lucl"
local errors = require "lucl.errors"
local groups = require "lucl.capture.groups"
local launches = require "lucl.capture.launch"
local plans = require "lucl.layer.plan"
local sources = require "lucl.layer.sources"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local targets = require "lucl.tune.targets"
local text = require "lucl.text"
local tuned = require "lucl.tune.file"
local uv = require "luv"

---@class lucl.capture.Tuner
---@field command lucl.CommandLine
---@field limit integer Bytes of one captured launch
---@field runs integer Pairs of runs that measure the gain; at least two
---@field say fun(message: string, ...: any)
---@field title string? The command, once it has run
local Tuner = {}
Tuner.__index = Tuner

---A target that may be resized, and then what was found for it.
---@class lucl.capture.Candidate: lucl.capture.Target
---@field source lucl.capture.Source
---@field entry lucl.TunedEntry?

local LEAST_SHARE, MOST_TARGETS = 0.01, 20
local LEAST_GAIN = 1.02
local LEAST_WINS = 0.75 -- of the pairs of runs; the sweep has shown significance already
local AXES = { "lucl_x", "lucl_y", "lucl_z" }

---@param sizes integer[]?
---@return string
local function size_text(sizes)
  return sizes and table.concat(sizes, "×") or "the driver's choice"
end

---@param fields {command: lucl.CommandLine, limit: integer, runs: integer, say: fun(message: string, ...: any)}
---@return lucl.capture.Tuner
function Tuner.new(fields)
  return setmetatable(tables.copy(fields, { command = sources.showing(fields.command) }), Tuner)
end

---Runs the program out of sight.
---@private
---@param plan lucl.capture.Plan
---@return lucl.capture.Run run, string output, string messages
function Tuner:run(plan)
  local stdio, texts = { Run.input_again() }, {}
  for i = 2, 3 do
    local descriptor, path = uv.fs_mkstemp(uv.os_tmpdir() .. "/lucl-XXXXXX")
    stdio[i] = descriptor or errors.raise("cannot make a temporary file (%s); TMPDIR chooses where", path)
    os.remove(path)
  end
  local run = Run.start(self.command, plan, stdio)
  for i, descriptor in ipairs(stdio) do
    texts[i] = i > 1 and uv.fs_read(descriptor, uv.fs_fstat(descriptor).size, 0)
    uv.fs_close(descriptor)
  end
  self.title = run.command
  if run.interrupted then
    run:__close()
    error("interrupted!", 0)
  end
  return run, texts[2], texts[3]
end

---Runs the program as it is, and raises unless that went well.
---@private
---@param plan lucl.capture.Plan
---@return lucl.capture.Run
function Tuner:run_well(plan)
  local run, _, messages = self:run(plan)
  local why = run:why_unseen() or run.log.notes[1]
  if run.exit_code ~= 0 and run.log.processes[1] then
    why = ("%s exited with %d, so it cannot be tuned. It said:\n%s"):format(
      run.command,
      run.exit_code,
      messages:sub(-2000)
    )
  end
  if why then
    run:__close()
    errors.raise("%s", text.printable(why))
  end
  return run
end

---The launches that matter, with their sources where refusing binaries shows them.
---@private
---@return lucl.capture.Target[] list, lucl.capture.Log log
function Tuner:find_targets()
  self.say "Profiling..."
  local run <close> = self:run_well { sample = 1 }
  local list = targets.of(run.log)
  if not list[1] then errors.raise("%s ran no kernel that the driver timed, so it cannot be tuned", run.command) end
  for _, target in ipairs(list) do
    if target.program.origin == "binary" then
      self.say(
        "%s came from a binary. In case that is a cache, profiling again with binaries refused...",
        target.kernel
      )
      local again <close> = self:run { sample = 1, refuse_binaries = true }
      local with_sources = again.exit_code == 0 and targets.of(again.log) or {}
      if #with_sources >= #list then return with_sources, again.log end
      break
    end
  end
  return list, run.log
end

---@private
---@param list lucl.capture.Target[]
---@param log lucl.capture.Log
---@return lucl.capture.Candidate[]
function Tuner:choose(list, log)
  local total, chosen, known, minor = 0, {}, {}, {}
  for _, target in ipairs(list) do
    total = total + target.total
  end
  for _, target in ipairs(list) do
    local key = ("%s %d %s"):format(target.kernel, target.keys[1], target.device.name)
    local matters = target.total >= LEAST_SHARE * total and #chosen < MOST_TARGETS
    if known[key] == nil then
      local source, why = sources.try(function()
        local found = sources.of(log, target.program)
        local observes = groups.observes(found, target.kernel, sources.device(target.device))
        return observes and error("it " .. observes, 0) or found
      end)
      known[key] = source or false
      if why then self.say("%s is left alone: %s.", target.kernel, why) end
    end
    if known[key] and matters then
      table.insert(chosen, tables.copy(target, { source = known[key] }))
    elseif known[key] then
      minor[target.kernel] = true
    end
  end
  if next(minor) then
    self.say(
      "Left alone, as too small a part of the time: some or all launches of %s.",
      table.concat(tables.sorted_keys(minor), ", ")
    )
  end
  return chosen
end

---@param launch lucl.capture.Launch
---@return any[] args, table<integer, string> expected The bytes of each array afterwards, by position
local function sweep_arguments(launch)
  local args, expected = {}, {}
  for i, value in ipairs(launch.args) do
    if value.data then
      args[i] = value.data.image and tables.copy(value.data.image, { value.data.before }) or value.data.before
      expected[i] = value.data.after:bytes()
    elseif value.scratch then
      args[i] = cl.scratch(value.scratch, value.as)
    elseif value.null then
      args[i] = cl.null
    else
      args[i] = value.as and cl.as(value.as, value.value) or value.value
    end
  end
  return args, expected
end

---@param point lucl.Point
---@param dimensions integer
---@return integer[]? sizes None for the driver's choice
local function size_at(point, dimensions)
  local sizes = {}
  for i = 1, dimensions do
    sizes[i] = point[AXES[i]]
  end
  return sizes[1] > 0 and sizes or nil
end

---Every size must leave every byte as the program's own launch did.
---@param launch lucl.capture.Launch
---@return lucl.Results
local function sweep(launch)
  local range, params, baseline = launch.range, {}, {}
  local sizes, least, most = groups.candidates(range.global_size, launch.device)
  for i, list in ipairs(sizes) do
    params[AXES[i]] = list
    baseline[AXES[i]] = range.local_size and range.local_size[i] or 0
  end
  local args, expected = sweep_arguments(launch)
  return cl.sweep {
    source = launch.source.text,
    options = launch.source.options,
    kernel = launch.kernel,
    device = launch.device,
    params = params,
    baseline = baseline,
    where = function(p)
      local items = 1
      for i in ipairs(sizes) do
        items = items * p[AXES[i]]
      end
      return items >= least and items <= most
    end,
    range = function(p)
      return tables.copy(range.global_size, { offset = range.offset, local_size = size_at(p, #sizes) })
    end,
    args = args,
    verify = function(_, outputs)
      for position, bytes in pairs(expected) do
        if outputs[position]:bytes() ~= bytes then return false, launch.args[position].name end
      end
      return true
    end,
    reset = true,
    quiet = true,
  }
end

---Raises with the reason where the size stays.
---@param candidate lucl.capture.Candidate
---@param capture lucl.capture.Capture?
---@param limit integer
---@return {size: integer[], gain: number}
local function find_size(candidate, capture, limit)
  if not capture then
    error("the program did not launch it again in the same way; if it has a cache of binaries, empty that", 0)
  end
  local launch = launches.load(capture, candidate.source, limit)
  if launch.has_parts then error("it writes to memory that two of its arguments share", 0) end
  local is_verifiable = false
  for _, data in ipairs(launch.data) do
    is_verifiable = is_verifiable or data.changed
  end
  if not is_verifiable then error("its first launch changed nothing, so no other size could be verified", 0) end
  local results, dimensions = sweep(launch), #launch.range.global_size
  if results.stopped == "interrupt" then error("interrupted!", 0) end
  for _, row in ipairs(results.rows) do
    if row.status ~= "ok" and row.status ~= "launch" then
      local what = row.status == "wrong" and "gave other results in " or "ended as " .. row.status .. ": "
      error(("with %s it %s%s"):format(size_text(size_at(row.params, dimensions)), what, row.message), 0)
    end
  end
  local baseline = results.groups[1].baseline
  if not (results.gain_ci and results.gain_ci[1] > 1 and results.gain >= LEAST_GAIN) or assert(baseline).tied then
    error(("none of %s was significantly faster"):format(text.plural(#results.rows - 1, "other size")), 0)
  end
  return { size = size_at(results.best.params, dimensions), gain = results.gain }
end

---@private
---@param candidates lucl.capture.Candidate[]
---@return lucl.capture.Candidate[] improved Each with its entry
function Tuner:sweep_all(candidates)
  local entries, captures, improved = {}, {}, {}
  for number, candidate in ipairs(candidates) do
    for _, key in ipairs(candidate.keys) do
      local entry = { number = number, kernel = candidate.kernel, program = key, launch = 1 }
      table.insert(entries, tables.copy(entry, { device = candidate.device, range = candidate.range }))
    end
  end
  self.say("Capturing %s...", text.plural(#candidates, "launch", "launches"))
  local run <close> = self:run_well { sample = plans.RARELY, limit = self.limit, entries = entries }
  for _, capture in ipairs(run.log.captures) do
    captures[capture.entry] = captures[capture.entry] or capture
  end
  for number, candidate in ipairs(candidates) do
    local label = tuned.label(candidate.kernel, candidate.range)
    local found, why = sources.try(find_size, candidate, captures[number], self.limit)
    if found then
      local was = size_text(candidate.range.local_size)
      self.say("%s: %s is %.2f× as fast as %s.", label, size_text(found.size), found.gain, was)
      candidate.entry = targets.entry(candidate, candidate.source, found.size)
      table.insert(improved, candidate)
    else
      self.say("%s is left alone: %s.", label, why)
    end
  end
  return improved
end

---@param candidates lucl.capture.Candidate[]
---@return lucl.TunedEntry[]
local function entries_of(candidates)
  local entries = {}
  for i, candidate in ipairs(candidates) do
    entries[i] = candidate.entry
  end
  return entries
end

---The sweep saw one launch, of lucl's own build. This has the layer compare the sizes on the program's launches.
---@private
---@param candidates lucl.capture.Candidate[]
---@return lucl.capture.Candidate[] verified
function Tuner:verify(candidates)
  if not candidates[1] then return candidates end
  self.say "Verifying in the program..."
  local entries, verified = tuned.plan(entries_of(candidates)), {}
  local run <close> = self:run { sample = plans.RARELY, limit = self.limit, verifies = true, entries = entries }
  if run.exit_code ~= 0 or run.log.notes[1] then
    local why = run.log.notes[1] or ("the program exited with %d"):format(run.exit_code)
    self.say("That failed, so no size is kept: %s.", why)
    return {}
  end
  for i, candidate in ipairs(candidates) do
    local label, found = tuned.label(candidate.kernel, candidate.range), run.log.verifications[i]
    if not found then
      self.say("%s is left alone: the program's source, headers or binary differ from run to run.", label)
    elseif found.problem then
      self.say("%s is left alone: at launch %d, %s.", label, found.at, launches.explain(found, self.limit))
    else
      local all = text.plural(found.launches, "launch", "launches")
      self.say("%s: the same results, byte for byte, in %s of %s.", label, text.count(found.verified), all)
      table.insert(verified, candidate)
    end
  end
  return verified
end

---@class lucl.capture.Runs Each list has a value for each run
---@field plan lucl.capture.Plan
---@field wall number[]
---@field kernels number[]
---@field outputs table<string, true>
---@field failed boolean
---@field [integer] number[] For each candidate

---Runs the program with and without the entries in turn, so that drift affects both equally.
---@private
---@param candidates lucl.capture.Candidate[]
---@return lucl.capture.Runs before, lucl.capture.Runs after
function Tuner:compare(candidates)
  local sides = { { plan = { sample = 1 } }, { plan = { sample = 1, entries = tuned.plan(entries_of(candidates)) } } }
  for _, side in ipairs(sides) do
    side.wall = {}
    side.kernels = {}
    side.outputs = {}
    for i in ipairs(candidates) do
      side[i] = {}
    end
  end
  -- Round 0 is not timed, since a driver may compile again for a new size.
  for round = 0, self.runs do
    for turn = 1, 2 do
      local side = sides[1 + (round + turn) % 2]
      local run <close>, output = self:run(side.plan)
      local seconds, total = targets.times(run.log, candidates)
      side.outputs[run.exit_code .. " " .. output] = true
      side.failed = side.failed or run.exit_code ~= 0
      if round > 0 then
        side.wall[round] = run.wall
        side.kernels[round] = total
        for i, time in ipairs(seconds) do
          side[i][round] = time
        end
      end
    end
  end
  return sides[1], sides[2]
end

---@param before number[]
---@param after number[]
---@return string
local function gain_text(before, after)
  local gain, ci = statistics.ratio(before, after)
  assert(ci)
  local from, to = text.seconds(statistics.median(before)), text.seconds(statistics.median(after))
  local doubt = statistics.verdict(gain, ci) == "same" and ", which may be chance" or ""
  return ("%s to %s: %.2f× as fast (%.2f to %.2f%s)"):format(from, to, gain, ci[1], ci[2], doubt)
end

---Keeps what is faster in the program too, and reports the gain of what is kept.
---@private
---@param candidates lucl.capture.Candidate[]
---@return lucl.capture.Candidate[]
function Tuner:confirm(candidates)
  if not candidates[1] then return candidates end
  self.say("Running the program %d times with and without the new sizes...", self.runs + 1)
  local before, after = self:compare(candidates)
  -- A program that prints the time, say, cannot be checked in this way.
  local is_repeatable = not tables.sorted_keys(before.outputs)[2]
  for output in pairs(after.outputs) do
    if is_repeatable and not before.outputs[output] or after.failed and not before.failed then
      self.say "The program's output or exit code changed with the new sizes, so none is kept."
      return {}
    end
  end
  local kept = {}
  for i, candidate in ipairs(candidates) do
    local label = tuned.label(candidate.kernel, candidate.range)
    local gain, wins = statistics.ratio(before[i], after[i]), 0
    for round, time in ipairs(after[i]) do
      if time < before[i][round] then wins = wins + 1 end
    end
    candidate.entry.gain = math.floor(gain * 1000 + 0.5) / 1000
    if gain >= LEAST_GAIN and wins >= LEAST_WINS * self.runs then
      table.insert(kept, candidate)
    else
      local times = gain_text(before[i], after[i])
      self.say("%s is left alone: in the program it was not reliably faster, going from %s.", label, times)
    end
  end
  if #kept < #candidates then return self:confirm(kept) end
  self.say("In the whole program, kernels went from %s.", gain_text(before.kernels, after.kernels))
  self.say("Its wall time went from %s.", gain_text(before.wall, after.wall))
  return kept
end

---@return lucl.TunedEntry[]
function Tuner:tune()
  local candidates = self:choose(self:find_targets())
  local improved = candidates[1] and self:sweep_all(candidates) or {}
  local kept = self:confirm(self:verify(improved))
  -- The files that the program leaves must not come from a run with a size that was rejected.
  if #kept < #improved then self:run({}):__close() end
  return entries_of(kept)
end

return Tuner
