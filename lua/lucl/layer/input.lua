-- Gives each run of a program the same standard input.
local errors = require "lucl.errors"
local uv = require "luv"

---@class lucl.layer.Input
---@field private position integer? Where a file was when lucl got it
---@field private saved integer? A nameless file with all that was read from a pipe or a terminal
---@field private has_ended boolean? All of the input is saved. A terminal would give more after its end
---@field private pipe integer? What the latest run reads from
---@field private feeder userdata? The process that writes to it
local Input = {}
Input.__index = Input

local REPLAY = "trap '' HUP USR1 USR2 TTIN; cat /dev/fd/3"
-- A pipe that never ends is read only as far as the program reads. tee writes to its standard output first, so the
-- program sees nothing that is not saved.
local PASS_ON = " && exec tee /dev/fd/4 4>&1 >> /dev/fd/3"

---@return lucl.layer.Input
function Input.new()
  local self = setmetatable({}, Input)
  if uv.fs_fstat(0).type == "file" then
    io.stdin:setvbuf "no"
    self.position = io.stdin:seek()
  else
    local saved, path = uv.fs_mkstemp(uv.os_tmpdir() .. "/lucl-XXXXXX")
    if not saved then errors.raise("cannot keep the standard input (%s); TMPDIR chooses where", path) end
    os.remove(path)
    self.saved = saved
  end
  return self
end

---@private
function Input:stop_feeding()
  if not self.pipe then return end
  uv.fs_close(self.pipe)
  self.pipe = nil
  if self.feeder then uv.process_kill(self.feeder, "sigkill") end
  while self.feeder do
    uv.run "once"
  end
  uv.run "nowait" -- luv crashes at exit unless the loop has seen a handle close
end

---@return integer descriptor For the next run. It stays open until the next call
function Input:open()
  if self.position then io.stdin:seek("set", self.position) end
  if not self.saved then return 0 end
  self:stop_feeding()
  local pipe = assert(uv.pipe())
  local script = self.has_ended and REPLAY or REPLAY .. PASS_ON
  local options = { args = { "-c", script }, stdio = { 0, pipe.write, 2, self.saved } }
  local feeder, why = uv.spawn("/bin/sh", options, function(code, signal)
    self.has_ended = self.has_ended or code == 0 and signal == 0
    uv.close(self.feeder)
    self.feeder = nil
  end)
  uv.fs_close(pipe.write)
  self.pipe, self.feeder = pipe.read, feeder
  if not feeder then errors.raise("cannot repeat the standard input: %s", why) end
  return self.pipe
end

function Input:__close()
  self:stop_feeding()
  if self.saved then uv.fs_close(self.saved) end
  self.saved = nil
end

return Input
