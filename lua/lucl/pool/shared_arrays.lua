-- The arrays that a sweep shares with its workers. They lie in one file in memory, called the store.
-- Equal contents are copied in once, however many points use them.
local core = require "lucl.core"
local uv = require "luv"

local PAGE = 4096
local IDLE_LIMIT = 256 << 20 -- bytes kept for arrays that no waiting point uses

---@class lucl.pool.SharedArrays
---@field descriptor integer
---@field in_use integer Bytes that waiting points hold
---@field private entries table<string, {offset: integer, size: integer, users: integer}> By digest
---@field private total integer
---@field private top integer
local SharedArrays = {}
SharedArrays.__index = SharedArrays

---@return lucl.pool.SharedArrays
function SharedArrays.new()
  return setmetatable({ descriptor = core.store_open(), entries = {}, in_use = 0, total = 0, top = 0 }, SharedArrays)
end

---@param size integer
---@return integer
local function pages(size)
  return (size // PAGE + 1) * PAGE
end

---Sets room aside. The file is sparse, so only what is written takes memory.
---@param size integer
---@return integer offset
function SharedArrays:reserve(size)
  self.top = self.top + pages(size)
  return self.top - pages(size)
end

---@param offset integer
---@param size integer
function SharedArrays:discard(offset, size)
  core.store_discard(self.descriptor, offset, pages(size))
end

---Keeps the arrays' present contents until `release`.
---@param arrays table<string, lucl.Array> By digest
---@return table<string, integer> offsets By digest
function SharedArrays:hold(arrays)
  local offsets = {}
  for digest, array in pairs(arrays) do
    local entry = self.entries[digest]
    if not entry then
      entry = { offset = self:reserve(array.size), size = array.size, users = 0 }
      core.store_write(self.descriptor, entry.offset, array)
      self.entries[digest] = entry
      self.total = self.total + pages(array.size)
    end
    if entry.users == 0 then self.in_use = self.in_use + pages(entry.size) end
    entry.users = entry.users + 1
    offsets[digest] = entry.offset
  end
  if self.total - self.in_use > IDLE_LIMIT then
    for digest, entry in pairs(self.entries) do
      if entry.users == 0 then
        self:discard(entry.offset, entry.size)
        self.entries[digest] = nil
        self.total = self.total - pages(entry.size)
      end
    end
  end
  return offsets
end

---@param offsets table<string, integer> What `hold` returned
function SharedArrays:release(offsets)
  for digest in pairs(offsets) do
    local entry = self.entries[digest]
    entry.users = entry.users - 1
    if entry.users == 0 then self.in_use = self.in_use - pages(entry.size) end
  end
end

function SharedArrays:close()
  uv.fs_close(self.descriptor)
end

return SharedArrays
