-- One configuration inside a worker: its kernels bound to their memory, its trial run, and the checks after that.
local cl = require "lucl"
local copy = require "lucl.tables"
local core = require "lucl.core"
local options = require "lucl.options"
local roster = require "lucl.sweep.devices"
local uv = require "luv"
local visibility = require "lucl.program.used_defines"

---@class lucl.sweep.Entry
---@field job lucl.sweep.Job
---@field places lucl.sweep.Place[]
---@field slot_at table<string|integer, integer> By a parameter's name or position; the last step's come first
---@field kernels lucl.Kernel[]
---@field private program lucl.Program?
---@field private queue lucl.Queue
---@field private bed lucl.sweep.Bed
---@field private held {event: lucl.Event, descriptor: integer}? A first launch that waits to be let go
---@field private arguments any[][] For each step
local Entry = {}
Entry.__index = Entry

---A kernel that only some configurations leave out fails those; one that the source never names is a mistake.
---@param program lucl.Program
---@param name string?
---@param text string
---@return lucl.Kernel
local function find_kernel(program, name, text)
  local ok, found = pcall(program.kernel, program, name)
  if ok then return found end
  local absent = type(found) == "table" and found.name == "CL_INVALID_KERNEL_NAME"
  error(absent and not (name and visibility.words(text).names[name]) and tostring(found) or found, 0)
end

---Finds the job's kernels, and with them which of its arrays are images.
---@param queue lucl.Queue
---@param job lucl.sweep.Job
---@param program lucl.Program?
---@return lucl.sweep.Entry
function Entry.new(queue, job, program)
  local self = setmetatable({ queue = queue, job = job, program = program, kernels = {}, slot_at = {} }, Entry)
  for i, step in ipairs(job.steps) do
    self.kernels[i] = program and not job.run and find_kernel(program, step.kernel, job.build.text) or nil
    for position, argument in ipairs(step.args) do
      local parameter = self:parameter(i, position)
      if argument.slot then
        local data = job.slots[argument.slot]
        if (parameter.type or ""):find "^image%d" then data.image = data.image or {} end
        if parameter.name then self.slot_at[parameter.name] = argument.slot end
        if i == #job.steps then self.slot_at[position] = argument.slot end
      end
    end
  end
  return self
end

---@private
---@param step integer
---@param position integer
---@return {name: string?, type: string?}
function Entry:parameter(step, position)
  local kernel = self.kernels[step]
  return kernel and kernel.args and kernel.args[position] or {}
end

---@private
---@param argument lucl.sweep.Argument
---@param parameter {type: string?}
---@return any
function Entry:value(argument, parameter)
  if argument.slot then return self.places[argument.slot].memory end
  if argument.scratch then return cl.scratch(argument.scratch, argument.as and core.type_from(argument.as)) end
  if argument.null then return cl.null end
  if argument.as then return cl.as(core.type_from(argument.as), argument.value) end
  if parameter.type == "sampler_t" and type(argument.value) == "table" then
    return self.queue:sampler(argument.value)
  end
  return argument.value
end

---@param bed lucl.sweep.Bed
---@param places lucl.sweep.Place[]
function Entry:bind(bed, places)
  self.bed, self.places, self.arguments = bed, places, {}
  for i, step in ipairs(self.job.steps) do
    self.arguments[i] = {}
    for position, argument in ipairs(step.args) do
      self.arguments[i][position] = self:value(argument, self:parameter(i, position))
    end
  end
end

---@private
---@param step integer
---@return lucl.Event
function Entry:launch(step)
  return self.queue:run(self.kernels[step], self.job.steps[step].range, table.unpack(self.arguments[step]))
end

---The configuration as a job of `q:bench`.
---@return table
function Entry:bench_job()
  local job = { cache = self.job.cache, mode = self.job.mode }
  if self.job.run then
    function job.run(queue)
      self.job.run(queue, self.program, table.unpack(self.arguments[1]))
    end
  elseif #self.kernels == 1 then
    job.kernel, job.range, job.args = self.kernels[1], self.job.steps[1].range, self.arguments[1]
  else
    function job.run()
      for step in ipairs(self.kernels) do
        self:launch(step)
      end
    end
  end
  job.reset = self.job.reset and function()
    self.bed:restore(self.places)
  end or nil
  return job
