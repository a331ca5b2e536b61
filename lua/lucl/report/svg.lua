-- Results as one chart in SVG: how each variant scales, or time against another measure.
local columns_of = require "lucl.report.columns"
local draw = require "lucl.report.chart"
local sensor_notes = require "lucl.report.sensor_notes"
local errors = require "lucl.errors"
local figures = require "lucl.report.figures"
local measures = require "lucl.report.measures"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local tables = require "lucl.tables"
local text = require "lucl.text"
local winner = require "lucl.results.winner"
local variants = require "lucl.report.variants"

local svg = {}

-- Of more configurations than this, a chart against time shows only those near the Pareto front.
local FEW = 20
-- stylua: ignore
local UNITS = {
  { "G", 1000000000 }, { "Gi", 1 << 30 }, { "M", 1000000 }, { "Mi", 1 << 20 }, { "k", 1000 }, { "Ki", 1 << 10 },
}
-- stylua: ignore
local TITLES = {
  median = "median time", mean = "mean time", wall = "wall time", energy = "energy a run", item_rate = "items a second",
  error = "largest absolute error", relative_error = "largest relative error", ulps = "largest error in ulps",
}

---@param name string
---@param kind string
---@return lucl.chart.Axis
local function axis_of(name, kind)
  local function show(value)
    return (phrases.quantity(kind, value):gsub("(%.%d-)0+ ", "%1 "):gsub("%. ", " "))
  end
  return { title = TITLES[kind] or name, show = show }
end

---Large round sizes are shortened: 64Ki, 10M.
---@param value lucl.Value
---@return string
local function tick_label(value)
  local whole = math.type(value) and math.tointeger(value)
  for _, unit in ipairs(whole and whole >= 10000 and UNITS or {}) do
    if whole % unit[2] == 0 then return whole // unit[2] .. unit[1] end
  end
  return tostring(whole or value)
end

---An axis along the values of a parameter or an axis, and where each of them lies on it.
---@param sweep lucl.Results
---@param name string?
---@return lucl.chart.Axis
---@return table<lucl.Value, number>
local function axis_along(sweep, name)
  local values, _, to_scale = figures.values(sweep, name)
  local places, labels = {}, {}
  for position, value in ipairs(values) do
    places[value] = to_scale and value or position - 1
    labels[places[value]] = tick_label(value)
  end
  local function show(place)
    return labels[place]
  end
  return { title = name or "", ticks = tables.sorted_keys(labels), show = show }, places
end

---@param sweep lucl.Results
---@param settings lucl.report.Options
---@return lucl.Group chosen That of the chosen device, at the chosen axis point
local function choose(sweep, settings)
  local what = settings.file or "the sweep"
  local device = (sweep.best or sweep.groups[1] or {}).device or 1
  if settings.device then device = winner.find_device(sweep.devices, settings.device, what) end
  winner.check_axes(sweep, settings.axes or {}, what)
  local chosen = winner.nearest(sweep, winner.groups(sweep, device), settings.axes or {})
  if not chosen and settings.axes then errors.raise("%s has nothing at %s", what, results.label(settings.axes)) end
  return chosen or { axes = {}, device = device, rows = {} }
end

---@param sweep lucl.Results
---@param group lucl.Group
---@param fixed lucl.Point
---@return string
local function subtitle(sweep, group, fixed)
  return phrases.device(sweep, group.device) .. (next(fixed) and ", at " .. results.label(fixed) or "")
end

---What whoever sees only the picture must know.
---@param sweep lucl.Results
---@return string[]
local function footnotes(sweep)
  local notes, shortfall = sensor_notes.cautions(sweep.rows), results.shortfall(sweep)
  if shortfall then table.insert(notes, ("These results are %s."):format(shortfall)) end
  if sweep.verified == false then table.insert(notes, "The outputs were not verified.") end
  return notes
end

