-- A job with its kernel rewritten to count: the one build, the copies of its memory, and its launches.
local Copies = require "lucl.rewrite.copies"
local Plan = require "lucl.rewrite.plan"
local cl = require "lucl"
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local errors = require "lucl.errors"
local report = require "lucl.rewrite.report"
local signature = require "lucl.program.signature"
local tables = require "lucl.tables"

---@class lucl.rewrite.Run
---@field q lucl.Queue
---@field job lucl.Job
---@field name string
---@field range table
---@field plan lucl.rewrite.Plan
---@field program lucl.Program
---@field copies lucl.rewrite.Copies for the rewritten kernel
---@field reference lucl.rewrite.Copies for the original
---@field buffers table<string, lucl.Buffer> by the names in BUFFERS
---@field private kernel lucl.Kernel
local Run = {}
Run.__index = Run

local SIZE = { kind = "value", name = "size", declared = "ulong", base = "ulong", element = "ulong", size = 8 }
local MEMORY = { kind = "global", name = "memory", declared = "global void*", base = "void", writes = true }
local COPIES_OF_TOTALS = 256 -- Groups add to different ones, so that they seldom wait for each other.
local BUFFERS = { "report", "settings", "totals", "work", "maps", "lengths", "events" } -- counting.cl's lucl_parameters
local BRIEF = 0.005 -- seconds
local MOST_GROUPS = 1 << 22 -- whose work is kept apart

