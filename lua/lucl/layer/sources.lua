-- From a program in the log to a source that lucl can build, on the device that ran it.
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local preprocess = require "lucl.program.preprocess"
local source = require "lucl.source"
local tables = require "lucl.tables"
local uv = require "luv"

local sources = {}

---@class lucl.layer.Source
---@field text string With its headers in it, and `#line` directives that name their files
---@field file string? The one that it was read from, where that is known
---@field options string[]
---@field headers table<string, integer> A digest for each path where one was looked for; 0 where none was
---@field include string[]? Only where the driver must do the including
---@field given table<string, string>? Likewise: headers as text, by name
---@field unknown string? Why lucl cannot paste the headers in itself

---@type table<lucl.layer.Program, table<string, lucl.layer.Source>> By the device's name
local known = setmetatable({}, { __mode = "k" })

local WHY_NO_SOURCE = {
  binary = "the program loads it from a binary, and has no source for it. If the program keeps a cache of binaries, "
    .. "empty that cache or turn it off, and try again",
  il = "the program loads it from SPIR-V, and has no source for it",
  mixed = "its program is built with different options for different devices",
  unknown = "it is built into the device, or was made by an extension, and has no source",
}

---Turns off the caches of binaries that have a switch, since a program that loads a binary shows no source.
---@param command lucl.CommandLine
---@return lucl.CommandLine
function sources.without_caches(command)
  return tables.copy(command, { env = { PYOPENCL_NO_CACHE = "1", OPENCV_OPENCL_CACHE_ENABLE = "0" } })
end

---A program that was loaded from a binary stands for the one that the binary was taken from, if the log has that.
---@param log lucl.layer.Log
---@param program lucl.layer.Program
---@return lucl.layer.Program
function sources.trace(log, program)
  return program.origin == "binary" and log.binaries[program.content] or program
end

---@param program lucl.layer.Program
---@return string
local function text_of(program)
  if program.origin ~= "source" then error(WHY_NO_SOURCE[program.origin] or WHY_NO_SOURCE.unknown, 0) end
  return (program.source:gsub("%z+$", "")) -- many programs count the final zero in a source's length
end

---Headers are read after the program has ended, so this raises for one that has changed since the build.
---@param path string
---@param built number The Unix time
---@return integer digest 0 where there is no file
local function check_header(path, built)
  local status = uv.fs_stat(path)
  if not status or status.type ~= "file" then return 0 end
  local changed = status.ctime.sec + status.ctime.nsec * 1e-9
  if changed > built and changed <= os.time() + 1 then -- a time in the future is from a clock that is wrong
    error(("its header %s was changed after the program built it"):format(path), 0)
  end
  local bytes = files.read(path)
  return bytes and core.checksum(bytes) or 0
end

---Changes to the program's working folder until the result is closed. Relative paths of headers then stay relative.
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

---@param log lucl.layer.Log
---@param program lucl.layer.Program
---@param quote lucl.Quoter
---@return lucl.layer.Source
local function resolve(log, program, quote)
  local given, seen = {}, {}
  for name, header in pairs(program.headers) do
    given[name] = text_of(header)
  end
  local text = text_of(program)
  local _ <close> = enter(program.folder)
  local resolved = source.resolve(text, { options = program.options, headers = given, seen = seen, quote = quote })
  local found = { text = resolved.body, options = resolved.words, headers = {}, unknown = resolved.unknown }
  for path in pairs(seen) do
    found.headers[path] = check_header(path, log.epoch + program.built * 1e-9)
  end
  for i, folder in ipairs(resolved.unknown and resolved.folders or {}) do
    found.include = found.include or {}
    found.include[i] = uv.fs_realpath(folder) or folder
  end
  return found
end

---Linked parts are joined into one source, which is the same program only if they had the same options.
---@param parts lucl.layer.Source[]
---@return lucl.layer.Source
function sources.link(parts)
  local joined = parts[1]
  for i = 2, #parts do
    local part = parts[i]
    if table.concat(part.options, " ") ~= table.concat(joined.options, " ") then
      error("it is linked from parts that were compiled with different options", 0)
    end
    joined = tables.copy(part, joined, { text = joined.text .. "\n" .. part.text })
    joined.headers = tables.copy(joined.headers, part.headers)
  end
  return joined
end

---@param log lucl.layer.Log
---@param program lucl.layer.Program
---@param quote lucl.Quoter
---@param parts lucl.layer.Source[] Gets those that the program is linked from, or its own source
---@return lucl.layer.Source[] parts
local function add_parts(log, program, quote, parts)
  if not program.parts[1] then table.insert(parts, resolve(log, program, quote)) end
  for _, part in ipairs(program.parts) do
    add_parts(log, sources.trace(log, part), quote, parts)
  end
  return parts
end

---Calls `action`, and turns its error into a reason of at most two lines.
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

---The source of the kernel that a site launches. Raises where there is none.
---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@return lucl.layer.Source
function sources.of(log, site)
  local function quote(text, flags)
    return preprocess.quoter(cl.queue(sources.device(site.queue.device)))(text, flags)
  end
  local program, kind = sources.trace(log, site.program), site.queue.device.name
  known[program] = known[program] or {}
  known[program][kind] = known[program][kind] or sources.link(add_parts(log, program, quote, {}))
  return known[program][kind]
end

---@param kind lucl.DeviceKind
---@return lucl.Device
function sources.device(kind)
  for _, device in ipairs(cl.devices()) do
    if device.name == kind.name and device.driver_version == kind.driver then return device end
  end
  error(("lucl itself does not see the device that ran it, %s"):format(kind.name), 0)
end

---@param found lucl.layer.Source
---@param device lucl.Device
---@param queue lucl.Queue? In whose context to build; by default the device's own
---@return lucl.Program
function sources.build(found, device, queue)
  local settings = { options = found.options, include = found.include, headers = found.given, file = found.file }
  return (queue or cl.queue(device)):build(found.text, settings)
end

return sources
