-- From the stacks that the layer logged to the user's own file, line and function, with llvm-symbolizer.
local files = require "lucl.files"
local text = require "lucl.text"

local places = {}

---@class lucl.layer.Frame
---@field module string The executable or library
---@field address integer In that file
---@field name string? Of the function
---@field file string?
---@field line integer?

---Where something of a profile is in the program.
---@class lucl.Place
---@field where string? As "app.c:12", "main()" or "app+0x11d4"
---@field file string?
---@field line integer?
---@field function_name string?

---Where a call was made. `places.resolve` adds all but `number` and `stack`.
---@class lucl.layer.Place
---@field number integer
---@field stack lucl.layer.Frame[] The innermost first
---@field frame lucl.layer.Frame? The user's
---@field where string? As "app.c:12", "main()" or "app+0x11d4"
---@field caller string? The same of the frame that called that one

local BINDINGS = { "^cl::", "^std::", "^__gnu_cxx::", "^boostL_(compute)", "^__gthread", "^_start$" }
local BINDING_FILES = { "^/usr/include/", "/include/c%+%+/", "/boost/compute/", "%f[^/%z]cl2?%.hpp$", "opencl%.hpp$" }
-- Files whose frames say nothing: the layer, the loader, libc, and interpreters, which do not show their script's line.
local PLUMBING = { "/layer%.so$", "/libOpenCL[^/]*$", "/libc%.so[^/]*$", "^$", "/l?i?b?python%d[^/]*$", "/libjvm%.so$" }
local SYSTEM =
  { "^/usr/bin/", "^/usr/lib/", "^/usr/lib64/", "^/lib/", "^/lib64/", "/site%-packages/", "/dist%-packages/" }

---@param value string?
---@param patterns string[]
---@return boolean
local function matches(value, patterns)
  for _, pattern in ipairs(value and patterns or {}) do
    if value and value:find(pattern) then return true end
  end
  return false
end

---A C++ function's name without its result, template arguments and parameters, and without a compiler's suffix.
---@param name string
---@return string
local function plain_name(name)
  name = name:gsub("%b<>", ""):gsub("%b()", ""):gsub("%b[]", ""):gsub(" const%f[%W]", "")
  return (name:gsub("operator ", "operator_"):match "(%S+)%s*$" or ""):match "^:*([^.@]*)"
end

---Each address may stand for several frames: those of the functions that were inlined there, and then its own.
---@param addresses lucl.layer.Frame[]
---@return lucl.layer.Frame[][] frames For each address, those that have a name
---@return boolean is_installed
local function symbolize(addresses)
  local path, found = os.tmpname(), {}
  local input = assert(io.open(path, "w"))
  for _, at in ipairs(addresses) do
    input:write(('"%s" 0x%x\n'):format(at.module:gsub('["\n\r]', "?"), at.address))
  end
  input:close()
  -- Oclgrind's library, if it is preloaded, brings another LLVM.
  local pipe = assert(io.popen("LD_PRELOAD= DEBUGINFOD_URLS= llvm-symbolizer 2> /dev/null < " .. files.quote { path }))
  for answer in pipe:read("a"):gmatch "(.-\n)\n" do
    local at, frames = addresses[#found + 1], {}
    for name, file, line in answer:gmatch "([^\n]*)\n([^\n]*):(%d+):%d+\n" do
      local frame = { module = at.module, address = at.address, name = plain_name(name) }
      if line ~= "0" then
        frame.file, frame.line = file, math.tointeger(line)
      end
      if name ~= "??" then table.insert(frames, frame) end
    end
    table.insert(found, frames)
  end
  os.remove(path)
  return found, select(3, pipe:close()) ~= 127
end

---@param frame lucl.layer.Frame
---@return string
local function describe(frame)
  local shown = frame.file and ("%s:%d"):format(frame.file:match "[^/]*$", frame.line)
    or frame.name and frame.name .. "()"
  return text.printable(shown or ("%s+0x%x"):format(frame.module:match "[^/]*$", frame.address), 100)
end

---Prefers a named frame of the user's own files, then a named one of the system's libraries, then a bare address.
---@param place lucl.layer.Place
---@param frames_at fun(at: lucl.layer.Frame): lucl.layer.Frame[]?
local function choose_frame(place, frames_at)
  local own, system, bare = {}, {}, {}
  for _, at in ipairs(place.stack) do
    local frames = frames_at(at)
    if frames and not frames[1] then table.insert(bare, at) end
    for _, frame in ipairs(frames or {}) do
      local is_binding = matches(frame.name, BINDINGS) or matches(frame.file, BINDING_FILES)
      if not is_binding then table.insert(matches(frame.module, SYSTEM) and system or own, frame) end
    end
  end
  place.frame = own[1] or system[1] or bare[1]
  place.where, place.caller = place.frame and describe(place.frame), own[2] and own[2].file and describe(own[2])
end

---Gives each place its frame. A second call does nothing.
---@param list lucl.layer.Place[]|{is_resolved: true?}
---@return string? note If the tool is missing
function places.resolve(list)
  if list.is_resolved or not list[1] then return nil end
  list.is_resolved = true
  local addresses, positions = {}, {}
  for _, place in ipairs(list) do
    for _, at in ipairs(place.stack) do
      local key = at.address .. at.module
      if not positions[key] and not matches(at.module, PLUMBING) then
        addresses[#addresses + 1], positions[key] = at, #addresses + 1
      end
    end
  end
  local found, is_installed = symbolize(addresses)
  local function frames_at(at)
    local position = positions[at.address .. at.module]
    return position and (found[position] or {})
  end
  for _, place in ipairs(list) do
    choose_frame(place, frames_at)
  end
  return not is_installed and "to name the program's lines, lucl needs llvm-symbolizer, from the package llvm" or nil
end

---@param place lucl.layer.Place?
---@return string phrase Such as " at app.c:12 (called from app.c:40)" or " in main()", or an empty one
function places.phrase(place)
  if not (place and place.frame) then return "" end
  local word = place.frame.name and not place.frame.file and "in" or "at"
  return (" %s %s%s"):format(word, place.where, place.caller and (" (called from %s)"):format(place.caller) or "")
end

---A compiler may copy a call, as when it unrolls a loop.
---@param place lucl.layer.Place?
---@return any key The same for each copy, where the lines are known
function places.key(place)
  return place and (place.frame or {}).line and places.phrase(place) or place
end

---@generic T: table
---@param value T Takes the fields of lucl.Place
---@param place lucl.layer.Place?
---@return T value
function places.locate(value, place)
  local frame, fields = place and place.frame or {}, value --[[@as lucl.Place]]
  fields.where, fields.line = place and place.where, frame.line
  fields.file, fields.function_name =
    frame.file and text.printable(frame.file), frame.name and text.printable(frame.name)
  return value
end

---@param place lucl.layer.Place?
---@param patterns string[]
---@return boolean imports The user's file of that place calls such a function of another library
function places.imports(place, patterns)
  local module = place and place.frame and place.frame.module
  if not module or matches(module, SYSTEM) then return false end
  local pipe <close> = assert(io.popen(files.quote { "nm", "-Du", module } .. " 2> /dev/null"))
  return matches(pipe:read "a", patterns)
end

return places
