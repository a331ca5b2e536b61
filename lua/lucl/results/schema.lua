-- The fields of a row and of a sweep: the shape of each in a stored file, and how each is treated. No number that
-- `json.decode` gives is infinite.
local tables = require "lucl.tables"

local schema = {}

local next, type = next, type -- every row of a large file passes through here

---@alias lucl.Value integer|number|string|boolean
---@alias lucl.Point table<string, any> A value for each parameter and axis
---@alias lucl.RowStatus "ok"|"build"|"launch"|"wrong"|"overrun"|"crash"|"timeout"

---@class lucl.OutputError The largest differences from what was expected. A stored one lacks those that are infinite
---@field absolute number
---@field relative number
---@field ulps number

---@class lucl.Row
---@field params lucl.Point The parameters and the axes
---@field status lucl.RowStatus
---@field device integer? An index into the results' devices
---@field message string? Why it failed
---@field median number? Seconds
---@field ci lucl.Interval? 95%, of the median
---@field min number?
---@field mean number? Where another tuner recorded that
---@field net number? The median less `overhead`
---@field overhead number? What an empty kernel reads
---@field wall number? The median by the host's clock
---@field wall_ci lucl.Interval?
---@field error lucl.OutputError?
---@field registers integer?
---@field spills integer? Bytes
---@field local_memory integer? Bytes
---@field energy number? Joules a run
---@field energy_ci lucl.Interval?
---@field power number? Watts
---@field sensors table? The device's conditions while it was sampled
---@field restored boolean? Its arrays were put back before each timed run
---@field samples integer? How many were taken
---@field warnings {kind: string, message: string}[]?
---@field bytes number?
---@field flops number?
---@field items number?
---@field bandwidth number?
---@field throughput number?
---@field item_rate number?
---@field defines table<string, lucl.Value>? What was compiled, where that is not simply a parameter's value
---@field options string? The compiler's other options
---@field steps {defines: table<string, lucl.Value>?, options: string?}[]? Those two for each step, where they differ
---@field metrics table<string, any>?
---@field score number? The objective's value
---@field score_ci lucl.Interval?
---@field finalist boolean? Measured again, interleaved with the other finalists
---@field first table? A finalist's first measurement
---@field tied boolean? The finals could not tell it from the best
---@field ratio number? A finalist's time over the best one's
---@field ratio_ci lucl.Interval?
---@field elapsed number? Seconds of sweeping when it was finished
---@field build_time number?
---@field limits number[]? The `timeout` and `build_timeout` under which it timed out
---@field transient boolean? It failed for lack of disk or memory, and is not kept in a journal
---@field output_id string? Equal for rows that gave the same outputs, or that agreed with each other
---@field unconfirmed boolean? A resumed sweep must try it again
---@field floats any[][]? Only in a file: see floats.lua
---@field resumed boolean? Taken from the journal
---@field key string? Its identity in the journal

schema.STATUSES = { "ok", "build", "launch", "wrong", "overrun", "crash", "timeout" }

schema.IS_STATUS = tables.set(schema.STATUSES)

---@alias lucl.schema.Shape string|fun(value: any): boolean The name of a type, or a function that judges a value

---@param value any
---@param shape lucl.schema.Shape
---@return boolean
local function fits(value, shape)
  if type(shape) == "function" then return shape(value) end
  return type(value) == shape
end

---@param value any
---@return boolean
local function integer(value)
  return math.type(value) == "integer"
end

---Makes a function that names a field which is missing or has another shape, if there is one.
---@param required table<string, lucl.schema.Shape>
---@param optional table<string, lucl.schema.Shape>?
---@return fun(value: table): string?
local function flaw_finder(required, optional)
  local needed, types, tests = tables.sorted_keys(required), {}, {}
  for name, shape in pairs(tables.copy(optional or {}, required)) do
    local by_name = type(shape) == "string" and types or tests
    by_name[name] = shape
  end
  return function(value)
    for i = 1, #needed do
      if value[needed[i]] == nil then return needed[i] end
    end
    for name, item in next, value do
      if types[name] and type(item) ~= types[name] or tests[name] and not tests[name](item) then return name end
    end
  end
end

