-- The CPU quotas of this process's control group and of those above it, in cgroup v1 or v2.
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

---@return lucl.CpuQuota[]
function cgroup.quotas()
  local found = {}
  for controllers, path in (system.read "/proc/self/cgroup" or ""):gmatch "%d+:([^:\n]*):([^\n]*)" do
    if controllers == "" or controllers:find "%f[%w]cpu%f[%W]" then
      local mount = controllers == "" and "/sys/fs/cgroup" or "/sys/fs/cgroup/" .. controllers
      -- A container may see its own group at the mount, whatever the path says.
      local group = path:gsub("/$", "") ---@type string?
      while group do
        local cores = quota_of(mount .. group)
        if cores then table.insert(found, { folder = mount .. group, cores = cores }) end
        group = group:match "^(.*)/"
      end
    end
  end
  return found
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
