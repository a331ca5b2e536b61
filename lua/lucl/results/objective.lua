-- What a sweep optimises: a row's score, and which of two scores is the better.
local objectives = {}

---@class lucl.Objective
---@field name string "median", "mean", "wall", "energy", a rate or a metric
---@field goal "minimize"|"maximize"
---@field hides_wall true? It is a metric called "wall", so a row without that has no score

---Each rate, and the field of a row that is divided by its time.
objectives.AMOUNT_OF = { bandwidth = "bytes", throughput = "flops", item_rate = "items" }
local AMOUNT_OF = objectives.AMOUNT_OF

---@return lucl.Objective
function objectives.default()
  return { name = "median", goal = "minimize" }
end

---@param objective lucl.Objective
---@return boolean
function objectives.maximizes(objective)
  return objective.goal == "maximize"
end

---@param objective lucl.Objective
---@return boolean
function objectives.is_least_time(objective)
  return objective.name == "median" and not objectives.maximizes(objective)
end

---@param a lucl.Objective
---@param b lucl.Objective
---@return boolean
function objectives.same(a, b)
  return a.name == b.name and a.goal == b.goal
end

---Whether an objective's name means one of a row's metrics. A metric may have the name of a rate whose amount is not
---given, or of another measure; only "median" always means the time.
---@param name string
---@param row lucl.Row
---@return boolean
function objectives.is_metric(name, row)
  return name ~= "median" and not row[AMOUNT_OF[name]] and (row.metrics or {})[name] ~= nil
end

---What the scores of these results are: "metric", or the name of a row's field.
---@param sweep {rows: lucl.Row[], objective: lucl.Objective}
---@return string
function objectives.measure(sweep)
  for _, row in ipairs(sweep.rows) do
    if row.score then return objectives.is_metric(sweep.objective.name, row) and "metric" or sweep.objective.name end
  end
  return sweep.objective.name
end

---Sets a row's rates and score from its measurement. The interval of a metric is known only to whoever computed it.
---@param row lucl.Row
---@param objective lucl.Objective
function objectives.score(row, objective)
  local median, ci, name = row.median, row.ci, objective.name
  if row.status ~= "ok" or not median then return end
  if median > 0 and (row.bytes or row.flops or row.items) then
    for rate, amount in pairs(AMOUNT_OF) do
      if row[amount] then row[rate] = row[amount] / median end
    end
  end
  if name == "median" then
    row.score, row.score_ci = median, ci
  elseif objectives.is_metric(name, row) then
    local value = row.metrics[name]
    row.score = type(value) == "number" and value == value and value or nil
  elseif AMOUNT_OF[name] then
    local amount = row[AMOUNT_OF[name]]
    row.score, row.score_ci = row[name], nil
    if amount and ci and ci[1] > 0 then row.score_ci = { amount / ci[2], amount / ci[1] } end
  elseif name == "energy" or name == "mean" or name == "wall" and not objective.hides_wall then
    row.score, row.score_ci = row[name], row[name .. "_ci"]
  else
    row.score = nil
  end
end

---Whether a scored row may win: it worked, and its clock can be believed.
---@param row lucl.Row
---@return boolean
function objectives.eligible(row)
  if row.status ~= "ok" or not row.score then return false end
  if not row.warnings then return true end
  for _, warning in ipairs(row.warnings) do
    if warning.kind == "timer" then return false end
  end
  return true
end

---A row's score, turned so that lower is better; infinite where the row cannot win.
---@param row lucl.Row
---@param objective lucl.Objective
---@return number
function objectives.cost(row, objective)
  if not objectives.eligible(row) then return math.huge end
  return objectives.maximizes(objective) and -row.score or row.score --[[@as number]]
end

---The first of the rows with the lowest cost, if any can win.
---@param rows lucl.Row[]
---@param objective lucl.Objective
---@return lucl.Row?
---@return integer? position
function objectives.best(rows, objective)
  local lowest, best = math.huge, nil
  for position, row in ipairs(rows) do
    local cost = objectives.cost(row, objective)
    if cost < lowest then
      lowest, best = cost, position
    end
  end
  return rows[best], best
end

---The interval of a row's score, or the score twice where it has none.
---@param row lucl.Row
---@return number low
---@return number high
function objectives.score_bounds(row)
  local ci = row.score_ci or { row.score, row.score }
  return ci[1], ci[2]
end

---The lowest and the highest cost that a row may really have. The interval of a few samples is very wide, but a row
---whose every sample was slow is not a fast one.
---@param row lucl.Row
---@param objective lucl.Objective
---@return number least
---@return number most
function objectives.cost_bounds(row, objective)
  local low, high = objectives.score_bounds(row)
  local amount, fastest = row[AMOUNT_OF[objective.name]], row.min or 0
  if objective.name == "median" then low = math.max(low, fastest) end
  if amount and fastest > 0 then high = math.min(high, amount / fastest) end
  if objectives.maximizes(objective) then return -high, -low end
  return low, high
end

return objectives
