-- From a user's source to the one text that a compiler sees. Needs no device.
--
-- Headers are pasted in, with #line to keep their places. So folders may have any name, and a driver's cache or a
-- sweep's journal notices an edited header.
local comments = require "lucl.program.comments"
local errors = require "lucl.errors"
local flags = require "lucl.program.flags"

local source = { define_text = flags.define_text }

local LARGEST, DEEPEST, MOST_INCLUDES, LONGEST_PATH = 16 << 20, 100, 10000, 4096
local OWN_HEADERS = (debug.getinfo(1, "S").source:match "^@(.*/)program/" or "") .. "include"

---@param path string
---@return string? bytes
---@return string? why_not
local function read(path)
  local file <close>, why = io.open(path, "rb")
  if not file or path:find "\0" then return nil, why or "a path cannot hold a zero byte" end
  local bytes, failure = file:read(LARGEST + 1)
  if failure then return nil, ("%s: %s"):format(path, failure) end
  return bytes or ""
end

---@param path string
---@return string
function source.read(path)
  errors.expect(path, "string", "the path")
  local bytes, why = read(path)
  if not bytes then errors.raise("cannot read the source: %s", why) end
  return bytes --[[@as string]]
end

---Undoes what editors add. Other bytes stay, so comments may be in any encoding.
---@param text string
---@param name string
---@return string
local function clean(text, name)
  if #text > LARGEST then errors.raise("%s is larger than 16 MiB, the limit for a source", name) end
  if text:find "\0" then errors.raise("%s holds zero bytes, so it is binary or UTF-16: save it as UTF-8 text", name) end
  text = text:gsub("^\239\187\191", ""):gsub("\26$", ""):gsub("%f[\r]\r+\n", "\n"):gsub("\r", "\n")
  return (text:gsub("\\[ \t]+\n", "\\\n"))
end

---A file's name as #line and messages give it.
---@param path string
---@return string
local function label(path)
  return (path:gsub('[%c"\\?]', "_"))
end

---@param path string
---@return string
local function without_dots(path)
  local count
  repeat
    path, count = path:gsub("%f[^/\0]%./+", ""):gsub("%f[^/\0][^/.][^/]*/+%.%./+", "", 1)
  until count == 0
  return path
end

---@class lucl.Header
---@field path string
---@field text string

---@class (private) lucl.Expansion
---@field pieces string[]
---@field size integer
---@field count integer of includes so far
---@field folders string[]
---@field given table<string, string> headers given as text
---@field headers lucl.Header[]
---@field numbers table<string, integer> of each header, by its path
---@field open table<string, boolean>
---@field names table<string, string|false> macros that name a header; false where there are two definitions
local Expansion = {}
Expansion.__index = Expansion

