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
---@field via integer? A later command that is known to follow it, from which the search is short

---@param step lucl.layer.Step
---@return string
local function named(step)
  local site = step.site
  return ("the %s%s"):format(site.program and "launch of " .. site.name or site.kind, places.phrase(step.place))
end

---@param log lucl.layer.Log
---@param process integer
---@return boolean
local function can_overlap(log, process)
  local count = 0
  for _, queue in ipairs(log.queues) do
    if queue.process == process then count = count + (queue.out_of_order and 2 or 1) end
  end
  return count > 1
end

---A clFinish is suspect where its queue is idle and the thread's last command is not. It is excused if it is one of a
---run of waits that covers that command, or if it makes way for its queue's next. `worked` counts when it had work.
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
    for _, found in ipairs(can_overlap(log, number) and idle_finishes(process.history) or {}) do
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

---Whether a kernel may write an argument, and whether it is all but sure to: because nothing else gave the buffer
---contents, or it is the only one that the kernel can write, or the kernel's inputs are marked as const.
---@param log lucl.layer.Log
---@param access lucl.profile.Access
---@param is_blank boolean? Nothing had written the buffer
---@return boolean may, boolean surely
local function kernel_writes(log, access, is_blank)
  local flags = access.use.memory.flags
  if flags & (FLAGS.read_only | FLAGS.write_only) ~= 0 then
    return flags & FLAGS.read_only == 0, flags & FLAGS.read_only == 0
  end
  local parameters = rebuilt.parameters(log, access.step.site)
  if not parameters then return true, is_blank or #access.step.uses == 1 end
  local function is_output(use)
    return (parameters[use.argument] or {}).writes and use.memory.flags & FLAGS.read_only == 0
  end
  local outputs = 0
  for _, use in ipairs(access.step.uses) do
    if is_output(use) then outputs = outputs + 1 end
  end
  local may = is_output(access.use) or false
  return may, may and (is_blank or outputs == 1 or outputs < #access.step.uses)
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

---Whether two overlapping accesses need an order. Programs split a buffer between queues, by a kernel's range or its
---other arguments. So a transfer of a part counts against a kernel only where no other command can be the one meant.
---@param log lucl.layer.Log
---@param first lucl.profile.Access
---@param second lucl.profile.Access
---@param follows table<boolean, true> Whether the second follows a launch (true), or a write (false), on that buffer
---@return boolean?
local function conflict(log, first, second, follows)
  local a, b = first.use, second.use
  local a_whole, b_whole = select(3, extent(a)), select(3, extent(b))
  if not a.argument and not b.argument then return (a.offset or a_whole) and (b.offset or b_whole) and true end
  if not a.argument then return a_whole or not follows[false] and not a.memory.has_contents end
  if b.writes then return b_whole end
  if not b.argument then return (b_whole or not follows[true]) and kernel_writes(log, first) end
  local one, other = first.step.site, second.step.site
  local is_repeat = one.name == other.name and a.argument == b.argument
  if is_repeat and #(rebuilt.parameters(log, one) or {}) ~= 1 then return false end
  if not select(2, kernel_writes(log, first, first.is_blank)) then return false end
  local function range(site)
    return table.concat(site.range.global_size, " ") .. "+" .. table.concat(site.range.offset or {}, " ")
  end
  return range(one) == range(other) or not select(2, kernel_writes(log, second))
end

---@param log lucl.layer.Log
---@param history lucl.layer.History
---@param found fun(first: lucl.profile.Access, second: lucl.profile.Access)
local function find_unordered(log, history, found)
  local buffers, judged, mapped = {}, {}, {}
  local function visit(order, access)
    local use = access.use
    local buffer = buffers[use.memory.root] or { is_blank = not use.memory.has_contents, done = {}, users = {} }
    local kept, unordered, follows = {}, {}, { [true] = buffer.done[true], [false] = buffer.done[false] }
    for i, other in ipairs(buffer.users) do
      local is_before = other.via and order:follows(other.via, access.number)
        or order:follows(other.number, access.number)
      local is_launch = other.use.argument ~= nil
      if is_before then other.via = access.number end
      if is_before and other.number ~= access.number then follows[is_launch] = true end
      if not is_before and overlap(other.use, use) then table.insert(unordered, other) end
      local is_replaced = is_before and other.use == use or #buffer.users - i >= MOST_USERS
      if order.open[other.number] and not is_replaced then
        table.insert(kept, other)
      else
        buffer.done[is_launch] = true
      end
    end
    for i = #unordered, 1, -1 do
      local other = unordered[i]
      judged[other.use] = judged[other.use] or {}
      if not judged[other.use][use] and conflict(log, other, access, follows) then found(other, access) end
      judged[other.use][use] = true
    end
    access.is_blank, buffer.users, buffers[use.memory.root] = buffer.is_blank, kept, buffer
    if use.argument or use.writes then
      kept[#kept + 1], buffer.is_blank = access, false
    end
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

---@param said table<string, true>
---@param first lucl.profile.Access
---@param second lucl.profile.Access
---@return boolean
local function is_new(said, first, second)
  local key = named(first.step) .. named(second.step)
  local before = said[key]
  said[key] = true
  return not before
end

---@type lucl.profile.Check
function hazards.unordered(say, log)
  local said = {}
  local function found(first, second)
    if not is_new(said, first, second) then return end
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
    if can_overlap(log, number) then find_unordered(log, process.history, found) end
  end
end

---A kernel may read memory that is mapped only for reading.
---@type lucl.profile.Check
function hazards.mapped(say, log)
  local said, has_maps = {}, false
  for _, site in ipairs(log.sites) do
    has_maps = has_maps or site.kind == "map"
  end
  local function check(map, launch)
    if not overlap({ memory = map.use.memory }, launch.use) or not is_new(said, map, launch) then return end
    if not (map.use.writes or select(2, kernel_writes(log, launch))) then return end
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
  for _, process in ipairs(log.processes) do
    local maps = {}
    for number, step in ipairs(has_maps and process.history.steps or {}) do
      local kind = not process.history.refused[number] and step.site.kind
      for _, use in ipairs((kind == "map" or next(maps)) and step.uses or {}) do
        local list = maps[use.memory.root]
        if kind == "map" then
          maps[use.memory.root] = list or {}
          table.insert(maps[use.memory.root], { number = number, step = step, use = use })
        end
        for i = #(list or {}), 1, -1 do
          if kind == "kernel" then check(list[i], { number = number, step = step, use = use }) end
          if kind == "unmap" and list[i].use.memory == use.memory then
            table.remove(list, i)
            break
          end
        end
      end
    end
  end
end

return hazards
