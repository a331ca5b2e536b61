-- Takes one task through a worker: the trial (one checked run), the user's `verify`, and the timing.
local Memory = require "lucl.worker.memory"
local OwnMemory = require "lucl.worker.own_memory"
local core = require "lucl.core"
local errors = require "lucl.errors"
local fingerprint = require "lucl.sweep.fingerprint"
local inspect = require "lucl.measure.inspect"
local results = require "lucl.results"
local tables = require "lucl.tables"
local warnings = require "lucl.measure.warnings"

---@class lucl.sweep.Trial: lucl.worker.Trial
---@field arrays lucl.Array[] By slot, as the kernel left them
---@field digest string? Of those, before `verify` could change them

-- How a kernel can fail when it runs on its own output, as one does that appends to a list.
local STALE_DATA = { overrun = true, crash = true, timeout = true }
local KNOWS_ANSWER = { expect = true, reference = true, baseline = true } -- the checks that give a row its error

---@class lucl.sweep.Evaluator
---@field restores boolean? Every timed run is to start from the given data
---@field private pool lucl.pool.Pool
---@field self_disturbed table<lucl.Row, true> Rows that the sweep's own workers may have disturbed
---@field private given lucl.Sweep
---@field private context lucl.sweep.Context
---@field private overheads table<string, number> Of an empty launch, by the shape of a sample
local Evaluator = {}
Evaluator.__index = Evaluator

---@param pool lucl.pool.Pool
---@param context lucl.sweep.Context
---@return lucl.sweep.Evaluator
function Evaluator.new(pool, context)
  local given = context.definition.given
  local self = { pool = pool, context = context, given = given, restores = given.reset }
  self.overheads, self.self_disturbed = {}, {}
  return setmetatable(self, Evaluator)
end

---Runs the task once on fresh inputs, and checks what it did.
---@param queue lucl.pool.DeviceQueue
---@param worker lucl.pool.Worker
---@param task lucl.sweep.Task
---@param wants_outputs boolean?
---@return lucl.worker.Failure?
---@return lucl.sweep.Trial? trial It has arrays where they are wanted, or the sweep has a `verify`
function Evaluator:trial(queue, worker, task, wants_outputs)
  local job = task.job
  local store = self.pool.arrays
  job.binary = (queue:lookup(job) or {}).binary
  if job.own_memory then job.own_memory:restore() end -- after an earlier attempt
  local run = not task.plain and self.given.run or nil
  job.run = run and function(q, ...)
    run(q, tables.copy(task.point), ...)
  end
  job.own_memory = job.run and OwnMemory.new()
  job.capture = nil
  if wants_outputs or job.has_verify then
    job.capture = {}
    for slot, data in ipairs(job.slots) do
      job.capture[slot] = store:reserve(data.size)
    end
  end
  local answer, failure = self.pool:call(worker, "trial", job)
  local trial = answer and tables.copy(answer, { arrays = {} })
  for slot, offset in ipairs(trial and job.capture or {}) do
    ---@cast trial -nil
    trial.arrays[slot] = Memory.fetch(store.descriptor, job.slots[slot], offset)
  end
  if trial and job.has_verify then
    trial.digest = self.given.journal and fingerprint.outputs(trial)
    failure = self.context.verification:judge(task, trial, store.descriptor)
    if failure then failure.error = trial.error end
  end
  for slot, offset in ipairs(job.capture or {}) do
    store:discard(offset, job.slots[slot].size)
  end
  if job.own_memory then job.own_memory:restore() end
  if failure and failure.status == "wrong" and task.reference then
    failure.message = task.reference:explain(task, failure.message)
  end
  return failure, trial
end

---Times what passed the worker's last trial.
---@private
---@param queue lucl.pool.DeviceQueue
---@param worker lucl.pool.Worker
---@param request table The start of a lucl.worker.TimingRequest
---@return table? measurement
---@return lucl.worker.Failure?
function Evaluator:time(queue, worker, request)
  request.precision = self.given.precision
  request.energy, request.overheads = self.context.definition.energy, self.overheads
  request.by_wall, request.rivals = self.context.definition.by_wall, self.context.definition.widest - 1
  local began = core.now()
  local answer, failure = self.pool:time(worker, queue.on_host, "time", request)
  if not answer then return nil, failure end
  self.overheads[answer.shape] = answer.measurement.overhead
  if warnings.disturbed(answer.measurement.warnings) and not self.pool:settled_since(began) then
    self.self_disturbed[answer.measurement] = true
  end
  return answer.measurement
