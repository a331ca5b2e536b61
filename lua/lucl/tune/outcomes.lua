-- Says what became of an entry's variants in a run, from the layer's counts.
local core = require "lucl.core"
local text = require "lucl.text"

local outcomes = {}

---@class lucl.TunedOutcome
---@field applied integer Launches that one of the entry's variants took
---@field by_variant integer[]
---@field own integer Launches of the tuned program and device that no variant took
---@field reasons string[] Why variants were passed over, or why the entry fitted no launch

-- In the order in which the layer checks them.
local MISSES = {
  { "range", "the range was another" },
  { "indivisible", "its groups did not divide the range" },
  { "hidden", "an argument was unset, or the program used clSetKernelExecInfo or an extension to set one" },
  { "scalar", "argument %d had another value" },
  { "overlap", "argument %d may have overlapped another" },
  { "not_built", "it could not be built: %s" },
  { "refused", "the driver refused the launch: %s" },
}
local STATUSES = { "it was first needed in a callback", "the program has global variables" }
local MISMATCHES = {
  { "headers", "a header has changed" },
  { "device", "it ran on another device, or another version of the driver" },
  {
    "program",
    "it was built from another source or with other options, or loaded from a binary that lucl has not seen",
  },
}

---@param entry lucl.TunedEntry
---@param position integer
---@return string
function outcomes.variant_label(entry, position)
  local variant = entry.variants[position]
  local size = not variant.name and variant.local_size
  return variant.label or type(size) == "table" and "groups of " .. table.concat(size, "×") or "variant " .. position
end

---@param tally lucl.layer.Tally
---@param miss string[]
---@return string
local function miss_text(tally, miss)
  local detail = tally.details[miss[1]] ---@type integer|string
  if miss[2]:find "%%s" then
    detail = STATUSES[detail] or core.driver_error(detail --[[@as integer]], "").name
  end
  return ("in %s, %s"):format(text.plural(tally.counts[miss[1]], "launch", "launches"), miss[2]:format(detail))
end

---@param entry lucl.TunedEntry
---@param next_tally fun(): lucl.layer.Tally Is called once for each variant
---@return lucl.TunedOutcome
function outcomes.of(entry, next_tally)
  local found, tally = { applied = 0, by_variant = {}, own = 0, reasons = {} }, nil
  for i in ipairs(entry.variants) do
    tally = next_tally()
    found.by_variant[i] = tally.counts.applied
    found.applied, found.own = found.applied + tally.counts.applied, found.own + tally.counts.fell_back
    for _, miss in ipairs(MISSES) do
      if tally.counts[miss[1]] > 0 then
        table.insert(found.reasons, ("%s: %s"):format(outcomes.variant_label(entry, i), miss_text(tally, miss)))
      end
    end
  end
  if found.applied > 0 or found.reasons[1] then return found end
  for _, mismatch in ipairs(MISMATCHES) do
    if assert(tally).counts[mismatch[1]] > 0 then table.insert(found.reasons, mismatch[2]) end
  end
  found.reasons[1] = found.reasons[1] or "it was not launched, or another entry took every launch"
  return found
end

return outcomes
