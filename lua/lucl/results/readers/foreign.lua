-- What the JSON formats of other tuners have in common.
local errors = require "lucl.errors"
local json = require "lucl.json"

local foreign = {}

---@param value any
---@return table
function foreign.table(value)
  return type(value) == "table" and value or {}
end

---@param value any
---@return string?
function foreign.string(value)
  return type(value) == "string" and value or nil
end

---Old Kernel Tuner files give a failure the time 1e20.
---@param value any
---@return number?
function foreign.time(value)
  value = tonumber(value)
  return value and value > 0 and value < 1e20 and value or nil
end

---A parameter's value. A list, which Python allows, becomes its text.
---@param value any
---@param name any
---@param place string the file and the entry
---@return lucl.Value
function foreign.value(value, name, place)
  if type(name) ~= "string" then errors.raise("%s: the parameters have no names", place) end
  if type(value) == "table" and (value[1] ~= nil or next(value) == nil) then return json.encode(value) end
  if value == nil or type(value) == "table" or value == math.huge or value == -math.huge then
    errors.raise("%s: %s has no usable value", place, name)
  end
  return value
end

---Sets the least of a row's samples, and their count.
---@param row lucl.Row
---@param samples any
---@param unit number seconds
function foreign.set_samples(row, samples, unit)
  for _, sample in ipairs(foreign.table(samples)) do
    if foreign.time(sample) then
      row.min = math.min(row.min or math.huge, sample * unit)
      row.samples = (row.samples or 0) + 1
    end
  end
end

return foreign
