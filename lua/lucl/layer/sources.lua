-- From a program in the log to a source that lucl can build, on the device that ran it.
local cl = require "lucl"
local errors = require "lucl.errors"
local plan = require "lucl.layer.plan"
local source = require "lucl.source"
local tables = require "lucl.tables"
local uv = require "luv"

local sources = {}

---@class lucl.capture.Source
---@field text string With its headers in it
---@field options string[]
---@field headers table<string, integer> A digest for each path where one was looked for; 0 where none was
---@field include string[]? Only where the driver must do the including
---@field unknown string? Why it must

local LACKS = {
  binary = "the program loads it from a binary, and has no source for it",
  il = "the program loads it from SPIR-V, and has no source for it",
  mixed = "its program is built with different options for different devices",
  unknown = "it is built into the device, or was made by an extension, and has no source",
}

---PyOpenCL's cache of binaries also changes the source, differently each time, so it is turned off.
---@param command lucl.CommandLine
---@return lucl.CommandLine
function sources.showing(command)
  return tables.copy(command, { env = { PYOPENCL_NO_CACHE = "1" } })
end

---A program that was loaded from a binary stands for the one that the binary was taken from, if the log has that.
---@param log lucl.capture.Log
---@param program lucl.capture.Program
---@return lucl.capture.Program
function sources.trace(log, program)
  return program.origin == "binary" and log.binaries[program.content] or program
end

---@param program lucl.capture.Program
---@return string
local function text_of(program)
  if program.origin ~= "source" then error(LACKS[program.origin] or LACKS.unknown, 0) end
  return (program.source:gsub("%z+$", "")) -- many programs count the final zero in a source's length
end

---@param path string
---@return integer digest 0 where there is no file
local function digest_of(path)
  local file <close> = io.open(path, "rb")
  return file and plan.digest(file:read "a" or "") or 0
end

---Until it is closed, paths are what the program's compiler took them for: relative ones stay relative.
---@param folder string?
---@return table closable
local function enter(folder)
  local before = assert(uv.cwd())
  if not uv.chdir(folder or "") then assert(uv.chdir "/") end -- it is gone, and its headers with it
  return setmetatable({}, {
    __close = function()
      assert(uv.chdir(before))
    end,
  })
end

---@param program lucl.capture.Program
---@return lucl.capture.Source
local function resolve(program)
  local given, seen = {}, {}
  for name, header in pairs(program.headers) do
    given[name] = text_of(header)
  end
  local text = text_of(program)
  local _ <close> = enter(program.folder)
  local resolved = source.resolve(text, { options = program.options, headers = given, seen = seen })
  if resolved.headers[1] then
    text = resolved.body
    -- Errors should name lines of the captured file, and not of the program's folders.
    if not text:find "__LINE__" then text = text:gsub('#line (%d+) "[^\n]-([^/\n]*)"\n', "// %2, from line %1\n") end
  end
  local found = { text = text, options = resolved.words, headers = {}, unknown = resolved.unknown }
  for path in pairs(seen) do
    found.headers[path] = digest_of(path)
  end
  for i, folder in ipairs(resolved.unknown and resolved.folders or {}) do
    found.include = found.include or {}
    found.include[i] = uv.fs_realpath(folder) or folder
  end
  return found
end

---Linked parts are joined into one source, which is the same program only if they had the same options.
---@param program lucl.capture.Program
---@return lucl.capture.Source
local function join(program)
  if not program.parts[1] then return resolve(program) end
  local joined = join(program.parts[1])
  for i = 2, #program.parts do
    local part = join(program.parts[i])
    if table.concat(part.options, " ") ~= table.concat(joined.options, " ") then
      error("it is linked from parts that were compiled with different options", 0)
    end
    joined = tables.copy(part, joined, { text = joined.text .. "\n" .. part.text })
    joined.headers = tables.copy(joined.headers, part.headers)
  end
  return joined
end

---Calls `action`, and turns its error into the first line of a reason.
---@generic T
---@param action fun(...): T
---@param ... any
---@return T? result
---@return string? why
function sources.try(action, ...)
  local ok, result = pcall(action, ...)
  if ok then return result end
  if errors.is_interrupt(result) then error(result, 0) end
  return nil, (tostring(result):gsub("^[^\n]-%.lua:%d+: ", ""):gsub("^[^\n]-lucl:%d+: ", ""):match "^[^\n]*\n?[^\n]*")
end

---Raises where there is none.
---@param log lucl.capture.Log
---@param program lucl.capture.Program
---@return lucl.capture.Source
function sources.of(log, program)
  return join(sources.trace(log, program))
end

---@param kind lucl.DeviceKind
---@return lucl.Device
function sources.device(kind)
  for _, device in ipairs(cl.devices()) do
    if device.name == kind.name and device.driver_version == kind.driver then return device end
  end
  error(("lucl itself does not see the device that ran it, %s"):format(kind.name), 0)
end

---@param found lucl.capture.Source
---@param device lucl.Device
---@param text string? In place of the source's own
---@return lucl.Program
function sources.build(found, device, text)
  local options = { "-w", table.unpack(found.options) } -- some compilers count their warnings on standard error
  return cl.queue(device):build(text or found.text, { options = options, include = found.include })
end

return sources
