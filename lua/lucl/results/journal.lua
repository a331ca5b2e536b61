-- The journal's format (see docs/formats.md): reading a file of records, and the results that they amount to.
local device_kinds = require "lucl.results.device"
local errors = require "lucl.errors"
local floats = require "lucl.results.floats"
local json = require "lucl.json"
local migrate = require "lucl.results.migrate"
local results = require "lucl.results"
local schema = require "lucl.results.schema"
local tables = require "lucl.tables"

local journal = {
  VERSION = 1,
  HEADER = '{"format":"lucl-journal","version":1}\n',
}

---@class lucl.journal.Run One run of a sweep
---@field header table Its `sweep` record
---@field keys string[] The rows that it reused, then those that it wrote
---@field finals table<string, table> The finalists' second measurements, by key
---@field ending table? Its `end` record

---@class lucl.journal.Contents
---@field runs lucl.journal.Run[]
---@field rows table<string, lucl.Row> By key
---@field order string[] The rows' keys, oldest first
---@field devices table<string, lucl.DeviceKind> Each row's device, by key
---@field unfinished table<string, integer> How often a run died while this key was in flight
---@field damaged integer[] The numbers of the lines that could not be read, but for those that a crash cut short
---@field preamble string What must be written before another record can follow

-- The fields that are objects even when they are empty.
local OBJECTS = { sweep = { "values", "baseline" }, row = { "params", "metrics" }, revision = { "metrics" } }
local NONE = {}
-- Half of all lines are `start` records. Only their key is needed, so they are matched and not decoded.
local START = '^{"type":"start","key":"(%x+)","params":{'

---A record as one line.
---@param record table
---@param kind string? Its `type`, unless it has one
---@return string
function journal.encode(record, kind)
  kind = kind or record.type
  local whole = floats.find(record)
  local spelled = whole and tables.copy(record, { floats = whole }) or record
  for _, name in ipairs(OBJECTS[kind] or NONE) do
    if record[name] and next(record[name]) == nil then spelled = tables.copy(spelled, { [name] = json.object() }) end
  end
  if record.type or not (kind and record.key) then return json.encode(tables.copy(spelled, { type = kind })) .. "\n" end
  return '{"type":"' .. kind .. '",' .. json.encode(spelled):sub(2) .. "\n" -- so that no row is copied
end

---@param line string
---@return table?
local function decode(line)
  local record = json.decode(line)
  return type(record) == "table" and record or nil
end

---Counts a death against each configuration that was started, and had no row when its run stopped.
---@param contents lucl.journal.Contents
---@param in_flight table<string, integer> Is emptied
---@param excused integer 1 where the run ended in order, and did not die
local function end_run(contents, in_flight, excused)
  for key, starts in pairs(in_flight) do
    contents.unfinished[key] = (contents.unfinished[key] or 0) + starts - excused
    in_flight[key] = nil
  end
end

