-- Turns the rows of a sweep into its results: scores, rankings, winners, ties and gains. Plain data in and out.
local core = require "lucl.core"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local tables = require "lucl.tables"
local text = require "lucl.text"

---@class lucl.Group The rows of one device kind and one axis point
---@field axes lucl.Point
---@field device integer
---@field rows lucl.Row[] Ranked
---@field best lucl.Row?
---@field ties lucl.Row[]
---@field baseline lucl.Row?
---@field gain number?
---@field gain_ci lucl.Interval?

---@class lucl.Results
---@field kind "sweep"
---@field version integer
---@field name string?
---@field params string[]
---@field axes string[]
---@field values table<string, lucl.Value[]>
---@field devices lucl.DeviceKind[]
---@field source {file: string?, digest: string, headers: string[]?, options: string?}?
---@field objective lucl.Objective
---@field doubtful_floats string? The columns of a CSV whose floats another program may have made of integers
---@field set_aside string? Another tuner's objective, where lucl ranks by time instead
---@field metrics string[]
---@field baseline lucl.Point?
---@field ruled_out lucl.Point[]? The axis points at which `where` left nothing
---@field verified "expect"|"verify"|"baseline"|false|nil
---@field strategy string?
---@field seed integer?
---@field size integer?
---@field started string?
---@field elapsed number?
---@field stopped "complete"|"count"|"seconds"|"interrupt"|"error"|nil
---@field unfinished integer[]? The devices whose rows come from an earlier run that did not finish
---@field damaged integer? How many lines of the journal could not be read
---@field shard {index: integer, count: integer}?
---@field notes string[]
---@field rows lucl.Row[] In the order tried
---@field groups lucl.Group[]
---@field winners lucl.Row[]
---@field best lucl.Row?
---@field ties lucl.Row[]
---@field gain number?
---@field gain_ci lucl.Interval?
---@field counts table<lucl.RowStatus, integer>
---@field benches table[]? Where the rows stand for benches: those, as plain data
local Results = {}

local results = {}

local MOST_POINTS = 100000

---Writes the results in the format that the path's ending names.
---@param path string
---@param options lucl.report.Options?
---@return string path
function Results:save(path, options)
  errors.expect_self(self, "results", "save")
  return require("lucl.report").save(self, path, options)
end

---Which variant wins at which size, as a table to print.
---@param by string? The parameter whose values are the variants
---@param measure string? What the cells show; the objective by default
---@return string
function Results:variants(by, measure)
  errors.expect_self(self, "results", "variants")
  return require("lucl.report").variants(self, by, measure)
end

local metatable = {
  __name = "lucl.results",
  __index = Results,
  __tostring = function(self)
    return require("lucl.report").render(self, "text"):sub(1, -2)
  end,
}

---A point as people read it: "TILE=8 WORK=1".
---@param point lucl.Point
---@param names string[]?
---@return string
function results.label(point, names)
  local parts = {}
  for i, name in ipairs(names or tables.sorted_keys(point)) do
    local value = point[name]
    parts[i] = name .. "=" .. (math.type(value) == "float" and core.in_c_locale(tostring, value) or tostring(value))
  end
  return table.concat(parts, " ")
end

---Text that is the same for two points exactly when they agree on `names`: 1, 1.0 and "1" all differ.
---@param point lucl.Point
---@param names string[]?
---@return string
function results.identity(point, names)
  local parts = {}
  for i, name in ipairs(names or tables.sorted_keys(point)) do
    parts[i] = ("%s=%q"):format(name, point[name])
  end
  return table.concat(parts, " ")
end

---@param best lucl.Row
---@param objective lucl.Objective
---@return fun(row: lucl.Row): boolean
local function tie_test(best, objective)
  local best_least, best_most = objectives.cost_bounds(best, objective)
  return function(row)
    if row.tied ~= nil then return row.tied end
    local least, most = objectives.cost_bounds(row, objective)
    return least <= best_most and best_least <= most
  end
end

---@param group lucl.Group
---@param objective lucl.Objective
local function find_gain(group, objective)
  local best, baseline = group.best, group.baseline
  if not (best and baseline and objectives.eligible(baseline)) then return end
  if best == baseline then
    group.gain, group.gain_ci = 1.0, { 1.0, 1.0 }
  elseif objectives.is_least_time(objective) and baseline.ratio_ci and best.score > 0 then
    -- The interval is that of paired samples, whose own estimate may differ a little from the medians' ratio.
    local gain, ci = baseline.score / best.score, baseline.ratio_ci --[[@as lucl.Interval]]
    group.gain, group.gain_ci = gain, { math.min(ci[1], gain), math.max(ci[2], gain) }
  else
    local larger, smaller = baseline, best
    if objectives.maximizes(objective) then
      larger, smaller = best, baseline
    end
    local low, high = objectives.score_bounds(larger)
    local under_low, under_high = objectives.score_bounds(smaller)
    if low <= 0 or under_low <= 0 then return end
    group.gain = larger.score / smaller.score
    if larger.score_ci and smaller.score_ci then group.gain_ci = { low / under_high, high / under_low } end
  end
