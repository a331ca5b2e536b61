-- The file that `lucl tune` writes and `lucl run` applies. docs/capture.md describes it.
local errors = require "lucl.errors"
local files = require "lucl.files"
local json = require "lucl.json"
local tables = require "lucl.tables"

local tuned = {}

local FORMAT, VERSION, LARGEST = "lucl-tuned", 1, 16 << 20

---Digests are 16 hexadecimal digits.
---@class lucl.TunedEntry: lucl.layer.Range
---@field kernel string
---@field device {name: string, driver: string}
---@field program string Of the source and the options
---@field binaries string[]? Of the binaries that the program made from those, for its cache
---@field headers {path: string, digest: string?}[]? Without a digest, no file may be there
---@field tuned_size integer[]? Absent only while lucl tune has not found one
---@field gain number? Of the kernel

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
      and not header.path:find "%z"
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

---The entries that a save to this path must keep. Raises unless the path is free, or holds a sound tuned file.
---@param path string
---@return lucl.TunedEntry[]
function tuned.existing(path)
  files.check(path, { ".json" })
  local bytes = files.kind(path) == "file" and read(path) or ""
  if bytes == "" then return {} end
  if not bytes:find '"format"%s*:%s*"lucl%-tuned"' then
    errors.raise("cannot save %s: that would overwrite a file that lucl tune did not write", path)
  end
  return tuned.load(path)
end

---A key that is equal for entries that apply to the same launches.
---@param entry lucl.TunedEntry
---@return string
function tuned.identity(entry)
  local sizes = {}
  for i, list in ipairs { entry.global_size, entry.offset or {}, entry.local_size or {} } do
    sizes[i] = ("%d "):rep(#list):format(table.unpack(list))
  end
  return json.encode { entry.kernel, entry.program:lower(), entry.device.name, entry.device.driver, sizes }
end

---Saves these entries, and those of the file that are for other launches.
---@param path string
---@param program string Its name
---@param entries lucl.TunedEntry[]
---@param rejected lucl.TunedEntry[]? The launches for which the file must have no entry
---@return integer kept, integer removed The numbers of the file's entries, not counting those replaced
function tuned.update(path, program, entries, rejected)
  local fate, all, removed = {}, {}, 0
  for _, entry in ipairs(rejected or {}) do
    fate[tuned.identity(entry)] = "removed"
  end
  for _, entry in ipairs(entries) do
    fate[tuned.identity(entry)] = "replaced"
  end
  -- In place of a file that the program uses, files.replace takes another name.
  for _, entry in ipairs(pcall(files.refuse_input, path) and tuned.existing(path) or {}) do
    if not fate[tuned.identity(entry)] then table.insert(all, entry) end
    if fate[tuned.identity(entry)] == "removed" then removed = removed + 1 end
  end
  local kept = #all
  table.move(entries, 1, #entries, kept + 1, all)
  local function rounded(entry)
    return tables.copy(
      entry,
      { gain = math.type(entry.gain) == "float" and math.floor(entry.gain * 1000 + 0.5) / 1000 or nil }
    )
  end
  local members =
    { { "format", FORMAT }, { "version", VERSION }, { "command", program }, { "entries", all, each = rounded } }
  files.replace(path, json.document(members))
  return kept, removed
end

---The rules that make the layer apply these entries. A rule's number is its entry's position.
---@param entries lucl.TunedEntry[]
---@return lucl.layer.Rule[]
function tuned.rules(entries)
  local rules = {}
  for number, entry in ipairs(entries) do
    local common = { action = "resize", number = number, kernel = entry.kernel, device = entry.device, range = entry }
    common.local_size = entry.tuned_size
    local headers = {}
    for i, header in ipairs(entry.headers or {}) do
      headers[i] = { path = header.path, digest = tonumber(header.digest or "0", 16) }
    end
    table.insert(rules, tables.copy(common, { program = tonumber(entry.program, 16), headers = headers }))
    for _, binary in ipairs(entry.binaries or {}) do
      table.insert(rules, tables.copy(common, { program = tonumber(binary, 16) }))
    end
  end
  return rules
end

---As in "blur over 640×360".
---@param entry lucl.TunedEntry
---@return string
function tuned.label(entry)
  return ("%s over %s"):format(entry.kernel, table.concat(entry.global_size, "×"))
end

return tuned
