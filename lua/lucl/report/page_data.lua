-- What the HTML page's script is given. Rows are stored by column, which is a fraction of the size, and are counted
-- from 0. A missing value is `false`.
local figures = require "lucl.report.figures"
local measures = require "lucl.report.measures"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local schema = require "lucl.results.schema"
local statistics = require "lucl.statistics"
local text = require "lucl.text"
local variants = require "lucl.report.variants"

local page_data = {}

page_data.MESSAGE_LENGTH = 4000
local BINS = 40
local TRACE_POINTS = 1000

---@param value any
---@return any
local function compact(value)
  if value == nil then return false end
  if type(value) ~= "number" then return text.printable(value) end
  if math.tointeger(value) then return value end
  return value - value == 0 and tonumber(("%.7g"):format(value))
end

---@param rows lucl.Row[]
---@param value fun(row: lucl.Row): any
---@return any[]|false column False where no row has a value
local function column(rows, value)
  local values, any = {}, false
  for i, row in ipairs(rows) do
    values[i] = compact((value(row)))
    any = any or values[i] ~= false
  end
  return any and values
end

---@param rows lucl.Row[]
---@param name string
---@param part integer? Of an interval
---@return any[]|false
local function field(rows, name, part)
  return column(rows, function(row)
    if part and row[name] then return row[name][part] end
    return row[name]
  end)
end

---A column with few distinct values: those, and each row's pick among them.
---@param name string
---@param values any[] In the order to show
---@param rows lucl.Row[]
---@param value fun(row: lucl.Row): any
---@return table
local function choice(name, values, rows, value)
  local labels, picks, pick_of = {}, {}, {}
  local function find(item)
    if not pick_of[item] then
      pick_of[item] = #labels
      table.insert(labels, text.printable(item, page_data.MESSAGE_LENGTH))
    end
    return pick_of[item]
  end
  for _, item in ipairs(values) do
    find(item)
  end
  for i, row in ipairs(rows) do
    local item = value(row)
    picks[i] = find(item == nil and "" or item)
  end
  return { name = text.printable(name), labels = labels, picks = picks }
end

---@param sweep lucl.Results
---@param names string[]
---@return table[]
local function variables(sweep, names)
  local list = {}
  for i, name in ipairs(names) do
    local values, numeric, to_scale = figures.values(sweep, name)
    list[i] = choice(name, values, sweep.rows, function(row)
      return row.params[name]
    end)
    list[i].numbers, list[i].to_scale = numeric and values, to_scale
  end
  return list
end

---@param sweep lucl.Results
---@param columns lucl.report.Columns
---@param charted lucl.report.Measure?
---@return table[]
local function measure_columns(sweep, columns, charted)
  local list, is_shown = {}, {}
  for _, measure in ipairs(columns.measures) do
    is_shown[measure.name] = true
  end
  for _, measure in ipairs(measures.all(sweep)) do
    local values, name = column(sweep.rows, measure.of), measure.name
    local entry = { name = text.printable(name), unit = phrases.UNITS[measure.kind] or "", values = values }
    entry.shown, entry.higher = is_shown[name], (charted and charted.name == name and charted or measure).higher
    if values then table.insert(list, entry) end
  end
  return list
end

---@param items any[]
---@param index_of table<any, integer>
---@return integer[]
local function indices(items, index_of)
  local list = {}
  for i, item in ipairs(items) do
    list[i] = index_of[item]
  end
  return list
end

---For each axis, the groups that lie along it, each with the lines of every parameter.
---@param sweep lucl.Results
---@param params string[]
---@param index_of table<lucl.Row|lucl.Group, integer>
---@return table[][]
local function slices(sweep, params, index_of)
  local by_axis = {}
  for i, along in ipairs(sweep.axes) do
    local slice_of = figures.slices(sweep, along)
    by_axis[i] = {}
    for _, group in ipairs(sweep.values[along][2] ~= nil and sweep.groups or {}) do
      local slice, lines = slice_of(group), {}
      for param, by in ipairs(slice[1] == group and params or {}) do
        lines[param] = {}
        for _, line in ipairs(figures.lines(figures.values(sweep, by), slice, by, variants.MOST)) do
          if line.rows[1] then table.insert(lines[param], indices(line.rows, index_of)) end
        end
      end
      if slice[1] == group then table.insert(by_axis[i], { groups = indices(slice, index_of), lines = lines }) end
    end
  end
  return by_axis
