-- The records of a journal, one at a time: how they are spelled, and the shape that each kind must have.
local json = require "dkjson"

local records = {}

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
function records.encode(record)
  local spelled = spell(record)
  for _, name in ipairs(type(record) == "table" and OBJECTS[record.type] or {}) do
    if spelled[name] then setmetatable(spelled[name], { __jsontype = "object" }) end
  end
  return json.encode(spelled, { keyorder = KEY_ORDER }) .. "\n"
end

---@param line string
---@return table?
function records.decode(line)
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
function records.fits(kind, record)
  return fits(record, SHAPES[kind])
end

---@param kind any
---@return boolean
function records.knows(kind)
  return SHAPES[kind] ~= nil
end

return records
