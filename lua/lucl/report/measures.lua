-- The numbers that reports can show of a row, by name: lucl's own, and the sweep's metrics.
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local options = require "lucl.options"
local tables = require "lucl.tables"

local measures = {}

-- stylua: ignore
local OWN = {
  "mean", "wall", "energy", "power", "throughput", "bandwidth", "item_rate", "error", "relative_error", "ulps",
  "registers", "spills", "local_memory",
}
local PART_OF_ERROR = { error = "absolute", relative_error = "relative", ulps = "ulps" }

---@class lucl.report.Measure
---@field name string
---@field kind string What `phrases.quantity` takes: the name, or "metric"
---@field higher boolean? More of it is better
---@field of fun(row: lucl.Row): any, lucl.Interval? A row's value, and its interval if known

---@param name string
---@return lucl.report.Measure
local function own(name)
  local part, amount = PART_OF_ERROR[name], objectives.AMOUNT_OF[name]
  local interval = name == "median" and "ci" or name .. "_ci"
  local function of(row)
    if part then return row.error and row.error[part] end
    local work, ci = row[amount], row.ci
    return row[name], work and ci and ci[1] > 0 and { work / ci[2], work / ci[1] } or row[interval]
  end
  return { name = name, kind = name, higher = amount ~= nil, of = of }
end

---@param rows lucl.Row[]
---@param measure lucl.report.Measure
---@return integer count Of its distinct values among the rows that worked, up to 2
---@return any first
function measures.spread(rows, measure)
  local first
  for _, row in ipairs(rows) do
    local value = measure.of(row)
    if value ~= nil and row.status == "ok" then
      if first ~= nil and value ~= first then return 2, first end
      first = value
    end
  end
  return first == nil and 0 or 1, first
end

---Those that some row has. The metrics come last.
---@param sweep lucl.Results
---@return lucl.report.Measure[]
function measures.all(sweep)
  local list, objective = {}, sweep.objective
  for _, row in ipairs(sweep.rows) do
    -- A mean stands in where no samples were recorded.
    if row.median ~= row.mean then list[1] = list[1] or own "median" end
  end
  for _, name in ipairs(OWN) do
    if measures.spread(sweep.rows, own(name)) > 0 then table.insert(list, own(name)) end
  end
  for _, name in ipairs(sweep.metrics) do
    local function of(row)
      return (row.metrics or {})[name]
    end
    local higher = name == objective.name and objectives.maximizes(objective)
    table.insert(list, { name = name, kind = "metric", higher = higher, of = of })
  end
  return list
end

---Raises unless `name` is nil or one of `known`.
---@param name string?
---@param known string[]
---@param noun string
function measures.check_name(name, known, noun)
  if name == nil or tables.set(known)[name] then return end
  local list = known[1] and "they have " .. table.concat(known, ", ") or "they have none"
  errors.raise("the results have no %s '%s'%s: %s", noun, name, options.suggest(name, known), list)
end

---A metric comes before a measure of lucl's that has its name.
---@param sweep lucl.Results
---@param name string? The objective by default
---@return lucl.report.Measure
function measures.named(sweep, name)
  local objective, known, found = sweep.objective, {}, nil
  if name == nil or name == objective.name then
    local function of(row)
      return row.score, row.score_ci
    end
    local higher = objectives.maximizes(objective)
    return { name = objective.name, kind = objectives.measure(sweep), higher = higher, of = of }
  end
  for i, measure in ipairs(measures.all(sweep)) do
    known[i], found = measure.name, measure.name == name and measure or found
  end
  measures.check_name(name, known, "measure")
  return found
end

---The time that a front is drawn against.
---@param sweep lucl.Results
---@return "wall"|"median"
function measures.time(sweep)
  return objectives.measure(sweep) == "wall" and "wall" or "median"
end

---What time is set against, unless the reader chooses: the energy, or else an error that differs between rows.
---@param sweep lucl.Results
---@return lucl.report.Measure?
function measures.traded(sweep)
  if measures.spread(sweep.rows, own "energy") > 0 then return own "energy" end
  return measures.spread(sweep.rows, own "error") > 1 and own "error" or nil
end

return measures
