-- Traces chosen work-groups of a counted launch: each work-item's accesses and branches, in order.
--
-- An event is `struct { uint32_t place, site; uint64_t value; }`. The value is an address, or the number of the way
-- that a branch took. Site 0 is a point where lanes meet. To replay a warp, take the lowest place among its lanes' next
-- events: the lanes that are there make one request, and move on.
local errors = require "lucl.errors"

local LIMIT = 64 << 20 -- bytes of events
local EVENT_BYTES = 16
local MOST_GUESSES = 4

---@class lucl.rewrite.Trace
---@field groups integer[] linear ids, from 0
---@field lanes integer for each group, in the order of their linear local ids
---@field capacity integer events for each lane
---@field iterations integer? only so many were traced, each time that a loop was entered
---@field counts lucl.Array of each lane's events. One above `capacity` means that the lane was cut short
---@field events lucl.Array those of lane L, from 0, start at L * capacity

---@param counted lucl.rewrite.Counted
---@param groups integer[]
---@return number events of an average lane in the heaviest of these groups
---@return boolean may_wait a group may wait for another, so that it cannot run alone
local function expect(counted, groups)
  local events, heaviest, may_wait = 0, 0, false
  for _, site in ipairs(counted.sites) do
    if site.class ~= "operation" then events = events + site.count * (site.kind == "loop" and 2 or 1) end
    local is_signal = site.space == "global" and (site.atomic or site.volatile or site.polls) or site.affects == "both"
    may_wait = may_wait or site.count > 0 and is_signal or false
  end
  for _, group in ipairs(groups) do
    heaviest = math.max(heaviest, counted.work[group + 1])
  end
  return events / counted.items * heaviest / math.max(counted.work:mean(), 1), may_wait
end

---How many iterations of each loop fill a good part of the room. Nested loops make the first guesses wrong.
---@param measure fun(capacity: integer, iterations: integer?): integer
---@param guess integer
---@param most integer events for a lane
---@return integer iterations
---@return integer longest the events of a lane
local function choose_iterations(measure, guess, most)
  local fitting, events, too_many = 1, most, math.maxinteger
  for _ = 1, MOST_GUESSES do
    local longest = measure(1, guess)
    if longest <= most then
      fitting, events = guess, longest
    else
      too_many = guess
    end
    guess = guess * (most // 2) // math.max(longest, 1)
    if guess <= fitting or guess >= too_many then guess = math.floor(math.sqrt(1.0 * fitting * too_many)) end
    if longest <= most and longest >= most // 4 or guess <= fitting then break end
  end
  return fitting, events
end

---@param counted lucl.rewrite.Counted
---@param run lucl.rewrite.Run
---@param wanted integer[]
---@return integer[] groups each once
local function mark_groups(counted, run, wanted)
  local groups, slots = {}, counted.work:copy():fill(0)
  for _, group in ipairs(wanted) do
    if math.type(group) ~= "integer" or group < 0 or group >= counted.group_count then
      errors.raise("%s has no work-group %s", run.name, errors.show(group))
    end
    if group < #slots and slots[group + 1] == 0 then
      table.insert(groups, group)
      slots[group + 1] = #groups
    end
  end
  run.q:write(run.buffers.work, slots)
  return groups
end

---@param counted lucl.rewrite.Counted
---@param run lucl.rewrite.Run
---@param wanted integer[]
---@return lucl.rewrite.Trace
return function(counted, run, wanted)
  local size, groups = counted.local_size, mark_groups(counted, run, wanted)
  local trace = { groups = groups, lanes = size[1] * size[2] * size[3] }
  local lanes = math.max(#groups, 1) * trace.lanes
  local most, expected, may_wait = LIMIT // EVENT_BYTES // lanes, expect(counted, groups)
  if most == 0 then errors.raise("%d work-groups are too many to trace at once", #groups) end
  local function measure(capacity, iterations)
    trace.capacity, trace.iterations = capacity, iterations
    run:allocate("lengths", "uint", lanes)
    run:allocate("events", "ulong2", lanes * capacity)
    run:launch { local_size = size, capacity = capacity, runs_all = may_wait, iterations = iterations }
    trace.counts = run.q:read(run.buffers.lengths)
    return trace.counts:max()
  end
  local longest, iterations = math.ceil(expected), nil
  if longest <= most then longest = measure(math.min(longest + longest // 4 + 16, most)) end
  if longest > most then
    iterations, longest = choose_iterations(measure, most // (2 * run.plan.entries[run.name].places) + 1, most)
  end
  if iterations or longest > trace.capacity then measure(math.min(longest + longest // 8, most), iterations) end
  trace.events = run.q:read(run.buffers.events)
  run:allocate("events", "ulong2", 1)
  return trace
end
