-- Opens saved results: a journal, or the JSON of a sweep, a bench or a comparison.
local errors = require "lucl.errors"
local journal = require "lucl.sweep.journal"
local json = require "dkjson"
local results = require "lucl.sweep.results"
local statistics = require "lucl.measure.statistics"

local saved = { FORMAT = "lucl-results", VERSION = 1 }

---The fields of a sweep's results that a file holds beside the rows.
saved.FIELDS = table.move(journal.FIELDS, 1, #journal.FIELDS, 3, { "elapsed", "stopped" })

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

---@param row any
---@param devices integer
---@return boolean
local function is_row(row, devices)
  if type(row) ~= "table" then return false end
  row.key, row.device = "", row.device or 1
  local sound = journal.fits("row", row) and STATUSES[row.status] and (row.status ~= "ok" or row.median ~= nil)
  -- These follow from the rest, and are worked out again.
  row.key, row.score, row.bandwidth, row.throughput = nil, nil, nil, nil
  return sound and row.device >= 1 and row.device <= math.max(devices, 1)
end

---@param values any
---@param names string[]? Those to look at; all by default
---@return boolean
local function are_numbers(values, names)
  if type(values) ~= "table" then return values == nil end
  for key, name in pairs(names or values) do
    local value = values[names and name or key]
    if value ~= nil and type(value) ~= "number" then return false end
  end
  return true
end

---@param bench any
---@return boolean
local function is_bench(bench)
  return type(bench) == "table"
    and is_row(row_of(bench, ""), 1)
    and are_numbers(bench, { "mean", "net", "overhead", "wall", "bandwidth", "throughput" })
    and are_numbers(bench.samples)
    and are_numbers(bench.peak, { "bandwidth", "flops" })
    and journal.fits("sweep", { params = {}, axes = {}, devices = { bench.device } })
end

---@param document table Decoded JSON whose `format` is ours
---@param path string
---@return lucl.Results
function saved.from_table(document, path)
  local function require_that(sound, what, ...)
    if not sound then errors.raise("%s is damaged: %s", path, what:format(...)) end
  end
  if document.version ~= saved.VERSION then
    local message = "%s holds results of version %s, and this lucl reads version %d: upgrade lucl"
    errors.raise(message, path, tostring(document.version), saved.VERSION)
  end
  if document.kind == "bench" or document.kind == "compare" then
    local list = document.kind == "bench" and { document } or document.benches
    require_that(type(list) == "table" and list[1], "it has no benches")
    for i, bench in ipairs(list) do
      require_that(is_bench(bench), "bench %d lacks a field, or has one of the wrong type", i)
    end
    return saved.of_benches(list)
  end
  require_that(document.kind == "sweep", "its kind is %s, not sweep, bench or compare", tostring(document.kind))
  require_that(type(document.rows) == "table", "it has no rows")
  local sound = journal.fits("sweep", document) and are_numbers(document, { "elapsed" })
  require_that(sound, "it lacks params, axes or devices, or has a field of the wrong type")
  local fields = { rows = {} }
  for _, field in ipairs(saved.FIELDS) do
    fields[field] = document[field]
  end
  for i = 1, #document.rows do
    require_that(is_row(document.rows[i], #document.devices), "row %d lacks a field, or has one of the wrong type", i)
    fields.rows[i] = document.rows[i]
  end
  return results.new(fields)
end

---@param path string
---@return lucl.Results
function saved.load(path)
  if journal.is_journal(path) then return journal.results(path) end
  local file <close> = assert(io.open(path, "rb"))
  return saved.from_table(json.decode(file:read "a"), path)
end

return saved
