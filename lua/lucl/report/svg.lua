-- Results as one chart in SVG: how each variant scales, or time against energy.
local draw = require "lucl.report.chart"
local sensor_notes = require "lucl.report.sensor_notes"
local errors = require "lucl.errors"
local figures = require "lucl.report.figures"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local tables = require "lucl.tables"
local text = require "lucl.text"
local winner = require "lucl.results.winner"
local variants = require "lucl.report.variants"

local svg = {}

-- Of more configurations than this, an energy chart shows only those near the Pareto front.
local FEW = 20
-- stylua: ignore
local UNITS = {
  { "G", 1000000000 }, { "Gi", 1 << 30 }, { "M", 1000000 }, { "Mi", 1 << 20 }, { "k", 1000 }, { "Ki", 1 << 10 },
}
local TITLES = { median = "median time", mean = "mean time", energy = "energy a run", item_rate = "items a second" }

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
  variants.check_name(settings.along, sweep.axes, "axis")
  local by, along = variants.parameter(sweep, settings.by), settings.along
  for _, name in ipairs(sweep.axes) do
    if not along and sweep.values[name][2] ~= nil and (settings.axes or {})[name] == nil then along = name end
  end
  local measure = variants.measure(sweep, settings.measure or along and variants.equivalent_rate(sweep))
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

---@param sweep lucl.Results
---@param settings lucl.report.Options
---@return string
local function energy(sweep, settings)
  local group = choose(sweep, settings)
  local front, measured, near = figures.energy(group)
  if not front[1] then errors.raise 'the results have no energies to chart: sweep with objective = "energy"' end
  local on_front = tables.set(front)
  local series = {
    { label = "beaten on both", points = {}, backdrop = true },
    { label = "unbeaten (Pareto front)", points = {}, joined = true },
  }
  local shown = #measured <= FEW and measured or near
  for _, row in ipairs(shown) do
    local costs = phrases.quantity("median", row.median) .. ", " .. phrases.quantity("energy", row.energy)
    local point = { x = row.median, y = row.energy, note = results.label(row.params, sweep.params) .. ": " .. costs }
    point.interval = on_front[row] and row.energy_ci
    table.insert(series[on_front[row] and 2 or 1].points, point)
  end
  local outside = #measured - #shown
  local notes, unbeaten = footnotes(sweep), series[2].points
  table.insert(notes, 1, "Fastest: " .. unbeaten[1].note)
  table.insert(notes, 2, "Least energy: " .. unbeaten[#unbeaten].note)
  if outside > 0 then
    table.insert(notes, 3, ("Of %s, %d lie beyond the chart."):format(text.plural(#measured, "configuration"), outside))
  end
  return draw {
    title = (sweep.name or "sweep") .. ": time against energy",
    subtitle = subtitle(sweep, group, group.axes),
    series = series,
    x = axis_of("median", "median"),
    y = axis_of("energy", "energy"),
    footnotes = notes,
  }
end

---@param sweep lucl.Results
---@param settings lucl.report.Options
---@return string
function svg.render(sweep, settings)
  local asks_scaling = settings.by or settings.along or settings.measure
  local by_energy = objectives.measure(sweep) == "energy" and phrases.any(sweep.rows, "energy") and not asks_scaling
  if settings.chart == "energy" or by_energy and not settings.chart then return energy(sweep, settings) end
  return scaling(sweep, settings)
end

return svg
