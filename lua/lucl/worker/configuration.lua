-- One configuration inside a worker: its kernels bound to their memory, its trial run, and its guard zones.
local cl = require "lucl"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local options = require "lucl.options"
local signature = require "lucl.program.signature"
local tables = require "lucl.tables"
local used_defines = require "lucl.source.used_defines"
local uv = require "luv"

local OVERRUN = "wrote %s of %s, which has %d elements: at index %d"

---@class lucl.worker.Slots What a configuration does with its arrays
---@field slot_at table<string|integer, integer> By a parameter's name or position; the last step's come first
---@field writable table<integer, boolean> By slot: some step may write to the array
---@field read_last table<integer, boolean> By slot: the last step that takes the array only reads it
---@field untouched table<integer, boolean> By slot, for each expected array: it would pass without being written

---@class lucl.worker.Configuration
---@field job lucl.sweep.Job
---@field buffers lucl.worker.GuardedBuffer[]
---@field slots lucl.worker.Slots
---@field kernels lucl.Kernel[]
---@field private parameters lucl.Parameter[][] For each step, where the driver tells them
---@field private program lucl.Program?
---@field private queue lucl.Queue
---@field private memory lucl.worker.Memory
---@field private held {event: lucl.Event, descriptor: integer}? A first launch that waits to be let go
---@field private arguments any[][] For each step
local Configuration = {}
Configuration.__index = Configuration

---A kernel that an #if leaves out fails only this configuration. A name that is nowhere in the source is raised as
---text, which makes it a mistake in the sweep table.
---@param program lucl.Program
---@param name string?
---@param text string
---@return lucl.Kernel
local function find_kernel(program, name, text)
  local ok, found = pcall(program.kernel, program, name)
  if ok then return found end
  local absent = type(found) == "table" and found.name == "CL_INVALID_KERNEL_NAME"
  if absent and not (name and used_defines.words(text).names[name]) then error(tostring(found), 0) end
  error(found, 0)
end

---Finds the job's kernels, and with them which of its arrays are images.
---@param queue lucl.Queue
---@param job lucl.sweep.Job
---@param programs lucl.Program[]? One for each part of the job's build
---@return lucl.worker.Configuration
function Configuration.new(queue, job, programs)
  local self = setmetatable({ queue = queue, job = job, program = programs and programs[1] }, Configuration)
  local slots = { slot_at = {}, writable = {}, read_last = {}, untouched = {} }
  self.kernels, self.parameters, self.slots = {}, {}, slots
  local last_writer = {}
  for i, step in ipairs(job.steps) do
    if programs and not job.run then
      local part = step.part and job.build.parts[step.part] or job.build --[[@as lucl.Build]]
      local program = programs[step.part or 1]
      self.kernels[i] = find_kernel(program, step.kernel, part.text)
      self.parameters[i] = signature.metadata(program).signatures[self.kernels[i].name] or nil
    end
    for position, argument in ipairs(step.args) do
      local parameter = self:parameter(i, position)
      if argument.slot then
        local data = job.slots[argument.slot]
        if (parameter.type or ""):find "^image%d" then data.image = data.image or {} end
        if parameter.name then slots.slot_at[parameter.name] = argument.slot end
        if i == #job.steps then slots.slot_at[position] = argument.slot end
        if parameter.writes ~= false then last_writer[argument.slot] = i end
        slots.writable[argument.slot] = last_writer[argument.slot] ~= nil
        slots.read_last[argument.slot] = last_writer[argument.slot] ~= i
      end
    end
  end
  return self
end

---@private
---@param step integer
---@param position integer
---@return {name: string?, type: string?, writes: boolean?}
function Configuration:parameter(step, position)
  return (self.parameters[step] or {})[position] or {}
end

---@private
---@param argument lucl.sweep.Argument
---@param parameter {type: string?}
---@return any
function Configuration:value(argument, parameter)
  if argument.slot then return self.buffers[argument.slot].argument end
  if argument.scratch then return cl.scratch(argument.scratch, argument.as and core.type_from(argument.as)) end
  if argument.null then return cl.null end
  if argument.as then return cl.as(core.type_from(argument.as), argument.value) end
  if parameter.type == "sampler_t" and type(argument.value) == "table" then
    return self.queue:sampler(argument.value)
  end
  return argument.value
end

---@param memory lucl.worker.Memory
---@param buffers lucl.worker.GuardedBuffer[]
function Configuration:bind(memory, buffers)
  self.memory = memory
  self.buffers = buffers
  self.arguments = {}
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
function Configuration:launch(step)
  return self.queue:run(self.kernels[step], self.job.steps[step].range, table.unpack(self.arguments[step]))
end

---Puts the given data back into the arrays that the kernels may write.
function Configuration:restore()
  if self.job.own_memory then self.job.own_memory:restore() end -- first, since it may include parts of the others
  for slot, buffer in ipairs(self.buffers) do
    if self.slots.writable[slot] then self.memory:restore_data(buffer) end
  end
end

