-- Results for a terminal.
local content = require "lucl.report.content"
local row_tables = require "lucl.report.row_tables"
local text = require "lucl.text"

local report = {}

local ROWS, NARROW = 10, 5 -- titles are wrapped to no fewer than NARROW characters

---@param value string
---@return string
local function line(value)
  return (text.printable(value):gsub("[\n\t]", " "))
end

---A title as lines, broken at underscores, spaces and capitals.
---@param title string
---@param width integer
---@return string[] lines The last first
local function wrap(title, width)
  local lines = { "" }
  for word in title:gsub("[_ ]", "%0\n"):gsub("(%l)(%u)", "%1\n%2"):gmatch "[^\n]+" do
    if lines[1] ~= "" and #lines[1] + #word > width then table.insert(lines, 1, "") end
    lines[1] = lines[1] .. word
  end
  return lines
end

---Lays a table out. If it is too wide, its titles are wrapped to the width of their cells.
---@param rows string[][]
---@param align string
---@return string
local function lay_out(rows, align)
  local shown, head = text.table(rows, align), {}
  if utf8.len(shown:match "[^\n]*") + #"  baseline  " <= row_tables.WIDTH then return shown end
  for column, title in ipairs(rows[1]) do
    local widest = NARROW
    for number = 2, #rows do
      widest = math.max(widest, #(rows[number][column] or ""))
    end
    for up, part in ipairs(wrap(title, widest)) do
      if up > #head then table.insert(head, 1, {}) end
      head[#head + 1 - up][column] = part
    end
  end
  for _, cells in ipairs(head) do
    for column in ipairs(rows[1]) do
      cells[column] = cells[column] or ""
    end
  end
  return text.table(table.move(rows, 2, #rows, #head + 1, head), align)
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
