-- What lucl knows of each driver and cannot ask it. The C module's share is in src/device/driver.c.
local text = require "lucl.text"

local drivers = {}

-- CL_INVALID_BUILD_OPTIONS, CL_INVALID_COMPILER_OPTIONS and CL_INVALID_LINKER_OPTIONS
local INVALID_OPTIONS = { [-43] = true, [-66] = true, [-67] = true }

---@param device lucl.Device
---@return boolean
local function is_pocl(device)
  return device.platform.name:find "^Portable Computing" ~= nil
end

---The name that the driver goes by, where its platform's name does not hold it.
---@param device lucl.Device
---@return string?
function drivers.nickname(device)
  if is_pocl(device) then return "pocl" end
end

---What tells a device from others with the same name, platform and driver, or nil where nothing need. AMD names a
---device after its instruction set, which several boards share, and a sub-device has its parent's name.
---@param device lucl.Device
---@return string?
function drivers.variant(device)
  local parts = {}
  local board = device.board_name_amd
  if board and board ~= "" and board ~= device.name then parts[1] = board end
  if device.parent_device then
    parts[#parts + 1] = "sub-device of " .. text.plural(device.max_compute_units, "compute unit")
  end
  if #parts > 0 then return table.concat(parts, ", ") end
end

---src/layer/programs.c has the same variables.
---@param device lucl.Device
---@return string[]
local function option_variables(device)
  if is_pocl(device) then return { "POCL_EXTRA_BUILD_FLAGS" } end
  if drivers.is_simulated(device) then return { "OCLGRIND_BUILD_OPTIONS" } end
  if device.platform.name:find "^AMD" then return { "AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND" } end
  return {}
end

---The environment's settings from which the driver adds options to every build, as `NAME=value`.
---@param device lucl.Device
---@return string?
function drivers.added_options(device)
  local settings = {}
  for _, name in ipairs(option_variables(device)) do
    local value = os.getenv(name) or ""
    if value:find "%S" then table.insert(settings, name .. "=" .. value) end
  end
  return settings[1] and table.concat(settings, " ")
end

---rusticl has no devices until RUSTICL_ENABLE names their drivers.
---@param platform lucl.Platform
---@return boolean
function drivers.hides_devices(platform)
  return platform.name == "rusticl" and #platform.devices == 0
end

---Whether a build failed because of its options. rusticl reports that as a failure of the source.
---@param code integer the build's
---@param log string
---@return boolean
function drivers.refused_options(code, log)
  return INVALID_OPTIONS[code] or log:find "Couldn't create Clang invocation" ~= nil
end

---Oclgrind has no cache to evict, and takes minutes over what a real device does in a millisecond.
---@param device lucl.Device
---@return boolean
function drivers.is_simulated(device)
  return device.platform.name == "Oclgrind"
end

---NVIDIA's binaries are PTX, and `-cl-nv-verbose` puts registers and spills in its build log.
---@param device lucl.Device
---@return boolean
function drivers.compiles_to_ptx(device)
  return device:has "cl_nv_compiler_options"
end

---PoCL needs `-cl-kernel-arg-info` again to link or to load a binary. Intel rejects it there.
---@param device lucl.Device
---@return boolean
function drivers.needs_argument_info_at_link(device)
  return is_pocl(device)
end

---PoCL compiles a kernel again at its first launch with each local size.
---@param device lucl.Device
---@return boolean
function drivers.compiles_at_launch(device)
  return is_pocl(device)
end

---@param device lucl.Device
---@return boolean
local function is_pocl_up_to_6(device)
  local major, minor = device.driver_version:match "^(%d+)%.(%d+)"
  return is_pocl(device) and major ~= nil and 100 * tonumber(major) + tonumber(minor) <= 600
end

---PoCL 5 and 6 report 0 for the local memory that a kernel declares.
---@param device lucl.Device
---@return boolean
function drivers.hides_local_memory(device)
  return is_pocl(device) and device.driver_version:find "^[56]%." ~= nil
end

---Whether the driver's call of a kernel ignores `aligned` and `packed` on a struct that is passed by value.
---@param device lucl.Device
---@return boolean
function drivers.misplaces_aligned_structs(device)
  return device.type == "cpu" and is_pocl_up_to_6(device)
end

---Whether a launch can be compiled ahead and then held in a callback. After 6.0, PoCL calls callbacks on a thread of
---their own, which holds nothing. Its other devices run kernels on the calling thread.
---@param device lucl.Device
---@return boolean
function drivers.can_stage(device)
  if not is_pocl_up_to_6(device) or device.name:find "^cpu%-minimal" then return false end
  return device.name:find "^pthread%-" ~= nil or device.name:find "^cpu%-" ~= nil
end

return drivers
