--- Rows of a sweep from CSV: lucl's own, or any table with a time_ms column.

local Grid = require "lucl.results.readers.csv_table"
local add_details = require "lucl.results.readers.details"
local csv = require "lucl.results.readers.csv_cells"
local errors = require "lucl.errors"
local options = require "lucl.options"
local results = require "lucl.results"

---@param words string
---@return table<string, boolean>
local function set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do
    set[word] = true
  end
  return set
end

local STATUSES = set_of(table.concat(results.statuses, " "))
local NO_TIME = set_of [[
  na nan inf infinity null none nil fail failed failure error invalid value
  errorconfig invalidconfig compilationfailedconfig runtimefailedconfig
]]
local SUMMARIES = set_of "total totals grandtotal subtotal sum average mean min minimum max maximum count"
local BOOLEANS = { ["true"] = true, ["false"] = false }
local OWN_FORMAT = "lucl-csv-1"

---@class lucl.Sheet
---@field grid lucl.Grid
---@field named table<string, integer> the columns to the right of time_ms, by `Grid.key`
---@field own boolean lucl wrote it
---@field decimal "."|","
---@field device_indices table<string, integer>
---@field notes string[]
local Sheet = {}
Sheet.__index = Sheet

--- lucl puts a quote before text that a spreadsheet would take for a formula.
---@param cell string?
---@return string
function Sheet:text(cell)
  return self.own and (cell or ""):gsub("^'", "") or cell or ""
end

---@param row integer
---@param key string
---@return string? text none for an empty cell
function Sheet:field(row, key)
  local text = self:text(self.grid.rows[row][self.named[key]])
  return text ~= "" and text or nil
end

---@param row integer
---@param key string
---@param scale? number
---@return number?
function Sheet:number(row, key, scale)
  local number = csv.number(self:field(row, key) or "", self.decimal)
  return number and number * (scale or 1)
end

--- In lucl's own files 2.0 stays a float; elsewhere it is only how a column was formatted.
---@param cell string
---@return lucl.Value
function Sheet:value(cell)
  local number = csv.number(cell, self.decimal) or cell:find "^%-?%d*%.%d+$" and csv.number(cell, ".")
  if number then return not self.own and math.tointeger(number) or number end
  local boolean = BOOLEANS[cell:lower()]
  if boolean ~= nil then return boolean end
  return self:text(cell)
end

--- The value of each text in a parameter's column. "16,128" is a number only in a column of numbers, and where lucl
--- wrote the file, only beside one that is spelled plainly.
---@param column integer
---@return table<string, lucl.Value>
function Sheet:values(column)
  local grid, values, marked, has_text, has_plain = self.grid, {}, {}, false, false
  for row, cells in ipairs(grid.rows) do
    local cell = cells[column] or ""
    if values[cell] == nil then
      if cell == "" and not self.own then grid:fail(row, "%s has no value", grid.header[column]) end
      if cell:find "^#[%u/%d]+[!?]$" or cell == "#N/A" then grid:fail(row, "%s is %s", grid.header[column], cell) end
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
function Sheet:distinct(columns)
  local seen, count, parts = {}, 0, {}
  for _, cells in ipairs(self.grid.rows) do
    for position, column in ipairs(columns) do
      parts[position] = cells[column] or ""
    end
    local key = table.concat(parts, "\0")
    count, seen[key] = count + (seen[key] and 0 or 1), true
  end
  return count
end

---@param names string[]
---@return integer[]
function Sheet:chosen_columns(names)
  local grid, columns = self.grid, {}
  for position, name in ipairs(names) do
    for column, title in ipairs(grid.header) do
      local alike = not columns[position] and title:lower() == name:lower()
      if column ~= grid.time and (title == name or alike) then columns[position] = column end
    end
    if not columns[position] then
      errors.raise("%s has no parameter column '%s'%s", grid.path, name, options.suggest(name, grid.header))
    end
  end
  return columns
end