---@param text string
function Expansion:add(text)
  self.pieces[#self.pieces + 1] = text
  self.size = self.size + #text
  if self.size > LARGEST then errors.raise "with its headers, the source is larger than 16 MiB, the limit" end
end

---@param name string
---@param beside string the including file's folder, with its final slash
---@return lucl.Header?
function Expansion:find(name, beside)
  if #name > LONGEST_PATH then return nil end
  local candidates = { name:find "^/" and name or beside .. name }
  for _, folder in ipairs(self.folders) do
    candidates[#candidates + 1] = folder .. "/" .. name
  end
  if self.given[name] then candidates = { name } end
  for _, candidate in ipairs(candidates) do
    local path = without_dots(candidate)
    if self.numbers[path] then return self.headers[self.numbers[path]] end
    local text = self.given[path] or self.given[name] or read(candidate)
    if text then
      self.headers[#self.headers + 1] = { path = path, text = clean(text, path) }
      self.numbers[path] = #self.headers
      return self.headers[#self.headers]
    end
  end
end

---@param line string a logical line, from its #
function Expansion:note_define(line)
  local name, header = line:match '^#%s*define%s+([%w_]+)%s+(["<][^">]*[">])'
  if name then self.names[name] = self.names[name] == nil and header end
end

---@param line string a logical line, from its #
---@param path string of the file that holds it
---@return lucl.Header? header unless the line includes none that can be found, which is left for the compiler to report
---@return integer length of the directive
function Expansion:included_by(line, path)
  local target, stop = line:match '^#%s*include%s*(["<][^">]*[">])()'
  if not target then
    target, stop = line:match "^#%s*include%s+([%w_]+)()"
    target = self.names[target]
  end
  if not target then return nil, 0 end
  return self:find((target:sub(2, -2):gsub("\\", "/")), path:match "^.*/" or ""), stop - 1
end

---@param path string
---@param text string
---@param depth integer
function Expansion:expand(path, text, depth)
  self.count = self.count + 1
  if depth > DEEPEST or self.count > MOST_INCLUDES then
    errors.raise("%s: includes may nest %d deep, and number %d in all", path, DEEPEST, MOST_INCLUDES)
  end
  local blanked = "\n" .. comments.blank(text)
  local once = depth > 0 and blanked:find "\n[ \t]*#%s*pragma%s+once"
  if once then
    self:add(("#ifndef lucl_once_%d\n#define lucl_once_%d\n"):format(self.numbers[path], self.numbers[path]))
  end
  local copied, line_number, has_included = 0, 1, false
  local function copy_to(last)
    local piece = text:sub(copied + 1, last)
    self:add(piece)
    copied = last
    line_number = line_number + select(2, piece:gsub("\n", ""))
  end
  local function mark_line()
    self:add(('#line %d "%s"\n'):format(line_number, label(path)))
  end
  mark_line()
  self.open[path] = true
  for position, line in blanked:gmatch "\n[ \t\f\v]*()(#[^\n]*)" do
    local at = position --[[@as integer]] - 1
    self:note_define(line)
    local header, length = self:included_by(line, path)
    length = header and length or #(line:match "^#%s*pragma%s+once" or "")
    if length > 0 then
      copy_to(at - 1)
      copied = at + length - 1
      line_number = line_number + select(2, text:sub(at, copied):gsub("\n", ""))
    end
    -- A header that includes itself, however indirectly, would only meet its own guard.
    if header and not self.open[header.path] then
      self:add "\n"
      self:expand(header.path, header.text, depth + 1)
      has_included = true
      mark_line()
    elseif has_included and (line:find "^#%s*el" or line:find "^#%s*endif") and at + #line <= #text then
      -- The #line after a header is skipped with it, in a branch that is not taken.
      copy_to(at + #line)
      mark_line()
    end
  end
  copy_to(#text)
  self.open[path] = nil
  self:add(once and "\n\n#endif\n" or "\n\n")
end

---@class lucl.BuildOptions
---@field defines table<string, number|string|boolean>?
---@field options string|string[]|nil
---@field include string|string[]|nil folders to search for headers
---@field headers table<string, string>? headers given as text, by name
---@field file string? names the source in messages; headers are searched for beside it

---@class lucl.Resolved
---@field text string all that the compiler sees
---@field body string the same without the defines
---@field flags string the options left for the driver
---@field headers lucl.Header[]

---@param text string
---@param settings lucl.BuildOptions?
---@return lucl.Resolved
function source.resolve(text, settings)
  settings = settings or {}
  errors.expect(text, "string", "the source")
  errors.expect(settings.file or "", "string", "file")
  errors.expect(settings.headers or {}, "table", "headers")
  for name, header in pairs(settings.headers or {}) do
    errors.expect(name, "string", "a header's name")
    errors.expect(header, "string", "the text of header " .. name)
  end
  local path, read_flags = settings.file or "source", flags.read(settings.defines, settings.options)
  local folders = flags.list(settings.include, "include")
  table.move(read_flags.folders, 1, #read_flags.folders, #folders + 1, folders)
  folders[#folders + 1] = path:match "^(.*)/" or "."
  folders[#folders + 1] = OWN_HEADERS
  local expansion = setmetatable({
    pieces = {},
    size = 0,
    count = 0,
    folders = folders,
    given = settings.headers or {},
    headers = {},
    numbers = {},
    open = {},
    names = {},
  }, Expansion)
  for line in read_flags.preamble:gmatch "[^\n]+" do
    expansion:note_define(line)
  end
  expansion:expand(path, clean(text, path), 0)
  local body = table.concat(expansion.pieces)
  local preamble = read_flags.preamble == "" and "" or '#line 1 "defines"\n' .. read_flags.preamble
  return { text = preamble .. body, body = body, flags = read_flags.rest, headers = expansion.headers }
end

return source
