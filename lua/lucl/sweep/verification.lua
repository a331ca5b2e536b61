-- The parent's share of checking outputs: the user's `verify`, and notes where a check proves less than it seems to.
local Memory = require "lucl.worker.memory"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local fingerprint = require "lucl.sweep.fingerprint"
local parameters = require "lucl.sweep.parameters"
local results = require "lucl.results"
local serialize = require "lucl.serialize"
local text = require "lucl.text"

---@class lucl.sweep.Verification
---@field tightened boolean? Some expected data is small, so that its default tolerance is below `cl.allclose`'s
---@field unseen_header boolean? The driver has read a header that lucl could not find
---@field private definition lucl.sweep.Definition
---@field private rows lucl.sweep.Rows
---@field private surveys table<string, lucl.worker.Survey> By the digest of the inputs and expected outputs
---@field private passed table<string, true> The points of the axes at which `verify` has passed something
---@field private probed table<string, true> Those at which it was shown untouched arrays
---@field private met table<string, boolean> For each define, whether some build may have expanded it
---@field private built table<string, true> The points that this run has built
local Verification = {}
Verification.__index = Verification

local UNSEEN_HEADER = "The driver found a header that lucl cannot, so rows that include it are never taken from a "
  .. "journal. Name its folder in include."

---@param sweep lucl.sweep.Definition
---@param rows lucl.sweep.Rows
---@return lucl.sweep.Verification
function Verification.new(sweep, rows)
  local self = { definition = sweep, rows = rows, surveys = {}, passed = {}, probed = {}, met = {}, built = {} }
  return setmetatable(self, Verification)
end

---@param job lucl.sweep.Job
---@return string
local function data_key(job)
  local inputs = {}
  for slot, data in ipairs(job.slots) do
    inputs[slot] = data.digest
  end
  return serialize.digest { inputs, job.expect }
end

---Asks the worker for a survey, unless this data has had one. Where the baseline alone says which arrays are outputs,
---it is also to watch the others.
---@param task lucl.sweep.Task
function Verification:prepare(task)
  task.job.survey = task.job.expect ~= nil and not self.surveys[data_key(task.job)]
  local is_inferred = self.definition.verified == "baseline" and not self.definition.given.outputs
  task.job.watch_inputs = task.job.expect ~= nil and is_inferred
end

---Takes in what the compiler made of a task's source. Call it before the task's key is asked for.
---@param task lucl.sweep.Task
---@param findings lucl.BuildFindings[]? For each part of the build, unless it failed
function Verification:note_build(task, findings)
  self.built[results.identity(task.point)] = true
  for _, part in ipairs(findings or {}) do
    for _, name in ipairs(part.redefined) do
      self.rows:note(parameters.redefinition(name))
    end
    for name, is_read in pairs(part.read) do
      self.met[name] = self.met[name] or is_read
    end
    if part.unseen_header and not task.job.build.unknown then
      task.digest = serialize.digest { task.digest, "unseen header" } -- which no planned task matches
      self.unseen_header = true
      self.rows:note(UNSEEN_HEADER)
    end
  end
end

---@private
---@param point lucl.Point
---@return string words " at n=4", or nothing in a sweep without axes
function Verification:place(point)
  local axes = self.definition.axes
  return axes[1] and " at " .. results.label(point, axes) or ""
end

---@private
---@param point lucl.Point
function Verification:note_vacuous(point)
  local note = "The verification proves nothing%s: a kernel that writes nothing would pass it. "
    .. "Fill the outputs with values that are not the answer, or tighten the check."
  self.rows:note(note:format(self:place(point)), "vacuous")
end

---@private
---@param point lucl.Point
---@param survey lucl.worker.Survey
function Verification:note_survey(point, survey)
  local given = self.definition.given
  local whose = given.expect and "expected" or "baseline's"
  for _, output in ipairs(survey.outputs) do
    self.tightened = self.tightened or output.small
    local name = ("The %s %s%s"):format(whose, output.name, self:place(point))
    if output.unproven and not (survey.vacuous or given.verify) then
      local note = "%s proves nothing: the array would pass if no kernel wrote to it."
      self.rows:note(note:format(name), "vacuous")
    end
    if output.nans > 0 then
      local note = "%s holds %s. A configuration passes only with NaN in the same places."
      self.rows:note(note:format(name, text.plural(output.nans, "NaN")), "nan")
    end
    if not given.atol and output.negligible > 0 and 4 * output.negligible >= output.nonzero then
      local note = "%s has %s of its %s nonzero values within the default tolerance of zero, which follows the "
        .. "largest, so they are hardly checked. Give atol to check them."
      self.rows:note(note:format(name, text.count(output.negligible), text.count(output.nonzero)), "negligible")
    end
  end
  if survey.vacuous and not given.verify then self:note_vacuous(point) end
end

---@private
---@param point lucl.Point
---@param slot_at table<string|integer, integer>
---@param arrays lucl.Array[] By slot
---@return any verdict
---@return any reason
function Verification:call_verify(point, slot_at, arrays)
  local named = {}
  for place, slot in pairs(slot_at) do
    named[place] = arrays[slot]
  end
  return definition.at(point, definition.call, "verify", self.definition.given.verify, point, named)
end

---Shows `verify` the arrays as they were before the kernel ran. To raise an error on them is to fail them.
---@private
---@param task lucl.sweep.Task
---@param slot_at table<string|integer, integer>
---@param store integer
function Verification:probe(task, slot_at, store)
  local arrays = {}
  for slot, data in ipairs(task.job.slots) do
    arrays[slot] = Memory.fetch(store, data, task.job.offsets[data.digest])
  end
  local ok, verdict = pcall(self.call_verify, self, task.point, slot_at, arrays)
  if not ok and errors.is_interrupt(verdict) then error(verdict, 0) end
  if ok and verdict then self:note_vacuous(task.point) end
