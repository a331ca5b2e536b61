-- From a program in the log to a source that lucl can build, on the device that ran it.
local cl = require "lucl"
local core = require "lucl.core"
local errors = require "lucl.errors"
local files = require "lucl.files"
local join = require "lucl.program.join"
local plan = require "lucl.layer.plan"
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
---@field identity lucl.layer.Identity? Where it is from a log
---@field unknown string? Why lucl cannot paste the headers in itself

---@type table<lucl.layer.Program, table<string, lucl.layer.Source>> By the device's name
local known = setmetatable({}, { __mode = "k" })

local MOST_FILES = 2000 -- among which to look for a source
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
  return tables.copy(command, { env = plan.NO_CACHES })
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

---Options as words. Drivers differ in what they make of quotes and backslashes, so the driver is asked for the value
---of a define that has any.
---@param line string
---@param queue lucl.Queue
---@return string[]
local function options_of(line, queue)
  local words = {}
  local hidden = line:gsub('%b""', function(quoted)
    return (quoted:gsub("%s", "\0"))
  end)
  for word in hidden:gmatch "%S+" do
    local name, value = ((words[#words] == "-D" and "-D" or "") .. word):match "^%-D([%w_]+)=(.*['\"\\].*)"
    local undefined = name
      and value:gsub("[^%w_]*([%w_]*)", function(other)
        return other:find "^%a" and other ~= name and "#undef " .. other .. "\n" or ""
      end)
    local told = name
      and preprocess.strings(queue, { text = "", flags = line }, undefined .. "lucl_text(" .. name .. ")")
    if told then word = word:match "^[^=]*=" .. told:match "^%s*(.-)%s*$" end
    table.insert(words, told and word or (word:gsub('"', ""):gsub("%z", " ")))
  end
  return words
end

---The file that a source was read from, if one in the program's folder or just below it has the same text.
---@param text string
---@param folder string?
---@return string? path From the current folder, or else absolute
local function find_file(text, folder)
  local folders, looked = { folder }, 0
  for i, each in ipairs(folders) do
    local listing = uv.fs_scandir(each)
    for name, kind in listing and uv.fs_scandir_next or next, listing or {} do
      local path = each .. "/" .. name
      looked = looked + 1
      if looked > MOST_FILES then return nil end
      if kind == "directory" and i == 1 and not name:find "^%." then table.insert(folders, path) end
      local is_likely = name:find "%.o?cl$" and not path:find '[%c"\\]' and (uv.fs_stat(path) or {}).size == #text
      if is_likely and files.read(path) == text then
        local here = uv.cwd() .. "/"
        return path:sub(1, #here) == here and path:sub(#here + 1) or path
      end
    end
  end
end

---@param log lucl.layer.Log
---@param program lucl.layer.Program
---@param queue lucl.Queue
---@return lucl.layer.Source
local function resolve(log, program, queue)
  local given, seen = {}, {}
  for name, header in pairs(program.headers) do
    given[name] = text_of(header)
  end
  local text = text_of(program)
  local file = find_file(text, program.folder)
  local _ <close> = enter(program.folder)
  local settings = { options = options_of(program.options, queue), headers = given, seen = seen }
  local resolved = source.resolve(text, tables.copy(settings, { quote = preprocess.quoter(queue) }))
  local body = file and resolved.body:gsub('(#line %d+ ")source"', "%1" .. file:gsub("%%", "%%%%") .. '"')
  local found =
    { text = body or resolved.body, file = file, options = resolved.words, headers = {}, unknown = resolved.unknown }
  for path in pairs(seen) do
    found.headers[path] = check_header(path, log.epoch + program.built * 1e-9)
  end
  for i, folder in ipairs(resolved.unknown and resolved.folders or {}) do
    found.include = found.include or {}
    found.include[i] = uv.fs_realpath(folder) or folder
  end
  return found
end

---@param log lucl.layer.Log
---@param program lucl.layer.Program
---@param queue lucl.Queue
---@param parts lucl.layer.Source[] Gets those that the program is linked from, or its own source
---@return lucl.layer.Source[] parts
local function add_parts(log, program, queue, parts)
  if not program.parts[1] then table.insert(parts, resolve(log, program, queue)) end
  for _, part in ipairs(program.parts) do
    add_parts(log, sources.trace(log, part), queue, parts)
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

---What a tuned file knows a site's program by.
---@class lucl.layer.Identity
---@field kernel string? In a launch's
---@field device {name: string, driver: string}
---@field program string
---@field binaries string[]? Those that the program took from it
---@field headers {path: string, digest: string?}[]?

---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@param digests table<string, integer> Of its headers
---@return lucl.layer.Identity
local function identity(log, site, digests)
  local key, device, binaries, headers = sources.trace(log, site.program).key or 0, site.queue.device, {}, {}
  for digest, program in pairs(log.binaries) do
    if program.key == key and digest ~= key then binaries[("%016x"):format(digest)] = true end
  end
  for i, path in ipairs(tables.sorted_keys(digests)) do
    headers[i] = { path = path, digest = digests[path] ~= 0 and ("%016x"):format(digests[path]) or nil }
  end
  return {
    device = { name = device.name, driver = device.driver },
    program = ("%016x"):format(key),
    binaries = next(binaries) and tables.sorted_keys(binaries),
    headers = headers[1] and headers,
  }
end

---The source of the kernel that a site launches. Raises where there is none.
---@param log lucl.layer.Log
---@param site lucl.layer.Site
---@return lucl.layer.Source
function sources.of(log, site)
  local queue = cl.queue(sources.device(site.queue.device))
  local program, kind = sources.trace(log, site.program), site.queue.device.name
  known[program] = known[program] or {}
  if not known[program][kind] then
    local joined = join(queue, add_parts(log, program, queue, {}))
    known[program][kind] = tables.copy(joined, { identity = identity(log, site, joined.headers) })
  end
  return known[program][kind]
end

---@param kind lucl.DeviceKind
---@return lucl.Device
function sources.device(kind)
  local function is_same(own, logged) -- Intel and AMD pad names with spaces
    return own == logged:match "^%s*(.-)%s*$"
  end
  for _, device in ipairs(cl.devices()) do
    if is_same(device.name, kind.name) and is_same(device.driver_version, kind.driver) then return device end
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
