-- Results for a terminal.
local content = require "lucl.report.content"
local row_tables = require "lucl.report.row_tables"
local text = require "lucl.text"

local report = {}

local ROWS = 10

---@param value string
---@return string
local function line(value)
  return (text.printable(value):gsub("[\n\t]", " "))
end

---Lays a table out. In one that is too wide, a name that is longer than its column's cells is broken at underscores.
---@param rows string[][]
---@param align string
---@return string
local function lay_out(rows, align)
  local shown = text.table(rows, align)
  if utf8.len(shown:match "[^\n]*") + #"  baseline  " <= row_tables.WIDTH then return shown end
  local above = {}
  for column, title in ipairs(rows[1]) do
    local cut, widest = 0, 0
    for number = 2, #rows do
      widest = math.max(widest, #(rows[number][column] or ""))
    end
    for at = 1, #title do
      if title:sub(at, at) == "_" and #title > widest and math.max(at, #title - at) < math.max(cut, #title - cut) then
        cut = at
      end
    end
    above[column], rows[1][column] = title:sub(1, cut), title:sub(cut + 1)
  end
  if table.concat(above) ~= "" then table.insert(rows, 1, above) end
  return text.table(rows, align)
end

---@param blocks lucl.report.Block[]
---@return string text With no final newline
function report.blocks(blocks)
  local parts = {}
  for i, block in ipairs(blocks) do
    local before = blocks[i - 1]
    local shown
    if block.table then
      local rows = {}
      for number, row in ipairs(block.table) do
        rows[number] = {}
        for column, cell in ipairs(row) do
          rows[number][column] = line(cell)
        end
      end
      shown = ("  " .. lay_out(rows, block.align)):gsub("\n", "\n  ")
    else
      shown = line(block.title or block.heading or block.sentence --[[@as string]])
    end
    local joined = not before or before.heading or block.sentence and (not before.table or shown:find "^…")
    parts[i] = (joined and "" or "\n") .. shown
  end
  return table.concat(parts, "\n")
end

---@param sweep lucl.Results
---@param options lucl.report.Options With `rows`, every axis point is ranked
---@return string
function report.render(sweep, options)
  return report.blocks(content.blocks(sweep, options.rows or ROWS, options.rows ~= nil, options)) .. "\n"
end

return report
