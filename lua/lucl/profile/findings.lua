-- What a profile says is wrong with a program, and what to do about it.
local sources = require "lucl.layer.sources"
local statistics = require "lucl.statistics"
local text = require "lucl.text"

local findings = {}

---@class lucl.ProfileFinding
---@field kind "failed"|"wait"|"printf"|"host"|"overhead"|"transfer"|"rebuild"
---@field message string

---@alias lucl.profile.Say fun(message: string, ...: any)
---@alias lucl.profile.Check fun(say: lucl.profile.Say, log: lucl.layer.Log, profile: lucl.Profile)

local NOTICEABLE = 5e6 -- nanoseconds
local LAUNCH_FLOOR, MANY_LAUNCHES = 10e-6, 500
local MOST_OF_A_KIND = 5
local DEVICE_NOT_FOUND, INVALID_WORK_GROUP_SIZE, PROFILING_NOT_AVAILABLE, INVALID_BINARY = -1, -54, -7, -42
local CROSSES_TO_HOST = { read = true, write = true, map = true, unmap = true }

---@param nanoseconds number
---@return string
local function time(nanoseconds)
  return text.seconds(nanoseconds * 1e-9)
end

---Whether the failure is routine: programs find out what a driver supports by trying, and caches try stale binaries.
---@param failure lucl.layer.Span
---@return boolean
local function is_probe(failure)
  if failure.call:find "^clGet" then return failure.call ~= "clGetEventProfilingInfo" end
  return failure.code == DEVICE_NOT_FOUND or failure.code == INVALID_BINARY
end

---@param failure lucl.layer.Span
---@param site lucl.layer.Site?
---@return string
local function advice_for(failure, site)
  local range = site and site.range
  if range and range.local_size and failure.code == INVALID_WORK_GROUP_SIZE then
    local sizes = (" The global size is %s and the local size %s"):format(
      table.concat(range.global_size, "×"),
      table.concat(range.local_size, "×")
    )
    for i, size in ipairs(range.local_size) do
      if size == 0 or range.global_size[i] % size ~= 0 then
        return sizes .. ", which does not divide it: round the global size up, and test the bounds in the kernel."
      end
    end
    return sizes .. ", which is more than the device allows, or not what the kernel requires."
  elseif failure.code == PROFILING_NOT_AVAILABLE then
    return " Make the queue with CL_QUEUE_PROFILING_ENABLE, and wait for an event before reading its times."
  end
  return ""
end

---@type lucl.profile.Check
local function failed(say, log)
  local kinds, counts = {}, {}
  for _, failure in ipairs(log.failures) do
    local site = failure.site
    local key = ("%s %d %s"):format(failure.call, failure.code, site and site.name)
    if not counts[key] and not is_probe(failure) then table.insert(kinds, { key, failure, site }) end
    counts[key] = (counts[key] or 0) + 1
  end
  for _, kind in ipairs(kinds) do
    local key, failure, site = table.unpack(kind)
    local is_launch = site and site.kind == "kernel"
    say(
      "%s%s failed %s with %s (%d), first at %s.%s %s",
      failure.call,
      is_launch and " of " .. site.name or "",
      counts[key] == 1 and "once" or text.plural(counts[key], "time"),
      failure.error,
      failure.code,
      time(failure.started),
      advice_for(failure, site),
      is_launch and "Such a launch computes nothing, and seems to take no time: check what the call returns."
        or "Check what the call returns."
    )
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
  local found = { kind = own.kind, began = began, delay = own_start - began, own = own_end - own_start }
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

