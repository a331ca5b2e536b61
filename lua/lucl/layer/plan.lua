-- The file that tells the layer what to do. src/layer/plan.c reads it.
-- RARELY is a `sample` with which only first launches are timed.
local plan = { RARELY = math.maxinteger >> 24 }

---Sizes as OpenCL takes them.
---@class lucl.capture.Range
---@field global_size integer[]
---@field offset integer[]?
---@field local_size integer[]? None where the driver chooses

---Launches that fit all that is given. One of them is captured, or else all get another work-group size.
---@class lucl.capture.Entry
---@field number integer What the log calls it
---@field kernel string?
---@field program integer? The key that the layer logged
---@field device {name: string, driver: string}?
---@field range lucl.capture.Range?
---@field launch integer? The one to capture, from 1
---@field local_size integer[]? Where there is no `launch`
---@field headers {path: string, digest: integer}[]? The program counts as another if one has changed; 0 is no file

---@class lucl.capture.Plan
---@field sample integer? One launch in this many is timed. Without it, nothing but resizing is logged
---@field limit integer? Bytes that a captured launch may have
---@field refuse_binaries boolean?
---@field verifies boolean? An entry's size is compared with the program's own, and not applied. Needs `limit`
---@field entries lucl.capture.Entry[]?

---FNV-1a, as in the layer.
---@param bytes string
---@return integer
function plan.digest(bytes)
  local digest = 0xcbf29ce484222325
  for i = 1, #bytes do
    digest = (digest ~ bytes:byte(i)) * 0x100000001b3
  end
  return digest
end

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

---@param entry lucl.capture.Entry
---@return string
local function encode_entry(entry)
  local range = entry.range or { global_size = {} }
  local name = entry.kernel and plan.digest(entry.kernel) or 0
  local device = entry.device and plan.digest(entry.device.name .. entry.device.driver) or 0
  return table.concat {
    numbers(entry.number, entry.program or 0, name, device, entry.launch or 0, #range.global_size),
    sizes(range.global_size),
    sizes(range.offset),
    sizes(range.local_size),
    sizes(entry.local_size),
  }
end

---@param given lucl.capture.Plan
---@return string
function plan.encode(given)
  local entries, headers = {}, {}
  for i, entry in ipairs(given.entries or {}) do
    entries[i] = encode_entry(entry)
    for _, header in ipairs(entry.headers or {}) do
      table.insert(headers, ("=i8i8s8"):pack(entry.program, header.digest, header.path))
    end
  end
  return ("c16"):pack "lucl-plan\1"
    .. numbers(given.sample or 0, given.limit or 0, given.refuse_binaries and 1 or 0, given.verifies and 1 or 0)
    .. numbers(#entries, #headers)
    .. table.concat(entries)
    .. table.concat(headers)
end

return plan
