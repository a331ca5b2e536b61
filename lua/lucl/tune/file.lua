-- The file that `lucl tune` writes and `lucl run` applies. docs/tuned.md describes it, and tune/entry.lua its entries.
local build_cache = require "lucl.layer.build_cache"
local errors = require "lucl.errors"
local files = require "lucl.files"
local json = require "lucl.json"
local outcomes = require "lucl.tune.outcomes"
local schema = require "lucl.tune.entry"
local tables = require "lucl.tables"
local variants = require "lucl.layer.variants"

local tuned = {}

local FORMAT, VERSION, LARGEST = "lucl-tuned", 2, 16 << 20

---@param digest integer
---@return string
function tuned.spell(digest)
  return ("%016x"):format(digest)
end

---A scalar's bytes as a variant holds them.
---@param bytes string
---@return string
function tuned.hex(bytes)
  return (("%02x"):rep(#bytes):format(bytes:byte(1, -1)))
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

---@param entries any[] Of either version
---@param what string How messages name them
---@return lucl.TunedEntry[]
local function checked(entries, what)
  local sound = {}
  for i, entry in ipairs(entries) do
    sound[i] = schema.upgrade(entry)
    local fault = schema.fault(sound[i])
    if fault and sound[i] ~= entry then fault = fault:gsub("local_size of variant 1", "tuned_size") end
    if fault then errors.raise("%s: %s of entry %d is missing or wrong", what, fault, i) end
  end
  return sound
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
  elseif document.version ~= 1 and document.version ~= VERSION then
    errors.raise("%s is of version %s, and this lucl reads up to %d", path, errors.show(document.version), VERSION)
  elseif type(document.entries) ~= "table" or next(document.entries) and not document.entries[1] then
    errors.raise("%s is damaged: it has no list of entries", path)
  end
  return checked(document.entries, path)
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

---A key that is equal for entries of which one replaces the other.
---@param entry lucl.TunedEntry
---@param for_any_range boolean?
---@return string
function tuned.identity(entry, for_any_range)
  local key = { entry.kernel, entry.program:lower(), entry.device.name, entry.device.driver, entry.edited or "" }
  for _, field in ipairs(entry.global_size and not for_any_range and { "global_size", "offset", "local_size" } or {}) do
    local sizes = entry[field] or {}
    table.insert(key, ("%d "):rep(#sizes):format(table.unpack(sizes)))
  end
  return json.encode(key)
end

---Saves these entries, and those of the file that are for other launches. An entry with no range of its own
---stands for all of its kernel's.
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
    local own_fate = fate[tuned.identity(entry)] or fate[tuned.identity(entry, true)]
    if not own_fate then table.insert(all, entry) end
    if own_fate == "removed" then removed = removed + 1 end
  end
  local kept = #all
  table.move(checked(entries, "cannot save " .. path), 1, #entries, kept + 1, all)
  local listed = { "entries", all }
  function listed.each(entry)
    return entry
  end
  local document = json.document { { "format", FORMAT }, { "version", VERSION }, { "command", program }, listed }
  if #document > LARGEST then errors.raise("cannot save %s: it would pass 16 MiB, the limit for a tuned file", path) end
  files.replace(path, document)
  return kept, removed
end

---The source that the layer builds for a variant.
---@param entry lucl.TunedEntry
---@param variant lucl.Variant
---@return string
function tuned.text(entry, variant)
  local source, parts, done = assert(entry.source), {}, 0
  for i, insert in ipairs(variant.inserts or {}) do
    parts[i], done = source:sub(done + 1, insert.at) .. insert.text, insert.at
  end
  return table.concat(parts) .. source:sub(done + 1)
end

---The range that the layer launches in place of the program's. src/layer/variants.c does the same at each launch.
---@param variant lucl.Variant
---@param own lucl.layer.Range
---@return lucl.layer.Range? range None where the variant is not for this range
function tuned.range(variant, own)
  local assumes, items = variant.assumes, 1
  if #own.global_size ~= assumes.dimensions then return nil end
  for axis, size in ipairs(own.global_size) do
    items = items * size
    if assumes.global_size and assumes.global_size[axis] ~= size then return nil end
    for _, field in ipairs { "offset", "local_size" } do
      local wanted = assumes[field] or {}
      if wanted ~= "any" and (wanted[axis] or 0) ~= ((own[field] or {})[axis] or 0) then return nil end
    end
  end
  if items < (assumes.least_items or 1) or items > (assumes.most_items or items) then return nil end
  ---@param sizes any
  local function reordered(sizes)
    local moved = {}
    for axis, from in ipairs(variant.order or {}) do
      moved[axis] = sizes and sizes[from]
    end
    return sizes and tables.copy(sizes, moved)
  end
  local range = { global_size = variant.global_size, offset = variant.offset }
  if not range.global_size then range = { global_size = reordered(own.global_size), offset = reordered(own.offset) } end
  if variant.padded then range.offset = reordered(own.global_size) end
  local groups = variant.local_size --[[@as any]]
  range.local_size = groups ~= "driver" and (groups or reordered(own.local_size)) or nil
  for axis, group in ipairs(groups and range.local_size or {}) do
    if variant.coarsen then range.global_size[axis] = (range.global_size[axis] - 1) // variant.coarsen[axis] + 1 end
    local excess = -range.global_size[axis] % group
    if excess > 0 and not variant.padded then return nil end
    if excess > 0 then range.global_size[axis] = range.global_size[axis] + excess end
  end
  return range
end

---The positions of the entries in the order of trial: the user's edits first, and then the newest.
---@param entries lucl.TunedEntry[]
---@return integer[]
local function order_of(entries)
  local order = tables.sorted_keys(entries)
  table.sort(order, function(a, b)
    if (entries[a].edited == nil) ~= (entries[b].edited == nil) then return not entries[b].edited end
    return a > b
  end)
  return order
end

---The `variants` of a plan that makes the layer apply these entries.
---@param entries lucl.TunedEntry[]
---@return string
function tuned.variants(entries)
  local candidates = {}
  for _, position in ipairs(order_of(entries)) do
    local entry = schema.upgrade(entries[position])
    for _, variant in ipairs(entry.variants) do
      table.insert(
        candidates,
        { entry = entry, variant = variant, source = variant.name and tuned.text(entry, variant) }
      )
    end
  end
  return variants.encode(candidates, entries[1] and build_cache.folder())
end

---@param entries lucl.TunedEntry[]
---@param run lucl.layer.Run One whose plan had those entries' variants
---@return lucl.TunedOutcome[] outcomes One for each entry
---@return boolean was_loaded Whether any process had the layer in it
function tuned.outcomes(entries, run)
  local found, next_tally, was_loaded = {}, variants.tallies(run)
  for _, position in ipairs(order_of(entries)) do
    found[position] = outcomes.of(schema.upgrade(entries[position]), next_tally)
  end
  return found, was_loaded
end

---As in "blur over 640×360".
---@param entry lucl.TunedEntry
---@return string
function tuned.label(entry)
  local label = entry.edited and ("%s as edited in %s"):format(entry.kernel, entry.edited) or entry.kernel
  return entry.global_size and ("%s over %s"):format(label, table.concat(entry.global_size, "×")) or label
end

return tuned