---@type lucl.profile.Check
local function wait(say, log)
  local waits, worst, took, others = log.timeline.waits, nil, 0, -1
  for _, _, _, _, began, ended in waits.next, waits, 0 do
    local index = ended - began >= NOTICEABLE and blocking_command(log, began)
    local found = index and kernels_ahead(log, index)
    if found and found.behind >= math.max(NOTICEABLE, 2 * found.own) then
      others = others + 1
      if not worst or found.behind > worst.behind then
        worst, took = found, ended - began
      end
    end
  end
  if not worst then return end
  local rest = worst.delay - worst.behind
  local is_unexplained = rest >= math.max(NOTICEABLE, worst.behind / 10)
  say(
    "The blocking %s at %s took %s, but its own work was %s: it waited for %s (%s) that ran for %s.%s%s "
      .. "A stopwatch charges that to the transfer. To time them apart, call clFinish on the kernels' queue first.",
    worst.kind,
    time(worst.began),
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

---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@param built table<any, lucl.Program|false> By a program's key
---@return boolean?
local function can_print(log, site, built)
  local program = assert(site.program)
  local key = program.key or program
  if built[key] == nil then
    built[key] = false
    local found = sources.of(log, site)
    local is_mentioned = (found.text .. table.concat(found.options)):find("printf", 1, true)
    if is_mentioned then built[key] = sources.build(found, sources.device(site.queue.device)) end
  end
  return built[key] and require("lucl.measure.printf").can_print(built[key]:kernel(site.name))
end

---@type lucl.profile.Check
local function printf(say, log, profile)
  local built, prints = {}, {}
  for _, site in ipairs(log.sites) do
    if site.program and not prints[site.name] then prints[site.name] = sources.try(can_print, log, site, built) end
  end
  for _, group in ipairs(profile:groups()) do
    if group.kind == "kernel" and prints[group.name] then
      say(
        "%s can call printf, and took %s in %s. Even a printf that never runs can make a kernel many times "
          .. "slower: compile it out, and profile again.",
        group.name,
        text.seconds(group.total),
        text.plural(group.count, "launch", "launches")
      )
    end
  end
end

---Nanoseconds between two moments in which no command was waiting or running, and nothing was being built.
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
  for _, build in ipairs(log.builds) do
    occupied = occupied + math.max(0, math.min(build.ended, to) - math.max(build.started, from))
  end
  return to - from - occupied
end

---Idle time between the first and last command has the lower threshold. Before and after them every program prepares
---its data and checks its results. The time before the first build ends is the driver's, and is left out.
---@type lucl.profile.Check
local function host(say, log, profile)
  local first, last = math.maxinteger, 0
  for _, _, _, _, queued, enqueued, _, ended in profile:each() do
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
    if idle >= math.max(span.least, span.share * length) then
      return say(
        "The device had nothing to do for %s of %s (%.0f%%). The program took %s of wall time and %s of CPU time, "
          .. "and only %s was on the device. Faster kernels will hardly help: shorten the host's own work, or "
          .. "overlap it with them.",
        time(idle),
        time(length),
        100 * idle / length,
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
  say(
    "%s, most of them of %s, ran for about %s each, which is near what an empty launch costs. "
      .. "Give each launch more work, or join kernels.",
    text.plural(count, "launch", "launches"),
    assert(most).name,
    text.seconds(statistics.median(medians))
  )
end

---@type lucl.profile.Check
local function transfer(say, _, profile)
  local total, count, parts = 0, 0, {}
  for _, group in ipairs(profile:groups()) do
    if CROSSES_TO_HOST[group.kind] then
      total = total + group.total
      count = count + group.count
      if group.bandwidth then
        local rate = text.rate(group.bandwidth, "B/s")
        table.insert(
          parts,
          ("%s in %s at %s"):format(text.bytes(group.bytes), text.plural(group.count, group.kind), rate)
        )
      end
    end
  end
  if total * 1e9 < NOTICEABLE or total <= profile.kernels then return end
  say(
    "Transfers to and from the host took %s, and kernels %s: %s. Keep data on the device between kernels, and %s.",
    text.seconds(total),
    text.seconds(profile.kernels),
    table.concat(parts, ", "),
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
        "%s was built %d times with the same options, and the repeats took %s. Build it once, and keep the program.",
        names[same.key] and "The source of " .. names[same.key] or "One source",
        same.count,
        time(same.wasted)
      )
    end
  end
end

-- stylua: ignore
local CHECKS = {
  { "failed", failed }, { "wait", wait }, { "printf", printf }, { "host", host }, { "overhead", overhead },
  { "transfer", transfer }, { "rebuild", rebuild },
}

---@param log lucl.layer.Log
---@param profile lucl.Profile
---@return lucl.ProfileFinding[]
function findings.of(log, profile)
  local list = {}
  for _, check in ipairs(CHECKS) do
    local count = 0
    check[2](function(message, ...)
      count = count + 1
      if count > MOST_OF_A_KIND then return end
      table.insert(list, { kind = check[1], message = text.printable(message:format(...)) })
    end, log, profile)
    if count > MOST_OF_A_KIND then
      list[#list].message = ("%s There are %d more like this."):format(list[#list].message, count - MOST_OF_A_KIND)
    end
  end
  return list
end

return findings
