-- From a user's source and settings to the one text that a compiler sees. Needs no device.
local core = require "lucl.core"
local errors = require "lucl.errors"
local flags = require "lucl.source.flags"
local headers = require "lucl.source.headers"
local paste = require "lucl.source.paste"
local serialize = require "lucl.serialize"

local source = {}

local MOST_ROUNDS = 12 -- of asking the compiler for the names of headers
local OWN_HEADERS = (debug.getinfo(1, "S").source:match "^@(.*/)source/" or "") .. "include"

---@param path string
---@return string
function source.read(path)
  errors.expect(path, "string", "the path")
  local bytes, why = headers.read(path)
  return bytes or errors.raise("cannot read the source: %s", why)
end

---@class lucl.BuildOptions
---@field defines table<string, number|string|boolean>?
---@field options string|string[]|nil
---@field include string|string[]|nil folders to search for headers
---@field headers table<string, string>? headers given as text, by name
---@field file string? names the source in messages; headers are searched for beside it

---@class lucl.ResolveOptions: lucl.BuildOptions
---@field seen table? what each path held, from an earlier call
---@field quote lucl.Quoter? without it, a source with names that only the compiler can tell is left to the driver

---Takes a text with `#lucl_computed SITE OPERAND` lines, and options for the driver. Returns each operand that the
---compiler meets, expanded, by its site; or nil if the compiler cannot tell.
---@alias lucl.Quoter fun(text: string, flags: string): table<string, string>?

---@class lucl.Resolved: lucl.Unit
---@field body string the text without the defines
---@field words string[] the options without those that concern headers
---@field headers lucl.SourceFile[] every one that the compiler may read
---@field unknown string? why lucl cannot know them all. Then the driver reads them, and `body` has none pasted in
---@field outline string? in that case, a body with those that lucl found, and the operands of the doubtful includes
---@field has_likely_headers boolean? the only doubt is which of `headers` those includes name
---@field consulted table<string, true> the macros that decided which headers were read

---@param preamble string
---@param body string
---@return string
function source.join(preamble, body)
  return preamble == "" and body or '#line 1 "defines"\n' .. preamble .. body
end

---Pastes the headers, and has the compiler name those that are in doubt. A header can change the names after it, so
---this repeats until the compiler gives the names that were pasted.
---@param read_flags lucl.Flags
---@param sources lucl.SourceFile[]
---@param search lucl.HeaderSearch
---@param quote lucl.Quoter?
---@return lucl.Pasted
---@return boolean? is_unasked the compiler has not named them
local function paste_all(read_flags, sources, search, quote)
  local targets = {}
  for _ = 1, quote and MOST_ROUNDS or 0 do
    local pasted = paste.headers(read_flags.preamble, sources, search, targets)
    if pasted.computed == 0 or pasted.computed == 1 and next(targets) then return pasted end
    local answered = assert(quote)(read_flags.preamble .. pasted.question, read_flags.rest)
    if not answered then break end
    if serialize.encode(answered) == serialize.encode(targets) then return pasted end
    targets = answered
  end
  local pasted = paste.headers(read_flags.preamble, sources, search)
  return pasted, pasted.computed > 0
end

---@param text string
---@param settings lucl.ResolveOptions
---@return lucl.Resolved
local function resolve(text, settings)
  errors.expect(text, "string", "the source")
  errors.expect(settings.file or "", "string", "file")
  errors.expect(settings.headers or {}, "table", "headers")
  for name, header in pairs(settings.headers or {}) do
    errors.expect(name, "string", "a header's name")
    errors.expect(header, "string", "the text of header " .. name)
  end
  local path, read_flags = settings.file or "source", flags.read(settings.defines, settings.options)
  local sources = { headers.source(path, text) }
  if read_flags.forced ~= "" then table.insert(sources, 1, headers.source("options", read_flags.forced)) end
  local own_folder, folders = path:match "^(.*)/" or ".", flags.list(settings.include, "include")
  table.move(read_flags.folders, 1, #read_flags.folders, #folders + 1, folders)
  table.move({ own_folder, OWN_HEADERS, "." }, 1, 3, #folders + 1, folders)
  local search = { folders = folders, given = settings.headers or {}, seen = settings.seen or {}, consulted = {} }
  local pasted, is_unasked = paste_all(read_flags, sources, search, settings.quote)
  local resolved = {
    body = pasted.text,
    flags = read_flags.rest,
    words = read_flags.words,
    headers = pasted.headers,
    unknown = read_flags.unknown or pasted.unknown,
    consulted = search.consulted,
  }
  if is_unasked and not resolved.unknown then
    resolved.unknown, resolved.has_likely_headers = path .. " computes a header's name with macros", true
  end
  if resolved.unknown then
    resolved.outline = pasted.question
    resolved.partly_pasted = source.join(read_flags.preamble, pasted.text)
    resolved.body = ('%s#line 1 "%s"\n%s\n\n'):format(read_flags.forced, headers.label(path), sources[#sources].text)
    table.insert(folders, 1, own_folder)
    resolved.folders, resolved.given = folders, settings.headers
  end
  resolved.text = source.join(read_flags.preamble, resolved.body)
  return resolved
end

---@param text string
---@param settings lucl.ResolveOptions?
---@return lucl.Resolved
function source.resolve(text, settings)
  return core.in_c_locale(resolve, text, settings or {})
end

return source
