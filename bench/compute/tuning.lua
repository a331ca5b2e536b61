-- Sweeps the work-group size, the lanes and the number of groups of the kernels behind q:compute and q:reduce. The
-- winners belong in GEOMETRY, in lua/lucl/compute/kernels.lua.
local cl = require "lucl"
local kernels = require "lucl.compute.kernels"
local templates = require "lucl.compute.templates"

local count, device = 1 << 26, cl.device()
local x = cl.array("float", count):random(1)
local operands = { { name = "x", type = "float", class = "buffer" }, { name = "y", type = "float", class = "buffer" } }
local gpu = device.type ~= "cpu"

local function tune(name, source, out, inputs, verify)
  local function divide(p)
    local groups = p.groups_per_unit * device.max_compute_units
    return kernels.divide({ group = p.LUCL_GROUP, lanes = p.LUCL_LANES, groups = groups }, count)
  end
  print(cl.sweep {
    name = name,
    source = source,
    params = {
      LUCL_GROUP = gpu and { 256, 512 } or { 1 },
      LUCL_LANES = gpu and { 4, 8, 16, 32 } or { 16, 32, 64 },
      groups_per_unit = gpu and { 4, 8, #out == count and count or 16 } or { 8, 4096 },
    },
    range = function(p)
      return divide(p) * p.LUCL_GROUP
    end,
    args = function(p)
      return { out, count, select(2, divide(p)), 0, table.unpack(inputs) }
    end,
    bytes = 4 * count * (#inputs + (#out == count and 1 or 0)),
    verify = verify,
    workers = 2,
    quiet = true,
  })
end

local sum = x:sum()
local summing = templates.reduce({ text = "x", operands = { operands[1] } }, "float", "sum", "sum")
tune("sum", summing, cl.array("float", 1 << 17), { x }, function(_, args)
  return math.abs(args[1]:sum() - sum) < 1e-7 * sum
end)
local computing = templates.compute({ text = "2*x + y*y", operands = operands }, "float", "float")
tune("2*x + y*y", computing, cl.array("float", count), { x, x:copy() })