---Takes in one record.
---@param contents lucl.journal.Contents
---@param record table
---@param in_flight table<string, integer> How often each key that has no row yet was started
---@return boolean sound
local function apply(contents, record, in_flight)
  local kind, key = record.type, record.key
  local run = contents.runs[#contents.runs]
  -- A later release may add kinds of record; and journals joined with cat have more than one first line.
  if not schema.is_record(kind) then return type(kind) == "string" or record.format ~= nil end
  if schema.find_flaw(kind, record) or not (run or kind == "sweep") then return false end
  record.type = nil
  if record.floats then floats.restore(record) end
  if kind == "sweep" then
    contents.runs[#contents.runs + 1] = { header = record, keys = record.reused or {}, finals = {} }
    record.reused = nil
    end_run(contents, in_flight, 0)
  elseif kind == "start" then
    in_flight[key] = (in_flight[key] or 0) + 1
  elseif kind == "row" then
    local device = run.header.devices[record.device]
    if not device then return false end
    if not contents.rows[key] then contents.order[#contents.order + 1] = key end
    for _, earlier in ipairs(contents.devices[key] and contents.runs or NONE) do
      earlier.finals[key] = nil -- a row that is measured again does not keep its earlier finals
    end
    migrate.journal_row(run, record)
    contents.rows[key] = record
    contents.devices[key] = device
    run.keys[#run.keys + 1] = key
    in_flight[key], contents.unfinished[key] = nil, nil
  elseif kind == "revision" and contents.rows[key] then
    for _, field in ipairs(schema.REVISABLE) do
      contents.rows[key][field] = record[field]
    end
    migrate.journal_row(run, contents.rows[key])
  elseif kind == "reused" then
    run.keys = record.keys
  elseif kind == "stale" then
    migrate.withdraw(contents, record.keys)
  elseif kind == "finals" then
    for _, final in pairs(record.rows) do
      run.finals[final.key] = final
    end
  elseif kind == "end" then
    run.ending = record
    end_run(contents, in_flight, 1)
  end
  return true
end

---@return lucl.journal.Contents
function journal.empty()
  return { runs = {}, rows = {}, order = {}, devices = {}, unfinished = {}, damaged = {}, preamble = "" }
end

-- Nearly all that is read stays alive, so collecting meanwhile would only mark it again and again.
local RESTARTER = setmetatable({}, {
  __close = function()
    collectgarbage "restart"
  end,
})

---@return table? restarter To be closed
local function pause_collector()
  if not collectgarbage "isrunning" then return nil end
  collectgarbage "stop"
  return RESTARTER
end

---@param path string
---@return lucl.journal.Contents
function journal.read(path)
  local file <close>, why = io.open(path, "rb")
  if not file then errors.raise("cannot read the journal %s", why) end
  ---@cast file file*
  -- No more than a first line can hold, so that a large file of another kind is refused at once.
  local start, unreadable = file:read(256)
  if unreadable then errors.raise("cannot read the journal %s: %s", path, unreadable) end
  start = start or ""
  local first_line = start:match "^[^\n]*\n?"
  file:seek("set", #first_line)
  local contents, header = journal.empty(), decode((first_line:gsub("^\u{FEFF}", "")))
  if start == journal.HEADER:sub(1, #start) then
    contents.preamble = journal.HEADER:sub(#start + 1)
    return contents
  elseif not (header and header.format == "lucl-journal") then
    errors.raise("%s is not a lucl journal: its first line is not %s", path, journal.HEADER:sub(1, -2))
  elseif header.version ~= journal.VERSION then
    local message = "%s is a journal of version %s, and this lucl reads version %d: upgrade lucl"
    errors.raise(message, path, json.encode(header.version), journal.VERSION)
  end
  local number, last = 1, start
  local in_flight = {}
  local suspects = {} -- unreadable lines, which a crash explains if a new run or the end of the file follows
  local _ <close> = pause_collector()
  for line in file:lines "L" do
    number, last = number + 1, line
    local started = line:match(START)
    if started and line:sub(-3) == "}}\n" and contents.runs[1] and not suspects[1] then
      in_flight[started] = (in_flight[started] or 0) + 1
    else
      local record = decode(line)
      local begins_run = record and record.type == "sweep"
      if record and apply(contents, record, in_flight) then
        if #suspects > 0 then
          if not begins_run then table.move(suspects, 1, #suspects, #contents.damaged + 1, contents.damaged) end
          suspects = {}
        end
      elseif line:find "%S" then
        table.insert(record and contents.damaged or suspects, number)
      end
    end
  end
  end_run(contents, in_flight, 0)
  if last:sub(-1) ~= "\n" then contents.preamble = "\n" end
  return contents
end

---A sentence about the lines that could not be read, if there are any.
---@param contents lucl.journal.Contents
---@param path string
---@return string?
function journal.damage(contents, path)
  local count = #contents.damaged
  if count == 0 then return nil end
  local lines = count == 1 and "line %d is" or "line %d and %d more are"
  return ("%s: " .. lines .. " damaged and left out"):format(path, contents.damaged[1], count - 1)
end

---Replaces a row's measurement with that of the finals.
---@param row lucl.Row
---@param final table
function journal.apply_final(row, final)
  journal.undo_final(row)
  row.first = {}
  row.finalist = true
  for _, field in ipairs(schema.FINAL) do
    row.first[field], row[field] = row[field], final[field]
  end
  if not row.first.metrics then row.first.score_ci = nil end -- it follows from the rest
end

---Gives a finalist its first measurement back.
---@param row lucl.Row
function journal.undo_final(row)
  local first = row.first
  if not first then return end
  for _, field in ipairs(schema.FINAL) do
    row[field] = first[field]
  end
  row.first, row.finalist = nil, nil
end

---@param a table A `sweep` record
---@param b table
---@return boolean
function journal.same_source(a, b)
  return a.name == b.name and (a.source or {}).digest == (b.source or {}).digest
end

---Adds a run's rows, for those of its devices that `fields` lacks.
---@param fields table
---@param contents lucl.journal.Contents
---@param run lucl.journal.Run
local function add_run(fields, contents, run)
  local added = {}
  for _, device in ipairs(run.header.devices) do
    local index, is_new = device_kinds.enlist(fields.devices, device)
    if is_new then added[device_kinds.key(device)] = index end
    if is_new and run ~= contents.runs[#contents.runs] and results.is_unfinished(run.ending or run.header) then
      fields.unfinished = fields.unfinished or {}
      table.insert(fields.unfinished, index)
    end
  end
  if not next(added) then return end
  local indices, taken = {}, {}
  for _, key in ipairs(run.keys) do
    local row, device = contents.rows[key], contents.devices[key]
    if row and indices[device] == nil then indices[device] = added[device_kinds.key(device)] or false end
    if row and indices[device] and not taken[key] then
      taken[key] = true
      row.device = indices[device]
      fields.rows[#fields.rows + 1] = row
      if run.finals[key] and row.status == "ok" then journal.apply_final(row, run.finals[key]) end
      if (row.elapsed or 0) >= (fields.elapsed or 0) then fields.elapsed = row.elapsed or 0 end
    end
  end
end

---The latest run, and for each other kind of device the latest run of the same source.
---@param contents lucl.journal.Contents
---@param path string
---@return table fields What `results.new` takes
function journal.latest(contents, path)
  local latest = contents.runs[#contents.runs]
  if not latest then
    local damage = journal.damage(contents, path)
    errors.raise("the journal %s holds no sweep%s", path, damage and " that can be read: " .. damage or " yet")
  end
  local fields = { rows = {} }
  for _, field in ipairs(schema.HEADER) do
    fields[field] = latest.header[field]
  end
  fields.devices = {}
  fields.notes = fields.notes or {}
  fields.notes[#fields.notes + 1] = journal.damage(contents, path)
  fields.damaged = contents.damaged[1] and #contents.damaged
  for position = #contents.runs, 1, -1 do
    local run = contents.runs[position]
    if journal.same_source(run.header, latest.header) then add_run(fields, contents, run) end
  end
  if latest.ending then
    fields.stopped = latest.ending.stopped
    fields.unchecked = latest.ending.unchecked or fields.unchecked
    fields.elapsed = latest.ending.elapsed or fields.elapsed
    table.move(latest.ending.notes or {}, 1, #(latest.ending.notes or {}), #fields.notes + 1, fields.notes)
  end
  return migrate.sweep(fields)
end

---The results that a journal holds.
---@param path string
---@return lucl.Results
function journal.results(path)
  return results.new(journal.latest(journal.read(path), path))
end

return journal
