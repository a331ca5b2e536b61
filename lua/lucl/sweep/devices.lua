-- Which devices a sweep runs on, grouped into kinds whose times may be ranked together.
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local results = require "lucl.results"
local uv = require "luv"

local roster = {}

local MOST_BUILDERS = 32
local MEMORY_PER_BUILDER = 2 << 30 -- a context on a GPU takes up to half a gigabyte, and most must be left to kernels

---@class lucl.sweep.Kind
---@field facts lucl.DeviceKind
---@field name string What `results.kind_of` gives
---@field devices lucl.Device[]

---@param devices lucl.Device[]
---@return lucl.sweep.Kind[]
function roster.group(devices)
  local kinds, by_name, seen = {}, {}, {}
  for _, device in ipairs(devices) do
    local facts =
      { name = device.name, platform = device.platform.name, driver = device.driver_version, type = device.type }
    local name = results.kind_of(facts)
    if not by_name[name] then
      by_name[name] = { facts = facts, name = name, devices = {} }
      kinds[#kinds + 1] = by_name[name]
    end
    if not seen[device] then table.insert(by_name[name].devices, device) end
    seen[device] = true
  end
  return kinds
end

---@param given lucl.Sweep
---@return lucl.sweep.Kind[]
function roster.choose(given)
  local devices = {}
  if not given.devices then devices[1] = cl.device(given.device) end
  for _, selector in ipairs(given.devices or {}) do
    local first = cl.device(selector) -- raises where nothing matches
    local matching = core.class_of(selector) and { first } or cl.devices(selector)
    table.move(matching, 1, #matching, #devices + 1, devices)
  end
  for _, device in ipairs(given.isolate and devices or {}) do
    if cl.devices()[device.index or 0] ~= device then
      errors.raise("a worker cannot open a sub-device of %s; sweep it with isolate = false", device.name)
    end
  end
  return roster.group(devices)
end

---@param device lucl.Device
---@return boolean
function roster.compiles_at_launch(device)
  return device.platform.name:find "^Portable Computing" ~= nil
end

---Whether a launch can be compiled ahead and then held. PoCL's other devices run kernels on the calling thread.
---@param device lucl.Device
---@return boolean
function roster.can_stage(device)
  local threaded = device.name:find "^pthread%-" or device.name:find "^cpu%-" and not device.name:find "^cpu%-minimal"
  return roster.compiles_at_launch(device) and threaded and true or false
end

---How many workers may build for a device.
---@param given lucl.Sweep
---@param device lucl.Device
---@param sharers integer How many devices share the host's cores
---@return integer
function roster.builders(given, device, sharers)
  local total = math.tointeger(given.workers or math.min(uv.available_parallelism(), MOST_BUILDERS))
  local most = (given.workers or device.type == "cpu") and total or device.global_mem_size // MEMORY_PER_BUILDER
  return math.max(1, math.min(total // sharers, most))
end

return roster
