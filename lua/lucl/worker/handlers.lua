-- What a worker does for its parent: opening a device, building, trying a configuration, and timing it. Requests and
-- answers are plain data, and every error becomes a failure with a status.
local Bed = require "lucl.worker.memory"
local Entry = require "lucl.worker.configuration"
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local timing = require "lucl.worker.timing"

local PROGRAM_LIMIT = 256 -- kept for later points
local MESSAGE_LIMIT = 4000 -- bytes

---@class lucl.sweep.Harness
---@field private store integer
---@field private allow fun(limit: "timeout"|"build_timeout", extra: number?) Starts the clock on what comes next
---@field private queue lucl.Queue
---@field private bed lucl.sweep.Bed
---@field private canary lucl.Buffer
---@field private programs table<string, lucl.Program>
---@field private ages string[] The programs' keys, oldest first
---@field private staged lucl.sweep.Entry?
---@field private entry lucl.sweep.Entry The last one tried
local Harness = {}
Harness.__index = Harness

---@param store integer
---@param allow fun(limit: "timeout"|"build_timeout", extra: number?)
---@return lucl.sweep.Harness
function Harness.new(store, allow)
  return setmetatable({ store = store, allow = allow, programs = {}, ages = {} }, Harness)
end

---@param request {device: lucl.Device?, index: integer, name: string}
function Harness:open(request)
  local device = request.device or cl.devices()[request.index]
  if not device or device.name ~= request.name then error("a fresh process does not find this device", 0) end
  self.queue = cl.queue(device)
  self.bed, self.canary = Bed.new(self.queue, self.store), self.queue:buffer("int", 1)
  self.queue:finish()
end

---@private
---@param build lucl.sweep.Build
---@return lucl.Program
function Harness:compile(build)
  return self.queue:build(build.text, { file = build.file, defines = build.defines, options = build.options })
end

---@private
---@param build lucl.sweep.Build
---@param binary string?
---@return lucl.Program
function Harness:program(build, binary)
  if not self.programs[build.key] then
    self.programs[build.key] = binary and self.queue:load_binary(binary) or self:compile(build)
    table.insert(self.ages, build.key)
    if #self.ages > PROGRAM_LIMIT then self.programs[table.remove(self.ages, 1)] = nil end
  end
  return self.programs[build.key]
end

---@param request {build: lucl.sweep.Build, export: boolean?}
---@return {seconds: number, binary: string?}
function Harness:build(request)
  local began, binary = cl.now(), nil
  if request.export then
    local program <close> = self:compile(request.build)
    binary = program:binary()
  else
    self:program(request.build):kernels() -- a signature with a typedef costs another build
  end
  return { seconds = cl.now() - began, binary = binary }
end

---@private
---@param jobs lucl.sweep.Job[]
---@return lucl.sweep.Entry[]
function Harness:enter(jobs)
  local entries = {}
  for i, job in ipairs(jobs) do
    entries[i] = Entry.new(self.queue, job, job.build and self:program(job.build, job.binary))
  end
  for i, places in ipairs(self.bed:arrange(jobs)) do
    entries[i]:bind(self.bed, places)
    self.bed:restore(places)
  end
  self.queue:finish()
  return entries
end

---Prepares the next trial, which must be of this job, up to the moment that its kernel would start.
---@param job lucl.sweep.Job
function Harness:stage(job)
  local entry = self:enter({ job })[1]
  entry:stage()
  self.staged = entry
end

---Runs a job once on fresh inputs, and checks it. Its outputs are left in the store, if it asks for that.
---@param job lucl.sweep.Job
---@return {slot_at: table<string|integer, integer>}?
---@return lucl.sweep.Failure?
function Harness:trial(job)
  local entry = self.staged or self:enter({ job })[1]
  self.entry, self.staged, entry.job = entry, nil, job
  entry:run(self.allow)
  local failure = entry:check_guards() or entry:check_outputs()
  if failure then
    if not (failure.fatal or self.bed:intact(entry.places)) then
      failure.fatal, failure.doubtful = true, true
    end
    return nil, failure
  end
  for slot, offset in ipairs(job.capture or {}) do
    core.store_write(self.store, offset, self.bed:read(entry.places[slot]))
  end
  return { slot_at = entry.slot_at }
end

---Times what passed the last trial.
---@param request table
---@return table?
---@return lucl.sweep.Failure?
function Harness:time(request)
  local entry = self.entry
  local measurement = timing.screen(self.queue, entry, request, self.allow)
  local failure = entry:check_guards()
  -- On a CPU every worker measures, and they cannot all hold large arguments.
  if self.queue.device.type == "cpu" and not self.bed:has_room_for_copies(entry.job.slots) then self.bed:clear() end
  return not failure and measurement or nil, failure
end

---@param request table
---@return table[]
function Harness:finals(request)
  return timing.finals(self.queue, self:enter(request.jobs), request, self.allow)
end

---@private
---@param err any
---@param method string
---@return lucl.sweep.Failure
function Harness:diagnose(err, method)
  local message = tostring(err)
  if errors.is_interrupt(err) then error(err, 0) end
  if type(err) == "string" or not err.code then return { status = "mistake", message = message } end
  -- After a kernel's fault, NVIDIA fails every later call of the process.
  if self.canary and not pcall(self.queue.read, self.queue, self.canary) then
    return { status = "crash", message = "the device's context was lost: " .. message, fatal = true }
  end
  -- A list of causes shows first lines, and a failed build's says only that it failed.
  if err.log then message = message:gsub("^cannot build [^\n]*\n", "") end
  return { status = (err.log or method == "build") and "build" or "launch", message = message }
end

---@param method "open"|"build"|"stage"|"trial"|"time"|"finals"
---@param request any
---@return any answer
---@return lucl.sweep.Failure? failure
function Harness:call(method, request)
  local ok, answer, failure = pcall(self[method], self, request)
  if ok then return answer, failure end
  failure = self:diagnose(answer, method)
  if #failure.message > MESSAGE_LIMIT then
    failure.message = failure.message:sub(1, MESSAGE_LIMIT):gsub("[\192-\255][\128-\191]*$", "") .. "…"
  end
  return nil, failure
end

function Harness:close()
  if self.bed then self.bed:clear() end
end

return Harness