---The amounts that are "auto", summed over the steps of one run on the given data.
---@param programs lucl.Program[] With their source
---@param allow lucl.worker.Allow
---@return {bytes: integer?, flops: integer?}
function Configuration:count(programs, allow)
  local sums, auto = {}, self.job.auto or {}
  self:restore()
  for i, step in ipairs(self.job.steps) do
    allow "build_timeout"
    local job = { kernel = programs[step.part or 1]:kernel(self.kernels[i].name), range = step.range }
    job.args, job.bytes, job.flops = self.arguments[i], auto.bytes and "auto" or nil, auto.flops and "auto" or nil
    for amount, value in pairs(require("lucl.explain.totals").auto(self.queue, job)) do
      sums[amount] = (sums[amount] or 0) + value
    end
    self:launch(i):wait()
  end
  return sums
end

---The configuration as a job of `q:bench`.
---@param restores boolean? Whether to restore the data before every run; by default the bench finds out
---@return table
function Configuration:bench_job(restores)
  local job = { cache = self.job.cache, mode = self.job.mode, reset = restores }
  if self.job.run then
    function job.run(queue)
      self.job.run(queue, self.program, table.unpack(self.arguments[1]))
    end
  elseif #self.kernels == 1 then
    job.kernel = self.kernels[1]
    job.range = self.job.steps[1].range
    job.args = self.arguments[1]
  else
    function job.run()
      for step in ipairs(self.kernels) do
        self:launch(step)
      end
    end
  end
  if restores then
    function job.reset()
      self:restore()
    end
  end
  return job
end

---PoCL compiles again at a first launch, before the command starts. That is building, not running.
---@private
---@param event lucl.Event
function Configuration:await_start(event)
  self.queue:flush()
  while event.status == "queued" or event.status == "submitted" do
    uv.sleep(1)
  end
end

---Takes the first launch as far as it can go without running, so that PoCL compiles it now. Nothing else can use the
---queue until `run`.
function Configuration:stage()
  local gate = cl.user_event(self.queue.context)
  local given = self.job.steps[1].range
  local range = tables.copy(type(given) == "table" and given or { given }, { after = { gate } })
  local event = self.queue:run(self.kernels[1], range, table.unpack(self.arguments[1]))
  local pipe = uv.pipe()
  core.hold_launch(event, pipe.read)
  self.held = { event = event, descriptor = pipe.write }
  gate:complete()
  self:await_start(event)
end

---Runs the configuration once.
---@param allow lucl.worker.Allow
---@return lucl.Event event Of the last step
function Configuration:run(allow)
  local event
  if self.job.run then
    allow "timeout"
    self.job.own_memory:watch(self.queue, self:bench_job().run, tables.set(self.arguments[1]))
    self.queue:finish()
  end
  for step in ipairs(self.kernels) do
    allow "timeout"
    local held = self.held
    self.held = nil
    event = held and held.event or self:launch(step)
    if held then
      uv.fs_close(held.descriptor)
    elseif drivers.compiles_at_launch(self.queue.device) then
      self.queue:flush() -- some of PoCL's devices run the kernel in here
      allow "build_timeout"
      self:await_start(event)
      allow "timeout"
    end
    event:wait()
  end
  allow "build_timeout"
  return event
end

---The kernels' names, and the most local memory that one takes with its arguments, where the driver tells that.
---@return {kernels: string[], local_memory: integer?}
function Configuration:resources()
  local names, most = {}, nil
  for i, kernel in ipairs(self.kernels) do
    names[i] = kernel.name
    if not drivers.hides_local_memory(self.queue.device) then most = math.max(most or 0, kernel.local_mem_size) end
  end
  return { kernels = names, local_memory = most }
end

---@param slot integer
---@return string
function Configuration:name_of(slot)
  for i = #self.job.steps, 1, -1 do
    for position, argument in ipairs(self.job.steps[i].args) do
      if argument.slot == slot then return self:parameter(i, position).name or ("argument " .. position) end
    end
  end
  return "an array"
end

---@return lucl.worker.Failure?
function Configuration:check_guards()
  for slot, buffer in ipairs(self.buffers) do
    local index, beyond = self.memory:overrun(buffer)
    if index then
      local side = index < 0 and "before the start" or "past the end"
      local message = OVERRUN:format(side, self:name_of(slot), buffer.data.count, index)
      return { status = "overrun", message = message, fatal = beyond }
    end
  end
end

---Raises unless an array goes by this name or position.
---@param slot_at table<string|integer, integer>
---@param key string|integer
---@param what string
---@return integer slot
function Configuration.find(slot_at, key, what)
  if slot_at[key] then return slot_at[key] end
  local names = {}
  for name in pairs(slot_at) do
    if type(name) == "string" then names[#names + 1] = name end
  end
  table.sort(names)
  local hint = type(key) == "string" and options.suggest(key, names) or ""
  local known = #names > 0 and "; the arrays are " .. table.concat(names, ", ") or ""
  error(("%s names %s, which is not an array among the arguments%s%s"):format(what, key, hint, known), 0)
end

return Configuration
