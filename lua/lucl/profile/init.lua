-- cl.profile: the timeline of another program.
local Run = require "lucl.layer.run"
local errors = require "lucl.errors"
local files = require "lucl.files"
local findings = require "lucl.profile.findings"
local options = require "lucl.options"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local text = require "lucl.text"
local timeline = require "lucl.measure.timeline"

local profile = { ENDINGS = { ".html", ".json", ".txt" } }

local BYPASSED = "any commands that the program enqueued through %s are missing, since an extension bypasses the layer"
local SHARED_NAMES = "kernels from different sources or options are counted together under one name: %s"

---The launches of one kernel on one kind of device. Times are those of the launches that were timed.
---@class lucl.KernelTimes
---@field name string
---@field device lucl.DeviceKind
---@field count integer
---@field total number With an estimate for launches that were not sampled
---@field median number?
---@field ci lucl.Interval?
---@field min number?
---@field max number?

---@class lucl.Profile: lucl.Timeline
---@field command string
---@field exit_code integer
---@field signal integer?
---@field sample integer
---@field by_kernel lucl.KernelTimes[] The most costly first
---@field builds {call: string, started: integer, ended: integer, duration: number, options: string?, error: string?}[]
---@field failures {call: string, code: integer, name: string, at: integer, kernel: string?}[]
---@field findings lucl.ProfileFinding[]
---@field notes string[] What the profile lacks
local Profile = setmetatable({ __name = timeline.Timeline.__name }, timeline.Timeline)
Profile.__index = Profile

local RULES = { cwd = "string", env = "table", sample = "count" }
local LONGEST_SUMMARY = 25
local MISSING = {
  unfinished = "had not been seen to end when the program did",
  ["not profiled"] = "went to a queue that could not be given profiling",
  ["timer fault"] = "the driver's timer did not time, or timed backwards",
}

