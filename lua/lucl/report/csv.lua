-- Results as CSV (RFC 4180). The columns before time_ms are the parameters and axes, and no others are.
local phrases = require "lucl.report.phrases"
local text = require "lucl.text"

local csv = {}

local FORMAT = "lucl-csv-1"
local CELL_LENGTH = 32000 -- Excel's cells hold 32,767 characters

---A spreadsheet runs text that begins like a formula, unless an apostrophe comes first.
---@param value any
---@return string
local function cell(value)
  if math.type(value) == "float" and tonumber(tostring(value)) ~= value then return ("%.17g"):format(value) end
  if type(value) ~= "string" then return value == nil and "" or tostring(value) end
  local shown = text.printable(value, CELL_LENGTH)
  if shown:find "^%s*[=+%-@']" or shown:find "^\t" then shown = "'" .. shown end
  -- Some locales split at semicolons, which must not let a formula begin a cell either.
  return (shown:find '[",;\n\t]' or shown:find "^ " or shown:find " $") and '"' .. shown:gsub('"', '""') .. '"' or shown
end

---Twelve digits hold every measurement, without the noise of a change of unit.
---@param value number?
---@param scale number
---@return number?
local function scaled(value, scale)
  return value and tonumber(("%.12g"):format(value * scale))
end

---@param sweep lucl.Results
---@return {[1]: string, [2]: fun(row: lucl.Row, position: integer): any}[]
local function columns_of(sweep)
  local columns, taken = {}, {}
  local function add(title, value)
    while taken[title] do
      title = title .. "_"
    end
    table.insert(columns, { title, value })
    taken[title] = true
  end
  local function add_measured(title, field, scale)
    add(title, function(row)
      return row.status == "ok" and scaled(row[field], scale) or nil
    end)
  end
  local ranks, verdicts = phrases.standings(sweep)
  for _, names in ipairs { sweep.params, sweep.axes } do
    for _, name in ipairs(names) do
      add(name, function(row)
        return row.params[name]
      end)
    end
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
  for _, field in ipairs(sweep.benches and { "mean", "net", "overhead", "wall" } or {}) do
    add(field .. "_ms", function(_, i) return scaled(sweep.benches[i][field], 1e3) end)
  end
  if sweep.benches and sweep.benches[2] then
    add_measured("ratio", "ratio", 1)
    add("ratio_low", function(row) return scaled(row.ratio_ci and row.ratio_ci[1], 1) end)
    add("ratio_high", function(row) return scaled(row.ratio_ci and row.ratio_ci[2], 1) end)
  end
  for _, pair in ipairs { { "bytes", "bandwidth" }, { "flops", "throughput" } } do
    if phrases.any(sweep.rows, pair[1]) then
      add(pair[1], function(row) return row[pair[1]] end)
      add_measured(pair[1] .. "_per_s", pair[2], 1)
    end
  end
  for _, name in ipairs(sweep.metrics) do
    add(name, function(row) return row.metrics and row.metrics[name] end)
  end
  add("elapsed_s", function(row) return scaled(row.elapsed, 1) end)
  add("warnings", phrases.warnings)
  add("message", function(row) return row.message end)
  add("kernel", function() return sweep.name end)
  add("device", function(row) return (sweep.devices[row.device] or {}).name end)
  add("driver", function(row) return (sweep.devices[row.device] or {}).driver end)
  if sweep.axes[1] then add("axes", function() return table.concat(sweep.axes, " ") end) end
  add("format", function() return FORMAT end)
  -- stylua: ignore end
  return columns
end

---@param sweep lucl.Results
---@return string
function csv.render(sweep)
  local columns, cells = columns_of(sweep), {}
  for i, column in ipairs(columns) do
    cells[i] = cell(column[1])
  end
  local lines, above = { table.concat(cells, ",") }, {}
  for position, row in ipairs(sweep.rows) do
    for i, column in ipairs(columns) do
      local value = column[2](row, position)
      -- Most text repeats the row above, and is not spelled again.
      if type(value) ~= "string" or value ~= above[i] then cells[i] = cell(value) end
      above[i] = value
    end
    lines[position + 1] = table.concat(cells, ",")
  end
  return table.concat(lines, "\n") .. "\n"
end

return csv
