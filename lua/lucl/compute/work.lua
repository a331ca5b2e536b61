-- Launching lucl's own kernels in order and under a name, and the small buffers that they keep between calls.
local cache = require "lucl.program.cache"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local observer = require "lucl.measure.observer"
local signature = require "lucl.program.signature"

local work = {}

---@class lucl.Geometry for values of 4 bytes; wider ones get fewer lanes, and then smaller groups
---@field group integer a power of two
---@field lanes integer how many elements each work-item takes at a time
---@field groups_per_unit number how many groups to aim at for each compute unit
---@field least_span integer? the fewest elements that are worth a group

---From `make bench-compute-tuning`. A scan's lanes are odd, so that its items use different banks of local memory.
---@type table<"cpu"|"gpu", table<string, lucl.Geometry>>
work.GEOMETRY = {
  cpu = {
    compute = { group = 1, lanes = 16, groups_per_unit = 8, least_span = 1024 },
    reduce = { group = 1, lanes = 32, groups_per_unit = 8, least_span = 2048 },
    allclose = { group = 1, lanes = 32, groups_per_unit = 8 },
    scan = { group = 1, lanes = 16, groups_per_unit = 8, least_span = 16384 },
    select = { group = 1, lanes = 16, groups_per_unit = 8, least_span = 16384 },
    sort = { group = 1, lanes = 16, groups_per_unit = 8, least_span = 8192 },
    histogram = { group = 1, lanes = 8, groups_per_unit = 8, least_span = 8192 },
  },
  gpu = {
    compute = { group = 256, lanes = 4, groups_per_unit = math.huge },
    reduce = { group = 256, lanes = 32, groups_per_unit = 4 },
    allclose = { group = 512, lanes = 8, groups_per_unit = 8 },
    scan = { group = 128, lanes = 47, groups_per_unit = 16 },
    select = { group = 256, lanes = 23, groups_per_unit = 32 },
    sort = { group = 512, lanes = 16, groups_per_unit = math.huge },
    histogram = { group = 512, lanes = 8, groups_per_unit = 8 },
  },
}

local MOST_TERMS = 1024 -- in one running total, whose rounding error grows with the square of their number

---A program, and how its kernels deal elements to work-items.
---@class lucl.Work
---@field source string
---@field group integer
---@field lanes integer
---@field groups number how many to aim at
---@field least_span integer
---@field most_steps integer how many tiles, of `group * lanes` elements, a group may take
---@field kernels table<string, table<string, lucl.Kernel>> by their name in the source, and then in a timeline
local Work = {}
Work.__index = Work

---@param device lucl.Device
---@param role string a key of GEOMETRY's tables
---@param size integer the bytes that a lane holds
---@return lucl.Work with no source yet
function work.new(device, role, size)
  local best = work.GEOMETRY[device.type == "cpu" and "cpu" or "gpu"][role]
  local words = math.max(size // 4, 1)
  local group, lanes = best.group, math.max(best.lanes // words, 1) | best.lanes & 1
  local most = math.min(device.max_work_group_size, device.local_mem_size // (16 * words))
  while group > 1 and group > most do
    group = group // 2
  end
  return setmetatable({
    group = group,
    lanes = lanes,
    groups = best.groups_per_unit * device.max_compute_units,
    least_span = best.least_span or 1,
    most_steps = group == 1 and MOST_TERMS or MOST_TERMS // lanes,
    kernels = {},
  }, Work)
end

---Takes fewer lanes until a tile leaves a third of local memory free.
---@param device lucl.Device
---@param size integer the bytes of an element of the tile
function Work:fit_tile(device, size)
  while self.lanes > 1 and 3 * self.group * self.lanes * size > 2 * device.local_mem_size do
    self.lanes = self.lanes // 2 | self.lanes & 1
  end
end

---How elements are dealt to work-groups. It depends on the device and the count alone, so that sums repeat.
---@param count integer at least 1
---@return integer groups
---@return integer span the consecutive elements that each takes
function Work:divide(count)
  local tile = self.group * self.lanes
  local steps = math.max(math.ceil(count / tile / self.groups), self.least_span // tile)
  local span = tile * math.max(math.min(steps, self.most_steps), 1)
  return (count + span - 1) // span, span
end

---Raises if one work-item could not go through the totals of so many groups: llvmpipe ends a loop after 65,535 turns.
---@param q lucl.Queue
---@param what string
---@param groups integer
function work.check_groups(q, what, groups)
  if groups > 65000 and drivers.limits_loop_turns(q.device) then
    errors.raise("%s: there are too many elements for %s, which cuts long loops short", what, q.device.name)
  end
end

---Has the next command wait for all before it, even where the queue is out of order.
---@param q lucl.Queue
function work.order(q)
  if q.out_of_order then q:barrier() end
end

---A kernel that timelines and errors show under another name.
---@param plain lucl.Kernel
---@param name string
---@return lucl.Kernel
local function renamed(plain, name)
  if name == plain.name then return plain end
  local kernel = core.new_kernel(plain.program, name, false, plain.name)
  local parameters = signature.metadata(plain.program).signatures[plain.name]
  if parameters then core.set_signature(kernel, parameters) end
  core.data(kernel).args = plain.args
  return kernel
end

---Enqueues a kernel after all that is in the queue, and before all that follows.
---@param q lucl.Queue
---@param entry string the kernel's name in the source
---@param name string? what a timeline calls it instead
---@param groups integer
---@param ... any its arguments
function Work:launch(q, entry, name, groups, ...)
  name = name or entry
  local by_name = self.kernels[entry] or setmetatable({}, { __mode = "v" }) -- weak, since each call may have a new name
  local kernel = by_name[name] or renamed(cache.kernel(q, self.source, entry), name)
  self.kernels[entry], by_name[name] = by_name, kernel
  work.order(q)
  q:submit(kernel, groups * self.group, ...)
  work.order(q)
end

---@type table<lucl.Queue, table<string, any>>
local by_queue = setmetatable({}, { __mode = "k" })

---A table that lives as long as the queue.
---@param q lucl.Queue
---@param purpose string
---@return table
function work.kept(q, purpose)
  local all = by_queue[q] or {}
  by_queue[q], all[purpose] = all, all[purpose] or {}
  return all[purpose]
end

---Calls a method of the queue, and keeps its commands out of any timeline.
---@param q lucl.Queue
---@param method string
---@param ... any
---@return any ...
function work.quietly(q, method, ...)
  local _ <close> = observer.start()
  return q[method](q, ...)
end

---A buffer of at least this many elements, for the partial results of a call's groups. All calls share it.
---@param q lucl.Queue
---@param element string
---@param count integer
---@param make "buffer"|"pinned"|nil a pinned array instead
---@return any
function work.partials(q, element, count, make)
  make = make or "buffer"
  local kept = work.kept(q, make)
  if not kept[element] or #kept[element] < count then kept[element] = work.quietly(q, make, element, 2 * count) end
  return kept[element]
end

---Reads partials into pinned memory, which is quickest. The array is good until the next such read.
---@param q lucl.Queue
---@param buffer lucl.Buffer
---@param first integer
---@param count integer
---@return lucl.Array
function work.read(q, buffer, first, count)
  local element, buffers, arrays = tostring(buffer.type), work.kept(q, "buffer"), work.kept(q, "pinned")
  local pinned = work.partials(q, element, count, "pinned")
  -- The wait runs event handlers, and a call that one of them makes must take other memory.
  buffers[element], arrays[element] = nil, nil
  local array = q:read(buffer, { into = pinned:slice(1, count), first = first, count = count })
  buffers[element], arrays[element] = buffer, pinned
  return array
end

return work
