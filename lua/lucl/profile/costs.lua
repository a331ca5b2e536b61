-- Where another program's time went: to which kernel, build and range, to which transfers and waits, and to the driver.
local FLAGS = require("lucl.layer.history").FLAGS
local places = require "lucl.layer.places"
local sources = require "lucl.layer.sources"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"

local costs = { UPLOAD = "upload at creation" }

local LEAST_DELAY = 2e6 -- nanoseconds before a first launch that count as the driver's
local LONG_DELAY = 0.01 -- seconds of such a delay that give a first launch its own row
local NEXT_LAUNCHES = 1000 -- with which a first launch is compared
local MANY_BUILDS = 5
local SLOW = 1e-3 -- seconds that the calls from one place must take to be listed, unless they wait
local LEAST_DIFFERENCE = 20e-6 -- seconds by which a first launch must differ, as well as by a factor of 2

---Times are those of the launches that were timed.
---@class lucl.LaunchTimes: lucl.Place
---@field count integer
---@field total number With an estimate for launches that were not sampled
---@field steady number? The total without outliers: each launch counts as the median of its site
---@field median number?
---@field ci lucl.Interval?
---@field min number?
---@field max number?
---@field bandwidth number? With `count`, as is `throughput`
---@field throughput number?

---The launches of one kernel with one global and local size. The median leaves out a `first` that differs.
---@class lucl.RangeTimes: lucl.LaunchTimes
---@field global_size integer[]
---@field local_size integer[]?
---@field first {started: integer, duration: number, delay: number?}? The delay is the driver's, before it ran
---@field places string[] Each `where` of its launches
---@field bytes integer? With `count`: of one launch, as is `flops`
---@field flops integer?
---@field at_least boolean? Something could not be counted

---The launches of one kernel of one build, on one kind of device.
---@class lucl.KernelTimes: lucl.LaunchTimes
---@field name string
---@field device lucl.DeviceKind
---@field build integer From 1, among the builds that have a kernel of this name, by their first launches
---@field key string? A digest of its source and options
---@field options string?
---@field ranges lucl.RangeTimes[] The most costly first
---@field work_group_size integer?
---@field preferred_multiple integer?
---@field local_memory integer?
---@field private_memory integer?
---@field registers integer?
---@field spills integer?

---Calls or transfers of one name from one place.
---@class lucl.CallTimes: lucl.Place
---@field name string
---@field count integer
---@field total number
---@field bytes integer?

---For each kernel, range or call of a profile: its place, and the sites that it adds up.
---@type table<table, lucl.layer.Site[]|{place: lucl.layer.Place?}>
costs.behind = setmetatable({}, { __mode = "k" })