---@param sizes integer|integer[]
---@return integer[]
local function list(sizes)
  return type(sizes) == "table" and table.move(sizes, 1, #sizes, 1, {}) or { sizes }
end

---The range with its local size, where the job or the kernel states one.
---@param job lucl.Job
---@return table range
---@return boolean is_uniform all groups have that size
local function range_of(job)
  local given = type(job.range) == "table" and job.range or {}
  local range, required = tables.copy(given --[[@as table]], list(job.range)), job.kernel.compile_work_group_size
  range.local_size = range.local_size and list(range.local_size)
    or required[1] > 0 and table.move(required, 1, #range, 1, {})
    or nil
  local is_uniform = range.local_size ~= nil and #range.local_size == #range
  for i, size in ipairs(is_uniform and range.local_size or {}) do
    is_uniform = is_uniform and math.type(size) == "integer" and size > 0 and math.type(range[i]) == "integer"
    is_uniform = is_uniform and (range.round_up or range[i] % size == 0)
  end
  return range, is_uniform
end

---Builds the texts of a plan, and links them if there are several.
---@param q lucl.Queue
---@param plan lucl.rewrite.Plan
---@return lucl.Program
local function build(q, plan)
  local parts = {}
  for i, text in ipairs(plan.texts) do
    local unit = { text = text, flags = plan.flags[i] }
    parts[i] = compiler.build(q, unit, { unlinked = plan.texts[2] and true, file = "the rewritten kernel" })
  end
  return plan.texts[2] and compiler.join(q.context, q.device, parts, "") or parts[1]
end

---The job's kernel in another program, where it has more parameters.
---@param program lucl.Program
---@param added lucl.Parameter[]
---@return lucl.Kernel
function Run:kernel_of(program, added)
  local metadata = signature.metadata(self.job.kernel.program)
  local own = metadata.signatures[self.name] or errors.raise("the driver does not tell the parameters of %s", self.name)
  local kernel = core.new_kernel(program, self.name, metadata.prints, self.job.kernel.function_name)
  core.set_signature(kernel, table.move(added, 1, #added, #own + 1, table.move(own, 1, #own, 1, {})))
  return kernel
end

---Launches the original kernel on the given data, and waits.
---@param copies lucl.rewrite.Copies
---@param kernel lucl.Kernel? to stand in for it
---@return lucl.Event
function Run:original(copies, kernel)
  copies:fill()
  local own <close> = not kernel and self:kernel_of(self.job.kernel.program, {}) or nil
  local event = self.q:run(assert(kernel or own), self.range, table.unpack(copies.args, 1, copies.args.n))
  event:wait()
  return event
end

---@param name string one of BUFFERS
---@param type_name string
---@param count integer of zeros
function Run:allocate(name, type_name, count)
  if self.buffers[name] then self.buffers[name]:release() end
  self.buffers[name] = self.q:buffer(type_name, math.max(count, 1))
end

---@private
---@param position integer
---@return integer bytes
function Run:size_of(position)
  local value, parameters =
    self.copies.args[position], signature.metadata(self.job.kernel.program).signatures[self.name]
  if core.class_of(value) ~= "scratch" then return self.copies.addresses[position] and value.size or 0 end
  return value.count * (value.type and core.sizeof(value.type) or assert(parameters)[position].size)
end

---Launches the rewritten kernel on the given data, and waits.
---@param settings {local_size: integer[]?, capacity: integer?, runs_all: boolean?, iterations: integer?}
function Run:launch(settings)
  local q, args, size = self.q, table.move(self.copies.args, 1, self.copies.args.n, 1, {}), settings.local_size or {}
  local count = self.copies.args.n
  local function add(value)
    count = count + 1
    args[count] = value
  end
  for _, position in ipairs(self.plan.entries[self.name].sized) do
    add(self:size_of(position))
    add(self.copies.addresses[position] or position << 28)
  end
  for _, name in ipairs(BUFFERS) do
    add(self.buffers[name])
  end
  -- stylua: ignore
  q:write(self.buffers.settings, { -- counting.cl's lucl_settings
    size[1] or 0, size[2] or 0, size[3] or 0, 0, 0, 0, #self.buffers.maps // 2, #self.buffers.work - 1,
    settings.capacity or 0, settings.runs_all and 1 or 0, settings.iterations or (1 << 31) - 1,
  })
  self.copies:fill()
  q:run(self.kernel, self.range, table.unpack(args, 1, count)):wait()
end

---Counts the bits in which two buffers differ, on the device.
---@param a lucl.Buffer
---@param b lucl.Buffer? by default, zeros
---@param size integer bytes from their start
---@return integer
function Run:differing_bits(a, b, size)
  local kernel <close> = core.new_kernel(self.program, "lucl_differ", false)
  core.set_signature(kernel, { MEMORY, MEMORY, MEMORY, SIZE })
  local sum <close> = self.q:buffer("ulong", 1)
  local range = { size // 256 + 1, local_size = math.min(kernel.work_group_size, 64), round_up = true }
  self.q:run(kernel, range, sum, a, b or cl.null, size):wait()
  return self.q:read(sum)[1]
end

---@return integer count a power of two
function Run:room_for_groups()
  local groups, room = 1.0, 1
  for i, items in ipairs(self.range) do
    groups = groups * math.ceil(items / (self.range.local_size or { 1, 1, 1 })[i])
  end
  while room < math.min(groups, MOST_GROUPS) do
    room = 2 * room
  end
  return room
end

---@param job lucl.Job checked, with a kernel
---@param q lucl.Queue
---@return lucl.rewrite.Run run to be prepared
function Run.new(q, job)
  return setmetatable({ q = q, job = job, name = job.kernel.name, buffers = {} }, Run)
end

---Runs the original, which refuses a bad job in the usual words. Then rewrites and builds.
---@return number? seconds of the original, if the queue tells times
function Run:prepare()
  local q, kernel = self.q, assert(self.job.kernel)
  local units = core.data(kernel.program).units
  if not units[1] then
    errors.raise("%s was loaded from a binary or SPIR-V, and has no source to rewrite", self.name)
  end
  if (core.data(kernel).svm or {})[1] then
    errors.raise("%s follows pointers in shared virtual memory, which a copy would not keep", self.name)
  end
  local range, is_uniform = range_of(self.job)
  if range.after then q:marker({ after = range.after }):wait() end
  self.range, range.after = range, nil
  self.reference = Copies.new(q, self.job.args or { n = 0 })
  local event = self:original(self.reference)
  local has_time, seconds = pcall(event.duration, event)
  local settings = { counts = true, kernels = { [self.name] = true }, is_brief = has_time and seconds < BRIEF }
  settings.local_size = is_uniform and range.local_size or nil
  self.plan = Plan.new(q, units, settings)
  self:build()
  return has_time and seconds or nil
end

---Builds the plan, and makes the memory that its kernel takes.
---@private
function Run:build()
  local q = self.q
  self.program = build(q, self.plan)
  local added = {}
  for i = 1, 2 * #self.plan.entries[self.name].sized do
    added[i] = SIZE
  end
  for _ = 1, #BUFFERS do
    table.insert(added, MEMORY)
  end
  self.kernel = self:kernel_of(self.program, added)
  self.copies = Copies.new(q, self.job.args or { n = 0 })
  self:allocate("report", "uchar", report.size(self.plan))
  self:allocate("settings", "ulong", 11)
  self:allocate("totals", "ulong", COPIES_OF_TOTALS * #self.plan.regions)
  self:allocate("work", "ulong", self:room_for_groups())
  self:allocate("maps", "uchar", 2 * (self.copies.size // 4 + 64))
  self:allocate("lengths", "uint", 1)
  self:allocate("events", "ulong2", 1)
end

function Run:__close()
  for _, resource in pairs(tables.copy(self.buffers, { kernel = self.kernel, program = self.program })) do
    resource:release()
  end
  local _ <close> = self.copies
  local _ <close> = self.reference
end

return Run
