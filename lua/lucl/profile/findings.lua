-- Why a program is slow, and what to do about it. mistakes.lua has the findings that say it is wrong.
local costs = require "lucl.profile.costs"
local idling = require "lucl.profile.idling"
local mistakes = require "lucl.profile.mistakes"
local places = require "lucl.layer.places"
local rebuilt = require "lucl.profile.rebuilt"
local sources = require "lucl.layer.sources"
local statistics = require "lucl.statistics"
local summary = require "lucl.profile.summary"
local tables = require "lucl.tables"
local text = require "lucl.text"

local findings = {}

local NOTICEABLE = 5e6 -- nanoseconds
local LAUNCH_FLOOR, MANY_LAUNCHES = 10e-6, 500
local MANY_GROUPS = 256
local CROSSES_TO_HOST = { read = true, write = true, map = true, unmap = true, [costs.UPLOAD] = true }

---@param times table? A kernel, a range or a call of the profile's
---@return lucl.layer.Place?
local function place_of(times)
  return times and costs.behind[times].place
end

---@type lucl.profile.Check
local function compiling(say, _, profile)
  if not costs.is_compiling(profile) then return end
  local most
  for _, call in ipairs(profile.by_call) do
    most = most or call.name:find "Program" and call or nil
  end
  say(
    place_of(most),
    "The driver compiled for %s of the run's %s (%s%s), and kernels ran for %s. Build fewer variants, by passing "
      .. "values as arguments instead of defines, or keep the binaries for the next run.",
    text.seconds(profile.compiling),
    text.seconds(profile.wall),
    text.plural(#profile.builds, "build"),
    most and (", with %s in %s%s"):format(text.seconds(most.total), most.name, places.phrase(place_of(most))) or "",
    text.seconds(profile.kernels)
  )
end

---The items in one of a range's groups. Left to itself, a driver can choose only a size that divides the range.
---@param kernel lucl.KernelTimes
---@param range lucl.RangeTimes
---@return number size, number items
local function group_size(kernel, range)
  local size, items = 1.0, 1.0
  for i, global in ipairs(range.global_size) do
    local largest = math.min(kernel.work_group_size, global, 1 << 16)
    while not range.local_size and largest > 1 and global % largest ~= 0 do
      largest = largest - 1
    end
    size, items = size * (range.local_size and range.local_size[i] or largest), items * global
  end
  return size, items
end

---Whether the driver may choose a group size that does not divide the range.
---@param kernel lucl.KernelTimes
---@return boolean
local function may_be_uneven(kernel)
  if not (kernel.options or ""):find "%-cl%-std=CL[23]" then return false end
  return sources.try(function()
    return sources.device(kernel.device).non_uniform_work_group_support
  end) ~= false
end

---A GPU runs a group on whole warps. On a CPU only a group of one is sure to waste its vectors.
---@type lucl.profile.Check
local function groups(say, _, profile)
  for _, kernel in ipairs(profile.by_kernel) do
    local range, lanes = kernel.ranges[1], kernel.preferred_multiple or 0
    local is_costly = kernel.total >= math.max(1e-3, profile.kernels / 10)
      and not costs.is_dwarfed(profile, kernel.total)
    if is_costly and lanes > 0 and kernel.work_group_size > 1 and (range.local_size or not may_be_uneven(kernel)) then
      local size, items = group_size(kernel, range)
      local used = size / (math.ceil(size / lanes) * lanes)
      local wasted = 100 - 100 * used
      if items >= MANY_GROUPS * size and (size == 1 or kernel.device.type == "gpu" and used <= 0.6) then
        say(
          place_of(range),
          "%s%s runs %s work-items in work-groups of %s%s, and took %s.%s Give it a local size of %d or more, in steps "
            .. "of %d, and round the global size up to that. lucl tune finds the best.",
          kernel.name,
          places.phrase(place_of(range)),
          summary.sizes(range.global_size),
          range.local_size and summary.sizes(range.local_size) or ("at most %.0f"):format(size),
          range.local_size and "" or ", since nothing larger divides that",
          text.seconds(range.total),
          used < 1 and (" The device runs them %d at a time, so %.0f%% is wasted."):format(lanes, wasted) or "",
          math.min(math.max(lanes, 64), kernel.work_group_size),
          lanes
        )
      end
    end
  end
end

---@type lucl.profile.Check
local function printf(say, log, profile)
  for _, kernel in ipairs(profile.by_kernel) do
    if rebuilt.ask(log, costs.behind[kernel][1], require("lucl.measure.printf").can_print, "printf") then
      say(
        place_of(kernel),
        "%s can call printf, and took %s in %s%s. Even a printf that never runs can make a kernel many times "
          .. "slower: compile it out, and profile again.",
        kernel.name,
        text.seconds(kernel.total),
        text.plural(kernel.count, "launch", "launches"),
        places.phrase(place_of(kernel))
      )
    end
  end
end

---@type lucl.profile.Check
local function overhead(say, _, profile)
  local count, total, most, medians = 0, 0, nil, {}
  for _, kernel in ipairs(profile.by_kernel) do
    if kernel.median and kernel.median < LAUNCH_FLOOR then
      count = count + kernel.count
      total = total + kernel.total
      table.insert(medians, kernel.median)
      if not most or kernel.count > most.count then most = kernel end
    end
  end
  -- Each launch costs about LAUNCH_FLOOR in addition to its own time.
  if count < MANY_LAUNCHES or total + count * LAUNCH_FLOOR < profile.kernels - total then return end
  if costs.is_dwarfed(profile, total + count * LAUNCH_FLOOR) then return end
  say(
    place_of(most),
    "%s, most of them of %s%s, ran for about %s each, which is near what an empty launch costs. "
      .. "Give each launch more work, or join kernels.",
    text.plural(count, "launch", "launches"),
    assert(most).name,
    places.phrase(place_of(most)),
    text.seconds(statistics.median(medians))
  )
end

---@type lucl.profile.Check
local function transfer(say, _, profile)
  local total, count, parts, most = 0, 0, {}, nil
  for _, each in ipairs(profile.by_transfer) do
    if CROSSES_TO_HOST[each.name] then
      total, count, most = total + each.total, count + each.count, most or each
      if each.bytes and each.total > 0 and #parts < 3 then
        local calls = text.plural(each.count, each.name, each.name == costs.UPLOAD and "uploads at creation" or nil)
        local rate, where = text.rate(each.bytes / each.total, "B/s"), places.phrase(place_of(each))
        table.insert(parts, ("%s in %s at %s,%s"):format(text.bytes(each.bytes), calls, rate, where))
      end
    end
  end
  if total * 1e9 < NOTICEABLE or total <= profile.kernels or costs.is_dwarfed(profile, total) then return end
  say(
    place_of(most),
    "Transfers to and from the host took %s, and kernels %s: %s. Keep data on the device between kernels, and %s.",
    text.seconds(total),
    text.seconds(profile.kernels),
    table.concat(parts, "; "),
    total / count < 50e-6 and "join small transfers" or "move the rest from page-locked memory"
  )
end

---@type lucl.profile.Check
local function rebuild(say, log)
  local names = {}
  for _, site in ipairs(log.sites) do
    if site.program and site.program.key then names[site.program.key] = names[site.program.key] or site.name end
  end
  local function key_of(build)
    local is_source = build.code == 0 and build.program.origin == "source"
    return is_source and ("%d %d %d"):format(build.process, build.key, build.device)
  end
  for _, same in ipairs(tables.group(log.builds, key_of)) do
    local wasted, last = 0, same[#same]
    for i = 2, #same do
      wasted = wasted + same[i].ended - same[i].started
    end
    if same[3] or same[2] and last.program.context == same[1].program.context then -- Two contexts need a build each.
      say(
        last.place,
        "%s was built %d times with the same options, and the repeats%s took %s. Build it once, and keep the program.",
        names[last.key] and "The source of " .. names[last.key] or "One source",
        #same,
        places.phrase(last.place),
        text.seconds(wasted * 1e-9)
      )
    end
  end
end

-- stylua: ignore
local CHECKS = {
  { "build", compiling }, { "rebuild", rebuild }, { "printf", printf }, { "groups", groups }, { "transfer", transfer },
  { "overhead", overhead },
}
local OF_THE_HOST = { { "wait", idling.wait }, { "host", idling.host } }

---Gives the profile its findings, with the mistakes first.
---@param log lucl.layer.Log
---@param profile lucl.Profile
---@param was_held_up boolean? The layer captured launches, so the host's times are not the program's own
function findings.add(log, profile, was_held_up)
  profile.findings = mistakes.of(log, profile.signal)
  mistakes.collect(profile.findings, CHECKS, false, log, profile)
  mistakes.collect(profile.findings, was_held_up and {} or OF_THE_HOST, false, log, profile)
end

return findings
