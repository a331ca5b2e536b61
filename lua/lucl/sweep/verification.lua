-- The checks that run in the sweep's own process: the user's `verify`, and whether a group's verdicts can be trusted.
-- Arrays are compared in the worker, by worker/outputs.lua.
local Memory = require "lucl.worker.memory"
local core = require "lucl.core"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local fingerprint = require "lucl.sweep.fingerprint"
local results = require "lucl.results"
local serialize = require "lucl.serialize"
local tables = require "lucl.tables"

local UNSEEN_HEADER = "The driver found a header that lucl cannot, or a header changed during the sweep. Rows that "
  .. "include it are never taken from a journal. Name its folder in include, and leave it as it is."
local REDEFINED = "the source redefines the parameter %s, so the kernel does not get the sweep's value. "
  .. "Put #ifndef %s around the source's #define, or rule such points out with where"
local REPLACED = "the parameter %s is also set by options or defines, and is then redefined. "
  .. "Take it out of those, and put #ifndef %s around any #define of it in the source"
local NOT_BOOLEAN = "verify must return true, or false and a reason, got %s. Return a comparison, such as error < 1e-5"
local ALWAYS_PASSES = "verify passes the arrays as they are before the kernel runs, so a kernel that writes nothing "
  .. "would pass. Tighten it, start the outputs with other values, or set verify = false"
local PASSES_ONE = "verify reads %s, but passes it as it is before the kernel runs, so a kernel that does not write it "
  .. "would pass. Tighten verify, or start that array with other values"
local DISAGREEMENT = "%s\nNothing says which is right, so there is no winner. Give expect, verify or baseline, "
  .. "or a reference. If only some arrays are results, list them in outputs. "
  .. "If they may differ, give rtol or set verify = false"
local ERRATIC = "the baseline %s does not reproduce its own outputs, so it can verify nothing: %s\nIt may have a data "
  .. "race, or add in a changing order, which needs a wider rtol. If args draws random numbers, fix their seed"
local UNSTABLE = "The sweep's functions return other data each time that they are called for one point, as args does "
  .. "if it draws new random numbers. %s. Make the data once, or from a fixed seed."
local SHARED_STATE = "verify failed %s, but it reads what the sweep's other functions change, and those run ahead for "
  .. "later points. So its verdicts cannot be trusted. Have verify go by the point and the outputs, or use expect"

---@class lucl.sweep.Verification
---@field unseen_header boolean? The driver has read a header that lucl could not find
---@field private definition lucl.sweep.Definition
---@field private rows lucl.sweep.Rows
---@field private probed table<string, true> What `verify` has been shown to fail, by digest
local Verification = {}
Verification.__index = Verification

---@param sweep lucl.sweep.Definition
---@param rows lucl.sweep.Rows
---@return lucl.sweep.Verification
function Verification.new(sweep, rows)
  return setmetatable({ definition = sweep, rows = rows, probed = {} }, Verification)
end

---Takes in what the compiler made of a task's source. Call it before the task's key is asked for.
---@param task lucl.sweep.Task
---@param findings lucl.BuildFindings[]? For each part of the build, unless it failed
function Verification:check_build(task, findings)
  for _, part in ipairs(findings or {}) do
    for _, name in ipairs(part.redefined) do
      local is_parameter = (self.definition.given.params or {})[name]
      local message = (task.compiled.defines or {})[name] and REPLACED or REDEFINED
      if is_parameter then errors.raise("at %s: " .. message, results.label(task.point), name, name) end
    end
    if part.unseen_header and not task.job.build.unknown then
      task.digest = serialize.digest { task.digest, "unseen header" } -- which no planned task matches
      self.unseen_header = true
      self.rows:note(UNSEEN_HEADER)
    end
  end
end

---@param slot_at table<string|integer, integer>
---@param arrays table<integer, lucl.Array> By slot
---@return table<string|integer, lucl.Array> outputs As `verify` takes them
local function by_place(slot_at, arrays)
  local outputs = {}
  for place, slot in pairs(slot_at) do
    outputs[place] = arrays[slot]
  end
  return outputs
end

---What `verify` says of a trial's arrays.
---@param point lucl.Point
---@param trial lucl.sweep.Trial
---@return lucl.worker.Failure?
function Verification:verdict(point, trial)
  local verify, outputs = self.definition.given.verify, by_place(trial.slot_at, trial.arrays)
  local verdict, reason = definition.at(point, definition.call, "verify", verify, point, outputs)
  if verdict == false or verdict == nil and reason ~= nil then
    return { status = "wrong", message = tostring(reason or "verify returned false") }
  end
  if verdict ~= true then return { status = "mistake", message = NOT_BOOLEAN:format(errors.show(verdict)) } end
end

