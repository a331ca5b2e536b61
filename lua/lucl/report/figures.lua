-- What the charts show: which rows, in which lines, on what scale. SVG files and the HTML page both draw from this.
local errors = require "lucl.errors"
local measures = require "lucl.report.measures"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local tables = require "lucl.tables"
local variants = require "lucl.report.variants"

local figures = {}

-- An axis of positive values is logarithmic where its ends differ by `ratio`. It then has ticks at the first of `steps`
-- whose count of decades it exceeds, in at most `decades` of them.
figures.LOGARITHMIC =
  { ratio = 8, decades = 8, steps = { { 2.4, { 1 } }, { 1.1, { 1, 2, 5 } }, { 0, { 1, 2, 3, 5, 7 } } } }
local NEAR = 2

---The values of a parameter or an axis, with numbers in ascending order.
---@param sweep lucl.Results
---@param name string?
---@return lucl.Value[] values
---@return boolean numeric
---@return boolean to_scale Otherwise they are evenly spaced, since a logarithmic scale has no room for 0
function figures.values(sweep, name)
  local values, numeric = {}, true
  for i, value in ipairs(sweep.values[name] or {}) do
    values[i], numeric = value, numeric and type(value) == "number"
  end
  if numeric then table.sort(values) end
  return values, numeric, numeric and (values[1] or 0) > 0
end

---The groups that lie along one axis, for each device and point of the other axes.
---@param sweep lucl.Results
---@param along string?
---@return fun(group: lucl.Group): lucl.Group[] slice_of Those that differ from this one only along that axis
function figures.slices(sweep, along)
  local slices = {}
  local function slice_of(group)
    local key = group.device .. results.identity(tables.copy(group.axes, along and { [along] = true }))
    slices[key] = slices[key] or {}
    return slices[key]
  end
  for _, group in ipairs(sweep.groups) do
    table.insert(slice_of(group), group)
  end
  return slice_of
end

---A line for each value of a parameter, through its best row in each group. Of too many values, those that ranked
---highest anywhere are kept.
---@param values lucl.Value[] In the order to show
---@param groups lucl.Group[]
---@param by string
---@param most integer
---@return {value: lucl.Value, position: integer, rank: number, rows: lucl.Row[]}[]
function figures.lines(values, groups, by, most)
  local lines, line_of = {}, {}
  for i, value in ipairs(values) do
    lines[i] = { value = value, position = i, rank = math.huge, rows = {} }
    line_of[value] = lines[i]
  end
  for _, group in ipairs(groups) do
    for value, rank in pairs(variants.ranks(group, by)) do
      local line = line_of[value]
      if line then
        line.rank = math.min(line.rank, rank)
        table.insert(line.rows, group.rows[rank])
      end
    end
  end
  table.sort(lines, function(a, b)
    return a.rank < b.rank or a.rank == b.rank and a.position < b.position
  end)
  lines = table.move(lines, 1, most, 1, {})
  table.sort(lines, function(a, b)
    return a.position < b.position
  end)
  return lines
end

---The trade between time and another measure in a group. Each list has the fastest first. page/front.js has the same
---rules.
---@param group lucl.Group
---@param time "median"|"wall"
---@param measure lucl.report.Measure
---@return lucl.Row[] front The rows that no other beats on both
---@return lucl.Row[] measured All that have both
---@return lucl.Row[] near Those within twice the front's longest time and worst value
function figures.front(group, time, measure)
  local measured, ranks, cost = {}, {}, {}
  for rank, row in ipairs(group.rows) do
    local value = measure.of(row)
    if type(value) == "number" and value - value == 0 and objectives.eligible(row) then
      table.insert(measured, row)
      ranks[row], cost[row] = rank, measure.higher and -value or value
    end
  end
  table.sort(measured, function(a, b)
    if a[time] ~= b[time] then return a[time] < b[time] end
    if cost[a] ~= cost[b] then return cost[a] < cost[b] end
    return ranks[a] < ranks[b]
  end)
  local front, near = {}, {}
  for _, row in ipairs(measured) do
    local last = front[#front]
    if not last or cost[row] < cost[last] or cost[row] == cost[last] and row[time] == last[time] then
      table.insert(front, row)
    end
  end
  for _, row in ipairs(measured) do
    local worst = cost[front[1]]
    if row[time] <= NEAR * front[#front][time] and cost[row] <= worst + (NEAR - 1) * math.abs(worst) then
      table.insert(near, row)
    end
  end
  return front, measured, near
end

---The measure that a report's options set against time, if they name one.
---@param sweep lucl.Results
---@param settings lucl.report.Options
---@return lucl.report.Measure?
function figures.charted(sweep, settings)
  if not settings.chart or settings.chart == "scaling" then return nil end
  if settings.chart == "energy" and not (phrases.any(sweep.rows, "energy") or tables.set(sweep.metrics)["energy"]) then
    errors.raise 'the results have no energies to chart: sweep with objective = "energy"'
  end
  return tables.copy(measures.named(sweep, settings.chart), { higher = settings.higher })
end

return figures
