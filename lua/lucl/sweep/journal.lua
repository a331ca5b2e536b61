-- The journal's format (see docs/formats.md): reading a file of records, and spelling one record.
local errors = require "lucl.errors"
local json = require "dkjson"
local results = require "lucl.sweep.results"

local journal = {
  VERSION = 1,
  HEADER = '{"format":"lucl-journal","version":1}\n',
  -- The fields of results that a `sweep` record carries.
  -- stylua: ignore
  FIELDS = {
    "name", "params", "axes", "values", "devices", "source", "objective", "metrics", "baseline", "verified",
    "strategy", "seed", "size", "started", "shard", "notes",
  },
}

---@class lucl.journal.Run One run of a sweep
---@field header table Its `sweep` record
---@field keys string[] The rows that it reused, then those that it wrote
---@field finals table<string, table> The finalists' second measurements, by key
---@field ending table? Its `end` record

---@class lucl.journal.Contents
---@field runs lucl.journal.Run[]
---@field rows table<string, lucl.Row> By key
---@field order string[] The rows' keys, oldest first
---@field devices table<string, lucl.DeviceKind> Each row's device, by key
---@field unfinished table<string, integer> How often a run died while this key was in flight
---@field damaged integer[] The numbers of the lines that could not be read, but for those that a crash cut short
---@field preamble string What must be written before another record can follow

-- stylua: ignore
local KEY_ORDER = {
  "type", "key", "name", "params", "axes", "values", "status", "median", "ci", "min", "samples", "message", "kind",
  "platform", "driver", "device", "devices", "bytes", "flops", "metrics", "elapsed",
}

-- The fields that are objects even when they are empty.
local OBJECTS = { sweep = { "values", "baseline" }, row = { "params", "metrics" }, revision = { "metrics" } }

local exact = {
  __tojson = function(self)
    return self[1]
  end,
}

---Prepares a value for dkjson, which by itself rounds floats to 14 digits, passes on bytes that are not UTF-8, and
---takes { n = 3 } for a list of three nulls.
---@param value any
---@return any
local function spell(value)
  if type(value) == "table" then
    local copy = {}
    for key, item in pairs(value) do
      copy[key] = spell(item)
    end
    if type(copy.n) == "number" then copy.n = setmetatable({ json.encode(copy.n) }, exact) end
    local metatable = getmetatable(value)
    return setmetatable(copy, type(metatable) == "table" and metatable.__jsontype and metatable or nil)
  elseif math.type(value) == "float" then
    if value ~= value or math.abs(value) == math.huge then return nil end
    if tonumber(tostring(value)) ~= value then
      local digits = ("%.17g"):format(value)
      return setmetatable({ digits:find "[.e]" and digits or digits .. ".0" }, exact)
    end
  elseif type(value) == "string" and not utf8.len(value) then
    return (value:gsub("[\128-\255]", "\u{FFFD}"))
  end
  return value
end

---A record as one line.
---@param record table
---@return string
function journal.encode(record)
  local spelled = spell(record)
  for _, name in ipairs(type(record) == "table" and OBJECTS[record.type] or {}) do
    if spelled[name] then setmetatable(spelled[name], { __jsontype = "object" }) end
  end
  return json.encode(spelled, { keyorder = KEY_ORDER }) .. "\n"
end

---@param line string
---@return table?
local function decode(line)
  local ok, record, stop = pcall(json.decode, line, 1, nil, nil, nil)
  if ok and type(record) == "table" and not line:find("%S", stop) then return record end
end

-- The shapes of records. A shape is the name of a type, or a function that judges a value.

---@alias lucl.journal.Shape string|fun(value: any): boolean

---@param value any
---@param shape lucl.journal.Shape
---@return boolean
local function fits(value, shape)
  if type(shape) == "function" then return shape(value) end
  return type(value) == shape or math.type(value) == shape
end

---@param required table<string, lucl.journal.Shape>
---@param optional table<string, lucl.journal.Shape>?
---@return lucl.journal.Shape
local function object(required, optional)
  return function(value)
    if type(value) ~= "table" then return false end
    for name, shape in pairs(required) do
      if not fits(value[name], shape) then return false end
    end
    for name, item in pairs(value) do
      if optional and optional[name] and not fits(item, optional[name]) then return false end
    end
    return true
  end
end

---@param key_type string
---@param shape lucl.journal.Shape
---@return lucl.journal.Shape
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
  return type(value) ~= "table" and value ~= math.huge and value ~= -math.huge
end

local STATUSES = {}
for _, status in ipairs(results.statuses) do
  STATUSES[status] = true
end

