-- The tables of a report: winners, rankings, failures and benches.
local figures = require "lucl.report.figures"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local text = require "lucl.text"

local row_tables = {}

row_tables.WIDTH = 120 -- characters that a table should fit
local HAS_INTERVAL = { median = true, wall = true, energy = true }

---@alias lucl.report.Cell fun(item: any, position: integer): string
---@alias lucl.report.AddColumn fun(title: string, align: "l"|"r", cell: lucl.report.Cell, spare: true?)

---An empty table with a line for each item, and a function that adds a column to it unless all its cells are empty.
---A spare column is also left out if it would make the table too wide, with room for those that end every table.
---@param items any[]
---@return lucl.report.Block
---@return lucl.report.AddColumn
local function new_table(items)
  local block, width = { table = { {} }, align = "" }, #"  of the best  baseline"
  local function add(title, align, cell, spare)
    local cells, widest = {}, #title
    for i, item in ipairs(items) do
      cells[i] = cell(item, i)
      widest = math.max(widest, #cells[i])
    end
    if table.concat(cells) == "" or spare and width + 2 + widest > row_tables.WIDTH then return end
    width = width + 2 + widest
    block.align = block.align .. align
    for line, shown in ipairs(table.move(cells, 1, #cells, 2, { title })) do
      block.table[line] = block.table[line] or {}
      table.insert(block.table[line], shown)
    end
  end
  return block, add
end

---Adds the columns of a row's values and measurements.
---@param add lucl.report.AddColumn
---@param sweep lucl.Results
---@param columns lucl.report.Columns
---@param axes string[]?
local function add_measurements(add, sweep, columns, axes)
  for _, names in ipairs { axes or {}, columns.params } do
    for _, name in ipairs(names) do
      add(name, type(sweep.values[name][1]) == "number" and "r" or "l", function(row)
        return row.params[name] == nil and "" or tostring(row.params[name])
      end)
    end
  end
  for _, measure in ipairs(columns.measures) do
    local kind = measure.kind
    add(measure.name, "r", function(row)
      return phrases.quantity(kind, (measure.of(row)))
    end, columns.spare[measure])
    add("95% interval", "r", function(row)
      return HAS_INTERVAL[kind] and phrases.interval(kind, (select(2, measure.of(row)))) or ""
    end)
    if kind == "median" and columns.net then
      add("net", "r", function(row)
        return phrases.quantity("net", row.net)
      end)
    end
  end
end

---The winner of each group.
---@param sweep lucl.Results
---@param columns lucl.report.Columns
---@return lucl.report.Block
function row_tables.winners(sweep, columns)
  local rows, groups = {}, results.every_group(sweep)
  for i, group in ipairs(groups) do
    rows[i] = group.best or { params = group.axes, status = phrases.no_winner(group) }
  end
  local block, add = new_table(rows)
  add("device", "l", function(_, i)
    return sweep.devices[2] and groups[i].device and phrases.device(sweep, groups[i].device) or ""
  end)
  add_measurements(add, sweep, columns, sweep.axes)
  add("ties", "r", function(_, i)
    return groups[i].ties[1] and text.count(#groups[i].ties) or ""
  end)
  add("over the baseline", "l", function(row, i)
    return row == groups[i].baseline and "is the baseline" or phrases.ratio(groups[i].gain, groups[i].gain_ci)
  end)
  add("", "l", function(row)
    return row.status ~= "ok" and row.status or phrases.warnings(row)
  end)
  return block
end

---A group's first rows, and its baseline wherever that came.
---@param blocks lucl.report.Block[]
---@param sweep lucl.Results
---@param group lucl.Group
---@param columns lucl.report.Columns
---@param limit integer
function row_tables.add_ranking(blocks, sweep, group, columns, limit)
  local rows, ranks, left = {}, {}, 0
  for rank, row in ipairs(group.rows) do
    if row.status == "ok" and (rank <= limit or row == group.baseline) then
      table.insert(rows, row)
      if group.best and objectives.eligible(row) then ranks[row] = rank end
    elseif row.status == "ok" then
      left = left + 1
    end
  end
  if not rows[1] then return end
  local block, add = new_table(rows)
  add("rank", "r", function(row)
    return ranks[row] and text.count(ranks[row]) or ""
  end)
  add_measurements(add, sweep, columns)
  add("of the best", "r", function(row)
    return ranks[row] and group.best.score > 0 and phrases.ratio(row.score / group.best.score) or ""
  end)
  add("", "l", function(row)
    local rank, marks = ranks[row] or math.huge, {}
    if rank <= 1 + #group.ties then marks[1] = rank == 1 and "best" or "tie" end
    if row == group.baseline then table.insert(marks, "baseline") end
    if row.warnings and row.warnings[1] then table.insert(marks, "(" .. phrases.warnings(row) .. ")") end
    return table.concat(marks, " ")
  end)
  local heading = phrases.group(sweep, group)
  if heading ~= "" then table.insert(blocks, { heading = heading }) end
  table.insert(blocks, block)
  if left > 0 then table.insert(blocks, { sentence = ("… and %s more."):format(text.count(left)) }) end
  local why = phrases.why_first(sweep, group)
  blocks[#blocks + 1] = why and { sentence = why }
end

---The configurations that no other beats on both time and a measure, where there is a choice.
---@param blocks lucl.report.Block[]
---@param sweep lucl.Results
---@param group lucl.Group
---@param columns lucl.report.Columns
---@param trade {time: "median"|"wall", measure: lucl.report.Measure, unasked: boolean}
function row_tables.add_front(blocks, sweep, group, columns, trade)
  local measure = trade.measure
  local front, measured = figures.front(group, trade.time, measure)
  if not measured[2] then return end
  -- Errors that differ only by rounding are no trade.
  if trade.unasked and measure.kind == "error" and measure.of(front[1]) <= 2 * measure.of(front[#front]) then return end
  local block, add = new_table(front)
  add_measurements(add, sweep, columns)
  table.insert(blocks, { heading = "Unbeaten on both time and " .. measure.name })
  table.insert(blocks, block)
end

---@param sweep lucl.Results
---@return lucl.report.Block
function row_tables.failures(sweep)
  local rows = { { "count", "status", "for example", "at" } }
  for i, failure in ipairs(results.failures(sweep)) do
    local first = failure.rows[1]
    rows[i + 1] = { text.count(#failure.rows), failure.status, phrases.cause(first), phrases.point(sweep, first) }
  end
  return { table = rows, align = "rlll" }
end

---A row for each bench of a bench or a comparison.
---@param sweep lucl.Results
---@param columns lucl.report.Columns
---@return lucl.report.Block
function row_tables.benches(sweep, columns)
  local block, add = new_table(sweep.rows)
  add_measurements(add, sweep, columns)
  for _, field in ipairs { "net", "overhead", "min", "wall" } do
    add(field, "r", function(_, i)
      return phrases.quantity("median", sweep.benches[i][field])
    end)
  end
  add("samples", "r", function(row)
    return row.samples and text.count(row.samples) or ""
  end)
  add("of the first", "l", function(row, i)
    return phrases.ratio(row.ratio, i > 1 and row.ratio_ci or nil)
  end)
  for _, field in ipairs { "verdict", "mode", "cache" } do
    add(field, "l", function(_, i)
      return phrases.number(sweep.benches[i][field])
    end)
  end
  return block
end

return row_tables
