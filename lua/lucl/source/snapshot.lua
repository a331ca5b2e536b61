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
---@field words lucl.Words
---@field digest string
---@field options_digest string

---@class lucl.Snapshot
---@field private seen table
---@field private kept table<string, table<string, lucl.KeptSource>> by text, then by the other settings
---@field private count integer
local Snapshot = {}
Snapshot.__index = Snapshot

---@return lucl.Snapshot
function snapshot.new()
  return setmetatable({ seen = {}, kept = {}, count = 0 }, Snapshot)
end

---@param resolved lucl.Resolved
---@param options string|string[]|nil
---@return lucl.KeptSource
local function keep(resolved, options)
  local preamble = flags.read(nil, options).preamble
  local words = used_defines.words(preamble .. resolved.body)
  words.opaque = words.opaque or resolved.unknown ~= nil
  -- Where a file lies does not change what it compiles to.
  local digest = serialize.digest((resolved.body:gsub('#line %d+ "[^\n]*', "")))
  for _, header in ipairs(resolved.unknown and resolved.headers or {}) do
    digest = serialize.digest { digest, header.text }
  end
  return {
    resolved = resolved,
    words = words,
    digest = digest,
    options_digest = serialize.digest { preamble, resolved.flags },
  }
end

---The defines that can stand for a header's name, and so change what is pasted.
---@param defines table?
---@return table<string, string>
local function header_names(defines)
  local names = {}
  for _, define in ipairs(flags.read(defines).defines) do
    if define.value:find '^%s*["<]' or define.value:find "[%w_]%s*%(" then names[define.name] = define.value end
  end
  return names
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
  local where = serialize.encode {
    file = settings.file,
    include = settings.include,
    options = settings.options,
    names = header_names(settings.defines),
  }
  local kept = self.kept[text] or {}
  self.kept[text] = kept
  if not kept[where] then
    kept[where] = keep(source.resolve(text, tables.copy(settings, { seen = self.seen })), settings.options)
    self.count = self.count + 1
  end
  return kept[where]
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
    if resolved.headers[1] and tostring(value):find '^%s*"' then defines[name] = value end
    if defines[name] == nil then table.insert(build.unused, name) end
  end
  core.in_c_locale(table.sort, build.unused)
  for i, header in ipairs(resolved.headers) do
    build.headers[i] = header.path
  end
  return build
end

return snapshot