local names, point = each("number", "string"), each("string", scalar)
local interval = object { "number", "number" }
local MEASUREMENT = {
  median = "number",
  ci = interval,
  min = "number",
  samples = "integer",
  warnings = each("number", object { kind = "string", message = "string" }),
  bytes = "number",
  flops = "number",
  metrics = point,
  score_ci = interval,
  message = "string",
  elapsed = "number",
  build_time = "number",
  limits = interval,
  tied = "boolean",
  ratio = "number",
  ratio_ci = interval,
}

local SHAPES = {
  sweep = object({
    params = names,
    axes = names,
    devices = each("number", object({ name = "string" }, { platform = "string", driver = "string" })),
  }, {
    name = "string",
    values = each("string", each("number", scalar)),
    source = object({ digest = "string" }, { file = "string", headers = names, options = "string" }),
    objective = object { name = "string", goal = "string" },
    metrics = names,
    baseline = point,
    size = "integer",
    shard = object { index = "integer", count = "integer" },
    notes = names,
    plan = "string",
    reused = names,
  }),
  start = object { key = "string" },
  row = object({ key = "string", params = point, status = "string", device = "integer" }, MEASUREMENT),
  revision = object({ key = "string" }, MEASUREMENT),
  finals = object { rows = each("number", object({ key = "string", median = "number" }, MEASUREMENT)) },
  ["end"] = object({ stopped = "string" }, { elapsed = "number", notes = names }),
}

---Whether a record has the fields of its kind, with the right types.
---@param kind "sweep"|"start"|"row"|"revision"|"finals"|"end"
---@param record any
---@return boolean
function journal.fits(kind, record)
  return fits(record, SHAPES[kind])
end

---What a reused row may change without being measured again.
journal.REVISABLE = { "bytes", "flops", "metrics", "score_ci" }

---What the finals replace in a row.
journal.FINAL = { "median", "ci", "min", "samples", "warnings", "metrics", "score_ci", "tied", "ratio", "ratio_ci" }

