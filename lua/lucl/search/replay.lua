--- `cl.replay`: a sweep whose measurements are looked up in a file, so that strategies can be tried without a device.

local Space = require "lucl.search.space"
local errors = require "lucl.errors"
local objectives = require "lucl.results.objective"
local options = require "lucl.options"
local readers = require "lucl.results.readers"
local results = require "lucl.results"
local schema = require "lucl.results.schema"
local search = require "lucl.search"
local tables = require "lucl.tables"
local text = require "lucl.text"

---@class lucl.ReplayOptions: lucl.SearchSettings, lucl.ReadOptions
---@field file string
---@field quiet? boolean

---@class lucl.ReplayResults: lucl.Results
---@field optimum lucl.Row? The file's best row, for the same axis point as `best`
---@field fraction number? How near the search came to the optimum, from 0 to 1: the mean over devices and axis points

local RULES = tables.copy(readers.HINT_RULES, {
  file = "string",
  strategy = "any",
  seed = "any",
  budget = "any",
  quiet = "boolean", -- as for a sweep; a replay prints nothing either way
})

--- The recorded rows of one device and one axis point.
---@class lucl.RecordedPart
---@field space lucl.Space
---@field rows lucl.Row[] by index into the space
---@field winner lucl.Row?
---@field optimum lucl.Row?

--- A file, read once to be replayed any number of times.
---@class lucl.Recording
---@field recorded lucl.Results
---@field parts lucl.RecordedPart[]
---@field size integer
local Recording = {}
Recording.__index = Recording

