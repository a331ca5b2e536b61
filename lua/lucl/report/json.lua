-- Results as JSON, with nothing lost: lucl.results.saved reads them back.
local floats = require "lucl.results.floats"
local json = require "lucl.json"
local saved = require "lucl.results.saved"
local schema = require "lucl.results.schema"
local tables = require "lucl.tables"

local report = {}

---@param row lucl.Row
---@return table
local function plain_row(row)
  local copy = tables.copy(row)
  copy.params = json.members(row.params)
  copy.metrics = json.members(row.metrics)
  copy.floats = floats.find(row)
  copy.key = nil
  return copy
end

---@param members table[]
---@param sweep lucl.Results
local function add_sweep(members, sweep)
  for _, field in ipairs(schema.SWEEP) do
    local value = sweep[field]
    if value and (field == "values" or field == "baseline") then value = json.object(value) end
    members[#members + 1] = { field, value }
  end
  members[#members + 1] = { "floats", floats.find(sweep) }
  local counts = {}
  for _, status in ipairs(schema.STATUSES) do
    counts[status] = sweep.counts[status]
  end
  members[#members + 1] = { "counts", counts }
  members[#members + 1] = { "best", sweep.best and plain_row(sweep.best) }
  members[#members + 1] = { "gain", sweep.gain }
  members[#members + 1] = { "gain_ci", sweep.gain_ci }
  for _, field in ipairs { "winners", "ties", "rows" } do
    members[#members + 1] = { field, sweep[field], each = plain_row }
  end
end

---@param sweep lucl.Results
---@return string
function report.render(sweep)
  local benches = sweep.benches
  local kind = benches and (benches[2] and "compare" or "bench") or "sweep"
  local members = { { "format", saved.FORMAT }, { "version", saved.VERSION }, { "kind", kind } }
  if not benches then
    add_sweep(members, sweep)
  elseif benches[2] then
    members[4] = { "benches", benches, each = json.object }
  else
    for _, name in ipairs(tables.sorted_keys(benches[1])) do
      members[#members + 1] = { name, benches[1][name] }
    end
  end
  return json.document(members)
end

return report
