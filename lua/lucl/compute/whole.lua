-- `cl.whole`: an input that an expression indexes, and the error for an index out of range.
--
-- Such an index gives NaN or 0, and the kernel notes it in a record on the device. Each launch is followed by a read of
-- that record, whose handler raises in the next wait. So no call blocks for the check.
local core = require "lucl.core"
local errors = require "lucl.errors"
local observer = require "lucl.measure.observer"
local work = require "lucl.compute.work"

local whole = {}

---@class lucl.Whole
---@field elements lucl.Elements
local Whole = { __name = "lucl.whole" }

---@param elements lucl.Elements
---@return lucl.Whole
function whole.new(elements)
  local class, released = core.class_of(elements)
  if released or class ~= "array" and class ~= "buffer" then
    errors.raise("cl.whole takes an array or a buffer, got %s", errors.show(elements))
  end
  return setmetatable({ elements = elements }, Whole)
end

---@param value any
---@return any elements the array or buffer in a whole, or else the value itself
function whole.unwrap(value)
  return getmetatable(value) == Whole and value.elements or value
end

---@param what string
---@param name string
---@param index integer
---@param length integer
---@return string
function whole.complaint(what, name, index, length)
  local range = length == 0 and "is empty" or ("has the indices 0 to %d"):format(length - 1)
  return ("%s: the index in %s[%d] is out of range: %s %s"):format(what, name, index, name, range)
end

-- The record is the number of the last call with a bad index, the position of its input, and the index.
whole.SOURCE = [[
static inline int lucl_in_range(long index, long length, int input, global int *record, int call) {
  if ((ulong)index < (ulong)length) return 1;
  if (atomic_xchg(record, call) != call) {
    record[1] = input;
    ((global long *)record)[1] = index;
  }
  return 0;
}
]]
local RECORD = "<i4i4i8"
local SLOTS = 1024 -- in pinned memory, for the reads that are under way

local pending = setmetatable({}, { __mode = "k" }) -- the events of those reads
local WEAK = { __mode = "v" }

---The check of one call.
---@class lucl.IndexCheck
---@field record lucl.Buffer
---@field call integer its number
---@field what string
---@field names string[] of the whole inputs, by position
---@field lengths integer[]
---@field place string the caller's file and line
---@field results lucl.Buffer[] weak: the new buffer that the call returned, which an error releases
---@field copy lucl.Array? of the record, from after the last launch
---@field raised boolean?

---@param q lucl.Queue
---@param what string
---@return lucl.IndexCheck
function whole.new_check(q, what)
  local kept = work.kept(q, "indices")
  if not kept.record then
    kept.slots, kept.reads, kept.read_count, kept.calls = work.quietly(q, "pinned", "int", 4 * SLOTS), {}, 0, 0
    kept.record = work.quietly(q, "buffer", "int", 4)
  end
  kept.calls = kept.calls % 0x7fffffff + 1
  local check = { record = kept.record, call = kept.calls, what = what, names = {}, lengths = {}, place = core.where() }
  check.results = setmetatable({}, WEAK)
  return check
end

---Raises, once, if the call met a bad index. A call that has waited does this itself, since a wait inside an event's
---handler runs no other handler.
---@param check lucl.IndexCheck?
---@param copy lucl.Array? of the record; the newest by default
function whole.verify(check, copy)
  if not check or not check.copy or check.raised then return end
  local call, input, index = RECORD:unpack((copy or check.copy):bytes())
  if call ~= check.call then return end
  check.raised = true
  if check.results[1] then check.results[1]:release() end
  error(check.place .. whole.complaint(check.what, check.names[input], index, check.lengths[input]), 0)
end

---Has the next wait raise if the last launch met a bad index.
---@param q lucl.Queue
---@param check lucl.IndexCheck
function whole.watch(q, check)
  local kept = work.kept(q, "indices")
  local slot = kept.read_count % SLOTS
  local _ <close> = observer.start()
  if kept.reads[slot] then kept.reads[slot]:wait() end
  local copy, event = q:read(check.record, { into = kept.slots:slice(4 * slot + 1, 4), wait = false })
  event:on_complete(function()
    kept.reads[slot], pending[event] = nil, nil
    whole.verify(check, copy)
  end)
  kept.read_count, kept.reads[slot], pending[event], check.copy = kept.read_count + 1, event, true, copy
  work.order(q)
  q:flush() -- Of the commands in one flush, rusticl may call a later one complete before an earlier one.
end

---Raises for a bad index that no wait has shown.
function whole.finish()
  for event in pairs(pending) do
    if event.status ~= "failed" then event:wait() end
  end
end

return whole
