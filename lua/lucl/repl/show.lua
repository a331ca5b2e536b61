-- cl.show: a value as text, with the contents of tables, cut to a screen.
local errors = require "lucl.errors"
local options = require "lucl.options"
local tables = require "lucl.tables"
local text = require "lucl.text"

local INDENT = "  "
local DEEPEST = 16 -- levels of tables
local ELEMENT = "lucl.element" -- An array's vector or struct element has members that only `pairs` sees.
local MOST_SORTED = 100000 -- keys of one table
local ROOM_FOR_NESTED = 8 -- lines that a nested table may take, however many stand beside it

local KEYWORDS = " and break do else elseif end false for function goto if in local nil not or repeat return then true"
  .. " until while "
local ESCAPES = { ["\n"] = "\\n", ["\t"] = "\\t", ["\r"] = "\\r", ['"'] = '\\"', ["\\"] = "\\\\" }

---@class lucl.ShowOptions
---@field lines? integer 40 by default
---@field width? integer 100 by default

---@param line string
---@return integer
local function width_of(line)
  return utf8.len(line) or #line
end

---@param line string valid UTF-8
---@param width integer
---@return string
local function cut(line, width)
  if width_of(line) <= width then return line end
  return line:sub(1, utf8.offset(line, math.max(width, 1)) - 1) .. "…"
end

