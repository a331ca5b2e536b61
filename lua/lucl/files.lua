-- Reading files, and writing them so that nothing is lost, least of all a file that this process read.
-- Also quoting for the shell.
local core = require "lucl.core"
local errors = require "lucl.errors"
local tables = require "lucl.tables"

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

---@param path string
---@return string? bytes None where the file cannot be read
---@return string? why
function files.read(path)
  local file <close>, why = io.open(path, "rb")
  if not file then return nil, why end
  return file:read "a"
end

---The path with its links resolved. The file need not exist yet.
---@param path string
---@return string
local function resolve(path)
  local _, resolved = files.kind(path)
  if resolved then return resolved end
  local _, folder = files.kind(path:match "^.*/" or ".")
  return folder and folder .. "/" .. path:match "[^/]*$" or path
end

---Whether two paths lead to one file, which need not exist yet.
---@param a string
---@param b string
---@return boolean
function files.same(a, b)
  local inode = select(3, files.kind(a))
  return resolve(a) == resolve(b) or inode ~= nil and inode == select(3, files.kind(b))
end

---The role of the files that `cl.load` reads. Saving an array may replace one: that is how data is edited.
files.DATA = "loaded data"

---For each role, the resolved path of each file that was read, under that path and under its inode.
---@type table<string, table<string, string>>
local inputs = {}

---The inode of each file that this process saved, by resolved path. Reading one back does not make it an input.
---@type table<string, string>
local saved = {}

---Records that this process reads a file, so that no save replaces it.
---@param path string
---@param role string What messages call it, as "a kernel's source"
function files.note_input(path, role)
  local resolved, inode = resolve(path), select(3, files.kind(path))
  if inode and saved[resolved] == inode then return end
  inputs[role] = inputs[role] or {}
  inputs[role][resolved], inputs[role][inode or resolved] = resolved, resolved
end

---Records the files of a program that is about to run: itself, its standard input and output, and whatever its
---arguments name, also as in `--in=FILE`, `-iFILE` and `sh -c "app < FILE"`.
---@param words any[]
---@param cwd string?
function files.note_program(words, cwd)
  local function note(path, role)
    files.note_input((path:find "^/" or not cwd) and path or cwd .. "/" .. path, role)
  end
  local program = tostring(words[1])
  if program:find "/" then note(program, "the program") end
  for folder in (not program:find "/" and os.getenv "PATH" or ""):gmatch "[^:]+" do
    note(folder .. "/" .. program, "the program")
  end
  for i = 2, #words do
    local word, role = tostring(words[i]), "named in the program's arguments"
    note(word, role)
    note(word:match "^[^=]*=(.+)" or word:match "^%-%a(.+)" or word, role)
    for part in word:gmatch "[^%s=,:;<>|&@'\"]+" do
      note(part, role)
    end
  end
  note("/dev/stdin", "the program's standard input")
  note("/dev/stdout", "the program's standard output")
end

---@param path string
---@param replaceable string? A role that does not count
---@return string? why_not Where saving to the path would replace an input
local function input_conflict(path, replaceable)
  local kind, resolved, inode = files.kind(path)
  for _, role in ipairs(kind == "file" and tables.sorted_keys(inputs) or {}) do
    local input = role ~= replaceable and (inputs[role][resolved] or inputs[role][inode])
    -- The inode of a deleted file is given to new ones.
    if input and files.same(input, path) then
      return ("that would overwrite a file that this run uses (%s)"):format(role)
    end
  end
end

---Raises if the path leads to an input, so that a command can refuse before it works.
---@param path string
function files.refuse_input(path)
  local why = input_conflict(path)
  if why then errors.raise("cannot save %s: %s", path, why) end
end

---A name beside the path that nothing has yet: "a-2.json" for "a.json".
---@param path string
---@return string
local function free_name(path)
  local ending = files.ending(path) or path:match "%.[^./]*$" or ""
  local number, name = 1, path
  while files.kind(name) do
    number = number + 1
    name = ("%s-%d%s"):format(path:sub(1, #path - #ending), number, ending)
  end
  return name
end

---@param path string
---@return boolean
function files.is_journal(path)
  local file <close> = files.kind(path) == "file" and io.open(path, "rb") or nil
  local start = file and file:read(256) or ""
  return start:find '^[^\n]*"format"%s*:%s*"lucl%-journal"' ~= nil
end

---Makes an empty file beside the one that the path leads to. Raises where nothing can or may be saved there.
---@param path string
---@param endings string[]?
---@return string? draft None for a pipe or a device
---@return string target The path with its links resolved
local function create_draft(path, endings)
  errors.expect(path, "string", "the path to save to")
  local function refuse(why, ...)
    return errors.raise("cannot save %s: " .. why, path, ...)
  end
  if path:find "\0" then refuse "the path holds a zero byte" end
  local ending, folder = files.ending(path), path:match "^.*/" or "."
  if endings and ending and not tables.set(endings)[ending] then
    refuse("%s is the ending of another format; use %s", ending, table.concat(endings, " or "))
  end
  local kind, target = files.kind(path)
  if not files.kind(folder) then refuse("there is no folder %s", folder) end
  if kind == "folder" then refuse "it is a folder, not a regular file" end
  if files.is_journal(path) then refuse "that would overwrite a journal" end
  if kind == "other" then return nil, path end
  target = target or path
  local draft, why = core.create_draft(target:match "^.*/" or "", target)
  return draft or refuse("%s", why), target
end

---Raises where nothing can or may be saved at the path. Before long work, call `files.refuse_input` as well.
---@param path string
---@param endings string[]? Those that suit the contents. The ending of any other format is refused
function files.check(path, endings)
  local draft = create_draft(path, endings)
  if draft then os.remove(draft) end
end

---@alias lucl.files.Contents string|fun(write: fun(...: string|number), file: file*)

---Writes beside the file and renames, so that an error, a full disk or a kill leaves what was there. A pipe or a
---device is written in place. Where the path leads to an input, this saves under a free name and then raises, so
---that neither the input nor the work is lost.
---@param path string
---@param contents lucl.files.Contents The text, or a function that writes it in pieces
---@param endings string[]? As for `files.check`
---@param replaceable string? The role of the inputs that this save may replace
---@return string path
function files.replace(path, contents, endings, replaceable)
  errors.expect(path, "string", "the path to save to")
  local conflict = input_conflict(path, replaceable)
  if conflict then
    local other = files.replace(free_name(path), contents, endings)
    errors.raise("cannot save %s: %s; saved as %s instead", path, conflict, other)
  end
  local draft, target = create_draft(path, endings)
  local function check(result, why)
    if not result then errors.raise("cannot save %s: %s", path, why:match "[^:%s][^:]*$") end
    return result
  end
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
  saved[resolve(target)] = select(3, files.kind(target))
  return path
end

return files
