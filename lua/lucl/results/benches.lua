-- Benches as results with the one parameter `name`, so that every report and comparison takes them.
local device_kinds = require "lucl.results.device"
local objectives = require "lucl.results.objective"
local results = require "lucl.results"
local schema = require "lucl.results.schema"
local statistics = require "lucl.statistics"
local tables = require "lucl.tables"

local benches = {}

---A comparison's samples were taken in pairs, which tell two benches apart better than their intervals do.
---@param list table[]
---@param rows lucl.Row[]
local function find_ties(list, rows)
  local fastest = list[1]
  for _, bench in ipairs(list) do
    if not (bench.ratio and bench.samples and bench.samples[1]) then return end
    if bench.median < fastest.median then fastest = bench end
  end
  for i, bench in ipairs(list) do
    rows[i].tied = not statistics.differs(statistics.ratio(bench.samples, fastest.samples))
  end
end

---@param list table[]
---@return lucl.Results
function benches.results(list)
  local fields = { params = { "name" }, devices = {}, rows = {}, benches = {} }
  local names, uses = {}, {}
  for i, given in ipairs(list) do
    local bench = tables.deep_copy(given, 3)
    bench.format, bench.version, bench.kind = nil, nil, nil
    local name = tostring(bench.name or "bench")
    uses[name] = (uses[name] or 0) + 1
    names[i] = uses[name] > 1 and ("%s (%d)"):format(name, uses[name]) or name
    local row = { params = { name = names[i] }, status = "ok", samples = bench.samples and #bench.samples }
    for _, field in ipairs(schema.BENCH) do
      row[field] = bench[field]
    end
    if given.device then
      bench.device = device_kinds.describe(given.device)
      row.device = device_kinds.enlist(fields.devices, device_kinds.describe(given.device))
      fields.devices[row.device].peak = bench.peak
    end
    fields.benches[i] = bench
    fields.rows[i] = row
  end
  fields.name = table.concat(names, ", ")
  find_ties(fields.benches, fields.rows)
  local self = results.new(fields)
  for i, row in ipairs(self.rows) do -- a bench chooses the time that its rates are of
    for rate in pairs(objectives.AMOUNT_OF) do
      row[rate] = self.benches[i][rate] or row[rate]
    end
  end
  return self
end

return benches
