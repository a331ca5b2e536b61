-- The phrases that every kind of report uses for the same facts.
local device_kinds = require "lucl.results.device"
local objectives = require "lucl.results.objective"
local results = require "lucl.results"
local tables = require "lucl.tables"
local text = require "lucl.text"

local phrases = {}

local CAUSE_LENGTH = 160

-- The unit of each of a row's measures.
-- stylua: ignore
phrases.UNITS = {
  median = "s", mean = "s", net = "s", energy = "J", power = "W", throughput = "FLOP/s", bandwidth = "B/s",
  item_rate = "items/s", wall = "s", spills = "B", local_memory = "B",
}

---@param value any
---@return string
function phrases.number(value)
  if math.type(value) == "float" then return ("%.4g"):format(value) end
  return value == nil and "" or tostring(value)
end

---@param measure string The name of a measure; with any other the value has no unit
---@param value any
---@return string
function phrases.quantity(measure, value)
  if type(value) ~= "number" then return phrases.number(value) end
  local unit = phrases.UNITS[measure]
  if unit == "s" then return text.seconds(value) end
  if unit == "B" then return text.bytes(value) end
  if measure == "ulps" and value < 1e9 and value % 1 == 0 then return text.count(value) end
  if unit == "J" then return (text.seconds(value):gsub("s$", "J")) end
  return unit and text.rate(value, unit) or phrases.number(value)
end

---A positive quantity with a unit, to four digits rather than three.
---@param measure string
---@param value number
---@return string
local function four_digits(measure, value)
  local digits, unit = phrases.quantity(measure, value):match "^(%S+)(.*)$"
  local scale = 1000 ^ math.floor(math.log(value / tonumber(digits), 1000) + 0.5)
  return ("%#.4g"):format(value / scale):gsub("%.$", "") .. unit
end

---@param measure string One with a unit
---@param interval lucl.Interval?
---@return string
function phrases.interval(measure, interval)
  if not interval then return "" end
  local narrow = interval[1] > 0 and interval[1] < interval[2] and interval[2] < 1.01 * interval[1]
  local show = narrow and four_digits or phrases.quantity
  local low, high = show(measure, interval[1]), show(measure, interval[2])
  if low:match " .*" == high:match " .*" then low = low:match "%S*" end
  return low .. " to " .. high
end

---Two quantities as "41 to 58 °C", or as one where they read the same.
---@param low string
---@param high string
---@return string
function phrases.range(low, high)
  if low == high then return low end
  return (low:match " .*" == high:match " .*" and low:match "%S*" or low) .. " to " .. high
end

---@param ratio number?
---@param interval lucl.Interval?
---@return string
function phrases.ratio(ratio, interval)
  if not ratio then return "" end
  local shown = ("%.2f×"):format(ratio)
  return interval and ("%s (%.2f to %.2f)"):format(shown, interval[1], interval[2]) or shown
end

---A device's name, and its driver where another device of the results has the same name.
---@param sweep lucl.Results
---@param index integer
---@return string
function phrases.device(sweep, index)
  local device = sweep.devices[index]
  if not device then return "an unrecorded device" end
  local title = device_kinds.title(device)
  for _, other in ipairs(sweep.devices) do
    if other ~= device and device_kinds.title(other) == title then
      return ("%s (%s)"):format(title, other.driver ~= device.driver and device.driver or device.platform)
    end
  end
  return title
end

---What sets a group apart from the others: "n=512", with its device where there are several. May be empty.
---@param sweep lucl.Results
---@param group lucl.Group
---@return string
function phrases.group(sweep, group)
  local point = results.label(group.axes, sweep.axes)
  if #sweep.devices < 2 or not group.device then return point end
  return (point ~= "" and point .. " on " or "") .. phrases.device(sweep, group.device)
end

