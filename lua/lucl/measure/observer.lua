-- Seeing commands as they are enqueued, and adding up the time that they took.
local core = require "lucl.core"

local observer = {}

---Closing it puts the earlier observers back.
---@class lucl.Observer
---@field outer_command lucl.OnCommand?
---@field outer_wait lucl.OnWait?
local Observer = {}

function Observer:__close()
  core.observe(self.outer_command, self.outer_wait)
end

---With no functions, hides commands from whoever was watching.
---@param on_command lucl.OnCommand?
---@param on_wait lucl.OnWait?
---@return lucl.Observer
function observer.start(on_command, on_wait)
  -- Nothing may allocate once it observes: a finalizer could enqueue before the caller has the observer.
  local self = setmetatable({ outer_command = nil, outer_wait = nil }, Observer)
  self.outer_command, self.outer_wait = core.observe(on_command, on_wait)
  return self
end

---@return lucl.OnCommand?, lucl.OnWait?
function observer.current()
  local on_command, on_wait = core.observe()
  core.observe(on_command, on_wait)
  return on_command, on_wait
end

---Calls `action`, which a recording then shows as one wait of the host instead of thousands of commands.
---@generic T
---@param name string
---@param action fun(): T
---@return T
function observer.as_one(name, action)
  local hidden <close> = observer.start()
  local began = core.now()
  local result = action()
  if hidden.outer_wait then hidden.outer_wait(name, began, core.now()) end
  return result
end

observer.ORDERING = { marker = true, barrier = true, user = true }

---Whether a command of this kind does work on the device, and does not only order others.
---@param kind string
---@return boolean
function observer.does_work(kind)
  return not observer.ORDERING[kind]
end

---@param a {started: integer}
---@param b {started: integer}
---@return boolean
local function starts_before(a, b)
  return a.started < b.started
end

---@param spans {started: integer, ended: integer}[] sorted in place
---@return number seconds in which at least one of them ran
function observer.busy_time(spans)
  -- Those of one queue come in order, and a sort would grow faster than their number.
  for i = 2, #spans do
    if starts_before(spans[i], spans[i - 1]) then
      table.sort(spans, starts_before)
      break
    end
  end
  local total = 0
  local reached = math.mininteger
  for _, span in ipairs(spans) do
    if span.ended > reached then
      total = total + span.ended - math.max(span.started, reached)
      reached = span.ended
    end
  end
  return total * 1e-9
end

return observer
