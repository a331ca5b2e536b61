-- Writes a captured folder, which only its owner may read, and never over anything that the user made or edited.
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local json = require "lucl.json"
local tables = require "lucl.tables"
local uv = require "luv"

local folder = {}

local MANIFEST = "capture.json"

---@param path string
---@return string? digest None where there is no file
local function digest_of(path)
  local bytes = files.read(path)
  return bytes and (core.digest(bytes))
end

---Whether a file is as an earlier capture wrote it, and this run does not use it.
---@param path string
---@param digest string?
---@return boolean
local function is_disposable(path, digest)
  return digest ~= nil and digest_of(path) == digest and (pcall(files.refuse_input, path))
end

---The manifest's digests, if the path is free or an earlier capture's, and no file to replace is edited or in use.
---@param path string
---@param names string[] Of the files to write
---@return table<string, string>? digests
local function replaceable(path, names)
  if not uv.fs_lstat(path) then return {} end
  local manifest = json.decode(files.read(path .. "/" .. MANIFEST) or "")
  local is_ours = type(manifest) == "table" and manifest.format == "lucl-capture" and type(manifest.files) == "table"
  if not is_ours then return nil end
  local digests = manifest.files
  for _, name in ipairs(names) do
    local target = path .. "/" .. name
    if uv.fs_lstat(target) and not is_disposable(target, digests[name]) then return nil end
  end
  return digests
end

---Makes a folder and those above it.
---@param path string
function folder.make(path)
  for stop in (path .. "/"):gmatch "[^/]()/" do
    local made, why = uv.fs_mkdir(path:sub(1, stop - 1), tonumber("777", 8))
    if not made and files.kind(path:sub(1, stop - 1)) ~= "folder" then
      errors.raise("cannot make the folder: %s", why)
    end
  end
end

---Where the path may not be replaced, it takes the next of PATH-2, PATH-3 and so on.
---@param wanted string The path
---@param contents table<string, string|lucl.Array> By the name of each file
---@return string path
function folder.write(wanted, contents)
  local path, number, names = wanted, 1, tables.sorted_keys(contents)
  local digests = replaceable(path, names)
  while not digests do
    number = number + 1
    path = ("%s-%d"):format(wanted, number)
    digests = replaceable(path, names)
  end
  folder.make(path)
  local is_private, why = uv.fs_chmod(path, tonumber("700", 8))
  if not is_private then errors.raise("cannot make the folder private: %s", why) end
  for name, digest in pairs(digests) do
    local is_left_over = not contents[name] and tostring(name):find "^[%w_.]+%.npy$"
    if is_left_over and is_disposable(path .. "/" .. name, digest) then
      os.remove(path .. "/" .. name)
      digests[name] = nil
    end
  end
  for _, name in ipairs(names) do
    local target, content = path .. "/" .. name, contents[name]
    if type(content) == "string" then
      files.replace(target, content)
    else
      content:save(target)
    end
    uv.fs_chmod(target, tonumber("600", 8))
    digests[name] = digest_of(target)
  end
  local manifest = { { "format", "lucl-capture" }, { "version", 1 }, { "files", digests } }
  uv.fs_chmod(files.replace(path .. "/" .. MANIFEST, json.document(manifest)), tonumber("600", 8))
  return path
end

return folder
