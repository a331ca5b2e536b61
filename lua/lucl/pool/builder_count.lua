-- How many processes build for a device.
local uv = require "luv"

local builder_count = {}

local MOST_BUILDERS = 32
local MEMORY_PER_BUILDER = 2 << 30 -- a context on a GPU takes up to half a gigabyte, and most must be left to kernels
local BUILDER_SECONDS = 0.04 -- that one more context adds to a sweep: NVIDIA makes and ends them one at a time
local BUILD_SECONDS = 0.03 -- a low guess at a build's time, until one has been measured

---@param device lucl.Device
---@param workers integer? How many the user asked for, for all devices together
---@param sharers integer How many devices share the host's cores
---@return integer
function builder_count.most(device, workers, sharers)
  local total = math.tointeger(workers or math.min(uv.available_parallelism(), MOST_BUILDERS))
  local count = total // sharers
  if not workers and device.type ~= "cpu" then count = math.min(count, device.global_mem_size // MEMORY_PER_BUILDER) end
  return math.max(count, 1)
end

---Whether one more builder for a GPU would save more time than it costs.
---@param builders integer
---@param builds number How many are left to do
---@param seconds number? That a build takes
---@return boolean
function builder_count.another_pays(builders, builds, seconds)
  local work = builds * (seconds or BUILD_SECONDS)
  local sharing = builders + 1 -- the measurer shares the work of a lone builder
  return builders == 0 or work / sharing - work / (sharing + 1) > BUILDER_SECONDS
end

return builder_count
