-- One worker process, as its parent sees it: requests with deadlines, pausing, and an account of how it died.
local Loop = require "lucl.pool.loop"
local Worker = require "lucl.pool.worker"
local core = require "lucl.core"
local errors = require "lucl.errors"
local failures = require "lucl.worker.failure"
local files = require "lucl.files"
local serialize = require "lucl.serialize"
local uv = require "luv"

local KEPT_OUTPUT = 2000 -- bytes of a worker's stderr that a crash's message may quote
local STARTING_SECONDS = 60

local SIGNALS = {}
for name, meaning in pairs {
  SIGSEGV = "invalid memory access",
  SIGBUS = "invalid memory access",
  SIGFPE = "arithmetic fault",
  SIGILL = "illegal instruction",
  SIGTRAP = "trap",
  SIGABRT = "aborted",
  SIGXFSZ = "over the file size limit",
  SIGKILL = "from outside, perhaps for lack of memory",
} do
  SIGNALS[uv.constants[name]] = ("%s (%s)"):format(name, meaning)
end

---@class lucl.pool.Process: lucl.pool.Worker
---@field package handle userdata
---@field package pid integer
---@field package channel userdata
---@field package stderr userdata
---@field package output string
---@field package inbox table[]
---@field package exit {code: integer, signal: integer}?
---@field package limits lucl.pool.Limits
---@field package tethered boolean? The worker has arranged to be killed when its parent dies
---@field package paused_at number?
---@field package paused_for number
local Process = setmetatable({}, Worker)
Process.__index = Process

---This process's environment, with the search paths as they are now and nothing for Lua to run first.
---@return string[]
local function environment()
  local variables, list = uv.os_environ(), {}
  variables.LUA_PATH_5_4, variables.LUA_CPATH_5_4 = package.path, package.cpath
  variables.LUA_INIT, variables.LUA_INIT_5_4 = nil, nil
  -- A worker has one queue. NVIDIA makes a context three times as fast without its other seven channels.
  variables.CUDA_DEVICE_MAX_CONNECTIONS = variables.CUDA_DEVICE_MAX_CONNECTIONS or "1"
  for name, value in pairs(variables) do
    list[#list + 1] = name .. "=" .. value
  end
  return list
end

---@param store integer The descriptor of the shared arrays
---@param limits lucl.pool.Limits
---@return lucl.pool.Process
function Process.new(store, limits)
  local self = setmetatable({ alive = true, output = "", inbox = {}, paused_for = 0, limits = limits }, Process)
  local lua = os.getenv "LUCL_LUA" or uv.exepath()
  self.channel = uv.new_pipe()
  self.stderr = uv.new_pipe()
  self.handle, self.pid = uv.spawn(lua, {
    args = { assert(package.searchpath("lucl.worker.main", package.path)) },
    env = environment(),
    stdio = { nil, nil, self.stderr, self.channel, store },
    detached = true, -- its own process group: Ctrl-C is for the parent, and a kill reaches a driver's linker too
  }, function(code, signal)
    self.exit = { code = code, signal = signal }
    self.alive = false
    self.settled_at = core.now()
    uv.close(self.handle)
  end)
  if not self.handle then
    uv.close(self.channel)
    uv.close(self.stderr)
    errors.raise("cannot start a worker with %s: %s", lua, self.pid)
  end
  local feed = serialize.reader(function(message)
    if not message.tethered then return table.insert(self.inbox, message) end
    self.tethered = true
    if self.paused_at then self:pause() end
  end)
  uv.read_start(self.channel, function(_, chunk)
    if chunk and not pcall(feed, chunk) then self:kill() end
  end)
  uv.read_start(self.stderr, function(_, chunk)
    if chunk then self.output = (self.output .. chunk):sub(-KEPT_OUTPUT) end
  end)
  return self
end

---Seconds on a clock that stands still while the worker is paused.
---@private
---@return number
function Process:clock()
  return (self.paused_at or core.now()) - self.paused_for
end

---@private
---@return lucl.worker.Failure
function Process:exit_failure()
  local signal = self.exit.signal
  local message = "the process was killed by " .. (SIGNALS[signal] or ("signal " .. signal))
  if signal == 0 then message = ("the process exited with code %d"):format(self.exit.code) end
  local output = self.output:match "^%s*(.*%S)"
  if output then message = message .. "\n" .. output end
  local transient = signal == uv.constants.SIGKILL or failures.names_shortage(message)
  return { status = "crash", message = message, fatal = true, doubtful = transient, transient = transient }
end

---Calls one of the worker's handlers, without waiting for an answer.
---@param method string
---@param request any
function Process:send(method, request)
  uv.write(self.channel, serialize.frame { method, request, unanswered = true })
end

---Calls one of the worker's handlers and waits for the answer. The deadline starts as `build_timeout` from now.
---Before each step, the worker sends a message that names a limit, and the deadline starts again with that.
---@param method string
---@param request any
---@return any answer
---@return lucl.worker.Failure? failure
function Process:call(method, request)
  self.output = ""
  if self.alive then uv.write(self.channel, serialize.frame { method, request }) end
  local message = { limit = "build_timeout", extra = method == "open" and STARTING_SECONDS or 0 }
  local limit, failure
  while message and message.limit do
    limit = message.limit
    local deadline = self:clock() + self.limits[limit] + (message.extra or 0)
    Loop.wait(function()
      return self.inbox[1] or self.exit or self:clock() > deadline
    end)
    message = table.remove(self.inbox, 1)
  end
  if message then
    failure = message.failure
  elseif self.exit then
    failure = self:exit_failure()
  else
    local text = (limit == "timeout" and "did not finish within %g s" or "the build did not finish within %g s")
    failure = { status = "timeout", message = text:format(self.limits[limit]), fatal = true }
  end
  if failure and failure.fatal then self:kill() end
  return message and message.answer, failure
end

---A process that is stopped before it is tethered would outlive a killed parent, so the signal waits until it is.
function Process:pause()
  if not self.alive then return end
  self.paused_at = self.paused_at or core.now()
  if self.tethered then uv.kill(self.pid, "sigstop") end
end

function Process:resume()
  if not self.paused_at then return end
  self.paused_for = self.paused_for + core.now() - self.paused_at
  self.paused_at = nil
  if self.alive then uv.kill(self.pid, "sigcont") end
end

---Whether a paused worker's children have ended. PoCL starts a linker, which is left to finish: nothing would wake
---a stopped one after a kill.
---@return boolean
function Process:is_quiet()
  if not (self.paused_at and self.alive) then return true end
  local folder = ("/proc/%d/task/"):format(self.pid)
  local threads = uv.fs_scandir(folder)
  while threads do
    local thread = uv.fs_scandir_next(threads)
    if not thread then break end
    for child in (files.read(folder .. thread .. "/children") or ""):gmatch "%d+" do
      if (files.read("/proc/" .. child .. "/stat") or ""):find "%) [RSD] " then return false end
    end
  end
  return true
end

---@param niceness integer
function Process:lower_priority(niceness)
  uv.os_setpriority(self.pid, math.max(niceness, uv.os_getpriority(self.pid) or 0))
end

function Process:kill()
  if not self.exit then
    uv.kill(-self.pid, "sigkill")
    self.settled_at = nil
  end
  self.alive = false
  if not uv.is_closing(self.channel) then
    uv.close(self.channel)
    uv.close(self.stderr)
  end
end

---@return boolean
function Process:has_exited()
  return self.exit ~= nil
end

return Process
