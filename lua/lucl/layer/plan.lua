-- The file that tells the layer what to do. src/layer/plan.h has its layout. Its encoding is private to one release.
local core = require "lucl.core"

-- RARELY is a `sample` with which only first launches are timed.
local plan = { RARELY = math.maxinteger >> 24 }

-- Variables that turn off programs' caches of binaries. A program that loads a binary shows no source.
plan.NO_CACHES = { PYOPENCL_NO_CACHE = "1", OPENCV_OPENCL_CACHE_ENABLE = "0" }

---Sizes as OpenCL takes them.
---@class lucl.layer.Range
---@field global_size integer[]
---@field offset integer[]?
---@field local_size integer[]? None where the driver chooses

---@class lucl.layer.Rule
---@field action "capture_one"|"capture_spread"
---@field kernel string? Without it, the action is for every kernel
---@field launch integer? For "capture_one": which launch of each kernel, from 1

---@class lucl.layer.Plan
---@field sample integer? One launch in this many is timed. Without it, nothing is logged
---@field limit integer? Bytes that a captured launch may have. Capturing needs it, and `sample`
---@field room integer? For "capture_spread": the bytes of disk that all captures may take
---@field allowance integer? For "capture_spread": the nanoseconds for which captures may hold up even a short run
---@field rules lucl.layer.Rule[]? A launch takes the first that fits
---@field variants string? What `tuned.variants` returns

local ACTIONS = { capture_one = 0, capture_spread = 1 }

---Integers as a struct of the layer's holds them.
---@param ... integer
---@return string
function plan.numbers(...)
  return ("=" .. ("i8"):rep(select("#", ...))):pack(...)
end
local numbers = plan.numbers

---@param given lucl.layer.Plan
---@return string
function plan.encode(given)
  local rules = given.rules or {}
  local settings = numbers(given.sample or 0, given.limit or 0, given.room or 0, given.allowance or 0, #rules)
  local parts = { ("c16"):pack "lucl-plan\4", settings }
  for _, rule in ipairs(rules) do
    table.insert(
      parts,
      numbers(ACTIONS[rule.action], rule.kernel and core.checksum(rule.kernel) or 0, rule.launch or 0)
    )
  end
  return table.concat(parts)
end

return plan
