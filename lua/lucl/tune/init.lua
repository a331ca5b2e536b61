-- Finds the best work-group sizes for another program, from one run in which the layer profiles and captures it.
local files = require "lucl.files"
local group_use = require "lucl.capture.group_use"
local launches = require "lucl.capture.launch"
local search = require "lucl.tune.search"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local targets = require "lucl.tune.targets"
local text = require "lucl.text"
local tuned = require "lucl.tune.file"
local uv = require "luv"

local tune = {}

local LEAST_SHARE, MOST_TARGETS = 0.01, 20
local ALLOWANCE = 1000000000 -- nanoseconds
local MOST_LAUNCHES = 8 -- of one target; the layer keeps that many for each process

---The captures may take four times the limit of one launch, and at most half of the free disk.
---@param limit integer Bytes of one captured launch
---@return lucl.layer.Plan
function tune.plan(limit)
  local disk = uv.fs_statfs(uv.os_tmpdir())
  local room = math.min(4 * limit, disk and disk.bavail * disk.bsize // 2 or 0)
  return { sample = 1, limit = limit, room = room, allowance = ALLOWANCE, rules = { { action = "capture_spread" } } }
end

---Raises where the kernel's size must be left alone.
---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@return lucl.layer.Source
local function resizable_source(log, site)
  local source = sources.of(log, site)
  local why = group_use.find(source, site.name, sources.device(site.queue.device))
  return why and error("it " .. why, 0) or source
end

---The target's captured launches on which a size can be verified. Raises where there is none.
---@param target lucl.tune.Target
---@param source lucl.layer.Source
---@return lucl.tune.Launch[]
local function load_launches(target, source)
  local whole, failed = {}, nil
  for _, capture in ipairs(target.captures) do
    if capture.problem then
      failed = failed or capture
    elseif files.kind(capture.path) or capture.size == 0 then
      table.insert(whole, capture)
    end
  end
  whole[1] = whole[1] or failed or error("capturing it would have taken too much time or disk", 0)
  local loaded, count = {}, math.min(#whole, MOST_LAUNCHES)
  for i = 0, count - 1 do
    local launch = launches.load(whole[1 + i * (#whole - 1) // math.max(count - 1, 1)], source)
    if launch.has_parts then error("it writes to memory that two of its arguments share", 0) end
    if launch.has_output then table.insert(loaded, search.prepare(launch)) end
    collectgarbage() -- the strings that it was read into
  end
  return loaded[1] and loaded or error("its captured launches changed nothing, so no other size could be verified", 0)
end

---@class lucl.tune.Outcome
---@field entries lucl.TunedEntry[] With their sizes
---@field unsafe lucl.TunedEntry[] The launches whose results changed with their size

---@param outcome lucl.tune.Outcome
---@param target lucl.tune.Target
---@param source lucl.layer.Source
---@return string sentence Raises with the reason where the size stays
local function tune_target(outcome, target, source)
  local loaded = load_launches(target, source)
  local found = search.best_size(loaded)
  if found.is_unsafe then table.insert(outcome.unsafe, target.entry) end
  if not found.size then error(found.why, 0) end
  table.insert(outcome.entries, tables.copy(targets.entry(target, source, found.size), { gain = found.gain }))
  return ("%s is %.2f× as fast as %s, with the same results, byte for byte, in %d of %s"):format(
    search.size_text(found.size),
    found.gain,
    search.size_text(target.entry.local_size),
    #loaded,
    text.plural(target.count, "launch", "launches")
  )
end

---@param log lucl.layer.Log Of a run with `tune.plan`
---@param say fun(message: string, ...: any)
---@return lucl.tune.Outcome
function tune.search(log, say)
  local list, _, total = targets.of(log)
  if not list[1] then error("the program ran no kernel that the driver timed, so it cannot be tuned", 0) end
  local outcome, source_of, minor, tried = { entries = {}, unsafe = {} }, {}, {}, 0
  for _, target in ipairs(list) do
    local entry = target.entry
    local key = ("%s %s %s"):format(entry.kernel, entry.program, entry.device.name)
    local matters = target.total >= LEAST_SHARE * total and tried < MOST_TARGETS
    if matters and source_of[key] == nil then
      local source, why = sources.try(resizable_source, log, target.site)
      source_of[key] = source or false
      if why then say("%s is left alone: %s.", entry.kernel, why) end
    end
    if matters and source_of[key] then
      tried = tried + 1
      local sentence, why = sources.try(tune_target, outcome, target, source_of[key])
      say(sentence and "%s: %s." or "%s is left alone: %s.", tuned.label(entry), sentence or why)
    elseif source_of[key] ~= false then
      minor[entry.kernel] = true
    end
  end
  if next(minor) then
    local names = table.concat(tables.sorted_keys(minor), ", ")
    say("Left alone, as too small a part of the time: some or all launches of %s.", names)
  end
  return outcome
end

return tune
