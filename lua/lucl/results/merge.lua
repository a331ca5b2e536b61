-- Joins journals, such as those of a sweep's shards, into one.
local JournalWriter = require "lucl.results.journal_writer"
local device_kinds = require "lucl.results.device"
local errors = require "lucl.errors"
local files = require "lucl.files"
local journal = require "lucl.results.journal"
local results = require "lucl.results"
local schema = require "lucl.results.schema"
local shard = require "lucl.results.shard"
local tables = require "lucl.tables"

local merge = {}

local ENDINGS = { complete = 1, count = 2, seconds = 3 } -- of a finished sweep, from the most finished to the least
local OTHER_UNITS = "The device of %s had another number of compute units (%s, not %s), so its times do not compare."

---@param ending table?
---@return boolean
local function finished(ending)
  return ending ~= nil and ENDINGS[ending.stopped] ~= nil
end

---The shards whose journal is missing, did not end, or comes from another version of the sweep.
---@param path string The whole sweep's journal
---@param count integer
---@param plan string As `Planner:plan` gives it
---@return integer[]
function merge.unfinished(path, count, plan)
  local indices = {}
  for index = 1, count do
    local part = shard.path(path, index, count)
    local runs = files.kind(part) and journal.read(part).runs or {}
    local run = runs[#runs]
    if not (run and run.header.plan == plan and finished(run.ending)) then indices[#indices + 1] = index end
  end
  return indices
end

---@class lucl.merge.Part
---@field path string
---@field fields table Its latest results
---@field plan string?

---@param paths string[]
---@param notes string[]
---@return lucl.merge.Part[] parts Newest first
local function read_parts(paths, notes)
  local parts = {}
  for position, path in ipairs(paths) do
    local contents = journal.read(path)
    if contents.runs[1] then
      local plan = contents.runs[#contents.runs].header.plan
      parts[#parts + 1] = { path = path, fields = journal.latest(contents, path), plan = plan, position = position }
    else
      notes[#notes + 1] = ("%s holds no sweep yet."):format(path)
    end
  end
  if #parts == 0 then errors.raise "none of these journals holds a sweep" end
  table.sort(parts, function(a, b)
    local first, second = tostring(a.fields.started), tostring(b.fields.started)
    if first ~= second then return first > second end
    return a.position > b.position
  end)
  for _, part in ipairs(parts) do
    local a, b = parts[1], part
    local function names(fields)
      return table.concat(fields.params, " ") .. "/" .. table.concat(fields.axes, " ")
    end
    if not journal.same_source(a.fields, b.fields) or names(a.fields) ~= names(b.fields) then
      errors.raise("%s and %s come from different sweeps, or different versions of the source", a.path, b.path)
    end
    if a.plan and b.plan and a.plan ~= b.plan then
      local message = "%s was made before the sweep was last changed; run that shard again, or leave its journal out"
      errors.raise(message, b.path)
    end
  end
  return parts
end

---How far the parts got, together. Where a sweep was split in several ways, one whole split is enough.
---@param parts lucl.merge.Part[]
---@param notes string[]
---@return string stopped
local function completeness(parts, notes)
  local splits, problems = {}, {}
  local stopped = "complete"
  for _, part in ipairs(parts) do
    local position = part.fields.shard or { index = 1, count = 1 }
    splits[position.count] = splits[position.count] or {}
    if finished(part.fields) then
      splits[position.count][position.index] = true
      if ENDINGS[part.fields.stopped] > ENDINGS[stopped] then stopped = part.fields.stopped end
    end
  end
  for count, done in pairs(splits) do
    local missing = {}
    for index = 1, math.min(count, shard.LIMIT) do
      if not done[index] then table.insert(missing, index) end
    end
    if #missing == 0 then return stopped end
    local list = table.concat(missing, ", ", 1, math.min(#missing, 10)) .. (#missing > 10 and ", …" or "")
    local form = #missing == 1 and "Shard %s of %d is" or "Shards %s of %d are"
    problems[#problems + 1] = count == 1 and "No journal's sweep was finished."
      or (form .. " missing or unfinished."):format(list, count)
  end
  table.sort(problems)
  table.move(problems, 1, #problems, #notes + 1, notes)
  return "interrupt"
end

---One row for each point and kind of device, the newest where there are several, in the order they were finished.
---@param parts lucl.merge.Part[]
---@param header table Gets the devices
---@param notes string[]
---@return lucl.Row[]
local function unite(parts, header, notes)
  local rows, seen, arrival = {}, {}, {}
  header.devices = {}
  for _, part in ipairs(parts) do
    local indices = {}
    for i, device in ipairs(part.fields.devices) do
      indices[i] = device_kinds.enlist(header.devices, device)
      local first = header.devices[indices[i]]
      if device_kinds.units_differ(first, device) then
        table.insert(notes, OTHER_UNITS:format(part.path, device.compute_units, first.compute_units))
      end
    end
    for _, row in ipairs(part.fields.rows) do
      row.device = indices[row.device]
      local identity = row.device .. " " .. results.identity(row.params)
      if not seen[identity] then
        journal.undo_final(row)
        table.insert(rows, row)
        seen[identity] = true
        arrival[row] = #rows
      end
    end
  end
  table.sort(rows, function(a, b)
    if (a.elapsed or 0) ~= (b.elapsed or 0) then return (a.elapsed or 0) < (b.elapsed or 0) end
    return arrival[a] < arrival[b]
  end)
  return rows
end

---Why the joined rows may not be shipped as they are, if there is a reason.
---@param parts lucl.merge.Part[]
---@return string?
local function unchecked(parts)
  local agreeing = {} -- the journals whose rows were compared only with each other
  for _, part in ipairs(parts) do
    if part.fields.unchecked then return part.fields.unchecked end
    if part.fields.stopped == "error" then return ("an error stopped the sweep of %s"):format(part.path) end
    for _, row in ipairs(part.fields.verified == false and part.fields.rows or {}) do
      if row.output_id then agreeing[part.path] = true end
    end
  end
  if #tables.sorted_keys(agreeing) < 2 then return nil end
  return "the outputs of its shards were never compared with each other. Merge them with the sweep file"
end

---Appends to `target` one run that holds the latest rows of all the journals.
---@param paths string[]
---@param target string
---@return table fields What `results.new` takes
function merge.join(paths, target)
  local notes, header = {}, {}
  local elapsed = 0
  local parts = read_parts(paths, notes)
  for _, field in ipairs(schema.HEADER) do
    header[field] = parts[1].fields[field]
  end
  local exact, noted = {}, {}
  for _, part in ipairs(parts) do
    for _, note in ipairs(part.fields.notes) do
      if not noted[note] then table.insert(notes, note) end
      noted[note] = true
    end
    exact = tables.copy(exact, tables.set(part.fields.exact_axes or {}))
    elapsed = math.max(elapsed, part.fields.elapsed or 0)
  end
  local stopped = completeness(parts, notes)
  local rows = unite(parts, header, notes)
  header.shard = nil
  header.unchecked = unchecked(parts)
  header.exact_axes = tables.sorted_keys(exact)
  header.notes = notes
  header.reused = {}

  local writer <close> = JournalWriter.open(target)
  local fresh = {}
  for _, row in ipairs(rows) do
    local kept = writer.contents.rows[row.key]
    if kept and kept.status == row.status and kept.elapsed == row.elapsed then
      table.insert(header.reused, row.key)
    else
      fresh[#fresh + 1] = row
    end
  end
  writer:write("sweep", header)
  for _, row in ipairs(fresh) do
    writer:write("row", row)
  end
  writer:write("end", { stopped = stopped, elapsed = elapsed })
  header.reused = nil
  header.rows = rows
  header.stopped, header.elapsed = stopped, elapsed
  return header
end

return merge
