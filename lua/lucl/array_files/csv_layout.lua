-- Finds a table of numbers in CSV as people save it: its separator, its first row below any titles, and its columns.
local csv_cells = require "lucl.csv_cells"
local errors = require "lucl.errors"
local options = require "lucl.options"
local tables = require "lucl.tables"

local csv_layout = {}

local SAMPLE_LINES, SAMPLE_BYTES = 200, 1 << 18
-- The likeliest first. A space stands for any blanks, and no line holds "\1", so that leaves one column.
local SEPARATORS = { "\t", ";", "|", ",", " ", "\1" }

---@class lucl.csv.Row
---@field line integer
---@field cells string[]
---@field text string
---@field count integer of its numbers
---@field absent integer of its cells like NA
---@field words integer? of its other cells that are not empty
---@field is_comment boolean its cells may still name the columns

---@class lucl.csv.Layout
---@field separator string
---@field line integer where the rows start
---@field header string[]?
---@field width integer of a row, in cells
---@field columns integer[] those to read, in order

local MISSING = tables.set { "", "na", "n/a", "#n/a", "null", "none" }

---@param cell string
---@return boolean
function csv_layout.is_missing(cell)
  return MISSING[cell:lower()] == true
end

---@param line string
---@return string? text after the "#", unless that starts a spreadsheet's error, such as #DIV/0!
function csv_layout.comment(line)
  return not line:find "^%s*#%u+[!?/]" and line:match "^%s*#(.*)" or nil
end

---@param cell string
---@return boolean
local function is_number(cell)
  return (csv_cells.plain(cell, ".") or csv_cells.plain(cell, ",") or csv_cells.special(cell)) ~= nil
end

---Each line is split alone, so that a stray quote in a title hides nothing.
---@param lines string[]
---@param separator string
---@return lucl.csv.Row[] rows but for blank ones
---@return integer score the rows that have several cells, and a number among them
local function split(lines, separator)
  local rows, score = {}, 0
  for line, text in ipairs(lines) do
    local comment = csv_layout.comment(text)
    local cells = select(2, csv_cells.records(comment or text, separator)()) or {}
    local row = { line = line, text = text, cells = cells, count = 0, absent = 0, is_comment = comment ~= nil }
    for _, cell in ipairs(comment and {} or cells) do
      local kind = is_number(cell) and "count" or csv_layout.is_missing(cell) and "absent" or "words"
      if cell ~= "" then row[kind] = (row[kind] or 0) + 1 end
    end
    if table.concat(cells) ~= "" then table.insert(rows, row) end
    if row.count > 0 and (cells[2] or separator == "\1") then score = score + 1 end
  end
  return rows, score
end

---@param text string
---@param decimal string?
---@return string separator
---@return lucl.csv.Row[] rows from the start of the text
local function sample(text, decimal)
  local lines, tried, best = {}, {}, 0
  for start, line in text:gmatch "()([^\n]*)\n" do
    if #lines == SAMPLE_LINES or start > SAMPLE_BYTES and lines[4] then break end
    table.insert(lines, line)
  end
  local joined = table.concat(lines)
  for _, separator in ipairs(SEPARATORS) do
    if separator ~= decimal and (separator == "\1" or joined:find(separator, 1, true)) then
      local rows, score = split(lines, separator)
      table.insert(tried, { separator = separator, rows = rows, score = score })
      best = math.max(best, score)
    end
  end
  while 2 * tried[1].score <= best and tried[2] do
    table.remove(tried, 1)
  end
  return tried[1].separator, tried[1].rows
end

---Whether the cells count 0, 1, 2 and so on, as pandas calls columns that have no names.
---@param cells string[]
---@param first integer
---@return boolean
local function counts_up(cells, first)
  for column = first, #cells do
    if cells[column] ~= tostring(column - first) then return false end
  end
  return true
end

---The first row that has no words, or half of the numbers of the fullest row. So a row with a gap or a mistake in it
---is not taken for a title.
---@param rows lucl.csv.Row[]
---@return integer?
local function first_of_numbers(rows)
  local most = 0
  for _, row in ipairs(rows) do
    most = math.max(most, row.count)
  end
  for i, row in ipairs(rows) do
    local is_numbered = row.cells[1] == "" and rows[i + 1] and rows[i + 1].cells[1] ~= "" and counts_up(row.cells, 2)
    -- Under a header, a lone cell that has a digit, even a wide one, is a spoiled number rather than a second header.
    local lone = most == 1 and not row.is_comment and not row.cells[2] and row.cells[1]
    local is_second = i > 1 and rows[i - 1].line == row.line - 1 and not rows[i - 1].is_comment
    if lone and (lone:find "^#" or is_second and lone:find "[%d\239]") then return i end
    local is_data = not (row.words or row.is_comment) or row.count > 0 and 2 * (row.count + row.absent) >= most
    if is_data and not is_numbered then return i end
  end
