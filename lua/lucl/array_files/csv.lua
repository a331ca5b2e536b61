-- Arrays of numbers in CSV. C reads the plain lines, and each of the others is respelled here and handed back to it.
local cl = require "lucl"
local core = require "lucl.core"
local csv_cells = require "lucl.csv_cells"
local csv_layout = require "lucl.array_files.csv_layout"
local errors = require "lucl.errors"
local npy_layout = require "lucl.array_files.npy_layout"
local plural = require("lucl.text").plural
local tables = require "lucl.tables"

local csv = { LIMIT = 1 << 30 }

---@class lucl.csv.Reader: lucl.csv.Layout
---@field refuse fun(format: string, ...: any)
---@field array lucl.Array
---@field decimal "."|","
---@field missing number?
---@field count integer of the numbers read
---@field follows_blank boolean?
---@field footnote integer? the line of a remark that has to be below the table
local Reader = {}
Reader.__index = Reader

---@param column integer
---@param cell string
---@param why string
function Reader:refuse_cell(column, cell, why)
  local name = self.header and self.header[column] ~= "" and (" (%s)"):format(self.header[column]) or ""
  self.refuse("line %d, column %d%s: %s %s", self.line, column, name, errors.show(cell), why)
end

---@param cells string[]
function Reader:add_row(cells)
  if table.concat(cells, "", math.min(#cells, self.width) + 1) ~= "" or #cells < self.width and not self.missing then
    self.refuse("line %d has %s, and the first row of numbers has %d", self.line, plural(#cells, "cell"), self.width)
  end
  for _, column in ipairs(self.columns) do
    local cell = cells[column] or ""
    local number = csv_cells.plain(cell, self.decimal) or csv_cells.special(cell)
    if not number and csv_layout.is_missing(cell) then
      if not self.missing then self:refuse_cell(column, cell, "is missing; `missing` gives a number for such cells") end
      number = (math.type(self.missing) == "integer" and "%d" or "%.17g"):format(self.missing)
    end
    if not number then
      self:refuse_cell(column, cell, "is not a number; `columns` chooses columns, and `skip` leaves out first lines")
    end
    local count = core.read_numbers(self.array, self.count, number .. "\n", 1, ",.1")
    if count == self.count then self:refuse_cell(column, cell, "does not fit " .. self.array.type) end
    self.count = count
  end
end

---A line that C would not read. It may be blank, a comment, the header again, or a remark after a blank line.
---@param cells string[]
---@param precedes_number boolean? an empty row may then stand for missing numbers
function Reader:add_record(cells, precedes_number)
  local joined, has_number = table.concat(cells), false
  for _, cell in ipairs(cells) do
    has_number = has_number or csv_cells.plain(cell, self.decimal) ~= nil
  end
  if joined == "" and precedes_number and (self.width == 1 or self.missing and #cells >= self.width) then
    self:add_row(cells)
  elseif joined == "" then
    self.follows_blank = true
  elseif csv_layout.comment(joined) or self.header and joined == table.concat(self.header) then
    return
  elseif self.follows_blank and not has_number and cells[1] == joined and not csv_layout.is_missing(joined) then
    self.footnote = self.footnote or self.line
  else
    self:add_row(cells)
  end
end

---@param text string
---@param position integer
function Reader:read(text, position)
  local wanted, is_ordered = {}, true
  for i, column in ipairs(self.columns) do
    wanted[column], is_ordered = "1", is_ordered and column > (self.columns[i - 1] or 0)
  end
  for column = 1, self.width do
    wanted[column] = wanted[column] or "0"
  end
  local form, next_filled = self.separator .. self.decimal .. table.concat(wanted), 0
  while position <= #text do
    local before = self.count
    if is_ordered then
      self.count, position = core.read_numbers(self.array, before, text, position, form)
      self.line = self.line + (self.count - before) // #self.columns
    end
    if self.count == before then
      local comment_end = text:match("^[ \t]*# [^\n]*\n()", position)
      local _, cells, after, lines = csv_cells.records(text, self.separator, position)()
      if not comment_end then
        cells = cells or self.refuse("line %d: a quote is never closed", self.line)
        if next_filled < after then next_filled = text:find('[^%s,;|"]', after) or #text + 1 end
        self:add_record(cells, text:find("^[-+.%d]", next_filled) ~= nil)
      end
      position = comment_end or after --[[@as integer]]
      self.line = self.line + (comment_end and 1 or lines)
    end
    if self.count > before then
      if self.footnote then self.refuse("line %d has text between rows of numbers", self.footnote) end
      self.follows_blank = false
    end
  end
end

---@param text string
---@param position integer
---@param count number
---@return integer position after that many lines, or at the end
---@return integer skipped
local function skip_lines(text, position, count)
  local skipped = 0
  while skipped < count and position <= #text do
    position, skipped = text:find("\n", position, true) + 1, skipped + 1
  end
  return position, skipped
end

---@param layout lucl.csv.Layout
---@param text string
---@param position integer
---@param refuse fun(format: string, ...: any)
---@return "."|","
local function decimal_mark(layout, text, position, refuse)
  local may_have_commas = text:find(layout.separator == "," and '"' or ",", position, true)
  if not may_have_commas and layout.separator ~= ";" or not (may_have_commas or text:find(".", position, true)) then
    return "."
  end
  local mark, doubt = csv_cells.decimal(layout.separator, function(is_decided)
    for _, cells in csv_cells.records(text, layout.separator, position) do
      for _, column in ipairs(layout.columns) do
        if is_decided(cells and cells[column] or "") then return end
      end
    end
  end)
  return mark or refuse('\'%s\' may have a fraction or thousands; say which with decimal = "." or ","', doubt)
end

---@param text string
---@param given lucl.LoadOptions
---@param refuse fun(format: string, ...: any)
---@return lucl.Array
function csv.read(text, given, refuse)
  local element = given.type or "double"
  if not npy_layout.of_type(element).scalar then
    refuse "the type of a table is a scalar; its columns are the last axis"
  end
  if text:find("\0", 1, true) then refuse "it is binary or UTF-16: save it as UTF-8 text" end
  if text:find("\r", 1, true) then text = text:gsub("\r\r?\n", "\n"):gsub("\r", "\n") end
  if text:sub(-1) ~= "\n" then text = text .. "\n" end
  local start, skipped = skip_lines(text, text:match "^\u{FEFF}()" or 1, given.skip or 0)
  if start > 1 then text = text:sub(start) end
  local layout = csv_layout.find(text, given, refuse)
  local position = skip_lines(text, 1, layout.line - 1)
  local _, lines = skip_lines(text, position, math.huge)
  local self = setmetatable(tables.copy(layout, { refuse = refuse, missing = given.missing, count = 0 }), Reader)
  self.line, self.decimal = layout.line + skipped, given.decimal or decimal_mark(layout, text, position, refuse)
  if lines * #self.columns > csv.LIMIT then refuse("it has more than the limit of %d cells", csv.LIMIT) end
  self.array = cl.array(element, lines * #self.columns)
  self:read(text, position)
  return self.array:slice(1, self.count):reshape { self.count // #self.columns, #self.columns }
end

---@param array lucl.Array
---@param separator string
---@param refuse fun(format: string, ...: any)
---@return fun(file: file*) write
function csv.writer(array, separator, refuse)
  local held, shape = npy_layout.of_type(array.type), { table.unpack(array.shape or { #array }) }
  shape[#shape + 1] = held.vector and held.count or nil
  if not (held.scalar or held.vector) or #shape > 2 or #array == 0 then
    refuse "CSV holds rows and columns of numbers, and at least one; use .npy for anything else, or :reshape"
  end
  return function(file)
    local ok, reason = core.in_c_locale(core.write_numbers, file, array, shape[2] or 1, separator)
    if not ok then refuse("%s", reason) end
  end
end

return csv
