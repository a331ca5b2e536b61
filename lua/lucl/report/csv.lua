-- Results as CSV (RFC 4180). The columns before time_ms are the parameters and axes, and no others are.
local core = require "lucl.core"
local csv_cells = require "lucl.csv_cells"
local json = require "lucl.json"
local objectives = require "lucl.results.objective"
local own_csv = require "lucl.results.readers.own_csv"
local phrases = require "lucl.report.phrases"
local results = require "lucl.results"
local sensor_notes = require "lucl.report.sensor_notes"
local text = require "lucl.text"

local csv = {}

local FORMAT = "lucl-csv-1"
local CELL_LENGTH = 32000 -- Excel's cells hold 32,767 characters

---A spreadsheet runs text that begins like a formula, unless an apostrophe comes first.
---@param shown string
---@param marked any Where true, it gets the apostrophe in any case
---@return string
local function quote(shown, marked)
  if marked or shown:find "^%s*[=+%-@']" or shown:find "^\t" then shown = "'" .. shown end
  -- Some locales split at semicolons, which must not let a formula begin a cell either.
  return (shown:find '[",;\n\t]' or shown:find "^ " or shown:find " $") and '"' .. shown:gsub('"', '""') .. '"' or shown
end

---@param value any
---@return string
local function cell(value)
  if math.type(value) == "float" and value - value == 0 then return json.encode(value) end
  if type(value) ~= "string" then return value == nil and "" or tostring(value) end
  return quote(text.printable(value, CELL_LENGTH))
end

---A name or a value of the user's, which must be read back as it is: text stays text even where it looks like a
---number, a boolean or a spreadsheet's error.
---@param value any
---@return string
local function exact_cell(value)
  if type(value) ~= "string" then return cell(value) end
  local word = value:lower()
  local is_number = csv_cells.number(value, ".") or csv_cells.number(value, ",")
  return quote(core.escape_bytes(value), is_number or word == "" or word == "true" or word == "false" or word:find "^#")
end

---The header stays on one line, and does not begin as a byte order mark or JSON does.
---@param title string
---@return string
local function title_cell(title)
  local shown = core.escape_bytes(title):gsub("\n", "\u{10FF0A}")
  return quote(shown, title == "" or title:find "^%s*[{%[]" or title:find "^\u{FEFF}")
end

---Twelve digits hold every measurement, without the noise of a change of unit.
---@param value number?
---@param scale number
---@return number?
local function scaled(value, scale)
  return value and tonumber(("%.12g"):format(value * scale))
end

---Whether the rows meet each axis's values in their own order, which decides the last axis point.
---@param sweep lucl.Results
---@return boolean
local function axes_in_order(sweep)
  for _, name in ipairs(sweep.axes) do
    local seen, count = {}, 0
    for _, row in ipairs(sweep.rows) do
      local value = row.params[name]
      if value ~= nil and not seen[value] then
        seen[value] = true
        count = count + 1
        if sweep.values[name][count] ~= value then return false end
      end
    end
  end
  return true
end

---A spreadsheet saves 2.0 as 2, and pandas saves 1 beside 0.5 as 1.0, which a compiler takes for other values.
---@param sweep lucl.Results
---@return table<string, "integer"|"float">? kinds Of the whole numbers of each column that has floats, where they agree
local function whole_kinds(sweep)
  local kinds = {}
  for _, name in ipairs(results.variables(sweep)) do
    local seen = {}
    for _, row in ipairs(sweep.rows) do
      local value = row.params[name]
      if math.type(value) then seen[math.tointeger(value) and math.type(value) or "fraction"] = true end
    end
    if seen.float and not seen.integer then kinds[name] = "float" end
    if seen.integer and seen.fraction and not seen.float then kinds[name] = "integer" end
  end
  return next(kinds) and kinds
end

---What a reader needs that the rows do not tell it. Most sweeps have nothing of the kind.
---@param sweep lucl.Results
---@return table
local function about(sweep)
  local facts = { shard = sweep.shard, ruled_out = sweep.ruled_out, unfinished = sweep.unfinished }
  facts.set_aside, facts.unchecked, facts.damaged = sweep.set_aside, sweep.unchecked, sweep.damaged
  facts.multiples = sweep.multiples
  facts.exact_axes = sweep.axes[1] and sweep.exact_axes
  facts.whole = whole_kinds(sweep)
  if results.is_unfinished(sweep) then
    facts.started, facts.stopped = sweep.started, sweep.stopped
  end
  if sweep.devices[2] then facts.devices = sweep.devices end
  if table.concat(sweep.axes):find "[^%w_]" then facts.axes = sweep.axes end
  if not axes_in_order(sweep) then
    facts.values = {}
    for _, name in ipairs(sweep.axes) do
      facts.values[name] = sweep.values[name]
    end
  end
  return facts
end

