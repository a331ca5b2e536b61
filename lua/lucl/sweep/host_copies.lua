-- Host copies of the buffers among a sweep's arguments and expected outputs. Workers cannot reach the buffers.
local cl = require "lucl"
local core = require "lucl.core"
local fingerprint = require "lucl.sweep.fingerprint"

local PIECES, PIECE_LENGTH = 32, 1024 -- of a large buffer, which are read to see whether it has changed

---@param queue lucl.Queue
---@param buffer lucl.Buffer
---@param copy lucl.Array
---@return boolean
local function seems_unchanged(queue, buffer, copy)
  local count = math.min(PIECE_LENGTH, #buffer)
  for piece = 0, PIECES - 1 do
    local first = 1 + (#buffer - count) * piece // (PIECES - 1)
    local found <close> = queue:read(buffer, { first = first, count = count })
    if found:bytes() ~= copy:slice(first, count):bytes() then return false end
  end
  return true
end

---A function that gives a buffer's present contents. Like a large array, a large buffer is read whole when first
---seen, and again whenever a sample of it has changed.
---@return fun(buffer: lucl.Buffer): lucl.Array
return function()
  local copies = setmetatable({}, { __mode = "k" })
  return function(buffer)
    local context <close> = core.context_of(buffer)
    local queue <close> = cl.queue(context)
    core.finish_context(context)
    local copy = copies[buffer]
    if copy and seems_unchanged(queue, buffer, copy) then return copy end
    copy = queue:read(buffer)
    if buffer.size > fingerprint.WHOLE_LIMIT then copies[buffer] = copy end
    return copy
  end
end
