-- From a captured launch to a folder that is known to reproduce it.
local cl = require "lucl"
local folder = require "lucl.capture.folder"
local group_use = require "lucl.capture.group_use"
local of_capture = require "lucl.launch.of_capture"
local sources = require "lucl.layer.sources"
local sweep_file = require "lucl.capture.sweep_file"
local tables = require "lucl.tables"

local capture = {}

---Errors should name lines of the captured file, and not of the program's folders.
---@param text string
---@return string
local function as_file(text)
  if text:find "__LINE__" then return text end
  text = text:gsub('^#line 1 "[^\n]*\n', ""):gsub("\n+$", "\n")
  return (text:gsub('#line (%d+) "[^\n]-([^/\n]*)"\n', "// %2, from line %1\n"))
end

---Runs the baseline of a folder's sweep, and raises unless it passes. That finds whatever the launch depended on that
---the folder lacks, such as a program-scope variable or a write from another thread.
---@param path string
---@param device lucl.Device
---@return string|false|nil overrun How the kernel writes out of bounds, which is the program's own fault
local function replay(path, device)
  local sweep = dofile(path .. "/sweep.lua")
  for name, value in pairs(sweep.baseline) do
    sweep.params[name] = { value }
  end
  sweep.where = nil
  local results = cl.sweep(tables.copy(sweep, { device = device, quiet = true, precision = 0.5, workers = 1 }))
  if results.stopped == "interrupt" then error("interrupted!", 0) end
  local row = results.rows[1]
  if row.status ~= "ok" and row.status ~= "overrun" then error(("%s: %s"):format(row.status, row.message), 0) end
  return row.status == "overrun" and row.message
end

---@class lucl.capture.Saved
---@field path string
---@field passed_over string|false The folder that would have been taken, had it been free to replace
---@field launch lucl.Launch
---@field overrun string|false|nil
---@field failure string? Why the folder's sweep does not reproduce the launch

---Raises with the reason where no folder can be written.
---@param log lucl.layer.Log
---@param captured lucl.layer.Capture
---@param parent string
---@param origin string A sentence for the top of the sweep file
---@return lucl.capture.Saved
function capture.save(log, captured, parent, origin)
  local source = sources.of(log, captured.site)
  local launch = of_capture(captured, source, { separate = true, clear_padding = true })
  local why_fixed = group_use.find(source, launch.kernel, launch.device)
  local wanted = parent:gsub("/+$", "") .. "/" .. sweep_file.plain_name(launch.kernel)
  local function write(version)
    local contents = sweep_file.contents(version, origin, why_fixed)
    contents["kernel.cl"] = as_file(source.text)
    return folder.write(wanted, contents)
  end
  local path = write(launch)
  local overrun, failure = sources.try(replay, path, launch.device)
  -- A kernel that casts a pointer can read what its parameter's type calls padding. Only then is the padding kept.
  if failure and launch.had_padding then
    overrun, failure = sources.try(replay, write(of_capture(captured, source, { separate = true })), launch.device)
    if failure then write(launch) end
  end
  return { path = path, passed_over = path ~= wanted and wanted, launch = launch, overrun = overrun, failure = failure }
end

return capture
