-- The finals. The best of many noisy times is partly luck, so the leaders are measured again, in turns, and only
-- those second measurements decide the winner, its ties and its gain.
local Evaluator = require "lucl.sweep.evaluate"
local journal = require "lucl.results.journal"
local objectives = require "lucl.results.objective"
local results = require "lucl.results"
local statistics = require "lucl.statistics"
local warnings = require "lucl.measure.warnings"

local finals = {}

local MOST, LEAST = 8, 3 -- finalists
-- The gap between a finalist's interval and the leader's is at most MARGIN. The first LEAST may be as far as DISTANT.
local MARGIN, DISTANT = 0.05, 0.5
local PATIENCE = 0.5 -- seconds that a sweep of few sizes may add to its finals, for `lucl diff` to judge its winners
-- A CPU is often slow for a tenth of a second, so finals must last longer than that. To save time, a sweep of
-- `least_sizes` or more times `count` finalists of several sizes together, if each is within `median` and `bytes`.
local JOINT = { count = 10, least_sizes = 4, median = 5e-4, bytes = 16 << 20 }

---The rows to measure again, in a fixed order.
---@param rows lucl.Row[]
---@param objective lucl.Objective
---@param baseline lucl.Row?
---@return lucl.Row[]
function finals.choose(rows, objective, baseline)
  local ranked, chosen = {}, {}
  for _, row in ipairs(rows) do
    if objectives.eligible(row) then table.insert(ranked, row) end
  end
  table.sort(ranked, function(a, b)
    if a.score ~= b.score then return objectives.cost(a, objective) < objectives.cost(b, objective) end
    return a.key < b.key
  end)
  local has_baseline = false
  for _, row in ipairs(ranked) do
    local _, leader = objectives.cost_bounds(ranked[1], objective)
    local behind = (objectives.cost_bounds(row, objective) - leader) / math.max(math.abs(ranked[1].score), 1e-300)
    if behind <= (#chosen < LEAST and DISTANT or MARGIN) then
      table.insert(chosen, row)
      has_baseline = has_baseline or row == baseline
    end
    if #chosen == MOST then break end
  end
  if baseline and objectives.eligible(baseline) and not has_baseline then table.insert(chosen, baseline) end
  return chosen
end

---Whether the order of these rows' scores is that of their times, so that paired samples can judge it.
---@param rows lucl.Row[]
---@param objective lucl.Objective
---@return boolean
local function goes_by_time(rows, objective)
  if objectives.is_least_time(objective) then return true end
  if objective.name == "wall" then return not (objectives.maximizes(objective) or objective.hides_wall) end
  local amount = objectives.AMOUNT_OF[objective.name]
  for _, row in ipairs(rows) do
    if not amount or row[amount] ~= rows[1][amount] then return false end
  end
  return objectives.maximizes(objective)
end

---Successive readings of an energy meter are not independent, so paired samples alone would overstate a difference.
---Two rows differ only if their intervals are also apart.
---@param measurement table
---@param best table
---@param objective lucl.Objective
---@return boolean
local function ties_in_energy(measurement, best, objective)
  local more, less = measurement, best
  if objectives.maximizes(objective) then
    more, less = best, measurement
  end
  local count = math.min(#more.energy_series, #less.energy_series)
  local ratio, ci =
    statistics.ratio(table.move(more.energy_series, 1, count, 1, {}), table.move(less.energy_series, 1, count, 1, {}))
  return more.energy_ci[1] <= less.energy_ci[2] or statistics.verdict(ratio, ci) ~= "slower"
end

---Gives the finalists their second measurements.
---@param rows lucl.Row[]
---@param measurements table[] Each with its `series`
---@param objective lucl.Objective
---@param score fun(row: lucl.Row)
function finals.judge(rows, measurements, objective, score)
  for i, row in ipairs(rows) do
    journal.apply_final(row, measurements[i])
    score(row)
  end
  local _, best = objectives.best(rows, objective)
  if not best then return end
  local paired = goes_by_time(rows, objective)
  for i, row in ipairs(rows) do
    if i ~= best then
      row.ratio, row.ratio_ci = statistics.ratio(measurements[i].series, measurements[best].series)
      if paired then
        row.tied = statistics.verdict(row.ratio, row.ratio_ci) ~= "slower"
      elseif objective.name == "energy" and row.energy and not (row.metrics or {}).energy then
        row.tied = ties_in_energy(measurements[i], measurements[best], objective)
      end
    end
  end
end

---The second measurements that one earlier run took of all these rows.
---@param run table From the journal
---@param rows lucl.Row[]
---@return table[]?
local function finals_of(run, rows)
  local found, has_winner = {}, false
  for i, row in ipairs(rows) do
    found[i] = row.resumed and run.finals[row.key]
    if not found[i] then return nil end
    has_winner = has_winner or not found[i].ratio
  end
  -- Ratios and ties are relative to that run's winner, the one without a ratio, so it must be among them.
  if has_winner then return found end
end

---@param contents lucl.journal.Contents
---@param rows lucl.Row[]
---@param objective lucl.Objective
---@return table[]?
local function recall(contents, rows, objective)
  for position = #contents.runs, 1, -1 do
    local run = contents.runs[position]
    local found = objectives.same(run.header.objective or {}, objective) and finals_of(run, rows)
    if found then return found end
  end
end

---@param measurements {warnings: lucl.Warning[]?}[]
---@param kind string?
---@return lucl.Warning? warning The first that tells of other work or of throttling, or is of this kind
local function disturbance(measurements, kind)
  for _, measurement in ipairs(measurements) do
    for _, warning in ipairs(measurement.warnings or {}) do
      if warnings.disturbed { warning } and warning.kind == (kind or warning.kind) then return warning end
    end
  end
end

---@param group lucl.sweep.Group
---@param rows lucl.Row[] With their second measurements
local function record(group, rows)
  local warning = disturbance(rows)
  local axes = group.problem.axes
  if warning then
    local where = next(axes) and " at " .. results.label(axes) or ""
    local note = "The finals%s were disturbed, so their times and their winner are in doubt (%s: %s)."
    group.context.rows:note(note:format(where, warning.kind, warning.message), "disturbed finals")
  end
  group.context.rows:record_finals(rows)
end

---@param scheduler lucl.sweep.Scheduler
---@param rows lucl.Row[]
---@param tasks lucl.sweep.Task[]
---@return lucl.worker.TimingRequest
local function request_for(scheduler, rows, tasks)
  local sweep = scheduler.context.definition
  local request = { jobs = {}, round = 0, precision = sweep.given.precision, energy = sweep.energy }
  request.restores, request.by_wall = scheduler.evaluator.restores, sweep.by_wall
  request.patience = #sweep.problems < JOINT.least_sizes and PATIENCE / #sweep.problems or nil
  for i, row in ipairs(rows) do
    request.jobs[i] = tasks[i].job
    request.round = request.round + (sweep.by_wall and row.wall or row.median)
    request.restores = row.restored or request.restores
  end
  return request
end

---Tries each finalist again on fresh inputs, on the first device. The caller releases the worker and the tasks.
---@param scheduler lucl.sweep.Scheduler
---@param rows lucl.Row[]
---@return lucl.pool.Worker
---@return lucl.sweep.Task[]
---@return lucl.worker.Failure?
---@return integer? culprit
local function try_again(scheduler, rows)
  local queue, tasks, worker = scheduler.queues[1], {}, nil
  scheduler:ensure_reference()
  for i, row in ipairs(rows) do
    -- Each is planned just before its trial, so `verify` sees what the sweep's functions left for this very point.
    tasks[i] = scheduler:plan(row.params)
    if scheduler.reference then scheduler.reference:apply(tasks[i]) end
    worker = worker or queue:acquire(tasks[1], (queue:lookup(tasks[1].job) or {}).worker)
    local failure = scheduler.evaluator:trial(queue, worker, tasks[i])
    if failure then return worker, tasks, failure, not Evaluator.deserves_retry(failure, queue, worker) and i or nil end
  end
  return worker, tasks
end

---Whether these finalists may wait to be timed with those of other sizes.
---@param scheduler lucl.sweep.Scheduler
---@param rows lucl.Row[]
---@param request lucl.worker.TimingRequest
---@return boolean
local function can_join(scheduler, rows, request)
  local sweep, bytes = scheduler.context.definition, 0
  local job = request.jobs[1]
  for _, data in ipairs(job.slots) do
    bytes = bytes + data.size
  end
  local is_plain = job.cache == "hot" and job.mode == "single" and not (job.run or request.restores or request.energy)
  local is_quick = request.round <= JOINT.median * #rows and bytes <= JOINT.bytes
  return scheduler.queues[1].on_host and #sweep.problems >= JOINT.least_sizes and is_plain and is_quick
end

---Times finalists together: twice, if other work disturbed them.
---@param scheduler lucl.sweep.Scheduler
---@param worker lucl.pool.Worker
---@param request lucl.worker.TimingRequest
---@return table[]? measurements
---@return lucl.worker.Failure?
local function time(scheduler, worker, request)
  local on_host = scheduler.queues[1].on_host
  local measurements, failure = scheduler.pool:time(worker, on_host, "finals", request)
  if not (measurements and disturbance(measurements, "shared")) then return measurements, failure end
  scheduler.pool:settle()
  return scheduler.pool:time(worker, on_host, "finals", request)
end

---Tries each finalist again, and then times them together.
---@param scheduler lucl.sweep.Scheduler
---@param rows lucl.Row[]
---@param may_wait boolean? For the finalists of other sizes
---@return table[]? measurements
---@return lucl.Row? failure
---@return integer? culprit
---@return lucl.sweep.Task[]? waiting Their tasks, where they wait
local function measure(scheduler, rows, may_wait)
  local evaluator = scheduler.evaluator
  local worker, tasks, failure, culprit = try_again(scheduler, rows)
  local request, measurements = not failure and request_for(scheduler, rows, tasks), nil
  if request and may_wait and can_join(scheduler, rows, request) then
    worker:release(true)
    return nil, nil, nil, tasks
  elseif request then
    measurements, failure = time(scheduler, worker, request)
    if failure and evaluator:suspects_data(failure) then evaluator.restores = true end
  end
  worker:release(true)
  for _, task in ipairs(tasks) do
    -- The caller may want the last outputs of `run`, unless they could make a later check pass.
    if scheduler.is_last and not task.job.has_verify then task.job.own_memory = nil end
    scheduler:release(task)
  end
  return measurements, failure and evaluator:failed(tasks[culprit or 1], failure), culprit
end

---@param group lucl.sweep.Group
---@param rows lucl.Row[]
---@param measurements table[]
local function decide(group, rows, measurements)
  finals.judge(rows, measurements, group.context.definition.objective, function(row)
    group.context.rows:score(row)
  end)
  record(group, rows)
end

---@class lucl.sweep.Waiting Finalists that have been tried again, and not yet timed
---@field group lucl.sweep.Group
---@field rows lucl.Row[]
---@field tasks lucl.sweep.Task[]

---Decides a group's winner.
---@param scheduler lucl.sweep.Scheduler
---@param group lucl.sweep.Group
---@param waiting lucl.sweep.Waiting[]? Where its finalists may be left for `finals.join`
function finals.run(scheduler, group, waiting)
  local context = scheduler.context
  local objective = context.definition.objective
  local retries = 1
  while true do
    local rows = finals.choose(group.rows, objective, group.baseline)
    if #rows == 0 then return end
    local recalled = recall(context.contents, rows, objective)
    local measurements, failure, culprit, tasks
    if not recalled or disturbance(recalled) then
      measurements, failure, culprit, tasks = measure(scheduler, rows, waiting and not recalled)
    end
    if waiting and tasks then
      return table.insert(waiting, { group = group, rows = rows, tasks = tasks })
    elseif measurements and not (recalled and disturbance(measurements)) then
      return decide(group, rows, measurements)
    elseif recalled and not culprit then -- they were undisturbed, or today's are no better
      for i, final in ipairs(recalled) do
        journal.apply_final(rows[i], final)
        context.rows:score(rows[i])
      end
      return record(group, rows)
    end
    ---@cast failure lucl.Row
    if culprit then
      failure.message = failure.message .. "\n(it had passed once, and failed when it was tried again for the finals)"
      context.rows:overrule(rows[culprit], failure)
    elseif retries == 0 then
      local note = "The finals failed (%s: %s), so the ranking rests on first measurements."
      return context.rows:note(note:format(failure.status, failure.message:match "[^\n]*"))
    else
      retries = retries - 1
    end
  end
end

---Times the waiting finalists of several sizes in turns, once there are enough. If one fails or proves to depend on
---its data, each size has finals of its own instead.
---@param scheduler lucl.sweep.Scheduler
---@param waiting lucl.sweep.Waiting[] Is then emptied
---@param is_last boolean No more will come
function finals.join(scheduler, waiting, is_last)
  local queue, rows, tasks = scheduler.queues[1], {}, {}
  for _, entry in ipairs(waiting) do
    table.move(entry.rows, 1, #entry.rows, #rows + 1, rows)
    table.move(entry.tasks, 1, #entry.tasks, #tasks + 1, tasks)
  end
  if #rows < (is_last and 1 or JOINT.count) then return end
  local request = request_for(scheduler, rows, tasks)
  request.joint = true
  local worker = queue:acquire(tasks[1], (queue:lookup(tasks[1].job) or {}).worker)
  local measurements = time(scheduler, worker, request)
  worker:release(true)
  for _, task in ipairs(tasks) do
    scheduler:release(task)
  end
  local first = 1
  while waiting[1] do
    local entry = table.remove(waiting, 1)
    local own = table.move(measurements or {}, first, first + #entry.rows - 1, 1, {})
    first = first + #entry.rows
    if own[1] and (request.restores or not own[1].restored) then
      decide(entry.group, entry.rows, own)
    else
      scheduler:set_group(entry.group)
      finals.run(scheduler, entry.group)
    end
  end
end

return finals
