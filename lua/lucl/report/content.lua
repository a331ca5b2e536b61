-- What a report says, as headings, sentences and tables. Text, Markdown and HTML each spell these blocks their own way.
local conditions = require "lucl.report.sensor_notes"
local device_kinds = require "lucl.results.device"
local objectives = require "lucl.results.objective"
local pareto = require "lucl.report.pareto"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local schema = require "lucl.results.schema"
local text = require "lucl.text"
local variants = require "lucl.report.variants"

local content = {}

local INTERVAL_OF = { median = "ci", energy = "energy_ci" }

-- Each status, as it reads after a count.
local OUTCOMES = {
  ok = "ok",
  build = "did not build",
  launch = "did not launch",
  wrong = "wrong",
  overrun = "overran",
  crash = "crashed",
  timeout = "timed out",
}

---@class lucl.report.Block One of these
---@field title string?
---@field heading string?
---@field sentence string?
---@field table string[][]? The first row names the columns
---@field align string? With a table: "l" or "r" for each column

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

---Whether a winner is told to go by `net`.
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

---@param sweep lucl.Results
---@return string
function content.title(sweep)
  local devices = {}
  for i in ipairs(sweep.devices) do
    devices[i] = phrases.device(sweep, i)
  end
  return (sweep.name or sweep.source and sweep.source.file or "sweep")
    .. (devices[1] and " on " .. table.concat(devices, " and ") or "")
end

