-- Results as JSON, with nothing lost: lucl.results.saved reads them back.
local journal = require "lucl.results.journal"
local saved = require "lucl.results.saved"

local json = {}

local OBJECT = { __jsontype = "object" }

---A copy that stays an object when it is empty.
---@param fields table?
---@return table
function json.object(fields)
  local copy = {}
  for name, value in pairs(fields or {}) do
    copy[name] = value
  end
  return setmetatable(copy, OBJECT)
end

---@param value any
---@return string
local function encode(value)
  return journal.encode(value):sub(1, -2)
end

---An object with a member to a line, and the items of its long lists too, so that files compare well.
---Members with no value are left out.
---@param members {[1]: string, [2]: any, each: (fun(item: any, position: integer): any)?}[]
---@return string
function json.document(members)
  local lines = {}
  for _, member in ipairs(members) do
    local value, spelled = member[2], nil
    if member.each and value[1] then
      local items = {}
      for i, item in ipairs(value) do
        items[i] = encode(member.each(item, i))
      end
      spelled = "[\n    " .. table.concat(items, ",\n    ") .. "\n  ]"
    elseif value ~= nil then
      spelled = encode(value)
    end
    lines[#lines + 1] = spelled and ("  %s: %s"):format(encode(member[1]), spelled)
  end
  return "{\n" .. table.concat(lines, ",\n") .. "\n}\n"
end

---@param row lucl.Row
---@return table
local function plain_row(row)
  local copy = json.object(row)
  copy.params, copy.metrics, copy.key = json.object(row.params), row.metrics and json.object(row.metrics), nil
  return copy
end

---@param members table[]
---@param sweep lucl.Results
local function add_sweep(members, sweep)
  for _, field in ipairs(saved.FIELDS) do
    local value = sweep[field]
    members[#members + 1] =
      { field, (field == "values" or field == "baseline") and value and json.object(value) or value }
  end
  members[#members + 1] = { "counts", json.object(sweep.counts) }
  members[#members + 1] = { "best", sweep.best and plain_row(sweep.best) }
  members[#members + 1] = { "gain", sweep.gain }
  members[#members + 1] = { "gain_ci", sweep.gain_ci }
  for _, field in ipairs { "winners", "ties", "rows" } do
    members[#members + 1] = { field, sweep[field], each = plain_row }
  end
end

---@param sweep lucl.Results
---@return string
function json.render(sweep)
  local benches = sweep.benches
  local kind = benches and (benches[2] and "compare" or "bench") or "sweep"
  local members = { { "format", saved.FORMAT }, { "version", saved.VERSION }, { "kind", kind } }
  if not benches then
    add_sweep(members, sweep)
  elseif benches[2] then
    members[4] = { "benches", benches, each = json.object }
  else
    local names = {}
    for name in pairs(benches[1]) do
      names[#names + 1] = name
    end
    table.sort(names)
    for _, name in ipairs(names) do
      members[#members + 1] = { name, benches[1][name] }
    end
  end
  return json.document(members)
end

return json
