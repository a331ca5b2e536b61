-- The baseline's outputs, as what every other point must give: the arrays that it changed, or those in `outputs`.
local Configuration = require "lucl.worker.configuration"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local results = require "lucl.results"
local tables = require "lucl.tables"

---@class lucl.sweep.Reference
---@field expect lucl.sweep.Expectation[]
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

---@param context lucl.sweep.Context
---@param arrays lucl.pool.SharedArrays
---@param task lucl.sweep.Task The baseline's
---@param row lucl.Row
---@param outputs lucl.sweep.Outputs?
---@return lucl.sweep.Reference
function Reference.new(context, arrays, task, row, outputs)
  local label = results.label(task.point)
  if row.status ~= "ok" or not outputs then
    errors.raise("the baseline %s failed, so nothing can be verified (%s): %s", label, row.status, row.message)
  end
  ---@cast outputs lucl.sweep.Outputs
  local named = context.definition.given.outputs
  local places = places_of(task.point, outputs.slot_at, named)
  local expect, by_digest = {}, {}
  for slot, array in ipairs(outputs.arrays) do
    local data = context.planner:describe(array)
    if named and places[slot] or not named and data.digest ~= task.job.slots[slot].digest then
      table.insert(expect, tables.copy({ data = data }, places[slot] and { place = places[slot] } or { slot = slot }))
      by_digest[data.digest] = array
    end
  end
  if #expect == 0 then
    errors.raise("the baseline %s changed none of its arrays, so they verify nothing; name some in outputs", label)
  end
  local offsets = arrays:hold(by_digest)
  for _, expectation in ipairs(expect) do
    expectation.offset = offsets[expectation.data.digest]
  end
  return setmetatable({ expect = expect, arrays = arrays, offsets = offsets }, Reference)
end

function Reference:release()
  self.arrays:release(self.offsets)
end

return Reference
