-- Programs from SPIR-V.
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local errors = require "lucl.errors"
local flags = require "lucl.source.flags"
local options = require "lucl.options"

local spirv = {}

---Whether the words are a SPIR-V header and then whole instructions. Drivers trust that they are.
---@param bytes string
---@return boolean
local function is_spirv(bytes)
  if #bytes <= 20 or #bytes % 4 ~= 0 or bytes:sub(1, 4) ~= "\3\2\35\7" then return false end
  local at, opcode, words = 21, nil, nil
  while at <= #bytes and words ~= 0 do
    opcode, words = ("<I2I2"):unpack(bytes, at)
    at = at + 4 * words
  end
  local function_end = 56
  return at == #bytes + 1 and opcode == function_end
end

---@param queue lucl.Queue
---@param bytes string
---@param settings { options: string|string[]|nil }?
---@return lucl.Program
function spirv.load(queue, bytes, settings)
  errors.expect(queue, "queue", "what load_il is called on (with ':')")
  errors.expect(bytes, "string", "the SPIR-V module")
  local driver_flags = flags.read(nil, options.check(settings, { "options" }, "load_il").options).rest
  if not is_spirv(bytes) then errors.raise "these bytes are not a whole SPIR-V module" end
  if not (queue.device.il_version or ""):find "SPIR%-V" then
    error(core.driver_error(-59, "clCreateProgramWithIL", queue.device.name .. " does not support SPIR-V"))
  end
  local fields = { flags = driver_flags, units = {}, is_signless = true }
  return compiler.finish(
    fields,
    core.build_il(queue.context, queue.device, driver_flags .. compiler.ARGUMENT_INFO, bytes)
  )
end

return spirv
