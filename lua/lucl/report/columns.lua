-- Which parameters and measures get a column in the tables of a report. It is worked out once for all of them.
local measures = require "lucl.report.measures"
local phrases = require "lucl.report.phrases"
local tables = require "lucl.tables"

---@class lucl.report.Columns
---@field params string[] Those that vary
---@field fixed lucl.Point The others
---@field measures lucl.report.Measure[]
---@field spare table<lucl.report.Measure, true> Those that a table drops where it is too wide
---@field left_out integer How many metrics have no column
---@field net boolean? Launch overhead is much of a winner's time

-- Characters for the metrics: all are shown if they fit `all`, and otherwise those that vary and fit `some`.
local ROOM = { all = 100, some = 50 }
local SPARE = tables.set { "ulps", "registers", "spills", "local_memory" }
local ON_REQUEST = tables.set { "wall", "relative_error" }

---@param name string
---@return integer
local function width(name)
  return math.max(#name, 9) + 2
end

---@param sweep lucl.Results
---@param settings lucl.report.Options A measure that they name always gets a column
---@return lucl.report.Columns
return function(sweep, settings)
  local self, room = { params = {}, fixed = {}, measures = {}, spare = {}, left_out = 0 }, ROOM.all
  for _, name in ipairs(sweep.params) do
    local values = sweep.values[name]
    if values[2] ~= nil or sweep.benches then
      table.insert(self.params, name)
    else
      self.fixed[name] = values[1]
    end
  end
  for _, name in ipairs(sweep.metrics) do
    room = room - width(name)
  end
  local all_fit, asked = room >= 0, tables.set { sweep.objective.name, settings.measure or "", settings.chart }
  room = ROOM.some
  for _, measure in ipairs(measures.all(sweep)) do
    local kind, spread, first = measure.kind, measures.spread(sweep.rows, measure)
    local is_shown = not ON_REQUEST[kind]
    if kind == "metric" and not (all_fit or asked[measure.name]) then
      is_shown = spread > 1 and width(measure.name) <= room
      room = room - (is_shown and width(measure.name) or 0)
      self.left_out = self.left_out + (is_shown and 0 or 1)
    elseif SPARE[kind] or kind == "error" then
      is_shown = spread > 1 or first ~= 0 and kind ~= "registers" and kind ~= "local_memory"
    end
    if is_shown or asked[measure.name] then table.insert(self.measures, measure) end
    self.spare[measure] = SPARE[kind] and not asked[measure.name] or nil
  end
  for _, winner in ipairs(sweep.benches and {} or sweep.winners) do
    self.net = self.net or phrases.warning_of(winner, "overhead") ~= nil
  end
  return self
end
