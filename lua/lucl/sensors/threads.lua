-- The threads on which a CPU driver runs kernels: how long they wait for a core, and which core each gets.
local core = require "lucl.core"
local system = require "lucl.sensors.system"

local threads = {}

---@return integer[] ids of all but the calling thread, in the order made
local function others()
  local ids = {}
  for _, path in ipairs(system.list "/proc/self/task/*") do
    local id = tonumber(path:match "%d+$")
    if id ~= core.thread_id() then ids[#ids + 1] = id end
  end
  table.sort(ids)
  return ids
end

---@param id integer
---@return number? running, number waiting seconds on a core, and ready for one
local function times_of(id)
  local running, waiting = (system.read(("/proc/self/task/%d/schedstat"):format(id), 64) or ""):match "^(%d+) (%d+)"
  return running and running * 1e-9, (waiting or 0) * 1e-9
end

---Starts counting.
---@return fun(): number? longest the seconds that the worst-off thread has since waited for other work to leave a core
function threads.count_waiting()
  local caller = core.thread_id()
  local before = {}
  for _, id in ipairs(others()) do
    before[id] = select(2, times_of(id))
  end
  local caller_ran = times_of(caller)
  return function()
    if not caller_ran then return nil end
    -- Waiting for the calling thread, while it enqueues, is not waiting for other work.
    local excused = (times_of(caller) or caller_ran) - caller_ran
    local longest = 0
    for id, waited in pairs(before) do
      longest = math.max(longest, select(2, times_of(id)) - waited - excused)
    end
    return longest
  end
end

---@return integer[] cores on which this process may run
function threads.cores()
  return core.get_affinity(core.thread_id()) or {}
end

---Gives each thread one of the process's cores, in turn. A driver makes its threads one after another, so they get
---different ones. A thread that somebody has already pinned is left alone.
---@return fun() unpin
function threads.pin()
  local cpus = threads.cores()
  local pinned = {}
  for i, id in ipairs(others()) do
    local own = core.get_affinity(id) or {}
    if #own == #cpus and core.set_affinity(id, { cpus[(i - 1) % #cpus + 1] }) then pinned[id] = own end
  end
  return function()
    for id, own in pairs(pinned) do
      core.set_affinity(id, own)
    end
  end
end

return threads
