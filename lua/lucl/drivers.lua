-- What lucl knows of each driver. `drivers.NAME(device)` tells whether a device has the quirk NAME, of those that
-- src/device/quirks.h lists. The functions here read a driver's names and messages.
local core = require "lucl.core"
local text = require "lucl.text"

---@class lucl.Drivers
---@field [string] fun(device: lucl.Device): boolean
local drivers = {}

-- CL_INVALID_BUILD_OPTIONS, CL_INVALID_COMPILER_OPTIONS and CL_INVALID_LINKER_OPTIONS
local INVALID_OPTIONS = { [-43] = true, [-66] = true, [-67] = true }

local RUSTICL_ADVICE = [[
Mesa's driver, rusticl, shows only the devices that RUSTICL_ENABLE names: set it to radeonsi for AMD, iris for Intel,
or llvmpipe for the CPU.]]

local known = setmetatable({}, { __mode = "k" }) -- each device's quirks

setmetatable(drivers, {
  __index = function(_, name)
    drivers[name] = function(device)
      known[device] = known[device] or core.quirks(device)
      assert(known[device][name] ~= nil, name)
      return known[device][name]
    end
    return drivers[name]
  end,
})

---The name that the driver goes by, where its platform's name does not hold it.
---@param device lucl.Device
---@return string?
function drivers.nickname(device)
  if device.platform.name:find "^Portable Computing" then return "pocl" end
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

---The environment's settings from which the driver adds options to every build, as `NAME=value`.
---@param device lucl.Device
---@return string?
function drivers.added_options(device)
  local settings = {}
  for _, name in ipairs(core.quirks(device).option_variables) do
    local value = os.getenv(name) or ""
    if value:find "%S" then table.insert(settings, name .. "=" .. value) end
  end
  return settings[1] and table.concat(settings, " ")
end

---Lines to add to an error, where a platform has no device or only one that is too old.
---@param platform lucl.Platform? none where no platform has a device
---@return string
function drivers.advice(platform)
  -- On Debian 12 a Radeon has only Clover, Mesa's older driver, which is OpenCL 1.1.
  if platform and platform.name == "Clover" then return "\nUse ROCm, or Mesa 23.1 or later.\n" .. RUSTICL_ADVICE end
  return (not platform or platform.name == "rusticl") and "\n" .. RUSTICL_ADVICE or ""
end

---Whether a build failed because of its options. rusticl reports that as a failure of the source.
---@param code integer the build's
---@param log string
---@return boolean
function drivers.refused_options(code, log)
  return INVALID_OPTIONS[code] or log:find "Couldn't create Clang invocation" ~= nil
end

---Whether a build failed because NVIDIA cannot assemble the argument info of a kernel that has no parameters.
---@param log string
---@return boolean
function drivers.refused_argument_info(log)
  return log:find "ptxas[^\n]*Parsing error near '}'" ~= nil
end

---Puts a pragma in the place of the option -w, which NVIDIA would keep for all later builds of the process.
---@param options string
---@param source string
---@return string options, string source
function drivers.without_quiet_option(options, source)
  local others, count = options:gsub("%f[^%s\0]%-w%f[%s\0]", "")
  return others, count > 0 and '#pragma clang diagnostic ignored "-Weverything"\n#line 1\n' .. source or source
end

---A name as the source has it. PoCL's headers put a prefix on every word that is also a built-in function's name, such
---as `step` or `length`.
---@param name string
---@return string
function drivers.name_in_source(name)
  return (name:gsub("^_cl_", ""))
end

---NVIDIA's binaries are PTX, and `-cl-nv-verbose` puts registers and spills in its build log.
---@param device lucl.Device
---@return boolean
function drivers.compiles_to_ptx(device)
  return device:has "cl_nv_compiler_options"
end

return drivers
