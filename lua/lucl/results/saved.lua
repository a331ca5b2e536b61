-- The results file (JSON) of a sweep, a bench or a comparison: checking one, and making results of it.
local benches = require "lucl.results.benches"
local errors = require "lucl.errors"
local floats = require "lucl.results.floats"
local migrate = require "lucl.results.migrate"
local objectives = require "lucl.results.objective"
local results = require "lucl.results"
local schema = require "lucl.results.schema"

local saved = { FORMAT = "lucl-results", VERSION = 1 }

-- Some programs write every number with a point.
local WHOLE = { "device", "samples", "size", "seed" }

---@param kind "sweep"|"row"|"bench"
---@param record table
---@return any name A field that is missing or not valid, if there is one
local function find_flaw(kind, record)
  for _, name in ipairs(WHOLE) do
    if math.type(record[name]) == "float" then record[name] = math.tointeger(record[name]) or record[name] end
  end
  return schema.find_flaw(kind, record)
end

---Also drops what follows from the rest of the row, which is worked out again.
---@param row any
---@param devices integer
---@return any name
local function find_row_flaw(row, devices)
  if type(row) ~= "table" then return "params" end
  row.key = ""
  row.device = row.device or 1
  local flaw = find_flaw("row", row)
  row.key, row.score = nil, nil
  for rate in pairs(objectives.AMOUNT_OF) do
    row[rate] = nil
  end
  if flaw then return flaw end
  if row.device < 1 or row.device > math.max(devices, 1) then return "device" end
end

---@param path string
---@param flaw any
---@param whose string
---@param position integer?
local function refuse(path, flaw, whose, position)
  if flaw then errors.raise("%s is damaged: '%s' is missing or not valid in %s", path, flaw, whose:format(position)) end
end

---Checks the fields of a sweep that a file of any format gave.
---@param document table
---@param path string
---@return table fields What `results.new` takes
function saved.check_sweep(document, path)
  refuse(path, type(document.rows) ~= "table" and "rows", "the file")
  refuse(path, find_flaw("sweep", document), "the file")
  local lists_floats = migrate.is_current(document)
  floats.restore(document, lists_floats)
  local fields = { rows = {} }
  for _, field in ipairs(schema.SWEEP) do
    fields[field] = document[field]
  end
  for i = 1, #document.rows do
    refuse(path, find_row_flaw(document.rows[i], #document.devices), "row %d", i)
    floats.restore(document.rows[i], lists_floats)
    fields.rows[i] = document.rows[i]
  end
  return fields
end

---@param document table Decoded JSON whose `format` is ours
---@param path string
---@return lucl.Results
function saved.from_table(document, path)
  refuse(path, type(document.version) ~= "number" and "version", "the file")
  if document.version ~= saved.VERSION then
    local message = "%s holds results of version %s, and this lucl reads version %d: upgrade lucl"
    errors.raise(message, path, document.version, saved.VERSION)
  end
  if document.kind == "bench" or document.kind == "compare" then
    local list = document.kind == "bench" and { document } or document.benches
    refuse(path, not (type(list) == "table" and list[1]) and "benches", "the file")
    for i, bench in ipairs(list) do
      refuse(path, type(bench) ~= "table" and "median" or find_flaw("bench", bench), "bench %d", i)
      migrate.bench(bench)
    end
    return benches.results(list)
  end
  refuse(path, document.kind ~= "sweep" and "kind", "the file")
  return results.new(migrate.sweep(saved.check_sweep(document, path)))
end

return saved
