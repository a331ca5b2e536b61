-- The findings that are mistakes, as against slowness. They need only a log.
local causes = require "lucl.profile.causes"
local hazards = require "lucl.profile.hazards"
local places = require "lucl.layer.places"
local tables = require "lucl.tables"
local text = require "lucl.text"

local mistakes = {}

---@class lucl.ProfileFinding: lucl.Place
---@field kind string
---@field message string
---@field mistake boolean The program is wrong, and not only slow

---@alias lucl.profile.Say fun(place: lucl.layer.Place?, message: string, ...: any)
---@alias lucl.profile.Check fun(say: lucl.profile.Say, log: lucl.layer.Log, profile: lucl.Profile)

local MOST_OF_A_KIND = 5
local DEVICE_NOT_FOUND, OUT_OF_RESOURCES, INVALID_BINARY, ILLEGAL_ACCESS = -1, -5, -42, -9999
local FAULTS = { [4] = "SIGILL", [6] = "SIGABRT", [7] = "SIGBUS", [8] = "SIGFPE", [11] = "SIGSEGV" }
local PILE, LARGE_PILE = 32, 256 << 20 -- objects, and bytes
local RELEASED_AS = { Buffer = "MemObject", Image = "MemObject", Pipe = "MemObject", Queue = "CommandQueue" }
local OUT_OF_BOUNDS = " A kernel that reaches outside its buffers does that: lucl check finds the line."

---Whether the failure is routine: programs find out what a driver supports by trying, and caches try stale binaries.
---@param failure lucl.layer.Span
---@return boolean
local function is_probe(failure)
  if failure.call:find "^clGet" then return failure.call ~= "clGetEventProfilingInfo" end
  return failure.code == DEVICE_NOT_FOUND or failure.code == INVALID_BINARY
end

---A GPU reports a kernel's fault as the failure of the next wait, and of every call after it.
---@param log lucl.layer.Log
---@return table<integer, lucl.layer.Span> failures The first such of each process
local function device_faults(log)
  local found = {}
  for _, failure in ipairs(log.failures) do
    local is_wait = not failure.call:find "^cl" or failure.call == "clFinish" or failure.call == "clWaitForEvents"
    local is_fault = failure.code == ILLEGAL_ACCESS or is_wait and failure.code == OUT_OF_RESOURCES
    if is_fault then found[failure.process] = found[failure.process] or failure end
  end
  return found
end

---The failures that are neither routine nor due to a device's fault, with
---those of one call, code, kernel and place together.
---@param log lucl.layer.Log
---@return lucl.layer.Span[][]
function mistakes.failures(log)
  local list, by_key, faults = {}, {}, device_faults(log)
  for _, failure in ipairs(log.failures) do
    local fault = faults[failure.process]
    local is_effect = fault and (failure.code == fault.code or failure.started >= fault.started)
    local kernel, where = failure.kernel or failure.site or {}, places.phrase(failure.place)
    local index = failure.kernel and failure.details[2]
    local key = ("%s %d %s %s %s"):format(failure.call, failure.code, kernel.name, index, where)
    if not by_key[key] then
      by_key[key] = {}
      if not is_probe(failure) and not is_effect then table.insert(list, by_key[key]) end
    end
    table.insert(by_key[key], failure)
  end
  return list
end