---How much was tried, and how it went.
---@param sweep lucl.Results
---@return string
function content.tally(sweep)
  local tally, counts, resumed = text.plural(#sweep.rows, "configuration"), {}, 0
  if sweep.size and sweep.size > #sweep.rows then
    tally = text.count(#sweep.rows) .. " of " .. text.plural(sweep.size, "configuration")
  end
  if sweep.shard then tally = ("Shard %d of %d: %s"):format(sweep.shard.index, sweep.shard.count, tally) end
  if sweep.elapsed then tally = tally .. " in " .. text.seconds(sweep.elapsed) end
  for _, status in ipairs(schema.STATUSES) do
    counts[#counts + 1] = sweep.counts[status] and text.count(sweep.counts[status]) .. " " .. OUTCOMES[status]
  end
  for _, row in ipairs(sweep.rows) do
    resumed = resumed + (row.resumed and 1 or 0)
  end
  if counts[1] then tally = tally .. ": " .. table.concat(counts, ", ") end
  return tally .. (resumed > 0 and ("; %s from the journal."):format(text.count(resumed)) or ".")
end

---What a reader must know before trusting the numbers.
---@param sweep lucl.Results
---@return string[]
function content.cautions(sweep)
  local cautions, doubted = {}, 0
  local is_whole = not results.shortfall(sweep) and not sweep.benches
  if sweep.rows[1] and not sweep.counts.ok or sweep.best and is_whole then cautions = phrases.without_winner(sweep) end
  if sweep.stopped == "interrupt" then
    table.insert(cautions, "The sweep was interrupted before its end.")
  elseif results.is_unfinished(sweep) or sweep.unfinished then
    table.insert(cautions, ("These results are %s."):format(results.shortfall(sweep)))
  end
  if sweep.verified == false then
    cautions[#cautions + 1] = "Nothing was verified: a wrong kernel can win. Give expect, verify or baseline."
  end
  for _, row in ipairs(sweep.benches and {} or sweep.rows) do
    if row.status == "ok" and not objectives.eligible(row) then doubted = doubted + 1 end
  end
  if doubted > 0 then
    local why = "%s cannot win, for a timer warning or no value of %s."
    cautions[#cautions + 1] = why:format(text.plural(doubted, "configuration"), sweep.objective.name)
  end
  for _, row in ipairs(sweep.benches and sweep.rows or {}) do
    for _, warning in ipairs(row.warnings or {}) do
      cautions[#cautions + 1] = phrases.warning(warning, row.params.name)
    end
  end
  for _, caution in ipairs(conditions.cautions(sweep.benches and {} or sweep.rows)) do
    table.insert(cautions, caution)
  end
  return table.move(sweep.notes, 1, #sweep.notes, #cautions + 1, cautions)
end

---The first of each kind of warning that the winners have.
---@param blocks lucl.report.Block[]
---@param sweep lucl.Results
---@param groups lucl.Group[]
local function add_warnings(blocks, sweep, groups)
  local told = {}
  for _, group in ipairs(groups) do
    for _, warning in ipairs(group.best and group.best.warnings or {}) do
      local whose = groups[2] and "the winner of " .. phrases.group(sweep, group) or "the winner"
      if not told[warning.kind] then table.insert(blocks, { sentence = phrases.warning(warning, whose) }) end
      told[warning.kind] = true
    end
  end
end

---The winner of each group.
---@param sweep lucl.Results
---@return lucl.report.Block
function content.winners(sweep)
  local rows, group_of, columns = {}, {}, {}
  for i, group in ipairs(sweep.groups) do
    rows[i] = group.best or { params = group.axes, status = "nothing worked" }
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
local function add_ranking(blocks, sweep, group, limit)
  local rows, ranks, columns, left = {}, {}, {}, 0
  for rank, row in ipairs(group.rows) do
    if row.status == "ok" and (rank <= limit or row == group.baseline) then
      table.insert(rows, row)
      if objectives.eligible(row) then ranks[row] = rank end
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
  local upset = phrases.upset(sweep, group)
  blocks[#blocks + 1] = upset and { sentence = upset }
end

---@param sweep lucl.Results
---@param group lucl.Group With a best row
---@return string
local function conclusion(sweep, group)
  local best, objective = group.best, sweep.objective.name
  ---@cast best lucl.Row
  local label = results.label(best.params, sweep.params)
  local measure = objectives.measure(sweep)
  local line = ("Best: %s%s"):format(label ~= "" and label .. ", " or "", phrases.quantity(measure, best.score))
  if measure == "metric" or measure == "mean" then line = line .. " " .. objective end
  if group.ties[1] then line = line .. (", tied with %s"):format(text.plural(#group.ties, "other")) end
  if best == group.baseline then return line .. ". That is the baseline." end
  return line
    .. (group.gain and (". Gain over the baseline: %s."):format(phrases.ratio(group.gain, group.gain_ci)) or ".")
end

---@param sweep lucl.Results
---@return lucl.report.Block
function content.failures(sweep)
  local rows = { { "count", "status", "for example", "at" } }
  for i, failure in ipairs(results.failures(sweep)) do
    local first = failure.rows[1]
    rows[i + 1] = { text.count(#failure.rows), failure.status, phrases.cause(first), results.label(first.params) }
  end
  return { table = rows, align = "rlll" }
end

---@param sweep lucl.Results
---@param device integer
---@return string?
local function conditions_on(sweep, device)
  local rows = {}
  for _, row in ipairs(sweep.rows) do
    if row.sensors and row.device == device then table.insert(rows, row) end
  end
  return conditions.summary(rows)
end

---A sentence for each device that has sensors.
---@param sweep lucl.Results
---@return string[]
function content.conditions(sweep)
  local sentences = {}
  for index in ipairs(sweep.devices) do
    local summary = conditions_on(sweep, index)
    local whose = sweep.devices[2] and " on " .. phrases.device(sweep, index) or ""
    if summary then table.insert(sentences, ("Conditions%s: %s."):format(whose, summary)) end
  end
  return sentences
end

---The configurations that no other beats on both time and energy, where there is a choice.
---@param blocks lucl.report.Block[]
---@param sweep lucl.Results
---@param group lucl.Group
local function add_front(blocks, sweep, group)
  local front, measured = pareto(group)
  if not measured[2] then return end
  local columns = {}
  add_measurements(columns, sweep, sweep.params)
  table.insert(blocks, { heading = "Unbeaten on both time and energy" })
  table.insert(blocks, tabulate(front, columns))
end

local VERIFIED = {
  expect = "against the expected output",
  verify = "by the sweep's function",
  baseline = "against the baseline's output",
  [false] = "no",
}

---Where the results came from.
---@param sweep lucl.Results
---@return lucl.report.Block
function content.origin(sweep)
  local rows, source = { { "", "" } }, sweep.source or {}
  local function fact(name, value)
    if value ~= nil and value ~= "" then rows[#rows + 1] = { name, tostring(value) } end
  end
  for index, device in ipairs(sweep.devices) do
    fact("Device", device_kinds.title(device))
    fact("Platform", device.platform)
    fact("Driver", device.driver)
    fact("Conditions", conditions_on(sweep, index))
  end
  fact("Kernel", sweep.benches and not sweep.benches[2] and sweep.benches[1].kernel or sweep.name)
  fact("Source", source.file)
  fact("Headers", table.concat(source.headers or {}, ", "))
  fact("Source digest", source.digest)
  fact("Build options", source.options)
  fact("Verified", VERIFIED[sweep.verified])
  fact("Baseline", sweep.baseline and results.label(sweep.baseline))
  fact("Objective", not sweep.benches and sweep.objective.goal .. " " .. sweep.objective.name or nil)
  fact("Strategy", sweep.strategy)
  fact("Seed", sweep.seed)
  fact("Started", sweep.started)
  fact("Stopped", sweep.stopped)
  return { table = rows, align = "ll" }
end

---A row for each bench of a bench or a comparison.
---@param sweep lucl.Results
---@return lucl.report.Block
function content.benches(sweep)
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

---The whole report, but for its origin.
---@param sweep lucl.Results
---@param limit integer Rows in each ranking
---@param every_group boolean Else only the last axis point of each device is ranked
---@param options lucl.report.Options
---@return lucl.report.Block[]
function content.blocks(sweep, limit, every_group, options)
  local blocks = { { title = content.title(sweep) } }
  blocks[2] = sweep.benches and content.benches(sweep) or { sentence = content.tally(sweep) }
  for _, sentence in ipairs(content.conditions(sweep)) do
    table.insert(blocks, { sentence = sentence })
  end
  local groups = sweep.benches and {} or sweep.groups
  for i, group in ipairs(groups) do
    local last = not groups[i + 1] or groups[i + 1].device ~= group.device
    if #groups == 1 or sweep.params[1] and (every_group or last) then
      add_ranking(blocks, sweep, group, limit)
      add_front(blocks, sweep, group)
    end
  end
  if #sweep.rows > (sweep.counts.ok or 0) then
    blocks[#blocks + 1] = { heading = "Failures" }
    blocks[#blocks + 1] = content.failures(sweep)
  end
  if (#groups > 1 or sweep.ruled_out) and sweep.best then
    blocks[#blocks + 1] = { heading = "Winners" }
    blocks[#blocks + 1] = content.winners(sweep)
  end
  if #groups == 1 and groups[1].best then table.insert(blocks, { sentence = conclusion(sweep, groups[1]) }) end
  if options.by or options.measure or every_group and variants.are_telling(sweep) then
    table.move(variants.blocks(sweep, options), 1, 2, #blocks + 1, blocks)
  end
  add_warnings(blocks, sweep, groups)
  for _, caution in ipairs(content.cautions(sweep)) do
    blocks[#blocks + 1] = { sentence = caution }
  end
  return blocks
end

return content
