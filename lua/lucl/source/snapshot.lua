-- The builds of a sweep. Each header is read once, so an edit during the sweep cannot mix two versions, and each build
-- has a key that changes with everything that the compiler may read. Needs no device.
local core = require "lucl.core"
local flags = require "lucl.source.flags"
local serialize = require "lucl.serialize"
local source = require "lucl.source"
local tables = require "lucl.tables"
local used_defines = require "lucl.source.used_defines"

local snapshot = {}

local MOST_KEPT = 1000 -- resolved sources

---Plain data, from which any process can make the program with program/sweep_builds.lua.
---@class lucl.Build
---@field key string Equal keys give one program. Journals store digests of it
---@field digest string of the source and its headers, wherever they lie
---@field text string without the defines, and with the headers pasted in
---@field file string?
---@field options string|string[]|nil as given
---@field defines table<string, number|string|boolean> those that the source can see
---@field unused string[] the names of the others
---@field headers string[] paths
---@field unknown string? why the key may miss a header, so that no stored result may be trusted
---@field original string? the source as given, where `text` will not do and the builder must read the headers itself
---@field include string|string[]|nil where it looks for them
---@field expected table<string, true>? the digests of the headers that the key covers, which it must find unchanged

---@class (private) lucl.KeptSource: lucl.Resolved
---@field code_words lucl.Words
---@field digest string
---@field options_digest string

---@class lucl.Snapshot
---@field private seen table
---@field private consulted table<string, true> the macros that have decided which headers were read
---@field private kept table<string, table<string, lucl.KeptSource>> by text, then by the other settings
---@field private count integer
local Snapshot = {}
Snapshot.__index = Snapshot

---@return lucl.Snapshot
function snapshot.new()
  return setmetatable({ seen = {}, consulted = {}, kept = {}, count = 0 }, Snapshot)
end

---@private
---@param text string
---@param settings lucl.BuildOptions
---@return lucl.KeptSource
function Snapshot:resolve(text, settings)
  if self.count == MOST_KEPT then
    self.kept = {}
    self.count = 0
  end
  local read = flags.read(settings.defines, settings.options)
  local function variant()
    local lines = {}
    for _, define in ipairs(read.defines) do
      if self.consulted[define.name] then table.insert(lines, define.line) end
    end
    return serialize.encode { lines, read.words, read.folders, read.forced, settings.file or false, settings.include }
  end
  self.kept[text] = self.kept[text] or {}
  local kept = self.kept[text][variant()]
  if kept then return kept end
  kept = source.resolve(text, tables.copy(settings, { seen = self.seen })) --[[@as lucl.KeptSource]]
  local preamble, body = flags.read(nil, settings.options).preamble, kept.outline or kept.body
  kept.code_words = used_defines.words(preamble .. body)
  kept.code_words.opaque = kept.code_words.opaque or kept.unknown ~= nil
  kept.digest = serialize.digest((body:gsub('#line %d+ "[^\n]*', ""))) -- where a file lies does not change its meaning
  kept.options_digest = serialize.digest { preamble, kept.flags }
  self.consulted = tables.copy(self.consulted, kept.consulted)
  self.kept[text][variant()] = kept
  self.count = self.count + 1
  return kept
end

---@param text string
---@param settings lucl.BuildOptions with no `headers`
---@return lucl.Build
function Snapshot:build(text, settings)
  local kept = self:resolve(text, settings)
  local defines = used_defines.select(kept.code_words, settings.defines or {})
  local build = {
    key = serialize.digest { kept.digest, kept.options_digest, defines },
    digest = kept.digest,
    text = kept.outline or kept.body,
    file = settings.file,
    options = settings.options,
    defines = defines,
    unused = {},
    headers = {},
    unknown = not kept.has_likely_headers and kept.unknown or nil,
    original = kept.unknown and text,
    expected = kept.has_likely_headers and {},
    include = kept.unknown and settings.include,
  }
  -- A define that only names a header has had its effect on the text.
  for name, value in pairs(settings.defines or {}) do
    if kept.consulted[tostring(name):match "^[%w_]*"] then defines[name] = value end
    if defines[name] == nil then table.insert(build.unused, name) end
  end
  core.in_c_locale(table.sort, build.unused)
  for i, header in ipairs(kept.headers) do
    build.headers[i] = header.path
    if build.expected then build.expected[core.digest(header.text)] = true end
  end
  return build
end

return snapshot
