-- `q:compute`: an OpenCL C expression for each element.
local errors = require "lucl.errors"
local kernels = require "lucl.compute.kernels"
local operands = require "lucl.compute.operands"
local options = require "lucl.options"
local results = require "lucl.compute.results"
local work = require "lucl.compute.work"

---@class lucl.ComputeOptions
---@field into? lucl.Elements
---@field type? string
---@field count? integer
---@field name? string

-- All lanes are read before any is written, since the output may be an input. The source is written before the value's
-- type is known, so the compiler chooses fewer lanes for a wide one.
local SOURCE = [[
#undef LANES
#define LANES (sizeof(Value) <= 4 ? LUCL_LANES : (int)((4 * LUCL_LANES + sizeof(Value) - 1) / sizeof(Value)))
KERNEL compute(global void *out, PARAMETERS) {
  FIND_SPAN;
  WHILE_LANES_FIT {
    Value values[LANES];
    EACH_LANE values[lane] = VALUE(at + lane * GROUP);
    EACH_LANE STORE(values[lane], at + lane * GROUP);
  }
  for (; at < end; at += GROUP) STORE(VALUE(at), at);
}
]]

---@type lucl.KernelKind
local KIND = {
  takes_any_type = true,
  write = function(_, device)
    return SOURCE, work.new(device, "compute", 4)
  end,
}

---@param q lucl.Queue
---@param text string
---@param inputs lucl.Inputs?
---@param settings lucl.ComputeOptions?
---@return lucl.Elements
return function(q, text, inputs, settings)
  errors.expect(q, "queue", "what compute is called on (with ':')")
  settings = options.check(settings, operands.RULES, "compute")
  inputs = inputs or {}
  local into, stored = settings.into, results.chosen_type("compute", settings)
  local kernel = kernels.get(q, { what = "compute", kind = KIND, text = text, stored = stored }, inputs)
  local arguments <close> = operands.upload(q, kernel, inputs, settings.count, into)
  local out = results.target(q, into, kernel.stored, arguments.count, arguments, arguments.by_element)
  if arguments.count > 0 then kernel:launch(q, "compute", settings.name, arguments, out) end
  return results.deliver(q, out, into, arguments, arguments.shape)
end
