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
---@field text string without the defines. It has its headers in it, unless they are unknown
---@field file string?
---@field options string|string[]|nil as given
---@field defines table<string, number|string|boolean> those that the source can see
---@field unused string[] the names of the others
---@field headers string[] paths
---@field unknown string? why the key may miss a header, so that no stored result may be trusted
---@field include string|string[]|nil where to look for them then

---@class (private) lucl.KeptSource
---@field resolved lucl.Resolved
---@field lines table<string, string|false> the definition of each macro that decided what was pasted
---@field words lucl.Words
---@field digest string
---@field options_digest string

---@class lucl.Snapshot
---@field private seen table
---@field private kept table<string, table<string, lucl.KeptSource[]>> by text, then by the other settings
---@field private count integer
local Snapshot = {}
Snapshot.__index = Snapshot

---@return lucl.Snapshot
function snapshot.new()
  return setmetatable({ seen = {}, kept = {}, count = 0 }, Snapshot)
end

---@param defines table?
---@return table<string, string> by the macro's name
local function define_lines(defines)
  local lines = {}
  for _, define in ipairs(flags.read(defines).defines) do
    lines[define.name] = (lines[define.name] or "") .. define.line
  end
  return lines
end

---@param kept lucl.KeptSource
---@param lines table<string, string>
---@return boolean
local function serves(kept, lines)
  for name, line in pairs(kept.lines) do
    if line ~= (lines[name] or false) then return false end
  end
  return true
end

---@param resolved lucl.Resolved
---@param options string|string[]|nil
---@param lines table<string, string>
---@return lucl.KeptSource
local function keep(resolved, options, lines)
  local preamble, body = flags.read(nil, options).preamble, resolved.body
  local kept = { resolved = resolved, lines = {}, words = used_defines.words(preamble .. body) }
  kept.words.opaque = kept.words.opaque or resolved.unknown ~= nil
  for name in pairs(resolved.consulted) do
    kept.lines[name] = lines[name] or false
  end
  -- Where a file lies does not change what it compiles to.
  kept.digest = serialize.digest((body:gsub('#line %d+ "[^\n]*', "")))
  for _, header in ipairs(resolved.unknown and resolved.headers or {}) do
    kept.digest = serialize.digest { kept.digest, header.text }
  end
  kept.options_digest = serialize.digest { preamble, resolved.flags }
  return kept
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
  local lines = define_lines(settings.defines)
  local where = serialize.encode { file = settings.file, include = settings.include, options = settings.options }
  self.kept[text] = self.kept[text] or {}
  local variants = self.kept[text][where] or {}
  self.kept[text][where] = variants
  for _, kept in ipairs(variants) do
    if serves(kept, lines) then return kept end
  end
  local resolved = source.resolve(text, tables.copy(settings, { seen = self.seen }))
  variants[#variants + 1] = keep(resolved, settings.options, lines)
  self.count = self.count + 1
  return variants[#variants]
end

---@param text string
---@param settings lucl.BuildOptions with no `headers`
---@return lucl.Build
function Snapshot:build(text, settings)
  local kept = self:resolve(text, settings)
  local resolved = kept.resolved
  local defines = used_defines.select(kept.words, settings.defines or {})
  local build = {
    key = serialize.digest { kept.digest, kept.options_digest, defines },
    digest = kept.digest,
    text = resolved.unknown and text or resolved.body,
    file = settings.file,
    options = settings.options,
    defines = defines,
    unused = {},
    headers = {},
    unknown = resolved.unknown,
    include = resolved.unknown and settings.include,
  }
  -- A define that only names a header has had its effect on the text.
  for name, value in pairs(settings.defines or {}) do
    if defines[name] == nil and resolved.consulted[name:match "^[%w_]*"] then defines[name] = value end
    if defines[name] == nil then table.insert(build.unused, name) end
  end
  core.in_c_locale(table.sort, build.unused)
  for i, header in ipairs(resolved.headers) do
    build.headers[i] = header.path
  end
  return build
end

return snapshot
