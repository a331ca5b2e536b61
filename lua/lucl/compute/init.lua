-- `q:compute`: an OpenCL C expression for each element.
local core = require "lucl.core"
local errors = require "lucl.errors"
local kernels = require "lucl.compute.kernels"
local operands = require "lucl.compute.operands"
local options = require "lucl.options"

---@class lucl.ComputeOptions
---@field into? lucl.Elements
---@field type? string
---@field count? integer

local RULES = { into = "array buffer", type = "string", count = operands.COUNT_RULE }

---@param settings lucl.ComputeOptions
---@return lucl.ResultSize|{type: string?}
local function described_result(settings)
  local into, count = settings.into, math.tointeger(settings.count)
  if not into then return { count = count, counted_by = "`count`", type = settings.type } end
  if (settings.type or into.type) ~= into.type then
    errors.raise("compute: `type` is %s, and `into` is %s", settings.type, errors.show(into))
  elseif (count or #into) ~= #into then
    errors.raise("compute: the lengths differ: %d for `count`, and %d for `into`", count, #into)
  elseif core.class_of(into) == "buffer" and into.access == "read_only" then
    errors.raise "compute: `into` is a read_only buffer, which kernels cannot write"
  end
  return { count = #into, counted_by = "`into`", type = into.type, into = into }
end

---Whether writing one element of `into` could change another element of an input.
---@param into lucl.Buffer
---@param arguments lucl.Uploaded
---@return boolean
local function overlaps(into, arguments)
  for _, input in ipairs(arguments) do
    if input ~= into and core.overlaps(input, into) then return true end
  end
  return false
end

---@param q lucl.Queue
---@param text string
---@param inputs lucl.Inputs?
---@param settings lucl.ComputeOptions?
---@return lucl.Elements
return function(q, text, inputs, settings)
  errors.expect(q, "queue", "what compute is called on (with ':')")
  settings = options.check(settings, RULES, "compute")
  inputs = inputs or {}
  local result, into = described_result(settings), settings.into
  local kernel = kernels.get(q, { what = "compute", text = text, stored = result.type }, inputs)
  local arguments <close> = operands.upload(q, kernel.operands, inputs, result, "compute")
  if arguments.count == 0 then
    local empty = core.public.array(kernel.stored, 0)
    return into or arguments.shape and empty:reshape(arguments.shape) or empty
  end

  local into_buffer = core.class_of(into) == "buffer" and into --[[@as lucl.Buffer|false]]
  if into_buffer and not overlaps(into_buffer, arguments) then
    kernel:launch(q, into_buffer, arguments)
    return into_buffer
  end
  local out = q:buffer(kernel.stored, arguments.count)
  kernel:launch(q, out, arguments)
  if kernel.operands.on_device and not into then return out end
  local _ <close> = out
  if into_buffer then
    q:copy(into_buffer, out):wait()
    return into_buffer
  end
  local array = q:read(out, { into = into })
  if arguments.shape and not into then return array:reshape(arguments.shape) end
  return array
end
