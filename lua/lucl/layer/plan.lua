-- The file that tells the layer what to do. src/layer/plan.h has its layout. Its encoding is private to one release.
local core = require "lucl.core"

-- RARELY is a `sample` with which only first launches are timed.
local plan = { RARELY = math.maxinteger >> 24 }

---Sizes as OpenCL takes them.
---@class lucl.layer.Range
---@field global_size integer[]
---@field offset integer[]?
---@field local_size integer[]? None where the driver chooses

---An action, for the launches that fit all of `kernel`, `program`, `device` and `range` that are given.
---@class lucl.layer.Rule
---@field action "capture_one"|"capture_spread"|"resize"
---@field number integer? What the log calls it
---@field kernel string?
---@field program integer? The key that the layer logged
---@field device {name: string, driver: string}?
---@field range lucl.layer.Range?
---@field headers {path: string, digest: integer}[]? Nothing fits once a build finds one changed; 0 stands for no file
---@field launch integer? For "capture_one": which launch of each kernel, from 1
---@field local_size integer[]? For "resize"

---@class lucl.layer.Plan
---@field sample integer? One launch in this many is timed. Without it, nothing but resizing is logged
---@field limit integer? Bytes that a captured launch may have. Capturing needs it, and `sample`
---@field room integer? For "capture_spread": the bytes of disk that all captures may take
---@field allowance integer? For "capture_spread": the nanoseconds for which captures may hold up even a short run
---@field rules lucl.layer.Rule[]? A launch takes the first that fits

local ACTIONS = { capture_one = 0, capture_spread = 1, resize = 2 }

---@param ... integer
---@return string
local function numbers(...)
  return ("=" .. ("i8"):rep(select("#", ...))):pack(...)
end

---@param list integer[]?
---@return string
local function sizes(list)
  list = list or {}
  return numbers(list[1] or 0, list[2] or 0, list[3] or 0)
end

---@param rule lucl.layer.Rule
---@return string
local function encode_rule(rule)
  local range, headers = rule.range or { global_size = {} }, rule.headers or {}
  local name = rule.kernel and core.checksum(rule.kernel) or 0
  local device = rule.device and core.checksum(rule.device.name .. rule.device.driver) or 0
  local parts = {
    numbers(ACTIONS[rule.action], rule.number or 0, rule.program or 0, name, device),
    sizes(range.global_size),
    sizes(range.offset),
    sizes(range.local_size),
    numbers(#range.global_size, rule.launch or 0),
    sizes(rule.local_size),
    numbers(#headers),
  }
  for _, header in ipairs(headers) do
    table.insert(parts, ("=i8z"):pack(header.digest, header.path))
  end
  return table.concat(parts)
end

---@param given lucl.layer.Plan
---@return string
function plan.encode(given)
  local rules = given.rules or {}
  local settings = numbers(given.sample or 0, given.limit or 0, given.room or 0, given.allowance or 0, #rules)
  local parts = { ("c16"):pack "lucl-plan\3", settings }
  for _, rule in ipairs(rules) do
    table.insert(parts, encode_rule(rule))
  end
  return table.concat(parts)
end

return plan
