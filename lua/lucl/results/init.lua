-- Turns the rows of a sweep into its results: scores, rankings, winners, ties and gains. Plain data in and out.
local core = require "lucl.core"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local rank = require "lucl.results.rank"
local schema = require "lucl.results.schema"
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
---@field set_aside string? Another tuner's objective, in a file that lucl 0.1 ranked by time instead
---@field lacks_defines boolean? The file is too old to say what the sweep's `defines` were
---@field unchecked string? Why no winner may be shipped
---@field exact_axes string[] The axes on which a constraint, or what is compiled, depends
---@field multiples table<string, integer>? By axis: a range rounds down any size that is no multiple of this
---@field release string? The version of lucl that ran the sweep, from 0.2.0
---@field metrics string[]
---@field baseline lucl.Point?
---@field ruled_out lucl.Point[]? The axis points at which `where` left nothing
---@field verified "expect"|"reference"|"verify"|"baseline"|false|nil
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
---@field counts table<lucl.RowStatus, integer> 0 for a status that no row has
---@field benches table[]? Where the rows stand for benches: those, as plain data
local Results = {}

local results = {}

local NONE = {}
local NO_ROWS = { __index = {} } -- the counts of the statuses that no row has
for _, status in ipairs(schema.STATUSES) do
  NO_ROWS.__index[status] = 0
end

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

---@param rows lucl.Row[]
---@param field "params"|"metrics"
---@param others string[] To leave out
---@return string[]
local function names_in(rows, field, others)
  local names = {}
  for _, row in ipairs(rows) do
    for name in pairs(row[field] or NONE) do
      names[name] = true
    end
  end
  for _, name in ipairs(others) do
    names[name] = nil
  end
  return tables.sorted_keys(names)
end

---The names of the parameters, and then of the axes.
---@param self lucl.Results
---@return string[]
function results.variables(self)
  return table.move(self.axes, 1, #self.axes, #self.params + 1, tables.copy(self.params))
end

---Fills in the names and values that the caller left to be read from the rows.
---@param self lucl.Results
local function infer(self)
  local rows = self.rows
  self.params = self.params or names_in(rows, "params", self.axes)
  self.metrics = self.metrics or names_in(rows, "metrics", {})
  self.values = self.values or {}
  for _, name in ipairs(results.variables(self)) do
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
  local by_order = {}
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
    end
    group.rows[#group.rows + 1] = row
    if self.baseline and not group.baseline and results.matches(row.params, self.baseline) then group.baseline = row end
  end
  local groups = {}
  for i, order in ipairs(tables.sorted_keys(by_order)) do
    groups[i] = by_order[order]
  end
  return groups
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
  self.exact_axes = self.exact_axes or {}
  self.devices = self.devices or {}
  self.notes = self.notes or {}
  self.objective = self.objective or objectives.default()
  if self.stopped == "error" then
    self.unchecked = self.unchecked or "an error stopped its last run. Run the sweep again"
  end
  infer(self)
  self.counts = setmetatable({}, NO_ROWS)
  for _, row in ipairs(self.rows) do
    row.device = row.device or 1
    self.counts[row.status] = self.counts[row.status] + 1
    local off = row.error -- JSON has no infinity, so files leave it out
    if off then
      off.absolute, off.relative, off.ulps = off.absolute or math.huge, off.relative or math.huge, off.ulps or math.huge
    end
    objectives.score(row, self.objective)
  end
  self.groups = split(self)
  self.winners = {}
  local last = { ties = {} }
  for _, group in ipairs(self.groups) do
    rank(group, self.objective)
    -- Where a sweep has no check of its own, a `wrong` row is one that differs from the others.
    for _, row in ipairs(self.verified == false and group.best and group.rows or NONE) do
      if row.status == "wrong" then
        group.best, group.ties, group.gain, group.gain_ci = nil, {}, nil, nil
        self.unchecked = "its configurations gave different outputs, and nothing says which is right"
      end
    end
    self.winners[#self.winners + 1] = group.best
    if group.best and (last.device or group.device) == group.device then last = group end
  end
  self.best, self.ties, self.gain, self.gain_ci = last.best, last.ties, last.gain, last.gain_ci
  return setmetatable(self, metatable)
end

---The groups, and then one with no rows and no device for each axis point at which `where` left nothing.
---@param self lucl.Results
---@return lucl.Group[]
function results.every_group(self)
  local groups = tables.copy(self.groups)
  for _, axes in ipairs(self.ruled_out or NONE) do
    table.insert(groups, { axes = axes, rows = {}, ties = {} })
  end
  return groups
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
end

---The failed rows by cause, largest group first. Messages that differ only in their numbers are one cause.
---@param self lucl.Results
---@return {status: lucl.RowStatus, rows: lucl.Row[]}[]
function results.failures(self)
  local causes, by_pattern = {}, {}
  for _, row in ipairs(self.rows) do
    if row.status ~= "ok" then
      local line = (row.message or row.status):match "[^\n]*"
      local pattern = row.status .. line:gsub("%-?%f[%w_]%d[%d.]*e[-+]%d+", "0"):gsub("%-?%f[%w_]%d[%d.]*", "N")
      if not by_pattern[pattern] then
        by_pattern[pattern] = { status = row.status, rows = {}, arrival = #causes }
        table.insert(causes, by_pattern[pattern])
      end
      table.insert(by_pattern[pattern].rows, row)
    end
  end
  table.sort(causes, function(a, b)
    return #a.rows > #b.rows or #a.rows == #b.rows and a.arrival < b.arrival
  end)
  return causes
end

return results