---@type lucl.profile.Check
local function failed(say, log)
  for i, same in ipairs(mistakes.failures(log)) do
    local failure = same[1]
    local is_call = failure.call:find "^cl"
    local is_launch = is_call and failure.site and failure.site.program
    local kernel = failure.kernel or is_launch and failure.site
    local cause = i <= MOST_OF_A_KIND and causes.of(failure, log)
    say(
      failure.place,
      "%s%s%s failed %s with %s (%d)%s%s",
      is_call and failure.call or (failure.site and failure.site.name or "A command") .. " on the device",
      kernel and " of " .. kernel.name or "",
      places.phrase(failure.place),
      same[2] and text.plural(#same, "time") or "once",
      failure.error,
      failure.code,
      cause and (cause:find "\n" and ": %s" or ": %s."):format(cause) or ". Check what the call returns.",
      is_launch and " Such a launch computes nothing, and seems to take no time: check what the call returns." or ""
    )
  end
end

---The launches that were running at a fault or, where the layer could not ask, those not seen to end well.
---@param log lucl.layer.Log
---@param number integer Of the process
---@return string phrase
---@return lucl.layer.Step? first
local function in_flight(log, number)
  local names, seen, first = {}, {}, nil
  local function add(step)
    if not step.site.program or seen[step.site.name] or names[MOST_OF_A_KIND] then return end
    table.insert(names, ("%s, launched%s,"):format(step.site.name, places.phrase(step.place)))
    seen[step.site.name], first = true, first or step
  end
  for _, step in ipairs(log.processes[number].running) do
    add(step)
  end
  if first then return table.concat(names, " and ") .. " was running", first end
  local commands = log.timeline.commands
  for _, _, _, queue, _, _, _, _, _, problem, _, site, place in commands.next, commands, 0 do
    if problem and problem ~= "not sampled" and log.queues[queue].process == number then
      add { site = log.sites[site], place = log.places[place] }
    end
  end
  return (first and table.concat(names, " or ") or "no kernel") .. " was in flight", first
end

---@param say lucl.profile.Say
---@param log lucl.layer.Log
---@param signal integer?
local function crash(say, log, signal)
  for number, process in ipairs(log.processes) do
    local fault = process.crash or not process.exited and number == #log.processes and { signal = signal } or {}
    local lost = device_faults(log)[number]
    local seen_at = lost and lost.call:find "^cl" and (", from %s%s"):format(lost.call, places.phrase(lost.place))
    local what = lost and ("lost its device (%s, %d%s)"):format(lost.error, lost.code, seen_at or "")
      or FAULTS[fault.signal] and ("died of %s%s"):format(FAULTS[fault.signal], places.phrase(fault.place))
    if what then
      local state, launch = in_flight(log, number)
      local place = not lost and fault.place
      say(
        place or launch and launch.place,
        "%s %s while %s.%s",
        process.name,
        what,
        state,
        launch and not place and OUT_OF_BOUNDS or ""
      )
    end
  end
end

---How many of a place's unreleased objects the program may be keeping for later: the buffers that it used after it made
---the last, or a program and a kernel for each one that it launched.
---@param log lucl.layer.Log
---@param place lucl.layer.Place
---@param class string
---@return integer
local function in_use(log, place, class)
  local kept, count = {}, 0
  local function keep(key)
    kept[key], count = true, count + (kept[key] and 0 or 1)
  end
  for _, site in ipairs((class == "Program" or class == "Kernel") and log.sites or {}) do
    if site.program then keep(site.name .. tostring(site.program.key)) end
  end
  for _, process in ipairs(log.processes) do
    local steps, last = process.history.steps, math.maxinteger - 1
    for _, memory in ipairs(process.history.memory) do
      if memory.made.place == place then last = memory.made_after end
    end
    for number = last + 1, #steps do
      for _, use in ipairs(steps[number].uses) do
        if use.memory.made.place == place then keep(use.memory) end
      end
    end
  end
  return count
end

---Objects that are made together at the start and last until the end are no leak. Those of a loop with launches are.
---@type lucl.profile.Check
local function leak(say, log)
  local piles, by_key = {}, {}
  for _, place in ipairs(log.places) do
    local pile = log.unreleased[place]
    local key = pile and pile.call .. tostring(places.key(place))
    local sum = by_key[key]
    if sum then
      sum.count, sum.bytes, sum.passes = sum.count + pile.count, sum.bytes + pile.bytes, sum.passes + pile.passes
    elseif pile then
      by_key[key] = tables.copy(pile, { place = place })
      table.insert(piles, by_key[key])
    end
  end
  for _, pile in ipairs(piles) do
    local place = pile.place
    local made = pile.call:gsub("With.*", ""):gsub("FromType", "")
    local class = not made:find "^clEnqueue" and made:match "(%u%l+)%d?D?$" or "Event"
    local count = class == "Event" and pile.count or math.min(pile.count, pile.passes)
    local is_pile = count >= PILE or count >= PILE // 4 and pile.bytes >= LARGE_PILE
    if is_pile and count > 2 * in_use(log, place, class) then
      say(
        place,
        "%s%s from %s%s were never released, and pile up as the program runs. Call clRelease%s on each.",
        text.plural(pile.count, class:lower()),
        pile.bytes > 0 and (" (%s)"):format(text.bytes(pile.bytes)) or "",
        pile.call,
        places.phrase(place),
        RELEASED_AS[class] or class
      )
    end
  end
end

---Runs checks, each as its kind and its function, and adds what they say to `list`.
---@param list lucl.ProfileFinding[]
---@param checks [string, function][]
---@param mistake boolean
---@param ... any For each check
---@return lucl.ProfileFinding[] list
function mistakes.collect(list, checks, mistake, ...)
  for _, check in ipairs(checks) do
    local count, said = 0, {}
    check[2](function(place, message, ...)
      message = text.printable(message:format(...))
      if said[message] then return end
      count, said[message] = count + 1, true
      if count > MOST_OF_A_KIND then return end
      local finding = { kind = check[1], message = message, mistake = mistake }
      table.insert(list, places.locate(finding, place))
    end, ...)
    if count > MOST_OF_A_KIND then
      list[#list].message = ("%s There are %d more like this."):format(list[#list].message, count - MOST_OF_A_KIND)
    end
  end
  return list
end

-- stylua: ignore
local CHECKS = {
  { "crash", crash }, { "failed", failed }, { "queue", hazards.queue }, { "unordered", hazards.unordered },
  { "mapped", hazards.mapped }, { "leak", leak },
}

---@param log lucl.layer.Log
---@param signal integer? That ended the program
---@return lucl.ProfileFinding[]
function mistakes.of(log, signal)
  places.resolve(log.places)
  return mistakes.collect({}, CHECKS, true, log, signal)
end

return mistakes
