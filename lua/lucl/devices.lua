-- Choosing a device, and making contexts and queues on it.
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"
local options = require "lucl.options"

---@alias lucl.Selector string|integer|lucl.Device

local devices = {}

local RANKS = { gpu = 3, accelerator = 2, cpu = 1, custom = 0 }

local NO_DRIVER = [[
no OpenCL device was found
Install a driver. On Debian and Ubuntu:
  any CPU     sudo apt install pocl-opencl-icd
  NVIDIA GPU  the NVIDIA driver (Debian: nvidia-opencl-icd)
  AMD GPU     sudo apt install mesa-opencl-icd, or ROCm
  Intel GPU   sudo apt install intel-opencl-icd
Drivers register in /etc/OpenCL/vendors, or in the folder that OCL_ICD_VENDORS names.]]

---@return lucl.Device[]
local function all_devices()
  local all = {}
  for _, platform in ipairs(core.public.platforms()) do
    for _, device in ipairs(platform.devices) do
      all[#all + 1] = device
    end
  end
  return all
end

function core.fields.device.index(device)
  for index, other in ipairs(all_devices()) do
    if other == device then return index end
  end
end

---@param name string
---@return string
local function lower(name)
  return core.in_c_locale(string.lower, name)
end

---@param device lucl.Device
---@param word string a type of device or part of a name, in lower case
---@return boolean
local function matches(device, word)
  if RANKS[word] then return device.type == word end
  local names = { device.name, device.platform.name, device.board_name_amd or "", drivers.nickname(device) }
  return lower(table.concat(names, "\n")):find(word, 1, true) ~= nil
end

---The devices that match: all of them without a selector.
---@param selector lucl.Selector?
---@return lucl.Device[]
function devices.list(selector)
  if core.class_of(selector) == "device" then return { selector } end
  local all = all_devices()
  if selector == nil then return all end
  if type(selector) == "number" then return { all[selector] } end
  if type(selector) ~= "string" then
    errors.raise('a selector is "gpu", "cpu", "accelerator", an index or part of a name, got %s', errors.show(selector))
  end
  ---@cast selector string
  local word = lower(selector)
  if word:find "^%d+$" and all[tonumber(word)] then return { all[tonumber(word)] } end
  local found = {}
  for _, device in ipairs(all) do
    if matches(device, word) then found[#found + 1] = device end
  end
  return found
end

---@param device lucl.Device
---@return boolean
local function is_too_old(device)
  return device.version:find "^OpenCL 1%.[01]" ~= nil
end

---@param device lucl.Device
---@return number
local function rank(device)
  local own_memory = device.host_unified_memory == false and 1 or 0
  local usable = device.available and not is_too_old(device) and 8 or 0
  return (usable + RANKS[device.type] * 2 + own_memory) * 1e12 + device.max_compute_units * device.max_clock_frequency
end

---@param selector lucl.Selector?
---@param what string
local function raise_no_match(selector, what)
  local lines = {}
  for index, device in ipairs(all_devices()) do
    lines[index] = ("  %d  %s"):format(index, device)
  end
  if #lines == 0 then error(core.driver_error(-1001, "clGetPlatformIDs", NO_DRIVER .. drivers.advice())) end
  local listed = table.concat(lines, "\n")
  for _, platform in ipairs(core.public.platforms()) do
    if #platform.devices == 0 then listed = listed .. drivers.advice(platform) end
  end
  errors.raise("no device matches %s'%s'; there are:\n%s", what, selector, listed)
end

---The best device that matches the selector, or else LUCL_DEVICE.
---@param selector lucl.Selector?
---@return lucl.Device
function devices.choose(selector)
  local what = ""
  if selector == nil and os.getenv "LUCL_DEVICE" ~= "" then
    selector = os.getenv "LUCL_DEVICE"
    what = "LUCL_DEVICE="
  end
  local best
  for _, device in ipairs(devices.list(selector)) do
    if not best or rank(device) > rank(best) then best = device end
  end
  if not best then raise_no_match(selector, what) end
  return best
end

---A new context.
---@param members lucl.Selector|lucl.Selector[]|nil
---@return lucl.Context
function devices.context(members)
  if type(members) ~= "table" then return core.new_context { devices.choose(members) } end
  local chosen = {}
  for i = 1, rawlen(members) do
    chosen[i] = devices.choose(rawget(members, i) or false --[[@as any]])
  end
  return core.new_context(chosen)
end

---@type table<lucl.Device, lucl.Context>
local default_contexts = setmetatable({}, { __mode = "k" })

---@param device lucl.Device
---@return lucl.Context
local function default_context(device)
  local class, released = core.class_of(default_contexts[device])
  if not class or released then default_contexts[device] = core.new_context { device } end
  return default_contexts[device]
end

---@class lucl.QueueOptions
---@field device lucl.Selector?
---@field context lucl.Context?
---@field profiling boolean? true unless set
---@field out_of_order boolean?

---@param given lucl.Selector|lucl.Context|lucl.QueueOptions|nil
---@return lucl.Queue
function devices.queue(given)
  local settings = type(given) == "table" and given
    or { [core.class_of(given) == "context" and "context" or "device"] = given }
  options.check(settings, { "device", "context", "profiling", "out_of_order" }, "queue")
  local context = settings.context
  if context ~= nil then errors.expect(context, "context", "context") end
  if context and settings.device == nil then return core.new_queue(context, context.devices[1], settings) end
  local device = devices.choose(settings.device)
  if is_too_old(device) then
    local detail = ("lucl needs OpenCL 1.2; %s has %s"):format(device.name, device.version:match "%d%.%d")
    error(core.driver_error(-59, "clGetDeviceInfo", detail .. drivers.advice(device.platform)))
  end
  return core.new_queue(context or default_context(device), device, settings)
end

return devices
