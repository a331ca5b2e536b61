-- A sweep's rows as they come in: scored, kept in the journal, and in the end made into results.
local core = require "lucl.core"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local results = require "lucl.results"
local schema = require "lucl.results.schema"
local serialize = require "lucl.serialize"
local tables = require "lucl.tables"

local NOTES_A_TOPIC = 4
local TRANSIENT = "Some configurations failed twice because the machine lacked disk space or memory. That is not their "
  .. "fault, so no journal holds those rows, and another run tries them again."

---@class lucl.sweep.Rows
---@field rows lucl.Row[]
---@field on_row fun(row: lucl.Row)
---@field on_note fun(note: string)
---@field private notes string[] Those that came up after the start
---@field private noted table<string, integer> How often each note, and each topic, has come up
---@field private definition lucl.sweep.Definition
---@field private writer lucl.JournalWriter
---@field private header table
---@field private revisions table[]
---@field private began number
---@field private earlier number Seconds that the reused rows took
local Rows = {}
Rows.__index = Rows

---@param sweep lucl.sweep.Definition
---@param writer lucl.JournalWriter
---@return lucl.sweep.Rows
function Rows.new(sweep, writer)
  local self = { definition = sweep, writer = writer, rows = {}, notes = {}, noted = {}, revisions = {}, earlier = 0 }
  self.began = core.now()
  self.on_row = function() end
  self.on_note = function() end
  return setmetatable(self, Rows)
end

---@return number seconds
function Rows:elapsed()
  return self.earlier + core.now() - self.began
end

---@return integer
function Rows:count()
  return #self.rows
end

---Tells the reader of the results something, once.
---@param note string
---@param topic string? Shared by notes that could come up for every point, of which only a few are kept
function Rows:note(note, topic)
  if self.noted[note] then return end
  if topic then
    self.noted[topic] = (self.noted[topic] or 0) + 1
    if self.noted[topic] > NOTES_A_TOPIC then return end
  end
  self.noted[note] = 1
  if self.noted[topic] == NOTES_A_TOPIC then note = note .. " (More notes of this kind are left out.)" end
  table.insert(self.notes, note)
  self.on_note(note)
end

---@private
---@param name string
---@param row lucl.Row
---@param median number
---@return lucl.Value?
function Rows:metric(name, row, median)
  local view = tables.copy(row)
  view.median = median
  view.metrics = nil
  objectives.score(view, objectives.default())
  local value = definition.call("the metric " .. name, self.definition.given.metrics[name], row.params, view)
  local kind = type(value)
  if kind == "number" and value - value ~= 0 then return nil end -- not finite
  if kind == "number" or kind == "string" or kind == "boolean" or kind == "nil" then return value end
  errors.raise("the metric %s must return a number, a string or a boolean, got %s", name, errors.show(value))
end

---@private
---@param row lucl.Row
function Rows:derive(row)
  local sweep = self.definition
  local objective = sweep.objective
  for _, amount in pairs(objectives.AMOUNT_OF) do
    row[amount] = definition.value(sweep.given, amount, row.params)
  end
  row.metrics = sweep.metrics[1] and {}
  row.score_ci = nil
  for _, name in ipairs(sweep.metrics) do
    row.metrics[name] = self:metric(name, row, row.median)
  end
  local value = row.metrics and row.metrics[objective.name]
  if value ~= nil and type(value) ~= "number" then
    errors.raise("the objective %s must be a number, got %s", objective.name, errors.show(value))
  elseif value and row.ci then
    local low, high = self:metric(objective.name, row, row.ci[1]), self:metric(objective.name, row, row.ci[2])
    if type(low) == "number" and type(high) == "number" then
      row.score_ci = { math.min(low, value, high), math.max(low, value, high) }
    end
  end
  objectives.score(row, objective)
end

---Works out all that follows from a row's time: its rates, metrics and score.
---@param row lucl.Row
function Rows:score(row)
  if row.status == "ok" then definition.at(row.params, self.derive, self, row) end
end

