-- `q:scan`: the running sum, least or greatest value.
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local kernels = require "lucl.compute.kernels"
local operands = require "lucl.compute.operands"
local options = require "lucl.options"
local prefixes = require "lucl.algorithms.prefixes"
local results = require "lucl.compute.results"
local tables = require "lucl.tables"

---@class lucl.ScanOptions: lucl.ComputeOptions
---@field exclusive? boolean

local OPERATIONS = options.one_of { "sum", "min", "max" }
local RULES = tables.copy(operands.RULES, { exclusive = "boolean" })

---Integers are summed without a sign, so that they wrap. A wider result makes the sum wider too. No integer holds
---every sum of longs, so for a real result they are summed as reals.
---@param value_type string
---@param stored string
---@return lucl.Prefixes
local function summing(value_type, stored)
  local parts = { join = "a + b", identity = "0", rounds = 0, sum = "uint" }
  if operands.is_real(value_type) or value_type:find "long" and operands.is_real(stored) then
    parts.sum, parts.rounds = (stored == "double" or value_type == "double") and "double" or "float", 1
  elseif value_type:find "long" or stored:find "long" or operands.is_real(stored) then
    parts.sum = "ulong"
  end
  local is_signed = parts.rounds == 0 and not value_type:find "^u"
  parts.emit = ("STORE((%s)prefix, at)"):format(is_signed and parts.sum:sub(2) or parts.sum)
  return parts
end

---@param value_type string
---@param operation "min"|"max"
---@return lucl.Prefixes
local function comparing(value_type, operation)
  local parts = { rounds = 0, emit = "STORE(prefix, at)" }
  parts.sum = core.builtin_sizes[value_type] < 4 and "int" or value_type
  parts.join = ("b %s a || b != b ? b : a"):format(operation == "min" and "<" or ">")
  if operands.is_real(value_type) then
    parts.identity = operation == "min" and "INFINITY" or "-INFINITY"
  elseif operation == "max" and value_type:find "^u" then
    parts.identity = "0"
  else
    parts.identity = value_type:upper():gsub("SHORT", "SHRT") .. (operation == "min" and "_MAX" or "_MIN")
  end
  return parts
end

---@type lucl.KernelKind
local KIND = {
  takes_scalars = true,
  write = function(kernel, device)
    local operation, exclusive = kernel.call.variant:match "(%l+) (%d)"
    local value_type, sums = kernel.value_type, operation == "sum"
    local sum_type = core.builtin_sizes[value_type] < 4 and "int" or value_type
    kernel.stored = kernel.stored or sums and sum_type or kernel.data_type or value_type
    local parts = sums and summing(value_type, kernel.stored) or comparing(value_type, operation)
    parts.name, parts.term, parts.prepare, parts.hold, parts.exclusive = "scan", "VALUE(at)", "", "", exclusive
    parts.waits = drivers.lets_groups_wait(device) and 1 or 0
    return prefixes.write(kernel, device, parts)
  end,
}

---@param q lucl.Queue
---@param operation "sum"|"min"|"max"
---@param text string|lucl.Elements
---@param inputs lucl.Inputs|lucl.ScanOptions|nil
---@param settings lucl.ScanOptions?
---@return lucl.Elements
return function(q, operation, text, inputs, settings)
  errors.expect(q, "queue", "what scan is called on (with ':')")
  if not OPERATIONS.accepts(operation) then
    errors.raise("scan: the operation must be %s, got %s", OPERATIONS.words, errors.show(operation))
  end
  text, inputs, settings = operands.expression_or_elements("scan", RULES, text, inputs, settings)
  local call = { what = "scan", kind = KIND, text = text, stored = results.chosen_type("scan", settings) }
  call.variant = operation .. (settings.exclusive and " 1" or " 0")
  local kernel, into = kernels.get(q, call, inputs), settings.into
  local arguments <close> = operands.upload(q, kernel, inputs, settings.count, into)
  local out = results.target(q, into, kernel.stored, arguments.count, arguments, arguments.by_element)
  if arguments.count > 0 then prefixes.scan(q, kernel, settings.name, arguments, out) end
  return results.deliver(q, out, into, arguments)
end
