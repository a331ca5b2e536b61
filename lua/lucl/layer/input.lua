-- Gives each run of a program the same standard input.
local core = require "lucl.core"
local errors = require "lucl.errors"
local uv = require "luv"

---@class lucl.layer.Input
---@field private position integer? Where a file was when lucl got it
---@field private saved integer? A nameless file with all that was read from a pipe or a terminal
---@field private has_ended boolean? All of the input is saved. A terminal would give more after its end
---@field private feeder userdata? What the latest run reads from
local Input = {}
Input.__index = Input

local NOT_KEPT = "cannot keep the standard input (%s); TMPDIR chooses where"

---@return lucl.layer.Input
function Input.new()
  local self = setmetatable({}, Input)
  if uv.fs_fstat(0).type == "file" then
    io.stdin:setvbuf "no"
    self.position = io.stdin:seek()
  else
    local saved, path = uv.fs_mkstemp(uv.os_tmpdir() .. "/lucl-XXXXXX")
    if not saved then errors.raise(NOT_KEPT, path) end
    os.remove(path)
    self.saved = saved
  end
  return self
end

---@return integer descriptor For the next run. It stays open until the next call
function Input:open()
  if self.position then io.stdin:seek("set", self.position) end
  if not self.saved then return 0 end
  local problem, descriptor
  if self.feeder then
    self.has_ended, problem = core.stop_feeder(self.feeder)
  end
  if problem then errors.raise(NOT_KEPT, problem) end
  self.feeder, descriptor = core.start_feeder(self.saved, self.has_ended)
  return descriptor
end

function Input:__close()
  if self.feeder then core.stop_feeder(self.feeder) end
  if self.saved then uv.fs_close(self.saved) end
  self.saved = nil
end

return Input
