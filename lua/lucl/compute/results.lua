-- Where a call's result goes: the option `into`, or else a new buffer or array.
local core = require "lucl.core"
local errors = require "lucl.errors"
local whole = require "lucl.compute.whole"
local work = require "lucl.compute.work"

local results = {}

---Raises unless `into` can take the result.
---@param what string
---@param into lucl.Elements?
---@param count integer? its length, where that is known
---@param element lucl.ElementType? its type, where that is fixed
function results.check(what, into, count, element)
  if not into then return end
  if core.class_of(into) == "buffer" and into.access == "read_only" then
    errors.raise("%s: `into` is a read_only buffer, which kernels cannot write", what)
  elseif (count or #into) ~= #into then
    errors.raise("%s: the lengths differ: %d for the result, and %d for `into`", what, count, #into)
  elseif (element or into.type) ~= into.type then
    errors.raise("%s: the result's type is %s, and `into` is %s", what, element, errors.show(into))
  end
end

---The result's type, where the options choose it.
---@param what string
---@param settings {type: string?, into: lucl.Elements?}
---@return string?
function results.chosen_type(what, settings)
  results.check(what, settings.into, nil, settings.type)
  return settings.into and settings.into.type --[[@as string]] or settings.type
end

local REAL_BITS = { half = 11, float = 24, double = 53 } -- of the significand

---Raises unless a result of this type holds any whole number up to `most`.
---@param what string
---@param stored string
---@param most integer
function results.check_counts(what, stored, most)
  local size = not tostring(stored):find "%d" and core.builtin_sizes[stored]
  local bits = REAL_BITS[stored] or size and 8 * size - (stored:find "^u" and 0 or 1)
  if not bits or most >= 2 ^ bits then
    errors.raise("%s: the result's type, %s, cannot hold each whole number up to %d", what, stored, most)
  end
end

---The buffer for kernels to write: `into` itself, unless they could then overwrite an input before they read it.
---It is not one that is write_only, since a sort and a histogram also read theirs.
---@param q lucl.Queue
---@param into lucl.Elements?
---@param element lucl.ElementType
---@param count integer
---@param inputs any[]
---@param in_place table<any, true>? those inputs that `into` may be
---@return lucl.Buffer
function results.target(q, into, element, count, inputs, in_place)
  local is_safe = into and core.class_of(into) == "buffer" and #into > 0 and (in_place or into.access ~= "write_only")
  for _, input in ipairs(is_safe and inputs or {}) do
    is_safe = is_safe and (rawequal(input, into) and in_place and in_place[input] or not core.overlaps(input, into))
  end
  return is_safe and into --[[@as lucl.Buffer]] or core.result_buffer(q, element, count)
end

local LEAST_SPARE = 1 << 20 -- bytes, as in src/memory/spares.c
local collected_after -- how many commands

---Collects young garbage while the device works, so that the next call can reuse the memory of a dropped result. A call
---with two results does so once: a result that survives two steps becomes old, and only a full collection frees it.
---@param q lucl.Queue
---@param result lucl.Buffer
local function collect_meanwhile(q, result)
  local kilobytes = collectgarbage "count"
  -- A step may take time in proportion to the heap, so the result must be of about its size.
  if not collectgarbage "isrunning" or result.size < math.max(LEAST_SPARE, 512 * kilobytes) then return end
  if collected_after == core.command_count() then return end
  collected_after = core.command_count()
  q:flush()
  collectgarbage("step", kilobytes // 4 + 1)
end

---Gives what kernels wrote to `out` to the caller.
---@param q lucl.Queue
---@param out lucl.Buffer from `results.target`
---@param into lucl.Elements?
---@param inputs lucl.Uploaded
---@param shape integer[]?
---@return lucl.Elements
function results.deliver(q, out, into, inputs, shape)
  if rawequal(out, into) then return out end
  if inputs.on_device and not into then
    core.data(out).shape = shape
    if inputs.check then inputs.check.results[1] = out end
    collect_meanwhile(q, out)
    return out
  end
  local _ <close> = out
  if into and core.class_of(into) == "buffer" then
    if #out > 0 then q:copy(into, out) end
    work.order(q)
    return into
  end
  local array = q:read(out, { into = into })
  whole.verify(inputs.check)
  return into or shape and array:reshape(shape) or array
end

return results
