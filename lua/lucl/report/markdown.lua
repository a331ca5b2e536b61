-- Results as GitHub-flavoured Markdown.
local content = require "lucl.report.content"
local text = require "lucl.text"

local markdown = {}

local ROWS = 50
local ENTITIES = { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;", ["\n"] = " ", ["\t"] = " " }

---An underscore inside a word means nothing to Markdown, and stays bare so that names can be searched for.
---@param value string
---@return string
local function escape(value)
  local shown = text.printable(value):gsub("[\\`*%[%]|#~$]", "\\%0"):gsub("[<>&\n\t]", ENTITIES)
  return (
    shown:gsub("()(_+)()", function(from, run, to)
      local inside = shown:sub(from - 1, from - 1):find "%w" and shown:sub(to, to):find "%w"
      return inside and run or ("\\_"):rep(#run)
    end)
  )
end

---@param block lucl.report.Block
---@return string
local function spell(block)
  if block.title then return "# " .. escape(block.title) end
  if block.heading then return "## " .. escape(block.heading) end
  if block.sentence then
    return (escape(block.sentence):gsub("^ +", ""):gsub("^[-+]", "\\%0"):gsub("^(%d+)([.)] )", "%1\\%2"))
  end
  local lines = {}
  for number, row in ipairs(block.table) do
    local cells = {}
    for column, cell in ipairs(row) do
      cells[column] = escape(cell)
    end
    lines[number] = "| " .. table.concat(cells, " | ") .. " |"
  end
  table.insert(lines, 2, "|" .. block.align:gsub(".", { l = " --- |", r = " ---: |" }))
  return table.concat(lines, "\n")
end

---@param blocks lucl.report.Block[]
---@return string
function markdown.blocks(blocks)
  local parts = {}
  for i, block in ipairs(blocks) do
    parts[i] = spell(block)
  end
  return table.concat(parts, "\n\n") .. "\n"
end

---@param sweep lucl.Results
---@param options lucl.report.Options
---@return string
function markdown.render(sweep, options)
  local blocks, origin = content.blocks(sweep, options.rows or ROWS, true, options), content.origin(sweep)
  if origin.table[2] then table.move({ { heading = "Origin" }, origin }, 1, 2, #blocks + 1, blocks) end
  return markdown.blocks(blocks)
end

return markdown
