-- One configuration's outputs, which every other must reproduce. It is the baseline, or in a sweep with no check at
-- all, the first configuration that worked.
local Arguments = require "lucl.sweep.arguments"
local Configuration = require "lucl.worker.configuration"
local Memory = require "lucl.worker.memory"
local Outputs = require "lucl.worker.outputs"
local core = require "lucl.core"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local results = require "lucl.results"
local serialize = require "lucl.serialize"

local IDLE_BASELINE = "the baseline %s changed none of the arrays to compare, so they verify nothing. "
  .. "Use inputs that it changes, or set verify = false"
local IDLE = "its kernel changed no array, or wrote only NaNs, so a wrong configuration would agree with the rest. "
  .. "Use inputs that show the work, or set verify = false"
local UNSEEN = "its run function takes no array from args, so nothing compared the configurations' outputs. "
  .. "Give the outputs in args, give verify, or set verify = false"

---@class lucl.sweep.Reference
---@field private expect lucl.sweep.Expectation[] The arrays that it changed, or those that `outputs` lists
---@field private keep_others boolean No other array may change
---@field private label string
---@field private inputs string A digest of its arrays before it ran
---@field private arrays lucl.pool.SharedArrays
---@field private offsets table<string, integer>
local Reference = {}
Reference.__index = Reference

---What each slot goes by: as `outputs` names it, or else the first of its parameters' names.
---@param point lucl.Point
---@param slot_at table<string|integer, integer>
---@param named (string|integer)[]?
---@return table<integer, string|integer>
local function places_of(point, slot_at, named)
  local places = {}
  if named then
    for _, place in ipairs(named) do
      places[definition.at(point, Configuration.find, slot_at, place, "outputs")] = place
    end
    return places
  end
  for place, slot in pairs(slot_at) do
    if type(place) == "string" and (not places[slot] or place < places[slot]) then places[slot] = place end
  end
  return places
end

---@param store lucl.pool.SharedArrays
---@param task lucl.sweep.Task
---@param slot integer
---@param output lucl.Array
---@return boolean
local function has_numbers(store, task, slot, output)
  local data = task.job.slots[slot]
  local initial <close> = Memory.fetch(store.descriptor, data, task.job.offsets[data.digest])
  return not Outputs.is_mostly_nan(initial, select(2, core.scales(output)))
end

---@param context lucl.sweep.Context
---@param arrays lucl.pool.SharedArrays
---@param task lucl.sweep.Task
---@param trial lucl.sweep.Trial With its arrays
---@return lucl.sweep.Reference
function Reference.new(context, arrays, task, trial)
  local is_baseline = context.definition.check == "baseline"
  local named = context.definition.given.outputs
  local places = places_of(task.point, trial.slot_at, named)
  local expect, by_digest, outputs = {}, {}, Arguments.new(context.planner.readers)
  local changes ---@type boolean? nil where there is no array to compare
  for slot, array in ipairs(trial.arrays) do
    local data = outputs:data(array)
    local is_compared = named and places[slot] or not named and (is_baseline or not trial.read_last[slot])
    local is_changed = data.digest ~= task.job.slots[slot].digest
    if is_compared then changes = changes or is_changed and (is_baseline or has_numbers(arrays, task, slot, array)) end
    if is_compared and (named or is_changed) then
      table.insert(expect, { data = data, place = places[slot], slot = slot })
      by_digest[data.digest] = array
    end
  end
  local label = results.label(task.point)
  if is_baseline and not changes then errors.raise(IDLE_BASELINE, label) end
  if changes == false then context.rows.unchecked = IDLE end
  if changes == nil and task.job.run then context.rows.unchecked = UNSEEN end
  local offsets = arrays:hold(by_digest)
  for _, expectation in ipairs(expect) do
    expectation.offset = offsets[expectation.data.digest]
  end
  return setmetatable({
    expect = expect,
    keep_others = not named,
    label = is_baseline and "the baseline" or label,
    inputs = serialize.digest(task.job.slots),
    arrays = arrays,
    offsets = offsets,
  }, Reference)
end

---Has a task checked against these outputs.
---@param task lucl.sweep.Task
function Reference:apply(task)
  task.reference = self
  task.job.expect = self.expect
  task.job.keep_others = self.keep_others
  task.job.reference = self.label
end

---The message for a task whose outputs differ from these.
---@param task lucl.sweep.Task
---@param difference string
---@return string
function Reference:explain(task, difference)
  if serialize.digest(task.job.slots) ~= self.inputs then
    difference = ("%s (%s was given other arrays)"):format(difference, self.label)
  end
  if task.job.check == "baseline" then return difference end
  return ("%s gives other outputs than %s: %s"):format(results.label(task.point), self.label, difference)
end

function Reference:release()
  self.arrays:release(self.offsets)
end

return Reference