---Takes in one record.
---@param contents lucl.journal.Contents
---@param record table
---@param flying table<string, true> The keys that were started and have no row yet
---@return boolean sound
local function apply(contents, record, flying)
  local kind, key, run = record.type, record.key, contents.runs[#contents.runs]
  -- A later release may add kinds of record; and journals joined with cat have more than one first line.
  if not SHAPES[kind] then return type(kind) == "string" or record.format ~= nil end
  if not fits(record, SHAPES[kind]) or not (run or kind == "sweep") then return false end
  record.type = nil
  if kind == "sweep" then
    contents.runs[#contents.runs + 1] = { header = record, keys = record.reused or {}, finals = {} }
    record.reused = nil
    for earlier in pairs(flying) do
      flying[earlier] = nil
    end
  elseif kind == "start" then
    flying[key], contents.unfinished[key] = true, (contents.unfinished[key] or 0) + 1
  elseif kind == "row" then
    local device = run.header.devices[record.device]
    if not (device and STATUSES[record.status]) or (record.status == "ok" and not record.median) then return false end
    if not contents.rows[key] then contents.order[#contents.order + 1] = key end
    contents.rows[key], contents.devices[key], run.keys[#run.keys + 1] = record, device, key
    flying[key], contents.unfinished[key] = nil, nil
  elseif kind == "revision" and contents.rows[key] then
    for _, field in ipairs(journal.REVISABLE) do
      contents.rows[key][field] = record[field]
    end
  elseif kind == "finals" then
    for _, final in pairs(record.rows) do
      run.finals[final.key] = final
    end
  elseif kind == "end" then
    run.ending = record
    for abandoned in pairs(flying) do
      contents.unfinished[abandoned] = contents.unfinished[abandoned] - 1
      flying[abandoned] = nil
    end
  end
  return true
end

---Reads no more than a first line can hold, so that a large file of another kind is refused at once.
---@param file file*
---@return table? header
---@return string start
local function read_header(file)
  local start = file:read(256) or ""
  local line = start:match "^[^\n]*\n?"
  file:seek("set", #line)
  local header = decode((line:gsub("^\u{FEFF}", "")))
  return header and header.format == "lucl-journal" and header or nil, start
end

---@param path string
---@return boolean
function journal.is_journal(path)
  local file <close> = io.open(path, "rb")
  return file ~= nil and read_header(file) ~= nil
end

---@return lucl.journal.Contents
function journal.empty()
  return { runs = {}, rows = {}, order = {}, devices = {}, unfinished = {}, damaged = {}, preamble = "" }
end

---@param path string
---@return lucl.journal.Contents
function journal.read(path)
  local file <close>, why = io.open(path, "rb")
  if not file then errors.raise("cannot read the journal %s", why) end
  ---@cast file file*
  local _, unreadable = file:read(0)
  if unreadable then errors.raise("cannot read the journal %s: %s", path, unreadable) end
  local contents = journal.empty()
  local header, start = read_header(file)
  if start == journal.HEADER:sub(1, #start) then
    contents.preamble = journal.HEADER:sub(#start + 1)
    return contents
  elseif not header then
    errors.raise("%s is not a lucl journal: its first line is not %s", path, journal.HEADER:sub(1, -2))
  elseif header.version ~= journal.VERSION then
    local message = "%s is a journal of version %s, and this lucl reads version %d: upgrade lucl"
    errors.raise(message, path, tostring(header.version), journal.VERSION)
  end
  local number, flying, suspects, last = 1, {}, {}, start
  for line in file:lines "L" do
    number, last = number + 1, line
    if line:find "%S" then
      local record = decode(line)
      local begins_run = record and record.type == "sweep"
      if record and apply(contents, record, flying) then
        if #suspects > 0 then
          if not begins_run then table.move(suspects, 1, #suspects, #contents.damaged + 1, contents.damaged) end
          suspects = {}
        end
      else
        table.insert(record and contents.damaged or suspects, number)
      end
    end
  end
  if last:sub(-1) ~= "\n" then contents.preamble = "\n" end
  return contents
end

---A sentence about the lines that could not be read, if there are any.
---@param contents lucl.journal.Contents
---@param path string
---@return string?
function journal.damage(contents, path)
  local count = #contents.damaged
  if count == 0 then return nil end
  local lines = count == 1 and "line %d is" or "line %d and %d more are"
  return ("%s: " .. lines .. " damaged and left out"):format(path, contents.damaged[1], count - 1)
end

---Replaces a row's measurement with that of the finals.
---@param row lucl.Row
---@param final table
function journal.apply_final(row, final)
  journal.undo_final(row)
  row.first, row.finalist = {}, true
  for _, field in ipairs(journal.FINAL) do
    row.first[field], row[field] = row[field], final[field]
  end
  if not row.first.metrics then row.first.score_ci = nil end -- it follows from the rest
end

---Gives a finalist its first measurement back.
---@param row lucl.Row
function journal.undo_final(row)
  local first = row.first
  for _, field in ipairs(first and journal.FINAL or {}) do
    row[field] = first[field]
  end
  row.first, row.finalist = nil, nil
end

---@param a table A `sweep` record
---@param b table
---@return boolean
function journal.same_source(a, b)
  return a.name == b.name and (a.source or {}).digest == (b.source or {}).digest
end

---The latest run, and for each other kind of device the latest run of the same source, without their stale rows.
---@param contents lucl.journal.Contents
---@param path string
---@return table fields What `results.new` takes
function journal.latest(contents, path)
  local latest = contents.runs[#contents.runs]
  if not latest then errors.raise("the journal %s holds no sweep yet", path) end
  local fields, index_of, taken = { rows = {} }, {}, {}
  for _, field in ipairs(journal.FIELDS) do
    fields[field] = latest.header[field]
  end
  fields.devices, fields.notes = {}, fields.notes or {}
  fields.notes[#fields.notes + 1] = journal.damage(contents, path)
  for position = #contents.runs, 1, -1 do
    local run, fresh = contents.runs[position], {}
    for _, device in ipairs(journal.same_source(run.header, latest.header) and run.header.devices or {}) do
      local kind = results.kind_of(device)
      if not index_of[kind] then
        fields.devices[#fields.devices + 1] = device
        index_of[kind], fresh[kind] = #fields.devices, true
      end
    end
    local kinds = setmetatable({}, {
      __index = function(cache, device)
        cache[device] = results.kind_of(device)
        return cache[device]
      end,
    })
    for _, key in ipairs(next(fresh) and run.keys or {}) do
      local row = contents.rows[key]
      local kind = row and kinds[contents.devices[key]]
      if fresh[kind] and not taken[key] then
        taken[key], row.device, fields.rows[#fields.rows + 1] = true, index_of[kind], row
        if run.finals[key] and row.status == "ok" then journal.apply_final(row, run.finals[key]) end
        fields.elapsed = math.max(fields.elapsed or 0, row.elapsed or 0)
      end
    end
  end
  if latest.ending then
    fields.stopped, fields.elapsed = latest.ending.stopped, latest.ending.elapsed or fields.elapsed
    table.move(latest.ending.notes or {}, 1, #(latest.ending.notes or {}), #fields.notes + 1, fields.notes)
  end
  return fields
end

---The results that a journal holds.
---@param path string
---@return lucl.Results
function journal.results(path)
  return results.new(journal.latest(journal.read(path), path))
end

return journal
