-- What a report says, as headings, sentences and tables. Text, Markdown and HTML each spell these blocks their own way.
local sensor_notes = require "lucl.report.sensor_notes"
local columns_of = require "lucl.report.columns"
local device_kinds = require "lucl.results.device"
local figures = require "lucl.report.figures"
local measures = require "lucl.report.measures"
local objectives = require "lucl.results.objective"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local row_tables = require "lucl.report.row_tables"
local schema = require "lucl.results.schema"
local text = require "lucl.text"
local variants = require "lucl.report.variants"

local content = {}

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
    local count = sweep.counts[status]
    if count > 0 then table.insert(counts, text.count(count) .. " " .. OUTCOMES[status]) end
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
  local cautions, excluded = {}, 0
  local is_whole = not results.shortfall(sweep) and not sweep.benches
  if sweep.rows[1] and (is_whole or sweep.counts.ok == 0) then cautions = phrases.without_winner(sweep) end
  if sweep.stopped == "interrupt" then
    table.insert(cautions, "The sweep was interrupted before its end.")
  elseif results.is_unfinished(sweep) or sweep.unfinished then
    table.insert(cautions, ("These results are %s."):format(results.shortfall(sweep)))
  end
  if sweep.unchecked then
    table.insert(cautions, ("These results have no winner to ship: %s."):format(sweep.unchecked))
  elseif sweep.verified == false then
    cautions[#cautions + 1] = "Nothing was verified against a known answer. Give expect, verify or baseline."
  end
  for _, row in ipairs(sweep.benches and {} or sweep.rows) do
    if row.status == "ok" and not objectives.eligible(row) then excluded = excluded + 1 end
  end
  if excluded > 0 then
    local why = "%s cannot win, for a timer warning or no value of %s."
    cautions[#cautions + 1] = why:format(text.plural(excluded, "configuration"), sweep.objective.name)
  end
  for _, row in ipairs(sweep.benches and sweep.rows or {}) do
    for _, warning in ipairs(row.warnings or {}) do
      cautions[#cautions + 1] = phrases.warning(warning, row.params.name)
    end
  end
  for _, caution in ipairs(sensor_notes.cautions(sweep.benches and {} or sweep.rows)) do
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
---@param device integer
---@return string?
local function conditions_on(sweep, device)
  local rows = {}
  for _, row in ipairs(sweep.rows) do
    if row.sensors and row.device == device then table.insert(rows, row) end
  end
  return sensor_notes.summary(rows)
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

local VERIFIED = {
  expect = "against the expected output",
  reference = "against the reference's output",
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
  fact("Fixed parameters", results.label(columns_of(sweep, {}).fixed))
  fact("Verified", VERIFIED[sweep.verified])
  fact("Baseline", sweep.baseline and results.label(sweep.baseline))
  fact("Objective", not sweep.benches and sweep.objective.goal .. " " .. sweep.objective.name or nil)
  fact("Strategy", sweep.strategy)
  fact("Seed", sweep.seed)
  fact("Started", sweep.started)
  fact("Stopped", sweep.stopped)
  return { table = rows, align = "ll" }
end

---The whole report, but for its origin.
---@param sweep lucl.Results
---@param limit integer Rows in each ranking
---@param every_group boolean Else only the last axis point of each device is ranked
---@param options lucl.report.Options
---@return lucl.report.Block[]
function content.blocks(sweep, limit, every_group, options)
  local blocks = { { title = content.title(sweep) } }
  local columns, charted = columns_of(sweep, options), figures.charted(sweep, options)
  local trade = { time = measures.time(sweep), measure = charted or measures.traded(sweep), unasked = not charted }
  blocks[2] = sweep.benches and row_tables.benches(sweep, columns) or { sentence = content.tally(sweep) }
  for _, sentence in ipairs(content.conditions(sweep)) do
    table.insert(blocks, { sentence = sentence })
  end
  local groups = sweep.benches and {} or sweep.groups
  for i, group in ipairs(groups) do
    local last = not groups[i + 1] or groups[i + 1].device ~= group.device
    if #groups == 1 or sweep.params[1] and (every_group or last) then
      row_tables.add_ranking(blocks, sweep, group, columns, limit)
      if trade.measure then row_tables.add_front(blocks, sweep, group, columns, trade) end
    end
  end
  if #sweep.rows > sweep.counts.ok then
    blocks[#blocks + 1] = { heading = "Failures" }
    blocks[#blocks + 1] = row_tables.failures(sweep)
  end
  if (#groups > 1 or sweep.ruled_out) and sweep.best then
    blocks[#blocks + 1] = { heading = "Winners" }
    blocks[#blocks + 1] = row_tables.winners(sweep, columns)
  end
  if #groups == 1 and groups[1].best then table.insert(blocks, { sentence = conclusion(sweep, groups[1]) }) end
  if options.by or options.measure or every_group and variants.are_worth_showing(sweep) then
    table.move(variants.blocks(sweep, options), 1, 2, #blocks + 1, blocks)
  end
  if columns.left_out > 0 then
    local note = "The tables have no room for %s. --measure NAME shows one, and CSV and HTML have all."
    table.insert(blocks, { sentence = note:format(text.plural(columns.left_out, "more metric")) })
  end
  add_warnings(blocks, sweep, groups)
  for _, caution in ipairs(content.cautions(sweep)) do
    blocks[#blocks + 1] = { sentence = caution }
  end
  return blocks
end

return content
