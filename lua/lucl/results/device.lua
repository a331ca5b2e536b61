-- What results record of a device, and which devices count as the same.
local device = {}

---@class lucl.DeviceKind Devices whose times may be ranked together
---@field name string
---@field platform string?
---@field driver string?
---@field type string?
---@field peak {bandwidth: number, flops: number}? For the roofline

---@param given lucl.Device|lucl.DeviceKind|string A device, what was recorded of one, or its name
---@return lucl.DeviceKind
function device.describe(given)
  if type(given) == "string" then return { name = given } end
  if type(given) == "table" then
    return { name = given.name, platform = given.platform, driver = given.driver, type = given.type }
  end
  ---@cast given lucl.Device
  return { name = given.name, platform = given.platform.name, driver = given.driver_version, type = given.type }
end

---Text that is the same for devices of one kind. Journal keys are digests of it.
---@param kind lucl.DeviceKind
---@return string
function device.key(kind)
  return ("%q %q %q"):format(kind.name, kind.platform, kind.driver)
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