end

---Sorts the costs alone, which calls no function of Lua's. Rows of one cost keep their order.
---@param rows lucl.Row[]
---@param objective lucl.Objective
---@return lucl.Row[] order Those that can win, best first
---@return lucl.Row[] doubted
---@return lucl.Row[] failed
local function by_cost(rows, objective)
  local costs, first, later, doubted, failed = {}, {}, {}, {}, {}
  for _, row in ipairs(rows) do
    local cost = objectives.cost(row, objective)
    if cost == math.huge and not objectives.eligible(row) then
      table.insert(row.status == "ok" and doubted or failed, row)
    elseif first[cost] then
      later[cost] = later[cost] or {}
      table.insert(later[cost], row)
    else
      first[cost] = row
      costs[#costs + 1] = cost
    end
  end
  table.sort(costs)
  local order = {}
  for _, cost in ipairs(costs) do
    order[#order + 1] = first[cost]
    if later[cost] then table.move(later[cost], 1, #later[cost], #order + 1, order) end
  end
  return order, doubted, failed
end

---Ranks a group's rows. A finalist's second measurement is free of the luck that selected it, so only finalists
---can win where there are any.
---@param group lucl.Group
---@param objective lucl.Objective
local function rank(group, objective)
  local order, doubted, failed = by_cost(group.rows, objective)
  local best = order[1]
  for _, row in ipairs(order) do
    if row.finalist then
      best = row
      break
    end
  end
  local ties, others, is_tied = {}, {}, best and tie_test(best, objective)
  for _, row in ipairs(order) do
    if row ~= best then table.insert(is_tied(row) and ties or others, row) end
  end
  local ranked = { best }
  for _, part in ipairs { ties, others, doubted, failed } do
    table.move(part, 1, #part, #ranked + 1, ranked)
  end
  group.rows, group.best, group.ties = ranked, best, ties
  find_gain(group, objective)
end

---@param rows lucl.Row[]
---@param field "params"|"metrics"
---@param others string[] To leave out
---@return string[]
local function names_in(rows, field, others)
  local names = {}
  for _, row in ipairs(rows) do
    if row[field] then
      for name in pairs(row[field]) do
        names[name] = true
      end
    end
  end
  for _, name in ipairs(others) do
    names[name] = nil
  end
  return tables.sorted_keys(names)
end

---Fills in the names and values that the caller left to be read from the rows.
---@param self lucl.Results
local function infer(self)
  local rows = self.rows
  self.params = self.params or names_in(rows, "params", self.axes)
  self.metrics = self.metrics or names_in(rows, "metrics", {})
  self.values = self.values or {}
  for _, names in ipairs { self.params, self.axes } do
    for _, name in ipairs(names) do
      local values = self.values[name] or {}
      local seen = tables.set(values)
      for i = 1, #rows do
        local value = rows[i].params[name]
        if value ~= nil and not seen[value] then
          table.insert(values, value)
          seen[value] = true
        end
      end
      self.values[name] = values
    end
  end
end

---@param self lucl.Results
---@return lucl.Group[]
local function split(self)
  local positions = {}
  for _, name in ipairs(self.axes) do
    positions[name] = {}
    for position, value in ipairs(self.values[name]) do
      positions[name][value] = position
    end
  end
  local by_order, orders = {}, {}
  for _, row in ipairs(self.rows) do
    local order = row.device * 1.0
    for i = 1, #self.axes do
      local name = self.axes[i]
      order = order * (#self.values[name] + 1) + (positions[name][row.params[name]] or 0)
    end
    local group = by_order[order]
    if not group then
      group = { axes = {}, device = row.device, rows = {} }
      for _, name in ipairs(self.axes) do
        group.axes[name] = row.params[name]
      end
      by_order[order] = group
      table.insert(orders, order)
    end
    group.rows[#group.rows + 1] = row
    if self.baseline and not group.baseline and results.matches(row.params, self.baseline) then group.baseline = row end
  end
  table.sort(orders)
  local groups = {}
  for i, order in ipairs(orders) do
    groups[i] = by_order[order]
  end
  return groups
end

---The first release did not record the axis points at which `where` left nothing. They are those at which a whole
---sweep has no rows.
---@param self lucl.Results
local function find_ruled_out(self)
  local whole = (self.stopped == "complete" or self.stopped == "count") and not (self.shard or self.unfinished)
  if self.ruled_out or not (whole and self.started and self.groups[1]) then return end
  local points = { {} }
  for _, name in ipairs(self.axes) do
    if #points * #self.values[name] > MOST_POINTS then return end
    local longer = {}
    for _, point in ipairs(points) do
      for _, value in ipairs(self.values[name]) do
        table.insert(longer, tables.copy(point, { [name] = value }))
      end
    end
    points = longer
  end
  local measured, missing = {}, {}
  for _, group in ipairs(self.groups) do
    measured[results.identity(group.axes, self.axes)] = true
  end
  for _, point in ipairs(points) do
    if not measured[results.identity(point, self.axes)] then table.insert(missing, point) end
  end
  self.ruled_out = missing[1] and missing
end

---Whether `point` has every value that `part` has.
---@param point lucl.Point
---@param part lucl.Point
---@return boolean
function results.matches(point, part)
  for name, value in pairs(part) do
    if point[name] ~= value then return false end
  end
  return true
end

---Completes `self`, which needs only `rows`, with everything that follows from them.
---@param self table
---@return lucl.Results
function results.new(self)
  self.kind, self.version = "sweep", 1
  self.axes = self.axes or {}
  self.devices = self.devices or {}
  self.notes = self.notes or {}
  self.objective = self.objective or objectives.default()
  infer(self)
  self.counts = {}
  for _, row in ipairs(self.rows) do
    row.device = row.device or 1
    self.counts[row.status] = (self.counts[row.status] or 0) + 1
    if row.samples == 1 then -- older files give it one of zero width
      row.ci, row.score_ci = nil, nil
    end
    objectives.score(row, self.objective)
  end
  self.groups = split(self)
  find_ruled_out(self)
  self.winners = {}
  local last = { ties = {} }
  for _, group in ipairs(self.groups) do
    rank(group, self.objective)
    self.winners[#self.winners + 1] = group.best
    if group.best and (last.device or group.device) == group.device then last = group end
  end
  self.best, self.ties, self.gain, self.gain_ci = last.best, last.ties, last.gain, last.gain_ci
  return setmetatable(self, metatable)
end

---Whether the sweep ended early, or has not ended. One that spent its budget is finished.
---@param self lucl.Results
---@return boolean
function results.is_unfinished(self)
  if self.stopped then return self.stopped == "interrupt" or self.stopped == "error" end
  return self.started ~= nil
end

---How these results fall short of a whole sweep, if they do.
---@param self lucl.Results
---@return string? phrase Such as "only shard 2 of 8"
function results.shortfall(self)
  local parts = {}
  if self.shard then parts[1] = ("only shard %d of %d"):format(self.shard.index, self.shard.count) end
  if results.is_unfinished(self) then
    local why = { interrupt = "it was interrupted", error = "an error stopped it" }
    table.insert(parts, ("an unfinished sweep (%s)"):format(why[self.stopped] or "it was killed, or is still running"))
  elseif self.unfinished then
    local device = self.devices[self.unfinished[1]] or { name = "a device" }
    table.insert(parts, "a sweep that is unfinished on " .. device.name)
  end
  return parts[1] and table.concat(parts, " of ")
end

---Says on standard error where the winner of these results may not be the sweep's.
---@param self lucl.Results
---@param what string The file's name
function results.warn_of_doubts(self, what)
  local function warn(format, ...)
    io.stderr:write(text.printable(("lucl: %s " .. format):format(what, ...)), "\n")
  end
  local shortfall = results.shortfall(self)
  if shortfall then warn("holds %s; the whole sweep may have a better winner", shortfall) end
  if self.damaged then warn("has %s, which may have held the winner", text.plural(self.damaged, "damaged line")) end
  if self.set_aside then warn("is ranked by time, and not by its objective, %s", self.set_aside) end
  if self.doubtful_floats then
    warn("spells whole values of %s as floats; if the sweep had integers, take away each .0", self.doubtful_floats)
  end
end

---The failed rows by cause, largest group first. Messages that differ only in their numbers are one cause.
---@param self lucl.Results
---@return {status: lucl.RowStatus, cause: string, rows: lucl.Row[]}[]
function results.failures(self)
  local causes, by_pattern, arrival = {}, {}, {}
  for _, row in ipairs(self.rows) do
    if row.status ~= "ok" then
      local line = (row.message or row.status):match "[^\n]*"
      local pattern = line:gsub("%-?%f[%w_]%d[%d.]*e[-+]%d+", "0"):gsub("%-?%f[%w_]%d[%d.]*", "N")
      local cause = by_pattern[row.status .. pattern]
      if not cause then
        cause = { status = row.status, cause = line, rows = {} }
        table.insert(causes, cause)
        by_pattern[row.status .. pattern] = cause
        arrival[cause] = #causes
      elseif cause.cause ~= line then
        cause.cause = pattern
      end
      cause.rows[#cause.rows + 1] = row
    end
  end
  table.sort(causes, function(a, b)
    if #a.rows ~= #b.rows then return #a.rows > #b.rows end
    return arrival[a] < arrival[b]
  end)
  return causes
end

return results
