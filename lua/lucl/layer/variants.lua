-- The file that gives the layer its variants, and in which the layer counts what became of each launch.
-- src/layer/variants.c has its layout, which is private to one release.
local core = require "lucl.core"
local drivers = require "lucl.drivers"
local files = require "lucl.files"
local numbers = require("lucl.layer.plan").numbers
local tables = require "lucl.tables"

local variants = {}

-- stylua: ignore
local OUTCOMES = {
  "applied", "fell_back", "program", "device", "headers", "range", "indivisible", "hidden", "scalar", "overlap",
  "not_built", "refused",
}
local HEAD_SIZE, VARIANT_SIZE = 40, 8 * (2 * #OUTCOMES + 56)
local ANY = 1 << 62

---Adds to the end of the file, and returns where. Equal bytes are stored once.
---@alias lucl.layer.Store fun(bytes: string): integer

---@param list integer[]?
---@param default integer? For a list that is absent
---@return string
local function sizes(list, default)
  list = list or { default, default, default }
  return numbers(list[1] or 0, list[2] or 0, list[3] or 0)
end

---@param store lucl.layer.Store
---@param items any[]?
---@param encode fun(item: any): ...integer
---@return string
local function list_of(store, items, encode)
  local parts = {}
  for i, item in ipairs(items or {}) do
    parts[i] = numbers(encode(item))
  end
  return numbers(items and store(table.concat(parts)) or 0, #parts)
end

---@param digest string?
---@return integer
local function read_digest(digest)
  return tonumber(digest or "0", 16)
end

---@param store lucl.layer.Store
---@return fun(value: table): integer, integer, integer encode For a scalar, or one of a variant's `arguments`
local function value_encoder(store)
  return function(value)
    local bytes = value.bytes
      and value.bytes:gsub("..", function(pair)
        return string.char(tonumber(pair, 16))
      end)
    return (value.from or value.argument or 1) - 1,
      bytes and store(bytes) or 0,
      bytes and #bytes or value.local_bytes or 0
  end
end

---@param store lucl.layer.Store
---@param entry lucl.TunedEntry
---@param assumes lucl.Assumptions
---@return string
local function encode_assumptions(store, entry, assumes)
  local parts, memory, apart = {}, {}, tables.set(assumes.apart or {})
  for _, position in ipairs(next(apart) and tables.sorted_keys(tables.set(entry.memory)) or {}) do
    table.insert(memory, apart[position] and 1 or #memory + 1, position - 1)
  end
  for _, is_most in ipairs { false, true } do
    table.insert(parts, sizes(assumes.global_size, is_most and ANY or 1))
    for _, given in ipairs { assumes.offset or {}, assumes.local_size or {} } do
      table.insert(parts, sizes(type(given) == "table" and given or nil, is_most and ANY or 0))
    end
    table.insert(parts, numbers(assumes.dimensions))
  end
  return table.concat(parts)
    .. numbers(assumes.least_items or 1, assumes.most_items or ANY)
    .. list_of(store, assumes.scalars, value_encoder(store))
    .. list_of(store, memory, math.tointeger)
    .. numbers(#tables.sorted_keys(apart))
end

---The `texts` of a recipe in src/layer/variants.h. Warnings are off, since the program's own build has shown them.
---@param source string
---@param options string
---@return string
function variants.recipe_texts(source, options)
  local others, quiet = drivers.without_quiet_option("-w " .. options, source)
  return "-w " .. others .. "\0" .. quiet .. "\0"
end

---A source that may include a file is not cached.
---@param source string
---@param options string?
---@return string
local function encode_recipe(source, options)
  local texts = variants.recipe_texts(source, options or "")
  local includes = texts:find "#[%s\\]*include" or texts:find "_include%s*%(" or texts:find "%-include"
  return numbers(core.checksum(texts), includes and 0 or 1) .. texts
end

---@class lucl.layer.Candidate
---@field entry lucl.TunedEntry
---@field variant lucl.Variant
---@field source string? The variant's whole text. None for the program's own kernel

---@param store lucl.layer.Store
---@param candidate lucl.layer.Candidate
---@return string
local function encode_variant(store, candidate)
  local entry, variant, source = candidate.entry, candidate.variant, candidate.source
  local order, group = variant.order or {}, variant.local_size
  return table.concat {
    ("\0"):rep(16 * #OUTCOMES),
    numbers(core.checksum(entry.kernel), read_digest(entry.program)),
    numbers(core.checksum(entry.device.name .. entry.device.driver)),
    list_of(store, entry.binaries, read_digest),
    list_of(store, entry.headers, function(header)
      return read_digest(header.digest), store(header.path .. "\0")
    end),
    encode_assumptions(store, entry, variant.assumes),
    numbers(source and store(encode_recipe(source, variant.options or entry.options)) or 0),
    numbers(source and store(variant.name .. "\0") or 0),
    list_of(store, variant.arguments, value_encoder(store)),
    sizes(variant.global_size),
    sizes(variant.offset),
    sizes(type(group) == "table" and group or nil),
    numbers(#(variant.global_size or {}), (order[1] or 1) - 1, (order[2] or 2) - 1, (order[3] or 3) - 1),
    numbers(group and 0 or 1, variant.padded and 1 or 0),
    sizes(variant.coarsen or { 1, 1, 1 }),
  }
end

---@param candidates lucl.layer.Candidate[] In the order of trial
---@param cache string? The folder of binaries
---@return string
function variants.encode(candidates, cache)
  local stored, places, size = {}, {}, HEAD_SIZE + VARIANT_SIZE * #candidates
  local function store(bytes)
    if not places[bytes] then
      table.insert(stored, bytes .. ("\0"):rep(8 - #bytes % 8))
      places[bytes], size = size, size + #stored[#stored]
    end
    return places[bytes]
  end
  local parts = { ("c16"):pack "lucl-variants\1", numbers(0, cache and store(cache .. "\0") or 0, #candidates) }
  for i, candidate in ipairs(candidates) do
    parts[i + 2] = encode_variant(store, candidate)
    assert(#parts[i + 2] == VARIANT_SIZE)
  end
  return table.concat(parts) .. table.concat(stored)
end

---@class lucl.layer.Tally
---@field counts table<string, integer> Of launches, by outcome
---@field details table<string, integer> The argument or the status in the first of those

---@param run lucl.layer.Run
---@return fun(): lucl.layer.Tally next_tally Gives each candidate's in turn
---@return boolean was_loaded Whether any process had the layer in it
function variants.tallies(run)
  local bytes, at = files.read(run.folder .. "/variants") or "", HEAD_SIZE - VARIANT_SIZE
  local function number(offset) -- the program may have emptied the temporary folder
    return offset + 8 <= #bytes and ("=i8"):unpack(bytes, offset + 1) or 0
  end
  return function()
    local tally = { counts = {}, details = {} }
    at = at + VARIANT_SIZE
    for i, outcome in ipairs(OUTCOMES) do
      tally.counts[outcome], tally.details[outcome] = number(at + 8 * (i - 1)), number(at + 8 * (i - 1 + #OUTCOMES))
    end
    return tally
  end,
    number(16) > 0
end

return variants
