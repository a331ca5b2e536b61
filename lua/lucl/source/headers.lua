-- Reading sources, and finding headers where a compiler would look for them.
local directives = require "lucl.source.directives"
local errors = require "lucl.errors"
local files = require "lucl.files"

local headers = { LARGEST = 16 << 20 }

local LONGEST_PATH = 4096

---@param path string
---@return string? bytes
---@return string? why_not
function headers.read(path)
  local file <close>, why = io.open(path, "rb")
  if not file or path:find "\0" then return nil, why or "a path cannot hold a zero byte" end
  files.note_input(path, "a kernel's source")
  local bytes, failure = file:read(headers.LARGEST + 1)
  if failure then return nil, ("%s: %s"):format(path, failure) end
  return bytes or ""
end

---A source or a header.
---@class lucl.SourceFile
---@field path string
---@field text string
---@field identity string the same for every path to one file
---@field directives lucl.Directive[]
---@field guard string? the macro of an include guard around all of it
---@field once "always"|"conditionally"|nil whether it has `#pragma once`

---@param file lucl.SourceFile
---@param blanked string
local function find_guards(file, blanked)
  local first, last = file.directives[1], file.directives[#file.directives]
  file.guard = directives.tests_undefined(first)
  if file.guard and (blanked:find "%S" < first.first or blanked:find("%S", last.last + 1)) then file.guard = nil end
  local branches = directives.branches()
  for _, directive in ipairs(file.directives) do
    branches:follow(directive)
    local parent = branches.current.parent
    local is_inside = parent and (parent.parent or branches.current.number == 1)
    if not is_inside and directive ~= last then file.guard = nil end
    if directive.name == "pragma" and directive.rest == "once" and file.once ~= "always" then
      file.once = parent and "conditionally" or "always"
    end
  end
end

---Removes a BOM, carriage returns and a final Ctrl-Z. Other bytes stay, so comments may be in any encoding.
---@param path string
---@param bytes string
---@return lucl.SourceFile? file
---@return string? why_not
local function parse(path, bytes)
  if #bytes > headers.LARGEST then return nil, path .. " is larger than 16 MiB, the limit for a source" end
  if bytes:find("\0", 1, true) then
    return nil, path .. " holds zero bytes, so it is binary or UTF-16: save it as UTF-8 text"
  end
  local text = bytes:find "^\239\187\191" and bytes:sub(4) or bytes
  if text:sub(-1) == "\26" then text = text:sub(1, -2) end
  if text:find("\r", 1, true) then text = text:gsub("%f[\r]\r+\n", "\n"):gsub("\r", "\n") end
  if text:find("\\ ", 1, true) or text:find("\\\t", 1, true) then text = text:gsub("\\[ \t]+\n", "\\\n") end
  local found, blanked = directives.read(text)
  local file = { path = path, text = text, identity = path, directives = found }
  find_guards(file, blanked)
  return file
end

---@param path string
---@param bytes string
---@return lucl.SourceFile
function headers.source(path, bytes)
  local file, why = parse(path, bytes)
  return file or errors.raise("%s", why)
end

---A header that cannot be read is an error only where the compiler includes it.
---@param path string
---@param bytes string?
---@param why string? there are no bytes
---@return lucl.SourceFile
local function header(path, bytes, why)
  local file
  if bytes then
    file, why = parse(path, bytes)
  end
  return file or headers.source(path, ('#error "%s"\n'):format(headers.label(why --[[@as string]])))
end

---A file's name as #line and messages give it.
---@param path string
---@return string
function headers.label(path)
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

---@param path string
---@return lucl.SourceFile|false
local function from_disk(path)
  local kind, real_path = files.kind(path)
  if not kind or kind == "folder" then return false end
  -- `link/..` is not the folder that holds the link.
  local short = without_dots(path)
  local file = header(select(2, files.kind(short)) == real_path and short or path, headers.read(path))
  file.identity = real_path
  return file
end

---@class lucl.HeaderSearch
---@field folders string[] in order
---@field given table<string, string> headers given as text, by name
---@field seen table<string, lucl.SourceFile|false> what each path held when it was first looked at
---@field consulted table<string, true> gets the macros that decided which headers were read

---@param search lucl.HeaderSearch
---@param target string `"name"` or `<name>`
---@param beside string the including file's folder, with its final slash
---@return lucl.SourceFile?
function headers.find(search, target, beside)
  local name = target:sub(2, -2):gsub("\\", "/")
  if #name > LONGEST_PATH then return nil end
  local paths = { name }
  if not name:find "^/" and not search.given[name] then
    for i, folder in ipairs(search.folders) do
      paths[i] = folder .. "/" .. name
    end
    -- PoCL and NVIDIA look in the working folder first for either form.
    table.insert(paths, (target:find '^"' or beside == "") and 1 or #paths + 1, beside .. name)
  end
  for _, path in ipairs(paths) do
    local given = search.given[path] and path or without_dots(path)
    if search.seen[path] == nil then
      search.seen[path] = search.given[given] and header(without_dots(path), search.given[given]) or from_disk(path)
    end
    if search.seen[path] then return search.seen[path] or nil end
  end
end

return headers
