-- Mistakes in the order of one process's calls: a wait on the wrong queue, unordered commands, a launch on a mapping.
-- The log does not say which parts of a buffer a kernel touches, so each needs evidence that the two really meet.
local FLAGS = require("lucl.layer.history").FLAGS
local Order = require "lucl.profile.order"
local places = require "lucl.layer.places"
local rebuilt = require "lucl.profile.rebuilt"
local text = require "lucl.text"

local hazards = {}

local MOST_USERS = 16 -- the latest commands on one buffer, with which each new one is compared
local ONLY_ORDERS = { marker = true, barrier = true, unmap = true }

---One command's use of one buffer.
---@class lucl.profile.Access
---@field number integer
---@field step lucl.layer.Step
---@field use lucl.layer.Use
---@field is_blank boolean? Nothing had written the buffer
---@field is_part boolean? Its kernel also runs on the buffer with other arguments, so each launch may take a part
---@field via integer? The latest command that is known to follow it. Asking about that one first keeps searches short

---@param step lucl.layer.Step
---@return string
local function named(step)
  local site = step.site
  return ("the %s%s"):format(site.program and "launch of " .. site.name or site.kind, places.phrase(step.place))
end

---@param queues lucl.layer.Queue[]
---@param process integer
---@return boolean
local function can_overlap(queues, process)
  local count = 0
  for _, queue in ipairs(queues) do
    if queue.process == process then count = count + (queue.out_of_order and 2 or 1) end
  end
  return count > 1
end

---For each place that calls clFinish: how often its queue had work (`worked`), and how often it had none while the
---thread's last command, `busy`, was on another (`count`). Two healthy patterns are not counted: finishing every queue
---in turn, and finishing a queue before giving it the thread's next command.
---@param history lucl.layer.History
---@return {finish: lucl.layer.Finish, busy: lucl.layer.Step, count: integer, worked: integer}[]
local function idle_finishes(history)
  local list, by_place, keys, latest, suspect, busy = {}, {}, {}, {}, nil, 0
  local function settle(order, is_excused)
    local found = suspect and order.open[busy] and not is_excused and by_place[keys[suspect]]
    if found then
      found.count, found.busy = found.count + 1, found.busy or history.steps[busy]
    end
    suspect = nil
  end
  local used = {}
  local last = Order.replay(history, function(order, number, step)
    if suspect and step.thread == suspect.thread then settle(order, step.site.queue == suspect.queue) end
    latest[step.thread], used[step.site.queue] = not ONLY_ORDERS[step.site.kind] and number or nil, true
  end, function(order, finish)
    if type(finish) ~= "table" or not finish.thread then return end
    local key = keys[finish] or places.key(finish.place) or finish
    keys[finish] = key
    if suspect and not (finish.is_prompt or key == keys[suspect] or used[suspect.queue]) then settle(order) end
    if not by_place[key] then
      by_place[key] = { finish = finish, count = 0, worked = 0 }
      table.insert(list, by_place[key])
    end
    if not order:is_idle(finish.queue) then
      by_place[key].worked = by_place[key].worked + 1
    elseif not suspect and order.open[latest[finish.thread]] then
      suspect, busy = finish, latest[finish.thread]
    end
  end)
  settle(last)
  return list
end

---@type lucl.profile.Check
function hazards.queue(say, log)
  for number, process in ipairs(next(log.extensions) and {} or log.processes) do
    for _, found in ipairs(can_overlap(log.queues, number) and idle_finishes(process.history) or {}) do
      if found.count > 2 * found.worked then
        local own = found.busy.site.queue.number
        say(
          found.finish.place,
          "clFinish%s waited for nothing%s: it names queue %d, which was empty, while %s was on queue %d. "
            .. "A stopwatch stops too early there, and results are not ready. Finish queue %d instead.",
          places.phrase(found.finish.place),
          found.count > 1 and ", " .. text.plural(found.count, "time") or "",
          found.finish.queue.number,
          named(found.busy),
          own,
          own
        )
      end
    end
  end
end

