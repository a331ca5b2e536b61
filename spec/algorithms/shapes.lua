-- Runs specs in the device's own shape of kernel, and in a small copy of a GPU's, since no GPU is always there.
local cl = require "lucl"
local drivers = require "lucl.drivers"
local support = require "spec.support"
local work = require "lucl.compute.work"

local shapes = {}

-- Few lanes and groups, so that a few thousand elements make several groups of several tiles.
local SMALL_GPU = {
  scan = { group = 64, lanes = 3, groups_per_unit = 2 },
  select = { group = 64, lanes = 3, groups_per_unit = 2 },
  sort = { group = 256, lanes = 2, groups_per_unit = 1 },
  histogram = { group = 64, lanes = 2, groups_per_unit = 2 },
  reduce = { group = 64, lanes = 2, groups_per_unit = 2 },
  compute = work.GEOMETRY.cpu.compute,
}

-- Calls `action` with a new queue, whose kernels get a GPU's shape. `waits` lets its groups wait for each other.
function shapes.as_gpu(action, waits)
  local geometry, lets_groups_wait = work.GEOMETRY, drivers.lets_groups_wait
  local _ <close> = setmetatable({}, {
    __close = function()
      work.GEOMETRY, drivers.lets_groups_wait = geometry, lets_groups_wait
    end,
  })
  work.GEOMETRY = { cpu = SMALL_GPU, gpu = SMALL_GPU }
  drivers.lets_groups_wait = function()
    return waits
  end
  action(cl.queue(support.queue().context))
end

-- Lengths about the ends of tiles and spans.
function shapes.lengths()
  if support.driver == "oclgrind" then return { 0, 1, 193, 1537 } end
  return { 0, 1, 2, 17, 192, 193, 1000, 5889, 16385, 40001 }
end

-- Raises at the first element that differs. NaN equals NaN.
function shapes.same(wanted, got)
  assert(#wanted == #got, ("%d elements, not %d"):format(#got, #wanted))
  for i = 1, #wanted do
    local a, b = wanted[i], got[i]
    if a ~= b and (a == a or b == b) then error(("element %d of %d is %s, not %s"):format(i, #got, b, a), 2) end
  end
end

return shapes