---A row's point, less the parameters that never vary.
---@param sweep lucl.Results
---@param row lucl.Row
---@return string
function phrases.point(sweep, row)
  local point = tables.copy(row.params)
  for _, name in ipairs(sweep.params) do
    if sweep.values[name][2] == nil then point[name] = nil end
  end
  return results.label(next(point) and point or row.params)
end

---Why a group has no winner. Rows that ran well have none where they differ and nothing says which is right.
---@param group lucl.Group
---@return string
function phrases.no_winner(group)
  if not group.rows[1] then return "ruled out" end
  return objectives.eligible(group.rows[1]) and "outputs disagree" or "nothing worked"
end

---A sentence for the sizes and devices that have no winner, and one for each device that lacks a size.
---@param sweep lucl.Results
---@return string[]
function phrases.without_winner(sweep)
  if sweep.counts.ok == 0 then return { "No configuration worked." } end
  local failed, measured, points = {}, {}, 1
  for _, group in ipairs(sweep.groups) do
    local place = phrases.group(sweep, group)
    measured[group.device] = (measured[group.device] or 0) + 1
    if not group.best then
      table.insert(failed, phrases.no_winner(group) .. (place ~= "" and " for " .. place or ""))
    end
  end
  local sentences = { failed[1] and ("No winner: %s."):format(text.printable(table.concat(failed, "; "), 400)) }
  for _, name in ipairs(sweep.axes) do
    points = points * #sweep.values[name]
  end
  -- Only a sweep that lucl ran was meant to have every size on every device.
  for device in ipairs(sweep.started and sweep.devices or {}) do
    local missing = points - #(sweep.ruled_out or {}) - (measured[device] or 0)
    if missing > 0 then
      local where = sweep.axes[1] and " at " .. text.plural(missing, "size") or ""
      table.insert(sentences, ("Nothing was measured%s on %s."):format(where, phrases.device(sweep, device)))
    end
  end
  return sentences
end

---Each row's place in its group, and whether it is the best or a tie. A row that cannot win has neither.
---@param sweep lucl.Results
---@return table<lucl.Row, integer> ranks
---@return table<lucl.Row, string> verdicts
function phrases.standings(sweep)
  local ranks, verdicts = {}, {}
  for _, group in ipairs(sweep.groups) do
    for rank, row in ipairs(group.rows) do
      if not (group.best and objectives.eligible(row)) then break end
      ranks[row] = rank
      if rank <= 1 + #group.ties then verdicts[row] = rank == 1 and "best" or "tie" end
    end
  end
  return ranks, verdicts
end

---@param warning {kind: string, message: string}
---@param whose string
---@return string
function phrases.warning(warning, whose)
  return ("Warning (%s) on %s: %s"):format(warning.kind, whose, warning.message)
end

---Why the winner is ranked first, where another row has a better score.
---@param sweep lucl.Results
---@param group lucl.Group
---@return string?
function phrases.why_first(sweep, group)
  if objectives.best(group.rows, sweep.objective) ~= group.best then
    return "Only the finalists, which were measured again side by side, can win: other rows were measured once."
  end
end

---@param row lucl.Row
---@param kind string
---@return {kind: string, message: string}?
function phrases.warning_of(row, kind)
  for _, warning in ipairs(row.warnings or {}) do
    if warning.kind == kind then return warning end
  end
end

---The kinds of a row's warnings.
---@param row lucl.Row
---@return string
function phrases.warnings(row)
  local kinds = {}
  for i, warning in ipairs(row.warnings or {}) do
    kinds[i] = warning.kind
  end
  return table.concat(kinds, " ")
end

---@param rows lucl.Row[]
---@param field string
---@return boolean
function phrases.any(rows, field)
  for _, row in ipairs(rows) do
    if row[field] ~= nil then return true end
  end
  return false
end

---The first line of why a row failed.
---@param row lucl.Row
---@return string
function phrases.cause(row)
  return text.printable((row.message or ""):match "[^\r\n]*", CAUSE_LENGTH)
end

return phrases