---@param required table<string, lucl.schema.Shape>
---@param optional table<string, lucl.schema.Shape>?
---@return lucl.schema.Shape
local function object(required, optional)
  local find_flaw = flaw_finder(required, optional)
  return function(value)
    return type(value) == "table" and not find_flaw(value)
  end
end

---@param key_type string
---@param shape lucl.schema.Shape
---@return lucl.schema.Shape
local function each(key_type, shape)
  return function(value)
    if type(value) ~= "table" then return false end
    for key, item in pairs(value) do
      if type(key) ~= key_type or not fits(item, shape) then return false end
    end
    return true
  end
end

---@param value any
---@return boolean
local function scalar(value)
  return type(value) ~= "table"
end

---@param value any
---@return boolean
local function point(value)
  if type(value) ~= "table" then return false end
  for name, item in next, value do
    if type(name) ~= "string" or type(item) == "table" then return false end
  end
  return true
end

---@param value any
---@return boolean
local function interval(value)
  return type(value) == "table" and type(value[1]) == "number" and type(value[2]) == "number"
end

local names = each("number", "string")
local warnings = each("number", object { kind = "string", message = "string" })
-- stylua: ignore
local sensors = object({}, {
  clock = "number", memory_clock = "number", temperature = "number", power = "number",
  power_limit = "number", busy = "number",
})
local peak = object({}, { bandwidth = "number", flops = "number" })
local device = object(
  { name = "string" },
  { platform = "string", driver = "string", variant = "string", compute_units = "number" }
)
local devices = each("number", device)
local source = object({ digest = "string" }, { file = "string", headers = names, options = "string" })

---@class lucl.schema.Field
---@field [1] string Its name
---@field [2] lucl.schema.Shape? Without one, it is not checked
---@field final boolean? The finals replace it
---@field revisable boolean? It may change in a reused row, with nothing measured again
---@field unrecorded boolean? A journal leaves it out: it follows from the rest, or belongs to one run
---@field relative boolean? It holds only beside the winner of its finals
---@field bench boolean? A bench has it too, under the same name
---@field t4 boolean? T4 has a place for it, or it is left out there
---@field ending boolean? Known only when the sweep ends
---@field replayed boolean? A replay keeps the recorded sweep's

---@type lucl.schema.Field[]
local ROW = {
  { "params", point, t4 = true },
  { "status", "string" },
  { "device", integer, t4 = true },
  { "message", "string", t4 = true },
  { "median", "number", final = true, bench = true, t4 = true },
  { "ci", interval, final = true, bench = true, t4 = true },
  { "min", "number", final = true, bench = true },
  { "mean", "number" },
  { "net", "number", final = true, bench = true },
  { "overhead", "number", final = true, bench = true },
  { "wall", "number", final = true, bench = true },
  { "wall_ci", interval, final = true },
  { "error", object({}, { absolute = "number", relative = "number", ulps = "number" }) },
  { "registers", "number" },
  { "spills", "number" },
  { "local_memory", "number" },
  { "energy", "number", final = true, bench = true },
  { "energy_ci", interval, final = true, bench = true },
  { "power", "number", final = true, bench = true },
  { "sensors", sensors, final = true, bench = true },
  { "restored", "boolean", final = true, bench = true },
  { "samples", integer, final = true },
  { "warnings", warnings, final = true, bench = true },
  { "bytes", "number", revisable = true, bench = true },
  { "flops", "number", revisable = true, bench = true },
  { "items", "number", revisable = true, bench = true },
  { "bandwidth", "number", unrecorded = true, t4 = true },
  { "throughput", "number", unrecorded = true, t4 = true },
  { "item_rate", "number", unrecorded = true, t4 = true },
  { "defines", point, revisable = true },
  { "options", "string", revisable = true },
  { "steps", each("number", object({}, { defines = point, options = "string" })), revisable = true },
  { "metrics", point, final = true, revisable = true },
  { "score", unrecorded = true, t4 = true },
  { "score_ci", interval, final = true, revisable = true },
  { "finalist", relative = true },
  { "first", relative = true, t4 = true },
  { "tied", "boolean", final = true, relative = true },
  { "ratio", "number", final = true, relative = true, bench = true },
  { "ratio_ci", interval, final = true, relative = true, bench = true },
  { "elapsed", "number" },
  { "build_time", "number", t4 = true },
  { "limits", interval },
  { "output_id", "string", revisable = true },
  { "unconfirmed", "boolean", revisable = true },
  { "resumed", unrecorded = true, t4 = true },
}

