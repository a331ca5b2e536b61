-- The launches of a profiled run, grouped as a tuned entry sees them: by kernel, source, options, device and range.
local json = require "lucl.json"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local tuned = require "lucl.tune.file"

local targets = {}

---@class lucl.capture.Target
---@field kernel string
---@field program lucl.capture.Program With the source, where the run showed it
---@field keys integer[] The program's, and then those of its binaries
---@field device lucl.DeviceKind
---@field range lucl.capture.Range
---@field total number Seconds on the device

---@param kernel string
---@param key integer
---@param device lucl.DeviceKind
---@param range lucl.capture.Range
---@return string
local function identity(kernel, key, device, range)
  return json.encode {
    kernel,
    key,
    device.name,
    device.driver,
    range.global_size,
    range.offset or {},
    range.local_size or {},
  }
end

---@param log lucl.capture.Log
---@return lucl.capture.Target[] list The most costly first
function targets.of(log)
  local list, by_identity, binaries = {}, {}, {}
  for digest, program in pairs(log.binaries) do
    if program.key and program.key ~= digest then
      binaries[program.key] = binaries[program.key] or {}
      binaries[program.key][digest] = true
    end
  end
  for _, site in ipairs(log.sites) do
    local program = site.program and sources.trace(log, site.program)
    if program and site.timed > 0 then
      local key = program.key or 0
      local name = identity(site.name, key, site.queue.device, site.range)
      local target = by_identity[name]
      if not target then
        local keys = { key, table.unpack(tables.sorted_keys(binaries[key] or {})) }
        target = { kernel = site.name, program = program, keys = keys, device = site.queue.device, range = site.range }
        by_identity[name] = target
        table.insert(list, target)
      end
      target.total = (target.total or 0) + site.total
    end
  end
  table.sort(list, function(a, b)
    return a.total > b.total
  end)
  return list
end

---The time on the device of a target's launches in another run, and of all kernels.
---@param log lucl.capture.Log
---@param list lucl.capture.Target[]
---@return number[] seconds By position in the list
---@return number total
function targets.times(log, list)
  local position_of, seconds, total = {}, {}, 0
  for i, target in ipairs(list) do
    seconds[i] = 0
    for _, key in ipairs(target.keys) do
      position_of[identity(target.kernel, key, target.device, target.range)] = i
    end
  end
  for _, site in ipairs(log.sites) do
    if site.program and site.timed > 0 then
      local sum = site.total
      local key = sources.trace(log, site.program).key or 0
      local position = position_of[identity(site.name, key, site.queue.device, site.range)]
      if position then seconds[position] = seconds[position] + sum end
      total = total + sum
    end
  end
  return seconds, total
end

---@param target lucl.capture.Target
---@param source lucl.capture.Source
---@param size integer[]
---@return lucl.TunedEntry
function targets.entry(target, source, size)
  local entry = tables.copy(target.range, { kernel = target.kernel, tuned_size = size })
  entry.device = { name = target.device.name, driver = target.device.driver }
  entry.program = tuned.spell(target.keys[1])
  for i = 2, #target.keys do
    entry.binaries = entry.binaries or {}
    entry.binaries[i - 1] = tuned.spell(target.keys[i])
  end
  for i, path in ipairs(tables.sorted_keys(source.headers)) do
    local digest = source.headers[path]
    entry.headers = entry.headers or {}
    entry.headers[i] = { path = path, digest = digest ~= 0 and tuned.spell(digest) or nil }
  end
  return entry
end

return targets
