-- What the charts show: which rows, in which lines, on what scale. SVG files and the HTML page both draw from this.
local objectives = require "lucl.results.objective"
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

---The trade between time and energy in a group. Each list has the fastest first.
---@param group lucl.Group
---@return lucl.Row[] front The rows that no other beats on both
---@return lucl.Row[] measured All that have both
---@return lucl.Row[] near Those within twice the front's longest time and largest energy
function figures.energy(group)
  local measured, ranks = {}, {}
  for rank, row in ipairs(group.rows) do
    if row.energy and objectives.eligible(row) then table.insert(measured, row) end
    ranks[row] = rank
  end
  table.sort(measured, function(a, b)
    if a.median ~= b.median then return a.median < b.median end
    if a.energy ~= b.energy then return a.energy < b.energy end
    return ranks[a] < ranks[b]
  end)
  local front = {}
  for _, row in ipairs(measured) do
    local last = front[#front]
    if not last or row.energy < last.energy or row.energy == last.energy and row.median == last.median then
      table.insert(front, row)
    end
  end
  local near = {}
  for _, row in ipairs(measured) do
    if row.median <= NEAR * front[#front].median and row.energy <= NEAR * front[1].energy then
      table.insert(near, row)
    end
  end
  return front, measured, near
end

return figures
