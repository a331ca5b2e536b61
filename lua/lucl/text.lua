-- Quantities and tables as people read them.
local core = require "lucl.core"

local text = {
  seconds = core.show_seconds, -- 68.4 µs
  bytes = core.show_bytes, -- 64 MiB
  rate = core.show_rate, -- 2.94 TB/s
}

---A whole number with its thousands marked: 1,048,576.
---@param n number
---@return string
function text.count(n)
  local digits = ("%.0f"):format(n)
  return (digits:reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^(%-?),", "%1"))
end

---A count with its noun: "1 row", "1,024 rows".
---@param count number
---@param noun string
---@param nouns string? the plural, where it is not the noun and an s
---@return string
function text.plural(count, noun, nouns)
  if count == 1 then return "1 " .. noun end
  return ("%s %s"):format(text.count(count), nouns or noun .. "s")
end

---Text as valid UTF-8 with no control characters but tabs and newlines, cut short at `limit` bytes.
---@param value any
---@param limit integer?
---@return string
function text.printable(value, limit)
  local shown = tostring(value)
  if not utf8.len(shown) then shown = shown:gsub("[\128-\255]", "\u{FFFD}") end
  if limit and #shown > limit then shown = shown:sub(1, utf8.offset(shown, 0, limit + 1) - 1) .. "…" end
  return (shown:gsub("\r\n", "\n"):gsub("[\0-\8\11-\31\127]", "\u{FFFD}"):gsub("\194[\128-\159]", "\u{FFFD}"))
end

---@param cell string
---@return integer
local function width(cell)
  return utf8.len(cell) or #cell
end

---Lays rows out in columns, with no final newline.
---@param rows any[][]
---@param align string? a letter for each column, "l" (the default) or "r"
---@return string
function text.table(rows, align)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, width(tostring(cell)))
    end
  end
  for number, row in ipairs(rows) do
    local cells = {}
    for column, cell in ipairs(row) do
      local shown = tostring(cell)
      local padding = (" "):rep(widths[column] - width(shown))
      local right = align and align:sub(column, column) == "r"
      cells[column] = right and padding .. shown or shown .. padding
    end
    lines[number] = table.concat(cells, "  "):match "^.*%S" or ""
  end
  return table.concat(lines, "\n")
end

return text