---@type lucl.schema.Field[]
local SWEEP = {
  { "elapsed", "number", ending = true },
  { "stopped", "string", ending = true },
  { "unfinished", each("number", integer), ending = true },
  { "damaged", integer, ending = true, replayed = true },
  { "name", "string", replayed = true },
  { "params", names, replayed = true },
  { "axes", names, replayed = true },
  { "values", each("string", each("number", scalar)), replayed = true },
  { "devices", devices, replayed = true },
  { "source", source, replayed = true },
  { "objective", object { name = "string", goal = "string" }, replayed = true },
  { "set_aside", "string", replayed = true },
  { "metrics", names, replayed = true },
  { "baseline", point, replayed = true },
  { "ruled_out", each("number", point), replayed = true },
  { "verified", replayed = true },
  { "unchecked", "string", replayed = true },
  { "exact_axes", names, replayed = true },
  { "multiples", each("string", integer), replayed = true },
  { "lacks_defines", "boolean", replayed = true },
  { "release", "string", replayed = true },
  { "strategy" },
  { "seed" },
  { "size", integer },
  { "started" },
  { "shard", object { index = integer, count = integer }, replayed = true },
  { "notes", names, replayed = true },
}

---@param fields lucl.schema.Field[]
---@param flag string? Without one, every field
---@param wanted boolean?
---@return string[]
local function names_where(fields, flag, wanted)
  local found = {}
  for _, field in ipairs(fields) do
    if not flag or (field[flag] or false) == wanted then table.insert(found, field[1]) end
  end
  return found
end

-- The names of a row's fields, by flag.
schema.FINAL = names_where(ROW, "final", true)
schema.REVISABLE = names_where(ROW, "revisable", true)
schema.UNRECORDED = names_where(ROW, "unrecorded", true)
schema.RELATIVE = names_where(ROW, "relative", true)
schema.BEYOND_T4 = names_where(ROW, "t4", false)
schema.BENCH = names_where(ROW, "bench", true)

-- The names of a sweep's fields: all that are saved, those of a `sweep` record, and those that a replay keeps.
schema.SWEEP = names_where(SWEEP)
schema.HEADER = names_where(SWEEP, "ending", false)
schema.REPLAYED = names_where(SWEEP, "replayed", true)

local ROW_SHAPES, SWEEP_SHAPES = {}, { plan = "string", reused = names }
for fields, shapes in pairs { [ROW] = ROW_SHAPES, [SWEEP] = SWEEP_SHAPES } do
  for _, field in ipairs(fields) do
    shapes[field[1]] = field[2]
  end
end
local BENCH_SHAPES = tables.copy(ROW_SHAPES, { samples = each("number", "number"), device = device, peak = peak })

-- By the required and the optional fields of each kind of record.
local RECORDS = {
  sweep = flaw_finder({ params = names, axes = names, devices = devices }, SWEEP_SHAPES),
  start = flaw_finder { key = "string" },
  row = flaw_finder({ key = "string", params = point, status = "string", device = integer }, ROW_SHAPES),
  revision = flaw_finder({ key = "string" }, ROW_SHAPES),
  reused = flaw_finder { keys = names },
  stale = flaw_finder { keys = names },
  finals = flaw_finder { rows = each("number", object({ key = "string", median = "number" }, ROW_SHAPES)) },
  ["end"] = flaw_finder({ stopped = "string" }, SWEEP_SHAPES),
}
local find_bench_flaw = flaw_finder({ median = "number" }, BENCH_SHAPES)

---@param kind any
---@return boolean
function schema.is_record(kind)
  return RECORDS[kind] ~= nil
end

---A field of a stored record that is missing or not valid, if there is one.
---@param kind string A journal's kind of record, or "bench"
---@param record table
---@return any name
function schema.find_flaw(kind, record)
  if kind == "bench" then return find_bench_flaw(record) end
  local flaw = RECORDS[kind](record)
  if flaw or kind ~= "row" then return flaw end
  if not schema.IS_STATUS[record.status] then return "status" end
  if record.status == "ok" and not record.median then return "median" end
end

return schema
