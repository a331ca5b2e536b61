-- Rows of a sweep from CSV: lucl's own, or any table with a time_ms column.
local CsvTable = require "lucl.results.readers.csv_table"
local core = require "lucl.core"
local csv_cells = require "lucl.csv_cells"
local errors = require "lucl.errors"
local options = require "lucl.options"
local own_csv = require "lucl.results.readers.own_csv"
local schema = require "lucl.results.schema"
local tables = require "lucl.tables"

local STATUSES = schema.IS_STATUS
-- stylua: ignore
local NO_TIME = tables.set {
  "na", "nan", "inf", "infinity", "null", "none", "nil", "fail", "failed", "failure", "error", "invalid", "value",
  "errorconfig", "invalidconfig", "compilationfailedconfig", "runtimefailedconfig",
}
-- stylua: ignore
local SUMMARIES = tables.set {
  "total", "totals", "grandtotal", "subtotal", "sum", "average", "mean", "min", "minimum", "max", "maximum", "count",
}
local BOOLEANS = { ["true"] = true, ["false"] = false }
local OWN_FORMAT = "lucl-csv-1"
local RESPELLED = "its whole values of %s are spelled as floats, and may have been integers. "
  .. "Take away each .0, or use the sweep's journal or JSON"

---@class lucl.CsvReader
---@field csv lucl.CsvTable
---@field named table<string, integer> the columns to the right of time_ms, by `CsvTable.key`
---@field own boolean lucl wrote it
---@field decimal "."|","
---@field notes string[]
local CsvReader = {}
CsvReader.__index = CsvReader

---lucl puts a quote before text that a spreadsheet would take for a formula, or a reader for a number.
---@param cell string?
---@return string
function CsvReader:text(cell)
  if not self.own then return cell or "" end
  return core.unescape_bytes(((cell or ""):gsub("^'", "")))
end

---@param row integer
---@param key string
---@return string? text none for an empty cell
function CsvReader:field(row, key)
  local text = self:text(self.csv.rows[row][self.named[key]])
  return text ~= "" and text or nil
end

---@param row integer
---@param key string
---@param scale? number
---@return number?
function CsvReader:number(row, key, scale)
  local number = csv_cells.number(self:field(row, key) or "", self.decimal)
  return number and number * (scale or 1)
end

---In lucl's own files 2.0 stays a float; elsewhere it is only how a column was formatted.
---@param cell string
---@return lucl.Value
function CsvReader:value(cell)
  if self.own and cell:find "^0%d" then return self:text(cell) end -- lucl spells no number so
  local number = csv_cells.number(cell, self.decimal) or cell:find "^%-?%d*%.%d+$" and csv_cells.number(cell, ".")
  if number then return not self.own and math.tointeger(number) or number end
  local boolean = BOOLEANS[cell:lower()]
  if boolean ~= nil then return boolean end
  return self:text(cell)
end