---Whether a launch writes the memory that it uses. Where the compiler cannot tell, a kernel is taken to write memory
---that is write-only, that nothing had written, or that is its only memory.
---@param log lucl.layer.Log
---@param access lucl.profile.Access
---@return boolean? writes Nil if there is no evidence
---@return boolean? has_atomics
local function kernel_writes(log, access)
  local flags = access.use.memory.flags
  if flags & FLAGS.read_only ~= 0 then return false end
  local writes, has_atomics = rebuilt.writes(log, access.step.site, access.use.argument)
  local is_likely = flags & FLAGS.write_only ~= 0 or access.is_blank or #access.step.uses == 1 or nil
  return writes or writes == nil and is_likely, has_atomics
end

---@param use lucl.layer.Use
---@return integer first, integer past In the root's bytes
---@return boolean is_whole A transfer of all of its buffer
local function extent(use)
  local first = use.memory.offset + (use.offset or 0)
  return first, first + (use.offset and use.size or use.memory.size), use.size == use.memory.size
end

---@param a lucl.layer.Use
---@param b lucl.layer.Use
---@return boolean
local function overlap(a, b)
  local a_first, a_past = extent(a)
  local b_first, b_past = extent(b)
  return a.memory.root == b.memory.root and a_first < b_past and b_first < a_past
end

---What an access is to its buffer: one argument of one kernel, or a write.
---@param access lucl.profile.Access
---@return string
local function role(access)
  return access.use.argument and access.step.site.name .. " " .. access.use.argument or "write"
end

---Whether two overlapping accesses need an order. Programs split a buffer between queues, by a kernel's range or its
---other arguments. So an access that may be to a part counts only if it follows no other that could be its source.
---@param log lucl.layer.Log
---@param first lucl.profile.Access
---@param second lucl.profile.Access
---@param follows table<string, true> See `roles_before`
---@return boolean?
local function conflict(log, first, second, follows)
  local a, b = first.use, second.use
  local a_whole, b_whole = select(3, extent(a)), select(3, extent(b))
  if not a.argument and not b.argument then return (a.offset or a_whole) and (b.offset or b_whole) and true end
  if not a.argument then return a_whole or not follows.write and not a.memory.has_contents end
  if b.writes then return b_whole end
  if not b.argument then return (b_whole or not follows.launch) and kernel_writes(log, first) ~= false end
  if second.is_part or follows[role(first)] and not first.step.is_repeat then return false end
  local first_writes, first_has_atomics = kernel_writes(log, first)
  if not first_writes then return false end
  local second_writes, second_has_atomics = kernel_writes(log, second)
  local function range(site)
    return table.concat(site.range.global_size, " ") .. "+" .. table.concat(site.range.offset or {}, " ")
  end
  local is_same_range = range(first.step.site) == range(second.step.site)
  return not second_writes or is_same_range and not (first_has_atomics and second_has_atomics)
end

---@param order lucl.profile.Order
---@param earlier table<string, lucl.profile.Access>
---@param access lucl.profile.Access
---@return table<string, true> roles Of those that are ordered before it, with "launch" if one of them is a launch
local function roles_before(order, earlier, access)
  local roles = {}
  for _, other in pairs(earlier) do
    if other.number ~= access.number and order:follows(other.number, access.number) then
      roles[role(other)], roles.launch = true, roles.launch or other.use.argument and true
    end
  end
  return roles
end

---Drops from a buffer's users those that have ended, or that this access stands for.
---@param order lucl.profile.Order
---@param users lucl.profile.Access[]
---@param access lucl.profile.Access
---@return lucl.profile.Access[] kept
---@return lucl.profile.Access[] unordered Those that overlap the access and are not ordered before it, the latest first
local function sift(order, users, access)
  local kept, unordered = {}, {}
  for i, other in ipairs(users) do
    local is_before = other.via and order:follows(other.via, access.number)
      or order:follows(other.number, access.number)
    if is_before then
      other.via = access.number
    elseif overlap(other.use, access.use) then
      table.insert(unordered, 1, other)
      local is_same_kernel = access.use.argument and role(other) == role(access)
      access.is_part = access.is_part or is_same_kernel and (other.is_part or not access.step.is_repeat)
    end
    local is_replaced = is_before and other.use == access.use or #users - i >= MOST_USERS
    if order.open[other.number] and not is_replaced then table.insert(kept, other) end
  end
  return kept, unordered
end

