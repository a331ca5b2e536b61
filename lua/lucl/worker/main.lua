-- The program that a worker process runs: it answers its parent's requests, one at a time, until the pipe closes.
local CHANNEL, STORE = 3, 4 -- descriptors

if ... then return end -- required, not run

local core = require "lucl.core"
core.tether()

local Handlers = require "lucl.worker.handlers"
local serialize = require "lucl.serialize"
local uv = require "luv"

---@param message table
local function send(message)
  local bytes = serialize.frame(message)
  while #bytes > 0 do
    bytes = bytes:sub(assert(uv.fs_write(CHANNEL, bytes)) + 1)
  end
end

send { tethered = true }

local handlers = Handlers.new(STORE, function(limit, extra)
  send { limit = limit, extra = extra }
end)

local feed = serialize.reader(function(request)
  local answer, failure = handlers:call(request[1], request[2])
  if not request.unanswered then send { answer = answer, failure = failure } end
end)

repeat
  local chunk = uv.fs_read(CHANNEL, 1 << 18) or ""
  feed(chunk)
until chunk == ""
-- Intel's driver can hang in exit.
uv.kill(uv.os_getpid(), "sigkill")
