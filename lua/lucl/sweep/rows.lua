-- A sweep's rows as they come in: scored, kept in the journal, and in the end made into results.
local cl = require "lucl"
local core = require "lucl.core"
local definition = require "lucl.sweep.definition"
local errors = require "lucl.errors"
local exact_axes = require "lucl.sweep.exact_axes"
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
---@field unchecked string? Why no winner may be shipped, once the run has shown a reason
---@field progress lucl.sweep.Progress Hears of each row and note, once the run has begun
---@field private notes string[] Those that came up after the start
---@field private noted table<string, integer> How often each note, and each topic, has come up
---@field private definition lucl.sweep.Definition
---@field private writer lucl.JournalWriter
---@field private header table?
---@field private revisions table[] Those that wait for the header to be written
---@field private merging boolean Keep stored metrics: they may use what `verify` computes, and a merge seldom calls it
---@field private agreement string? The `output_id` of this run's rows, where all must give the same outputs
---@field private began number
---@field private earlier number Seconds that the reused rows took
local Rows = {}
Rows.__index = Rows

---@param sweep lucl.sweep.Definition
---@param writer lucl.JournalWriter
---@param merging boolean
---@return lucl.sweep.Rows
function Rows.new(sweep, writer, merging)
  local self = { definition = sweep, writer = writer, rows = {}, notes = {}, noted = {}, revisions = {}, earlier = 0 }
  self.began = core.now()
  self.merging = merging
  self.agreement = sweep.check == "agreement" and serialize.digest { os.time(), self.began } or nil
  return setmetatable(self, Rows)
end

---@return number seconds
function Rows:elapsed()
  return self.earlier + core.now() - self.began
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
  if self.progress then self.progress:say(note) end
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
    if sweep.given[amount] ~= "auto" then row[amount] = definition.value(sweep.given, amount, row.params) end
  end
  local stored = self.merging and row.metrics or {}
  row.metrics = sweep.metrics[1] and {}
  for _, name in ipairs(sweep.metrics) do
    row.metrics[name] = stored[name]
    if stored[name] == nil then row.metrics[name] = self:metric(name, row, row.median) end
  end
  if stored[objective.name] then return objectives.score(row, objective) end
  row.score_ci = nil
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
---@return lucl.Row row
function Rows:score(row)
  if row.status == "ok" then definition.at(row.params, self.derive, self, row) end
  return row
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

---Scores a stored row afresh, unless a metric that it has gives no value. That happens where the metric reads what
---one of the sweep's other functions leaves behind during a measurement.
---@private
---@param row lucl.Row
---@return boolean scored
function Rows:rescore(row)
  local scored = tables.copy(row)
  local ok = definition.try(self.score, self, scored) ~= nil
  for _, name in ipairs(self.definition.metrics) do
    if (row.metrics or {})[name] ~= nil and (scored.metrics or {})[name] == nil then ok = false end
  end
  for field in pairs(ok and tables.copy(row, scored) or {}) do
    row[field] = scored[field]
  end
  return ok
end

---Takes over a row from the journal. Its time stands, and what the sweep table derives from it is made again.
---@param row lucl.Row
---@param compiled lucl.sweep.Compiled
---@param outcome lucl.Row? Of the check that it has just passed
---@return boolean reused Otherwise it must be measured again
function Rows:reuse(row, compiled, outcome)
  local before = serialize.encode(pick(row, schema.REVISABLE))
  if not self:rescore(row) then return false end
  row.defines, row.options, row.steps = compiled.defines, compiled.options, compiled.steps
  if outcome then
    row.unconfirmed = nil
    row.output_id = outcome.output_id or row.output_id or row.status == "ok" and self.agreement or nil
  end
  local revision = pick(record_of(row, self.definition), schema.REVISABLE)
  if serialize.encode(revision) ~= before then table.insert(self.revisions, revision) end
  if self.header then self:write_revisions() end
  row.resumed = true
  self.earlier = math.max(self.earlier, row.elapsed or 0)
  table.insert(self.rows, row)
  return true
end

---@private
function Rows:write_revisions()
  for _, revision in ipairs(self.revisions) do
    self.writer:write("revision", revision)
  end
  self.revisions = {}
end

---Puts the rows so far, which all have a place in the journal, in its order.
---@private
---@return string[] keys
function Rows:sort_reused()
  local by_key, keys = {}, {}
  for _, row in ipairs(self.rows) do
    by_key[row.key] = row
  end
  for _, key in ipairs(self.writer.contents.order) do
    if by_key[key] then
      table.insert(keys, key)
      self.rows[#keys] = by_key[key]
    end
  end
  return keys
end

---Opens the run in the journal, with the rows that are reused without a check.
---@param header table
function Rows:begin(header)
  self.header = header
  header.release = cl.version
  header.exact_axes, header.multiples = exact_axes(self.definition)
  header.notes, self.notes = self.notes, {}
  self.writer:write("sweep", tables.copy(header, { reused = self:sort_reused() }))
  self:write_revisions()
end

---Call once the stored rows have been checked, and before any other is added.
function Rows:record_reused()
  self.writer:write("reused", { keys = self:sort_reused() })
end

---Call before a configuration is launched.
---@param key string
---@param point lucl.Point
function Rows:start(key, point)
  self.writer:write("start", { key = key, params = next(point) and point })
end

---@param row lucl.Row
---@param compiled lucl.sweep.Compiled
function Rows:add(row, compiled)
  row.defines, row.options, row.steps = compiled.defines, compiled.options, compiled.steps
  row.output_id = row.output_id or row.status == "ok" and self.agreement or nil
  -- A busy machine can cause either. But what has ended whole runs is not risked again.
  local is_fatal = row.status == "crash" or row.status == "timeout"
  row.unconfirmed = is_fatal and (self.writer.contents.unfinished[row.key] or 0) < 2 or nil
  row.elapsed = self:elapsed()
  self:score(row)
  if row.transient then
    self:note(TRANSIENT)
  else
    self.writer:write("row", record_of(row, self.definition))
  end
  table.insert(self.rows, row)
  self.progress:count(row)
end

---Gives a row that had passed another outcome: a failure, or a new measurement.
---@param row lucl.Row
---@param outcome lucl.Row
function Rows:overrule(row, outcome)
  local kept = { "params", "device", "elapsed", "build_time", "defines", "options", "steps" }
  local fields = tables.copy(outcome, pick(row, kept))
  if outcome.status == "ok" then fields.output_id = outcome.output_id or row.output_id end
  fields.unconfirmed = outcome.status == "crash" or outcome.status == "timeout" or nil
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
  local notes = self.notes[1] and self.notes
  self.writer:write("end", { stopped = stopped, elapsed = self:elapsed(), notes = notes, unchecked = self.unchecked })
end

---@param stopped string
---@return lucl.Results
function Rows:results(stopped)
  local fields = tables.copy(pick(self.header, schema.HEADER), { rows = self.rows, stopped = stopped })
  fields.elapsed, fields.unchecked = self:elapsed(), self.unchecked
  table.move(self.notes, 1, #self.notes, #fields.notes + 1, fields.notes)
  return results.new(fields)
end

return Rows
