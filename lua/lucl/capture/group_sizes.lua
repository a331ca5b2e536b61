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

-- By the number of axes that are longer than 1. The first is the likeliest.
local FIRST = {
  cpu = { { { 256 }, { 4096 }, { 16 } }, { { 128, 2 }, { 16, 16 } }, { { 64, 4, 1 }, { 8, 8, 4 } } },
  gpu = {
    { { 128 }, { 32 }, { 512 } },
    { { 32, 8 }, { 128, 1 }, { 128, 4 }, { 8, 32 }, { 4, 32 } },
    { { 32, 4, 2 }, { 128, 1, 1 }, { 32, 16, 1 }, { 8, 8, 4 } },
  },
}

---Sizes from which to start a search. They need not divide the range.
---@param global_size integer[]
---@param device lucl.Device
---@return integer[][]
function group_sizes.first(global_size, device)
  local long_axes, sizes = {}, {}
  for axis, count in ipairs(global_size) do
    if count > 1 then table.insert(long_axes, axis) end
  end
  for i, wanted in ipairs(FIRST[device.type == "cpu" and "cpu" or "gpu"][#long_axes] or {}) do
    sizes[i] = table.move({ 1, 1, 1 }, 1, #global_size, 1, {})
    for j, axis in ipairs(long_axes) do
      sizes[i][axis] = wanted[j]
    end
  end
  -- A few long work-items do best spread thinly over all the compute units.
  local spread = #long_axes == 1 and global_size[long_axes[1]] // device.max_compute_units
  if spread and spread < 128 then sizes[3][long_axes[1]] = 1 << math.floor(math.log(math.max(spread // 2, 1), 2)) end
  return sizes
end

---Half and twice a size on each axis, and the same number of work-items in a wider or a taller group.
---@param size integer[]
---@return integer[][]
function group_sizes.neighbours(size)
  local found = {}
  for axis, count in ipairs(size) do
    for _, other in ipairs { count * 2, count // 2 } do
      table.insert(found, tables.copy(size, { [axis] = other }))
      if axis > 1 then table.insert(found, tables.copy(found[#found], { size[1] * count // math.max(other, 1) })) end
    end
  end
  return found
end

---The size nearest to a wanted one that the device allows.
---@param wanted integer[]
---@param global_size integer[]
---@param device lucl.Device
---@param multiples integer[]? For each axis, a number that the size must divide
---@return integer[]
function group_sizes.fit(wanted, global_size, device, multiples)
  local size, room = {}, device.max_work_group_size
  for axis, count in ipairs(global_size) do
    local most = math.min(room, device.max_work_item_sizes[axis])
    local aim = math.max(math.min(wanted[axis], most, count), 1)
    size[axis] = multiples and nearest_divisors(multiples[axis], { aim }, most)[1] or aim
    room = room // size[axis]
  end
  return size
end

return group_sizes
