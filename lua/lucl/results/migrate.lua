-- All that is known of the files of lucl 0.1. They are brought up to date as they are read.
local errors = require "lucl.errors"
local results = require "lucl.results"
local tables = require "lucl.tables"
local text = require "lucl.text"

local migrate = {}

local MOST_POINTS = 100000 -- of the axes, in a search for those that were ruled out

-- 0.1 let a sweep go on after these notes, each of which says that its check could pass a wrong kernel.
local VOID_CHECKS = {
  "The verification proves nothing",
  "WARNING: verify returned a",
  "The source redefines",
  "so that change is not verified",
}

---0.1 checked less, and timed a kernel on data that its earlier runs had changed, so a resumed sweep must try its rows
---again. One that is blamed for the death of whole runs is not risked.
---@param run {header: table} The journal's run that wrote or revised the row
---@param row lucl.Row
function migrate.journal_row(run, row)
  if run.header.release then return end
  row.unconfirmed = not (row.message or ""):find "^%d+ earlier runs of the sweep died" or nil
end

---Applies a `stale` record, by which 0.1 withdrew the rows that a run had reused.
---@param contents lucl.journal.Contents
---@param keys string[]
function migrate.withdraw(contents, keys)
  local stale = tables.set(keys)
  local function without_stale(list)
    local kept = {}
    for _, key in ipairs(list) do
      if not stale[key] then table.insert(kept, key) end
    end
    return kept
  end
  local run = contents.runs[#contents.runs]
  contents.order, run.keys = without_stale(contents.order), without_stale(run.keys)
  for key in pairs(stale) do
    contents.rows[key] = nil
  end
end

---The axis points at which a whole sweep has no rows, which are those where `where` left nothing.
---@param fields table
---@return lucl.Point[]?
local function ruled_out(fields)
  local whole = (fields.stopped == "complete" or fields.stopped == "count") and not (fields.shard or fields.unfinished)
  if not (whole and fields.started and fields.rows[1] and fields.axes[1]) then return nil end
  local points = { {} }
  for _, name in ipairs(fields.axes) do
    local values, longer = (fields.values or {})[name] or {}, {}
    if #points * #values > MOST_POINTS then return nil end
    for _, point in ipairs(points) do
      for _, value in ipairs(values) do
        table.insert(longer, tables.copy(point, { [name] = value }))
      end
    end
    points = longer
  end
  local measured, missing = {}, {}
  for _, row in ipairs(fields.rows) do
    measured[results.identity(row.params, fields.axes)] = true
  end
  for _, point in ipairs(points) do
    if not measured[results.identity(point, fields.axes)] then table.insert(missing, point) end
  end
  return missing[1] and missing
end

---Why the winner must not be shipped, if the file shows a reason.
---@param fields table
---@return string?
local function unchecked(fields)
  if fields.set_aside then
    local reason = "it is ranked by time, and not by its objective, %s. Open the other tuner's file with maximize or "
      .. "minimize (--maximize, --minimize)"
    return reason:format(fields.set_aside)
  end
  local again = "Run the sweep again with this release"
  if fields.verified == false and fields.rows[2] then return "nothing checked its outputs. " .. again end
  for _, note in ipairs(fields.notes or {}) do
    for _, words in ipairs(VOID_CHECKS) do
      if note:find(words, 1, true) then return "its notes say that a wrong kernel could pass. " .. again end
    end
  end
end

---Whether a later release saved these results. It may have read them from an older file, so `release` does not tell.
---@param fields table
---@return boolean
function migrate.is_current(fields)
  return fields.exact_axes ~= nil
end

---@param fields table What `results.new` takes, from a file of any format
---@return table fields
function migrate.sweep(fields)
  if migrate.is_current(fields) then return fields end
  for _, row in ipairs(fields.rows) do
    if row.samples == 1 then -- it was given an interval of no width
      row.ci, row.score_ci = nil, nil
    end
  end
  fields.axes = fields.axes or {}
  fields.ruled_out = fields.ruled_out or ruled_out(fields)
  fields.exact_axes = tables.copy(fields.axes) -- the file does not say what depends on them
  fields.unchecked = fields.unchecked or unchecked(fields)
  -- The first build of 0.1 recorded neither a sweep's defines nor a device's compute units.
  local device = (fields.devices or {})[1]
  fields.lacks_defines = fields.source and device and not device.compute_units or nil
  return fields
end

---Raises or warns where a winner that 0.1 measured cannot be trusted as a later one can.
---@param sweep lucl.Results
---@param best lucl.Row
---@param what string The file's name
function migrate.check_winner(sweep, best, what)
  if best.unconfirmed and sweep.verified == false and sweep.rows[2] then
    errors.raise("%s has no winner to ship: nothing checked its outputs. Run the sweep again", what)
  elseif sweep.lacks_defines then
    local warning = "lucl: %s does not record what a sweep's defines added; if it had any, resume it to record them\n"
    io.stderr:write(warning:format(text.printable(what)))
  end
end

---A saved bench of one sample was given an interval of no width.
---@param bench table
function migrate.bench(bench)
  if bench.samples and #bench.samples == 1 then bench.ci = nil end
end

return migrate
