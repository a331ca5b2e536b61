-- What results record of a device, and which devices count as the same.
local drivers = require "lucl.drivers"
local tables = require "lucl.tables"
local text = require "lucl.text"

local device = {}

---@class lucl.DeviceKind Devices whose times may be ranked together
---@field name string
---@field platform string?
---@field driver string?
---@field variant string? What sets it apart from others of its name, such as being a sub-device
---@field type string?
---@field compute_units integer? Of a sweep's device. Machines of one CPU model differ in it
---@field peak {bandwidth: number, flops: number}? For the roofline

---@param given lucl.Device|lucl.DeviceKind|string A device, what was recorded of one, or its name
---@return lucl.DeviceKind
function device.describe(given)
  if type(given) == "string" then return { name = given } end
  if type(given) == "table" then
    return {
      name = given.name,
      platform = given.platform,
      driver = given.driver,
      type = given.type,
      variant = given.variant,
    }
  end
  ---@cast given lucl.Device
  return {
    name = given.name,
    platform = given.platform.name,
    driver = given.driver_version,
    type = given.type,
    variant = drivers.variant(given),
  }
end

---Text that is the same for devices of one kind. Journal keys are digests of it.
---@param kind lucl.DeviceKind
---@return string
function device.key(kind)
  local key = ("%q %q %q"):format(kind.name, kind.platform, kind.driver)
  return kind.variant and ("%s %q"):format(key, kind.variant) or key
end

---Whether two devices are known to have different numbers of compute units.
---@param a lucl.DeviceKind
---@param b lucl.DeviceKind
---@return boolean
function device.units_differ(a, b)
  return a.compute_units ~= nil and b.compute_units ~= nil and a.compute_units ~= b.compute_units
end

---The same device, as a journal records it beside one of its name that has other compute units.
---@param kind lucl.DeviceKind
---@param compute_units integer
---@return lucl.DeviceKind
function device.set_apart(kind, compute_units)
  local units = text.plural(compute_units, "compute unit")
  return tables.copy(kind, { variant = kind.variant and kind.variant .. ", " .. units or units })
end

---A device's name as people read it.
---@param kind lucl.DeviceKind
---@return string
function device.title(kind)
  return kind.variant and ("%s (%s)"):format(kind.name, kind.variant) or kind.name
end

---The place of `kind` in a list of distinct kinds, to which it is added if new.
---@param kinds lucl.DeviceKind[]
---@param kind lucl.DeviceKind
---@return integer index
---@return boolean added
function device.enlist(kinds, kind)
  local key = device.key(kind)
  for index, known in ipairs(kinds) do
    if device.key(known) == key then return index, false end
  end
  table.insert(kinds, kind)
  return #kinds, true
end

return device
