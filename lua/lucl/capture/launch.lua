-- A captured launch as typed values. The kernel's signature says what each argument's bytes are.
local Outputs = require "lucl.worker.outputs"
local cl = require "lucl"
local core = require "lucl.core"
local logs = require "lucl.layer.log"
local signature = require "lucl.program.signature"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local text = require "lucl.text"

local launch = {}

---@type table<lucl.layer.Source, lucl.Program>
local programs = setmetatable({}, { __mode = "k" })

---A buffer or an image.
---@class lucl.capture.Data
---@field name string Of the first parameter that takes it
---@field type lucl.ElementType
---@field type_name string? A struct's, as the source spells it
---@field before lucl.Array
---@field after lucl.Array
---@field is_output boolean The launch changed its values, and not mostly to NaN or infinity, which sweeps refuse
---@field image table? Options for `q:image`

---An argument. It has one of `data`, `scratch`, `null` and `value`.
---@class lucl.capture.Value
---@field name string
---@field data lucl.capture.Data?
---@field part {first: integer, count: integer, type: lucl.ElementType, type_name: string?}? A range of `data`
---@field scratch integer? Elements of local memory
---@field null boolean?
---@field value any
---@field type lucl.ElementType? Of `value`
---@field as string? A type of the same size, where lucl cannot work out the parameter's

---@class lucl.capture.Launch
---@field kernel string
---@field source lucl.layer.Source
---@field device lucl.Device
---@field range lucl.layer.Range
---@field data lucl.capture.Data[]
---@field args lucl.capture.Value[]
---@field has_parts boolean? Some arguments are different views of one memory, and the launch writes to it
---@field has_output boolean?
---@field timeout integer? Seconds for one run in a sweep, where the launch is too long for the default
---@field had_padding boolean? Clearing the padding changed some bytes

local BUFFER, IMAGE_2D, IMAGE_3D, IMAGE_2D_ARRAY, IMAGE_1D, IMAGE_1D_ARRAY =
  0x10F0, 0x10F1, 0x10F2, 0x10F3, 0x10F4, 0x10F5
-- stylua: ignore start
local IMAGE_SIZES = {
  [IMAGE_1D] = { "width" }, [IMAGE_1D_ARRAY] = { "width", "array_size" }, [IMAGE_2D] = { "width", "height" },
  [IMAGE_2D_ARRAY] = { "width", "height", "array_size" }, [IMAGE_3D] = { "width", "height", "depth" },
}
local ORDERS = {
  [0x10B0] = "r", [0x10B1] = "a", [0x10B2] = "rg", [0x10B3] = "ra", [0x10B4] = "rgb", [0x10B5] = "rgba",
  [0x10B6] = "bgra", [0x10B7] = "argb", [0x10B8] = "intensity", [0x10B9] = "luminance", [0x10BC] = "rgbx",
  [0x10BD] = "depth", [0x10C0] = "srgbx", [0x10C1] = "srgba", [0x10C2] = "sbgra", [0x10C3] = "abgr",
}
local CHANNELS = {
  [0x10D0] = { "snorm_int8", "char" }, [0x10D1] = { "snorm_int16", "short" }, [0x10D2] = { "unorm_int8", "uchar" },
  [0x10D3] = { "unorm_int16", "ushort" }, [0x10D4] = { "unorm_short_565", "ushort" },
  [0x10D5] = { "unorm_short_555", "ushort" }, [0x10D6] = { "unorm_int_101010", "uint" },
  [0x10D7] = { "signed_int8", "char" }, [0x10D8] = { "signed_int16", "short" }, [0x10D9] = { "signed_int32", "int" },
  [0x10DA] = { "unsigned_int8", "uchar" }, [0x10DB] = { "unsigned_int16", "ushort" },
  [0x10DC] = { "unsigned_int32", "uint" }, [0x10DD] = { "half_float", "half" }, [0x10DE] = { "float", "float" },
  [0x10E0] = { "unorm_int_101010_2", "uint" },
}
local ADDRESSING = {
  [0x1130] = "none", [0x1131] = "clamp_to_edge", [0x1132] = "clamp", [0x1133] = "repeat", [0x1134] = "mirrored_repeat",
}
local FILTERS = { [0x1140] = "nearest", [0x1141] = "linear" }
-- By size: the type in which to pass a value whose layout is not known.
local STAND_INS = {
  "uchar", "ushort", [4] = "uint", [8] = "uint2", [16] = "uint4", [32] = "uint8", [64] = "uint16", [128] = "ulong16",
}
-- stylua: ignore end
local PROBLEMS = {
  blocked = "it waits for a user event that the program sets only later, or for other code of the program's",
  callback = "the program launches it from a callback, where lucl cannot wait for its memory",
  uncleared = "it uses memory that lucl could not clear when it was created, such as part of a buffer over --limit",
  shared = "it uses shared virtual memory (SVM), which may hold pointers that mean nothing in another process",
}

---@param message string
---@param ... any
local function refuse(message, ...)
  error(message:format(...), 0)
end

---@param element lucl.ElementType
---@return integer
local function size_of(element)
  return core.builtin_sizes[element] or element.size
