-- Runs a sweep's activities side by side as coroutines, each waiting for a condition of its own. Callbacks from libuv
-- only note what happened; all decisions, and all of the user's functions, run here.
local core = require "lucl.core"
local uv = require "luv"

local TICK = 50 -- milliseconds between looks at the clock, when nothing else happens

---@class lucl.pool.Loop
---@field private activities {thread: thread, ready: (fun(): any)?}[]
---@field private timer userdata
---@field interrupted boolean
---@field on_tick fun()
local Loop = {}
Loop.__index = Loop

---@param terminate boolean? Whether SIGTERM stops the sweep as Ctrl-C does
---@return lucl.pool.Loop
function Loop.new(terminate)
  local self = setmetatable({ activities = {}, interrupted = false, on_tick = function() end }, Loop)
  self.timer = uv.new_timer()
  uv.timer_start(self.timer, TICK, TICK, function() end)
  core.catch_signals(terminate or false)
  return self
end

---Suspends the calling activity until `ready` returns a true value, or for one round without it.
---@param ready (fun(): any)?
function Loop.wait(ready)
  if not (ready and ready()) then coroutine.yield(ready) end
end

---@param body fun()
function Loop:start(body)
  table.insert(self.activities, { thread = coroutine.create(body) })
end

---Runs each of `bodies` as an activity, and waits for them all.
---@param bodies fun()[]
function Loop:together(bodies)
  local running = #bodies
  for _, body in ipairs(bodies) do
    self:start(function()
      body()
      running = running - 1
    end)
  end
  Loop.wait(function()
    return running == 0
  end)
end

---Runs `main` and whatever it starts, until `main` returns or a signal arrives. Any activity's error is raised here.
---@param main fun()
function Loop:run(main)
  self:start(main)
  local first = self.activities[#self.activities].thread
  while coroutine.status(first) ~= "dead" do
    local progressed = false
    for _, activity in ipairs(table.move(self.activities, 1, #self.activities, 1, {})) do
      self.interrupted = core.caught_signal()
      if self.interrupted then return end
      if not activity.ready or activity.ready() then
        local ok, ready = coroutine.resume(activity.thread)
        if not ok then error(ready, 0) end
        activity.ready = ready
        progressed = true
      end
    end
    for i = #self.activities, 1, -1 do
      if coroutine.status(self.activities[i].thread) == "dead" then table.remove(self.activities, i) end
    end
    self.on_tick()
    if not progressed then uv.run "once" end
    -- Answers that arrived while this process was busy or suspended must be seen before any deadline is.
    uv.run "nowait"
  end
end

function Loop:__close()
  core.release_signals()
  uv.close(self.timer)
  uv.run "nowait"
end

return Loop
