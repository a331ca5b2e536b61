-- cl.record: the timeline of a stretch of code, from its live events.
local core = require "lucl.core"
local errors = require "lucl.errors"
local observer = require "lucl.measure.observer"
local timeline = require "lucl.measure.timeline"

local record = {}

---A queue or an event that is released, blocked or has failed shows in its commands' problems. Any other error is
---a handler's, or an interrupt.
---@param wait fun(object: any)
---@param object lucl.Queue|lucl.Event
local function wait_if_possible(wait, object)
  local ok, err = pcall(wait, object)
  if ok then return end
  local message, is_drivers = tostring(err), (getmetatable(err) or {}).__name == "lucl.error"
  local is_shown = is_drivers or message:find "has been released" or message:find "this wait would never end"
  if errors.is_interrupt(err) or not is_shown then error(err, 0) end
end

---Calls `action` and then waits for the commands that it enqueued.
---@param action function
---@param ... any its arguments
---@return lucl.Timeline, any ... its results
function record.record(action, ...)
  errors.expect(action, "function", "record: the code to record")
  local builder = timeline.builder()
  local devices = {}
  local names = {}
  local numbers = setmetatable({}, {
    __index = function(known, queue)
      local device = queue.device
      local name = device.name
      table.insert(devices, device)
      table.insert(names, name)
      known[queue] = #devices
      return #devices
    end,
  })
  local origin = math.floor(core.now() * 1e9)
  local cpu = os.clock()
  local outer_command, outer_wait = observer.current()
  local function on_wait(name, began, ended)
    builder:wait(name, math.floor(began * 1e9) - origin, math.floor(ended * 1e9) - origin)
    if outer_wait then outer_wait(name, began, ended) end
  end

  local results
  do
    local _ <close> = observer.start(builder.commands:observer(origin, numbers, outer_command), on_wait)
    results = table.pack(action(...))
  end
  local returned = core.now()
  local _ <close> = observer.start()
  for queue in pairs(numbers) do
    wait_if_possible(queue.finish, queue)
  end
  local ended = core.now()
  local fields = { queues = names, wall = ended - origin * 1e-9, cpu = os.clock() - cpu }
  if #devices > 0 then on_wait("end of recording", returned, ended) end
  for _, event in pairs((builder.commands:settle())) do
    wait_if_possible(event.wait, event)
  end
  timeline.move_to_host_clock(builder.commands, devices)
  return builder:finish(fields), table.unpack(results, 1, results.n)
end

return record
