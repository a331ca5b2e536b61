-- Sweep files: Lua files that return a sweep table, and T1 jobs.
local errors = require "lucl.errors"
local files = require "lucl.files"
local tables = require "lucl.tables"

local sweep_file = {}

---A path in a sweep file is looked for beside that file, and then in the current folder.
---@param path any
---@param folder string
---@return any
local function locate(path, folder)
  if type(path) ~= "string" or path:find "^/" then return path end
  if files.kind(path) and not files.kind(folder .. path) then return path end
  return folder .. path
end

---@param path string
---@return boolean
function sweep_file.is_t1(path)
  return files.ending(path) == ".json"
end

---@param path string
---@param flags table? Of the command line
---@return lucl.Sweep sweep A copy, which the caller may change
function sweep_file.load(path, flags)
  files.note_input(path, "the sweep file")
  if sweep_file.is_t1(path) then return require("lucl.sweep.t1").load(path, flags) end
  local chunk, why = loadfile(path, "t")
  if not chunk then return errors.raise("%s", why) end
  return sweep_file.adopt(chunk(), path)
end

---@param given any What the file returned
---@param path string
---@return lucl.Sweep sweep A copy, with paths that hold in the current folder
function sweep_file.adopt(given, path)
  if type(given) ~= "table" or given.kind == "sweep" then
    local message = "%s must return a sweep table, as in return { file = ..., params = ... }, got %s"
    errors.raise(message, path, errors.show(given))
  end
  local sweep = tables.copy(given)
  local folder = path:match "^.*/" or ""
  sweep.file = locate(sweep.file, folder)
  sweep.include = locate(sweep.include, folder)
  sweep.folder = sweep.folder or folder
  if type(sweep.include) == "table" then
    sweep.include = {}
    for i, include in ipairs(given.include) do
      sweep.include[i] = locate(include, folder)
    end
  end
  return sweep
end

---The journal of a sweep that must have one: its own, else "gemm.jsonl" in the current folder for "x/gemm.lua".
---@param path string
---@param sweep lucl.Sweep
---@return string
function sweep_file.journal(path, sweep)
  if type(sweep.journal) == "string" then return sweep.journal end
  return path:match("[^/]*$"):gsub("%.lua$", ""):gsub("%.json$", "") .. ".jsonl"
end

return sweep_file