end

---@param wanted (string|integer)[]
---@param layout lucl.csv.Layout
---@param refuse fun(format: string, ...: any)
---@return integer[]
local function chosen_columns(wanted, layout, refuse)
  local columns, header = {}, layout.header or {}
  for i, name in ipairs(wanted) do
    columns[i] = math.type(name) == "integer" and name >= 1 and name <= layout.width and name or nil
    for column, cell in ipairs(header) do
      if cell == name and columns[i] then refuse("two of its columns are called '%s'; give a position", name) end
      columns[i] = cell == name and column or columns[i]
    end
    if not columns[i] then
      local hint = type(name) == "string" and options.suggest(name, header) or ""
      refuse("none of its %d columns is %s%s", layout.width, errors.show(name), hint)
    end
  end
  return columns
end

---With decimal commas, one column under a name looks like two columns under a title.
---@param rows lucl.csv.Row[]
---@param first integer
---@return boolean
local function may_be_one_column(rows, first)
  for i = first, #rows do
    if not (table.concat(rows[i].cells, ",") .. ","):find "^[-+]?%d+,%d*,?$" then return false end
  end
  return first > 1
    and rows[first - 1].line == rows[first].line - 1
    and not rows[first - 1].is_comment
    and #rows[first - 1].cells == 1
end

---@param text string with "\n" at every line's end
---@param given lucl.LoadOptions
---@param refuse fun(format: string, ...: any)
---@return lucl.csv.Layout
function csv_layout.find(text, given, refuse)
  local separator, rows = sample(text, given.decimal)
  local first = first_of_numbers(rows) or refuse "it has no row of numbers near its start"
  local is_in_doubt = separator == "," and may_be_one_column(rows, first)
    or separator == "\1" and text:find "%f[^\n\0] *[-+]?%d+,%d"
  if is_in_doubt and not given.decimal then
    refuse 'its commas may part columns or mark fractions; say which with decimal = "." or ","'
  end
  local filled, width, above = {}, 0, rows[first - 1] and rows[first - 1].cells or {}
  local is_numbered = first == 1 and #rows > 1 and #rows[1].cells > 2 and counts_up(rows[1].cells, 1)
  for i = first, #rows do
    for column, cell in ipairs(rows[i].count > 0 and rows[i].cells or {}) do
      is_numbered = is_numbered and (i == 1 or not cell:find "^%-?%d+$")
      filled[column] = filled[column] or cell ~= ""
      if filled[column] and column <= #rows[first].cells then width = math.max(width, column) end
    end
  end
  if is_numbered and not given.skip then
    refuse "its first row counts from 0, as pandas names columns; skip = 1 leaves it out, and skip = 0 reads it"
  end
  -- R's write.table quotes the names, and the rows' labels, and has no cell above those.
  local has_labels = #above == width - 1 and rows[first].text:find '^"[^"]*".[^"]'
  if has_labels and above[1] and rows[first - 1].text:find '^"' then table.insert(above, 1, "") end
  -- A title has one cell, and a header names the last column too.
  local header = (above[width] or "") ~= "" and above or nil
  if not header and separator ~= " " and (above[2] or "") ~= "" and not rows[first - 1].is_comment then
    refuse("its header has fewer names than the %d cells below; a number with '%s' needs quotes", width, separator)
  end
  while header and separator ~= " " and (header[width + 1] or "") ~= "" and rows[first].cells[width + 1] do
    width = width + 1
  end
  local layout = { separator = separator, line = rows[first].line, header = header, width = width, columns = {} }
  if header and width > 1 then layout.line = rows[first - 1].line + 1 end -- empty rows may be missing numbers
  if given.columns then layout.columns = chosen_columns(given.columns, layout, refuse) end
  for column = 1, given.columns and 0 or width do
    -- Left out are a margin of empty columns, and the rows' labels, which pandas and R put first under no name.
    local is_unnamed = not header or header[column] == ""
    local is_margin = not layout.columns[1] and is_unnamed and not filled[column]
    if not (is_margin or column == 1 and header and is_unnamed) then table.insert(layout.columns, column) end
  end
  return layout
end

return csv_layout