---Breaks text into lines, at a space where there is one, and leaves out those past `height`.
---@param rest string valid UTF-8
---@param width integer
---@param height integer
---@return string[]
local function fold(rest, width, height)
  local lines = {}
  while #lines < height - 1 do
    local start = rest:sub(1, (utf8.offset(rest, math.max(width, 8) + 1) or #rest + 1) - 1)
    if start == rest and not start:find "\n" then break end
    local line = start:match "^(.-)\n" or start:match "^(.*%S) " or start
    lines[#lines + 1] = line
    rest = "  " .. rest:sub(#line + 1):gsub("^%s", "")
  end
  lines[#lines + 1] = cut(rest:gsub("\n.*", " …"), width)
  return lines
end

---@param value string
---@param width integer
---@return string
local function quote(value, width)
  local start = value:sub(1, 4 * width)
  if #start < #value then start = start:gsub("[\192-\255][\128-\191]*$", "") end
  local unsafe = '[\0-\31\127"\\]'
  if not utf8.len(start) or start:find "\194[\128-\159]" then unsafe = '[\0-\31\127-\255"\\]' end
  local quoted = '"'
    .. start:gsub(unsafe, function(byte)
      return ESCAPES[byte] or ("\\%03d"):format(byte:byte())
    end)
    .. '"'
  if width_of(quoted) <= width then return quoted end
  local size = ('" (%s)'):format(text.plural(#value, "byte"))
  return cut(quoted, width - #size) .. size
end

---@param value any
---@return boolean
local function is_plain_table(value)
  if type(value) ~= "table" then return false end
  if getmetatable(value) == ELEMENT then return true end
  local metatable = debug.getmetatable(value)
  return not (metatable and rawget(metatable, "__tostring"))
end

---The text of anything but a plain table. A value that cannot describe itself does not hide those beside it.
---@param value any
---@param width integer
---@return string
local function describe(value, width)
  if type(value) == "string" then return quote(value, width) end
  local ok, shown = pcall(tostring, value)
  if ok then return text.printable(shown) end
  if errors.is_interrupt(shown) then error(shown, 0) end
  return ("(error: %s)"):format(text.printable(shown))
end

---@param key any
---@return string
local function label(key)
  local is_name = type(key) == "string" and key:find "^[A-Za-z_][A-Za-z0-9_]*$"
  if is_name and not KEYWORDS:find(" " .. key .. " ", 1, true) then return cut(key, 60) .. " = " end
  return ("[%s] = "):format(describe(key, 40):match "[^\n]*")
end

---Numbers first, then strings, then the rest.
---@param a any
---@param b any
---@return boolean
local function key_before(a, b)
  local ranks = { number = 1, string = 2 }
  local rank, other = ranks[type(a)] or 3, ranks[type(b)] or 3
  if rank ~= other or rank == 3 then return rank < other end
  return a < b
end

---@class lucl.show.Listing
---@field items table the table, or a plain copy of an element
---@field length integer of the table's sequence, which is shown without keys
---@field keys any[] the others, sorted
---@field count integer of both, with those past MOST_SORTED

---@class lucl.show.Printer
---@field private open table<table, true?> the tables that the one in hand lies within
---@field private depth integer
---@field private listings table<table, lucl.show.Listing>
local Printer = {}
Printer.__index = Printer

---@private
---@param value table
---@return lucl.show.Listing
function Printer:listing(value)
  if self.listings[value] then return self.listings[value] end
  local items = getmetatable(value) == ELEMENT and tables.copy(value) or value
  local length, count = 0, 0
  for key in next, items do
    if key == length + 1 then length = key end -- `next` gives most lists in order
    count = count + 1
  end
  while rawget(items, length + 1) ~= nil do
    length = length + 1
  end
  local listing = { items = items, length = length, keys = {}, count = count }
  for key in next, count > length and items or {} do
    local in_sequence = math.type(key) == "integer" and key >= 1 and key <= length
    if not in_sequence and #listing.keys < MOST_SORTED then table.insert(listing.keys, key) end
  end
  table.sort(listing.keys, key_before)
  self.listings[value] = listing
  return listing
end

---@private
---@param value table
---@param position integer
---@return string label
---@return any item nil past the last
function Printer:entry(value, position)
  local listing = self:listing(value)
  if position <= listing.length then return "", rawget(listing.items, position) end
  local key = listing.keys[position - listing.length]
  if key == nil then return "", nil end
  return label(key), rawget(listing.items, key)
end

---The whole value on one line, if it fits.
---@private
---@param value any
---@param width integer
---@return string?
function Printer:one_line(value, width)
  if width < 1 then return nil end
  if self.open[value] then return "(cycle)" end
  if not is_plain_table(value) then
    local shown = describe(value, 2 * width + 20)
    if width_of(shown) > width or shown:find "\n" then return nil end
    return shown
  end
  local count = self:listing(value).count
  if count == 0 then return "{}" end
  local parts = {}
  local room = width - 2
  self.open[value] = true
  for position = 1, count do
    local name, item = self:entry(value, position)
    local shown = self:one_line(item, room - width_of(name) - 2)
    if not shown then break end
    parts[position] = name .. shown
    room = room - width_of(parts[position]) - 2
  end
  self.open[value] = nil
  if #parts < count then return nil end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

---The lines between a table's braces. Numbers and short strings of a sequence share lines, and all else has its own.
---@private
---@param value table
---@param width integer
---@param height integer at least 1
---@return string[]
function Printer:entries(value, width, height)
  local count = self:listing(value).count
  local lines = {}
  local previous_word
  for position = 1, count do
    local name, item = self:entry(value, position)
    local is_scalar = type(item) == "number" or type(item) == "string"
    local word = name == "" and is_scalar and self:one_line(item, width // 2)
    local left = count - position
    local room = height - #lines - math.min(left, 1)
    if word and previous_word and width_of(lines[#lines] .. word) + 2 <= width then
      lines[#lines] = ("%s %s,"):format(lines[#lines], word)
    elseif room < 1 or item == nil then
      lines[#lines + 1] = ("… %s more"):format(text.count(left + 1))
      break
    else
      local share = math.max(room // (left + 1), math.min(room, ROOM_FOR_NESTED))
      local shown = self:lines(item, name, width - 1, share)
      shown[#shown] = shown[#shown] .. ","
      table.move(shown, 1, #shown, #lines + 1, lines)
    end
    previous_word = word
  end
  return lines
end

---@param value any
---@param name string what stands before it
---@param width integer
---@param height integer at least 1
---@return string[]
function Printer:lines(value, name, width, height)
  local room = width - width_of(name)
  local whole = self:one_line(value, room)
  if whole then return { name .. whole } end
  if not is_plain_table(value) then return fold(name .. describe(value, math.max(room, 24)), width, height) end
  if height < 4 or self.depth == DEEPEST or self.open[value] then
    return { cut(("%s{ … %s }"):format(name, text.plural(self:listing(value).count, "entry", "entries")), width) }
  end
  self.open[value] = true
  self.depth = self.depth + 1
  local lines = { name .. "{" }
  for i, line in ipairs(self:entries(value, width - #INDENT, height - 2)) do
    lines[i + 1] = INDENT .. line
  end
  lines[#lines + 1] = "}"
  self.depth = self.depth - 1
  self.open[value] = nil
  return lines
end

---@param value any
---@param given lucl.ShowOptions?
---@return string
return function(value, given)
  given = options.check(given, { lines = "count", width = "count" }, "show")
  if not is_plain_table(value) then return tostring(value) end
  local printer = setmetatable({ open = {}, depth = 0, listings = {} }, Printer)
  local width = math.floor(math.min(given.width or 100, 1000))
  return table.concat(printer:lines(value, "", width, given.lines or 40), "\n")
end
