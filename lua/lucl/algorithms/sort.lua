-- `q:sort`: a stable sort of numbers, which may take values along.
local core = require "lucl.core"
local errors = require "lucl.errors"
local operands = require "lucl.compute.operands"
local options = require "lucl.options"
local radix = require "lucl.algorithms.radix"
local results = require "lucl.compute.results"
local work = require "lucl.compute.work"

---@class lucl.SortOptions
---@field values? lucl.Elements
---@field descending? boolean
---@field into? lucl.Elements|lucl.Elements[] for the keys, or a list of that and one for the values
---@field name? string

local RULES = { values = "array buffer", descending = "boolean", into = "array buffer table", name = "string" }

---@param elements lucl.Elements?
---@return integer bytes of one element, or 0
local function element_size(elements)
  return elements and elements.size // #elements or 0
end

---Enqueues the passes. They alternate between temporary buffers and `out`, so that the last ends in `out`.
---@param q lucl.Queue
---@param from lucl.Buffer[] the keys, and any values
---@param out lucl.Buffer[]
---@param settings lucl.SortOptions
local function enqueue(q, from, out, settings)
  local count, key_type, passes = #from[1], tostring(from[1].type), element_size(from[1])
  local place_type, value_size = count < 1 << 32 and "uint" or "ulong", element_size(from[2])
  local kept, variant = work.kept(q, "sorts"), key_type .. value_size .. place_type
  kept[variant] = kept[variant] or radix.new(q.device, key_type, passes, value_size, place_type)
  local kernels, name, null = kept[variant], settings.name, core.public.null
  local groups, span = kernels:divide(count)
  local is_signed = not (operands.is_real(key_type) or key_type:find "^u")
  local flip = (is_signed and 1 << 8 * passes - 1 or 0) ~ (settings.descending and -1 or 0)
  local places <close> = core.result_buffer(q, place_type, radix.DIGITS * groups)
  local spare_keys <close> = passes > 1 and core.result_buffer(q, key_type, count)
  local spare_values <close> = passes > 1 and from[2] and core.result_buffer(q, from[2].type, count)
  local scanning = { exclusive = true, into = places, name = name }
  for pass = 1, passes do
    local to, shift = (passes - pass) % 2 == 0 and out or { spare_keys, spare_values }, 8 * (pass - 1)
    local moved, values = to[2] or null, from[2] or null
    kernels:launch(q, "sort_count", name, groups, places, from[1], count, span, shift, flip)
    q:scan("sum", places, scanning)
    kernels:launch(q, "sort_move", name, groups, to[1], moved, from[1], values, places, count, span, shift, flip)
    from = to
  end
end

---@param given lucl.Elements[] the keys, and any values
---@param into any
---@return lucl.Elements[] into one for each, or nil
local function check_sides(given, into)
  local keys, values = given[1], given[2]
  local function write_only(elements)
    return core.class_of(elements) == "buffer" and elements.access == "write_only"
  end
  if not core.builtin_sizes[keys.type] or tostring(keys.type):find "%d" then
    errors.raise("sort: the keys must be numbers, got %s; `values` may be of any type", errors.show(keys))
  elseif write_only(keys) or write_only(values) then
    errors.raise "sort: an input is a write_only buffer, which kernels cannot read"
  elseif values and #values ~= #keys then
    errors.raise("sort: the lengths differ: %d for the keys, and %d for `values`", #keys, #values)
  end
  into = type(into) == "table" and into or { into }
  for position, target in pairs(into) do
    if not given[position] or options.mismatch(target, "array buffer") then
      errors.raise "sort: `into` must be an array or a buffer, or a list of one for the keys and one for `values`"
    end
    results.check("sort", target, #keys, given[position].type)
  end
  if core.overlaps(into[1], into[2]) then
    errors.raise "sort: the keys and the values cannot go into the same memory"
  end
  return into
end

---@param q lucl.Queue
---@param keys lucl.Elements
---@param settings lucl.SortOptions?
---@return lucl.Elements sorted
---@return lucl.Elements? moved the values, in the keys' new order
return function(q, keys, settings)
  errors.expect(q, "queue", "what sort is called on (with ':')")
  if options.mismatch(keys, "array buffer") then
    errors.raise("sort: the keys must be an array or a buffer, got %s", errors.show(keys))
  end
  settings = options.check(core.class_of(settings) ~= "event" and settings or nil, RULES, "sort")
  local given, out, count = { keys, settings.values }, {}, #keys
  local into = check_sides(given, settings.into)
  local from <close> = operands.to_device(q, { keys, settings.values })
  -- With several passes, the first has read all of the inputs before any writes to `out`.
  local at_risk = count > 0 and element_size(keys) == 1 and from or {}
  for side, elements in ipairs(given) do
    out[side] = results.target(q, into[side], elements.type, count, at_risk)
  end
  if count > 0 then enqueue(q, from, out, settings) end
  for side in ipairs(given) do
    out[side] = results.deliver(q, out[side], into[side], from)
  end
  if given[2] then return out[1], out[2] end
  return out[1]
end
