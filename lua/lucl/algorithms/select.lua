-- `q:select`: an expression's values where a condition holds. A scan of the condition gives each its place.
local errors = require "lucl.errors"
local kernels = require "lucl.compute.kernels"
local operands = require "lucl.compute.operands"
local options = require "lucl.options"
local prefixes = require "lucl.algorithms.prefixes"
local results = require "lucl.compute.results"
local work = require "lucl.compute.work"

---@type lucl.KernelKind
local KIND = {
  takes_any_type = true,
  has_condition = true,
  write = function(kernel, device)
    kernel.stored = kernel.stored or kernel.data_type
    return prefixes.write(kernel, device, {
      name = "select_values",
      sum = kernel.call.variant,
      join = "a + b",
      identity = "0",
      term = "CONDITION(at) != 0",
      hold = "if (terms[lane]) values[lane] = VALUE(at)",
      prepare = "const Sum limit = ((global const Sum *)totals)[group]",
      -- A CPU would mispredict a branch, so it also writes what is not kept. The next kept value replaces that.
      emit = "if ((GROUP == 1 || terms[lane]) && prefix < limit) STORE(values[lane], prefix)",
      exclusive = 1,
      rounds = 0,
      waits = 0,
    })
  end,
}

---@param q lucl.Queue
---@param text string
---@param condition string
---@param inputs lucl.Inputs?
---@param settings lucl.ComputeOptions?
---@return lucl.Elements
---@return integer? count with `into`: how many of its elements were written
return function(q, text, condition, inputs, settings)
  errors.expect(q, "queue", "what select is called on (with ':')")
  settings, inputs = options.check(settings, operands.RULES, "select"), inputs or {}
  local into, stored = settings.into, results.chosen_type("select", settings)
  errors.expect(condition, "string", "select: the condition")
  local function kernel_counting_in(sum)
    local call = { what = "select", kind = KIND, text = text, condition = condition, stored = stored, variant = sum }
    return kernels.get(q, call, inputs)
  end
  local kernel = kernel_counting_in "uint"
  local arguments <close> = operands.upload(q, kernel, inputs, settings.count)
  if arguments.count >= 1 << 32 then kernel = kernel_counting_in "ulong" end

  local count, totals = 0, nil
  if arguments.count > 0 then
    local groups
    totals, groups = prefixes.totals(q, kernel, "select_values", settings.name, arguments)
    count = work.read(q, totals, groups, 1)[1]
  end
  if into and #into < count then
    errors.raise("select: %d elements are kept, and `into` has room for %d", count, #into)
  end
  local out = results.target(q, into, kernel.stored, count, arguments)
  if count > 0 then kernel:launch(q, "select_values", settings.name, arguments, out, totals, 0) end
  local result = results.deliver(q, out, into, arguments)
  if into then return result, count end
  return result
end
