-- The builds of a sweep. Each header is read once, so an edit during the sweep cannot mix two versions, and each build
-- has a key that changes with everything that the compiler may read. Needs no device.
local core = require "lucl.core"
local files = require "lucl.files"
local flags = require "lucl.source.flags"
local index = require "lucl.source.index"
local serialize = require "lucl.serialize"
local source = require "lucl.source"
local tables = require "lucl.tables"
local used_defines = require "lucl.source.used_defines"
local uv = require "luv"

local snapshot = {}

local MOST_KEPT = 1000 -- resolved sources
local HEADER_ENDINGS = tables.set { "h", "hh", "hpp", "cl", "clh", "inc", "inl", "def" }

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
---@field private folders table<string, string> the results of digest_folder
---@field private kept table<string, table<string, lucl.KeptSource>> by text, then by the other settings
---@field private count integer
local Snapshot = {}
Snapshot.__index = Snapshot

---@return lucl.Snapshot
function snapshot.new()
  return setmetatable({ seen = {}, folders = {}, kept = {}, count = 0 }, Snapshot)
end

---A digest of the files that look like headers, in a folder and two levels below it.
---@private
---@param folder string
---@param depth integer
---@return string
function Snapshot:digest_folder(folder, depth)
  local key, found = depth .. folder, {}
  local listing = not self.folders[key] and uv.fs_scandir(folder)
  for name in listing and uv.fs_scandir_next or next, listing or {} do
    local path = folder .. "/" .. name
    if HEADER_ENDINGS[name:match "%.(%w+)$"] and files.kind(path) == "file" then
      local file <close> = io.open(path, "rb")
      found[name] = serialize.digest(file and file:read "a" or "")
    elseif depth < 2 and not name:find "^%." then
      local inner = self:digest_folder(path, depth + 1)
      if inner ~= serialize.digest {} then found[name] = inner end
    end
  end
  self.folders[key] = self.folders[key] or serialize.digest(found)
  return self.folders[key]
end

---@private
---@param resolved lucl.Resolved
---@param options string|string[]|nil
---@return lucl.KeptSource
function Snapshot:keep(resolved, options)
  local preamble = flags.read(nil, options).preamble
  local words = used_defines.words(preamble .. resolved.body)
  words.opaque = words.opaque or resolved.unknown ~= nil
  -- Where a file lies does not change what it compiles to.
  local digest = serialize.digest((resolved.body:gsub('#line %d+ "[^\n]*', "")))
  -- Joining shards relies on the digest, so where the headers are unknown it covers all the likely ones.
  if resolved.unknown then
    local likely = {}
    for _, header in ipairs(resolved.headers) do
      table.insert(likely, header.text)
    end
    for _, folder in ipairs(resolved.folders) do
      table.insert(likely, self:digest_folder(folder, 0))
    end
    for name, macro in pairs(index.read(resolved.partly_pasted).macros) do
      local path = macro.text:match "^%s*([./][^%s]*[%w_]/?)%s*$"
      if path and files.kind(path) == "folder" then likely[name] = self:digest_folder(path, 0) end
    end
    digest = serialize.digest { digest, likely }
  end
  return {
    resolved = resolved,
    words = words,
    digest = digest,
    options_digest = serialize.digest { preamble, resolved.flags },
  }
end

---The defines that can stand for a header's name or folder, and so change what is read.
---@param defines table?
---@return table<string, string>
local function header_names(defines)
  local names = {}
  for _, define in ipairs(flags.read(defines).defines) do
    if define.value:find '["</]' or define.value:find "[%w_]%s*%(" then names[define.name] = define.value end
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
    kept[where] = self:keep(source.resolve(text, tables.copy(settings, { seen = self.seen })), settings.options)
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