--- The columns before time_ms are parameters. So are those after it, but only where rows cannot be told apart without
--- them, and then not the ones that differ on most rows, as a second measurement does.
---@return integer[]
function Sheet:parameter_columns()
  local grid, columns, after, ignored = self.grid, {}, {}, {}
  for column, title in ipairs(grid.header) do
    local key = Grid.key(title)
    local reserved = not self.own and (key == "status" or key == "message")
    if title ~= "" and column ~= grid.time and not reserved then
      table.insert(column < grid.time and columns or after, column)
    end
  end
  if self.own then return columns end
  local alone = #columns == 0
  local needed = alone or #after > 0 and self:distinct(columns) < #grid.rows
  for _, column in ipairs(after) do
    if needed and (alone or self:distinct { column } <= #grid.rows / 2) then
      columns[#columns + 1] = column
    else
      ignored[#ignored + 1] = grid.header[column]
    end
  end
  if ignored[1] then
    self.notes[#self.notes + 1] = ("Not taken as parameters: %s."):format(table.concat(ignored, ", "))
  end
  return columns
end

--- Drops comments, and the totals and remarks under the table.
function Sheet:drop_remarks()
  local grid, rows, lines = self.grid, {}, {}
  for row, cells in ipairs(grid.rows) do
    local comment = cells[1]:find "^#" and table.concat(cells) == cells[1]
    if not comment then table.insert(rows, cells) end
    if not comment then table.insert(lines, grid.lines[row]) end
  end
  grid.rows, grid.lines = rows, lines
  while #rows > 1 do
    local last, first = rows[#rows], rows[#rows][1]
    local remark = table.concat(last) == first and not tonumber(first) and (#grid.header > 2 or first:find " ")
    local total = SUMMARIES[Grid.key(first)] and (tonumber(rows[1][1]) or grid.time > 2 and last[2] == "")
    if not (remark or total) then break end
    self.notes[#self.notes + 1] = ("Line %d is taken for a remark or a total, and left out."):format(lines[#rows])
    rows[#rows] = nil
  end
end

---@param row integer
---@return lucl.Row row without its parameters
function Sheet:outcome(row)
  local grid, word = self.grid, (self:field(row, "status") or "ok"):lower()
  local cell = grid:time_text(row)
  local time, key = csv.number(cell, self.decimal), Grid.key(cell)
  local status = STATUSES[word] and word or NO_TIME[word] and "launch" or "ok"
  if status == "ok" and time then
    if time < 0 or time == 0 and not self.own then
      grid:fail(row, "a time must be above 0, not %s; leave it empty for a failure", cell)
    end
    return { params = {}, status = "ok", median = time * 1e-3 }
  end
  if status == "ok" then
    if not (key == "" or NO_TIME[key] or STATUSES[key]) then
      local advice = "leave it empty for a failure"
      grid:fail(row, "time_ms is '%s', not a number with '%s' as its decimal mark; %s", cell, self.decimal, advice)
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
---@return lucl.Sheet
local function open(text, path, hints)
  local grid = Grid.new(text, path)
  local self = setmetatable({ grid = grid, named = {}, notes = {}, device_indices = {} }, Sheet)
  for column, title in ipairs(grid.header) do
    local key = Grid.key(title)
    if column > grid.time or key == "status" or key == "format" then self.named[key] = column end
  end
  local format = (grid.rows[1] and self:field(1, "format") or ""):lower()
  self.own = format == OWN_FORMAT
  if not self.own and format:find "^lucl%-csv" then
    errors.raise("%s is in the format %s, and this lucl reads %s: upgrade lucl", path, format, OWN_FORMAT)
  end
  if self.own and not hints.params and math.min(self.named.status or 0, self.named.format) < grid.time then
    errors.raise(
      "%s is lucl's CSV with its columns moved: put only the parameters before time_ms, "
        .. "or name them with params (--params)",
      path
    )
  end
  self:drop_remarks()
  self.decimal = hints.decimal or grid:decimal()
  return self
end

---@param text string
---@param path string
---@param hints lucl.ReadOptions
---@return table fields
return function(text, path, hints)
  local self = open(text, path, hints)
  local grid, columns = self.grid, hints.params and self:chosen_columns(hints.params) or self:parameter_columns()
  local fields = { rows = {}, params = {}, axes = {}, devices = {}, notes = self.notes }
  local axes, names, values, seen = set_of(self.own and self:field(1, "axes") or ""), {}, {}, {}
  for position, column in ipairs(columns) do
    local name = self:text(grid.header[column])
    if seen[name] then errors.raise("%s has two columns called %s", path, name) end
    names[position], values[position], seen[name] = name, self:values(column), true
    table.insert(axes[name] and fields.axes or fields.params, name)
  end
  for row, cells in ipairs(grid.rows) do
    local result = self:outcome(row)
    for position, column in ipairs(columns) do
      result.params[names[position]] = values[position][cells[column] or ""]
    end
    if self.own then add_details(self, row, result, fields.devices) end
    fields.rows[row] = result
  end
  fields.name = self.own and self:field(1, "kernel") or nil
  return fields
end
