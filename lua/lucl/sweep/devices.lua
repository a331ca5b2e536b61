-- Which devices a sweep runs on, grouped into kinds whose times may be ranked together.
local cl = require "lucl"
local core = require "lucl.core"
local device_kind = require "lucl.results.device"
local drivers = require "lucl.drivers"
local errors = require "lucl.errors"

local devices = {}

---@class lucl.sweep.Kind
---@field facts lucl.DeviceKind
---@field name string The same for all devices of the kind
---@field devices lucl.Device[]
---@field added_options string? What the environment has the driver add to every build

---@param members lucl.Device[]
---@return lucl.sweep.Kind[]
function devices.group(members)
  local kinds, by_name, seen = {}, {}, {}
  for _, device in ipairs(members) do
    local facts = device_kind.describe(device)
    local name = device_kind.key(facts)
    if not by_name[name] then
      facts.compute_units = device.max_compute_units
      by_name[name] = { facts = facts, name = name, devices = {}, added_options = drivers.added_options(device) }
      kinds[#kinds + 1] = by_name[name]
    end
    if not seen[device] then table.insert(by_name[name].devices, device) end
    seen[device] = true
  end
  return kinds
end

---A device may have the name of one in the journal, but another number of compute units, as under a CPU quota. It is
---then made a kind of its own, so that the two sets of rows are kept apart.
---@param kinds lucl.sweep.Kind[]
---@param contents lucl.journal.Contents
function devices.tell_apart(kinds, contents)
  local recorded = {}
  for _, run in ipairs(contents.runs) do
    for _, facts in ipairs(run.header.devices) do
      local name = device_kind.key(facts)
      recorded[name] = recorded[name] or facts.compute_units
    end
  end
  for _, kind in ipairs(kinds) do
    local units = kind.devices[1].max_compute_units
    if recorded[kind.name] and recorded[kind.name] ~= units then
      kind.facts = device_kind.set_apart(kind.facts, units)
      kind.name = device_kind.key(kind.facts)
    end
  end
end

---@param given lucl.Sweep
---@return lucl.sweep.Kind[]
function devices.choose(given)
  local members = {}
  if not given.devices then members[1] = cl.device(given.device) end
  for _, selector in ipairs(given.devices or {}) do
    local first = cl.device(selector) -- raises where nothing matches
    local matching = core.class_of(selector) and { first } or cl.devices(selector)
    table.move(matching, 1, #matching, #members + 1, members)
  end
  for _, device in ipairs(members) do
    if given.isolate and cl.devices()[device.index or 0] ~= device then
      errors.raise("a worker cannot open a sub-device of %s; sweep it with isolate = false", device.name)
    end
  end
  return devices.group(members)
end

return devices