---@param sweep lucl.Results
---@return {[1]: string, [2]: (fun(row: lucl.Row, position: integer): any), exact: boolean?}[]
local function columns_of(sweep)
  local columns, taken, facts = {}, {}, about(sweep)
  local function add(title, value, exact)
    while taken[title] do
      title = title .. "_"
    end
    table.insert(columns, { title, value, exact = exact })
    taken[title] = true
    return title
  end
  local function add_measured(title, field, scale)
    add(title, function(row)
      return row.status == "ok" and scaled(row[field], scale) or nil
    end)
  end
  local ranks, verdicts = phrases.standings(sweep)
  for _, name in ipairs(results.variables(sweep)) do
    add(name, function(row)
      return row.params[name]
    end, true)
  end
  add_measured("time_ms", "median", 1e3)
  -- stylua: ignore start
  add("status", function(row) return row.status end)
  add("rank", function(row) return ranks[row] end)
  add("verdict", function(row, i) return (sweep.benches and { sweep.benches[i].verdict } or { verdicts[row] })[1] end)
  add("ci_low_ms", function(row) return scaled(row.ci and row.ci[1], 1e3) end)
  add("ci_high_ms", function(row) return scaled(row.ci and row.ci[2], 1e3) end)
  add_measured("min_ms", "min", 1e3)
  add("samples", function(row) return row.samples end)
  for _, field in ipairs { "mean", "net", "overhead", "wall" } do
    if sweep.benches or phrases.any(sweep.rows, field) then
      add(field .. "_ms", function(_, i) return scaled((sweep.benches or sweep.rows)[i][field], 1e3) end)
    end
  end
  if sweep.benches and sweep.benches[2] then
    add_measured("ratio", "ratio", 1)
    add("ratio_low", function(row) return scaled(row.ratio_ci and row.ratio_ci[1], 1) end)
    add("ratio_high", function(row) return scaled(row.ratio_ci and row.ratio_ci[2], 1) end)
  end
  if phrases.any(sweep.rows, "energy") then
    add("energy_j", function(row) return row.energy end)
    add("energy_low_j", function(row) return scaled(row.energy_ci and row.energy_ci[1], 1) end)
    add("energy_high_j", function(row) return scaled(row.energy_ci and row.energy_ci[2], 1) end)
    add_measured("power_w", "power", 1)
  end
  for _, rate in ipairs { "bandwidth", "throughput", "item_rate" } do
    local amount = objectives.AMOUNT_OF[rate]
    if phrases.any(sweep.rows, amount) then
      add(amount, function(row) return row[amount] end)
      add_measured(amount .. "_per_s", rate, 1)
    end
  end
  local metrics = {}
  for _, name in ipairs(sweep.metrics) do
    local title = add(name, function(row) return row.metrics and row.metrics[name] end, true)
    metrics[title] = name
    if title ~= name or own_csv.is_own_column(name) then facts.metrics = metrics end
  end
  add("elapsed_s", function(row) return scaled(row.elapsed, 1) end)
  for _, extra in ipairs(own_csv.EXTRAS) do
    local field, part = extra.field, extra.part
    if phrases.any(sweep.rows, field) then
      add(extra.title, function(row)
        local value = part and (row[field] or {})[part] or not part and row[field] or nil
        return extra.scale and scaled(value, extra.scale) or value
      end)
    end
  end
  for _, sensor in ipairs(phrases.any(sweep.rows, "sensors") and sensor_notes.SENSORS or {}) do
    add(sensor.column, function(row) return scaled(row.sensors and row.sensors[sensor[1]], 1) end)
  end
  add("warnings", phrases.warnings)
  add("message", function(row) return row.message end)
  add("kernel", function() return sweep.name end)
  add("device", function(row) return (sweep.devices[row.device] or {}).name end)
  add("driver", function(row) return (sweep.devices[row.device] or {}).driver end)
  if sweep.devices[2] then add("device_number", function(row) return row.device end) end
  if sweep.axes[1] then add("axes", function() return table.concat(sweep.axes, " ") end) end
  if not objectives.is_least_time(sweep.objective) then
    add("objective", function() return sweep.objective.goal .. " " .. sweep.objective.name end, true)
  end
  if phrases.any(sweep.rows, "defines") then
    add("defines", function(row) return row.defines and json.encode(json.members(row.defines)) end, true)
  end
  if phrases.any(sweep.rows, "options") then add("options", function(row) return row.options end, true) end
  if phrases.any(sweep.rows, "steps") then
    add("steps", function(row) return row.steps and json.encode(row.steps) end, true)
  end
  if next(facts) then
    local spelled = json.encode(facts)
    add("about", function() return spelled end, true)
  end
  add("format", function() return FORMAT end)
  -- stylua: ignore end
  return columns
end

---@param sweep lucl.Results
---@return string
function csv.render(sweep)
  local columns, cells = columns_of(sweep), {}
  for i, column in ipairs(columns) do
    cells[i] = title_cell(column[1])
  end
  local lines, above = { table.concat(cells, ",") }, {}
  for position, row in ipairs(sweep.rows) do
    for i, column in ipairs(columns) do
      local value = column[2](row, position)
      -- Most text repeats the row above, and is not spelled again.
      if type(value) ~= "string" or value ~= above[i] then cells[i] = (column.exact and exact_cell or cell)(value) end
      above[i] = value
    end
    lines[position + 1] = table.concat(cells, ",")
  end
  return table.concat(lines, "\n") .. "\n"
end

return csv
