-- What the sensors said while rows were measured, in words.
local phrases = require "lucl.report.phrases"
local statistics = require "lucl.statistics"
local text = require "lucl.text"

local sensor_notes = {}

---@param unit string
---@return fun(value: number): string
local function with_unit(unit)
  return function(value)
    return text.rate(value, unit)
  end
end

-- Each sensor: its name, its CSV column, how it reads, and the change between two runs that can explain another time.
-- stylua: ignore
sensor_notes.SENSORS = {
  { "clock", column = "clock_hz", show = with_unit "Hz", ratio = 0.03 },
  { "memory_clock", column = "memory_clock_hz", show = with_unit "Hz", ratio = 0.03 },
  { "temperature", column = "temperature_c", show = function(value) return ("%.0f °C"):format(value) end, gap = 15 },
  { "power", column = "power_draw_w", show = with_unit "W" },
  { "power_limit", column = "power_limit_w", show = with_unit "W", ratio = 0.03 },
  { "busy", column = "busy", show = function(value) return ("%.0f%%"):format(100 * value) end },
}

local DISTURBANCES = { { "shared", "shared with other work" }, { "throttled", "throttled" } }

---@param rows lucl.Row[]
---@param name string
---@return number[] sorted
local function readings(rows, name)
  local values = {}
  for _, row in ipairs(rows) do
    values[#values + 1] = row.sensors and row.sensors[name]
  end
  table.sort(values)
  return values
end

---@param rows lucl.Row[]
---@param kind string
---@return integer
local function count_disturbed(rows, kind)
  local count = 0
  for _, row in ipairs(rows) do
    if phrases.warning_of(row, kind) then count = count + 1 end
  end
  return count
end

---The range of each sensor, as "clock 1.98 GHz, temperature 41 to 58 °C".
---@param rows lucl.Row[]
---@return string?
function sensor_notes.summary(rows)
  local parts = {}
  for _, sensor in ipairs(sensor_notes.SENSORS) do
    local values = readings(rows, sensor[1])
    if values[1] then
      local range = phrases.range(sensor.show(values[1]), sensor.show(values[#values]))
      table.insert(parts, sensor[1]:gsub("_", " ") .. " " .. range)
    end
  end
  return parts[1] and table.concat(parts, ", ")
end

---How many rows were measured under each disturbance.
---@param rows lucl.Row[]
---@return string[]
function sensor_notes.cautions(rows)
  local cautions = {}
  for _, disturbance in ipairs(DISTURBANCES) do
    local count = count_disturbed(rows, disturbance[1])
    if count > 0 then
      local counted = text.plural(count, "configuration was", "configurations were")
      table.insert(cautions, ("%s measured while the device was %s."):format(counted, disturbance[2]))
    end
  end
  return cautions
end

---What may make two runs differ, other than their kernels.
---@param old lucl.Row[]
---@param new lucl.Row[]
---@return string[]
function sensor_notes.differences(old, new)
  local parts, notes = {}, {}
  for _, sensor in ipairs(sensor_notes.SENSORS) do
    local earlier, later = readings(old, sensor[1]), readings(new, sensor[1])
    if earlier[1] and later[1] and (sensor.gap or sensor.ratio) then
      local before, after = statistics.median(earlier), statistics.median(later)
      if math.abs(after - before) > (sensor.gap or sensor.ratio * before) then
        local name = sensor[1]:gsub("_", " ")
        table.insert(parts, ("%s %s, then %s"):format(name, sensor.show(before), sensor.show(after)))
      end
    end
  end
  if parts[1] then notes[1] = ("The conditions differ: %s."):format(table.concat(parts, "; ")) end
  for _, disturbance in ipairs(DISTURBANCES) do
    local before, after = count_disturbed(old, disturbance[1]) > 0, count_disturbed(new, disturbance[1]) > 0
    if before and after then
      table.insert(notes, ("The device was %s in both runs."):format(disturbance[2]))
    elseif before or after then
      local note = "The conditions differ: the device was %s in the %s run only."
      table.insert(notes, note:format(disturbance[2], before and "old" or "new"))
    end
  end
  return notes
end

return sensor_notes
