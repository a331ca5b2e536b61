-- The cycles that a model of a GPU spends on a launch, summed over its compute units. They rank the findings, and tell
-- memory from arithmetic far below the roofline. The rates are those of one compute unit of a recent GPU.
local cycles = {}

cycles.FAR_BYTE = 1 / 13 -- from the device's memory
cycles.UNUSED_BYTE = 1 / 16 -- the same, or from the shared cache where another group wants it too
cycles.FLOP = 1 / 256
cycles.DOUBLE_FLOP = 1 / 16 -- between a data centre's GPU and a desktop's
local UNCOUNTED = 1 / 4 -- a guess for each work-item's access, as to a pixel
local OPERATOR = 1 / 256 -- for each work-item, as in src/explain/replay.c

---@class lucl.explain.Cycles
---@field memory number
---@field arithmetic number
---@field total number

---@param counted lucl.rewrite.Counted
---@param sites lucl.explain.Site[]
---@return lucl.explain.Cycles
function cycles.of(counted, sites)
  local memory = cycles.FAR_BYTE * (counted.read + counted.written)
  local issued = OPERATOR * counted.weight * counted.items
  for _, site in ipairs(sites) do
    if site.class == "access" then memory = memory + site.cycles + cycles.UNUSED_BYTE * site.unused end
    if site.class == "uncounted" and site.affects ~= "flops" then memory = memory + UNCOUNTED * site.count end
    if site.class == "branch" then issued = issued + site.cycles end
  end
  local arithmetic = math.max(issued, cycles.FLOP * counted.flops.total)
  return { memory = memory, arithmetic = arithmetic, total = math.max(memory + arithmetic, 1) }
end

return cycles