end

---@param element lucl.ElementType
---@param bytes string Zeros complete its last element
---@return lucl.Array
local function array_of(element, bytes)
  return cl.frombytes(element, bytes .. ("\0"):rep(-#bytes % size_of(element)))
end

---@param parameter lucl.Parameter
---@param argument lucl.layer.Argument
---@return lucl.capture.Value? value None for memory
local function plain_value(parameter, argument)
  local kind, element = parameter.kind, parameter.element
  if kind == "local" then
    local size = size_of(element or "uchar")
    return { scratch = (argument.size + size - 1) // size, as = not element and "uchar" or nil }
  elseif kind == "value" and argument.bytes ~= "" then
    local stand_in = not element and STAND_INS[argument.size] or nil
    element = element or stand_in
    if not element then
      return refuse("lucl cannot work out the layout of %s, of type %s", parameter.name, parameter.type)
    end
    return { value = array_of(element, argument.bytes)[1], type = element, as = stand_in }
  elseif kind == "sampler" and argument.kind == "sampler" then
    local normalized, addressing, filter = table.unpack(argument.details)
    local value = { normalized_coords = normalized ~= 0, addressing_mode = ADDRESSING[addressing] }
    value.filter_mode = FILTERS[filter]
    return { value = value }
  elseif kind == "pipe" then
    refuse("%s is a pipe, whose contents cannot be read", parameter.name)
  elseif kind ~= "image" and (argument.kind == "local" or argument.bytes:find "^%z+$") then
    return { null = true }
  elseif argument.kind ~= "memory" then
    refuse("%s was made or set through an extension, which the layer does not see", parameter.name)
  end
end

---Zeroes the bytes of each element that belong to no field or component. They hold whatever was there before.
---@param element lucl.ElementType
---@param bytes string
---@return string
local function without_padding(element, bytes)
  local size, mask = size_of(element), cl.array(element, 1)
  mask[1] = cl.frombytes(element, ("\1"):rep(size))[1]
  if not mask:bytes():find "\0" then return bytes end
  -- "x" skips a byte when unpacking, and writes a zero when packing.
  local format = mask
    :bytes()
    :gsub("\1+", function(field)
      return "c" .. #field
    end)
    :gsub("\0", "x")
  return (bytes:gsub(("."):rep(size), function(item)
    return format:pack(format:unpack(item))
  end))
end

---A parameter that takes memory.
---@class lucl.capture.Use
---@field value lucl.capture.Value To be filled in
---@field type lucl.ElementType
---@field type_name string?
---@field image table?
---@field index integer Of the parameter
---@field root integer The buffer that it lies in
---@field offset integer
---@field before string
---@field after string

---@param capture lucl.layer.Capture
---@param position integer
---@param size integer
---@return string
local function read(capture, position, size)
  local file <close> = io.open(capture.path, "rb")
  local bytes = file and file:seek("set", position) and file:read(size)
  return bytes and #bytes == size and bytes or refuse "the file with its memory is gone"
end

---@param capture lucl.layer.Capture
---@param parameter lucl.Parameter
---@param argument lucl.layer.Argument
---@return lucl.capture.Use
local function use_of(capture, parameter, argument)
  local position, root, offset, kind, order, channel = table.unpack(argument.details)
  local use = { type = parameter.element or "uchar", root = root, offset = offset }
  -- The array type of `float (*x)[8]` has no name, so its items stand for it.
  local name, axes = parameter.base:gsub("%s*%b[]", "")
  for _ = 1, parameter.element and axes or 0 do
    use.type = use.type.item
  end
  if type(use.type) ~= "string" then use.type_name = name:gsub("^__%l+ ", "") end
  if kind ~= BUFFER then
    if not (IMAGE_SIZES[kind] and ORDERS[order] and CHANNELS[channel]) then
      refuse("%s is an image over a buffer, or of a format that a sweep cannot make", parameter.name)
    end
    use.type = CHANNELS[channel][2]
    ---@type table<string, string|integer>
    use.image = { order = ORDERS[order], channel = CHANNELS[channel][1] }
    for i, size in ipairs(IMAGE_SIZES[kind]) do
      use.image[size] = argument.details[6 + i]
    end
  end
  use.before = read(capture, position, argument.size)
  use.after = read(capture, capture.size + position, argument.size)
  return use
end

---Sets of uses whose memory overlaps, each in order of offset.
---@param uses lucl.capture.Use[]
---@return lucl.capture.Use[][]
local function overlapping(uses)
  local sets, reached = {}, 0
  table.sort(uses, function(a, b)
    if a.root ~= b.root then return a.root < b.root end
    return a.offset < b.offset or a.offset == b.offset and a.index < b.index
  end)
  for i, use in ipairs(uses) do
    if i == 1 or use.root ~= uses[i - 1].root or use.offset >= reached then
      table.insert(sets, {})
      reached = 0
    end
    table.insert(sets[#sets], use)
    reached = math.max(reached, use.offset + #use.before)
  end
  return sets
end

---@param use lucl.capture.Use
---@return lucl.capture.Data
local function data_of(use)
  local data = { name = use.value.name, type = use.type, type_name = use.type_name, image = use.image }
  data.before = array_of(use.type, use.before)
  data.after, data.is_output = data.before, use.before ~= use.after
  if data.is_output then
    data.after = array_of(use.type, use.after)
    local scales, counts = core.scales(data.after)
    data.is_output = not Outputs.is_mostly_nan(data.before, counts)
      and not core.matches(data.before, data.after, { rtol = 0, atol = 0 }, scales) -- as -0 matches 0
  end
  return data
end

---Makes one array that covers these overlapping uses, and gives each use its part of it.
---@param set lucl.capture.Use[]
local function join(set)
  local first = set[1]
  local whole = { value = first.value, type = first.type, type_name = first.type_name, before = "", after = "" }
  for _, use in ipairs(set) do
    if use.image then refuse("%s is an image that shares its memory with another argument", use.value.name) end
    local start, size = use.offset - first.offset, size_of(use.type)
    if use.type ~= whole.type or start % size ~= 0 or #use.before % size ~= 0 then
      whole.type = "uchar"
      whole.type_name = nil
    end
    whole.before = whole.before .. use.before:sub(#whole.before - start + 1)
    whole.after = whole.after .. use.after:sub(#whole.after - start + 1)
  end
  local data, size = data_of(whole), size_of(whole.type)
  for _, use in ipairs(set) do
    local start = 1 + (use.offset - first.offset) // size
    local count = (#use.before - #use.before % size_of(use.type)) // size
    use.value.data = data
    use.value.part = { first = start, count = count, type = use.type, type_name = use.type_name }
  end
end

---Gives arrays to uses that overlap. The same memory passed twice stays one array. Different parts of a buffer become
---separate arrays, unless the launch writes to one.
---@param set lucl.capture.Use[]
---@param clears_padding boolean?
---@return boolean had_padding
local function assign_data(set, clears_padding)
  local first, is_same, is_changed = set[1], true, false
  for _, use in ipairs(set) do
    is_same = is_same and use.offset == first.offset and #use.before == #first.before and use.type == first.type
    is_same = is_same and not use.image == not first.image
    is_changed = is_changed or use.before ~= use.after
  end
  if is_changed and not is_same then
    join(set)
    return false
  end
  local had_padding = false
  for _, use in ipairs(is_same and { first } or set) do
    if clears_padding then
      local before, after = without_padding(use.type, use.before), without_padding(use.type, use.after)
      had_padding = had_padding or before ~= use.before or after ~= use.after
      use.before, use.after = before, after
    end
    use.value.data = data_of(use)
  end
  for _, use in ipairs(set) do
    use.value.data = use.value.data or first.value.data
  end
  return had_padding
end

---@param capture lucl.layer.Capture
---@return string why The layer could not capture it
local function explain(capture)
  local problem, detail = capture.problem, capture.detail
  if problem == "large" then
    return ("its memory is %s, which is over the limit; --limit raises that"):format(text.bytes(detail))
  elseif problem == "room" then
    return ("its memory did not fit in the %s of TMPDIR that captures may take"):format(text.bytes(detail))
  elseif problem == "driver" then
    return ("the launch, or the reading of its memory, failed with %s"):format(core.driver_error(detail, "").name)
  elseif problem == "system" then
    return ("its memory could not be saved (%s); TMPDIR chooses where it goes"):format(logs.system_error(detail))
  end
  return PROBLEMS[problem]
end

---Raises with the reason where it cannot be reproduced.
---@param capture lucl.layer.Capture
---@param source lucl.layer.Source
---@param clears_padding boolean?
---@return lucl.capture.Launch
function launch.load(capture, source, clears_padding)
  if capture.problem then refuse("%s", explain(capture)) end
  local site = capture.site
  local self = { kernel = site.name, source = source, range = site.range, data = {}, args = {} }
  if site.total > site.timed then self.timeout = math.ceil(10 * site.total / site.timed) end
  self.device = sources.device(site.queue.device)
  local program = programs[source] or sources.build(source, self.device)
  programs[source] = program
  local parameters = signature.metadata(program).signatures[program:kernel(site.name).name]
  if not parameters or #parameters ~= #capture.arguments then error("the driver does not tell its parameters", 0) end
  local uses = {}
  for i, parameter in ipairs(parameters) do
    local value = plain_value(parameter, capture.arguments[i])
    if not value then
      value = { name = parameter.name }
      table.insert(uses, tables.copy(use_of(capture, parameter, capture.arguments[i]), { value = value, index = i }))
    end
    value.name = parameter.name
    self.args[i] = value
  end
  for _, set in ipairs(overlapping(uses)) do
    self.had_padding = assign_data(set, clears_padding) or self.had_padding
  end
  local listed = {}
  for _, value in ipairs(self.args) do
    if value.data and not listed[value.data] then
      listed[value.data] = true
      table.insert(self.data, value.data)
    end
    if value.data and value.data.is_output then self.has_output = true end
    if value.part then self.has_parts = true end
  end
  return self
end

return launch
