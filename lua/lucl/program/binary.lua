-- Saved binaries. A driver may crash on a damaged one, and Intel keeps no signatures in its own, so the driver's
-- bytes are wrapped: MAGIC, a version (4 bytes), a checksum of the rest (8 bytes), then one encoded table.
local compiler = require "lucl.program.compiler"
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local signature = require "lucl.program.signature"
local tables = require "lucl.tables"
local types = require "lucl.program.type_names"

local binary = {}

local MAGIC, VERSION = "lucl binary\n", 1
local HEADER = "<c" .. #MAGIC .. "I4i8"

---Each value is a letter and its data: `s` a length and a string, `i` an integer, `T` and `F` nothing, `t` a count and
---that many keys and values, `y` the description of a type.
---@param value any
---@param pieces string[]
local function encode(value, pieces)
  if type(value) == "userdata" then
    pieces[#pieces + 1] = "y"
    return encode(types.describe(value), pieces)
  elseif type(value) == "table" then
    local keys = tables.sorted_keys(value)
    pieces[#pieces + 1] = ("<c1I4"):pack("t", #keys)
    for _, key in ipairs(keys) do
      encode(key, pieces)
      encode(value[key], pieces)
    end
  elseif type(value) == "boolean" then
    pieces[#pieces + 1] = value and "T" or "F"
  elseif type(value) == "string" then
    pieces[#pieces + 1] = ("<c1s8"):pack("s", value)
  else
    pieces[#pieces + 1] = ("<c1i8"):pack("i", value)
  end
end

---@param bytes string
---@param at integer
---@return any value
---@return integer next
local function decode(bytes, at)
  local letter = bytes:sub(at, at)
  if letter == "T" or letter == "F" then return letter == "T", at + 1 end
  if letter == "s" or letter == "i" then return ("<" .. letter .. "8"):unpack(bytes, at + 1) end
  if letter == "y" then
    local description, after = decode(bytes, at + 1)
    return types.from(description), after
  end
  assert(letter == "t")
  local value = {}
  local count, position = ("<I4"):unpack(bytes, at + 1)
  for _ = 1, count do
    local key, after_key = decode(bytes, position)
    value[key], position = decode(bytes, after_key)
  end
  return value, position
end

---@param device lucl.Device
---@return string
local function identify(device)
  return ("%s, driver %s"):format(device.name, device.driver_version)
end

---@param program lucl.Program
---@return string
function binary.save(program)
  for _, kernel in ipairs(signature.kernels(program)) do
    kernel:release()
  end
  local pieces, saved = {}, { device = identify(program.device), knowledge = signature.metadata(program) }
  saved.bytes = program:driver_binary()
  -- PTX is assembled when it is loaded, which is when options such as -cl-nv-maxrregcount act.
  if drivers.compiles_to_ptx(program.device) then saved.flags = core.data(program).flags end
  encode(saved, pieces)
  local body = table.concat(pieces)
  return HEADER:pack(MAGIC, VERSION, core.checksum(body)) .. body
end

---@param queue lucl.Queue
---@param bytes string from program:binary()
---@return lucl.Program
function binary.load(queue, bytes)
  errors.expect(queue, "queue", "what load_binary is called on (with ':')")
  errors.expect(bytes, "string", "the binary")
  if bytes:sub(1, #MAGIC - 1) ~= MAGIC:sub(1, -2) then errors.raise "these bytes do not come from program:binary()" end
  local damaged = "the binary is damaged: %s; write and read it whole, in binary mode"
  if #bytes < HEADER:packsize() then errors.raise(damaged, "it is cut short") end
  local magic, version, checksum, start = HEADER:unpack(bytes)
  local body = bytes:sub(start)
  if magic ~= MAGIC or core.checksum(body) ~= checksum then errors.raise(damaged, "its checksum does not match") end
  if version ~= VERSION then
    errors.raise("the binary has format version %d, and this lucl reads %d", version, VERSION)
  end
  local ok, saved = pcall(decode, body, 1)
  if not ok and (saved == "not enough memory" or errors.is_interrupt(saved)) then error(saved, 0) end
  if not ok or type(saved) ~= "table" or type(saved.bytes) ~= "string" or type(saved.knowledge) ~= "table" then
    errors.raise(damaged, "its contents cannot be read")
  end
  local device = queue.device
  if saved.device ~= identify(device) then
    errors.raise(
      "the binary was built for %s, and this is %s; build it again from source",
      saved.device,
      identify(device)
    )
  end
  local flags = type(saved.flags) == "string" and saved.flags or ""
  local program = compiler.finish(
    { flags = flags, units = {} },
    core.build_binary(queue.context, device, flags ~= "" and flags or compiler.late_flags(device), saved.bytes)
  )
  signature.metadata(program, saved.knowledge)
  return program
end

return binary
