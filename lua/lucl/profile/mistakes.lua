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
local OUT_OF_BOUNDS = " One cause is a kernel that reaches outside its buffers: lucl check finds its line."
local BAD_POINTER = " Check that its host memory is large enough, and is not freed before it ends."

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

---The failures that are neither routine nor due to a device's fault, grouped by call, code, kernel and place.
---@param log lucl.layer.Log
---@return lucl.layer.Span[][]
function mistakes.failures(log)
  local faults = device_faults(log)
  return tables.group(log.failures, function(failure)
    local fault = faults[failure.process]
    if is_probe(failure) or fault and (failure.code == fault.code or failure.started >= fault.started) then
      return nil
    end
    local kernel, index = failure.kernel or failure.site or {}, failure.kernel and failure.details[2]
    return ("%s %d %s %s %s"):format(failure.call, failure.code, kernel.name, index, places.phrase(failure.place))
  end)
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

---The launches that were running at a fault or, where the layer could not ask, those not seen to end well. If there
---are none, the first such read or write.
---@param log lucl.layer.Log
---@param number integer Of the process
---@return string phrase
---@return lucl.layer.Step? first
local function in_flight(log, number)
  local steps, commands = tables.copy(log.processes[number].running), log.timeline.commands
  local is_sure = steps[1] ~= nil
  for _, _, _, queue, _, _, _, _, _, problem, _, site, place in commands.next, commands, 0 do
    if not is_sure and problem and problem ~= "not sampled" and log.queues[queue].process == number then
      table.insert(steps, { site = log.sites[site], place = log.places[place] })
    end
  end
  local names, first, transfer = {}, nil, nil
  local function kernel_of(step)
    transfer = transfer or (step.site.kind == "read" or step.site.kind == "write") and step
    return step.site.program and step.site.name
  end
  for i, same in ipairs(tables.group(steps, kernel_of)) do
    names[i], first = ("%s, launched%s,"):format(same[1].site.name, places.phrase(same[1].place)), first or same[1]
  end
  local listed = table.concat(names, is_sure and " and " or " or ", 1, math.min(#names, MOST_OF_A_KIND))
  if not first then
    listed = transfer and "the " .. transfer.site.kind .. places.phrase(transfer.place) or "no kernel"
  end
  return listed .. (is_sure and first and " was running" or " was in flight"), first or transfer or nil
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
      local state, step = in_flight(log, number)
      local place = not lost and fault.place
      local advice = step and not place and (step.site.program and OUT_OF_BOUNDS or BAD_POINTER)
      say(place or step and step.place, "%s %s while %s.%s", process.name, what, state, advice or "")
    end
  end
end

---How many of a place's unreleased objects may be a cache: the buffers that were still used after the last was made,
---or one program or kernel for each different kernel that was launched.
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

---Objects that are made together at the start and last until the end are no leak. Those of a loop with launches are:
---`passes` counts the objects that were made with a launch or a read since the one before.
---@type lucl.profile.Check
local function leak(say, log)
  local function line_of(place)
    return log.unreleased[place] and log.unreleased[place].call .. tostring(places.key(place))
  end
  for _, same in ipairs(tables.group(log.places, line_of)) do
    local place, pile = same[1], tables.copy(log.unreleased[same[1]])
    for i = 2, #same do
      local more = log.unreleased[same[i]]
      pile.count, pile.bytes, pile.passes = pile.count + more.count, pile.bytes + more.bytes, pile.passes + more.passes
    end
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