---The value of each cell in a parameter's column. "16,128" may be text, or a number with its thousands marked. It is
---a number only in a column of numbers. In lucl's own files, that column must also have a number without a mark.
---@param column integer
---@return table<string, lucl.Value>
function CsvReader:values(column)
  local csv, values, marked, has_text, has_plain = self.csv, {}, {}, false, false
  for row, cells in ipairs(csv.rows) do
    local cell = cells[column] or ""
    if values[cell] == nil then
      if cell == "" and not self.own then csv:fail(row, "%s has no value", csv.header[column]) end
      if cell:find "^#[%u/%d]+[!?]$" or cell == "#N/A" then csv:fail(row, "%s is %s", csv.header[column], cell) end
      values[cell] = self:value(cell)
      if not math.type(values[cell]) then
        has_text = true
      elseif tonumber(cell) or tonumber((cell:gsub(self.decimal == "," and "," or "%.", "."))) then
        has_plain = true
      else
        marked[#marked + 1] = cell
      end
    end
  end
  for _, cell in ipairs((has_text or self.own and not has_plain) and marked or {}) do
    values[cell] = cell
  end
  return values
end

---@param columns integer[]
---@return integer count of the rows that differ in these columns
function CsvReader:distinct(columns)
  local seen, count, parts = {}, 0, {}
  for _, cells in ipairs(self.csv.rows) do
    for position, column in ipairs(columns) do
      parts[position] = cells[column] or ""
    end
    local key = table.concat(parts, "\0")
    if not seen[key] then count = count + 1 end
    seen[key] = true
  end
  return count
end

---@param names string[]
---@return integer[]
function CsvReader:chosen_columns(names)
  local csv, columns = self.csv, {}
  for position, name in ipairs(names) do
    for column, title in ipairs(csv.header) do
      local alike = not columns[position] and title:lower() == name:lower()
      if column ~= csv.time and (title == name or alike) then columns[position] = column end
    end
    if not columns[position] then
      errors.raise("%s has no parameter column '%s'%s", csv.path, name, options.suggest(name, csv.header))
    end
  end
  return columns
end

---The columns before time_ms are parameters. So are those after it, but only where rows cannot be told apart without
---them, and then not the ones that differ on most rows, as a second measurement does.
---@return integer[]
function CsvReader:parameter_columns()
  local csv, columns, after, ignored = self.csv, {}, {}, {}
  for column, title in ipairs(csv.header) do
    local key = CsvTable.key(title)
    local reserved = not self.own and (key == "status" or key == "message")
    if title ~= "" and column ~= csv.time and not reserved then
      table.insert(column < csv.time and columns or after, column)
    end
  end
  if self.own then return columns end
  local alone = #columns == 0
  local needed = alone or #after > 0 and self:distinct(columns) < #csv.rows
  for _, column in ipairs(after) do
    if needed and (alone or self:distinct { column } <= #csv.rows / 2) then
      columns[#columns + 1] = column
    else
      ignored[#ignored + 1] = csv.header[column]
    end
  end
  if ignored[1] then
    self.notes[#self.notes + 1] = ("Not taken as parameters: %s."):format(table.concat(ignored, ", "))
  end
  return columns
end

---Drops comments, and the totals and remarks under the table.
function CsvReader:drop_remarks()
  local csv, rows, lines = self.csv, {}, {}
  for row, cells in ipairs(csv.rows) do
    local comment = cells[1]:find "^#" and table.concat(cells) == cells[1]
    if not comment then
      table.insert(rows, cells)
      table.insert(lines, csv.lines[row])
    end
  end
  csv.rows, csv.lines = rows, lines
  while #rows > 1 do
    local last, first = rows[#rows], rows[#rows][1]
    local remark = table.concat(last) == first and not tonumber(first) and (#csv.header > 2 or first:find " ")
    local total = SUMMARIES[CsvTable.key(first)] and (tonumber(rows[1][1]) or csv.time > 2 and last[2] == "")
    if not (remark or total) or last[self.named.format] == OWN_FORMAT then break end
    self.notes[#self.notes + 1] = ("Line %d is taken for a remark or a total, and left out."):format(lines[#rows])
    rows[#rows] = nil
  end
end

---@param row integer
---@return lucl.Row row without its parameters
function CsvReader:outcome(row)
  local csv, word = self.csv, (self:field(row, "status") or "ok"):lower()
  local cell = csv:time_text(row)
  local time, key = csv_cells.number(cell, self.decimal), CsvTable.key(cell)
  local status = STATUSES[word] and word or NO_TIME[word] and "launch" or "ok"
  if status == "ok" and time then
    if time < 0 or time == 0 and not self.own then
      csv:fail(row, "a time must be above 0, not %s; leave it empty for a failure", cell)
    end
    return { params = {}, status = "ok", median = time * 1e-3 }
  end
  if status == "ok" then
    if not (key == "" or NO_TIME[key] or STATUSES[key]) then
      local advice = "leave it empty for a failure"
      csv:fail(row, "time_ms is '%s', not a number with '%s' as its decimal mark; %s", cell, self.decimal, advice)
    end
    status = key ~= "ok" and STATUSES[key] and key or "launch"
  end
  return {
    params = {},
    status = status,
    message = self:field(row, "message") or not self.own and "no time recorded" or nil,
  }
end

---@param text string
---@param path string
---@param hints lucl.ReadOptions
---@return lucl.CsvReader
local function open(text, path, hints)
  local csv = CsvTable.new(text, path)
  local self = setmetatable({ csv = csv, named = {}, notes = {} }, CsvReader)
  for column, title in ipairs(csv.header) do
    local key = CsvTable.key(title)
    if column > csv.time or key == "status" or key == "format" then self.named[key] = column end
  end
  local format = (csv.rows[1] and self:field(1, "format") or ""):lower()
  self.own = format == OWN_FORMAT
  if not self.own and format:find "^lucl%-csv" then
    errors.raise("%s is in the format %s, and this lucl reads %s: upgrade lucl", path, format, OWN_FORMAT)
  end
  if self.own and not hints.params and math.min(self.named.status or 0, self.named.format) < csv.time then
    errors.raise(
      "%s is lucl's CSV with its columns moved: put only the parameters before time_ms, "
        .. "or name them with params (--params)",
      path
    )
  end
  self:drop_remarks()
  self.decimal = hints.decimal or csv:decimal()
  return self
end

---@param text string
---@param path string
---@param hints lucl.ReadOptions
---@return table fields
return function(text, path, hints)
  local self = open(text, path, hints)
  local csv = self.csv
  local columns = hints.params and self:chosen_columns(hints.params) or self:parameter_columns()
  local fields = { rows = {}, params = {}, axes = {}, devices = {}, notes = self.notes }
  local metrics, kinds
  if self.own then
    metrics, kinds = own_csv.read_sweep(self, fields)
  end
  local axes, names, values, seen = tables.set(fields.axes), {}, {}, {}
  fields.axes = {}
  for position, column in ipairs(columns) do
    local name = self:text(csv.header[column])
    if seen[name] then errors.raise("%s has two columns called %s", path, name) end
    names[position] = name
    values[position] = self:values(column)
    if kinds and own_csv.restore_whole(values[position], kinds[name]) and not axes[name] then
      fields.unchecked = fields.unchecked or RESPELLED:format(name)
    end
    seen[name] = true
    table.insert(axes[name] and fields.axes or fields.params, name)
  end
  for row, cells in ipairs(csv.rows) do
    local result = self:outcome(row)
    for position, column in ipairs(columns) do
      result.params[names[position]] = values[position][cells[column] or ""]
    end
    if metrics then own_csv.read_row(self, row, result, fields, metrics) end
    fields.rows[row] = result
  end
  return fields
end