end

---@param sweep lucl.Results
---@param index_of table<lucl.Row|lucl.Group, integer>
---@return table[] groups
---@return integer first The one to open with
local function groups(sweep, index_of)
  local list, first = {}, 0
  for i, group in ipairs(sweep.groups) do
    local eligible = 0
    for _, row in ipairs(group.rows) do
      if group.best and objectives.eligible(row) then eligible = eligible + 1 end
    end
    local warnings = {}
    for position, warning in ipairs(not sweep.benches and group.best and group.best.warnings or {}) do
      warnings[position] = text.printable(phrases.warning(warning, "the winner"))
    end
    warnings[#warnings + 1] = phrases.why_first(sweep, group)
    list[i] = {
      warnings = warnings,
      label = text.printable(phrases.group(sweep, group)),
      device = group.device - 1,
      rows = indices(group.rows, index_of),
      eligible = eligible,
      ties = #group.ties,
      baseline = index_of[group.baseline] or false,
      gain = group.gain or false,
      gain_ci = group.gain_ci or false,
    }
    if group.best and group.best == sweep.best then first = i - 1 end
  end
  return list, first
end

---A bench's histogram, and its samples in order. Of a long run of samples, each stretch keeps its extremes.
---@param samples number[]
---@return table
local function distribution(samples)
  local counts, low, high = statistics.histogram(samples, BINS)
  local trace, stretch = {}, (#samples - 1) // TRACE_POINTS + 1
  for from = 1, #samples, stretch do
    local least, most = from, from
    for i = from, math.min(from + stretch - 1, #samples) do
      if samples[i] < samples[least] then least = i end
      if samples[i] > samples[most] then most = i end
    end
    trace[#trace + 1] = { x = least, y = compact(samples[least]) }
    if most ~= least then table.insert(trace, { x = most, y = compact(samples[most]) }) end
  end
  return { counts = counts, low = low, high = high, trace = trace }
end

---@param sweep lucl.Results
---@param columns lucl.report.Columns
---@param options lucl.report.Options They say what the charts show at first
---@return table
function page_data.of(sweep, columns, options)
  local rows, objective = sweep.rows, sweep.objective.name
  local params, charted = columns.params[1] and columns.params or sweep.params, figures.charted(sweep, options)
  local data = {
    objective = {
      name = text.printable(objective),
      unit = phrases.UNITS[objectives.measure(sweep)] or "",
      maximize = objectives.maximizes(sweep.objective),
      values = field(rows, "score"),
      low = field(rows, "score_ci", 1),
      high = field(rows, "score_ci", 2),
    },
    params = variables(sweep, params),
    axes = variables(sweep, sweep.axes),
    by = text.printable(variants.parameter(sweep, options.by) or ""),
    rate = variants.equivalent_rate(sweep) or false,
    measures = measure_columns(sweep, columns, charted),
    traded = text.printable((charted or measures.traded(sweep) or {}).name or ""),
    samples = field(rows, "samples"),
    elapsed = field(rows, "elapsed"),
    intensity = column(rows, function(row)
      return row.flops and row.bytes and row.flops / row.bytes
    end),
    status = choice("status", schema.STATUSES, rows, function(row)
      return row.status
    end),
    remarks = choice("remarks", { "" }, rows, function(row)
      return row.message or phrases.warnings(row)
    end),
    devices = {},
    benches = sweep.benches and {} or false,
  }
  local index_of = {}
  for _, list in ipairs { rows, sweep.groups } do
    for i, item in ipairs(list) do
      index_of[item] = i - 1
    end
  end
  data.groups, data.first = groups(sweep, index_of)
  data.slices = slices(sweep, params, index_of)
  data.logarithmic, data.most_lines = figures.LOGARITHMIC, variants.MOST
  for i = 1, math.max(1, #sweep.devices) do
    data.devices[i] = { name = text.printable(phrases.device(sweep, i)), peak = (sweep.devices[i] or {}).peak or false }
  end
  for i, bench in ipairs(sweep.benches or {}) do
    data.benches[i] = bench.samples and bench.samples[1] and distribution(bench.samples) or false
  end
  return data
end

return page_data
