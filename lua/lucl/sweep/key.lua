-- A row's key in the journal: a digest of all that its result depends on. The bytes that are digested are a stored
-- format, so each field is listed here with the name that it is digested under. Rename a field on the left only.
local serialize = require "lucl.serialize"

local key = {}

---@alias lucl.sweep.KeyFields table<string, string|{[1]: string, fields: table?, each: table?}>

-- stylua: ignore start
local DATA = { digest = "digest", type = "type", count = "count", size = "size", shape = "shape", image = "image" }
local ARGUMENT = { slot = "slot", scratch = "scratch", null = "null", value = "value", as = "as" }
local STEP = { kernel = "kernel", range = "range", part = "part", args = { "args", each = ARGUMENT } }
local EXPECTATION = {
  place = "place", slot = "slot", values = "values", convert = "convert", data = { "data", fields = DATA },
}
local JOB = {
  steps = { "steps", each = STEP }, slots = { "slots", each = DATA }, expect = { "expect", each = EXPECTATION },
  rtol = "rtol", atol = "atol", cache = "cache", mode = "mode", reset = "reset", auto = "auto",
}
-- stylua: ignore end

---A copy under the stored names. A field that is not listed is an error, or two different jobs could share a key.
---@param value table
---@param fields lucl.sweep.KeyFields
---@return table
local function stored(value, fields)
  local copy = {}
  for name, item in pairs(value) do
    local field = fields[name] or error("the journal's key does not list the field " .. name)
    if type(field) == "string" then
      copy[field] = item
    elseif field.fields then
      copy[field[1]] = stored(item, field.fields)
    else
      copy[field[1]] = {}
      for i, element in ipairs(item) do
        copy[field[1]][i] = stored(element, field.each)
      end
    end
  end
  return copy
end

---The part of a key that is the same on every device.
---@param point lucl.Point
---@param job lucl.sweep.Job As planned, before it is given its build
---@param program string? The build's key
---@param functions {verify: string?, run: string?} Their fingerprints
---@param energy boolean?
---@return string
function key.of_task(point, job, program, functions, energy)
  local batch_reset = job.reset and job.mode == "batch" and "reset before each run" or nil
  local code = { verify = functions.verify, run = functions.run }
  return serialize.digest { point, stored(job, JOB), program, code, energy, batch_reset }
end

---@param task string As `key.of_task` gives it
---@param device lucl.sweep.Kind
---@param reference any Plain data that says what the outputs are compared with, where the task does not
---@return string
function key.of_row(task, device, reference)
  local compared = reference and serialize.digest(reference)
  return serialize.digest { task, { device.name, compared, options = device.added_options } }
end

return key