---Durations in seconds, by site.
---@param log lucl.layer.Log
---@return table<lucl.layer.Site, number[]>
function profile.durations(log)
  local lists, commands = {}, log.commands
  for _, site in ipairs(log.sites) do
    lists[site] = {}
  end
  local site, started, ended = commands.site, commands.started, commands.ended
  for i = 1, #site do
    if started[i] then
      local list = lists[site[i]]
      list[#list + 1] = (ended[i] - started[i]) * 1e-9
    end
  end
  return lists
end

---@param log lucl.layer.Log
---@param durations table<lucl.layer.Site, number[]>
---@return table<lucl.layer.Site, lucl.KernelTimes> of_site, lucl.KernelTimes[] list
local function kernel_times(log, durations)
  local of_site, by_key, list, samples = {}, {}, {}, {}
  for _, site in ipairs(log.sites) do
    if site.kind == "kernel" then
      local key = site.name .. "\0" .. site.queue.device.name
      if not by_key[key] then
        by_key[key] = { name = site.name, device = site.queue.device, count = 0, total = 0 }
        samples[by_key[key]] = {}
        table.insert(list, by_key[key])
      end
      of_site[site] = by_key[key]
      local all = samples[by_key[key]]
      table.move(durations[site], 1, #durations[site], #all + 1, all)
    end
  end
  for kernel, all in pairs(samples) do
    if all[1] then
      local summary = statistics.summary(all)
      kernel.total = summary.mean * #all
      kernel.median = summary.median
      kernel.min = summary.min
      kernel.max = summary.max
      if all[2] then kernel.ci = summary.ci end
    end
  end
  return of_site, list
end

---The commands' positions in the order enqueued, over all processes.
---@param log lucl.layer.Log
---@return integer[]? order None where that is their order already
local function merged_order(log)
  local queued, order = log.commands.queued, {}
  local site = log.commands.site
  if not site[1] or site[1].queue.process == site[#site].queue.process then return nil end
  for i = 1, #site do
    order[i] = i
  end
  table.sort(order, function(a, b)
    return queued[a] < queued[b] or queued[a] == queued[b] and a < b
  end)
  return order
end

---A launch that was not sampled is taken to last as long as the median of those with its range that were.
---@param builder lucl.TimelineBuilder
---@param log lucl.layer.Log
---@return lucl.KernelTimes[] by_kernel, table<string, integer> problems How many commands have each
local function add_commands(builder, log)
  local commands, order, durations = log.commands, merged_order(log), profile.durations(log)
  local of_site, by_kernel = kernel_times(log, durations)
  local problems, medians = {}, {}
  for position = 1, #commands.site do
    local i = order and order[position] or position
    local site, problem, bytes = commands.site[i], commands.problem[i] or nil, commands.bytes[i]
    local kernel, estimate = of_site[site], nil
    if problem then problems[problem] = (problems[problem] or 0) + 1 end
    if kernel and kernel.median and problem == "not sampled" then
      medians[site] = medians[site] or durations[site][1] and statistics.median(durations[site]) or kernel.median
      kernel.total = kernel.total + medians[site]
      estimate = math.floor(medians[site] * 1e9)
    end
    if problem ~= "refused" then
      if kernel then kernel.count = kernel.count + 1 end
      builder:add(
        site.name,
        site.kind,
        site.queue.number,
        commands.queued[i],
        commands.enqueued[i],
        commands.started[i] or nil,
        commands.ended[i] or nil,
        bytes > 0 and bytes or nil,
        problem,
        commands.thread[i],
        estimate
      )
    end
  end
  local launched = {}
  for _, kernel in ipairs(by_kernel) do
    if kernel.count > 0 then table.insert(launched, kernel) end
  end
  table.sort(launched, function(a, b)
    return a.total > b.total or a.total == b.total and a.name < b.name
  end)
  return launched, problems
end

---@param builder lucl.TimelineBuilder
---@param log lucl.layer.Log
---@return table[] builds, table[] failures
local function add_host_calls(builder, log)
  local builds, failures = {}, {}
  for _, wait in ipairs(log.waits) do
    builder:wait(wait.call, wait.started, wait.ended, wait.thread)
  end
  for i, build in ipairs(log.builds) do
    builder:wait(build.call, build.started, build.ended, build.thread, "build")
    builds[i] = { call = build.call, started = build.started, ended = build.ended, options = build.options }
    builds[i].duration = (build.ended - build.started) * 1e-9
    if build.code ~= 0 then builds[i].error = findings.error_name(build.code) end
  end
  for i, failure in ipairs(log.failures) do
    local name, site = findings.error_name(failure.code), log.commands.site[failure.command]
    builder:wait(failure.call .. ": " .. name, failure.started, failure.ended, failure.thread, "failure")
    failures[i] = { call = failure.call, code = failure.code, name = name, at = failure.started }
    if site and site.kind == "kernel" then failures[i].kernel = site.name end
  end
  return builds, failures
end

---The names that stand for more than one kernel, as where a library builds one source for each precision.
---@param log lucl.layer.Log
---@return string[]
local function shared_names(log)
  local keys, shared = {}, {}
  for _, site in ipairs(log.sites) do
    local key = site.program and site.program.key
    if key then
      keys[site.name] = keys[site.name] or key
      if keys[site.name] ~= key then shared[site.name] = true end
    end
  end
  return tables.sorted_keys(shared)
end

---@param run lucl.layer.Run
---@param sample integer
---@return lucl.Profile
function profile.of_run(run, sample)
  local log, builder = run.log, timeline.builder()
  local fields = { wall = run.wall, cpu = run.cpu, queues = {}, notes = tables.copy(log.notes), sample = sample }
  fields.command = run.command
  fields.exit_code = run.exit_code
  fields.signal = run.signal
  for i, queue in ipairs(log.queues) do
    fields.queues[i] = queue.device.name
  end
  local problems
  fields.by_kernel, problems = add_commands(builder, log)
  fields.builds, fields.failures = add_host_calls(builder, log)
  for _, problem in ipairs(tables.sorted_keys(MISSING)) do
    if problems[problem] then
      local count = text.plural(problems[problem], "command")
      table.insert(fields.notes, ("there are no times for %s that %s"):format(count, MISSING[problem]))
    end
  end
  if problems["not sampled"] then
    table.insert(fields.notes, ("one launch in %d was timed, so the kernels' totals are estimates"):format(sample))
  end
  local shared = shared_names(log)
  if shared[1] then table.insert(fields.notes, SHARED_NAMES:format(text.printable(table.concat(shared, ", "), 200))) end
  if next(log.extensions) then
    table.insert(fields.notes, BYPASSED:format(table.concat(tables.sorted_keys(log.extensions), " or ")))
  elseif not log.commands.site[1] then
    table.insert(fields.notes, "the program called OpenCL, but enqueued nothing")
  end
  local self = setmetatable(builder:finish(fields), Profile) --[[@as lucl.Profile]]
  self.findings = findings.of(log, self)
  return self
end

---@param command lucl.CommandLine|{sample: integer?}
---@return lucl.Profile
function profile.profile(command)
  errors.expect(command, "table", "profile: the command")
  local settings = tables.copy(command)
  for i in ipairs(command) do
    settings[i] = nil
  end
  options.check(settings, RULES, "profile")
  local sample = math.tointeger(settings.sample or 1) --[[@as integer]]
  local run <close> = Run.start(command, { sample = sample })
  local why = run:why_unseen()
  if why then errors.raise("%s", why) end
  return profile.of_run(run, sample)
end

---@return string
function Profile:outcome()
  if self.signal then return ("was ended by signal %d"):format(self.signal) end
  return ("exited with %d"):format(self.exit_code)
end

---A row for each kernel and kind of transfer, under a header.
---@param most integer?
---@return string[][]
function Profile:rows(most)
  local rows = { { "command", "count", "total", "share", "mean", "median", "size", "rate" } }
  local medians, groups = {}, self:groups()
  for _, kernel in ipairs(self.by_kernel) do
    medians[kernel.name] = medians[kernel.name] or kernel.median
  end
  for i = 1, math.min(#groups, most or #groups) do
    local group = groups[i]
    local is_timed = group.total > 0
    local median = group.kind == "kernel" and medians[group.name]
    rows[i + 1] = {
      text.printable(group.name, 60),
      text.count(group.count),
      is_timed and text.seconds(group.total) or group.problem or "",
      is_timed and group.share and ("%.1f%%"):format(100 * group.share) or "",
      is_timed and text.seconds(group.total / group.timed) or "",
      median and text.seconds(median) or "",
      group.bytes and text.bytes(group.bytes) or "",
      group.bandwidth and text.rate(group.bandwidth, "B/s") or "",
    }
  end
  if groups[#rows] then table.insert(rows, { ("… and %s more"):format(text.count(#groups - #rows + 1)) }) end
  return rows
end

---Each total's name, time and meaning.
---@return string[][]
function Profile:totals()
  local building = 0
  for _, build in ipairs(self.builds) do
    building = building + build.duration
  end
  local threads = self.cpu > 1.2 * self.wall and ": more than the wall time, since they ran at once" or ""
  return {
    { "kernels", text.seconds(self.kernels), "on the device" },
    { "transfers", text.seconds(self.transfers), "on the device" },
    { "builds", text.seconds(building), "on the host, for " .. text.plural(#self.builds, "build") },
    { "idle", text.seconds(self.idle), "with no command running" },
    { "waited", text.seconds(self.waited), "by the host, for the device" },
    { "wall time", text.seconds(self.wall), "from the program's start to its end" },
    { "CPU time", text.seconds(self.cpu), "of all its threads added up, as clock() counts" .. threads },
  }
end

---@return string
function Profile:devices()
  return text.printable(table.concat(tables.sorted_keys(tables.set(self.queues)), ", "))
end

function Profile:__tostring()
  local title = ("%s %s"):format(text.printable(self.command, 200), self:outcome())
  local parts = { self.queues[1] and title .. ", on " .. self:devices() or title }
  if #self.commands > 0 then table.insert(parts, text.table(self:rows(LONGEST_SUMMARY), "lrrrrrrr")) end
  table.insert(parts, text.table(self:totals(), "lr"))
  for _, note in ipairs(self.notes) do
    table.insert(parts, ("Note: %s."):format(text.printable(note)))
  end
  for _, finding in ipairs(self.findings) do
    table.insert(parts, ("[%s] %s"):format(finding.kind, finding.message))
  end
  if not self.findings[1] then table.insert(parts, "No findings.") end
  return table.concat(parts, "\n\n")
end

---@param path string
function profile.check_path(path)
  files.check(path, profile.ENDINGS)
  if not files.ending(path) then
    errors.raise("cannot tell a format from the name %s: end it in one of %s", path, table.concat(profile.ENDINGS, " "))
  end
end

---@param path string
---@return string path
function Profile:save(path)
  errors.expect_self(self, "timeline", "save")
  profile.check_path(path)
  local ending = files.ending(path)
  if ending == ".html" then return files.replace(path, require("lucl.profile.page").render(self)) end
  if ending == ".txt" then return files.replace(path, tostring(self) .. "\n") end
  local summary = { version = 1 }
  for field in ("command exit_code sample wall cpu kernels transfers by_kernel findings notes"):gmatch "%S+" do
    summary[field] = self[field]
  end
  require("lucl.measure.trace").save(self, path, { process = self.command, other = { profile = summary } })
  return path
end

return profile