end

---The fields of a row for a failure. Raises for a mistake in the sweep table, which no row can stand for.
---@param task lucl.sweep.Task
---@param failure lucl.worker.Failure
---@return lucl.Row
function Evaluator:failed(task, failure)
  if failure.status == "mistake" then
    local where = next(task.point) and ("at %s: "):format(results.label(task.point)) or ""
    errors.raise("%s%s%s", task.plain and "the reference: " or "", where, failure.message)
  end
  local limits = failure.status == "timeout" and { self.given.timeout, self.given.build_timeout } or nil
  return {
    params = task.point,
    status = failure.status,
    message = failure.message,
    error = KNOWS_ANSWER[task.job.check] and failure.error or nil,
    limits = limits,
    transient = failure.transient or nil,
  }
end

---Whether a failure might be another configuration's doing: on a CPU, an earlier kernel's stray write can bring the
---process down much later.
---@param failure lucl.worker.Failure
---@param queue lucl.pool.DeviceQueue
---@param worker lucl.pool.Worker
---@return boolean
function Evaluator.deserves_retry(failure, queue, worker)
  if failure.doubtful then return true end
  return failure.status == "crash" and queue.on_host and worker.used and not worker.in_process or false
end

---Whether a failure of repeated runs might go away if each started from the given data.
---@param failure lucl.worker.Failure
---@return boolean
function Evaluator:suspects_data(failure)
  return self.given.reset == nil and STALE_DATA[failure.status] and not (failure.doubtful or failure.final) or false
end

---Gives a row what its trial and its build showed. Of a pipeline's kernels, the one that takes most counts.
---@param row lucl.Row
---@param job lucl.sweep.Job
---@param trial lucl.sweep.Trial
---@param findings lucl.BuildFindings[]?
local function add_findings(row, job, trial, findings)
  row.error, row.local_memory = KNOWS_ANSWER[job.check] and trial.error or nil, trial.local_memory
  local registers, spills
  for i, name in ipairs(trial.kernels) do
    local found = inspect.read_log(assert(findings)[job.steps[i].part or 1].log or "", name)
    if not (found.registers and found.spills) then return end
    registers, spills = math.max(registers or 0, found.registers), math.max(spills or 0, found.spills)
  end
  row.registers, row.spills = registers, spills
end

---Makes a task's row. A failure that may not be the configuration's is tried once more in a fresh worker, and one of
---repeated runs once more with the data restored.
---@param queue lucl.pool.DeviceQueue
---@param task lucl.sweep.Task
---@param built lucl.pool.Built
---@param request {time_to_beat: number?, outputs: boolean?}
---@return lucl.Row row
---@return lucl.sweep.Trial?
---@return boolean? final The sweep cannot go on
function Evaluator:evaluate(queue, task, built, request)
  local failure = built.failure
  local trial, measurement, amounts
  local restores = self.restores
  local retried = false
  while not built.failure do
    local worker = queue:acquire(task, built.worker, retried)
    failure, trial = self:trial(queue, worker, task, request.outputs)
    if task.job.auto and not (failure or task.untimed or amounts) then
      amounts, failure = self.pool:call(worker, "count", task.job)
    end
    local passed = not failure
    if passed and not task.untimed then
      local timing = { time_to_beat = request.time_to_beat, restores = restores, doubted = task.doubted }
      measurement, failure = self:time(queue, worker, timing)
    end
    local doubtful = failure and not retried and Evaluator.deserves_retry(failure, queue, worker)
    worker:release(true)
    if failure and passed and not restores and self:suspects_data(failure) then
      restores = true
    elseif doubtful then
      retried = true
    else
      break
    end
  end
  if measurement and restores then self.restores = true end
  local row = failure and self:failed(task, failure) or measurement or {}
  if amounts and not failure then
    row.bytes, row.flops = amounts.bytes, amounts.flops
  end
  row.params = task.point
  row.status = row.status or "ok"
  if trial and (row.status == "ok" or row.status == "wrong") then row.output_id = trial.digest end
  if trial and row.status == "ok" then add_findings(row, task.job, trial, built.findings) end
  row.build_time = queue:claim_build(built)
  return row, trial, failure and failure.final
end

return Evaluator
