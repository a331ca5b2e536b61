-- Writes a captured folder, which only its owner may read, and never over anything that the user made or edited.
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local json = require "lucl.json"
local original = require "lucl.capture.original"
local tables = require "lucl.tables"
local uv = require "luv"

local folder = {}

local MANIFEST, VERSION = "capture.json", 2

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

---@param path string A folder
---@return {version: any, files: table<string, string>}?
local function manifest_of(path)
  local manifest = json.decode(files.read(path .. "/" .. MANIFEST) or "")
  local is_ours = type(manifest) == "table" and manifest.format == "lucl-capture" and type(manifest.files) == "table"
  return is_ours and manifest or nil
end

---The manifest's digests, if the path is free or an earlier capture's, and no file to replace is edited or in use.
---@param path string
---@param names string[] Of the files to write
---@return table<string, string>? digests
local function replaceable(path, names)
  if not uv.fs_lstat(path) then return {} end
  local manifest = manifest_of(path)
  if not manifest then return nil end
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
---@param taken table<string, true> Paths to pass over
---@return string path
---@return string|false passed_over The first other one that could not be replaced
function folder.write(wanted, contents, taken)
  local path, number, names, passed_over, digests = wanted, 0, tables.sorted_keys(contents), false, nil
  while not digests do
    number = number + 1
    path = number == 1 and wanted or ("%s-%d"):format(wanted, number)
    digests = not taken[path] and replaceable(path, names)
    passed_over = passed_over or not (digests or taken[path]) and path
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
  local manifest = { { "format", "lucl-capture" }, { "version", VERSION }, { "files", digests } }
  uv.fs_chmod(files.replace(path .. "/" .. MANIFEST, json.document(manifest)), tonumber("600", 8))
  return path, passed_over
end

---The launch as it was captured, whatever has become of the folder's kernel.cl and sweep.lua.
---@param path string
---@return lucl.Launch
function folder.original(path)
  local manifest = manifest_of(path)
    or errors.raise("%s is not a folder from lucl capture: it has no %s, or that is damaged", path, MANIFEST)
  if manifest.version == 1 then
    local message = "%s is from an earlier lucl, which did not record the program that its launch came from. It still "
      .. "sweeps. Capture it again, and copy your edits to the new folder"
    errors.raise(message, path)
  elseif manifest.version ~= VERSION then
    errors.raise("%s has version %s, and this lucl reads up to %d", path, errors.show(manifest.version), VERSION)
  end
  return original.load(path, function(name)
    local bytes = files.read(path .. "/" .. name)
    if bytes and core.digest(bytes) == manifest.files[name] then return bytes end
    local message = "%s/%s is %s, and lucl needs it as it was captured: restore it, or capture again"
    return errors.raise(message, path, name, bytes and "changed" or "missing")
  end)
end

return folder
