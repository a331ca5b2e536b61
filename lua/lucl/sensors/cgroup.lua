-- The CPU quotas and memory limits of this process's control group and of those above it, in cgroup v1 or v2.
local system = require "lucl.sensors.system"

local cgroup = {}

---@class lucl.CpuQuota
---@field folder string
---@field cores number

---@param folder string
---@return number? cores
local function quota_of(folder)
  local quota, period = (system.read(folder .. "/cpu.max") or ""):match "^(%d+) (%d+)"
  quota = tonumber(quota) or system.number(folder .. "/cpu.cfs_quota_us")
  period = tonumber(period) or system.number(folder .. "/cpu.cfs_period_us")
  if quota and period and quota > 0 and period > 0 then return quota / period end
end

---@param controller "cpu"|"memory"
---@return string[] folders of the process's group, and of those above it
local function groups_of(controller)
  local folders = {}
  for controllers, path in (system.read "/proc/self/cgroup" or ""):gmatch "%d+:([^:\n]*):([^\n]*)" do
    if controllers == "" or controllers:find("%f[%w]" .. controller .. "%f[%W]") then
      local mount = controllers == "" and "/sys/fs/cgroup" or "/sys/fs/cgroup/" .. controllers
      -- A container may see its own group at the mount, whatever the path says.
      local group = path:gsub("/$", "") ---@type string?
      while group do
        table.insert(folders, mount .. group)
        group = group:match "^(.*)/"
      end
    end
  end
  return folders
end

---@return lucl.CpuQuota[]
function cgroup.quotas()
  local found = {}
  for _, folder in ipairs(groups_of "cpu") do
    local cores = quota_of(folder)
    if cores then table.insert(found, { folder = folder, cores = cores }) end
  end
  return found
end

---@return number bytes infinite without a limit
function cgroup.memory_limit()
  local least = math.huge
  for _, folder in ipairs(groups_of "memory") do
    local limit = system.number(system.find(folder, "memory.max", "memory.limit_in_bytes"))
    least = math.min(least, limit or least)
  end
  return least
end

---@param quota lucl.CpuQuota
---@return number seconds for which it has held threads back, added up over the cores
function cgroup.throttled_time(quota)
  local stat = system.read(quota.folder .. "/cpu.stat")
  local microseconds = system.field(stat, "throttled_usec")
  if microseconds then return microseconds * 1e-6 end
  return (system.field(stat, "throttled_time") or 0) * 1e-9
end

return cgroup
