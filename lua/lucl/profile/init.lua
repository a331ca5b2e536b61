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
local uv = require "luv"

local profile = { ENDINGS = { ".html", ".json", ".txt" } }

local BYPASSED = "any commands that the program enqueued through %s are missing, since an extension bypasses the layer"
local SHARED_NAMES = "kernels from different sources or options are counted together under one name: %s"

---The launches of one kernel on one kind of device. Times are those of the launches that were timed.
---@class lucl.KernelTimes
---@field name string
---@field device lucl.DeviceKind
---@field count integer
---@field total number With an estimate for launches that were not sampled
---@field steady number? The total without outliers: each launch counts as the median of its site
---@field median number?
---@field ci lucl.Interval?
---@field min number?
---@field max number?

---@class lucl.Profile: lucl.Timeline
---@field command string The program's name, without its arguments
---@field incomplete boolean The run was interrupted or killed, or part of its log is missing
---@field epoch number The Unix time at which the program started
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
local SAVED_FIELDS = "command exit_code incomplete sample wall cpu kernels transfers by_kernel findings notes"
local LONGEST_SUMMARY = 25
local MISSING = {
  unfinished = "had not been seen to end when the program did",
  ["not profiled"] = "went to a queue that could not be given profiling",
  ["timer fault"] = "the driver's timer did not time, or timed backwards",
}

---The sites of each kernel, which is a name on a kind of device.
---@param log lucl.layer.Log
---@return lucl.layer.Site[][]
local function sites_by_kernel(log)
  local list, by_key = {}, {}
  for _, site in ipairs(log.sites) do
    if site.kind == "kernel" and site.count > 0 then
      local key = site.name .. "\0" .. site.queue.device.name
      if not by_key[key] then
        by_key[key] = {}
        table.insert(list, by_key[key])
      end
      table.insert(by_key[key], site)
    end
  end
  return list
end

---A launch that was not sampled is taken to last as long as the median of its site, or else of its kernel.
---@param sites lucl.layer.Site[] Of one kernel
---@param estimates table<integer, integer> Takes those nanoseconds, by the site's number
---@return lucl.KernelTimes
local function kernel_times(sites, estimates)
  local kernel, durations = { name = sites[1].name, device = sites[1].queue.device, count = 0, total = 0 }, {}
  for _, site in ipairs(sites) do
    kernel.count = kernel.count + site.count
    kernel.total = kernel.total + site.total
    table.move(site.durations, 1, site.timed, #durations + 1, durations)
  end
  if not durations[1] then return kernel end
  local summary = statistics.summary(durations)
  kernel.median, kernel.min, kernel.max = summary.median, summary.min, summary.max
  if durations[2] then kernel.ci = summary.ci end
  kernel.steady = 0
  for _, site in ipairs(sites) do
    local median = site.timed > 0 and statistics.median(site.durations) or summary.median
    kernel.steady = kernel.steady + median * site.count
    kernel.total = kernel.total + median * site.unsampled
    estimates[site.number] = math.floor(median * 1e9)
  end
  return kernel
end

---Also gives the log's timeline its estimates.
---@param log lucl.layer.Log
---@return lucl.KernelTimes[]
local function all_kernel_times(log)
  local list = {}
  for i, sites in ipairs(sites_by_kernel(log)) do
    list[i] = kernel_times(sites, log.timeline.estimates)
  end
  table.sort(list, function(a, b)
    return a.total > b.total or a.total == b.total and a.name < b.name
  end)
  return list
end

---@param log lucl.layer.Log
---@return table[] builds, table[] failures
local function add_host_calls(log)
  local builds, failures = {}, {}
  for i, build in ipairs(log.builds) do
    log.timeline:wait(build.call, build.started, build.ended, build.thread, "build")
    builds[i] = { call = build.call, started = build.started, ended = build.ended, options = build.options }
    builds[i].duration = (build.ended - build.started) * 1e-9
    builds[i].error = build.error
  end
  for i, failure in ipairs(log.failures) do
    local name, site = failure.error, failure.site
    log.timeline:wait(failure.call .. ": " .. name, failure.started, failure.ended, failure.thread, "failure")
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

---@param log lucl.layer.Log
---@param sample integer
---@return string[]
local function notes_on(log, sample)
  local notes = tables.copy(log.notes)
  local function note(message, ...)
    table.insert(notes, message:format(...))
  end
  for _, problem in ipairs(tables.sorted_keys(MISSING)) do
    local count = log.problems[problem]
    if count then note("there are no times for %s that %s", text.plural(count, "command"), MISSING[problem]) end
  end
  if log.problems["not sampled"] then
    note("one launch in %d was timed, so the kernels' totals are estimates", sample)
  end
  local shared = shared_names(log)
  if shared[1] then note(SHARED_NAMES, text.printable(table.concat(shared, ", "), 200)) end
  if next(log.extensions) then
    note(BYPASSED, table.concat(tables.sorted_keys(log.extensions), " or "))
  elseif not log.sites[1] then
    note "the program called OpenCL, but enqueued nothing"
  end
  return notes
end

---Uses up the run's timeline, so call it once.
---@param run lucl.layer.Run
---@param sample integer
---@return lucl.Profile
function profile.of_run(run, sample)
  local log = run.log
  local fields = { command = run.name, exit_code = run.exit_code, signal = run.signal, wall = run.wall, cpu = run.cpu }
  fields.incomplete = run.interrupted or run.signal ~= nil or log.notes[1] ~= nil
  fields.epoch = log.epoch
  fields.sample, fields.notes, fields.queues = sample, notes_on(log, sample), {}
  for i, queue in ipairs(log.queues) do
    fields.queues[i] = queue.device.name
  end
  fields.by_kernel = all_kernel_times(log)
  fields.builds, fields.failures = add_host_calls(log)
  local self = setmetatable(log.timeline:finish(fields), Profile) --[[@as lucl.Profile]]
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

---Nothing watched the path during the run, so only the file's times can show that the program used it.
---@param self lucl.Profile
---@param path any
local function protect_if_used(self, path)
  local status = type(path) == "string" and uv.fs_stat(path)
  for _, time in ipairs(status and { status.atime, status.ctime } or {}) do
    local since = time.sec + time.nsec * 1e-9 - self.epoch
    if since > 0 and since < self.wall then files.note_input(path, "it was opened while the program ran") end
  end
end

---@param path string
---@return string path
function Profile:save(path)
  errors.expect_self(self, "timeline", "save")
  protect_if_used(self, path)
  profile.check_path(path)
  local ending = files.ending(path)
  if ending == ".html" then return files.replace(path, require("lucl.profile.page").render(self)) end
  if ending == ".txt" then return files.replace(path, tostring(self) .. "\n") end
  local summary = { version = 1, failed_launches = 0 }
  for _, failure in ipairs(self.failures) do
    if failure.kernel then summary.failed_launches = summary.failed_launches + 1 end
  end
  for field in SAVED_FIELDS:gmatch "%S+" do
    summary[field] = self[field]
  end
  require("lucl.measure.trace").save(self, path, summary)
  return path
end

return profile