---Adds up calls by their name and place.
---@return lucl.CallTimes[] list
---@return fun(name: string, place: lucl.layer.Place?, nanoseconds: integer, bytes: integer?) add
local function tally()
  local list, by_name = {}, {}
  return list,
    function(name, place, nanoseconds, bytes)
      local by_place, where = by_name[name] or {}, place and place.where or ""
      local entry = by_place[where]
      if not entry then
        entry = places.locate({ name = name, count = 0, total = 0 }, place)
        list[#list + 1], by_place[where], by_name[name], costs.behind[entry] = entry, entry, by_place, { place = place }
      end
      entry.count, entry.total = entry.count + 1, entry.total + nanoseconds * 1e-9
      entry.bytes = bytes and (entry.bytes or 0) + bytes or entry.bytes
    end
end

---Gives each site of launches its `places`, and its `first`. PoCL compiles a kernel between the end of the command
---before its first launch and that launch's start. Other drivers do it inside the enqueue call.
---@param log lucl.layer.Log
---@return lucl.CallTimes[] transfers
local function scan(log)
  local commands, reached, transfers, add = log.timeline.commands, {}, tally()
  for _, _, kind, _, queued, enqueued, started, ended, bytes, _, _, number, place in commands.next, commands, 0 do
    local site = log.sites[number]
    local clock = site.queue.clock
    if kind ~= "kernel" then
      add(kind, log.places[place], started and ended - started or 0, bytes)
    elseif not site.first then
      local compiles = started and site.queue.quirks.compiles_at_launch and not site.is_gated
      local delay = compiles and started - math.max(queued, reached[clock] or 0) or enqueued - queued
      site.places, site.first = {}, { started = started, duration = started and (ended - started) * 1e-9 }
      if delay >= LEAST_DELAY then
        local ready = compiles and started or enqueued
        site.first.delay, site.held_up = delay * 1e-9, { started = ready - delay, ended = ready }
      end
    end
    if site.places and place and not site.places[log.places[place]] then
      site.places[log.places[place]], site.places[#site.places + 1] = true, log.places[place]
    end
    if ended and ended > (reached[clock] or 0) then reached[clock] = ended end
  end
  return transfers
end

---@param sites lucl.layer.Site[]
---@return number[]
local function durations_of(sites)
  local durations = {}
  for _, site in ipairs(sites) do
    table.move(site.durations, 1, site.timed, #durations + 1, durations)
  end
  return durations
end

---A launch that was not sampled is taken to last as long as the median of its site, or else as `usual`.
---@param times table Takes the fields of lucl.LaunchTimes
---@param sites lucl.layer.Site[]|{place: lucl.layer.Place?}
---@param durations number[]
---@param usual number?
local function add_times(times, sites, durations, usual)
  local summary = durations[1] and statistics.summary(durations) or {}
  times.count, times.total, usual = 0, 0, usual or summary.median
  times.median, times.min, times.max, times.ci = summary.median, summary.min, summary.max, durations[2] and summary.ci
  for _, site in ipairs(sites) do
    site.median = site.median or sites[2] and site.timed > 0 and statistics.median(site.durations) or usual
    times.count, times.total = times.count + site.count, times.total + site.total + (site.median or 0) * site.unsampled
    times.steady = site.median and (times.steady or 0) + site.median * site.count
  end
  sites.place, costs.behind[times] = sites[1].places[1], sites
  places.locate(times, sites.place)
end

---@param sites lucl.layer.Site[]
---@param usual number?
---@return lucl.RangeTimes
local function range_times(sites, usual)
  local range, durations, first, wheres = assert(sites[1].range), durations_of(sites), sites[1].first.duration, {}
  local times = { global_size = range.global_size, local_size = range.local_size, places = {} }
  for _, site in ipairs(sites) do
    for _, place in ipairs(site.places) do
      if place.where and not wheres[place.where] then
        times.places[#times.places + 1], wheres[place.where] = place.where, true
      end
    end
  end
  local median = first and durations[2] and statistics.median(table.move(durations, 2, NEXT_LAUNCHES, 1, {}))
  local differs = first and median and math.abs(first - median) > math.max(math.min(first, median), LEAST_DIFFERENCE)
  if differs or first and (sites[1].first.delay or 0) > math.max(first, LONG_DELAY) then
    times.first = sites[1].first
  end
  if differs then table.remove(durations, 1) end
  add_times(times, sites, durations, usual)
  return times
end

---@param sites lucl.layer.Site[] Of one kernel
---@return lucl.KernelTimes
local function kernel_times(sites)
  local site = sites[1]
  local kernel = tables.copy(site.limits or {}, { name = site.name, device = site.queue.device, ranges = {} })
  kernel.key, kernel.options = site.program.key and ("%016x"):format(site.program.key), site.program.options
  kernel.required = nil
  if site.queue.quirks.hides_private_memory then kernel.private_memory = nil end
  if site.queue.quirks.hides_local_memory and kernel.local_memory == 0 then kernel.local_memory = nil end
  add_times(kernel, sites, durations_of(sites))
  local function sizes(each)
    return table.concat(each.range.global_size, " ") .. "/" .. table.concat(each.range.local_size or {}, " ")
  end
  for i, same in ipairs(tables.group(sites, sizes)) do
    kernel.ranges[i] = range_times(same, kernel.median)
  end
  tables.sort_falling(kernel.ranges, "total")
  return kernel
end

---@param log lucl.layer.Log
---@return lucl.KernelTimes[]
local function all_kernel_times(log)
  local function build_of(site)
    local program = site.program and site.count > 0 and sources.trace(log, site.program)
    return program and ("%s\0%s\0%s"):format(site.name, site.queue.device.name, program.key or program)
  end
  local list, builds = {}, {}
  for i, sites in ipairs(tables.group(log.sites, build_of)) do
    list[i] = kernel_times(sites)
    local name = list[i].name .. "\0" .. list[i].device.name
    builds[name] = (builds[name] or 0) + 1
    list[i].build = builds[name]
    for _, site in ipairs(sites) do
      log.timeline.estimates[site.number] = site.median and math.floor(site.median * 1e9)
    end
  end
  return tables.sort_falling(list, "total")
end

---The host's calls that took time in the driver without waiting for the device.
---@param log lucl.layer.Log
---@param visit fun(span: lucl.layer.Span, cause: "compiling"|"uploads"|"setup", bytes: integer?)
function costs.each_call(log, visit)
  for _, span in ipairs(log.calls) do
    visit(span, (span.call:find "Program" or span.call:find "Kernel") and "compiling" or "setup")
  end
  for _, process in ipairs(log.processes) do
    for _, memory in ipairs(process.history.memory) do
      local is_upload = memory.root == memory and memory.flags & FLAGS.copy_host ~= 0
      visit(memory.made, is_upload and "uploads" or "setup", is_upload and memory.size or nil)
    end
  end
end

---@param spans {started: integer, ended: integer}[]
---@return number seconds In which at least one of them lasted
local function covered(spans)
  table.sort(spans, function(a, b)
    return a.started < b.started
  end)
  local total, reached = 0, 0
  for _, span in ipairs(spans) do
    total, reached = total + math.max(0, span.ended - math.max(span.started, reached)), math.max(reached, span.ended)
  end
  return total * 1e-9
end

---Also gives the log's timeline its estimates. The log's places must have been resolved.
---@param log lucl.layer.Log
---@return table fields Of a lucl.Profile
function costs.of(log)
  local fields = { by_transfer = scan(log) } ---@type table<string, any>
  local spans = { compiling = {}, uploads = {}, setup = {} }
  fields.by_kernel = all_kernel_times(log)
  for _, site in ipairs(log.sites) do
    spans.compiling[#spans.compiling + 1] = site.held_up
  end
  fields.first_launches = covered(spans.compiling)
  local uploads, add_upload = tally()
  local calls, add = tally()
  costs.each_call(log, function(span, cause, bytes)
    local note = bytes and add_upload or add
    table.insert(spans[cause], span)
    note(bytes and costs.UPLOAD or span.call, span.place, span.ended - span.started, bytes)
  end)
  for i = #calls, 1, -1 do
    if calls[i].total < SLOW then table.remove(calls, i) end
  end
  local waits = log.timeline.waits
  for _, name, _, _, began, ended, _, _, _, _, _, _, place in waits.next, waits, 0 do
    add(name, log.places[place], ended - began)
  end
  tables.sort_falling(table.move(uploads, 1, #uploads, #fields.by_transfer + 1, fields.by_transfer), "total")
  fields.by_call = tables.sort_falling(calls, "total")
  for cause, list in pairs(spans) do
    fields[cause] = covered(list)
  end
  return fields
end

---Whether compiling took most of the run. Any small program's one build does, and that is no finding.
---@param profile lucl.Profile
---@return boolean
function costs.is_compiling(profile)
  return profile.compiling >= math.max(profile.wall / 2, #profile.builds >= MANY_BUILDS and 1 or 10)
end

---Whether a cost is too small to mention beside the compiling.
---@param profile lucl.Profile
---@param seconds number
---@return boolean
function costs.is_dwarfed(profile, seconds)
  return costs.is_compiling(profile) and seconds < profile.compiling / 10
end

return costs
