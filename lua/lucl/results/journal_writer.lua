-- Appends to a journal, which it holds locked. Each record is one write, so a kill can cut only the last line.
local core = require "lucl.core"
local errors = require "lucl.errors"
local journal = require "lucl.results.journal"
local uv = require "luv"

local SYNC_INTERVAL = 1 -- seconds
local UNWRITTEN = "cannot write to the journal %s (%s); its rows so far are safe, and a rerun resumes them"

---@class lucl.JournalWriter
---@field contents lucl.journal.Contents What the journal held when it was opened
---@field path string?
---@field private descriptor integer?
---@field signal userdata?
---@field private synced number
local JournalWriter = {}
JournalWriter.__index = JournalWriter

---@param path string? Without one, nothing is kept
---@return lucl.JournalWriter
function JournalWriter.open(path)
  local self = setmetatable({ path = path, contents = journal.empty(), synced = core.now() }, JournalWriter)
  if not path then return self end
  local existing = uv.fs_stat(path)
  if existing and existing.type ~= "file" then
    local what = existing.type == "directory" and "a folder" or "not a regular file"
    errors.raise("cannot keep the journal in %s: it is %s", path, what)
  end
  local descriptor, why = uv.fs_open(path, "a", tonumber("666", 8))
  if not descriptor then errors.raise("cannot open the journal: %s", why) end
  local ok, contents = pcall(function()
    if not core.lock_file(descriptor) then
      errors.raise("the journal %s is in use by another sweep; nothing was written", path)
    end
    return journal.read(path)
  end)
  if not ok then
    uv.fs_close(descriptor)
    error(contents, 0)
  end
  self.descriptor, self.contents = descriptor, contents
  -- A write past a limit on file sizes must fail as on a full disk, and not kill the process.
  self.signal = uv.new_signal()
  uv.signal_start(self.signal, "sigxfsz", function() end)
  return self
end

---@param kind string
---@param fields table
function JournalWriter:write(kind, fields)
  if not self.descriptor then return end
  local text = self.contents.preamble .. journal.encode(fields, kind)
  self.contents.preamble = ""
  while true do
    local written, why = uv.fs_write(self.descriptor, text)
    if not written then errors.raise(UNWRITTEN, self.path, why) end
    if written == #text then break end
    text = text:sub(written + 1)
  end
  -- A written record outlives the process. Syncing is for a machine that goes down, and bounds that loss in time.
  if kind == "end" or core.now() - self.synced > SYNC_INTERVAL then
    local ok, why = uv.fs_fdatasync(self.descriptor)
    if not ok then errors.raise(UNWRITTEN, self.path, why) end
    self.synced = core.now()
  end
end

function JournalWriter:__close()
  if not self.descriptor then return end
  uv.fs_close(self.descriptor)
  uv.close(self.signal)
  uv.run "nowait"
  self.descriptor = nil
end

return JournalWriter
