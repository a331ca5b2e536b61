-- q:diagnostics: the buffer that include/lucl_diagnostics.h records failed checks in.
local core = require "lucl.core"
local errors = require "lucl.errors"
local job = require "lucl.measure.job"
local options = require "lucl.options"
local text = require "lucl.text"

local diagnostics = {}

---@class lucl.FailedCheck
---@field line integer
---@field item? [integer, integer, integer] the work-item's global id, from 0 as in the kernel; a quick check has none
---@field values number[]

---@class lucl.FailedChecks
---@field [integer] lucl.FailedCheck by line, then by work-item
---@field count integer all failures; those of quick checks count as one
---@field overflow integer those that found no room

---@class lucl.Diagnostics: lucl.Buffer
---@field capacity integer
---@field read fun(): lucl.FailedChecks
---@field clear fun()

-- Sizes in 32-bit words. lucl_diagnostics.h describes the layout.
local HEAD, RECORD = 4, 17
local QUICK = 0x80000000
local FORMATS = { "<i8", "<f", "<d" }
local CAPACITY, SHOWN = 256, 10
local RULES = { capacity = job.count_up_to(1 << 20) }

---@param failure lucl.FailedCheck
---@return string
local function describe_one(failure)
  if not failure.item then
    return ("line %d, and perhaps others; build without LUCL_QUICK_CHECKS to see which and why"):format(failure.line)
  end
  local values = {}
  for i, value in ipairs(failure.values) do
    values[i] = (math.type(value) == "integer" and "%d" or "%.9g"):format(value)
  end
  local where = ("line %d, work-item (%s)"):format(failure.line, table.concat(failure.item, ", "))
  return #values == 0 and where or where .. ": " .. table.concat(values, ", ")
end

---@param failures lucl.FailedChecks
---@return string
local function describe(failures)
  if failures.count == 0 then return "no failed checks" end
  local lines = { text.plural(failures.count, "failed check") }
  if failures.overflow > 0 then lines[1] = ("%s (no room for %s)"):format(lines[1], text.count(failures.overflow)) end
  for i = 1, math.min(#failures, SHOWN) do
    lines[i + 1] = describe_one(failures[i])
  end
  if #failures > SHOWN then lines[#lines + 1] = ("and %s more recorded"):format(text.count(#failures - SHOWN)) end
  return table.concat(lines, "\n  ")
end

local Failure = { __name = "lucl.failed_check", __tostring = describe_one }
local Failures = { __name = "lucl.failed_checks", __tostring = describe }

local function overwritten()
  errors.raise "the diagnostics buffer was overwritten by something other than a check"
end

---@param bytes string
---@param at integer
---@return lucl.FailedCheck
local function decode(bytes, at)
  local line, x, y, z, count, first = string.unpack("<I4I4I4I4I4", bytes, at)
  local values = {}
  if count > 4 then overwritten() end
  for i = 1, count do
    local kind, value_at = string.unpack("<I4", bytes, first + 12 * (i - 1))
    values[i] = string.unpack(FORMATS[kind] or overwritten(), bytes, value_at)
  end
  return setmetatable({ line = line, item = { x, y, z }, values = values }, Failure)
end

---@param a lucl.FailedCheck
---@param b lucl.FailedCheck
---@return boolean
local function comes_first(a, b)
  if a.line ~= b.line then return a.line < b.line end
  for axis = 3, 1, -1 do
    if a.item[axis] ~= b.item[axis] then return a.item[axis] < b.item[axis] end
  end
  return false
end

---@param q lucl.Queue
---@param given? {capacity: integer?}
---@return lucl.Diagnostics
function diagnostics.diagnostics(q, given)
  errors.expect(q, "queue", "diagnostics: the value before ':'")
  local capacity = options.check(given, RULES, "diagnostics").capacity or CAPACITY
  local buffer = q:buffer("uint", HEAD + RECORD * capacity)
  local own = core.data(buffer)
  own.capacity = math.tointeger(capacity)

  function own.clear()
    q:finish()
    q:write(buffer, { capacity, 0, 0, 0 })
  end

  function own.read()
    q:finish()
    local head = q:read(buffer, { count = HEAD })
    if head[1] ~= capacity then overwritten() end
    local quick = head[3] >= QUICK
    local count = head[2] + (quick and 0 or head[3] << 32)
    local kept = math.min(head[4], own.capacity)
    local failures = { count = count, overflow = count - kept }
    local bytes = q:read(buffer, { count = HEAD + RECORD * kept }):bytes()
    for i = 1, kept do
      failures[i] = decode(bytes, 1 + 4 * (HEAD + RECORD * (i - 1)))
    end
    table.sort(failures, comes_first)
    if quick then
      table.insert(failures, setmetatable({ line = head[3] - QUICK, values = {} }, Failure))
      failures.count = count + 1
    end
    return setmetatable(failures, Failures)
  end

  q:write(buffer, { capacity, 0, 0, 0 })
  return buffer --[[@as lucl.Diagnostics]]
end

return diagnostics
