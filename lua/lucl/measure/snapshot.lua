-- Copies of buffers, images and shared virtual memory, kept on their device.
local cgroup = require "lucl.sensors.cgroup"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local system = require "lucl.sensors.system"

local snapshot = {}

local KINDS = { buffer = true, image = true, svm = true, array = true } -- a kernel takes only a fine-grained array
local SMALL = 16 << 20 -- bytes; not worth a look at the host's memory

---Copies that are not in use. Until they are collected, the next snapshot of the same memory saves an allocation.
---@type table<lucl.Memory, lucl.Memory[]>
local spares = setmetatable({}, { __mode = "kv" })

---@param value any
---@return boolean
function snapshot.is_memory(value)
  local class, released = core.class_of(value)
  return KINDS[class] and not released
end

---Whether snapshots of so many bytes may be taken. The originals and two snapshots then fill three quarters of memory
---at most. On the host, Linux would grant more than there is and then end the process.
---@param device lucl.Device
---@param bytes integer
---@return boolean
function snapshot.fits(device, bytes)
  local memory = device.global_mem_size ---@type number
  if bytes > SMALL and drivers.runs_on_host(device) then
    local available = 1024 * (system.field(system.read "/proc/meminfo", "MemAvailable:") or math.huge)
    memory = math.min(memory, available + bytes, cgroup.memory_limit())
  end
  return bytes <= memory / 4
end

---@class lucl.Snapshot
---@field queue lucl.Queue
---@field memory lucl.Memory
---@field copy lucl.Memory
local Snapshot = {}
Snapshot.__index = Snapshot

---Enqueues the copy between the queue's earlier and later commands, and does not wait for it.
---@param q lucl.Queue
---@param memory lucl.Memory
---@param after? lucl.After
---@return lucl.Snapshot
function snapshot.take(q, memory, after)
  local copy = table.remove(spares[memory] or {})
  if not copy then
    local class = core.class_of(memory)
    copy = (class == "buffer" or class == "image") and q:buffer(memory.type, #memory) or q:svm(memory.type, #memory)
  end
  if q.out_of_order then q:barrier() end
  q:copy(copy, memory, { after = after })
  if q.out_of_order then q:barrier() end
  return setmetatable({ queue = q, memory = memory, copy = copy }, Snapshot)
end

---Puts the contents back, and waits.
function Snapshot:restore()
  if snapshot.is_memory(self.memory) then self.queue:copy(self.memory, self.copy):wait() end
end

function Snapshot:discard()
  local list = spares[self.memory] or {}
  table.insert(list, self.copy)
  spares[self.memory] = list
end

return snapshot
