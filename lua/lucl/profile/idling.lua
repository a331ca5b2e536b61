-- The findings in which the host waits for the device, or the device for the host.
local costs = require "lucl.profile.costs"
local places = require "lucl.layer.places"
local text = require "lucl.text"

local idling = {}

local NOTICEABLE = 5e6 -- nanoseconds
local STOPWATCHES = { " clock[@\n]", " clock_gettime", " gettimeofday", "_clock3now", " omp_get_wtime", " MPI_Wtime" }

---@param nanoseconds number
---@return string
local function time(nanoseconds)
  return text.seconds(nanoseconds * 1e-9)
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
  local delay, took = own_start - began, own_end - own_start
  return { kind = own.kind, delay = delay, own = took, behind = total, count = count, names = names }
end

---A blocking read rightly waits for kernels. It misleads only a program that times it, or finished the wrong queue.
---@type lucl.profile.Check
function idling.wait(say, log, profile)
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
  if not worst or costs.is_dwarfed(profile, worst.behind * 1e-9) then return end
  local can_mislead = worst.kind ~= "write" and places.imports(worst.place, STOPWATCHES)
  for _, finding in ipairs(profile.findings) do
    can_mislead = can_mislead or finding.kind == "queue"
  end
  if not can_mislead then return end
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

---Nanoseconds between two moments that the driver spent in slow calls.
---@param log lucl.layer.Log
---@param from integer
---@param to integer
---@return integer
local function in_driver(log, from, to)
  local total = 0
  costs.each_call(log, function(span)
    total = total + math.max(0, math.min(span.ended, to) - math.max(span.started, from))
  end)
  return total
end

---Idle time is judged between the first and last command, and then over the whole run with a higher threshold, since
---every program prepares data and checks results. The time until the first build ends is left out.
---@type lucl.profile.Check
function idling.host(say, log, profile)
  local first, last, longest, resumed, latest, occupied = nil, 0, -1, nil, nil, 0
  for _, _, _, _, queued, enqueued, _, ended, _, _, _, _, place in profile:each() do
    local gap = queued - (first and last or (log.builds[1] or {}).ended or queued)
    if gap > longest then
      longest, resumed = gap, place
    end
    first, latest, ended = first or queued, place, ended or enqueued
    if ended > last then
      occupied, last = occupied + ended - (queued > last and queued or last), ended
    end
  end
  if not first then return end
  occupied = math.max(occupied, (profile.kernels + profile.transfers) * 1e9, profile.waited * 1e9)
  local spans = {
    { from = first, to = last, least = 0.1e9, share = 0.7 },
    { from = math.min(first, (log.builds[1] or {}).ended or first), to = last, least = 0.4e9, share = 0.8 },
  }
  for _, process in ipairs(log.processes) do
    spans[2].to = math.max(spans[2].to, process.exited or 0)
  end
  for _, span in ipairs(spans) do
    local length = span.to - span.from
    local idle = length - occupied - in_driver(log, span.from, span.to)
    if idle >= math.max(span.least, span.share * length) and not costs.is_dwarfed(profile, idle * 1e-9) then
      local is_at_end = span.to - last > longest
      local place = log.places[is_at_end and latest or resumed]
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

return idling
