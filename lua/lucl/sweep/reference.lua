-- The outputs that every configuration must reproduce. They are those of the sweep's `reference`, or of its baseline,
-- or in a sweep with no check at all, of the first configuration that worked.
local Arguments = require "lucl.sweep.arguments"
local Configuration = require "lucl.worker.configuration"
local Memory = require "lucl.worker.memory"
local Outputs = require "lucl.worker.outputs"
local core = require "lucl.core"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local results = require "lucl.results"
local serialize = require "lucl.serialize"
local tables = require "lucl.tables"

local IDLE_ANSWER = "%s changed none of the arrays to compare, so they verify nothing. "
  .. "Use inputs that it changes, or set verify = false"
local IDLE = "its kernel changed no array, or wrote only NaNs, so a wrong configuration would agree with the rest. "
  .. "Use inputs that show the work, or set verify = false"
local UNSEEN = "its run function takes no array from args, so nothing compared the configurations' outputs. "
  .. "Give the outputs in args, give verify, or set verify = false"

---@class lucl.sweep.Reference
---@field private expect lucl.sweep.Expectation[] The arrays that it changed, or those that `outputs` lists
---@field private keep_others boolean No other array may change
---@field private own_slots table<lucl.sweep.Elements, integer>? Where it has `args` of its own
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
  local is_answer = context.definition.check ~= "agreement"
  local own_args = task.plain and context.definition.given.reference.args
  local named = context.definition.given.outputs
  local places = places_of(task.point, trial.slot_at, named)
  local expect, by_digest, outputs = {}, {}, Arguments.new(context.planner.readers)
  local changes ---@type boolean? nil where there is no array to compare
  for slot, array in ipairs(trial.arrays) do
    local data = outputs:data(array)
    local is_compared = named and places[slot] or not named and (is_answer or not trial.read_last[slot])
    local is_changed = data.digest ~= task.job.slots[slot].digest
    if is_compared then changes = changes or is_changed and (is_answer or has_numbers(arrays, task, slot, array)) end
    if is_compared and (named or is_changed) then
      -- Another kernel may give the same arguments other names.
      table.insert(expect, { data = data, place = (own_args or not task.plain) and places[slot] or nil, slot = slot })
      by_digest[data.digest] = array
    end
  end
  local label = results.label(task.point)
  local role = "the " .. context.definition.check
  if is_answer and not changes then errors.raise(IDLE_ANSWER, label ~= "" and role .. " " .. label or role) end
  if changes == false then context.rows.unchecked = IDLE end
  if changes == nil and task.job.run then context.rows.unchecked = UNSEEN end
  local offsets = arrays:hold(by_digest)
  for _, expectation in ipairs(expect) do
    expectation.offset = offsets[expectation.data.digest]
  end
  return setmetatable({
    expect = expect,
    keep_others = not named,
    own_slots = own_args and task.slot_of,
    label = is_answer and role or label,
    inputs = serialize.digest(task.job.slots),
    arrays = arrays,
    offsets = offsets,
  }, Reference)
end

---Has a task checked against these outputs.
---@param task lucl.sweep.Task
function Reference:apply(task)
  task.reference = self
  local job, shared = task.job, {}
  job.expect, job.kept, job.reference = tables.copy(self.expect), self.keep_others and {} or nil, self.label
  for array, slot in pairs(self.own_slots or {}) do
    shared[slot] = task.slot_of[array]
    if job.kept and shared[slot] then job.kept[shared[slot]] = true end
  end
  for slot in ipairs(job.kept and not self.own_slots and job.slots or {}) do
    job.kept[slot] = true
  end
  -- An array that both take is found as itself, and any other by its name or its place.
  for i, expectation in ipairs(self.expect) do
    local slot = shared[expectation.slot]
    if slot then job.expect[i] = { data = expectation.data, offset = expectation.offset, slot = slot } end
  end
end

---The message for a task whose outputs differ from these.
---@param task lucl.sweep.Task
---@param difference string
---@return string
function Reference:explain(task, difference)
  if not self.own_slots and serialize.digest(task.job.slots) ~= self.inputs then
    difference = ("%s (%s was given other arrays)"):format(difference, self.label)
  end
  if task.job.check ~= "agreement" then return difference end
  return ("%s gives other outputs than %s: %s"):format(results.label(task.point), self.label, difference)
end

function Reference:release()
  self.arrays:release(self.offsets)
end

return Reference