---A line for each variant along an axis. With no axis, the variants themselves lie along the horizontal.
---@param sweep lucl.Results
---@param settings lucl.report.Options
---@return string
local function scaling(sweep, settings)
  measures.check_name(settings.along, sweep.axes, "axis")
  local by, along = variants.parameter(sweep, settings.by), settings.along
  for _, name in ipairs(sweep.axes) do
    if not along and sweep.values[name][2] ~= nil and (settings.axes or {})[name] == nil then along = name end
  end
  local measure = measures.named(sweep, settings.measure or along and variants.equivalent_rate(sweep))
  local chosen = choose(sweep, settings)
  local fixed = tables.copy(chosen.axes)
  if along then fixed[along] = nil end
  local groups = figures.slices(sweep, along)(chosen)
  local x_axis, places = axis_along(sweep, along or by)
  local series = {}
  local function add_line(label, rows)
    local points = {}
    for _, row in ipairs(rows) do
      local y, interval = measure.of(row)
      if objectives.eligible(row) and type(y) == "number" and y - y == 0 then
        local note = ("%s: %s"):format(results.label(row.params), phrases.quantity(measure.kind, y))
        table.insert(points, { x = places[row.params[along or by]] or 0, y = y, interval = interval, note = note })
      end
    end
    table.sort(points, function(a, b)
      return a.x < b.x
    end)
    if not points[1] then label = label .. " (none worked)" end
    table.insert(series, { label = label, points = points, joined = along ~= nil })
  end
  local values, remark, best = sweep.values[by] or {}, "", {}
  for _, line in ipairs(by and figures.lines(values, groups, by, along and variants.MOST or #values) or {}) do
    if along then add_line(("%s=%s"):format(by, line.value), line.rows) end
    best[#best + 1] = line.rows[1]
  end
  for _, group in ipairs(by and {} or groups) do
    best[#best + 1] = group.best
  end
  if not (along and by) then add_line("best", best) end
  if along and #values > variants.MOST then remark = (" (the leading %d of %d)"):format(variants.MOST, #values) end
  return draw {
    title = (sweep.name or "sweep") .. (by and not sweep.benches and ": the best of each " .. by .. remark or ""),
    subtitle = subtitle(sweep, chosen, fixed),
    series = series,
    x = x_axis,
    y = axis_of(measure.name, measure.kind),
    footnotes = footnotes(sweep),
  }
end

---Where to draw a zero, if the other values need a logarithmic scale: a decade below them.
---@param rows lucl.Row[]
---@param measure lucl.report.Measure
---@return number?
local function place_of_zero(rows, measure)
  local least, most, has_zero = math.huge, 0, false
  for _, row in ipairs(rows) do
    local size = math.abs((measure.of(row)))
    least, most, has_zero = size > 0 and math.min(least, size) or least, math.max(most, size), has_zero or size == 0
  end
  return has_zero and most > 100 * least and 10 ^ math.floor(math.log(least, 10) - 1) or nil
end

---@param sweep lucl.Results
---@param settings lucl.report.Options
---@param measure lucl.report.Measure
---@return string
local function against_time(sweep, settings, measure)
  local group, time, params = choose(sweep, settings), measures.time(sweep), columns_of(sweep, settings).params
  local front, measured, near = figures.front(group, time, measure)
  if not front[1] then errors.raise("the results have no numbers of %s to chart", measure.name) end
  local on_front = tables.set(front)
  local series = {
    { label = "beaten on both", points = {}, backdrop = true },
    { label = "unbeaten (Pareto front)", points = {}, joined = true },
  }
  local shown = #measured <= FEW and measured or near
  local zero = place_of_zero(shown, measure)
  for _, row in ipairs(shown) do
    local y, interval = measure.of(row)
    local costs = phrases.quantity(time, row[time]) .. ", " .. phrases.quantity(measure.kind, y)
    local point = { x = row[time], y = y == 0 and zero or y, interval = on_front[row] and interval }
    point.note = results.label(row.params, params) .. ": " .. costs
    table.insert(series[on_front[row] and 2 or 1].points, point)
  end
  local outside = #measured - #shown
  local notes, unbeaten = footnotes(sweep), series[2].points
  if zero then table.insert(notes, 1, ("Zero is drawn at %s."):format(phrases.quantity(measure.kind, zero))) end
  table.insert(notes, 1, "Fastest: " .. unbeaten[1].note)
  table.insert(notes, 2, (measure.higher and "Most " or "Least ") .. measure.name .. ": " .. unbeaten[#unbeaten].note)
  if outside > 0 then
    table.insert(notes, 3, ("Of %s, %d lie beyond the chart."):format(text.plural(#measured, "configuration"), outside))
  end
  return draw {
    title = (sweep.name or "sweep") .. ": time against " .. measure.name,
    subtitle = subtitle(sweep, group, group.axes),
    series = series,
    x = axis_of(time, time),
    y = axis_of(measure.name, measure.kind),
    footnotes = notes,
  }
end

---@param sweep lucl.Results
---@param settings lucl.report.Options
---@return string
function svg.render(sweep, settings)
  local is_chosen = settings.chart or settings.by or settings.along or settings.measure
  local by_energy = objectives.measure(sweep) == "energy" and phrases.any(sweep.rows, "energy") and not is_chosen
  local measure = figures.charted(sweep, settings) or by_energy and measures.traded(sweep)
  return measure and against_time(sweep, settings, measure) or scaling(sweep, settings)
end

return svg