--- Values are sorted so that a replay depends neither on the file's format nor on the order of its rows.
---@param a lucl.Value
---@param b lucl.Value
---@return boolean
local function comes_before(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  if type(a) == "boolean" then return not a and b == true end
  return a < b
end

--- Of a point's repeated rows, the middle one of those that worked.
---@param rows lucl.Row[]
---@param objective lucl.Objective
---@return lucl.Row
local function typical(rows, objective)
  local working = {}
  for _, row in ipairs(rows) do
    if objectives.eligible(row) then working[#working + 1] = row end
  end
  table.sort(working, function(a, b)
    return objectives.cost(a, objective) < objectives.cost(b, objective)
  end)
  return working[(#working + 1) // 2] or rows[1]
end

---@param group lucl.Group
---@param recorded lucl.Results
---@return lucl.RecordedPart
local function part_of(group, recorded)
  local points, params = {}, {}
  for position, row in ipairs(group.rows) do
    points[position] = row.params
  end
  for _, name in ipairs(recorded.params) do
    local values, seen = {}, {}
    for _, point in ipairs(points) do
      local value = point[name]
      if not seen[value] then
        values[#values + 1] = value
        seen[value] = true
      end
    end
    table.sort(values, comes_before)
    params[name] = values
  end
  local space, rows, repeats = Space.of_points(points, params), {}, {}
  for _, row in ipairs(group.rows) do
    local index = space:find(row.params) --[[@as integer]]
    repeats[index] = repeats[index] or {}
    table.insert(repeats[index], row)
  end
  for index, list in ipairs(repeats) do
    rows[index] = list[2] and typical(list, recorded.objective) or list[1]
  end
  local optimum = objectives.best(rows, recorded.objective)
  return { space = space, rows = rows, winner = group.best, optimum = optimum }
end

---@param settings lucl.ReplayOptions of which only the file and its hints count
---@return lucl.Recording
local function load(settings)
  errors.expect(settings.file, "string", "replay: file")
  local path = settings.file
  local recorded = readers.read(path, settings)
  if recorded.benches then errors.raise("%s holds a bench, and not a sweep", path) end
  if #recorded.rows == 0 then errors.raise("%s holds no configurations", path) end
  for _, name in ipairs(results.variables(recorded)) do
    for _, row in ipairs(recorded.rows) do
      if row.params[name] == nil then errors.raise("%s: the row %s lacks %s", path, results.label(row.params), name) end
    end
  end
  local parts, size = {}, 0
  for position, group in ipairs(recorded.groups) do
    parts[position] = part_of(group, recorded)
    size = size + #parts[position].space
  end
  recorded.name = recorded.name or path:match "[^/]*$"
  if size < #recorded.rows then
    local note = "Rows that repeat a point: %s. Each point has the middle one of its times."
    table.insert(recorded.notes, note:format(text.count(#recorded.rows - size)))
  end
  return setmetatable({ recorded = recorded, parts = parts, size = size }, Recording)
end

--- A ratio of two scores, the worse over the better, where they have one.
---@param found lucl.Row?
---@param optimum lucl.Row
---@return number
local function fraction_of(found, optimum)
  if not found then return 0 end
  if found.score == optimum.score then return 1 end
  local ratio = found.score / optimum.score
  return ratio > 0 and math.min(ratio, 1 / ratio) or 0
end

--- Searches one part until the recorded times add up to `deadline`, and appends its rows to `fields`.
---@param part lucl.RecordedPart
---@param settings lucl.SearchSettings
---@param fields table
---@param deadline number
---@return lucl.Row? found the best of the recorded rows that were tried
function Recording:search(part, settings, fields, deadline)
  local recorded, rows = self.recorded, fields.rows
  local searching = search.new {
    space = part.space,
    strategy = settings.strategy,
    seed = settings.seed,
    budget = settings.budget,
    maximize = objectives.maximizes(recorded.objective),
  }
  local first, originals, met_winner = #rows + 1, {}, false
  for index in searching.ask, searching do
    local original = part.rows[index]
    local row = tables.deep_copy(original)
    fields.elapsed = fields.elapsed + (row.build_time or 0) + (row.median or 0) * (row.samples or 1)
    row.elapsed = fields.elapsed
    row.resumed, row.key = nil, nil
    rows[#rows + 1] = row
    originals[#originals + 1] = original
    met_winner = met_winner or original == part.winner
    searching:tell(index, objectives.eligible(original) and row.score or nil)
    if fields.elapsed >= deadline then break end
  end
  if not met_winner then
    for position = first, #rows do
      for _, name in ipairs(schema.RELATIVE) do
        rows[position][name] = nil
      end
    end
  end
  local tried = #rows - first + 1
  if tried < searching.total and fields.elapsed >= deadline then
    fields.stopped = "seconds"
  elseif tried == searching.total and tried < #part.space and fields.stopped == "complete" then
    fields.stopped = "count"
  end
  fields.strategy = searching.name
  return (objectives.best(originals, recorded.objective))
end

---@param settings lucl.SearchSettings
---@return lucl.ReplayResults
function Recording:replay(settings)
  local recorded, seconds = self.recorded, (settings.budget or {}).seconds or math.huge
  local fields =
    { rows = {}, seed = math.tointeger(settings.seed or 1), size = self.size, elapsed = 0, stopped = "complete" }
  for _, name in ipairs(schema.REPLAYED) do
    fields[name] = tables.deep_copy(recorded[name])
  end
  local sum, count, optimum = 0, 0, nil
  for position, part in ipairs(self.parts) do
    local deadline = fields.elapsed + (seconds - fields.elapsed) / (#self.parts - position + 1)
    local found = self:search(part, settings, fields, deadline)
    if part.optimum then
      sum = sum + fraction_of(found, part.optimum)
      count = count + 1
      if (optimum or part.optimum).device == part.optimum.device then optimum = part.optimum end
    end
  end
  if optimum then
    fields.optimum = tables.deep_copy(optimum)
    fields.fraction = sum / count
    local note = "Replayed from recorded times: the search reached %.1f%% of the optimum."
    table.insert(fields.notes, note:format(math.floor(1000 * fields.fraction) / 10))
  end
  return results.new(fields) --[[@as lucl.ReplayResults]]
end

---@class lucl.replay
---@field load fun(settings: lucl.ReplayOptions): lucl.Recording
---@overload fun(settings: lucl.ReplayOptions): lucl.ReplayResults
local replay = setmetatable({ load = load }, {
  __call = function(_, settings)
    errors.expect(settings, "table", "replay's argument")
    options.check(settings, RULES, "replay", "replay: %s")
    search.check(settings)
    return load(settings):replay(settings)
  end,
})

return replay