end

---PoCL compiles again at a first launch, before the command starts. That is building, not running.
---@private
---@param event lucl.Event
function Entry:await_start(event)
  self.queue:flush()
  while event.status == "queued" or event.status == "submitted" do
    uv.sleep(1)
  end
end

---Takes the first launch as far as it can go without running, so that PoCL compiles it now. Nothing else can use the
---queue until `run`.
function Entry:stage()
  local gate, given = cl.user_event(self.queue.context), self.job.steps[1].range
  local range = copy(type(given) == "table" and given or { given }, { after = { gate } })
  local event, pipe = self.queue:run(self.kernels[1], range, table.unpack(self.arguments[1])), uv.pipe()
  core.hold_launch(event, pipe.read)
  self.held = { event = event, descriptor = pipe.write }
  gate:complete()
  self:await_start(event)
end

---Runs the configuration once.
---@param allow fun(limit: "timeout"|"build_timeout")
function Entry:run(allow)
  if self.job.run then
    allow "timeout"
    self:bench_job().run(self.queue)
    self.queue:finish()
  end
  for step in ipairs(self.kernels) do
    allow "timeout"
    local held = step == 1 and self.held
    local event = held and held.event or self:launch(step)
    if held then
      uv.fs_close(held.descriptor)
    elseif roster.compiles_at_launch(self.queue.device) then
      self.queue:flush() -- some of PoCL's devices run the kernel in here
      allow "build_timeout"
      self:await_start(event)
      allow "timeout"
    end
    event:wait()
  end
  allow "build_timeout"
end

---@param slot integer
---@return string
function Entry:name_of(slot)
  for i = #self.job.steps, 1, -1 do
    for position, argument in ipairs(self.job.steps[i].args) do
      if argument.slot == slot then return self:parameter(i, position).name or ("argument " .. position) end
    end
  end
  return "an array"
end

---@return lucl.sweep.Failure?
function Entry:check_guards()
  for slot, place in ipairs(self.places) do
    local index, beyond = self.bed:overrun(place)
    if index then
      local name, side = self:name_of(slot), index < 0 and "before the start" or "past the end"
      local message = ("wrote %s of %s, which has %d elements: at index %d"):format(side, name, place.data.count, index)
      return { status = "overrun", message = message, fatal = beyond }
    end
  end
end

---Raises unless an array goes by this name or position.
---@param slot_at table<string|integer, integer>
---@param place string|integer
---@param what string
---@return integer slot
function Entry.find(slot_at, place, what)
  if slot_at[place] then return slot_at[place] end
  local names = {}
  for name in pairs(slot_at) do
    names[#names + 1] = type(name) == "string" and name or nil
  end
  table.sort(names)
  local hint = type(place) == "string" and options.suggest(place, names) or ""
  local known = #names > 0 and "; the arrays are " .. table.concat(names, ", ") or ""
  error(("%s names %s, which is not an array among the arguments%s%s"):format(what, place, hint, known), 0)
end

---@return lucl.sweep.Failure?
function Entry:check_outputs()
  local job = self.job
  for _, expectation in ipairs(job.expect or {}) do
    local slot = expectation.slot or Entry.find(self.slot_at, expectation.place, "expect")
    local place, name = self.places[slot], self:name_of(slot)
    if not place then error("the baseline has more arrays than this point; name those to compare in outputs", 0) end
    local expected = self.bed:expected(expectation, place, job.offsets)
    if #expected ~= place.data.count then
      error(("%s has %d elements, but %d are expected of it"):format(name, place.data.count, #expected), 0)
    end
    local close, why = cl.allclose(self.bed:read(place), expected, { rtol = job.rtol, atol = job.atol })
    if not close then return { status = "wrong", message = name .. ": " .. why } end
  end
end

return Entry
