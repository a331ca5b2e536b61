-- Traces chosen work-groups of a counted launch: each work-item's accesses and branches, in order.
--
-- An event is `struct { uint32_t place, site; uint64_t value; }`. The value is an address, or the number of the way
-- that a branch took. Site 0 is a point where lanes meet. To replay a warp, take the lowest place among its lanes' next
-- events: the lanes that are there make one request, and move on.
local errors = require "lucl.errors"

local LIMIT = 64 << 20 -- bytes of events
local EVENT_BYTES = 16
local MOST_LAUNCHES = 6

---@class lucl.rewrite.Trace
---@field groups integer[] linear ids, from 0
---@field lanes integer for each group, in the order of their linear local ids
---@field capacity integer events for each lane
---@field limit integer bytes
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
    local is_signal = site.space == "global" and (site.atomic or site.volatile) or site.affects == "both"
    may_wait = may_wait or site.count > 0 and is_signal or false
  end
  for _, group in ipairs(groups) do
    heaviest = math.max(heaviest, counted.work[group + 1])
  end
  return events / counted.items * heaviest / math.max(counted.work:mean(), 1), may_wait
end

---@param counted lucl.rewrite.Counted
---@param run lucl.rewrite.Run
---@param wanted integer[]
---@return lucl.rewrite.Trace
return function(counted, run, wanted)
  local q, size, groups, slots = run.q, counted.local_size, {}, counted.work:copy():fill(0)
  for _, group in ipairs(wanted) do
    if math.type(group) ~= "integer" or group < 0 or group >= counted.group_count then
      errors.raise("%s has no work-group %s", run.name, errors.show(group))
    end
    if group < #slots and slots[group + 1] == 0 then
      table.insert(groups, group)
      slots[group + 1] = #groups
    end
  end
  q:write(run.buffers.work, slots)
  local trace = { groups = groups, lanes = size[1] * size[2] * size[3], limit = LIMIT }
  local lanes = math.max(#groups, 1) * trace.lanes
  local most, expected, may_wait = LIMIT // EVENT_BYTES // lanes, expect(counted, groups)
  if most == 0 then errors.raise("%d work-groups are too many to trace at once", #groups) end
  local first_guess = math.max(most // math.max(run.plan.entries[run.name].places, 1), 1)
  local capacity, iterations = math.min(math.ceil(2 * expected) + 16, most), expected > most and first_guess or nil
  for _ = 1, MOST_LAUNCHES do
    trace.capacity, trace.iterations = capacity, iterations
    run:allocate("lengths", "uint", lanes)
    run:allocate("events", "ulong2", lanes * capacity)
    run:launch { local_size = size, capacity = capacity, runs_all = may_wait, iterations = iterations }
    trace.counts = q:read(run.buffers.lengths)
    local longest = trace.counts:max()
    if longest <= capacity or longest > most and iterations == 1 and capacity == most then break end
    if longest > most then
      iterations = iterations and math.max(iterations * most // (longest * 5 // 4), 1) or first_guess
    end
    capacity = math.min(longest + longest // 8, most)
  end
  trace.events = q:read(run.buffers.events)
  run:allocate("events", "ulong2", 1)
  return trace
end
