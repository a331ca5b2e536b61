-- Finds the table in a CSV file as people save it: the separator, the header among titles, and the decimal mark.
local csv_cells = require "lucl.csv_cells"
local errors = require "lucl.errors"

local HEADER_BYTES = 1 << 16
local MAX_COLUMNS, MAX_LINES, MAX_CELLS = 1024, 2000000, 50000000
local SEPARATORS = { ",", ";", "\t", "|" }

---@class lucl.CsvTable
---@field path string
---@field separator string
---@field header string[]
---@field time integer the column of time_ms
---@field rows string[][] which may be shorter than the header
---@field lines integer[] where each row starts
local CsvTable = {}
CsvTable.__index = CsvTable

---A column's name with no regard to case or punctuation, so that "Time (ms)" is time_ms.
---@param name string
---@return string
function CsvTable.key(name)
  return (name:lower():gsub("[%s%p]", ""):gsub("\u{A0}", ""))
end

---@param cells string[]
---@return integer?
local function time_column(cells)
  if #cells < 2 then return nil end
  local first
  for column, cell in ipairs(cells) do
    if CsvTable.key(cell) == "timems" then
      -- In lucl's own files these follow it, whatever the parameters are called.
      local following = CsvTable.key(table.concat(cells, "", column + 1, math.min(#cells, column + 4)))
      if following == "statusrankverdictcilowms" then return column end
      first = first or column
    end
  end
  return first
end

---Titles are tried line by line, so that a stray quote in one hides nothing.
---@param text string
---@return { separator: string, start: integer, skipped: integer }? header its first byte, and the lines before it
local function find_header(text)
  local skipped = 0
  for start, line in text:sub(1, HEADER_BYTES):gmatch "()([^\n]*)" do
    for _, separator in ipairs(line:lower():find("time", 1, true) and SEPARATORS or {}) do
      local _, cells = csv_cells.records(line, separator)()
      if cells and time_column(cells) then return { separator = separator, start = start, skipped = skipped } end
    end
    skipped = skipped + 1
  end
end

---@param text string
---@param character string
---@param limit integer
---@return boolean
local function holds_more(text, character, limit)
  return #text > limit and select(2, text:gsub(character, "", limit + 1)) > limit
end

---@param row integer
---@param format string
---@param ... any
function CsvTable:fail(row, format, ...)
  errors.raise("%s, line %d: %s", self.path, self.lines[row], format:format(...))
end

---@param text string
---@param path string
---@return lucl.CsvTable
function CsvTable.new(text, path)
  text = text:gsub("\r\n?", "\n")
  local found = find_header(text)
  if not found then
    local message = "%s does not begin as JSON does, and has no header row with a time_ms column and a column for "
      .. "each parameter"
    errors.raise(message, path)
  end
  ---@cast found -?
  local separator, start, skipped = found.separator, found.start, found.skipped
  if holds_more(text, "\n", MAX_LINES) or holds_more(text, separator, MAX_CELLS) then
    errors.raise("%s has more than the limit of %d lines or %d cells", path, MAX_LINES, MAX_CELLS)
  end
  local records = csv_cells.records(text:sub(start), separator)
  local header = select(2, records()) or errors.raise("%s, line %d: a quote is never closed", path, skipped + 1)
  local time = time_column(header) or errors.raise("%s, line %d: the header is too long", path, skipped + 1)
  if table.concat(header, "", MAX_COLUMNS + 1) ~= "" then
    errors.raise("%s has more than the limit of %d columns", path, MAX_COLUMNS)
  end
  local self =
    setmetatable({ path = path, separator = separator, header = header, time = time, rows = {}, lines = {} }, CsvTable)
  for line, cells in records do
    local row = #self.rows + 1
    self.lines[row] = skipped + line
    if not cells then self:fail(row, "a quote is never closed") end
    ---@cast cells string[]
    if table.concat(cells) ~= "" and cells[time] ~= header[time] then
      if table.concat(cells, "", #header + 1) ~= "" then
        local message = "%d cells, but the header has %d; a cell that holds '%s' needs quotes"
        self:fail(row, message, #cells, #header, separator)
      end
      self.rows[row] = cells
    end
  end
  return self
end

---A time, less the unit that a cell's format may add.
---@param row integer
---@return string
function CsvTable:time_text(row)
  return csv_cells.trim((self.rows[row][self.time] or ""):gsub("^(.*%d)%s?ms$", "%1"))
end

---The decimal mark of the times.
---@return "."|","
function CsvTable:decimal()
  local mark, doubt = csv_cells.decimal(self.separator, function(is_decided)
    for row in ipairs(self.rows) do
      if is_decided(self:time_text(row)) then return end
    end
  end)
  for row = 1, mark and 0 or #self.rows do
    local advice = 'say which is the decimal mark, with decimal = "." or "," (--decimal)'
    if self:time_text(row) == doubt then self:fail(row, "'%s' may have a fraction or thousands; %s", doubt, advice) end
  end
  return mark --[[@as "."|","]]
end

return CsvTable