---Whether `verify` passes a trial's arrays with their initial contents. To raise an error on them is to fail them.
---It is asked once for each set of inputs.
---@private
---@param task lucl.sweep.Task
---@param trial lucl.sweep.Trial
---@param store integer
---@param only integer? The one slot that gets its initial contents; by default all do
---@return boolean passes
---@return string|integer|nil place By which `verify` asked for that slot's array, if it did
function Verification:passes_untouched(task, trial, store, only)
  local job = task.job
  local key = serialize.digest { results.identity(task.point, self.definition.axes), job.slots, only }
  if self.probed[key] then return false end
  self.probed[key] = true
  local arrays, asked = {}, nil
  for slot, data in ipairs(job.slots) do
    local is_untouched = not only or slot == only
    arrays[slot] = Memory.fetch(store, data, is_untouched and job.offsets[data.digest] or job.capture[slot])
  end
  local outputs = by_place(trial.slot_at, arrays)
  if only then
    local watched = by_place(trial.slot_at, { [only] = arrays[only] })
    for place in pairs(watched) do
      outputs[place] = nil
    end
    setmetatable(outputs, {
      __index = function(_, place)
        if watched[place] then asked = place end
        return watched[place]
      end,
    })
  end
  local verdict = definition.try(self.definition.given.verify, tables.copy(task.point), outputs)
  -- A `verify` may keep the last arrays that it saw, to compare the next ones with. Those must be real outputs.
  self:verdict(task.point, trial)
  return verdict == true, asked
end

---As `verdict`, but a pass counts only if `verify` would have failed an output that the kernel left untouched.
---An array that `verify` never reads is taken for scratch space.
---@param task lucl.sweep.Task
---@param trial lucl.sweep.Trial
---@param store integer The descriptor of the shared arrays
---@return lucl.worker.Failure?
function Verification:judge(task, trial, store)
  local changed = {}
  for slot, array in ipairs(trial.arrays) do
    local is_unchecked = trial.writable[slot] and trial.untouched[slot] == nil
    if is_unchecked and core.digest(array) ~= task.job.slots[slot].digest then table.insert(changed, slot) end
  end
  local commands = core.command_count()
  local failure = self:verdict(task.point, trial)
  local reads_arrays = trial.arrays[1] or core.command_count() ~= commands
  if task.job.own_memory then task.job.own_memory:restore() end
  if failure then return failure end
  if reads_arrays and not trial.proven and self:passes_untouched(task, trial, store) then
    return { status = "mistake", message = ALWAYS_PASSES }
  end
  for _, slot in ipairs((trial.proven or changed[2]) and changed or {}) do
    local passes, place = self:passes_untouched(task, trial, store, slot)
    local name = type(place) == "number" and "argument " .. place or place
    if passes and name then return { status = "mistake", message = PASSES_ONE:format(name) } end
  end
end

---Raises where a wrong row puts the verdicts on all others in doubt.
---@param group lucl.sweep.Group
---@param row lucl.Row
function Verification:check_row(group, row)
  if row.status ~= "wrong" then return end
  local check = self.definition.check
  if check == "agreement" then errors.raise(DISAGREEMENT, row.message) end
  if check == "baseline" and group:is_baseline(row.params) then
    errors.raise(ERRATIC, results.label(row.params), row.message)
  end
end

---Whether what `verify` closes over depends on which point was planned last.
---@private
---@param planner lucl.sweep.Planner
---@param first lucl.Point
---@param second lucl.Point
---@return boolean
function Verification:verify_shares_state(planner, first, second)
  local function state_after(point)
    planner:task(point)
    return fingerprint.closure(self.definition.given.verify)
  end
  local state = state_after(first)
  return state_after(second) ~= state and state_after(first) == state -- a count of calls does not come back
end

---Checks a finished group's rows, and whether the sweep's own functions may have failed some.
---@param group lucl.sweep.Group
function Verification:conclude(group)
  local given, planner, first = self.definition.given, group.context.planner, group.rows[1]
  local wrong
  for _, row in ipairs(group.rows) do
    self:check_row(group, row)
    wrong = wrong or row.status == "wrong" and row
  end
  if not first then return end
  local all_wrong = first.status == "wrong" and not group.best
  local minds_keys = (all_wrong or given.journal) and not (self.unseen_header or first.resumed)
  if minds_keys and group:key(planner:task(first.params)) ~= first.key then
    local effect = all_wrong and "That may be why nothing passed" or "No row can be resumed"
    self.rows:note(UNSTABLE:format(effect))
  end
  local other = group.best or group.rows[#group.rows]
  if wrong and given.verify and self:verify_shares_state(planner, wrong.params, other.params) then
    errors.raise(SHARED_STATE, results.label(wrong.params))
  end
end

return Verification
