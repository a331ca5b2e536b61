-- Results as one chart in SVG: how each variant scales, or time against energy.
local chart = require "lucl.report.chart"
local conditions = require "lucl.report.sensor_notes"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local pareto = require "lucl.report.pareto"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local tables = require "lucl.tables"
local text = require "lucl.text"
local tuned = require "lucl.results.winner"
local variants = require "lucl.report.variants"

local svg = {}

-- Of more than a few configurations, an energy chart shows those within this factor of the front's two ends.
local FEW, NEAR = 20, 2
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

---An axis along the values of a parameter or an axis, and where each of them lies on it. They are evenly spaced unless
---all are above 0, since no logarithmic scale has room for the rest.
---@param sweep lucl.Results
---@param name string?
---@return lucl.chart.Axis
---@return table<lucl.Value, number>
local function axis_along(sweep, name)
  local values, numeric = tables.copy(sweep.values[name] or {}), true
  for _, value in ipairs(values) do
    numeric = numeric and type(value) == "number"
  end
  if numeric then table.sort(values) end
  local places, labels = {}, {}
  for position, value in ipairs(values) do
    places[value] = numeric and values[1] > 0 and value or position - 1
    labels[places[value]] = tick_label(value)
  end
  local function show(place)
    return labels[place]
  end
  return { title = name or "", ticks = tables.sorted_keys(labels), show = show }, places
end

---@param sweep lucl.Results
---@param settings lucl.report.Options
---@return lucl.Group[] groups Of the chosen device
---@return lucl.Group chosen The one at the chosen axis point
local function choose(sweep, settings)
  local what = settings.file or "the sweep"
  local device = (sweep.best or sweep.groups[1] or {}).device or 1
  if settings.device then device = tuned.find_device(sweep.devices, settings.device, what) end
  local groups = tuned.groups(sweep, device)
  tuned.check_axes(sweep, settings.axes or {}, what)
  local chosen = tuned.nearest(sweep, groups, settings.axes or {})
  if not chosen and settings.axes then errors.raise("%s has nothing at %s", what, results.label(settings.axes)) end
  return groups, chosen or { axes = {}, device = device, rows = {} }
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
  local notes, shortfall = conditions.cautions(sweep.rows), results.shortfall(sweep)
  if shortfall then table.insert(notes, ("These results are %s."):format(shortfall)) end
  if sweep.verified == false then table.insert(notes, "The outputs were not verified.") end
  return notes
end

---The values of a parameter in their order, less those that never came near the top where there are too many.
---@param values lucl.Value[]
---@param ranks table<lucl.Value, integer>[] For each group
---@return lucl.Value[]
local function leading(values, ranks)
  local best, order = {}, {}
  for position, value in ipairs(values) do
    order[position], best[position] = position, math.huge
    for _, of_group in ipairs(ranks) do
      best[position] = math.min(best[position], of_group[value] or math.huge)
    end
  end
  table.sort(order, function(a, b)
    if best[a] ~= best[b] then return best[a] < best[b] end
    return a < b
  end)
  local kept = table.move(order, 1, variants.MOST, 1, {})
  table.sort(kept)
  for i, position in ipairs(kept) do
    kept[i] = values[position]
  end
  return kept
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
  local measure = variants.measure(sweep, settings.measure or along and variants.fair_rate(sweep))
  local all, chosen = choose(sweep, settings)
  local fixed, groups, ranks = tables.copy(chosen.axes), {}, {}
  if along then fixed[along] = nil end
  for _, group in ipairs(all) do
    if results.matches(group.axes, fixed) then
      table.insert(groups, group)
      table.insert(ranks, by and variants.ranks(group, by) or {})
    end
  end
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
  local function best_rows(values)
    local rows = {}
    for i, group in ipairs(groups) do
      if not by then rows[#rows + 1] = group.best end
      for _, value in ipairs(values) do
        rows[#rows + 1] = group.rows[ranks[i][value]]
      end
    end
    return rows
  end
  local values, remark = sweep.values[by] or {}, ""
  if along and by then
    for _, value in ipairs(leading(values, ranks)) do
      add_line(("%s=%s"):format(by, value), best_rows { value })
    end
    if #values > variants.MOST then remark = (" (the leading %d of %d)"):format(variants.MOST, #values) end
  else
    add_line("best", best_rows(values))
  end
  return chart.draw {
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
  local _, group = choose(sweep, settings)
  local front, measured = pareto(group)
  if not front[1] then errors.raise 'the results have no energies to chart: sweep with objective = "energy"' end
  local on_front = tables.set(front)
  local series = {
    { label = "beaten on both", points = {}, backdrop = true },
    { label = "unbeaten (Pareto front)", points = {}, joined = true },
  }
  local slowest, dearest, outside = front[#front].median, front[1].energy, 0
  for _, row in ipairs(measured) do
    local figures = phrases.quantity("median", row.median) .. ", " .. phrases.quantity("energy", row.energy)
    local point = { x = row.median, y = row.energy, note = results.label(row.params, sweep.params) .. ": " .. figures }
    point.interval = on_front[row] and row.energy_ci
    if on_front[row] or #measured <= FEW or row.median <= NEAR * slowest and row.energy <= NEAR * dearest then
      table.insert(series[on_front[row] and 2 or 1].points, point)
    else
      outside = outside + 1
    end
  end
  local notes, unbeaten = footnotes(sweep), series[2].points
  table.insert(notes, 1, "Fastest: " .. unbeaten[1].note)
  table.insert(notes, 2, "Least energy: " .. unbeaten[#unbeaten].note)
  if outside > 0 then
    table.insert(notes, 3, ("Of %s, %d lie beyond the chart."):format(text.plural(#measured, "configuration"), outside))
  end
  return chart.draw {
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
