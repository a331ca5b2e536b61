-- Which commands of one process come before which: by their queues, their wait lists, and the host's waits.
-- A command is "open" until the host has learnt of its end. Where the log cannot tell, commands count as ordered.

---@class lucl.profile.Order
---@field steps lucl.layer.Step[]
---@field open table<integer, integer|integer[]> For each open command, the ones that it directly follows
---@field gated table<integer, true> The open commands that wait for an event which the log does not know
---@field queues table<lucl.layer.Queue, {last: integer?, since: integer[]}> The last command that later ones follow,
---and on an out-of-order queue those since
local Order = {}
Order.__index = Order

local NONE, LONGEST_SEARCH = -1, 1000

---@param list integer[]
---@param more integer|integer[]
local function append(list, more)
  if type(more) == "table" then return table.move(more, 1, #more, #list + 1, list) end
  list[#list + 1] = more
end

---@param number integer
---@param after integer[]? Its wait list
function Order:add(number, after)
  local site = self.steps[number].site
  local queue = self.queues[site.queue] or { since = {} }
  self.queues[site.queue] = queue
  local before = queue.last or NONE ---@type integer|integer[]
  local gated = self.gated[before]
  local joins = not after and queue.since[1] and (site.kind == "marker" or site.kind == "barrier")
  if after or joins then
    before = { queue.last or NONE }
    append(before, after or queue.since)
    for _, other in ipairs(before) do
      gated = gated or other == 0 or self.gated[other]
    end
  end
  self.open[number], self.gated[number] = before, gated or nil
  if joins then queue.since = {} end
  if site.queue.out_of_order and site.kind ~= "barrier" then
    table.insert(queue.since, number)
  else
    queue.last = number
  end
end

---@param queue lucl.layer.Queue
---@return integer[] commands Once these have ended, so have all of the queue's
function Order:ends_of(queue)
  local state = self.queues[queue] or { since = {} }
  return table.move(state.since, 1, #state.since, 2, { state.last or NONE })
end

---@param ended integer|lucl.layer.Finish
function Order:close(ended)
  local left = type(ended) == "table" and self:ends_of(ended.queue) or { ended }
  if type(ended) == "table" and self.queues[ended.queue] then self.queues[ended.queue].since = {} end
  while left[1] do
    local number = table.remove(left)
    if number == 0 then
      self.open, self.gated = {}, {}
    end
    if self.open[number] then append(left, self.open[number]) end
    self.open[number], self.gated[number] = nil, nil
  end
end

---@param queue lucl.layer.Queue
---@return boolean
function Order:is_idle(queue)
  for _, number in ipairs(self:ends_of(queue)) do
    if self.open[number] then return false end
  end
  return true
end

---@param earlier integer
---@param later integer Which is open
---@return boolean
function Order:follows(earlier, later)
  if not self.open[earlier] or self.gated[earlier] or self.gated[later] then return true end
  local queue = self.steps[earlier].site.queue
  local left, seen = { later }, {}
  for _ = 1, LONGEST_SEARCH do
    local number = table.remove(left)
    if not number then return false end
    if number >= earlier and self.open[number] and not seen[number] then
      if number == earlier or self.steps[number].site.queue == queue and not queue.out_of_order then return true end
      seen[number] = true
      append(left, self.open[number])
    end
  end
  return true
end

---Goes through a history in its order. Each visitor sees a command once it is added, and an end before it is closed.
---@param history lucl.layer.History
---@param on_command fun(order: lucl.profile.Order, number: integer, step: lucl.layer.Step)
---@param on_end fun(order: lucl.profile.Order, ended: integer|lucl.layer.Finish)?
---@return lucl.profile.Order
function Order.replay(history, on_command, on_end)
  local self, next_end = setmetatable({ steps = history.steps, open = {}, gated = {}, queues = {} }, Order), 1
  for number = 0, #history.steps do
    if number > 0 and not history.refused[number] then
      self:add(number, history.after[number])
      on_command(self, number, history.steps[number])
    end
    while history.ends_at[next_end] == number do
      if on_end then on_end(self, history.ends[next_end]) end
      self:close(history.ends[next_end])
      next_end = next_end + 1
    end
  end
  return self
end

return Order