---@param row lucl.Row
---@param sweep lucl.sweep.Definition
---@return table
local function record_of(row, sweep)
  local record = tables.copy(row)
  for _, field in ipairs(schema.UNRECORDED) do
    record[field] = nil
  end
  if not (sweep.given.metrics or {})[sweep.objective.name] then record.score_ci = nil end
  return record
end

---@param row table
---@param fields string[]
---@return table record The row's key, and these of its fields
local function pick(row, fields)
  local record = { key = row.key }
  for _, field in ipairs(fields) do
    record[field] = row[field]
  end
  return record
end

---Takes over a row from the journal. Its time stands, and what the sweep table derives from it is made again.
---@param row lucl.Row
---@param compiled lucl.sweep.Compiled
function Rows:reuse(row, compiled)
  local before = serialize.encode(pick(row, schema.REVISABLE))
  row.defines = compiled.defines
  row.options = compiled.options
  self:score(row)
  local revision = pick(record_of(row, self.definition), schema.REVISABLE)
  if serialize.encode(revision) ~= before then table.insert(self.revisions, revision) end
  row.resumed = true
  self.earlier = math.max(self.earlier, row.elapsed or 0)
  table.insert(self.rows, row)
end

---Opens the run in the journal, once the reused rows are known.
---@param header table
function Rows:begin(header)
  self.header = header
  for _, note in ipairs(self.notes) do
    if not tables.set(header.notes)[note] then table.insert(header.notes, note) end
  end
  self.notes = {}
  for _, note in ipairs(header.notes) do
    self.noted[note] = 1
  end
  local positions = {}
  for position, key in ipairs(self.writer.contents.order) do
    positions[key] = position
  end
  table.sort(self.rows, function(a, b)
    return positions[a.key] < positions[b.key]
  end)
  local record = tables.copy(header, { reused = {} })
  for i, row in ipairs(self.rows) do
    record.reused[i] = row.key
  end
  self.writer:write("sweep", record)
  for _, revision in ipairs(self.revisions) do
    self.writer:write("revision", revision)
  end
end

---Forgets the reused rows, here and in the journal.
function Rows:discard_reused()
  local keys = {}
  for i, row in ipairs(self.rows) do
    keys[i] = row.key
  end
  self.writer:write("stale", { keys = keys })
  self.rows = {}
  self.earlier = 0
end

---Call before a configuration is launched.
---@param key string
---@param point lucl.Point
function Rows:start(key, point)
  self.writer:write("start", { key = key, params = next(point) and point })
end

---@param row lucl.Row
function Rows:add(row)
  row.elapsed = self:elapsed()
  self:score(row)
  if row.transient then
    self:note(TRANSIENT)
  else
    self.writer:write("row", record_of(row, self.definition))
  end
  table.insert(self.rows, row)
  self.on_row(row)
end

---Gives a row that had passed another outcome: a failure, or a new measurement.
---@param row lucl.Row
---@param outcome lucl.Row
function Rows:overrule(row, outcome)
  local fields = tables.copy(outcome, pick(row, { "params", "device", "elapsed", "build_time", "defines", "options" }))
  for field in pairs(tables.copy(row, fields)) do
    row[field] = fields[field]
  end
  self:score(row)
  self.writer:write("row", record_of(row, self.definition))
end

---@param rows lucl.Row[] With their second measurements
function Rows:record_finals(rows)
  local records = {}
  for i, row in ipairs(rows) do
    records[i] = pick(record_of(row, self.definition), schema.FINAL)
  end
  self.writer:write("finals", { rows = records })
end

---@param stopped string
function Rows:finish(stopped)
  self.writer:write("end", { stopped = stopped, elapsed = self:elapsed(), notes = self.notes[1] and self.notes })
end

---@param stopped string
---@return lucl.Results
function Rows:results(stopped)
  local fields = tables.copy(pick(self.header, schema.HEADER), { rows = self.rows, stopped = stopped })
  fields.elapsed = self:elapsed()
  table.move(self.notes, 1, #self.notes, #fields.notes + 1, fields.notes)
  return results.new(fields)
end

return Rows
