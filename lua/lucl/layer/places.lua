-- From the stacks that the layer logged to the user's own file, line and function, with addr2line and nm.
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

local BATCH = 8000 -- addresses in one command
local BINDINGS = { "^cl::", "^std::", "^__gnu_cxx::", "^boostL_(compute)", "^__gthread", "^_start$" }
local BINDING_FILES = { "^/usr/include/", "/include/c%+%+/", "/boost/compute/", "%f[^/%z]cl2?%.hpp$", "opencl%.hpp$" }
-- No frame of an interpreter says where its script was.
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

---@param ... string
---@return string output
---@return boolean is_missing The program is not installed
local function run(...)
  local pipe = assert(io.popen(("DEBUGINFOD_URLS= %s 2> /dev/null < /dev/null"):format(files.quote { ... })))
  return pipe:read "a", select(3, pipe:close()) == 127
end

---A C++ function's name without its result, template arguments and parameters, and without a compiler's suffix.
---@param name string
---@return string
local function plain_name(name)
  name = name:gsub("%b<>", ""):gsub("%b()", ""):gsub("%b[]", ""):gsub("%b{}", "lambda"):gsub(" const%f[%W]", "")
  return (name:gsub("operator ", "operator_"):match "(%S+)%s*$" or ""):match "^:*([^.@]*)"
end

---The function that holds each address. addr2line would name the nearest, which in a stripped file is another.
---@param module string
---@param found table<integer, lucl.layer.Frame[]> Takes a frame for each address that has none
local function add_functions(module, found)
  local listing = run("nm", "-SC", "--defined-only", module)
  if listing == "" then listing = run("nm", "-DSC", "--defined-only", module) end
  for first, length, name in listing:gmatch "(%x+) (%x+) [TtWwi] ([^\n]*)" do
    local start, size = tonumber(first, 16), tonumber(length, 16)
    for address, frames in pairs(found) do
      if address >= start and address < start + size and not frames[1] then
        frames[1] = { module = module, address = address, name = plain_name(name) }
      end
    end
  end
end

---The addr2line of binutils 2.40 names a unit's own source for code of the header that comes first in it. Its readelf
---does not.
---@param module string
---@param found table<integer, lucl.layer.Frame[]>
local function correct_files(module, found)
  ---@type table<string, lucl.layer.Frame[]>, string, string, integer
  local by_line, name, line, start = {}, "", "", 0
  for _, frames in pairs(found) do
    local key = tostring(frames[1] and frames[1].line)
    by_line[key] = table.move(frames, 1, 1, #(by_line[key] or {}) + 1, by_line[key] or {})
  end
  for next_name, next_line, digits in run("readelf", "-WwL", module):gmatch "\n(%S[^\n]-) +([%d-]+) +0x(%x+)" do
    local past = tonumber(digits, 16)
    for _, frame in ipairs(by_line[line] or {}) do
      local is_here = frame.address >= start and frame.address < past
      if is_here and frame.file:sub(-#name) ~= name then frame.file = name end
    end
    name, line, start = next_name, next_line, past
  end
end

---@param module string
---@param found table<integer, lucl.layer.Frame[]> Takes each address's frames, of which all but the last are inlined
---@param addresses string[]
---@return boolean is_missing
local function add_lines(module, found, addresses)
  local listing, lacks_llvm = run("llvm-addr2line", "-afiC", "-e", module, table.unpack(addresses))
  local is_missing = false
  if lacks_llvm then
    listing, is_missing = run("addr2line", "-afiC", "-e", module, table.unpack(addresses))
  end
  local address, name
  for line in listing:gmatch "[^\n]+" do
    local file, number = line:match "^(.*):(%d+)"
    if line:find "^0x%x+$" then
      address, name = math.tointeger(tonumber(line)), nil
    elseif not name then
      name = line
    else
      local frame = { module = module, address = address, name = name ~= "??" and plain_name(name) or nil }
      frame.file, frame.line, name = file, number and math.tointeger(tonumber(number)), nil
      if (frame.line or 0) > 0 and found[address] then table.insert(found[address], frame) end
    end
  end
  if lacks_llvm and listing:find ":[1-9]" then correct_files(module, found) end
  return is_missing
end

---@param module string
---@param found table<integer, lucl.layer.Frame[]>
---@return boolean? is_missing
local function resolve_module(module, found)
  local addresses, unnamed = {}, {}
  for address in pairs(matches(module, SYSTEM) and {} or found) do
    table.insert(addresses, ("%x"):format(address))
  end
  for first = 1, #addresses, BATCH do
    if add_lines(module, found, table.move(addresses, first, first + BATCH - 1, 1, {})) then return true end
  end
  for address, frames in pairs(found) do
    if not frames[1] then unnamed[address] = frames end
  end
  if next(unnamed) then add_functions(module, unnamed) end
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
---@param known table<string, table<integer, lucl.layer.Frame[]>> By module and address
local function choose_frame(place, known)
  local own, system, bare = {}, {}, {}
  for _, at in ipairs(place.stack) do
    local frames = known[at.module] and known[at.module][at.address]
    if frames and not frames[1] then table.insert(bare, at) end
    for _, frame in ipairs(frames or {}) do
      local is_binding = matches(frame.name, BINDINGS) or matches(frame.file, BINDING_FILES)
      if not is_binding then table.insert(matches(frame.module, SYSTEM) and system or own, frame) end
    end
  end
  place.frame = own[1] or system[1] or bare[1]
  place.where, place.caller = place.frame and describe(place.frame), own[2] and own[2].file and describe(own[2])
end

---It does nothing the second time.
---@param list lucl.layer.Place[]|{is_resolved: true?}
---@return string? note Where the tools are missing
function places.resolve(list)
  if list.is_resolved then return nil end
  list.is_resolved = true
  local known, is_missing = {}, false
  for _, place in ipairs(list) do
    for _, frame in ipairs(place.stack) do
      if not matches(frame.module, PLUMBING) then
        known[frame.module] = known[frame.module] or {}
        known[frame.module][frame.address] = {}
      end
    end
  end
  for module, found in pairs(known) do
    is_missing = files.kind(module) == "file" and resolve_module(module, found) or is_missing
  end
  for _, place in ipairs(list) do
    choose_frame(place, known)
  end
  return is_missing and "to name the program's lines, lucl needs addr2line, from the package binutils" or nil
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
  if not module or matches(module, SYSTEM) or not (place and place.frame.name) then return false end
  return matches(run("nm", "-Du", module), patterns)
end

return places
