-- The launch as its program made it, in files that stand beside those which the user edits.
local Launch = require "lucl.launch"
local cl = require "lucl"
local errors = require "lucl.errors"
local json = require "lucl.json"
local memory = require "lucl.launch.memory"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"

local original = {}

local SOURCE, RECORD = "original.cl", "original.json"

---@param holder table? With a `type`
---@param changes table?
---@return table? copy In which a struct is known only by its `type_name`
local function stored(holder, changes)
  if not holder then return nil end
  local copy = tables.copy(holder, changes or {})
  copy.before, copy.after = nil, nil
  if type(copy.type) ~= "string" then copy.type = nil end
  return copy
end

---@param launch lucl.Launch
---@param names table<lucl.launch.Data, string> What each array's files are called
---@return table<string, string|lucl.Array> contents By the name of each file
function original.contents(launch, names)
  local source, numbers = launch.source, {}
  local contents = { [SOURCE] = source.text } ---@type table<string, string|lucl.Array>
  local record = { identity = launch.identity, range = launch.range, timeout = launch.timeout, data = {}, args = {} }
  record.source = { options = source.options, include = source.include, unknown = source.unknown, file = source.file }
  for i, data in ipairs(launch.data) do
    local expected = not rawequal(data.after, data.before) and names[data] .. ".expected.npy" or nil
    numbers[data], record.data[i] = i, stored(data, { file = names[data] .. ".npy", expected = expected })
    contents[names[data] .. ".npy"] = data.before
    if expected then contents[expected] = data.after end
  end
  for i, value in ipairs(launch.args) do
    record.args[i] = stored(value, { data = numbers[value.data], part = stored(value.part) })
    if value.bytes then
      record.args[i].value, record.args[i].bytes = nil, { value.bytes:byte(1, -1) }
    end
  end
  contents[RECORD] = json.encode(record) .. "\n"
  return contents
end

---@param path string A captured folder
---@param read fun(name: string): string Gives a file's bytes, and raises if they are not as they were captured
---@return lucl.Launch
function original.load(path, read)
  local record = json.decode(read(RECORD)) or errors.raise("%s/%s is not JSON", path, RECORD)
  local source = tables.copy(record.source, { text = read(SOURCE), headers = {}, identity = record.identity })
  local device = sources.device(record.identity.device)
  local program = sources.build(source, device)
  local launch = Launch.new(program:kernel(record.identity.kernel), device, source, record.range)
  launch.identity, launch.timeout, launch.data, launch.args = record.identity, record.timeout, record.data, record.args
  local function restore_type(holder)
    holder.type = holder.type or holder.type_name and program:type(holder.type_name)
  end
  local function load(name, type)
    return read(name) and cl.load(path .. "/" .. name, { type = type })
  end
  for _, data in ipairs(record.data) do
    restore_type(data)
    data.before = load(data.file, data.type)
    data.after = data.expected and load(data.expected, data.type) or data.before
    launch.has_output = launch.has_output or data.is_output
  end
  for _, value in ipairs(record.args) do
    restore_type(value.part or value)
    value.data, launch.has_parts = record.data[value.data], launch.has_parts or value.part ~= nil
    if value.bytes then
      value.bytes = string.char(table.unpack(value.bytes --[[@as any]]))
      value.value = memory.array_of(value.type, value.bytes)[1]
    end
  end
  return launch
end

return original
