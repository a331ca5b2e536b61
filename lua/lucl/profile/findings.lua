-- Why a program is slow, and what to do about it. mistakes.lua has the findings that say it is wrong.
local costs = require "lucl.profile.costs"
local mistakes = require "lucl.profile.mistakes"
local places = require "lucl.layer.places"
local rebuilt = require "lucl.profile.rebuilt"
local statistics = require "lucl.statistics"
local summary = require "lucl.profile.summary"
local text = require "lucl.text"

local findings = {}

local NOTICEABLE = 5e6 -- nanoseconds
local LAUNCH_FLOOR, MANY_LAUNCHES = 10e-6, 500
local STOPWATCHES = { " clock[@\n]", " clock_gettime", " gettimeofday", "_clock3now", " omp_get_wtime", " MPI_Wtime" }
local MANY_BUILDS, MANY_GROUPS = 5, 256
local CROSSES_TO_HOST = { read = true, write = true, map = true, unmap = true, [costs.UPLOAD] = true }

---@param nanoseconds number
---@return string
local function time(nanoseconds)
  return text.seconds(nanoseconds * 1e-9)
end

---@param times table? A kernel, a range or a call of the profile's
---@return lucl.layer.Place?
local function place_of(times)
  return times and costs.behind[times].place
end

---Whether compiling took most of the run. Any small program's one build does, and that is no finding.
---@param profile lucl.Profile
---@return boolean
local function is_compiling(profile)
  return profile.compiling >= math.max(profile.wall / 2, #profile.builds >= MANY_BUILDS and 1 or 10)
end

---Whether a cost is too small to mention beside the compiling.
---@param profile lucl.Profile
---@param seconds number
---@return boolean
local function is_dwarfed(profile, seconds)
  return is_compiling(profile) and seconds < profile.compiling / 10
end

---@type lucl.profile.Check
local function compiling(say, _, profile)
  if not is_compiling(profile) then return end
  local most
  for _, call in ipairs(profile.by_call) do
    most = most or call.name:find "Program" and call or nil
  end
  say(
    place_of(most),
    "The driver compiled for %s of the run's %s (%s%s%s), and kernels ran for %s. Build fewer variants, by passing "
      .. "values as arguments instead of defines, or keep the binaries for the next run.",
    text.seconds(profile.compiling),
    text.seconds(profile.wall),
    text.plural(#profile.builds, "build"),
    most and (", with %s in %s%s"):format(text.seconds(most.total), most.name, places.phrase(place_of(most))) or "",
    profile.first_launches > 0 and ("; %s at first launches"):format(text.seconds(profile.first_launches)) or "",
    text.seconds(profile.kernels)
  )
end

---The items in one of a range's groups. Left to itself, a driver can choose only a size that divides the range.
---@param kernel lucl.KernelTimes
---@param range lucl.RangeTimes
---@return number size, number items
local function group_size(kernel, range)
  local size, items = 1.0, 1.0
  for i, global in ipairs(range.global_size) do
    local largest = math.min(kernel.work_group_size, global, 1 << 16)
    while not range.local_size and largest > 1 and global % largest ~= 0 do
      largest = largest - 1
    end
    size, items = size * (range.local_size and range.local_size[i] or largest), items * global
  end
  return size, items
end

---A GPU runs a group on whole warps. On a CPU only a group of one is sure to waste its vectors.
---@type lucl.profile.Check
local function groups(say, _, profile)
  for _, kernel in ipairs(profile.by_kernel) do
    local range, lanes = kernel.ranges[1], kernel.preferred_multiple or 0
    local is_costly = kernel.total >= math.max(1e-3, profile.kernels / 10) and not is_dwarfed(profile, kernel.total)
    local may_be_ragged = not range.local_size and (kernel.options or ""):find "%-cl%-std=CL[23]"
    if is_costly and lanes > 0 and kernel.work_group_size > 1 and not may_be_ragged then
      local size, items = group_size(kernel, range)
      local used = size / (math.ceil(size / lanes) * lanes)
      local wasted = 100 - 100 * used
      if items >= MANY_GROUPS * size and (size == 1 or kernel.device.type == "gpu" and used <= 0.6) then
        say(
          place_of(range),
          "%s%s runs %s work-items in work-groups of %s%s, and took %s.%s Give it a local size of %d or more, in steps "
            .. "of %d, and round the global size up to that. lucl tune finds the best.",
          kernel.name,
          places.phrase(place_of(range)),
          summary.sizes(range.global_size),
          range.local_size and summary.sizes(range.local_size) or ("at most %.0f"):format(size),
          range.local_size and "" or ", since nothing larger divides that",
          text.seconds(range.total),
          used < 1 and (" The device runs them %d at a time, so %.0f%% is wasted."):format(lanes, wasted) or "",
          math.min(math.max(lanes, 64), kernel.work_group_size),
          lanes
        )
      end
    end
  end
end

---@param log lucl.layer.Log
---@param index integer
---@return lucl.layer.Site site, integer queued, integer? started, integer? ended
local function command_at(log, index)
  local _, _, _, _, queued, _, started, ended, _, _, _, site = log.timeline.commands:next(index - 1)
  return log.sites[site], queued, started, ended
end

---A blocking command is queued at the moment when its wait begins.
---@param log lucl.layer.Log
---@param began integer
---@return integer? index
local function blocking_command(log, began)
  local low, high = 1, #log.timeline.commands
  while low <= high do
    local middle = (low + high) // 2
    local _, queued = command_at(log, middle)
    if queued == began then return middle end
    low, high = queued < began and middle + 1 or low, queued < began and high or middle - 1
  end
end

---How long a blocking command waited for kernels, and for which.
---@param log lucl.layer.Log
---@param index integer
---@return table? found The nanoseconds of its `delay`, of its `own` work and `behind` kernels, and their `names`
local function kernels_ahead(log, index)
  local own, began, own_start, own_end = command_at(log, index)
  if not own_start or own_start - began < NOTICEABLE then return nil end
  local found = { kind = own.kind, delay = own_start - began, own = own_end - own_start }
  local total, count, names, seen = 0, 0, {}, {}
  for i = index - 1, math.max(1, index - 100000), -1 do
    local site, _, started, ended = command_at(log, i)
    if site.queue == own.queue and ended and ended <= began then break end
    local is_own_kernel = site.kind == "kernel" and site.queue.process == own.queue.process
    if is_own_kernel and started and ended > began and ended <= own_start then
      total = total + ended - math.max(started, began)
      count = count + 1
      if not seen[site.name] and #names < 4 then table.insert(names, 1, site.name) end
      seen[site.name] = true
    end
  end
  found.behind, found.count, found.names = total, count, names
  return found
end

---To wait for kernels in a blocking read is right, and misleads only a program that times it or meant to wait before.
---@param place lucl.layer.Place?
---@param found lucl.ProfileFinding[]
---@return boolean
local function can_mislead(place, found)
  for _, finding in ipairs(found) do
    if finding.kind == "queue" then return true end
  end
  return places.imports(place, STOPWATCHES)
end

---@type lucl.profile.Check
local function wait(say, log, profile)
  local waits, worst, took, others = log.timeline.waits, nil, 0, -1
  for _, _, _, _, began, ended, _, _, _, _, _, _, place in waits.next, waits, 0 do
    local index = ended - began >= NOTICEABLE and blocking_command(log, began)
    local found = index and kernels_ahead(log, index)
    if found and found.behind >= math.max(NOTICEABLE, 2 * found.own) then
      others = others + 1
      if not worst or found.behind > worst.behind then
        worst, took, found.place = found, ended - began, log.places[place]
      end
    end
  end
  if not worst or is_dwarfed(profile, worst.behind * 1e-9) then return end
  if not can_mislead(worst.place, profile.findings) then return end
  local rest = worst.delay - worst.behind
  local is_unexplained = rest >= math.max(NOTICEABLE, worst.behind / 10)
  say(
    worst.place,
    "The blocking %s%s took %s, but its own work was %s: it waited for %s (%s) that ran for %s.%s%s "
      .. "A stopwatch charges that to the transfer. To time them apart, call clFinish on the kernels' queue first.",
    worst.kind,
    places.phrase(worst.place),
    time(took),
    time(worst.own),
    text.plural(worst.count, "kernel"),
    table.concat(worst.names, ", "),
    time(worst.behind),
    is_unexplained and (" For another %s no kernel ran: some drivers compile at a first launch."):format(time(rest))
      or "",
    others > 0 and (" So did %s."):format(text.plural(others, "more transfer")) or ""
  )
end

---@type lucl.profile.Check
local function printf(say, log, profile)
  for _, kernel in ipairs(profile.by_kernel) do
    if rebuilt.ask(log, costs.behind[kernel][1], require("lucl.measure.printf").can_print, "printf") then
      say(
        place_of(kernel),
        "%s can call printf, and took %s in %s%s. Even a printf that never runs can make a kernel many times "
          .. "slower: compile it out, and profile again.",
        kernel.name,
        text.seconds(kernel.total),
        text.plural(kernel.count, "launch", "launches"),
        places.phrase(place_of(kernel))
      )
    end
  end
end

---Nanoseconds between two moments in which no command was waiting or running, and the driver was not at work.
---@param log lucl.layer.Log
---@param profile lucl.Profile
---@param from integer
---@param to integer
---@return number
local function unoccupied(log, profile, from, to)
  local occupied, reached = 0, from
  for _, _, _, _, queued, enqueued, _, ended in profile:each() do
    ended = ended or enqueued
    if ended > reached then
      occupied = occupied + ended - math.max(queued, reached)
      reached = ended
    end
  end
  occupied = math.max(occupied, (profile.kernels + profile.transfers) * 1e9, profile.waited * 1e9)
  costs.each_call(log, function(span)
    occupied = occupied + math.max(0, math.min(span.ended, to) - math.max(span.started, from))
  end)
  return to - from - occupied
end

---Idle time between the first and last command has the lower threshold. Before and after them every program prepares
---its data and checks its results. The time before the first build ends is the driver's, and is left out.
---@type lucl.profile.Check
local function host(say, log, profile)
  local first, last, longest, resumed = math.maxinteger, 0, -1, nil
  for _, _, _, _, queued, enqueued, _, ended, _, _, _, _, place in profile:each() do
    local gap = queued - (last > 0 and last or (log.builds[1] or {}).ended or queued)
    if gap > longest then
      longest, resumed = gap, log.places[place]
    end
    if queued < first then first = queued end
    if (ended or enqueued) > last then last = ended or enqueued end
  end
  if first > last then return end
  local spans = {
    { from = first, to = last, least = 0.1e9, share = 0.7 },
    { from = math.min(first, (log.builds[1] or {}).ended or first), to = last, least = 0.4e9, share = 0.8 },
  }
  for _, process in ipairs(log.processes) do
    spans[2].to = math.max(spans[2].to, process.exited or 0)
  end
  for _, span in ipairs(spans) do
    local length = span.to - span.from
    local idle = length >= span.least and unoccupied(log, profile, span.from, span.to) or 0
    if idle >= math.max(span.least, span.share * length) and not is_dwarfed(profile, idle * 1e-9) then
      local is_at_end = span.to - last > longest
      local place = is_at_end and log.places[select(13, log.timeline.commands:next(#profile.commands - 1))] or resumed
      return say(
        place,
        "The device had nothing to do for %s of %s (%.0f%%), and for longest %s the command%s. The program took %s of "
          .. "wall time and %s of CPU time, and only %s was on the device. Faster kernels will hardly help: shorten "
          .. "the host's own work, or overlap it with them.",
        time(idle),
        time(length),
        100 * idle / length,
        is_at_end and "after" or "before",
        places.phrase(place),
        text.seconds(profile.wall),
        text.seconds(profile.cpu),
        text.seconds(profile.kernels + profile.transfers)
      )
    end
  end
end

---@type lucl.profile.Check
local function overhead(say, _, profile)
  local count, total, most, medians = 0, 0, nil, {}
  for _, kernel in ipairs(profile.by_kernel) do
    if kernel.median and kernel.median < LAUNCH_FLOOR then
      count = count + kernel.count
      total = total + kernel.total
      table.insert(medians, kernel.median)
      if not most or kernel.count > most.count then most = kernel end
    end
  end
  -- Each launch costs about LAUNCH_FLOOR in addition to its own time.
  if count < MANY_LAUNCHES or total + count * LAUNCH_FLOOR < profile.kernels - total then return end
  if is_dwarfed(profile, total + count * LAUNCH_FLOOR) then return end
  say(
    place_of(most),
    "%s, most of them of %s%s, ran for about %s each, which is near what an empty launch costs. "
      .. "Give each launch more work, or join kernels.",
    text.plural(count, "launch", "launches"),
    assert(most).name,
    places.phrase(place_of(most)),
    text.seconds(statistics.median(medians))
  )
end

---@type lucl.profile.Check
local function transfer(say, _, profile)
  local total, count, parts, most = 0, 0, {}, nil
  for _, each in ipairs(profile.by_transfer) do
    if CROSSES_TO_HOST[each.name] then
      total, count, most = total + each.total, count + each.count, most or each
      if each.bytes and each.total > 0 and #parts < 3 then
        local calls = text.plural(each.count, each.name, each.name == costs.UPLOAD and "uploads at creation" or nil)
        local rate, where = text.rate(each.bytes / each.total, "B/s"), places.phrase(place_of(each))
        table.insert(parts, ("%s in %s at %s,%s"):format(text.bytes(each.bytes), calls, rate, where))
      end
    end
  end
  if total * 1e9 < NOTICEABLE or total <= profile.kernels or is_dwarfed(profile, total) then return end
  say(
    place_of(most),
    "Transfers to and from the host took %s, and kernels %s: %s. Keep data on the device between kernels, and %s.",
    text.seconds(total),
    text.seconds(profile.kernels),
    table.concat(parts, "; "),
    total / count < 50e-6 and "join small transfers" or "move the rest from page-locked memory"
  )
end

---@type lucl.profile.Check
local function rebuild(say, log)
  local repeats, by_key, names = {}, {}, {}
  for _, build in ipairs(log.builds) do
    if build.code == 0 and build.program.origin == "source" then
      local key = ("%d %d %d"):format(build.process, build.key, build.device)
      local same = by_key[key]
      if not same then
        by_key[key] = { key = build.key, context = build.program.context, count = 1, wasted = 0 }
        table.insert(repeats, by_key[key])
      else
        same.count = same.count + 1
        same.wasted = same.wasted + build.ended - build.started
        same.place = build.place
        -- Two contexts need a build each.
        same.is_needless = same.count > 2 or same.context == build.program.context
      end
    end
  end
  for _, site in ipairs(log.sites) do
    if site.program and site.program.key then names[site.program.key] = names[site.program.key] or site.name end
  end
  for _, same in ipairs(repeats) do
    if same.is_needless then
      say(
        same.place,
        "%s was built %d times with the same options, and the repeats%s took %s. Build it once, and keep the program.",
        names[same.key] and "The source of " .. names[same.key] or "One source",
        same.count,
        places.phrase(same.place),
        time(same.wasted)
      )
    end
  end
end

-- stylua: ignore
local CHECKS = {
  { "build", compiling }, { "rebuild", rebuild }, { "printf", printf }, { "groups", groups }, { "transfer", transfer },
  { "overhead", overhead },
}
local OF_THE_HOST = { { "wait", wait }, { "host", host } }

---Gives the profile its findings, with the mistakes first.
---@param log lucl.layer.Log
---@param profile lucl.Profile
---@param was_held_up boolean? The layer captured launches, so the host's times are not the program's own
function findings.add(log, profile, was_held_up)
  profile.findings = mistakes.of(log, profile.signal)
  mistakes.collect(profile.findings, CHECKS, false, log, profile)
  mistakes.collect(profile.findings, was_held_up and {} or OF_THE_HOST, false, log, profile)
end

return findings
