-- cl.profile: the timeline of another program.
local Run = require "lucl.layer.run"
local causes = require "lucl.profile.causes"
local costs = require "lucl.profile.costs"
local details = require "lucl.profile.details"
local errors = require "lucl.errors"
local files = require "lucl.files"
local findings = require "lucl.profile.findings"
local mistakes = require "lucl.profile.mistakes"
local of_run = require "lucl.launch.of_run"
local options = require "lucl.options"
local places = require "lucl.layer.places"
local sources = require "lucl.layer.sources"
local summary = require "lucl.profile.summary"
local tables = require "lucl.tables"
local text = require "lucl.text"
local timeline = require "lucl.measure.timeline"
local uv = require "luv"

local profile = { ENDINGS = { ".html", ".json", ".txt" } }

local BYPASSED = "any commands that the program enqueued through %s are missing, since an extension bypasses the layer"

---@class lucl.ProfileBuild: lucl.Place
---@field call string
---@field started integer
---@field ended integer
---@field duration number
---@field options string?
---@field error string?

---@class lucl.ProfileFailure: lucl.Place
---@field call string
---@field code integer
---@field name string
---@field at integer
---@field kernel string?
---@field cause string? On the first of those that are alike

---@class lucl.Profile: lucl.Timeline
---@field command string The program's name, without its arguments
---@field incomplete boolean The run was interrupted or killed, or part of its log is missing
---@field epoch number The Unix time at which the program started
---@field exit_code integer
---@field signal integer?
---@field sample integer
---@field by_kernel lucl.KernelTimes[] The most costly first
---@field by_transfer lucl.CallTimes[] Likewise, with the uploads
---@field by_call lucl.CallTimes[] Likewise: the host's calls that blocked or were slow
---@field compiling number In builds, in other calls on programs and kernels, and in `first_launches`
---@field first_launches number
---@field uploads number In making buffers with CL_MEM_COPY_HOST_PTR
---@field setup number In the driver's other slow calls
---@field calls_clock boolean
---@field builds lucl.ProfileBuild[]
---@field failures lucl.ProfileFailure[]
---@field findings lucl.ProfileFinding[]
---@field notes string[] What the profile lacks
local Profile = setmetatable({ __name = timeline.Timeline.__name }, timeline.Timeline)
Profile.__index = Profile

local RULES = { cwd = "string", env = "table", sample = "count", count = "boolean" }
local SAVED_FIELDS = [[command exit_code incomplete sample wall cpu kernels transfers compiling first_launches uploads
  setup by_kernel by_transfer by_call findings notes]]
local MOST_EXPLAINED, SLOW_CALL = 20, 100000 -- failures, and nanoseconds
local BUILDS = { clBuildProgram = true, clCompileProgram = true, clLinkProgram = true }
local MISSING = {
  unfinished = "had not been seen to end when the program did",
  ["not profiled"] = "went to a queue that could not be given profiling",
  ["timer fault"] = "the driver's timer did not time, or timed backwards",
}

---@param log lucl.layer.Log
---@return table[] builds, table[] failures
local function add_host_calls(log)
  local builds, failures, explained = {}, {}, {}
  local function add_span(span, name, kind)
    log.timeline:wait(name, span.started, span.ended, span.thread, kind, span.place and span.place.number)
  end
  for i, build in ipairs(log.builds) do
    add_span(build, build.call, "build")
    builds[i] = { call = build.call, started = build.started, ended = build.ended, options = build.options }
    builds[i].duration, builds[i].error = (build.ended - build.started) * 1e-9, build.error
    places.locate(builds[i], build.place)
  end
  costs.each_call(log, function(span)
    if span.ended - span.started >= SLOW_CALL and not BUILDS[span.call] then add_span(span, span.call, "driver") end
  end)
  for i, same in ipairs(mistakes.failures(log)) do
    explained[same[1]] = i <= MOST_EXPLAINED and causes.of(same[1], log) or nil
  end
  for i, failure in ipairs(log.failures) do
    local name, site = failure.error, failure.site
    add_span(failure, failure.call .. ": " .. name, "failure")
    failures[i] =
      places.locate({ call = failure.call, code = failure.code, name = name, at = failure.started }, failure.place)
    failures[i].kernel = site and site.kind == "kernel" and site.name or nil
    failures[i].cause = explained[failure] and text.printable(explained[failure])
  end
  return builds, failures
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
  notes[#notes + 1] = places.resolve(log.places)
  if next(log.extensions) then
    note(BYPASSED, table.concat(tables.sorted_keys(log.extensions), " or "))
  elseif not log.sites[1] then
    note "the program called OpenCL, but enqueued nothing"
  end
  return notes
end

---Runs the program. To count, the layer also captures launches, and the program must show its sources.
---@param command lucl.CommandLine
---@param sample integer
---@param count boolean?
---@return lucl.layer.Run
function profile.run(command, sample, count)
  if not count then return Run.start(command, { sample = sample }) end
  return Run.start(sources.without_caches(command), tables.copy(of_run.plan {}, { sample = sample }))
end

---Uses up the run's timeline, so call it once.
---@param run lucl.layer.Run
---@param sample integer
---@param count boolean?
---@return lucl.Profile
function profile.of_run(run, sample, count)
  local log = run.log
  local fields = { command = run.name, exit_code = run.exit_code, signal = run.signal, wall = run.wall, cpu = run.cpu }
  fields.incomplete = run.interrupted or run.signal ~= nil or log.notes[1] ~= nil
  fields.epoch = log.epoch
  fields.sample, fields.notes, fields.queues = sample, notes_on(log, sample), {}
  for i, queue in ipairs(log.queues) do
    fields.queues[i] = queue.device.name
  end
  fields = tables.copy(fields, costs.of(log))
  fields.calls_clock = places.imports((costs.behind[fields.by_kernel[1]] or {}).place, { " clock[@\n]" })
  fields.builds, fields.failures = add_host_calls(log)
  local self = setmetatable(log.timeline:finish(fields), Profile) --[[@as lucl.Profile]]
  findings.add(log, self, count)
  details.add_registers(log, self)
  if count then details.add_counts(log, self) end
  return self
end

---@param command lucl.CommandLine|{sample: integer?, count: boolean?}
---@return lucl.Profile
function profile.profile(command)
  errors.expect(command, "table", "profile: the command")
  local settings = tables.copy(command)
  for i in ipairs(command) do
    settings[i] = nil
  end
  options.check(settings, RULES, "profile")
  local sample = math.tointeger(settings.sample or 1) --[[@as integer]]
  local run <close> = profile.run(command, sample, settings.count)
  local why = run:why_unseen()
  if why then errors.raise("%s", why) end
  return profile.of_run(run, sample, settings.count)
end

---@return string
function Profile:outcome()
  if self.signal then return ("was ended by signal %d"):format(self.signal) end
  return ("exited with %d"):format(self.exit_code)
end

---@return string
function Profile:devices()
  return text.printable(table.concat(tables.sorted_keys(tables.set(self.queues)), ", "))
end

Profile.__tostring = summary.text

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
  local saved = { version = 2, failed_launches = 0 }
  for _, failure in ipairs(self.failures) do
    if failure.kernel then saved.failed_launches = saved.failed_launches + 1 end
  end
  for field in SAVED_FIELDS:gmatch "%S+" do
    saved[field] = self[field]
  end
  require("lucl.measure.trace").save(self, path, saved)
  return path
end

return profile
