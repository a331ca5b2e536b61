-- How many of a compute unit's warps a launch keeps busy, and what limits that. Only NVIDIA's driver tells enough.
local core = require "lucl.core"
local inspect = require "lucl.measure.inspect"
local signature = require "lucl.program.signature"
local tables = require "lucl.tables"

local occupancy = {}

local KiB = 1024
-- By compute capability: the warps, the groups and the local memory that one compute unit holds.
-- stylua: ignore
local UNITS = {
  [50] = { 64, 32, 64 }, [52] = { 64, 32, 96 }, [53] = { 64, 32, 64 }, [60] = { 64, 32, 64 }, [61] = { 64, 32, 96 },
  [62] = { 64, 32, 64 }, [70] = { 64, 32, 96 }, [72] = { 64, 32, 96 }, [75] = { 32, 16, 64 }, [80] = { 64, 32, 164 },
  [86] = { 48, 16, 100 }, [87] = { 48, 16, 164 }, [89] = { 48, 24, 100 }, [90] = { 64, 32, 228 },
  [100] = { 64, 32, 228 }, [120] = { 48, 24, 100 },
}
local WARP, SCHEDULERS, SCHEDULER_REGISTERS = 32, 4, 16384

---@class lucl.Occupancy
---@field share number Of a compute unit's warps, from 0 to 1
---@field limit "registers"|"local memory"|"group size"|"range"|nil None where the unit is full
---@field registers integer A work-item's
---@field local_memory integer A group's bytes
---@field spills integer? Bytes

---@param n integer
---@param step integer
---@return integer
local function round_up(n, step)
  return (n + step - 1) // step * step
end

---@param device lucl.Device
---@param needs {registers: integer?, local_memory: integer, spills: integer?}
---@param size integer Work-items in a group
---@param groups integer In the launch
---@return lucl.Occupancy?
function occupancy.of_needs(device, needs, size, groups)
  local major = device.compute_capability_major_nv
  local unit = major and UNITS[10 * major + device.compute_capability_minor_nv]
  if not unit or not needs.registers then return nil end
  local warps = round_up(size, WARP) // WARP
  local by_registers = SCHEDULER_REGISTERS // round_up(math.max(needs.registers, 1) * WARP, 256) * SCHEDULERS
  local reserved = major >= 8 and KiB or 0 -- by the driver, for each group
  local resident, limit = math.huge, nil
  for _, candidate in ipairs {
    { "group size", math.min(unit[1] // warps, unit[2]) },
    { "registers", by_registers // warps },
    { "local memory", unit[3] * KiB // round_up(math.max(needs.local_memory + reserved, 1), 128) },
    { "range", groups / device.max_compute_units },
  } do
    if candidate[2] < resident then
      limit, resident = candidate[1], candidate[2]
    end
  end
  local share = resident * warps / unit[1]
  local found = { share = share, limit = share < 1 and limit or nil, registers = needs.registers }
  found.local_memory, found.spills = needs.local_memory, needs.spills
  return found
end

---@param job lucl.Job
---@param size integer
---@param groups integer
---@return lucl.Occupancy?
function occupancy.of(job, size, groups)
  local program, name = job.kernel.program, job.kernel.name
  if not program.device.compute_capability_major_nv then return nil end
  local fresh <close> = program:kernel(name) -- the job's own may count the local memory of its last arguments
  local declared = fresh.local_mem_size -- NVIDIA says 1 for none
  local needs = tables.copy(inspect.resources(fresh), { local_memory = declared > 1 and declared or 0 })
  for i, parameter in ipairs(signature.metadata(program).signatures[name]) do
    local given = job.args[i]
    if core.class_of(given) == "scratch" then
      needs.local_memory = needs.local_memory + given.count * (given.type and core.sizeof(given.type) or parameter.size)
    end
  end
  return occupancy.of_needs(program.device, needs, size, groups)
end

return occupancy