end

---Takes it as known that `verify` can pass at this point of the axes, as a stored row shows.
---@param point lucl.Point
function Verification:assume_passed(point)
  self.passed[self:place(point)] = true
end

---The verdict on a trial that the worker has passed.
---@param task lucl.sweep.Task
---@param answer lucl.worker.Trial
---@param outputs lucl.sweep.Outputs? Present where the sweep has a `verify`
---@param store integer The descriptor of the shared arrays
---@return lucl.worker.Failure?
function Verification:judge(task, answer, outputs, store)
  local job, point = task.job, task.point
  if answer.survey then
    self.surveys[data_key(job)] = answer.survey
    self:note_survey(point, answer.survey)
  end
  if answer.changed_input then
    local note = "%s changes %s, which the baseline leaves alone, so that change is not verified. "
      .. "List the array in outputs to fail such a configuration, or list only the others if it is scratch space."
    self.rows:note(note:format(results.label(point), answer.changed_input), "changed input")
  end
  if not (outputs and self.definition.given.verify) then return nil end
  -- The probe comes between two real calls, so a `verify` that keeps the first or the last that it saw never keeps it.
  local place = self:place(point)
  if self.passed[place] and not self.probed[place] and job.slots[1] then
    self.probed[place] = true
    if not job.expect or self.surveys[data_key(job)].vacuous then self:probe(task, answer.slot_at, store) end
  end
  local verdict, reason = self:call_verify(point, answer.slot_at, outputs.arrays)
  if verdict == nil and reason == nil then
    return { status = "mistake", message = "verify returned nothing; it must return true, or false and a reason" }
  end
  if not verdict then return { status = "wrong", message = tostring(reason or "verify returned false") } end
  self.passed[place] = true
  if verdict ~= true then
    local note = "WARNING: verify returned a %s, not true or false. Lua takes every %s for true, so a wrong kernel "
      .. "can pass and win. Return a comparison, such as error < 1e-5."
    self.rows:note(note:format(type(verdict), type(verdict)))
  end
end

local UNSTABLE = "the sweep's functions return other data each time that they are called for one point%s, as `args` "
  .. "does if it draws new random numbers. Make the data once, or from a fixed seed"

---Raises where the baseline cannot reproduce its own outputs, because each of its runs gets other inputs. Call it
---before the group's search.
---@param scheduler lucl.sweep.Scheduler
---@param group lucl.sweep.Group
function Verification:check_inputs(scheduler, group)
  local point = group.baseline_point --[[@as lucl.Point]]
  if self.definition.verified ~= "baseline" or group:baseline_is_repeatable() then return end
  local failure = scheduler:recheck({ { params = point, status = "ok" } })[1]
  if failure and failure.status == "wrong" then
    errors.raise("nothing can be compared with the baseline: " .. UNSTABLE, self:place(point))
  end
end

---Notes the parameters that the compiler skipped in every build, once every row of the sweep has been built.
---@private
---@param group lucl.sweep.Group
function Verification:note_skipped(group)
  local problems = self.definition.problems
  if group.problem ~= problems[#problems] then return end
  for _, row in ipairs(self.rows.rows) do
    if not self.built[results.identity(row.params)] then return end
  end
  local skipped = {}
  for name, is_met in pairs(self.met) do
    if not is_met then skipped[name] = true end
  end
  for _, note in ipairs(next(skipped) and parameters.notes(self.definition, group.context.planner, skipped) or {}) do
    self.rows:note(note)
  end
end

---Names a cause in the sweep's own functions for which this row may be wrong.
---@private
---@param group lucl.sweep.Group
---@param row lucl.Row
---@return string? note
function Verification:blame_functions(group, row)
  local sweep, planner = self.definition, group.context.planner
  local other = group.baseline_point or (group.best or group.rows[#group.rows]).params
  local verify = sweep.given.verify
  local function state_after(point)
    local task = planner:task(point)
    return verify and fingerprint.closure(verify) or serialize.encode(task.job.slots)
  end
  if sweep.verified == "expect" and not verify or state_after(row.params) == state_after(other) then return nil end
  local note = "%s is given other arrays than the baseline, which may be why its outputs differ. "
    .. "Give every configuration the same data, or use expect."
  if verify then
    note = "%s may be wrong only because verify reads what the sweep's other functions change, and those run ahead "
      .. "for later points. Have verify go by the point and the outputs, or use expect."
  end
  return note:format(results.label(row.params))
end

---Names causes that a finished group's rows do not show.
---@param group lucl.sweep.Group
function Verification:explain_failures(group)
  local sweep, first = self.definition, group.rows[1]
  self:note_skipped(group)
  if not first or first.resumed then return end
  local place = self:place(first.params)
  local all_wrong = first.status == "wrong" and not group.best
  local minds_keys = (all_wrong or sweep.given.journal) and not self.unseen_header
  if minds_keys and group:key(group.context.planner:task(first.params)) ~= first.key then
    local effect = all_wrong and "That may be why nothing passed" or "Until then no row can be resumed"
    self.rows:note(("T" .. UNSTABLE:sub(2) .. ". %s."):format(place, effect), "unstable")
  elseif sweep.verified == "baseline" and group.baseline and group.baseline.status == "wrong" then
    local note = "The baseline%s does not reproduce its own outputs, so the verdicts mean little. It may have a data "
      .. "race, read memory that nothing wrote, or add in a changing order, which needs a wider rtol."
    return self.rows:note(note:format(place), "erratic")
  end
  for _, row in ipairs(group.rows) do
    if row.status == "wrong" then
      local note = self:blame_functions(group, row)
      return note and self.rows:note(note, "functions")
    end
  end
end

return Verification
