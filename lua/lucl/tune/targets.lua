-- The launches of a run, grouped as a tuned entry sees them: by kernel, source, options, device and range.
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local tuned = require "lucl.tune.file"

local targets = {}

---@class lucl.tune.Target
---@field entry lucl.TunedEntry So far without a size or headers
---@field site lucl.layer.Site The first of those that it stands for
---@field count integer Of launches
---@field total number Seconds on the device
---@field captures lucl.layer.Capture[] In the order of the run

---@param log lucl.layer.Log
---@param key integer A program's
---@return string[]? digests Of the binaries that the program took from it
local function binaries_of(log, key)
  local digests = {}
  for digest, program in pairs(log.binaries) do
    if program.key == key and digest ~= key then digests[tuned.spell(digest)] = true end
  end
  return next(digests) and tables.sorted_keys(digests) or nil
end

---@param log lucl.layer.Log
---@return lucl.tune.Target[] list The most costly first
---@return table<string, lucl.tune.Target> by_identity See `tuned.identity`
---@return number total Of all their seconds
function targets.of(log)
  local list, by_identity, by_site, total = {}, {}, {}, 0
  for _, site in ipairs(log.sites) do
    if site.program and site.timed > 0 then
      local key, device = sources.trace(log, site.program).key or 0, site.queue.device
      local entry = tables.copy(site.range, { kernel = site.name, program = tuned.spell(key) })
      entry.device = { name = device.name, driver = device.driver }
      local identity = tuned.identity(entry)
      if not by_identity[identity] then
        entry.binaries = binaries_of(log, key)
        by_identity[identity] = { entry = entry, site = site, count = 0, total = 0, captures = {} }
        table.insert(list, by_identity[identity])
      end
      local target = by_identity[identity]
      target.count = target.count + site.count
      target.total = target.total + site.total
      total = total + site.total
      by_site[site] = target
    end
  end
  for _, capture in ipairs(log.captures) do
    if by_site[capture.site] then table.insert(by_site[capture.site].captures, capture) end
  end
  table.sort(list, function(a, b)
    return a.total > b.total
  end)
  return list, by_identity, total
end

---@param target lucl.tune.Target
---@param source lucl.layer.Source
---@param size integer[]
---@return lucl.TunedEntry
function targets.entry(target, source, size)
  local entry = tables.copy(target.entry, { tuned_size = size })
  for i, path in ipairs(tables.sorted_keys(source.headers)) do
    local digest = source.headers[path]
    entry.headers = entry.headers or {}
    entry.headers[i] = { path = path, digest = digest ~= 0 and tuned.spell(digest) or nil }
  end
  return entry
end

return targets