---Each pair of uses is judged once, since a loop repeats them.
---@param log lucl.layer.Log
---@param history lucl.layer.History
---@param found fun(first: lucl.profile.Access, second: lucl.profile.Access)
local function find_unordered(log, history, found)
  local buffers, judged, mapped = {}, {}, {}
  local function visit(order, access)
    local use = access.use
    local buffer = buffers[use.memory.root] or { is_blank = not use.memory.has_contents, firsts = {}, users = {} }
    local kept, unordered = sift(order, buffer.users, access)
    buffers[use.memory.root], buffer.users, access.is_blank = buffer, kept, buffer.is_blank
    for _, other in ipairs(unordered) do
      local is_new = not judged[other.use][use]
      if is_new and conflict(log, other, access, roles_before(order, buffer.firsts, access)) then
        found(other, access)
      end
      judged[other.use][use] = true
    end
    if not (use.argument or use.writes) then return end
    buffer.users[#buffer.users + 1], buffer.is_blank = access, false
    if judged[use] then return end
    local key = role(access) .. " " .. access.step.site.queue.number
    buffer.firsts[key], judged[use] = buffer.firsts[key] or access, {}
  end
  Order.replay(history, function(order, number, step)
    for _, use in ipairs(step.uses) do
      if step.site.kind == "map" then mapped[use.memory] = use.writes and use or false end
      -- An unmap writes what was mapped for writing.
      local effect = step.site.kind ~= "unmap" and use or mapped[use.memory]
      if effect then visit(order, { number = number, step = step, use = effect }) end
    end
  end)
end

---@param log lucl.layer.Log
---@param access lucl.profile.Access
---@return string
local function memory_name(log, access)
  local use = access.use
  if use.argument then return rebuilt.argument(log, access.step.site, use.argument) end
  return ("the %s made%s"):format(use.memory.is_buffer and "buffer" or "image", places.phrase(use.memory.made.place))
end

---@type lucl.profile.Check
function hazards.unordered(say, log)
  local said = {}
  local function found(first, second)
    local pair = named(first.step) .. named(second.step)
    if said[pair] then return end
    said[pair] = true
    local one, other = first.step.site.queue.number, second.step.site.queue.number
    say(
      second.step.place,
      "Nothing orders %s after %s, and they share %s. %s, so the result depends on their timing. "
        .. "Put the first one's event in the second one's wait list.",
      named(second.step),
      named(first.step),
      (first.use.argument and "its " or second.use.argument and "the kernel's " or "")
        .. memory_name(log, first.use.argument and first or second),
      one == other and ("Queue %d is out of order"):format(one) or ("They are on queues %d and %d"):format(other, one)
    )
  end
  for number, process in ipairs(log.processes) do
    if can_overlap(log.queues, number) then find_unordered(log, process.history, found) end
  end
end

---A kernel may read memory that is mapped only for reading.
---@type lucl.profile.Check
function hazards.mapped(say, log)
  local checked, has_maps = {}, false
  for _, site in ipairs(log.sites) do
    has_maps = has_maps or site.kind == "map"
  end
  local function check(map, launch)
    local pair = ("%p %p"):format(map.use, launch.use)
    if checked[pair] or not overlap({ memory = map.use.memory }, launch.use) then return end
    checked[pair] = true
    if not (map.use.writes or kernel_writes(log, launch)) then return end
    say(
      launch.step.place,
      "While %s was still mapped for %s by %s, %s used it. "
        .. "The result is undefined: call clEnqueueUnmapMemObject first.",
      memory_name(log, launch),
      map.use.writes and "writing" or "reading",
      named(map.step),
      named(launch.step)
    )
  end
  for _, process in ipairs(has_maps and log.processes or {}) do
    local maps = {} -- by root, with the mappings for writing last
    for number, step in ipairs(process.history.steps) do
      local kind = not process.history.refused[number] and step.site.kind
      for _, use in ipairs(step.uses) do
        local list = maps[use.memory.root] or {}
        maps[use.memory.root] = list
        if kind == "map" then table.insert(list, use.writes and #list + 1 or 1, { step = step, use = use }) end
        for i = #list, 1, -1 do
          if kind == "kernel" then check(list[i], { step = step, use = use }) end
          if kind == "unmap" and list[i].use.memory == use.memory then -- The log does not say which mapping it ends.
            table.remove(list, i)
            break
          end
        end
      end
    end
  end
end

return hazards
