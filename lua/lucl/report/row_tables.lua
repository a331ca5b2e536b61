-- The tables of a report: winners, rankings, failures and benches.
local figures = require "lucl.report.figures"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local text = require "lucl.text"

local row_tables = {}

local INTERVAL_OF = { median = "ci", energy = "energy_ci" }

---@alias lucl.report.Column {title: string, align: string, cell: fun(item: any, position: integer): string}

---A table of those columns that have something to show.
---@param items any[]
---@param columns lucl.report.Column[]
---@return lucl.report.Block
local function tabulate(items, columns)
  local rows, align = { {} }, ""
  for _, column in ipairs(columns) do
    local cells = {}
    for i, item in ipairs(items) do
      cells[i] = column.cell(item, i)
    end
    if table.concat(cells) ~= "" then
      align = align .. column.align
      table.insert(rows[1], column.title)
      for i, cell in ipairs(cells) do
        rows[i + 1] = rows[i + 1] or {}
        rows[i + 1][#align] = cell
      end
    end
  end
  return { table = rows, align = align }
end

---@param columns lucl.report.Column[]
---@param title string
---@param align string
---@param cell fun(item: any, position: integer): string
local function add(columns, title, align, cell)
  columns[#columns + 1] = { title = title, align = align, cell = cell }
end

---Whether launch overhead is much of a winner's time, so that `net` is worth a column.
---@param sweep lucl.Results
---@return boolean
local function overhead_matters(sweep)
  for _, winner in ipairs(sweep.winners) do
    if phrases.warning_of(winner, "overhead") then return true end
  end
  return false
end

---Adds the columns of a row's values and measurements.
---@param columns lucl.report.Column[]
---@param sweep lucl.Results
---@param names string[]
local function add_measurements(columns, sweep, names)
  for _, name in ipairs(names) do
    add(columns, name, type(sweep.values[name][1]) == "number" and "r" or "l", function(row)
      return row.params[name] == nil and "" or tostring(row.params[name])
    end)
  end
  for _, measure in ipairs(phrases.measures(sweep)) do
    add(columns, measure, "r", function(row)
      return phrases.quantity(measure, row[measure])
    end)
    add(columns, "95% interval", "r", function(row)
      return phrases.interval(measure, row[INTERVAL_OF[measure]])
    end)
    if measure == "median" and not sweep.benches and overhead_matters(sweep) then
      add(columns, "net", "r", function(row)
        return phrases.quantity("net", row.net)
      end)
    end
  end
  for _, name in ipairs(sweep.metrics) do
    add(columns, name, "r", function(row)
      return phrases.number(row.metrics and row.metrics[name])
    end)
  end
end

---The winner of each group.
---@param sweep lucl.Results
---@return lucl.report.Block
function row_tables.winners(sweep)
  local rows, group_of, columns = {}, {}, {}
  for i, group in ipairs(sweep.groups) do
    rows[i] = group.best or { params = group.axes, status = phrases.no_winner(group) }
    group_of[rows[i]] = group
  end
  for _, axes in ipairs(sweep.ruled_out or {}) do
    local row = { params = axes, status = "ruled out" }
    table.insert(rows, row)
    group_of[row] = { ties = {} }
  end
  add(columns, "device", "l", function(row)
    return #sweep.devices > 1 and group_of[row].device and phrases.device(sweep, group_of[row].device) or ""
  end)
  local names = table.move(sweep.params, 1, #sweep.params, #sweep.axes + 1, { table.unpack(sweep.axes) })
  add_measurements(columns, sweep, names)
  add(columns, "ties", "r", function(row)
    return group_of[row].ties[1] and text.count(#group_of[row].ties) or ""
  end)
  add(columns, "over the baseline", "l", function(row)
    local group = group_of[row]
    return row == group.baseline and "is the baseline" or phrases.ratio(group.gain, group.gain_ci)
  end)
  add(columns, "", "l", function(row)
    return row.status ~= "ok" and row.status or phrases.warnings(row)
  end)
  return tabulate(rows, columns)
end

---A group's first rows, and its baseline wherever that came.
---@param blocks lucl.report.Block[]
---@param sweep lucl.Results
---@param group lucl.Group
---@param limit integer
function row_tables.add_ranking(blocks, sweep, group, limit)
  local rows, ranks, columns, left = {}, {}, {}, 0
  for rank, row in ipairs(group.rows) do
    if row.status == "ok" and (rank <= limit or row == group.baseline) then
      table.insert(rows, row)
      if group.best and objectives.eligible(row) then ranks[row] = rank end
    elseif row.status == "ok" then
      left = left + 1
    end
  end
  if not rows[1] then return end
  add(columns, "rank", "r", function(row)
    return ranks[row] and text.count(ranks[row]) or ""
  end)
  local varied = {}
  for _, name in ipairs(sweep.params) do
    if sweep.values[name][2] ~= nil then table.insert(varied, name) end
  end
  add_measurements(columns, sweep, varied)
  add(columns, "of the best", "r", function(row)
    return ranks[row] and group.best.score > 0 and phrases.ratio(row.score / group.best.score) or ""
  end)
  add(columns, "", "l", function(row)
    local rank, marks = ranks[row] or math.huge, {}
    if rank <= 1 + #group.ties then marks[1] = rank == 1 and "best" or "tie" end
    if row == group.baseline then table.insert(marks, "baseline") end
    if row.warnings and row.warnings[1] then table.insert(marks, "(" .. phrases.warnings(row) .. ")") end
    return table.concat(marks, " ")
  end)
  local heading = phrases.group(sweep, group)
  if heading ~= "" then table.insert(blocks, { heading = heading }) end
  blocks[#blocks + 1] = tabulate(rows, columns)
  if left > 0 then table.insert(blocks, { sentence = ("… and %s more."):format(text.count(left)) }) end
  local why = phrases.why_first(sweep, group)
  blocks[#blocks + 1] = why and { sentence = why }
end

---The configurations that no other beats on both time and energy, where there is a choice.
---@param blocks lucl.report.Block[]
---@param sweep lucl.Results
---@param group lucl.Group
function row_tables.add_front(blocks, sweep, group)
  local front, measured = figures.energy(group)
  if not measured[2] then return end
  local columns = {}
  add_measurements(columns, sweep, sweep.params)
  table.insert(blocks, { heading = "Unbeaten on both time and energy" })
  table.insert(blocks, tabulate(front, columns))
end

---@param sweep lucl.Results
---@return lucl.report.Block
function row_tables.failures(sweep)
  local rows = { { "count", "status", "for example", "at" } }
  for i, failure in ipairs(results.failures(sweep)) do
    local first = failure.rows[1]
    rows[i + 1] = { text.count(#failure.rows), failure.status, phrases.cause(first), results.label(first.params) }
  end
  return { table = rows, align = "rlll" }
end

---A row for each bench of a bench or a comparison.
---@param sweep lucl.Results
---@return lucl.report.Block
function row_tables.benches(sweep)
  local columns = {}
  add_measurements(columns, sweep, sweep.params)
  for _, field in ipairs { "net", "overhead", "min", "wall" } do
    add(columns, field, "r", function(_, i)
      return phrases.quantity("median", sweep.benches[i][field])
    end)
  end
  add(columns, "samples", "r", function(row)
    return row.samples and text.count(row.samples) or ""
  end)
  add(columns, "of the first", "l", function(row, i)
    return phrases.ratio(row.ratio, i > 1 and row.ratio_ci or nil)
  end)
  for _, field in ipairs { "verdict", "mode", "cache" } do
    add(columns, field, "l", function(_, i)
      return phrases.number(sweep.benches[i][field])
    end)
  end
  return tabulate(sweep.rows, columns)
end

return row_tables
