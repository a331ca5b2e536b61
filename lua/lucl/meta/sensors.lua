---@meta
-- Sensors.

---@class lucl.core
local core = {}

---@class lucl.NvmlCard
local Card = {}

---Nothing where NVML is absent, or knows neither name.
---@param uuid string? as "GPU-…"
---@param address string? on the PCI bus
---@return lucl.NvmlCard?
function core.nvml_card(uuid, address) end

---In NVML's units: MHz, °C, mW, mJ and percent. Nil for what the card does not tell.
---@param query string one of the names in src/system/nvml.c
---@return integer?
function Card:get(query) end

---Starts a thread that notes each step of the energy counter.
---@return lucl.EnergyMeter
function Card:follow_energy() end

---The paths that match a shell's pattern, sorted.
---@param pattern string
---@return string[]
function core.glob(pattern) end

---As sysfs spells it, such as "0000:3b:00.0". AMD does not tell the domain, which is then "*".
---@param device lucl.Device
---@return string?
function core.pci_address(device) end

---The kernel's id of the calling thread.
---@return integer
function core.thread_id() end

---@param thread integer
---@return integer[]? cpus on which it may run
function core.get_affinity(thread) end

---@param thread integer of this process
---@param cpus integer[]
---@return boolean done
function core.set_affinity(thread, cpus) end

---@param seconds number under 1
function core.nap(seconds) end
