-- lucl devices
local cl = require "lucl"
local device_kinds = require "lucl.results.device"
local tables = require "lucl.tables"
local text = require "lucl.text"

local command = {}

---@param parser table
function command.configure(parser)
  parser:argument("selector", "gpu, cpu, accelerator, an index, or part of a name"):args "?"
  parser:flag("--info", "Show every info query of each device")
end

---@param value any
---@return string
local function show(value)
  if type(value) ~= "table" then return tostring(value) end
  if value.name then return value.name .. " " .. value.version end
  local items = {}
  for i, item in ipairs(value) do
    items[i] = show(item)
  end
  return table.concat(items, ", ")
end

---@param device lucl.Device
local function print_info(device)
  local rows, info = {}, device:info()
  for i, name in ipairs(tables.sorted_keys(info)) do
    rows[i] = { "  " .. name, show(info[name]) }
  end
  print(("\n%d  %s\n%s"):format(device.index, device.name, text.table(rows)))
end

---@param options table
function command.run(options)
  local devices = cl.devices(options.selector)
  if #devices == 0 then cl.device(options.selector) end -- raises, with what exists or what to install
  local chosen, default = pcall(cl.device)
  local rows = { { "", "#", "type", "device", "units", "memory", "OpenCL", "platform" } }
  for i, device in ipairs(devices) do
    rows[i + 1] = {
      device == default and "*" or "",
      device.index,
      device.type,
      device_kinds.title(device_kinds.describe(device)),
      device.max_compute_units,
      text.bytes(device.global_mem_size),
      device.version:match "%d+%.%d+",
      device.platform.name,
    }
  end
  print(text.table(rows, "lrllrr"))
  if not chosen then io.stderr:write(tostring(default), "\n") end
  for _, device in ipairs(options.info and devices or {}) do
    print_info(device)
  end
end

return command
