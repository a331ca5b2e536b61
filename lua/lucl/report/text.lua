-- Results for a terminal.
local content = require "lucl.report.content"
local text = require "lucl.text"

local report = {}

local ROWS = 10

---@param value string
---@return string
local function line(value)
  return (text.printable(value):gsub("[\n\t]", " "))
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
      shown = ("  " .. text.table(rows, block.align)):gsub("\n", "\n  ")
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
