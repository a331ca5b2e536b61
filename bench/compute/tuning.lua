-- Times each call of calls.lua in several shapes of its kernels, and checks each result. The winners belong in
-- GEOMETRY, in lua/lucl/compute/work.lua. Usage: tuning.lua [COUNT [ROLE...]]
local cl = require "lucl"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"
local text = require "lucl.text"
local work = require "lucl.compute.work"

local q = cl.queue()
local kind = q.device.type == "cpu" and "cpu" or "gpu"
local count = math.tointeger(arg[1]) or kind == "cpu" and 1 << 22 or 1 << 26
local roles = arg[2] and tables.set { table.unpack(arg, 2) }

local CPU = { lanes = { 8, 16, 32, 64 }, groups_per_unit = { 2, 8 } }
local GPU = {
  compute = { group = { 256, 512 }, lanes = { 2, 4, 8 } },
  reduce = { group = { 256, 512 }, lanes = { 8, 16, 32 }, groups_per_unit = { 4, 8, 16 } },
  allclose = { group = { 256, 512 }, lanes = { 4, 8, 16 }, groups_per_unit = { 4, 8, 16 } },
  scan = { group = { 128, 256 }, lanes = { 23, 31, 47, 63 } },
  select = { group = { 128, 256 }, lanes = { 7, 15, 23 }, groups_per_unit = { 16, 32 } },
  histogram = { group = { 256, 512 }, lanes = { 4, 8, 16 }, groups_per_unit = { 4, 16 } },
  sort = { group = { 256, 512 }, lanes = { 8, 12, 16 } },
}

local function shapes_of(role)
  local space, shapes = kind == "cpu" and CPU or GPU[role], { work.GEOMETRY[kind][role] }
  for _, name in ipairs(tables.sorted_keys(space)) do
    local more = {}
    for _, shape in ipairs(shapes) do
      for _, value in ipairs(space[name]) do
        table.insert(more, tables.copy(shape, { [name] = value }))
      end
    end
    shapes = more
  end
  return shapes
end

local function time(call, shape)
  local queue, walls = cl.queue(q.context), {} -- Each queue builds its own kernels.
  work.GEOMETRY[kind][call.role] = shape
  call.check(call.run(queue))
  for i = 1, 21 do
    local began = cl.now()
    call.run(queue)
    walls[i] = cl.now() - began
  end
  return text.seconds(statistics.median(walls))
end

for _, call in ipairs(dofile "bench/compute/calls.lua"(q, count)) do
  local usual = work.GEOMETRY[kind][call.role]
  if not roles or roles[call.role] then call.check(call.run(q)) end
  for _, shape in ipairs((not roles or roles[call.role]) and shapes_of(call.role) or {}) do
    local _, outcome = pcall(time, call, shape)
    local words = ("group %d, lanes %d, groups_per_unit %s"):format(shape.group, shape.lanes, shape.groups_per_unit)
    print(("%s: %s: %s"):format(call.name, words, outcome))
    io.flush()
  end
  work.GEOMETRY[kind][call.role] = usual
end
