-- The results file (JSON) of a sweep, a bench or a comparison: checking one, and making results of it.
local benches = require "lucl.results.benches"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local results = require "lucl.results"
local schema = require "lucl.results.schema"

local saved = { FORMAT = "lucl-results", VERSION = 1 }

-- Some programs write every number with a point.
local WHOLE = { "device", "samples", "size", "seed" }

---@param kind "sweep"|"row"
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

---One of these fields that is there and is no number.
---@param fields table
---@param names string[]
---@return string?
local function find_non_number(fields, names)
  for _, name in ipairs(names) do
    if fields[name] ~= nil and type(fields[name]) ~= "number" then return name end
  end
end

---@param samples any
---@return boolean
local function are_samples(samples)
  if type(samples) ~= "table" then return samples == nil end
  for i = 1, #samples do
    if type(samples[i]) ~= "number" or math.abs(samples[i]) == math.huge then return false end
  end
  return true
end

---@param bench any
---@return any name
local function find_bench_flaw(bench)
  if type(bench) ~= "table" then return "median" end
  local peak = bench.peak or {}
  if not are_samples(bench.samples) then return "samples" end
  if type(peak) ~= "table" or find_non_number(peak, { "bandwidth", "flops" }) then return "peak" end
  if schema.find_flaw("sweep", { params = {}, axes = {}, devices = { bench.device } }) then return "device" end
  return find_row_flaw(benches.row(bench, ""), 1)
    or find_non_number(bench, { "mean", "net", "overhead", "wall", "bandwidth", "throughput" })
end

---@param document table Decoded JSON whose `format` is ours
---@param path string
---@return lucl.Results
function saved.from_table(document, path)
  local function refuse(flaw, whose, position)
    if not flaw then return end
    errors.raise("%s is damaged: '%s' is missing or not valid in %s", path, flaw, whose:format(position))
  end
  refuse(type(document.version) ~= "number" and "version", "the file")
  if document.version ~= saved.VERSION then
    local message = "%s holds results of version %s, and this lucl reads version %d: upgrade lucl"
    errors.raise(message, path, document.version, saved.VERSION)
  end
  if document.kind == "bench" or document.kind == "compare" then
    local list = document.kind == "bench" and { document } or document.benches
    refuse(not (type(list) == "table" and list[1]) and "benches", "the file")
    for i, bench in ipairs(list) do
      refuse(find_bench_flaw(bench), "bench %d", i)
    end
    return benches.results(list)
  end
  refuse(document.kind ~= "sweep" and "kind", "the file")
  refuse(type(document.rows) ~= "table" and "rows", "the file")
  refuse(find_flaw("sweep", document), "the file")
  local fields = { rows = {} }
  for _, field in ipairs(schema.SWEEP) do
    fields[field] = document[field]
  end
  for i = 1, #document.rows do
    refuse(find_row_flaw(document.rows[i], #document.devices), "row %d", i)
    fields.rows[i] = document.rows[i]
  end
  return results.new(fields)
end

return saved
