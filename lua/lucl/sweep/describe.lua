-- What is said of a sweep before it starts: the header of its results, its first notes, and a line for the terminal.
local parameters = require "lucl.sweep.parameters"
local results = require "lucl.results"
local text = require "lucl.text"

local describe = {}

local LISTED_POINTS = 8
local RULED_OUT = "where rules out every configuration at %s, so there is no winner there."

---@param given lucl.Sweep
---@return string?
local function name_of(given)
  local kernel, source = given.kernel, given.source
  if given.name then return given.name end
  if type(kernel) == "string" then return kernel end
  if given.file then return given.file:match "[^/]*$" end
  if type(source) ~= "string" then return nil end
  local names = {}
  for name in source:gmatch "kernel%s+void%s+([%w_]+)" do
    names[#names + 1] = name
  end
  return names[1] and table.concat(names, "+", 1, math.min(#names, 3))
end

---@param context lucl.sweep.Context
---@param kinds lucl.sweep.Kind[]
---@return table
function describe.header(context, kinds)
  local sweep, given = context.definition, context.definition.given
  local plan = sweep.shard and context.planner:plan()
  local header = {
    name = name_of(given),
    params = sweep.params,
    axes = sweep.axes,
    values = sweep.values,
    devices = {},
    source = context.planner:describe_source(),
    objective = sweep.objective,
    metrics = sweep.metrics,
    baseline = given.baseline,
    verified = sweep.verified,
    seed = given.seed,
    size = sweep.size,
    started = os.date "!%Y-%m-%dT%H:%M:%SZ",
    shard = sweep.shard,
    plan = plan,
    ruled_out = sweep.ruled_out[1] and sweep.ruled_out,
  }
  for i, kind in ipairs(kinds) do
    header.devices[i] = kind.facts
  end
  return header
end

---Notes the problems that show before any work.
---@param context lucl.sweep.Context
---@param kinds lucl.sweep.Kind[]
function describe.add_notes(context, kinds)
  local sweep = context.definition
  local labels = {}
  for i = 1, math.min(#sweep.ruled_out, LISTED_POINTS) do
    labels[i] = results.label(sweep.ruled_out[i])
  end
  if #sweep.ruled_out > #labels then table.insert(labels, ("and %d more"):format(#sweep.ruled_out - #labels)) end
  if labels[1] then context.rows:note(RULED_OUT:format(table.concat(labels, "; "))) end
  for _, note in ipairs(parameters.check(sweep, context.planner)) do
    context.rows:note(note)
  end
  for _, kind in ipairs(kinds) do
    local note = "The driver adds options to every build, which headers and flags written from these results lack: %s"
    if kind.added_options then context.rows:note(note:format(text.printable(kind.added_options))) end
  end
end

---@param header table
---@param kinds lucl.sweep.Kind[]
---@param total integer
---@param resumed integer
---@return string
function describe.announcement(header, kinds, total, resumed)
  local names = {}
  for i, kind in ipairs(kinds) do
    names[i] = (#kind.devices > 1 and #kind.devices .. " × " or "") .. kind.facts.name
  end
  local whole = header.size * #kinds
  return ("Sweeping %s%s%s on %s%s"):format(
    header.name and header.name .. ": " or "",
    total < whole and text.count(total) .. " of " or "",
    text.plural(math.max(whole, total), "configuration"),
    table.concat(names, " and "),
    resumed > 0 and (" (%s from the journal)"):format(text.count(resumed)) or ""
  )
end

return describe
