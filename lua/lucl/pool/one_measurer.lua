-- Who builds and measures on a GPU: one worker measures, and the others hand it binaries.
local builder_count = require "lucl.pool.builder_count"

local one_measurer = {}

local MOST_OPENING = 4 -- builders that open the device at once; more only delay each other
local ENOUGH_BUILT = 4 -- with this many built tasks waiting, the builders keep up, and no more are started

---@param queue lucl.pool.DeviceQueue
---@return lucl.pool.Worker
function one_measurer.measurer(queue)
  if not (queue.measurer and queue.measurer.alive) then queue.measurer = queue.pool:spawn() end
  return queue.measurer
end

---@param queue lucl.pool.DeviceQueue
---@return lucl.pool.Task[] unbuilt One for each build that has not begun
---@return integer ready How many tasks need no more building
local function backlog(queue)
  local unbuilt, seen = {}, {}
  local ready = 0
  for _, task in ipairs(queue.tasks) do
    local key = task.job.build and task.job.build.key
    local built = key and queue.builds:find(key)
    if not key or built and built.done then
      ready = ready + 1
    elseif not built and not seen[key] then
      seen[key] = true
      table.insert(unbuilt, task)
    end
  end
  return unbuilt, ready
end

---Has the measurer upload the first task's arrays while its program is being built.
---@param queue lucl.pool.DeviceQueue
local function warm_up(queue)
  local measurer = one_measurer.measurer(queue)
  local job = queue.tasks[1].job
  queue:occupy(measurer, function()
    if queue:open(measurer) then queue.pool:call(measurer, "warm_up", job) end -- the trial reports any failure
  end)
end

---Gives idle builders work. Starts more, a few at a time, while the measurer is short of tasks and another builder
---would save time. Where a second builder would not, the measurer builds too.
---@param queue lucl.pool.DeviceQueue
function one_measurer.dispatch(queue)
  queue:forget_dead_builders()
  local unbuilt, ready = backlog(queue)
  if unbuilt[1] and not queue.measurer then warm_up(queue) end
  local opening = 0
  for _, builder in ipairs(queue.builders) do
    if not builder.opened then
      opening = opening + 1
    elseif unbuilt[1] and not builder.busy then
      queue:start_build(builder, table.remove(unbuilt, 1))
    elseif not builder.busy and queue.is_last and queue.upcoming == 0 then
      builder:kill() -- a context is slow to end, so let that overlap the last rows
    end
  end
  local function another_pays()
    return builder_count.another_pays(#queue.builders, #unbuilt + queue.upcoming, queue.builds.seconds)
  end
  if not unbuilt[1] then return end
  if unbuilt[1] == queue.tasks[1] then ready = 0 end -- the built tasks may have to wait for the first
  if ready >= ENOUGH_BUILT then return end
  while #queue.builders < queue.capacity and opening < MOST_OPENING and opening < #unbuilt and another_pays() do
    local builder = queue.pool:spawn()
    table.insert(queue.builders, builder)
    opening = opening + 1
    queue:occupy(builder, function()
      queue:open(builder)
    end)
  end
  local shares = queue.capacity == 0 or queue.capacity > 1 and #queue.builders == 1 and not another_pays()
  if shares and ready == 0 and not one_measurer.measurer(queue).busy then
    queue:start_build(queue.measurer, unbuilt[1])
  end
end

return one_measurer
