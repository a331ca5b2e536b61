-- The work-group sizes that are worth trying for a range.
local tables = require "lucl.tables"

local group_sizes = {}

---@param count integer
---@param wanted integer[]
---@param most integer
---@return integer[] sizes For each that is wanted, the nearest by ratio that divides `count`
local function nearest_divisors(count, wanted, most)
  local chosen = {}
  for _, size in ipairs(wanted) do
    local best = 1
    for divisor = 2, math.min(count, most, 2 * size) do
      local is_nearer = math.abs(math.log(divisor / size)) < math.abs(math.log(best / size))
      if count % divisor == 0 and is_nearer then best = divisor end
    end
    chosen[best] = true
  end
  return tables.sorted_keys(chosen)
end

-- By the number of axes that are longer than 1, and then for each of those.
local WANTED = {
  { { 8, 16, 32, 64, 128, 256, 512, 1024, 4096 } },
  { { 1, 8, 16, 32, 64, 128, 256, 1024 }, { 1, 2, 4, 8, 16, 32 } },
  { { 4, 16, 32, 64, 256 }, { 1, 4, 16 }, { 1, 4 } },
}

---Sizes for each axis that divide the range, and bounds for their product between which some of them lie.
---@param global_size integer[]
---@param device lucl.Device
---@return integer[][] sizes, integer least, integer most
function group_sizes.candidates(global_size, device)
  local sizes, smallest, largest = {}, 1, 1
  local long_axes = 0
  for _, count in ipairs(global_size) do
    if count > 1 then long_axes = long_axes + 1 end
  end
  local axis = 0
  for i, count in ipairs(global_size) do
    if count > 1 then axis = axis + 1 end
    local most = math.min(device.max_work_item_sizes[i], device.max_work_group_size)
    sizes[i] = count > 1 and nearest_divisors(count, WANTED[long_axes][axis], most) or { 1 }
    smallest = smallest * sizes[i][1]
    largest = largest * sizes[i][#sizes[i]]
  end
  local most = math.max(smallest, math.min(device.max_work_group_size, long_axes > 1 and 1024 or math.maxinteger))
  local least = long_axes > 1 and largest >= 256 and most >= 256 and 32 or 1
  return sizes, least, most
end

return group_sizes
