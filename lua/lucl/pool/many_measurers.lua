-- Who builds and measures on a CPU: each worker measures what it built, one worker at a time. Sending binaries would
-- not pay: PoCL takes longer to export one than to build, and does most of its compiling at the first launch.
local many_measurers = {}

---A worker to build and then measure.
---@param queue lucl.pool.DeviceQueue
---@param urgent boolean Whether the device is waiting for this
---@param needed table<lucl.pool.Worker, true> Those that hold a program for an earlier task
---@return lucl.pool.Worker?
local function free_worker(queue, urgent, needed)
  queue:forget_dead_builders()
  local free, staged
  local working = 0
  for i, worker in ipairs(queue.builders) do
    if worker.busy then
      working = working + 1
    elseif worker.staged and not needed[worker] then
      staged = i
    elseif not needed[worker] then
      free = free or worker
    end
  end
  if working >= queue.capacity then return nil end
  if free then return free end
  -- A worker that holds a launch leaves its core idle. Once the sweep proves long, start two workers for each core.
  local doubled = queue.stages and queue.builds.count >= 2 * queue.capacity
  if #queue.builders >= (doubled and 2 or 1) * queue.capacity then
    if not (staged and urgent) then return nil end
    table.remove(queue.builders, staged):kill() -- its task comes after the one that needs a worker now
  end
  table.insert(queue.builders, queue.pool:spawn())
  return queue.builders[#queue.builders]
end

---@param queue lucl.pool.DeviceQueue
function many_measurers.dispatch(queue)
  local needed = {}
  for position, task in ipairs(queue.tasks) do
    local built = task.job.build and queue.builds:find(task.job.build.key)
    if task.job.build and not built then
      local worker = free_worker(queue, position == 1, needed)
      if not worker then return end
      built = queue:start_build(worker, task)
    end
    if built and built.worker then needed[built.worker] = true end
  end
end

---@param queue lucl.pool.DeviceQueue
---@param preferred lucl.pool.Worker?
---@return lucl.pool.Worker?
function many_measurers.measurer(queue, preferred)
  if preferred and preferred.alive then return preferred end
  return free_worker(queue, true, {})
end

return many_measurers
