-- The results file (JSON) of a sweep, a bench or a comparison: checking one, and making results of it.
local errors = require "lucl.errors"
local journal = require "lucl.results.journal"
local results = require "lucl.results"
local statistics = require "lucl.statistics"

local saved = { FORMAT = "lucl-results", VERSION = 1 }

---The fields of a sweep's results that a file holds beside the rows.
saved.FIELDS = table.move(journal.FIELDS, 1, #journal.FIELDS, 3, { "elapsed", "stopped" })

---@class lucl.DeviceKind
---@field peak {bandwidth: number, flops: number}? For the roofline

---@class lucl.Results
---@field benches table[]? Where the rows stand for benches: those, as plain data

---@param value any
---@param depth integer
---@return any
local function plain(value, depth)
  local kind = type(value)
  if kind == "number" or kind == "string" or kind == "boolean" then return value end
  if kind ~= "table" or depth == 0 then return nil end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = plain(item, depth - 1)
  end
  return copy
end

---@param device any A device, or what was recorded of one
---@return lucl.DeviceKind?
function saved.kind_of(device)
  if type(device) == "string" then return { name = device } end
  if type(device) ~= "userdata" then return plain(device, 1) end
  return { name = device.name, platform = device.platform.name, driver = device.driver_version, type = device.type }
end

---@param bench table
---@param name string
---@return lucl.Row
local function row_of(bench, name)
  local row =
    { params = { name = name }, status = "ok", samples = type(bench.samples) == "table" and #bench.samples or nil }
  for _, field in ipairs { "median", "ci", "min", "warnings", "bytes", "flops", "ratio", "ratio_ci" } do
    row[field] = bench[field]
  end
  return row
end

---A comparison's samples were taken in pairs, which tell two benches apart better than their intervals do.
---@param benches table[]
---@param rows lucl.Row[]
local function find_ties(benches, rows)
  local fastest = benches[1]
  for _, bench in ipairs(benches) do
    if not (bench.ratio and bench.samples and bench.samples[1]) then return end
    if bench.median < fastest.median then fastest = bench end
  end
  for i, bench in ipairs(benches) do
    rows[i].tied = statistics.verdict(statistics.ratio(bench.samples, fastest.samples)) == "same"
  end
end

---Benches as results with the one parameter `name`, so that every report and comparison takes them.
---@param list table[]
---@return lucl.Results
function saved.of_benches(list)
  local fields, names, index_of, uses = { params = { "name" }, devices = {}, rows = {}, benches = {} }, {}, {}, {}
  for i, given in ipairs(list) do
    local bench = plain(given, 3)
    bench.device, bench.format, bench.version, bench.kind = saved.kind_of(given.device), nil, nil, nil
    local name = tostring(bench.name or "bench")
    uses[name] = (uses[name] or 0) + 1
    names[i] = uses[name] > 1 and ("%s (%d)"):format(name, uses[name]) or name
    fields.benches[i], fields.rows[i] = bench, row_of(bench, names[i])
    if bench.device then
      local kind = results.kind_of(bench.device)
      index_of[kind] = index_of[kind] or #fields.devices + 1
      fields.devices[index_of[kind]], fields.rows[i].device = plain(bench.device, 2), index_of[kind]
      fields.devices[index_of[kind]].peak = bench.peak
    end
  end
  fields.name = table.concat(names, ", ")
  find_ties(fields.benches, fields.rows)
  local self = results.new(fields)
  for i, row in ipairs(self.rows) do -- a bench chooses the time that its rates are of
    row.bandwidth, row.throughput =
      self.benches[i].bandwidth or row.bandwidth, self.benches[i].throughput or row.throughput
  end
  return self
end

local STATUSES = {}
for _, status in ipairs(results.statuses) do
  STATUSES[status] = true
end

-- Some programs write every number with a point.
local WHOLE = { "device", "samples", "size", "seed" }

---A field that is missing or does not have its shape in the journal, if there is one.
---@param kind "sweep"|"row"
---@param record table
---@param least table A sound record with only the fields that it needs
---@return any name
local function find_flaw(kind, record, least)
  for _, name in ipairs(WHOLE) do
    record[name] = math.type(record[name]) and math.tointeger(record[name]) or record[name]
  end
  if journal.fits(kind, record) then return nil end
  for name in pairs(least) do
    if record[name] == nil then return name end
  end
  for name, value in pairs(record) do
    least[name] = value
    if not journal.fits(kind, least) then return name end
  end
end

---@param row any
---@param devices integer
---@return any name
local function find_row_flaw(row, devices)
  if type(row) ~= "table" then return "params" end
  row.key, row.device = "", row.device or 1
  local flaw = find_flaw("row", row, { key = "", params = {}, status = "ok", device = 1 })
  -- These follow from the rest, and are worked out again.
  row.key, row.score, row.bandwidth, row.throughput = nil, nil, nil, nil
  return flaw
    or not STATUSES[row.status] and "status"
    or row.status == "ok" and not row.median and "median"
    or (row.device < 1 or row.device > math.max(devices, 1)) and "device"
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
  return find_row_flaw(row_of(bench, ""), 1)
    or find_non_number(bench, { "mean", "net", "overhead", "wall", "bandwidth", "throughput" })
    or not are_samples(bench.samples) and "samples"
    or (type(peak) ~= "table" or find_non_number(peak, { "bandwidth", "flops" })) and "peak"
    or not journal.fits("sweep", { params = {}, axes = {}, devices = { bench.device } }) and "device"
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
    return saved.of_benches(list)
  end
  refuse(document.kind ~= "sweep" and "kind" or type(document.rows) ~= "table" and "rows", "the file")
  refuse(find_flaw("sweep", document, { params = {}, axes = {}, devices = {} }), "the file")
  refuse(find_non_number(document, { "elapsed" }), "the file")
  local fields = { rows = {} }
  for _, field in ipairs(saved.FIELDS) do
    fields[field] = document[field]
  end
  for i = 1, #document.rows do
    refuse(find_row_flaw(document.rows[i], #document.devices), "row %d", i)
    fields.rows[i] = document.rows[i]
  end
  return results.new(fields)
end

---Opens any file of recorded times.
---@param path string
---@return lucl.Results
function saved.load(path)
  local fields = require("lucl.results.readers").read(path)
  return fields.groups and fields or results.new(fields)
end

return saved
