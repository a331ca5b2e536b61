-- Writing files so that nothing is lost, and quoting for the shell.
local core = require "lucl.core"
local errors = require "lucl.errors"

local files = {}

-- The endings that name a format: lucl's, then others that people may expect of it. The longer of two that both match
-- comes first.
-- stylua: ignore
local ENDINGS = {
  ".t4.json", ".json", ".jsonl", ".html", ".csv", ".md", ".txt", ".h", ".svg", ".png", ".npy", ".npz",
  ".htm", ".markdown", ".tsv", ".xlsx", ".xml", ".pdf", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp",
  ".gz", ".zip",
}

---Words as a POSIX shell must be given them.
---@param words any[]
---@return string
function files.quote(words)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
  end
  return table.concat(quoted, " ")
end

---The ending of a path in lower case, such as ".t4.json", if it names a format.
---@param path string
---@return string?
function files.ending(path)
  for _, ending in ipairs(ENDINGS) do
    if path:lower():sub(-#ending) == ending then return ending end
  end
end

files.kind = core.file_kind

---Whether two paths lead to one file, which need not exist yet.
---@param a string
---@param b string
---@return boolean
function files.same(a, b)
  local function resolve(path)
    local _, resolved = files.kind(path)
    local _, folder = files.kind(path:match "^.*/" or ".")
    return resolved or folder and folder .. "/" .. path:match "[^/]*$" or path
  end
  return resolve(a) == resolve(b)
end

---@param path string
---@return boolean
function files.is_journal(path)
  local file <close> = files.kind(path) == "file" and io.open(path, "rb") or nil
  local start = file and file:read(256) or ""
  return start:find '^[^\n]*"format"%s*:%s*"lucl%-journal"' ~= nil
end

---Raises where `files.replace` would refuse the path, so that callers can ask before they work.
---@param path string
---@param endings string[]? Those that suit the contents. The ending of any other format is refused
function files.check(path, endings)
  errors.expect(path, "string", "the path to save to")
  local function refuse(why, ...)
    errors.raise("cannot save %s: " .. why, path, ...)
  end
  if path:find "\0" then refuse "the path holds a zero byte" end
  local ending, folder = files.ending(path), path:match "^.*/" or "."
  if endings and ending and not (" " .. table.concat(endings, " ") .. " "):find(" " .. ending .. " ", 1, true) then
    refuse("%s is the ending of another format; use %s", ending, table.concat(endings, " or "))
  end
  if not files.kind(folder) then refuse("there is no folder %s", folder) end
  if files.kind(path) == "folder" then refuse "it is a folder, not a regular file" end
  if files.is_journal(path) then refuse "that would overwrite a journal" end
  local kind, target = files.kind(path)
  if kind == "other" then return end
  target = target or path
  local draft, why = core.create_draft(target:match "^.*/" or "", target)
  if draft then
    os.remove(draft)
  else
    refuse("%s", why)
  end
end

---@alias lucl.files.Contents string|fun(write: fun(...: string|number), file: file*)

---Writes beside the file and renames, so that an error, a full disk or a kill leaves what was there. A pipe or a
---device is written in place.
---@param path string
---@param contents lucl.files.Contents The text, or a function that writes it in pieces
---@param endings string[]? As for `files.check`
---@return string path
function files.replace(path, contents, endings)
  files.check(path, endings)
  local function check(result, why)
    if not result then errors.raise("cannot save %s: %s", path, why:match "[^:%s][^:]*$") end
    return result
  end
  local kind, target = files.kind(path)
  target = target or path
  local draft = kind ~= "other" and check(core.create_draft(target:match "^.*/" or "", target))
  local _ <close> = draft and setmetatable({}, {
    __close = function()
      os.remove(draft)
    end,
  })
  local file <close> = check(io.open(draft or path, "wb"))
  local function write(...)
    check(file:write(...))
  end
  if type(contents) == "string" then
    write(contents)
  else
    contents(write, file)
  end
  check(file:close())
  if draft then check(os.rename(draft, target)) end
  return path
end

return files
