-- The file that `lucl tune` writes and `lucl run` applies. docs/formats.md describes it.
local errors = require "lucl.errors"
local files = require "lucl.files"
local json = require "lucl.json"
local tables = require "lucl.tables"

local tuned = {}

local FORMAT, VERSION, LARGEST = "lucl-tuned", 1, 16 << 20

---Digests are 16 hexadecimal digits.
---@class lucl.TunedEntry: lucl.capture.Range
---@field kernel string
---@field device {name: string, driver: string}
---@field program string Of the source and the options
---@field binaries string[]? Of the binaries that the program made from those, for its cache
---@field headers {path: string, digest: string?}[]? Without a digest, no file may be there
---@field tuned_size integer[]
---@field gain number? Of the kernel, in the program

---@param digest integer
---@return string
function tuned.spell(digest)
  return ("%016x"):format(digest)
end

---@param path string
---@return string
local function read(path)
  local file <close>, why = io.open(path, "rb")
  if not file then return errors.raise("cannot read %s", why) end
  local bytes, problem = file:read(LARGEST + 1)
  if problem then errors.raise("cannot read %s: %s", path, problem) end
  return bytes or ""
end

---Raises unless the path is free, or holds a tuned file. The program itself is an easy slip.
---@param path string
function tuned.check_path(path)
  files.check(path, { ".json" })
  local existing = files.kind(path) == "file" and read(path) or ""
  if existing ~= "" and not existing:find '"format"%s*:%s*"lucl%-tuned"' then
    errors.raise("cannot save %s: that would overwrite a file that lucl tune did not write", path)
  end
end

---@param path string
---@param command string
---@param entries lucl.TunedEntry[]
function tuned.save(path, command, entries)
  tuned.check_path(path)
  local function itself(entry)
    return entry
  end
  local members =
    { { "format", FORMAT }, { "version", VERSION }, { "command", command }, { "entries", entries, each = itself } }
  files.replace(path, json.document(members))
end

---@param list any
---@param accepts fun(item: any, position: integer): any
---@return boolean
local function is_list(list, accepts)
  if type(list) ~= "table" or next(list) and list[1] == nil then return false end
  for i, item in ipairs(list) do
    if not accepts(item, i) then return false end
  end
  return true
end

---@param value any
---@return boolean
local function is_digest(value)
  return type(value) == "string" and #value == 16 and not value:find "%X" and value:find "[^0]" ~= nil
end

---@param entry any
---@return string? field The first that is wrong
local function wrong_field(entry)
  if type(entry) ~= "table" or type(entry.kernel) ~= "string" then return "kernel" end
  local device = entry.device
  if type(device) ~= "table" or type(device.name) ~= "string" or type(device.driver) ~= "string" then
    return "device"
  end
  if not is_digest(entry.program) then return "program" end
  if not is_list(entry.binaries or {}, is_digest) then return "binaries" end
  local function is_header(header)
    return type(header) == "table"
      and type(header.path) == "string"
      and #header.path < 4096
      and (header.digest == nil or is_digest(header.digest))
  end
  if not is_list(entry.headers or {}, is_header) then return "headers" end
  for _, field in ipairs { "global_size", "tuned_size", "local_size", "offset" } do
    local sizes, least = entry[field], field == "offset" and 0 or 1
    local function is_size(size, axis)
      if type(size) ~= "number" or not math.tointeger(size) or size < least or axis > 3 then return false end
      return field ~= "tuned_size" or entry.global_size[axis] and entry.global_size[axis] % size == 0
    end
    local is_optional = field == "local_size" or field == "offset"
    if sizes ~= nil or not is_optional then
      if not is_list(sizes, is_size) or #sizes == 0 or #sizes ~= #entry.global_size then return field end
    end
  end
end

---@param path string
---@return lucl.TunedEntry[]
function tuned.load(path)
  local bytes = read(path)
  if #bytes > LARGEST then errors.raise("%s is larger than 16 MiB, the limit for a tuned file", path) end
  if bytes:find "%z" then errors.raise("%s is binary or UTF-16, and not a file that lucl tune wrote", path) end
  local document, problem = json.decode((bytes:gsub("^\u{FEFF}", "")))
  if type(document) ~= "table" or document.format ~= FORMAT then
    errors.raise("%s is not a file that lucl tune wrote%s", path, problem and ": " .. problem or "")
  elseif document.version ~= VERSION then
    errors.raise("%s is of version %s, and this lucl reads version %d", path, errors.show(document.version), VERSION)
  elseif not is_list(document.entries, type) then
    errors.raise("%s is damaged: it has no list of entries", path)
  end
  for i, entry in ipairs(document.entries) do
    local field = wrong_field(entry)
    local hint = field == "tuned_size" and "; it must divide global_size" or ""
    if field then errors.raise("%s: the %s of entry %d is missing or wrong%s", path, field, i, hint) end
  end
  return document.entries
end

---What the layer must be told. Each is numbered by its position in `entries`.
---@param entries lucl.TunedEntry[]
---@return lucl.capture.Entry[]
function tuned.plan(entries)
  local planned = {}
  for number, entry in ipairs(entries) do
    local common = { number = number, kernel = entry.kernel, device = entry.device, range = entry }
    common.local_size = entry.tuned_size
    local headers = {}
    for i, header in ipairs(entry.headers or {}) do
      headers[i] = { path = header.path, digest = tonumber(header.digest or "0", 16) }
    end
    table.insert(planned, tables.copy(common, { program = tonumber(entry.program, 16), headers = headers }))
    for _, binary in ipairs(entry.binaries or {}) do
      table.insert(planned, tables.copy(common, { program = tonumber(binary, 16) }))
    end
  end
  return planned
end

---As in "blur over 640×360".
---@param kernel string
---@param range lucl.capture.Range
---@return string
function tuned.label(kernel, range)
  return ("%s over %s"):format(kernel, table.concat(range.global_size, "×"))
end

return tuned
