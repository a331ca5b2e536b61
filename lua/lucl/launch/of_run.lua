-- The launches that stand for another program's kernels, from one run in which the layer times and captures them.
local Run = require "lucl.layer.run"
local files = require "lucl.files"
local of_capture = require "lucl.launch.of_capture"
local options = require "lucl.options"
local sources = require "lucl.layer.sources"
local tables = require "lucl.tables"
local uv = require "luv"

local of_run = {}

local LEAST_SHARE, MOST_KERNELS = 0.01, 20
local ALLOWANCE = 1000000000 -- nanoseconds

---@class lucl.launch.RunSettings
---@field kernels string[]? By name; by default the costly ones
---@field all boolean? Instead of the costly ones
---@field launch integer? Which launch of each, from 1; by default one from the middle of its most costly range
---@field limit integer? Bytes of one launch

---The launches of one kernel of one program, on one kind of device.
---@class lucl.launch.Kernel
---@field name string
---@field site lucl.layer.Site? The first. There is none for a name that the program never launched
---@field sites lucl.layer.Site[]? All of them
---@field count integer
---@field total number Seconds on the device
---@field share number Of all kernels' seconds
---@field captures lucl.layer.Capture[] In the order of the run

---Spread captures may take four times the limit of one launch, and at most half of the free disk.
---@param settings lucl.launch.RunSettings
---@return lucl.layer.Plan
function of_run.plan(settings)
  local limit, names, rules = settings.limit or (1 << 30), settings.kernels or {}, {}
  for i = 1, math.max(#names, 1) do
    rules[i] = { action = settings.launch and "capture_one" or "capture_spread", kernel = names[i] }
    rules[i].launch = settings.launch
  end
  local disk = uv.fs_statfs(uv.os_tmpdir())
  local room = math.min(4 * limit, disk and disk.bavail * disk.bsize // 2 or 0)
  return { sample = 1, limit = limit, room = room, allowance = ALLOWANCE, rules = rules }
end

---@param log lucl.layer.Log
---@return lucl.launch.Kernel[] kernels The most costly first
function of_run.kernels(log)
  local list, found, total = {}, {}, 0
  for _, site in ipairs(log.sites) do
    if site.program and site.count > 0 then
      local program = sources.trace(log, site.program)
      local key = ("%s %s %s"):format(site.name, program.key or program, site.queue.device.name)
      if not found[key] then
        found[key] = { name = site.name, site = site, count = 0, total = 0, captures = {}, sites = {} }
        table.insert(list, found[key])
      end
      local kernel = found[key]
      found[site], kernel.count, kernel.total = kernel, kernel.count + site.count, kernel.total + site.total
      total = total + site.total
      table.insert(kernel.sites, site)
    end
  end
  for _, capture in ipairs(log.captures) do
    if found[capture.site] then table.insert(found[capture.site].captures, capture) end
  end
  for _, kernel in ipairs(list) do
    kernel.share = total > 0 and kernel.total / total or 1 / #list
  end
  table.sort(list, function(a, b)
    return a.total > b.total or a.total == b.total and a.site.number < b.site.number
  end)
  return list
end

---@param kernels lucl.launch.Kernel[]
---@param wanted string[]
---@return table<string, string> reasons For each of those names that no kernel has
function of_run.never_launched(kernels, wanted)
  local launched, reasons = {}, {}
  for _, kernel in ipairs(kernels) do
    launched[kernel.name] = true
  end
  local names = tables.sorted_keys(launched)
  local others = names[1] and "; it launched " .. table.concat(names, ", ") or ""
  for _, name in ipairs(wanted) do
    reasons[name] = not launched[name] and "the program never launched it" .. options.suggest(name, names) .. others
      or nil
  end
  return reasons
end

---Raises where no launch of the kernel was captured.
---@param kernel lucl.launch.Kernel
---@return lucl.layer.Capture[] captures The whole ones, or else one that says what its problem is
function of_run.captures(kernel)
  local whole, failed = {}, nil
  for _, capture in ipairs(kernel.captures) do
    if capture.problem then
      failed = failed or capture
    elseif capture.size == 0 or files.kind(capture.path) then
      table.insert(whole, capture)
    end
  end
  local why = kernel.captures[1] and "its captures had to make room for others; --limit gives more"
    or ("none of its %d launches was captured"):format(kernel.count)
  whole[1] = whole[1] or failed or error(why, 0)
  return whole
end

---@param log lucl.layer.Log
---@param kernel lucl.launch.Kernel
---@return lucl.Launch
local function typical_launch(log, kernel)
  local captures, chosen = of_run.captures(kernel), {}
  for _, capture in ipairs(captures) do
    if not chosen[1] or capture.site.total > chosen[1].site.total then chosen = {} end
    if not chosen[1] or capture.site == chosen[1].site then table.insert(chosen, capture) end
  end
  local capture = chosen[#chosen // 2 + 1]
  return of_capture(capture, sources.of(log, capture.site))
end

---Runs the program, and then calls `visit` for each kernel that is wanted, with its launch or why there is none.
---@param command lucl.CommandLine
---@param settings lucl.launch.RunSettings
---@param visit fun(kernel: lucl.launch.Kernel, launch: lucl.Launch?, why: string?)
---@return lucl.layer.Run run Closed, but with its exit code and its log. See `why_unseen`
function of_run.each(command, settings, visit)
  local run <close> = Run.start(sources.without_caches(command), of_run.plan(settings))
  local kernels, wanted = of_run.kernels(run.log), tables.set(settings.kernels or {})
  for i, kernel in ipairs(kernels) do
    local is_costly = settings.all or kernel.share >= LEAST_SHARE and i <= MOST_KERNELS
    if wanted[kernel.name] or not next(wanted) and is_costly then
      visit(kernel, sources.try(typical_launch, run.log, kernel))
    end
  end
  for name, why in pairs(of_run.never_launched(kernels, settings.kernels or {})) do
    visit({ name = name, count = 0, total = 0, share = 0, captures = {} }, nil, why)
  end
  return run
end

return of_run
